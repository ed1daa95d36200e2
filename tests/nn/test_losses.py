"""Each loss and its gradient against its definition, worked out to 100 digits."""

import math
from collections import UserDict
from functools import partial

import mpmath as mp
import numpy as np
import pandas as pd
import pytest

import autograd as ag
import nn
from autograd import Value


def mean(terms):
    terms = list(terms)
    return sum(terms) / len(terms)


def bce(ps, ts):
    return mean(-t * mp.log(p) - (1 - t) * mp.log(1 - p) for p, t in zip(ps, ts))


def cross_entropy(zs, target):
    ts = target if isinstance(target, list) else [i == target for i in range(len(zs))]
    return -sum(t * mp.log(mp.exp(z) / sum(map(mp.exp, zs))) for z, t in zip(zs, ts))


def bce_of_sigmoid(zs, ts):
    return nn.binary_cross_entropy([ag.sigmoid(z) for z in zs], ts)


DEFINITIONS = {
    nn.sse: lambda os, ts: sum((o - t) ** 2 for o, t in zip(os, ts)) / 2,
    nn.mse: lambda os, ts: mean((o - t) ** 2 for o, t in zip(os, ts)),
    nn.hinge: lambda os, ts: mean(max(0, 1 - t * o) for o, t in zip(os, ts)),
    nn.binary_cross_entropy: bce,
    nn.binary_cross_entropy_with_logits: lambda zs, ts: bce(map(mp.sigmoid, zs), ts),
    bce_of_sigmoid: lambda zs, ts: bce(map(mp.sigmoid, zs), ts),
    nn.cross_entropy: cross_entropy,
}
CASES = [
    (nn.sse, [0.3, -2.0, 5.0], [1, 0, 5]),
    (nn.mse, [0.3, -2.0, 5.0], [1, 0, 5]),
    (nn.hinge, [0.3, -2.0, 5.0], [1, -1, -1]),
    (nn.binary_cross_entropy, [0.3, 0.999, 1e-12], [1, 0.25, 0]),
    (nn.binary_cross_entropy_with_logits, [0.0, -2.0, 3.0], [1, 0.25, 0]),
    (nn.binary_cross_entropy_with_logits, [50.0], [1]),
    (nn.binary_cross_entropy_with_logits, [-120.0, 120.0], [1, 0]),
    (bce_of_sigmoid, [50.0, -0.5], [0, 1]),
    (nn.cross_entropy, [0.3, -2.0, 1.0], 1),
    (nn.cross_entropy, [2.0, 2.0, 2.0], 2),
    (nn.cross_entropy, [50.0, 0.0, -3.0], 0),
    (nn.cross_entropy, [1e4, 1e4 + 1, 1e4 - 30], 2),
    (nn.cross_entropy, [0.3, -2.0, 1.0], [0.25, 0.25, 0.5]),
    (nn.cross_entropy, [1e4, 1e4 + 1], [1, 0]),
]


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize(("loss", "outputs", "target"), CASES)
def test_value_and_gradient(loss, outputs, target, compiled):
    function = ag.value_and_grad(loss)
    if compiled:
        function = ag.compile(function, outputs, target)
    value, gradient = function(outputs, target)

    def exact(*os):
        return DEFINITIONS[loss](os, target)

    with mp.workdps(100):
        point = [mp.mpf(o) for o in outputs]
        slopes = [
            float(mp.diff(exact, point, order)) for order in np.eye(len(point), dtype=int).tolist()
        ]
        assert value == pytest.approx(float(exact(*point)), rel=1e-12, abs=0)
    assert gradient.tolist() == pytest.approx(slopes, rel=1e-12, abs=1e-60)


def test_the_hessian_of_cross_entropy():
    z = np.array([0.3, -2.0, 1.0])
    p = np.exp(z) / np.exp(z).sum()
    for target in 1, [0, 1, 0]:
        assert ag.hessian(nn.cross_entropy)(z, target) == pytest.approx(np.diag(p) - np.outer(p, p))


INF, LN2 = math.inf, math.log(2)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("loss", "outputs", "target", "expected", "slopes"),
    [
        (nn.cross_entropy, [0, 0, -INF], 0, LN2, [-0.5, 0.5, 0]),
        (nn.cross_entropy, [0, 0, -INF], [1, 0, 0], LN2, [-0.5, 0.5, 0]),
        (nn.cross_entropy, [0, 0, -INF], 2, INF, [0.5, 0.5, -1]),
        (nn.cross_entropy, [0, 0, -INF], [0.5, 0, 0.5], INF, [0, 0.5, -0.5]),
        (nn.cross_entropy, [INF, 0, -INF], 0, 0, [0, 0, 0]),
        (nn.cross_entropy, [INF, 0, -INF], [1, 0, 0], 0, [0, 0, 0]),
        (nn.cross_entropy, [INF, 0], 1, INF, [1, -1]),
        (nn.binary_cross_entropy_with_logits, [INF, -INF, 0], [1, 0, 1], LN2 / 3, [0, 0, -1 / 6]),
        (nn.binary_cross_entropy_with_logits, [INF], [0], INF, [1]),
        (bce_of_sigmoid, [INF, -INF], [1, 0], 0, [0, 0]),
        (nn.binary_cross_entropy, [0], [0], 0, [1]),
        (nn.binary_cross_entropy, [1], [1], 0, [-1]),
        (nn.binary_cross_entropy, [0], [1], 100, [-1e12]),  # the figures of PyTorch
        (nn.binary_cross_entropy, [1e-60], [1], 100, [-1e12]),
        (nn.binary_cross_entropy, [1], [0], 100, [1e12]),
    ],
)
def test_masked_and_certain_terms(loss, outputs, target, expected, slopes, compiled):
    function = ag.value_and_grad(loss)
    if compiled:
        function = ag.compile(function, np.zeros(len(outputs)).tolist(), target)
    value, gradient = function(outputs, target)
    assert [value, *gradient] == pytest.approx([expected, *slopes], rel=1e-12)


