"""The compiler: scalar Python in, native code out. It has one rule:

    Compiled code gives what the Python would give now.

trace       records an ordinary run of the function, and lowers it to plain arithmetic
validity    knows whether a recording is still true
cache       decides between native code, recording again, and plain Python
passes      recover the structure that scalar code spelled out
codegen     writes LLVM IR
runtime     has LLVM compile it, and calls it

`jit`, `program`, `rows` and `training` are the ways in. `nn` uses only the names in this file.
"""

from autograd.compiler.calls.cache import Cache
from autograd.compiler.calls.descent import GivenGradient
from autograd.compiler.calls.program import Program, compile
from autograd.compiler.calls.rows import Rows
from autograd.compiler.calls.tables import Table
from autograd.compiler.calls.training import ROWS_TO_REACH_A_WEIGHT, Losses, Training
from autograd.compiler.errors import warn_at_call

__all__ = [
    "ROWS_TO_REACH_A_WEIGHT", "Cache", "GivenGradient", "Losses", "Program", "Rows", "Table",
    "Training",
    "compile", "warn_at_call",
]  # fmt: skip
