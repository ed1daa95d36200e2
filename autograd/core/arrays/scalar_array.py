"""Arrays of Values, or of a recorded run's numbers, that mean what arrays of floats mean.

Left to itself, NumPy compares the items of an object array with `if`, so `np.maximum` misses a nan
and `x > 0` is a branch for each item. This subclass hands each item to the ufunc instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.arrays.hints import FLOAT_ARRAY, raise_with_remedy
from autograd.core.ieee import Scalar, Symbolic

# Replacements for those of NumPy's functions that would go wrong on objects.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}
# NumPy's own loops over objects are right for these, and quicker.
_NEVER_RAISE = {np.add, np.subtract, np.multiply, np.negative, np.matmul}
# So they are for these, if each item is a Value: they only call its operator or method.
_ASK_A_VALUE = {
    *(np.divide, np.power, np.square, np.absolute, np.sqrt, np.exp, np.expm1, np.log, np.log1p),
    *(np.sin, np.cos, np.tan, np.arctan, np.tanh),
    *(np.less, np.less_equal, np.greater, np.greater_equal),
}
_CONDITIONS = frozenset({bool, np.bool_})
_PLAIN = np.empty(0)


def has_scalars(items: Any) -> bool:
    """Whether any of these is a Value or a symbolic number."""
    return any(issubclass(kind, Scalar) for kind in set(map(type, items)))


def scalar_array(items: Sequence[Any], dims: tuple[int, ...]) -> NDArray[Any]:
    """These items as an array: of numbers if they all are, and otherwise a ScalarArray."""
    if not has_scalars(items):
        return np.array(items).reshape(dims)
    return _as_scalar_array(np.fromiter(items, object, len(items)).reshape(dims))


def _as_scalar_array(objects: NDArray[Any]) -> Any:
    """View objects as a ScalarArray. If none is a Value, a symbolic one picks the class."""
    array, symbolic = objects.view(ScalarArray), None
    for item in objects.flat:
        if isinstance(item, Symbolic):
            symbolic = item
        elif isinstance(item, Scalar):
            return array
    return array if symbolic is None else symbolic.as_array(array)


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """Broadcast a scalar function. The result is an array of numbers unless it holds Values."""
    with np.errstate(all="ignore"):
        result = np.frompyfunc(function, len(args), 1)(*(np.asarray(a, dtype=object) for a in args))
    if isinstance(result, np.ndarray):
        if result.size and isinstance(result.flat[0], Scalar):
            return _as_scalar_array(result)
        return scalar_array(result.ravel().tolist(), result.shape)
    return result


def is_python(ufunc: np.ufunc) -> bool:
    """Whether `np.vectorize` or `np.frompyfunc` made it, so that it takes objects as it is."""
    return ufunc.__name__.endswith("(vectorized)")


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """`__array_ufunc__`, for a ScalarArray or for a scalar that meets an array."""
    if options.get("where", True) is not True:
        return _masked(ufunc, method, args, **options)
    arrays, out = list(map(_unwrapped, args)), options.get("out")
    if out:
        if any(array.dtype.kind == "f" for array in out):
            raise TypeError(FLOAT_ARRAY)
        options = {**options, "out": tuple(map(_unwrapped, out)), "casting": "unsafe"}
    if options.get("dtype") is not None:  # as from np.any, or np.sum(x, dtype=float)
        options["dtype"] = object
    if method != "__call__":
        options.pop("casting", None)
    loop = ufunc
    if ufunc is np.add and method in ("reduce", "accumulate", "reduceat"):
        if not _are_values(arrays[0]):
            arrays[0] = np.frompyfunc(_counted, 1, 1)(
                arrays[0], out=np.empty_like(arrays[0], object)
            )
    elif method == "__call__" and ufunc in _ASK_A_VALUE and any(map(_are_values, arrays)):
        options = {**options, "dtype": object}
    elif ufunc not in _NEVER_RAISE and ufunc.signature is None and not is_python(ufunc):
        loop = _item_by_item(ufunc)
    with np.errstate(all="ignore"):
        result = getattr(loop, method)(*arrays, **options)
    if out:
        return out[0] if len(out) == 1 else out
    if type(result) is np.ndarray and all(map(_CONDITIONS.__contains__, map(type, result.flat))):
        is_test = result.size or not {"d->?", "dd->?"}.isdisjoint(ufunc.types)
        return result.astype(bool if is_test else float)
    return _wrapped(result)


def _masked(ufunc: np.ufunc, method: str, args: Sequence[Any], where: Any, **options: Any) -> Any:
    """NumPy's `where=`, as a choice for each item, since a recorded mask can pick none out."""
    choose = FUNCTIONS[np.where]
    if method == "reduce":
        neutral = options.get("initial") if ufunc.identity is None else ufunc.identity
        if neutral is None:
            raise ValueError(f"{ufunc.__name__} with where= needs initial= too")
        return ufunc.reduce(choose(where, args[0], neutral), **options)
    [out] = options.pop("out", [None])
    result = choose(where, ufunc(*args, **options), np.nan if out is None else out)
    return result if out is None else np.positive(result, out=out)


