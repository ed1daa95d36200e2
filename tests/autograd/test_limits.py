"""Infinities, poles, ties and empty arrays, against mpmath, closed forms, NumPy and SciPy."""

import itertools
import math
import warnings
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
import nn
from autograd import Value
from autograd.core.arrays.scalar_array import ScalarArray

INF, NAN = math.inf, math.nan
LOG_SUMS = {
    "logsumexp": ag.logsumexp,
    "logaddexp": lambda xs: ag.logaddexp(*xs),
    "logaddexp.reduce": lambda xs: np.logaddexp.reduce(np.stack(xs)),
}


def derivatives(function, count):
    """A function of x that gives `function(x)` and its first `count` derivatives."""
    functions = list(itertools.accumulate(range(count), lambda f, _: ag.grad(f), initial=function))
    return lambda x: [each(x) for each in functions]


@pytest.mark.parametrize("total", LOG_SUMS.values(), ids=LOG_SUMS)
def test_an_unreachable_state_in_log_space_adds_nothing(total, run):
    def function(x):
        return total([total([x - INF, x * x - INF]), x**3])

    assert_allclose(run(derivatives(function, 3), [2.0]), [[8, 12, 12, 6]], rtol=1e-15)
    assert_allclose(run(lambda x: ag.jvp(function, x, 1.0)[1], [2.0]), [12], rtol=1e-15)
    x = Value(2.0)
    function(x).backward()
    assert x.grad == 12


def test_softmax_and_cross_entropy_of_an_unreachable_state(run):
    def logits(x):
        return [ag.logsumexp([x - INF, x - INF]), x, 0.0]

    s = sp.expit(0.7)
    found = run(derivatives(lambda x: nn.softmax(logits(x))[1], 2), [0.7])
    assert_allclose(found, [[s, s * (1 - s), s * (1 - s) * (1 - 2 * s)]], rtol=1e-14)
    for target in (1, [0, 1, 0]):
        found = run(derivatives(lambda x, t=target: nn.cross_entropy(logits(x), t), 2), [0.7])
        assert_allclose(found, [[-math.log(s), s - 1, s * (1 - s)]], rtol=1e-14)


def test_equal_infinities_share_the_gradient_of_logsumexp(run):
    values, grads = run(ag.value_and_grad(ag.logsumexp), [[-INF] * 4, [INF, 0, INF, -INF]])
    assert values.tolist() == [-INF, INF]
    assert grads.tolist() == [[0.25] * 4, [0.5, 0, 0.5, 0]]


def test_a_left_to_right_hidden_markov_model(run):
    """The forward algorithm in log space has the Hessian of the same sum in probabilities."""
    moves = np.array([[0.6, 0.4, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 0.5, 0.5], [0, 0, 0, 1]])
    with np.errstate(divide="ignore"):
        log_moves, log_start = np.log(moves), np.log([1.0, 0, 0, 0])
    seen = [0.1, 0.9, 2.2, 2.9]

    def in_logs(means):
        alpha = log_start
        for y in seen:
            alpha = ag.logsumexp((alpha - (y - means) ** 2)[:, None] + log_moves, axis=0)
        return ag.logsumexp(alpha)

    def in_probabilities(means):
        alpha = np.exp(log_start)
        for y in seen:
            alpha = (alpha * np.exp(-((y - means) ** 2))) @ moves
        return np.log(alpha.sum())

    means = np.arange(4.0)
    for transform in ag.grad, ag.hessian:
        expected = transform(in_probabilities)(means)
        assert_allclose(run(transform(in_logs), [means])[0], expected, rtol=1e-11)


