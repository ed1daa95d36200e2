import gc
import math
import weakref
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import autograd as ag
from autograd import Value


def rosenbrock(x):
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


@pytest.mark.parametrize(
    ("arg", "received", "shape"),
    [
        (2, Value, ()),
        (np.float32(2), Value, ()),
        (np.array(2.0), Value, ()),
        ([2, 2], list, (2,)),
        ([[2], [2]], list, (2, 1)),
        (np.full((2, 3), 2, np.uint8).T, np.ndarray, (3, 2)),
        ([], list, (0,)),
    ],
)
def test_arguments_and_gradients_keep_their_shape(arg, received, shape):
    def function(x):
        assert isinstance(x, received)
        return np.sum(np.array(x, dtype=object) ** 3)

    value, gradient = ag.value_and_grad(function)(arg)
    assert (type(value), type(gradient)) == (float, np.ndarray if shape else float)
    np.testing.assert_array_equal(gradient, np.full(shape, 12.0), strict=True)
    assert np.shape(ag.hessian(function)(arg)) == shape + shape


def test_argnums_and_other_arguments():
    def function(a, b, mode, scale=1):
        assert mode == "text"
        return scale * a * a * b[0]

    assert ag.grad(function)(2, [3], "text", scale=10) == 120
    assert ag.grad(function, argnums=-2)(2, [3], "text").tolist() == [4]
    by_b, by_a = ag.grad(function, argnums=(1, 0))(2, [3], "text")
    assert (by_b.tolist(), by_a) == ([4], 12)
    (aa, ab), (ba, bb) = ag.hessian(function, argnums=(0, 1))(2, [3], "text")
    assert (aa, ab.tolist(), ba.tolist(), bb.tolist()) == (6, [4], [4], [[0]])


def test_jacobian_of_outputs_that_are_inputs_constants_or_repeats(run):
    def function(x):
        product = x[0] * x[1]
        return [[x[1], 7.0], [product, product], [product * x[0], Value(1.0)]]

    expected = [[[0, 1], [0, 0]], [[3, 2], [3, 2]], [[12, 4], [0, 0]]]
    assert run(ag.jacobian(function), [[2, 3]]).tolist() == [expected]
    assert ag.jacobian(lambda x: [])([1, 2]).shape == (0, 2)


def test_hessian_is_the_jacobian_of_the_gradient(run):
    point = np.array([1.3, 0.7, -0.8, 1.9])
    for transform in (ag.hessian(rosenbrock), ag.jacobian(ag.grad(rosenbrock))):
        assert_allclose(run(transform, [point])[0], optimize.rosen_hess(point), rtol=1e-13)


def test_sixth_derivative(run):
    function = lambda x: x * ag.exp(2 * x)  # noqa: E731
    for _ in range(6):
        function = ag.grad(function)
    assert run(function, [0.5])[0] == pytest.approx((64 * 0.5 + 6 * 32) * math.e, rel=1e-14)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x * ag.grad(lambda y: x + y)(1.0), 1),
        (lambda x: x * ag.grad(lambda y: x * y)(2.0), 6),
        (lambda x: x * ag.grad(lambda y: x + y)(x), 1),
        (lambda x: ag.grad(lambda y: x * y * y)(x), 12),
        (lambda x: ag.grad(lambda y: x)(x), 0),
        (lambda x: ag.value_and_grad(lambda y: x * y)(x)[0], 6),
        (lambda x: ag.hessian(lambda y: x * y**3)(x), 36),
        (lambda x: ag.grad(lambda y: y * ag.grad(lambda z: x * y * z)(y))(x), 12),
        (lambda x: ag.grad(lambda y: y[0] * y[0] * y[1])([x, x])[0], 12),
    ],
)
def test_levels_are_not_confused(function, expected, run):
    assert list(run(ag.grad(function), [3.0])) == [expected]


