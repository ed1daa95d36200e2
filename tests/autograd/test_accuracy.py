"""Values and derivatives against mpmath, over the whole range of a float."""

import math
from functools import cache

import mpmath as mp
import numpy as np
import pytest

import autograd as ag


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def bell(x):
    return sigmoid(x) * sigmoid(-x)


def gauss(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def sigmoid_derivatives(x):
    return [sigmoid(x), bell(x), -mp.tanh(x / 2) * bell(x), bell(x) * (1 - 6 * bell(x))]


def tanh_derivatives(x):
    t, s = mp.tanh(x), mp.sech(x) ** 2
    return [t, s, -2 * t * s, s * (4 * t * t - 2 * s)]


def tan_derivatives(x):
    t, s = mp.tan(x), mp.sec(x) ** 2
    return [t, s, 2 * t * s, s * (4 * t * t + 2 * s)]


def atan_derivatives(x):
    s = 1 / (1 + x * x)
    return [mp.atan(x), s, -2 * x * s**2, (6 * x * x - 2) * s**3]


def power_derivatives(b):
    return lambda x: [mp.ff(b, n) * x ** (mp.mpf(b) - n) for n in range(4)]


def arc_derivatives(function, sign, inside):
    """For a function whose derivative is sign / sqrt(inside(x)), with inside = ±x² ± 1."""

    def derivatives(x):
        s, c = inside(x) ** -0.5, inside(0) - inside(1)
        return [function(x), sign * s, sign * c * x * s**3, sign * (c + 3 * (x * s) ** 2) * s**3]

    return derivatives


def log_derivatives(base):
    return lambda x: [d / mp.log(base) for d in (mp.log(x), 1 / x, -1 / x**2, 2 / x**3)]


# The function, its value and first three derivatives, and the ends of its domain.
EVERYWHERE, POSITIVE, MODERATE = (-math.inf, math.inf), (0, math.inf), (-800, 800)
UNARY = {
    "exp": (ag.exp, lambda x: [mp.exp(x)] * 4, MODERATE),
    "expm1": (ag.expm1, lambda x: [mp.expm1(x)] + [mp.exp(x)] * 3, MODERATE),
    "log": (ag.log, lambda x: [mp.log(x), 1 / x, -1 / x**2, 2 / x**3], POSITIVE),
    "log1p": (
        ag.log1p,
        lambda x: [mp.log1p(x), 1 / (1 + x), -1 / (1 + x) ** 2, 2 / (1 + x) ** 3],
        (-1, math.inf),
    ),
    "sqrt": (ag.sqrt, power_derivatives(0.5), POSITIVE),
    "sin": (ag.sin, lambda x: [mp.sin(x), mp.cos(x), -mp.sin(x), -mp.cos(x)], EVERYWHERE),
    "cos": (ag.cos, lambda x: [mp.cos(x), -mp.sin(x), -mp.cos(x), mp.sin(x)], EVERYWHERE),
    "tan": (ag.tan, tan_derivatives, EVERYWHERE),
    "atan": (ag.atan, atan_derivatives, EVERYWHERE),
    "erf": (
        ag.erf,
        lambda x: [mp.erf(x), gauss(x), -2 * x * gauss(x), (4 * x * x - 2) * gauss(x)],
        MODERATE,
    ),
    "erfc": (
        ag.erfc,
        lambda x: [mp.erfc(x), -gauss(x), 2 * x * gauss(x), (2 - 4 * x * x) * gauss(x)],
        MODERATE,
    ),
    "log2": (ag.log2, log_derivatives(2), POSITIVE),
    "log10": (ag.log10, log_derivatives(10), POSITIVE),
    "sinh": (ag.sinh, lambda x: [mp.sinh(x), mp.cosh(x)] * 2, MODERATE),
    "cosh": (ag.cosh, lambda x: [mp.cosh(x), mp.sinh(x)] * 2, MODERATE),
    "asin": (ag.asin, arc_derivatives(mp.asin, 1, lambda x: 1 - x * x), (-1, 1)),
    "acos": (ag.acos, arc_derivatives(mp.acos, -1, lambda x: 1 - x * x), (-1, 1)),
    "asinh": (ag.asinh, arc_derivatives(mp.asinh, 1, lambda x: x * x + 1), EVERYWHERE),
    "acosh": (ag.acosh, arc_derivatives(mp.acosh, 1, lambda x: x * x - 1), (1, math.inf)),
    "atanh": (
        ag.atanh,
        lambda x: [mp.atanh(x), s := 1 / (1 - x * x), 2 * x * s**2, (2 + 6 * x * x) * s**3],
        (-1, 1),
    ),
    "tanh": (ag.tanh, tanh_derivatives, MODERATE),
    "sigmoid": (ag.sigmoid, sigmoid_derivatives, MODERATE),
    "softplus": (
        ag.softplus,
        lambda x: [mp.log1p(mp.exp(x)), *sigmoid_derivatives(x)[:3]],
        MODERATE,
    ),
    "1/x": (lambda x: 1 / x, power_derivatives(-1), EVERYWHERE),
    "2**x": (lambda x: 2**x, lambda x: [2**x * mp.log(2) ** n for n in range(4)], (-1100, 1100)),
    **{
        f"x**{b}": (lambda x, b=b: x**b, power_derivatives(b), POSITIVE if b % 1 else EVERYWHERE)
        for b in (1, 2, 3, 7, -1, -2, 0.5, -0.5, 1.5, 0.1, 1e-9, 40.25)
    },
}


def spread(rng, count):
    """Numbers of every magnitude, and more of them where functions turn, saturate and overflow."""
    sizes = np.concatenate(
        [
            10.0 ** rng.uniform(-323, 308, count),
            10.0 ** rng.uniform(-20, 20, count // 2),
            10.0 ** rng.uniform(-2, 3, count),
            1 + rng.choice([-1, 1], count // 4) * 10.0 ** rng.uniform(-15, -1, count // 4),
            rng.uniform(700, 750, count // 8),
            rng.integers(1, 1000, count // 8) * (math.pi / 2),
            [5e-324, 2.3e-308, 1.35e154, 1e155, 1.79e308, 709.78],
        ]
    )
    return rng.permutation(sizes * rng.choice([-1, 1], len(sizes)))


def assert_accurate(found, exact, points, rtol=1e-12):
    """Subnormal numbers have fewer digits, so they get a few units of the last place as well."""
    found, exact = np.asarray(found), np.asarray(exact)
    with np.errstate(all="ignore"):
        close = abs(found - exact) <= rtol * abs(exact) + 1e-321
    wrong = np.argwhere(~np.where(np.isfinite(exact), close, found == exact))
    assert not [(points[i[0]].tolist(), found[tuple(i)], exact[tuple(i)]) for i in wrong[:5]]


@cache
def unary_reference(name):
    _, derivatives, (low, high) = UNARY[name]
    points = spread(np.random.default_rng(0), 120)
    points = points[(low < points) & (points < high)]
    with mp.workdps(40):
        return points, np.array([[float(d) for d in derivatives(mp.mpf(x))] for x in points])


@pytest.mark.parametrize("name", UNARY)
def test_value_and_first_derivative(name, run):
    points, exact = unary_reference(name)
    values, grads = run(ag.value_and_grad(UNARY[name][0]), points)
    assert_accurate(values, exact[:, 0], points)
    assert_accurate(grads, exact[:, 1], points)


@pytest.mark.parametrize("name", UNARY)
def test_second_and_third_derivatives(name, run):
    points, exact = unary_reference(name)
    # A higher derivative is a product of several factors, which need room to stay in range.
    roomy = ((exact == 0) | ((abs(exact) > 1e-280) & (abs(exact) < 1e280)))[:, 2:]
    second, third = run(ag.value_and_grad(ag.grad(ag.grad(UNARY[name][0]))), points)
    for found, expected, keep in zip((second, third), exact.T[2:], roomy.T):
        assert keep.sum() > 50
        assert_accurate(found[keep], expected[keep], points[keep])


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "softplus", "erf", "atan"])
def test_far_tails_are_flat(name, run):
    points = [1e200, -1e200, 1e308, -1e308]
    first, second = run(ag.value_and_grad(ag.grad(getattr(ag, name))), points)
    assert list(first) == ([1, 0, 1, 0] if name == "softplus" else [0, 0, 0, 0])
    assert list(second) == [0, 0, 0, 0]


def angle(y, x):
    r2 = x * x + y * y
    mixed, twice = (y * y - x * x) / r2**2, 2 * x * y / r2**2
    return [mp.atan2(y, x), x / r2, -y / r2, -twice, mixed, mixed, twice]


def power(a, b):
    p, ln = a**b, mp.log(a)
    mixed = p / a * (1 + b * ln)
    return [p, b * p / a, p * ln, b * (b - 1) * p / a**2, mixed, mixed, p * ln * ln]


def hypotenuse(a, b):
    h = mp.hypot(a, b)
    return [h, a / h, b / h, b * b / h**3, -a * b / h**3, -a * b / h**3, a * a / h**3]


def sum_of_exponentials(a, b):
    gap = mp.fsub(a, b, exact=True)
    gap = min(max(gap, -2000), 2000)  # the smaller term has long since underflowed
    value = max(a, b) + mp.log1p(mp.exp(-abs(gap)))
    return [value, sigmoid(gap), sigmoid(-gap), bell(gap), -bell(gap), -bell(gap), bell(gap)]


# The value, the gradient, then the Hessian row by row.
BINARY = {
    "mul": lambda a, b: [a * b, b, a, 0, 1, 1, 0],
    "div": lambda a, b: [a / b, 1 / b, -a / b**2, 0, -1 / b**2, -1 / b**2, 2 * a / b**3],
    "atan2": angle,
    "pow": power,
    "hypot": hypotenuse,
    "logaddexp": sum_of_exponentials,
}


@cache
def binary_reference(name):
    rng = np.random.default_rng(1)
    a, b = spread(rng, 300), spread(rng, 300)
    if name == "pow":  # exponents that put the result anywhere in range, and small ones
        a = abs(a)
        b = np.where(abs(b) < 3, b, rng.uniform(-745, 709, len(a)) / np.log(a))
    points = np.stack([a, b], axis=1)
    with mp.workdps(60):
        return points, np.array([[float(d) for d in BINARY[name](*map(mp.mpf, p))] for p in points])


@pytest.mark.parametrize("name", BINARY)
def test_two_arguments(name, run):
    points, exact = binary_reference(name)
    values, grads = run(ag.value_and_grad(lambda x: getattr(ag, name)(*x)), points)
    assert_accurate(values, exact[:, 0], points)
    # A power that has underflowed has lost digits that its derivatives would need.
    keep = (abs(values) > 2.3e-308) | (name != "pow")
    assert_accurate(grads[keep], exact[keep, 1:3], points[keep])


@pytest.mark.parametrize("name", BINARY)
def test_hessian_of_two_arguments(name, run):
    points, exact = binary_reference(name)
    sizes = abs(np.hstack([points, exact]))
    keep = ((sizes == 0) | ((sizes > 1e-150) & (sizes < 1e150))).all(axis=1)
    keep &= abs(sizes[:, 0] - sizes[:, 1]) > 1e-3 * sizes[:, 0]  # atan2's y*y - x*x cancels
    assert keep.sum() > 300
    found = run(ag.hessian(lambda x: getattr(ag, name)(*x)), points[keep])
    assert_accurate(found.reshape(-1, 4), exact[keep, 3:], points[keep], rtol=1e-11)


def test_logsumexp(run):
    rng = np.random.default_rng(2)
    rows = [
        rng.normal(size=4) * scale + shift
        for scale in (0, 1e-9, 1, 30, 100)
        for shift in (0, -1e4, 1e9)
    ]
    rows = np.array([*rows, [0, -50, -60, -70], [-50, 3, 3, -70], [1e308, 1e308, 0, -1e308]])
    values, grads, hessians = [], [], []
    with mp.workdps(400):
        for row in rows:
            terms = [mp.exp(mp.mpf(x) - max(row)) for x in row]
            p = [term / sum(terms) for term in terms]
            values.append(float(max(row) + mp.log(sum(terms))))
            grads.append(list(map(float, p)))
            hessians.append([[float(p[i] * ((i == j) - p[j])) for j in range(4)] for i in range(4)])
    found_values, found_grads = run(ag.value_and_grad(ag.logsumexp), rows)
    assert_accurate(found_values, values, rows)
    assert_accurate(found_grads, grads, rows)
    assert_accurate(run(ag.hessian(ag.logsumexp), rows), hessians, rows)


def test_log_ndtr(run):
    rng = np.random.default_rng(3)
    points = np.r_[rng.uniform(-40, 38, 60), rng.uniform(-8, -4, 20), -np.logspace(-9, 9, 20), -6]
    exact = []
    with mp.workdps(120):
        for x in map(mp.mpf, points):
            value = mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x))
            m = mp.npdf(x) / mp.ncdf(x)
            exact.append([value, m, -m * (x + m), m * ((x + m) * (x + 2 * m) - 1)])
    exact = np.array(exact, dtype=float).T
    for found, expected in zip(run(ag.value_and_grad(ag.log_ndtr), points), exact):
        assert_accurate(found, expected, points)
    second, third = run(ag.value_and_grad(ag.grad(ag.grad(ag.log_ndtr))), points)
    assert_accurate(second, exact[2], points)
    near = points > -40  # beyond, it is a small difference of two terms of size 1 / x
    assert_accurate(third[near], exact[3][near], points[near], rtol=1e-9)
    values, grads = run(ag.value_and_grad(ag.log_ndtr), [-1e154, -1e300, 1e300])
    assert_accurate([*values, *grads], [-5e307, -math.inf, 0, 1e154, 1e300, 0], np.arange(6))


@cache
def gamma_reference():
    """Around each zero on the right of 0, next to poles, and at every size."""
    rng = np.random.default_rng(4)
    nearby = np.logspace(-15, -0.5, 12) * rng.choice([-1, 1], 12)
    points = np.r_[
        np.add.outer([1, 2, 1.4616321449683623, -1, -3], nearby).ravel(),
        [1.4616321449683623, 0.8749, 1.1251, 1.8749, 2.1251, 8.999, 9, -0.5, -1e-300, 2.5e305],
        10.0 ** rng.uniform(-300, 300, 15),
        rng.uniform(0, 20, 25),
        rng.uniform(-30, 0, 15),
    ]

    def derivative(n, x):
        if x > 0:
            return mp.psi(n, x)
        return mp.psi(n, x + 31) - mp.fac(n) * (-1) ** n * sum(
            (x + k) ** -(n + 1) for k in range(31)
        )

    with mp.workdps(45):
        rows = [
            [mp.loggamma(x).real, *(derivative(n, x) for n in range(4))]
            for x in map(mp.mpf, points)
        ]
    return points, np.array(rows, dtype=float)


@pytest.mark.parametrize("order", range(4))
def test_lgamma_and_its_derivatives(order, run):
    points, exact = gamma_reference()
    function = ag.digamma if order else ag.lgamma
    for _ in range(order - 1):
        function = ag.grad(function)
    for found, expected in zip(run(ag.value_and_grad(function), points), exact.T[order:]):
        assert_accurate(found, expected, points)
