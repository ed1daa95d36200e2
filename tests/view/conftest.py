"""Graphs and awkward labels, shared by the tests of drawings and walkthroughs."""

import random
from itertools import pairwise
from xml.etree import ElementTree

import pytest

import autograd as ag
import nn
from autograd.cli.expression import evaluate
from autograd.core.operation import BUILT_IN

LABELS = [
    'say "hi" it\'s',
    r"back\slash \N\n",
    "<script>",
    "</script><!--",
    "{|}",
    "기울기",
    "déjà vu",
    "&amp; &x;",
    "$data {0}",
]


@pytest.fixture
def labels():
    return LABELS


@pytest.fixture
def labelled():
    """A graph whose leaves carry every awkward label."""
    y = sum(ag.Value(i + 1, label=label).tanh() for i, label in enumerate(LABELS))
    y.backward()
    return y


@pytest.fixture
def batch():
    """micrograd's classic: MLP(3, [4, 4, 1]) and its loss on four samples, after backward()."""
    model = nn.MLP(3, [4, 4, 1], activation="tanh", seed=1)
    rows = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]]
    loss = sum((model(row) - y) ** 2 for row, y in zip(rows, [1, -1, -1, 1]))
    loss.backward()
    return model, loss


@pytest.fixture
def texts():
    """Reads the pieces of text in a drawing's SVG: all of them, or a list for each of a class."""

    def read(drawing, kind=None):
        def inside(element):
            return [t.text.replace("\xa0", " ").strip() for t in element.findall(".//{*}text")]

        root = ElementTree.fromstring(drawing.svg)
        if kind is None:
            return inside(root)
        return [inside(g) for g in root.findall(".//{*}g") if kind in g.get("class", "").split()]

    return read


@pytest.fixture
def graph():
    """`graph("a*b", a=2, b=3)` is the output of an expression, and its variables by name."""

    def build(expression, /, **numbers):
        variables = {name: ag.Value(x, label=name) for name, x in numbers.items()}
        return evaluate(expression, variables), variables

    return build


@pytest.fixture
def walk(graph):
    """Five forward steps, the order, then six backward ones."""
    return ag.explain(graph("h = a*b; h*h + h", a=2, b=3)[0])


@pytest.fixture
def textbook():
    """The usual 2-2-2 example, and its walkthrough with the biases held."""
    net = nn.Network.from_sizes([2, 2, 2])
    for n, weight in enumerate(net.weights.values(), 1):
        weight.data, weight.label = [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55][n - 1], f"w{n}"
    for name in net.biases:
        net[name].bias = 0.35 if name.startswith("h") else 0.6
    error = net.error([0.05, 0.1], [0.01, 0.99])
    return net, ag.explain(error, detail="neuron", wrt=net.weights, lr=0.5, digits=9)


@pytest.fixture
def random_graph():
    """`random_graph(seed, size)` is the output of that many random ops, and its leaves."""

    def build(seed, size, ops=None):
        rng = random.Random(seed)
        values = [ag.Value(round(rng.uniform(-2, 2), 2), label=name) for name in "abc"]
        for op in rng.choices(ops or list(BUILT_IN.values()), k=size):
            values.append(op(*rng.choices(values[-6:], k=op.arity)))
        return sum(values[-3:]), values[:3]

    return build


@pytest.fixture
def random_network():
    """`random_network(seed)` has one to three hidden layers, and some skip edges."""

    def build(seed):
        rng = random.Random(seed)
        sizes = [rng.randint(1, 3) for _ in range(rng.randint(3, 5))] if seed > 9 else [2, 2, 1]
        layers = nn.Network.from_sizes(sizes).layer_names
        edges = [(i, j) for back, front in pairwise(layers) for j in front for i in back]
        skips = [
            (i, j)
            for n, back in enumerate(layers)
            for i in back
            for far in layers[n + 2 :]
            for j in far
        ]
        edges += rng.sample(skips, min(len(skips), rng.randint(1, 3)))
        net = nn.Network(layers[0], layers[-1], edges, seed=seed)
        sample = [rng.random() for _ in layers[0]], [1] * sizes[-1]
        net.backpropagate(*sample, alpha=0)
        return net, net.error(*sample)

    return build
