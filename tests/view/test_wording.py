"""Steps and sheets say what they mean, whatever the labels and the notation."""

import math

import pytest

import autograd as ag
import nn
from autograd import Value


@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("a + b", "(a + b)"),
        ("x1*w1", "(x1*w1)"),
        ("-b", "(-b)"),
        ("2", "“2”"),
        ("w[i-1]", "w[i-1]"),
    ],
)
def test_a_label_never_reads_as_part_of_its_formula(label, written):
    walk = ag.explain(Value(3, label="c") / Value(5, label=label))
    assert walk[2].symbols == f"out = c ÷ {written}"
    assert walk[-1].symbols == f"{written}.grad += out.grad × ∂out/∂{written}"
    assert f"{written} = 5" in str(walk.worksheet())


def test_latex_sets_subscripts_and_superscripts():
    source = ag.explain(Value(2, label="θ₁") * Value(3, label="a⁽²⁾")).to_bytes("tex").decode()
    assert r"_{\text{1}}" in source and r"^{\text{2}}" in source and "2081" not in source


def test_a_sheet_explains_the_notation_that_it_uses_and_no_other():
    model = nn.MLP(2, [2, 2], activation="relu", seed=0)
    loss = nn.cross_entropy(model([1, 2]), 0) + nn.cross_entropy(model([2, -1]), 1)
    preface = str(ag.explain(loss, detail="layer").worksheet()).splitlines()[1]
    for words in "⊙ multiplies", "rowsum adds", "colsum adds", "natural", "A condition in [ ]":
        assert words in preface
    plain = ag.explain(Value(2, label="rest") * Value(3, label="log(⊙)"))
    assert str(plain.worksheet()).splitlines()[1].endswith("work. For +=, give what is added.")


@pytest.mark.parametrize(
    ("upstream", "lr", "note"),
    [
        (1, 0.1, "It has fallen from 9."),
        (1, 2, "It has risen from 9: the step was too long. Try a smaller η."),
        (-1, 0.1, "It has risen from 9."),
        (1, 0, ""),
    ],
)
def test_only_a_step_the_wrong_way_is_called_too_long(upstream, lr, note):
    assert ag.explain(Value(3) ** 2, upstream, lr=lr)[-1].note == note


@pytest.mark.parametrize("a", [1, 3])
def test_every_total_that_is_not_finite_has_a_note(a, graph):
    walk = ag.explain(graph("log(a - b) * b + b", a=a, b=3)[0])
    steps = [step for step in walk if step.parent is not None and not math.isfinite(step.total)]
    assert steps and all("because" in step.note for step in steps)
