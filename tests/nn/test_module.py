"""Finding parameters, naming them, and moving them in and out as arrays."""

import copy
import inspect
import pickle
from collections import deque

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Parameter, Value


class Holder(nn.Module):
    def __init__(self, **attributes):
        for name, item in attributes.items():
            setattr(self, name, item)


class FrozenBias(nn.Neuron):
    def parameters(self):
        return [p for p in super().parameters() if p is not self.b]


def data(model):
    return [p.data for p in model.parameters()]


def shapes(model):
    return {key: array.shape for key, array in model.state_dict().items()}


def test_parameters_come_from_every_kind_of_container_once_each():
    p = [Parameter(i) for i in range(7)]
    model = Holder(
        a=p[0],
        rows=[[p[1]], (Value(7.0), 3.0, "text")],
        table={"k": p[2]},
        array=np.array([[p[3], p[4]]], dtype=object),
        queue=deque([p[5]]),
        child=Holder(again=p[0], b=p[6]),
        computed=p[0] * Parameter(9),
        numbers=np.ones(3),
    )
    assert [(name, p.data) for name, p in model.named_parameters()] == [
        ("a", 0),
        ("rows[0][0]", 1),
        ("rows[1][0]", 7),
        ("table['k']", 2),
        ("array[0][0]", 3),
        ("array[0][1]", 4),
        ("queue[0]", 5),
        ("child.b", 6),
    ]


def test_cycles_and_heavy_sharing_end():
    model = Holder(w=Parameter(1))
    model.loop = [model]
    model.loop.append(model.loop)
    assert shapes(model) == {"w": ()}
    for _ in range(60):  # 2**60 paths lead to the one parameter
        model = Holder(left=model, right=model)
    assert data(model) == [1]


def test_a_submodule_may_hold_parameters_back_but_they_are_still_state():
    model = Holder(neuron=FrozenBias(2))
    assert model.parameters() == model.neuron.w
    assert shapes(model) == {"neuron.weight": (1, 2), "neuron.bias": (1,)}


def test_parameters_that_only_an_override_knows_are_state():
    class Closure(nn.Module):
        def __init__(self):
            hidden = [Parameter(1), Parameter(2)]
            self.get = lambda: hidden

        def parameters(self):
            return self.get()

    model = Closure()
    model.load_state_dict({"parameters": [3, 4]})
    assert data(model) == [3, 4]


def test_parameters_carry_their_paths_even_when_appended():
    class Stack(nn.Module):
        def __init__(self, depth):
            self.layers = []
            for _ in range(depth):
                self.layers.append(nn.Layer(2, 2))
            self.alias = self.layers[0]

    for model in Stack(2), nn.MLP(2, [2, 2]):
        assert all(p.name == path for path, p in model.named_parameters())
        assert model.layers[1].neurons[0].w[1].name == "layers[1].neurons[0].w[1]"
    assert list(inspect.signature(Stack).parameters) == ["depth"]


def test_zero_grad_reaches_parameters_and_plain_values():
    model = Holder(a=Parameter(2), b=Value(3))
    (model.a * model.b).backward()
    model.zero_grad()
    assert (model.a.grad, model.b.grad) == (0, 0)
    Holder().zero_grad()


def test_an_mlp_has_the_layout_of_torch_linear():
    model = nn.MLP(3, [4, 2], seed=0)
    model.layers[0].neurons[2].b.data = 0.5
    state = model.state_dict()
    assert list(state) == ["layers.0.weight", "layers.0.bias", "layers.1.weight", "layers.1.bias"]
    w0, b0, w1, b1 = state.values()
    x = np.array([1.0, -2.0, 0.5])
    assert [v.data for v in model(x)] == pytest.approx(np.maximum(x @ w0.T + b0, 0) @ w1.T + b1)
    w0[:] = 0
    assert model.layers[0].neurons[0].w[0].data != 0


