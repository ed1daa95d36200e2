import copy
import gc
import math
import pickle
import random
import subprocess
import sys
import time
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.compiler import Policy
from nn.training import progress

rng = np.random.default_rng(0)
X, y = rng.integers(-4, 5, size=(23, 4)).astype(float), rng.integers(0, 3, 23)


def mlp():
    return nn.MLP(4, [6, 3], activation="tanh", init="xavier", seed=0)


def weights(model):
    return [p.data for p in model.parameters()]


def fit(model, X=X, y=y, **options):
    defaults = {"loss": nn.cross_entropy, "batch_size": 5, "shuffle": False, "progress": False}
    if "optimizer" not in options:
        defaults["optimizer"] = nn.SGD(model.parameters(), 0.1)
    return nn.fit(model, X, y, **defaults | options)


def by_hand(model, optimizer, loss=nn.cross_entropy, epochs=1):
    means = []
    for _ in range(epochs):
        total = 0
        for start in range(0, len(X), 5):
            rows = zip(X[start : start + 5], y[start : start + 5].tolist())
            losses = [loss(model(row), label) for row, label in rows]
            optimizer.zero_grad()
            (sum(losses) / len(losses)).backward()
            optimizer.step()
            total += sum(losses).data
        means.append(total / len(X))
    return means


class SignDescent(nn.Optimizer):
    scale = 1.0

    def rule(self, weight, grad, state, step, **settings):
        return weight - self.scale * settings["lr"] * grad / (abs(grad) + 0.1)


@pytest.mark.parametrize(
    "make",
    [
        lambda ps: nn.SGD(ps, 0.1),
        lambda ps: nn.SGD(ps, 0.1, momentum=0.9, weight_decay=0.01),
        lambda ps: nn.Adam(ps, 0.01, weight_decay=0.01),
        lambda ps: nn.Adam(ps[::-3], 0.01, eps=1e-3),
        lambda ps: SignDescent(ps, 0.01),
    ],
)
def test_fit_equals_a_python_loop(make, cpu):
    model, twin = mlp(), mlp()
    optimizer, twin_optimizer = make(model.parameters()), make(twin.parameters())
    history = fit(model, optimizer=optimizer, epochs=3)
    assert history.loss == pytest.approx(by_hand(twin, twin_optimizer, epochs=3), rel=1e-12)
    assert weights(model) == pytest.approx(weights(twin), abs=1e-12)
    assert optimizer.steps == twin_optimizer.steps == 15


@pytest.mark.parametrize(
    ("width", "batch_size"), [(37, 64), (137, 65), (137, 700), (1, 9), (19, 300), (11, 3)]
)
def test_wide_rows_and_large_batches_equal_numpy(width, batch_size, cpu):
    model = nn.Layer(150, width, nonlin=False, init="xavier", seed=0)
    inputs, targets = rng.normal(size=(701, 150)), rng.normal(size=(701, width))
    W, b = model.state_dict()["weight"], model.state_dict()["bias"]
    for start in [*range(0, 701, batch_size)] * 2:
        rows = slice(start, start + batch_size)
        error = inputs[rows] @ W.T + b - targets[rows]
        W, b = W - 0.01 * error.T @ inputs[rows] / len(error), b - 0.01 * error.mean(0)
    optimizer = nn.SGD(model.parameters(), 0.01)
    fit(model, inputs, targets, loss=nn.sse, optimizer=optimizer, batch_size=batch_size, epochs=2)
    np.testing.assert_allclose(model.state_dict()["weight"], W, rtol=0, atol=1e-13)
    np.testing.assert_allclose(nn.predict(model, inputs), inputs @ W.T + b, rtol=0, atol=1e-12)


def test_rows_that_are_fetched_ahead_give_the_same_bits(monkeypatch, cpu):
    inputs, found = rng.normal(size=(203, 70)), []
    for cache_bytes in (0, math.inf):
        monkeypatch.setattr(Policy, "bytes_to_prefetch", cache_bytes)
        model = nn.MLP(70, [3, 1], init="he", seed=0)
        found.append(fit(model, inputs, inputs[:, 0], loss=nn.mse, batch_size=90, shuffle=True))
    assert found[0] == found[1]


