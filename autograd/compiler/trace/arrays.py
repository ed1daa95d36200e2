"""The stand-in for an array of numbers, and NumPy's functions on stand-ins.

NumPy has the last word. Each call is first made on the real numbers, which gives its errors, shapes
and types. If the function is one that has been checked, it then runs on the stand-ins too, which
records its arithmetic. Any other function pins its arguments, so the recording is true only for
these very numbers.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from operator import and_
from types import MethodType
from typing import Any

import numpy as np

from autograd.compiler.errors import Refusal, is_users
from autograd.compiler.trace.checked import (
    ORDINARY_NUMBERS_ONLY,
    WIDENING,
    is_checked,
    needs_only_shape,
    only_moves,
)
from autograd.compiler.trace.tracked import (
    EXACT,
    Tracked,
    Use,
    cast,
    is_ordinary,
    pinned,
    untracked,
)
from autograd.core.arrays.hints import FLOAT_ARRAY
from autograd.core.arrays.scalar_array import ScalarArray, call_function, call_ufunc, scalar_array
from autograd.core.hooks import listener
from autograd.engine import Value
from autograd.maths.nests import holds_values

_CONSTRUCTORS = np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.full
# A list means more to these than the array of it would.
_JOINERS = np.stack, np.block, np.select, np.linalg.multi_dot


class TracedArray(ScalarArray):
    """An object array of tracked numbers, which stands for an array of `real_dtype`."""

    real_dtype: np.dtype[Any]

    def __array_finalize__(self, source: Any) -> None:
        self.real_dtype = getattr(source, "real_dtype", _FLOAT64)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, ScalarArray) and type(arg) not in _OURS for arg in args):
            return NotImplemented
        return on_ufunc(ufunc, method, args, options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if any(issubclass(kind, ScalarArray) and kind not in _OURS for kind in types):
            return NotImplemented
        return on_function(function, args, options)

    @property
    def dtype(self) -> Any:
        """The user's code sees the real type. NumPy's and ours must know that it holds objects."""
        if not is_users(sys._getframe(1).f_code.co_filename):
            return np.dtype(object)
        _depend_on_types()
        return self.real_dtype

    itemsize = property(lambda self: self.real_dtype.itemsize)

    def __str__(self) -> str:
        return str(_pinned_array(self))

    def __repr__(self) -> str:
        return repr(_pinned_array(self))

    def __pow__(self, exponent: Any) -> Any:  # type: ignore[override]
        """NumPy gives these two powers to other ufuncs, whose types and special cases differ."""
        if type(exponent) is int and exponent == 2:
            return np.square(self)
        is_root = type(exponent) is float and exponent == 0.5 and self.real_dtype.kind == "f"
        return np.sqrt(self) if is_root else super().__pow__(exponent)

    def __setitem__(self, index: Any, item: Any) -> None:
        if holds_values(item):
            raise TypeError(FLOAT_ARRAY)
        _depend_on_types()
        if type(item) is Tracked:
            item = cast(item, self.real_dtype)
        else:
            item = on_function(np.asarray, (item,), {"dtype": self.real_dtype})
            item = item if item.dtype == object else _as_object_array(item)
            if not item.ndim:  # NumPy would store the array itself, or make a Python number of it
                recorder: Any = listener()
                item = Tracked(recorder, recorder.slot(item[()]), untracked(item[()]))
        _as_objects(self)[index] = _as_objects(item)

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:  # type: ignore[override]
        """A copy in another type."""
        return on_function(np.array if copy else np.asarray, (self,), {"dtype": dtype})

    def tolist(self) -> Any:
        """Nested lists of Python's numbers."""
        return _as_python_numbers(self).tolist()

    def item(self, *index: Any) -> Any:
        """One of its numbers, as Python's."""
        return np.asarray(self).item(*index).item()

    def fill(self, number: Any) -> None:
        """Set every item."""
        self[...] = number

    def view(self, kind: Any = None) -> Any:  # type: ignore[override]
        """The same items in another class. As bytes, they have no stand-in."""
        if not (isinstance(kind, type) and issubclass(kind, np.ndarray)):
            _stop_at_attribute("view")
        return super().view(kind)


