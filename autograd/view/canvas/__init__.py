"""What every picture is made with: scenes, colours, DOT and Graphviz."""
