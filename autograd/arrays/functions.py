"""Those of NumPy's functions that need floats, or would branch on objects, written for Values.

All the others, such as `np.sum` and `np.concatenate`, run as NumPy wrote them.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from autograd import linalg, ops
from autograd.arrays.scalar_array import (
    FUNCTIONS,
    elementwise,
    has_scalars,
    map_along,
    reduce_along,
    scalar_array,
)
from autograd.functions import interp, where
from autograd.ieee import Number, Symbolic
from autograd.operation import Differentiable, data_of


def _array(x: Any) -> Any:
    objects = np.asarray(x, dtype=object)
    return scalar_array(objects.ravel().tolist(), objects.shape)


def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(np.asarray(condition, dtype=object).astype(bool))
    return elementwise(_choose, condition, *choices)


def _choose(condition: Number, a: Number, b: Number) -> Number:
    """`where`, with the type that NumPy would give: whole numbers may be wanted as an index."""
    result = where(data_of(condition), a, b)
    if isinstance(result, Differentiable):
        return result
    kind = np.result_type(a.__class__, b.__class__).type
    return result.as_type(kind) if isinstance(result, Symbolic) else kind(a if condition else b)


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    pairs = list(zip(conditions, choices, strict=True))
    return reduce(lambda rest, pair: _where(*pair, rest), pairs[::-1], default)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, **limits: Any) -> Any:
    low, high, out = limits.pop("min", a_min), limits.pop("max", a_max), limits.pop("out", None)
    if limits:
        raise TypeError(f"np.clip of Values does not take {', '.join(limits)}")
    result = ops.clip(x, -math.inf if low is None else low, math.inf if high is None else high)
    return result if out is None else np.positive(result, out=out)


def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = _array(x)[()], _array(xp), _array(fp)
    if period is not None:
        period = abs(period)
        knots, heights = _sorted_by(list(xp % period), list(xp % period), list(fp))
        knots = [knots[-1] - period, *knots, knots[0] + period]
        return interp(x % period, knots, [heights[-1], *heights, heights[0]])
    result = interp(x, xp, fp)
    result = result if left is None else where(x < xp[0], left, result)
    return result if right is None else where(x > xp[-1], right, result)


def _nan_to_num(
    x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    high = sys.float_info.max if posinf is None else posinf
    low = -sys.float_info.max if neginf is None else neginf
    result = where(np.isnan(x), nan, where(x == math.inf, high, where(x == -math.inf, low, x)))
    return result if copy or not np.ndim(x) else np.positive(result, out=x)


def _round(x: Any, decimals: int = 0, out: Any = None) -> Any:
    scale = 10.0 ** abs(decimals)
    result = np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale
    return result if out is None else np.positive(result, out=out)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = elementwise(data_of, a), elementwise(data_of, b)
    with np.errstate(all="ignore"):
        near = np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b)
    return near | (a == b) | (np.isnan(a) & np.isnan(b) & equal_nan)


def _sinc(x: Any) -> Any:
    """Near 0 it is a series, since the derivatives of sin(t) / t cancel there."""
    t = math.pi * x
    series = sum((-1) ** k / math.factorial(2 * k + 1) * t ** (2 * k) for k in range(9))
    return where(abs(t) < 0.5, series, ops.div(np.sin(t), t))


# Order. As in NumPy, a nan sorts last, and is both the largest and the smallest.


def _place_of_largest(items: list[Number], sign: float) -> Number:
    if not items:
        raise ValueError("an empty array has no largest or smallest item")
    place, best = 0, sign * data_of(items[0])
    for i, number in enumerate((sign * data_of(x) for x in items[1:]), 1):
        wins = (number > best) | ((number != number) & (best == best))
        place, best = place + (i - place) * wins, ops.either(wins, number, best)
    return place


def _exchanges(n: int) -> Iterator[tuple[int, int]]:
    """Batcher's network: swapping each of these pairs, if it is out of order, sorts any list."""
    run = 1
    while run < n:
        gap = run
        while gap:
            for start in range(gap % run, n - gap, 2 * gap):
                for i in range(start, min(start + gap, n - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2


def _sorted_by(keys: list[Number], *columns: list[Number]) -> list[list[Number]]:
    """Each column in the order of the keys. Ties keep their order."""
    keys, places = list(map(data_of, keys)), list(range(len(keys)))
    if not has_scalars(keys):
        return [[column[i] for i in np.argsort(keys, kind="stable")] for column in columns]
    results = [list(column) for column in columns]
    for i, j in _exchanges(len(keys)):
        a, b = keys[i], keys[j]
        are_level = (a == b) | ((a != a) & (b != b))
        swaps = (b < a) | ((a != a) & (b == b)) | (are_level & (places[j] < places[i]))
        for each in (keys, places, *results):
            each[i], each[j] = _choose(swaps, each[j], each[i]), _choose(swaps, each[i], each[j])
    return results


def _sort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, row)[0], x, axis)


