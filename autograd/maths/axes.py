"""Applying a function of a list along the axes of an array."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.core.arrays.scalar_array import scalar_array
from autograd.core.ieee import Number

Axes = int | tuple[int, ...] | None  # None means all of them


def rows_along(
    x: Any, axis: Axes, keepdims: bool = False
) -> tuple[list[list[Number]], tuple[int, ...]]:
    """The lists of items that `np.sum(x, axis)` would add up, and the shape of its result."""
    array = np.asarray(x, dtype=object)
    axes = list(range(array.ndim)) if axis is None else np.atleast_1d(axis).tolist()
    moved = np.moveaxis(array, axes, range(-len(axes), 0))
    split = array.ndim - len(axes)
    rows = moved.reshape(math.prod(moved.shape[:split]), math.prod(moved.shape[split:]))
    return rows.tolist(), np.sum(np.zeros(array.shape), tuple(axes), keepdims=keepdims).shape


def reduce_along(
    function: Callable[[list[Number]], Number], x: Any, axis: Axes = None, *, keepdims: bool = False
) -> Any:
    """Apply a function from a list to a scalar along some axes, as `np.sum` does."""
    rows, dims = rows_along(x, axis, keepdims)
    return scalar_array(list(map(function, rows)), dims)[()]


def map_along(function: Callable[[list[Number]], list[Number]], x: Any, axis: int | None) -> Any:
    """Apply a function from a list to one of the same length along an axis, as `np.sort` does."""
    rows, dims = rows_along(x, axis)
    length = np.size(x, axis)
    items = [item for row in rows for item in function(row)]
    return np.moveaxis(scalar_array(items, (*dims, length)), -1, axis or 0)
