"""The compiler: scalar Python in, native code out. It has one rule:

    Compiled code gives what the Python would give now.

calls       the ways in, and the driver that chooses between native code, a trace and plain Python
trace       runs the function on stand-ins to record its arithmetic, and lowers that to a tape
validity    knows whether a recording is still true
passes      recover the structure that scalar code spelled out
codegen     writes LLVM IR
runtime     has LLVM compile it, and calls it

`nn` uses only the names in this file.
"""

from autograd.compiler.calls.descent import GivenGradient
from autograd.compiler.calls.every_path import EveryPath
from autograd.compiler.calls.numeric import NumericDriver
from autograd.compiler.calls.policy import Policy
from autograd.compiler.calls.program import Program, compile
from autograd.compiler.calls.rows import Map
from autograd.compiler.calls.tables import Table
from autograd.compiler.calls.training import Batches, Training
from autograd.compiler.errors import warn_at_call
from autograd.compiler.validity.reach import values_in_reach

__all__ = [
    "Batches", "EveryPath", "GivenGradient", "Map", "NumericDriver", "Policy", "Program", "Table",
    "Training", "compile", "values_in_reach", "warn_at_call",
]  # fmt: skip