def _pinned_array(array: TracedArray) -> Any:
    return _like(np.asarray(array), array.real_dtype, list(map(pinned, array.flat)))


def _depend_on_types() -> None:
    """A Program shares one trace between ints and floats, unless it is told that they differ."""
    recorder: Any = listener()
    recorder.reads_types = True


def _stop_at_attribute(name: str, array: object = None) -> None:
    what = f"the use of .{name} of an array that is an input"
    stop: Any = listener()
    stop.stop(Refusal(what, "move that out to the caller", is_certain=False))


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **options: function(self, *args, **options)


# These only move items, or reach the numbers through a ufunc or a function that is heard above.
_INHERITED = """T mT all any argmax argmin argsort base conj conjugate copy cumprod cumsum diagonal
    flags flat flatten imag max mean min ndim prod ravel real repeat reshape round setflags shape
    size sort squeeze std sum swapaxes take transpose var""".split()  # noqa: SIM905
for _name in dir(np.ndarray):
    if _name in ("clip", "dot", "nonzero", "searchsorted", "trace"):
        setattr(TracedArray, _name, _as_method(getattr(np, _name)))
    elif not (_name[0] == "_" or _name in _INHERITED or _name in vars(TracedArray)):
        setattr(TracedArray, _name, property(partial(_stop_at_attribute, _name)))

_OURS, _FLOAT64 = (ScalarArray, TracedArray), np.dtype(np.float64)


def traced(objects: Any, dtype: Any = None) -> TracedArray:
    """An object array of numbers in one type. It is a view, unless an item must be converted."""
    array = np.asarray(objects)
    kinds = {type(untracked(item)) for item in array.flat}
    dtype = np.result_type(*kinds) if dtype is None else np.dtype(dtype)
    if kinds != {dtype.type}:
        array = _like(array, object, [cast(item, dtype) for item in array.flat])
    result = array.view(TracedArray)
    result.real_dtype = dtype
    return result


def real_numbers(item: Any) -> Any:
    """What the plain function would have in the place of this stand-in, or of a list of them."""
    if type(item) is not TracedArray:
        return untracked(item)
    numbers = list(map(untracked, item.flat))
    if not {item.real_dtype.type}.issuperset(map(type, numbers)):
        _stop_at_attribute("flat")  # an item was stored without being converted
    array = _like(np.asarray(item), item.real_dtype, numbers)
    array.flags.writeable = False  # a write to this copy would be lost
    return array


def map_items(function: Callable[[Any], Any], nest: Any) -> Any:
    """Apply a function to everything in some arguments, inside any lists, tuples and dicts."""
    if type(nest) is dict:
        return {name: map_items(function, item) for name, item in nest.items()}
    if not isinstance(nest, (list, tuple)):
        return function(nest)
    items = [map_items(function, item) for item in nest]
    return items if isinstance(nest, list) else getattr(nest, "_make", tuple)(items)


def items_in(nest: Any) -> Iterator[Any]:
    """Everything that `map_items` would visit."""
    if type(nest) is dict or isinstance(nest, (list, tuple)):
        for item in nest.values() if type(nest) is dict else nest:
            yield from items_in(item)
    else:
        yield nest


def on_ufunc(ufunc: np.ufunc, method: str, args: Any, options: dict[str, Any]) -> Any:
    """`__array_ufunc__` for a stand-in."""
    if _has_objects((args, options)):
        if any(type(array) is TracedArray for array in options.get("out", ())):
            raise TypeError(FLOAT_ARRAY)
        return call_ufunc(ufunc, method, map_items(_as_objects, args), options)
    if method == "at":
        args[0][...] = _on_numbers(MethodType(_at, ufunc), args, options)
        return None
    return _on_numbers(ufunc if method == "__call__" else getattr(ufunc, method), args, options)


