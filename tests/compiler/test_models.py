"""Models of many shapes, trained and run natively, against a plain Python loop."""

import random

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.compiler.calls import descent


def matrix(rows, columns):
    return [[Value(random.gauss(0, columns**-0.5)) for _ in range(columns)] for _ in range(rows)]


def times(W, x):
    return [sum(w * v for w, v in zip(row, x)) for row in W]


class ByHand(nn.Module):
    def __init__(self):
        self.W1, self.b1, self.W2 = matrix(9, 21), matrix(1, 9)[0], matrix(3, 9)

    def __call__(self, x):
        return times(self.W2, [(z + b).relu() for z, b in zip(times(self.W1, x), self.b1)])


class WithNumpy(nn.Module):
    """Weights stored by input, as in x @ W."""

    def __init__(self):
        self.W1, self.W2 = np.array(matrix(21, 7)), np.array(matrix(7, 3))

    def __call__(self, x):
        return np.tanh(x @ self.W1) @ self.W2


class Recurrent(nn.Module):
    def __init__(self):
        self.Wx, self.Wh, self.out = matrix(6, 3), matrix(6, 6), nn.Layer(6, 3, nonlin=False)

    def __call__(self, x):
        h = [0.0] * 6
        for step in np.reshape(x, (7, 3)):
            h = [ag.tanh(a + b) for a, b in zip(times(self.Wx, step), times(self.Wh, h))]
        return self.out(h)


class Attention(nn.Module):
    def __init__(self):
        self.q, self.k, self.v = (nn.Layer(7, 5, nonlin=False) for _ in range(3))
        self.out = nn.Layer(5, 3, nonlin=False)

    def __call__(self, x):
        tokens = np.reshape(x, (3, 7))
        keys, values = [self.k(t) for t in tokens], [self.v(t) for t in tokens]
        mixed = []
        for query in map(self.q, tokens):
            shares = nn.softmax([ag.dot(query, key) / 5**0.5 for key in keys])
            mixed.append([ag.dot(shares, column) for column in zip(*values)])
        return self.out([sum(column) for column in zip(*mixed)])


class Tied(nn.Module):
    def __init__(self):
        self.W = matrix(5, 21)

    def __call__(self, x):
        code = [z.relu() for z in times(self.W, x)]
        back = times(zip(*self.W), code)
        return [sum(back[i::3]) for i in range(3)]


class Convolution(nn.Module):
    def __init__(self):
        self.filters = matrix(3, 6)

    def __call__(self, x):
        maps = [times(self.filters, x[i : i + 6]) for i in range(16)]
        return [sum(map(ag.maximum, m[::2], m[1::2])) for m in zip(*maps)]


class Embedding(nn.Module):
    def __init__(self):
        self.table, self.out = matrix(9, 4), nn.Layer(12, 3, nonlin=False)

    def __call__(self, x):
        tokens = [sum(v > cut for cut in np.linspace(-1, 1, 8)) for v in x[:3]]
        return self.out([ag.tanh(e) for token in tokens for e in ag.take(self.table, token)])


class NormalisedWeights(nn.Module):
    def __init__(self):
        self.W = matrix(3, 21)

    def __call__(self, x):
        return times([[w / ag.dot(row, row).sqrt() for w in row] for row in self.W], x)


class HiddenNan(nn.Module):
    """The layer's inputs are nan in the rows where its outputs are not chosen."""

    def __init__(self):
        self.layer = nn.Layer(21, 3, nonlin=False)

    def __call__(self, x):
        return [ag.where(x[0] > 0, z, 0.0) for z in self.layer([ag.sqrt(x[0]) * v for v in x])]


class OwnDerivative(nn.Module):
    def __init__(self):
        self.net = nn.MLP(21, [4, 1], activation="tanh", init="xavier")

    def __call__(self, x):
        return ag.grad(self.net)(list(x))[:3]


