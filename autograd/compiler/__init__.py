"""The compiler: scalar Python in, native code out.

tracing      runs the function on symbols, and leaves a tape of plain arithmetic
products, outer_products, loops      recover the structure that scalar code spelled out
plan         orders the work as steps: shared kernels, and code from `arithmetic`
program, descent      run those steps, for `compile` and for training
"""

from autograd.compiler.program import Program, compile
from autograd.errors import TraceError

__all__ = ["Program", "TraceError", "compile"]
