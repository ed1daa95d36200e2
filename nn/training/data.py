"""The rows that training and prediction are given, checked and converted once."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from autograd import Value
from autograd.arguments import Shape, float_array


class Table:
    """One argument's rows, both as float64 for native code and as the user gave them."""

    __slots__ = ("array", "given", "name")

    def __init__(self, given: Any, name: str) -> None:
        self.given, self.name = given, name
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
        """A deep copy of one row as the user holds it, so an int label can index a list."""
        if not isinstance(self.given, (list, tuple, np.ndarray)) or type(self.given) is np.matrix:
            self.given = np.asarray(self.given)  # pandas would index by label, not by position
        return _copied(self.given[index])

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
    if isinstance(item, np.ndarray):  # narrow types would wrap around, or round
        return item.astype(
            {"f": float, "i": np.int64, "u": np.int64}.get(item.dtype.kind, item.dtype)
        )
    if isinstance(item, np.generic):
        return item.item()
    if type(item) in (list, tuple):
        return type(item)(map(_copied, item))
    return item if isinstance(item, (int, float, Value)) else copy.deepcopy(item)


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


def require_callable(function: Any, name: str) -> None:
    """Raise unless a model or loss can be called."""
    if not callable(function):
        hint = ": rename its forward to __call__" if hasattr(function, "forward") else ""
        raise TypeError(f"the {name} must be callable, got {type(function).__name__}{hint}")
