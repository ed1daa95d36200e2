"""Where native code cannot win, `jit` steps aside. `benchmarks/never_lose.py` has the times."""

import contextlib
import random
import warnings
from collections import deque
from functools import partial

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value


def test_a_tiny_function_is_left_to_python_for_good():
    w = Value(2.0)
    f = ag.jit(lambda x: w * x)
    with pytest.warns(ag.EagerWarning, match="to any gain") as caught:
        assert [f(float(i)).data for i in range(1000)] == list(range(0, 2000, 2))
    native = f.stats().native
    assert len(caught) == 1 and caught[0].filename == __file__ and 0 < native < 1000
    assert f(1.0).op == "mul" and f.stats()[:2] == (native, 1001 - native)


def test_ever_new_lengths_are_not_traced_for_ever(python_runs):
    w = Value(2.0)
    f = ag.jit(lambda xs: w * sum(xs))
    with pytest.warns(ag.EagerWarning, match="unlike each other"):
        assert all(f([1.0] * n).data == 2 * n for n in range(1, 1000))
    assert python_runs.count(0) < 30


def test_a_function_that_gains_is_traced_for_each_of_its_lengths():
    weights = [Value(0.1 * i) for i in range(50)]
    f = ag.jit(lambda xs: sum(sum(w * x for w in weights).tanh() for x in xs))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for i in range(2000):
            f([0.01] * (5 + i % 20))
    assert f.stats().native > 1900


def test_a_look_up_has_only_its_rows_as_parents():
    table = [[Value(1.0) for _ in range(16)] for _ in range(500)]
    f = ag.jit(lambda a, b: sum(p * q for p, q in zip(table[a], table[b])))
    for a, b in (1, 2), (3, 4), (499, 7):
        assert set(f(a, b).parents) == {*table[a], *table[b]}
    assert f.stats().native == 2


def test_a_change_to_a_large_array_needs_no_new_trace():
    X, w = np.zeros((100_000, 4)), Value(2.0)
    f = ag.jit(lambda i: w * X[i].sum())
    for i in range(20):
        X[i] = i
        assert f(i).data == 8 * i
    assert f.stats().native == 19


def _counts(tokens):
    counts = [0.0] * 500
    for token in tokens:
        counts[token] += 1.0
    return counts[7]


_IDS, _MATRIX = {7 * i: i for i in range(900)}, np.eye(100)
SLOW_TO_TRACE = {
    "a large array": (lambda x: np.sum(x * x), np.ones(300_000), 300_000),
    "a matrix product": (lambda x: (_MATRIX @ x).sum(), np.ones((100, 100)), 10_000),
    "a large array of constants": (lambda x: (_MATRIX * x * x).sum(), 3.0, 900),
    "stores": (_counts, list(range(200)), 1),
    "look-ups": (lambda tokens: sum(_IDS[t] for t in tokens), list(range(0, 700, 7)), 4950),
    "sorts": (lambda rows: sum(sorted(row)[1] for row in rows), [list(range(60))] * 20, 20),
}


@pytest.mark.parametrize("name", SLOW_TO_TRACE)
def test_a_trace_stops_where_python_does_the_same_in_a_few_steps(name):
    function, argument, expected = SLOW_TO_TRACE[name]
    f = ag.jit(function)
    with pytest.warns(ag.EagerWarning, match="item by item") as caught:
        assert [f(argument) for _ in range(20)] == [expected] * 20
    assert len(caught) == 1 and f.stats().native == 0


@pytest.mark.parametrize("scope", [contextlib.nullcontext, ag.no_grad])
def test_work_on_values_pays_for_the_large_array_before_it(scope):
    weights, X = [Value(0.5) for _ in range(100)], np.full((200, 100), 4.0)

    @ag.jit
    def loss(X):
        with scope():
            return sum(ag.dot(weights, row) for row in X / 2)

    assert [loss(X + i).data for i in range(3)] == [20_000, 25_000, 30_000]
    assert loss.stats().native == 2


def test_a_trace_that_stops_leaves_each_effect_to_happen_once():
    log, generator, X = [], random.Random(1), np.ones(100_000)

    def f(x):
        log.append(generator.random())
        return np.sum(X * x + X)

    with pytest.warns(ag.EagerWarning):
        assert list(map(ag.jit(f), [1.0, 2.0, 3.0] * 2)) == [2e5, 3e5, 4e5] * 2
    again = random.Random(1)
    assert log == [again.random() for _ in range(6)]


