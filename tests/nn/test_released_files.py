"""Checkpoints and pickles that earlier releases wrote open whole, and training goes on."""

import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn


class Release:
    def __init__(self, name):
        self.folder = Path(__file__).with_name(f"released_{name}")
        self.recipe = runpy.run_path(str(self.folder / "make.py"))
        self.expected = dict(np.load(self.folder / "expected.npz"))

    def unpickle(self, name):
        if self is SECOND and np.lib.NumpyVersion(np.__version__) < "1.26.1":
            pytest.skip("NumPy 2 wrote the arrays in this pickle")
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

    def check(self, name, model, optimizer):
        stored, resumed = self.expected[f"{name} as stored"], self.expected[f"{name} resumed"]
        assert_allclose(nn.predict(model, self.recipe["X"]), stored, rtol=1e-12)
        assert optimizer.steps == 3
        assert_allclose(self.recipe["train"](model, optimizer), resumed, rtol=1e-11)


FIRST, SECOND = Release("0_1"), Release("0_2")
every_model = pytest.mark.parametrize(
    ("release", "name"),
    [(each, name) for each in (FIRST, SECOND) for name in each.recipe["build"]()],
)


@every_model
def test_a_checkpoint(release, name):
    model, optimizer = release.recipe["build"]()[name]
    nn.load(model, release.folder / f"{name}.npz", optimizer)
    release.check(name, model, optimizer)


def test_a_version_1_checkpoint_names_the_weights_that_it_left_out():
    recipe = runpy.run_path(str(FIRST.folder / "make_partial.py"))
    model = recipe["Partial"](-1.0)
    optimizer = nn.SGD(model.parameters())
    optimizer.state["velocity"][:] = 9
    with pytest.warns(UserWarning, match=r"left out 2 .*: box\.skipped, one with no path"):
        nn.load(model, FIRST.folder / "partial.npz", optimizer)
    velocity = dict(zip(optimizer.parameters, optimizer.state["velocity"]))
    found = {p.label: (p.data, velocity[p]) for p in model.parameters()}
    assert found == {"z": (1, 10), "a": (2, 20), "b": (3, 30), "skipped": (-4, 0), "set": (-5, 0)}


@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
@pytest.mark.parametrize("protocol", [2, 5])
@every_model
def test_a_pickle(release, name, protocol):
    model, optimizer = release.unpickle(f"{name}.{protocol}")
    fresh = release.recipe["build"]()[name][0]
    assert [p.grad for p in model.parameters()] == release.expected[f"{name} grads"].tolist()
    assert [p.label for p in model.parameters()] == [p.label for p in fresh.parameters()]
    assert repr(model) == repr(fresh)
    release.check(name, model, optimizer)
    optimizer.zero_grad()
    model([1.0, 2.0]).backward()
    before = nn.predict(model, release.recipe["X"])
    optimizer.step()
    assert not np.allclose(nn.predict(model, release.recipe["X"]), before, rtol=1e-6)


def test_values_and_whatever_else_a_model_may_hold():
    value, parameter, history, dropout, functions = SECOND.unpickle("objects")
    assert (type(value), value.data, value.grad) == (ag.Value, 1.5, -2.0)
    assert (value.label, value.note) == ("v", "kept")
    assert (type(parameter), parameter.data, parameter.grad) == (ag.Parameter, -2.0, 1.5)
    assert parameter.label == "p"
    assert history.loss == pytest.approx(SECOND.recipe["loose_objects"]()[2].loss)
    assert dropout([1.0] * 8) == SECOND.expected["dropout"].tolist()
    tanh, logsumexp, det, slope_of_sin, jitted_cos, mse = functions
    assert (tanh, logsumexp, det, mse) == (ag.tanh, ag.logsumexp, ag.linalg.det, nn.mse)
    assert slope_of_sin(1.0) == jitted_cos(1.0) == math.cos(1.0)
