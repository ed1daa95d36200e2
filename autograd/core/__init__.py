"""What `Value` rests on: arithmetic, the ops, reading a graph, and Python's protocols."""
