"""Random graphs with shared nodes: eager, compiled, mpmath and micrograd must all agree."""

import operator

import micrograd.engine
import mpmath as mp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import autograd as ag
from autograd import Value

INPUTS = 3


class NearKink(Exception):
    """Rounding may put the two sides on different branches."""


class Exact:
    """autograd's functions, for mpmath's numbers."""

    def __getattr__(self, name):
        return getattr(mp, name)

    def positive(self, x):
        if abs(x) < 1e-6:
            raise NearKink
        return x > 0

    def relu(self, x):
        return x * self.positive(x)

    def abs(self, x):
        return x if self.positive(x) else -x

    def maximum(self, a, b):
        return a if self.positive(a - b) else b

    def minimum(self, a, b):
        return b if self.positive(a - b) else a

    def where(self, condition, a, b):
        return a if condition else b

    def softplus(self, x):
        return mp.log1p(mp.exp(x))

    def dot(self, ws, xs):
        return mp.fdot(ws, xs)

    def logsumexp(self, xs):
        return mp.log(sum(map(mp.exp, xs)))


class Micrograd:
    relu = operator.methodcaller("relu")


def is_positive(m, x):
    return m.positive(x) if isinstance(m, Exact) else x > 0


# Each step stays inside its op's domain, and none grows fast enough to overflow.
IN_MICROGRAD = {
    "add": lambda m, a, b: a + b,
    "sub": lambda m, a, b: a - b,
    "mul": lambda m, a, b: a * b,
    "div": lambda m, a, b: a / (b * b + 1),
    "neg": lambda m, a, b: -a,
    "constants": lambda m, a, b: (2 - a) * 0.5 + 3 / (1 + b**2) - b / 4,
    "root": lambda m, a, b: (a * a + 0.5) ** 0.3,
    "relu": lambda m, a, b: m.relu(a),
}
STEPS = {
    **IN_MICROGRAD,
    **{
        name: lambda m, a, b, name=name: getattr(m, name)(a)
        for name in ("sin", "cos", "atan", "tanh", "sigmoid", "softplus", "erf", "abs")
    },
    **{
        name: lambda m, a, b, name=name: getattr(m, name)(m.sin(a))
        for name in ("exp", "expm1", "tan")
    },
    **{
        name: lambda m, a, b, name=name: getattr(m, name)(a * a + 0.25)
        for name in ("log", "log1p", "sqrt")
    },
    "pow": lambda m, a, b: (a * a + 0.5) ** m.cos(b),
    "atan2": lambda m, a, b: m.atan2(a, b * b + 0.5),
    "maximum": lambda m, a, b: m.maximum(a, b + 0.1),
    "minimum": lambda m, a, b: m.minimum(a, b + 0.1),
    "where": lambda m, a, b: m.where(is_positive(m, a), m.sqrt(a), b),
    "dot": lambda m, a, b: m.dot([a, b, 0.5], [b, 2.0, a]),
    "logsumexp": lambda m, a, b: m.logsumexp([a, b, a, 0.0]),
}


def graphs(steps):
    back = st.integers(1, 6)
    return st.lists(st.tuples(st.sampled_from(sorted(steps)), back, back), min_size=4, max_size=16)


points = st.tuples(*[st.integers(-200, 200).map(lambda n: (n + 0.37) / 100)] * INPUTS)


def evaluate(graph, m, inputs):
    nodes = list(inputs)
    for name, i, j in graph:
        nodes.append(STEPS[name](m, nodes[-i % len(nodes)], nodes[-j % len(nodes)]))
    return nodes[-1] + 0.5 * nodes[-2] - 0.25 * nodes[len(nodes) // 2]


def exact_derivatives(graph, point, orders):
    with mp.workdps(30):
        try:
            found = [
                float(mp.diff(lambda *x: evaluate(graph, Exact(), x), point, tuple(order)))
                for order in orders
            ]
        except NearKink:
            assume(False)
    assume(max(map(abs, found)) < 1e4)
    return pytest.approx(found, rel=1e-9, abs=1e-9)


def by_backward(graph, point, m, value_type):
    inputs = list(map(value_type, point))
    output = evaluate(graph, m, inputs)
    output.backward()
    return [output.data, *(x.grad for x in inputs)]


UNIT = np.eye(INPUTS, dtype=int)
SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("steps", [IN_MICROGRAD, STEPS], ids=["micrograd's ops", "all ops"])
@SEEDED
@given(data=st.data(), point=points)
def test_values_and_gradients(run, steps, data, point):
    graph = data.draw(graphs(steps))
    exact = exact_derivatives(graph, point, [[0] * INPUTS, *UNIT.tolist()])
    # Traced elsewhere, so that no branch of the traced point can pass for the right one.
    values, grads = run(ag.value_and_grad(lambda x: evaluate(graph, ag, x)), [[0.0] * 3, point])
    eager = by_backward(graph, point, ag, Value)
    assert eager == exact
    assert [values[1], *grads[1]] == pytest.approx(eager, rel=1e-11, abs=1e-11)
    if steps is IN_MICROGRAD:
        theirs = by_backward(graph, point, Micrograd, micrograd.engine.Value)
        assert eager == pytest.approx(theirs, rel=1e-12, abs=1e-12)


@settings(SEEDED, max_examples=25)
@given(graph=graphs(STEPS), point=points)
def test_hessians(run, graph, point):
    exact = exact_derivatives(graph, point, [(a + b).tolist() for a in UNIT for b in UNIT])
    found = run(ag.hessian(lambda x: evaluate(graph, ag, x)), [[0.0] * 3, point])
    assert list(found[1].flat) == exact
