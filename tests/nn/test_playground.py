"""What `playground` takes and refuses. Its page is tested in tests/view/player."""

import json
import math
import random
import re
import subprocess
import sys

import numpy as np
import pytest

import autograd as ag
import nn

X, Y = [[0.5, 1], [-1, 2], [2, -1], [1, 1]], [0, 1, 1, 0]


class Own(nn.Module):
    def __init__(self, call):
        self.w, self.calls, self.call = ag.Value(0.5), 0, call

    def __call__(self, x):
        return self.call(self, x)


def counting(model, x):
    model.calls += 1
    return model.w * x[0]


def halving(model, x):
    out = model.w * x[0]
    while out.data > 1:
        out = out / 2
    return out


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (counting, "assigns to its model"),
        (halving, "more than 32 paths"),
        (lambda m, x: m.w * x[0] + random.random(), "a random draw"),
        (lambda m, x: m.w * len(str(x[0])), "cannot compile"),
        (lambda m, x: m.w * (x[0] if x[0] < 99 else len(x[0])), "needs the numbers themselves"),
        (lambda m, x: m.w * x[0] * (2 if m.training else 1), "reads `training`"),
        (lambda m, x: m.w * (x[0] if x[0] < 99 else random.random()), "a random draw"),
    ],
)
def test_what_the_page_could_not_follow_is_refused(call, reason):
    model, state = Own(call), random.getstate()
    with pytest.raises(ag.TraceError, match=reason):
        nn.playground(model, X, Y, loss=nn.mse)
    assert (model.calls, model.w.data, random.getstate()) == (0, 0.5, state)


def test_dropout_and_an_optimiser_s_own_step_are_refused():
    model = Own(lambda m, x: m.drop(m.w * x[0]))
    model.drop = nn.Dropout(0.5)
    with pytest.raises(ag.TraceError, match="Dropout"):
        nn.playground(model, X, Y, loss=nn.mse)

    class Lazy(nn.SGD):
        def step(self):
            pass

    model = nn.MLP(2, [1])
    with pytest.raises(ag.TraceError, match="Lazy's own step"):
        nn.playground(model, X, Y, loss=nn.mse, optimizer=Lazy(model.parameters()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": nn.MLP(2, [500, 2])}, "2,000 weights, got 2,502"),
        ({"X": np.zeros((5001, 2)), "y": np.zeros(5001)}, "5,000 rows, got 5,001"),
        ({"y": [0, 1, 2, 0]}, "label from 0 to 1"),
        ({"y": [0, 1]}, "different lengths"),
        ({"X": [*X[:3], [1, math.nan]]}, r"X\[3, 1\] is nan"),
        ({"model": nn.MLP(3, [2])}, "takes 3 inputs"),
        ({"model": {}}, "empty"),
        ({"validation": 1.5}, "a share"),
        ({"note": {"other": "text"}}, "no model called 'other'"),
        ({"classes": ["a"]}, "a name for each"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        nn.playground(**{"model": nn.MLP(2, [2]), "X": X, "y": Y} | changes, loss=nn.cross_entropy)


def test_the_model_is_left_as_it_was(tmp_path):
    model = Own(lambda m, x: m.w * x[0])
    model.w.grad = 3.0
    page = nn.playground(model, X, Y, loss=nn.mse, validation=(X, Y))
    assert (type(model.w), model.w.data, model.w.grad, model.w.label) == (ag.Value, 0.5, 3.0, "")
    assert page.save(tmp_path / "page.html").read_text("utf-8") == page.html
    assert page._repr_html_().startswith("<iframe srcdoc=")
    with pytest.raises(ValueError, match="saves as"):
        page.save(tmp_path / "page.pdf")


def test_it_needs_no_llvm():
    code = "import sys; sys.modules['llvmlite'] = None; import nn\n"
    code += f"print(nn.playground(nn.MLP(2, [2, 1]), {X}, {Y}, loss=nn.mse).html[:15])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "<!DOCTYPE html>\n"


def test_validation_columns_in_another_order_are_refused():
    table = pytest.importorskip("pandas").DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="validation X has the training columns in another order"):
        nn.playground(nn.MLP(2, [1]), table, Y, loss=nn.mse, validation=(table[["b", "a"]], Y))


@pytest.mark.parametrize(
    ("y", "outputs", "loss", "names"),
    [
        ([1, 3, 5], 1, nn.mse, []),
        ([0, 1, 1], 1, nn.mse, ["class 0", "class 1"]),
        ([1, 1, 1], 1, nn.mse, []),
        ([-1, 1, 1], 1, nn.hinge, ["class -1", "class 1"]),
        ([[0, 0, 1], [1, 0, 0], [1, 0, 0]], 3, nn.cross_entropy, ["class 0", "class 2"]),
        ([[1, 1], [0, 1], [0, 1]], 2, nn.mse, ["class 1 1", "class 0 1"]),
    ],
)
def test_which_targets_are_classes(y, outputs, loss, names):
    page = nn.playground(nn.MLP(2, [outputs]), X[:3] * 2, y * 2, loss=loss)
    described = json.loads(re.search('id="described".*?>(.*?)</script>', page.html)[1])
    assert [each["name"] for each in described["classes"]] == names


def test_the_forms_of_init():
    def drawn(init):
        return [w.data for n in nn.Layer(50, 40, init=init, seed=0).neurons for w in n.w]

    assert set(drawn("zeros")) == set(drawn(0)) == {0.0}
    assert np.std(drawn(0.01)) == pytest.approx(0.01, rel=0.05)
    assert set(drawn(lambda rng, nin, nout: nin / nout)) == set(drawn(lambda: 1.25)) == {1.25}
    assert drawn(lambda rng, nin, nout: rng.uniform(-1, 1)) == drawn("uniform")
    assert drawn(lambda rng=random, nin=1, nout=1: rng.uniform(-1, 1)) == drawn("uniform")
    for draw in (np.random.randn, np.random.normal, np.random.default_rng(0).normal):
        assert np.std(drawn(draw)) == pytest.approx(1, rel=0.2)
    assert set(nn.Network.from_sizes([2, 2, 1], init="zeros").w.values()) == {0.0}
    for bad in ("ones", -1.0, math.nan, True, None, [1.0], lambda rng: 0.0):
        with pytest.raises(ValueError, match="init must be"):
            drawn(bad)


@pytest.mark.parametrize(
    ("name", "at_minus_inf", "slopes"),
    [("leaky_relu", -math.inf, 0.01), ("elu", -1, 0), ("silu", 0, 0), ("gelu", 0, 0)],
)
def test_the_new_activations_at_the_infinities(name, at_minus_inf, slopes):
    both = ag.value_and_grad(getattr(ag, name))
    assert (both(-math.inf), both(math.inf)) == ((at_minus_inf, slopes), (math.inf, 1))
    assert math.isnan(both(math.nan)[0])
    assert nn.Neuron(1, activation=name)([1.0]).op == name
