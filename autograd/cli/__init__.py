"""The command line and its expressions."""
