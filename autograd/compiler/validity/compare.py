"""A kernel that compares the addresses and bytes of Python's objects with what they were.

It runs with the GIL held. If it finds all as it was, all is well; if not, Python decides.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence, Set
from itertools import accumulate, chain, repeat
from typing import Any

from autograd.compiler.runtime.cells import ITEMS, LENGTH
from autograd.compiler.runtime.frames import FAILED, Workspace
from autograd.compiler.runtime.ir import INT, POINTER, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps, python_api

MISSING = object()

# An object's words after its reference count start with its type.
_TYPE = object.__basicsize__ - 8


class Comparison:
    """What the kernel is to compare. Each method adds something, as it is now."""

    def __init__(self) -> None:
        self._names: list[int] = []  # dict, key, item or 0
        self._lists: list[int] = []  # list, the address of a copy of its items, their number
        self._dicts: list[int] = []  # the same, with each key and its item
        self._spans: list[int] = []  # address, the address of a copy, length
        self._owners: list[int] = []  # object, its dict
        self._kept: list[object] = []  # or an address could come to mean another object

    def keep(self, item: object) -> None:
        """Keep this alive."""
        self._kept.append(item)

    def name(self, names: dict[str, Any], name: str) -> None:
        """One entry of a dict, or its absence."""
        self.keep((names, name, item := names.get(name, MISSING)))
        self._names += id(names), id(name), 0 if item is MISSING else id(item)

    def lists(self, lists: Sequence[list[Any]]) -> None:
        """All the items of some lists."""
        self._lists += self._rows(lists, list(map(list.copy, lists)))

    def dicts(self, dicts: Sequence[dict[Any, Any]], ignored: Set[Any]) -> None:
        """All the keys of some dicts, and the items of those that are not ignored."""
        entries = [
            [x for key, item in pairs for x in (key, MISSING if key in ignored else item)]
            for pairs in map(list, map(dict.items, dicts))
        ]
        self._dicts += self._rows(dicts, entries)

    def _rows(self, owners: Sequence[object], contents: list[list[Any]]) -> list[int]:
        self.keep((owners, flat := list(chain.from_iterable(contents))))
        lengths = list(map(len, contents))
        first = ctypes.c_size_t.from_address(id(flat) + 8 * ITEMS).value
        starts = accumulate(map(int.__mul__, lengths, repeat(8)), initial=first)
        return list(chain.from_iterable(zip(map(id, owners), starts, lengths)))

    def span(self, address: int, copy: bytes) -> None:
        """Some bytes."""
        self.keep(copy)
        self._spans += address, id(copy) + bytes.__basicsize__ - 1, len(copy)

    def word(self, item: object, offset: int) -> None:
        """One word of an object."""
        self.span(id(item) + 8 * offset, ctypes.string_at(id(item) + 8 * offset, 8))

    def fields(self, item: object, size: int) -> None:
        """An object's type and slots, in its first `size` bytes."""
        self.span(id(item) + _TYPE, ctypes.string_at(id(item) + _TYPE, size - _TYPE))

    def dict_of(self, item: object) -> None:
        """Which dict holds an object's attributes. Its address lies outside the object."""
        self.keep(vars(item))
        self._owners += id(item), id(vars(item))

    def native(self) -> Callable[[], bool]:
        """A function that says whether all is as it was."""
        tables = self._names, self._lists, self._dicts, self._spans, self._owners
        steps = Steps(current_target(), sum(map(len, tables)))
        steps.kept.append(self._kept)
        step = steps.kernel(_compare, *([len(table) + 1, *table] for table in tables))
        return steps.bind([step], Workspace(), hold_gil=True)


def _compare(
    fn: StepFunction, names: Ints, lists: Ints, dicts: Ints, spans: Ints, owners: Ints
) -> None:
    """Each table starts with its length. A span comes after whatever says that it is there."""
    position, key, item = (fn.entry_slot(fn.reg(0, INT)) for _ in range(3))
    fn.call_block[FAILED] = 1

    def require(condition: Reg) -> None:
        with fn.when(~condition):
            fn.ret()

    def require_same(now: Reg, then: Reg, length: Reg) -> None:
        require(fn.call("memcmp", "i32", now, then, length).equals(0))

    with fn.loop(1, names[0], 3) as i:
        row = names + i.index
        require(fn.call(python_api("PyDict_GetItem"), INT, row[0], row[1]).equals(row[2]))
    with fn.loop(1, lists[0], 3) as i:
        row = lists + i.index
        require(row.pointer(0)[LENGTH].equals(row[2]))
        require_same(row.pointer(0).pointer(ITEMS), row.pointer(1), row[2] * 8)
    with fn.loop(1, dicts[0], 3) as i:
        row, position[0] = dicts + i.index, 0
        arguments = python_api("PyDict_Next"), "i32", row.pointer(0), position, key, item
        with fn.loop(0, row[2], 2) as entry:
            require(fn.call(*arguments).differs(0))
            then = row.pointer(1) + entry.index
            require(key[0].equals(then[0]))
            require(item[0].equals(then[1]) | then[1].equals(id(MISSING)))
        require(fn.call(*arguments).equals(0))
    with fn.loop(1, spans[0], 3) as i:
        row = spans + i.index
        require_same(row.pointer(0), row.pointer(1), row[2])
    with fn.loop(1, owners[0], 2) as i:
        row = owners + i.index
        found = fn.call(python_api("PyObject_GenericGetDict"), INT, row[0], fn.reg("null", POINTER))
        fn.call(python_api("Py_DecRef"), "void", found)
        require(found.equals(row[1]))
    fn.call_block[FAILED] = 0
