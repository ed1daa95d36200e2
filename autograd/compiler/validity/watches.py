"""Watches: each knows some things that could change, and what they were.

Python decides whether a watch still holds. That takes longer than a compiled call, so watches that
are often asked are first put to a native comparison.
"""

from __future__ import annotations

import ctypes
import pickle
import random
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextvars import copy_context
from itertools import chain, islice, takewhile
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.errors import Location
from autograd.compiler.runtime.cells import LENGTH, offset_of
from autograd.compiler.validity.compare import MISSING, Comparison
from autograd.core.edits import Announcing, AnnouncingDict, AnnouncingList, latest_edit

_CHECKS_BEFORE_NATIVE = 4
_IS_NUMPY_2 = np.__version__ >= "2"
_EQUAL_IS_SAME = frozenset({float, int, str, np.float64, np.int64})
_VERSION_TAG = object.__basicsize__ + 368  # where CPython keeps `tp_version_tag` in a class


def _same(now: object, then: object) -> bool:
    kind = type(now)
    return now is then or (
        kind is type(then) and kind in _EQUAL_IS_SAME and repr(now) == repr(then)
    )


class Place(NamedTuple):
    """An item of a dict or a list, or else a slot or a cell."""

    owner: Any
    key: Any

    def get(self) -> Any:
        """What it holds, or MISSING."""
        owner, key = self
        if isinstance(owner, dict):
            return dict.get(owner, key, MISSING)
        return owner[key] if type(owner) is list else _field(owner, key)

    def set(self, item: Any) -> None:
        """Store this. No method of the user's is run, since a trace has run those already."""
        owner, key = self
        if isinstance(owner, dict):
            dict.__setitem__(owner, key, item)
        elif type(owner) is list:
            owner[key] = item
        else:
            object.__setattr__(owner, key, item)
        if isinstance(owner, (AnnouncingDict, Announcing)):
            latest_edit[0] = object()


class Watch:
    """`read()` gave `was`. `where` is a line of the user's that names the things."""

    def __init__(self, owners: Sequence[Any], where: Location | None = None) -> None:
        self.owners, self.where = owners, where
        self.is_announced = {AnnouncingList, AnnouncingDict}.issuperset(map(type, owners))
        self.was = self.read()

    def read(self) -> list[Any]:
        """The things as they are now."""
        raise NotImplementedError

    def holders(self) -> Sequence[Any]:
        """The objects that hold them."""
        return self.owners

    def holds(self) -> bool:
        """Whether they are as they were."""
        now, was = self.read(), self.was
        return len(now) == len(was) and (all(map(is_, now, was)) or all(map(_same, now, was)))

    def add_to(self, comparison: Comparison) -> bool:
        """Have native code see that they do not change from now on. False if it cannot."""
        return False

    def restore(self) -> None:
        """Put them back as they were, as far as that can be done."""

    def places(self) -> Iterable[tuple[Place, Any]]:
        """Each named place that it watches, with what that held."""
        return ()

    def changed_places(self) -> Iterator[tuple[Place, Any]]:
        """Each of those that holds something else now, with that."""
        return ((place, place.get()) for place, old in self.places() if place.get() is not old)

    def changed_containers(self) -> Iterable[tuple[Any, bool]]:
        """Each list or array that has changed, and whether it is a list that kept its length."""
        return ()


class Name(Watch):
    """One global, or its absence."""

    def __init__(self, names: dict[str, Any], name: str, where: Location | None) -> None:
        self._name = name
        super().__init__([names], where)

    def read(self) -> list[Any]:
        return [self.owners[0].get(self._name, MISSING)]

    def add_to(self, comparison: Comparison) -> bool:
        comparison.name(self.owners[0], self._name)
        return True

    def restore(self) -> None:
        self.owners[0][self._name] = self.was[0]
        if self.was[0] is MISSING:
            del self.owners[0][self._name]

    def places(self) -> Iterable[tuple[Place, Any]]:
        return [(Place(self.owners[0], self._name), self.was[0])]


