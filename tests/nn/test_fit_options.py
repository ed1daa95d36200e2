"""`fit` without targets, and keeping the best epoch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn

X = np.random.default_rng(0).normal(3, 2, size=(64, 2))


def test_a_likelihood_needs_no_y():
    mean, log_sigma = nn.Parameter(0.0), nn.Parameter(1.0)
    optimizer = nn.SGD([mean, log_sigma], lr=0.5)

    def surprise(x):
        return ((x - mean) / ag.exp(log_sigma)) ** 2 / 2 + log_sigma

    data, held_out = X.T
    options = {"loss": lambda nll: nll, "optimizer": optimizer, "progress": False}
    history = nn.fit(surprise, data, epochs=300, batch_size=None, validation=held_out, **options)
    assert (mean.data, log_sigma.data) == pytest.approx((data.mean(), np.log(data.std())))
    expected = np.mean((held_out - data.mean()) ** 2) / data.var() / 2 + np.log(data.std())
    assert history.val_loss[-1] == pytest.approx(expected)
    step = nn.train_step(surprise, lambda nll: nll, optimizer)
    assert [step(data.copy()) for _ in range(3)] == pytest.approx([0.5 + np.log(data.std())] * 3)


def test_a_loss_that_needs_a_target_is_given_the_row():
    def trained(*y, validation):
        model = nn.MLP(2, [1, 2], activation="tanh", seed=0)
        optimizer = nn.Adam(model.parameters())
        history = nn.fit(
            model, X, *y, loss=nn.mse, optimizer=optimizer, validation=validation, progress=False
        )
        step = nn.train_step(model, nn.mse, optimizer)
        return history, [step(X, *y) for _ in range(3)]

    expected = trained(X, validation=(X[:9], X[:9]))
    assert trained(validation=X[:9]) == trained(validation=(X[:9],)) == expected
    model = nn.MLP(2, [1])
    with pytest.raises(ValueError, match=r"1 output.*no y was given"):
        nn.fit(model, X, loss=nn.mse, optimizer=nn.SGD(model.parameters()), progress=False)
    with pytest.raises(TypeError, match="needs a y"):
        trained(X, validation=(X, None))


@pytest.mark.parametrize("interrupted", [False, True])
def test_keep_best_ends_at_the_epoch_with_the_least_validation_loss(interrupted):
    """After n steps towards 1, w is 1 - 0.8**n, which is nearest to 0.5 at n = 3."""
    w = nn.Parameter(0.0)
    optimizer = nn.SGD([w], lr=0.2)

    def callback(epoch, history):
        if interrupted and epoch == 8:
            raise KeyboardInterrupt

    def fit(**options):
        options |= {"loss": nn.sse, "optimizer": optimizer, "progress": False, "keep_best": True}
        return nn.fit(lambda x: w * x, [1.0], [1.0], epochs=8, callback=callback, **options)

    try:
        history = fit(validation=([1.0], [0.5]))
    except KeyboardInterrupt as error:
        history = error.history
    assert (len(history.loss), history.best_epoch, optimizer.steps) == (8, 3, 3)
    assert_allclose(w.data, 1 - 0.8**3)
    with pytest.raises(ValueError, match="pass validation"):
        fit()
