"""The operations, one record each: name, forward formula, partial derivatives, teaching words.

A forward formula sees only data, so it is written with `ieee`. A derivative formula is written
with the ops themselves: given Values, it builds a graph that can be differentiated again.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from autograd import ieee
from autograd.ieee import Number, select
from autograd.ieee import div as _over
from autograd.operation import BUILT_IN, Differentiable, Op, data_of, gate, negation


def _declare(
    name: str,
    forward: Callable[..., Number],
    partials: Callable[..., Sequence[Number]],
    rule: str,
    *formulas: str,
    symbol: str = "",
) -> Op:
    op = Op(name, forward, partials, symbol=symbol, rule=rule, formulas=formulas)
    op.arity = len(formulas)
    BUILT_IN[name] = op
    return op


def either(condition: Number, a: Number, b: Number) -> Number:
    """`where` inside a derivative rule: it makes a node only if the choice must be recorded."""
    is_known = not isinstance(condition, ieee.Symbolic)
    if is_known or not (isinstance(a, Differentiable) or isinstance(b, Differentiable)):
        return select(condition, a, b)
    return choose(condition, a, b)


# fmt: off

# Arithmetic

add = _declare("add", operator.add, lambda a, b, out: (1.0, 1.0),
               "gradient distributor", "1", "1", symbol="+")
sub = _declare("sub", operator.sub, lambda a, b, out: (1.0, -1.0),
               "gradient distributor, with a sign flip", "1", "−1", symbol="−")
mul = _declare("mul", operator.mul, lambda a, b, out: (b, a),
               "swap multiplier", "{1}", "{0}", symbol="×")
# -out / b, since b * b in -a / (b * b) overflows long before the answer does.
div = _declare("div", ieee.div, lambda a, b, out: (_over(1.0, b), _over(-out, b)),
               "quotient rule", "1 / {1}", "−{out} / {1}", symbol="÷")
neg = _declare("neg", operator.neg, lambda x, out: (-1.0,),
               "sign flip", "−1", symbol="−")
sqrt = _declare("sqrt", ieee.sqrt, lambda x, out: (_over(0.5, out),),
                "square-root rule", "1 / (2 {out})", symbol="√")


def _power_rule(a: Number, b: Number, out: Number) -> Number:
    if type(b) is float and not -1.0 < b < 1.0:
        return b * a if b == 2.0 else b * pow(a, b - 1.0)
    if type(b) is float and b == 0.0:
        return 0.0
    base, exponent = data_of(a), data_of(b)
    # x**0 is flat even at 0, where the formula says 0 * inf.
    flat = (exponent == 0.0) & negation(operator.abs(base) >= 1e-308)
    lowered = pow(a, either(flat, 0.0, b - 1.0))
    # Near 0, a**(b - 1) can overflow where a small b would have brought it back into range.
    too_soon = (data_of(lowered) == math.inf) & (base > 0.0) & (exponent < 1.0)
    return either(too_soon, _over(b * out, a), b * lowered)


def _exponential_rule(a: Number, b: Number, out: Number) -> Number:
    # 0**b is flat too, where the formula says 0 * -inf.
    return out * log(either((a == 0.0) & (b >= 0.0), 1.0, a))


pow = _declare("pow", ieee.pow,
               lambda a, b, out: (_power_rule(a, b, out), _exponential_rule(a, b, out)),
               "power rule", "{1} · {0}^({1} − 1)", "{out} · ln({0})", symbol="^")
# The usual x**2: no gradient goes to a constant, so its logarithm is not worth working out.
pow_by_constant = Op("pow", ieee.pow, lambda a, b, out: (_power_rule(a, b, out), None),
                     symbol=pow.symbol, rule=pow.rule, formulas=pow.formulas, arity=2)

# Exponentials and logarithms

exp = _declare("exp", ieee.exp, lambda x, out: (out,),
               "exp is its own derivative", "{out}")
# Not out + 1, which cancels to 0 below x = -37.
expm1 = _declare("expm1", ieee.expm1, lambda x, out: (exp(x),),
                 "exp is its own derivative", "exp({0})")
log = _declare("log", ieee.log, lambda x, out: (_over(1.0, x),),
               "log's 1 / x", "1 / {0}")
log1p = _declare("log1p", ieee.log1p, lambda x, out: (_over(1.0, 1.0 + x),),
                 "log's 1 / x", "1 / (1 + {0})")
erf = _declare("erf", ieee.erf, lambda x, out: (2 / math.sqrt(math.pi) * exp(-(x * x)),),
               "erf's bell curve", "2 / √π · exp(−{0}²)")

# Trigonometry

sin = _declare("sin", ieee.sin, lambda x, out: (cos(x),),
               "sine turns into cosine", "cos({0})")
cos: Op = _declare("cos", ieee.cos, lambda x, out: (-sin(x),),
                   "cosine turns into minus sine", "−sin({0})")
tan = _declare("tan", ieee.tan, lambda x, out: (1.0 + out * out,),
               "tan's 1 + t²", "1 + {out}²")


def _one_over_one_plus_square(x: Number) -> Number:
    shrink = select(operator.abs(x) > 1e150, 2.0**-100, 1.0)  # or x * x overflows too soon
    return shrink * shrink / (shrink * shrink + (shrink * x) * (shrink * x))


# An op of its own, since the quotient rule would go through 1 / x**4 on its way to 1 / x**3.
_atan_slope = Op("atan'", _one_over_one_plus_square, lambda x, out: (-2.0 * (x * out) * out,))
atan = _declare("atan", ieee.atan, lambda x, out: (_atan_slope(x),),
                "atan's 1 / (1 + x²)", "1 / (1 + {0}²)")
_hypot = Op("hypot", ieee.hypot, lambda a, b, out: (_over(a, out), _over(b, out)), arity=2)


def _angle_rule(y: Number, x: Number, out: Number) -> tuple[Number, Number]:
    radius = _hypot(y, x)  # x*x + y*y overflows at 1e154 and underflows at 1e-162
    return _over(_over(x, radius), radius), _over(_over(-y, radius), radius)


atan2 = _declare("atan2", ieee.atan2, _angle_rule,
                 "angle rule", "{1} / ({0}² + {1}²)", "−{0} / ({0}² + {1}²)")

# Smooth activations


def _sigmoid(x: Number) -> Number:
    small = ieee.exp(-operator.abs(x))  # never overflows
    return select(x >= 0.0, 1.0, small) / (1.0 + small)


def _bell(x: Number) -> Number:
    """s * (1 - s) for s = sigmoid(x). Written that way, it cancels to 0 beyond x = 37."""
    small = ieee.exp(-operator.abs(x))
    return small / ((1.0 + small) * (1.0 + small))


# The slopes are ops of their own, so that higher derivatives never meet the kink of the abs.
_sigmoid_slope = Op("sigmoid'", _bell, lambda x, out: (-tanh(0.5 * x) * out,))
_tanh_slope = Op("tanh'", lambda x: 4.0 * _bell(2.0 * x), lambda x, out: (-2.0 * tanh(x) * out,))

sigmoid = _declare("sigmoid", _sigmoid, lambda x, out: (_sigmoid_slope(x),),
                   "sigmoid's s(1 − s)", "{out} (1 − {out})")
tanh: Op = _declare("tanh", ieee.tanh, lambda x, out: (_tanh_slope(x),),
                    "tanh's 1 − t²", "1 − {out}²")
softplus = _declare("softplus", lambda x: _relu(x) + ieee.log1p(ieee.exp(-operator.abs(x))),
                    lambda x, out: (sigmoid(x),),
                    "softplus turns into sigmoid", "sigmoid({0})")

# Kinks and gates. A nan fails every comparison, and each test is turned so that it gets through.


def _relu(x: Number) -> Number:
    return select(x <= 0.0, 0.0, x)


def _larger(a: Number, b: Number) -> Number:
    return select((a >= b) | (a != a), a, b)


def _sign(x: Number) -> Number:
    return select(x > 0.0, 1.0, select(x < 0.0, -1.0, select(x == 0.0, 0.0, math.nan)))


def _route(a_loses: Number, b_loses: Number, tied: Number) -> tuple[Number, Number]:
    share = select(tied, 0.5, 1.0)
    return gate(negation(a_loses), share), gate(negation(b_loses), share)


abs = _declare("abs", operator.abs, lambda x, out: (_sign(x),),
               "abs passes on the sign", "sign({0})")
relu = _declare("relu", _relu, lambda x, out: (gate(negation(x <= 0.0)),),
                "ReLU gate", "[{0} > 0]", symbol="ReLU")
maximum = _declare("maximum", _larger,
                   lambda a, b, out: _route(a < b, b < a, data_of(a) == data_of(b)),
                   "max router", "[{0} is larger]", "[{1} is larger]", symbol="max")
minimum = _declare("minimum", lambda a, b: select((a <= b) | (a != a), a, b),
                   lambda a, b, out: _route(a > b, b > a, data_of(a) == data_of(b)),
                   "min router", "[{0} is smaller]", "[{1} is smaller]", symbol="min")
choose = Op("where", lambda condition, a, b: select(condition != 0.0, a, b),
            lambda condition, a, b, out: (None, gate(condition != 0.0), gate(condition == 0.0)),
            rule="where's switch", formulas=("0", "[chosen]", "[chosen]"), arity=3)

# fmt: on

# Any number of arguments. `autograd.functions` has the forms that take lists.


def _dot(*args: Number) -> Number:
    n = len(args) // 2
    return sum(map(operator.mul, args[:n], args[n : 2 * n]), args[-1] if len(args) % 2 else 0.0)


def _dot_partials(*args_and_out: Number) -> tuple[Number, ...]:
    n, has_bias = divmod(len(args_and_out) - 1, 2)
    return args_and_out[n : 2 * n] + args_and_out[:n] + (1.0,) * has_bias


# Its arguments are the weights, then the inputs, then the bias if there is one.
sum_of_products = Op("dot", _dot, _dot_partials, symbol="Σ", rule=mul.rule, arity=None)


def split_logsumexp(xs: Sequence[Number]) -> tuple[Number, Number]:
    """logsumexp of data as two terms: the largest entry, and what the others add to it."""
    peak = reduce(_larger, xs)
    # One peak's 1 stays out of the sum, so that log1p keeps the digits of the rest.
    rest = sum(select(x == peak, 0.0, ieee.exp(x - peak)) for x in xs)
    return peak, ieee.log1p(rest + (sum(select(x == peak, 1.0, 0.0) for x in xs) - 1.0))


# Subtracts the largest logit. One of +inf is certain, where inf - inf would be nan.
less_peak = Op(
    "sub",
    lambda x, peak: select(x == math.inf, 0.0, x - peak),
    sub.partials,
    symbol=sub.symbol,
    rule=sub.rule,
    formulas=sub.formulas,
    arity=2,
)


def softmax_terms(xs: Sequence[Number]) -> tuple[list[Number], Number]:
    """Softmax's numerators and their sum. The shift by the peak cancels, so it is a constant."""
    peak = reduce(_larger, map(data_of, xs))
    terms = [exp(less_peak(x, peak)) for x in xs]
    return terms, reduce(operator.add, terms)


