"""NumPy code means on Values what it means on floats, and compiles with no path for each row."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy
import scipy.special as sp
from numpy.testing import assert_allclose

import autograd as ag
from autograd import Value

KNOTS, HEIGHTS = np.array([-1.5, -0.2, 0.1, 2.0]), np.array([3.0, -1.0, 0.5, 4.0])
MATRIX = np.array([[0.0, 2.0, 1.0], [1.0, -1.0, 0.5], [3.0, 0.2, -2.0]])


def overwritten(x):
    y = x.copy()
    y[y < 0] = 0.25
    y += x
    y[1:] *= 2
    return y


def filled(x):
    y = np.zeros_like(x)
    y[0], y[2:4] = x[1] ** 2, x[:2]
    return np.exp(y) + 1 / y[2:].sum()


def scattered(x):
    y = np.zeros_like(x)
    np.add.at(y, [0, 2, 2, 0, 5, 0], x)
    return y


# Each takes six numbers, which may be nan or inf.
ANY_NUMBERS = {
    "mask": lambda x: (x > 0) * x + ((x < 1) & ~(x < -1)) + (x >= x[0]).astype(float),
    "count": lambda x: np.sum(x > 0) + np.mean(x < 1) + np.any(x > 2) + (x > -2).all() * x[0],
    "where": lambda x: np.where(x > 0, np.sqrt(x), x * x) + np.where(x < 1, 1, 2.5),
    "where of a scalar": lambda x: np.where(x[0] > 0, x[1], 0) + np.where(x[2] > 0, x, 1),
    "select": lambda x: np.select([x < -1, x < 1], [x * x, 2.0], default=x),
    "clip": lambda x: np.clip(x, -1, x[0]) + x.clip(0, None) + np.clip(x[1], None, 0.5),
    "maximum": lambda x: np.maximum(x, 0) + np.minimum(x[::-1], x) + np.maximum(x[0], KNOTS[1]),
    "fmax": lambda x: np.fmax(x, 0.3) + np.fmin(x[::-1], x),
    "max": lambda x: [np.max(x), x.min(), np.ptp(x), *x.reshape(2, 3).max(axis=0)],
    "max of a table": lambda x: x.reshape(2, 3) - np.max(x.reshape(2, 3), axis=1, keepdims=True),
    "running max": np.maximum.accumulate,
    "argmax": lambda x: [x[np.argmax(x)], x.argmin(), *x.reshape(3, 2).argmax(axis=1)],
    "sort": lambda x: np.sort(x) + np.sort(x.reshape(2, 3), axis=0).ravel(),
    "argsort": lambda x: x[np.argsort(x[::-1], kind="stable")],
    "median": lambda x: [np.median(x), np.median(x[1:]), *np.median(x.reshape(2, 3), axis=1)],
    "interp": lambda x: np.interp(x, KNOTS, HEIGHTS) + np.interp(x[0], [0, 1], [2, 5], left=7),
    "periodic interp": lambda x: np.interp(x, KNOTS, HEIGHTS, period=4),
    "searchsorted": lambda x: HEIGHTS[np.searchsorted(KNOTS[1:], x, side="right")] * x,
    "isnan": lambda x: np.isnan(x) + 2 * np.isinf(x) + np.isfinite(x) * x + ~np.isnan(x[0]),
    "nan_to_num": lambda x: np.nan_to_num(x) / 4 + np.nan_to_num(x, nan=2, posinf=3, neginf=4),
    "nansum": lambda x: [np.nansum(x), np.nanmean(x), np.nanmax(x), np.nanmin(x)],
    "isclose": lambda x: np.isclose(x, 1, atol=0.5) * x + np.allclose(x, x[0], rtol=3),
    "rounding": lambda x: x * (np.floor(x) + np.ceil(x) + np.trunc(x) + np.round(x) + x.round(1)),
    "remainders": lambda x: x % 0.7 + 5 % x + x // 0.3 + np.fmod(x, 0.9) + np.mod(x[0], KNOTS[0]),
    "signs": lambda x: np.sign(x) * x + np.copysign(x, x[0]) + np.heaviside(x, 0.5) + np.abs(x),
    "logic": lambda x: np.logical_and(x > 0, x) + np.logical_or(x < 0, x > 1) * x + np.signbit(x),
    "powers": lambda x: x**2 + 2.0**x + np.square(x) + np.exp2(x) + np.reciprocal(x) + np.cbrt(x),
    "constants among them": lambda x: np.log(np.append(x, 2.0)),
    "division by a zero": lambda x: np.concatenate([x, [1.0]]) / np.arange(7),
    "angles": lambda x: np.hypot(x, 2) + np.arctan2(x, x[0]) + np.degrees(x) + np.deg2rad(x),
    "logaddexp": lambda x: np.logaddexp(x, 0) + np.logaddexp.reduce(x) + np.logaddexp2(x, 1),
    "scipy": lambda x: sp.gammaln(x * x + 1) + sp.ndtr(x) + sp.log_expit(x) + sp.erfc(x),
    "scipy on a scalar and data": lambda x: sp.digamma(np.arange(1, 4) + x[0] ** 2),
    "xlogy": lambda x: sp.xlogy(np.arange(6) % 2, x) + sp.xlog1py(x, x * x),
    "masked": lambda x: np.divide(1, x, out=np.zeros_like(x), where=x > 0) + np.sum(x, where=x < 1),
    "bins": lambda x: np.digitize(x, KNOTS) * x + np.digitize(x, [1, 0]) + np.count_nonzero(x > 0),
    "in place": overwritten,
    "zeros_like": filled,
    "add.at": scattered,
}
FINITE_NUMBERS = {
    "moments": lambda x: [x.mean(), np.var(x), x.std(ddof=1), np.average(x, weights=np.exp(x))],
    "table": lambda x: np.mean(x.reshape(2, 3), axis=0) + x.reshape(3, 2).T.std(axis=0),
    "quantiles": lambda x: np.percentile(x, 90) + np.quantile(x.reshape(2, 3), [0.1, 1], axis=1),
    "cov": lambda x: np.cov(x.reshape(3, 2), rowvar=False) * np.corrcoef(x[:4], KNOTS) + np.cov(x),
    "gradient": lambda x: (
        np.gradient(x[:4], KNOTS) + np.gradient(x.reshape(3, 2), x[0])[0][1:].ravel()
    ),
    "groups": lambda x: np.bincount([0, 2, 2, 0, 0, 3], x * x),
    "sums": lambda x: np.cumsum(x)[1:] * np.diff(x) + np.cumprod(x)[1:] + np.prod(x),
    "products": lambda x: np.outer(x, x)[:3, :3] @ MATRIX + np.dot(x, x) + np.kron(x[:3], x[3]),
    "einsum": lambda x: np.einsum("i,ij,j", x[:3], MATRIX, x[3:]) + np.cross(x[:3], x[3:]),
    "norm": lambda x: [np.linalg.norm(x), np.linalg.norm(x, 1), np.linalg.norm(x, np.inf)],
    "norm of rows": lambda x: np.linalg.norm(x.reshape(2, 3), axis=1),
    "stack": lambda x: np.tanh(np.stack([x[0], 1.0, x[2]])) @ np.vstack([x[:3], x[3:], KNOTS[1:]]),
    "moves": lambda x: np.roll(x, 2) * np.flip(x) + np.pad(x[1:5], 1) + np.tile(x[:2], 3),
    "diag": lambda x: np.log1p(np.diag(x[:3] ** 2)) + np.triu(np.outer(x[:3], x[3:])),
    "polynomial": lambda x: np.polyval(x, 0.3) + np.polyval(HEIGHTS, x) + np.convolve(x, x)[:6],
    "frompyfunc": lambda x: np.frompyfunc(lambda a, b: a * b, 2, 1)(x[0], 2) + x[1],
    "linspace": lambda x: np.sin(np.linspace(x[0], x[1], 4)),
    "heights": lambda x: np.interp([-2, -1, 0.1, 1.9, 3], KNOTS, x[:4]),
    "knots": lambda x: np.interp([x[0], 0.5, 2], np.cumsum(np.exp(x[1:4])), x[3:]),
    "index": lambda x: HEIGHTS[np.clip(x + 2, 0, 3).astype(int)] * x + x[np.where(x > 0, 1, 2)],
    "gamma": lambda x: sp.gamma(x) + sp.betaln(x * x, 2) + sp.logit(sp.expit(x)) + np.sinc(x),
    "solve": lambda x: np.linalg.solve(MATRIX * x[:3] + x[3], x[3:]),
    "solve for floats": lambda x: np.linalg.solve(MATRIX, x.reshape(3, 2)),
    "inv": lambda x: np.linalg.inv(x[:4].reshape(2, 2)) * np.linalg.det(MATRIX + x[:3]),
    "slogdet": lambda x: list(np.linalg.slogdet(MATRIX + x[0] * np.eye(3))),
    "cholesky": lambda x: np.linalg.cholesky(np.outer(x[:3], x[:3]) + np.eye(3)),
    "matrix_power": lambda x: np.linalg.matrix_power(x[:4].reshape(2, 2), 3),
    "logsumexp": lambda x: ag.logsumexp(x.reshape(2, 3), axis=0) + sp.softmax(x[:3]),
    "a table built of them": lambda x: np.array([[x[0], 1], [x[1], x[2]]]).mean(axis=0) @ x[:2],
}
FUNCTIONS = ANY_NUMBERS | FINITE_NUMBERS


def rows_for(name):
    """More rows than a function may have paths."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 6)) * 1.5
    if name in ANY_NUMBERS:
        odd = rng.choice([np.nan, np.nan, np.inf, -np.inf, 0.0, 1.0, 0.5], (30, 6))
        rows[70:] = np.where(rng.random((30, 6)) < 0.25, odd, rows[70:])
    return rows


