"""A weight is found, trained and saved wherever a model keeps it, and nothing else is."""

import logging
from collections import ChainMap, UserDict, UserList, namedtuple
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import nn
from nn import Parameter


class Holder(nn.Module):
    def __init__(self, **attributes):
        for name, item in attributes.items():
            setattr(self, name, item)


class Plain:
    def __init__(self, w):
        self.w = w

    def get(self):
        return self.w


@dataclass(frozen=True, slots=True)
class Record:
    w: object


class Slotted:
    __slots__ = ("__w", "unset")

    def __init__(self, w):
        self.__w = w

    def get(self):
        return self.__w


class SlottedModule(nn.Module):
    __slots__ = ("w",)

    def __init__(self, w):
        self.w = w


class Lookup(Mapping):
    def __init__(self, w):
        self.entries = {"w": w}

    def __getitem__(self, key):
        return self.entries[key]

    def __iter__(self):
        return iter(self.entries)

    def __len__(self):
        return 1


def attribute(box):
    return box.w


def item(box):
    return box["w"]


def call(box):
    return box()


# How to wrap a weight, how to get it back, and its key in the state dict.
PLACES = {
    "object": (Plain, attribute, "box.w"),
    "dataclass": (Record, attribute, "box.w"),
    "namedtuple": (namedtuple("Pair", "w"), attribute, "box"),
    "namespace": (lambda w: SimpleNamespace(w=w), attribute, "box.w"),
    "slots": (Slotted, Slotted.get, "box._Slotted__w"),
    "module's slots": (SlottedModule, attribute, "box.w"),
    "class attribute": (lambda w: type("Shared", (Holder,), {"w": w})(), attribute, "box.w"),
    "mapping": (Lookup, item, "box.entries.w"),
    "proxy": (lambda w: MappingProxyType({"w": w}), item, "box.w"),
    "chain": (lambda w: ChainMap({"w": w}), item, "box.w"),
    "user dict": (lambda w: UserDict(w=w), item, "box.w"),
    "user list": (lambda w: UserList([w]), lambda box: box[0], "box.0"),
    "series": (lambda w: pd.Series({"w": w}), item, "box.0"),
    "frame": (lambda w: pd.DataFrame([[w]]), lambda box: box.iat[0, 0], "box.0"),
    "partial": (lambda w: partial(lambda w: w, w=w), call, "box.w"),
    "method": (lambda w: Plain(w).get, call, "box.__self__.w"),
    "closure": (lambda w: lambda: w, call, "box.w"),
}


def data(model):
    return [p.data for p in model.parameters()]


@pytest.mark.filterwarnings("ignore::nn.EagerWarning")
@pytest.mark.parametrize("place", PLACES)
def test_a_weight_is_found_trained_and_saved(place, tmp_path):
    wrap, unwrap, key = PLACES[place]

    class Line(Holder):
        def __call__(self, x):
            return unwrap(self.box) * x

    model, other = Line(box=wrap(Parameter(1))), Line(box=wrap(Parameter(0)))
    nn.train_step(model, nn.sse, nn.SGD(model.parameters(), 0.5))([1.0], [4.0])
    nn.save(model, tmp_path / "m.npz")
    nn.load(other, tmp_path / "m.npz")
    assert (unwrap(other.box).data, list(other.state_dict())) == (2.5, [key])


def test_a_layer_in_an_object_keeps_its_layout_and_its_activation(tmp_path):
    model = Holder(box=Record([nn.Layer(3, 2, activation="tanh")]))
    assert list(model.state_dict()) == ["box.w.0.weight", "box.w.0.bias"]
    assert model.named_parameters()[0][0] == "box.w[0].neurons[0].w[0]"
    nn.save(model, tmp_path / "m.npz")
    with pytest.raises(ValueError, match=r"box\.w\.0\.weight was trained with activation 'tanh'"):
        nn.load(Holder(box=Record([nn.Layer(3, 2)])), tmp_path / "m.npz")


def test_an_activation_may_hold_a_weight():
    class Leaky(Plain):
        def __call__(self, x):
            return x.relu() + self.w * x

    layer = nn.Layer(2, 2, activation=Leaky(Parameter(0.1)))
    assert list(layer.state_dict()) == ["weight", "bias", "neurons.0.activation.w"]
    assert len(layer.parameters()) == 7


def test_a_weight_in_a_set_trains_but_needs_a_place_to_be_saved():
    a, b = Parameter(1), Parameter(2)
    model = Holder(chosen={a, b}, a=a)
    assert model.parameters() == [a, b]
    with pytest.raises(ValueError, match=r"1 of the model's weights.*set.*list"):
        model.state_dict()
    model.b = b
    assert list(model.state_dict()) == ["a", "b"]


def test_what_is_not_the_models_is_left_alone():
    model, stranger = Holder(w=Parameter(1)), nn.Neuron(2)
    model.optimizer = type("Mine", (nn.SGD,), {})(stranger.parameters())
    model.trainer = SimpleNamespace(model=model, optimizer=model.optimizer, teacher=stranger)
    model.logger, model.library, model.kind = logging.Logger("model"), np, Holder
    model.logger.stranger = stranger
    model.table, model.callback = pd.DataFrame({"a": ["x", "y"]}), lambda: stranger
    assert (data(model), list(model.state_dict())) == ([1], ["w"])


def test_a_class_may_list_its_instances():
    class Counted(Holder):
        made = ()

    Counted.made = [Counted(w=Parameter(1)), Counted(w=Parameter(2))]
    assert data(Counted.made[1]) == [2]


def test_long_chains_and_dense_graphs_of_objects_end():
    chain, nodes = Parameter(1), [Plain(None) for _ in range(40)]
    for _ in range(5000):
        chain = Plain(chain)
    for node in nodes:
        node.w = list(nodes)
    model = Holder(nodes=nodes, chain=chain)
    assert list(model.state_dict()) == ["chain" + ".w" * 5000]


def test_overrides_may_repeat_a_weight_refer_back_or_hold_one_back():
    class Adding(Holder):
        def parameters(self):
            return [*super().parameters(), self.box.w]

    class Freezing(Holder):
        def parameters(self):
            found = super().parameters()
            found.remove(self.box.w)
            return found

    outer = Adding(box=Plain(Parameter(1)), inner=Adding(box=Plain(Parameter(2))))
    outer.inner.box.owner = outer
    assert data(outer) == [1, 2]
    frozen = Freezing(box=Plain(Parameter(1)))
    assert (data(frozen), list(frozen.state_dict())) == ([], ["box.w"])
