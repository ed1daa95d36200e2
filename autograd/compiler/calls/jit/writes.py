"""Writes: what a native call stores once every guard has held."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import is_
from typing import Any

import numpy as np

from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.runtime.cells import FEW, Cells
from autograd.compiler.validity.state import is_number
from autograd.compiler.validity.watches import Place
from autograd.core.edits import Announcing, AnnouncingDict, latest_edit

Store = Callable[[Run, Any], Any]


class Writes:
    """The writes of one path, in order.

    Attributes:
        items: What some writes store. They are taken apart and built again with the result.
        blocks: The slots of the floats that the others store, a block at a time.
        owners: The ids of the dicts, lists and objects from outside that it writes to.
        containers, tables: The positions, in a run, of those that it changes.
        read_tables: The positions of the tables that it looks into.
    """

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.blocks: list[list[int]] = []
        self.owners: set[int] = set()
        self.containers: list[int] = []
        self.tables: list[int] = []
        self.read_tables: list[int] = []
        self._stores: list[tuple[Store, bool, int]] = []

    def __len__(self) -> int:
        return len(self._stores)

    def add(self, store: Store, item: Any) -> None:
        """Have each call run `store(run, its own form of this item)`."""
        self._stores.append((store, False, len(self.items)))
        self.items.append(item)

    def add_block(self, store: Store, slots: list[int]) -> None:
        """Have each call run `store(run, an array of the numbers in these slots)`."""
        self._stores.append((store, True, len(self.blocks)))
        self.blocks.append(slots)

    def apply(self, run: Run, blocks: Sequence[Any]) -> None:
        """Make them all."""
        for store, is_block, position in self._stores:
            store(run, blocks[position] if is_block else run.items[position])

    def conflict(self, run: Run, outside: set[int], arrays: Sequence[Any]) -> bool:
        """Whether something that is changed can be read in another way, which a trace would miss.

        `outside` has the ids of all that the function can reach by name, and `arrays` the arrays.
        """
        if not (self.owners or self.containers or self.tables):
            return False
        read = [*run.containers, *(run.tables[i] for i in self.read_tables)]
        counts = Counter(map(id, read))
        if self.owners:
            dicts = [vars(x) for x in read if type(x).__dictoffset__]
            if not self.owners.isdisjoint((*counts, *map(id, dicts))):
                return True
        if any(id(run.tables[i]) in counts or id(run.tables[i]) in outside for i in self.tables):
            return True
        for changed in map(run.containers.__getitem__, self.containers):
            if counts[id(changed)] > 1 or id(changed) in outside:
                return True
            if type(changed) is np.ndarray:
                others = [x for x in (*read, *arrays) if isinstance(x, np.ndarray)]
                overlaps = sum(np.may_share_memory(changed, x) for x in others)
                if overlaps > 1 or not changed.flags.writeable:
                    return True
        return False


class Gather:
    """Reads the state that is numbers. Each place is an owner, a key and a type, as for Cells."""

    def __init__(self, places: Sequence[tuple[Any, Any, type | None]]) -> None:
        self._places = [(Place(owner, key), kind) for owner, key, kind in places[:FEW]]
        self._cells = Cells(*zip(*places)) if len(places) >= FEW else None
        if self._cells and not self._cells.is_native:
            self._places, self._cells = [(Place(*each[:2]), each[2]) for each in places], None

    def read(self) -> Any:
        """The numbers; or None, if any has another type now."""
        if self._cells:
            return self._cells.read()
        numbers = []
        for place, kind in self._places:
            numbers.append(number := place.get())
            if type(number) is not kind and (kind or type(number) not in (int, float)):
                return None
            if not is_number(number):
                return None
        return numbers


class Scatter:
    """Stores a block of floats in places from outside. A constant stands in for its float."""

    def __init__(self, owners: list[Any], keys: list[Any], constants: list[Any]) -> None:
        self._places = owners, keys, constants
        self._announces = any(isinstance(x, (AnnouncingDict, Announcing)) for x in owners)

    @cached_property
    def _cells(self) -> Cells:
        return Cells(*self._places)

    def write(self, run: Run, numbers: Any) -> None:
        """Store them."""
        if len(numbers) < FEW or not self._cells.write(numbers):
            for owner, key, constant, number in zip(*self._places, numbers.tolist()):
                Place(owner, key).set(number if constant is None else constant)
        elif self._announces:
            latest_edit[0] = object()

    def add(self, run: Run, numbers: Any) -> None:
        """Add them to the gradients of Values."""
        if len(numbers) < FEW or not self._cells.add(numbers):
            add_to_grads(self._places[0], numbers)


def add_to_grads(values: Sequence[Any], numbers: Any) -> None:
    """A 0 is not sent, as along an edge that is cut."""
    for value, number in zip(values, numbers.tolist()):
        if number:
            value.grad += number


def change_of(position: int, copy: Any, before: Any, now: Any) -> tuple[Store, Any] | None:
    """The write that changes a run's container as a trace has changed its copy, if there is one.

    `before` and `now` are the copy's contents, as `Snapshot` has them.
    """
    (old_keys, old), (keys, new) = before, now
    if isinstance(copy, np.ndarray):
        is_numeric = hasattr(copy, "real_dtype") and old_keys[0] == keys[0]
        return (partial(_store_slice, position, ...), copy.copy()) if is_numeric else None
    if isinstance(copy, list):
        same = list(map(is_, old, new))
        start = same.index(False) if False in same else len(same)
        return partial(_store_slice, position, slice(start, None)), new[start:]
    if keys[: len(old_keys)] != old_keys or not {str, int}.issuperset(map(type, keys)):
        return None
    changed = [i for i in range(len(new)) if i >= len(old) or new[i] is not old[i]]
    return partial(_store_named, position, [keys[i] for i in changed]), [new[i] for i in changed]


def _store_slice(position: int, where: Any, run: Run, items: Any) -> None:
    run.containers[position][where] = items


def _store_named(position: int, keys: list[Any], run: Run, items: list[Any]) -> None:
    container = run.containers[position]
    for key, item in zip(keys, items):
        if isinstance(container, dict):
            container[key] = item
        else:
            object.__setattr__(container, key, item)