def _softmax(*xs_and_out: Number) -> list[Number]:
    xs = xs_and_out[:-1]
    is_differentiated = isinstance(xs_and_out[-1], Differentiable)
    terms, total = softmax_terms(_below_peak(xs) if is_differentiated else xs)
    return [_over(term, total) for term in terms]


def _below_peak(xs: Sequence[Number]) -> list[Number]:
    """Each entry less the largest, whose own becomes a constant 0.

    Differentiating that entry's share `p` would give `p - p * p`, which cancels as `p` nears 1.
    """
    peak = reduce(lambda a, b: either(data_of(a) >= data_of(b), a, b), xs)
    shifted, found = [], False
    for x in xs:
        is_peak = data_of(x) == data_of(peak)
        shifted.append(either(is_peak & negation(found), 0.0, x - peak))
        found = is_peak | found
    return shifted


log_sum_exp = Op(
    "logsumexp",
    lambda *xs: operator.add(*split_logsumexp(xs)),
    _softmax,
    rule="logsumexp turns into softmax",
    formulas=("exp({arg} − {out})",),
    arity=None,
)


def _pick(index: Number, *xs: Number) -> Any:
    # Adding -0.0 changes no number, not even the sign of a zero.
    return reduce(operator.add, (select(index == i, x, -0.0) for i, x in enumerate(xs)))


pick = Op(
    "take",
    _pick,
    lambda index, *xs_and_out: [None, *(gate(index == i) for i in range(len(xs_and_out) - 1))],
    arity=None,
)
