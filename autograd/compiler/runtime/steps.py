"""Native code runs as a list of steps, which share one frame (see `frames.py`).

A step is a function `void (frame, arguments)` and a table of arguments for it. Most steps are
kernels that every program shares, so only a program's own arithmetic needs compiling.
"""

from __future__ import annotations

import ctypes
import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.runtime.frames import (
    CALL,
    FAILED,
    LANES,
    UNIFORM,
    VECTOR_STRIDE,
    Workspace,
    address_of,
)
from autograd.compiler.runtime.ir import INT, POINTER, Function, Reg, vector
from autograd.compiler.runtime.llvm import Target

# A kernel's parameter with this annotation is given a list of ints, and gets a pointer to them.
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
        _run(self, steps, frame or self.frame)


Step = tuple[int, int]
_MIN_SIZE_TO_OPTIMISE = 1000


class Steps:
    """Makes steps, and keeps alive the tables and code that they point to.

    `size` is how many items a call goes through. For a few, optimising the kernels would take
    longer than it saves in thousands of calls.
    """

    def __init__(self, target: Target, size: float = math.inf) -> None:
        self.target, self.optimise = target, size >= _MIN_SIZE_TO_OPTIMISE
        self.kept: list[Any] = []

    def table(self, words: Any) -> int:
        """The address of a copy of these ints."""
        self.kept.append(np.array(words, dtype=np.int64))
        return address_of(self.kept[-1])

    def kernel(self, kernel: Callable[..., None], *args: Any, **variant: Any) -> Step:
        """A step that calls a shared kernel. `variant` is fixed when the kernel is compiled."""
        build = partial(_build, kernel, self.target, variant)
        address = self.target.shared((kernel, *variant.items()), build, self.optimise)
        return address, self.table([a if isinstance(a, int) else self.table(a) for a in args])

    @staticmethod
    def pack(steps: Sequence[Step]) -> list[int]:
        """A list of steps as a table of ints, which a kernel can pass to `StepFunction.run`."""
        return [2 * len(steps) + 1, *(word for step in steps for word in step)]

    def bind(
        self, steps: Sequence[Step], workspace: Workspace, hold_gil: bool = False
    ) -> Callable[[], bool]:
        """A Python function that runs the steps, and returns whether they succeeded.

        It is a built-in function, which is called in a tenth of the time that ctypes takes.
        """
        words = self.table(self.pack(steps)), workspace.address, not hold_gil
        bound = _Bound(np.array(words, np.int64).tobytes())
        bound.kept = self.kept, workspace
        return _new_function(address_of(_definition(self.target)), bound, None)


class _Bound(bytes):
    """The `self` of a built-in function: its arguments, and the objects that they point into."""

    kept: object


def python_api(name: str) -> int:
    """The address of one of CPython's own functions."""
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(python_api("PyCFunction_NewEx"))
_NAME, _NO_ARGUMENTS = np.frombuffer(b"native\0", np.uint8), 4
_definitions: dict[Target, Any] = {}


def _definition(target: Target) -> Any:
    """CPython's `PyMethodDef`, which must outlive every function that is made from it."""
    words = address_of(_NAME), target.shared(_call, _call, optimise=False), _NO_ARGUMENTS, 0
    return _definitions.setdefault(target, np.array(words, np.int64))


def _call() -> Function:
    """The C function behind every built-in function that `Steps.bind` makes."""
    fn = Function("call", [POINTER, POINTER], POINTER)
    words, thread = fn.parameters[0] + bytes.__basicsize__ // 8, fn.entry_slot(fn.reg(0, INT))
    frame, releases_gil = words.pointer(1), words[2].differs(0)
    with fn.when(releases_gil):
        thread[0] = fn.call(python_api("PyEval_SaveThread"), INT)
    _run(fn, words.pointer(0), frame)
    with fn.when(releases_gil):
        fn.call(python_api("PyEval_RestoreThread"), "void", thread[0])
    succeeded = frame.pointer(CALL)[FAILED].equals(0).cast("zext", INT)
    fn.ret(fn.call(python_api("PyBool_FromLong"), POINTER, succeeded))
    return fn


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


def _run(fn: Function, steps: Reg, frame: Reg) -> None:
    with fn.loop(1, steps[0], 2) as entry:
        fn.call(steps.pointer(entry.index), "void", frame, steps.pointer(entry.index + 1))
