"""The recorder of a jitted function, which may draw and write as well as compute.

The trace really makes its draws and writes, so that it sees what the plain function would. It notes
each one for native calls to repeat, and `undo` then takes them all back.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import Snapshot
from autograd.compiler.calls.jit.draws import drawing_form
from autograd.compiler.calls.jit.fetch_recorder import UNLIKE_NUMBERS, FetchRecorder
from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.calls.jit.tables import Table
from autograd.compiler.calls.jit.weights import Weights
from autograd.compiler.calls.jit.writes import Scatter, Writes, change_of
from autograd.compiler.errors import ASSIGNS, Refusal, is_users
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.tracked import Tracked, pinned
from autograd.compiler.validity.compare import MISSING
from autograd.compiler.validity.state import (
    CONTAINERS,
    State,
    is_number,
    name_of,
)
from autograd.compiler.validity.watches import Place
from autograd.core.levels import level
from autograd.engine import Value

_OWN_RULE = Refusal(
    "the step of an optimiser whose rule or state the function can see",
    "call step() outside",
    is_certain=False,
)
_ODD_CHANGE = Refusal(
    "a function that changes its argument in this way",
    "only append to it or assign its items, or move the change out to the caller",
)
# No watch would notice an assignment to one of these.
_WITH_THE_GRAPH = frozenset(
    name for name in dir(Value) if inspect.isdatadescriptor(inspect.getattr_static(Value, name))
) - {"data", "grad"}


class JitRecorder(FetchRecorder):
    """It adds state, weights and writes.

    Attributes:
        numbers: The state that is numbers: each place's owner, key, type and slot.
        compares_values: Whether it has asked if a Value `is` something.
        on_write: It hears of each write to a copy.
    """

    on_write: Callable[[Any], None]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.writes, self.weights, self.state = Writes(), Weights(self), State()
        self.numbers: list[tuple[Any, Any, type | None, int]] = []
        self.compares_values = False
        # Each place that holds a stand-in, its real item, and its item at the last flush.
        self._places: list[list[Any]] = []
        self._lists: list[list[Any]] = []

    def start(self, run: Run, state: State) -> None:
        """Put a stand-in in each place that is state. All are read before any is replaced."""
        self.run, self.state, run.numbers = run, state, {}
        self.given = {id(value): i for i, value in enumerate(run.values)}
        places = [
            [place, item := place.get(), self._stand_in(place, item)] for place in state.places
        ]
        for items in state.lists.values():
            if not all(map(is_number, items)):
                self.start_again()
            stand_ins = [self._number(items, i, item) for i, item in enumerate(items)]
            self._lists.append([items, items.copy(), stand_ins])
        self._places = places
        for place, _, stand_in in places:
            place.set(stand_in)
        for items, _, stand_ins in self._lists:
            items[:] = stand_ins

    def _stand_in(self, place: Place, item: Any) -> Any:
        changes, name = self.state.changes, name_of(place)
        assert changes is not None
        if is_number(item):
            return self._number(*place, item)
        if type(item) in CONTAINERS and name not in changes.read_whole:
            return self._table(lambda run: place.get(), item, partial(changes.read_whole.add, name))
        if item is MISSING or name not in changes.names:
            self.start_again()
        self.doubts.append(give_up := partial(changes.watched.add, name))
        return self._take_in(lambda run: place.get(), item, (), give_up)

    def _number(self, owner: Any, key: Any, item: Any, is_any_type: bool = False) -> Tracked:
        slot = self._add(steps.INPUT, [])
        self.numbers.append((owner, key, None if is_any_type else type(item), slot))
        return Tracked(self, slot, item)

    def undo(self) -> None:
        self.weights.restore()
        for place, item, _ in self._places:
            place.set(item)
        for items, before, _ in self._lists:
            items[:] = before
        self.run.rewind()

    @property
    def may_have_effects(self) -> bool:
        """They are off while other threads run, since those would see the trace's."""
        return self.state.changes is not None

    # Draws

    def replayed_form(self, function: Any) -> Any:
        if type(function) is partial and type(getattr(function.func, "__self__", None)) is Table:
            return function
        return drawing_form(self, function) if self.may_have_effects else None

    def draw(self, generator: Any, advance: Callable[[int], float], count: int) -> Any:
        if not self.may_have_effects:
            return super().draw(generator, advance, count)
        return self.fetch(advance, (count,), generator=generator)

    # Values

    def move(self, value: Value, slot: int) -> int:
        """From now on, this Value is in this slot."""
        value._mark = self.first_mark + slot
        if id(value) in self.outside:
            self.outside[id(value)] = slot
        return slot

    def write(self, value: Any, data: Any) -> None:
        is_leaf = hasattr(value, "_data") and not value.parents and id(value) not in self.merges
        if is_leaf and self.may_have_effects and self.assumed is None and not level():
            self.weights.write(value, data)
        else:
            super().write(value, data)

    def grad_holder(self, value: Any) -> Any:
        if not self.may_have_effects:
            return super().grad_holder(value)
        return self.weights.holder(self.original(value))

    def read_grad(self, value: Value) -> Any:
        """A stand-in for the `.grad` that a Value had before the call. An int counts as a float."""
        grad = value.grad
        if not isinstance(grad, (int, float)) or not is_number(grad + 0):
            return None
        if type(grad) is np.float64 and id(value) not in self.given:
            return self._number(value, "grad", grad)
        if id(value) not in self.given:
            return self._number(value, "grad", float(grad), is_any_type=True)
        position = self.given[id(value)]
        return self._take_in(lambda run: run.values[position].grad * 1.0, grad * 1.0, (), None)

    def takes_over_backward(self, output: Any, upstream: Any) -> bool:
        if not self.may_have_effects or level():
            return super().takes_over_backward(output, upstream)
        self.weights.backward(output, upstream)
        return True

    def defers(self, method: Callable[[Any], None], optimizer: Any, field: str) -> bool:
        if not self.may_have_effects:
            return super().defers(method, optimizer, field)
        rules = [getattr(optimizer, name).__code__.co_filename for name in ("rule", "settings")]
        names = self.monitor.reach.names
        if field == "data" and (any(map(is_users, rules)) or names & {"state", "steps", "vector"}):
            self.stop(_OWN_RULE)
        vector = self._vector_of(optimizer)
        pinned(self._take_in(lambda run: _is_ready(optimizer, vector), True, (), None))
        self.choose(id(vector))
        self.flush()
        self.writes.add(lambda run, _: method(optimizer), None)
        self.weights.note_update(vector.values, field)
        return True

    def _vector_of(self, optimizer: Any) -> Any:
        if not self.monitor.is_outside(optimizer):
            self.stop(Refusal("a function that makes an optimiser", "make it once, outside"))
        # Its errors must be raised here, and not at the end of a native call.
        had_failed, self._has_failed_a_fetch = self._has_failed_a_fetch, True
        optimizer._check_settings()
        self._has_failed_a_fetch = had_failed
        return optimizer.vector

    def original(self, value: Any) -> Any:
        found = super().original(value)
        self.compares_values |= issubclass(type(found), Value)
        return found

    # Writes

    def writing(self, target: Any) -> Any:
        monitor = self.monitor
        if not self.may_have_effects:
            return super().writing(target)
        if id(target) in self.copied:
            self.on_write(target)
        if type(target) is Table:
            return target
        if id(target) in self.merges and isinstance(target, Value):
            target = self.original(target)
        if not monitor.is_outside(target):
            return target
        if isinstance(target, Value):
            if not _WITH_THE_GRAPH.isdisjoint(monitor.narrowed.assigned):
                self.stop(ASSIGNS)
            if id(target) in self.given:
                monitor.watch_attributes_of(target)
        elif not self._is_restorable(target):
            self.stop(ASSIGNS)
        monitor.may_have_written = True
        return target

    def _is_restorable(self, target: Any) -> bool:
        """A write to anything but state is left to a rehearsal first, which shows what changes."""
        monitor = self.monitor
        target = getattr(target, "_function", target) if _is_ours(target) else target
        if isinstance(target, dict) or type(target) is list:
            owner = target
        elif _is_ours(target) or isinstance(target, (type, Collection)):
            return False
        else:
            owner = getattr(target, "__dict__", target)
        has_state = self.state.is_in(owner) or self.state.is_in(target)
        return has_state or (monitor.is_rehearsed and monitor.is_outside(owner))

    def work(self) -> float:
        return super().work() + sum(map(len, self.writes.blocks)) / 50

    def store(self, stores: Sequence[tuple[Any, Any, Any]]) -> None:
        """Have each call store these items in these places, as `(owner, key, item)`."""
        owners, keys, constants, slots, zero = [], [], [], [], self.slot(0.0)
        for owner, key, item in stores:
            is_tracked = type(item) is Tracked
            is_float = is_tracked and type(item.number) is float and id(item) not in self.mixed
            if is_float or is_number(item):
                owners.append(owner)
                keys.append(key)
                constants.append(None if is_tracked else item)
                slots.append(self.slot(item) if is_tracked else zero)
            else:
                self.writes.add(partial(_store, Place(owner, key)), item)
        if owners:
            self.writes.add_block(Scatter(owners, keys, constants).write, slots)

    def flush(self) -> None:
        """Add the writes that have been made since the last flush."""
        self.weights.flush()
        stores = []
        for held in self._places:
            if (item := held[0].get()) is not held[2]:
                stores.append((*held[0], item))
                held[2] = item
        for held in self._lists:
            items, _, last = held
            if len(items) != len(last):
                self.stop(ASSIGNS)
            stores += [(items, i, x) for i, x in enumerate(items) if x is not last[i]]
            held[2] = items.copy()
        if any(item is MISSING for *_, item in stores):
            self.stop(ASSIGNS)
        self.writes.owners.update(id(owner) for owner, *_ in stores)
        self.store(stores)
        self._flush_copies()

    def finish(self) -> None:
        """The function has returned. Add the rest of its writes."""
        if self._has_failed_a_fetch:
            self.stop(UNLIKE_NUMBERS._replace(what="a draw or a look-up that raises"))
        self.flush()
        self.writes.tables = [x._position for x in self.tables if x._use == "appending"]
        self.writes.read_tables = [x._position for x in self.tables if x._use == "reading"]

    def _flush_copies(self) -> None:
        first = 0
        for copies in self.copies:
            changes = list(copies.snapshot.changes())
            for position, copy, before, now in changes:
                if (change := change_of(first + position, copy, before, now)) is None:
                    self.stop(_ODD_CHANGE)
                self.writes.add(*change)
                self.writes.containers.append(first + position)
            if changes:
                copies.snapshot = Snapshot(copies.containers)
            first += len(copies.containers)


def _is_ready(optimizer: Any, vector: Any) -> bool:
    optimizer._check_settings()
    return optimizer.vector is vector


def _is_ours(item: Any) -> bool:
    return type(item).__module__.startswith("autograd.")


def _store(place: Place, run: Run, item: Any) -> None:
    place.set(item)
