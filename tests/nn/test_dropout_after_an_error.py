"""After a row raises, training goes on with the masks that a plain loop would draw."""

import contextlib
import warnings

import numpy as np
import pytest

import nn


class Picky(nn.Module):
    """It refuses a row that starts with 9, after one Dropout has drawn and before the other."""

    def __init__(self, prints):
        self.layer, self.prints = nn.Layer(3, 3, activation="tanh", seed=0), prints
        self.before, self.after = nn.Dropout(0.3, seed=1), nn.Dropout(0.3, seed=2)

    def __call__(self, x):
        hidden = self.layer(self.before(x))
        if self.prints:  # This keeps the training in Python.
            print(end="")
        if x[0] == 9:
            raise KeyError("a bad row")
        return self.after(hidden)


def in_a_loop(model, optimizer, X):
    optimizer.zero_grad()
    (sum(nn.mse(model(x), x) for x in X) / len(X)).backward()
    optimizer.step()


def by_train_step(model, optimizer, X):
    nn.train_step(model, nn.mse, optimizer)(X)


def by_fit(model, optimizer, X):
    nn.fit(model, X, loss=nn.mse, optimizer=optimizer, batch_size=5, shuffle=False, progress=False)


@pytest.mark.parametrize("train", [by_train_step, by_fit])
@pytest.mark.parametrize("prints", [False, True])
@pytest.mark.parametrize(("batch", "row"), [(0, 0), (0, 3), (1, 2), (4, 0), (4, 4)])
def test_the_weights_are_those_of_a_plain_loop(train, prints, batch, row):
    batches = np.random.default_rng(0).normal(size=(6, 5, 3))
    batches[batch, row, 0] = 9
    results = []
    for way in train, in_a_loop:
        model = Picky(prints)
        optimizer = nn.SGD(model.parameters(), 0.1)
        for i, X in enumerate(batches):
            outcome = pytest.raises(KeyError) if i == batch else contextlib.nullcontext()
            with outcome, warnings.catch_warnings():
                warnings.simplefilter("ignore" if prints else "error", nn.EagerWarning)
                way(model, optimizer, X)
        results.append([p.data for p in model.parameters()])
    assert results[0] == pytest.approx(results[1], abs=1e-12)
