"""The network of a model, read from its attributes without running it."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from autograd.core.operation import BUILT_IN, data_of
from autograd.engine import Value
from autograd.view.graphs.snapshot import label_of
from autograd.view.networks.network import Connection, Network, Unit
from autograd.view.text import DIGITS, number, printable

_MARKS = ("diagram", "named_parameters", "parameters", "layers", "neurons", "w")


def is_model(subject: object) -> bool:
    """Whether this looks like a network, a layer, a neuron or some other Module."""
    return not isinstance(subject, (Value, type)) and any(hasattr(subject, m) for m in _MARKS)


def has_own_call(model: Any) -> bool:
    """Whether the user wrote its `__call__`, so that its attributes do not tell how it is wired."""
    if not callable(model) or hasattr(model, "diagram"):
        return False
    return type(model).__call__.__module__ not in ("nn.layers", "micrograd.nn")


def named_parameters(model: Any) -> list[tuple[str, Value]]:
    """A model's parameters with their paths, whichever way it offers them."""
    if hasattr(model, "named_parameters"):
        named = list(model.named_parameters())
    else:
        parameters = model.parameters() if hasattr(model, "parameters") else ()
        named = [(f"parameters()[{i}]", p) for i, p in enumerate(parameters)]
    for path, parameter in named:
        if not isinstance(parameter, Value):
            raise TypeError(f"{path} must be a Value, got {type(parameter).__name__}")
    return named


def model_network(model: Any, digits: int = DIGITS) -> Network | None:
    """The Network, or None if only the model's `__call__` knows how its parts are joined."""
    if hasattr(model, "diagram"):
        return _from_diagram(model.diagram(), digits)
    layers = _layers(model)
    if not layers:
        return None
    neurons = [neuron for _, _, row in layers for neuron in row]
    drawn = {id(p): p for neuron in neurons for p in (*neuron.w, getattr(neuron, "b", None))}
    if any(id(parameter) not in drawn for _, parameter in named_parameters(model)):
        return None
    with_grads = any(isinstance(p, Value) and p.grad for p in drawn.values())

    def grad(p: Any) -> float | None:
        return float(p.grad) if with_grads and isinstance(p, Value) else None

    previous = [Unit(f"x{i}", "input", 0) for i in range(len(neurons[0].w))]
    units = previous[:]
    for column, (path, layer, row) in enumerate(layers, 1):
        if any(len(neuron.w) != len(previous) for neuron in row):
            return None
        current = []
        for i, neuron in enumerate(row):
            unit = Unit(label_of(neuron) or f"n{i}", "neuron", column, layer=path)
            unit.operation = _activation(layer, neuron)
            unit.incoming = [
                Connection(x, data_of(w), grad(w), label_of(w)) for x, w in zip(previous, neuron.w)
            ]
            if (bias := getattr(neuron, "b", None)) is not None:
                unit.bias, unit.bias_grad, unit.bias_label = (
                    data_of(bias),
                    grad(bias),
                    label_of(bias),
                )
            current.append(unit)
        units += current
        previous = current
    return Network(units)


def _layers(model: Any) -> list[tuple[str, Any, list[Any]]]:
    """Each layer's path, itself and its neurons; nothing unless all of them are plain neurons."""
    if isinstance(getattr(model, "layers", None), (list, tuple)):
        named = [(f"layers[{i}]", layer) for i, layer in enumerate(model.layers)]
    else:
        named = [(printable(type(model).__name__), model)]
    layers = [(path, layer, list(getattr(layer, "neurons", [layer]))) for path, layer in named]
    return layers if all(row and all(map(_is_neuron, row)) for _, _, row in layers) else []


def _is_neuron(item: Any) -> bool:
    weights, bias = getattr(item, "w", None), getattr(item, "b", None)
    if weights is None or isinstance(weights, Mapping) or not hasattr(weights, "__len__"):
        return False
    numbers = [*weights] if bias is None else [*weights, bias]
    return len(weights) > 0 and all(isinstance(x, (Value, int, float)) for x in numbers)


def _activation(layer: Any, neuron: Any) -> str:
    if getattr(layer, "softmax", False) is True:
        return "softmax"
    if not getattr(neuron, "nonlin", True):
        return "linear"
    activation = getattr(neuron, "activation", "") or ""
    name = activation if isinstance(activation, str) else getattr(activation, "__name__", "")
    if name in BUILT_IN:
        return BUILT_IN[name].symbol
    return printable(name) if name.isidentifier() or not activation else "custom"


def _from_diagram(diagram: Mapping[str, Any], digits: int) -> Network:
    units = {
        node["name"]: Unit(
            printable(node["name"]),
            "input" if node["kind"] == "input" else "neuron",
            0,
            output=node["output"],
            delta=node["delta"],
            bias=node["bias"],
            layer="output" if node["kind"] == "output" else "hidden",
            bias_label=printable(node.get("bias_label", "")),
        )
        for node in diagram["nodes"]
    }
    for edge in diagram["edges"]:
        source, label = units[edge["source"]], printable(edge.get("label", ""))
        connection = Connection(source, edge["weight"], edge["gradient"], label)
        units[edge["target"]].incoming.append(connection)
    sources = {unit: [edge.source for edge in unit.incoming] for unit in units.values()}
    try:
        for unit in TopologicalSorter(sources).static_order():
            unit.column = max((source.column + 1 for source in sources[unit]), default=0)
    except CycleError as error:
        cycle = " -> ".join(unit.name for unit in error.args[1])
        raise ValueError(f"the model's diagram has a cycle: {cycle}") from None
    # The outputs line up on the right, unless one of them feeds another node.
    last = max((unit.column for unit in units.values()), default=0)
    feeding = {source for row in sources.values() for source in row}
    for unit in units.values():
        if unit.layer == "output" and unit not in feeding:
            unit.column = last
    notes = []
    if target := diagram.get("target"):
        listed = ", ".join(number(t, digits) for t in target)
        outcome = f"target {listed}, E = {number(diagram['error'], digits)}"
        notes.append(f"With the weights as they are now and {outcome}.")
    return Network(units.values(), notes)