def on_floats(function, rows):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.array([function(row) for row in rows], dtype=float)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_same_as_on_floats(name):
    if name in ("clip", "einsum"):  # 1.24 passes over a nan limit, and refuses objects
        pytest.importorskip("numpy", "2")
    if name == "logsumexp":  # 1.15's softmax refuses objects
        pytest.importorskip("scipy", "1.16")
    function, rows = FUNCTIONS[name], rows_for(name)
    direction = np.cos(np.arange(6))

    def with_slope(x):
        return ag.jvp(function, x, direction)

    expected = on_floats(function, rows)
    values, slopes = map(np.array, zip(*map(with_slope, rows[::3])))
    assert_allclose(values, expected[::3], rtol=1e-11, atol=1e-13)
    ahead, behind = (on_floats(function, rows[:30:3] + h * direction) for h in (1e-7, -1e-7))
    with np.errstate(all="ignore"):
        differences = (ahead - behind) / 2e-7
    is_finite = np.isfinite(differences)
    assert_allclose(slopes[:10][is_finite], differences[is_finite], rtol=1e-5, atol=1e-6)

    with warnings.catch_warnings():
        if name in (
            "frompyfunc",
            "gamma",
            "logsumexp",
            "vectorize",
        ):  # on floats, the real thing runs
            warnings.simplefilter("ignore", ag.EagerWarning)
        found = ag.compile(function, np.zeros(6)).map(rows)
    assert_allclose(found, expected, rtol=1e-11, atol=1e-13)
    compiled = ag.compile(with_slope, np.zeros(6)).map(rows)
    assert_allclose(compiled[0], expected, rtol=1e-11, atol=1e-13)
    is_finite = np.isfinite(slopes)
    assert_allclose(compiled[1][::3][is_finite], slopes[is_finite], rtol=1e-9, atol=1e-12)


