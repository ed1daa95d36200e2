"""Loads and stores of the nodes that a loop goes through, one for each pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.codegen.memory import Memory
from autograd.compiler.passes.blocks import span_around_middle
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.runtime.ir import Reg, width_of
from autograd.compiler.runtime.steps import StepFunction


class Column(NamedTuple):
    """Pass i uses the word at `first + i * stride` if i is `even`, and always `table[start + i]`.

    Only a column with some uneven passes has a `start`. One of several `tiled` columns of data
    takes turns with the others, a vector's worth at a time, so that they are read as one stream.
    """

    varying: bool
    first: int
    stride: int
    even: range
    start: int | None = None
    tiled: int = 0

    def is_even(self, passes: range) -> bool:
        """Whether these passes can do without the table."""
        return self.even.start <= passes.start and passes.stop <= self.even.stop

    def is_side_by_side(self, passes: range) -> bool:
        """Whether one instruction can load or store a vector's worth of these passes."""
        return abs(self.stride) == 1 and self.is_even(passes)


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

    def tile(self, columns: Iterable[Sequence[int]]) -> None:
        """Give homes to those of a loop's columns that are constants, for reading across passes."""
        constants, width = self.graph.constants, self.fn.width
        data = [key for key in dict.fromkeys(map(tuple, columns)) if self._is_data(key)]
        if len(data) > 1:
            numbers = np.array([list(map(constants.__getitem__, key)) for key in data])
            tiles = np.pad(numbers, [(0, 0), (0, -len(data[0]) % width)]).reshape(
                len(data), -1, width
            )
            first = self.memory.place_constants(tiles.swapaxes(0, 1).ravel().tolist()).start
            for key, home in zip(data, count(first, width)):
                self._columns[key] = Column(False, home, 1, range(len(key)), tiled=len(data))

    def _is_data(self, nodes: Sequence[int]) -> bool:
        return len(nodes) > 1 and all(map(self.graph.constants.__contains__, nodes))

    def _find(self, nodes: Sequence[int]) -> Column:
        varying, constants, memory = self.graph.varying[nodes[0]], self.graph.constants, self.memory
        passes, middle = range(len(nodes)), len(nodes) // 2
        if self._is_data(nodes):
            numbers = list(map(constants.__getitem__, nodes))
            return Column(False, memory.place_constants(numbers).start, 1, passes)
        memory.place_missing(self.graph, nodes)
        homes = memory.of(nodes)
        stride = homes[middle] - homes[middle - 1]
        first = homes[middle] - middle * stride
        even = span_around_middle(homes, count(first, stride))
        if even == passes:
            return Column(varying, first, stride, even)
        self.table += homes
        return Column(varying, first, stride, even, len(self.table) - len(homes))

    def _address(self, column: Column, index: Any, is_even: bool = False) -> Reg:
        base = self.lanes if column.varying else self.fn.uniform
        if column.start is not None and not is_even:
            return base + self.fn.arguments[index + column.start]
        if column.tiled:
            lane = index & (self.fn.width - 1)
            return base + ((index - lane) * column.tiled + lane) + column.first
        return base + index * column.stride + column.first if column.stride else base + column.first

    def load(self, column: Column, index: Any, width: int) -> Reg:
        """One pass's number, for each of `width` rows."""
        address = self._address(column, index)
        return address.load(self.fn.vector) if column.varying else address.load().splat(width)

    def store(self, column: Column, index: Any, value: Reg) -> None:
        """The opposite of `load`."""
        self._address(column, index).store(value)

    def load_across(self, column: Column, index: Reg, passes: range) -> Reg:
        """One number from each of a vector's worth of passes, which are among `passes`."""
        if column.tiled:
            return self._address(column, index).load_afresh(self.fn.vector)
        is_even, width = column.is_even(passes), self.fn.width
        if is_even and column.stride == 1:
            return self._address(column, index, True).load(self.fn.vector)
        if is_even and column.stride == -1:
            return _reversed(self._address(column, index + (width - 1), True).load(self.fn.vector))
        numbers = self.fn.reg("poison", self.fn.vector)
        for lane in range(width):
            numbers = numbers.with_lane(lane, self._address(column, index + lane, is_even).load())
        return numbers

    def store_across(self, column: Column, index: Reg, value: Reg, passes: range) -> None:
        """The opposite of `load_across`."""
        is_even, width = column.is_even(passes), self.fn.width
        if is_even and column.stride == 1:
            self._address(column, index, True).store(value)
        elif is_even and column.stride == -1:
            self._address(column, index + (width - 1), True).store(_reversed(value))
        elif len(column.even) > 1:  # or else only the last pass counts, and that one runs singly
            for lane in range(width):
                self._address(column, index + lane, is_even).store(value.lane(lane))


def _reversed(numbers: Reg) -> Reg:
    return numbers.shuffle(numbers, range(width_of(numbers.type))[::-1])
