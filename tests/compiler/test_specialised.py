"""The code that is made for one call, on programs that are mostly loops with irregular ends."""

import functools
import math
import os
import random

import numpy as np
import pytest

import autograd as ag
from autograd.compiler import Policy
from autograd.compiler.calls import runners


@pytest.fixture
def specialised(monkeypatch):
    """`compile`, with the function's own code made at once instead of after many calls."""
    built, build = [], runners.SingleCall.__init__
    monkeypatch.setattr(Policy, "calls_to_interpret", 0)
    monkeypatch.setattr(runners.SingleCall, "__init__", lambda *a: built.append(build(*a)))
    yield ag.compile
    assert built


def shifted(xs, ys, data):
    return [ys[0]] + [x * y for x, y in zip(xs[1:], ys)]


def smoothed(xs, ys, data):
    return [xs[0], *(a - 0.5 * b + 0.25 * c for a, b, c in zip(xs, xs[1:], xs[2:])), ys[-1]]


def mirrored(xs, ys, data):
    return [0.5 * (x - y) for x, y in zip(xs, reversed(ys))]


def with_data(xs, ys, data):
    return [ag.tanh(x * a - b) + y * b for x, y, a, b in zip(xs, ys, data, reversed(data))]


def one_odd_item(xs, ys, data):
    return [x * y if i != len(data) // 3 else x * xs[0] for i, (x, y) in enumerate(zip(xs, ys))]


def stepped(xs, ys, data):
    for _ in range(3):
        xs = [0.9 * ag.sin(x) for x in xs]
    return xs


def running(xs, ys, data):
    found = [xs[0]]
    for x in xs[1:]:
        found.append(ag.cos(x) - 0.5 * ag.sin(found[-1]))
    return found


def centred(xs, ys, data):
    mean = sum(xs) / len(xs)
    return [x - mean for x in xs]


def below_peak(xs, ys, data):
    peak = max(xs)
    return [ag.exp(x - peak) for x in xs]


def above_floor(xs, ys, data):
    floor = functools.reduce(ag.minimum, ys)
    return [x - floor for x in xs]


def polynomials(xs, ys, data):
    return [sum(c * (t / 2) ** j for j, c in enumerate(ys[:18])) * x for x, t in zip(xs, data)]


def permuted(xs, ys, data):
    return [xs[i] + y for i, y in zip(sorted(range(len(data)), key=data.__getitem__), ys)]


def banded(xs, ys, data):
    return [0.3 * ag.dot(xs[:5], (ys * 2)[i : i + 5]) for i in range(len(xs))]


def layer(xs, ys, data):
    sums = [
        sum(x * y for x, y in zip(xs[i:], ys[i:][:7] if i < 30 else ys)) for i in range(len(xs))
    ]
    return [ag.tanh(total) for total in sums]


STAGES = [shifted, smoothed, mirrored, with_data, one_odd_item, stepped, running]
STAGES += [centred, below_peak, above_floor, polynomials, permuted, banded, layer]


def assert_same(found, expected):
    np.testing.assert_allclose(np.hstack(found), np.hstack(expected), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 10))))
def test_loops_in_a_row_give_what_python_gives(seed, specialised, cpu):
    rng = random.Random(f"{seed} {os.environ.get('AUTOGRAD_CPU')}")
    size = rng.choice([rng.randint(9, 40), rng.randint(62, 140)])
    data = [rng.choice([0.0, 1.0, -1.0, rng.uniform(-1, 1)]) for _ in range(size)]
    stages = [(rng.choice(STAGES), rng.randint(0, i)) for i in range(rng.randint(2, 6))]
    start, stop = rng.randint(0, 2), size - rng.randint(0, 2)

    def loss(x):
        arrays = [list(x)]
        for stage, other in stages:
            arrays.append(stage(arrays[-1], arrays[other], data))
        return sum((y - label) ** 2 for y, label in zip(arrays[-1][start:stop], data))

    eager, x = ag.value_and_grad(loss), np.array([rng.uniform(-1, 1) for _ in range(size)])
    compiled = specialised(eager, x)
    for point in x, np.sort(x), -x:
        assert_same(compiled(point), eager(point))


@pytest.mark.parametrize(
    "extreme",
    [
        max,
        min,
        lambda xs: max(xs, key=abs),
        lambda xs: functools.reduce(ag.maximum, xs),
        ag.logsumexp,
    ],
)
def test_the_largest_is_found_wherever_it_and_any_nans_are(extreme, specialised, cpu):
    rng, eager = np.random.default_rng(0), ag.value_and_grad(lambda x: 2 * extreme(list(x)))
    compiled = specialised(eager, np.arange(100.0))
    points = [np.arange(100.0), -np.arange(100.0), np.ones(100), rng.choice([0.0, -0.0], 100)]
    for odd in 9.0, -9.0, math.inf, -math.inf, math.nan:
        for places in [0], [1], [8], [50, 51], [40, 90], [98], [99]:
            points.append(rng.normal(size=100))
            points[-1][places] = odd
    for x in points:
        found, expected = compiled(x), eager(x)
        assert_same(found, expected)
        assert found[0] != 0 or np.signbit(found[0]) == np.signbit(expected[0])


def test_a_recurrent_cell_whose_calls_are_made_together(specialised, cpu):
    bits = np.random.default_rng(0).integers(0, 2, size=(40, 5)).tolist()

    def loss(w):
        state, total = [0.0] * 5, 0.0
        for row in bits:
            state = [ag.tanh(a * h + b * bit) for a, b, h, bit in zip(w, w[5:], state, row)]
            scale = ag.log(sum(map(ag.exp, state)))
            total += sum(bit * (scale - h) for bit, h in zip(row, state))
        return total

    eager, w = ag.value_and_grad(loss), np.linspace(-1, 1, 10)
    assert_same(specialised(eager, w)(w), eager(w))
