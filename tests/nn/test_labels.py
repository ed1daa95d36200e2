"""pandas labels that disagree are an error, and a model keeps its columns' names."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import nn
from autograd.compiler.calls.tables import Table

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 5)), columns=["id", *"abuv"])
X, Y = FRAME[["a", "b"]], FRAME[["u", "v"]]


def fit(model, X=X, y=Y, owner=None, **options):
    optimizer = nn.SGD((owner or model).parameters())
    return nn.fit(model, X, y, loss=nn.mse, optimizer=optimizer, progress=False, **options)


def step(model, X=X, y=Y):
    return nn.train_step(model, nn.mse, nn.SGD(model.parameters()))(X, y)


def validate(model, X=X, y=Y):
    return fit(model, validation=(X, y))


def weights(model):
    return [p.data for p in model.parameters()]


@pytest.fixture
def model():
    return nn.MLP(2, [2], seed=0)


@pytest.mark.parametrize("train", [fit, step])
@pytest.mark.parametrize("use", [nn.predict, fit, step, validate])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["b", "a"], r"another order.*\['a', 'b'\]"),
        (["id", "a"], r"lacks \['b'\] and has \['id'\]"),
    ],
)
def test_other_columns_are_refused(model, train, use, columns, message):
    train(model)
    before = weights(model)
    with pytest.raises(ValueError, match=message):
        use(model, FRAME[columns])
    assert weights(model) == before


def test_a_step_checks_every_batch(model):
    update = nn.train_step(model, nn.mse, nn.SGD(model.parameters()))
    for _ in range(3):
        update(X, Y)
    with pytest.raises(ValueError, match="y has the training columns in another order"):
        update(X.to_numpy(), Y[["v", "u"]])


def test_validation_is_checked_in_a_first_fit(model):
    with pytest.raises(ValueError, match="validation y has the training columns"):
        validate(model, y=Y[["v", "u"]])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_the_names(model, clone):
    fit(model)
    with pytest.raises(ValueError, match="another order"):
        nn.predict(clone(model), X[["b", "a"]])


def test_data_without_labels_passes_and_leaves_the_names(model):
    fit(model)
    for plain in X.to_numpy(), X.to_numpy().tolist(), pd.DataFrame(X.to_numpy()):
        fit(model, plain)
        assert nn.predict(model, plain).tolist() == nn.predict(model, X).tolist()
    with pytest.raises(ValueError, match="another order"):
        nn.predict(model, X[["b", "a"]])


def test_made_up_labels_disagree_only_with_their_own_shuffle(model):
    plain = pd.DataFrame(X.to_numpy())
    fit(model, plain)
    nn.predict(model, X)
    with pytest.raises(ValueError, match="another order"):
        nn.predict(model, plain[[1, 0]])


def test_forgetting_lets_a_model_train_on_other_columns(model):
    fit(model)
    nn.forget_columns(model)
    fit(model, Y, X)
    with pytest.raises(ValueError, match="forget_columns"):
        nn.predict(model, X)


@pytest.mark.parametrize("train", [fit, step])
def test_failed_training_leaves_no_names(model, train):
    with pytest.raises(ValueError, match="takes 2 inputs"):
        train(model, FRAME)
    train(model)


def test_a_callback_already_has_the_names(model):
    with pytest.raises(ValueError, match="another order"):
        fit(model, callback=lambda *_: nn.predict(model, X[["b", "a"]]))


def test_functions_and_methods_keep_names_too(model):
    class Pair:
        def encode(self, x):
            return model(x)

        def decode(self, x):
            return model(x)

    pair = Pair()
    fit(pair.decode, Y, X, owner=model)
    for function in pair.encode, lambda x: model(x):
        fit(function, owner=model)
        with pytest.raises(ValueError, match="lacks"):
            nn.predict(function, Y)


@pytest.mark.parametrize("use", [fit, step, validate])
def test_the_rows_of_x_and_y_must_agree(model, use):
    for inputs, targets in (X, Y[::-1]), (X[1:4], Y[2:5]):
        with pytest.raises(ValueError, match="X and y are paired by position"):
            use(model, inputs, targets)
    use(model, X[::-1], Y[::-1])
    use(model, X[2:].reset_index(drop=True), Y[2:])


def test_a_series_is_a_named_column():
    line = nn.MLP(1, [1])
    fit(line, FRAME["a"], FRAME["u"])
    nn.predict(line, FRAME[["a"]])
    with pytest.raises(ValueError, match=r"lacks \['a'\]"):
        nn.predict(line, FRAME["b"])


def test_a_series_as_one_row(model):
    fit(model)
    row = X.iloc[2]
    assert nn.predict(model, [row])[0] == pytest.approx([v.data for v in model(row)])
    with pytest.raises(ValueError, match="one row"):
        nn.predict(model, row)
    for use in model, lambda row: nn.predict(model, [row]):
        with pytest.raises(ValueError, match="another order"):
            use(row[::-1])
    with pytest.raises(ValueError, match="the rows of X"):
        nn.predict(model, [row, row[::-1]])


def test_a_network_knows_its_inputs_before_training():
    net = nn.Network(["b", "a"], ["o"], [("a", "o"), ("b", "o")])
    nn.predict(net, Y)
    for use in lambda: nn.predict(net, X), lambda: net.feed(X.iloc[0]):
        with pytest.raises(ValueError, match=r"inputs in another order.*\['b', 'a'\]"):
            use()


def test_a_loss_refuses_labels_that_disagree():
    assert nn.mse(Y.iloc[0], Y.iloc[0]) == 0
    for output, target in (Y.iloc[0], Y.iloc[0][::-1]), (Y, Y[["v", "u"]]):
        with pytest.raises(ValueError, match="labels differ"):
            nn.mse(output, target)


def test_a_row_is_a_deep_copy_in_the_users_own_containers():
    rows = [([1, 2], np.array([3.0, 4.0]))]
    row = Table(rows, "X").row(0)
    assert (type(row), row[0], row[1].tolist()) == (tuple, [1, 2], [3, 4])
    row[0][0] = row[1][0] = 9
    assert (rows[0][0][0], rows[0][1][0]) == (1, 3)
