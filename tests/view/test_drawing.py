"""Op-level pictures, and the files that they save as."""

import builtins
import os
import re
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.view.canvas import palette

ROOT = Path(ag.__file__).parent.parent


def chain(length):
    x = Value(1.0)
    for _ in range(length):
        x = x.sin()
    return x


def test_shows_what_the_user_wrote(texts):
    a, b = Value(3, label="a"), Value(4, label="b")
    y = (a * a - b) / 2
    y.backward()
    drawing = ag.draw(y)
    assert texts(drawing, "input") == [
        ["a", "input", "data", "3", "grad", "3"],
        ["b", "input", "data", "4", "grad", "−0.5"],
    ]
    assert texts(drawing, "computed") == [
        ["×", "v1", "a × a", "data", "9", "grad", "0.5"],
        ["−", "v2", "v1 − b", "data", "5", "grad", "0.5"],
    ]
    assert texts(drawing, "output") == [["÷", "out", "v2 ÷ 2", "data", "2.5", "grad", "1"]]
    assert texts(drawing, "constant") == [["2"]]
    assert sorted(texts(drawing, "edge")) == [[], ["0.5"], ["1"], ["3"], ["3"], ["−1"]]


def test_a_dot_appears_as_its_products_and_their_sum(texts):
    neuron = nn.Neuron(2, nonlin=False)
    neuron.w[0].data, neuron.w[1].data = 2, 3
    y = neuron([5, Value(7, label="x")])
    y.backward()
    neuron.w[0].data = 100  # as after an optimiser's step
    drawing = ag.draw(y)
    assert [card[1:4] for card in texts(drawing, "computed")] == [
        ["w0 × 5", "data", "10"],
        ["w1 × x", "data", "21"],
    ]
    assert texts(drawing, "output")[0][:5] == ["+", "out", "sum of 3", "data", "31"]


def test_parameters_name_themselves(batch, texts):
    drawing = ag.draw(batch[1], "op")
    assert "L0.n1.w2" in [card[0] for card in texts(drawing, "parameter")]
    assert "layers[0].neurons[1].w[2]" in drawing.svg  # on hover


def test_gradients_appear_once_backward_has_run(texts):
    w = ag.Parameter(2)
    (w * w).backward()
    y = w * 3
    assert "grad" not in texts(ag.draw(y))
    y.backward()
    assert texts(ag.draw(y), "parameter")[0][-2:] == ["grad", "7"]  # as it is, not as it should be


def test_colour_shows_sign_and_size():
    scale = palette.Scale([-4, 1, None, float("nan")])
    rgb = {x: bytes.fromhex(scale.fill(x)[1:]) for x in (-4, -1, 0, 1)}
    assert rgb[1][0] > rgb[1][2] and rgb[-1][2] > rgb[-1][0]
    assert sum(rgb[-4]) < sum(rgb[-1]) < sum(rgb[0])
    assert scale.fill(float("nan")) not in map(scale.fill, (-4, 0, 4))


def test_a_cut_edge_says_so(texts):
    assert texts(ag.draw(Value(-1).relu()), "edge") == [["0 (cut)"]]


def test_ops_of_the_users_own(texts):
    x = ag.primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,))(Value(2, label="x"))
    y = Value(5 * x.data, (x,), "five<")

    def backward():
        x.grad += 5 * y.grad

    y._backward = backward
    assert {"cube(x)", "five<(v1)", "12", "5"} <= set(texts(ag.draw(y)))


@pytest.mark.parametrize("wrap", [list, tuple, iter, np.array, lambda ys: dict(enumerate(ys))])
def test_several_outputs(wrap, texts):
    x = Value(1)
    assert len(texts(ag.draw(wrap([x + 1, x * 2])), "output")) == 2


def test_labels_show_as_typed(labelled, labels, texts):
    drawing = ag.draw(labelled, title=labels[1])
    assert [card[0] for card in texts(drawing, "input")] == labels
    assert texts(drawing).count(labels[1]) == 2
    assert "<script" not in drawing.svg


def test_control_characters_and_endless_labels_do_no_harm(texts):
    y = Value(1, label="a\x00\x1b\n\ud800") + Value(2, label="x" * 50_000)
    assert [card[0] for card in texts(ag.draw(y), "input")] == [
        r"a\x00\x1b\n\ud800",
        "x" * 199 + "…",
    ]


def test_wrt_and_depth_choose_a_part(texts):
    a, b = Value(1, label="a"), Value(2, label="b")
    y = a.exp() * b.sin()
    shown = texts(ag.draw(y, wrt=a))
    assert "exp(a)" in shown and "sin(b)" not in shown
    assert "Left out: 2 of 5 nodes (1 leaf, 1 sin)." in shown
    assert texts(ag.draw(y, depth=1), "input") == []


def test_a_long_graph_wraps_into_rows_and_keeps_every_edge(texts):
    x, k = Value(1, label="x"), Value(0.9, label="k")
    for _ in range(250):
        x = (k * x).sin()
        x.label = "x"
    drawing = ag.draw(x, "op")
    width, height = map(int, re.findall(r'"(\d+)pt"', drawing.svg))
    assert 1 < width / height < 2.5
    assert len([label for label in texts(drawing, "edge") if label]) == 750
    on_cards = Counter(card[card[0] == "×"] for card in texts(drawing, "node"))
    assert {on_cards[name[1:-1]] for (name,) in texts(drawing, "repeat")} == {1}


