"""Neuron, Layer and MLP against the same arithmetic in NumPy."""

import math
import random

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Parameter, Value

REFERENCE = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "softplus": lambda z: np.log1p(np.exp(z)),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(),
    "linear": lambda z: z,
    ag.sin: np.sin,
}
X = np.array([0.5, -1.5, 2.0])


def forward(state, activations, x):
    for i, activation in enumerate(activations):
        x = REFERENCE[activation](state[f"layers.{i}.weight"] @ x + state[f"layers.{i}.bias"])
    return x


@pytest.mark.parametrize("activation", REFERENCE)
def test_outputs_and_gradients_match_numpy(activation):
    activations = [activation, "tanh", activation]
    model = nn.MLP(3, [4, 3, 2], activation=activations[:2], output=activation, seed=2)
    for i, p in enumerate(model.parameters()):
        p.data += 0.01 * i  # so that the biases count too

    def expected():
        return sum(forward(model.state_dict(), activations, x) @ [1, -2] for x in (X, -X))

    total = sum(ag.dot(model(x), [1, -2]) for x in (X, -X))
    total.backward()
    assert total.data == pytest.approx(expected(), rel=1e-12)
    for p in model.parameters():
        p.data += 1e-6
        above = expected()
        p.data -= 2e-6
        assert p.grad == pytest.approx((above - expected()) / 2e-6, abs=1e-7)
        p.data += 1e-6


def test_the_default_is_relu_then_linear():
    model = nn.MLP(3, [4, 2], seed=0)
    expected = forward(model.state_dict(), ["relu", "linear"], X)
    assert [v.data for v in model(X)] == pytest.approx(expected)
    assert (
        repr(nn.MLP(1, [1, 1])) == "MLP of [Layer of [ReLUNeuron(1)], Layer of [LinearNeuron(1)]]"
    )


def test_parameters_are_each_neurons_weights_then_its_bias():
    model = nn.MLP(784, [16, 16, 10])
    first, second = model.layers[0].neurons[:2]
    assert model.parameters()[:786] == [*first.w, first.b, second.w[0]]
    assert len(model.parameters()) == 13_002


def test_inputs_get_gradients_and_come_in_any_form():
    neuron = nn.Neuron(3, activation="linear", seed=0)
    inputs = [Value(x) for x in X]
    neuron(inputs).backward()
    assert [x.grad for x in inputs] == [w.data for w in neuron.w]
    for form in X, tuple(X), X.astype(np.float32), iter(X):
        assert neuron(form).data == neuron(inputs).data


def test_a_layer_of_one_neuron_gives_a_bare_value_that_the_next_layer_takes():
    assert isinstance(nn.MLP(2, [1, 1])([1, 2]), Value)


def test_a_neuron_sees_replaced_and_rewritten_weights():
    neuron = nn.Neuron(2, nonlin=False)
    neuron([1, 1])
    neuron.w[0], neuron.w[1].data, neuron.b = Parameter(2), 3, Value(4)
    output = neuron([10, 100])
    output.backward()
    assert (output.data, neuron.w[0].grad, neuron.b.grad) == (324, 10, 1)


@pytest.mark.parametrize(
    ("init", "variance"), [("uniform", 1 / 3), ("he", 2 / 200), ("xavier", 2 / 250)]
)
def test_initial_weights_have_the_schemes_variance(init, variance):
    weight, bias = nn.Layer(200, 50, init=init, seed=0).state_dict().values()
    assert weight.var() == pytest.approx(variance, rel=0.05)
    assert abs(weight.mean()) < 0.05 * math.sqrt(variance)
    assert not bias.any()


def test_a_seed_fixes_the_weights_and_leaves_the_global_generator_alone():
    def weights(**seed):
        return [p.data for p in nn.MLP(2, [2, 2], **seed).parameters()]

    random.seed(5)
    state = random.getstate()
    assert weights(seed=1) == weights(seed=np.int64(1)) != weights(seed=2)
    assert random.getstate() == state
    assert weights() == weights(seed=5)
    assert len(set(weights(seed=1))) == 9  # eight weights and the biases' 0


def test_softmax_does_not_overflow():
    assert [p.data for p in nn.softmax([Value(1000), Value(1000), Value(-1000)])] == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: nn.Neuron(3)([1.0]), ValueError, "takes 3 inputs, got 1"),
        (lambda: nn.Neuron(1)(["1"]), TypeError, "real number"),
        (lambda: nn.Neuron(2, "tanh"), TypeError, "activation='tanh'"),
        (lambda: nn.Neuron(2.5), TypeError, "whole number"),
        (lambda: nn.Layer(2, 0), ValueError, "at least 1"),
        (lambda: nn.MLP(2, []), ValueError, "at least one layer"),
        (lambda: nn.MLP(2, [2, 1], activation="rleu"), ValueError, "'rleu'.*relu"),
        (lambda: nn.MLP(2, [2, 1], init="kaiming"), ValueError, "'he'.*'kaiming'"),
        (lambda: nn.MLP(2, [2, 2, 1], activation=["relu"]), ValueError, "2 hidden"),
        (lambda: nn.MLP(2, [2, 1], output="softmax"), ValueError, "always 1"),
        (lambda: nn.softmax([]), ValueError, "at least one"),
    ],
)
def test_mistakes_are_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
