"""Telling, in a microsecond or so, that a model is still the one that was traced.

Python takes longer to compare a list of 13,000 weights with its copy than native code takes to
train them, so a kernel compares the lists' arrays of pointers instead.
"""

from __future__ import annotations

import types
from collections.abc import Sequence
from typing import Any

from autograd.compiler.frames import FAILED, Workspace
from autograd.compiler.ir import Reg
from autograd.compiler.jit import current_target
from autograd.compiler.steps import Ints, StepFunction, Steps
from autograd.compiler.surroundings import Container, Surroundings, is_atom
from autograd.edits import latest_edit

# CPython's PyListObject ends with these three words: length, items, capacity.
_LENGTH = list.__basicsize__ // 8 - 3
_ITEMS = _LENGTH + 1

_CODE = (types.FunctionType, types.ModuleType, type)


def _compare_lists(fn: StepFunction, count: Reg, lists: Ints, copies: Ints) -> None:
    fn.call_block[FAILED] = 1
    with fn.loop(0, count) as i:
        now, then = lists.pointer(i.index), copies.pointer(i.index)
        with fn.when(now[_LENGTH].differs(then[_LENGTH])):
            fn.ret()
        items = now.pointer(_ITEMS), then.pointer(_ITEMS)
        with fn.when(fn.call("memcmp", "i32", *items, now[_LENGTH] * 8).differs(0)):
            fn.ret()
    fn.call_block[FAILED] = 0


class _Comparison:
    """Compares lists and dicts with their copies."""

    def __init__(self, containers: Sequence[Container]) -> None:
        lists = [each for each in containers if isinstance(each.items, list)]
        self._dicts = [each.items for each in containers if isinstance(each.items, dict)]
        self._dict_copies = [each.copy for each in containers if isinstance(each.items, dict)]
        self._steps, self._workspace = Steps(current_target()), Workspace()
        addresses = [id(each.items) for each in lists], [id(each.copy) for each in lists]
        step = self._steps.kernel(_compare_lists, len(lists), *addresses)
        self._compare, self._arguments = self._steps.entry([step], hold_gil=True)
        self._steps.kept.append(lists)

    def same(self) -> bool:
        self._compare(self._workspace.address, self._arguments)
        try:  # == does not look into identical items
            return not self._workspace.call[FAILED] and self._dicts == self._dict_copies
        except (ValueError, TypeError, RuntimeError):  # two arrays, say, of which == is no bool
            return False


class Guard:
    """Checks a snapshot against the present.

    With `parameters_only`, it ignores what cannot hold a Value: numbers, arrays of them, code.
    """

    def __init__(self, surroundings: Surroundings, parameters_only: bool = False) -> None:
        containers = surroundings.containers
        self._silent = _Comparison([each for each in containers if not each.announces])
        self._announcing = _Comparison([each for each in containers if each.announces])
        self._checked_edit: Any = None
        self._complete = surroundings.complete or parameters_only
        self._watches = [*surroundings.references, *surroundings.contents]
        if parameters_only:
            self._watches = [
                watch
                for watch in surroundings.references
                if not is_atom(watch.was) and not isinstance(watch.was, _CODE)
            ]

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