class Entries(Watch):
    """The keys and items of some dicts, in order. `lines` may have a line for each key.

    The `ignored` keys may come and go. Those of `state` must stay, but may hold anything.
    """

    def __init__(
        self,
        dicts: Sequence[dict[Any, Any]],
        where: Location | None = None,
        ignored: Set[str] = frozenset(),
        lines: Mapping[str, Location | None] | None = None,
        state: Set[Any] = frozenset(),
    ) -> None:
        self._ignored, self._lines, self._state = ignored, lines, state
        super().__init__(dicts, where)

    def read(self) -> list[Any]:
        found: list[Any] = []
        for pairs in map(list, map(dict.items, self.owners)):
            if self._state:
                pairs = [(key, MISSING if key in self._state else item) for key, item in pairs]
            found += [x for pair in pairs if pair[0] not in self._ignored for x in pair]
            found += MISSING, MISSING
        return found

    def _old_dicts(self) -> Iterator[tuple[dict[Any, Any], dict[Any, Any]]]:
        """Each dict and its old items. A class's own dict must not be written behind its back."""
        pairs = zip(self.was[::2], self.was[1::2])
        for owner in self.owners:
            old = dict(takewhile(lambda pair: pair[0] is not MISSING, pairs))
            if "__module__" not in owner:
                yield owner, old

    def holds(self) -> bool:
        if super().holds():
            return True
        if self._lines:
            now = self.read()
            first = next((i for i, same in enumerate(map(_same, now, self.was)) if not same), 0)
            self.where = self._lines.get(now[first - first % 2]) or self.where
        return False

    def add_to(self, comparison: Comparison) -> bool:
        comparison.dicts(self.owners, {*self._ignored, *self._state})
        return True

    def restore(self) -> None:
        for owner, old in self._old_dicts():
            keys = list(old)
            old |= {key: owner[key] for key in owner.keys() & {*self._ignored, *self._state}}
            for key in owner.keys() - old.keys():
                del owner[key]
            base = OrderedDict if isinstance(owner, OrderedDict) else dict
            if keys != [key for key in owner if key not in self._ignored]:
                base.clear(owner)  # A key that was deleted must come back in its old position.
            base.update(owner, old)

    def places(self) -> Iterator[tuple[Place, Any]]:
        for owner, old in self._old_dicts():
            for key in (old.keys() | owner.keys()) - self._ignored - self._state:
                yield Place(owner, key), old.get(key, MISSING)


class Fields(Watch):
    """Slots, closures' cells, functions' code and defaults, or objects' classes and dicts."""

    def __init__(
        self,
        objects: Sequence[Any],
        names: Sequence[str],
        where: Location | None = None,
        has_state: bool = False,
    ) -> None:
        self._names, self._has_state = names, has_state
        # Code that is kept for a model must not keep the model.
        is_weak = len(objects) <= 2 and all(type(item).__weakrefoffset__ for item in objects)
        self._references = list(map(weakref.ref, objects)) if is_weak else []
        super().__init__([] if is_weak else objects, where)
        self.is_announced = all(isinstance(item, Announcing) for item in objects)

    def holders(self) -> Sequence[Any]:
        return self.owners or [reference() for reference in self._references]

    def read(self) -> list[Any]:
        return [_field(item, name) for item in self.holders() for name in self._names]

    def add_to(self, comparison: Comparison) -> bool:
        comparison.keep((self.owners, self.read()))
        for item in self.holders():
            comparison.fields(item, (object if self._has_state else type(item)).__basicsize__)
            for name in self._names if self._has_state else ():  # Other slots keep changing.
                if name[:2] != "__" and (offset := offset_of(type(item), name)):
                    comparison.word(item, offset)
            if "__dict__" in self._names:
                comparison.dict_of(item)
        return True

    def restore(self) -> None:
        for place, old in self.places():
            if place.get() is not old:
                object.__delattr__(*place) if old is MISSING else object.__setattr__(*place, old)

    def places(self) -> Iterable[tuple[Place, Any]]:
        return zip([Place(item, name) for item in self.holders() for name in self._names], self.was)


