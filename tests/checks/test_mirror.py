"""`draw` and `explain` on nodes of other classes, and on hand-written rules that are wrong."""

import math
import random
import re
from html import unescape

import micrograd.engine
import micrograd.nn
import numpy as np
import pytest
from pytest import approx

import autograd as ag
from autograd.checks.foreign import parents_of
from autograd.checks.mirror import ancestors, mirrored
from autograd.core.graph import topological_order
from autograd.view.graphs.mistakes import mistake_remarks


def words(drawing):
    return " ".join(unescape(re.sub("<[^>]*>", " ", drawing.svg)).split())


def wrong_edges(drawing):
    return drawing.svg.count('class="edge wrong"')


def state(node):
    return [(id(x), repr(x.data), repr(x.grad)) for x in ancestors([node], parents_of)]


def neuron(cls):
    w, x, b = (cls(n, label=name) for name, n in {"w": 0.5, "x": -1.5, "b": 2.0}.items())
    y = (w * x + b).tanh() ** 3 * w.exp()
    y.label = "y"
    return y, w, x, b


def test_the_walkthrough_is_that_of_our_own_values(engine, style):
    theirs, w, *_ = neuron(engine(style))
    ours, our_w, *_ = neuron(ag.Value)
    before = state(theirs)
    for options in {}, {"lr": 0.1}, {"detail": "neuron"}:
        assert str(ag.explain(theirs, **options)) == str(ag.explain(ours, **options))
    forward = ag.explain(theirs, wrt=w, mode="forward")
    assert str(forward) == str(ag.explain(ours, wrt=our_w, mode="forward"))
    assert forward[-1].node is theirs
    walk, our_walk = ag.explain(theirs), ag.explain(ours)
    assert walk.html == our_walk.html
    assert walk.to_bytes("tex") == our_walk.to_bytes("tex")
    assert walk.worksheet(answers=True).to_bytes("pdf").startswith(b"%PDF")
    assert state(theirs) == before


def test_the_drawing_is_that_of_our_own_values(engine, style):
    theirs, ours = neuron(engine(style))[0], neuron(ag.Value)[0]
    assert words(ag.draw(theirs)) == words(ag.draw(ours))
    theirs.backward(), ours.backward()
    before = state(theirs)
    assert words(ag.draw(theirs)) == words(ag.draw(ours))
    assert words(ag.draw(np.array([theirs]))) == words(ag.draw(x for x in [ours]))
    assert state(theirs) == before


def test_no_right_graph_is_marked(engine, style):
    cls, rng = engine(style), random.Random(0)
    steps = [
        lambda a, b: a + b,
        lambda a, b: a * b,
        lambda a, b: a - b,
        lambda a, b: 2 - a,
        lambda a, b: a / (b * b + 1),
        lambda a, b: a ** rng.choice([1, 2, 3]),
        lambda a, b: (10 * a).tanh(),
        lambda a, b: a.tanh().exp(),
        lambda a, b: a.relu(),
    ]
    for _ in range(150):
        nodes = [cls(rng.choice([0, 1, -1, 2, 2.0, 0.5, rng.gauss(0, 1)])) for _ in range(3)]
        for _ in range(6):
            nodes.append(rng.choice(steps)(rng.choice(nodes), rng.choice(nodes)))
        nodes[-1].backward()
        order = topological_order([mirrored(nodes[-1])[0]])
        assert mistake_remarks(order, 4) == []


SPOILT = {
    "swap": (
        ("self.grad += other.data * product", "self.grad += self.data * product"),
        ("(other.data, self.data))", "(self.data, other.data))"),
        "rule of mul is wrong: it sends each factor its own data",
    ),
    "formula": (
        ("(1 - t.data**2)", "(1 - t.data)"),
        ("math.tanh(self.data) ** 2", "math.tanh(self.data)"),
        "rule of tanh is wrong: it has the wrong local derivative",
    ),
    "exponent": (
        ("** (n - 1)", "** n"),
        ("** (n - 1)", "** n"),
        "rule of pow is wrong: it has the wrong local derivative",
    ),
    "upstream": (
        ("(1 - t.data**2) * t.grad", "(1 - t.data**2)"),
        ("node.grad * local", "local"),
        " wrong",
    ),
    "order": (("reversed(order)", "order"), ("reversed(order)", "order"), "check_engine can name"),
}


