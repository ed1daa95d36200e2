"""Ordinary habits under which training could go wrong in silence."""

import functools
import math
import sys
import tracemalloc
import types
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn
from autograd import Value
from autograd.compiler import Policy
from autograd.compiler.calls import descent, driver
from nn.training import eager

rng = np.random.default_rng(0)
X, y = rng.normal(size=(24, 2)), rng.normal(size=24)


@pytest.fixture(params=["native", "eager"])
def either_way(request, monkeypatch):
    """Run the test as it is, and again as if llvmlite were missing."""

    def missing():
        raise ImportError("no llvmlite")

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if request.param == "eager":
            monkeypatch.setattr(driver, "current_target", missing)
            warnings.filterwarnings("ignore", "no llvmlite", nn.EagerWarning)
        yield


@pytest.fixture
def may_run_in_python():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nn.EagerWarning)
        yield


def mlp():
    return nn.MLP(2, [3, 1], activation="tanh", seed=0)


def weights(model):
    return [p.data for p in model.parameters()]


def fit(model, X=X, y=y, **options):
    defaults = {"loss": nn.mse, "batch_size": 6, "shuffle": False, "progress": False}
    if "optimizer" not in options:
        defaults["optimizer"] = nn.SGD(model.parameters(), 0.1)
    return nn.fit(model, X, y, **defaults | options)


def by_hand(model, optimizer, X=X, y=y, loss=nn.mse):
    for start in range(0, len(X), 6):
        losses = [loss(model(x), t) for x, t in zip(X[start : start + 6], y[start : start + 6])]
        optimizer.zero_grad()
        (sum(losses) / len(losses)).backward()
        optimizer.step()


# Weights that would not be trained


@pytest.mark.parametrize(
    "loss",
    [
        lambda out, t: (out.data - t) ** 2,
        lambda out, t: Value(out.data - t) ** 2,
        lambda out, t: math.log1p((out.detach().data - t) ** 2),
    ],
)
def test_a_loss_that_reaches_no_weight_is_an_error(loss, either_way):
    model = mlp()
    optimizer = nn.SGD(model.parameters(), weight_decay=0.1)
    step = nn.train_step(model, loss, optimizer)
    for attempt in (step, functools.partial(fit, model, loss=loss, optimizer=optimizer)):
        with pytest.raises(ValueError, match=r"none of the optimiser's.*\.data"):
            attempt(X, y)
    assert weights(model) == weights(mlp())


def test_a_weight_in_a_dataclass_is_trained(either_way):
    @dataclass
    class Box:
        w: nn.Parameter

    class Model(nn.Module):
        box = Box(nn.Parameter(0.0))

        def __call__(self, x):
            return self.box.w * x[0]

    fit(model := Model(), y=3 * X[:, 0], epochs=40)
    assert model.box.w.data == pytest.approx(3)


GAIN = nn.Parameter(2.0, label="gain")


class ReadsAGlobal(nn.Module):
    def __init__(self):
        self.net = mlp()

    def __call__(self, x):
        return self.net(x) * GAIN


def test_a_parameter_that_no_optimiser_has_is_named_once(either_way, tmp_path):
    net, layer, sigma = mlp(), nn.Layer(2, 2), nn.Parameter(1)

    class ReadsAClosure(nn.Module):
        def __init__(self):
            self.net = mlp()

        def __call__(self, x):
            return self.net(layer(x))

    replaced = mlp()
    out_of_date = nn.SGD(replaced.parameters())
    replaced.layers[1] = nn.Layer(3, 1)
    grown = mlp()
    too_early = nn.SGD(grown.parameters())
    grown.layers.append(nn.Layer(1, 1))
    for words, model, options in [
        ("1 Parameter.*gain", ReadsAGlobal(), {}),
        (r"6 Parameter.*neurons\[0\]", ReadsAClosure(), {}),
        (r"Parameter\(1\)", mlp(), {"loss": lambda out, t: (out - t) ** 2 / sigma}),
        ("gain", lambda x: net(x) * GAIN, {"optimizer": nn.SGD(net.parameters())}),
        ("4 Parameter", replaced, {"optimizer": out_of_date}),
        ("2 Parameter", grown, {"optimizer": too_early}),
    ]:
        with pytest.warns(UserWarning, match=words) as caught:
            fit(model, epochs=2, **options)
        assert [w.filename for w in caught if w.category is UserWarning] == [__file__]
    with pytest.warns(UserWarning, match="not saved: gain"):
        nn.save(ReadsAGlobal(), tmp_path / "model.npz")