def test_a_nan_is_never_masked():
    for logits in [0, math.nan], [-INF, -INF]:
        assert math.isnan(nn.cross_entropy(logits, [1, 0]))
        assert math.isnan(nn.cross_entropy(logits, 0))
    assert math.isnan(nn.binary_cross_entropy(math.nan, 1))


def test_a_masked_teacher_gets_a_finite_gradient():
    def distil(teacher):
        return nn.cross_entropy([0, 0, -INF], nn.softmax(teacher))

    assert ag.grad(distil)([0, 0, -INF]).tolist() == pytest.approx([0, 0, 0])


def test_softmax_of_a_certain_class():
    assert nn.softmax([INF, 3, -INF]) == [1, 0, 0]


def test_the_curvature_of_binary_cross_entropy():
    curvature = ag.grad(ag.grad(nn.binary_cross_entropy))(0.2, 0.25)
    assert curvature == pytest.approx(0.25 / 0.2**2 + 0.75 / 0.8**2)


@pytest.mark.parametrize("loss", [nn.sse, nn.mse, nn.hinge, nn.binary_cross_entropy_with_logits])
def test_shapes_must_agree(loss):
    output, target = np.arange(6.0).reshape(2, 3), np.ones((2, 3))
    for shape in (6,), (6, 1), (2, 1, 3):
        assert loss(output, target.reshape(shape)) == loss(output, target)
        assert loss(output.reshape(shape), target) == loss(output, target)
    for call in loss, lambda *args: ag.compile(loss, *args):
        with pytest.raises(ValueError, match=r"\(2, 3\).*\(3, 2\)"):
            call(output, target.T)


@pytest.mark.parametrize("bag", [{0: 0.5, 1: 0.5}, UserDict({0: 0.5, 1: 0.5}), {0, 1}])
def test_a_mapping_or_set_is_not_read_as_its_keys(bag):
    for use in (
        nn.softmax,
        nn.MLP(2, [1]),
        partial(nn.mse, [1, 2]),
        partial(nn.cross_entropy, [1, 2]),
    ):
        with pytest.raises(TypeError, match="must be in order"):
            use(bag)


def test_softmax_takes_any_one_row():
    for row in iter([3, 3]), {0: 3, 1: 3}.values(), pd.Series([3, 3]):
        assert nn.softmax(row) == [0.5, 0.5]
    with pytest.raises(ValueError, match="always 1"):
        nn.softmax(np.zeros((3, 1)))


def test_softmax_of_a_table_is_by_row():
    logits = np.array([[0, math.log(3)], [1000, 1000], [-math.inf, 0], [math.inf, 5]])
    expected = [[0.25, 0.75], [0.5, 0.5], [0, 1], [1, 0]]
    for table in logits, logits.tolist(), pd.DataFrame(logits):
        np.testing.assert_allclose(nn.softmax(table), expected, rtol=1e-15)
    assert nn.softmax(logits[:0]).shape == (0, 2)
    z = Value(0.0)
    nn.softmax([[z, math.log(3)], [z, 0]])[0, 0].backward()
    assert z.grad == pytest.approx(0.25 * 0.75)


def test_a_single_output_or_target_may_be_bare():
    assert nn.sse(Value(3), [1]).data == nn.sse([Value(3)], np.float32(1)).data == nn.sse(3, 1) == 2


@pytest.mark.parametrize(
    ("loss", "output", "target", "message"),
    [
        (nn.mse, [1, 2], [1], r"2 output\(s\) but 1 target"),
        (nn.sse, [], [], "0 output"),
        (nn.hinge, 0.5, 0, "-1 and 1.*got 0"),
        (nn.binary_cross_entropy, 1.5, 1, "needs probabilities.*1.5"),
        (nn.binary_cross_entropy, 0.5, -1, "targets from 0 to 1"),
        (nn.binary_cross_entropy_with_logits, 0.5, 2, "targets from 0 to 1"),
        (nn.binary_cross_entropy_with_logits, Value(1).sigmoid(), 1, "sigmoid itself"),
        (nn.cross_entropy, [1, 2], 2, "label from 0 to 1"),
        (nn.cross_entropy, [1, 2], -1, "label from 0 to 1"),
        (nn.cross_entropy, [1, 2], 0.5, "label from 0 to 1"),
        (nn.cross_entropy, [1, 2], math.nan, "label from 0 to 1"),
        (nn.cross_entropy, [1, 2], [2, 0], "probabilities from 0 to 1"),
        (nn.cross_entropy, [1], 0, "binary_cross_entropy_with_logits"),
        (nn.cross_entropy, [[1, 2], [3, 4]], [[1, 0], [0, 1]], "one sample's logits"),
        (nn.cross_entropy, nn.softmax([Value(1), Value(2)]), 0, "output of a softmax"),
        (nn.cross_entropy, [Value(1).sigmoid(), Value(2).sigmoid()], 0, "output of a sigmoid"),
    ],
)
def test_mistakes_are_named(loss, output, target, message):
    with pytest.raises(ValueError, match=message):
        loss(output, target)
