"""Telling, in a few microseconds, that a model is still the one that was traced.

Python takes longer to compare a list of 13,000 weights with its copy than native code takes to
train them, so a kernel compares the lists' arrays of pointers instead.
"""

from __future__ import annotations

from autograd.compiler.frames import FAILED, Workspace
from autograd.compiler.ir import Reg
from autograd.compiler.jit import current_target
from autograd.compiler.steps import Ints, StepFunction, Steps
from autograd.compiler.surroundings import Surroundings

# CPython's PyListObject ends with these three words: length, items, capacity.
_LENGTH = list.__basicsize__ // 8 - 3
_ITEMS = _LENGTH + 1


def _compare_lists(fn: StepFunction, count: Reg, lists: Ints, copies: Ints) -> None:
    fn.call_block[FAILED] = 1
    with fn.loop(0, count) as i:
        now, then = lists.pointer(i.index), copies.pointer(i.index)
        with fn.when(now[_LENGTH].differs(then[_LENGTH])):
            fn.ret()
        difference = fn.call(
            "memcmp", "i32", now.pointer(_ITEMS), then.pointer(_ITEMS), now[_LENGTH] * 8
        )
        with fn.when(difference.differs(0)):
            fn.ret()
    fn.call_block[FAILED] = 0


class Guard:
    """Checks a snapshot against the present."""

    def __init__(self, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self._steps = steps = Steps(current_target())
        lists, copies = (
            list(map(id, each)) for each in (surroundings.lists, surroundings.list_copies)
        )
        step = steps.kernel(_compare_lists, len(lists), lists, copies)
        self._compare, self._arguments = steps.entry([step], hold_gil=True)
        self._workspace = Workspace()

    def same_objects(self) -> bool:
        """Whether every attribute, variable and container still holds what it held."""
        self._compare(self._workspace.address, self._arguments)
        if self._workspace.call[FAILED]:
            return False
        surroundings = self.surroundings
        try:
            if surroundings.dicts != surroundings.dict_copies:  # identical items are not compared
                return False
        except (ValueError, TypeError, RuntimeError):  # two arrays, say, of which == is no bool
            return False
        for watch in surroundings.references:  # noqa: SIM110 (a generator costs as much as the rest)
            if not watch.same(watch.read(), watch.was):
                return False
        return True

    def same_in_every_way(self) -> bool:
        """Whether tracing again would give the same graph."""
        surroundings = self.surroundings
        return (
            surroundings.complete
            and self.same_objects()
            and not any(watch.changed() for watch in surroundings.contents)
        )
