"""When compiled code is used, when it is made again, and when Python runs instead."""

import gc
import math
import sys
import tracemalloc
import weakref

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.trace import recorder


def test_a_layer_of_conditionals_is_one_path(python_runs):
    def leaky(x):
        return [h if h > 0 else 0.1 * h for h in x]

    X = np.random.default_rng(0).normal(size=(500, 40))
    program = ag.compile(leaky, np.zeros(40))
    np.testing.assert_allclose(program.map(X), np.where(X > 0, X, 0.1 * X))
    assert python_runs.count(0) == 2  # one for the example, and one for the rows


def test_too_many_paths_give_the_right_result_and_one_warning(python_runs):
    def positive_part(x):
        kept = []
        for h in x:
            if h > 0:
                kept.append(h)
        return sum(kept)

    X = np.random.default_rng(0).normal(size=(1000, 12))
    program = ag.compile(positive_part, np.zeros(12))
    with pytest.warns(ag.EagerWarning, match=r"(?s)64 paths.*where.*if h > 0:") as warned:
        for found in program.map(X), [program(row) for row in X], program.map(X):
            np.testing.assert_allclose(found, np.maximum(X, 0).sum(axis=1))
    assert len(warned) == 1 and python_runs.count(0) < 200


def test_a_constant_that_always_changes_is_seldom_recorded_and_leaves_little(python_runs):
    def f(x):
        return rate * ag.sin(x)

    def codes():
        gc.collect()
        return sum(type(item) is Code for item in gc.get_objects())

    rate = 0.5
    program = ag.compile(f, 1.0)
    program(1.0)
    before = codes()
    with pytest.warns(ag.EagerWarning, match=r"(?s)as an argument.*rate \* ag.sin") as warned:
        for rate in range(3000):
            assert program(1.0) == pytest.approx(rate * math.sin(1))
    assert len(warned) == 1 and python_runs.count(0) < 30 and codes() <= before + 4


def test_a_change_on_a_line_that_never_runs_is_soon_ignored(python_runs):
    def f(x):
        if x > 100:
            raise ValueError(f"too large at step {step}")
        return 2 * x

    step = 0
    program = ag.compile(f, 1.0)
    for step in range(50):
        assert program(step) == 2 * step
    assert len(python_runs) < 12
    with pytest.raises(ValueError, match="step 49"):
        program(101)


def test_a_path_found_later_is_watched_too():
    def f(x):
        if x is None:
            print(x)
        if x > 0:
            return math.fsum([low])
        return math.fsum([high])

    low, high = 1.0, 2.0
    program = ag.compile(f, 1.0)
    assert [program(x) for x in [1] * 9 + [-1] * 9] == [1] * 9 + [2] * 9
    high = 3.0
    assert program(-1) == 3
    low = 4.0
    assert program(1) == 4


def test_a_flag_that_flips_keeps_the_code_of_both_settings(python_runs):
    is_training = True
    program = ag.compile(lambda x: x / 2 if is_training else x, 1.0)
    for turn in range(40):
        if turn == 2:
            python_runs.clear()
        is_training = not is_training
        assert program(4.0) == (2 if is_training else 4)
    assert not python_runs


def test_attributes_that_are_not_read_cost_nothing(python_runs):
    class Model(nn.Module):
        def __init__(self):
            self.w, self.data, self.steps = ag.Parameter(2.0), np.zeros(50_000_000), 0

        def __call__(self, x):
            return self.w * x * getattr(self, "scale", 1) * hasattr(self, "w")

    model = Model()
    tracemalloc.start()
    try:
        program = ag.compile(model, 1.0)
        python_runs.clear()
        for model.steps in range(20):
            assert program(3.0) == 6
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < model.data.nbytes / 20 and not python_runs


def test_a_module_of_an_installed_package_is_followed(tmp_path, monkeypatch, python_runs):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "installed_models.py").write_text(
        """import nn, time
rate = 2.0
class Model(nn.Module):
    def __call__(self, x):
        global rate
        if x is None:
            return time.time()
        if x < 0:
            rate += 1
        return rate * x"""
    )
    monkeypatch.syspath_prepend(folder)
    import installed_models

    del sys.modules["installed_models"]
    program = ag.compile(installed_models.Model(), 1.0)
    assert program(1.0) == 2
    python_runs.clear()
    assert program(1.0) == 2 and not python_runs
    installed_models.rate = 3.0
    assert program(1.0) == 3
    with pytest.warns(ag.EagerWarning, match="assigns"):
        assert [program(-1.0) for _ in range(9)] == list(range(-4, -13, -1))