@pytest.mark.parametrize("name", SPOILT)
def test_the_first_wrong_edge_is_marked(engine, style, name):
    closures, stored, expected = SPOILT[name]
    y, w, *_ = neuron(engine(style, *(closures if style == "closures" else stored)))
    y.backward()
    before, drawing = state(y), ag.draw(y)
    assert wrong_edges(drawing) == 1 and expected in words(drawing)
    assert f"grad {w.grad:.4g}".replace("-", "−") in words(drawing)
    walk = ag.explain(y)
    assert expected in str(walk)
    right, our_w, *_ = neuron(ag.Value)
    right.backward()
    assert [step.total for step in walk if step.parent is w][-1] == approx(our_w.grad)
    assert state(y) == before


def test_the_mark_gives_the_right_gradient(engine):
    cls = engine("closures", "self.grad += other.data *", "self.grad = other.data *")
    a, b = cls(2.0, label="a"), cls(3.0, label="b")
    y = a * b + a
    y.backward()
    assert "that of a: it is 3, and should be 4" in words(ag.draw(y))
    assert "grad should be 4" in words(ag.draw(y)) and "with =" in words(ag.draw(y))


def test_a_parent_left_out_is_still_drawn(engine):
    cls = engine("closures", '(self, other), "*"', '(self,), "*"')
    y = cls(2.0, label="a") * (cls(3.0, label="b") + cls(4.0, label="c"))
    y.backward()
    assert "mul is wrong: it does not list" in words(ag.draw(y)) and wrong_edges(ag.draw(y)) == 1


def test_a_wrong_forward_value(engine, style):
    cls = engine(style, "self.data * other.data", "self.data + other.data")
    y = cls(2.0, label="a") * cls(3.0, label="b")
    assert "data should be 6" in words(ag.draw(y)) and "has changed" not in words(ag.draw(y))
    assert "2 × 3 = 5" not in str(ag.explain(y))
    assert "5, where 6 is right" in str(ag.explain(y))


def test_training_and_parts_of_a_graph_are_no_mistakes(engine, style):
    y, w, *_ = neuron(engine(style))
    (3 * y + w).backward()
    assert "wrong" not in words(ag.draw(y))
    y, w, *_ = neuron(engine(style))
    y.backward()
    w.data -= 0.1
    assert "wrong" not in words(ag.draw(y)) and "has changed" in words(ag.draw(y))


def test_an_unknown_op_keeps_its_own_derivative(engine):
    cls = engine("stored")
    x = cls(0.0, label="x")
    y = cls(0.0, (x,), (0.5,)) * 3  # GELU at 0, where ReLU and tanh are 0 too
    y.backward()
    assert "wrong" not in words(ag.draw(y))
    assert ag.explain(y)[-1].total == 1.5


def test_descent_leaves_wrapped_constants_alone(engine, style):
    w = engine(style)(3.0, label="w")
    assert ag.explain((2 * w - 1) ** 2, lr=0.1)[-1].result == approx(1.0)


def test_micrograds_own_network():
    random.seed(0)
    model = micrograd.nn.MLP(2, [4, 4, 1])
    loss = (model([micrograd.engine.Value(0.5), micrograd.engine.Value(-1.0)]) - 1) ** 2
    loss.backward()
    assert ag.draw(loss).detail == "neuron" and "wrong" not in words(ag.draw(loss))
    totals = {id(step.parent): step.total for step in ag.explain(loss)}
    assert [totals[id(p)] for p in model.parameters()] == approx(
        [p.grad for p in model.parameters()]
    )


def test_a_deep_graph_and_a_circle(engine):
    cls = engine("stored")
    y = x = cls(1.0)
    for _ in range(1500):
        y = y + x
    assert ag.explain(y)[-1].total == 1501
    x.parents = (y,)
    with pytest.raises(ValueError, match="its own parents"):
        ag.draw(y)


@pytest.mark.parametrize(
    ("rule", "effect", "total"),
    [
        (lambda x, out: x.grad + 2 * x.data, "does not multiply by the upstream", 31),
        (lambda x, out: 2 * x.data * out.grad, "overwrites", 31),
    ],
)
def test_explain_says_that_a_hand_written_rule_is_wrong(rule, effect, total):
    x = ag.Value(3.0, label="x")
    out = ag.Value(x.data**2, (x,), "square")
    out._backward = lambda: setattr(x, "grad", rule(x, out))
    y = 5 * out + x
    backward = [step for step in ag.explain(y) if step.phase == "backward"]
    assert all(math.isclose(step.result, step.upstream * step.local) for step in backward)
    assert backward[-1].total == total
    assert f"The rule of square is wrong: it {effect}" in backward[-1].note
    assert "rule of square is wrong" in words(ag.draw(y))
    assert x.grad == 0


def test_a_backward_pass_by_hand_may_be_unfinished(engine):
    cls = engine("closures")
    y = (cls(2.0) * cls(3.0)).tanh()
    y.grad = 1.0
    y._backward()
    assert "has not come this far yet" in str(ag.explain(y))