def _are_values(array: Any) -> bool:
    if type(array) is not np.ndarray or array.dtype != object:
        return False
    kinds = set(map(type, array.ravel().tolist()))
    return all(issubclass(kind, Scalar) and not issubclass(kind, Symbolic) for kind in kinds)


def _item_by_item(ufunc: np.ufunc) -> np.ufunc:
    """The same ufunc for objects. Asking a Value directly saves a turn through NumPy."""

    def on_items(*items: Any) -> Any:
        for item in items:
            if isinstance(item, Scalar) and not isinstance(item, Symbolic):
                return item.__array_ufunc__(ufunc, "__call__", *items)  # type: ignore[attr-defined]
        return ufunc(*items)

    # Without an identity, NumPy refuses to reduce over several axes.
    identity = {"identity": ufunc.identity} if ufunc.nin == 2 and ufunc.nout == 1 else {}
    return np.frompyfunc(on_items, ufunc.nin, ufunc.nout, **identity)


def call_function(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    """`__array_function__`, for a ScalarArray or a scalar."""
    if function in FUNCTIONS:
        return FUNCTIONS[function](*args, **options)
    try:
        return _wrapped(_PLAIN.__array_function__(function, (np.ndarray,), args, options))
    except (TypeError, AttributeError) as error:
        raise_with_remedy(error, function)
        raise


def _unwrapped(item: Any) -> Any:
    if isinstance(item, Scalar):
        # Inside an array, the scalar's own __array_ufunc__ is not called again.
        return np.fromiter([item], object, 1).reshape(())
    return item.view(np.ndarray) if isinstance(item, ScalarArray) else item


def _wrapped(result: Any) -> Any:
    if type(result) in (tuple, list):
        return type(result)(map(_wrapped, result))
    if type(result) is np.ndarray and result.dtype == object:
        return _as_scalar_array(result)
    return result


def _counted(item: Any) -> Any:
    """A condition as a number: a sum of conditions counts them, though `a + b` means `a or b`."""
    return item * 1 if isinstance(item, np.bool_) else item


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


class ScalarArray(np.ndarray[Any, Any]):
    """An object array that stands for an array of numbers."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return call_ufunc(ufunc, method, args, options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        return call_function(function, args, options)

    # From version 2.6, NumPy would ask each object for its parts.
    real = property(lambda self: self)
    imag = property(lambda self: np.zeros(self.shape))

    def __setitem__(self, index: Any, item: Any) -> None:
        is_mask = isinstance(index, ScalarArray) and index.shape == self.shape
        if (
            is_mask
            and not np.ndim(item)
            and _CONDITIONS.issuperset(x.__class__ for x in index.flat)
        ):
            index, item = ..., np.where(index, item, self)  # a recorded mask, with no branch
        super().__setitem__(index, item)

    argmax, argmin = _as_method(np.argmax), _as_method(np.argmin)
    argsort, round = _as_method(np.argsort), _as_method(np.round)
    any, all = _as_method(np.any), _as_method(np.all)
    mean, var, std = _as_method(np.mean), _as_method(np.var), _as_method(np.std)

    def sort(self, *args: Any, **options: Any) -> None:
        """Sort in place."""
        self[...] = np.sort(self, *args, **options)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        """Convert the items. For float64 they stay Values, which already hold that type."""
        if np.dtype(dtype) == np.float64:
            return self * 1.0
        if np.dtype(dtype) == np.bool_:
            return self != 0
        if np.dtype(dtype) == np.int64:
            return elementwise(lambda x: x.as_int() if isinstance(x, Scalar) else int(x), self)
        return _wrapped(super().astype(dtype, *args, **options).view(np.ndarray))
