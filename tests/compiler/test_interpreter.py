"""The interpreter against the engine, op by op, at the numbers where formulas go wrong."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

import autograd as ag
from autograd import Value
from autograd.compiler import Policy
from autograd.core.operation import BUILT_IN

NUMBERS = [0.0, -0.0, 0.3, -1.0, 2.0, 40.0, -800.0, 1e200, math.inf, -math.inf, math.nan]


def assert_as_eager(function, points):
    jitted = ag.jit(function)
    for point in points:
        found = []
        for f in jitted, function:
            xs = list(map(Value, point))
            (y := f(*xs)).backward()
            found.append([y.data, *(x.grad for x in xs)])
        assert found[0] == approx(found[1], rel=1e-12, abs=1e-300, nan_ok=True), point
    assert jitted.stats().python == 1


@pytest.mark.parametrize("op", BUILT_IN.values(), ids=BUILT_IN)
def test_each_op(op):
    assert_as_eager(op, itertools.product(NUMBERS, repeat=op.arity))


@pytest.mark.parametrize("exponent", [2, 3, -1, 0.5, -0.5, 0, 1])
def test_constant_powers(exponent):
    assert_as_eager(lambda x: x**exponent, [[x] for x in NUMBERS])


@pytest.mark.parametrize("length", [1, 3, 4, 8, 19])
def test_dots_of_every_shape(length, cpu):
    def dots(*xs):
        a, b = xs[:length], xs[length:]
        shifted = xs[1 : length + 1]
        return ag.dot(a, b) * ag.dot(a, a, b[0]) + ag.dot(a, shifted) * ag.dot(a[::-1], b, 2.0)

    assert_as_eager(dots, np.random.default_rng(0).normal(size=(3, 2 * length)).tolist())


@pytest.mark.parametrize("length", [1, 3, 200])
def test_logsumexp(length):
    points = np.random.default_rng(0).normal(size=(4, length)) * [[1], [1], [500], [0]]
    points[1, 0] = -math.inf
    assert_as_eager(lambda *xs: ag.logsumexp(xs), points.tolist())


@pytest.mark.parametrize("knots", [[0.3], [-1, 2], [-1, 0, 0, 0.3, 2, 2], list(range(-5, 41))])
def test_interp(knots):
    table, n = [*knots, *np.cos(np.arange(len(knots)))], len(knots)
    points = [[x, *table] for x in [*NUMBERS[:-1], 0.1, 1.5]]
    assert_as_eager(lambda x, *both: ag.interp(x, both[:n], both[n:]), points)


def test_look_ups_choices_and_hand_made_nodes():
    def f(i, a, b):
        made = Value(a.data * b.data, (a, b), (b.data, a.data))
        return ag.take([a.sqrt(), b, made], i) + ag.where(a > b, a, b.log())

    assert_as_eager(f, [[0, 4, 1], [1, -1, 2], [2, 0, -3], [2, 2, 3]])


def test_backward_and_transforms_inside():
    def f(x):
        v = Value(x)
        (cube := v * (square := v * v)).backward()
        return v.grad, square.grad, cube.grad, ag.jacobian(lambda p: [p[0] * p[1], p[0]])([x, 2.0])

    for run in ag.jit(f), ag.compile(f, 1.0):
        for x in 2.0, 3.0:
            *grads, jacobian = run(x)
            assert (grads, jacobian.tolist()) == ([3 * x * x, x, 1], [[2, x], [1, 0]])


def test_a_large_program_is_interpreted_and_then_specialised(monkeypatch):
    monkeypatch.setattr(Policy, "calls_to_interpret", 3)
    w = ag.Parameter(1.0)

    def f(x):
        return w * np.sum(x**3) if x[0] > 0 else w * np.sum(x * x)

    gradient, rng = ag.compile(ag.grad(f), np.ones(1000)), np.random.default_rng(0)
    for _ in range(20):
        w.data, x = rng.normal(), rng.normal(size=1000)
        assert gradient(x) == approx(w.data * (3 * x * x if x[0] > 0 else 2 * x))


@pytest.mark.parametrize("samples", [2, 40])
def test_a_sweep_for_each_sample(samples):
    def f(numbers, xs):
        ws = list(map(Value, numbers))
        shared = [(w * w).tanh() for w in ws]
        for i, x in enumerate(xs):
            by_hand = Value(shared[0].data * x, (shared[0],), (x,))
            terms = [shared[i % 3] * x, by_hand, *[ws[j] * j for j in range(i % 30)]]
            sum(y.sin() for y in terms).backward()
        return [w.grad for w in ws]

    jitted, rng = ag.jit(f), np.random.default_rng(0)
    for _ in range(3):
        args = rng.normal(size=50).tolist(), rng.normal(size=samples).tolist()
        assert jitted(*args) == approx(f(*args), rel=1e-12)
    assert jitted.stats().python == 1