@pytest.mark.parametrize("number", [math.nan, -math.inf])
def test_a_bad_number_in_a_wide_row_is_found_even_behind_a_frozen_closed_relu(number, cpu):
    model = nn.MLP(70, [3, 1], seed=0)
    for p in model.layers[0].parameters():
        p.data = 1.0
    step = nn.train_step(model, nn.mse, nn.SGD(model.layers[1].parameters()))
    with pytest.raises(ValueError, match=r"X\[10, 69\]"):
        step(spoiled(np.ones((11, 70)), (10, 69), number), np.ones(11))
    with pytest.raises(ValueError, match=r"X\[0, 69\]"):
        step(spoiled(np.ones((1, 70)), (0, 69), number), np.ones(1))


def test_shuffling_meets_each_row_once_and_depends_on_the_seed_alone():
    def trained(seed, lr):
        model = mlp()
        history = fit(model, optimizer=nn.SGD(model.parameters(), lr), shuffle=True, seed=seed)
        return weights(model), history.loss[0]

    assert trained(1, 0.1) == trained(1, 0.1) != trained(2, 0.1)
    every_row = np.mean([nn.cross_entropy(mlp()(row), label).data for row, label in zip(X, y)])
    assert trained(1, 0.0)[1] == pytest.approx(every_row, rel=1e-13)


@pytest.mark.parametrize(
    "data",
    [
        (X.tolist(), y.tolist()),
        (np.asfortranarray(X, "f4"), y.astype("u1")),
        (X.astype(">i2"), y[:, None]),
        (list(X), np.eye(3)[y]),
        (pd.DataFrame(X, index=range(23, 0, -1)), pd.Series(y, index=range(23, 0, -1))),
        (pd.DataFrame(X).astype({0: "Int64", 1: "int8"}), pd.Series(y, dtype="category")),
    ],
)
def test_data_as_users_hold_it(data):
    model, twin = mlp(), mlp()
    fit(model, *data)
    fit(twin)
    assert weights(model) == pytest.approx(weights(twin), abs=1e-14)


def spoiled(array, index, number):
    array = array.astype(float)
    array[index] = number
    return array


@pytest.mark.parametrize(
    ("inputs", "targets", "words"),
    [
        (X[:, :3], y, r"4.*3"),
        ([*X.tolist()[:-1], [1.0]], y, "row 22 has 1"),
        (X, spoiled(y, 22, 3), "label from 0 to 2.*got 3"),
        (X, spoiled(y, 22, -1), "got -1"),
        (X, spoiled(y, 22, 0.5), "got 0.5"),
        (spoiled(X, (21, 2), math.nan), y, r"X\[21, 2\] is nan"),
        (spoiled(X, (21, 3), math.inf), y, r"X\[21, 3\] is inf"),
        (X, spoiled(y, 22, math.nan), r"y\[22\] is nan"),
        (X, y[:-1], "23 and 22"),
        (X[:0], y[:0], "empty"),
    ],
)
def test_bad_data_is_named_and_changes_nothing(inputs, targets, words):
    model = mlp()
    optimizer = nn.Adam(model.parameters())
    step = nn.train_step(model, nn.cross_entropy, optimizer)
    for attempt in (step, lambda X, y: fit(model, X, y, optimizer=optimizer), step):
        before = weights(model), optimizer.steps, optimizer.state["mean"].tolist()
        with pytest.raises(ValueError, match=words):
            attempt(inputs, targets)
        assert (weights(model), optimizer.steps, optimizer.state["mean"].tolist()) == before
        step(X, y)


