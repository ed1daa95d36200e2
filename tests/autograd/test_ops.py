"""Every op against `ops.json` or its mpmath twin, through each kind of argument."""

import itertools
import json
import math
import operator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import autograd as ag
from autograd import Value
from autograd.core.operation import BUILT_IN, Op

CASES = json.loads(Path(__file__).with_name("ops.json").read_text())["cases"]
ANYWHERE, INSIDE_ONE, POSITIVE = [-2.6, 0.3, 7.5], [-0.9, 0.01, 0.6], [0.2, 1.7, 300.5]
PAIRS = [(7.5, 2.0), (-7.5, 2.25), (0.7, -0.3), (-1.0, -40.0)]
# An op that ops.json lacks needs a line here: the same function in mpmath, and where to try it.
TWINS = {
    "acos": (mp.acos, INSIDE_ONE),
    "acosh": (mp.acosh, [1.01, 2.0, 300.0]),
    "asin": (mp.asin, INSIDE_ONE),
    "asinh": (mp.asinh, ANYWHERE),
    "atanh": (mp.atanh, INSIDE_ONE),
    "clip": (lambda x, a, b: min(max(x, a), b), [(0, 1, 2), (1.5, 1, 2), (3, 1, 2), (0, 2, 1)]),
    "cosh": (mp.cosh, ANYWHERE),
    "digamma": (mp.digamma, ANYWHERE),
    "elu": (lambda x: x if x > 0 else mp.expm1(x), [-50.0, -1e-9, *ANYWHERE, 800.0]),
    "gelu": (lambda x: x * mp.ncdf(x), [-30.0, 1e-9, *ANYWHERE, 800.0]),
    "leaky_relu": (lambda x: max(x, x / 100), ANYWHERE),
    "silu": (lambda x: x / (1 + mp.exp(-x)), [-700.0, 1e-9, *ANYWHERE, 800.0]),
    "erfc": (mp.erfc, ANYWHERE),
    "floor": (mp.floor, ANYWHERE),
    "floordiv": (lambda a, b: mp.floor(a / b), PAIRS),
    "hypot": (mp.hypot, PAIRS),
    "lgamma": (lambda x: mp.log(abs(mp.gamma(x))), ANYWHERE),
    "log10": (mp.log10, POSITIVE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [-9.0, *ANYWHERE]),
    "logaddexp": (lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), PAIRS),
    "mod": (lambda a, b: a - b * mp.floor(a / b), PAIRS),
    "sinh": (mp.sinh, ANYWHERE),
}


def case_from_twin(name, function, point):
    args = np.atleast_1d(point).astype(float).tolist()
    with mp.workdps(60):
        grads = [
            mp.diff(function, args, orders) for orders in np.eye(len(args), dtype=int).tolist()
        ]
        value = function(*map(mp.mpf, args))
    return {"op": name, "args": args, "value": value, "grads": grads, "kind": "regular"}


CASES += [case_from_twin(name, f, x) for name, (f, points) in TWINS.items() for x in points]
NAMES = sorted({case["op"] for case in CASES})
UNARY = [name for name in NAMES if BUILT_IN[name].arity == 1]
OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
}
UFUNCS = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "neg": "negative",
    "floordiv": "floor_divide",
    **{name: "arc" + name[1:] for name in NAMES if name.startswith(("asin", "acos", "atan"))},
}
IN_NUMPY = [name for name in NAMES if hasattr(np, UFUNCS.get(name, name))]

IN_SCIPY = {name: name for name in ("erf", "erfc", "digamma", "log_ndtr", "log1p", "expm1")}
IN_SCIPY |= {"lgamma": "gammaln", "sigmoid": "expit"}


class Reference:
    def __init__(self, name):
        cases = [case for case in CASES if case["op"] == name]
        self.args, self.values, self.grads = (
            np.array([case[key] for case in cases], dtype=object).astype(float)
            for key in ("args", "value", "grads")
        )
        self.signed = np.array([case["kind"] == "edge" for case in cases]) & (self.values == 0)

    def check_values(self, values):
        values = np.array(values, dtype=float)
        assert_allclose(values, self.values, rtol=1e-12, atol=0)
        assert list(np.signbit(values[self.signed])) == list(np.signbit(self.values[self.signed]))

    def check_backward(self, function, variables=None):
        """Only the arguments at `variables` are Values; the rest stay numbers."""
        variables = variables or range(self.args.shape[1])
        values, grads = [], []
        for row in self.args.tolist():
            args = [Value(x) if i in variables else x for i, x in enumerate(row)]
            out = function(*args)
            out.backward()
            assert type(out.data) is float
            values.append(out.data)
            grads.append([args[i].grad for i in variables])
        self.check_values(values)
        assert_allclose(grads, self.grads[:, list(variables)], rtol=1e-12, atol=0)


