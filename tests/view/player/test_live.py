"""After an edit, the page says what Python would say of the new numbers."""

import math
import random

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.core.graph import topological_order
from autograd.core.operation import BUILT_IN
from autograd.view.text import number

CUBE = ag.primitive("cube", lambda x: x**3 + ag.sin(x), lambda x, out: (3 * x**2 + ag.cos(x),))
OTHER_OPS = [
    lambda a, b: a**2 + b**-1.5 + 2**a,
    lambda a, b: ag.dot([a, b], [b, 3], a),
    lambda a, b: ag.logsumexp([a, b, 1]),
    lambda a, b: nn.cross_entropy([a, b], 1),
    lambda a, b: nn.softmax([a.tanh(), b.sin()])[0],
    lambda a, b: CUBE(a),
    lambda a, b: ag.interp(a, [-2, 0.25, 2], [b, 3, b * b]),
]
FUNCTIONS = [
    lambda a, b, op=op: op(*(a, b, 2.0)[: op.arity]) for op in BUILT_IN.values()
] + OTHER_OPS
EVERY_STEP = """[...Array(Number(scrubber.max) + 1).keys()].map((step) => {
  scrubber.value = step;
  scrubber.dispatchEvent(new Event("input"));
  return ["symbols", "working", "result", "formula", "join"].map((id) => byId(id).textContent);
})"""


def edit(tab, **numbers):
    for name, x in numbers.items():
        tab.set(f"#fields [name='{name}']", repr(x))


def test_every_op_follows_random_edits(visit_each):
    def build(a, b):
        """Each op gets copies of a and b, so that one op's nan does not hide another's gradient."""
        leaves, named, results = [Value(a, label="a"), Value(b, label="b")], {}, []
        for i, function in enumerate(FUNCTIONS):
            copies = [leaf * 1 for leaf in leaves]
            results.append(function(*copies))
            named |= {f"a{i}": copies[0], f"b{i}": copies[1], f"r{i}": results[-1]}
        for name, value in named.items():
            value.label = name
        return ag.dot(results, [1] * len(results)), named

    tab = visit_each(ag.explain(build(0.5, 0.5)[0], digits=15).html)
    assert tab.text("#remark") == ""
    tab.press("End")
    rng = random.Random(0)
    points = [(rng.uniform(-r, r), rng.uniform(-r, r)) for r in [1, 3, 3, 30]]
    for a, b in [*points, (0, 0), (1, 1), (-1, 2), (0, -1), (800, -800), (1e-9, 1e9)]:
        y, named = build(a, b)
        y.backward()
        edit(tab, a=a, b=b)
        cards = tab.each(
            "#nodes .node",
            "[...e.querySelectorAll('.name, .data, .grad')].map((t) => t.textContent)",
        )
        shown = {name: numbers for name, *numbers in cards if name in named}
        assert len(shown) > 2 * len(FUNCTIONS)
        for name, numbers in shown.items():
            expected = pytest.approx([named[name].data, named[name].grad], 1e-11, 0, nan_ok=True)
            assert [float(x.replace("−", "-")) for x in numbers] == expected, (name, a, b)


@pytest.mark.parametrize(
    ("expression", "options"),
    [
        ("h = a*b - 1.001; tanh(h*h) + relu(h) / b", {"lr": 0.1}),
        ("where(a > b, a*a, log(b)) + max(a, b)", {}),
        ("a * sin(a*b) + relu(a)", {"mode": "forward"}),
        ("(sigmoid(a*2 + b*3 + 0.5) - 1)**2", {"detail": "neuron", "lr": 0.5, "digits": 7}),
    ],
)
def test_every_step_reads_as_pythons_would(expression, options, visit, graph):
    def explain(a, b):
        y, variables = graph(expression, a=a, b=b)
        return ag.explain(y, wrt=variables["a"] if "mode" in options else None, **options)

    tab = visit(explain(2, 1).html)
    for a, b in (1, 1), (-0.73, 1.9), (0.15625, 7):
        edit(tab, a=a, b=b)
        expected = [[s.symbols, s.working, s.answer, s.formula, s.join] for s in explain(a, b)]
        assert tab.sweep(EVERY_STEP) == expected


