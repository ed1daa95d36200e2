"""Runs a jitted function and its plain twin on the same inputs, and compares all they give."""

import itertools
import re
import textwrap
from unittest import mock

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.tracked import untracked

WEIGHTS = """
w = [Value(0.5), Value(-1.5), ag.Parameter(2.0)]
rows = [[Value(0.1 * i - 0.07 * j) for j in range(12)] for i in range(3)]
"""
INPUTS = list(itertools.product([0.7, -2.5, 0.0, 3.0, -0.25], [1, 0, 2, -1]))


def cases(text):
    """Each case is a comment and the body of `f(x, n)`, which may use the WEIGHTS."""
    found = re.findall(r"^# (.*?)\n(.*?)(?=^# |\Z)", text, re.DOTALL | re.MULTILINE)
    return [
        pytest.param(f"{WEIGHTS}def f(x, n):\n{textwrap.indent(body, '    ')}", id=name)
        for name, body in found
    ]


def outcome(module, function, args):
    """The types in its result, and its numbers and gradients; or the type of its error."""
    weights = [*module.w, *itertools.chain(*module.rows)]
    for weight in weights:
        weight.grad = 0.0
    try:
        result = function(*args)
    except Exception as error:
        return type(error), []
    items = list(result) if isinstance(result, (list, tuple)) else [result]
    values = [y for y in items if isinstance(y, ag.Value)]
    if values:
        sum(k * y for k, y in enumerate(values, 1)).backward()
    places = {id(weight): i for i, weight in enumerate(weights)}
    kinds = [type(result), *[(type(y), places.get(id(y))) for y in items]]
    numbers = [y.data if isinstance(y, ag.Value) else y for y in items]
    return kinds, numbers + [weight.grad for weight in weights]


def traces_to_match_python(source, script, inputs=INPUTS):
    """The number of calls that were not native, once every call has given what Python gives."""
    ours, plain = script(source), script(source)
    jitted, set_outputs, traced = ag.jit(ours.f), Recorder.set_outputs, []

    def noting_outputs(recorder, scalars):
        traced[:] = [y._data if isinstance(y, ag.Value) else untracked(y) for y in scalars]
        set_outputs(recorder, scalars)

    for args in inputs:
        traced.clear()
        with mock.patch.object(Recorder, "set_outputs", noting_outputs):
            found, expected = outcome(ours, jitted, args), outcome(plain, plain.f, args)
        assert found[0] == expected[0], (args, found[0], expected[0])
        np.testing.assert_allclose(found[1], expected[1], 1e-12, 1e-14, err_msg=str(args))
        # The trace's own numbers decide its branches, though native code gives the result.
        results = np.array(traced[: len(found[0]) - 1] if found[1] else [], float)
        np.testing.assert_allclose(results, expected[1][: len(results)], 1e-12, 1e-14)
    return jitted.stats().python