def _field(item: object, name: str) -> object:
    try:
        return object.__getattribute__(item, name)
    except (AttributeError, ValueError):  # an empty slot or cell
        return MISSING


class Items(Watch):
    """What some containers hold, in order."""

    def read(self) -> list[Any]:
        return [*map(len, self.owners), *chain.from_iterable(self.owners)]

    def add_to(self, comparison: Comparison) -> bool:
        if are_lists := isinstance(self.owners[0], list):
            comparison.lists(self.owners)
        return are_lists

    def restore(self) -> None:
        for owner, old in self._old_items():
            if isinstance(owner, (list, set, deque)):
                owner.clear()
                (owner.update if isinstance(owner, set) else owner.extend)(old)

    def _old_items(self) -> Iterator[tuple[Any, list[Any]]]:
        items = iter(self.was[len(self.owners) :])
        return ((owner, list(islice(items, n))) for owner, n in zip(self.owners, self.was))

    def changed_containers(self) -> Iterator[tuple[Any, bool]]:
        for owner, old in self._old_items():
            if len(owner) != len(old) or not all(map(is_, owner, old)):
                yield owner, type(owner) is list and len(owner) == len(old)


class Lengths(Watch):
    """The lengths of some lists, whose items are state."""

    def read(self) -> list[Any]:
        return list(map(len, self.owners))

    def add_to(self, comparison: Comparison) -> bool:
        comparison.keep(self.owners)
        for owner in self.owners:
            comparison.word(owner, LENGTH)
        return True

    def changed_containers(self) -> Iterable[tuple[Any, bool]]:
        return [(owner, False) for owner, n in zip(self.owners, self.was) if len(owner) != n]


class Contents(Watch):
    """The shape, type and bytes of each of some arrays, and then the objects in them."""

    def read(self) -> list[Any]:
        arrays = list(map(np.asarray, self.owners))
        found = [x for each in arrays for x in (each.shape, each.dtype, each.tobytes("A"))]
        return [*found, *(x for each in arrays if each.dtype == object for x in each.flat)]

    def holds(self) -> bool:
        count = 3 * len(self.owners)  # the bytes of an array of objects are their addresses
        return self.read()[:count] == self.was[:count]

    def add_to(self, comparison: Comparison) -> bool:
        if not all(array.flags.forc for array in self.owners):
            return False
        comparison.keep((self.owners, self.was))
        for array, copy in zip(self.owners, self.was[2::3]):
            comparison.fields(array, np.ndarray.__basicsize__)
            # NumPy's array starts with these words: data, number of axes, shape and strides.
            data, _, shape = (ctypes.c_size_t * 3).from_address(id(array) + object.__basicsize__)
            if shape:
                comparison.span(shape, ctypes.string_at(shape, 16 * array.ndim))
            comparison.span(data, copy)
        return True

    def restore(self) -> None:
        for array, old in zip(self.owners, self.was[2::3]):
            if array.dtype != object and array.nbytes == len(old) and array.tobytes("A") != old:
                order: Any = "F" if np.isfortran(array) else "C"
                array[...] = np.frombuffer(old, array.dtype).reshape(array.shape, order=order)

    def changed_containers(self) -> Iterable[tuple[Any, bool]]:
        pairs = zip(self.owners, self.was[2::3])
        return [(array, False) for array, old in pairs if array.tobytes("A") != old]


class ErrorState(Watch):
    """Whether NumPy lets an overflow or a division by zero pass."""

    def __init__(self) -> None:
        super().__init__([np.geterr])
        self._context = list(copy_context().values())

    def read(self) -> list[Any]:
        return [{"ignore", "warn"}.issuperset(np.geterr().values())]

    def holds(self) -> bool:
        # NumPy 2 keeps that in the context, which is far quicker to compare than to read.
        now, then = copy_context(), self._context
        is_same = _IS_NUMPY_2 and len(now) == len(then) and all(map(is_, now.values(), then))
        return is_same or super().holds()


