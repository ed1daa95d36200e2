"""Pictures by neuron and by layer, of graphs and of models."""

import random
import re

import pytest
from micrograd import nn as micrograd_nn

import autograd as ag
import nn
from autograd import Value
from autograd.view.text import number


def weights_and_gradients(drawing):
    """What the lines say on hover."""
    found = re.findall(r'tooltip="weight (\S+)  grad (\S+)"', drawing.dot)
    return sorted((float(weight), float(grad)) for weight, grad in found)


def test_a_batch_folds_onto_one_network_that_fits_a_slide(batch, texts):
    model, loss = batch
    drawing = ag.draw(loss)
    assert drawing.detail == "neuron"
    assert [len(texts(drawing, kind)) for kind in ("input", "neuron", "computed")] == [3, 9, 1]
    weights = [w for layer in model.layers for neuron in layer.neurons for w in neuron.w]
    assert weights_and_gradients(drawing) == sorted((w.data, w.grad) for w in weights)
    width, height = map(int, re.findall(r'"(\d+)pt"', drawing.svg))
    assert width < 1500 and height < 800


def test_sample_chooses_whose_numbers_are_shown(batch, texts):
    model, loss = batch
    drawing = ag.draw(loss, sample=1)
    assert [card[1] for card in texts(drawing, "input")] == ["3", "−1", "0.5"]
    output = model([3, -1, 0.5]).data
    assert texts(drawing, "neuron")[-1][1:] == [
        number(output, 3),
        f"δ {number(2 * (output + 1), 3)}",
    ]
    with pytest.raises(ValueError, match="from 0 to 3"):
        ag.draw(loss, sample=4)


def test_the_digits_network_at_each_level(texts):
    model, rng = nn.MLP(784, [16, 16, 10], seed=0), random.Random(0)
    loss = nn.cross_entropy(model([rng.random() for _ in range(784)]), 3)
    loss.backward()
    for subject in (loss, model):
        assert (drawing := ag.draw(subject)).detail == "layer"
        assert {"784 values", "16 neurons, ReLU", "12,560", "170"} <= set(texts(drawing))
        assert "776 more" in texts(ag.draw(subject, "neuron"))
        assert any(text.startswith("Left out") for text in texts(ag.draw(subject, "op")))


@pytest.mark.parametrize("product", [lambda w, x: w * x, lambda w, x: x * w])
@pytest.mark.parametrize("leaf", [Value, ag.Parameter])
def test_neurons_written_by_hand_are_found(product, leaf, texts):
    rng = random.Random(0)
    layers = [[[leaf(rng.random()) for _ in range(4)] for _ in range(n)] for n in (3, 2)]

    def model(xs):
        for layer in layers:
            xs = [(sum(map(product, ws, xs)) + b).tanh() for *ws, b in layer]
        return xs

    loss = sum(nn.sse(model([Value(i), Value(1), Value(2)]), [0, 1]) for i in range(3))
    loss += sum(w * w for w in layers[0][0])
    loss.backward()
    weights = [w for layer in layers for *ws, _ in layer for w in ws]
    drawing = ag.draw(loss)
    assert weights_and_gradients(drawing) == sorted((w.data, w.grad) for w in weights)
    assert len(texts(drawing, "neuron")) == 5


def test_micrograds_own_nn_draws(monkeypatch, texts):
    monkeypatch.setattr(micrograd_nn, "Value", Value)
    model = micrograd_nn.MLP(3, [4, 4, 1])
    for subject in (model, model([1, 2, 3])):
        assert len(texts(ag.draw(subject), "neuron")) == 9


def test_a_custom_activation_belongs_to_its_neuron(texts):
    model = nn.MLP(1, [1, 1], activation=lambda z: z * z.sigmoid(), seed=0)
    drawing = ag.draw(model([2]), "neuron")
    assert texts(drawing, "neuron")[0] == ["n0", number(model.layers[0]([2]).data, 3)]
    assert "custom" in texts(drawing)


def test_a_softmax_between_layers_gets_units_of_its_own(texts):
    drawing = ag.draw(nn.MLP(2, [3, 1], activation="softmax")([1, 2]), "neuron")
    assert [len(texts(drawing, kind)) for kind in ("neuron", "computed")] == [4, 3]


def test_a_wide_softmax_is_joined_through_its_sum(texts):
    drawing = ag.draw(nn.MLP(2, [200], output="softmax", seed=0)([1, 2]), "neuron")
    assert len(texts(drawing, "computed")) == 8 + 1
    assert drawing.dot.count("dashed") == 3 * 8


