"""The lessons print the numbers that their text claims."""

import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax


def test_three_derivatives(run):
    lesson = run("01_three_derivatives.py")
    exact = 3 * math.sin(1.5) + 2.25 * math.cos(1.5)
    assert lesson.numbers("by hand:") + lesson.numbers("by graph:") == approx(
        [exact] * 2, abs=2e-15
    )
    assert 1e-8 < abs(lesson.numbers("numerical:")[0] - exact) < 1e-5
    for name, best in ("one-sided", 1e-8), ("centred", 1e-5):
        error, h = lesson.numbers(f"{name}:")
        errors = lesson.variables["errors"][name]
        assert best / 30 < h < best * 30
        assert 0 < error < min(errors[0], errors[-1]) / 1e5

    calls, point = [], [0.3, -1.0, 2.0, 0.7]

    def loss(ws):
        calls.append(ws)
        return lesson.variables["loss"](ws)

    by_graph = lesson.variables["gradient_by_graph"](loss, point)
    assert len(calls) == 1
    assert lesson.variables["gradient_by_nudging"](loss, point) == approx(by_graph, rel=1e-5)
    assert len(calls) == 1 + len(point) + 1
    assert lesson.files() == ["01_three_derivatives.png"]


def test_add_mul_and_a_shared_node(run):
    lesson = run("02_add_mul_shared.py")
    assert lesson.numbers("a + b")[-2:] == [10, 10]
    assert lesson.numbers("a * b")[-2:] == [30, 20]
    assert lesson.numbers("right") == lesson.numbers("engine") == [5, 15, 10]
    assert lesson.numbers("overwritten") == [4, 12, 8]
    assert lesson.numbers("wrong_order") == [5, 3, 2]
    assert lesson.numbers("Nudging") == [15]
    assert "gradient distributor" in lesson.text and "swap multiplier" in lesson.text
    assert len(lesson.files()) == 6


def test_one_node_per_layer(run):
    def error(w1):
        o = 1.5
        for w in w1, -1.2, 1.5:
            o = 1 / (1 + math.exp(-(w * o + 0.1)))
        return o * o / 2

    lesson = run("03_one_node_per_layer.py")
    slope = (error(0.8 + 1e-5) - error(0.8 - 1e-5)) / 2e-5
    assert lesson.numbers("dE/dw1 as a product:") == approx([slope], abs=1e-10)
    assert lesson.numbers("dE/dw1 by backward():") == approx([slope], abs=1e-10)
    sigmoid, relu = (np.array(curve) for curve in lesson.variables["vanishing"].values())
    assert (sigmoid > 0).all() and (sigmoid[1:] < sigmoid[:-1] / 4).all()
    assert (relu > 1).all()
    assert lesson.numbers("20 ") == approx([2.8e-14, 5.25], rel=0.02, abs=0)
    assert lesson.files() == ["03_chain.html", "03_chain.tex", "03_vanishing_gradients.png"]


def test_delta_rule_and_xor(run):
    lesson = run("04_delta_rule_xor.py")
    for name in "delta[o]", "delta[h]", "G[h,o]", "G[x1,o]", "G[x1,h]":
        by_hand, engine = lesson.numbers(name)
        assert by_hand == engine != 0
    table = np.array([lesson.numbers(row) for row in ("0  0", "0  1", "1  0", "1  1")])
    target, with_h, without_h = table.T
    assert target.tolist() == [0, 1, 1, 0]
    assert with_h == approx(target, abs=0.05)
    assert without_h == approx([0.5] * 4, abs=0.15)
    assert lesson.numbers("One step takes") == approx([0.298371109, 0.291028], abs=3e-7)
    assert len(lesson.files()) == 5


def test_few_nodes_per_layer(run):
    lesson = run("05_few_nodes_per_layer.py")
    X, Z, W, grad = (lesson.variables[name] for name in ("X", "Z", "W", "grad"))
    assert lesson.numbers("sum of x1 * dL/dz2:") == lesson.numbers("w12.grad:") != [0]
    assert grad(W) == approx(X.T @ grad(Z))
    exps = np.exp(np.array([0.4, 1.0]) @ [[0.3, -0.5, 0.8], [-0.6, 0.9, 0.1]])
    for way in "p - y:", "through exp, divide and log:", "through cross_entropy:":
        assert lesson.numbers(way) == approx(exps / exps.sum() - [1, 0, 0], abs=1e-4)
    assert max(lesson.numbers("z3 for each sample:")) < 0
    assert lesson.numbers("gradients of w13, w23, b3:") == [0, 0, 0]
    assert lesson.numbers("with zero_grad:")[0] < 1e-4
    assert lesson.numbers("without:")[0] > 0.9 * lesson.variables["forgotten"][0]
    steps = {step.symbols: step.matrix for step in lesson.variables["walk"]}
    assert steps["∂L/∂W1 = Xᵀ δ1"] == approx(grad(W)) and "δ2 = P − Y" in steps
    pages = ["05_dead_relu.html", "05_few_nodes.png", "05_matrices.html", "05_softmax.html"]
    assert lesson.files() == pages


