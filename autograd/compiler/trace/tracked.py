"""Tracked numbers: what a recorded run has in place of its arguments, and of each `.data`.

One holds a real Python or NumPy number and computes with it, so the run is an ordinary one. It also
tells the recorder what it did. Whatever the recorder has no op for still works, by *pinning*: the
recording is then true only for this very number. After the run, it is just its number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.compiler.trace.recording import instruction
from autograd.core import ops
from autograd.core.arrays.scalar_array import (
    ScalarArray,
    call_function,
    call_ufunc,
    elementwise,
    is_python,
)
from autograd.core.arrays.ufuncs import METHODS, TESTS, UFUNCS
from autograd.core.ieee import Number, Symbolic, as_float, real
from autograd.core.operation import Op
from autograd.engine import Value

# The types whose arithmetic is float64's, as long as whole numbers stay below 2**53.
EXACT = frozenset({float, int, bool, np.float64, np.int64, np.bool_})
WHOLE = frozenset({int, bool, np.int64})
_CONDITIONS = frozenset({bool, np.bool_})


class Retry(BaseException):
    """The run cannot go on as an ordinary one would, so it must start again, unrecorded."""


class Carrier(Value):
    """A leaf that takes a tracked number into the graph, where an ordinary run has a constant."""

    __slots__ = ()
    _is_constant = True


def untracked(x: Any) -> Any:
    """The number that a tracked one holds now, with no word to the recorder."""
    return x.number if type(x) is Tracked else x


def numbers_of(array: Any) -> Any:
    """An array of tracked numbers as an ordinary one."""
    if array.dtype != object:
        return array
    return np.array(list(map(untracked, array.flat))).reshape(array.shape)


class Use(NamedTuple):
    """A use of a number that has no op, and what to write instead if it makes too many paths."""

    what: str
    remedy: str


_BARE = Use("a use of the bare number", "use operators and the functions of autograd or NumPy")
_AS_KEY = Use("an input as the key of a dict or set", "use autograd.take(mapping, key)")
AS_INDEX = Use(
    "an input as an index, a slice or a count",
    "take the rows outside and pass them in, or use autograd.take",
)
_NARROW = Use("arithmetic in a type of under 64 bits", "convert it outside, with astype(float)")
_AS_FLOAT = Use(
    "a call that takes only floats",
    "use the functions of autograd or NumPy, and give an array that is filled dtype=object",
)


def pinned(x: Any, use: Use = _BARE) -> Any:
    """The number that a tracked one holds now, which the recording then depends on."""
    if type(x) is not Tracked:
        return x
    if x.recorder.is_live:
        x.recorder.pin(x, use)
    return x.number


def _operator(python: Callable[..., Any], record: Callable[..., Any], swap: bool = False) -> Any:
    """A method for `python(a, b)`. `record(recorder, a, b)` may return None, to pin instead."""

    def method(self: Tracked, other: Any) -> Any:
        a, b = (other, self) if swap else (self, other)
        if type(other) is not Tracked and type(other) not in EXACT:
            if isinstance(other, (Value, np.ndarray)):
                return NotImplemented
            if not isinstance(other, np.number):
                return python(pinned(a), pinned(b))
        recorder = self.recorder
        if not recorder.is_live:
            return python(other, self.number) if swap else python(self.number, other)
        result = record(recorder, a, b)
        if result is not None:
            return result
        use = _BARE if EXACT.issuperset((a.__class__, b.__class__)) else _NARROW
        return python(pinned(a, use), pinned(b, use))

    return method


def _arithmetic(op: Op, python: Callable[..., Any]) -> tuple[Any, Any]:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        x, y = untracked(a), untracked(b)
        if op is ops.div or op is ops.pow:
            result = recorder.track_fallible(op, (a, b), python)
        elif type(number := python(x, y)) is np.bool_:  # "or" of scalars, but a count in an array
            raise Retry("a sum of NumPy conditions", "convert each with int() first")
        else:
            result = recorder.track(op, (a, b), number) if type(number) in EXACT else None
        if type(result) is not Tracked or type(result.number) not in WHOLE:
            return result
        grows = op in (ops.mul, ops.pow) and _CONDITIONS.isdisjoint((type(x), type(y)))
        if not grows and max(abs(int(x)), abs(int(y))) < 2**32:
            return result
        recorder.reads_types |= recorder.is_trial  # an example's 0 must not slow the floats to come
        return result if recorder.expect(abs(result) < 2**53) else None

    return _operator(python, record), _operator(python, record, swap=True)


def _comparison(name: str, python: Callable[..., Any], flip: bool = False) -> Any:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        number = python(untracked(a), untracked(b))
        return recorder.track(instruction(name), (b, a) if flip else (a, b), number)

    return _operator(python, record)


def _logical(name: str, python: Callable[..., Any]) -> tuple[Any, Any]:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        x, y = untracked(a), untracked(b)
        if type(x) in _CONDITIONS and type(y) in _CONDITIONS:
            # An argument might be an int next time, whose bits would be combined one by one.
            inputs = recorder.recording.inputs
            recorder.reads_types |= any(type(z) is Tracked and z.slot < inputs for z in (a, b))
            return recorder.track(instruction(name), (a, b), python(x, y))
        return None

    return _operator(python, record), _operator(python, record, swap=True)


def _whole_division(op: Op, python: Callable[..., Any]) -> tuple[Any, Any]:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        # By zero, or past 2**53, Python's ints and floats each have answers of their own.
        if not recorder.expect(((b == 0) | (abs(a) >= 2**53) | (abs(b) >= 2**53)) == 0):
            recorder.reads_types = True
            if not b or not WHOLE.isdisjoint((type(untracked(a)), type(untracked(b)))):
                return None
        number = python(untracked(a), untracked(b))
        return recorder.track(op, (a, b), number) if type(number) in EXACT else None

    return _operator(python, record), _operator(python, record, swap=True)


def _pinning(python: Any, use: Use = _BARE) -> Callable[..., Any]:
    return lambda *args: python(*(pinned(x, use) for x in args))


def _reflected(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: python(pinned(other), pinned(self))


_NUMPY_CONDITIONS = {
    "less": "lt", "less_equal": "le", "equal": "eq", "not_equal": "ne",
    "logical_and": "and", "logical_or": "or", "logical_not": "not",
}  # fmt: skip
_AS_OPERATORS: dict[str, Callable[..., Any]] = {
    "greater": operator.gt, "greater_equal": operator.ge, "invert": operator.invert,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "remainder": operator.mod, "floor_divide": operator.floordiv,
}  # fmt: skip


class Tracked(Symbolic):
    """A number, and its slot in the recording."""

    __slots__ = ("_carrier", "number", "recorder", "slot")

    def __init__(self, recorder: Any, slot: int, number: Any) -> None:
        self.recorder, self.slot, self.number = recorder, slot, number
        self._carrier: Carrier | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this, and so gives the answer that it would for the number."""
        return type(self.number)

    def as_type(self, kind: Callable[[Any], Any]) -> Tracked:
        """The same number as another type."""
        return Tracked(self.recorder, self.slot, kind(self.number))

    def emit(self, instruction_name: str, *args: Number) -> Number:
        return self.apply(instruction(instruction_name), args)

    def apply(self, op: Op, args: Sequence[Number]) -> Number:
        return self.recorder.track(op, args, op.forward(*map(as_float, args)))

    def as_real(self) -> Number:
        if not self.recorder.is_live:
            return as_float(self.number)
        return self if type(self.number) is float else self.as_type(as_float)

    def as_float(self) -> float:
        return as_float(self.number)

    def as_parent(self) -> Any:
        if not self.recorder.is_live:
            return as_float(self.number)
        if self._carrier is None:
            self._carrier = Carrier(self)
        return self._carrier

    __add__, __radd__ = _arithmetic(ops.add, operator.add)
    __sub__, __rsub__ = _arithmetic(ops.sub, operator.sub)
    __mul__, __rmul__ = _arithmetic(ops.mul, operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(ops.div, operator.truediv)
    __pow__, __rpow__ = _arithmetic(ops.pow, operator.pow)
    __floordiv__, __rfloordiv__ = _whole_division(ops.floordiv, operator.floordiv)
    __mod__, __rmod__ = _whole_division(ops.mod, operator.mod)
    __lt__, __gt__ = _comparison("lt", operator.lt), _comparison("lt", operator.gt, flip=True)
    __le__, __ge__ = _comparison("le", operator.le), _comparison("le", operator.ge, flip=True)
    __eq__, __ne__ = _comparison("eq", operator.eq), _comparison("ne", operator.ne)
    __and__, __rand__ = _logical("and", operator.and_)
    __or__, __ror__ = _logical("or", operator.or_)
    __xor__, __rxor__ = _logical("ne", operator.xor)

    def __neg__(self) -> Any:
        return self.recorder.track(ops.neg, (self,), -self.number)

    def __pos__(self) -> Any:
        return self.as_type(operator.pos)

    def __abs__(self) -> Any:
        return self.recorder.track(ops.abs, (self,), abs(self.number))

    def __invert__(self) -> Any:
        if type(self.number) is bool and self.recorder.is_live:
            raise Retry("~, which does not negate a Python condition", "write `not`")
        return self ^ np.True_ if type(self.number) is np.bool_ else ~pinned(self)

    def __bool__(self) -> bool:
        return self.recorder.branch(self) if self.recorder.is_live else bool(self.number)

    def rounded(self, how: Callable[[Any], int]) -> Any:
        """`math.floor`, `math.ceil` or `int` of it, still tracked."""
        if type(self.number) in _CONDITIONS:
            return self.as_type(int)
        if not self.recorder.is_live or not self.recorder.expect(abs(self) < 2**53):
            return how(pinned(self))
        down = self.recorder.track(instruction("floor"), (self,), math.floor(self.number))
        if how is math.floor:
            return down
        return down + ((down < self) & (how is not int or self < 0)).as_type(int)

    def as_int(self) -> Any:
        return self.rounded(int)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __int__(self) -> int:
        return int(pinned(self.rounded(int)))

    def __floor__(self) -> int:
        return pinned(self.rounded(math.floor))

    def __ceil__(self) -> int:
        return int(pinned(self.rounded(math.ceil)))

    def __index__(self) -> int:
        index = operator.index(self.number)  # a float raises, and pins nothing
        pinned(self, AS_INDEX)
        return index

    __trunc__ = __int__
    __float__, __hash__ = _pinning(float, _AS_FLOAT), _pinning(hash, _AS_KEY)
    __complex__, __round__ = map(_pinning, (complex, round))
    __str__, __repr__, __format__ = map(_pinning, (str, repr, format))
    __lshift__, __rshift__ = map(_pinning, (operator.lshift, operator.rshift))
    __rlshift__, __rrshift__ = map(_reflected, (operator.lshift, operator.rshift))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self.number), (pinned(self),)

    def __copy__(self) -> Tracked:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Tracked:
        return self

    def conjugate(self) -> Tracked:
        """Itself, as for any real number."""
        return self

    real = property(conjugate)

    def item(self) -> Tracked:
        """A NumPy number as Python's."""
        return self.as_type(operator.methodcaller("item"))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # NumPy calls a method of the ufunc's name on each item of an object array.
            if name in METHODS:
                return partial(METHODS[name], self)
            if name.startswith("__") or name == "data":  # NumPy's `data` is a buffer
                raise AttributeError(name)
            found = getattr(self.number, name)
            if name == "dtype" and found != np.float64 and self.recorder.is_live:
                # np.mean of objects would convert its result to this type.
                raise Retry("NumPy's integers in an array of objects", "make them one array")
            return found if name in ("ndim", "shape", "size") else getattr(pinned(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, (Value, ScalarArray)) for arg in args):
            return NotImplemented
        if is_python(ufunc) or any(array.dtype == object for array in options.get("out", ())):
            return call_ufunc(ufunc, method, args, options)
        if method != "__call__" or options:
            return getattr(ufunc, method)(*map(pinned, args), **options)
        if any(isinstance(arg, (np.ndarray, list, tuple)) and np.ndim(arg) for arg in args):
            return elementwise(ufunc, *args)
        args = tuple(arg[()] if type(arg) is np.ndarray else arg for arg in args)
        return _ufunc(self.recorder, ufunc, args)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        return call_function(function, args, options)