@cache
def beta_reference():
    rng = np.random.default_rng(5)
    points = np.r_[
        10.0 ** rng.uniform(-30, 30, (30, 2)),
        10.0 ** rng.uniform(-1, 3, (20, 2)),
        rng.uniform(-25, 25, (30, 2)),
        [[1e13, 1], [1e16, 1], [1, 1e16], [1e100, 0.5], [8.999, 9], [9, 9], [1e-9, 2], [3, 1e-9]],
        [[-1e13 - 0.25, 0.3], [-1e13 - 0.25, 2], [-1e13 - 0.25, -0.3], [-0.3, 1e15]],
    ]

    def psi(n, x):
        if x > 0:
            return mp.psi(n, x)
        return mp.psi(0, 1 - x) - mp.pi * mp.cot(mp.pi * x) if n == 0 else (
            (mp.pi / mp.sin(mp.pi * x)) ** 2 - mp.psi(1, 1 - x)
        )  # fmt: skip

    def row(a, b):
        value = (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real
        first, second = psi(0, a + b), psi(1, a + b)
        gradient = [psi(0, a) - first, psi(0, b) - first]
        return [value, *gradient, psi(1, a) - second, -second, -second, psi(1, b) - second]

    with mp.workdps(130):
        return points, np.array([row(*map(mp.mpf, point)) for point in points], dtype=float)


def test_betaln_and_its_derivatives(run):
    def function(x):
        return sp.betaln(x[0], x[1])

    points, exact = beta_reference()
    values, grads = run(ag.value_and_grad(function), points)
    assert_allclose(values, exact[:, 0], rtol=1e-12)
    assert_allclose(grads, exact[:, 1:3], rtol=1e-12)
    hessians = run(ag.hessian(function), points[:-4])
    assert_allclose(hessians.reshape(-1, 4), exact[:-4, 3:], rtol=1e-11)


@pytest.mark.parametrize("b", [1, 2, 3])
def test_betaln_where_two_poles_cancel(b, run):
    """For a whole b, B(a, b) is (b − 1)! / (a (a + 1) ... (a + b − 1))."""
    points = np.array([-3, -4, -50, -1e15, -3.000000001, 1e16])
    factors = points[:, None] + np.arange(b)
    value = math.lgamma(b) - np.log(abs(factors)).sum(1)
    exact = [value, *(c * (factors**-n).sum(1) for n, c in ((1, -1), (2, 1), (3, -2)))]
    for function in (lambda a: sp.betaln(a, b)), (lambda a: sp.betaln(b, a)):
        assert_allclose(run(ag.value_and_grad(function), points), exact[:2], rtol=1e-13)
        assert_allclose(run(derivatives(ag.grad(function), 2), points).T, exact[1:], rtol=1e-13)


def test_betaln_at_poles_and_infinities(run):
    numbers = [-3, -2.5, -1, -0.5, 0, 0.5, 1, 3, 4, INF]
    rows = [*itertools.product(numbers, repeat=2), (NAN, 1), (1, NAN), (-INF, 0.5)]
    rows.remove((INF, INF))  # the limit is −inf, and SciPy has nan
    found = run(lambda x: ag.value_and_grad(sp.betaln)(*x)[0], rows)
    assert_allclose(found, sp.betaln(*np.transpose(rows)), rtol=1e-13, atol=1e-14)


def test_interp_beside_infinities(run):
    tables = [
        *([0, 1, *ys] for ys in itertools.product([-INF, 2, INF, NAN], repeat=2)),
        *([*xs, 2, 5] for xs in ([-INF, 1], [0, INF], [-INF, INF])),
    ]
    rows = [[x, *table] for table in tables for x in (-1, 0, 0.25, 0.5, 0.75, 1, 2, INF, -INF)]
    expected = [np.interp(row[0], row[1:3], row[3:]) for row in rows]
    for interp in ag.interp, np.interp:
        function = ag.value_and_grad(lambda x, f=interp: f(x[0], x[1:3], x[3:]))
        assert_array_equal(run(function, rows)[0], expected)


def test_the_gradient_of_interp_beside_infinities(run):
    rows = [[0.25, 0, 1, -INF, 0], [0.25, 0, 1, -INF, -INF], [3, 0, INF, 2, 5], [0, -INF, 1, 2, 5]]
    found = run(ag.grad(lambda x: ag.interp(x[0], x[1:3], x[3:])), rows)
    assert found.tolist() == [[0, 0, 0, 0.75, 0.25]] * 2 + [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1]]


@pytest.mark.parametrize("order", [1.5, 3, 0.5, -1, 10])
def test_a_norm_of_any_order(order, run):
    rows = np.random.default_rng(6).normal(size=(5, 4))
    values, grads = run(ag.value_and_grad(lambda x: np.linalg.norm(x, order)), rows)
    sizes = np.linalg.norm(rows, order, axis=1, keepdims=True)
    assert_allclose(values, sizes[:, 0], rtol=1e-14)
    assert_allclose(grads, np.sign(rows) * (abs(rows) / sizes) ** (order - 1), rtol=1e-13)