def _argsort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, list(range(len(row))))[0], x, axis)


def _median(items: list[Number]) -> Number:
    [ordered], half = _sorted_by(items, items), len(items) // 2
    middle = ordered[half] if len(items) % 2 else (ordered[half - 1] + ordered[half]) / 2
    return ops.either(np.isnan(ordered[-1]), math.nan, middle)


def _searchsorted(knots: Any, x: Any, side: str = "left") -> Any:
    places, points = elementwise(data_of, knots), elementwise(data_of, x)
    if not has_scalars([*places, *np.asarray(points).flat]):
        return np.searchsorted(places, points, side)  # type: ignore[call-overload]
    beyond = {"left": np.greater_equal, "right": np.greater}[side]
    return elementwise(lambda point: len(places) - np.sum(beyond(places, point)), points)


# NumPy's own averages end by converting the result to a float.


def _mean(x: Any, axis: Any = None, dtype: object = None, *, keepdims: bool = False) -> Any:
    total = np.sum(_array(x), axis, keepdims=keepdims)
    return np.divide(total, np.size(x) // max(np.size(total), 1))


def _var(
    x: Any, axis: Any = None, dtype: object = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    total = np.sum(np.square(_array(x) - _mean(x, axis, keepdims=True)), axis, keepdims=keepdims)
    return np.divide(total, max(np.size(x) // max(np.size(total), 1) - ddof, 0))


def _ignoring_nan(function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Any:
    return function(where(np.isnan(x), 0.0, x), *args, **options)


def _nanmean(x: Any, *args: Any, **options: Any) -> Any:
    return np.divide(np.nansum(x, *args, **options), np.sum(~np.isnan(x), *args, **options))


FUNCTIONS.update(
    {
        np.where: _where,
        np.select: _select,
        np.clip: _clip,
        np.interp: _interp,
        np.nan_to_num: _nan_to_num,
        np.round: _round,
        np.around: _round,
        np.isclose: _isclose,
        np.allclose: lambda *args, **options: np.all(_isclose(*args, **options)),
        np.sinc: _sinc,
        np.argmax: partial(reduce_along, partial(_place_of_largest, sign=1.0)),
        np.argmin: partial(reduce_along, partial(_place_of_largest, sign=-1.0)),
        np.sort: _sort,
        np.argsort: _argsort,
        np.median: partial(reduce_along, _median),
        np.searchsorted: _searchsorted,
        np.mean: _mean,
        np.var: _var,
        np.std: lambda *args, **options: np.sqrt(_var(*args, **options)),
        np.nansum: partial(_ignoring_nan, np.sum),
        np.nanmean: _nanmean,
        np.nanmax: lambda x, axis=None, **options: np.fmax.reduce(x, axis, **options),
        np.nanmin: lambda x, axis=None, **options: np.fmin.reduce(x, axis, **options),
        **{getattr(np.linalg, name): getattr(linalg, name) for name in linalg.__all__},
    }
)
