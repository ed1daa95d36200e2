"""Kinds of fault that users have reported against other autodiff engines and tracing compilers."""

import copy
import math
import random
from math import inf, nan
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd import Value


def reused(x):
    h = x * x
    return h * h + h


# The function, its argument, its value and its gradient.
ROWS = {
    "reused interior node": (reused, 3, 90, 114),
    "x**0 at 0": (lambda x: x**0, 0, 1, 0),
    "0**b": (lambda b: 0**b, 2, 0, 0),
    "third derivative of x**2": (ag.grad(ag.grad(lambda x: x**2)), 0, 2, 0),
    "fourth derivative of x**3": (ag.grad(ag.grad(ag.grad(lambda x: x**3))), 0, 6, 0),
    "negative base": (lambda x: x**2, -3, 9, -6),
    "root of a negative base": (lambda x: x ** (1 / 3), -8, nan, nan),
    "division is no reciprocal": (lambda x: x / 49, 49, 1, 1 / 49),
    "branch not taken": (lambda x: ag.where(x > 0, ag.sqrt(x), 0), -1, 0, 0),
    "branch not taken, twice": (ag.grad(lambda x: ag.where(x > 0, ag.sqrt(x), 0)), -1, 0, 0),
    "closed relu": (lambda x: ag.sqrt(ag.relu(x)), -1, 0, 0),
    "losing side of maximum": (lambda x: ag.maximum(-ag.sqrt(x), 1), 0, 1, 0),
    "zero gradient still counts": (ag.grad(lambda x: ag.sin(x) ** 2), 0, 0, 2),
    "zero times inf": (lambda x: ag.cos(ag.sqrt(x)), 0, 1, nan),
    "sigmoid's tail": (ag.sigmoid, 40, 1, 4.248354255291589e-18),
    "tanh's tail": (ag.tanh, 20, 1, 1.6993417021166355e-17),
    "sigmoid's far tail": (ag.sigmoid, -800, 0, 0),
    "relu's kink": (ag.relu, 0, 0, 0),
    "abs's kink": (ag.abs, 0, 0, 0),
    "tie, left": (lambda x: ag.maximum(x, 1), 1, 1, 0.5),
    "tie, right": (lambda x: ag.minimum(1, x), 1, 1, 0.5),
    "relu of nan": (ag.relu, nan, nan, 1),
    "maximum of nan": (lambda x: ag.maximum(x, 1), nan, nan, 1),
    "narrow sum": (lambda x: x + np.uint8(100), np.uint8(200), 300, 1),
    "NumPy exponent": (lambda x: x ** np.int64(2), -3, 9, -6),
    "x * 0": (lambda x: x * 0, inf, nan, 0),
    "x - x": (lambda x: x - x, inf, nan, 0),
    "x / x": (lambda x: x / x, inf, nan, nan),
    "log of exp": (lambda x: ag.log(ag.exp(x)), 1000, inf, nan),
}


@pytest.mark.parametrize("name", ROWS)
def test_value_and_gradient(name, run):
    function, x, value, gradient = ROWS[name]
    values, gradients = run(ag.value_and_grad(function), [x])
    assert_allclose(values, [value], rtol=0)
    assert_allclose(gradients, [gradient], rtol=1e-14)


@pytest.mark.parametrize("name", ROWS)
def test_backward(name):
    function, number, value, gradient = ROWS[name]
    x = Value(number)
    y = function(x)
    y.backward()
    assert_allclose(y.data, value, rtol=0)
    assert_allclose(x.grad, gradient, rtol=1e-14)


def test_second_backward():
    x = Value(3)
    square = x * x
    y = square * 2 + 1
    y.backward()
    y.backward()
    assert (x.grad, square.grad, y.grad) == (24, 2, 1)
    x.grad = 0
    y.backward()
    assert x.grad == 12


@pytest.mark.parametrize("function", [lambda x: x * x, lambda x: x**2, lambda x: ag.dot([x], [x])])
def test_data_written_before_backward(function):
    x = Value(3)
    y = function(x)
    x.data = 10
    y.backward()
    assert x.grad == 6


def test_a_deep_copy_shares_nothing():
    x = Value(3)
    twin_x, twin_y = copy.deepcopy((x, reused(x)))
    twin_y.backward()
    assert (twin_x.grad, x.grad) == (114, 0)


def test_wrong_length():
    with pytest.raises(ValueError, match=r"3.*1"):
        nn.Neuron(3)([1.0])
    with pytest.raises(ValueError, match="2 and 3"):
        ag.dot([Value(1), Value(2)], [1, 2, 3])