@pytest.mark.parametrize("order", [2, -2, "nuc"])
def test_a_norm_of_singular_values(order):
    def norm(x):
        return np.linalg.norm(x, order)

    matrix = np.random.default_rng(7).normal(size=(3, 2))
    steps = 1e-6 * np.eye(6).reshape(6, 3, 2)
    expected = [(norm(matrix + step) - norm(matrix - step)) / 2e-6 for step in steps]
    value, gradient = ag.value_and_grad(norm)(matrix)
    assert_allclose([value, *gradient.flat], [norm(matrix), *expected], rtol=1e-7)
    with pytest.warns(ag.EagerWarning, match="matrix norm"):
        assert_allclose(ag.jit(ag.grad(norm))(matrix), gradient)
    with pytest.raises(TypeError, match="first derivatives only"):
        ag.hessian(norm)(matrix)


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (np.std, [3.0]),
        (np.std, [2.0, 2.0, 2.0]),
        (lambda x: x.reshape(2, 1).std(axis=1).sum(), [1.0, 2.0]),
        (np.nanstd, [3.0, NAN]),
        *((lambda x, p=p: np.linalg.norm(x, p), [0.0, 0.0]) for p in (None, 3, 0.5, -1)),
    ],
)
def test_a_spread_or_length_of_zero_has_a_gradient_of_zero(function, point, run):
    values, grads = run(ag.value_and_grad(function), [point])
    assert (values.tolist(), grads.tolist()) == ([0], [[0] * len(point)])


# Each is tried on arrays of Values, and must give what it gives on floats or raise as it does.
ON_ARRAYS = [
    *("np.any(x)", "np.all(x)", "np.max(x)", "np.argmin(x)", "np.sort(x)", "np.cumsum(x)"),
    *("x.any()", "x.all(axis=0)", "np.nanprod(x)", "np.nancumsum(x)", "np.nancumprod(x)"),
    *("x == x.max()", "x != x", "np.unique(x[x == x])", "np.array_equal(x, x + 0)"),
    "np.linspace(-1, np.nan_to_num(x[1]) % 7, 4, dtype=int)",
    *("np.median(x)", "np.nanmedian(x)", "np.median(table(x), axis=(0, 1), keepdims=True)"),
    *("np.quantile(x[[0, -1]], [[0, 0.3], [0.5, 1]])", "np.percentile(table(x), 75, axis=-1)"),
    *("np.quantile(table(x), 0.3, method='lower')", "np.digitize(x, [0, 2, 1])"),
    *("np.mean(x)", "np.std(x)", "np.var(x, ddof=2)", "np.mean(x, where=x > 0)", "np.nansum(x)"),
    *("np.nanmean(x)", "np.nanstd(table(x), axis=0)", "np.cov(x, ddof=3)", "np.corrcoef(x, 3 * x)"),
    *("np.gradient(x)", "np.gradient(x, np.arange(len(x)))", "np.gradient(x, np.arange(3) ** 2)"),
    *("np.interp(x, [1], [3])", "np.interp([0.25, 0.5, 1, 1.75], [0, 1, 2], x[:3])"),
    *("np.linspace(x[0], 2, 0)", "np.linspace(x[0], 2, 1)", "np.linspace(x, 2, 3, axis=1)"),
    *("np.linspace(1, x[0], 3, endpoint=False, retstep=True)[1]", "np.round(x, 400)"),
    *(f"np.linalg.norm(x, {p})" for p in (None, 0, 1, 2, 3, 0.5, -1, "INF", "-INF", "'fro'")),
    *(f"np.linalg.norm(table(x), {p})" for p in ("'fro'", 1, -1, "INF", "-INF", 3)),
    "np.linalg.norm(table(x), 3, axis=1, keepdims=True)",
]


def table(x):
    return x[:4].reshape(2, 2)


def outcome(code, x):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            result = np.asarray(eval(code, globals(), {"x": x}), dtype=object)
        except (ValueError, IndexError):
            return np.array(-999.0)
    numbers = [item.data if isinstance(item, Value) else item for item in result.flat]
    return np.array(numbers, float).reshape(result.shape)