def test_captured_values_keep_their_grads():
    w = Value(2.0)
    hidden = w * w
    hidden.backward()
    for transform in (ag.grad, ag.value_and_grad, ag.jacobian, ag.hessian):
        transform(lambda x: hidden * w * x * x)(3.0)
    assert (w.grad, hidden.grad) == (4, 1)


@pytest.mark.parametrize(
    "slope",
    [
        lambda w: ag.grad(lambda x: w * x * x)(Value(3.0)),
        lambda w: ag.grad(lambda x, w: w * x * x)(3.0, w),
        lambda w: ag.grad(lambda x, w: w * x * x)(3.0, w=w),
        lambda w: ag.grad(lambda x, p: p["w"] * x * x)(3.0, {"w": w}),
    ],
)
def test_given_values_a_gradient_can_be_part_of_a_loss(slope):
    w = Value(2.0)
    (slope(w) ** 2).backward()
    assert w.grad == 2 * 12 * 6


@pytest.mark.parametrize("use", [lambda x: x * x, ag.relu])
def test_data_written_midway_never_gives_a_wrong_second_derivative(use):
    def function(x):
        y = use(x) * x
        x.data = -10.0
        return y * 1

    assert ag.grad(function)(3.0) in (27, 6)
    with pytest.raises(RuntimeError, match=r"\.data was written"):
        ag.hessian(function)(3.0)


def test_an_error_inside_leaves_no_level_open():
    with pytest.raises(KeyError):
        ag.grad(lambda x: {}[0])(1.0)
    assert type(ag.grad(ag.sin)(0.0)) is float


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ag.grad(Value(1)), TypeError, "takes a function"),
        (lambda: ag.grad(lambda x: [x, x])(1), TypeError, "use jacobian"),
        (lambda: ag.grad(lambda x: None)(1), TypeError, "result.*NoneType"),
        (lambda: ag.grad(ag.sin, argnums=1)(1), TypeError, "argument 1"),
        (lambda: ag.grad(sum)(["1"]), TypeError, "argument 0.*str"),
        (lambda: ag.grad(sum)(np.ma.array([1, 2], mask=[0, 1])), ValueError, "masked"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("method", ["trust-exact", "Newton-CG"])
def test_scipy_minimize(method):
    result = optimize.minimize(
        ag.value_and_grad(lambda x, shift: rosenbrock(x - shift)),
        [0.5, 2.0, 1.5],
        args=(1.0,),
        jac=True,
        hess=ag.hessian(lambda x, shift: rosenbrock(x - shift)),
        method=method,
        tol=1e-9,
    )
    assert_allclose(result.x, 2, rtol=1e-6)


def test_scipy_least_squares():
    times = np.linspace(0, 1, 5)

    def residuals(p):
        return p[0] * np.exp(p[1] * times) - 2 * np.exp(-3 * times)

    assert_allclose(optimize.least_squares(residuals, [1, 0], ag.jacobian(residuals)).x, [2, -3])


def test_the_graph_is_freed_at_once_and_leaves_made_inside_keep_their_grads():
    made = []

    def function(p):
        made.append(Value(2.0))
        y = p["x"] * made[0]
        made.append(weakref.ref(y))
        return y

    gc.disable()
    try:
        assert ag.grad(function)({"x": 1.0}) == {"x": 2}
        assert (made[0].grad, made[1]()) == (0, None)
    finally:
        gc.enable()


def test_a_backward_pass_inside_does_not_leak_into_the_gradient():
    def function(x):
        y = x * x
        (y * 5).backward()
        return [y, y * x]

    assert ag.jacobian(function)(2.0).tolist() == [4, 12]


def test_a_result_of_jit_from_outside_is_a_weight_like_any_other():
    w = Value(3.0)
    square = ag.jit(lambda: w * w)
    for outside in [square() for _ in range(3)]:
        w.grad = 0
        ag.grad(lambda x, outside=outside: outside * x * x)(2.0).backward()
        assert w.grad == 24
        with ag.no_grad():
            assert ag.grad(lambda x, outside=outside: outside * x * x)(2.0) == 36
