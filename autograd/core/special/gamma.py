"""The logarithm of the gamma function, and its derivatives of any order.

Stirling's series is exact to the last bit for large x. Γ(x + 1) = x Γ(x) carries a small x up to
there, and Γ(x) Γ(1 − x) = π / sin(πx) turns a negative x round.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import accumulate

from autograd.core import ieee
from autograd.core.ieee import Number, branch, div, select

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_SHIFT = 9
_ROOT, _ROOT_REST = 1.4616321449683622, 9.549995429965697e-17  # of digamma, to 32 digits
_STIRLING = [b / (k * (k - 1)) for k, b in _BERNOULLI.items()]


def _polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """The constant term comes first."""
    return reduce(lambda total, c: total * x + c, coefficients[::-1])


def _from_nearest_whole(x: Number) -> Number:
    """Exact, where π x would have lost the digits that matter."""
    return x - ieee.floor(select(abs(x) < 2.0**52, x + 0.5, x))


def lgamma(x: Number) -> Number:
    """ln |Γ(x)|."""
    turned = _lgamma_of_positive(select(x < -0.5, 1.0 - x, x))

    def reflected() -> Number:
        sine = abs(ieee.sin(math.pi * _from_nearest_whole(x)))
        return select(sine > 0.0, ieee.log(div(math.pi, sine)) - turned, math.inf)

    return select(abs(x) == math.inf, math.inf, branch(x < -0.5, reflected, lambda: turned))


def _lgamma_of_positive(x: Number) -> Number:
    def stirling() -> Number:
        is_small = x < _SHIFT
        z = select(is_small, x + _SHIFT, x)
        steps = branch(is_small, lambda: math.prod(x + k for k in range(_SHIFT)), lambda: 1.0)
        series = _polynomial(1.0 / (z * z), _STIRLING) / z + (math.log(2 * math.pi) - 1) / 2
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
    positive = select(x < 0.0, 1.0 - x, x)
    turned = _polygamma_of_positive(n, positive) if n else _digamma_of_positive(positive)

    def reflected() -> Number:
        part = _from_nearest_whole(x)
        cosine = ieee.sin(math.pi * (0.5 - abs(part)))  # exactly 0 halfway between two poles
        cotangent = div(cosine, ieee.sin(math.pi * part))
        poles = math.pi ** (n + 1) * _polynomial(cotangent, _cotangent_derivative(n))
        # Where the two sides of a pole have opposite signs, there is no limit.
        return select((part == 0.0) & (n % 2 == 0), math.nan, (-1) ** n * turned - poles)

    return branch(x < 0.0, reflected, lambda: turned)


@cache
def _cotangent_derivative(n: int) -> list[float]:
    """As a polynomial in the cotangent c, whose own derivative is −(1 + c²)."""
    if not n:
        return [0.0, 1.0]
    slope = [k * c for k, c in enumerate(_cotangent_derivative(n - 1))][1:]
    return [-a - b for a, b in zip([*slope, 0.0, 0.0], [0.0, 0.0, *slope])]


def _polygamma_of_positive(n: int, x: Number) -> Number:
    shift = _SHIFT + 2 * n
    steps = sum(math.prod([div(1.0, x + k)] * (n + 1)) for k in range(shift))
    u = 1.0 / (x + shift)
    series = _polynomial(u * u, [b * math.perm(k + n - 1, n - 1) for k, b in _BERNOULLI.items()])
    near = float(math.factorial(n))
    far = math.prod([near / n + u * (near / 2 + u * series), *[u] * n])
    return (-1) ** (n + 1) * (near * steps + far)


def _digamma_of_positive(x: Number) -> Number:
    """ψ(x) − ψ(root), with x − root as a factor of each term, so that nothing cancels."""
    gap, u, at_root = (x - _ROOT) - _ROOT_REST, 1.0 / (x + _SHIFT), 1.0 / (_ROOT + _SHIFT)
    steps = sum((div(1.0 / (_ROOT + k), x + k) for k in range(1, _SHIFT)), div(1.0 / _ROOT, x))
    series = u * at_root * (0.5 + (u + at_root) * _polynomial(u * u, _series_over_gap()))
    return select(x == math.inf, x, ieee.log1p(gap * at_root) + gap * (steps + series))


@cache
def _series_over_gap() -> list[float]:
    """(p(v) − p(r)) / (v − r) for the series p in v = 1 / z², by synthetic division."""
    r = (_ROOT + _SHIFT) ** -2
    series = [b / k for k, b in _BERNOULLI.items()]
    return list(accumulate(series[::-1], lambda total, c: total * r + c))[::-1]
