"""The steps: their numbers, their words and the terminal."""

import io
import math
import random
import re

import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.core.graph import topological_order
from autograd.core.operation import BUILT_IN
from autograd.view.text import number


def backward_steps(walk):
    return [step for step in walk if step.phase == "backward"]


def final_gradients(walk):
    return {step.parent: step.total for step in backward_steps(walk)}


def test_the_whole_text_of_a_shared_node():
    a = Value(3, label="a")
    y = a * a
    assert str(ag.explain(y, 2)).splitlines() == [
        "Forward pass",
        "  a = 3  [input]",
        "  out = a × a = 3 × 3 = 9",
        "Order",
        "  Topological order: a, out.  Backward starts from out.grad = 2 and goes in reverse, "
        "so each gradient is complete before it is passed on.",
        "Backward pass",
        "  a.grad += out.grad × ∂out/∂a = 2 × 3 = 6  [swap multiplier: ∂out/∂a = a = 3]",
        "  a.grad += out.grad × ∂out/∂a = 2 × 3 = 6  [swap multiplier: ∂out/∂a = a = 3]"
        "  Paths join: a.grad = 6 + 6 = 12.",
    ]


def test_a_walkthrough_is_a_sequence():
    a = Value(3)
    walk = ag.explain(y := a * 2)
    assert [step.phase for step in walk] == ["forward", "forward", "order", "backward"]
    last = walk[-1]
    assert (last.node, last.parent, last.upstream, last.local, last.total) == (y, a, 1, 2, 2)
    assert walk[1:3] == [walk[1], walk[2]]
    with pytest.raises(IndexError, match="4 steps"):
        walk[4]


@pytest.mark.parametrize("seed", range(20))
def test_totals_are_backwards_own_and_no_grad_changes(seed):
    rng = random.Random(seed)
    values = [Value(rng.uniform(-2, 2)) for _ in range(3)]
    for op in rng.choices(list(BUILT_IN.values()), k=25):
        values.append(op(*rng.choices(values, k=op.arity)))
    y = sum(values[-8:])
    y.backward()
    before = [repr(value.grad) for value in values]
    walk = ag.explain(y)
    assert not any("because ." in str(step) for step in walk)
    assert [repr(value.grad) for value in values] == before
    for value, total in final_gradients(walk).items():
        assert total == value.grad or (math.isnan(total) and math.isnan(value.grad))


def test_totals_are_backwards_own_where_the_order_of_a_sum_matters(texts):
    x = Value(1)
    y = sum(ag.dot([x], [k]) for k in (1e16, 1)) + ag.dot([x * -1e16], [1])
    model, rng = nn.MLP(3, [8, 8, 2], seed=0), random.Random(0)
    y += sum(nn.sse(model([rng.random(), x, x * 2]), [0, 1]) for _ in range(9))
    walk, order = ag.explain(y), topological_order([y])
    assert not any(value.grad for value in order)
    assert "grad" not in texts(ag.draw(y, depth=1))
    y.backward()
    assert final_gradients(walk) == {value: value.grad for value in order[:-1]}
    assert all(step.upstream == step.node.grad for step in backward_steps(walk))


def test_a_network_has_one_step_for_each_edge(batch):
    model, loss = batch
    walk = ag.explain(loss)
    edges = [p for v in topological_order([loss]) for p in v.parents if isinstance(p, Value)]
    assert len(backward_steps(walk)) == len(edges)
    totals = final_gradients(walk)
    assert all(totals[p] == p.grad for p in model.parameters())
    assert str(walk[-1]).startswith("layers[0].neurons[0].b.grad += ")
    assert (walk[-1].rule, walk[-2].rule) == ("gradient distributor", "swap multiplier")


@pytest.mark.parametrize("op", BUILT_IN.values(), ids=BUILT_IN)
def test_every_op_names_its_rule_and_fills_in_its_formula(op):
    for step in backward_steps(ag.explain(op(*[Value(0.5), Value(0.25), Value(0.75)][: op.arity]))):
        assert step.rule == op.rule
        assert "{" not in step.formula and step.formula.endswith(number(step.local))


def test_cross_entropy_sends_p_minus_y():
    steps = backward_steps(ag.explain(nn.cross_entropy([Value(0), Value(0)], 1)))
    assert [s.formula for s in steps] == ["∂out/∂x1 = p − y = 0.5", "∂out/∂x2 = p − y = −0.5"]


