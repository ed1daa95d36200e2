"""The operations, one record each: name, forward formula, partial derivatives, teaching words.

A forward formula sees only data, so it is written with `ieee`. A derivative formula is written
with the ops themselves: given Values, it builds a graph that can be differentiated again.
"""

from __future__ import annotations

import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

from autograd.core import ieee
from autograd.core.ieee import Number, select
from autograd.core.ieee import div as _over
from autograd.core.operation import BUILT_IN, Differentiable, Op, data_of, gate, negation
from autograd.core.special import beta, gamma, normal


def _declare(
    name: str,
    doc: str,
    forward: Callable[..., Number],
    partials: Callable[..., Sequence[Number]],
    rule: str,
    *formulas: str,
    symbol: str = "",
) -> Op:
    op = Op(name, forward, partials, symbol=symbol, rule=rule, formulas=formulas)
    op.arity, op.__doc__ = len(formulas), doc
    BUILT_IN[name] = op
    return op


def either(condition: Number, a: Number, b: Number) -> Number:
    """`where` inside a derivative rule: it makes a node only if the choice must be recorded."""
    is_known = not isinstance(condition, ieee.Symbolic)
    if is_known or not (isinstance(a, Differentiable) or isinstance(b, Differentiable)):
        return select(condition, a, b)
    return choose(condition, a, b)


def _finite(x: Number) -> Number:
    """x, or 0 in place of an infinity. It is for a product whose other factor falls to 0 faster."""
    return either(operator.abs(data_of(x)) == math.inf, 0.0, x)


# fmt: off

# Arithmetic

add = _declare("add", "a + b.",
               operator.add, lambda a, b, out: (1.0, 1.0),
               "gradient distributor", "1", "1", symbol="+")
sub = _declare("sub", "a − b.",
               operator.sub, lambda a, b, out: (1.0, -1.0),
               "gradient distributor, with a sign flip", "1", "−1", symbol="−")
mul = _declare("mul", "a × b.",
               operator.mul, lambda a, b, out: (b, a),
               "swap multiplier", "{1}", "{0}", symbol="×")
# The slope by b is -out / b, since b * b in -a / (b * b) overflows long before the answer does.
div = _declare("div", "a / b. Dividing by zero gives inf or nan.",
               ieee.div, lambda a, b, out: (_over(1.0, b), _over(-out, b)),
               "quotient rule", "1 / {1}", "−{out} / {1}", symbol="÷")
neg = _declare("neg", "−x.",
               operator.neg, lambda x, out: (-1.0,),
               "sign flip", "−1", symbol="−")