def test_one_neuron_hidden_layer(run):
    model = nn.MLP(2, [1, 1])
    for parameter, data in zip(model.parameters(), [1, 2, 3, 4, 5]):
        parameter.data = data
    values, gradients = run(ag.value_and_grad(model), [[1, 2]])
    assert model([1, 2]).data == values[0] == 37
    assert list(gradients[0]) == [4, 8]


def test_compiled_branch_is_not_frozen(run):
    assert list(run(lambda x: 2 * x if x > 0 else -3 * x, [1, -1])) == [2, 3]


def test_compiled_equality_is_not_frozen():
    def loss(output, target):
        return output * 0 + (10 if target == 1 else 20)

    model = nn.MLP(1, [1], seed=0)
    optimizer = nn.SGD(model.parameters())
    history = nn.fit(model, [[0.0], [0.0]], [1, 0], loss=loss, optimizer=optimizer, progress=False)
    assert history.loss == [15]


def test_compiled_weight_is_not_stale():
    w = Value(1.0)
    program = ag.compile(lambda x: w * x, 3.0)
    w.data = 2
    assert program(3.0) == 6
    assert list(program.map(np.array([3.0, 4.0]))) == [6, 8]


def test_compiled_random_draw_is_not_frozen():
    class Noisy(nn.Module):
        def __init__(self):
            self.w = Value(0.0)

        def __call__(self, x):
            return self.w * x[0] + random.random()

    model = Noisy()
    with pytest.raises(ag.TraceError, match="random"):
        ag.compile(model, [0.0])
    optimizer = nn.SGD(model.parameters())
    with pytest.warns(nn.EagerWarning):
        history = nn.fit(
            model, [[0.0]], [0.0], loss=nn.mse, optimizer=optimizer, epochs=3, progress=False
        )
    assert len(set(history.loss)) == 3


def test_outputs_are_not_overwritten(run):
    gradients = run(ag.grad(lambda x: x[0] * x[1]), [[1, 2], [3, 4]])
    assert gradients.tolist() == [[2, 1], [4, 3]]


def test_traces_are_not_shared(run):
    def scaled(factor):
        return lambda x: factor * x

    assert [run(ag.grad(scaled(k)), [1.0])[0] for k in (2, 3)] == [2, 3]
    for seed in (0, 1):
        model = nn.MLP(1, [1], seed=seed)
        assert run(ag.grad(model), [[1.0]])[0, 0] == model.parameters()[0].data


def test_a_class_within_reach_is_left_alone(run):
    class Settings(NamedTuple):  # like any class with a classmethod
        rate: float

    settings, before = Settings(3.0), dict(vars(Settings))
    assert list(run(ag.grad(lambda x: settings.rate * x), [1.0])) == [3]
    assert vars(Settings) == before


# A node made by hand, as microgpt makes them


def by_position(x):
    return Value(math.log(x.data), (x,), (1 / x.data,))


def by_keyword(x):
    return Value(math.log(x.data), children=[x], local_grads=[1 / x.data])


def with_a_parent_twice(x):
    return Value(math.log(x.data), (x, x, 7), (0.25 / x.data, 0.75 / x.data, 1))


def by_assignment(x):
    out = Value(math.log(x.data))
    out._children, out._local_grads = (x,), (1 / x.data,)
    return out


@pytest.mark.parametrize("log", [by_position, by_keyword, with_a_parent_twice, by_assignment])
def test_microgpts_constructor(log, run):
    x = Value(2)
    y = log(x)
    y.backward()
    assert (x.grad, y._children[0], sum(y._local_grads)) == (0.5, x, 0.5)
    values, grads = run(ag.value_and_grad(lambda x: 3 * log(x * x)), [2, 4])
    assert_allclose([values, grads], [[6 * math.log(2), 12 * math.log(2)], [3, 1.5]])
    with pytest.raises(TypeError, match="primitive"):
        ag.hessian(log)(2.0)


# What a transform's function reads from outside

SLOPES = {
    "grad": lambda f: ag.grad(f)(1.0),
    "value_and_grad": lambda f: ag.value_and_grad(f)(1.0)[1],
    "jacobian": lambda f: ag.jacobian(lambda x: [f(x["a"])])({"a": 1.0})["a"][0],
    "hessian": lambda f: ag.hessian(f)(1.0),
    "jvp": lambda f: ag.jvp(f, 1.0, 1.0)[1],
}


@pytest.mark.parametrize("kind", [Value, ag.Parameter])
@pytest.mark.parametrize("name", SLOPES)
def test_a_transform_keeps_the_weights_that_it_reads(name, kind, run):
    slope, w = SLOPES[name], kind(3)

    def loss(w):
        return (slope(lambda x: w * x * x) - 1) ** 2 + w

    for function in loss, ag.jit(loss):
        for _ in range(3):
            w.grad = 0
            function(w).backward()
            assert w.grad == 21
    assert list(run(ag.grad(loss), [3, 1])) == [21, 5]
    with ag.no_grad():
        assert type(slope(lambda x: w * x * x)) in (float, np.float64)


