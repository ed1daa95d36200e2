"""A recorded run that stores a number stores a tracked one. This puts the plain number back."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from operator import is_
from types import CellType, FunctionType, ModuleType
from typing import Any

from autograd.compiler.trace.tracked import Tracked, numbers_of
from autograd.compiler.validity import trust
from autograd.compiler.validity.attributes import NAMESPACES, slots_of
from autograd.compiler.validity.watches import Watch
from autograd.core.arrays.scalar_array import ScalarArray
from autograd.engine import Value
from autograd.maths.nests import holds_values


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

    def clear_changes(self, watch: Watch) -> None:
        """Go only into what is new there: the holder may be a notebook's globals."""
        if not watch.holds():
            old = set(map(id, watch.was))
            self.cleared([item for item in watch.read() if id(item) not in old])
            seen = self._seen.copy()
            for holder in watch.holders():
                self._clear(holder)
            self._seen, self._pending = seen, []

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
                pairs = [(old, self._plain(old)) for old in list(holder.items())]
                if has_new_keys := any(old[0] is not new[0] for old, new in pairs):
                    holder.clear()
                for old, new in pairs:
                    if has_new_keys or new is not old:
                        holder[new[0]] = new[1]
        elif kind is FunctionType:
            self._plain(holder.__closure__)
        elif kind in (CellType, *NAMESPACES) or trust.of(kind) is trust.Origin.USER:
            self._plain(vars(holder) if kind.__dictoffset__ else None)
            for name in ["cell_contents"] if kind is CellType else slots_of(kind):
                with suppress(AttributeError, ValueError):  # it is empty
                    if (plain := self._plain(item := getattr(holder, name))) is not item:
                        object.__setattr__(holder, name, plain)