def test_weights_that_are_frozen_on_purpose_are_no_mistake(either_way):
    model, teacher, critic, head = mlp(), mlp(), nn.Neuron(1), nn.Neuron(1)

    def taught(out, t):
        with ag.no_grad():
            wanted = teacher([t, t])
        return (out - wanted) ** 2 * GAIN.data

    fit(model, optimizer=nn.SGD(model.layers[1].parameters()))
    fit(model, loss=taught)
    fit(lambda x: head(teacher(x)), optimizer=nn.SGD(head.parameters()))
    its_optimizer = nn.SGD(critic.parameters())
    fit(model, loss=lambda out, t: critic(out))
    assert weights(teacher) == weights(mlp()) and its_optimizer.steps == 0


@pytest.mark.parametrize(
    ("loss", "width"),
    [(nn.cross_entropy, 2), (nn.binary_cross_entropy_with_logits, 1), (nn.hinge, 1)],
)
def test_scores_from_a_layer_that_was_left_as_relu_are_pointed_out(loss, width, either_way):
    fit(nn.Layer(2, width, activation="linear"), y=np.ones(24), loss=loss)
    with pytest.warns(UserWarning, match='ReLU.*activation="linear"'):
        fit(nn.Layer(2, width), y=np.ones(24), loss=loss)


# Divergence


@pytest.mark.parametrize(("rows", "epochs"), [(100, 1), (64, 3)])
def test_divergence_is_reported(rows, epochs, either_way):
    model, inputs = (
        nn.MLP(10, [32, 32, 1], seed=0),
        np.random.default_rng(0).normal(size=(rows, 10)),
    )
    options = {"loss": nn.mse, "optimizer": nn.SGD(model.parameters()), "progress": False}
    with pytest.raises((RuntimeWarning, FloatingPointError), match=r"(smaller|lower) lr.*scale"):
        nn.fit(model, inputs, 150 + 50 * inputs[:, 0], epochs=epochs, **options)


def test_divergence_that_dies_down_to_a_constant_model_is_reported():
    model = nn.MLP(10, [32, 32, 1], seed=1)
    inputs = np.random.default_rng(1).normal(size=(442, 10)) / 20
    options = {"optimizer": nn.SGD(model.parameters()), "batch_size": 32, "epochs": 100}
    with pytest.warns(RuntimeWarning, match="diverged"):
        history = fit(model, inputs, 150 + 1000 * inputs[:, 0], **options)
    assert history.loss[-1] < 1e4 and np.ptp(nn.predict(model, inputs)) == 0


def test_one_large_target_is_not_divergence(either_way):
    model = mlp()
    history = fit(model, y=np.append(y[1:], 1e4), optimizer=nn.Adam(model.parameters()))
    assert history.loss[0] > 1e6


def test_a_large_loss_that_falls_is_not_divergence(either_way):
    history = fit(nn.Layer(2, 1, nonlin=False, seed=0), y=y + 1e6, epochs=2)
    assert history.loss[0] > history.loss[1] > 1e6


# The optimiser


@pytest.mark.parametrize(
    "change",
    [
        lambda o, patch: setattr(o, "step", lambda: [nn.SGD.step(o), nn.SGD.step(o)]),
        lambda o, patch: patch.setattr(type(o), "step", lambda self: None),
        lambda o, patch: patch.setattr(nn.SGD, "rule", lambda self, w, g, *_, lr: w - g * g * lr),
        lambda o, patch: setattr(o, "parameters", o.parameters[:4]),
        lambda o, patch: o.parameters.pop(),
        lambda o, patch: setattr(o, "clip_norm", 0.01),
        lambda o, patch: o.state.update(velocity=np.ones(13)) or setattr(o, "momentum", 0.5),
    ],
)
def test_a_changed_optimiser_is_obeyed(change, either_way, monkeypatch):
    class Mine(nn.SGD):
        pass

    models = [mlp() for _ in range(3)]
    fitted, stepped, plain = optimizers = [Mine(model.parameters(), 0.1) for model in models]
    step = nn.train_step(models[1], nn.mse, stepped)
    for _ in range(2):
        fit(models[0], optimizer=fitted)
        for start in range(0, 24, 6):
            step(X[start : start + 6], y[start : start + 6])
        by_hand(models[2], plain)
        for optimizer in optimizers:
            change(optimizer, monkeypatch)
    assert_allclose([weights(models[0]), weights(models[1])], [weights(models[2])] * 2, atol=1e-13)


