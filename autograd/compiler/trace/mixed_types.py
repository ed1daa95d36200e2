"""Plain numbers whose type depends on a choice.

`max(0, x)` is an int or a float, and so is twice that. Native code holds every number as a float,
so the type is recorded beside it. It is guarded only where the plain function could tell.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.trace.tracked import Tracked, pinned, untracked
from autograd.core.operation import Op

_ORDINARY, _CONDITION = -1, -2
_FAMILIES: dict[type, int] = {
    **dict.fromkeys((int, float, np.int64, np.float64), _ORDINARY),
    **dict.fromkeys((bool, np.bool_), _CONDITION),
}


class Traits(NamedTuple):
    """Together these decide a number's type. Each is tracked if it depends on a choice.

    Attributes:
        family: `_ORDINARY`, `_CONDITION`, or NumPy's number for a narrow type such as float32.
    """

    is_float: Any
    is_numpy: Any
    family: Any


class MixedTypes(dict[int, tuple[Tracked, Traits]]):
    """By its id, each such number of one trace, and its traits."""

    def traits(self, x: Any) -> Traits:
        """Those of any plain number."""
        if id(x) in self:
            return self[id(x)][1]
        kind = type(untracked(x))
        family = _FAMILIES.get(kind) or np.dtype(kind).num
        return Traits(issubclass(kind, (float, np.floating)), issubclass(kind, np.generic), family)

    def note_choice(self, result: Tracked, op: Op, selector: Any, options: Sequence[Any]) -> None:
        """`result` is whichever of these options the selector picks."""
        if self.keys().isdisjoint(map(id, options)) and len({x.__class__ for x in options}) == 1:
            return
        traits = []
        for now, choices in zip(self.traits(result), zip(*map(self.traits, options))):
            is_fixed = all(type(x) is not Tracked and x == now for x in choices)
            traits.append(now if is_fixed else result.recorder.track(op, (selector, *choices), now))
        self._note(result, Traits(*traits))

    def before_operator(self, args: Sequence[Any], is_arithmetic: bool) -> None:
        """Narrow types round and overflow, and `+` of NumPy's conditions is "or"."""
        families = {pinned(self.traits(x).family) for x in args}
        if max(families) > _ORDINARY or (is_arithmetic and families == {_CONDITION}):
            self.require(*args)

    def after_operator(self, result: Any, args: Sequence[Any], keeps_whole: bool) -> Any:
        """A result is NumPy's if any argument is. With `keeps_whole`, the same goes for floats."""
        if type(result) is Tracked and not self.keys().isdisjoint(map(id, args)):
            now, given = self.traits(result), list(map(self.traits, args))
            is_float = any_of(x.is_float for x in given) if keeps_whole else now.is_float
            self._note(result, Traits(is_float, any_of(x.is_numpy for x in given), now.family))
        return result

    def require(self, *items: Any) -> None:
        """Guard that each of these has the same type next time."""
        for x in items:
            if id(x) in self:
                is_float, is_numpy, family = self[id(x)][1]
                bool(is_float), bool(is_numpy), pinned(family)

    def require_common(self, items: Iterable[Any], may_be_whole: bool = True) -> None:
        """Guard only the type that NumPy would give to an array of them all."""
        numbers = [x for x in items if isinstance(x, (int, float, np.number, np.bool_))]
        if not self.keys().isdisjoint(map(id, numbers)):
            self.before_operator(numbers, is_arithmetic=False)
            if may_be_whole:
                bool(any_of(self.traits(x).is_float for x in numbers))

    def _note(self, result: Tracked, traits: Traits) -> None:
        if Tracked in map(type, traits):
            self[id(result)] = result, traits


def any_of(conditions: Iterable[Any]) -> Any:
    """`any`, with no branch."""
    open_ones = [x for x in conditions if x is not False]
    return any(x is True for x in open_ones) or reduce(or_, open_ones or [False])
