"""`jit`: a function that stays in an ordinary program, and runs as native code.

function    the decorator
call        one call, as the driver sees it: it picks a path, or is traced
passing     decides which arguments are taken apart on every call, and which need not be
recorder    hears a trace's draws and writes, and takes them back afterwards
weights       its part for `.data`, `.grad` and `backward()`
draws         its forms of the random generators' methods
tables        its stand-in for a large or growing container
results     takes a traced result apart, and builds the same from native code's numbers
paths       runs one recording, with its `fetches` before it and its `writes` after it
nodes       joins its result to the eager graph
"""

from autograd.compiler.calls.jit.function import Jitted, jit

__all__ = ["Jitted", "jit"]
