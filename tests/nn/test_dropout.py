"""Dropout, against a NumPy network that has a SplitMix64 of its own."""

import copy
import math
import pickle
import random
import time
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd.compiler import Policy

rng = np.random.default_rng(0)
X, y = rng.normal(size=(45, 3)), rng.normal(size=45)


class Net(nn.Module):
    def __init__(self, width=10, p=0.3, seed=7):
        self.hidden = nn.Layer(3, width, init="he", seed=0)
        self.drop = nn.Dropout(p, seed=seed)
        self.out = nn.Layer(width, 1, activation="linear", init="xavier", seed=1)

    def __call__(self, x):
        return self.out(self.drop(self.hidden(x)))


def weights(model):
    return [p.data for p in model.parameters()]


def fit(model, X=X, y=y, kind=nn.SGD, **options):
    defaults = {"loss": nn.mse, "batch_size": 11, "shuffle": False, "progress": False}
    defaults["optimizer"] = kind(model.parameters(), 0.02)
    return nn.fit(model, X, y, **defaults | options)


def by_hand(model, X=X, y=y, epochs=1, batch_size=11):
    optimizer = nn.SGD(model.parameters(), 0.02)
    for start in [*range(0, len(X), batch_size)] * epochs:
        rows = slice(start, start + batch_size)
        losses = [nn.mse(model([*map(ag.Value, x)]), t) for x, t in zip(X[rows], y[rows])]
        optimizer.zero_grad()
        (sum(losses) / len(losses)).backward()
        optimizer.step()


def splitmix64(first, count):
    z = np.arange(first, first + count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)
    return z ^ z >> np.uint64(31)


@pytest.mark.parametrize(("rows", "width", "batch_size"), [(45, 10, 11), (9000, 64, 4000)])
def test_a_dropout_network_under_fit_equals_numpy(rows, width, batch_size, cpu):
    assert splitmix64(1, 1)[0] == 0xE220A8397B1DCDAF  # the published first output
    X, y, model = rng.normal(size=(rows, 3)), rng.normal(size=(rows, 1)), Net(width)
    W, b, V, c = model.state_dict().values()
    draws = splitmix64(random.Random(7).getrandbits(64) % 2**51, 2 * rows * width) / 2.0**64
    masks, steps, losses = (draws.reshape(2, rows, width) >= 0.3) / 0.7, 0, []
    for epoch_masks in masks:
        order, total = np.random.default_rng([0, steps]).permutation(rows), 0
        for start in range(0, rows, batch_size):
            batch, mask = (each[start : start + batch_size] for each in (order, epoch_masks))
            hidden = np.maximum(X[batch] @ W.T + b, 0) * mask
            error = hidden @ V.T + c - y[batch]
            slope = 2 * error / len(batch)
            delta = slope @ V * mask * (hidden > 0)
            W, b = W - 0.02 * delta.T @ X[batch], b - 0.02 * delta.sum(0)
            V, c = V - 0.02 * slope.T @ hidden, c - 0.02 * slope.sum(0)
            total, steps = total + (error**2).sum(), steps + 1
        losses.append(total / rows)
    history = fit(model, X, y, epochs=2, batch_size=batch_size, shuffle=True, validation=(X, y))
    assert_allclose(history.loss, losses, rtol=1e-12)
    assert_allclose(model.state_dict()["hidden.weight"], W, atol=1e-13)
    undropped = np.maximum(X @ W.T + b, 0) @ V.T + c
    assert_allclose(nn.predict(model, X), undropped, atol=1e-12)
    assert history.val_loss[-1] == pytest.approx(np.mean((undropped - y) ** 2), rel=1e-12)


class Twice(Net):
    """One Dropout used twice, a second on the inputs, and a method that a float lacks."""

    def __init__(self):
        super().__init__()
        self.first = nn.Dropout(0.2, seed=1)

    def __call__(self, x):
        x = self.first(x)
        return self.drop(self.out(self.drop(self.hidden([x[0].tanh(), x[1], x[2]]))))


