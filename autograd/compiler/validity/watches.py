"""Watches: each knows one thing that could change, and what it was.

Python decides whether a watch still holds. That takes longer than a compiled call, so a kernel
first compares addresses and bytes, with the GIL held. If it finds all as it was, all is well.
"""

from __future__ import annotations

import ctypes
import gc
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from operator import is_
from typing import Any

import numpy as np

from autograd.compiler.errors import Location
from autograd.compiler.runtime.frames import FAILED, Workspace
from autograd.compiler.runtime.ir import INT, POINTER, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps, python_api
from autograd.edits import Announcing, AnnouncingDict, AnnouncingList, latest_edit

MISSING = object()

_CHECKS_BEFORE_NATIVE = 4
_EQUAL_IS_SAME = frozenset({float, int, str, np.float64, np.int64})
# An object's words after its reference count start with its type.
_TYPE = object.__basicsize__ - 8
# CPython's list ends with these three words: length, items, capacity.
_LENGTH = list.__basicsize__ // 8 - 3
_ITEMS = _LENGTH + 1


class _Plan:
    """What the kernel is to compare, as it is now."""

    def __init__(self) -> None:
        self.spans: list[int] = []  # address, the address of a copy, length
        self.entries: list[int] = []  # dict, key, item or 0
        self.attributes: list[int] = []  # object, name, item
        self.lists: list[int] = []  # list, copy
        self.dicts: list[int] = []  # dict, a list of each key and its item
        self.kept: list[object] = []  # or an address could come to mean another object
        self.in_python: list[Watch] = []
        self._spanned: set[int] = set()

    def address(self, item: object) -> int:
        self.kept.append(item)
        return 0 if item is MISSING else id(item)

    def span(self, address: int, copy: bytes) -> None:
        self.spans += address, self.address(copy) + bytes.__basicsize__ - 1, len(copy)

    def fields(self, address: int, cls: type) -> None:
        if address not in self._spanned:
            self._spanned.add(address)
            self.span(address + _TYPE, ctypes.string_at(address + _TYPE, cls.__basicsize__ - _TYPE))


def _same(now: object, then: object) -> bool:
    kind = type(now)
    return now is then or (
        kind is type(then) and kind in _EQUAL_IS_SAME and repr(now) == repr(then)
    )


def _all_same(now: Sequence[object], then: Sequence[object]) -> bool:
    return len(now) == len(then) and (all(map(is_, now, then)) or all(map(_same, now, then)))


class Watch:
    """`read()` gave `was`. `where` is a line of the user's that names the thing."""

    name, is_announced = "", False
    same: Callable[[Any, Any], bool] = staticmethod(_same)

    def __init__(self, owner: Any, where: Location | None = None) -> None:
        self.owner, self.where = owner, where
        self.key = type(self), getattr(self, "_address", id(owner)), self.name
        self.was = self.read()

    def read(self) -> Any:
        """The thing as it is now."""
        raise NotImplementedError

    def holds(self) -> bool:
        """Whether it is as it was."""
        return self.same(self.read(), self.was)

    def add_to(self, plan: _Plan) -> None:
        """Tell the kernel how to see that it has not changed from what it is now."""
        plan.in_python.append(self)


class Entry(Watch):
    """One name in a dict of globals or of attributes, or its absence."""

    def __init__(self, owner: dict[str, Any], name: str, where: Location | None) -> None:
        self.name, self.is_announced = name, type(owner) is AnnouncingDict
        super().__init__(owner, where)

    def read(self) -> Any:
        return self.owner.get(self.name, MISSING)

    def add_to(self, plan: _Plan) -> None:
        plan.entries += map(plan.address, (self.owner, self.name, self.read()))


class Field(Watch):
    """A slot, a closure's cell, a function's code or defaults, or an object's class or dict."""

    def __init__(self, owner: Any, name: str, where: Location | None) -> None:
        self.name, self._address, self._class = name, id(owner), type(owner)
        self.is_announced = isinstance(owner, Announcing) and name.startswith("__")
        with suppress(TypeError):  # code that is kept for a model must not keep the model
            owner = weakref.proxy(owner)
        super().__init__(owner, where)

    def read(self) -> Any:
        try:
            return getattr(self.owner, self.name)
        except (AttributeError, ValueError, ReferenceError):
            return MISSING

    def add_to(self, plan: _Plan) -> None:
        now = plan.address(self.read())
        if self.name == "__dict__":  # it lies outside the object
            plan.attributes += self._address, plan.address(self.name), now
        else:
            plan.fields(self._address, self._class)


class Items(Watch):
    """What a container holds, in order. A dict holds its keys too."""

    same = staticmethod(_all_same)

    def __init__(self, owner: Any, where: Location | None, keys_only: bool = False) -> None:
        self._keys_only = keys_only
        self.is_announced = type(owner) in (AnnouncingList, AnnouncingDict)
        super().__init__(owner, where)

    def read(self) -> list[Any]:
        if isinstance(self.owner, dict) and not self._keys_only:
            return list(chain.from_iterable(list(self.owner.items())))
        return list(self.owner)

    def add_to(self, plan: _Plan) -> None:
        if isinstance(self.owner, list):
            plan.lists += map(plan.address, (self.owner, list.copy(self.owner)))
        elif isinstance(self.owner, dict) and not hasattr(self.owner, "move_to_end"):
            entries = list(chain.from_iterable(list(dict.items(self.owner))))
            plan.dicts += map(plan.address, (self.owner, entries))
        else:
            super().add_to(plan)