def test_numbers_are_written_as_in_python(visit_each, walk):
    rng = random.Random(0)
    xs = [rng.choice([-1, 1]) * 10 ** rng.uniform(-20, 20) for _ in range(200)]
    xs += [n / 64 for n in range(-200, 200)] + [9999.5, 99999.95, 999999.5, 1e-4, 5e-324, 1.7e308]
    tab = visit_each(walk.html)
    for digits in 1, 2, 4, 9, 15, 17:
        assert tab.run(f"{xs}.map((x) => formatNumber(x, {digits}))") == [
            number(x, digits) for x in xs
        ]


def test_typing_and_dragging_keep_the_step_and_change_the_colours(visit_each, walk):
    tab = visit_each(walk.html)
    tab.go(10)
    tab.click(".handle", 0)
    tab.press("-", "1", "Enter")
    assert (tab.position, tab.text("#result")) == (11, "−15")  # (2h + 1) b, with h = −3
    assert tab.texts("#nodes .negative .name") == ["a", "h"]
    tab.drag(tab.centre(".handle", 1), 50, 0)
    assert tab.numbers("#nodes .input .data") == [-1, 4] and not tab.is_visible("#inspector")
    tab.click("#fields input", 0)
    tab.press("x")
    assert tab.each("#fields input", "e.getAttribute('aria-invalid')") == ["true", "false"]
    tab.press("ArrowUp")
    assert tab.numbers("#nodes .input .data") == [-0.9, 4]


def test_take_a_step_is_the_delta_rule_and_reset_goes_back(visit, textbook):
    net, walk = textbook
    tab = visit(walk.html)
    for rate in 0.5, 0.5, 2:
        tab.set("#rate", rate)
        tab.click("#descend")
        net.backpropagate([0.05, 0.1], [0.01, 0.99], rate, hold_biases=True)
        assert tab.text("#loss") == f"E = {number(net.error([0.05, 0.1], [0.01, 0.99]).data, 9)}"
    heights = tab.each("#curve polyline", "[...e.points].map((point) => point.y)")[0]
    assert len(heights) == 4 and heights == sorted(set(heights))
    assert "b[h1] = 0.35" in tab.texts("#nodes text")
    tab.click("#reset")
    assert tab.text("#loss") == "E = 0.298371109" and "w5 = 0.4" in tab.texts("#nodes text")


def test_a_networks_plain_inputs_can_be_edited(visit):
    model = nn.MLP(2, [3, 1], activation="tanh", seed=0)
    tab = visit(ag.explain(model([1, 2]) ** 2, detail="neuron").html)
    edit(tab, x2=-0.5)
    assert tab.text("#loss") == f"out = {number(model([1, -0.5]).data ** 2)}"


def test_take_a_step_falls_at_the_pages_own_rate_and_says_when_it_rises(visit, graph):
    tab = visit(ag.explain(graph("(w*x - 1)**2", w=0.11, x=10)[0]).html)
    tab.press(*"s" * 30)
    assert 0 <= float(tab.text("#loss").split(" = ")[1].replace("−", "-")) < 0.001
    assert not tab.is_visible("#warning")
    tab.set("#rate", 0.1)
    tab.press("r", "s")
    assert "too long" in tab.text("#warning")
    tab.press("r")
    assert tab.each("#rate", "e.value") == ["0.1"] and not tab.is_visible("#warning")
    assert tab.text("#loss") == "out = 0.01" and tab.each("#reset", "e.disabled") == [True]


def test_the_bar_shows_the_new_weights_after_the_update(visit, graph):
    tab = visit(ag.explain(graph("w*w", w=3)[0], lr=0.1).html)
    assert tab.text("#fields") == "w"
    tab.press("End")
    assert (tab.text("#fields"), tab.text("#loss")) == ("w → 2.4", "out = 9 → 5.76")


def test_it_says_where_a_graph_cannot_be_live(visit):
    x = Value(2, label="x")
    for name, forward in ("libm", math.exp), ("branch", lambda x: x if x > 0 else 0.0):
        y = ag.primitive(name, forward, lambda x, out: (np.float64(1),))(x)
        tab = visit(ag.explain(y).html)
        assert f"cannot be edited: {name} is not written with" in tab.text("#remark")
        assert not tab.is_visible("#descend") and tab.texts(".handle") == []
        tab.press("s", "End")
        assert tab.numbers("#nodes .data") == pytest.approx(
            [v.data for v in topological_order([y])], rel=1e-3
        )
    assert "condition of where" in visit(ag.explain(ag.where(x > 0, x, -x)).html).text("#remark")
