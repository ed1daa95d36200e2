"""Arithmetic on a float, or on the compiler's symbol for one.

Python raises on `1 / 0` and `math.log(-1)`, and turns `(-8) ** 0.5` complex. These functions give
IEEE's inf and nan instead. Handed a symbol, they write down the instruction rather than run it, so
every formula that is written with them also compiles.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

# A float, a symbol or (in a derivative rule) a Value: one formula serves all three.
Number: TypeAlias = Any


class Scalar:
    """A number of this library's own: a Value, or a Symbolic."""

    __slots__ = ()

    def as_int(self) -> Number:
        """`int` of it, in a form that compiles."""
        raise NotImplementedError


class Symbolic(Scalar):
    """A number whose arithmetic is written down: a symbol, or a number in a recorded run."""

    __slots__ = ()

    def emit(self, instruction: str, *args: Number) -> Number:
        """Write down one machine instruction, and return its result."""
        raise NotImplementedError

    def apply(self, op: Any, args: Sequence[Number]) -> Number:
        """An op's result for arguments that include this one, and no Value."""
        return op.forward(*map(real, args))

    def as_type(self, kind: Callable[[Any], Any]) -> Number:
        """The same number as another type."""
        return self

    def as_real(self) -> Number:
        """Itself, as a float would be."""
        return self

    def as_float(self) -> float:
        """The number that it has now."""
        raise TypeError("a symbol has no number")

    def as_array(self, array: Any) -> Any:
        """What stands for a ScalarArray that holds this number and no Value."""
        return array

    def as_parent(self) -> Any:
        """Itself as an argument of an op that makes a Value."""
        return self.as_float()


def real(x: object) -> Number:
    """Convert any real number to a float. A symbol passes; anything else is a TypeError."""
    if type(x) is float:
        return x
    if isinstance(x, Symbolic):
        return x.as_real()
    if isinstance(x, (int, float, np.bool_, numbers.Real)) or (
        isinstance(x, numbers.Number) and not isinstance(x, numbers.Complex)  # Decimal
    ):
        try:
            return float(x)  # type: ignore[arg-type]
        except OverflowError:
            return math.inf if x > 0 else -math.inf  # type: ignore[operator]
    if isinstance(x, np.ndarray):
        if x.shape:  # as on the way to `value * array`, where a repr would take most of the time
            raise TypeError(f"expected a real number, got an array of shape {x.shape}")
        return real(x[()])
    raise TypeError(f"expected a real number, got {type(x).__name__}: {x!r:.60}")


def as_float(x: object) -> float:
    """`real`, for storing: the result is always a float."""
    if type(x) is float:
        return x
    number = real(x)
    return number if type(number) is float else number.as_float()


def select(condition: Number, if_true: Number, if_false: Number) -> Number:
    """`if_true if condition else if_false`, in a form that compiles."""
    if condition is True:
        return if_true
    if condition is False:
        return if_false
    if isinstance(condition, Symbolic):
        return condition.emit("select", condition, if_true, if_false)
    return if_true if condition else if_false


def branch(
    condition: Number, if_true: Callable[[], Number], if_false: Callable[[], Number]
) -> Number:
    """`select` between two long formulas. On floats, only the chosen one is worked out."""
    if isinstance(condition, Symbolic):
        return select(condition, if_true(), if_false())
    return if_true() if condition else if_false()


def _without_raising(exact: Callable[..., Any], *args: float) -> float:
    with np.errstate(all="ignore"):
        return float(exact(*args))


def div(a: Number, b: Number) -> Number:
    """`a / b`, which Python refuses for two floats when `b` is zero."""
    try:
        return a / b
    except ZeroDivisionError:
        return _without_raising(np.divide, a, b)


def numpy_name(name: str) -> str:
    """NumPy writes `arcsin` for `asin`, and so on."""
    return "arc" + name[1:] if name.startswith(("asin", "acos", "atan")) else name


def _unary(name: str, quick: Callable[[float], float]) -> Callable[[Number], Number]:
    """The C library's function of this name. Where `quick` raises, NumPy's gives the answer."""

    def function(x: Number) -> Number:
        if type(x) is not float:
            return x.emit(name, x)
        try:
            return quick(x)
        except (ArithmeticError, ValueError):
            return _without_raising(getattr(np, numpy_name(name)), x)

    return function


def _binary(
    name: str, quick: Callable[[float, float], float], exact: Callable[..., Any]
) -> Callable[[Number, Number], Number]:
    def function(a: Number, b: Number) -> Number:
        if type(a) is not float:
            return a.emit(name, a, b)
        if type(b) is not float:
            return b.emit(name, a, b)
        try:
            return quick(a, b)
        except (ArithmeticError, ValueError):
            return _without_raising(exact, a, b)

    return function


exp = _unary("exp", math.exp)
expm1 = _unary("expm1", math.expm1)
log = _unary("log", math.log)
log1p = _unary("log1p", math.log1p)
log2 = _unary("log2", math.log2)
log10 = _unary("log10", math.log10)
sqrt = _unary("sqrt", math.sqrt)
sin = _unary("sin", math.sin)
cos = _unary("cos", math.cos)
tan = _unary("tan", math.tan)
asin = _unary("asin", math.asin)
acos = _unary("acos", math.acos)
atan = _unary("atan", math.atan)
sinh = _unary("sinh", math.sinh)
cosh = _unary("cosh", math.cosh)
tanh = _unary("tanh", math.tanh)
asinh = _unary("asinh", math.asinh)
acosh = _unary("acosh", math.acosh)
atanh = _unary("atanh", math.atanh)
erf = _unary("erf", math.erf)
erfc = _unary("erfc", math.erfc)
floor = _unary("floor", lambda x: math.copysign(math.floor(x), x))
pow = _binary("pow", math.pow, np.power)
atan2 = _binary("atan2", math.atan2, np.arctan2)
hypot = _binary("hypot", math.hypot, np.hypot)
fmod = _binary("fmod", math.fmod, np.fmod)
