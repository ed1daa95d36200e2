import math
from math import inf, nan

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import autograd as ag
from autograd import Value

cube = ag.primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,))


def test_dot():
    w, x, b = Value(2), Value(3), Value(4)
    out = ag.dot(iter([w, 5, w]), np.array([x, x, np.uint8(7)]), b)
    out.backward()
    assert (out.data, w.grad, x.grad, b.grad) == (39, 10, 7, 1)
    assert (ag.dot([1, 2], [3, 4]), ag.dot([], []), ag.dot([], [], b).data) == (11, 0, 4)
    with pytest.raises(TypeError, match="real number"):
        ag.dot([[w]], [x])


def test_dot_has_second_derivatives(run):
    found = run(ag.hessian(lambda x: ag.dot(x[:2], x[1:], x[0] * x[0])), [[1, 2, 3]])
    assert found.tolist() == [[[2, 1, 0], [1, 0, 1], [0, 1, 0]]]


def test_logsumexp_of_what_is_not_finite(run):
    rows = [[-inf, 2], [-inf, -inf], [inf, 1], [nan, 1], [1, nan]]
    values, grads = run(ag.value_and_grad(ag.logsumexp), rows)
    assert_array_equal(values, [2, -inf, inf, nan, nan])
    assert list(grads[0]) == [0, 1]
    assert run(ag.hessian(ag.logsumexp), rows[:1]).tolist() == [[[0, 0], [0, 0]]]
    with pytest.raises(ValueError, match="at least one"):
        ag.logsumexp([])


def test_where_with_combined_conditions(run):
    def function(x):
        return ag.where(((x > 0) & (x <= 2)) | (x == -1), x**3, ag.where(x != 5, 2 * x, 7))

    values, grads = run(ag.value_and_grad(function), [-2, -1, 0, 2, 3, 5])
    assert list(values) == [-4, -1, 0, 8, 6, 7]
    assert list(grads) == [2, 3, 2, 12, 2, 0]


def test_a_node_behind_one_cut_and_one_open_edge_still_sends(run):
    def function(x):
        root = ag.sqrt(x[0])
        return ag.where(x[1] > 0, root, 0) + ag.where(x[1] > 1, 2 * root, 0)

    rows = [[-1, 0], [4, 1], [4, 2]]
    assert list(run(ag.grad(function), rows)[:, 0]) == [0, 0.25, 0.75]
    assert list(run(ag.hessian(function), rows)[:, 0, 0]) == [0, -1 / 32, -3 / 32]


def test_where_broadcasts():
    xs = np.array([Value(-1), Value(2)])
    np.sum(ag.where(xs > 0, xs * xs, 0)).backward()
    assert [x.grad for x in xs] == [0, 4]
    assert ag.where([True, False], 1, [3, 4]).tolist() == [1, 4]


def test_where_refuses_a_bitwise_not():
    with pytest.raises(TypeError, match="swap the branches"):
        ag.where(~int(Value(1) > 0), 1, 2)


def test_take(run):
    function = ag.value_and_grad(lambda x: ag.take([x[0] ** 2, ag.sqrt(-x[0]), 7], x[1]))
    values, grads = run(function, [[3, 0], [-4, 1], [3, 2]])
    assert (list(values), grads.tolist()) == ([9, 2, 7], [[6, 0], [-0.25, 0], [0, 0]])
    rows = run(ag.jacobian(lambda x: ag.take([[x[0], 1], [2, 3 * x[0]]], x[1])), [[1, 0], [1, 1]])
    assert rows[:, :, 0].tolist() == [[1, 0], [0, 3]]


@pytest.mark.parametrize("index", [-1, 2, 0.5, nan, inf])
def test_take_checks_its_index(index, run):
    with pytest.raises(IndexError, match="from 0 to 1"):
        run(ag.grad(lambda x: ag.take([x[0], 1], x[1])), [[1, 0], [1, index]])


def test_a_primitive_is_an_op_like_any_other():
    x = Value(2)
    y = cube(x)
    y.backward()
    assert (y.op, y.parents, y.local_grads, x.grad) == ("cube", (x,), (12,), 12)
    assert (cube(2), cube(np.array([1, 2])).tolist(), cube([x])[0].data) == (8, [1, 8], 8)
    with pytest.raises(TypeError, match="cube takes 1"):
        cube(x, x)


def test_a_primitive_differentiates_to_any_order(run):
    function = cube
    for expected in (12, 12, 6, 0):
        function = ag.grad(function)
        assert list(run(function, [2])) == [expected]


