"""The logarithm of the normal distribution function Φ, and the parts of its derivatives.

Far to the left, Φ underflows. There Laplace's continued fraction gives the density φ over Φ:

    φ / Φ = r₁ − x,    r₁ = 1 / (r₂ − x),    r₂ = 2 / (r₃ − x),    ...
"""

from __future__ import annotations

import math

from autograd.core import ieee
from autograd.core.ieee import Number, branch, div, select

_FAR_LEFT = -6.0
_DEPTH = 20


def log_ndtr(x: Number) -> Number:
    """ln Φ(x)."""

    def near() -> Number:
        tail = 0.5 * ieee.erfc(abs(x) * math.sqrt(0.5))
        return branch(x > 0.0, lambda: ieee.log1p(-tail), lambda: ieee.log(tail))

    def far() -> Number:
        return -0.5 * x * x - ieee.log(_fraction(1, x) - x) - math.log(2 * math.pi) / 2

    return branch(x < _FAR_LEFT, far, near)


def hazard(x: Number) -> Number:
    """φ(x) / Φ(x), the derivative of `log_ndtr`."""
    return branch(x < _FAR_LEFT, lambda: _fraction(1, x) - x, lambda: _near_hazard(x))


def remainder(k: int, x: Number) -> Number:
    """The fraction's rₖ. As a difference, such as r₁ = φ / Φ + x, it would cancel on the left."""

    def near() -> Number:
        r = _near_hazard(x) + x
        for i in range(1, k):
            r = div(float(i), r) + x
        return r

    return branch(x < _FAR_LEFT, lambda: _fraction(k, x), near)


def _near_hazard(x: Number) -> Number:
    tail = 0.5 * ieee.erfc(abs(x) * math.sqrt(0.5))
    return ieee.exp(-0.5 * x * x) / (math.sqrt(2 * math.pi) * select(x > 0.0, 1.0 - tail, tail))


def _fraction(k: int, x: Number) -> Number:
    r = 0.0
    for i in reversed(range(k, k + _DEPTH)):
        r = i / (r - x)
    return r
