"""The vector functions against the C library's, over the whole range of floats."""

import ctypes
import math

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.codegen.instructions import lower
from autograd.compiler.codegen.vector_math import LOW_LATENCY
from autograd.compiler.runtime.ir import DOUBLE, Function
from autograd.compiler.runtime.llvm import Code, current_target

rng = np.random.default_rng(0)
SIZES = np.concatenate(
    [
        2.0 ** rng.uniform(-1074, 1023.9, 3000),
        2.0 ** rng.uniform(-12, 21, 6000),
        rng.uniform(700, 750, 500),
        1 + rng.normal(size=500) * 10.0 ** rng.uniform(-16, -1, 500),
        rng.integers(1, 600_000, 2000) * (math.pi / 2),
        [0.0, 5e-324, 1.0, 709.782712893384, 1.7976931348623157e308, math.inf, math.nan],
    ]
)
POINTS = np.concatenate([np.sort(SIZES), -np.sort(SIZES)])


@pytest.mark.parametrize(
    "name", ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "tan", "erf"]
)
def test_within_four_ulps_of_the_c_library(name, cpu):
    function = getattr(ag, name)
    assert_close(ag.compile(function, 1.0).map(POINTS), function(POINTS), POINTS)


@pytest.mark.parametrize("name", sorted(LOW_LATENCY))
def test_so_is_the_formula_for_a_single_number(name, cpu):
    fn = Function("formula", [DOUBLE], DOUBLE)
    fn.ret(lower(name, fn.parameters, current_target(), is_on_critical_path=True))
    code = Code(current_target(), [fn])
    formula = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(code.addresses["formula"])
    points = np.concatenate([POINTS, np.linspace(-4, 4, 2001), np.arange(-4, 5) * (math.pi / 2)])
    assert_close(np.array(list(map(formula, points))), getattr(ag, name)(points), points)


def assert_close(found, expected, points):
    finite = np.isfinite(expected) & (np.abs(expected) < 1.7e308)
    np.testing.assert_allclose(found[~finite], expected[~finite], rtol=1e-15)
    ulps = np.abs(found[finite] - expected[finite]) / np.spacing(np.abs(expected[finite]))
    assert ulps.max() <= 4, points[finite][ulps.argmax()]
    assert (np.signbit(found) == np.signbit(expected))[finite].all()


def test_sine_and_cosine_reach_one_and_never_pass_it(cpu):
    nearby = np.concatenate([[0], np.logspace(-12, -6, 300)])
    for function, crests in (ag.cos, [0, math.pi, -40 * math.pi]), (ag.sin, [math.pi / 2]):
        program, points = ag.compile(function, 1.0), np.add.outer(crests, nearby).ravel()
        for found in program.map(points), np.array(list(map(program, points))):
            assert (abs(found[:: len(nearby)]) == 1).all() and abs(found).max() == 1
