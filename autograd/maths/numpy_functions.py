"""NumPy's functions that need floats, or would branch on objects, rewritten for Values.

All the others, such as `np.sum` and `np.concatenate`, run as NumPy wrote them.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from autograd.core import ops
from autograd.core.arrays.scalar_array import FUNCTIONS, elementwise, has_scalars, scalar_array
from autograd.core.ieee import Number, Symbolic
from autograd.core.operation import Differentiable, data_of
from autograd.maths import linalg
from autograd.maths.axes import Axes, map_along, reduce_along, rows_along
from autograd.maths.functions import clip, interp, where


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
    """`where`, but with the type that NumPy would give, since the result may be an index."""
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
    result = interp(xp[0] + np.zeros(np.shape(x)) if len(xp) == 1 else x, xp, fp)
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
    scale = ops.pow(10.0, abs(decimals))
    result = np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale
    return _stored(result, out)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = elementwise(data_of, a), elementwise(data_of, b)
    with np.errstate(all="ignore"):
        near = np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b)
    return near | (a == b) | (np.isnan(a) & np.isnan(b) & equal_nan)


def _array_equal(a: Any, b: Any, equal_nan: bool = False) -> Any:
    return np.shape(a) == np.shape(b) and np.all(_isclose(a, b, 0.0, 0.0, equal_nan))


def _sinc(x: Any) -> Any:
    """Near 0 it uses the Taylor series, since the derivatives of sin(t) / t cancel there."""
    t = math.pi * x
    series = sum((-1) ** k / math.factorial(2 * k + 1) * t ** (2 * k) for k in range(9))
    return where(abs(t) < 0.5, series, ops.div(np.sin(t), t))


def _linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop = map(_array, np.broadcast_arrays(_array(start), _array(stop)))
    counts, steps = np.linspace(0, num, num, endpoint=False), num - bool(endpoint)
    step = (stop - start) / max(steps, 1)
    points = _array(counts.reshape(num, *[1] * start.ndim) * step + start)
    if endpoint and num > 1:
        points[-1] = stop[()]
    points = np.moveaxis(points, 0, axis)
    if np.issubdtype(dtype, np.integer):
        points = np.floor(points).astype(dtype)
    return (points, step if steps > 0 else math.nan) if retstep else points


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
        are_tied = (a == b) | ((a != a) & (b != b))
        swaps = (b < a) | ((a != a) & (b == b)) | (are_tied & (places[j] < places[i]))
        for each in (keys, places, *results):
            choose = ops.either if each is keys or each is places else _choose
            each[i], each[j] = choose(swaps, each[j], each[i]), choose(swaps, each[i], each[j])
    return results


def _sort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, row)[0], x, axis)


def _argsort(x: Any, axis: int | None = -1, kind: object = None, *, stable: object = None) -> Any:
    return map_along(lambda row: _sorted_by(row, list(range(len(row))))[0], x, axis)


def _quantile(x: Any, q: Any, axis: Any = None, *, method: str = "linear", **options: Any) -> Any:
    fractions = np.ravel(q)
    if not all((fraction >= 0) & (fraction <= 1) for fraction in fractions):
        raise ValueError("a quantile must be from 0 to 1, and a percentile from 0 to 100")

    def at(fraction: Number, ordered: list[Number]) -> Number:
        last = len(ordered) - 1
        place = fraction * last
        if method != "linear":  # NumPy's quantile of the places themselves says where to look
            place = np.quantile(np.arange(last + 1.0), fraction, method=method)  # type: ignore[call-overload]
        below, share = divmod(place, 1)
        low, high = ordered[int(below)], ordered[min(int(below) + 1, last)]
        if method != "linear" and not share:
            return low
        return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)

    statistics = [partial(at, fraction) for fraction in fractions]
    found = _order_statistics(statistics, x, axis, **options)
    return found.reshape(np.shape(q) + found.shape[1:])[()]


def _median(x: Any, axis: Axes = None, **options: Any) -> Any:
    return _order_statistics([_middle], x, axis, **options)[0]


def _middle(ordered: list[Number]) -> Number:
    half, is_odd = divmod(len(ordered), 2)
    return ordered[half] if is_odd else (ordered[half - 1] + ordered[half]) / 2


def _order_statistics(
    statistics: Sequence[Callable[[list[Number]], Number]],
    x: Any,
    axis: Axes,
    keepdims: bool = False,
    overwrite_input: bool = False,
    skips_nan: bool = False,
) -> Any:
    """Each statistic of each sorted row. A row that is empty or has a nan gives nan."""
    rows, dims = rows_along(x, axis, keepdims)
    if skips_nan:
        rows = [[item for item in row if not np.isnan(item)] for row in rows]
    rows = [_sorted_by(row, row)[0] or [math.nan] for row in rows]
    found = [where(np.isnan(row[-1]), math.nan, of(row)) for of in statistics for row in rows]
    return scalar_array(found, (len(statistics), *dims))


def _percentile(x: Any, q: Any, axis: Any = None, **options: Any) -> Any:
    return _quantile(x, np.divide(q, 100), axis, **options)


def _refusing_nan(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Run NumPy's own code, which sorts objects with `<` and so would misplace a nan."""
    if np.any(np.isnan(_array(args[0]))):
        raise ValueError(f"np.{function.__name__} cannot order a nan among Values: drop it first")
    return np.empty(0).__array_function__(function, (np.ndarray,), args, options)


