"""The optimisers and clipping against PyTorch's steps, eager and compiled."""

import math

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Parameter, Value
from nn.core import compiled_rules

# Recorded from PyTorch 2.13 in float64: Bowl's weights after 20 steps, with lr halved after 10.
RECORDED = [
    (nn.SGD, {"lr": 0.1}, [1.717158481516383, 0.5970614962937778, -0.4716118962256774]),
    (
        nn.SGD,
        {"lr": 0.05, "momentum": 0.9},
        [0.2392545394468631, 2.6827813530711406, 0.06822973061916632],
    ),
    (
        nn.SGD,
        {"lr": 0.1, "weight_decay": 0.3},
        [1.3313956229336155, 0.6942328690861188, -0.42385017156684823],
    ),
    (
        nn.SGD,
        {"lr": 0.05, "momentum": 0.8, "weight_decay": 0.3},
        [0.7716562763805569, 1.2323579781773248, -0.20771663657169692],
    ),
    (nn.Adam, {}, [1.4850373793850626, -0.4850214680366023, 0.23500842351557694]),
    (
        nn.Adam,
        {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.01},
        [1.6779887819873467, 0.5647312690419148, -0.4735211307219108],
    ),
    (
        nn.Adam,
        {"lr": 0.1, "weight_decay": 0.3},
        [0.9393708420472672, 0.7069836581608651, -0.48707752649745084],
    ),
    (nn.AdamW, {}, [1.4848136636220868, -0.4849477563769184, 0.234972065407274]),
    (
        nn.AdamW,
        {"lr": 0.1, "weight_decay": 0.3},
        [0.8672971129024966, 0.6393183107246011, -0.42885492792590363],
    ),
    (
        nn.SGD,
        {"lr": 0.05, "momentum": 0.8, "weight_decay": 0.3, "clip_norm": 2.0},
        [0.8436779475722941, 1.045725346220007, -0.27456646291994086],
    ),
    (
        nn.Adam,
        {"lr": 0.1, "clip_norm": 2.0},
        [1.4140622738528204, 0.8651063571618741, -0.4773259871481039],
    ),
    (
        nn.AdamW,
        {"lr": 0.1, "clip_norm": 0.5},
        [1.4713930736377214, 0.877359337356946, -0.4010969858370833],
    ),
]


class Bowl(nn.Module):
    def __init__(self):
        self.w = [Parameter(1.5), Parameter(-0.5), Parameter(0.25)]

    def __call__(self, x):
        a, b, c = self.w
        return (a * b - x[0]) ** 2 + ag.tanh(c * a) + c * c


@pytest.mark.parametrize("compiled_every", [99, 2, 1], ids=["eager", "mixed", "compiled"])
@pytest.mark.parametrize(("kind", "settings", "expected"), RECORDED)
def test_steps_match_pytorch(kind, settings, expected, compiled_every):
    model = Bowl()
    optimizer = kind(model.parameters(), **settings)
    compiled_step = nn.train_step(model, lambda output, target: output, optimizer)
    for step in range(1, 21):
        if step == 11:
            optimizer.lr /= 2
        if step % compiled_every == 0:
            compiled_step([[1.0]], [0.0])
        else:
            optimizer.zero_grad()
            model([1.0]).backward()
            optimizer.step()
    assert [w.data for w in model.w] == pytest.approx(expected, abs=1e-12)
    assert optimizer.steps == 20


def test_it_trains_plain_values_once_each_and_no_others():
    a, b = Value(3.0), Value(4.0)
    optimizer = nn.SGD(iter([a, a]), lr=0.5)
    (a * b).backward()
    optimizer.step()
    assert (a.data, b.data) == (1, 4)
    optimizer.zero_grad()
    assert (a.grad, b.grad) == (0, 3)


def test_adams_first_step_is_lr_whatever_the_gradient():
    weights = [Parameter(0) for _ in range(3)]
    ag.dot(weights, [1e6, -0.1, 0]).backward()
    nn.Adam(weights, lr=0.5).step()
    assert [w.data for w in weights] == pytest.approx([-0.5, 0.5, 0])


def test_a_bad_setting_between_steps_changes_nothing():
    w = Parameter(1)
    optimizer = nn.SGD([w], lr=0.1, momentum=0.9)
    w.grad, optimizer.lr = 1.0, math.nan
    with pytest.raises(ValueError, match="lr must be"):
        optimizer.step()
    assert (w.data, optimizer.steps, optimizer.state["velocity"].tolist()) == (1, 0, [0])


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: nn.SGD(Bowl()), TypeError, r"model\.parameters\(\)"),
        (lambda: nn.SGD([]), ValueError, "no parameters"),
        (lambda: nn.SGD([Value(1) * 2]), TypeError, "leaf Values"),
        (lambda: nn.SGD([1.0]), TypeError, "leaf Values"),
        (lambda: nn.SGD(Bowl().w, lr=-1), ValueError, "lr must be at least 0"),
        (lambda: nn.SGD(Bowl().w, momentum=-0.1), ValueError, "momentum"),
        (lambda: nn.Adam(Bowl().w, betas=(0.9, 1)), ValueError, r"betas\[1\].*less than 1"),
        (lambda: nn.Adam(Bowl().w, weight_decay=math.inf), ValueError, "weight_decay"),
        (lambda: nn.AdamW(Bowl().w, clip_norm=0), ValueError, "clip_norm must be more than 0"),
        (lambda: nn.clip_grad_norm(Bowl().w, math.nan), ValueError, "limit must be more than 0"),
        (lambda: nn.clip_grad_norm(Bowl(), 1), TypeError, r"model\.parameters\(\)"),
        (lambda: nn.clip_grad_norm([1.0], 1), TypeError, "not numbers"),
    ],
)
def test_mistakes_are_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


