"""Judging one derivative by central differences, with no step size given.

A small step drowns in rounding and a large one sees curvature, and where the good ones lie depends
on the function. So the steps climb from the smallest that moves `x`, each with a bound on its own
error, until one of them settles the matter.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

_RATIO = 10.7  # not a round number, whose steps could all round alike or fit a function's period
_SAFETY = 4.0


class Comparison(NamedTuple):
    """A derivative beside the best central difference. `confirmed` means to the full tolerance."""

    analytic: float
    numeric: float
    uncertainty: float
    verdict: str
    confirmed: bool = False


def compare(
    function: Callable[[float], float],
    derivative: Callable[[float], float],
    x: float,
    analytic: float,
    noise: float,
    rtol: float,
    is_coarse: bool,
) -> Comparison:
    """Judge `analytic`, which is `derivative(x)`.

    Args:
        noise: The function's rounding error.
        is_coarse: Whether even the smallest step may skip over a period of the function. It may
            then look smooth over a few steps, but its derivative does not over many.
    """
    least_reach = 1e6 * math.ulp(x) if is_coarse else 0.0
    best = Comparison(analytic, math.nan, math.inf, "unresolved")
    refuted = None
    for step, numeric, uncertainty in _estimates(function, x, noise):
        found = Comparison(analytic, numeric, uncertainty, "unresolved")
        gap = abs(numeric - analytic)
        if not math.isfinite(analytic):
            best = found
            if uncertainty <= rtol * abs(numeric):
                break
        elif gap <= uncertainty + rtol * abs(analytic):
            if uncertainty <= rtol * abs(analytic):
                return found._replace(verdict="ok", confirmed=True)
            # Smaller steps can be misled by rounding inside a primitive, which `noise` misses.
            if refuted and uncertainty < 0.1 * min(abs(analytic), abs(refuted.numeric - analytic)):
                refuted = None
            best = found if uncertainty < best.uncertainty else best
        elif best.uncertainty < 0.1 * abs(analytic) and (
            abs(numeric - best.numeric) > uncertainty + best.uncertainty
        ):
            break  # a smaller step has shown the slope, and this one spans a whole period
        # A difference is the slope somewhere within the step, so it is no evidence against a
        # derivative that varies by as much in there, as at a kink.
        elif gap > uncertainty + _SAFETY * _variation(derivative, x, max(step, least_reach)):
            if refuted is None or uncertainty < refuted.uncertainty:
                refuted = found._replace(verdict="wrong")
            if uncertainty < 0.01 * abs(numeric):
                return _refined(refuted, function, x, noise, step)
    if not math.isfinite(analytic):
        return best._replace(verdict="not finite")
    agrees = best.uncertainty <= 1e-3 * abs(analytic) or abs(best.numeric) <= abs(analytic) == 0.0
    return refuted or best._replace(verdict="ok" if agrees else "unresolved")


def _variation(derivative: Callable[[float], float], x: float, reach: float) -> float:
    """The derivative's range within `reach` of `x`, but not at `x`, where alone it may be wrong."""
    steps = takewhile(lambda step: step <= reach, _steps(x))
    slopes = [derivative(x + side * step) for step in steps for side in (1, -1)]
    return max(slopes) - min(slopes) if all(map(math.isfinite, slopes)) else math.inf


def _refined(
    found: Comparison, function: Callable[[float], float], x: float, noise: float, after: float
) -> Comparison:
    """The same verdict, with the digits that larger steps add to the right answer."""
    for step, numeric, uncertainty in _estimates(function, x, noise):
        if step > after:
            if uncertainty >= found.uncertainty:
                break
            found = found._replace(numeric=numeric, uncertainty=uncertainty)
    return found


def _estimates(
    function: Callable[[float], float], x: float, noise: float
) -> Iterator[tuple[float, float, float]]:
    """`(step, central difference, bound on its error)`, for ever larger steps."""
    previous = math.nan
    for step in _steps(x):
        above, below = function(x + step), function(x - step)
        width = (x + step) - (x - step)  # exact, where 2 * step is not what x really moved by
        slope = (above - below) / width
        if not math.isfinite(slope):
            return
        rounding = noise + sys.float_info.epsilon * max(abs(above), abs(below)) + math.ulp(0.0)
        if above == below:  # the change may have been lost in a hidden 1, as in 1 - cos(x)
            rounding += sys.float_info.epsilon
        if not math.isnan(previous):
            yield step, slope, _SAFETY * (rounding / width + abs(slope - previous))
        previous = slope


def _steps(x: float) -> Iterator[float]:
    step = math.ulp(x) if x else 1e-40
    while step < 0.5 * max(abs(x), 1.0):
        yield step
        # Far above a tiny x and far below 1, few functions have anything to show.
        step *= _RATIO**4 if abs(x) < step < 1e-24 else _RATIO
