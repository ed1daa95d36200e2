"""Numbers, nested lists and arrays, checked and converted."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.core.ieee import Number, real
from autograd.core.operation import data_of
from autograd.engine import Value

FLOAT64 = np.dtype(np.float64)


class Shape(NamedTuple):
    """An argument's dimensions."""

    dims: tuple[int, ...]


def flatten(arg: Any, what: str) -> tuple[Shape, list[Number]]:
    """The layout of `arg`, and its Values and floats in row order. `what` names it in errors."""
    if type(arg) is float or isinstance(arg, Value):
        return Shape(()), [arg]
    array = _as_array(arg, object, what)
    try:
        scalars = [x if isinstance(x, Value) else real(x) for x in array.flat]
    except TypeError as error:
        if any(isinstance(x, (list, tuple, np.ndarray)) for x in array.flat):
            raise ValueError(f"{what} has rows of different lengths") from None
        place = next(i for i, x in np.ndenumerate(array) if not _is_number(x))
        raise TypeError(f"{what}{list(place) or ''}: {error}") from None
    return Shape(array.shape), scalars


def _is_number(x: Any) -> bool:
    try:
        data_of(x)
    except TypeError:
        return False
    return True


def float_array(arg: Any, what: str) -> NDArray[np.float64]:
    """A table of real numbers as a C-ordered, aligned float64 array; copied only if need be."""
    array = arg if type(arg) is np.ndarray else _as_array(arg, None, what)
    flags = array.flags  # asking a broadcast array whether it is writeable gives a warning
    if array.dtype is FLOAT64 and flags.c_contiguous and flags.aligned:
        return array
    if array.dtype.kind not in "fiub":
        shape, scalars = flatten(arg, what)
        array = np.array([x.data if isinstance(x, Value) else x for x in scalars])
        array = array.reshape(shape.dims)
    return array.astype(FLOAT64, order="C", copy=not flags.aligned)


def require_sequence(arg: object, what: str) -> None:
    """Raise for a mapping, which a loop would read as its keys, or a set, which has no order."""
    if not isinstance(arg, list) and isinstance(arg, (Mapping, Set)):
        remedy = "list(d.values())" if isinstance(arg, Mapping) else "a list"
        raise TypeError(f"{what} must be in order, got a {type(arg).__name__}: pass {remedy}")


def whole_number(number: Any, name: str, least: int = 1) -> int:
    """A count or size as an int, checked."""
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be a whole number, got {number!r}")
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    return operator.index(number)


def _as_array(arg: Any, dtype: Any, what: str) -> NDArray[Any]:
    require_sequence(arg, what)
    # Asking NumPy about any other array would import numpy.ma.
    if isinstance(arg, np.ndarray) and hasattr(arg, "mask") and np.ma.is_masked(arg):
        raise ValueError(f"{what} has masked entries: fill or drop them")
    try:
        return np.asarray(arg, dtype=dtype)
    except ValueError:
        raise ValueError(f"{what} has rows of different lengths{_odd_row(arg)}") from None


def _odd_row(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
    return "" if odd is None else f": row 0 has {lengths[0]} numbers, row {odd} has {lengths[odd]}"