@pytest.mark.parametrize("detail", ["op", "neuron", "layer"])
def test_a_graph_from_before_an_update_says_so(detail, batch):
    model, loss = batch
    assert "has changed" not in ag.draw(loss, detail).dot
    nn.SGD(model.parameters(), lr=0.1).step()
    assert "has changed" in ag.draw(loss, detail).dot


def test_a_huge_graph_is_summarised(texts):
    drawing = ag.draw(chain(20_000))
    assert len(texts(drawing, "node")) - len(texts(drawing, "repeat")) == 41
    assert "Left out: 19,961 of 20,001 nodes (19,960 sin, 1 leaf)." in texts(drawing)


def test_a_very_wide_node_is_summarised(texts):
    assert "… 10,000 more" in texts(ag.draw(ag.dot([Value(1)] * 5000, [2.0] * 5000), "op", depth=0))


def test_max_nodes_draws_it_all_within_the_limits_of_png_and_pdf(texts):
    drawing = ag.draw(ag.logsumexp(map(Value, range(1900))), max_nodes=3000)
    assert len(texts(drawing, "node")) == 1901
    assert 20_000 < struct.unpack(">I", drawing.to_bytes("png")[20:24])[0] < 32_767
    assert float(re.search(rb"MediaBox \[ 0 0 \S+ (\S+)", drawing.to_bytes("pdf"))[1]) <= 200 * 72


SAVE_ALL = """
import sys, time, autograd as ag, nn
loss = nn.MLP(2, [3, 1], seed=0)([1, ag.Value(2, label="κλίση")]) ** 2
loss.backward()
for detail in ("op", "neuron", "layer"):
    for suffix in ("svg", "png", "pdf", "dot"):
        ag.draw(loss, detail).save(f"{sys.argv[1]}/{detail}.{suffix}")
ag.explain(loss).save(f"{sys.argv[1]}/walk.html")
"""


def test_the_same_bytes_on_every_run_and_nothing_on_stderr(tmp_path):
    runs = []
    for seed in "12":
        (folder := tmp_path / seed).mkdir()
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", SAVE_ALL, folder]
        assert subprocess.run(command, env=environment, cwd=ROOT, capture_output=True).stderr == b""
        runs.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert runs[0] == runs[1]
    starts = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    assert all(runs[0][f"op.{suffix}"].startswith(start) for suffix, start in starts.items())
    assert b"CreationDate" not in runs[0]["op.pdf"]


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [(ModuleNotFoundError("pygraphviz"), "pip install"), (ImportError("libX11.so.6"), "libx11-6")],
)
def test_without_pygraphviz_only_rendering_fails(failure, remedy, monkeypatch, tmp_path):
    def refuse(name, *args, real=builtins.__import__, **options):
        if name == "pygraphviz":
            raise failure
        return real(name, *args, **options)

    monkeypatch.setattr(builtins, "__import__", refuse)
    y = Value(2) * 3
    assert ag.draw(y).save(tmp_path / "y.dot").read_text(encoding="utf-8").startswith("digraph")
    assert "swap multiplier" in str(ag.explain(y))
    assert "<html" in ag.explain(y).html
    with pytest.raises(ImportError, match=remedy):
        ag.draw(y).save(tmp_path / "y.svg")
    assert not (tmp_path / "y.svg").exists()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ag.draw(2.0), TypeError, "got float"),
        (lambda: ag.draw("x"), TypeError, "got str"),
        (lambda: ag.draw([Value(1), None]), TypeError, "got NoneType"),
        (lambda: ag.draw(nn.MLP), TypeError, "got type"),
        (lambda: ag.draw([]), ValueError, "no Values"),
        (lambda: ag.draw(Value(1), "ops"), ValueError, "got 'ops'"),
        (lambda: ag.draw(Value(1), "layer", depth=1), ValueError, "cannot go with"),
        (lambda: ag.draw(Value(1), depth=1.5), TypeError, "depth must be a whole number"),
        (lambda: ag.draw(Value(1), max_nodes=0), ValueError, "max_nodes must be at least 1"),
        (lambda: ag.draw(Value(1), wrt=Value(2, label="q")), ValueError, "not in this graph: q"),
        (lambda: ag.draw(Value(1)).save("y.jpg"), ValueError, "not as 'jpg'"),
    ],
)
def test_bad_input_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_digits(texts):
    y = Value(2).sigmoid()
    assert "0.880797" in texts(ag.draw(y, digits=6)) and "0.88" in texts(ag.draw(y, digits=2))


def test_a_chain_of_additions_folds_into_one_sum(texts):
    m, c = Value(0.5, label="m"), Value(1, label="c")
    loss = sum((m * x + c - x * x) ** 2 for x in range(12))
    loss.backward()
    drawing = ag.draw(loss, "op")
    assert texts(drawing, "output")[0][:3] == ["+", "out", "sum of 12"]
    assert len(texts(drawing, "computed")) == 12 * 4
    width, height = map(int, re.findall(r'"(\d+)pt"', drawing.svg))
    assert 15 * min(960 / width, 540 / height) > 7  # the points that a number gets on a slide


def test_a_named_or_shared_subtotal_keeps_its_card(texts):
    xs = [Value(i) for i in range(4)]
    named, shared = sum(xs), sum(xs)
    named.label = "named"
    cards = texts(ag.draw(named + shared + shared + 1), "computed")
    assert [card[1] for card in cards] == ["named", "v1"]
