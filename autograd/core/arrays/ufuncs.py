"""What NumPy's and SciPy's ufuncs mean for one Value, by their names.

Only names are listed, so SciPy is never imported. A ufunc with no op of its own is made of others.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from autograd.core import ieee, ops
from autograd.core.ieee import Number, select
from autograd.core.operation import BUILT_IN, Op, data_of, negation
from autograd.core.ops import either


def _is_negative(x: Number) -> Number:
    """Whether the sign bit is set, as it is for −0.0."""
    number = data_of(x)
    return (number < 0.0) | (ops.div(1.0, number) < 0.0)


def _copysign(x: Number, y: Number) -> Number:
    return x * select(_is_negative(x) == _is_negative(y), 1.0, -1.0)


def _ceil(x: Number) -> Number:
    return -ops.floor(-x)


def _rint(x: Number) -> Number:
    """Round to the nearest whole number, and a half to the even one."""
    down = ops.floor(x)
    rest = data_of(x) - data_of(down)
    goes_up = (rest > 0.5) | ((rest == 0.5) & (ops.mod(data_of(down), 2.0) == 1.0))
    return either(goes_up, _ceil(x), down)


def _cube_root(x: Number) -> Number:
    """Rounding 1 / 3 costs the power two digits, and a step of Newton's method restores them."""
    size = abs(x)
    guess = ieee.pow(size, 1 / 3)
    root = guess + (ieee.div(size, guess * guess) - guess) / 3.0
    return select(root == root, select(x < 0.0, -root, root), x)  # 0 and inf are their own roots


_cbrt = Op(
    "cbrt",
    _cube_root,
    lambda x, out: (ieee.div(1 / 3, out * out),),
    rule="cube-root rule",
    formulas=("1 / (3 {out}²)",),
)


def _step(x: Number, below: Number, at: Number) -> Number:
    """A step function: `below` for a negative x, `at` for 0, and 1 for a positive x."""
    number = data_of(x)
    return either(
        number == 0.0, at, select(number < 0.0, below, select(number > 0.0, 1.0, math.nan))
    )


def _ignoring_nan(op: Callable[..., Number]) -> Callable[..., Number]:
    return lambda a, b: either(TESTS["isnan"](b), a, either(TESTS["isnan"](a), b, op(a, b)))


def _x_times(log: Callable[[Number], Number]) -> Callable[..., Number]:
    def function(x: Number, y: Number) -> Number:
        """x × log(y). It is 0 at x = 0, even where the logarithm is infinite or has no value."""
        logarithm = log(y)
        is_zero = (data_of(x) == 0.0) & (data_of(y) == data_of(y))
        product = x * either(is_zero & negation(TESTS["isfinite"](logarithm)), 0.0, logarithm)
        return product + select(is_zero, 0.0, -0.0)  # SciPy's zero is never −0.0

    return function


def _logit(p: Number) -> Number:
    """log(p / (1 − p)). Near a half it uses atanh, because the two logarithms would cancel."""
    is_central = abs(data_of(p) - 0.5) < 0.25
    return either(is_central, 2.0 * ops.atanh(2.0 * p - 1.0), ops.log(p) - ops.log1p(-p))


def _gamma(x: Number) -> Number:
    number = data_of(x)
    is_pole = (number < 0.0) & (ops.floor(number) == number)
    sign = select(_is_negative(x) & ((number == 0.0) | (ops.mod(number, 2.0) > 1.0)), -1.0, 1.0)
    return select(is_pole, math.nan, sign) * ops.exp(ops.lgamma(x))


def _radians(x: Number) -> Number:
    return x * (math.pi / 180)


def _degrees(x: Number) -> Number:
    return x * (180 / math.pi)


# Conditions. They read only the data.
TESTS: dict[str, Callable[..., Number]] = {
    "isnan": lambda x: data_of(x) != data_of(x),
    "isinf": lambda x: abs(data_of(x)) == math.inf,
    "isfinite": lambda x: abs(data_of(x)) < math.inf,
    "signbit": _is_negative,
    "logical_not": lambda x: x == 0.0,
    "logical_and": lambda a, b: (a != 0.0) & (b != 0.0),
    "logical_or": lambda a, b: (a != 0.0) | (b != 0.0),
    "logical_xor": lambda a, b: (a != 0.0) != (b != 0.0),
}

# On a plain array of objects, NumPy calls each item's method of the ufunc's name.
METHODS: dict[str, Callable[..., Number]] = {
    **{name: op for name, op in BUILT_IN.items() if op.arity == 1},
    **{ieee.numpy_name(name): op for name, op in BUILT_IN.items() if op.arity == 1},
    "absolute": ops.abs,
    "arctan2": ops.atan2,
    "cbrt": _cbrt,
    "clip": ops.clip,
    "deg2rad": _radians,
    "degrees": _degrees,
    "exp2": lambda x: ops.pow(2.0, x),
    "expit": ops.sigmoid,
    "fabs": ops.abs,
    "fmod": lambda a, b: ops.mod(a, _copysign(b, a)),
    "hypot": ops.hypot,
    "negative": ops.neg,
    "rad2deg": _degrees,
    "radians": _radians,
    "rint": _rint,
}

UFUNCS: dict[str, Callable[..., Number]] = {
    **BUILT_IN,
    **METHODS,
    "ceil": _ceil,
    "conjugate": operator.pos,
    "copysign": _copysign,
    "divide": ops.div,
    "divmod": lambda a, b: (ops.floordiv(a, b), ops.mod(a, b)),
    "float_power": ops.pow,
    "floor_divide": ops.floordiv,
    "fmax": _ignoring_nan(ops.maximum),
    "fmin": _ignoring_nan(ops.minimum),
    "heaviside": lambda x, at_zero: _step(x, 0.0, at_zero),
    "logaddexp2": lambda a, b: ops.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "multiply": ops.mul,
    "positive": operator.pos,
    "power": ops.pow,
    "reciprocal": lambda x: ops.div(1.0, x),
    "remainder": ops.mod,
    "sign": lambda x: _step(x, -1.0, 0.0),
    "square": lambda x: x * x,
    "subtract": ops.sub,
    "trunc": lambda x: either(data_of(x) < 0.0, _ceil(x), ops.floor(x)),
    # SciPy's
    "betaln": ops.betaln,
    "exp10": lambda x: ops.pow(10.0, x),
    "gamma": _gamma,
    "gammaln": ops.lgamma,
    "log_expit": lambda x: -ops.softplus(-x),
    "loggamma": lambda x: either(data_of(x) < 0.0, math.nan, ops.lgamma(x)),
    "logit": _logit,
    "ndtr": lambda x: 0.5 * ops.erfc(x * -math.sqrt(0.5)),
    "psi": ops.digamma,
    "xlog1py": _x_times(ops.log1p),
    "xlogy": _x_times(ops.log),
}
