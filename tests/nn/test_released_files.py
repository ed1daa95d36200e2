"""Checkpoints and pickles that release 0.1.0 wrote open whole, and training goes on from them."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nn

FOLDER = Path(__file__).with_name("released")
RECIPE = runpy.run_path(str(FOLDER / "make.py"))
EXPECTED = dict(np.load(FOLDER / "expected.npz"))


def check(name, model, optimizer):
    assert_allclose(nn.predict(model, RECIPE["X"]), EXPECTED[f"{name} as stored"], rtol=1e-12)
    assert optimizer.steps == 3
    assert_allclose(RECIPE["train"](model, optimizer), EXPECTED[f"{name} resumed"], rtol=1e-11)


@pytest.mark.parametrize("name", ["mlp", "network"])
def test_a_version_1_checkpoint(name):
    model, optimizer = RECIPE["build"]()[name]
    nn.load(model, FOLDER / f"{name}.npz", optimizer)
    check(name, model, optimizer)


def test_a_version_1_checkpoint_names_the_weights_that_it_left_out():
    recipe = runpy.run_path(str(FOLDER / "make_partial.py"))
    model = recipe["Partial"](-1.0)
    optimizer = nn.SGD(model.parameters())
    optimizer.state["velocity"][:] = 9
    with pytest.warns(UserWarning, match=r"left out 2 .*: box\.skipped, one with no path"):
        nn.load(model, FOLDER / "partial.npz", optimizer)
    velocity = dict(zip(optimizer.parameters, optimizer.state["velocity"]))
    found = {p.label: (p.data, velocity[p]) for p in model.parameters()}
    assert found == {"z": (1, 10), "a": (2, 20), "b": (3, 30), "skipped": (-4, 0), "set": (-5, 0)}


@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("name", ["mlp", "network"])
def test_a_pickle(name, protocol):
    model, optimizer = pickle.loads((FOLDER / f"{name}.{protocol}.pickle").read_bytes())
    fresh = RECIPE["build"]()[name][0]
    assert [p.grad for p in model.parameters()] == EXPECTED[f"{name} grads"].tolist()
    assert [p.label for p in model.parameters()] == [p.label for p in fresh.parameters()]
    assert repr(model) == repr(fresh)
    check(name, model, optimizer)
    optimizer.zero_grad()
    model([1.0, 2.0]).backward()
    before = nn.predict(model, RECIPE["X"])
    optimizer.step()
    assert not np.allclose(nn.predict(model, RECIPE["X"]), before, rtol=1e-6)
