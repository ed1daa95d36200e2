"""Passes from graph to graph, which recover the matrix products and loops of scalar code.

A node is *varying* if it differs from row to row of a batch, and otherwise *uniform*. A *lane* is
one element of a SIMD vector. Lanes hold several rows of a batch or, in a uniform loop, several
iterations.
"""