def test_the_reference_covers_every_op():
    assert sorted(BUILT_IN) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_value_and_grad(name, run):
    reference = Reference(name)
    values, grads = run(ag.value_and_grad(lambda x: getattr(ag, name)(*x)), reference.args)
    reference.check_values(values)
    assert_allclose(grads, reference.grads, rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", NAMES)
def test_gradients_that_can_be_differentiated_again(name):
    reference = Reference(name)
    gradient = ag.grad(lambda x: getattr(ag, name)(*x))
    grads = [[g.data for g in gradient(list(map(Value, row)))] for row in reference.args]
    assert_allclose(grads, reference.grads, rtol=1e-12, atol=0)


@pytest.mark.parametrize("name", NAMES)
def test_function_of_values(name):
    op = getattr(ag, name)
    Reference(name).check_backward(op)
    assert op(*[Value(0.5)] * BUILT_IN[name].arity).op == name


@pytest.mark.parametrize("name", UNARY)
def test_method(name):
    Reference(name).check_backward(operator.methodcaller(name))


def test_unary_operators():
    Reference("neg").check_backward(operator.neg)
    Reference("abs").check_backward(abs)


@pytest.mark.parametrize("variables", [(0, 1), (0,), (1,)])
@pytest.mark.parametrize("name", OPERATORS)
def test_operator_with_a_number_on_either_side(name, variables):
    Reference(name).check_backward(OPERATORS[name], variables)


@pytest.mark.parametrize("variable", [0, 1])
@pytest.mark.parametrize("name", [name for name in NAMES if BUILT_IN[name].arity == 2])
def test_numpy_scalar_on_either_side(name, variable):
    def function(*args):
        args = [x if isinstance(x, Value) else np.float64(x) for x in args]
        return OPERATORS.get(name, getattr(ag, name))(*args)

    Reference(name).check_backward(function, (variable,))


@pytest.mark.parametrize("name", IN_NUMPY)
def test_numpy_function_of_values(name):
    Reference(name).check_backward(getattr(np, UFUNCS.get(name, name)))


@pytest.mark.parametrize("name", IN_SCIPY)
def test_scipy_function_of_values(name):
    Reference(name).check_backward(getattr(scipy.special, IN_SCIPY[name]))


OTHERS_IN_MATH = [
    "copysign",
    "fmod",
    "gamma",
    "radians",
    "degrees",
    "exp2",
    "cbrt",
    "ceil",
    "round",
]
IN_MATH = vars(math) | {"round": round}


@pytest.mark.parametrize("name", [name for name in NAMES + OTHERS_IN_MATH if name in IN_MATH])
def test_maths_function_compiles_for_any_number(name):
    """With no op for it, each number would be a path of its own, and 64 of them a warning."""
    function, rng = IN_MATH[name], np.random.default_rng(0)
    arity = 2 if name in ("atan2", "hypot", "pow", "copysign", "fmod") else 1
    rows = rng.uniform(0.1, 0.9, (100, arity)) + (name == "acosh")
    rows = rows * 300 - 100 if name in ("floor", "ceil", "round") else rows
    program = ag.compile(lambda x: function(*x), rows[0])
    assert_allclose(program.map(rows), [function(*row) for row in rows], rtol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_plain_numbers_and_float_arrays(name):
    reference, op = Reference(name), getattr(ag, name)
    for rows in (reference.args.tolist(), reference.args):
        values = [op(*row) for row in rows]
        assert set(map(type, values)) == {float}
        reference.check_values(values)
    assert op(*reference.args.T).dtype == np.float64
    reference.check_values(op(*reference.args.T))


@pytest.mark.parametrize(
    ("module", "name"),
    # On a plain object array, NumPy's own loops only pick an item, give ints, or are missing.
    [(ag, name) for name in NAMES]
    + [(np, name) for name in IN_NUMPY if name not in ("maximum", "minimum", "floor", "logaddexp")],
)
def test_object_arrays(module, name):
    reference = Reference(name)
    args = np.frompyfunc(Value, 1, 1)(reference.args.astype(object))
    with np.errstate(all="ignore"):
        outs = getattr(module, UFUNCS.get(name, name) if module is np else name)(*args.T)
        np.sum(outs).backward()
    reference.check_values([out.data for out in outs])
    assert_allclose([[x.grad for x in row] for row in args], reference.grads, rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    "three",
    [3, np.uint8(3), np.int64(3), np.float32(3), np.array(3), Fraction(3), Decimal(3)],
    ids=repr,
)
@pytest.mark.parametrize("function", OPERATORS.values())
def test_any_real_number_is_a_float64(function, three):
    for out, expected in [
        (function(Value(0.1), three), function(0.1, 3.0)),
        (function(three, Value(0.1)), function(3.0, 0.1)),
        (function(Value(three), Value(0.1)), function(3.0, 0.1)),
    ]:
        assert type(out.data) is float
        assert out.data == expected


def test_an_int_beyond_the_float_range_is_infinite():
    assert (Value(1) * 10**400).data == np.inf
    assert Value(-(10**400)).data == -np.inf


@pytest.mark.parametrize("bad", ["1", None, 1j, np.complex128(1), {}, object()], ids=type)
def test_anything_else_is_a_type_error(bad):
    x = Value(2.0)
    attempts = [Value, ag.exp, lambda b: ag.maximum(x, b), lambda b: x < b, x.backward]
    for function in OPERATORS.values():
        attempts += [lambda b, f=function: f(x, b), lambda b, f=function: f(b, x)]
    for attempt in attempts:
        with pytest.raises(TypeError):
            attempt(bad)


def test_wrong_number_of_arguments():
    with pytest.raises(TypeError, match=r"atan2 takes 2 argument\(s\), got 1"):
        ag.atan2(Value(1.0))


def test_a_zero_exponent_is_flat_for_any_base(run):
    bases = [0.0, -0.0, 5e-324, 1.0, -3.0, np.inf, np.nan]
    values, grads = run(ag.value_and_grad(lambda x: x[0] ** x[1]), [[a, 0.0] for a in bases])
    assert list(values) == [1.0] * len(bases)
    assert list(grads[:, 0]) == [0.0] * len(bases)


EDGES = [0.0, -0.0, 0.1, 1.0, -1.0, 3.0, -2.5, 6e17, 5e-324, 1e308, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("name", sorted(set(TWINS) & {*IN_NUMPY, *IN_SCIPY}))
def test_edges_are_numpys(name, run):
    op, theirs = BUILT_IN[name], UFUNCS.get(name, name)
    theirs = getattr(np, theirs, None) or getattr(scipy.special, IN_SCIPY[name])
    rows = np.array(list(itertools.product(EDGES[:: op.arity // 3 + 1], repeat=op.arity)))
    if name == "lgamma":  # SciPy's is inf at 5e-324 and -inf at -inf, unlike C's
        rows = rows[(rows[:, 0] != 5e-324) & (rows[:, 0] != -np.inf)]
    with np.errstate(all="ignore"):
        expected = theirs(*rows.T)
    found = run(lambda x: op(*x), rows)
    assert_allclose(found, expected, rtol=1e-13)
    if name in ("mod", "floordiv", "floor"):
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("function", [operator.mod, operator.floordiv, divmod])
def test_whole_division_of_plain_numbers_compiles(function, kind):
    program = ag.compile(function, kind(1), kind(1))
    pairs = np.random.default_rng(0).uniform(-300, 300, (100, 2)).tolist()
    for a, b in [*pairs, *[(2**60, 7), (1, 0.1)] * (kind is float)]:
        assert np.array_equal(
            program(kind(a), kind(b)), np.array(function(kind(a), kind(b)), float)
        )
    with pytest.warns(ag.EagerWarning, match="past 2"):
        assert ag.compile(lambda a: a % 7, 1.0)(2**60 + 1) == 2
    with pytest.raises(ZeroDivisionError):
        ag.compile(lambda a, b: math.sqrt(a % b), kind(1), kind(1))(kind(1), kind(0))


def test_each_op_says_what_it_is():
    docs = [op.__doc__ for op in BUILT_IN.values()]
    assert len({doc.replace(op.name, "") for doc, op in zip(docs, BUILT_IN.values())}) == len(docs)
    assert all(doc.endswith(".") and doc != Op.__doc__ for doc in docs)
