"""Every op against `ops.json`, through each kind of argument."""

import json
import operator
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd import Value
from autograd.operation import BUILT_IN

CASES = json.loads(Path(__file__).with_name("ops.json").read_text())["cases"]
NAMES = sorted({case["op"] for case in CASES})
UNARY = [name for name in NAMES if BUILT_IN[name].arity == 1]
OPERATORS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
}
UFUNCS = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "power",
    "neg": "negative",
    "atan": "arctan",
    "atan2": "arctan2",
}
IN_NUMPY = [name for name in NAMES if hasattr(np, UFUNCS.get(name, name))]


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
    assert op(*[Value(0.5)] * op.arity).op == name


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
@pytest.mark.parametrize("name", sorted(set(NAMES) - set(UNARY)))
def test_numpy_scalar_on_either_side(name, variable):
    def function(*args):
        args = [x if isinstance(x, Value) else np.float64(x) for x in args]
        return OPERATORS.get(name, getattr(ag, name))(*args)

    Reference(name).check_backward(function, (variable,))


@pytest.mark.parametrize("name", IN_NUMPY)
def test_numpy_function_of_values(name):
    Reference(name).check_backward(getattr(np, UFUNCS.get(name, name)))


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
    # NumPy's own maximum and minimum of object arrays only pick an item: no tie is shared.
    [(ag, name) for name in NAMES]
    + [(np, name) for name in IN_NUMPY if name not in ("maximum", "minimum")],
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
