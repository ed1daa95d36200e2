"""A step that has long been the same still sees each change to its optimiser."""

import numpy as np
import pytest

import nn

X, Y = np.array([[0.5, -1.0], [2.0, 0.25]]), np.array([1.0, -1.0])


def halved(self, weight, grad, state, step, **settings):
    return weight / 2


CHANGES = {
    "lr": lambda optimizer, patch: setattr(optimizer, "lr", 0.5),
    "betas": lambda optimizer, patch: setattr(optimizer, "betas", (0.1, 0.2)),
    "a new setting": lambda optimizer, patch: setattr(optimizer, "weight_decay", 0.5),
    "clip_norm": lambda optimizer, patch: setattr(optimizer, "clip_norm", 1e-3),
    "the class's clip_norm": lambda optimizer, patch: patch.setattr(nn.Adam, "clip_norm", 1e-3),
    "its own step": lambda optimizer, patch: setattr(optimizer, "step", lambda: None),
    "the class's rule": lambda optimizer, patch: patch.setattr(nn.Adam, "rule", halved),
}


def weights_after(change, is_compiled, **settings):
    model = nn.MLP(2, [3, 1], activation="tanh", seed=0)
    optimizer = nn.Adam(model.parameters(), lr=0.01)
    vars(optimizer).update({name: make() for name, make in settings.items()})
    step = nn.train_step(model, nn.mse, optimizer)
    with pytest.MonkeyPatch.context() as patch:
        for i in range(12):
            if i == 8:
                change(optimizer, patch)
            if is_compiled:
                step(X, Y)
            else:
                optimizer.zero_grad()
                (sum(nn.mse(model(x), y) for x, y in zip(X, Y)) / len(X)).backward()
                optimizer.step()
    return [p.data for p in model.parameters()]


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_takes_effect_at_the_next_step(name):
    change = CHANGES[name]
    assert weights_after(change, True) == pytest.approx(weights_after(change, False), rel=1e-9)


@pytest.mark.parametrize("betas", [lambda: [0.9, 0.99], lambda: np.array([0.9, 0.99])])
def test_so_does_one_that_is_made_in_place(betas):
    def change(optimizer, patch):
        optimizer.betas[0] = 0.1

    compiled, plain = (weights_after(change, way, betas=betas) for way in (True, False))
    assert compiled == pytest.approx(plain, rel=1e-9)


@pytest.mark.parametrize("lr", [-1.0, np.array([0.01, 0.01])])
def test_a_bad_setting_gets_the_same_error_as_in_plain_python(lr):
    errors = []
    for is_compiled in True, False:
        with pytest.raises((TypeError, ValueError)) as error:
            weights_after(lambda optimizer, patch: setattr(optimizer, "lr", lr), is_compiled)
        errors.append(repr(error.value))
    assert errors[0] == errors[1]
