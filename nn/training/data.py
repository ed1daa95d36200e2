"""The rows that training and prediction are given, checked and converted once."""

from __future__ import annotations

import copy
import operator
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from autograd.arguments import Shape, float_array


class Table:
    """One argument's rows, both as float64 for native code and as the user gave them."""

    __slots__ = ("array", "columns", "given", "name")

    def __init__(self, given: Any, name: str) -> None:
        self.given, self.name = given, name
        self.columns = None if type(given) is np.ndarray else getattr(given, "columns", None)
        self.array = float_array(given, name)
        if not self.array.ndim:
            raise ValueError(f"{name} needs one entry per sample, but is a single number")

    @property
    def row_shape(self) -> Shape:
        """The layout of one row."""
        given = self.given
        as_lists = isinstance(given, (list, tuple)) and not (given and hasattr(given[0], "shape"))
        return Shape(self.array.shape[1:], as_lists)

    def row(self, index: int) -> Any:
        """A copy of one row as the user holds it, so a label that was an int can index a list."""
        if not isinstance(self.given, (list, tuple, np.ndarray)) or type(self.given) is np.matrix:
            self.given = np.asarray(self.given)  # pandas would index by label, not by position
        row = self.given[index]
        if isinstance(row, np.ndarray):  # narrow types would wrap around, or round
            return row.astype(
                {"f": float, "i": np.int64, "u": np.int64}.get(row.dtype.kind, row.dtype)
            )
        return row.item() if isinstance(row, np.generic) else copy.copy(row)

    def require_finite(self, rows: Any = slice(None)) -> None:
        """Raise a ValueError that points at the first nan or inf in these rows."""
        finite = np.isfinite(self.array[rows])
        if not finite.all():
            row, *within = np.argwhere(~finite)[0].tolist()
            place = (int(np.arange(len(self.array))[rows][row]), *within)
            raise ValueError(
                f"{self.name}{list(place)} is {self.array[place]}, but training data must be finite"
            )


def samples(X: Any, y: Any, prefix: str = "") -> tuple[Table, Table]:
    """Inputs and targets, checked to have the same number of rows and at least one."""
    inputs, targets = Table(X, prefix + "X"), Table(y, prefix + "y")
    count = len(inputs.array)
    if count != len(targets.array):
        raise ValueError(
            f"{inputs.name} and {targets.name} have different lengths: "
            f"{count} and {len(targets.array)} rows"
        )
    if not count:
        raise ValueError(f"{inputs.name} is empty: a batch needs at least one row")
    return inputs, targets


def whole_number(number: Any, name: str, least: int = 1) -> int:
    """A count or size as an int, checked."""
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be a whole number, got {number!r}")
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return operator.index(number)


def require_callable(function: Any, name: str) -> None:
    """Raise unless a model or loss can be called."""
    if not callable(function):
        hint = ": rename its forward to __call__" if hasattr(function, "forward") else ""
        raise TypeError(f"the {name} must be callable, got {type(function).__name__}{hint}")


_trained_columns: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def trained_columns(model: Any) -> Any:
    """The names of the DataFrame columns that a model was last fitted on, or None."""
    with suppress(TypeError):  # some models cannot be referred to weakly
        return _trained_columns.get(model)


def remember_columns(model: Any, table: Table) -> None:
    """Note the columns that a model is being fitted on, unless they are an earlier fit's, mixed."""
    require_same_columns(table, trained_columns(model))
    with suppress(TypeError):
        _trained_columns[model] = table.columns


def require_same_columns(table: Table, expected: Any) -> None:
    """Columns are read by position, so the same names in another order are a mistake."""
    if table.columns is not None and expected is not None:
        names, expected = list(table.columns), list(expected)
        if names != expected and set(names) == set(expected):
            raise ValueError(
                f"{table.name} has the training columns in another order: "
                f"pass {table.name}[{expected}]"
            )
