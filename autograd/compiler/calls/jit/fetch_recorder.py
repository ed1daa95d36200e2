"""The part of a jitted function's recorder that makes fetches, and inputs of their results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.calls.arguments import Copies, are_exact, input_blocks, pickers
from autograd.compiler.calls.call import AGAIN, HUGE_NUMBER
from autograd.compiler.calls.jit.fetches import Run, Script, fetch_of, table_fetch
from autograd.compiler.calls.jit.tables import Table
from autograd.compiler.errors import Refusal
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.arrays import TracedArray
from autograd.compiler.trace.hooks import as_typed
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.tracked import Tracked, untracked
from autograd.compiler.validity.monitor import Monitor
from autograd.compiler.validity.state import (
    CONTAINERS,
    TABLE_SIZE,
    size_of,
)
from autograd.compiler.validity.watches import position_of
from autograd.engine import Value
from autograd.maths.nests import CONSTANTS, Reader

UNLIKE_NUMBERS = Refusal(
    "a draw or a look-up of something other than numbers", "do that outside", is_certain=False
)
_PLAIN: Any = (int, float, np.generic, np.dtype, type, type(...), *CONSTANTS)


class FetchRecorder(Recorder):
    """A fetch's result is a late argument, and is taken apart as one.

    Attributes:
        script: The fetches so far.
        run: The real containers, Values and tables of the call that is traced.
        given: By its id, the position there of each Value.
        copies: The copies of those containers, for each nest that has been read.
        tables: The stand-ins for those tables.
    """

    monitor: Monitor

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.script, self.run = Script(), Run((), (), ())
        self.given: dict[int, int] = {}
        self.copies: list[Copies] = []
        self.tables: list[Table] = []
        self.doubts: list[Callable[[], None]] = []
        self._has_failed_a_fetch = False

    def start_again(self) -> NoReturn:
        """End a trace that has learned a better way to make the next."""
        self.stop(AGAIN)

    def given_values(self) -> list[Value]:
        """The Values from the arguments and the fetches, each once."""
        return [self.run.values[position] for position in self.given.values()]

    def read(self, value: Any) -> Any:
        slot = self.slot(value)
        if id(value) in self.given and slot >= self.recording.inputs:
            slot = self._add(steps.LEAF, [slot])  # This tells it from a use as a parent.
        return Tracked(self, slot, value._data)

    def fetch(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        options: dict[str, Any] | None = None,
        generator: Any = None,
        note_whole: Callable[[], None] | None = None,
    ) -> Any:
        """A stand-in for the result of a real call, which each native call will make too.

        A look-up in a table has `note_whole`, which is called if it cannot be a fetch after all.
        """
        if self.assumed is not None:
            self.stop(UNLIKE_NUMBERS)
        needs: list[int] = []
        make = self._maker((tuple(args), options or {}), needs, note_whole)
        if needs or note_whole:

            def call(run: Run) -> Any:
                args, options = make(run)
                return function(*args, **options)
        else:
            args, options = make(self.run)
            call = partial(_call, partial(function, *args, **options))
        if generator is not None and generator not in self.run.positions:
            self.script.generators.append(generator)
            self.run.positions[generator] = position_of(generator)
        try:
            item = call(self.run)
        except Exception:
            self._has_failed_a_fetch = True  # The function may catch what other calls do not raise.
            raise
        if note_whole and type(item) in CONTAINERS and size_of(item) >= 8 * TABLE_SIZE:
            return self._table(call, item, note_whole, needs)
        return self._take_in(call, item, needs, note_whole)

    def _maker(self, item: Any, needs: list[int], note_whole: Any) -> Callable[[Run], Any]:
        """What gives a run's own form of an argument. The slots that it reads go in `needs`."""
        kind = type(item)
        if kind is Tracked:
            slot, kind = self.slot(item), type(untracked(as_typed(item)))
            needs.append(slot)
            self.run.numbers[slot] = item.number
            return lambda run: kind(run.numbers[slot])
        if kind is Table:
            if note_whole is None:
                item._read_whole()
            position = item._position
            return lambda run: run.tables[position]
        if kind is TracedArray:
            make, dtype = self._maker(np.asarray(item).tolist(), needs, None), item.real_dtype
            return lambda run: np.array(make(run), dtype)
        is_row = kind is list and {*map(type, item)} == {Tracked}  # such as the weights of a draw
        if is_row and all(type(untracked(as_typed(x))) is float for x in item):
            needs += (slots := list(map(self.slot, item)))
            self.run.numbers.update(zip(slots, map(untracked, item)))
            return lambda run: list(map(run.numbers.__getitem__, slots))
        if kind is slice or kind is dict or issubclass(kind, (list, tuple)):
            items = (item.start, item.stop, item.step) if kind is slice else item
            items = list(item.values() if kind is dict else items)
            makers = [self._maker(each, needs, note_whole) for each in items]
            join: Any = list if issubclass(kind, list) else tuple
            if kind is slice or kind is dict:
                join = partial(_dict, list(item)) if kind is dict else lambda parts: slice(*parts)
            return lambda run: join([make(run) for make in makers])
        if kind is np.ndarray and item.dtype != object:
            item = item.copy()
        elif not isinstance(item, _PLAIN):
            self._refuse_fetch(note_whole)
        return lambda run: item

    def _refuse_fetch(self, note_whole: Callable[[], None] | None) -> NoReturn:
        if note_whole is None:
            self.stop(UNLIKE_NUMBERS)
        note_whole()
        self.start_again()

    def _table(self, call: Any, item: Any, note_whole: Any, needs: Sequence[int] = ()) -> Table:
        self.script.add(table_fetch(call, type(item)), needs, len(self.recording.ops))
        self.run.tables.append(item)
        self.choose(repr(type(item)))
        return Table(self, len(self.run.tables) - 1, note_whole)

    def _take_in(self, call: Any, item: Any, needs: Sequence[int], note_whole: Any) -> Any:
        """Make inputs of the numbers in a result, as of those in an argument."""
        self.spend(2 * size_of(item))  # It may be too large even to read.
        reader = Reader()
        try:
            layout = reader.read(item)
        except RecursionError:
            self._refuse_fetch(note_whole)
        # No watch would notice a change to any other object, or to its class.
        others = [x for x in reader.others if type(x) not in CONSTANTS]
        others = [x for x in others if not isinstance(x, np.dtype)]
        if not all(isinstance(x, type) and id(x) in self.monitor.outside for x in others):
            self._refuse_fetch(note_whole)
        types = tuple(map(type, reader.scalars))
        pick = pickers(types)
        if not are_exact(pick.whole_numbers(reader.scalars), reader.arrays):
            self._refuse_fetch(note_whole) if note_whole else self.stop(HUGE_NUMBER)
        values = pick.values(reader.scalars)
        if needs and not self.monitor.reach.outside.isdisjoint(map(id, values)):
            self._refuse_fetch(note_whole)  # Each row would be a path, as it is known by name too.

        self.spend(40 + len(reader.scalars) + 2 * sum(array.size for array in reader.arrays))
        self.settle()
        self.script.add(fetch_of(call, layout, reader), needs, first := len(self.recording.ops))
        scalars = reader.all_scalars()
        for slot, x in enumerate(scalars, first):
            self._add(steps.INPUT, [])
            if isinstance(x, Value) and id(x) not in self.outside:
                self.outside[id(x)] = slot
            elif not isinstance(x, Value):
                scalars[slot - first] = Tracked(self, slot, x)
        if types == (float,) and not reader.containers:
            self.script.slots.append(first)
            return scalars[0]
        self.script.slots += [first + place for place in input_blocks(reader)[0]]
        for position, value in enumerate(values, len(self.run.values)):
            if self.outside[id(value)] >= first:
                self.given.setdefault(id(value), position)
        self.monitor.outside.update(map(id, values))
        self.run.values += values
        self.run.containers += reader.containers
        self.choose(hash((layout, types)))
        self.copies.append(Copies([layout], reader, scalars, self))
        return self.copies[-1].nests[0]


def _call(function: Callable[[], Any], run: Run) -> Any:
    return function()


def _dict(keys: list[Any], items: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, items))
