"""Tracked numbers: the stand-ins for a traced function's arguments, and for each `.data`.

One holds a real Python or NumPy number and computes with it, so types and errors are the real ones.
It also tells the recorder what it did. Whatever the recorder has no op for still works, by
*pinning*: the recording is then true only for this very number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.compiler.errors import Refusal
from autograd.compiler.trace.checked import COMPARISONS, ORDINARY_NUMBERS_ONLY, UFUNC_NAMES
from autograd.compiler.trace.recording import instruction
from autograd.core import ops
from autograd.core.arrays.scalar_array import ScalarArray
from autograd.core.arrays.ufuncs import METHODS, TESTS, UFUNCS
from autograd.core.ieee import Number, Symbolic, as_float, real
from autograd.core.operation import Op
from autograd.engine import Value

# The types whose arithmetic is float64's, as long as whole numbers stay below 2**53.
EXACT = frozenset({float, int, bool, np.float64, np.int64, np.bool_})
WHOLE = frozenset({int, bool, np.int64})
_PYTHONS = frozenset({float, int})
_SMALL = 2**32  # A sum of whole numbers below this needs no guard that a float can hold it.
_CONDITIONS = frozenset({bool, np.bool_})
_NARROW_FLOATS = frozenset({np.float16, np.float32})
# The result of one of these is a whole number if its arguments are.
_KEEP_WHOLE = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.pow,
    operator.floordiv,
    operator.mod,
)
_allocate = object.__new__


class Carrier(Value):
    """A leaf that takes a tracked number into the graph, where a plain run has a constant."""

    __slots__ = ()
    _is_constant = True


def untracked(x: Any) -> Any:
    """The number that a tracked one holds now. The recorder is not told."""
    return x.number if type(x) is Tracked else x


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
    "the use of an input as a bare float, as in storing it in an array of floats",
    "make that array with np.zeros_like or dtype=object, and use autograd's or NumPy's functions",
)


def pinned(x: Any, use: Use = _BARE) -> Any:
    """The number that a tracked one holds now, which the recording then depends on."""
    if type(x) is not Tracked:
        return x
    if x.recorder.is_live:
        x.recorder.pin(x, use)
    return x.number


def cast(x: Any, dtype: np.dtype[Any]) -> Any:
    """A number as an array of this type would hold it."""
    kind = type(untracked(x))
    if type(x) is Tracked and x.recorder.is_live and id(x) in x.recorder.mixed:
        x.recorder.mixed.require_common([x], may_be_whole=dtype.kind != "f")
    elif kind is dtype.type:
        return x
    if type(x) is Tracked and issubclass(kind, (float, int, np.floating, np.integer, np.bool_)):
        if dtype.kind == "b":
            return (x != 0).as_type(np.bool_)
        if dtype == np.int64 and issubclass(kind, (float, np.floating)):
            return cast(x.as_real().as_int(), dtype)
        if dtype.type in EXACT or np.can_cast(kind, dtype):
            x.recorder.reads_types |= dtype.kind != "f"  # a float would have to be rounded
            return x.as_type(dtype.type)
        if dtype.kind in "iu" and kind in WHOLE:
            x.recorder.reads_types, limits = True, np.iinfo(dtype)
            if x.recorder.expect((x.as_real() >= limits.min) & (x.as_real() <= limits.max)):
                return x.as_type(dtype.type)
    return np.array(pinned(x, _NARROW), dtype)[()]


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
        is_mixed = id(a) in recorder.mixed or id(b) in recorder.mixed
        if is_mixed:
            recorder.mixed.before_operator((a, b), python in _KEEP_WHOLE)
        result = record(recorder, a, b)
        if result is not None and is_mixed:
            return recorder.mixed.after_operator(result, (a, b), python in _KEEP_WHOLE)
        if result is not None:
            return result
        use = _BARE if EXACT.issuperset((a.__class__, b.__class__)) else _NARROW
        return python(pinned(a, use), pinned(b, use))

    return method


def _quick(op: Op, python: Callable[..., Any], general: Any, swap: bool = False) -> Any:
    """A method that spells out the usual cases: those of Python's floats, and of its small ints."""
    is_division, may_raise, is_zero = op is ops.div, op in (ops.div, ops.pow), instruction("eq")
    keeps_ints_small = op not in (ops.mul, ops.div, ops.pow)

    def method(self: Tracked, other: Any) -> Any:
        recorder, x, y = self.recorder, self.number, other
        if not recorder.is_live:
            return general(self, other)
        if type(other) is Tracked and other.recorder is recorder:
            y = other.number
        if type(x) is not float or type(y) is not float:
            if type(x) not in _PYTHONS or type(y) not in _PYTHONS:
                return general(self, other)
            is_small = -_SMALL < x < _SMALL and -_SMALL < y < _SMALL
            if not is_small or (type(x) is type(y) and not keeps_ints_small):
                return general(self, other)
        if recorder.mixed and (id(self) in recorder.mixed or id(other) in recorder.mixed):
            return general(self, other)
        try:
            number = python(y, x) if swap else python(x, y)
        except ArithmeticError:
            return general(self, other)
        if may_raise and not (type(number) is float and number - number == 0.0):
            return general(self, other)
        if may_raise and (recorder.assumed is not None or not recorder.catches):
            return general(self, other)
        a = self.slot
        b = other.slot if y is not other else recorder.constants.get(y) or recorder.slot(y)
        result = _allocate(Tracked)
        result.recorder, result.number, result._carrier = recorder, number, None
        result.slot = recorder.step(op, b, a) if swap else recorder.step(op, a, b)
        if may_raise:  # A guard keeps native code from the numbers at which Python would raise.
            if not is_division:
                recorder.is_finite(result)
            elif swap or y is not other:
                recorder.guard(a if swap else b, is_zero, True)
        return result

    return method