@pytest.mark.parametrize(
    ("formulas", "formula"),
    [((), "12"), (["3 {0}²"], "3 x² = 12"), ([r"\frac{d}{dx}"], r"\frac{d}{dx} = 12")],
)
def test_a_primitive_explains_itself(formulas, formula):
    cube = ag.primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,), formulas=formulas)
    step = ag.explain(cube(Value(2, label="x")))[-1]
    assert (step.rule, step.formula) == ("cube rule", f"∂out/∂x = {formula}")


def test_a_hand_written_backward_explains_itself():
    x = Value(2)
    y = Value(10, (x,), "five")

    def backward():
        x.grad += 5 * y.grad

    y._backward = backward
    assert ag.explain(y * 3)[-1].total == 15
    assert (x.grad, y.grad) == (0, 0)


def deep(x):
    for _ in range(8):
        x = x.sigmoid()
    return x


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: (-x).relu(), "Nothing reached v1, because the ReLU at out is closed"),
        (lambda x: (x * 20).sigmoid(), "tiny, because the sigmoid at out is saturated"),
        (lambda x: (x * 900).tanh(), "zero, because the tanh at out is saturated"),
        (lambda x: (x + 1) * 0, "zero, because v1 is multiplied by 0"),
        (lambda x: ag.maximum(x, 5), "x is not the larger argument"),
        (lambda x: ag.where(x < 0, x, 5), "x is not the chosen argument"),
        (lambda x: (x - 1) ** 2, "out is flat at v1 = 0"),
        (lambda x: x - x, "the paths into x cancel"),
        (deep, "a vanishing gradient"),
        (lambda x: (-x).log() * x.exp(), "v2 is nan: it is the log of a negative number"),
        (lambda x: (-x).sqrt(), "the square root of a negative number"),
        (lambda x: (x - 1).sqrt(), "√ has no finite slope at v1 = 0"),
        (lambda x: 1 / (x - 1), "it divides by zero"),
        (lambda x: (x * 1000).exp(), "it overflows"),
    ],
)
def test_it_says_why_a_gradient_is_zero_tiny_or_not_finite(function, reason):
    x = Value(1, label="x")
    assert any(reason in s.note for s in backward_steps(ag.explain(function(x))) if s.parent is x)


@pytest.mark.parametrize(
    ("expression", "numbers", "root"),
    [
        ("t*log(p)", {"t": 0, "p": 0}, "the log of 0"),
        ("relu(w*x+b)*v", {"w": 1, "x": -2, "b": 0, "v": 3}, "ReLU at v3 is closed"),
        ("-log(1-sigmoid(w*x))", {"w": 20, "x": 2}, "sigmoid at v2 is saturated"),
        ("exp(a)/(exp(a)+exp(b))", {"a": 1000, "b": 1}, "overflows a float64 in exp(1000)"),
        ("-log(exp(b)/(exp(a)+exp(b)))", {"a": 1000, "b": 1}, "overflows a float64 in exp(1000)"),
    ],
)
def test_every_leafs_note_goes_back_to_the_root(expression, numbers, root, graph):
    notes = [
        s.note
        for s in backward_steps(ag.explain(graph(expression, **numbers)[0]))
        if not s.parent.op
    ]
    assert len(notes) >= len(numbers) and all(root in note for note in notes)


def test_a_zero_is_blamed_on_the_zero_and_not_on_a_flat_sigmoid(graph):
    for step in backward_steps(ag.explain(graph("sigmoid(w*x) * c", w=2, x=2, c=0)[0])):
        assert step.result or step.note.endswith("v2 is multiplied by c, which is 0.")
    model = nn.MLP(1, [2, 1], activation="sigmoid", seed=0)
    for weight in model.layers[1].neurons[0].w:
        weight.data = 0
    for detail in "op", "neuron", "layer":
        text = str(ag.explain((model([50]) - 1) ** 2, detail=detail))
        assert "which is 0" in text and "saturated" not in text


