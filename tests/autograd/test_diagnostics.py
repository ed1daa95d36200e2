import math
import random

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value


def off_by(factor):
    """The identity, with a derivative of `factor`."""
    return ag.primitive("skewed", lambda x: x, lambda x, out: (factor,))


SCALED = {
    "ordinary": (lambda x: x.sin() * x, 0.7),
    "at zero": (ag.exp, 0.0),
    "fast at zero": (lambda x: ag.sin(1e12 * x), 0.0),
    "tiny log": (ag.log, 1e-200),
    "tiny root": (ag.sqrt, 1e-12),
    "tiny under a constant": (lambda x: 1 + x, 1e-200),
    "tiny cancellation": (lambda x: ag.exp(x) - 1 + x, 1e-20),
    "tiny slope": (lambda x: 1e-30 * x**3, 2.0),
    "huge slope": (ag.exp, 600.0),
    "huge log": (ag.log, 1e200),
    "huge cube": (lambda x: x**3, 1e50),
    "huge sine": (ag.sin, 1e9),
    "huge sine on a slope": (lambda x: x + ag.sin(3 * x), 1e7),
    "absorbed": (lambda x: (x + 1e8) - 1e8 + x, 0.3),
    "under a huge constant": (lambda x: 1e20 + ag.sin(x), 1.0),
    "huge, under a huge constant": (lambda x: 1e20 + ag.sin(x), 1e9),
    "saturated": (ag.tanh, 25.0),
    "tail": (ag.sigmoid, -300.0),
    "beside a pole": (lambda x: 1 / (x - 1), 1 + 1e-7),
    "beside a kink": (ag.abs, 1e-9),
    "beside a kink, with an offset": (lambda x: 5 + ag.abs(x - 1), 1 - 1e-9),
    "beside the domain's end": (lambda x: ag.log(1 - x), 1 - 1e-6),
    "nearly flat": (ag.cos, 1e-9),
}


@pytest.mark.parametrize("name", SCALED)
def test_a_right_gradient_passes_at_any_scale(name):
    assert ag.gradcheck(*SCALED[name])


@pytest.mark.parametrize("factor", [0.0, -1.0, 2.0, 1.001, 0.9999, 1e20])
@pytest.mark.parametrize("name", SCALED)
def test_a_wrong_gradient_fails_at_any_scale(name, factor):
    function, x = SCALED[name]
    assert not ag.gradcheck(lambda x: function(off_by(factor)(x)), x)


@pytest.mark.parametrize("name", ["log", "sqrt", "sin", "atan", "tanh", "erf", "softplus", "expm1"])
def test_the_whole_range(name):
    op = getattr(ag, name)
    wrong = ag.primitive(name, op, lambda x, out: (1.01 * op.partials(float(x), float(out))[0],))
    rng = random.Random(0)
    for _ in range(40):
        x = 10 ** rng.uniform(-30, 11 if name in ("log", "sqrt", "sin") else 0.5)
        assert ag.gradcheck(op, x), x
        assert not ag.gradcheck(wrong, x), x


@pytest.mark.parametrize("x", [1e-20, 1e-9, 1e-4, 0.5, -12.0, -25.0])
@pytest.mark.parametrize(
    ("forward", "slope"),
    [
        (lambda x: math.exp(x) - 1, math.exp),
        (lambda x: 1 - math.cos(x), math.sin),
        (lambda x: math.log(1 + math.exp(x)), ag.sigmoid),
    ],
)
def test_rounding_inside_a_primitive_is_no_failure(forward, slope, x):
    assert ag.gradcheck(ag.primitive("noisy", forward, lambda x, out: (slope(x),)), x)


def test_the_table_points_at_the_wrong_entry(capsys):
    report = ag.gradcheck(lambda x: x[0] * x[1] + off_by(2.0)(x[2]) ** 2, [1.0, 2.0, 3.0])
    (failure,) = report.failures
    assert (failure.name, failure.analytic) == ("x[2]", 12)
    assert failure.numeric == pytest.approx(6, rel=1e-6)
    assert capsys.readouterr().out == f"{report}\n"
    assert [line.split()[0] for line in str(report).splitlines() if "<--" in line] == ["x[2]"]


def test_a_long_table_keeps_its_failures(capsys):
    report = ag.gradcheck(lambda x: sum(x[:-1]) + x[-1].detach(), np.ones(30), quiet=True)
    assert str(report).splitlines()[1].startswith("x[29]")
    assert "10 more" in str(report)
    assert not capsys.readouterr().out


