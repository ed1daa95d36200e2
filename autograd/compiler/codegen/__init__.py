"""Generating LLVM IR from a graph, as a list of steps (see `runtime/steps.py`).

A node's *home* is its offset in the memory of a call. A batch is cut into *parts*, which threads
run side by side, and a part into *chunks*, whose numbers fit in the cache.
"""
