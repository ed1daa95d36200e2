"""What `Value` rests on: arithmetic, the ops, reading a graph, and Python's protocols."""

from autograd.core.collector import collect_less_often

collect_less_often()
