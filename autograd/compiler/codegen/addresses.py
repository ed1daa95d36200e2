"""Loads and stores of the nodes that a loop goes through, one for each pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from autograd.compiler.codegen.memory import Memory
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.runtime.ir import Reg
from autograd.compiler.runtime.steps import StepFunction


class Column(NamedTuple):
    """Pass i uses the word at `first + i * stride` or, with no stride, at `table[first + i]`."""

    varying: bool
    first: int
    stride: int | None


class Addresses:
    """The memory accesses of one function.

    Attributes:
        lanes: The lane memory that is being worked on.
        table: The homes that follow no pattern, which the function gets as its arguments.
    """

    def __init__(self, fn: StepFunction, graph: Dataflow, memory: Memory) -> None:
        self.fn, self.graph, self.memory = fn, graph, memory
        self.lanes = fn.lanes
        self.table: list[int] = []
        self._columns: dict[tuple[int, ...], Column] = {}

    def column(self, nodes: Sequence[int]) -> Column:
        """Where these nodes are. Any that has no home yet is given one."""
        key = tuple(nodes)
        if key not in self._columns:
            self._columns[key] = self._find(nodes)
        return self._columns[key]

    def _find(self, nodes: Sequence[int]) -> Column:
        varying, constants = self.graph.varying[nodes[0]], self.graph.constants
        self.memory.place_missing(self.graph, nodes)
        homes = self.memory.of(nodes)
        if len(homes) == 1:
            return Column(varying, homes[0], 0)
        stride = homes[1] - homes[0]
        is_data = all(node in constants for node in nodes)
        is_even = stride and homes == list(range(homes[0], homes[0] + stride * len(homes), stride))
        if is_even and (abs(stride) == 1 or not is_data):
            return Column(varying, homes[0], stride)
        if is_data:  # a copy side by side is quicker
            return Column(
                False, self.memory.place_constants([constants[n] for n in nodes]).start, 1
            )
        self.table += homes
        return Column(varying, len(self.table) - len(homes), None)

    def _address(self, column: Column, index: Any) -> Reg:
        base = self.lanes if column.varying else self.fn.uniform
        if column.stride is None:
            return base + self.fn.arguments[index + column.first]
        return base + column.first + index * column.stride if column.stride else base + column.first

    def load(self, column: Column, index: Any, width: int, across_passes: bool) -> Reg:
        """One pass's number for each row or, `across_passes`, one number from each of several."""
        if not across_passes:
            address = self._address(column, index)
            return address.load(self.fn.vector) if column.varying else address.load().splat(width)
        if column.stride == 1:
            return self._address(column, index).load(self.fn.vector)
        if column.stride == -1:
            return _reversed(self._address(column, index + (width - 1)).load(self.fn.vector), width)
        vector = self.fn.reg("poison", self.fn.vector)
        for lane in range(width):
            vector = vector.with_lane(lane, self._address(column, index + lane).load())
        return vector

    def store(self, column: Column, index: Any, value: Reg, across_passes: bool) -> None:
        """The opposite of `load`."""
        width = self.fn.width
        if not across_passes or column.stride == 1:
            self._address(column, index).store(value)
        elif column.stride == -1:
            self._address(column, index + (width - 1)).store(_reversed(value, width))
        elif column.stride != 0:  # only the last pass counts there, and that one runs singly
            for lane in range(width):
                self._address(column, index + lane).store(value.lane(lane))


def _reversed(vector: Reg, width: int) -> Reg:
    return vector.shuffle(vector, range(width)[::-1])
