"""`jit`: a function that stays in an ordinary program, and runs as native code.

function        the decorator
driver          what is kept from one call to the next
call            one call, as the driver sees it: it picks a path, or is traced
passing         decides which arguments are taken apart on every call, and which need not be
recorder        hears a trace's draws and writes, and takes them back afterwards
fetch_recorder  its part for the real calls that native code repeats: `draws`, and look-ups
tables          its stand-in for a large or growing container
weights         its part for `.data`, `.grad` and `backward()`
results         takes a traced result apart, and builds the same from native code's numbers
paths           runs one recording, with its `fetches` before it and its `writes` after it
nodes           joins its result to the eager graph
"""

from autograd.compiler.calls.jit.function import Jitted, jit

__all__ = ["Jitted", "jit"]
