"""The logarithm of the beta function B(a, b) = Γ(a) Γ(b) / Γ(a + b), and its derivatives.

As a sum of three `lgamma`s it would have no digits left at B(1e16, 1), and no value at B(−3, 1),
where two poles cancel. So the terms that cancel are taken out on paper first.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from autograd.core import ieee
from autograd.core.ieee import Number, branch, div, select
from autograd.core.special import gamma
from autograd.core.special.gamma import BERNOULLI, SHIFT, from_nearest_whole, lgamma


def betaln(a: Number, b: Number) -> Number:
    """ln |B(a, b)|. Where a and a + b are both poles of Γ, it is the limit along a."""
    low, high, total = select(a < b, a, b), select(a < b, b, a), a + b

    def log_sine(part: Number) -> Number:
        return ieee.log(abs(ieee.sin(math.pi * part))) - math.log(math.pi)

    # Γ(x) Γ(1 − x) = π / sin(πx) turns each negative one of low, high and total into a positive.
    p = select(low > 0.0, low, select((high > 0.0) & (total <= 0.0), high, 1.0 - low))
    q = select(total <= 0.0, 1.0 - select(high > 0.0, total, high), select(low > 0.0, high, total))
    turned = _betaln_of_positives(select(p < q, p, q), select(p < q, q, p))

    def reflected() -> Number:
        of_low, of_high = log_sine(from_nearest_whole(low)), log_sine(from_nearest_whole(high))
        of_total = log_sine(_sum_from_nearest_whole(a, b))
        one_negative = -of_low - ieee.log(high) - turned
        two_negative = turned + select(of_high == -math.inf, 0.0, of_total - of_low)
        all_negative = of_total - of_low - of_high - ieee.log(1.0 - total) - turned
        all_negative = select(of_low + of_high == -math.inf, math.inf, all_negative)
        return select(total > 0.0, one_negative, select(high > 0.0, two_negative, all_negative))

    are_finite = (abs(a) < math.inf) & (abs(b) < math.inf)
    # Beside an infinite argument, B(a, b) behaves as Γ(low) × high ** −low.
    limit = select(total == total, select(low > 0.0, -math.inf, math.inf), math.nan)
    return select(are_finite, branch(low > 0.0, lambda: turned, reflected), limit)


def _betaln_of_positives(low: Number, high: Number) -> Number:
    total = low + high

    def by_stirling() -> Number:
        """ln Γ(high) − ln Γ(total) is `rest` − low × (ln(total) − 1)."""
        rest = gamma.stirling_series(high) - gamma.stirling_series(total)
        rest = rest - (high - 0.5) * ieee.log1p(low / high)
        return rest + branch(
            low < SHIFT,
            lambda: lgamma(low) - low * (ieee.log(total) - 1.0),
            lambda: (
                gamma.stirling_series(low)
                + (math.log(2 * math.pi) - ieee.log(low)) / 2
                - low * ieee.log1p(high / low)
            ),
        )

    return branch(high < SHIFT, lambda: lgamma(low) + (lgamma(high) - lgamma(total)), by_stirling)


def _sum_from_nearest_whole(a: Number, b: Number) -> Number:
    """`from_nearest_whole(a + b)`, with the digits that the sum rounds away put back."""
    total = a + b
    lost = (a - (total - (total - a))) + (b - (total - a))  # Knuth's two-sum
    return from_nearest_whole(from_nearest_whole(total) + from_nearest_whole(lost))


def polygamma_drop(n: int, x: Number, step: Number) -> Number:
    """`polygamma(n, x) − polygamma(n, x + step)`: derivative number n + 1 of `betaln` by x."""
    y = x + step
    start, end = select(x <= 0.0, 1.0 - x, x), select(y <= 0.0, 1.0 - y, y)
    x_sign, y_sign = (select(z <= 0.0, (-1.0) ** n, 1.0) for z in (x, y))

    def on_one_side() -> Number:
        drop = _drop_of_positive(n, select(start < end, start, end), abs(step))
        return x_sign * select((step < 0.0) == (x <= 0.0), drop, -drop)

    def across_zero() -> Number:
        at_start, at_end = (gamma.polygamma_of_positive(n, z) for z in (start, end))
        return x_sign * at_start - y_sign * at_end

    def poles() -> Number:
        of_x = select(x <= 0.0, gamma.poles(n, from_nearest_whole(x)), 0.0)
        of_y = select(y <= 0.0, gamma.poles(n, _sum_from_nearest_whole(x, step)), 0.0)
        return select((x <= 0.0) & (y <= 0.0) & (ieee.floor(step) == step), 0.0, of_x - of_y)

    smooth = branch((x <= 0.0) == (y <= 0.0), on_one_side, across_zero)
    return smooth - branch((x <= 0.0) | (y <= 0.0), poles, lambda: 0.0)


def _drop_of_positive(n: int, x: Number, step: Number) -> Number:
    """The series of `polygamma` in 1 / x, with `step` as a factor of the drop in each term."""

    def drop(coefficients: Sequence[float], z: Number) -> Number:
        u, v = div(1.0, z), div(1.0, z + step)
        return step * v * u * _divided_difference(coefficients, u, v)

    shift = SHIFT + 2 * n
    steps = sum(drop([0.0] * (n + 1) + [math.factorial(n)], x + k) for k in range(shift))
    series = [0.0] * n + [math.factorial(n - 1) if n else 0.0, math.factorial(n) / 2]
    for k, bernoulli in BERNOULLI.items():
        series += [bernoulli * math.factorial(k + n - 1) / math.factorial(k), 0.0]
    logarithms = 0.0 if n else ieee.log1p(step / (x + shift))
    return (-1) ** (n + 1) * (steps + drop(series, x + shift) + logarithms)


def _divided_difference(coefficients: Sequence[float], u: Number, v: Number) -> Number:
    """(p(u) − p(v)) / (u − v) for a polynomial p whose constant term comes first."""
    at_u = quotient = float(coefficients[-1])
    for coefficient in coefficients[-2:0:-1]:
        at_u = at_u * u + coefficient
        quotient = quotient * v + at_u
    return quotient
