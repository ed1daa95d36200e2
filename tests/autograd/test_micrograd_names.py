"""Programs written for micrograd, run on it and on this library with only the imports changed."""

import copy
import math
import random

import micrograd.engine
import micrograd.nn
import numpy as np
import pytest

import autograd as ag
import autograd.engine
import nn
from autograd import Value

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def numbers(values):
    return [number for value in values for number in (value.data, value.grad)]


def walk(root):
    order, seen = [], set()

    def visit(node):
        if node not in seen:
            seen.add(node)
            for child in node._prev:
                visit(child)
            order.append(node)

    visit(root)
    return order


def tanh(self):
    t = math.tanh(self.data)
    out = type(self)(t, (self,), "tanh")

    def _backward():
        self.grad += (1 - t**2) * out.grad

    out._backward = _backward
    return out


def train(model, loss_of, steps=5):
    for _ in range(steps):
        loss = loss_of(model)
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= np.float64(0.05) * p.grad
    return [loss.data, *numbers(model.parameters())]


@program
def readme(Value, nn, patch):
    a, b = Value(-4.0), Value(2)
    c, d = a + b, a * b + b**3
    c += c + 1
    c += 1 + c + (-a)
    d += d * 2 + (b + a).relu()
    d += 3 * d + (b - a).relu()
    f = (c - d) ** 2
    g = f / 2.0
    g += 10.0 / f
    g.backward()
    return numbers([a, b, c, d, f, g])


@program
def numpy_data_and_builtin_sum(Value, nn, patch):
    xs = [Value(x) for x in (*np.linspace(1, 2, 3), np.int64(4), 5)]
    total = sum(np.float64(0.5) * x**2 for x in xs) + np.dot(xs, np.arange(5.0)) + np.sum(xs)
    total.backward()
    return numbers([total, *xs])


@program
def hinge_training(Value, nn, patch):
    X = np.random.default_rng(0).normal(size=(12, 2))

    def loss_of(model):
        scores = list(map(model, [list(map(Value, row)) for row in X]))
        losses = [(1 + -y * score).relu() for y, score in zip(np.sign(X[:, 0] * X[:, 1]), scores)]
        return sum(losses) * (1.0 / len(losses)) + 1e-4 * sum(p * p for p in model.parameters())

    return [*train(nn.MLP(2, [6, 6, 1]), loss_of), random.random()]


@program
def reprs(Value, nn, patch):
    x, model = Value(2.5), nn.MLP(2, [2, 1])
    texts = [repr(x), str(model), repr(nn.Layer(1, 2, nonlin=False)), repr(model.parameters()[0])]
    (x * x).backward()
    return [*texts, repr([x]), f"{x}"]


@program
def nonlin_and_bare_outputs(Value, nn, patch):
    parts = nn.Neuron(2, False), nn.Neuron(nin=2, nonlin=True), nn.Layer(2, 1, nonlin=False)
    return [part([-1, 2.0]).data for part in parts] + numbers(nn.Layer(2, 3)((1, 2)))


@program
def surgery(Value, nn, patch):
    model = nn.MLP(2, [3, 2, 1])
    model([1, 2])
    first, second, third = model.layers[0].neurons
    first.w, first.b = [Value(0.5), Value(-0.25)], Value(1)
    second.w[1] = Value(2.0)
    third.nonlin = False
    model.layers[1].neurons = [nn.Neuron(3), *model.layers[1].neurons]
    model.layers = [*model.layers[:2], nn.Layer(3, 1, nonlin=False)]
    return train(model, lambda model: (model([1, 2]) - 1) ** 2 * 0.1)


@program
def modules_that_skip_init(Value, nn, patch):
    class TanhNeuron(nn.Neuron):
        def __init__(self, nin):
            self.w, self.b = [Value(random.uniform(-1, 1)) for _ in range(nin)], Value(0)

        def __call__(self, x):
            return tanh(sum((w * xi for w, xi in zip(self.w, x)), self.b))

    class Net(nn.Module):
        def __init__(self):
            self.hidden, self.out = nn.Layer(2, 3), TanhNeuron(3)

        def parameters(self):
            return self.hidden.parameters() + self.out.parameters()

    return train(Net(), lambda net: (net.out(net.hidden([1.0, -2.0])) - 0.5) ** 2)


@program
def draw_dot(Value, nn, patch):
    a, b = Value(2.0), Value(-3.0)
    a.label = "a"
    root = ((a * b + 10.0).relu() * 2.0) ** 0.123456789 + a**2 + tanh(a * a)
    root.backward()
    nodes = walk(root)
    assert {id(child) for node in nodes for child in node._prev} <= set(map(id, nodes))
    assert root._prev == set(root._prev)
    rows = sorted((n._op, n.data, n.grad, len(n._prev), getattr(n, "label", "")) for n in nodes)
    return [item for row in rows for item in row]


@program
def backward_one_node_at_a_time(Value, nn, patch):
    x, w, neuron = Value(2.0), Value(-0.3), nn.Neuron(2, nonlin=False)
    product = x * w
    out = tanh(product + 1) * neuron([x, product])
    out.grad = 1.0
    out._backward()
    early = numbers([x, w])
    for node in reversed(walk(out)[:-1]):
        node._backward()
    return early + numbers([x, w, product, *neuron.parameters()])


