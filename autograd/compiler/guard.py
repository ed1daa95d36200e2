"""Telling, in a microsecond or so, that a model is still the one that was traced.

Python takes longer to compare a list of 13,000 weights with its copy than native code takes to
train them, so a kernel compares the objects' addresses instead. It runs with the GIL held.
"""

from __future__ import annotations

import ctypes
import gc
import types
from collections.abc import Sequence
from typing import Any

from autograd.compiler.runtime.frames import FAILED, Workspace
from autograd.compiler.runtime.ir import INT, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps
from autograd.compiler.surroundings import Surroundings, is_atom
from autograd.edits import AnnouncingList, latest_edit

# CPython's PyListObject ends with these three words: length, items, capacity.
_LENGTH = list.__basicsize__ // 8 - 3
_ITEMS = _LENGTH + 1
_DICT_NEXT: Any = ctypes.cast(ctypes.pythonapi.PyDict_Next, ctypes.c_void_p).value

_CODE = (types.CodeType, types.FunctionType, types.ModuleType, type)


def _compare(fn: StepFunction, lists: Reg, total: Reg, containers: Ints, copies: Ints) -> None:
    """The first `lists` are lists. The rest are dicts, whose copies list each key and its item."""
    position, key, item = (fn.entry_slot(fn.reg(0, INT)) for _ in range(3))

    def fail_if(condition: Reg) -> None:
        with fn.when(condition):
            fn.call_block[FAILED] = 1
            fn.ret()

    with fn.loop(0, lists) as i:
        now, then = containers.pointer(i.index), copies.pointer(i.index)
        fail_if(now[_LENGTH].differs(then[_LENGTH]))
        items = now.pointer(_ITEMS), then.pointer(_ITEMS)
        fail_if(fn.call("memcmp", "i32", *items, now[_LENGTH] * 8).differs(0))
    with fn.loop(lists, total) as i:
        now, then = containers.pointer(i.index), copies.pointer(i.index)
        position[0] = 0
        with fn.loop(0, then[_LENGTH], 2) as entry:
            fail_if(fn.call(_DICT_NEXT, "i32", now, position, key, item).equals(0))
            held = then.pointer(_ITEMS) + entry.index
            fail_if(key[0].differs(held[0]) | item[0].differs(held[1]))
        fail_if(fn.call(_DICT_NEXT, "i32", now, position, key, item).differs(0))


class _Comparison:
    """Compares lists and dicts with what they held."""

    def __init__(self, pairs: Sequence[tuple[Any, Any]]) -> None:
        lists = [(now, then) for now, then in pairs if isinstance(now, list)]
        dicts = [
            (now, [part for entry in then.items() for part in entry])
            for now, then in pairs
            if isinstance(now, dict)
        ]
        self._pairs = lists + dicts
        self._steps, self._workspace = Steps(current_target()), Workspace()
        addresses = ([id(pair[side]) for pair in self._pairs] for side in (0, 1))
        step = self._steps.kernel(_compare, len(lists), len(pairs), *addresses)
        self._function, self._arguments = self._steps.entry([step], hold_gil=True)

    def same(self) -> bool:
        """Once false, it stays false."""
        self._function(self._workspace.address, self._arguments)
        return not self._workspace.call[FAILED]


class Guard:
    """Checks a snapshot against the present.

    With `parameters_only`, it ignores what cannot hold a Value: numbers, arrays of them, code.
    """

    def __init__(self, surroundings: Surroundings, parameters_only: bool = False) -> None:
        silent: list[tuple[Any, Any]] = []
        announcing: list[tuple[Any, Any]] = []
        for container, watch in surroundings.containers:
            announces = type(container) is AnnouncingList or (
                parameters_only and id(container) in surroundings.announced
            )
            (announcing if announces else silent).append((container, watch.was))
        self._watches = [
            watch
            for watch in surroundings.references
            if not (parameters_only and (is_atom(watch.was) or isinstance(watch.was, _CODE)))
        ]
        self._watches += [
            w for a, w in surroundings.arrays if a.dtype == object or not parameters_only
        ]
        if not parameters_only:
            for cls in surroundings.classes:
                (members,) = gc.get_referents(vars(cls))  # the dict behind the read-only view
                silent.append((members, dict(members)))
        self._silent, self._announcing = _Comparison(silent), _Comparison(announcing)
        self._complete = surroundings.complete or parameters_only
        self._checked_edit: Any = None

    def unchanged(self) -> bool:
        """Whether every attribute, variable and container still holds what it held."""
        if (edit := latest_edit[0]) is not self._checked_edit:
            if not self._announcing.same():
                return False
            self._checked_edit = edit
        for read, was, _, same, _ in self._watches:
            if not same(read(), was):
                return False
        return self._complete and self._silent.same()
