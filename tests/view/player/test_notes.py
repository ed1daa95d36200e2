"""After any edit, the page's notes are those that Python gives for the same numbers."""

import math
import random

import pytest

import autograd as ag
from autograd import Value
from autograd.core.operation import BUILT_IN

NOTES = """[...Array(Number(scrubber.max) + 1).keys()].map((step) => {
  scrubber.value = step;
  scrubber.dispatchEvent(new Event("input"));
  return byId("note").textContent;
})"""
AWKWARD = [0, 0, 1, -1, 2, -3, 0.4, 7, -25, 40, 1e-7, 900, math.inf, math.nan]
COMMON = [ag.add, ag.sub, ag.mul, ag.mul, ag.div, ag.log, ag.exp, ag.sigmoid, ag.tanh, ag.relu]


def compare(tab, numbers, explain):
    """Type the numbers into the page. Returns its notes, which must be Python's."""
    tab.sweep(f"""Object.entries({ {name: repr(float(x)) for name, x in numbers.items()} }).forEach(
      ([name, x]) => {{
        const field = document.querySelector(`#fields [name='${{name}}']`);
        field.value = x;
        field.dispatchEvent(new Event("input"));
      }})""")
    notes = tab.sweep(NOTES)
    assert notes == [step.note for step in explain()], numbers
    return " ".join(notes)


@pytest.mark.parametrize("seed", range(6, 10))
def test_a_random_formula(seed, visit):
    leaves = [Value(0.5, label=name) for name in "abc"]

    def explain():
        rng, values = random.Random(seed), [*leaves]
        for op in rng.choices(COMMON * 4 + [*BUILT_IN.values()], k=12):
            values.append(op(*rng.choices(values[-5:], k=op.arity)))
        y = sum(values[-3:]) + leaves[0] * leaves[1] * leaves[2]
        return ag.explain(y, mode="forward", wrt=leaves[0]) if seed == 9 else ag.explain(y, lr=0.1)

    tab, rng, seen = visit(explain().html), random.Random(seed), ""
    for _ in range(4):
        for leaf in leaves:
            leaf.data = rng.choice(AWKWARD)
        seen += compare(tab, {leaf.label: leaf.data for leaf in leaves}, explain)
    assert "because" in seen


@pytest.mark.parametrize("seed", range(14))  # one for each loss
def test_a_random_network(seed, visit, random_loss):
    (model, loss), rng = random_loss(seed), random.Random(seed)

    def explain():
        return ag.explain(loss(), detail="op" if seed == 6 else ["neuron", "layer"][seed // 2 % 2])

    tab = visit(explain().html)
    changed = [*rng.sample(model.parameters(), 3), *model.layers[-1].neurons[0].w]
    for parameter in changed:
        parameter.data = rng.choice([0, 0, -9.3, 14.1, 1.3e-6])
    compare(tab, {p.label: p.data for p in changed}, explain)


@pytest.mark.parametrize(
    ("expression", "start", "edit", "words"),
    [
        ("log(a - b) * b", {"a": 4, "b": 3}, {"a": 1}, "the log of a negative number"),
        ("-log(1 - sigmoid(w*x))", {"w": 1, "x": 2}, {"w": 20}, "is inf, because"),
        ("relu(w*x) * v", {"w": 1, "x": 2, "v": 3}, {"x": -5}, "closed (v1 = −5 is not above 0)"),
        ("relu(w*x) * v", {"w": 1, "x": -2, "v": 3}, {"x": 5}, "Backward starts"),
    ],
)
def test_a_note_comes_and_goes(expression, start, edit, words, visit, graph):
    tab = visit(ag.explain(graph(expression, **start)[0]).html)
    assert words in compare(tab, edit, lambda: ag.explain(graph(expression, **start | edit)[0]))
