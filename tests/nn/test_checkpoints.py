"""Saving and loading: exact, atomic, and all or nothing."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autograd as ag
import nn

# Written once by format version 1 and never regenerated: it stands for the files that users hold.
VERSION_1 = Path(__file__).with_name("checkpoint_v1.npz")

X = np.random.default_rng(0).normal(size=(22, 2))
Y = X[:, 0] * X[:, 1]


def make(seed, kind=nn.Adam, choose=list, **settings):
    model = nn.MLP(2, [3, 1], activation="tanh", seed=seed)
    return model, kind(choose(model.parameters()), **settings)


def train(model, optimizer, steps=3):
    for x, y in zip(X[:steps], Y):
        model.zero_grad()
        nn.mse(model(x), y).backward()
        optimizer.step()


def snapshot(model, optimizer):
    state = {name: array.tolist() for name, array in optimizer.state.items()}
    return [p.data for p in model.parameters()], state, optimizer.steps, optimizer.settings()


@pytest.fixture
def path(tmp_path):
    """A checkpoint of `make(0)` after a few steps."""
    model, optimizer = make(0, lr=0.05)
    train(model, optimizer)
    nn.save(model, tmp_path / "model.npz", optimizer)
    return tmp_path / "model.npz"


def rewrite(path, changes):
    with np.load(path) as archive:
        arrays = {**archive, **changes}
    np.savez(path, **{key: array for key, array in arrays.items() if array is not None})


def assert_refused(path, message, pair=None):
    model, optimizer = pair or make(1)
    before = snapshot(model, optimizer)
    with pytest.raises(ValueError, match=message) as caught:
        nn.load(model, path, optimizer)
    assert str(path) in str(caught.value)
    assert snapshot(model, optimizer) == before


def test_weights_come_back_bit_for_bit_from_exactly_the_path_given(tmp_path):
    model, other = nn.MLP(2, [3, 1], seed=0), nn.MLP(2, [3, 1], seed=1)
    for p, number in zip(model.parameters(), [-0.0, 5e-324, np.inf, np.nan]):
        p.data = number
    nn.save(model, str(tmp_path / "weights"))
    assert os.listdir(tmp_path) == ["weights"]
    nn.load(other, tmp_path / "weights")
    assert [p.data.hex() for p in other.parameters()] == [p.data.hex() for p in model.parameters()]


def test_the_version_1_file_still_loads():
    model, optimizer = make(1)
    nn.load(model, VERSION_1, optimizer)
    assert [p.data for p in model.parameters()] == [i / 8 for i in range(13)]
    assert optimizer.state["mean"].tolist() == [-i / 16 for i in range(13)]
    assert optimizer.state["mean_square"].tolist() == [i / 32 for i in range(13)]
    assert (optimizer.steps, optimizer.lr, optimizer.betas) == (7, 0.25, (0.5, 0.75))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(nn.SGD, {"momentum": 0.9, "weight_decay": 0.01}), (nn.Adam, {"betas": [0.8, 0.9]})],
)
def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, kind, settings):
    def fit(model, optimizer, epochs):
        options = {"epochs": epochs, "batch_size": 5, "seed": 3, "progress": False}
        return nn.fit(model, X, Y, loss=nn.mse, optimizer=optimizer, **options).loss

    unbroken, broken = (make(0, kind, lr=0.05, **settings) for _ in range(2))
    losses, first_half = fit(*unbroken, 4), fit(*broken, 2)
    nn.save(broken[0], tmp_path / "half.npz", broken[1])
    model, optimizer = make(1, kind)
    nn.load(model, tmp_path / "half.npz", optimizer)
    assert first_half + fit(model, optimizer, 2) == losses
    assert snapshot(model, optimizer) == snapshot(*unbroken)


def test_a_compiled_step_sees_what_is_loaded_after_it_was_made(path):
    early, late = make(1), make(2)
    step = nn.train_step(early[0], nn.mse, early[1])
    step(X, Y)
    for model, optimizer in early, late:
        nn.load(model, path, optimizer)
    assert step(X, Y) == nn.train_step(late[0], nn.mse, late[1])(X, Y)
    assert snapshot(*early) == snapshot(*late)


def test_state_follows_its_parameter_when_the_optimiser_lists_them_in_another_order(tmp_path):
    first = make(0, choose=lambda ps: [ps[i] for i in (9, 2, 12, 4)])
    second = make(1, choose=lambda ps: [ps[i] for i in (4, 9, 2, 12)])
    train(*first)
    nn.save(first[0], tmp_path / "m.npz", first[1])
    nn.load(second[0], tmp_path / "m.npz", second[1])
    train(*first)
    train(*second)
    assert snapshot(*first)[0] == snapshot(*second)[0]
    other_four = make(1, choose=lambda ps: ps[:4])
    assert_refused(tmp_path / "m.npz", "trained other parameters", other_four)


def test_a_custom_optimisers_settings_keep_their_types(tmp_path):
    class Clipped(nn.SGD):
        def __init__(self, parameters, every=1, clip=False):
            self.every, self.clip = every, clip
            super().__init__(parameters)

    model, optimizer = make(0, Clipped, every=3, clip=True)
    nn.save(model, tmp_path / "m.npz", optimizer)
    model, optimizer = make(1, Clipped)
    nn.load(model, tmp_path / "m.npz", optimizer)
    assert repr((optimizer.every, optimizer.clip)) == "(3, True)"


def test_a_network_loads_by_edge_and_refuses_other_wiring(tmp_path):
    edges = [("a", "h"), ("b", "h"), ("h", "o"), ("a", "o")]
    net, reordered, rewired = (
        nn.Network(["a", "b"], ["o"], e) for e in (edges, edges[::-1], [*edges[:3], ("b", "o")])
    )
    net["h"].bias = 0.5
    nn.save(net, tmp_path / "net.npz")
    nn.load(reordered, tmp_path / "net.npz")
    assert (dict(reordered.w), reordered["h"].bias) == (dict(net.w), 0.5)
    with pytest.raises(ValueError, match=r"missing w\.b->o"):
        nn.load(rewired, tmp_path / "net.npz")


def test_the_optimiser_is_optional_on_loading_but_never_made_up(path):
    model = make(1)[0]
    nn.load(model, path)
    nn.save(model, path)
    assert_refused(path, "no optimiser state")


def test_another_model_or_optimiser_is_refused(path):
    for sizes, message in ([4, 1], r"shape \(3, 2\).*\(4, 2\)"), ([3, 1, 1], "missing layers.2"):
        model = nn.MLP(2, sizes)
        assert_refused(path, message, (model, nn.Adam(model.parameters())))
    assert_refused(path, "state of Adam, but the optimiser is SGD", make(1, nn.SGD))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "version 3 is newer"),
        ({"columns/X": [1, 2]}, "list of strings"),
        ({"activations/layers.0.weight": "tanh"}, "list of strings"),
        ({"format_version": None}, "nn.save did not write it"),
        ({"format_version": "1"}, "whole number"),
        ({"model/layers.1.bias": ["a"]}, "expected a real number"),
        ({"optimizer/steps": -1}, "whole number"),
        ({"optimizer/state/mean_square": np.zeros(2)}, "mean_square has shape"),
        ({"optimizer/state/mean": None}, "no optimizer/state/mean"),
        ({"optimizer/settings/lr": -1.0}, "lr must be"),
        ({"optimizer/settings/betas": 0.9}, "betas has shape"),
    ],
)
def test_a_file_with_a_wrong_entry_is_refused(path, changes, message):
    rewrite(path, changes)
    assert_refused(path, message)


def test_a_truncated_file_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert_refused(path, "truncated")


def test_a_flipped_bit_is_refused_or_harmless(path):
    whole, expected, refused = path.read_bytes(), make(1), 0
    nn.load(expected[0], path, expected[1])
    for position in range(0, len(whole), 13):
        damaged = bytearray(whole)
        damaged[position] ^= 4
        path.write_bytes(damaged)
        model, optimizer = make(1)
        try:
            nn.load(model, path, optimizer)
        except ValueError:
            refused += 1
            assert snapshot(model, optimizer) == snapshot(*make(1))
        else:
            assert snapshot(model, optimizer) == snapshot(*expected)
    assert refused


def test_load_never_unpickles(path, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    rewrite(path, {"model/layers.1.bias": np.array([MakesAFolder()])})
    assert_refused(path, "never unpickles")
    path.write_bytes(pickle.dumps(MakesAFolder()))
    assert_refused(path, "not an .npz")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_keeps_the_old_file_and_leaves_no_other(path, monkeypatch, failure):
    def write_half(file, **arrays):
        file.write(b"PK")
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", write_half)
    with pytest.raises(type(failure)):
        nn.save(make(1)[0], path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and permission bits")
def test_saving_again_keeps_links_and_permissions(path):
    link, before = path.with_name("latest.npz"), path.read_bytes()
    link.symlink_to(path)
    path.chmod(0o640)
    nn.save(make(1)[0], link)
    assert link.is_symlink() and path.read_bytes() != before
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_written_through(tmp_path):
    pipe, model, other = tmp_path / "pipe", make(0)[0], make(1)[0]
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        nn.save(model, pipe)
        (tmp_path / "copy").write_bytes(reader.read())
    assert pipe.is_fifo()
    nn.load(other, tmp_path / "copy")
    assert other([1, 2]).data == model([1, 2]).data


def test_a_file_that_windows_holds_open_is_explained(path, monkeypatch):
    def deny(source, target):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "replace", deny)
    with pytest.raises(PermissionError, match=r"np\.load keeps it open.*model\.npz"):
        nn.save(make(1)[0], path)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (nn.MLP(2, [3, 2]), "layers.0.weight.*'tanh'.*'relu'"),
        (nn.MLP(2, [3, 2], activation=ag.sigmoid), "'tanh'.*'sigmoid'"),
        (nn.MLP(2, [3, 2], activation=ag.Value.relu), "'tanh'.*'relu'"),
        (nn.MLP(2, [3, 2], activation="tanh", output="softmax"), "layers.1.*'linear'.*'softmax'"),
        (nn.Network.from_sizes([2, 3, 2]), "'tanh'.*'sigmoid'"),
    ],
)
def test_other_activations_are_refused(tmp_path, other, message):
    nn.save(nn.MLP(2, [3, 2], activation="tanh"), tmp_path / "m.npz")
    assert_refused(tmp_path / "m.npz", message, (other, nn.SGD(other.parameters())))


def test_an_activation_may_be_spelt_otherwise(path):
    def relu(x):  # only its name is ReLU's
        return x.tanh()

    for activation in ag.tanh, np.tanh, relu:
        nn.load(nn.MLP(2, [3, 1], activation=activation), path)


def test_column_names_come_with_the_weights(path):
    (model, optimizer), other = make(0), make(1)[0]
    frame, target = pd.DataFrame(X, columns=["größe", 2024]), pd.Series(Y, name="price")
    nn.train_step(model, nn.mse, optimizer)(frame, target)
    nn.save(model, path)
    nn.load(other, path)
    with np.load(path) as file:
        assert [file[f"columns/{role}"].tolist() for role in "Xy"] == [["größe", "2024"], ["price"]]
    assert nn.predict(other, frame).tolist() == nn.predict(model, X).tolist()
    with pytest.raises(ValueError, match="another order"):
        nn.predict(other, frame[[2024, "größe"]])


def test_mistaken_arguments_are_named(tmp_path):
    model, target = make(0)[0], tmp_path / "m.npz"
    with pytest.raises(FileNotFoundError, match=r"m\.npz"):
        nn.save(model, tmp_path / "absent" / "m.npz")
    with pytest.raises(FileNotFoundError, match=r"m\.npz"):
        nn.load(model, target)
    with pytest.raises((IsADirectoryError, PermissionError)):
        nn.save(model, tmp_path)
    with pytest.raises(TypeError, match="a Module and then a path"):
        nn.save(target, model)
    with pytest.raises(ValueError, match="13 of the optimiser's 13 parameters are not"):
        nn.save(model, target, make(1)[1])
    with pytest.raises(ValueError, match="no parameters to save"):
        nn.save(nn.Module(), target)
    assert not os.listdir(tmp_path)