def test_a_subclass_that_changes_nothing_is_compiled_in(monkeypatch):
    class Mine(nn.SGD):
        pass

    monkeypatch.delattr(eager, "update")
    model, twin = mlp(), mlp()
    fit(model, optimizer=Mine(model.parameters(), 0.1)), fit(twin)
    assert weights(model) == weights(twin)


@pytest.mark.parametrize("use_fit", [True, False])
def test_a_loss_that_reads_the_step_count_sees_it_move(use_fit, may_run_in_python):
    def build():
        model = mlp()
        optimizer = nn.SGD(model.parameters(), 0.1)
        return model, lambda out, t: (out - t) ** 2 / (1 + optimizer.steps), optimizer

    (model, loss, optimizer), (twin, twin_loss, twin_optimizer) = build(), build()
    step = nn.train_step(model, loss, optimizer)
    for _ in range(6):
        if use_fit:
            fit(model, loss=loss, optimizer=optimizer)
        for start in range(0, 0 if use_fit else 24, 6):
            step(X[start : start + 6], y[start : start + 6])
        by_hand(twin, twin_optimizer, loss=twin_loss)
    assert_allclose(weights(model), weights(twin), atol=1e-13)


# The user's data


@pytest.mark.parametrize("hold", [np.float32, np.asfortranarray, np.ndarray.tolist, pd.DataFrame])
def test_a_callback_may_refill_the_data(hold, either_way):
    first, second = np.round(X, 0), np.round(X[::-1] * 2, 0)
    table, model, twin = hold(first.copy()), mlp(), mlp()

    def refill(epoch, history):
        table[:] = second.tolist()

    fit(model, table, epochs=2, callback=refill)
    fit(twin, first), fit(twin, second)
    assert weights(model) == weights(twin)


@pytest.mark.parametrize("hold", [np.array, np.ndarray.tolist, list])
def test_a_model_that_edits_its_nested_row_leaves_the_data_alone(hold, either_way):
    net, twin, table = mlp(), mlp(), hold(X.reshape(24, 1, 2).copy())

    def model(row):
        row[0][0] += 1
        return net(row[0])

    fit(model, table, optimizer=nn.SGD(net.parameters(), 0.1), validation=(table, y))
    fit(twin, X + np.array([1, 0]))
    assert_allclose(nn.predict(model, table), nn.predict(twin, X + np.array([1, 0])), atol=1e-13)
    assert np.array_equal(table, X.reshape(24, 1, 2))


def test_labels_that_disagree_are_an_error(either_way):
    model, frame = mlp(), pd.DataFrame(X, columns=["a", "b"])
    fit(model, frame)
    step = nn.train_step(model, nn.mse, nn.SGD(model.parameters()))
    for other in frame[["b", "a"]], frame.set_axis(["id", "a"], axis=1):
        for attempt in (lambda X: step(X, y), lambda X: nn.predict(model, X)):
            with pytest.raises(ValueError, match="training columns"):
                attempt(other)


# What the model reads


def test_a_changed_flag_global_setting_or_module_is_seen(monkeypatch):
    config, w = types.ModuleType("config_of_a_test"), nn.Parameter(1.0)
    monkeypatch.setitem(sys.modules, config.__name__, config)
    config.scale = 1.0

    @functools.cache
    def settings():
        return {"shift": 0.0}

    class Model(nn.Module):
        def __init__(self):
            self.w, self.training = w, True

        def __call__(self, x):
            import config_of_a_test

            out = self.w * x[0] * config_of_a_test.scale + settings()["shift"]
            return out * 2 if self.training else out

    model = Model()
    step = nn.train_step(model, nn.mse, optimizer := nn.SGD([w], 0.0))
    for change in [
        lambda: None,
        lambda: setattr(model, "training", False),
        lambda: setattr(config, "scale", 3.0),
        lambda: settings().update(shift=5.0),
        settings.cache_clear,
    ]:
        change()
        for _ in range(6):
            found = nn.predict(model, X)[:, 0]
            losses = step(X, y), fit(model, optimizer=optimizer).loss[0]
            expected = np.array([model(x).data for x in X])
            assert_allclose(found, expected)
            assert_allclose(losses, np.mean((expected - y) ** 2))