def test_a_recurrent_network_unrolls_and_a_long_one_is_abridged(texts):
    cell, h = nn.Layer(3, 2, activation="tanh", seed=0), [0, 0]
    for x in range(30):
        h = cell([x, *h])
    assert "23 more layers" in texts(ag.draw(h))
    assert "24 more layers" in texts(ag.draw(h, "neuron"))


def test_a_convolution_is_not_taken_for_a_batch(texts):
    kernel, head = nn.Neuron(2, seed=0), nn.Neuron(3, seed=1)
    xs = [Value(i) for i in range(4)]
    drawing = ag.draw(head([kernel(xs[i : i + 2]) for i in range(3)]), "neuron")
    assert len(texts(drawing, "neuron")) == 4
    assert "samples" not in drawing.dot


def test_a_graph_without_neurons_stays_at_op_level():
    assert ag.draw(Value(1).exp() + 1, "neuron").detail == "op"


def test_a_model_is_read_as_it_is_now(texts):
    model = nn.MLP(2, [2, 1], seed=0)
    model.layers[0].neurons[1].w = [Value(7), 8.0]
    model.layers[1].neurons[0].b = Value(9)
    assert {"7", "8", "bias 9", "ReLU", "linear"} <= set(texts(ag.draw(model)))


def test_a_model_whose_wiring_is_unknown_shows_its_parts(texts):
    class Gated(nn.Module):
        def __init__(self):
            self.layers, self.gain = [nn.Layer(2, 3), nn.Layer(3, 1)], ag.Parameter(2)

    cards = [card[:2] for card in texts(ag.draw(Gated()), "node")]
    assert cards == [
        ["layers[0]", "9 parameters"],
        ["layers[1]", "4 parameters"],
        ["gain", "1 parameter"],
    ]
    with pytest.raises(ValueError, match=r"draw\(model\(x\)\)"):
        ag.draw(Gated(), "op")
    with pytest.raises(ValueError, match="no parameters"):
        ag.draw(nn.Module())


class Residual(nn.Module):
    def __init__(self):
        self.head = nn.Neuron(3, activation="sigmoid")
        self.layers = [nn.Layer(2, 3, activation="linear"), nn.Layer(3, 3)]
        self.gain, self.calls = ag.Parameter(2), 0

    def __call__(self, x):
        self.calls += 1
        hidden = [z.tanh() for z in self.layers[0](x)]
        skipped = [a + b for a, b in zip(hidden, self.layers[1](hidden))]
        return self.gain * self.head(skipped) + random.random()


def test_a_users_own_model_is_drawn_as_its_call_wires_it(texts):
    model = Residual()
    model([1, 2]).backward()
    random_state = random.getstate()
    drawing = ag.draw(model)
    assert [len(texts(drawing, kind)) for kind in ("input", "neuron", "computed")] == [2, 7, 4]
    assert {"tanh", "ReLU", "sigmoid"} <= set(texts(drawing))
    weights = [p for path, p in model.named_parameters() if ".w[" in path]
    assert weights_and_gradients(drawing) == sorted((w.data, w.grad) for w in weights)
    assert texts(drawing, "input") == [["x0"], ["x1"]]  # no made-up numbers
    assert "gain = 2" in texts(drawing)
    assert "gain" in texts(ag.draw(model, "op"))
    assert (model.calls, random.getstate()) == (1, random_state)


def test_a_model_may_take_one_number_or_keep_a_state(texts):
    class Line(nn.Module):
        def __init__(self):
            self.slope, self.intercept = ag.Parameter(7), ag.Parameter(9)

        def __call__(self, x):
            return self.slope * x + self.intercept

    class Recurrent(nn.Module):
        def __init__(self):
            self.cell, self.state = nn.Layer(3, 2), [0, 0]

        def __call__(self, x):
            self.state = self.cell([*x, *self.state])
            return self.state

    assert {"x", "7", "bias 9"} <= set(texts(ag.draw(Line())))
    model = Recurrent()
    assert len(texts(ag.draw(model), "neuron")) == 2
    assert model.state == [0, 0]


def test_a_model_that_takes_no_list_of_numbers_shows_its_parts(texts):
    class Pair(Residual):
        def __call__(self, x, y):
            return super().__call__([x, y])

    assert texts(ag.draw(Pair()), "node")[0][:2] == ["head", "4 parameters"]