MODELS = {
    "relu": lambda: nn.MLP(21, [17, 9, 3], init="he"),
    "narrow": lambda: nn.MLP(21, [1, 2, 3], activation="sigmoid"),
    "mixed": lambda: nn.MLP(21, [8, 33, 3], activation=["softplus", ag.sin], init="xavier"),
    "network": lambda: nn.Network.from_sizes([21, 5, 3]),
    **{
        cls.__name__: cls
        for cls in (
            ByHand,
            WithNumpy,
            Recurrent,
            Attention,
            Tied,
            Convolution,
            Embedding,
            NormalisedWeights,
            HiddenNan,
            OwnDerivative,
        )
    },
}


def build(name):
    random.seed(0)
    return MODELS[name]()


def penalised(model):
    parameters = model.parameters()

    def loss(outputs, label):
        fit = ag.logsumexp(outputs) - ag.take(outputs, label)
        return fit + 1e-3 * sum(p * p for p in parameters[::2])

    return loss


def weights(model):
    return np.array([p.data for p in model.parameters()])


rng = np.random.default_rng(0)
X, y = rng.normal(size=(75, 21)), rng.integers(0, 3, 75)
BATCHES = [slice(0, 1), slice(1, 4), slice(4, 75), slice(0, 17)]


@pytest.fixture(scope="module", params=MODELS)
def reference(request):
    model = build(request.param)
    loss, optimizer = penalised(model), nn.SGD(model.parameters(), lr=0.05, momentum=0.5)
    losses = []
    for rows in BATCHES:
        samples = [loss(model(np.array([*map(Value, x)])), t) for x, t in zip(X[rows], y[rows])]
        mean = sum(samples) / len(samples)
        optimizer.zero_grad()
        mean.backward()
        optimizer.step()
        losses.append(mean.data)
    outputs = [[z.data for z in model(np.array([*map(Value, x)]))] for x in X[:19]]
    return request.param, losses, weights(model), outputs


def test_native_training_and_prediction_equal_a_python_loop(reference, cpu):
    name, losses, trained, outputs = reference
    model = build(name)
    start = weights(model)
    step = nn.train_step(model, penalised(model), nn.SGD(model.parameters(), 0.05, momentum=0.5))
    assert [step(X[rows], y[rows]) for rows in BATCHES] == pytest.approx(losses, rel=1e-11)
    assert np.abs(trained - start).max() > 1e-3
    np.testing.assert_allclose(weights(model), trained, rtol=0, atol=1e-12)
    np.testing.assert_allclose(nn.predict(model, X[:19]), outputs, rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", ["relu", "ByHand", "WithNumpy", "Recurrent", "Tied", "Embedding"])
def test_weights_are_trained_by_matrix_products_however_the_model_is_written(name, monkeypatch):
    model, graphs, passes = build(name), [], descent.loss_graph
    monkeypatch.setattr(descent, "loss_graph", lambda *a: graphs.append(passes(*a)) or graphs[-1])
    nn.train_step(model, nn.cross_entropy, nn.SGD(model.parameters()))(X, y)
    [graph] = graphs
    in_products = {
        start + k
        for outer in graph.outer_products
        for start in outer.starts
        for k in range(len(outer.right))
    }
    assert len(in_products) > 0.9 * len(model.parameters())
    assert graph.products


def test_a_compiled_gradient_of_a_network_over_its_arguments(cpu):
    def loss(theta, x):
        hidden = ag.relu(theta[:200].reshape(10, 20) @ x)
        return ag.logsumexp(theta[200:].reshape(4, 10) @ hidden)

    thetas, xs = rng.normal(size=(11, 240)), rng.normal(size=(11, 20))
    function = ag.value_and_grad(loss, argnums=(0, 1))
    program = ag.compile(function, thetas[0], xs[0])
    values, mapped = program.map(thetas, xs)
    for i, row in enumerate(zip(thetas, xs)):
        value, gradients = function(*row)
        assert [values[i], program(*row)[0]] == pytest.approx([value] * 2, rel=1e-13)
        for expected, batch, single in zip(gradients, mapped, program(*row)[1]):
            np.testing.assert_allclose([batch[i], single], [expected] * 2, rtol=0, atol=1e-12)
