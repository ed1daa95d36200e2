"""How native code is strung together: as a list of steps, run over one frame.

A step is a function `void (frame, arguments)` and a table of arguments for it. Most steps are
kernels that every program shares, so only a program's own arithmetic needs compiling.
"""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.runtime.frames import CALL, LANES, UNIFORM, VECTOR_STRIDE, address_of
from autograd.compiler.runtime.ir import INT, POINTER, Function, Reg, vector
from autograd.compiler.runtime.llvm import Target

# In a kernel's signature: a list of ints, which arrives as a pointer to them.
Ints = Reg


class StepFunction(Function):
    """A step under construction."""

    def __init__(self, name: str, target: Target) -> None:
        super().__init__(name, [POINTER, POINTER])
        self.target, self.width, self.vector = target, target.width, vector(target.width)
        self.frame, self.arguments = self.parameters
        self.call_block = self.frame.pointer(CALL)
        self.uniform = self.frame.pointer(UNIFORM)
        self.lanes = self.frame.pointer(LANES)
        self.vector_stride = self.frame[VECTOR_STRIDE]

    def lanes_of(self, index: Reg) -> Reg:
        """The lane memory of one vector of rows."""
        return self.lanes + index * self.vector_stride

    def counting_from(self, first: Any) -> Reg:
        """A vector of `first`, `first + 1`, and so on."""
        counting = self.reg(range(self.width), vector(self.width, INT))
        return counting + self.reg(first, INT).splat(self.width)

    def first_lanes(self, count: Any) -> Reg:
        """A mask of the first `count` lanes."""
        return self.counting_from(0) < self.reg(count, INT).splat(self.width)

    def run(self, steps: Reg, frame: Reg | None = None) -> None:
        """Run a list that `Steps.pack` made."""
        with self.loop(1, steps[0], 2) as entry:
            function, arguments = steps.pointer(entry.index), steps.pointer(entry.index + 1)
            self.call(function, "void", frame or self.frame, arguments)


Step = tuple[int, int]


class Steps:
    """Makes steps, and keeps alive the tables and code that they point to."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.kept: list[Any] = []

    def table(self, words: Any) -> int:
        """The address of a copy of these ints."""
        self.kept.append(np.array(words, dtype=np.int64))
        return address_of(self.kept[-1])

    def kernel(self, kernel: Callable[..., None], *args: Any, **variant: Any) -> Step:
        """A step that calls a shared kernel. `variant` is fixed when the kernel is compiled."""
        build = partial(_build, kernel, self.target, variant)
        address = self.target.shared((kernel, *variant.items()), build)
        return address, self.table([a if isinstance(a, int) else self.table(a) for a in args])

    @staticmethod
    def pack(steps: Sequence[Step]) -> list[int]:
        """Steps as a kernel's argument."""
        return [2 * len(steps) + 1, *(word for step in steps for word in step)]

    def entry(self, steps: Sequence[Step], hold_gil: bool = False) -> tuple[Any, Any]:
        """`(function, arguments)`: `function(frame, arguments)` runs the steps."""
        address, arguments = steps[0] if len(steps) == 1 else self.kernel(_run, self.pack(steps))
        prototype = ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE
        return prototype(None)(address), ctypes.c_void_p(arguments)


def _build(kernel: Callable[..., None], target: Target, variant: dict[str, Any]) -> Function:
    fn = StepFunction(kernel.__name__, target)
    parameters = list(inspect.signature(kernel).parameters.values())[1:]
    args = [
        fn.arguments.pointer(i) if parameter.annotation == "Ints" else fn.arguments[i]
        for i, parameter in enumerate(parameters)
        if parameter.kind is not parameter.KEYWORD_ONLY
    ]
    kernel(fn, *args, **variant)
    return fn


def _run(fn: StepFunction, steps: Ints) -> None:
    fn.run(steps)
