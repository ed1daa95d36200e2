"""How each container in a call's arguments is passed. Most are taken apart on every call.

One that is passed again and again, as weights are, is *held*: it is watched as if the function had
closed over it. One that the function only looks into or appends to is passed as a *table*.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.policy import JitPolicy
from autograd.compiler.validity.state import (
    CONTAINERS,
    holds_weights,
    is_large,
    is_number,
    size_of,
)
from autograd.engine import Value
from autograd.maths.nests import named_items

_SCALARS = frozenset({float, int, bool, str, type(None), np.float64, np.int64, Value})


class Held:
    """A container that is held. The entries for it are dropped when this is."""

    __slots__ = "__weakref__", "calls", "item"

    def __init__(self, item: Any) -> None:
        self.item, self.calls = item, 0


class AsTable:
    """A container that is passed as a table."""

    __slots__ = ("item",)

    def __init__(self, item: Any) -> None:
        self.item = item


class Parameter:
    """What has been learned of the containers that one of a function's parameters is given.

    Attributes:
        is_table: Whether they are passed as tables. It is None until that has been tried.
        may_be_held: False once one has kept changing its shape while it was held.
        last, repeats: The last that was taken apart, and how many calls in a row have had it.
        held: The last that was held.
    """

    def __init__(self) -> None:
        self.is_table: bool | None = None
        self.may_be_held, self.repeats = True, 0
        self.last: Any = None
        self.held: Held | None = None


class Passing:
    """Chooses for one function. A parameter is known by its position or its keyword."""

    def __init__(self, policy: JitPolicy) -> None:
        self._policy = policy
        self._held: dict[int, Held] = {}
        self._parameters: dict[Hashable, Parameter] = {}

    def choose_all(self, args: Sequence[Any], options: dict[str, Any]) -> dict[Hashable, Any]:
        """A Held or an AsTable for each of these arguments that is not to be taken apart."""
        found: dict[Hashable, Any] = {}
        for name, arg in (*enumerate(args), *options.items()) if options else enumerate(args):
            if type(arg) not in _SCALARS and (passed := self._choose(name, arg)):
                found[name] = passed
        return found

    def _choose(self, name: Hashable, item: Any) -> Held | AsTable | None:
        if held := self._held.get(id(item)):
            held.calls += 1
            return held
        parameter = self._parameters.get(name) or self._parameters.setdefault(name, Parameter())
        if parameter.is_table and type(item) in CONTAINERS:
            return AsTable(item)
        if (contents := _contents(item)) is None:
            return None
        parameter.repeats = parameter.repeats + 1 if item is parameter.last else 0
        parameter.last, size = item, size_of(contents)
        if size < self._policy.min_size_to_hold:
            return None
        is_weights = holds_weights(contents)
        # The matrices in a dict of weights are places, which may be tables of their own.
        is_new_table = parameter.is_table is None and item is contents and is_large(item)
        if is_new_table and not (is_weights and type(item) is dict):
            parameter.is_table = True
            return AsTable(item)
        if is_weights:
            return self._hold(parameter, item, self._policy.calls_to_pay_for_weights)
        is_again = parameter.repeats >= self._policy.repeats_to_hold
        return self._hold(parameter, item, self._policy.calls_to_pay_for_data) if is_again else None

    def note_write(self, name: Hashable, arg: Any, changed: Any) -> bool:
        """The function changes this part of an argument. True if that is now passed another way."""
        if (parameter := self._parameters.get(name)) is None or type(changed) is np.ndarray:
            return False
        items = changed.values() if isinstance(changed, dict) else changed
        is_numbers = isinstance(changed, (list, dict)) and items and all(map(is_number, items))
        is_large = is_numbers and size_of(_contents(arg)) >= self._policy.min_size_to_hold
        if arg is changed and type(arg) is list and parameter.is_table is None and not is_large:
            parameter.is_table = True  # It may be a list that only grows.
            return True
        calls = self._policy.calls_to_pay_for_weights
        return bool((is_large or parameter.repeats) and self._hold(parameter, arg, calls))

    def note_read_whole(self, name: Hashable) -> None:
        """The function does more with this parameter than a table allows."""
        self._parameters[name].is_table, self._parameters[name].last = False, None

    def _hold(self, parameter: Parameter, item: Any, calls_to_pay: int) -> Held | None:
        """Hold it, if it or the last that this parameter held has had enough calls to pay."""
        calls = parameter.held.calls if parameter.held else calls_to_pay
        has_paid = max(calls, parameter.repeats) >= calls_to_pay
        if not (parameter.may_be_held and has_paid) or type(item) is np.ndarray:
            return None
        parameter.held, parameter.last = Held(item), None
        kept = list(self._held.items())[1 - self._policy.max_held :]
        self._held = dict(kept) | {id(item): parameter.held}
        return parameter.held

    def release(self, name: Hashable, held: Held) -> None:
        """From now on, take this parameter's containers apart."""
        self._held.pop(id(held.item), None)
        parameter = self._parameters.setdefault(name, Parameter())
        parameter.may_be_held, parameter.held = False, None


def _contents(item: Any) -> Any:
    """A container itself, the fields of a dataclass or its kin, or else None."""
    if type(item) in CONTAINERS:
        return item
    named = None if isinstance(item, Mapping) else named_items(item)
    return None if named is None else dict(named)