class Contents(Watch):
    """An array's shape and bytes. Those of an object array are the addresses of its items."""

    same = staticmethod(lambda now, then: now[:3] == then[:3])

    def read(self) -> tuple[Any, ...]:
        array = np.asarray(self.owner)
        items = array.ravel().tolist() if array.dtype == object else None
        return array.shape, array.dtype, array.tobytes("A"), items

    def add_to(self, plan: _Plan) -> None:
        array = self.owner
        if not array.flags.forc:
            return super().add_to(plan)
        plan.fields(id(array), np.ndarray)
        # NumPy's array starts with these words: data, number of axes, shape and strides.
        if shape := ctypes.c_void_p.from_address(id(array) + object.__basicsize__ + 16).value:
            plan.span(shape, ctypes.string_at(shape, 16 * array.ndim))
        plan.span(array.ctypes.data, self.was[2])


class Frame(Watch):
    """A pandas object's labels and contents."""

    same = staticmethod(lambda now, then: now.equals(then))

    def read(self) -> Any:
        return self.owner.copy(deep=True)


def class_dict(cls: type) -> dict[str, Any]:
    """The dict behind the read-only view that `vars` gives."""
    return gc.get_referents(vars(cls))[0]


class Members(Watch):
    """One of our classes, which a user may monkeypatch."""

    same = staticmethod(_all_same)

    def read(self) -> list[Any]:
        members = list(vars(self.owner).items())
        return [x for name, x in members if not name.startswith("__") or callable(x)]

    def add_to(self, plan: _Plan) -> None:
        # CPython numbers a class at its first look-up, and takes the number away at any change.
        hasattr(self.owner, "_never_there")
        plan.fields(id(self.owner), type)


def _compare(
    fn: StepFunction, spans: Ints, lists: Ints, entries: Ints, attributes: Ints, dicts: Ints
) -> None:
    """Each table starts with its length. A span comes after whatever says that it is there."""
    position, key, item = (fn.entry_slot(fn.reg(0, INT)) for _ in range(3))
    fn.call_block[FAILED] = 1

    def require(condition: Reg) -> None:
        with fn.when(~condition):
            fn.ret()

    def require_same(now: Reg, then: Reg, length: Reg) -> None:
        require(fn.call("memcmp", "i32", now, then, length).equals(0))

    with fn.loop(1, entries[0], 3) as i:
        row = entries + i.index
        require(fn.call(python_api("PyDict_GetItem"), INT, row[0], row[1]).equals(row[2]))
    with fn.loop(1, lists[0], 2) as i:
        now, then = lists.pointer(i.index), lists.pointer(i.index + 1)
        require(now[_LENGTH].equals(then[_LENGTH]))
        require_same(now.pointer(_ITEMS), then.pointer(_ITEMS), now[_LENGTH] * 8)
    with fn.loop(1, dicts[0], 2) as i:
        now, then = dicts.pointer(i.index), dicts.pointer(i.index + 1)
        position[0], arguments = 0, (python_api("PyDict_Next"), "i32", now, position, key, item)
        with fn.loop(0, then[_LENGTH], 2) as entry:
            require(fn.call(*arguments).differs(0))
            held = then.pointer(_ITEMS) + entry.index
            require(key[0].equals(held[0]) & item[0].equals(held[1]))
        require(fn.call(*arguments).equals(0))
    with fn.loop(1, spans[0], 3) as i:
        row = spans + i.index
        require_same(row.pointer(0), row.pointer(1), row[2])
    with fn.loop(1, attributes[0], 3) as i:
        row = attributes + i.index
        found = fn.call(python_api("PyObject_GenericGetDict"), INT, row[0], fn.reg("null", POINTER))
        fn.call(python_api("Py_DecRef"), "void", found)
        require(found.equals(row[2]))
    fn.call_block[FAILED] = 0


def _native(watches: Sequence[Watch]) -> tuple[Callable[[], bool], list[Watch]]:
    """A quick test that these are as they are now, and the watches that it leaves to Python."""
    plan, steps = _Plan(), Steps(current_target())
    for watch in watches:
        watch.add_to(plan)
    steps.kept.append(plan.kept)
    tables = plan.spans, plan.lists, plan.entries, plan.attributes, plan.dicts
    step = steps.kernel(_compare, *([len(table) + 1, *table] for table in tables))
    return steps.bind([step], Workspace(), hold_gil=True), plan.in_python


class Watches:
    """All the watches of one recording."""

    def __init__(self, watches: Sequence[Watch]) -> None:
        self._watches, self._checks = list(watches), 0
        self._edit: object = None
        self._quiet: Callable[[], bool] = lambda: False
        self._announced = self._quiet
        self._in_python: list[Watch] = []

    def extend(self, watches: Sequence[Watch]) -> bool:
        """Watch these too. True if any of them is new."""
        known = {watch.key for watch in self._watches}
        new = [watch for watch in watches if watch.key not in known]
        if new:
            self._watches, self._quiet = self._watches + new, lambda: False
        return bool(new)

    def broken(self) -> Watch | None:
        """A watch that no longer holds."""
        found = next((watch for watch in self._watches if not watch.holds()), None)
        if found is not None and found is not self._watches[0]:
            self._watches = [found, *(watch for watch in self._watches if watch is not found)]
        return found

    def hold(self) -> bool:
        """Whether all is as it was."""
        edit = latest_edit[0]
        if self._quiet() and (edit is self._edit or self._announced()):
            self._edit = edit
            return not self._in_python or all(watch.holds() for watch in self._in_python)
        if self.broken():
            return False
        # The kernel was not yet worth it, or it saw a change that makes no difference.
        self._checks += 1
        if self._checks >= _CHECKS_BEFORE_NATIVE:
            announced, left = _native([w for w in self._watches if w.is_announced])
            quiet, more = _native([w for w in self._watches if not w.is_announced])
            if self.broken():  # another thread got in between
                return False
            self._checks, self._edit, self._in_python = 0, None, left + more
            self._announced, self._quiet = announced, quiet
        return True