def test_a_term_lost_in_rounding_is_checked_where_it_is_made():
    def hand_made_sine(x):
        out = Value(math.sin(x.data), (x,), "sine")
        out._backward = lambda: setattr(x, "grad", x.grad - math.cos(x.data) * out.grad)
        return out

    report = ag.gradcheck(lambda x: x[0] ** 2 + hand_made_sine(x[1]), [1e12, 1.0])
    assert [(entry.name, entry.note[:7]) for entry in report.failures] == [("x[1]", "at sine")]


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: ag.sin(x) + 0.25 * x, 1e29),
        (lambda x: ag.exp(ag.where(x > 0, ag.sqrt(x), 0)) + 1e6, 1e-20),
    ],
    ids=["a period shorter than the gap between floats", "a spike too narrow to show"],
)
def test_what_no_step_can_resolve_does_not_fail(function, x):
    assert ag.gradcheck(function, x)


def test_a_gradient_that_is_wrong_only_at_the_point():
    assert not ag.gradcheck(lambda x: ag.relu(x) - ag.relu(-x), 0.0)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (ag.relu, 0.0),
        (ag.relu, -1e-9),
        (ag.cos, 0.0),
        (lambda x: x**3, 0.0),
        (lambda x: x**1.5, 0.0),
        (lambda x: (x - 1) ** 2, 1.0),
        (lambda x: ag.where(x > 0, 1.0, 0.0), 0.0),
        (lambda x: ag.sin(x) ** 2 + ag.cos(x) ** 2, 0.3),
        (lambda x: 3.0, 1.0),
    ],
)
def test_kinks_and_zeros_pass(function, x):
    assert ag.gradcheck(function, x)


@pytest.mark.parametrize(("function", "x"), [(ag.log, -1.0), (lambda x: ag.cos(ag.sqrt(x)), 0.0)])
def test_nan_never_passes(function, x):
    assert ag.gradcheck(function, x).failures[0].verdict == "not finite"


def test_several_arguments_and_results():
    def function(matrix, scale, mode):
        return [matrix[0, 1] * scale, off_by(3.0)(scale) * matrix[1, 0]]

    report = ag.gradcheck(function, np.ones((2, 2)), 2.0, "text", argnums=(0, 1))
    assert [entry.name for entry in report.failures] == ["df[1]/darg1"]
    assert len(report.entries) == 10
    assert ag.gradcheck(function, np.ones((2, 2)), 2.0, "text", argnums=0)


def test_second_derivatives_can_be_checked():
    square = ag.primitive("square", lambda x: x * x, lambda x, out: (2 * off_by(0.5)(x),))
    assert ag.gradcheck(square, 1.5)
    assert not ag.gradcheck(ag.grad(square), 1.5)


def test_a_network_passes_and_keeps_its_grads():
    model = nn.MLP(3, [4, 3], seed=0)
    assert ag.gradcheck(lambda x, label: nn.cross_entropy(model(x), label), [0.1, -2.0, 3.0], 1)
    assert not any(p.grad for p in model.parameters())


def test_what_cannot_be_checked():
    with pytest.raises(ValueError, match="random"):
        ag.gradcheck(lambda x: x * random.random(), 1.0)
    with pytest.raises(ValueError, match="at least one input"):
        ag.gradcheck(sum, [])


def test_first_nonfinite_names_the_origin():
    x = Value(-1.0, label="x")
    origin = x.log()
    found = ag.first_nonfinite((origin * 2 + x).tanh())
    assert (found.node, found.phase, str(found)) == (origin, "forward", "log(x=-1) is nan")


def test_first_nonfinite_names_a_leaf():
    x = Value(math.inf, label="x")
    assert str(ag.first_nonfinite(x * 0)) == "x is inf"


def test_first_nonfinite_prefers_what_reached_the_output():
    x = Value(0.0)
    absorbed, origin = 1 / x, ag.sqrt(x - 1)
    assert ag.first_nonfinite(absorbed.atan() + origin).node is origin
    assert ag.first_nonfinite(absorbed.atan()).node is absorbed


def test_first_nonfinite_in_the_gradients():
    x = Value(0.0, label="x")
    inner = x * x
    root = inner.sqrt()
    found = ag.first_nonfinite(root + 1)
    assert (found.node, found.phase, found.parent) == (root, "backward", inner)
    assert "sqrt(0)" in str(found)
    assert x.grad == 0


def test_first_nonfinite_ignores_a_branch_not_taken():
    x = Value(-1.0)
    assert ag.first_nonfinite(ag.where(x > 0, x.sqrt(), x * x)) is None
    with pytest.raises(TypeError, match="takes a Value"):
        ag.first_nonfinite(1.0)
