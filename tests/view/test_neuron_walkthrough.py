"""Walkthroughs neuron by neuron, the update, and forward mode."""

import re

import numpy as np
import pytest
from scipy.special import expit

import autograd as ag
import nn
from autograd import Parameter, Value
from autograd.core.operation import BUILT_IN

WEIGHTS = [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55]


def results(walk):
    return {re.split(" [=←]", step.symbols)[0]: step.result for step in walk}


def test_the_textbook_example_against_numpy(textbook):
    net, walk = textbook
    x, target, (W, V) = (
        np.array([0.05, 0.1]),
        np.array([0.01, 0.99]),
        np.reshape(WEIGHTS, (2, 2, 2)),
    )
    h = expit(W @ x + 0.35)
    o = expit(V @ h + 0.6)
    outer = (o - target) * o * (1 - o)
    inner = V.T @ outer * h * (1 - h)
    found = results(walk)
    assert [found[name] for name in ("h1", "h2", "o1", "o2")] == pytest.approx([*h, *o])
    assert [found[f"δ[{j}]"] for j in ("h1", "h2", "o1", "o2")] == pytest.approx([*inner, *outer])
    gradients = [*np.outer(inner, x).flat, *np.outer(outer, h).flat]
    assert [found[f"∂E/∂w{n}"] for n in range(1, 9)] == pytest.approx(gradients)
    assert [step.phase for step in walk] == ["forward"] * 9 + ["backward"] * 12 + ["update"] * 2
    assert (walk[8].answer, walk[-1].answer) == ("0.298371109", "0.291027774")
    assert "w5 ← 0.35891648" in walk[-2].join
    assert walk[9].symbols == "δ[o1] = (o1 − 0.01) × ∂o1/∂s[o1]"
    assert walk[15].symbols == "δ[h1] = (w5 × δ[o1] + w7 × δ[o2]) × ∂h1/∂s[h1]"
    assert [*net.w.values()] == WEIGHTS and not any(p.grad for p in net.parameters())


def test_backpropagate_can_hold_the_biases(textbook, texts):
    net, walk = textbook
    net.backpropagate([0.05, 0.1], [0.01, 0.99], 0.5, hold_biases=True)
    assert net.error([0.05, 0.1], [0.01, 0.99]).data == pytest.approx(walk[-1].result, abs=1e-15)
    assert [net[name].bias for name in net.biases] == [0.35, 0.35, 0.6, 0.6]
    shown = texts(ag.draw(net, digits=9))
    assert "w5 = 0.35891648" in shown and any("E = 0.291027774" in text for text in shown)


@pytest.mark.parametrize(
    ("weight", "bias"), [(Value, float), (Parameter, float), (Parameter, Value)]
)
def test_the_example_written_by_hand_with_biases_that_are_no_weights(weight, bias):
    w = [weight(x, label=f"w{n}") for n, x in enumerate(WEIGHTS, 1)]
    i1, i2, b1, b2 = Value(0.05, label="i1"), Value(0.1, label="i2"), bias(0.35), bias(0.6)
    h1, h2 = ((w[k] * i1 + w[k + 1] * i2 + b1).sigmoid() for k in (0, 2))
    o1, o2 = ((w[k] * h1 + w[k + 1] * h2 + b2).sigmoid() for k in (4, 6))
    error = 0.5 * (0.01 - o1) ** 2 + (0.99 - o2) ** 2 / 2
    walk = ag.explain(error, detail="neuron", lr=0.5)
    assert len(walk) == 23 and walk[-1].result == pytest.approx(0.291027774, abs=1e-9)
    assert walk[9].symbols.startswith("δ[o1] = (o1 − 0.01) × ")


@pytest.mark.parametrize("activation", ["relu", "tanh", "softmax", lambda z: z * z.sigmoid()])
def test_a_batch_through_any_activation_gets_the_engines_gradients_and_update(activation):
    model = nn.MLP(2, [3, 2], activation=activation, seed=1)

    def loss():
        return sum(nn.cross_entropy(model([x, 1 - x]), int(x > 0)) for x in (-1, 0.5, 2))

    walk = ag.explain(before := loss(), detail="neuron", lr=0.1, sample=1)
    before.backward()
    weights = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
    totals = {step.parent: step.total for step in walk}
    assert [totals[w] for w in weights] == [w.grad for w in weights]
    assert "× 0.5 +" in walk[0].working
    nn.SGD(model.parameters(), lr=0.1).step()
    assert walk[-1].result == pytest.approx(loss().data)