def _ufunc(recorder: Any, ufunc: np.ufunc, args: Sequence[Any]) -> Any:
    """A ufunc of scalars."""
    name, number = ufunc.__name__, ufunc(*map(untracked, args))
    if not recorder.is_live:
        return number
    op = instruction(_NUMPY_CONDITIONS[name]) if name in _NUMPY_CONDITIONS else UFUNCS.get(name)
    op = op or TESTS.get(name)
    if name in ("reciprocal", "fmod"):  # which on ints are other functions
        recorder.reads_types = True
        op = op if type(number) is np.float64 else None
    if type(number) is np.bool_ and op in (ops.add, ops.maximum):
        op = instruction("or")
    if type(number) in EXACT and name in _AS_OPERATORS:
        as_numpy = partial(_as_numpy, recorder)
        return _AS_OPERATORS[name](*map(as_numpy, args))
    if type(number) in EXACT and op is not None:
        if isinstance(op, Op):
            return recorder.track(op, args, number)
        return Tracked(recorder, recorder.slot(op(*map(real, args))), number)
    use = Use(f"{name}, which has no native code", "write it with autograd's functions")
    return _pinning(ufunc, use)(*args)


def _as_numpy(recorder: Any, x: Any) -> Tracked:
    return Tracked(recorder, recorder.slot(x), np.array(untracked(x))[()])