def test_validation_and_a_callback_that_changes_the_rate_and_then_stops():
    model, twin = mlp(), mlp()
    optimizer, twin_optimizer = nn.SGD(model.parameters(), 0.1), nn.SGD(twin.parameters(), 0.1)

    def callback(epoch, history):
        optimizer.lr, optimizer.momentum = 0.01, 0.5
        return epoch == 2

    history = fit(
        model, optimizer=optimizer, epochs=9, validation=(X[:7], y[:7]), callback=callback
    )
    by_hand(twin, twin_optimizer)
    twin_optimizer.lr, twin_optimizer.momentum = 0.01, 0.5
    by_hand(twin, twin_optimizer)
    assert len(history.loss) == len(history.val_loss) == 2
    assert weights(model) == pytest.approx(weights(twin), abs=1e-13)
    held_out = np.mean([nn.cross_entropy(twin(r), t).data for r, t in zip(X[:7], y[:7])])
    assert history.val_loss[-1] == pytest.approx(held_out)


def test_fit_and_predict_see_the_model_as_it_is_now():
    class Scaled(nn.Module):
        def __init__(self):
            self.net, self.scale, self.shift = mlp(), 1.0, np.zeros(4)

        def __call__(self, x):
            return [z * self.scale for z in self.net(x + self.shift)]

    changes = [
        lambda m: setattr(m, "scale", 2.0),
        lambda m: m.shift.fill(1.0),
        lambda m: m.net.layers[0].neurons[0].w.__setitem__(1, Value(3.0)),
        lambda m: setattr(m.net.layers[0].neurons[1], "nonlin", False),
        lambda m: m.net.layers[1].neurons.reverse(),
    ]
    model, twin = Scaled(), Scaled()
    optimizer = nn.SGD(twin.parameters(), 0.1)

    def callback(epoch, history):
        changes[epoch - 1](model)
        by_hand(twin, optimizer)
        changes[epoch - 1](twin)
        expected = [[z.data for z in twin(row)] for row in X]
        np.testing.assert_allclose(nn.predict(model, X), expected, rtol=0, atol=1e-12)

    assert len(fit(model, epochs=len(changes), callback=callback).loss) == len(changes)


@pytest.mark.parametrize(
    "replace",
    [
        lambda m: m.layers[0].neurons[2].w.__setitem__(3, nn.Parameter(0.0)),
        lambda m: setattr(m.layers[1].neurons[0], "b", Value(0.0)),
        lambda m: m.layers.__setitem__(1, nn.Layer(6, 3)),
    ],
)
@pytest.mark.parametrize("calls_before", [0, 2])
def test_a_step_refuses_a_model_whose_parameter_was_replaced(replace, calls_before):
    model = mlp()
    step = nn.train_step(model, nn.cross_entropy, nn.SGD(model.parameters()))
    for _ in range(calls_before):
        step(X, y)
        model.note = object()  # harmless
    replace(model)
    with pytest.raises(RuntimeError, match="replaced"):
        step(X, y)


def test_a_step_starts_from_the_weights_whoever_wrote_them_last():
    model = mlp()
    step, other = (
        nn.train_step(model, nn.cross_entropy, nn.SGD(model.parameters(), 0.1)) for _ in range(2)
    )

    def failed_step():
        with pytest.raises(ValueError):
            step(spoiled(X, (0, 0), math.nan), y)

    for write in (
        lambda: None,
        lambda: setattr(model.parameters()[3], "data", 2.0),
        lambda: model.load_state_dict(mlp().state_dict()),
        lambda: other(X, y),
        lambda: by_hand(model, nn.SGD(model.parameters(), 0.1)),
        failed_step,
    ):
        step(X, y)
        write()
        expected = np.mean([nn.cross_entropy(model(row), label).data for row, label in zip(X, y)])
        assert step(X, y) == pytest.approx(expected, rel=1e-12)


def test_short_lived_losses_are_not_mistaken_for_one_another():
    model = nn.MLP(4, [1], seed=0)
    optimizer = nn.SGD(model.parameters(), 0.0)
    for scale in range(1, 6):
        history = fit(model, loss=lambda z, t, k=scale: z * 0 + k, optimizer=optimizer)
        assert history.loss == [scale]


def test_an_optimiser_made_for_another_model_is_an_error():
    with pytest.raises(ValueError, match="none of the optimiser's parameters"):
        fit(mlp(), optimizer=nn.SGD(mlp().parameters()))
    with pytest.raises(ValueError, match="none of the optimiser's parameters"):
        fit(mlp(), optimizer=nn.SGD(mlp().parameters()), loss=lambda zs, label: -zs[label])
    with pytest.raises(ValueError, match=r"from \.data"):
        fit(mlp(), loss=lambda zs, label: Value(zs[0].data) ** 2)