def test_a_dead_neuron_and_a_cross_entropy_explain_themselves():
    model = nn.MLP(2, [2, 2], seed=0)
    walk = ag.explain(nn.cross_entropy(model([1, 2]), 0), detail="neuron")
    steps = {step.symbols.split(" = ")[0]: step for step in walk}
    assert "= p − y =" in steps["δ[o1]"].formula
    assert "ReLU at h2 is closed" in steps["∂out/∂w[x1,h2]"].note


def test_a_target_does_not_take_an_inputs_name():
    walk = ag.explain((nn.Neuron(2, seed=0)([1, 2]) - Value(3)) ** 2, detail="neuron")
    assert walk[2].symbols == "out = (o1 − t1)^2"


def arithmetic(text):
    for sign, python in {"−": "-", "×": "*", "÷": "/", "^": "**", "√": "sqrt"}.items():
        text = text.replace(sign, python)
    functions = {op.symbol: op for op in BUILT_IN.values()} | {"sqrt": ag.sqrt}
    return eval(re.sub(r"sqrt([\d.e-]+)", r"sqrt(\1)", text), functions)


@pytest.mark.parametrize("seed", range(8, 16))
def test_every_line_is_true_as_written(seed, random_network, random_graph, graph):
    smooth = [ag.add, ag.sub, ag.sub, ag.mul, ag.sigmoid, ag.tanh, ag.sin, ag.relu]
    walks = [
        ag.explain(random_network(seed)[1], detail="neuron", lr=0.5),
        ag.explain(random_graph(seed, 20, smooth)[0], lr=0.1),
        ag.explain(graph("(sigmoid(z)-1)**2", z=seed * 2)[0]),
    ]
    for step in (step for walk in walks for step in walk if step.working):
        assert arithmetic(step.working) == pytest.approx(arithmetic(step.answer), 3e-3, 0), step


def test_lr_moves_parameters_or_else_every_leaf_or_just_wrt():
    w, x = Parameter(2, "w"), Value(3, label="x")
    assert ag.explain((w * x) ** 2, lr=0.01)[-1].result == pytest.approx(((2 - 0.36) * 3) ** 2)
    assert ag.explain((w * x) ** 2, lr=0.01, wrt=x)[-1].result == pytest.approx((2 * 2.76) ** 2)
    assert ag.explain(x * Value(1), lr=1)[-1].result == 2 * -2
    assert "too long" in ag.explain(x * x, lr=2)[-1].note
    assert ag.explain(w * 1, lr=1e-6)[-2].answer == "1.999999"
    assert (w.data, x.data) == (2, 3)


@pytest.mark.parametrize("seed", range(20))
def test_forward_mode_arrives_at_the_gradient(seed, random_graph):
    ops = [ag.add, ag.sub, ag.mul, ag.sin, ag.tanh, ag.relu, ag.maximum, ag.softplus]
    y, leaves = random_graph(seed, 15, ops)
    y = y + ag.dot(leaves, leaves)
    y.backward()
    for x in leaves:
        walk = ag.explain(y, mode="forward", wrt=x)
        assert walk[-1].total == pytest.approx(x.grad)
        assert {step.phase for step in walk} == {"forward", "tangent"}


def test_forward_mode_in_words_and_through_a_cut_edge(graph):
    y, variables = graph("a*b", a=2, b=3)
    step = ag.explain(y, 10, mode="forward", wrt=variables["a"])[-1]
    assert str(step).startswith("dout/da += da/da × ∂out/∂a = 10 × 3 = 30")
    y, variables = graph("where(x > 0, x, sqrt(-x))", x=2)
    assert ag.explain(y, mode="forward", wrt=variables["x"])[-1].total == 1
    assert ag.explain(y, mode="forward", wrt=y)[-1].total == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detail": "tensor"}, "got 'tensor'"),
        ({"detail": "layer"}, "no neurons"),
        ({"detail": "neuron"}, "no neurons"),
        ({"detail": "neuron", "depth": 2}, "cannot go with"),
        ({"mode": "backward"}, "got 'backward'"),
        ({"mode": "forward"}, "give wrt=x"),
        ({"mode": "forward", "lr": 1}, "cannot go with"),
        ({"lr": -1}, "lr must be"),
        ({"lr": "0.1"}, "lr must be"),
        ({"lr": 1, "depth": 0}, "nothing to update"),
        ({"digits": 0}, "at least 1"),
        ({"digits": 18}, "at most 17"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        ag.explain(Value(1).exp(), **options)