def test_a_perceptron_network_shows_outputs_weights_and_deltas(labels, texts):
    x, h, o = labels[:3]
    net = nn.Network(inputs=[x], outputs=[o], edges=[(x, h), (h, o), (x, o)])
    assert texts(ag.draw(net), "neuron") == [[h], [o]]
    net.backpropagate([1], [1], alpha=0.5)
    drawing = ag.draw(net)
    result = net.backpropagate([1], [1], alpha=0)
    assert f"target 1, E = {result.error:.4g}." in drawing.dot
    assert texts(drawing, "neuron") == [
        [name, number(net[name].output, 3), f"δ {number(result.delta[name], 3)}"] for name in (h, o)
    ]
    assert f"w {number(net.w[x, o], 3)}" in texts(drawing)
    assert f"G {number(result.gradient[x, o], 3)}" in texts(drawing)
    assert ag.draw(net, "layer").svg != ag.draw(net, "op").svg


def test_a_perceptron_network_is_worked_afresh_and_left_as_it_was(texts):
    net = nn.Network.from_sizes([2, 2, 1], seed=0)
    result = net.backpropagate([1, 0.5], [1], alpha=5)
    [name, shown, _] = texts(ag.draw(net), "neuron")[-1]
    assert (name, shown) == ("o1", number(net([1, 0.5]).data, 3))
    assert net["o1"].delta == result.delta["o1"] and not any(p.grad for p in net.parameters())
    net.feed([0, 2])
    assert texts(ag.draw(net), "input") == [["x1", "0"], ["x2", "2"]]
    assert "δ" not in ag.draw(net).svg


def test_a_formula_is_not_dressed_as_a_network(texts):
    a, b, c = (Value(x, label=name) for name, x in zip("abc", (0.1, 0.5, -0.3)))
    h = a
    for _ in range(15):
        h = (h * b + c).tanh() + a
    assert ag.draw(h).detail == "op"
    assert [card[0] for card in texts(ag.draw(h), "input")] == ["a", "b", "c"]
    assert "Not named here: a, b, c." in ag.draw(h, "layer").dot
    assert (
        ag.draw(sum((a * Value(x).sin() + b * Value(x).cos()) ** 2 for x in range(9))).detail
        == "op"
    )


def test_neurons_keep_the_models_numbering(texts):
    def by_hand(x):
        return [Value(j + 1) * x[0] + Value(1) * x[1] + Value(0) for j in range(3)]

    for model in nn.MLP(2, [3], seed=0), nn.Layer(2, 3, nonlin=False, seed=0), by_hand:
        logits = model([0.5, 2])
        loss = -nn.softmax(logits)[1].log()
        expected = [[f"n{i}", number(z.data, 3)] for i, z in enumerate(logits)]
        assert texts(ag.draw(loss, "neuron"), "neuron") == expected
        sums = [(s.symbols[:2], s.result) for s in ag.explain(loss, detail="neuron")[:3]]
        assert sums == [(f"o{i + 1}", z.data) for i, z in enumerate(logits)]
    alone = nn.MLP(2, [3], seed=0)([0.5, 2])[2] ** 2 + 1
    assert "o3" in ag.explain(alone, detail="neuron")[0].symbols


def test_a_shared_gain_stands_beside_each_neuron_that_it_scales(texts):
    gain, first, last = ag.Parameter(2, "gain"), nn.Layer(2, 3, seed=0), nn.Neuron(3, seed=0)
    y = last([(gain * gain).sqrt() * h for h in first([1, 2])])
    assert texts(ag.draw(y, "neuron")).count("gain = 2") == 3


def test_a_target_stands_beside_the_loss(texts):
    model = nn.MLP(2, [2, 1], seed=0)
    loss = sum((model([x, 1]) - Value(7 + x, label=f"t{x}")) ** 2 for x in range(3))
    shown = texts(ag.draw(loss, "neuron", sample=1))
    assert "t1 = 8" in shown and any("Not named here: t0, t2." in text for text in shown)


@pytest.mark.parametrize("detail", ["op", "neuron", "layer"])
def test_a_diverged_model_still_draws(detail, texts):
    model = nn.MLP(2, [2, 1], activation="tanh", seed=0)
    model.parameters()[0].data, model.parameters()[3].data = float("nan"), float("inf")
    y = model([1, 2])
    y.backward()
    assert "nan" in texts(ag.draw(y, detail))
