"""`jit`: a function that stays in an ordinary program, and runs as native code.

function    the decorator
call        one call, as the driver sees it: it picks a path, or is traced
results     takes a traced result apart, and builds the same from native code's numbers
paths       runs one recording, with a backward pass added to it
nodes       joins its result to the eager graph
"""

from autograd.compiler.calls.jit.function import Jitted, jit

__all__ = ["Jitted", "jit"]
