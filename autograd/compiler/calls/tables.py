"""Tables of rows, for `Program.map` and for training: checked and converted once."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import are_exact
from autograd.core.ieee import Scalar
from autograd.maths.arguments import float_array
from autograd.maths.nests import widened


class Table:
    """One argument's rows, both as float64 for native code and as the user gave them.

    Attributes:
        form: The shape of a row, and what holds it. It is None if the rows are held differently.
        is_shared: Whether `given` is a single row, which stands for them all.
    """

    __slots__ = ("array", "form", "given", "is_shared", "name")

    def __init__(self, given: Any, name: str, array: Any = None, is_shared: bool = False) -> None:
        array = float_array(given, name) if array is None else array
        if is_shared:
            given, array = [given], array[None]
        self.array, self.name, self.is_shared = array, name, is_shared
        if not self.array.ndim:
            raise ValueError(f"{name} needs one entry per sample, but is a single number")
        self.given, dims = given, self.array.shape[1:]
        self.form: Hashable = dims
        if isinstance(given, (list, tuple)) and given and dims:
            holders: list[type] = []
            first: Any = given
            for _ in dims:
                first = next(iter(first), None) if hasattr(first, "__iter__") else None
                holders.append(type(first))
            self.form = (dims, *holders) if len(set(map(type, given))) == 1 else None

    def _rows(self) -> Any:
        if not isinstance(self.given, (list, tuple, np.ndarray)) or type(self.given) is np.matrix:
            self.given = np.asarray(self.given)  # pandas would index by label, not by position
        return self.given

    def row(self, index: int) -> Any:
        """A deep copy of one row as the user holds it, so an int label can index a list."""
        return _copied(self._rows()[0 if self.is_shared else index])

    def blank(self) -> Table:
        """The same table with one row, of zeros."""
        if self.is_shared:
            return self
        return Table(np.zeros((1, *self.array.shape[1:]), np.asarray(self.given).dtype), self.name)

    def types(self) -> Hashable:
        """The types of the numbers in a row. It is None if they differ from row to row."""
        rows = self._rows()
        if isinstance(rows, np.ndarray) and rows.dtype != object:
            return rows.dtype.kind
        types = np.frompyfunc(type, 1, 1)(np.asarray(rows, dtype=object)).reshape(len(rows), -1)
        distinct = set(map(tuple, types.tolist()))
        return distinct.pop() if len(distinct) == 1 else None

    def is_exact(self) -> bool:
        """Whether `array` has each of the whole numbers as it was given."""
        given = self.given
        if type(given) is np.ndarray and given.dtype != object:
            return are_exact((), [given])
        is_huge = abs(self.array) >= 2**53
        huge = np.asarray(given, dtype=object)[is_huge] if is_huge.any() else ()
        return not any(isinstance(x, (int, np.integer)) for x in huge)

    def require_finite(self, rows: Any = slice(None)) -> None:
        """Raise a ValueError that points at the first nan or inf in these rows."""
        finite = np.isfinite(self.array[rows])
        if not finite.all():
            row, *within = np.argwhere(~finite)[0].tolist()
            place = (int(np.arange(len(self.array))[rows][row]), *within)
            raise ValueError(
                f"{self.name}{list(place)} is {self.array[place]}, but training data must be finite"
            )


def _copied(item: Any) -> Any:
    """New containers of the same kinds. `deepcopy` would also copy any Value, and its graph."""
    if isinstance(item, np.ndarray):
        return widened(item)
    if isinstance(item, Scalar):
        return item
    if isinstance(item, np.generic):
        return item.item()
    if type(item) in (list, tuple):
        return type(item)(map(_copied, item))
    return item if isinstance(item, (int, float)) else copy.deepcopy(item)
