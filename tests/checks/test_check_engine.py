"""`check_engine` passes right engines, and names each mistake in both styles."""

import re
import sys
import threading
from collections import deque
from dataclasses import dataclass, field

import micrograd.engine
import numpy as np
import pytest

import autograd as ag


def check(cls):
    return ag.check_engine(cls, quiet=True)


def test_right_engines_pass(engine, style, capsys):
    report = ag.check_engine(engine(style))
    assert report and report.complete and report.drawing is None
    assert capsys.readouterr().out == f"{report}\n"


def test_our_own_and_micrograds_pass():
    assert check(ag.Value).complete
    with ag.no_grad():
        report = check(micrograd.engine.Value)
    assert report and not report.complete and report.to_do == ["exp", "tanh"]


SWEEP = """        visit(self)
        self.grad = 1.0
        for node in reversed(order):
"""
PARENTS = {"closures": "node._prev", "stored": "node.parents"}


def walk(take, once):
    """A sweep with no sort: depth first or breadth first, with a record of visits or without."""
    return SWEEP, (
        "        self.grad, order = 1.0, [self]\n"
        "        while order:\n"
        f"            node = order.pop({take})\n"
        f"            if {once} and node in visited: continue\n"
        "            visited.add(node)\n"
        "            order += getattr(node, '_prev', None) or getattr(node, 'parents', ())\n"
    )


def both(*edits):
    return edits, edits


ORDER = "no topological order, or a node visited twice"
# The name, the expression, and the edits for the style with closures and for the other.
MISTAKES = [
    ("= in place of +=", "y = a + a", (".grad +=", ".grad ="), (".grad +=", ".grad =")),
    ("= in place of +=", "y = (a + b) * a", ("self.grad += total", "self.grad = total"), None),
    ("= in place of +=", "y = a.tanh() * a", ("+= (1 - t", "= (1 - t"), None),
    ("a forgotten out.grad", "y = (a * b) * d", (" * product.grad", ""), ("node.grad * ", "")),
    ("a forgotten out.grad", "y = (a + b) * d", ("+= total.grad", "+= 1"), None),
    ("a forgotten out.grad", "y = a.tanh() * d", ("(1 - t.data**2)", "1 - t.data**2"), None),
    (
        "mul not swapped",
        "y = a * b",
        ("self.grad += other.data", "self.grad += self.data"),
        ("(other.data, self.data)", "(self.data, other.data)"),
    ),
    (ORDER, "h = ", *both("if node not in visited", "if True")),
    *((ORDER, "h = ", *both(*walk(take, once))) for take in (0, -1) for once in (True, False)),
    ("the order not reversed", "y = (a * b) * d", *both("reversed(order)", "order")),
    ("the output's gradient not set to 1", "y = a + b", *both("self.grad = 1.0", "pass")),
    ("_backward called rather than stored", "y = a * b", ("= swap", "= swap()"), None),
    ("_backward called rather than stored", "y = a.exp()", ("= repeat", "= repeat()"), None),
    (
        "_backward not stored on the result",
        "y = a.relu()",
        ("gated._backward = gate", "gate()"),
        None,
    ),
    (
        "a parent left out",
        "y = a * ",
        ('(self, other), "*"', '(self,), "*"'),
        ("(self, other), (other.data, self.data)", "(self,), (other.data,)"),
    ),
    ("a parent left out", "y = ", ('(self,), "tanh"', '(), "tanh"'), ("(self,), (1 -", "(), (1 -")),
    ("a wrong formula", "y = a ** 2", *both("** (n - 1)", "** n")),
    ("a wrong formula", "y = a.tanh()", *both("(1 - ", "(1 + ")),
    ("a wrong formula", "y = a.relu()", *both("self.data > 0", "self.data > 1")),
    ("__rsub__ the wrong way round", "y = 2 - a", *both("other + -self", "self + -other")),
    ("__rtruediv__ the wrong way round", "y = 2 / a", *both("other * self**", "self * other**")),
    (
        "a wrong forward value",
        "y = a * b",
        *both("self.data * other.data", "self.data + other.data"),
    ),
    ("an endless recursion", "y = 2 - a", *both("other + -self", "other - self")),
    ("an endless loop", "y = a + b", ("visit(self)", "while True: pass"), None),
    ("an exception", "y = a.exp()", *both("math.exp", "maths.exp")),
    ("a result that is no node", "y = -a", *both("return self * -1", "self * -1")),
    ("a node that gets no turn", "y = (a * b) * d", *both("visit(parent)", "pass")),
    ("a tuple without its comma", "y = a ** 2", *both("**n, (self,)", "**n, (self)")),
    ("a node used as a number", "y = a.exp()", *both("math.exp(self.data)", "math.exp(self)")),
    ("backward() called on each", "y = a * b", None, (" * local", " * local; parent.backward()")),
    ("a forgotten local derivative", "y = a * b", None, (" * local", "")),
    (
        "a gradient that does not start",
        "y = a + b",
        ("grad = 0.0", "grad = 1"),
        ("0.0, label", "1, label"),
    ),
    (
        "equal numbers taken",
        "y = a * b + c * d",
        *both("node not in", "node.data not in", "add(node)", "add(node.data)"),
    ),
    (
        "equal numbers taken",
        "y = a * b + c * d",
        *both(
            "    def exp(",
            "    __eq__ = lambda a, b: a.data == b.data\n"
            "    __hash__ = lambda a: hash(a.data)\n"
            "    def exp(",
        ),
    ),
    (
        "nodes left over",
        "h = a * b; h.backward()",
        *both("backward(self)", "backward(self, kept=([], set()))", "= [], set()", "= kept"),
    ),
    ("a forgotten out.grad", "y = a * b", ("* product.grad", "* self.grad"), None),
    ("a forgotten out.grad", "y = a * b", ("* product.grad", "* product.data"), None),
    # A set's order follows addresses, so which product goes wrong first differs from run to run.
    ("parents and local", "y = ", None, ("(self, other), (other.", "{self, other}, (other.")),
    ("a wrong forward value", "y = a", None, ("= data, 0.0", "= int(data), 0.0")),
    ("an exception", "y = a + b", *both("visit(self)", "raise SystemExit")),
    ("a node used as a number", "y = a.relu()", *both("self.data > 0", "self > 0")),
    ("a number used as a node", "y = a ** 2", None, ("**n, (self,)", "**n, (self, n)")),
    (
        "an operand's data changed",
        "y = a + b",
        None,
        ("grad += node.grad * local", "data += node.grad * local"),
    ),
    ("not one that has a name", "y = a + b", None, ("node.grad * local", "node.grad + local")),
]


