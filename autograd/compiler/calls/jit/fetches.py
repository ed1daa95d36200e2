"""Fetches: real calls that a native call makes again, and whose results are its inputs.

A random draw is one, and so is a look-up in a table that is not watched. If the arguments of a
fetch are computed, the interpreter pauses for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import are_exact, pickers
from autograd.compiler.validity.watches import position_of, rewind
from autograd.maths.nests import SCALAR, Layout, Reader


class Run:
    """What one call has in hand. Its fetches add to the first three.

    Attributes:
        containers, values: Those in the arguments.
        tables: The arguments that are only looked into or appended to.
        numbers: By slot, the numbers that have been computed so far.
        fetched: The numbers that the fetches have brought.
        positions: Where each generator was before its first draw.
        items, made: For the writes: the items to store, and the Values in the result.
    """

    __slots__ = "containers", "fetched", "items", "made", "numbers", "positions", "tables", "values"
    numbers: Any
    items: Sequence[Any]
    made: Sequence[Any]

    def __init__(self, containers: Sequence[Any], values: Sequence[Any], tables: Sequence[Any]):
        self.containers, self.values, self.tables = list(containers), list(values), list(tables)
        self.fetched: list[float] = []
        self.positions: dict[Any, Any] = {}

    def rewind(self) -> None:
        """Take back the draws. Two generators may share their bits, so the first goes last."""
        for generator, position in reversed(self.positions.items()):
            rewind(generator, position)


# It makes its call, and adds the result to the run. It is false if that has another form now.
Fetch = Callable[[Run], bool]


def fetch_of(call: Callable[[Run], Any], layout: Layout, reader: Reader) -> Fetch:
    """For a result like the one that this reader has taken apart."""
    types = tuple(map(type, reader.scalars))
    pick = pickers(types)

    def fetch_float(run: Run) -> bool:
        run.fetched.append(number := call(run))
        return type(number) is float

    def fetch_nest(run: Run) -> bool:
        found = Reader()
        if found.read(call(run)) != layout or tuple(map(type, found.scalars)) != types:
            return False
        values = pick.values(found.scalars)
        run.fetched += pick.numbers(found.scalars)
        for array in found.arrays:
            run.fetched += array.ravel().tolist()
        run.fetched += [value._data for value in values]
        run.values += values
        run.containers += found.containers
        return are_exact(pick.whole_numbers(found.scalars), found.arrays)

    return fetch_float if layout is SCALAR and types == (float,) else fetch_nest


def table_fetch(call: Callable[[Run], Any], kind: type) -> Fetch:
    """For a result that is too large to read, and so becomes a table."""

    def fetch(run: Run) -> bool:
        run.tables.append(table := call(run))
        return type(table) is kind

    return fetch


class Script:
    """The fetches of one path, in order. Those that are made at one pause form a stage.

    Attributes:
        slots: Those that the fetched numbers go to.
        generators: Those that it draws from.
        pauses: For each stage, how many of the recording's steps run before it. It is empty if no
            fetch has computed arguments, so that all can be made before native code starts.
    """

    def __init__(self) -> None:
        self.slots: list[int] = []
        self.generators: list[Any] = []
        self.pauses: list[int] = []
        self._stages: list[list[Fetch]] = [[]]

    def __bool__(self) -> bool:
        return any(self._stages)

    def add(self, fetch: Fetch, needs: Sequence[int], position: int) -> None:
        """Append a fetch that needs these slots, and is made after this many steps."""
        if needs and not self.pauses:
            self.pauses.append(0)
        if needs and max(needs) >= self.pauses[-1]:
            self.pauses.append(position)
            self._stages.append([])
        self._stages[-1].append(fetch)

    @property
    def cost(self) -> float:
        """About how much longer the fetches take than in the plain function, in eager ops."""
        nests = sum(fetch.__name__ != "fetch_float" for stage in self._stages for fetch in stage)
        return 7 * nests + len(self.slots) / 2 + 4 * len(self.pauses) + 8 * len(self.generators)

    def start(self, run: Run) -> None:
        """Note where the generators are, in case the call goes another way."""
        for generator in self.generators:
            run.positions[generator] = position_of(generator)

    def perform(self, run: Run, stage: int = 0) -> bool:
        """Make one stage's fetches. If one raises, the plain function will show the error."""
        try:
            for fetch in self._stages[stage]:
                if not fetch(run):
                    return False
        except Exception:
            return False
        return True

    def resume(self, run: Run, stage: int, numbers: Any) -> bool:
        """The interpreter has paused, with these numbers. Fill in those of the stage."""
        run.numbers, start = numbers, len(run.fetched)
        if not self.perform(run, stage):
            return False
        end = len(run.fetched)
        if end - start > 32:
            np.asarray(numbers)[self.slots[start:end]] = run.fetched[start:]
        else:
            for slot, number in zip(self.slots[start:end], run.fetched[start:]):
                numbers[slot] = float(number)
        return True