def _arithmetic(op: Op, python: Callable[..., Any]) -> tuple[Any, Any]:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        x, y = untracked(a), untracked(b)
        if op is ops.div or op is ops.pow:
            result = recorder.track_fallible(op, (a, b), python)
        elif type(number := python(x, y)) is np.bool_:  # NumPy's + and * are "or" and "and"
            if recorder.is_in_library:
                raise TypeError("NumPy's loops over objects would not count conditions")
            return a | b if op is ops.add else a & b
        else:
            result = recorder.track(op, (a, b), number) if type(number) in EXACT else None
        if type(result) is not Tracked:
            return result
        if op is ops.pow and type(x) in WHOLE and type(y) in WHOLE:  # 2 ** -1 is no whole number
            recorder.expect(b >= 0)
        if type(result.number) is float:
            return result
        if isinstance(result.number, np.generic):
            recorder.note_numpy()
        if type(result.number) not in WHOLE:
            return result
        grows = op in (ops.mul, ops.pow) and _CONDITIONS.isdisjoint((type(x), type(y)))
        if grows or max(abs(int(x)), abs(int(y))) >= _SMALL:
            recorder.reads_types |= recorder.is_trial  # an example's 0 must not slow later floats
            if not recorder.is_exact(result):
                return None
        return _unsigned_zero(result) if op is ops.mul else result

    left, right = (
        _quick(op, python, _operator(python, record, swap), swap) for swap in (False, True)
    )
    return left, right


def _unsigned_zero(x: Tracked) -> Tracked:
    """Native code holds a whole number as a float, whose zero may be negative, unlike an int's."""
    return x.recorder.track(ops.add, (x, 0), x.number) if type(x.number) in WHOLE else x


