import copy
import math
import operator
import pickle

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd import Parameter, Value


class Tagged(Value):
    __slots__ = ("tag",)


def pickled(item):
    return pickle.loads(pickle.dumps(item))


@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
@pytest.mark.parametrize("b", [1.0, 2.0, 3.0, math.nan])
def test_order_compares_data(compare, b):
    for other in (b, np.float32(b), Value(b)):
        assert compare(Value(2), other) is compare(2.0, b)
        assert compare(other, Value(2)) is compare(b, 2.0)


def test_equality_is_data_against_numbers_and_identity_between_values():
    x, twin = Value(2), Value(2)
    assert [x == 2, x == np.int8(2), x != 3, x == x, x != twin, x != "2"] == [True] * 6
    assert [x != 2, x == twin, x == "2", twin in [x]] == [False] * 4
    assert len({x, twin, x}) == 2


def test_comparing_with_an_array_gives_a_mask():
    numbers = np.array([1.0, 2.0, 3.0])
    assert list(numbers[numbers > Value(1.5)]) == [2, 3]
    assert list(numbers[~(Value(2) == numbers)]) == [1, 3]


@pytest.mark.parametrize("convert", [float, math.exp, np.float64, lambda v: np.array([v], float)])
def test_the_gradient_is_never_dropped_silently(convert):
    with pytest.raises((TypeError, ValueError)):
        convert(Value(1.0))


def test_format():
    x = Value(2 / 3)
    assert (f"{x:.3f}", f"{x:>6.1%}", f"{x}") == ("0.667", " 66.7%", repr(x))


def test_linear_algebra_on_object_arrays(run):
    matrix, point = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]]), np.array([0.1, -0.2])
    gradient = run(ag.grad(lambda x: np.sum(np.exp(matrix @ x))), [point])[0]
    assert_allclose(gradient, matrix.T @ np.exp(matrix @ point), rtol=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        np.mean,
        np.var,
        np.std,
        np.prod,
        np.linalg.norm,
        lambda x: np.cumsum(x) @ x,
        lambda x: np.outer(x, x).trace(),
        lambda x: np.polyval(x, x[0]),
        lambda x: np.square(x[0]) * np.reciprocal(x[1]),
        lambda x: np.sum(x[0] * np.arange(3) - np.float32(2) / x),
        lambda x: np.sum(np.arange(3) ** x[0]),
        lambda x: np.sum(np.maximum(x, 1) + np.fabs(x)),
        lambda x: scipy.special.erf(x[0]) * scipy.special.expit(x[1]),
    ],
)
def test_numpy_code_runs_on_values(function):
    point = np.array([0.5, -1.5, 2.0])
    assert ag.value_and_grad(function)(point)[0] == pytest.approx(function(point), rel=1e-14)
    assert ag.gradcheck(function, point)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
@pytest.mark.parametrize("kind", [Value, Parameter, Tagged])
def test_a_copied_leaf_keeps_everything_and_shares_nothing(kind, duplicate):
    x = kind(2.0, label="x")
    x.tag, x.note = "tag", "note"
    (x * x).backward()
    assert not x._prev
    twin = duplicate(x)
    assert (type(twin), twin.label, twin.tag, twin.note) == (kind, "x", "tag", "note")
    twin.data += 1
    (twin * twin).backward()
    assert (x.data, x.grad, twin.data, twin.grad) == (2, 4, 3, 10)


def test_a_computed_value_does_not_pickle():
    y = Value(2) * 3
    with pytest.raises(TypeError, match="detach"):
        pickle.dumps(y)
    assert pickled(y.detach()).data == 6


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_model_that_has_run_can_be_copied(duplicate):
    model = nn.MLP(2, [3, 1], activation=ag.tanh, seed=0)
    expected = model([1, 2]).data
    twin = duplicate(model)
    twin([1, 2]).backward()
    assert twin([1, 2]).data == expected
    assert all(p.grad for p in twin.parameters())
    assert not any(p.grad for p in model.parameters())


@pytest.mark.parametrize("order", [1, -1])
def test_a_model_is_copied_together_with_its_loss(order):
    model = nn.MLP(2, [3, 1], activation="tanh", seed=0)
    loss = (model([1, 2]) - 1) ** 2
    twin, twin_loss = copy.deepcopy((model, loss)[::order])[::order]
    twin_loss.backward()
    assert not any(p.grad for p in model.parameters())
    loss.backward()
    assert [p.grad for p in twin.parameters()] == pytest.approx(
        [p.grad for p in model.parameters()]
    )


def test_a_copy_keeps_its_cut_edges():
    x = Value(-1)
    twin_x, twin_y = copy.deepcopy((x, ag.where(x > 0, x.sqrt(), 2 * x)))
    twin_y.backward()
    assert twin_x.grad == 2
