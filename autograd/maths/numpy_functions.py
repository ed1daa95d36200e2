"""Those of NumPy's functions that need floats, or would branch on objects, written for Values.

All the others, such as `np.sum` and `np.concatenate`, run as NumPy wrote them.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from autograd.core import ops
from autograd.core.arrays.scalar_array import (
    FUNCTIONS,
    elementwise,
    has_scalars,
    map_along,
    reduce_along,
    scalar_array,
)
from autograd.core.ieee import Number, Symbolic
from autograd.core.operation import Differentiable, data_of
from autograd.maths import linalg
from autograd.maths.functions import clip, dot, interp, where


def _array(x: Any) -> Any:
    objects = np.asarray(x, dtype=object)
    return scalar_array(objects.ravel().tolist(), objects.shape)


def _stored(result: Any, out: Any) -> Any:
    return result if out is None else np.positive(result, out=out)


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
    return _stored(clip(x, low, high), out)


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
    return _stored(result, None if copy or not np.ndim(x) else x)


def _round(x: Any, decimals: int = 0, out: Any = None) -> Any:
    scale = 10.0 ** abs(decimals)
    result = np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale
    return _stored(result, out)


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
    place, best = np.intp(0), sign * data_of(items[0])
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
            choose = ops.either if each is keys or each is places else _choose
            each[i], each[j] = choose(swaps, each[j], each[i]), choose(swaps, each[i], each[j])
    return results


def _sort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, row)[0], x, axis)


def _argsort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, list(range(len(row))))[0], x, axis)


def _quantile(x: Any, q: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    ordered = _sort(x, axis)

    def at(fraction: Number) -> Any:
        if not 0 <= fraction <= 1:
            raise ValueError("a quantile must be from 0 to 1, and a percentile from 0 to 100")
        below, share = divmod(fraction * (ordered.shape[axis or 0] - 1), 1)
        found = np.take(ordered, [int(below)], axis)
        if share:
            found = (1 - share) * found + share * np.take(ordered, [int(below) + 1], axis)
        found = where(np.isnan(np.take(ordered, [-1], axis)), math.nan, found)
        if keepdims:
            return found.reshape((1,) * np.ndim(x)) if axis is None else found
        return found.squeeze(axis)[()]

    return np.stack(list(map(at, q))) if np.ndim(q) else at(q)


def _searchsorted(knots: Any, x: Any, side: str = "left") -> Any:
    places, points = elementwise(data_of, knots), elementwise(data_of, x)
    if not has_scalars([*places, *np.asarray(points).flat]):
        return np.searchsorted(places, points, side)  # type: ignore[call-overload]
    beyond = {"left": np.greater_equal, "right": np.greater}[side]
    return elementwise(lambda point: len(places) - np.sum(beyond(places, point)), points)


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    side, bins = "left" if right else "right", _array(bins)
    if len(bins) and bins[0] > bins[-1]:
        return len(bins) - _searchsorted(bins[::-1], x, side)
    return _searchsorted(bins, x, side)


# NumPy's own forms of these put their results in floats.


def _mean(x: Any, axis: Any = None, dtype: object = None, *, keepdims: bool = False) -> Any:
    total = np.sum(_array(x), axis, keepdims=keepdims)
    return np.divide(total, np.size(x) // max(np.size(total), 1))


def _var(
    x: Any, axis: Any = None, dtype: object = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    total = np.sum(np.square(_array(x) - _mean(x, axis, keepdims=True)), axis, keepdims=keepdims)
    return np.divide(total, max(np.size(x) // max(np.size(total), 1) - ddof, 0))


def _cov(x: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    tables = [_array(each) for each in (x, y) if each is not None]
    rows = np.vstack([table if rowvar else table.T for table in tables])
    rows = rows - np.mean(rows, axis=1, keepdims=True)
    return (rows @ rows.T / (rows.shape[1] - (not bias if ddof is None else ddof))).squeeze()[()]


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = np.atleast_2d(_cov(x, y, rowvar))
    deviations = np.sqrt(np.diag(covariance))
    return (covariance / np.outer(deviations, deviations)).squeeze()[()]


def _gradient(x: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    """It is linear, so NumPy's own gives each item's weights."""
    axes = range(np.ndim(x)) if axis is None else np.atleast_1d(axis).tolist()
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)

    def along(axis: int, spacing: Any) -> Any:
        places, step = (spacing, 1.0) if np.ndim(spacing) else (1.0, spacing)
        weights = np.gradient(np.eye(np.shape(x)[axis]), places, axis=0, edge_order=edge_order)
        terms = [(row[row != 0].tolist(), np.flatnonzero(row)) for row in weights]
        return map_along(lambda y: [dot(w, [y[i] for i in at]) / step for w, at in terms], x, axis)

    found = tuple(along(*pair) for pair in zip(axes, spacings, strict=True))
    return found[0] if len(found) == 1 else found


def _bincount(places: Any, weights: Any = None, minlength: int = 0) -> Any:
    places = np.array([operator.index(place) for place in places], int)
    counts = np.bincount(places, minlength=minlength)
    if weights is None:
        return counts
    totals = np.full(len(counts), 0.0, object)
    np.add.at(totals, places, np.asarray(weights, object))
    return _array(totals)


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
        np.quantile: _quantile,
        np.percentile: lambda x, q, *args, **more: _quantile(x, np.divide(q, 100), *args, **more),
        np.median: lambda x, *args, **options: _quantile(x, 0.5, *args, **options),
        np.digitize: _digitize,
        np.count_nonzero: lambda x, *args, **options: np.sum(x != 0, *args, **options),
        np.cov: _cov,
        np.corrcoef: _corrcoef,
        np.gradient: _gradient,
        np.bincount: _bincount,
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
