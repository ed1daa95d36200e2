"""A recorded run that stores a number stores a tracked one. This puts the plain number back."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from operator import is_
from types import CellType, FunctionType, ModuleType
from typing import Any

from autograd.arrays.scalar_array import ScalarArray
from autograd.compiler.front.tracked import Tracked, numbers_of
from autograd.compiler.validity import trust
from autograd.compiler.validity.attributes import NAMESPACES, slots_of
from autograd.engine import Value
from autograd.nests import holds_values


class Leftovers:
    """`originals` has, by the id of each copy of an argument, the container that it stood for."""

    def __init__(self, originals: dict[int, Any]) -> None:
        self._originals = originals
        self._seen: dict[int, Any] = {}
        self._pending: list[Any] = []

    def cleared(self, item: Any) -> Any:
        """What an ordinary run would have here. What can be changed in place is."""
        plain = self._plain(item)
        while self._pending:
            self._clear(self._pending.pop())
        return plain

    def _plain(self, item: Any) -> Any:
        kind = type(item)
        if kind is Tracked:
            return item.number
        if kind is ScalarArray and id(item) not in self._originals and not holds_values(item):
            return numbers_of(item)
        item = self._originals.get(id(item), item)
        if kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            items = list(map(self._plain, item))
            return item if all(map(is_, items, item)) else getattr(kind, "_make", kind)(items)
        if id(item) not in self._seen and not issubclass(kind, (Value, type, ModuleType, float)):
            self._seen[id(item)] = item
            self._pending.append(item)
        return item

    def _clear(self, holder: Any) -> None:
        kind = type(holder)
        if issubclass(kind, (list, deque)):
            for i, item in enumerate(list(holder)):
                if (plain := self._plain(item)) is not item:
                    holder[i] = plain
        elif issubclass(kind, dict):
            if "__module__" not in holder:  # a class's own dict must not be written behind its back
                pairs = list(holder.items())
                plain = self._plain(tuple(pairs))
                if any(old[0] is not new[0] for old, new in zip(pairs, plain)):
                    holder.clear()
                for key, item in plain:
                    if key not in holder or holder[key] is not item:
                        holder[key] = item
        elif kind is FunctionType:
            self._plain(holder.__closure__)
        elif kind in (CellType, *NAMESPACES) or trust.of(kind) is trust.Origin.USER:
            self._plain(vars(holder) if kind.__dictoffset__ else None)
            for name in ["cell_contents"] if kind is CellType else slots_of(kind):
                with suppress(AttributeError, ValueError):  # it is empty
                    object.__setattr__(holder, name, self._plain(getattr(holder, name)))