@pytest.mark.parametrize("size", [1.0, 1e200])
def test_clip_grad_norm_keeps_the_direction(size):
    a, b = Parameter(0), Value(0)
    a.grad, b.grad = 3 * size, -4 * size
    assert nn.clip_grad_norm([a, b, a], math.inf) == pytest.approx(5 * size)
    assert (a.grad, b.grad) == (3 * size, -4 * size)
    nn.clip_grad_norm(iter([a, b]), 0.5)
    assert (a.grad, b.grad) == pytest.approx((0.3, -0.4), rel=1e-6)


class Plain(nn.Optimizer):
    def rule(self, weight, grad, state, step, lr):
        return weight - lr * grad


@pytest.mark.parametrize("kind", [nn.SGD, Plain])
@pytest.mark.parametrize("scale", [1.0, 1e160])
def test_clipping_takes_the_whole_of_a_large_batch_and_a_penalty(kind, scale, cpu):
    X = np.random.default_rng(0).normal(size=(30_000, 13)) + 1
    w = [Parameter(i) for i in range(13)]
    grad = X.mean(0) + 2 * np.arange(13)

    def loss(output):
        return (output + sum(p * p for p in w)) * scale

    optimizer = kind(w, 0.5, clip_norm=2.0)
    nn.train_step(lambda x: ag.dot(w, x), loss, optimizer)(X if scale == 1 else X.mean(0)[None])
    expected = np.arange(13) - grad / (np.linalg.norm(grad) + 1e-6 / scale)
    assert [p.data for p in w] == pytest.approx(expected, abs=1e-12)


def test_clip_norm_is_saved_and_a_file_without_it_leaves_it_alone(tmp_path):
    model, path = Bowl(), tmp_path / "run.npz"
    for saved, own, expected in (3.0, None, 3.0), (3.0, 1.0, 3.0), (None, 1.0, 1.0):
        nn.save(model, path, nn.AdamW(model.w, clip_norm=saved))
        nn.load(model, path, optimizer := nn.AdamW(model.w, clip_norm=own))
        assert optimizer.clip_norm == expected


@pytest.mark.parametrize("kind", [nn.SGD, nn.Adam, nn.AdamW])
def test_a_step_by_hand_gives_the_same_bits_once_it_is_native(kind, monkeypatch, cpu):
    def run(steps_before_compiling):
        monkeypatch.setattr(compiled_rules, "_STEPS_BEFORE_COMPILING", steps_before_compiling)
        rng, weights = np.random.default_rng(0), [Value(i / 7) for i in range(30)]
        optimizer = kind(weights[11:] + weights[:10])
        step = nn.train_step(lambda x: weights[0] * x, lambda output: output**2, optimizer)
        losses = []
        for i in range(12):
            optimizer.lr, optimizer.weight_decay = 0.1 / (1 + i), 0.1 * (i > 6)
            optimizer.zero_grad()
            ag.dot(
                weights, rng.normal(size=30) * [*[1] * 29, math.inf if i == 11 else 1]
            ).backward()
            optimizer.step()
            if i in (3, 4):
                losses.append(step(np.ones(1)))
        numbers = [*losses, *(w.data for w in weights), *optimizer.state.values(), optimizer.steps]
        return np.hstack(numbers), compiled_rules._warm_ups[optimizer.vector].code

    (native, compiled), (in_numpy, also_compiled) = run(2), run(99)
    assert compiled and not also_compiled
    np.testing.assert_array_equal(native, in_numpy)


def test_a_weight_with_no_gradient_moves_as_in_torch_with_zeroed_gradients():
    """As with `zero_grad(set_to_none=False)`: a gradient of 0 still decays and has momentum."""
    for is_compiled in (False, True):
        used, unused = Parameter(1.0), Parameter(2.0)
        optimizer = nn.SGD([used, unused], lr=0.5, weight_decay=0.1)
        if is_compiled:
            nn.train_step(lambda x, w=used: w * x, abs, optimizer)([1.0])
        else:
            abs(used).backward()
            optimizer.step()
        assert (used.data, unused.data) == pytest.approx((0.45, 1.9))
