"""The logarithm of the gamma function, and its derivatives of any order.

Stirling's series is exact to the last bit for large x. Γ(x + 1) = x Γ(x) carries a small x up to
there, and Γ(x) Γ(1 − x) = π / sin(πx) gives the values at negative x.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import accumulate

from autograd.core import ieee
from autograd.core.ieee import Number, branch, div, select

BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
SHIFT = 9  # Stirling's series is used from here up
_ROOT, _ROOT_REST = 1.4616321449683622, 9.549995429965697e-17  # of digamma, to 32 digits
_STIRLING = [b / (k * (k - 1)) for k, b in BERNOULLI.items()]


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """The constant term comes first."""
    return reduce(lambda total, c: total * x + c, coefficients[::-1])


def from_nearest_whole(x: Number) -> Number:
    """x less the nearest whole number. It is exact, so sin(πx) keeps its digits near a pole."""
    return x - ieee.floor(select(abs(x) < 2.0**52, x + 0.5, x))


def lgamma(x: Number) -> Number:
    """ln |Γ(x)|."""
    turned = _lgamma_of_positive(select(x < -0.5, 1.0 - x, x))

    def reflected() -> Number:
        sine = abs(ieee.sin(math.pi * from_nearest_whole(x)))
        return select(sine > 0.0, ieee.log(div(math.pi, sine)) - turned, math.inf)

    return select(abs(x) == math.inf, math.inf, branch(x < -0.5, reflected, lambda: turned))


def stirling_series(x: Number) -> Number:
    """What ln Γ(x) has beyond (x − ½) ln x − x + ½ ln 2π, for x from `SHIFT` up."""
    return _polynomial(1.0 / (x * x), _STIRLING) / x


def _lgamma_of_positive(x: Number) -> Number:
    def stirling() -> Number:
        is_small = x < SHIFT
        z = select(is_small, x + SHIFT, x)
        steps = branch(is_small, lambda: math.prod(x + k for k in range(SHIFT)), lambda: 1.0)
        series = stirling_series(z) + (math.log(2 * math.pi) - 1) / 2
        return (z - 0.5) * (ieee.log(z) - 1.0) + series - ieee.log(abs(steps))

    # At 1 and 2 the result is 0, and all of Stirling's digits would cancel.
    step = x - select(x < 1.5, 1.0, 2.0)

    def taylor() -> Number:
        return step * _polynomial(step, _taylor_at_two()) - select(x < 1.5, ieee.log(x), 0.0)

    return branch(abs(step) < 0.125, taylor, stirling)


@cache
def _taylor_at_two() -> list[float]:
    return [polygamma(n, 2.0) / math.factorial(n + 1) for n in range(12)]


def polygamma(n: int, x: Number) -> Number:
    """Derivative number n + 1 of `lgamma`."""
    turned = polygamma_of_positive(n, select(x < 0.0, 1.0 - x, x))
    return branch(
        x < 0.0, lambda: (-1) ** n * turned - poles(n, from_nearest_whole(x)), lambda: turned
    )


def poles(n: int, part: Number) -> Number:
    """Derivative number n of π cot(πx), where `part` is `from_nearest_whole(x)`."""
    cosine = ieee.sin(math.pi * (0.5 - abs(part)))  # exactly 0 halfway between two poles
    cotangent = div(cosine, ieee.sin(math.pi * part))
    derivative = math.pi ** (n + 1) * _polynomial(cotangent, _cotangent_derivative(n))
    # Where the two sides of a pole have opposite signs, there is no limit.
    return select((part == 0.0) & (n % 2 == 0), math.nan, derivative)


@cache
def _cotangent_derivative(n: int) -> list[float]:
    """As a polynomial in the cotangent c, whose own derivative is −(1 + c²)."""
    if not n:
        return [0.0, 1.0]
    slope = [k * c for k, c in enumerate(_cotangent_derivative(n - 1))][1:]
    return [-a - b for a, b in zip([*slope, 0.0, 0.0], [0.0, 0.0, *slope])]


def polygamma_of_positive(n: int, x: Number) -> Number:
    """`polygamma`, for x from 0 up."""
    if not n:
        return _digamma_of_positive(x)
    shift = SHIFT + 2 * n
    steps = sum(math.prod([div(1.0, x + k)] * (n + 1)) for k in range(shift))
    u = 1.0 / (x + shift)
    series = _polynomial(u * u, [b * math.perm(k + n - 1, n - 1) for k, b in BERNOULLI.items()])
    near = float(math.factorial(n))
    far = math.prod([near / n + u * (near / 2 + u * series), *[u] * n])
    return (-1) ** (n + 1) * (near * steps + far)


def _digamma_of_positive(x: Number) -> Number:
    """ψ(x) − ψ(root), with x − root as a factor of each term, so that nothing cancels."""
    gap, u, at_root = (x - _ROOT) - _ROOT_REST, 1.0 / (x + SHIFT), 1.0 / (_ROOT + SHIFT)
    steps = sum((div(1.0 / (_ROOT + k), x + k) for k in range(1, SHIFT)), div(1.0 / _ROOT, x))
    series = u * at_root * (0.5 + (u + at_root) * _polynomial(u * u, _series_over_gap()))
    return select(x == math.inf, x, ieee.log1p(gap * at_root) + gap * (steps + series))


@cache
def _series_over_gap() -> list[float]:
    """(p(v) − p(r)) / (v − r) for the series p in v = 1 / z², by synthetic division."""
    r = (_ROOT + SHIFT) ** -2
    series = [b / k for k, b in BERNOULLI.items()]
    return list(accumulate(series[::-1], lambda total, c: total * r + c))[::-1]
