"""`gradcheck` on hand-written rules, on models, and where differences mislead."""

import math
import random

import pytest

import autograd as ag
import nn
from autograd import Value

RIGHT = "x.grad + 2 * x.data * out.grad"
RULES = {
    "x.grad + 2 * x.data": "does not multiply by the upstream gradient",
    "2 * x.data * out.grad": "overwrites",
    "x.grad + 3 * x.data * out.grad": "should be",
}


def squarer(rule, name="square"):
    formula = eval(f"lambda x, out: {rule}")

    def squared(x):
        out = Value(x.data**2, (x,), name)
        out._backward = lambda: setattr(x, "grad", formula(x, out))
        return out

    return squared


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("use", ["f(x)", "5 * f(x)", "f(x) + x", "x + f(x)", "f(x.sin()) * x"])
def test_a_wrong_rule_is_named(rule, use):
    report = ag.gradcheck(lambda x: eval(use, {"f": squarer(rule), "x": x}), 3.0)
    (failure,) = report.failures
    assert failure.note.startswith("at square: ") and RULES[rule] in failure.note
    assert ag.gradcheck(lambda x: eval(use, {"f": squarer(RIGHT), "x": x}), 3.0)


def test_the_table_has_what_backward_gives():
    forgetful, overwriting, _ = map(squarer, RULES)
    (entry,) = ag.gradcheck(lambda x: 5 * forgetful(x), 3.0).entries
    assert (entry.analytic, entry.numeric) == (6, pytest.approx(30))
    (entry,) = ag.gradcheck(lambda x: overwriting(x) + x, 3.0).entries
    assert (entry.analytic, entry.numeric) == (6, pytest.approx(7))


@pytest.mark.parametrize("rule", RULES)
def test_only_the_entries_that_it_touches_fail(rule):
    square = squarer(rule, name="")
    report = ag.gradcheck(lambda x: [square(x[0]) + x[1], x[0] * x[1]], [3.0, 4.0])
    assert [(x.name, x.note[:10]) for x in report.failures] == [("df[0]/dx[0]", "at squared")]


def test_a_parent_left_out():
    def product(a, b):
        out = Value(a.data * b.data, (a,), "product")

        def rule():
            a.grad += b.data * out.grad
            b.grad += a.data * out.grad

        out._backward = rule
        return out

    (failure,) = ag.gradcheck(lambda x: product(x[0], x[1].exp()), [1.0, 2.0]).failures
    assert failure.name == "x[1]" and "at product: its _backward does not list" in failure.note


def loss_of(model):
    return sum((model(x) - y) ** 2 for x, y in [([0.5, -1.0], 1.0), ([2.0, 0.3], -1.0)])


ACTIVATIONS = [
    ag.primitive("square", lambda x: x * x, lambda x, out: (3 * x,)),
    *map(squarer, RULES),
]
CALLS = {
    "its weights": lambda model: (lambda p: loss_of(model), model.parameters()),
    "their data": lambda model: (lambda p: loss_of(model), [p.data for p in model.parameters()]),
    "a dummy": lambda model: (lambda _: loss_of(model), 0.0),
    "their data and an input": lambda model: (
        lambda p, x: loss_of(model) + x,
        [p.data for p in model.parameters()],
        1.0,
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_models_weights_are_checked(call):
    for activation in *ACTIVATIONS, squarer(RIGHT):
        model = nn.MLP(2, [2, 1], activation=activation, seed=0)
        for p in model.parameters():
            p.grad = 7.0
        before = [p.data for p in model.parameters()]
        report = ag.gradcheck(*CALLS[call](model), quiet=True)
        assert bool(report) == (activation not in ACTIVATIONS)
        assert all(entry.note.startswith("at square") for entry in report.failures)
        assert sum(entry.numeric != 0 for entry in report.entries) >= len(before)
        assert [(p.data, p.grad) for p in model.parameters()] == [(x, 7.0) for x in before]


def test_weights_are_put_back_after_an_error():
    w = Value(1.0)

    def function(_):
        assert w.data == 1.0
        return w * w

    with pytest.raises(AssertionError):
        ag.gradcheck(function, w)
    assert w.data == 1.0


def test_one_value_given_twice_and_a_computed_one():
    x = Value(3.0)
    report = ag.gradcheck(lambda a, b, c: a * b * b + c, x, x, x.exp())
    assert report and [entry.analytic for entry in report.entries] == [9, 18, 1]


def test_a_result_that_was_computed_beforehand():
    w = Value(3.0)
    loss = w * w
    with pytest.raises(ValueError, match="afresh"):
        ag.gradcheck(lambda w: loss + 1, w)
    with pytest.raises(ValueError, match="afresh"):
        ag.gradcheck(lambda w: loss + 1, w.data)
    assert ag.gradcheck(lambda x: loss + 1, 5.0)  # a constant function


def test_a_function_of_no_arguments_has_its_weights_checked():
    w = Value(3.0, label="w")
    assert [entry[:2] for entry in ag.gradcheck(lambda: w * w).entries] == [("w", 6)]
    with pytest.raises(ValueError, match="at least one input"):
        ag.gradcheck(lambda: 1.0)


def test_a_students_node_is_sent_to_check_engine(engine, style):
    with pytest.raises(TypeError, match="check_engine"):
        ag.gradcheck(lambda x: x * x, engine(style)(2.0))


PERIODIC = {
    "sin": ag.sin,
    "tan": ag.tan,
    "a user's sine": ag.primitive("sine", math.sin, lambda x, out: (math.cos(x),)),
    "on a slope": lambda x: ag.sin(x) + 0.25 * x,
    "of a square": lambda x: ag.sin(x * x),
    "mod": lambda x: x % 3,
    "floor": ag.floor,
    "floordiv": lambda x: x // 7,
}


@pytest.mark.parametrize("name", PERIODIC)
def test_no_right_gradient_fails_where_steps_span_a_period(name):
    rng = random.Random(0)
    aliased = [9.097362677795974e19, 3542107557972.5664, 1.6956803045653706e89]
    for x in *aliased, *(10 ** rng.uniform(0, top) for top in (16, 30, 150) * 40):
        assert ag.gradcheck(PERIODIC[name], x), x


def test_a_right_op_is_not_blamed_for_what_went_wrong_before_it():
    (failure,) = ag.gradcheck(lambda x: squarer(RIGHT)(x * x.detach()), 3.0).failures
    assert failure.note == ""