def _comparison(name: str, python: Callable[..., Any], flip: bool = False) -> Any:
    def record(recorder: Any, a: Any, b: Any) -> Any:
        x, y = untracked(a), untracked(b)
        if type(x) in _NARROW_FLOATS or type(y) in _NARROW_FLOATS:
            # NumPy rounds a Python number to the other side's type before it compares them.
            common = np.result_type(x, y)
            if common != np.float64:
                a, b = (z if isinstance(z, np.generic) else cast(z, common) for z in (a, b))
        return recorder.track(instruction(name), (b, a) if flip else (a, b), python(x, y))

    return _quick(instruction(name), getattr(operator, name), _operator(python, record), flip)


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
        if isinstance(number, np.generic):
            recorder.note_numpy()
        if type(number) not in EXACT:
            return None
        return _unsigned_zero(recorder.track(op, (a, b), number))

    return _operator(python, record), _operator(python, record, swap=True)


def _pinning(python: Any, use: Use = _BARE) -> Callable[..., Any]:
    return lambda *args: python(*(pinned(x, use) for x in args))


def _reflected(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: python(pinned(other), pinned(self))


_LOGICAL = {"logical_and": "and", "logical_or": "or", "logical_not": "not"}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "less": operator.lt, "less_equal": operator.le, "equal": operator.eq, "not_equal": operator.ne,
    "greater": operator.gt, "greater_equal": operator.ge, "invert": operator.invert,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "remainder": operator.mod, "floor_divide": operator.floordiv,
}  # fmt: skip
# On whole numbers these go through the operators too, which guard against losing digits.
_WHOLE_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "power": operator.pow,
    "negative": operator.neg, "square": lambda x: x * x,
}  # fmt: skip


_OF_THE_TYPE = "dtype", "itemsize", "ndim", "shape", "size"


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

    def as_array(self, array: Any) -> Any:
        return self.recorder.as_array(array) if self.recorder.is_live else array

    def as_real(self) -> Number:
        if not self.recorder.is_live:
            return as_float(self.number)
        if type(self.number) is float and id(self) not in self.recorder.mixed:
            return self
        return Tracked(self.recorder, self.slot, self.as_float())

    def as_float(self) -> float:
        return float(self.number) if type(self.number) is np.float64 else as_float(self.number)

    def as_parent(self) -> Any:
        if not self.recorder.is_live:
            return as_float(self.number)
        if self._carrier is None:
            self._carrier = self.recorder.carrier(self)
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

    def _unary(self, op: Op, python: Callable[[Any], Any]) -> Any:
        recorder = self.recorder
        if not recorder.is_live:
            return python(self.number)
        if type(self.number) not in EXACT and not isinstance(self.number, np.floating):
            return python(pinned(self, _NARROW))  # abs(-128) is -128 in 8 bits
        recorder.mixed.before_operator((self,), is_arithmetic=True)
        result = _unsigned_zero(recorder.track(op, (self,), python(self.number)))
        return recorder.mixed.after_operator(result, (self,), keeps_whole=True)

    def _same_next_time(self) -> Tracked:
        """Itself, with a guard on its type if that depends on a choice."""
        if self.recorder.is_live:
            self.recorder.mixed.require(self)
        return self

    def __neg__(self) -> Any:
        return self._unary(ops.neg, operator.neg)

    def __pos__(self) -> Any:
        return self._same_next_time().as_type(operator.pos)

    def __abs__(self) -> Any:
        if isinstance(self.number, np.unsignedinteger):
            return self._same_next_time()
        return self._unary(ops.abs, abs)

    def __invert__(self) -> Any:
        if type(self._same_next_time().number) is bool and self.recorder.is_live:
            what = "~, which does not negate a Python condition"
            self.recorder.stop(Refusal(what, "write `not`", is_certain=False))
        return self ^ np.True_ if type(self.number) is np.bool_ else ~pinned(self)

    def __bool__(self) -> bool:
        return self.recorder.branch(self) if self.recorder.is_live else bool(self.number)

    def rounded(self, how: Callable[[Any], int]) -> Any:
        """`math.floor`, `math.ceil` or `int` of it, still tracked."""
        if type(self.number) in _CONDITIONS:
            return self._same_next_time().as_type(int)
        if not self.recorder.is_live or not self.recorder.is_exact(self):
            return how(pinned(self))
        down = self.recorder.track(instruction("floor"), (self,), math.floor(self.number))
        if how is math.floor:
            return _unsigned_zero(down)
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

    def astype(self, dtype: Any) -> Any:
        """A NumPy number as another."""
        return cast(self._same_next_time(), np.dtype(dtype))

    def item(self) -> Tracked:
        """A NumPy number as Python's."""
        return self._same_next_time().as_type(operator.methodcaller("item"))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # NumPy calls a method of the ufunc's name on each item of an object array.
            if name in METHODS:
                return partial(METHODS[name], self)
            if name.startswith("__") or name == "data":  # NumPy's `data` is a buffer
                raise AttributeError(name)
            found = getattr(self._same_next_time().number, name)
            self.recorder.reads_types = True
            return found if name in _OF_THE_TYPE else getattr(pinned(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, (Value, ScalarArray)) for arg in args):
            return NotImplemented
        if not self.recorder.is_live:
            return getattr(ufunc, method)(*map(untracked, args), **options)
        args = tuple(x[()] if type(x) is np.ndarray and not x.ndim else x for x in args)
        if method == "__call__" and not options and all(map(_is_number, args)):
            return _ufunc(self.recorder, ufunc, args)
        return self.recorder.on_ufunc(ufunc, method, args, options)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        if any(issubclass(kind, (Value, ScalarArray)) for kind in types):
            return NotImplemented
        return self.recorder.on_function(function, args, options)