def test_divergence_keeps_the_last_good_weights():
    def make():
        model = nn.MLP(4, [1], seed=0)
        return model, nn.SGD(model.parameters(), 1e6)

    (model, optimizer), (twin, twin_optimizer) = make(), make()
    with pytest.raises(FloatingPointError, match="last good weights") as caught:
        fit(model, loss=nn.mse, optimizer=optimizer, epochs=99)
    assert len(caught.value.history.loss) == optimizer.steps // 5 > 0
    step = nn.train_step(twin, nn.mse, twin_optimizer)
    for i in range(optimizer.steps):
        step(X[i % 5 * 5 :][:5], y[i % 5 * 5 :][:5])
    assert weights(model) == weights(twin) and np.isfinite(weights(model)).all()


def test_ctrl_c_keeps_the_weights_of_a_whole_step(monkeypatch):
    def interrupt(bar, batches):
        if optimizer.steps == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(Policy, "work_per_call", 1)
    monkeypatch.setattr(progress._NoBar, "update", interrupt)
    model, twin = mlp(), mlp()
    optimizer = nn.SGD(model.parameters(), 0.1)
    with pytest.raises(KeyboardInterrupt, match="step 7"):
        fit(model, optimizer=optimizer, epochs=3)
    monkeypatch.undo()
    fit(twin)
    fit(twin, X[:10], y[:10])
    assert weights(model) == weights(twin)


@pytest.mark.parametrize(
    "loss",
    [
        lambda zs, target: zs[0] ** 2 if target == 1 else zs[1] ** 2,
        lambda zs, target: ag.logsumexp(zs) - zs[target],
        lambda zs, target: {0: 1.0, 1: 5.0}.get(target, 2.0) * nn.cross_entropy(zs, target),
        lambda zs, target: max(zs) ** 2,
        lambda zs, target: zs[0] ** 2 if isinstance(target, int) else zs[1] ** 2,
    ],
)
@pytest.mark.parametrize("reads_a_clock", [False, True])
def test_a_loss_that_branches_is_native_and_one_that_cannot_be_warns_once(loss, reads_a_clock):
    def timed(zs, target):
        return loss(zs, target) + 0 * time.time()

    model, twin = mlp(), mlp()
    model.parameters()[0].grad = 7.0
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        history = fit(model, loss=timed if reads_a_clock else loss, epochs=2, validation=(X, y))
    assert [(w.filename, "time.time()" in str(w.message)) for w in warned] == [
        (__file__, True)
    ] * reads_a_clock
    assert history.loss == pytest.approx(by_hand(twin, nn.SGD(twin.parameters(), 0.1), loss, 2))
    assert weights(model) == pytest.approx(weights(twin), abs=1e-13)
    assert [p.grad for p in model.parameters()[:2]] == [7.0, 0.0]


def test_a_random_model_draws_afresh_for_each_row():
    w = Value(1.0)
    random.seed(0)
    with pytest.warns(nn.EagerWarning, match="random"):
        outputs = nn.predict(lambda x: w * x[0].tanh() + random.random(), np.zeros((3, 1)))
    random.seed(0)
    assert outputs.tolist() == [[random.random()] for _ in range(3)]


class Clipped(nn.SGD):
    def step(self):
        for p in self.parameters:
            p.grad = max(-0.01, min(0.01, p.grad))
        super().step()


class Decaying(nn.SGD):
    def settings(self):
        return {"lr": self.lr / (1 + self.steps)}


class Normalised(nn.Optimizer):
    def rule(self, weight, grad, state, step, lr):
        return weight - lr * grad / np.linalg.norm(grad)


