"""The shortcut for a repeated call. A small call is mostly overhead, and this has the least."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import are_exact
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import MISSED
from autograd.compiler.calls.policy import Policy

_NUMBERS = frozenset({float, int, bool, np.float64, np.int64})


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
        self._expected = list(map(_description, args))
        self._has_whole_numbers = any(np.asarray(arg).dtype.kind in "iuO" for arg in args) or any(
            type(arg) is list and not {float}.issuperset(map(type, arg)) for arg in args
        )

    @staticmethod
    def fits(args: Sequence[Any]) -> bool:
        """Whether each of these is a number, a list of numbers or an array of them."""
        return all(
            arg.dtype.kind in "fiub" and arg.ndim
            if type(arg) is np.ndarray
            else _NUMBERS.issuperset(map(type, arg if type(arg) is list else [arg]))
            for arg in args
        )

    def run(self, args: Sequence[Any]) -> Any:
        """The result; or MISSED, if anything is different."""
        if len(args) != len(self._expected):
            return MISSED
        numbers: list[Any] = []
        blocks = [numbers]
        for arg, (kind, shape, items) in zip(args, self._expected):
            if type(arg) is not kind:
                return MISSED
            if shape is None:
                numbers.append(arg)
            elif kind is list:
                if tuple(map(type, arg)) != items:
                    return MISSED
                numbers += arg
            elif arg.shape == shape and arg.dtype is items:
                blocks.append(arg)
            else:
                return MISSED
        if self._has_whole_numbers and not are_exact([x for x in numbers if x == x], blocks[1:]):
            return MISSED
        result = self._run(blocks) if self._watches_hold() and not self._entry.refusal else MISSED
        if result is not MISSED:
            self._policy.native_runs += self._rows
        return result


def _description(arg: Any) -> tuple[Any, Any, Any]:
    """Its type, its shape unless it is a number, and the types of its items."""
    if type(arg) is list:
        return list, (len(arg),), tuple(map(type, arg))
    return (
        (np.ndarray, arg.shape, arg.dtype) if type(arg) is np.ndarray else (type(arg), None, None)
    )