def test_a_mask_that_picks_items_is_a_path_for_each_mask(run):
    rows = [[1, -2, 3], [-1, -1, 2], [4, 5, 6], [2, -7, 1]]
    found = run(ag.grad(lambda x: np.sum(x[x > 0] ** 2) + KNOTS[1:][x < 0].sum() * x[0]), rows)
    assert_allclose(found, [[2.1, 0, 6], [-0.1, 0, 4], [8, 10, 12], [4.1, 0, 2]])


@pytest.mark.filterwarnings("ignore:cannot compile a use of pandas")
def test_pandas_columns(run):
    table = pd.DataFrame({"a": [1.0, 2.0, 4.0], "y": [0.0, 3.0, 1.0]})

    def loss(p):
        return np.sum((table["y"] - p[0] * table["a"] - np.exp(p * table["a"].values)) ** 2)

    point = np.array([0.1, 0.2, -0.3])
    value, gradient = run(ag.value_and_grad(loss), [point])
    assert value[0] == pytest.approx(loss(point), rel=1e-14)
    assert_allclose(gradient[0], scipy.optimize.approx_fprime(point, loss), rtol=1e-5, atol=1e-6)


def test_rounding_a_value_gives_plain_numbers(run):
    x = Value(-2.5)
    assert [math.floor(x), math.ceil(x), math.trunc(x), round(x), round(x, 1)] == [
        -3,
        -2,
        -2,
        -2,
        -2.5,
    ]
    rows = np.linspace(0, 300, 100)
    assert_allclose(run(ag.grad(lambda x: x * math.floor(x)), rows), np.floor(rows))


def stored(x):
    y = np.zeros(2)
    y[0] = x[0]


def accumulated(x):
    y = np.zeros(2)
    y += x


def built(x):
    return np.array([[x[0], 1.0], [0.0, x[1]]])


