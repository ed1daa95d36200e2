"""The stand-in for `np.array` or `np.asarray` of Values.

Python has a plain array of objects there. NumPy's `maximum` picks an item of it with `if`, which
would be a branch for each. This makes the same choice, on a tie or a nan too, with `where`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autograd.core import ops
from autograd.core.arrays.scalar_array import FUNCTIONS, ScalarArray, call_function, call_ufunc
from autograd.engine import Value
from autograd.maths.nests import holds_values


def _picker(keeps_first: Callable[[Any, Any], Any]) -> np.ufunc:
    return np.frompyfunc(lambda a, b: ops.either(keeps_first(a, b), a, b), 2, 1, identity=None)


_LARGER, _SMALLER = _picker(operator.ge), _picker(operator.le)
_PICKERS: dict[np.ufunc, np.ufunc] = {
    np.maximum: _LARGER,
    np.fmax: _LARGER,
    np.minimum: _SMALLER,
    np.fmin: _SMALLER,
}
_COMPARISONS = {np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal}
_LIMITS = {"a_min": "min", "a_max": "max"}


class ObjectArray(ScalarArray):
    """Its results are of this class too, unless the plain function's would be a ScalarArray."""

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if _knows_values(args):
            return call_ufunc(ufunc, method, args, options)
        if ufunc in _COMPARISONS or not holds_values(args):
            return _as_plain(call_ufunc(ufunc, method, args, options))
        if ufunc.__name__ == "clip":
            return np.minimum(np.maximum(*args[:2]), args[2], **options)
        options = {name: _bare(option) for name, option in options.items()}
        return _as_plain(getattr(_PICKERS.get(ufunc, ufunc), method)(*_bare(args), **options))

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if _knows_values([*args, *options.values()]):
            return call_function(function, args, options)
        if function is np.clip and args[0] is self:
            return self.clip(*args[1:], **{_LIMITS.get(k, k): x for k, x in options.items()})
        if function in FUNCTIONS and function not in (np.where, np.select) and holds_values(args):
            options = {name: _bare(option) for name, option in options.items()}
            return _as_plain(function(*_bare(args), **options))
        return _as_plain(call_function(function, args, options))


def _bare(item: Any) -> Any:
    if type(item) is tuple:
        return tuple(map(_bare, item))
    return item.view(np.ndarray) if isinstance(item, ScalarArray) else item


def _knows_values(args: Iterable[Any]) -> bool:
    return any(
        _knows_values(arg)
        if isinstance(arg, (list, tuple))
        else isinstance(arg, Value) or (type(arg) is ScalarArray and holds_values(arg))
        for arg in args
    )


def _as_plain(result: Any) -> Any:
    is_array = type(result) in (np.ndarray, ScalarArray) and result.dtype == object
    return result.view(ObjectArray) if is_array else result