def test_a_list_is_not_an_array():
    program = ag.compile(lambda p: np.sum(np.square(2 * p)), [0, 0])
    for _ in range(2):
        assert program([1.0, 2.0]) == 10 and program(np.array([1.0, 2.0])) == 20


@pytest.mark.parametrize(
    "f",
    [
        lambda x: 0.0 if x != x else x,
        lambda x: 0.0 if math.isnan(x) else x,
        lambda x: 0.0 if np.isnan(x) else x,
        lambda x: 7.0 if isinstance(x, int) else 1.0,
        lambda x: 7.0 if type(x) is int else 1.0,
        lambda x: 7.0 if isinstance(x, ag.Value) else 1.0,
        lambda x: 7.0 if hasattr(x, "bit_length") else 1.0,
    ],
)
def test_code_that_tells_numbers_apart_sees_each_as_it_is(f):
    program, inputs = ag.compile(f, 1.0), [1.5, math.nan, 2, 2.0] * 3
    assert list(map(program, inputs)) == list(map(f, inputs))


def test_a_library_that_is_not_known_runs_in_python():
    import pandas as pd

    program = ag.compile(lambda x: 0.0 if pd.isna(x) else x, 1.0)
    with pytest.warns(ag.EagerWarning, match="isna"):
        assert program.map([1.0, math.nan, 2.0]).tolist() == [1, 0, 2]


def test_wrapping_a_value_again_is_as_eager():
    slope = ag.grad(lambda x: ag.Value(x) ** 2 + x)
    for call in lambda: slope(3.0), lambda: ag.compile(slope, 1.0)(3.0):
        with pytest.raises(TypeError, match="got Value"):
            call()


@pytest.mark.filterwarnings("error")
def test_numpy_on_the_arguments_compiles_without_a_warning(python_runs):
    relu = ag.compile(lambda x: ag.where(x > 0, x, 0), np.zeros(3))
    norm = ag.compile(lambda x: np.sum(np.abs(x)), np.ones(3))
    product = ag.compile(lambda a, b: a * b, 0.0, 0.0)
    python_runs.clear()
    assert relu(np.array([-1.0, 2, 3])).tolist() == [0, 2, 3] and norm(np.array([-1.0, 2, 3])) == 6
    assert not python_runs
    assert product.map(*np.broadcast_arrays(np.arange(3.0), 2.0)).tolist() == [0, 2, 4]
    assert product.map(*np.broadcast_arrays([3.0], 2.0)).tolist() == [6]


def test_examples_that_would_fail_a_check_still_compile():
    program = ag.compile(nn.cross_entropy, np.zeros(2), np.zeros(2))
    assert program(np.zeros(2), np.array([0.5, 0.5])) == pytest.approx(math.log(2))


def test_a_run_stops_as_soon_as_it_passes_the_size_limit(monkeypatch):
    def endless(x):
        while True:
            x = x * 1.5

    monkeypatch.setattr(recorder, "MAX_OPS", 1000)
    with pytest.raises(ag.TraceError, match="size limit"):
        ag.compile(endless, 1.0)


def test_recording_patches_no_class_and_leaves_no_hook():
    def members():
        return [dict(vars(cls)) for cls in (*ag.Parameter.__mro__, nn.Neuron)]

    def f(x):
        assert members() == before
        return x * ag.Value(2.0)

    before, hooks = members(), (sys.gettrace(), sys.getprofile(), gc.isenabled())
    assert ag.compile(f, 1.0)(3.0) == 6
    assert hooks == (sys.gettrace(), sys.getprofile(), gc.isenabled())


def test_a_patch_to_value_is_noticed(monkeypatch):
    w = ag.Value(-2.0)
    program = ag.compile(lambda x: (w * x).relu(), 1.0)
    assert [program(1.0) for _ in range(9)] == [0] * 9
    monkeypatch.setattr(ag.Value, "relu", lambda self: 0.1 * self)
    assert program(1.0) == pytest.approx(-0.2)


def test_a_dropped_program_lets_go_of_what_it_watched():
    class Model:
        rate = 2.0

        def __call__(self, x):
            return self.rate * x

    model = Model()
    program, reference = ag.compile(model, 1.0), weakref.ref(model)
    assert [program(1.0) for _ in range(9)] == [2] * 9
    del model, program
    gc.collect()
    assert reference() is None
