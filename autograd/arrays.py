"""Arrays of Values, or of a recorded run's numbers, that mean what arrays of floats mean.

Left to itself, NumPy compares the items of an object array with `if`, so `np.maximum` misses a nan
and `x > 0` is a branch for each item. This subclass hands each item to the ufunc instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.engine import Value
from autograd.functions import where
from autograd.ieee import Symbolic

# NumPy's own loops over objects are right for these, and quicker.
_OPERATORS = {np.add, np.subtract, np.multiply, np.divide, np.power, np.negative, np.matmul}


def scalar_array(scalars: Sequence[Any], dims: tuple[int, ...]) -> Any:
    """These scalars as an array: of numbers if they all are, and otherwise a ScalarArray."""
    if not any(issubclass(kind, (Value, Symbolic)) for kind in set(map(type, scalars))):
        return np.array(scalars).reshape(dims)
    return np.fromiter(scalars, object, len(scalars)).reshape(dims).view(ScalarArray)


def _plain(item: Any) -> Any:
    if isinstance(item, (Value, Symbolic)):
        return np.fromiter([item], object, 1).reshape(())  # or it would be asked to do the work
    return item.view(np.ndarray) if isinstance(item, ScalarArray) else item


def _wrapped(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_wrapped, result))
    if not (isinstance(result, np.ndarray) and result.dtype == object):
        return result
    if not result.ndim:
        return result[()]
    if any(isinstance(item, (Value, Symbolic)) for item in result.flat):
        return result.view(ScalarArray)
    return np.array(result.tolist())


def _counted(item: Any) -> Any:
    """A condition as a number: a sum of conditions counts them, though `a + b` means `a or b`."""
    return item * 1 if isinstance(item, np.bool_) else item


class ScalarArray(np.ndarray):
    """An object array that stands for an array of numbers."""

    _knows_items = True

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        arrays, out = list(map(_plain, args)), options.get("out")
        if out:
            options["out"] = tuple(map(_plain, out))
        if options.get("dtype") is not None:  # as from np.any, or np.sum(x, dtype=float)
            options["dtype"] = object
        if ufunc is np.add and method != "__call__":
            arrays[0] = np.frompyfunc(_counted, 1, 1)(arrays[0])
        elif ufunc not in _OPERATORS and self.size:
            extra = {"identity": ufunc.identity} if ufunc.nin == 2 else {}
            ufunc = np.frompyfunc(ufunc, ufunc.nin, ufunc.nout, **extra)
        with np.errstate(all="ignore"):
            result = getattr(ufunc, method)(*arrays, **options)
        return out[0] if out else _wrapped(result)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if function is np.where and len(args) == 3:
            return _wrapped(where(*args))
        result = super().__array_function__(function, types, args, options)
        if type(result) is np.ndarray and result.dtype == object:
            return result.view(ScalarArray)
        return result

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        """Values already hold float64."""
        if np.dtype(dtype) == np.float64:
            return self * 1.0
        return super().astype(dtype, *args, **options).view(np.ndarray)