def test_a_generator_made_in_the_call_draws_afresh():
    w = nn.Parameter(1.0)

    def model(x):
        return w * (0.0 if np.random.default_rng().random() < 0.1 else 1.0)

    with pytest.warns(nn.EagerWarning, match="random draw"):
        history = fit(model, np.ones(400), None, loss=abs, optimizer=nn.SGD([w], 0.0))
    with pytest.warns(nn.EagerWarning, match="random draw"):
        outputs = nn.predict(model, np.ones(400))
    assert 0.7 < history.loss[0] < 1 and 0.7 < outputs.mean() < 1


def log_or_zero(x):
    try:
        return math.log(x)
    except ValueError:
        return 0.0


@pytest.mark.parametrize(
    ("feature", "rows"),
    [
        (lambda x: 0.0 if x != x else x, [1.0, math.nan, 2.0]),
        (lambda x: 0.0 if pd.isna(x) else x, [1.0, math.nan, 2.0]),
        (lambda x: 5.0 if isinstance(x, int) else x, [1.0, 3, 2.0]),
        (lambda x: 5.0 if isinstance(x, int) else x, [1, 3, 2]),
        (lambda x: 5.0 if isinstance(x, Value) else x, [1.0, 3.0, 2.0]),
        (log_or_zero, [2.0, -1.0, 3.0, 0.0]),
    ],
)
def test_code_that_tells_numbers_apart_gets_each_row_as_it_is(feature, rows, may_run_in_python):
    w, expected = nn.Parameter(2.0), [2 * feature(x) for x in rows]

    def model(row):
        return w * feature(row[0])

    table = [[x] for x in rows]
    assert_allclose(nn.predict(model, table)[:, 0], expected)
    if np.isfinite(rows).all():
        step = nn.train_step(model, lambda out: out, nn.SGD([w], 1.0))
        assert step(table) == pytest.approx(np.mean(expected))
        assert w.data == pytest.approx(2 - np.mean(expected) / 2)


def test_an_array_that_nothing_reads_costs_nothing():
    class Model(ReadsAGlobal):
        def __call__(self, x):
            return self.net(x)

    model = Model()
    model.archive = np.zeros(50_000_000)  # 400 MB, which the system lends only when it is touched
    tracemalloc.start()
    try:
        fit(model, validation=(X, y))
        outputs = nn.predict(model, X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000 and outputs[0, 0] == pytest.approx(model(X[0]).data)


@pytest.mark.parametrize("key", [lambda x: "one", lambda x: round(x[0])])
def test_a_model_may_keep_a_memo(key, may_run_in_python):
    class Model(nn.Module):
        def __init__(self):
            self.net, self.memo = mlp(), {}

        def __call__(self, x):
            if key(x) not in self.memo:
                self.memo[key(x)] = 1 / (1 + len(self.memo))
            return self.net(x) * self.memo[key(x)]

    model, twin, unused = Model(), Model(), Model()
    fit(model)
    by_hand(twin, nn.SGD(twin.parameters(), 0.1))
    assert_allclose(weights(model), weights(twin), atol=1e-13)
    assert model.memo == twin.memo
    unused.load_state_dict(twin.state_dict())
    assert_allclose(nn.predict(unused, X)[:, 0], [twin(x).data for x in X], atol=1e-13)


def test_one_huge_batch_is_cut_into_calls_between_which_ctrl_c_is_heard(monkeypatch):
    sizes, run = [], descent.Descent.run

    def counted(self, tables, order, rows, *args, **options):
        sizes.append(rows.stop - rows.start)
        if len(sizes) == interrupt_at:
            raise KeyboardInterrupt
        return run(self, tables, order, rows, *args, **options)

    model, twin, data = mlp(), mlp(), (np.tile(X, (100, 1)), np.tile(y, 100))
    fit(twin, batch_size=None)
    monkeypatch.setattr(Policy, "work_per_call", 10_000)
    monkeypatch.setattr(descent.Descent, "run", counted)
    interrupt_at = 3
    with pytest.raises(KeyboardInterrupt, match="step 0"):
        fit(model, *data, batch_size=None)
    assert max(sizes) < 500 and weights(model) == weights(mlp())
    fit(model, *data, batch_size=None)
    assert_allclose(weights(model), weights(twin), atol=1e-13)