def test_fit_trains_through_a_transform():
    class Slope(nn.Module):
        def __init__(self):
            self.w = ag.Parameter(3)

        def __call__(self, row):
            return (ag.grad(lambda x: self.w * x * x)(1.0) - row[0]) ** 2 + self.w

    model = Slope()
    optimizer = nn.SGD(model.parameters(), lr=0.125)
    nn.fit(model, [[1.0]], [0], loss=lambda out, _: out, optimizer=optimizer, progress=False)
    assert model.w.data == 3 - 21 / 8


@pytest.mark.parametrize("transform", [ag.grad, ag.value_and_grad, ag.jacobian, ag.hessian])
def test_an_argument_that_is_reached_by_another_name(transform):
    w = Value(3)
    square = w * w
    for function in lambda ps: w * w, lambda ps: ps[0] * w, lambda ps: square + ps[0]:
        program = ag.compile(transform(function), [0.0])
        for attempt in transform(function), program, ag.jit(transform(function)):
            for _ in range(3):
                with pytest.raises(ValueError, match="another name"):
                    attempt([w])


# Under a transform, a function is what it is on numbers

# The function, and its value and gradient at (2, 2) and at (2, 3).
ON_NUMBERS = {
    "==": (lambda a, b: ag.where(a == b, a + b, 0 * a), [4, 1, 1], [0, 0, 0]),
    "!=": (lambda a, b: a * b if a != b else -a, [-2, -1, 0], [6, 3, 2]),
    "== of results": (lambda a, b: a if 2 * a == a + b else b, [2, 1, 0], [3, 0, 1]),
    "== of arrays": (lambda a, b: np.sum(np.stack([a, b]) == a) * b, [4, 0, 2], [3, 0, 1]),
    "== of lists": (lambda a, b: a * ([a, 1] == [b, 1]), [2, 1, 0], [0, 0, 0]),
    "in": (lambda a, b: a * (a in [b, 7]), [2, 1, 0], [0, 0, 0]),
    "index": (lambda a, b: b * [a, b].index(b), [0, 0, 0], [3, 0, 1]),
    "deepcopy": (lambda a, b: copy.deepcopy({"k": a})["k"] * a, [4, 4, 0], [4, 4, 0]),
    "deepcopy of a result": (lambda a, b: copy.deepcopy(a * b), [4, 2, 2], [6, 3, 2]),
    "deepcopy of an array": (
        lambda a, b: copy.deepcopy(a * np.ones(1))[0] * b,
        [4, 2, 2],
        [6, 3, 2],
    ),
    "copy": (lambda a, b: copy.copy(a) * copy.copy(b * 1), [4, 2, 2], [6, 3, 2]),
}


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_transform_sees_the_function_that_numbers_do(name, run):
    function, *expected = ON_NUMBERS[name]
    points = [[2, 2], [2, 3]]
    values, grads = run(ag.value_and_grad(lambda x: function(*x)), points)
    assert list(values) == [function(*point) for point in points]
    assert np.c_[values, grads].tolist() == expected


@pytest.mark.parametrize("function", [lambda a, b: a * len({a, b}), lambda a, b: {a: a}.get(b, 0)])
def test_a_look_up_that_would_miss_is_an_error(function):
    assert Value(2) != Value(2)
    with pytest.raises(TypeError, match="take"):
        ag.grad(function)(2.0, 2.0)
    with pytest.raises(TypeError, match="take"):
        ag.compile(ag.grad(function), 2.0, 2.0)(2.0, 2.0)


def test_a_mapping_is_not_read_as_its_keys(run):
    assert ag.take({0: 1.0, 1: 10.0}, 1) == 10
    values, grads = run(
        ag.value_and_grad(lambda x: ag.take({5: x[0], 0: 10.0}, x[1])), [[3, 5], [3, 0]]
    )
    assert (list(values), grads.tolist()) == ([3, 10], [[1, 0], [0, 0]])
    with pytest.raises(KeyError):
        run(lambda i: ag.take({5: 1.0, 0: 10.0}, i), [5, 1])
    table = {0: 1.0, 1: 10.0}
    for attempt in (
        ag.logsumexp,
        nn.softmax,
        lambda d: ag.dot(d, [1, 1]),
        lambda d: ag.interp(0.5, [0, 1], d),
        lambda d: ag.linalg.solve(np.eye(2), d),
        lambda d: ag.linalg.solve(np.eye(2), set(d)),
    ):
        with pytest.raises(TypeError, match="in order"):
            attempt(table)