class Generators(Watch):
    """The state of the random generators among some objects, and of the two global ones."""

    def __init__(self, objects: Iterable[Any]) -> None:
        kinds = random.Random, np.random.RandomState, np.random.Generator
        super().__init__([random, np.random, *(x for x in objects if type(x) in kinds)])

    def read(self) -> list[Any]:
        return [pickle.dumps(position_of(generator)) for generator in self.owners]

    def holds(self) -> bool:
        return self.read() == self.was

    def restore(self) -> None:
        for generator, position in zip(self.owners, map(pickle.loads, self.was)):
            rewind(generator, position)


def position_of(generator: Any) -> Any:
    """Where a random generator is in its sequence."""
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if hasattr(generator, "getstate"):
        return generator.getstate()
    return generator.get_state(legacy=False)


def rewind(generator: Any, position: Any) -> None:
    """Put a random generator back where it was."""
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = position
    else:
        (getattr(generator, "setstate", None) or generator.set_state)(position)


class Variables(Watch):
    """Context variables, as the thread that asks sees them."""

    def read(self) -> list[Any]:
        return [variable.get(MISSING) for variable in self.owners]


class Members(Watch):
    """One of our classes, which a user may monkeypatch."""

    def read(self) -> list[Any]:
        members = list(vars(self.owners[0]).items())
        return [x for name, x in members if not name.startswith("__") or callable(x)]

    def add_to(self, comparison: Comparison) -> bool:
        # CPython numbers a class at its first look-up, and takes the number away at any change.
        # It stops numbering one that changes often.
        hasattr(self.owners[0], "_never_there")
        address = id(self.owners[0]) + _VERSION_TAG
        comparison.span(address, version := ctypes.string_at(address, 4))
        return any(version)


class Watches:
    """All the watches of one recording."""

    def __init__(self, watches: Sequence[Watch]) -> None:
        self._checks_needed = _CHECKS_BEFORE_NATIVE
        self.replace(watches)

    def replace(self, watches: Sequence[Watch]) -> None:
        """Watch these instead."""
        self._silent: Callable[[], bool] = lambda: False
        self._announced = self._silent
        self._watches, self._checks = list(watches), 0
        self._first = self._watches[:1]
        self._edit: object = None
        self._in_python: list[Watch] = []

    @property
    def size(self) -> int:
        """How many words there are to compare."""
        arrays = [x for each in self._watches if type(each) is Contents for x in each.owners]
        return sum(len(each.was) + 10 for each in self._watches) + sum(x.size for x in arrays)

    def __iter__(self) -> Iterator[Watch]:
        return iter(self._watches)

    def broken(self) -> Watch | None:
        """A watch that no longer holds. The one that last broke is tried first."""
        found = next((watch for watch in self._first + self._watches if not watch.holds()), None)
        self._first = [found] if found else []
        return found

    def hold(self) -> bool:
        """Whether all is as it was."""
        edit = latest_edit[0]
        if self._silent() and (edit is self._edit or self._announced()):
            self._edit = edit
            return not self._in_python or all(watch.holds() for watch in self._in_python)
        if self.broken():
            return False
        # The kernel was not yet worth it, or it saw a change that makes no difference.
        self._checks += 1
        return self._checks < self._checks_needed or self._go_native()

    def _go_native(self) -> bool:
        watches, silent, announced = self._watches, Comparison(), Comparison()
        left = [w for w in watches if not w.add_to(announced if w.is_announced else silent)]
        kernels = announced.native(), silent.native()
        if self.broken() or watches is not self._watches:  # another thread got in between
            return False
        self._edit, self._in_python = None, left
        self._announced, self._silent = kernels
        self._checks, self._checks_needed = 0, min(2 * self._checks_needed, 256)
        return True