def test_a_hand_written_update_of_many_weights_runs_native():
    weights, moments = [Value(1.0) for _ in range(8000)], [0.0] * 8000

    @ag.jit
    def update(rate):
        for i, w in enumerate(weights):
            moments[i] = 0.5 * moments[i] + (w.grad + 1) ** 2
            w.data -= rate * moments[i] ** 0.5

    for _ in range(6):
        update(0.5)
    assert weights[-1].data == pytest.approx(1 - sum((2 - 0.5**i) ** 0.5 for i in range(6)) / 2)
    assert update.stats().native >= 4


@pytest.mark.parametrize("count", [300, 5000, 30_000])
def test_an_optimiser_with_a_counter_and_much_state_runs_native(count):
    weights, means, squares = [Value(1.0) for _ in range(count)], [0.0] * count, [0.0] * count
    steps = 0

    @ag.jit
    def update():
        nonlocal steps
        steps += 1
        for i, w in enumerate(weights):
            means[i] += w.grad + 1
            squares[i] += steps
            w.data -= means[i] / squares[i]

    for _ in range(6):
        update()
    assert weights[-1].data == pytest.approx(1 - sum(2 / (n + 1) for n in range(1, 7)))
    assert update.stats().native >= 3


def test_zeroing_many_gradients_is_given_up_early():
    weights = [Value(1.0) for _ in range(20_000)]

    @ag.jit
    def zero():
        for w in weights:
            w.grad = 0.0

    with pytest.warns(ag.EagerWarning, match="in one step what a trace does"):
        for _ in range(3):
            weights[0].grad = weights[-1].grad = 1.0
            zero()
            assert weights[0].grad == weights[-1].grad == 0.0


def test_a_function_that_would_lose_on_every_call_never_runs_native():
    f = ag.jit(lambda rows: sum(row[0] for row in rows))
    with pytest.warns(ag.EagerWarning, match="to any gain"):
        assert all(f([[float(i)] * 4 for _ in range(60)] * 2) == 120 * i for i in range(100))
    assert f.stats().native == 0


def test_work_on_values_pays_for_looking_over_a_large_data_set():
    w, X, y = Value(2.0), [[1.0] * 5 for _ in range(20_000)], [1.0] * 20_000

    @ag.jit
    def loss():
        return sum((w * row[0] - target) ** 2 for row, target in zip(X, y))

    assert [loss().data for _ in range(4)] == [20_000] * 4
    assert loss.stats().native >= 2


@pytest.mark.parametrize("rows", [50, 500, 5000])
@pytest.mark.parametrize("are_passed", [False, True])
def test_a_minibatch_of_an_array_runs_native(rows, are_passed):
    X, y = np.arange(5.0 * rows).reshape(rows, 5), np.arange(1.0 * rows)
    weights = [Value(1.0) for _ in range(5)]

    def loss(batch, X, y):
        return sum(sum(w * x for w, x in zip(weights, u)) - t for u, t in zip(X[batch], y[batch]))

    f = ag.jit(loss if are_passed else lambda batch: loss(batch, X, y))
    for batch in np.random.default_rng(0).integers(0, rows, (10, 32)):
        assert f(batch, *(X, y) * are_passed).data == (24 * batch + 10).sum()
    assert f.stats().native >= 8


def test_a_minibatch_that_is_drawn_for_a_small_network_runs_native():
    model, X = nn.MLP(5, [8, 1], seed=0), [[i / 500] * 5 for i in range(500)]

    def loss(generator):
        return sum(model(X[generator.randrange(500)]) ** 2 for _ in range(16))

    f, one, other = ag.jit(loss), random.Random(0), random.Random(0)
    assert [f(one).data for _ in range(9)] == pytest.approx([loss(other).data for _ in range(9)])
    assert f.stats().native >= 7


@pytest.mark.parametrize("kind", [list, partial(deque, maxlen=60)])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rows: random.sample(rows, 32),
        lambda rows: random.choices(rows, k=32),
        lambda rows: [random.choice(rows)] * 32,
    ],
)
def test_a_minibatch_from_a_growing_replay_buffer_runs_native(kind, draw):
    def train(decorate):
        random.seed(0)
        weights, buffer, losses = [Value(0.1 * i) for i in range(4)], kind(), []

        @decorate
        def loss():
            return sum((sum(w * x for w, x in zip(weights, xs)) - y) ** 2 for xs, y in draw(buffer))

        for step in range(140):
            buffer.append(([random.random() for _ in weights], random.random()))
            if step >= 40:
                losses.append(loss())
                losses[-1].backward()
        return loss, [*(x.data for x in losses), *(w.grad for w in weights), random.random()]

    jitted, found = train(ag.jit)
    assert found == pytest.approx(train(lambda f: f)[1], rel=1e-12)
    assert jitted.stats().native > 90
