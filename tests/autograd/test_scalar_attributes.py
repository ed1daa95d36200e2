"""A Value answers what code that was written for a NumPy scalar asks of it."""

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value

USES = [
    lambda x: x * np.ones(x.shape),
    lambda x: x * x * x.size + x.ndim,
    lambda x: (np.zeros(3, dtype=x.dtype) + x * x).sum(),
    lambda x: x.T * x.real + x.imag,
    lambda x: (x * x).sum() + x.mean() * x.max() - x.min().prod(),
    lambda x: x.reshape(1, 1)[0, 0] * x.ravel()[0] + x.flatten()[0] * x.squeeze(),
    lambda x: np.mean(np.array([x, x * x])) + np.var(np.array([x, 3 * x])),
    lambda x: np.std(np.array([x, 3 * x])) + np.average(np.array([x, x * x])),
    lambda x: np.median(np.array([x, x * x, 9 * x])) + np.mean([x, 2.0]),
]


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("use", USES)
def test_a_function_of_a_numpy_scalar_differentiates(use, wrap):
    function = wrap(ag.value_and_grad(use))
    for x in np.linspace(1.5, 2.5, 5):
        slope = (use(x + 1e-6) - use(x - 1e-6)) / 2e-6
        assert function(x) == pytest.approx((use(x), slope), rel=1e-7)


def test_it_is_an_array_of_objects_with_no_axes():
    v = Value(2.0)
    assert (v.shape, v.ndim, v.size, v.dtype) == ((), 0, 1, np.asarray(v).dtype)
    assert type(np.mean(np.array([v, v]))) is Value
    with pytest.raises((TypeError, ValueError)):
        nn.softmax(v)


def test_the_names_stay_free_for_attributes_of_the_users():
    v = Value(2.0)
    v.size, v.shape, v.T, v.mean = 12, "box", 300, 0.5
    assert (v.size, v.shape, v.T, v.mean) == (12, "box", 300, 0.5)
