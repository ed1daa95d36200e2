"""Allocating the home of each stored node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autograd.compiler.passes.blocks import LONG_LOOP
from autograd.compiler.passes.dataflow import Dataflow


class Memory:
    """Allocates words in uniform memory and in lane memory (see `runtime/frames.py`).

    Attributes:
        homes: Each stored node's offset, in words, in the memory of its kind.
        constants: What uniform memory starts with, by offset.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.homes: dict[int, int] = {}
        self.constants: dict[int, float] = {}
        self.uniform_words = 0
        self.lane_words = 0

    def reserve(self, count: int, varying: bool = False) -> range:
        """The offsets of `count` new places side by side."""
        if varying:
            first, self.lane_words = self.lane_words, self.lane_words + count * self.width
            return range(first, self.lane_words, self.width)
        first, self.uniform_words = self.uniform_words, self.uniform_words + count
        return range(first, self.uniform_words)

    def reserve_vectors(self, count: int) -> int:
        """The offset of an aligned uniform array, padded to whole vectors."""
        self.reserve(-self.uniform_words % 8)
        return self.reserve(count + -count % 8).start

    def place(self, nodes: Sequence[int], varying: bool = False) -> int:
        """Give these nodes homes side by side, and return the first."""
        offsets = self.reserve(len(nodes), varying)
        self.homes.update(zip(nodes, offsets))
        return offsets.start

    def place_missing(self, graph: Dataflow, nodes: Iterable[int]) -> None:
        """Give a home to each of these nodes, all of one kind, that has none."""
        missing = [node for node in dict.fromkeys(nodes) if node not in self.homes]
        if missing:
            if not graph.varying[missing[0]]:
                self._align(len(missing))
            self.place(missing, graph.varying[missing[0]])
            constants = filter(graph.constants.__contains__, missing)
            self.constants |= {self.homes[node]: graph.constants[node] for node in constants}

    def place_constants(self, numbers: Sequence[float]) -> range:
        """The offsets of a copy of these numbers side by side."""
        self._align(len(numbers))
        offsets = self.reserve(len(numbers))
        self.constants.update(zip(offsets, numbers))
        return offsets

    def _align(self, count: int) -> None:
        """Start a long array on a cache line, and not in the same cache set as the one before."""
        if count >= LONG_LOOP:
            self.reserve(-self.uniform_words % 8 + 8 * ((count + 7) // 8 % 2 == 0))

    def of(self, nodes: Iterable[int]) -> list[int]:
        """The homes of these nodes."""
        return list(map(self.homes.__getitem__, nodes))