@program
def monkeypatching(Value, nn, patch):
    def backward(self):
        self.grad = 1
        for node in reversed(walk(self)):
            node._backward()

    def leaky(self):
        out = Value(max(self.data, 0.1 * self.data), _children=(self,), _op="leaky")
        out._backward = lambda: setattr(self, "grad", self.grad + out.data / self.data * out.grad)
        return out

    for name, method in [("tanh", tanh), ("relu", leaky), ("backward", backward)]:
        patch.setattr(Value, name, method, raising=False)
    return train(nn.MLP(2, [3, 1]), lambda model: model([1, -2]).tanh() ** 2)


@program
def subclasses(Value, nn, patch):
    class Named(Value):
        def __init__(self, data, _children=(), _op="", name="?"):
            super().__init__(data, _children, _op)
            self.name, self._children = name, _children

    class Rewritten(Value):
        def __init__(self, data, _children=(), _op=""):
            self.data, self.grad = data, 0
            self._backward = lambda: None
            self._prev, self._op = set(_children), _op

    a, b = Named(0.5, name="a"), Rewritten(2)
    out = tanh(a) * tanh(b) + a * b
    out.backward()
    return [a.name, len(tanh(a)._prev - {b}), len(walk(out)), *numbers([a, b, out])]


@program
def parts_assigned_in_any_order(Value, nn, patch):
    xs = np.array([Value(2.0), Value(3.0)])
    late, from_array = Value(5.0), Value(5.0, xs)
    for out in (late, from_array):

        def _backward(out=out):
            for x in xs:
                x.grad += out.grad

        out._backward = _backward
    late._op, late._prev = "sum", set(xs)
    (late * from_array).backward()
    return [late._op, *numbers(xs)]


@program
def wrapping_a_built_in_backward(Value, nn, patch):
    x = Value(3.0)
    y = x * x
    inner = y._backward

    def clipped():
        y.grad = min(y.grad, 1.0)
        inner()

    y._backward = clipped
    (y * 50).backward()
    return numbers([x, y])


@program
def extra_attributes(Value, nn, patch):
    model = nn.Neuron(2, nonlin=False)
    out = model([1, 2])
    out.note = "output"
    out.backward()
    for p in model.parameters():
        p.velocity = 0.9 * getattr(p, "velocity", 1) + p.grad
    return [out.note, *(p.velocity for p in model.parameters())]


@pytest.mark.parametrize("function", PROGRAMS)
def test_same_results_as_micrograd(function, monkeypatch):
    random.seed(1337)
    theirs = function(micrograd.engine.Value, micrograd.nn, monkeypatch)
    random.seed(1337)
    ours = function(autograd.engine.Value, nn, monkeypatch)
    assert ours == [
        item if isinstance(item, str) else pytest.approx(item, rel=1e-12, abs=1e-15)
        for item in theirs
    ]


def test_a_closure_serves_first_derivatives_and_leaves_grads_alone():
    w = Value(0.5)
    assert ag.grad(lambda x: tanh(w * x))(1.0) == 0.5 * (1 - math.tanh(0.5) ** 2)
    assert tanh(w).local_grads == (1 - math.tanh(0.5) ** 2,)
    assert w.grad == 0


@pytest.mark.parametrize("second", [ag.hessian(tanh), ag.grad(ag.grad(tanh))])
def test_a_closure_refuses_second_derivatives(second):
    with pytest.raises(TypeError, match="primitive"):
        second(0.5)


def test_a_copied_closure_writes_to_the_copy():
    x = Value(0.5)
    scaled = x * 2
    inner = scaled._backward
    scaled._backward = lambda: inner()
    y = tanh(scaled) * 3
    walk(y)  # as drawing it does
    twin_x, twin_y = copy.deepcopy((x, y))
    twin_y.backward()
    assert (x.grad, twin_x.grad) == (0, pytest.approx(6 * (1 - math.tanh(1) ** 2)))


def test_a_closure_that_raises_adds_nothing():
    x = Value(1.0)
    broken = Value(1.0, (x,), "broken")
    broken._backward = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        (broken * x).backward()
    assert x.grad == 0


def test_a_closure_is_not_compiled_but_still_trains():
    with pytest.raises(ag.TraceError):
        ag.compile(tanh, 0.5)
    w = Value(0.5)
    step = nn.train_step(lambda x: tanh(w * x[0]), nn.sse, nn.SGD([w], lr=1))
    with pytest.warns(nn.EagerWarning):
        step([[1.0]], [0.0])
    assert w.data == pytest.approx(0.5 - math.tanh(0.5) / math.cosh(0.5) ** 2)


def test_a_closure_whose_children_were_not_listed_still_sends_its_gradient():
    def triple(x):
        out = Value(3 * x.data)

        def _backward():
            x.grad += 3 * out.grad

        out._backward = _backward
        return out

    x = Value(2.0)
    triple(x * x).backward()
    assert x.grad == ag.grad(lambda x: triple(x * x))(2.0) == 12