def _is_number(x: Any) -> bool:
    return type(x) is Tracked or isinstance(x, (float, int, np.floating, np.integer, np.bool_))


def _ufunc(recorder: Any, ufunc: np.ufunc, args: Sequence[Any]) -> Any:
    """A ufunc of scalars. NumPy gives the number, and the recording gets our op for it."""
    name, number = ufunc.__name__, ufunc(*map(untracked, args))
    recorder.note_numpy()
    if recorder.mixed:
        recorder.mixed.require_common(args, may_be_whole=any("->q" in x for x in ufunc.types))
    is_whole = type(number) is np.int64
    use = Use(f"{name}, which has no native code", "write it with autograd's functions")
    if name not in UFUNC_NAMES or type(number) not in EXACT:
        return _pinning(ufunc, _NARROW if name in UFUNC_NAMES else use)(*args)
    operation = _OPERATORS.get(name) or (_WHOLE_OPERATORS.get(name) if is_whole else None)
    if operation:
        if name not in COMPARISONS:  # NumPy computes in the type of its result
            args = [Tracked(recorder, recorder.slot(x), type(number)(untracked(x))) for x in args]
        elif type(args[0]) is not Tracked:  # NumPy's number would only ask the ufunc again
            args = [Tracked(recorder, recorder.slot(args[0]), args[0]), args[1]]
        return cast(operation(*args), number.dtype)
    op = instruction(_LOGICAL[name]) if name in _LOGICAL else UFUNCS.get(name)
    op = op or TESTS.get(name)
    if name in ("reciprocal", "fmod"):  # on whole numbers, these are other functions
        recorder.reads_types = True
        op = op if type(number) is np.float64 else None
    if type(number) is np.bool_ and op in (ops.add, ops.maximum):
        op = instruction("or")
    if op is None:
        return _pinning(ufunc, use)(*args)
    if isinstance(op, Op):
        ours = recorder.track(op, args, number)
    else:
        with recorder.in_library():
            ours = op(*map(real, args))
    if name in ORDINARY_NUMBERS_ONLY:
        if isinstance(op, Op):  # the guard must see what native code will
            ours.number = op.forward(*map(as_float, args))
        if not recorder.expect(is_ordinary(args[0], 1e15) & is_ordinary(ours, 1e300)):
            return _pinning(ufunc, use)(*args)
    result = Tracked(recorder, recorder.slot(ours), number)
    return result if isinstance(op, Op) else _unsigned_zero(result)


def is_ordinary(x: Any, limit: float) -> Any:
    """The condition that a number is below a limit in size, and is not subnormal."""
    size = abs(real(x))
    return (size == 0.0) | ((size > 1e-300) & (size < limit))