def _at(ufunc: np.ufunc, array: Any, *args: Any) -> Any:
    """`ufunc.at`, on a copy."""
    ufunc.at(changed := array.copy(), *args)
    return changed


def on_function(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    """`__array_function__` for a stand-in, and any other call of a library on stand-ins."""
    if not _has_objects((args, options)):
        return _on_numbers(function, args, options)
    args, options = map_items(_as_objects, (args, options))
    if hasattr(function, "_implementation"):
        return call_function(function, args, options)
    return function(*args, **options)


def _has_objects(nest: Any) -> bool:
    """Whether the plain function would work on objects here too, or ours is already at work."""
    return getattr(listener(), "is_in_library", True) or any(
        isinstance(item, Value)
        or (isinstance(item, np.ndarray) and type(item) is not TracedArray and item.dtype == object)
        for item in items_in(nest)
    )


def _as_objects(item: Any) -> Any:
    return item.view(ScalarArray) if type(item) is TracedArray else item


def _on_numbers(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    recorder: Any = listener()
    if not only_moves(function):
        recorder.note_numpy()
    stand_ins = [x for x in items_in((args, options)) if type(x) in (Tracked, TracedArray)]
    if not stand_ins:
        return function(*args, **options)
    for arg in (*args, *options.values()) if recorder.mixed else ():
        recorder.mixed.require_common(items_in(arg))
    recorder.spend(150 + 2 * _size((args, options)))
    real_args, real_options = map_items(real_numbers, (args, options))
    [target, *_] = [*items_in(options.get("out")), None]
    if target is not None:
        if type(target) is not TracedArray:
            what = "a result of the inputs that is stored in an array of constants"
            recorder.stop(Refusal(what, "write c = c + x for c += x", is_certain=False))
        real_options["out"] = map_items(np.copy, real_options["out"])
        options = {**options, "out": map_items(TracedArray.copy, options["out"])}
    name = getattr(function, "__name__", "this function")
    use = Use(
        f"{name}, which has no native code for such arguments",
        "call it outside and pass the result in, or convert any narrow type with astype(float)",
    )
    try:
        expected = function(*real_args, **real_options)
    except Exception:
        _pin(stand_ins, use)  # the function may catch the error, and other numbers may not raise
        raise
    recorder.spend(2 * _size(expected))
    if name in ("full_like", "pad") or target is not None:  # They round to their argument's type.
        _depend_on_types()
    if needs_only_shape(function) and len(stand_ins) == 1 and stand_ins[0] is args[0]:
        is_array = type(expected) is np.ndarray and expected.dtype.kind in "fiub"
        return traced(_as_object_array(expected), expected.dtype) if is_array else expected
    if function in _CONSTRUCTORS and expected.dtype == object:  # Objects need no native code.
        return function(*map_items(_as_python_numbers, args), **options)
    result, inputs = None, list(map(real_numbers, stand_ins))
    is_native = is_checked(function, (real_args, real_options), inputs, expected)
    if is_native and name in ORDINARY_NUMBERS_ONLY and type(function) is not np.ufunc:
        conditions = [is_ordinary(x, 1e50) for x in _numbers(stand_ins)]
        is_native = recorder.expect(reduce(and_, conditions, True))
    if is_native:
        with suppress(Exception), recorder.in_library():
            found = _recorded(function, args, options, real_args, expected)
            result = found if _agree(found, expected, inputs) else None
    if result is None:
        _pin(stand_ins, use)
        result = expected
    if target is not None:
        target[...] = result
    return result if target is None else target


def _size(nest: Any) -> int:
    return sum(np.asarray(x).size if isinstance(x, np.ndarray) else 1 for x in items_in(nest))


def _as_python_numbers(item: Any) -> Any:
    """An array of numbers as `astype(object)` gives it."""
    if type(item) is not TracedArray:
        return item
    return _like(np.asarray(item), object, [number.item() for number in item.flat])


def _recorded(function: Any, args: Any, options: Any, real_args: Any, expected: Any) -> Any:
    """The function's result on the stand-ins, in the types of the real result."""
    options = {name: option for name, option in options.items() if name != "dtype"}
    if function in _CONSTRUCTORS:
        args = args[: 1 + (function is np.full)]  # the next would be the dtype
        source = real_args[0]
        if function is not np.full and expected is not source:
            function, options = np.array, {k: x for k, x in options.items() if k == "ndmin"}
    elif function not in _JOINERS:
        args = list(map(_list_as_array, args))
    is_ufunc = isinstance(getattr(function, "__self__", function), np.ufunc)
    if is_ufunc or function.__name__ in WIDENING:
        if type(function) is np.ufunc:  # or the items of a real array would become Python's numbers
            args = [
                traced(_as_object_array(x), x.dtype) if type(x) is np.ndarray else x for x in args
            ]
        args = [_widened(arg, real_args) for arg in args]
    args, options = map_items(_as_objects, (args, options))
    return _typed_like(function(*args, **options), expected)


def _list_as_array(arg: Any) -> Any:
    """NumPy would read a list of tracked numbers as mere objects."""
    has_stand_ins = type(arg) is list and {Tracked, TracedArray} & {*map(type, items_in(arg))}
    if has_stand_ins:
        with suppress(ValueError):  # its rows differ in length
            dtype = np.array(map_items(real_numbers, arg)).dtype
            return traced(np.array(arg, dtype=object), dtype)
    return arg


def _widened(arg: Any, real_args: Any) -> Any:
    """An argument in the 64-bit type that holds what NumPy computes with."""
    if arg.__class__ in (float, int):
        common = np.result_type(*[np.asarray(x) if type(x) is list else x for x in real_args])
        if common not in (np.float16, np.float32):
            return arg
        arg = cast(arg, common)  # NumPy rounds a Python number to the narrow type beside it
    if type(arg) is not TracedArray and not isinstance(arg, np.generic):
        return arg
    dtype = arg.real_dtype if type(arg) is TracedArray else arg.dtype
    if dtype.type in EXACT:
        return arg
    wide = np.dtype(np.float64 if dtype.kind == "f" else np.int64)
    return traced(arg, wide) if type(arg) is TracedArray else cast(arg, wide)


def _as_object_array(array: Any) -> Any:
    return _like(array, object, list(array.flat))


def _like(array: Any, dtype: Any, items: list[Any]) -> Any:
    """These items, in an array of the same shape whose axes lie in the same order in memory."""
    result = np.empty_like(array, dtype)
    result[...] = np.fromiter(items, dtype, len(items)).reshape(array.shape)
    return result


def _typed_like(found: Any, expected: Any) -> Any:
    if isinstance(expected, (tuple, list)):
        parts = [_typed_like(*pair) for pair in zip(found, expected, strict=True)]
        return getattr(expected, "_make", type(expected))(parts)
    if type(expected) is not np.ndarray:
        number = found[()] if isinstance(found, np.ndarray) else found
        converted = cast(number, np.asarray(expected).dtype)
        return converted if isinstance(expected, np.generic) else converted.item()
    if not isinstance(found, np.ndarray):
        found = np.asarray(scalar_array([found], ()))
    return traced(found if found.dtype == object else _as_object_array(found), expected.dtype)


def _agree(found: Any, expected: Any, inputs: list[Any]) -> bool:
    """Whether two results are the same but for rounding, which the inputs give the scale of."""
    numbers = np.concatenate([np.ravel(x).astype(float) for x in inputs])
    scale = np.abs(numbers[np.isfinite(numbers)]).max(initial=0.0)
    return all(
        np.shape(ours) == np.shape(real)
        and np.allclose(ours, real, 1e-9, 1e-13 * scale, equal_nan=True)
        for ours, real in zip(items_in(map_items(real_numbers, found)), items_in(expected))
    )


def _numbers(stand_ins: list[Any]) -> list[Any]:
    return [x for each in stand_ins for x in (each.flat if type(each) is TracedArray else [each])]


def _pin(stand_ins: list[Any], use: Use) -> None:
    for number in _numbers(stand_ins):
        pinned(number, use)
