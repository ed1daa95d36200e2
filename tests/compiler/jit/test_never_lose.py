"""Where native code cannot win, `jit` steps aside. `benchmarks/never_lose.py` has the times."""

import warnings

import numpy as np
import pytest

import autograd as ag
from autograd import Value


def test_a_tiny_function_is_left_to_python_for_good():
    w = Value(2.0)
    f = ag.jit(lambda x: w * x)
    with pytest.warns(ag.EagerWarning, match="to any gain") as caught:
        assert [f(float(i)).data for i in range(1000)] == list(range(0, 2000, 2))
    native = f.stats().native
    assert len(caught) == 1 and caught[0].filename == __file__ and 0 < native < 1000
    assert f(1.0).op == "mul" and f.stats()[:2] == (native, 1001 - native)


def test_ever_new_lengths_are_not_traced_for_ever(python_runs):
    w = Value(2.0)
    f = ag.jit(lambda xs: w * sum(xs))
    with pytest.warns(ag.EagerWarning, match="unlike each other"):
        assert all(f([1.0] * n).data == 2 * n for n in range(1, 1000))
    assert python_runs.count(0) < 30


def test_a_function_that_gains_is_traced_for_each_of_its_lengths():
    weights = [Value(0.1 * i) for i in range(50)]
    f = ag.jit(lambda xs: sum(sum(w * x for w in weights).tanh() for x in xs))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for i in range(2000):
            f([0.01] * (5 + i % 20))
    assert f.stats().native > 1900


def test_a_look_up_has_only_its_rows_as_parents():
    table = [[Value(1.0) for _ in range(16)] for _ in range(500)]
    f = ag.jit(lambda a, b: sum(p * q for p, q in zip(table[a], table[b])))
    for a, b in (1, 2), (3, 4), (499, 7):
        assert set(f(a, b).parents) == {*table[a], *table[b]}
    assert f.stats().native == 2


def test_a_change_to_a_large_array_needs_no_new_trace():
    X, w = np.zeros((100_000, 4)), Value(2.0)
    f = ag.jit(lambda i: w * X[i].sum())
    for i in range(20):
        X[i] = i
        assert f(i).data == 8 * i
    assert f.stats().native == 19
