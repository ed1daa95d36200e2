"""Graphs and awkward labels, shared by the tests of drawings and walkthroughs."""

import random
import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import expit, logsumexp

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


def _softmax_by_hand(z):
    powers = [x.exp() for x in z]
    return [power / sum(powers) for power in powers]


# Each takes a sample's outputs, its class, and that class as zeros and a one.
LOSSES = {
    "mse": lambda z, k, y: nn.mse(z, y),
    "sse": lambda z, k, y: nn.sse([x.sigmoid() for x in z], y),
    "hinge": lambda z, k, y: nn.hinge(z, [2 * t - 1 for t in y]),
    "bce": lambda z, k, y: nn.binary_cross_entropy([x.sigmoid() for x in z], y),
    "bce of logits": lambda z, k, y: nn.binary_cross_entropy_with_logits(z, y),
    "bce of softmax": lambda z, k, y: nn.binary_cross_entropy(nn.softmax(z), y),
    "cross-entropy": lambda z, k, y: nn.cross_entropy(z, k),
    "soft targets": lambda z, k, y: nn.cross_entropy(z, [0.7 * t + 0.3 / len(y) for t in y]),
    "log of softmax": lambda z, k, y: -nn.softmax(z)[k].log(),
    "softmax by hand": lambda z, k, y: -_softmax_by_hand(z)[k].log(),
    "logsumexp": lambda z, k, y: ag.logsumexp(z) - z[k],
    "mse of softmax": lambda z, k, y: nn.mse(nn.softmax(z), y),
    "targets as Values": lambda z, k, y: sum((ag.Value(t) - x) ** 2 for x, t in zip(z, y)),
    "distance": lambda z, k, y: sum(abs(x - t - 0.1) + ag.maximum(x, t) for x, t in zip(z, y)) ** 2,
}
ACTIVATIONS = ["tanh", "relu", "sigmoid", "linear", "softmax", lambda z: z * z.sigmoid()]
PENALTIES = [
    lambda ws: 0,
    lambda ws: 0.01 * sum(w * w for w in ws),
    lambda ws: sum(abs(w) for w in ws) / 30,
    lambda ws: 0.1 * ag.dot(ws, ws).sqrt(),
]


@pytest.fixture
def random_loss():
    """`random_loss(seed)` is a small model, and a function that builds its loss as it stands.

    Seeds in a row go through every loss. Activations, batches and penalties are drawn.
    """

    def build(seed):
        rng, loss = random.Random(seed), [*LOSSES.values()][seed % len(LOSSES)]
        sizes = [rng.randint(2, 3) for _ in range(rng.choice([2, 3, 3]))]
        model = nn.MLP(sizes[0], sizes[1:], activation=rng.choice(ACTIVATIONS), seed=seed)
        for i, parameter in enumerate(model.parameters()):
            parameter.data, parameter.label = rng.uniform(-1, 1), f"w{i}"
        weights = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
        samples = [
            ([round(rng.uniform(-2, 2), 2) for _ in range(sizes[0])], rng.randrange(sizes[-1]))
            for _ in range(rng.choice([1, 1, 2, 3]))
        ]
        penalty = rng.choice([PENALTIES[0], *PENALTIES])

        def total():
            terms = [loss(model(x), k, [int(i == k) for i in range(sizes[-1])]) for x, k in samples]
            mean = sum(terms[1:], terms[0]) / len(terms) if terms[1:] else terms[0]
            return mean if penalty is PENALTIES[0] else mean + penalty(weights)

        return model, total

    build.losses = len(LOSSES)
    return build


_NUMPYS = "exp log log1p tanh sin cos sqrt sum sign"
_SIGNS = {"−": "-", "×": "*", "·": "*", "⊙": "*", "÷": "/", "^": "**", "²": "**2", "ᵀ": ".T"}
_SIGNS |= {"√": "sqrt", "[": "one_if(", "]": ")", "≤": "<=", "≠": "!="}


def _evaluate(formula, known):
    """A printed formula's value, by NumPy. Each name in it must be among the `known`."""
    scope = {name: getattr(np, name) for name in re.findall(r"\w+", _NUMPYS)}
    scope |= {"ln": np.log, "sigmoid": expit, "abs": abs, "ReLU": lambda x: np.maximum(x, 0)}
    scope |= {"max": lambda *x: max(x), "min": min, "softplus": lambda x: np.logaddexp(0, x)}
    scope |= {"clip": np.clip, "logsumexp": lambda *x: logsumexp(x), "one_if": lambda x: 1.0 * x}
    scope |= {"rowsum": lambda x: x.sum(1, keepdims=True), "colsum": lambda x: x.sum(0)[None]}

    def variable(match):
        scope[key := f"_{len(scope)}"] = known[match[0]]
        return key

    names = "|".join(map(re.escape, sorted(known, key=len, reverse=True))) or "$^"
    text = re.sub(rf"(?<![\w.])(?:{names})(?![A-Za-z\d(])", variable, formula)
    text = re.sub(r"(_\d+ᵀ?) (?=_\d)", r"\1 @ ", text)
    text = re.sub(r"√(_\d+|[\d.e−]+)", r"√(\1)", text)
    for sign, python in _SIGNS.items():
        text = text.replace(sign, python)
    with np.errstate(all="ignore"):
        return eval(text, {"__builtins__": {"__import__": __import__}}, scope)


@pytest.fixture
def solve():
    """`solve("c = a × b", "a = 2", {"b": 3})` answers a question from its printed words alone."""

    def answer(equation, where="", known=None):
        known = dict(known or {})
        clauses = re.split(r", (?![^()]*\))", where) if where else []
        for name, formula in (clause.split(" = ", 1) for clause in reversed(clauses)):
            known[name] = _evaluate(formula, known)
        return _evaluate(re.split(r" (?:=|\+=|←) ", equation, maxsplit=1)[1], known)

    return answer
