"""`jit`: a function that stays in an ordinary program, and runs as native code.

function    the decorator, which picks a path or records a new one
forms       takes arguments and results apart, and puts them together exactly as they were
recorded    runs the Python while it is recorded
paths       runs one recording, and builds its result
nodes       joins that result to the eager graph
leftovers   clears up after a recorded run that could not be kept
"""

from autograd.compiler.calls.jit.function import Jitted, jit

__all__ = ["Jitted", "jit"]
