import pytest

import autograd as ag
import nn
from autograd import Value


def test_every_result_under_no_grad_is_a_leaf():
    x, model = Value(2), nn.MLP(1, [2, 1], seed=0)
    cube = ag.primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,))

    def results():
        by_hand = Value(4.0, (x,), "double")
        by_hand._backward = lambda: None
        return [x + x, 2 * x, x**2, x.exp(), ag.dot([x], [x], x), cube(x), model([x]), by_hand]

    with ag.no_grad():
        unrecorded = results()
    assert not any(y.parents for y in unrecorded)
    assert all(y.parents for y in results())
    assert [y.data for y in unrecorded] == [y.data for y in results()]


def test_a_model_first_called_under_no_grad_still_learns():
    neuron = nn.Neuron(2, nonlin=False)
    with ag.no_grad():
        neuron([1, 2])
    neuron([3, 4]).backward()
    assert [p.grad for p in neuron.parameters()] == [3, 4, 1]


def test_no_grad_nests_decorates_and_survives_errors():
    x = Value(2)

    @ag.no_grad()
    def square():
        with pytest.raises(KeyError), ag.no_grad():
            raise KeyError
        return x * x

    assert square().parents == square().parents == ()
    assert (x * x).parents == (x, x)


def test_transforms_work_under_no_grad_and_respect_it_inside():
    def partly_frozen(x):
        with ag.no_grad():
            frozen = x * x
        return frozen * x

    with ag.no_grad():
        assert ag.grad(partly_frozen)(3.0) == 9
        assert ag.hessian(lambda x: x**3)(3.0) == 18
        assert ag.grad(ag.grad(lambda x: x**3))(3.0) == 18
