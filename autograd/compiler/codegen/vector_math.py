"""exp, log, tanh, sin and their kin for a whole vector at once, to within a few ulps.

Each reduces its argument to a short interval, where a polynomial is exact to the last bit.
None relies on fused multiply-add. A function that is not here calls the C library for each lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from autograd.compiler.runtime.ir import DOUBLE, INT, Function, Reg, width_of

# Adding this rounds to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2**52


def _split(exact: Fraction, parts: int) -> list[float]:
    """Floats that sum to `exact`. All but the last have 32 bits, so small multiples are exact."""
    pieces = []
    for _ in range(parts - 1):
        scale = Fraction(2) ** (32 - math.frexp(exact)[1])
        pieces.append(float(round(exact * scale) / scale))
        exact -= Fraction(pieces[-1])
    return [*pieces, float(exact)]


_LN2 = _split(Fraction("0.693147180559945309417232121458176568075500134360255254120680"), 2)
_EXACT_PI = Fraction("3.141592653589793238462643383279502884197169399375105820974944")
_PI = _split(_EXACT_PI, 4)
_HALF_PI = math.pi / 2, float((_EXACT_PI - Fraction(math.pi)) / 2)


def _shortened(series: list[float], top: float, count: int) -> list[float]:
    """A polynomial of fewer terms that is nearly the same from 0 to `top`.

    This is Chebyshev economisation: subtracting a Chebyshev polynomial removes the highest term.
    """
    for n in reversed(range(count, len(series))):
        lower = (
            2 * n / (n + k) * math.comb(n + k, 2 * k) * (-top / 4) ** (n - k) for k in range(n)
        )
        series = [term - series[n] * part for term, part in zip(series, lower)]
    return series


_SINE_SERIES = _shortened(
    [(-1) ** (n // 2) / math.factorial(n) for n in range(3, 24, 2)], (math.pi / 2) ** 2, 8
)


def _polynomial(x: Reg, coefficients: Sequence[float]) -> Reg:
    """Terms in pairs, then pairs of pairs, so that few instructions have to wait for another."""
    terms = [x.fn.reg(coefficient, x.type) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + x * high for low, high in zip(terms[::2], terms[1::2])]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _reduce(x: Reg, unit: Sequence[float]) -> tuple[Reg, Reg]:
    """`k` (as a float) and `r` with x = k * unit + r and |r| at most half the unit."""
    k = (x * (1 / sum(unit)) + _ROUNDER) - _ROUNDER
    for part in unit:
        x = x - k * part
    return k, x


def _low_bits(whole: Reg) -> Reg:
    return (whole + _ROUNDER).cast("bitcast", INT)


def _power_of_two(whole: Reg) -> Reg:
    return ((_low_bits(whole) + 1023) << 52).cast("bitcast", DOUBLE)


def _clamp(x: Reg, low: float, high: float) -> Reg:
    x = (x > high).select(high, x)
    return (x < low).select(low, x)  # a nan passes


def _exp_parts(x: Reg) -> tuple[Reg, Reg]:
    """`k` and `p` with exp(x) = 2**k * (1 + p)."""
    k, r = _reduce(x, _LN2)
    return k, r + r * r * _polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])


def _halves(k: Reg) -> tuple[Reg, Reg]:
    """Two whole numbers that sum to k, since 2**k itself may be out of range."""
    half = (k * 0.5 + _ROUNDER) - _ROUNDER
    return half, k - half


def _exp(x: Reg) -> Reg:
    k, p = _exp_parts(_clamp(x, -746.0, 710.0))
    first, second = map(_power_of_two, _halves(k))
    return (p * first + first) * second


def _expm1(x: Reg) -> Reg:
    k, p = _exp_parts(_clamp(x, -40.0, 710.0))
    first, second = _halves(k)
    scale = _power_of_two(first)
    result = (p * scale + (scale - _power_of_two(-second))) * _power_of_two(second)
    return x.equals(0.0).select(x, result)


def _tanh(x: Reg) -> Reg:
    size = abs(x)
    k, p = _exp_parts((size > 20.0).select(20.0, size) * 2.0)
    scale = _power_of_two(k)
    expm1 = p * scale + (scale - 1.0)
    return (expm1 / (expm1 + 2.0)).intrinsic("copysign", x)


def _log(x: Reg) -> Reg:
    tiny = x < 2.0**-1022
    bits = tiny.select(x * 2.0**54, x).cast("bitcast", INT)
    # Shifted so that the mantissa m falls between sqrt(1/2) and sqrt(2).
    exponent = (bits + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)) >> 52
    m = (bits - ((exponent - 1023) << 52)).cast("bitcast", DOUBLE)
    k = (exponent | 0x4330000000000000).cast("bitcast", DOUBLE) - (2.0**52 + 1023)
    k = tiny.select(k - 54.0, k)
    f = m - 1.0
    s = f / (m + 1.0)  # log(m) = 2 atanh(s), and 2s = f - s f
    z = s * s
    small = s * (z * _polynomial(z, [2 / n for n in range(3, 24, 2)]) - f) + k * _LN2[1]
    result = (x < math.inf).select((f + small) + k * _LN2[0], x)
    return (x > 0.0).select(result, x.equals(0.0).select(-math.inf, math.nan, x.type))


def _log1p(x: Reg) -> Reg:
    rounded = x + 1.0
    logarithm = _log(rounded)
    corrected = logarithm + (x - (rounded - 1.0)) / rounded
    return x.equals(0.0).select(x, (abs(logarithm) < math.inf).select(corrected, logarithm))


def _rarely(is_rare: Reg, usual: Reg, rare: Callable[[], Reg]) -> Reg:
    """Choose by a branch, not a select, so that the usual result does not wait for the test."""
    return usual.fn.rarely(is_rare if usual.type == DOUBLE else is_rare.reduce("or"), rare, usual)


def _sine(x: Reg, half_turns: float) -> Reg:
    """sin(x + half_turns * pi), where `half_turns` is 0 or 0.5."""

    def reduced() -> Reg:
        rounded = (x * (1 / math.pi) + (half_turns or -0.0)) + _ROUNDER
        k, r = (rounded - _ROUNDER) - half_turns, x
        for part in _PI:
            r = r - k * part
        is_odd = rounded.cast("bitcast", INT) << 63
        return (r.cast("bitcast", INT) ^ is_odd).cast("bitcast", DOUBLE)

    if x.type == DOUBLE:  # a single number is often near 0 already
        near = (_HALF_PI[0] - abs(x)) + _HALF_PI[1] if half_turns else x
        r = _rarely(abs(near) > math.pi / 2, near, reduced)
    else:
        r = reduced()
    z = r * r
    series = r + r * z * _polynomial(z, _SINE_SERIES)
    # Near the peak, rounding could take the series above 1, or leave cos(0) below it.
    gap = abs(r) - math.pi / 2
    is_peak = gap > -1e-7
    return _rarely(
        is_peak,
        series,
        lambda: is_peak.select((gap * gap * -0.5 + 1.0).intrinsic("copysign", r), series),
    )


def _trigonometric(name: str, formula: Callable[[Reg], Reg]) -> Callable[[Reg], Reg]:
    def function(x: Reg) -> Reg:
        # The C library handles an x too large to reduce by our four-part pi, and keeps -0.0's sign.
        is_rare = (abs(x) > 1e6) | x.cast("bitcast", INT).equals(-(2**63))
        return _rarely(is_rare, formula(x), lambda: _each_lane(name, x))

    return function


def _each_lane(name: str, *args: Reg) -> Reg:
    fn, result = args[0].fn, args[0]
    if result.type == DOUBLE:
        return fn.call(name, DOUBLE, *args)
    for lane in range(width_of(result.type)):
        result = result.with_lane(lane, fn.call(name, DOUBLE, *(arg.lane(lane) for arg in args)))
    return result


VECTORISED: dict[str, Callable[..., Reg]] = {
    "exp": _exp,
    "expm1": _expm1,
    "tanh": _tanh,
    "log": _log,
    "log1p": _log1p,
    "sin": _trigonometric("sin", lambda x: _sine(x, 0.0)),
    "cos": _trigonometric("cos", lambda x: _sine(x, 0.5)),
    "tan": _trigonometric("tan", lambda x: _sine(x, 0.0) / _sine(x, 0.5)),
}
# Even for a single number, these formulas have less latency than the C library's functions.
LOW_LATENCY = frozenset({"sin", "cos", "tanh"})


def vector_function(name: str, type_: str, arity: int) -> Function:
    """The C library's function of this name, for vectors."""
    fn = Function(f"vector_{name}", [type_] * arity, type_)
    args = fn.parameters
    fn.ret(VECTORISED[name](*args) if name in VECTORISED else _each_lane(name, *args))
    return fn