@pytest.mark.parametrize(
    ("style", "name", "expression", "edits"),
    [
        (style, name, expression, edits)
        for name, expression, *styles in MISTAKES
        for style, edits in zip(("closures", "stored"), styles)
        if edits
    ],
)
def test_each_mistake_is_named(engine, style, name, expression, edits):
    report = check(engine(style, *edits))
    assert not report and not report.complete
    assert report.finding.mistake.startswith(name), report
    assert report.finding.expression.startswith(expression), report
    assert f"Likely mistake: {name}" in str(report)


def test_the_report_shows_the_numbers_and_the_working(engine, style):
    report = check(engine(style, ".grad +=", ".grad ="))
    assert re.search("the chain rule +ok", str(report))
    assert re.search("a node used twice +WRONG", str(report))
    assert "y = a + a    at a = 3" in str(report)
    assert "a.grad is 1, and should be 2" in str(report)
    assert "1 + 1 = 2" in str(report)
    page = report._repr_html_()
    assert page.count('class="edge wrong"') >= 1 and "grad should be 2" in page


def test_an_error_is_told_with_its_line_and_stays_text(engine):
    cls = engine("stored", "return self * -1", "raise KeyError('<script>')")
    report = check(cls)
    assert "KeyError: '<script>'" in str(report) and "in __neg__, line" in str(report)
    assert "<script>" not in report._repr_html_()


def test_a_raised_recursion_limit_does_not_crash_and_is_kept(engine):
    limit = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(10**7)
        assert not check(engine("stored", "self * -1", "-self"))
        assert sys.getrecursionlimit() == 10**7
    finally:
        sys.setrecursionlimit(limit)


def test_what_is_lacking_is_to_do(engine, style):
    cls = engine(style)
    del cls.backward, cls.__rsub__
    cls.tanh = lambda self: None
    report = check(cls)
    assert report and report.to_do == ["backward", "__rsub__", "tanh"]


def test_rules_are_checked_before_there_is_a_backward(engine, style):
    cls = engine(style, "(1 - ", "(1 + ")
    del cls.backward
    assert check(cls).finding.mistake == "a wrong formula"


