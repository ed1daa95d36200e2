"""State: the places that a jitted function reads afresh on every call, so that they need no watch.

A *place* is a global, a closure's cell, an attribute, or an item of a dict or a list. It becomes
state once it has been seen to change, or if it holds a table that would be slow to watch. Any place
may rightly be treated as state, so what is learned here only ever decides the speed.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from types import CellType
from typing import Any

import numpy as np

from autograd.compiler.trace.tracked import EXACT, Tracked
from autograd.compiler.validity.watches import Place, Watch
from autograd.engine import Value

TABLE_SIZE = 1024  # A container with this many items is looked into, rather than watched.
CONTAINERS = list, tuple, dict, np.ndarray, deque
_MOST_NAMES = 10_000


def is_number(item: Any) -> bool:
    """Whether native code can hold this exactly."""
    kind = type(item)
    return kind in EXACT and (kind is float or kind is np.float64 or -(2**53) < item < 2**53)


def size_of(item: Any) -> int:
    """Roughly how many items a nest has, if a list's first item is like its others.

    An array's numbers count for less, as they are 16 times quicker to compare.
    """
    kind, count = type(item), 1
    for _ in range(8):  # a list may contain itself
        if (kind is not list and kind is not tuple) or not item:
            break
        count, item = count * len(item), item[0]
        kind = type(item)
    if kind is np.ndarray:
        return count * (item.size if item.dtype.kind == "O" else 1 + item.size // 16)
    if kind is dict and item:
        some = [x for x in islice(item.values(), 16) if type(x) is not dict]
        return count * len(item) * max(1, sum(map(size_of, some)) // max(1, len(some)))
    return count


def is_large(item: Any) -> bool:
    """Whether a container is first tried as a table. A flat list of Values is mostly read whole."""
    if type(item) is np.ndarray:  # Each row that is picked by ops costs a trace the whole array.
        return item.size >= TABLE_SIZE
    is_flat = type(item) is list and item and isinstance(item[0], Value)
    return size_of(item) >= TABLE_SIZE * (8 if is_flat else 1)


def holds_weights(item: Any) -> bool:
    """Whether the first scalar in this nest is a leaf Value."""
    for _ in range(8):
        if isinstance(item, dict):
            item = next((x for x in islice(item.values(), 16) if isinstance(x, _NESTED)), None)
        elif isinstance(item, (list, tuple)) and item:
            item = item[0]
        elif isinstance(item, np.ndarray) and item.size:
            item = item.flat[0]
        else:
            break
    return isinstance(item, Value) and not item.parents


_NESTED = (*CONTAINERS, Value)


def name_of(place: Place) -> Hashable:
    """Places of one name are treated alike, as each weight's `p.m` should be."""
    return id(place.owner) if type(place.owner) is CellType else place.key


class Changes:
    """What has been learned of the places that one function can reach. It keeps none of them alive.

    Attributes:
        names: Those of the places that change.
        lists: The ids of the lists whose numbers change.
        read_whole: The names of the places whose containers are used by more than look-ups.
        watched: The names of those that have turned out to hold more than data.
        releases: How many arguments have stopped being held, because they changed.
    """

    def __init__(self) -> None:
        self.names: set[Hashable] = set()
        self.lists: set[int] = set()
        self.read_whole: set[Hashable] = set()
        self.watched: set[Hashable] = set()
        self.releases = 0

    @property
    def count(self) -> int:
        """It grows with each thing that is learned."""
        names = self.names, self.read_whole, self.watched
        return self.releases + len(self.lists) + sum(map(len, names))

    def learn(self, watches: Sequence[Watch], is_often: bool) -> set[int]:
        """Note what has changed under these watches.

        A flag or a container that has changed only once or twice is better off watched, so those
        count only if the change `is_often` made. Returns the ids of any such that no place holds.
        """
        if len(self.names) + len(self.lists) > _MOST_NAMES:
            return set()
        changed: set[int] = set()
        for watch in [watch for watch in watches if not watch.holds()]:
            for place, item in watch.changed_places():
                is_plain = type(item) is Tracked or (is_number(item) and type(item) is not bool)
                if is_plain or (is_often and _is_data(item)):
                    self.names.add(name_of(place))
            for container, is_same_length in watch.changed_containers():
                if is_same_length and all(type(x) is Tracked or is_number(x) for x in container):
                    self.lists.add(id(container))
                elif is_often:
                    changed.add(id(container))
        places = [pair for watch in watches for pair in watch.places()] if changed else []
        holders = [(place, item) for place, item in places if has_any([item], changed)]
        self.names.update(name_of(place) for place, _ in holders)
        return set() if holders else changed


def _is_data(item: Any) -> bool:
    return item is None or is_number(item) or isinstance(item, _NESTED)


def has_any(level: list[Any], ids: set[int]) -> bool:
    """Whether one of these objects is among some items, or in the lists and tuples there."""
    for _ in range(8 if ids else 0):
        if not ids.isdisjoint(map(id, level)):
            return True
        level = [x for each in level if isinstance(each, (list, tuple)) for x in each]
    return False


class State:
    """The state of one entry. The first walk of the function finds it, and later walks skip it.

    Attributes:
        changes: What is known of the function, or None if it may have no state.
        places: Those that are read afresh, apart from the items of `lists`.
        lists: The lists of numbers that are read afresh. Only their lengths are watched.
        is_complete: Whether the first walk is over.
    """

    def __init__(self, changes: Changes | None = None) -> None:
        self.changes, self.is_complete = changes, changes is None
        self.learned = changes.count if changes else 0
        self.places: list[Place] = []
        self.lists: dict[int, list[Any]] = {}
        self._keys: dict[int, set[Hashable]] = {}

    def keys_in(self, owner: object) -> frozenset[Hashable]:
        """Those of an owner's places that are state."""
        return frozenset(self._keys.get(id(owner), ()))

    def is_in(self, owner: object) -> bool:
        """Whether this dict, list or object has any state."""
        return id(owner) in self._keys or id(owner) in self.lists

    def includes(self, owner: object, key: Hashable, item: Any) -> bool:
        """Whether the place that holds this item is state."""
        if key in self._keys.get(id(owner), ()):
            return True
        if self.is_complete or not self._should_be_state(place := Place(owner, key), item):
            return False
        self.places.append(place)
        self._keys.setdefault(id(owner), set()).add(key)
        return True

    def search(self, dicts: Iterable[dict[Any, Any]]) -> None:
        """Find the state among the items of some dicts."""
        if not self.is_complete and self.changes is not None:
            names = self.changes.names
            for owner in dicts:
                for key, item in list(dict.items(owner)):
                    if type(item) in CONTAINERS or (names and key in names):
                        self.includes(owner, key, item)

    def includes_list(self, items: list[Any]) -> bool:
        """Whether the items of this list are state."""
        is_new = not self.is_complete and self.changes and id(items) in self.changes.lists
        if is_new and all(map(is_number, items)):
            self.lists[id(items)] = items
        return id(items) in self.lists

    def _should_be_state(self, place: Place, item: Any) -> bool:
        assert self.changes is not None
        changes, name = self.changes, name_of(place)
        if name in changes.watched:
            return False
        if name in changes.names and _is_data(item):
            return True
        # The items of a small dict are places of their own.
        is_table = type(item) in CONTAINERS and (type(item) is not dict or len(item) > 64)
        return is_table and name not in changes.read_whole and is_large(item)