sqrt = _declare("sqrt", "The square root, which is nan below 0.",
                ieee.sqrt, lambda x, out: (_over(0.5, out),),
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
    overflows = (data_of(lowered) == math.inf) & (base > 0.0) & (exponent < 1.0)
    return either(overflows, _over(b * out, a), b * lowered)


def _exponential_rule(a: Number, b: Number, out: Number) -> Number:
    # 0**b is flat too, where the formula says 0 * -inf.
    return out * log(either((a == 0.0) & (b >= 0.0), 1.0, a))


pow = _declare("pow", "a to the power b. A fractional power of a negative number is nan.",
               ieee.pow,
               lambda a, b, out: (_power_rule(a, b, out), _exponential_rule(a, b, out)),
               "power rule", "{1} · {0}^({1} − 1)", "{out} · ln({0})", symbol="^")
# The usual x**2: no gradient goes to a constant, so its logarithm is not worth working out.
pow_by_constant = Op("pow", ieee.pow, lambda a, b, out: (_power_rule(a, b, out), None),
                     symbol=pow.symbol, rule=pow.rule, formulas=pow.formulas, arity=2)


def _divide_whole(a: Number, b: Number) -> tuple[Number, Number]:
    """`divmod`. It starts from the exact remainder, since a / b may round up to a whole number."""
    rest = ieee.fmod(a, b)
    wraps = ((rest < 0.0) & (b > 0.0)) | ((rest > 0.0) & (b < 0.0))
    nearly = _over(a - rest, b) - select(wraps, 1.0, 0.0)
    whole = ieee.floor(nearly)
    whole = select(nearly == 0.0, 0.0 * _over(a, b), whole + select(nearly - whole > 0.5, 1.0, 0.0))
    rest = select(rest == 0.0, select(b < 0.0, -0.0, 0.0), select(wraps, rest + b, rest))
    return select(b == 0.0, _over(a, b), whole), rest


# A staircase is flat whatever comes before or after it, so its edges are cut.
floor = _declare("floor", "The largest whole number that is not above x. Its gradient is 0.",
                 ieee.floor, lambda x, out: (None,),
                 "a staircase is flat", "0")
floordiv = _declare("floordiv", "a // b: the quotient, rounded down.",
                    lambda a, b: _divide_whole(a, b)[0], lambda a, b, out: (None, None),
                    "a staircase is flat", "0", "0", symbol="//")
mod = _declare("mod", "a % b: the remainder, which has the sign of b.",
               lambda a, b: _divide_whole(a, b)[1], lambda a, b, out: (1.0, -floordiv(a, b)),
               "remainder rule", "1", "−floor({0} / {1})", symbol="%")

# Exponentials and logarithms

exp = _declare("exp", "e to the power x.",
               ieee.exp, lambda x, out: (out,),
               "exp is its own derivative", "{out}")
# The slope is exp(x) and not out + 1, which cancels to 0 below x = -37.
expm1 = _declare("expm1", "exp(x) − 1, with all its digits near 0.",
                 ieee.expm1, lambda x, out: (exp(x),),
                 "exp is its own derivative", "exp({0})")
log = _declare("log", "The natural logarithm.",
               ieee.log, lambda x, out: (_over(1.0, x),),
               "log's 1 / x", "1 / {0}")
log1p = _declare("log1p", "log(1 + x), with all its digits near 0.",
                 ieee.log1p, lambda x, out: (_over(1.0, 1.0 + x),),
                 "log's 1 / x", "1 / (1 + {0})")
log2 = _declare("log2", "The logarithm to base 2.",
                ieee.log2, lambda x, out: (_over(1 / math.log(2), x),),
                "log's 1 / x, scaled", "1 / ({0} · ln(2))")
log10 = _declare("log10", "The logarithm to base 10.",
                 ieee.log10, lambda x, out: (_over(1 / math.log(10), x),),
                 "log's 1 / x, scaled", "1 / ({0} · ln(10))")


def _lead(a: Number, b: Number) -> Number:
    """a − b, except that two equal infinities give 0 and not nan."""
    return either((data_of(a) == data_of(b)) & (operator.abs(data_of(a)) == math.inf), 0.0, a - b)


logaddexp = _declare("logaddexp", "log(exp(a) + exp(b)), which never overflows.",
                     lambda a, b: _larger(a, b) + ieee.log1p(ieee.exp(-operator.abs(_lead(a, b)))),
                     lambda a, b, out: (sigmoid(_lead(a, b)), sigmoid(_lead(b, a))),
                     "each term's share", "sigmoid({0} − {1})", "sigmoid({1} − {0})")

# Trigonometry

sin = _declare("sin", "The sine of an angle in radians.",
               ieee.sin, lambda x, out: (cos(x),),
               "sine turns into cosine", "cos({0})")
cos: Op = _declare("cos", "The cosine of an angle in radians.",
                   ieee.cos, lambda x, out: (-sin(x),),
                   "cosine turns into minus sine", "−sin({0})")
tan = _declare("tan", "The tangent of an angle in radians.",
               ieee.tan, lambda x, out: (1.0 + out * out,),
               "tan's 1 + t²", "1 + {out}²")
# 1 - x * x cancels near 1, and the derivative of (1 - x) * (1 + x) cancels near 0. As an op of its
# own, a slope can have the best formula for each.
_asin_slope = Op("asin'", lambda x: _over(1.0, ieee.sqrt((1.0 - x) * (1.0 + x))),
                 lambda x, out: (x * out * out * out,))
asin = _declare("asin", "The inverse sine, from −π/2 to π/2.",
                ieee.asin, lambda x, out: (_asin_slope(x),),
                "asin's 1 / √(1 − x²)", "1 / √(1 − {0}²)")
acos = _declare("acos", "The inverse cosine, from 0 to π.",
                ieee.acos, lambda x, out: (-_asin_slope(x),),
                "acos's −1 / √(1 − x²)", "−1 / √(1 − {0}²)")


def _one_over_one_plus_square(x: Number) -> Number:
    shrink = select(operator.abs(x) > 1e150, 2.0**-100, 1.0)  # so that x * x cannot overflow
    return shrink * shrink / (shrink * shrink + (shrink * x) * (shrink * x))


# The slope is an op, since the quotient rule would go through 1 / x**4 on its way to 1 / x**3.
_atan_slope = Op("atan'", _one_over_one_plus_square,
                 lambda x, out: (-2.0 * (_finite(x) * out) * out,))
atan = _declare("atan", "The inverse tangent, from −π/2 to π/2.",
                ieee.atan, lambda x, out: (_atan_slope(x),),
                "atan's 1 / (1 + x²)", "1 / (1 + {0}²)")


def _side_over_hypotenuse(a: Number, b: Number) -> Number:
    size = operator.abs(a) + operator.abs(b)
    # Scaling both sides keeps the hypotenuse from overflowing or losing digits.
    scale = select(size > 1e300, 0.25, select(size < 1e-300, 2.0**100, 1.0))
    return select(size == 0.0, 0.0, _over(scale * a, ieee.hypot(scale * a, scale * b)))


def _cosine_rule(a: Number, b: Number, out: Number) -> tuple[Number, Number]:
    sine = _cosine(b, a)  # the quotient rule would give 1 - out * out for its square
    turn = _over(sine, hypot(a, b))
    return sine * turn, -out * turn


_cosine = Op("hypot'", _side_over_hypotenuse, _cosine_rule, arity=2)
hypot = _declare("hypot", "√(a² + b²), with no overflow on the way. Its gradient at (0, 0) is 0.",
                 ieee.hypot, lambda a, b, out: (_cosine(a, b), _cosine(b, a)),
                 "side over hypotenuse", "{0} / {out}", "{1} / {out}")


def _angle_rule(y: Number, x: Number, out: Number) -> tuple[Number, Number]:
    radius = hypot(y, x)  # x*x + y*y overflows at 1e154 and underflows at 1e-162
    return _over(_over(x, radius), radius), _over(_over(-y, radius), radius)


atan2 = _declare("atan2", "atan2(y, x): the angle of the point (x, y), from −π to π.",
                 ieee.atan2, _angle_rule,
                 "angle rule", "{1} / ({0}² + {1}²)", "−{0} / ({0}² + {1}²)")

# Hyperbolic functions. tanh is among the activations.

sinh = _declare("sinh", "The hyperbolic sine.",
                ieee.sinh, lambda x, out: (cosh(x),),
                "sinh turns into cosh", "cosh({0})")
cosh: Op = _declare("cosh", "The hyperbolic cosine.",
                    ieee.cosh, lambda x, out: (sinh(x),),
                    "cosh turns into sinh", "sinh({0})")
_asinh_slope = Op("asinh'", lambda x: 1.0 / ieee.hypot(x, 1.0),
                  lambda x, out: (-(x * out) * out * out,))
_acosh_slope = Op("acosh'", lambda x: _over(1.0, ieee.sqrt(x - 1.0) * ieee.sqrt(x + 1.0)),
                  _asinh_slope.partials)
_atanh_slope = Op("atanh'", lambda x: _over(1.0, (1.0 - x) * (1.0 + x)),
                  lambda x, out: (2.0 * x * out * out,))
asinh = _declare("asinh", "The inverse hyperbolic sine.",
                 ieee.asinh, lambda x, out: (_asinh_slope(x),),
                 "asinh's 1 / √(x² + 1)", "1 / √({0}² + 1)")
acosh = _declare("acosh", "The inverse hyperbolic cosine, which is nan below 1.",
                 ieee.acosh, lambda x, out: (_acosh_slope(x),),
                 "acosh's 1 / √(x² − 1)", "1 / √({0}² − 1)")
atanh = _declare("atanh", "The inverse hyperbolic tangent, which is nan outside −1 to 1.",
                 ieee.atanh, lambda x, out: (_atanh_slope(x),),
                 "atanh's 1 / (1 − x²)", "1 / (1 − {0}²)")

# Special functions

_erf_slope = Op("erf'", lambda x: 2 / math.sqrt(math.pi) * ieee.exp(-(x * x)),
                lambda x, out: (-2.0 * (_finite(x) * out),))
erf = _declare("erf", "The error function.",
               ieee.erf, lambda x, out: (_erf_slope(x),),
               "erf's bell curve", "2 / √π · exp(−{0}²)")
erfc = _declare("erfc", "1 − erf(x), with all its digits for large x.",
                ieee.erfc, lambda x, out: (-_erf_slope(x),),
                "erf's bell curve, with a sign flip", "−2 / √π · exp(−{0}²)")


@cache
def _remainder(k: int) -> Op:
    return Op(f"log_ndtr's r{k}", partial(normal.remainder, k),
              lambda x, out: (out * (_remainder(k + 1)(x) - out),))


@cache
def _polygamma(n: int) -> Op:
    return Op(f"polygamma{n}", partial(gamma.polygamma, n), lambda x, out: (_polygamma(n + 1)(x),))


@cache
def _polygamma_drop(n: int) -> Op:
    return Op(f"polygamma{n} drop", partial(beta.polygamma_drop, n),
              lambda x, step, out: (_polygamma_drop(n + 1)(x, step), -_polygamma(n + 1)(x + step)),
              arity=2)


betaln = Op("betaln", beta.betaln,
            lambda a, b, out: (_polygamma_drop(0)(a, b), _polygamma_drop(0)(b, a)),
            rule="betaln turns into digammas", arity=2,
            formulas=("digamma({0}) − digamma({0} + {1})", "digamma({1}) − digamma({0} + {1})"))
_hazard = Op("log_ndtr'", normal.hazard, lambda x, out: (-out * _finite(_remainder(1)(x)),))
log_ndtr = _declare("log_ndtr", "The log of the normal distribution function, in both tails.",
                    normal.log_ndtr, lambda x, out: (_hazard(x),),
                    "density over distribution function", "φ({0}) / Φ({0})")
lgamma = _declare("lgamma", "log |Γ(x)|, so that lgamma(n + 1) is the log of n factorial.",
                  gamma.lgamma, lambda x, out: (digamma(x),),
                  "lgamma turns into digamma", "digamma({0})")
digamma: Op = _declare("digamma", "The derivative of lgamma.",
                       _polygamma(0).forward, _polygamma(0).partials,
                       "digamma turns into trigamma", "trigamma({0})")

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

sigmoid: Op = _declare("sigmoid", "1 / (1 + exp(−x)).",
                       _sigmoid, lambda x, out: (_sigmoid_slope(x),),
                       "sigmoid's s(1 − s)", "{out} (1 − {out})")
tanh: Op = _declare("tanh", "The hyperbolic tangent.",
                    ieee.tanh, lambda x, out: (_tanh_slope(x),),
                    "tanh's 1 − t²", "1 − {out}²")
softplus = _declare("softplus", "log(1 + exp(x)), which never overflows.",
                    lambda x: _relu(x) + ieee.log1p(ieee.exp(-operator.abs(x))),
                    lambda x, out: (sigmoid(x),),
                    "softplus turns into sigmoid", "sigmoid({0})")
silu = _declare("silu", "x × sigmoid(x), which is also called swish.",
                lambda x: select(x == -math.inf, 0.0, x * _sigmoid(x)),
                lambda x, out: (sigmoid(x) + _finite(x) * _sigmoid_slope(x),),
                "SiLU's s + x s(1 − s)", "sigmoid({0}) · (1 + {0} · sigmoid(−{0}))")
_ROOT_HALF = math.sqrt(0.5)
gelu = _declare("gelu", "x × Φ(x), where Φ is the normal distribution function.",
                lambda x: select(x == -math.inf, 0.0, x * (0.5 * ieee.erfc(-_ROOT_HALF * x))),
                lambda x, out: (0.5 * (erfc(-_ROOT_HALF * x)
                                       + _ROOT_HALF * _finite(x) * _erf_slope(_ROOT_HALF * x)),),
                "GELU's Φ + x φ", "Φ({0}) + {0} · φ({0})")
elu = _declare("elu", "x if it is positive, and otherwise exp(x) − 1.",
               lambda x: select(x > 0.0, x, ieee.expm1(x)),
               lambda x, out: (exp(either(x > 0.0, 0.0, x)),),
               "ELU's 1, or exp below 0", "exp(min({0}, 0))")

# Kinks and gates. A nan fails every comparison, so each test is written to let a nan through.


def _relu(x: Number) -> Number:
    return select(x <= 0.0, 0.0, x)


def _larger(a: Number, b: Number) -> Number:
    return select((a >= b) | (a != a), a, b)


def _sign(x: Number) -> Number:
    return select(x > 0.0, 1.0, select(x < 0.0, -1.0, select(x == 0.0, 0.0, math.nan)))


def _route(a_loses: Number, b_loses: Number, tied: Number) -> tuple[Number, Number]:
    share = select(tied, 0.5, 1.0)
    return gate(negation(a_loses), share), gate(negation(b_loses), share)


abs = _declare("abs", "The absolute value. Its gradient at 0 is 0.",
               operator.abs, lambda x, out: (_sign(x),),
               "abs passes on the sign", "sign({0})")
relu = _declare("relu", "x if it is positive, and otherwise 0.",
                _relu, lambda x, out: (gate(negation(x <= 0.0)),),
                "ReLU gate", "[{0} > 0]", symbol="ReLU")
leaky_relu = _declare("leaky_relu", "x if it is positive, and otherwise 0.01 x.",
                      lambda x: select(x <= 0.0, 0.01 * x, x),
                      lambda x, out: (select(x <= 0.0, 0.01, 1.0),),
                      "leaky ReLU's 1, or 0.01 below 0", "0.01 + 0.99 · [{0} > 0]")
maximum = _declare("maximum", "The larger of two, or nan if either is. A tie shares the gradient.",
                   _larger,
                   lambda a, b, out: _route(a < b, b < a, data_of(a) == data_of(b)),
                   "max router", "[{0} is larger]", "[{1} is larger]", symbol="max")
minimum = _declare("minimum", "The smaller of two, or nan if either is. A tie shares the gradient.",
                   lambda a, b: select((a <= b) | (a != a), a, b),
                   lambda a, b, out: _route(a > b, b > a, data_of(a) == data_of(b)),
                   "min router", "[{0} is smaller]", "[{1} is smaller]", symbol="min")


def _clip_rule(x: Number, low: Number, high: Number, out: Number) -> tuple[Number, ...]:
    is_high = (x > high) | (low > high)
    is_low = (x < low) & negation(is_high)
    return gate(negation(is_low | is_high)), gate(is_low), gate(is_high)


clip = _declare("clip", "x, held between two limits. On a limit, the gradient goes to x.",
                lambda x, low, high: minimum.forward(_larger(x, low), high), _clip_rule,
                "clip's gate", "[{0} is within the limits]", "[{0} < {1}]", "[{0} > {2}]")
choose = Op("where", lambda condition, a, b: select(condition != 0.0, a, b),
            lambda condition, a, b, out: (None, gate(condition != 0.0), gate(condition == 0.0)),
            rule="where's switch", formulas=("0", "[chosen]", "[chosen]"), arity=3)

# fmt: on

# Any number of arguments. `maths.functions` has the forms that take lists.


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
    # The largest entry's term, 1, is left to log1p, which keeps the digits of the others.
    rest = sum(select(x == peak, 0.0, ieee.exp(x - peak)) for x in xs)
    return peak, ieee.log1p(rest + (sum(select(x == peak, 1.0, 0.0) for x in xs) - 1.0))


# Subtracts the largest logit. A logit of +inf gives 0 and not nan, so its class is certain.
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
    """Each entry's share. Entries that are all −inf share equally, as they do in `logaddexp`.

    That is an unreachable state in log space. Its upstream gradient is 0, which a share of nan
    would turn into nan.
    """
    *xs, out = xs_and_out
    if isinstance(out, Differentiable):
        terms = list(map(exp, _below_peak(xs)))
    else:
        peak = reduce(_larger, xs)
        terms = [select(x == peak, 1.0, ieee.exp(x - peak)) for x in xs]
    total = reduce(operator.add, terms)
    return [_over(term, total) for term in terms]


def _below_peak(xs: Sequence[Number]) -> list[Number]:
    """Each entry less the largest. The largest itself becomes a constant 0.

    Differentiating that entry's share `p` would give `p - p * p`, which cancels as `p` nears 1.
    """
    peak = reduce(lambda a, b: either(data_of(a) >= data_of(b), a, b), xs)
    shifted, found = [], False
    for x in xs:
        is_peak = data_of(x) == data_of(peak)
        shifted.append(either(is_peak & negation(found), 0.0, _lead(x, peak)))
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


def _segments(x: Number, knots: Sequence[Number]) -> dict[tuple[int, int], Number]:
    """The pairs of knots that x may lie between, each with the condition that it does.

    Beyond either end, the knot at that end is paired with itself.
    """
    x, last = data_of(x), len(knots) - 1
    knots = knots if set(map(type, knots)) == {float} else list(map(data_of, knots))
    if type(x) is float and set(map(type, knots)) == {float}:
        after = last if x == knots[last] else bisect_right(knots, x)
        return {(max(after - 1, 0), min(after, last)): True}
    before = [*(x < knot for knot in knots[:last]), x <= knots[last]]
    inner = {(i, i + 1): negation(before[i]) & before[i + 1] for i in range(last)}
    return {(0, 0): before[0], **inner, (last, last): negation(before[last]) | (last == 0)}


def _segment(x: Number, table: Sequence[Number]) -> tuple[dict[tuple[int, int], Number], Any]:
    """`_segments`, and x0, x1, y0 and y1 of the one that holds."""
    n = len(table) // 2
    segments, ends = _segments(x, table[:n]), None
    for (i, j), holds in segments.items():
        these = [table[i], table[j], table[n + i], table[n + j]]
        ends = these if ends is None else [either(holds, a, b) for a, b in zip(these, ends)]
    return segments, ends


def _interpolate(x: Number, *table: Number) -> Number:
    x0, x1, y0, y1 = _segment(x, table)[1]
    slope = _over(y1 - y0, x1 - x0)
    from_left, from_right = y0 + slope * (x - x0), y1 - slope * (x1 - x)
    # Starting from the nearer knot keeps the digits of a result near zero. Starting from an
    # infinite knot or height gives nan, and then the other end has the answer.
    prefers_right = (x1 - x < x - x0) & (operator.abs(from_right) < math.inf)
    line = select(prefers_right | (from_left != from_left), from_right, from_left)
    return select(x >= x1, y1, select(x <= x0, y0, select(y0 == y1, y0 + 0.0 * x, line)))


def _interpolation_rule(x: Number, *table_and_out: Number) -> list[Number]:
    n = len(table_and_out) // 2
    segments, (x0, x1, y0, y1) = _segment(x, table_and_out[:-1])
    is_between = data_of(x0) != data_of(x1)
    # Beside an infinite height, the result is that infinity all along the segment, so it is flat.
    slopes = is_between & (operator.abs(data_of(table_and_out[-1])) != math.inf)
    slope = _over(y1 - y0, x1 - x0)
    shares = (
        either(is_between, either(x1 == math.inf, 1.0, _over(x1 - x, x1 - x0)), 0.0),
        either(is_between & (x0 != -math.inf), _over(x - x0, x1 - x0), 1.0),
    )
    used: dict[int, tuple[Number, Number]] = {}  # for each knot: whether it counts, and how much
    for ends, holds in segments.items():
        for i, share in dict(zip(ends, shares)).items():
            was_used, earlier = used.get(i, (False, share))
            used[i] = holds | was_used, either(holds, share, earlier)
    grads = [gate(slopes, slope), *[None] * (2 * n)]
    for i, (is_used, share) in used.items():
        grads[1 + i], grads[1 + n + i] = (
            gate(is_used & slopes, -slope * share),
            gate(is_used, share),
        )
    return grads


# Its arguments are x, then the knots, then the heights there.
interpolate = Op(
    "interp", _interpolate, _interpolation_rule, rule="the line between two knots", arity=None
)
