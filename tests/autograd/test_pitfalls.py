"""Kinds of fault that users have reported against other autodiff engines and tracing compilers."""

import copy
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