class Halving(Net):
    """Its path depends on the mask."""

    def __call__(self, x):
        total = super().__call__(x)
        while abs(total.data) > 0.2:
            total = total / 2
        return total


class OwnStep(nn.SGD):
    def step(self):
        super().step()


@pytest.mark.parametrize("kind", [Net, Twice, Halving])
@pytest.mark.parametrize("way", ["fit", "train_step", "own optimiser", "in pieces", "in Python"])
def test_every_way_to_train_draws_the_masks_of_a_plain_loop(kind, way, monkeypatch):
    model, twin, data = kind(), kind(), {}
    if way == "train_step":
        step = nn.train_step(model, nn.mse, nn.SGD(model.parameters(), 0.02))
        for start in [*range(0, 45, 11)] * 2:
            step(X[start : start + 11], y[start : start + 11])
    elif way == "in Python":
        with pytest.warns(nn.EagerWarning, match="clock"):
            fit(model, epochs=2, loss=lambda out, t: nn.mse(out, t) + 0 * time.time())
    elif way == "in pieces":
        monkeypatch.setattr(Policy, "work_per_call", 1)
        data = {"X": np.tile(X, (2, 1)), "y": np.tile(y, 2), "batch_size": 90}
        fit(model, epochs=2, **data)
    else:
        fit(model, epochs=2, kind=nn.SGD if way == "fit" else OwnStep)
    by_hand(twin, epochs=2, **data)
    assert_allclose(weights(model), weights(twin), atol=1e-13)


@pytest.mark.parametrize("batch_size", [1, 11])
def test_a_dropout_that_only_some_rows_use_runs_in_python(batch_size):
    class Sometimes(Net):
        def __call__(self, x):
            hidden = self.hidden(x)
            return self.out(self.drop(hidden) if x[0] > -2 else hidden)

    model, twin = Sometimes(), Sometimes()
    step = nn.train_step(model, nn.mse, nn.SGD(model.parameters(), 0.02))
    with pytest.warns(nn.EagerWarning, match="some rows use more"):
        for start in range(0, 45, batch_size):
            step(X[start : start + batch_size], y[start : start + batch_size])
    by_hand(twin, batch_size=batch_size)
    assert_allclose(weights(model), weights(twin), atol=1e-13)


def test_masks_are_independent_and_keep_the_mean():
    drop = nn.Dropout(0.25, seed=0)
    masks = np.array([drop(np.ones(20)) for _ in range(1000)])
    assert set(masks.flat) == {0, 1 / 0.75} and masks.dtype == float
    assert abs(masks.mean() - 1) < 4 / math.sqrt(3 * masks.size)
    pairs = np.corrcoef(np.hstack([masks[1:], masks[:-1]]).T) - np.eye(40)
    assert abs(pairs).max() < 4.5 / math.sqrt(1000)


def test_it_returns_what_it_was_given():
    drop, x = nn.Dropout(1), ag.Value(2.0)
    assert drop(3.0) == 0 and drop([[1, 2], [3, 4]]) == [[0, 0], [0, 0]] and drop((1,)) == (0,)
    assert drop(x).data == 0 and drop(np.array([[x, x]])).shape == (1, 2)
    assert drop(iter([1, 2])) == [0, 0]
    assert nn.Dropout(0)(x) is x and drop.eval()(x) is x
    for p in (-0.1, 1.5, math.nan):
        with pytest.raises(ValueError, match="from 0 to 1"):
            nn.Dropout(p)


def test_seeds():
    def mask(seed):
        return nn.Dropout(seed=seed)([1.0] * 64)

    assert mask(1) == mask(1) != mask(2)
    assert mask(None) != mask(None)
    assert len({(random.seed(0), *mask(None)) for _ in range(2)}) == 1


def test_fit_and_predict_set_the_mode_and_leave_the_models_own_alone():
    model, twin = Net().eval(), Net()
    assert [model(X[0]).data] == nn.predict(twin, X[:1])[0].tolist()
    fit(model), fit(twin)
    assert weights(model) == weights(twin)
    assert (model.training, model.drop.training, twin.drop.training) == (False, False, True)
    assert model.train() is model and model.drop.training
    with pytest.raises(TypeError, match=r"nn\.fit"):
        model.train(X)