def _searchsorted(knots: Any, x: Any, side: str = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', got {side!r}")
    places, points = elementwise(data_of, knots), elementwise(data_of, x)
    if not has_scalars([*places, *np.asarray(points).flat]):
        return np.searchsorted(places, points, side)  # type: ignore[call-overload]
    places = _array(places)

    def count_before(point: Number) -> Number:
        if side == "left":
            return np.sum((places < point) | (np.isnan(point) & ~np.isnan(places)))
        return np.sum((places <= point) | np.isnan(point))

    return elementwise(count_before, points)


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    side, bins = "left" if right else "right", _array(bins)
    if not np.any(bins[:-1] > bins[1:]):
        return _searchsorted(bins, x, side)
    if np.any(bins[:-1] < bins[1:]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - _searchsorted(bins[::-1], x, side)


# Statistics. NumPy's own code for these stores its results in arrays of floats.


def _count(x: Any, axis: Any, where: Any = True, keepdims: bool = False) -> Any:
    """How many items `np.sum` adds up for each of its results."""
    return np.sum(np.ones(np.shape(x), int) * where, axis, keepdims=keepdims)


def _mean(x: Any, axis: Any = None, dtype: object = None, **options: Any) -> Any:
    return np.divide(np.sum(_array(x), axis, **options), _count(x, axis, **options))


def _var(x: Any, axis: Any = None, dtype: object = None, *, ddof: float = 0, **options: Any) -> Any:
    deviations = _array(x) - _mean(x, axis, **(options | {"keepdims": True}))
    if "where" in options:  # squaring a nan that is left out would still give a gradient of nan
        deviations = where(options["where"], deviations, 0.0)
    total = np.sum(np.square(deviations), axis, **options)
    return np.divide(total, np.maximum(_count(x, axis, **options) - ddof, 0))


def _std(*args: Any, **options: Any) -> Any:
    return _flat_at_zero(np.sqrt, _var(*args, **options))


def _flat_at_zero(power: Callable[[Any], Any], x: Any) -> Any:
    """Apply a power whose slope at 0 is infinite. As for `hypot`, the gradient there is 0."""
    return where(x == 0.0, power(np.float64(0.0)), power(x))


def _without_nan(function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Any:
    return function(x, *args, where=~np.isnan(x) & options.pop("where", True), **options)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = _array(x)
    axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).tolist())
    total = partial(np.sum, axis=axes, keepdims=keepdims)
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2), ("f", 2)):
        return _flat_at_zero(np.sqrt, total(x * x))
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = np.sum(abs(x), axes[0 if abs(ord) == 1 else 1], keepdims=True)
        return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        norm = linalg.singular_value_norm(ord, x.shape[axes[0]], x.shape[axes[1]])
        return reduce_along(norm.apply, x, axes, keepdims=keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise ValueError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    if abs(ord) == math.inf:
        largest = partial(np.max, initial=0.0)
        return (largest if ord > 0 else np.min)(abs(x), axes, keepdims=keepdims)
    if ord in (0, 1):
        return total(abs(x) if ord else (x != 0.0) * 1.0)
    with np.errstate(divide="ignore"):  # 0 to a negative power
        powers = abs(x) ** ord if ord > 1 else _flat_at_zero(lambda size: size**ord, abs(x))
        return _flat_at_zero(lambda size: size ** (1 / ord), total(powers))


def _cov(x: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    tables = [_array(each) for each in (x, y) if each is not None]
    rows = np.vstack([table if rowvar else table.T for table in tables])
    rows = rows - np.mean(rows, axis=1, keepdims=True)
    freedom = max(rows.shape[1] - (not bias if ddof is None else ddof), 0)
    return (rows @ rows.T / freedom).squeeze()[()]


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = np.atleast_2d(_cov(x, y, rowvar))
    deviations = np.sqrt(np.diag(covariance))
    # Rounding can take a correlation just past 1, where arccos or arctanh of it would be nan.
    return clip(covariance / deviations[:, None] / deviations, -1.0, 1.0).squeeze()[()]


def _gradient(x: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    axes = range(np.ndim(x)) if axis is None else np.atleast_1d(axis).tolist()
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    found = tuple(
        map_along(partial(_slopes, spacing, edge_order), x, each)
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return found[0] if len(found) == 1 else found


def _slopes(spacing: Any, edge_order: int, row: list[Number]) -> list[Number]:
    """`np.gradient` of one row. `spacing` is the step between its items, or their coordinates."""
    if edge_order not in (1, 2) or len(row) <= edge_order:
        raise ValueError("np.gradient needs an edge_order of 1 or 2, and more items than that")
    if np.ndim(spacing) and np.shape(spacing) != (len(row),):
        raise ValueError(f"np.gradient got {np.size(spacing)} coordinates for {len(row)} items")
    y = _array(row)
    steps = np.diff(_array(spacing)) if np.ndim(spacing) else _array([spacing] * (len(y) - 1))
    before, after, chords = steps[:-1], steps[1:], np.diff(y) / steps
    inner = (y[2:] - y[:-2]) / (before + after)
    if np.ndim(spacing):
        weighted = (after * chords[:-1] + before * chords[1:]) / (before + after)
        # With even steps, NumPy does not read the middle item, so a nan there does not count.
        inner = where(np.all(before == after) & ~np.isfinite(weighted), inner, weighted)
    if edge_order == 1:
        return [chords[0], *inner, chords[-1]]
    bends = np.diff(chords) / (before + after)  # of the parabola through each three neighbours
    return [chords[0] - steps[0] * bends[0], *inner, chords[-1] + steps[-1] * bends[-1]]


def _bincount(places: Any, weights: Any = None, minlength: int = 0) -> Any:
    places = np.array([operator.index(place) for place in places], int)
    counts = np.bincount(places, minlength=minlength)
    if weights is None:
        return counts
    totals = np.full(len(counts), 0.0, object)
    np.add.at(totals, places, np.asarray(weights, object))
    return _array(totals)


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
        np.array_equal: _array_equal,
        np.sinc: _sinc,
        np.argmax: partial(reduce_along, partial(_place_of_largest, sign=1.0)),
        np.argmin: partial(reduce_along, partial(_place_of_largest, sign=-1.0)),
        np.sort: _sort,
        np.argsort: _argsort,
        np.quantile: _quantile,
        np.percentile: _percentile,
        np.median: _median,
        np.nanquantile: partial(_quantile, skips_nan=True),
        np.nanpercentile: partial(_percentile, skips_nan=True),
        np.nanmedian: partial(_median, skips_nan=True),
        **{
            function: partial(_refusing_nan, function)
            for function in (np.unique, np.partition, np.argpartition, np.lexsort, np.histogram)
        },
        np.any: lambda x, axis=None, **options: np.logical_or.reduce(
            _array(x) != 0, axis, **options
        ),
        np.all: lambda x, axis=None, **options: np.logical_and.reduce(
            _array(x) != 0, axis, **options
        ),
        np.linspace: _linspace,
        np.linalg.norm: _norm,
        np.digitize: _digitize,
        np.count_nonzero: lambda x, *args, **options: np.sum(x != 0, *args, **options),
        np.cov: _cov,
        np.corrcoef: _corrcoef,
        np.gradient: _gradient,
        np.bincount: _bincount,
        np.searchsorted: _searchsorted,
        np.mean: _mean,
        np.var: _var,
        np.std: _std,
        np.nansum: partial(_without_nan, np.sum),
        np.nanprod: partial(_without_nan, np.prod),
        np.nancumsum: lambda x, axis=None: np.cumsum(where(np.isnan(x), 0.0, x), axis),
        np.nancumprod: lambda x, axis=None: np.cumprod(where(np.isnan(x), 1.0, x), axis),
        np.nanmean: partial(_without_nan, _mean),
        np.nanvar: partial(_without_nan, _var),
        np.nanstd: partial(_without_nan, _std),
        np.nanmax: lambda x, axis=None, **options: np.fmax.reduce(x, axis, **options),
        np.nanmin: lambda x, axis=None, **options: np.fmin.reduce(x, axis, **options),
        **{getattr(np.linalg, name): getattr(linalg, name) for name in linalg.__all__},
    }
)
