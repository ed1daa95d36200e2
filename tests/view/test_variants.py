"""`variant`: the same graph with other numbers, which suit hand work."""

import math

import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.core.graph import topological_order


def graph_of(walk):
    """The Values of a walkthrough, with their gradients."""
    output = [step.node for step in walk if step.phase == "forward"][-1]
    output.backward()
    return topological_order([output])


def check(walk, seed):
    old, new = graph_of(walk), graph_of(variant := walk.variant(seed))
    assert [(v.op, v.label) for v in new] == [(v.op, v.label) for v in old]
    assert [v.data for v in new] != [v.data for v in old]
    for before, after in zip(old, new):
        assert after.op or after.data == float(f"{after.data:.2g}")
        assert math.isfinite(after.data) or not math.isfinite(before.data)
        assert abs(after.grad) >= 1e-4 or not 1e-4 <= abs(before.grad) < math.inf
    return variant


@pytest.mark.parametrize("seed", range(14))
def test_a_network_gets_short_numbers_and_keeps_its_gradients_alive(seed, random_loss):
    walk = ag.explain(random_loss(seed)[1](), detail=["op", "neuron", "layer"][seed % 3], lr=0.1)
    assert len(check(walk, seed)) == len(walk)


@pytest.mark.parametrize("seed", range(20))
def test_so_does_a_formula(seed, random_graph):
    ops = [ag.add, ag.sub, ag.mul, ag.div, ag.log, ag.sqrt, ag.sigmoid, ag.tanh, ag.relu]
    check(ag.explain(random_graph(seed, 8, ops)[0]), seed)


def test_a_seed_repeats_seeds_differ_and_the_original_stays(graph):
    y, variables = graph("(sigmoid(w*x + b) - 1)**2", w=2, x=-1, b=0.5)
    walk = ag.explain(y, lr=0.5, title="Sheet")
    before = str(walk)
    assert str(walk.variant(7)) == str(walk.variant(7))
    assert len({str(walk.variant(seed)) for seed in range(30)}) > 25
    assert str(walk) == before and (variables["w"].data, variables["w"].grad) == (2, 0)
    assert str(walk.variant(1).worksheet()).startswith("Sheet")


def test_a_networks_inputs_are_dealt_and_its_targets_are_not():
    model = nn.MLP(2, [2, 1], activation="tanh", seed=0)
    loss = nn.hinge(model([0.123456, 0.654321]), Value(-1, label="t"))
    for detail in "neuron", "layer":
        variant = ag.explain(loss, detail=detail).variant(0)
        assert "0.12" not in str(variant[0])
        assert [v.data for v in graph_of(variant) if v.label == "t"] == [-1]


def test_a_narrowed_walkthrough_keeps_its_steps_and_names(batch):
    model, loss = batch
    walk = ag.explain(loss, wrt=model.parameters()[-2], lr=0.1)
    assert [step.symbols for step in walk.variant(0)] == [step.symbols for step in walk]


def test_it_says_why_it_cannot():
    x = Value(2)
    y = Value(10, (x,), "five")
    y._backward = lambda: setattr(x, "grad", x.grad + 5 * y.grad)
    with pytest.raises(ValueError, match="cannot be run on other numbers"):
        ag.explain(y).variant(0)
    with pytest.raises(ValueError, match="at most 5,000 edges"):
        ag.explain(ag.dot([Value(1) for _ in range(5001)], [1] * 5001)).variant(0)
    with pytest.raises(TypeError, match="seed"):
        ag.explain(x * x).variant("seven")