@pytest.mark.parametrize(
    ("function", "remedy", "unwanted"),
    [
        (stored, "dtype=object", "math.exp"),
        (accumulated, "dtype=object", "math.exp"),
        (lambda x: np.array([x[0]], dtype=float), "dtype=object", "primitive"),
        (lambda x: math.exp(x[0]), r"autograd.exp\(v\)", "primitive"),
        (lambda x: sp.j0(x), "j0 cannot take Values.*primitive", "math.exp"),
        (lambda x: sp.j0(x[0]), "j0 cannot take Values.*primitive", "math.exp"),
        (lambda x: np.linalg.solve(built(x), KNOTS[:2]), "autograd.linalg", "math.exp"),
        (lambda x: np.linalg.det(built(x)), "autograd.linalg", "math.exp"),
        (lambda x: scipy.linalg.solve(built(x), x), "autograd.linalg", "math.exp"),
        (lambda x: np.linalg.eigh(np.diag(x)), "linalg has solve", "math.exp"),
        (lambda x: np.mean(x - pd.Series([1, 2])), "to_numpy", "np.stack"),
        (lambda x: [1, 2, 3][x[0]], "autograd.take", "np.stack"),
        (lambda x: np.exp(built(x)), "np.stack", "linalg"),
        (lambda x: sp.gammaln(built(x)), "np.stack", "linalg"),
        (lambda x: scipy.stats.norm.logpdf(x), "scipy", "math.exp"),
        (lambda x: scipy.integrate.quad(np.exp, 0, x[0]), "scipy.*primitive", "math.exp"),
    ],
)
def test_what_cannot_work_names_its_own_remedy(function, remedy, unwanted):
    for attempt in ag.grad(function), lambda x: ag.compile(ag.grad(function), x)(x):
        with pytest.raises(TypeError, match=remedy) as caught:
            attempt(np.array([1.0, 2.0]))
        assert unwanted not in str(caught.value)


def test_scipys_logsumexp_points_to_ours():
    with pytest.raises(TypeError, match=r"write it with autograd\.logsumexp"):
        ag.grad(sp.logsumexp)(np.ones(2))


BESSEL = ag.primitive("bessel", sp.j0, lambda x, out: (-sp.j1(x),))


def stored_number(x):
    y = np.zeros(2)
    y[0] = x
    return y.sum()


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (ag.grad(BESSEL), "j0, which has no native code"),
        (stored_number, "dtype=object"),
        (lambda x: {1.0: 2}.get(x, 3), "autograd.take\\(mapping"),
    ],
)
def test_what_runs_in_python_names_its_own_remedy(function, remedy):
    rows = np.linspace(1, 2, 100)
    with pytest.warns(ag.EagerWarning, match=remedy) as caught:
        assert_allclose(ag.compile(function, 1.0).map(rows), list(map(function, rows)))
    assert "where" not in str(caught[0].message)


ON_PLAIN_ARRAYS = {
    "maximum": lambda x: np.maximum(x, 0) + np.minimum(2 * x, x[::-1]) + np.fmax(0, x),
    "max": lambda x: np.max(x) + x.reshape(2, 4).min(axis=1).sum() + np.maximum(x, x[0].data),
    "clip": lambda x: np.clip(x, 0, 1) + x.clip(None, 0) + np.clip(x, a_min=0, a_max=None),
    "where": lambda x: np.maximum(np.where(x > 0, x * x, -x), 1) * ~(x < -1),
    "meets a Value": lambda x: np.maximum(x * x[0], 0) + np.maximum(x, x[1]),
    "others": lambda x: np.tanh(x).mean() + np.std(x + np.arange(8)) + (x @ x) * np.abs(x),
    "joined": lambda x: np.maximum(np.concatenate([x, x]), 0),
}


@pytest.mark.parametrize(
    "convert", [np.asarray, lambda x: np.array(list(x))], ids=["array", "list"]
)
@pytest.mark.parametrize("name", ON_PLAIN_ARRAYS)
def test_a_plain_array_of_values_compiles_with_its_own_ties_and_nans(name, convert):
    function = ON_PLAIN_ARRAYS[name]
    both = ag.value_and_grad(lambda x: np.sum(function(convert(x))))
    numbers = [0, 0, 1, -1, 0.5, 2, -3, np.nan]
    rows = np.random.default_rng(0).choice(numbers, (100, 8), p=[0.14] * 7 + [0.02])
    with np.errstate(all="ignore"):
        values, grads = map(np.array, zip(*map(both, rows)))
    found = ag.compile(both, rows[0]).map(rows)
    assert_allclose(found[0], values, rtol=1e-13)
    assert_allclose(found[1], grads, rtol=1e-13)


def test_jit_returns_the_kind_of_array_that_python_does():
    def function(v):
        return v * np.ones(2), np.array([v, v]), np.array([v, v]) > 0

    jitted, v = ag.jit(function), Value(2)
    for _ in range(3):
        assert [(type(x), x.dtype) for x in jitted(v)] == [(type(x), x.dtype) for x in function(v)]