def test_a_hand_written_module_has_an_array_for_each_rectangle():
    layer = nn.Layer(3, 2)
    layer.gain = Parameter(1)
    model = Holder(
        fc=layer,
        scale=Value(2),
        weight=[[Parameter(3 * i + j) for j in range(3)] for i in range(2)],
        ragged=[[Parameter(0)], [Parameter(0), Parameter(0)]],
        heads={"left": nn.Neuron(2)},
        sizes=[3, 2],
    )
    assert shapes(model) == {
        "fc.weight": (2, 3),
        "fc.bias": (2,),
        "fc.gain": (),
        "scale": (),
        "weight": (2, 3),
        "ragged.0": (1,),
        "ragged.1": (2,),
        "heads.left.weight": (1, 2),
        "heads.left.bias": (1,),
    }
    assert model.state_dict()["weight"].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("change", ["extra", "pruned", "replaced", "constant"])
def test_an_altered_layer_loses_no_parameter(change):
    layer = nn.Layer(2, 2)
    if change == "extra":
        layer.neurons[1].slope = Parameter(0.1)
    elif change == "pruned":
        layer.neurons[1].w.pop()
    elif change == "replaced":
        layer.neurons[1] = Holder(w=[Parameter(1)])
    else:
        layer.neurons[1].w[0] = 0.0
    layer.load_state_dict({key: np.full(shape, 7) for key, shape in shapes(layer).items()})
    assert set(data(layer)) == {7}
    assert "parameters" not in shapes(layer)


def test_loading_writes_into_the_same_parameters():
    model, other = nn.MLP(2, [3, 1], seed=0), nn.MLP(2, [3, 1], seed=1)
    before = model.parameters()
    model([1, 2])
    model.load_state_dict({k: v.tolist() for k, v in reversed(other.state_dict().items())})
    assert model.parameters() == before
    assert data(model) == data(other)
    assert model([1, 2]).data == other([1, 2]).data


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.pop("layers.1.bias"), "missing layers.1.bias"),
        (lambda s: s.update(extra=1), "has no extra"),
        (lambda s: s.update({"layers.1.weight": np.ones((3, 1))}), r"\(3, 1\).*\(1, 3\)"),
        (lambda s: s.update({"layers.1.bias": ["1"]}), r"layers.1.bias\[0\]: expected a real"),
        (lambda s: s.update({"layers.1.bias": [1j]}), r"layers.1.bias\[0\]: expected a real"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, message):
    model, state = nn.MLP(2, [3, 1], seed=0), nn.MLP(2, [3, 1], seed=1).state_dict()
    before = data(model)
    change(state)
    with pytest.raises((ValueError, TypeError), match=message):
        model.load_state_dict(state)
    assert data(model) == before


def test_shared_weights_must_be_given_the_same_numbers():
    shared = Parameter(1)
    model = Holder(a=shared, b=[shared, Parameter(2)])
    model.load_state_dict({"a": 5, "b": [5, 6]})
    with pytest.raises(ValueError, match="shares parameters of b"):
        model.load_state_dict({"a": 7, "b": [8, 9]})
    assert data(model) == [5, 6]


def test_two_parts_with_one_key_are_refused():
    with pytest.raises(ValueError, match=r"both be stored as 'd\.1'"):
        Holder(d={1: Parameter(0), "1": Parameter(1)}).state_dict()


CLONES = [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize("zeroed", ["model", "optimizer"])
def test_an_optimiser_copied_without_its_model_says_so(clone, zeroed):
    model = nn.MLP(2, [1], seed=0)
    model([1, 2]).backward()
    model, optimizer = clone(model), clone(nn.SGD(model.parameters()))
    with pytest.raises(ValueError, match="none of the optimiser's parameters"):
        nn.train_step(model, nn.mse, optimizer)([[1, 2]], [3])
    with pytest.warns(UserWarning, match="with its model in one call"):
        for _ in range(2):
            (model if zeroed == "model" else optimizer).zero_grad()
            nn.mse(model([1, 2]), 3).backward()
            optimizer.step()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("clone", CLONES)
def test_a_copy_of_model_and_optimiser_trains_on_its_own(clone):
    model = nn.MLP(2, [3, 1], activation=ag.tanh, seed=0)
    optimizer = nn.Adam(model.parameters(), lr=0.1)

    def step(model, optimizer):
        optimizer.zero_grad()
        nn.mse(model([1, 2]), 3).backward()
        optimizer.step()

    step(model, optimizer)
    twin, twin_optimizer = clone((model, optimizer))
    before = data(model)
    step(twin, twin_optimizer)
    assert data(model) == before != data(twin)
    step(model, optimizer)
    assert data(model) == data(twin)
