"""Copying the Values that a function captured into a call's memory, on every call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autograd.compiler.codegen.memory import Memory
from autograd.compiler.runtime.frames import FAILED, Workspace
from autograd.compiler.runtime.ir import POINTER, Reg
from autograd.compiler.runtime.steps import Ints, Step, StepFunction, Steps
from autograd.engine import Value
from autograd.parameter import Parameter, ValueVector


class Captured:
    """Values with homes side by side. Native code copies the Parameters, and Python the rest.

    Attributes:
        first: The home of the first.
        loose: `(home, value)` for each that is no Parameter.
    """

    def __init__(self, values: Sequence[Value], inputs: dict[int, int], memory: Memory) -> None:
        self.vector = ValueVector(values)
        self.first = memory.reserve_vectors(len(values))
        for home, value in enumerate(values, self.first):
            if id(value) in inputs:
                memory.homes[inputs[id(value)]] = home
        self.loose = [(self.first + position, value) for position, value in self.vector.loose]
        self.runs = [(self.first + at, address, n) for at, address, n in self.vector.addresses()]

    def load(self, workspace: Workspace) -> None:
        """Copy in the Values that native code cannot reach."""
        numbers = workspace.numbers
        for home, value in self.loose:
            numbers[home] = value._data

    def store(self, workspace: Workspace) -> None:
        """Copy them back."""
        for home, value in self.loose:
            value.data = workspace.numbers[home]


def _copy_runs(fn: StepFunction, count: Reg, runs: Ints, inward: Reg) -> None:
    is_inward = inward.differs(0)
    with fn.when(is_inward | fn.call_block[FAILED].equals(0)), fn.loop(0, count * 3, 3) as run:
        inside, outside = fn.uniform + runs[run.index], runs.pointer(run.index + 1)
        ends = is_inward.select(inside, outside), is_inward.select(outside, inside)
        fn.call("memcpy", POINTER, *ends, runs[run.index + 2] * 8)


def copy_steps(steps: Steps, runs: Sequence[tuple[int, int, int]], inward: bool) -> list[Step]:
    """The step, if one is needed, that copies `(home, address, length)` runs.

    Nothing is copied out of a call that failed.
    """
    return [steps.kernel(_copy_runs, len(runs), runs, inward)] if runs else []


def in_memory_order(values: Iterable[Value]) -> list[Value]:
    """Sort these Values so that Parameters that are adjacent in memory can be copied as one."""
    pages: dict[int, int] = {}

    def place(value: Value) -> tuple[int, int]:
        if not isinstance(value, Parameter):
            return -1, 0
        return pages.setdefault(id(value._page), len(pages)), value._index

    return sorted(values, key=place)