@pytest.mark.parametrize(
    ("right", "wrong", "to_do"),
    [
        ("(self, other), (1.0", "(self.data, other.data), (1.0", "the parents of __add__ (a"),
        ("(other.data, self.data)", "(other, self)", "the local rule of __mul__ (a tuple"),
        ("(self, other), (1.0, 1.0)", "self, other", "the parents of __add__ (a"),
    ],
)
def test_what_cannot_be_read_yet_says_what_it_should_be(engine, right, wrong, to_do):
    cls = engine("stored", right, wrong)
    del cls.backward
    assert check(cls).to_do[0].startswith(to_do)


BLANKS = "class Value:\n    def __radd__(self, other): raise NotImplementedError"
BLANK_NEG = "    def __neg__(self): raise NotImplementedError\n"


def test_a_node_in_place_of_a_number_is_no_blank_to_fill_in(engine):
    for right, wrong, line in [
        ("self.data + other.data", "self.data + other", "in __add__, line"),
        ("(other.data, self.data)", "(other, self)", "in backward, line"),
    ]:
        cls = engine("stored", right, wrong)
        cls.__radd__ = cls.__rmul__ = engine.build(BLANKS).__radd__
        finding = check(cls).finding
        assert finding.mistake == "a node used as a number" and line in finding.symptoms[0]


def test_what_is_to_do_is_the_part_that_is_missing(engine):
    cls = engine("stored", "    def __neg__(self):", BLANK_NEG + "    def unused(self):")
    assert check(cls).to_do == ["__neg__"]
    cls = engine("stored", "__pow__(self, n):", "__pow__(self, n):\n        assert n == int(n)")
    assert check(cls).to_do == ["__pow__ with a number such as 0.5"]
    cls.__init__ = engine.build(BLANKS).__radd__
    assert check(cls).to_do == ["__init__"]


def test_a_recursion_is_told_by_the_line_that_recurs(engine):
    finding = check(engine("closures", "node._backward()", "node.backward()")).finding
    assert "in backward, line" in finding.symptoms[0] and "in visit" not in finding.symptoms[0]


def test_other_things_under_the_name_of_an_op_are_no_mistake(engine):
    cls = engine("stored")
    cls.log, cls.sin = lambda self, base: self, "a flag"
    assert check(cls).complete


def test_a_tape_that_its_user_clears_is_no_mistake(engine):
    edits = "0.0, label", "0.0, label; self.tape.append(self)", "(order):", "(self.tape):"
    cls = engine("stored", *edits)
    cls.tape = deque(maxlen=30)
    assert check(cls).complete


def test_the_first_minutes_of_the_lecture():
    class Value:
        def __init__(self, data):
            self.data = data

        def __add__(self, other):
            return Value(self.data + other.data)

    report = check(Value)
    assert report and {"__mul__", ".grad", "__add__ with a number such as 2"} <= set(report.to_do)


def test_other_names_and_constructors():
    mode = threading.local()
    mode.recording = True

    @dataclass(eq=False, slots=True)
    class Var:
        name: str
        value: float
        requires_grad: bool = False
        adj: float = 0.0
        links: list = field(default_factory=list)

        def __add__(self, other):
            return Var("", self.value + other.value, mode.recording, 0.0, [(self, 1), (other, 1)])

        def __mul__(self, other):
            links = [(self, other.value), (other, self.value)]
            return Var("", np.float32(self.value * other.value), True, 0.0, links)

        def backprop(self, upstream):
            self.adj += upstream * self.requires_grad
            for parent, local in self.links:
                parent.backprop(upstream * local)

    report = check(Var)
    assert report and [stage.to_do for stage in report.stages[:5]] == [[]] * 5
    x = Var("x", 3.0, True)
    assert ag.explain(x * x + x)[-1].total == 7
    Var.backprop = lambda self, upstream: setattr(self, "adj", upstream)
    assert not check(Var)


@pytest.mark.parametrize("wrong", [ag.Value(1.0), 3, None, "Value"])
def test_it_takes_a_class(wrong):
    with pytest.raises(TypeError, match="takes a class"):
        check(wrong)


@pytest.mark.parametrize(
    ("right", "wrong", "name"),
    [
        ("reversed(order)", "order", "the order not reversed"),
        (" * product.grad", "", "a forgotten out.grad"),
        (".grad +=", ".grad =", "= in place of +="),
        ("if node not in visited", "if True", ORDER),
    ],
)
def test_mistakes_are_named_where_the_rules_cannot_be_read(engine, right, wrong, name):
    assert check(engine("closures", "._backward", ".secret")).complete
    assert check(engine("closures", "._backward", ".secret", right, wrong)).finding.mistake == name