def test_a_primitive_of_several_arguments_that_uses_its_result(run):
    norm = ag.primitive(
        "norm",
        lambda *xs: ag.sqrt(sum(x * x for x in xs)),
        lambda *args: [x / args[-1] for x in args[:-1]],
    )
    found = run(ag.hessian(lambda x: norm(x[0], x[1], 12)), [[3, 4]])
    assert_allclose(found[0], (169 * np.eye(2) - np.outer([3, 4], [3, 4])) / 13**3, rtol=1e-14)


@pytest.mark.parametrize(
    ("forward", "slope"),
    [
        (lambda x: x**-0.5, lambda x, out: -0.5 * x**-1.5),
        (lambda x: 1 / ag.sqrt(x), lambda x, out: -0.5 / ag.sqrt(x) ** 3),
        (lambda x: 1 / x.sqrt(), lambda x, out: -0.5 / x.sqrt() ** 3),
    ],
    ids=["operators", "functions", "methods"],
)
def test_a_primitive_follows_ieee(forward, slope, run):
    values, grads = run(ag.value_and_grad(ag.primitive("rsqrt", forward, slope)), [4, 0, -1])
    assert_array_equal(values, [0.5, inf, nan])
    assert_array_equal(grads, [-1 / 16, -inf, nan])


@pytest.mark.parametrize(
    "digamma", [lambda x: scipy.special.polygamma(0, x), lambda x: math.log(x) - 0.5 / x]
)
def test_a_primitive_from_other_libraries_has_a_first_derivative_only(digamma):
    lgamma = ag.primitive("lgamma", math.lgamma, lambda x, out: (digamma(x),))
    assert ag.grad(lgamma)(1e6) == pytest.approx(scipy.special.digamma(1e6), rel=1e-13)
    with pytest.raises(TypeError, match="higher derivative of lgamma"):
        ag.hessian(lgamma)(3.0)


def test_mistakes_in_a_primitive():
    w = Value(2)
    with pytest.raises(ValueError, match=r"2 argument.*gave 1"):
        ag.primitive("add", lambda a, b: a + b, lambda a, b, out: (1,))(w, w)
    for forward in (lambda x: w * x, lambda x: w * x.exp()):
        with pytest.raises(TypeError, match="capture"):
            ag.primitive("scale", forward, lambda x, out: (1,))(Value(1))
    with pytest.raises(OverflowError):
        ag.primitive("exp", math.exp, lambda x, out: (out,))(Value(1000))


def test_interp(run):
    def function(p):
        return ag.interp(p[0], [1, p[1], 4], [p[2], 5, 3])

    places = [0, 1, 1.5, 2, 3, 4, 9, -inf, nan]
    values, grads = run(ag.value_and_grad(function), [[x, 2, 1] for x in places])
    assert_array_equal(values, np.interp(places, [1, 2, 4], [1, 5, 3]))
    assert grads[:-1].tolist() == [
        *([0, 0, 1], [4, 0, 1], [4, -2, 0.5], [-1, 1, 0]),
        *([-1, 0.5, 0], [-1, 0, 0], [0, 0, 0], [0, 0, 1]),
    ]
    [hessian] = run(ag.hessian(function), [[1.5, 2, 1]])
    assert hessian.tolist() == [[0, -4, -1], [-4, 4, 0.5], [-1, 0.5, 0]]


def test_interp_with_a_step_or_one_knot(run):
    places = [0, 1, 1.5, 2, 3]
    for table in ([1, 1, 2, 2], [0, 5, 7, 9]), ([1], [4]):
        assert_array_equal(
            run(lambda x, t=table: ag.interp(x, *t), places), np.interp(places, *table)
        )
    with pytest.raises(ValueError, match="increasing"):
        ag.interp(Value(1), [2, 1], [0, 0])
    with pytest.raises(ValueError, match="1 for 2"):
        ag.interp(Value(1), [1, 2], [0])


def test_gradients_where_a_function_is_not_smooth(run):
    assert list(run(ag.grad(lambda x: ag.clip(x, 0, 1)), [-1, 0, 1, 2])) == [0, 1, 1, 0]
    assert list(run(ag.grad(lambda x: ag.sqrt(ag.floor(x)) + ag.hypot(x, 0)), [0, 0.5])) == [0, 1]
    values, grads = run(ag.value_and_grad(lambda x: ag.logaddexp(*x)), [[-inf, -inf], [inf, 0]])
    assert (list(values), grads.tolist()) == ([-inf, inf], [[0.5, 0.5], [1, 0]])
