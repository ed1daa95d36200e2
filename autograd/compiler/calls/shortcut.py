"""The shortcut for a repeated call. A small call is mostly overhead, and this has the least."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import are_exact, has_wide_integers, is_exact
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import MISSED
from autograd.compiler.calls.policy import Policy

_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})
_ARRAY = np.ndarray


class Shortcut:
    """The code that the last call used, for a call whose arguments have the same shapes and types.

    Args:
        args: The last call's arguments, of which `fits` is true.
        entry, policy: Those that it ran under.
        run: It takes a list of the numbers, and then each array. It may return MISSED.
        rows: How many native runs a call counts as.
    """

    def __init__(
        self,
        args: Sequence[Any],
        entry: Entry,
        policy: Policy,
        run: Callable[[list[Any]], Any],
        rows: int = 1,
    ) -> None:
        self._entry, self._policy, self._run, self._rows = entry, policy, run, rows
        self._watches_hold = entry.watches.hold
        self._expected = [(i, *_description(arg)) for i, arg in enumerate(args)]
        self._count = len(args)

    @staticmethod
    def fits(args: Sequence[Any]) -> bool:
        """Whether each of these is a number, or a list, a list of rows or an array of numbers."""
        return all(
            arg.dtype.kind in "fiub" and arg.ndim
            if type(arg) is np.ndarray
            else _NUMBERS.issuperset(_description(arg)[2])
            for arg in args
        )

    def run(self, args: Sequence[Any]) -> Any:
        """The result; or MISSED, if anything is different."""
        if len(args) != self._count:
            return MISSED
        numbers: list[Any] = []
        blocks = [numbers]
        for i, kind, shape, items, is_whole in self._expected:  # `zip` would add a tenth
            arg = args[i]
            if type(arg) is not kind:
                return MISSED
            if kind is _ARRAY:
                if arg.shape != shape or arg.dtype is not items[0] or arg.strides != items[1]:
                    return MISSED
                if is_whole and not is_exact(arg):
                    return MISSED
                blocks.append(arg)
            elif kind is list:
                if shape is not None:
                    if _row_lengths(arg) != shape:
                        return MISSED
                    arg = list(chain.from_iterable(arg))
                if tuple(map(type, arg)) != items or (is_whole and not are_exact(arg)):
                    return MISSED
                numbers += arg
            elif is_whole and not -(2**53) < arg < 2**53:
                return MISSED
            else:
                numbers.append(arg)
        result = self._run(blocks) if self._watches_hold() and not self._entry.refusal else MISSED
        if result is not MISSED:
            self._policy.native_runs += self._rows
        return result


def _description(arg: Any) -> tuple[Any, Any, Any, bool]:
    """Its type, its shape, its items' types and spacing, and whether they could be too large."""
    if type(arg) is np.ndarray:
        return np.ndarray, arg.shape, (arg.dtype, arg.strides), has_wide_integers(arg)
    numbers = arg if type(arg) is list else [arg]
    shape = _row_lengths(numbers)
    items = tuple(map(type, numbers if shape is None else chain.from_iterable(numbers)))
    return type(arg), shape, items, int in items or np.int64 in items


def _row_lengths(items: list[Any]) -> list[int] | None:
    """None, unless each of the items is a list."""
    return list(map(len, items)) if set(map(type, items)) == {list} else None
