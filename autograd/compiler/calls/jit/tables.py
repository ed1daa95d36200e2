"""The stand-in for a container that is not watched: a large table, or a list that keeps growing.

Each look-up in it is a fetch, and each append is a write. So it costs what the call uses of it. Any
other use ends the trace, and the next trace is given the whole container.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.trace.arrays import TracedArray, items_in
from autograd.compiler.trace.tracked import Tracked, pinned
from autograd.compiler.validity.state import holds_weights, size_of

_OF_AN_ARRAY = "dtype", "ndim", "shape", "size"


class Table:
    """Its own attributes all start with an underscore, as none of a container's do.

    Args:
        recorder: The trace's.
        real: The container. It is the run's table at this `_position`.
        note_whole: Notes that the function needs all of it.
    """

    __slots__ = "_left", "_note_whole", "_position", "_real", "_recorder", "_use"

    def __init__(self, recorder: Any, position: int, note_whole: Callable[[], None]) -> None:
        self._recorder, self._position, self._note_whole = recorder, position, note_whole
        self._real, self._use = recorder.run.tables[position], ""
        self._left = size_of(self._real) // 8  # If more is read, the whole is cheaper.
        recorder.tables.append(self)
        recorder.doubts.append(note_whole)
        recorder.merges[id(self)] = self, self._read_whole, False  # for `is`, `type` and results

    def _read_whole(self, *args: Any, **options: Any) -> NoReturn:
        if self._recorder.assumed is None:
            self._note_whole()
        self._recorder.start_again()
        raise AssertionError

    def _used_for(self, use: str) -> None:
        """A look-up would miss an append, since writes wait for the end of the call."""
        if self._use not in ("", use):
            self._read_whole()
        self._use = use

    def _fetch(
        self, function: Callable[..., Any], *args: Any, options: Any = None, generator: Any = None
    ) -> Any:
        self._used_for("reading")
        return self._recorder.fetch(function, (self, *args), options, generator, self._note_whole)

    def __getitem__(self, index: Any) -> Any:
        found = self._fetch(operator.getitem, index)
        parts = items_in((index.start, index.stop) if type(index) is slice else index)
        is_fixed = {Tracked, TracedArray}.isdisjoint(map(type, parts))
        if type(found) is not Table and (is_fixed or holds_weights(found)):
            self._left -= size_of(found.view(np.ndarray) if type(found) is TracedArray else found)
            if self._left < 0:
                self._read_whole()
        return found

    def __setitem__(self, index: Any, item: Any) -> None:
        if type(self._real) is list:  # This spares the next trace a rehearsal.
            self._recorder.state.changes.lists.add(id(self._real))
        self._read_whole()

    def __len__(self) -> int:
        return pinned(self._fetch(len))

    def _append(self, name: str, item: Any) -> None:
        self._used_for("appending")
        position, item = self._position, list(item) if name == "extend" else item
        self._recorder.writes.add(lambda run, x: getattr(run.tables[position], name)(x), item)

    def __iadd__(self, items: Any) -> Table:
        self.extend(items)
        return self

    def __getattr__(self, name: str) -> Any:
        kind = type(self._real)
        if kind in (list, deque) and name in ("append", "extend"):
            return partial(self._append, name)
        if kind is dict and name == "get":
            return partial(self._fetch, dict.get)
        if kind is np.ndarray and name in _OF_AN_ARRAY:
            return self._fetch(getattr, name)
        self._read_whole()

    __class__ = property(_read_whole)


_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor".split()  # noqa: SIM905
for _name in (
    *"iter reversed contains delitem bool hash repr str format reduce_ex".split(),  # noqa: SIM905
    *"eq ne lt le gt ge neg abs array array_ufunc array_function".split(),  # noqa: SIM905
    *(side + name for name in _OPERATORS for side in ("", "r")),
):
    setattr(Table, f"__{_name}__", Table._read_whole)
