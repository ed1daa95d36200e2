"""What modules, losses and optimisers rest on: searching, checking and keeping count."""