def test_a_module_of_the_users_can_read_the_mode():
    class Doubling(nn.Module):
        def __init__(self):
            self.w = nn.Parameter(1.0)

        def __call__(self, x):
            return self.w * (2 if self.training else 1)

    model = Doubling()
    step = nn.train_step(model, lambda out: out, nn.SGD(model.parameters(), 0.0))
    program = ag.compile(model, 0.0)

    def results():
        return step(X), nn.predict(model, X)[0, 0], program(0.0)

    assert [results() for _ in range(6)] == [(2, 1, 2)] * 6
    model.eval()
    assert results() == (2, 1, 1)
    with pytest.warns(nn.EagerWarning):  # a Program that Python calls from within fit
        inside = nn.train_step(
            lambda x: model.w * program(0.0) + 0 * time.time(), abs, step.optimizer
        )(X)
    assert inside == 2
    model.training = False
    assert results() == (1, 1, 1)
    model.train()
    assert results() == (2, 1, 2)


def test_p_may_change_between_steps():
    model, twin = Net(), Net()
    fit(model, epochs=2, callback=lambda *_: setattr(model.drop, "p", 0.6))
    by_hand(twin)
    twin.drop.p = 0.6
    by_hand(twin)
    assert_allclose(weights(model), weights(twin), atol=1e-13)


def test_compile_never_reuses_a_mask():
    model, twin = Net(), Net()
    with pytest.raises(ag.TraceError, match=r"Dropout that is on.*eval"):
        ag.compile(Net(), X[0])
    with pytest.raises(ag.TraceError, match="makes a Dropout"):
        ag.compile(lambda x: nn.Dropout(seed=0)(x), X[0])
    program = ag.compile(model.eval(), X[0])
    assert_allclose(program.map(X), nn.predict(model, X)[:, 0])
    model.train()
    with pytest.warns(nn.EagerWarning, match="Dropout"):
        outputs = [program(X[0]) for _ in range(5)] + program.map(X[:5]).tolist()
    assert outputs == [twin(X[0]).data for _ in range(5)] + [twin(x).data for x in X[:5]]


def test_jit_never_reuses_a_mask():
    model, twin = Net(), Net()
    jitted = ag.jit(lambda x: model(x))
    model.eval()
    assert len({jitted(X[0]).data for _ in range(5)}) == 1
    model.train()
    outputs = [jitted(X[0]).data for _ in range(5)]
    assert outputs == pytest.approx([twin(X[0]).data for _ in range(5)], rel=1e-13)


def test_fit_compiles_a_dropout_inside_a_jitted_function():
    class Jitted(Net):
        @ag.jit
        def __call__(self, x):
            return super().__call__(x)

    model, twin = Jitted(), Net()
    fit(model), by_hand(twin)
    assert_allclose(weights(model), weights(twin), atol=1e-13)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    model, loaded = Net(), Net(seed=None)
    optimizer, other = nn.Adam(model.parameters()), nn.Adam(loaded.parameters())
    fit(model, optimizer=optimizer)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        nn.save(model, tmp_path / "run.npz", optimizer)
    nn.load(loaded, tmp_path / "run.npz", other)
    pair = model, optimizer
    runs = [pair, (loaded, other), copy.deepcopy(pair), pickle.loads(pickle.dumps(pair))]
    for each, its_optimizer in runs:
        fit(each, optimizer=its_optimizer, shuffle=True)
    assert [weights(each) for each, _ in runs] == [weights(model)] * 4


def test_it_can_go_between_the_layers_of_an_mlp():
    model, twin = (nn.MLP(3, [6, 1], seed=0) for _ in range(2))
    for each in model, twin:
        each.layers.insert(1, nn.Dropout(seed=0))
    fit(model)
    by_hand(twin)
    assert_allclose(weights(model), weights(twin), atol=1e-13)
    assert "<svg" in ag.draw(model).svg