def test_fit_an_ode(run):
    lesson = run("08_fit_an_ode.py")
    misfit, guess = lesson.variables["misfit"], lesson.variables["GUESS"]
    slopes = [(misfit(guess + h) - misfit(guess - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    for kind in "eager", "compiled":
        assert lesson.numbers(f"gradient at the guess, {kind}:") == approx(slopes, rel=1e-5)
    for name in lesson.variables["NAMES"]:
        guessed, fitted, true = lesson.numbers(name)
        assert fitted == approx(true, rel=0.05) and guessed != approx(true, rel=0.15)
    assert lesson.numbers("misfit:")[1] == approx(0.1**2, rel=0.25)
    assert lesson.files() == ["08_fit_an_ode.png"]


@pytest.mark.filterwarnings("error::nn.EagerWarning")
def test_attention(run):
    lesson = run("09_attention.py")
    names = "TEXT", "encode", "surprise", "write"
    text, encode, surprise, write = (lesson.variables[name] for name in names)
    weights = {
        name: np.array([[w.data for w in row] for row in rows])
        for name, rows in lesson.variables["weights"].items()
    }

    def normalise(x):
        return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)

    def in_numpy(tokens):
        x = weights["characters"][tokens[:-1]] + weights["places"]
        query, key, value = (
            (normalise(x) @ weights[name].T).reshape(16, 3, 8) for name in ("query", "key", "value")
        )
        answers = np.einsum("thd,shd->hts", query, key) / math.sqrt(8)
        shares = softmax(np.where(np.tri(16), answers, -np.inf), axis=2)
        x = x + np.einsum("hts,shd->thd", shares, value).reshape(16, -1) @ weights["mix"].T
        x = x + np.maximum(normalise(x) @ weights["up"].T, 0) @ weights["down"].T
        chances = softmax(x @ weights["scores"].T, axis=1)[range(16), tokens[1:]]
        return -np.log(chances).mean(), shares.mean(axis=0)

    windows = [encode(text[i : i + 17]) for i in range(len(text) - 16)]
    losses = [in_numpy(window)[0] for window in windows]
    assert [surprise(window).data for window in windows] == approx(losses, rel=1e-9)
    assert lesson.numbers("with attention:") == approx([np.mean(losses)], abs=0.05)
    assert surprise.stats().python == 1
    attention = np.nan_to_num(lesson.variables["attention"])
    assert attention == approx(in_numpy(windows[text.index("Simple is")])[1])

    tokens = np.array(encode(text))
    before, after = tokens[:-1], tokens[1:]
    floor = np.mean([-math.log(np.mean(after[before == a] == b)) for a, b in zip(before, after)])
    assert lesson.numbers("the best from one character:") == approx([floor], abs=1e-3)
    assert np.mean(losses) < floor / 4

    def real_words(temperature):
        words = " ".join(write(text[:16], 40, temperature)[16:] for _ in range(15)).split()
        return np.isin(words, text.split()).mean()

    assert real_words(0.2) > 0.7 > real_words(2.0)
    assert lesson.files() == ["09_attention.png"]


def test_forward_mode(run):
    lesson = run("10_forward_mode.py")
    exact = math.sin(6) + 6 * math.cos(6)
    for way in "dual numbers:", "forward mode:", "reverse mode:":
        assert lesson.numbers(way) == approx([exact], abs=1e-9)
    costs = np.array(lesson.variables["costs"])
    assert (np.diff(costs[:, 0] / costs[:, 1]) > 0).all() and costs[-1, 0] > 8 * costs[-1, 1]
    assert lesson.files() == ["10_forward_mode.html", "10_forward_mode.png"]


def test_the_notebook(examples, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(examples.parent))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(examples / "tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text", "") for output in outputs)
    for claim in (
        "y = 0.1824, dy/dw = -0.1491, dy/dx = 0.2983",
        "gradient: [ -2. 200.]",
        "Hessian: [[802.0, -400.0], [-400.0, 200.0]]",
        "passes gradcheck: True",
        "cube at 2: 12.0",
        "leaky(-5) = -0.5",
        "E = 0.1676, delta[h] = -0.0163",
        "same predictions: True",
    ):
        assert claim in text
    assert "Warning" not in text and "epoch 60/60" in text
    assert "stderr" not in [output.get("name") for output in outputs]
    assert float(re.search(r"accuracy: (.*)%", text)[1]) >= 95
    assert float(re.search(r"radius: (.*)", text)[1]) == approx(0.75, abs=0.03)
    shown = [kind for output in outputs for kind in output.get("data", {})]
    assert shown.count("image/png") >= 3 and shown.count("image/svg+xml") == 2
    assert "text/html" in shown


@pytest.mark.parametrize("pattern", ["[01]*.py", "digits.py", "*.ipynb"])
def test_the_readme_lists_every_lesson(examples, pattern):
    readme = (examples / "README.md").read_text(encoding="utf-8")
    places = [readme.index(f"]({path.name})") for path in sorted(examples.glob(pattern))]
    assert places and places == sorted(places)
