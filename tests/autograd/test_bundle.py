"""A layer's quick `dot` must behave as the plain one."""

import pytest

import autograd as ag
import nn
from autograd import Value


def plainly(model, x):
    for layer in model.layers:
        totals = [ag.dot(neuron.w, x, neuron.b) for neuron in layer.neurons]
        x = [total.relu() for total in totals]
    return totals[0]


def test_batches_repeats_and_updates_give_the_plain_gradients():
    def grads(forward):
        model, x = nn.MLP(3, [5, 4, 1], seed=1), Value(0.5)
        first = forward(model, [x, x * x, 1])
        model.layers[1].neurons[0].w[0].data += 1  # the first graph keeps the old weight
        loss = first * forward(model, [0.3, -1, 2]) + forward(model, [first, x, x])
        loss.backward()
        first.backward()
        return [x.grad, *(p.grad for p in model.parameters())]

    assert grads(nn.MLP.__call__) == pytest.approx(grads(plainly), rel=1e-13)


def test_a_reader_sees_ordinary_edges():
    neuron, x = nn.Neuron(2, nonlin=False), Value(3)
    out, plain = neuron([x, 4]), ag.dot(neuron.w, [x, 4], neuron.b)
    assert (out.op, out.parents, out.local_grads) == (plain.op, plain.parents, plain.local_grads)


def test_a_weight_frozen_to_its_own_number_gets_no_gradient():
    neuron = nn.Neuron(2, nonlin=False)
    neuron([1, 2])
    frozen = neuron.w[0]
    neuron.w[0] = frozen.data
    neuron([1, 2]).backward()
    assert (frozen.grad, neuron.w[1].grad) == (0, 2)
