"""Graphs op by op: their nodes, names, notation, layout and pictures."""