@pytest.mark.parametrize("seed", range(60))
def test_a_note_is_true_and_is_there(seed):
    rng = random.Random(seed)
    values = [Value(rng.choice([0, 1, -1, 2, 6, -40, 1e-6, 800, 0.3])) for _ in range(4)]
    ops = [ag.add, ag.sub, ag.mul, ag.mul, ag.div, ag.log, ag.exp, ag.sigmoid, ag.tanh, ag.relu]
    for op in rng.choices(ops, k=10):
        values.append(op(*rng.choices(values[-5:], k=op.arity)))
    for i, value in enumerate(values):
        value.label = f"n{i}"
    walk, named = ag.explain(values[-1] + values[-2]), {value.label: value for value in values}
    assert all(bool(s.note) != math.isfinite(s.result) for s in walk if s.phase == "forward")
    for step in backward_steps(walk):
        size, note = abs(step.result), step.note
        assert note or 1e-4 <= size < math.inf
        assert "because ." not in note and "as ." not in note
        subject, _, kind = note.partition(",")[0].partition(" is ")
        if subject in ("The gradient", "This path's share", "The total"):
            x = step.total if subject == "The total" else step.result
            assert kind == ("zero" if x == 0 else "tiny" if abs(x) < 1e-4 else number(x))
        if found := re.match(r"[^,]*, because the \w+ at (\w+) is saturated", note):
            slope = named[found[1]].local_grads[0]
            assert slope < (1e-100 if kind == "zero" else 0.02)
        if found := re.match(r"[^,]*, because \w+ is multiplied by (\w+)", note):
            assert abs(named[found[1]].data) < (1e-100 if kind == "zero" else 0.02)
        if found := re.search(r"the ReLU at (\w+) is closed", note):
            assert named[found[1]].data == 0


def test_the_log_of_a_negative_is_flagged_although_its_gradient_is_finite():
    assert "log of a negative" in ag.explain(Value(-1).log())[-1].note


def test_a_closed_path_is_not_blamed_for_what_an_open_one_sends():
    h = Value(1) * 0.01
    assert "ReLU" not in ag.explain(h * 0.001 + (-h).relu())[-1].note


def test_an_idle_path_does_not_call_the_whole_gradient_zero():
    x = Value(1)
    assert ag.explain(x * 0 + x)[-1].note.startswith("This path's share is zero")


def test_healthy_steps_carry_no_note():
    walk = ag.explain((Value(2) * Value(-1) + 0.5).sigmoid())
    assert [step.phase for step in walk if step.note] == ["order"]


def test_a_walkthrough_is_a_snapshot_and_notices_stale_data():
    x = Value(2, label="x")
    y = x * x
    walk = ag.explain(y)
    x.data = 5
    assert str(walk[1]) == "out = x × x = 2 × 2 = 4"
    assert "was changed" in ag.explain(y)[1].note
    assert ag.explain(y)[-1].total == 4


def test_names_are_never_ambiguous():
    y = Value(1, label="x") * Value(2, label="x") + Value(3, label="v1")
    assert [s.symbols for s in ag.explain(y) if s.working][:2] == ["v2 = x × x#2", "out = v2 + v1"]


@pytest.mark.parametrize("narrowing", ["wrt", "depth"])
def test_a_narrowed_walkthrough_has_complete_gradients(narrowing, batch):
    model, loss = batch
    walk = ag.explain(loss, **{narrowing: {"wrt": model.parameters()[0], "depth": 7}[narrowing]})
    assert 10 < len(walk) < len(ag.explain(loss)) / 2
    assert all(total == v.grad for v, total in final_gradients(walk).items())


def test_too_large_for_the_player_says_how_to_narrow_it(tmp_path):
    y = sum(Value(i) for i in range(2100))
    with pytest.raises(ValueError, match=r"up to 4,000 nodes.*wrt=.*depth="):
        ag.explain(y).save(tmp_path / "y.html")
    assert "depth=" in ag.explain(y)._repr_html_()
    assert ag.explain(y, depth=5).save(tmp_path / "y.html").stat().st_size < 150_000


def test_labels_show_as_typed_in_text(labelled, labels, tmp_path):
    text = ag.explain(labelled).save(tmp_path / "walk.txt").read_text(encoding="utf-8")
    assert all(f"  {label}.grad += " in text or f"  ({label}).grad += " in text for label in labels)


def test_bad_input_names_its_cause():
    with pytest.raises(TypeError, match=r"one Value.*got list"):
        ag.explain([Value(1)])
    with pytest.raises(ValueError, match=r"not as 'svg'.*frame"):
        ag.explain(Value(1)).save("y.svg")


@pytest.mark.parametrize(
    ("typed", "shown"),
    [("\n\nb\nq\n", "1232"), ("4\n1\nq\n", "141"), ("9\nhelp\na\n", "12345"), ("", "12345")],
)
def test_stepping_in_a_terminal(typed, shown, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    x = Value(2)
    ag.explain(x * x).step()
    assert "".join(s[0] for s in capsys.readouterr().out.splitlines() if s[1:3] == "/5") == shown


@pytest.mark.parametrize(
    ("x", "shown"),
    [(-0.0, "0"), (-0.14915, "−0.1492"), (12345.6, "12346"), (3.1e-7, "3.1e−7"), (2e9, "2e9")],
)
def test_numbers(x, shown):
    assert number(x * (1 + 1e-12)) == shown
