"""SGD and Adam against PyTorch's steps, eager and compiled."""

import math

import pytest

import autograd as ag
import nn
from autograd import Parameter, Value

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
    ],
)
def test_mistakes_are_named(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()
