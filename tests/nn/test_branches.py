"""Models and losses that branch: native for each row, or else right in Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nn
from autograd.compiler import Policy
from autograd.compiler.calls import descent

rng = np.random.default_rng(0)
X, y = rng.normal(size=(96, 3)), 2 * rng.normal(size=96)


def huber(output, target):
    error = output - target
    if abs(error) < 1:
        square = error * error
        loss = square / 2
    else:
        loss = abs(error) - 0.5
    return loss


def square_root(a):
    x = a
    while abs(x * x - a) > 1e-12 * a:
        x = (x + a / x) / 2
    return x


class Branching(nn.Module):
    def __init__(self):
        self.hidden = nn.Layer(3, 12, activation="linear", init="xavier", seed=0)
        self.out = nn.Layer(12, 1, activation="linear", init="xavier", seed=1)
        self.slope = 0.1

    def leaky(self, hs):
        return [h if h > 0 else self.slope * h for h in hs]

    def __call__(self, x):
        return square_root(2 + self.out(self.leaky(self.hidden(x))) ** 2)


class ManyPaths(Branching):
    def leaky(self, hs):
        outputs = []
        for h in hs:
            if h > 0:
                outputs.append(h)
                continue  # With an `else` in its place, one path would serve.
            outputs.append(self.slope * h)
        return outputs


def in_numpy(model, slopes, batch_size):
    """The hidden weights after a step for each slope, and then the outputs."""
    W, b, V, c = model.state_dict().values()
    for i, slope in enumerate([*slopes, slopes[-1]]):
        rows = np.arange(batch_size) + i * batch_size % 96 if i < len(slopes) else slice(None)
        gate = np.where(X[rows] @ W.T + b > 0, 1, slope)
        hidden = (X[rows] @ W.T + b) * gate
        z = hidden @ V.T + c
        outputs = np.sqrt(2 + z * z)
        if i < len(slopes):
            step = 0.05 * np.clip(outputs - y[rows, None], -1, 1) * z / outputs / batch_size
            delta = step @ V * gate
            W, b = W - delta.T @ X[rows], b - delta.sum(0)
            V, c = V - step.T @ hidden, c - step.sum(0)
    return W, outputs


def train(model, use_fit, batch_size, slopes):
    optimizer, per_epoch = nn.SGD(model.parameters(), 0.05), 96 // batch_size
    if use_fit:

        def callback(epoch, history):
            model.slope = slopes[min(epoch * per_epoch, len(slopes) - 1)]

        options = {"batch_size": batch_size, "shuffle": False, "progress": False}
        options |= {"epochs": len(slopes) // per_epoch, "callback": callback}
        return nn.fit(model, X, y, loss=huber, optimizer=optimizer, **options)
    step = nn.train_step(model, huber, optimizer)
    for i, model.slope in enumerate(slopes):
        rows = slice(i * batch_size % 96, i * batch_size % 96 + batch_size)
        step(X[rows], y[rows])


@pytest.mark.parametrize("use_fit", [True, False])
def test_an_if_a_conditional_and_a_while_are_native(use_fit, monkeypatch):
    monkeypatch.setattr(Policy, "note_python", lambda _, rows: rows and pytest.fail("in Python"))
    model, slopes = Branching(), [0.1] * 6
    weights, outputs = in_numpy(model, slopes, 48)
    train(model, use_fit, 48, slopes)
    assert_allclose(model.state_dict()["hidden.weight"], weights, atol=1e-10)
    assert_allclose(nn.predict(model, X), outputs, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "use_fit", "batch_size", "slopes", "words"),
    [
        (ManyPaths, True, 32, [0.1] * 9, "more than 64 paths"),
        (ManyPaths, False, 1, [0.1] * 288, "more than 64 paths"),
        (Branching, False, 1, np.linspace(0.1, 0.2, 96).tolist(), "change from call to call"),
    ],
)
def test_what_cannot_be_cached_is_right_warns_once_and_is_seldom_compiled(
    kind, use_fit, batch_size, slopes, words, monkeypatch
):
    model, compiled, passes = kind(), [], descent.loss_graph
    monkeypatch.setattr(descent, "loss_graph", lambda *args: compiled.append(1) or passes(*args))
    weights = in_numpy(model, slopes, batch_size)[0]
    with pytest.warns(nn.EagerWarning, match=words) as caught:
        train(model, use_fit, batch_size, slopes)
    assert len(caught) == 1 and len(compiled) < 8
    assert_allclose(model.state_dict()["hidden.weight"], weights, atol=1e-10)


def test_predict_with_too_many_paths_is_right_and_warns_once():
    model, rows = ManyPaths(), np.random.default_rng(1).normal(size=(300, 3))
    with pytest.warns(nn.EagerWarning, match="more than 64 paths") as caught:
        outputs = [nn.predict(model, rows) for _ in range(2)]
    assert len(caught) == 1
    assert_allclose(outputs, [nn.predict(Branching(), rows)] * 2, atol=1e-10)
