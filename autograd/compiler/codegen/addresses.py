"""Loads and stores of the nodes that a loop goes through, one for each iteration."""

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
    """The addresses of one operand or result, through all the iterations of a loop.

    Attributes:
        varying: Whether they are in lane memory, and not in uniform memory.
        first, stride, strided: An iteration i in `strided` uses the word at `first + i * stride`.
        start: If some iterations are not strided, any iteration i finds its word's offset at
            `table[start + i]`.
        tiled: For constants, the number of columns that are interleaved with each other, a vector
            at a time, so that the loop reads one stream of memory. Otherwise 0.
    """

    varying: bool
    first: int
    stride: int
    strided: range
    start: int | None = None
    tiled: int = 0

    def is_strided(self, iterations: range) -> bool:
        """Whether these iterations can do without the table."""
        return self.strided.start <= iterations.start and iterations.stop <= self.strided.stop

    def is_contiguous(self, iterations: range) -> bool:
        """Whether one instruction can load or store a vector's worth of these iterations."""
        return abs(self.stride) == 1 and self.is_strided(iterations)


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
        """Interleave a vectorised loop's columns of constants in memory (see `Column.tiled`)."""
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
        iterations, middle = range(len(nodes)), len(nodes) // 2
        if self._is_data(nodes):
            numbers = list(map(constants.__getitem__, nodes))
            return Column(False, memory.place_constants(numbers).start, 1, iterations)
        memory.place_missing(self.graph, nodes)
        homes = memory.of(nodes)
        stride = homes[middle] - homes[middle - 1]
        first = homes[middle] - middle * stride
        strided = span_around_middle(homes, count(first, stride))
        if strided == iterations:
            return Column(varying, first, stride, strided)
        self.table += homes
        return Column(varying, first, stride, strided, len(self.table) - len(homes))

    def _address(self, column: Column, index: Any, is_strided: bool = False) -> Reg:
        base = self.lanes if column.varying else self.fn.uniform
        if column.start is not None and not is_strided:
            return base + self.fn.arguments[index + column.start]
        if column.tiled:
            lane = index & (self.fn.width - 1)
            return base + ((index - lane) * column.tiled + lane) + column.first
        return base + index * column.stride + column.first if column.stride else base + column.first

    def load(self, column: Column, index: Any, width: int) -> Reg:
        """Load one iteration's number, for each of `width` rows."""
        address = self._address(column, index)
        return address.load(self.fn.vector) if column.varying else address.load().splat(width)

    def store(self, column: Column, index: Any, value: Reg) -> None:
        """Store one iteration's result."""
        self._address(column, index).store(value)

    def load_vector(self, column: Column, index: Reg, iterations: range) -> Reg:
        """Load the numbers of the iterations from `index` on, one in each lane."""
        if column.tiled:
            return self._address(column, index).load_volatile(self.fn.vector)
        is_strided, width = column.is_strided(iterations), self.fn.width
        if is_strided and column.stride == 1:
            return self._address(column, index, True).load(self.fn.vector)
        if is_strided and column.stride == -1:
            return _reversed(self._address(column, index + (width - 1), True).load(self.fn.vector))
        numbers = self.fn.reg("poison", self.fn.vector)
        for lane in range(width):
            numbers = numbers.with_lane(
                lane, self._address(column, index + lane, is_strided).load()
            )
        return numbers

    def store_vector(self, column: Column, index: Reg, value: Reg, iterations: range) -> None:
        """Store the results of the iterations from `index` on, one from each lane."""
        is_strided, width = column.is_strided(iterations), self.fn.width
        if is_strided and column.stride == 1:
            self._address(column, index, True).store(value)
        elif is_strided and column.stride == -1:
            self._address(column, index + (width - 1), True).store(_reversed(value))
        elif len(column.strided) > 1:  # otherwise only the last, scalar iteration is stored
            for lane in range(width):
                self._address(column, index + lane, is_strided).store(value.lane(lane))


def _reversed(numbers: Reg) -> Reg:
    return numbers.shuffle(numbers, range(width_of(numbers.type))[::-1])