@pytest.mark.parametrize("code", ON_ARRAYS)
def test_odd_arrays_give_what_they_give_on_floats(code):
    pytest.importorskip("numpy", "2.3")  # the answers for empty arrays have changed over time
    rng = np.random.default_rng(8)
    pools = [0.0, -0.0, 1, 1, 2, -1, 0.5], [0, 1, -2, INF, -INF], [0, 1, -2, NAN], [1e100, 1e-100]
    arrays = [rng.choice(pool, size) for pool in pools for size in (0, 1, 1, 2, 3, 4, 4, 5)]
    for x in arrays:
        values = np.array(list(map(Value, x)), object).view(ScalarArray)
        found, expected = outcome(code, values), outcome(code, x)
        assert found.shape == expected.shape, x
        assert_allclose(found, expected, rtol=1e-13, atol=1e-15, err_msg=str(x))


@pytest.mark.parametrize("edge_order", [1, 2])
def test_np_gradient_by_its_coordinates(edge_order, run):
    def function(t):
        return np.gradient(np.array([1.0, 4, 2, 8]), t, edge_order=edge_order)

    for t in np.array([[0, 0.5, 2, 2.25], [0, 1, 2, 3]]):
        steps = 1e-6 * np.eye(4)
        expected = [(function(t + step) - function(t - step)) / 2e-6 for step in steps]
        assert_allclose(run(ag.jacobian(function), [t])[0].T, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_puts_a_nan_last(side, run):
    def places(x):
        return np.searchsorted(np.sort(x), [0, 1, INF, NAN], side) * 1.0

    rows = np.array([[1, 0, 1], [NAN, 1, -2], [INF, NAN, NAN]])
    found = run(lambda x: ag.jvp(places, x, np.ones(3))[0], rows)
    assert found.tolist() == [places(row).tolist() for row in rows]


@pytest.mark.parametrize("function", [ag.erf, sp.ndtr, ag.log_ndtr, ag.atan, ag.tanh])
def test_a_function_that_levels_off_is_flat_at_infinity(function, run):
    """As for the last class of an ordered probit model, whose upper limit is inf."""
    assert run(derivatives(ag.grad(function), 2), [INF]).tolist() == [[0, 0, 0]]


def test_a_correlation_stays_within_one(run):
    rows = np.random.default_rng(9).normal(size=(40, 5))
    found = run(ag.value_and_grad(lambda x: np.corrcoef(x, 3 * x)[0, 1]), rows)[0]
    assert 1 - 1e-15 < found.min() <= found.max() <= 1


def test_numpys_own_sorting_refuses_a_nan():
    for function in np.unique, lambda x: np.partition(x, 0), lambda x: np.histogram(x, [0, 9])[0]:
        with pytest.raises(ValueError, match="cannot order a nan"):
            ag.jacobian(function)(np.array([NAN, 1.0]))
    assert ag.jacobian(np.unique)(np.array([2.0, 1.0])).tolist() == [[0, 1], [1, 0]]


def test_logsumexp_over_several_axes():
    x = np.random.default_rng(10).normal(size=(2, 3, 4))
    found = ag.logsumexp(x, axis=(0, -1), keepdims=True)
    assert_allclose(found, sp.logsumexp(x, axis=(0, -1), keepdims=True), rtol=1e-14)


@pytest.mark.parametrize("ufunc", [np.cbrt, np.rint, np.ceil, np.trunc, np.fmod, sp.xlogy])
def test_last_digits_and_the_sign_of_zero(ufunc, run):
    sizes = [0.0, 5e-324, 1e-170, 0.3, 0.5, 1, 1.5, 2.5, 27, 2.0**52 + 1, 1e134, 1.7e308, INF]
    rows = np.array(list(itertools.product([*sizes, *-np.array(sizes), NAN], repeat=ufunc.nin)))
    found = run(ag.value_and_grad(lambda x: ufunc(*x)), rows)[0]
    with np.errstate(all="ignore"):
        expected = ufunc(*rows.T)
    assert_allclose(found, expected, rtol=1e-15)
    assert_array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))