@pytest.mark.parametrize("optimizer", [Clipped, Decaying, Normalised])
def test_a_users_optimiser_is_obeyed_whatever_it_does(optimizer):
    model, twin = mlp(), mlp()
    fit(model, optimizer=optimizer(model.parameters(), 0.1), epochs=2)
    by_hand(twin, optimizer(twin.parameters(), 0.1), epochs=2)
    assert weights(model) == pytest.approx(weights(twin), abs=1e-14)
    assert not any(p.grad for p in model.parameters())


def test_threads_may_share_a_step():
    """The gradient is the batch's mean row, so each update counts, whatever their order."""
    w = nn.Parameter(0.0)
    optimizer = nn.SGD([w], lr=1.0)
    step = nn.train_step(lambda x: w * x[0], lambda output, target: output, optimizer)
    batches = [(np.full((rows, 1), x), np.zeros(rows)) for rows, x in ((4, 1.0), (2**15, 1000.0))]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda batch: [step(*batch) for _ in range(200)], batches))
    assert (w.data, optimizer.steps) == (-200 * 1001, 400)


def test_a_model_cannot_change_the_users_rows_nor_wrap_their_bytes():
    def centred(x):
        x -= 128
        return x[0] if x[0] < 0 else 0.0

    rows = np.array([[1], [2]], np.uint8)
    assert nn.predict(centred, rows).tolist() == [[-127], [-126]]
    assert rows.tolist() == [[1], [2]]


def test_a_model_may_wrap_its_inputs_in_values():
    model = mlp()
    wrapped = nn.predict(lambda x: model(list(map(Value, x))), X)
    assert wrapped.tolist() == nn.predict(model, X).tolist()


def test_predict_notices_edits_that_hide_from_attributes(monkeypatch):
    class Base:
        scale = 1.0

    class Model(Base):
        def __call__(self, x):
            x = (self.w * x[0] * self.w.mask * self.scale).relu() + self.b + settings.shift
            for part in self.parts.values():
                x = part(x)
            return x + cubed(1.0)

    settings, power = types.ModuleType("settings"), [3]
    cubed = np.vectorize(lambda v: (v + 1) ** power[0])
    model = Model()
    model.w, model.b, settings.shift = Value(2.0), Value(1.0), 0.0
    model.w.mask, model.parts = 1.0, {"double": lambda v: 2 * v, "next": lambda v: v + 1}
    b = model.b
    edits = [
        lambda: setattr(model.w, "mask", -1.0),
        lambda: monkeypatch.setattr(Value, "relu", lambda v: ag.maximum(v, 0.1 * v)),
        lambda: setattr(Model, "scale", 5.0),
        lambda: setattr(settings, "shift", 4.0),
        lambda: model.parts.update(double=model.parts.pop("double")),
        lambda: setattr(model.parts["next"], "__code__", (lambda v: v + 2).__code__),
        lambda: power.__setitem__(0, 2),
        lambda: setattr(model, "b", 1.0),  # equal to the Value that it replaces
    ]
    nn.predict(model, [[3.0]])
    for edit in edits:
        edit()
        assert nn.predict(model, [[3.0]])[0, 0] == pytest.approx(model([3.0]).data)
    b.data = 9.0
    assert nn.predict(model, [[3.0]])[0, 0] == pytest.approx(model([3.0]).data)


def test_a_trained_model_copies_pickles_and_is_freed():
    model = mlp()
    fit(model)
    outputs = nn.predict(model, X)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert nn.predict(twin, X).tolist() == outputs.tolist()
        fit(twin)
    assert nn.predict(model, X).tolist() == outputs.tolist()
    references = weakref.ref(model), weakref.ref(model.parameters()[0])
    del model
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_without_llvmlite_fit_still_works_and_says_what_is_missing():
    code = """
import sys; sys.modules["llvmlite"] = None
import autograd, nn
model = nn.MLP(1, [1], seed=0)
nn.fit(model, [[0], [1]], [1, 3], loss=nn.mse, optimizer=nn.SGD(model.parameters(), 0.4), epochs=99)
print(nn.predict(model, [[2]]).round(3))
autograd.compile(abs, 1.0)
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "[[5.]]\n"
    assert "EagerWarning: compiling needs llvmlite" in run.stderr
    assert "ImportError: compiling needs llvmlite" in run.stderr
