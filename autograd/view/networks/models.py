"""A model's graph. Only its call knows how a model is wired, so the picture comes from a call."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autograd.checks.foreign import is_node, leaf_maker, numbers_kept
from autograd.checks.mirror import mirrored
from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph
from autograd.engine import Value
from autograd.view.graphs.scope import as_values
from autograd.view.networks.graph_network import find_network
from autograd.view.networks.network import Network
from autograd.view.text import number

_MARKS = ("named_parameters", "parameters", "layers", "neurons", "w")
_FEW_INPUTS = range(1, 5)
_CALLS_THAT_CHANGE_NOTHING = ("nn.layers", "micrograd.nn")


class Trial(NamedTuple):
    """What a model gave for some inputs, and the parameters that it used. Both may be a copy's."""

    outputs: list[Value]
    parameters: list[Value]


def is_model(subject: object) -> bool:
    """Whether this looks like a network, a layer, a neuron or some other Module."""
    return not isinstance(subject, (Value, type)) and any(hasattr(subject, m) for m in _MARKS)


def named_parameters(model: Any) -> list[tuple[str, Value]]:
    """A model's parameters with their paths. One of the user's own class comes as its mirror."""
    held = _parameters_as_held(model)
    return list(zip(held, mirrored([*held.values()])[0]))


def _parameters_as_held(model: Any) -> dict[str, Any]:
    """The parameters by their paths, whichever way the model offers them."""
    if hasattr(model, "named_parameters"):
        named = dict(model.named_parameters())
    else:
        parameters = model.parameters() if hasattr(model, "parameters") else ()
        named = {f"parameters()[{i}]": p for i, p in enumerate(parameters)}
    for path, parameter in named.items():
        if not isinstance(parameter, Value) and not is_node(parameter):
            raise TypeError(f"{path} must be a Value, got {type(parameter).__name__}")
    return named


def model_network(model: Any, digits: int) -> Network | None:
    """The neurons of a model with their weights, or None if no call finds any."""
    inputs, target = getattr(model, "latest_sample", None) or (None, None)
    outputs, parameters = trial(model) if target is None else _backpropagated(model, inputs, target)
    with_grads = target is not None or any(p.grad for _, p in named_parameters(model))
    order = topological_order(outputs)
    network = find_network(order, outputs, with_grads, sample=None, weights=parameters)
    if network is None:
        return None
    if target is not None:
        listed = ", ".join(number(t, digits) for t in target)
        outcome = f"target {listed}, E = {number(outputs[0].data, digits)}"
        network.notes.append(f"With the weights as they are now and {outcome}.")
    for unit in network.units:
        if target is None or not unit.firing:
            unit.delta = None
        if inputs is None:  # the inputs were made up, and so are their names and all that follows
            unit.output = None
            network.named.pop(unit.name, None)
    if nodes := getattr(model, "output_nodes", None):
        # An nn.Network keeps the order of its ends, and its outputs line up on the right.
        place = {str(node.name): i for i, node in enumerate([*model.input_nodes, *nodes])}
        last = max(unit.column for unit in network.units if unit.firing)
        for unit in network.units:
            unit.column = last if unit.firing and not unit.is_hidden else unit.column
        network.arrange(sorted(network.units, key=lambda unit: place.get(unit.name, -1)))
    return network


def _backpropagated(model: Any, inputs: Any, target: Any) -> Trial:
    """An nn.Network's last sample, worked on a copy so that no `.grad` of its own changes."""
    twin = copy.deepcopy(model)
    twin.zero_grad()
    with keeping_graph(True):
        error = twin.error(inputs, target)
    error.backward()
    return Trial([error], twin.parameters())


def trial(model: Any) -> Trial:
    """A call on the first guess at the inputs that uses every parameter. Empty if none does."""
    for inputs in _guesses(model) if callable(model) else ():
        try:
            # The user's call may change the model, as a recurrent one's does. A class of the user's
            # own may not allow copies, so its nodes are shared, and their numbers are put back.
            own = {id(p): p for p in _parameters_as_held(model).values() if is_node(p)}
            twin = model if _changes_nothing(model) else copy.deepcopy(model, dict(own))
            with keeping_graph(True), _random_state_kept(), numbers_kept(own.values()):
                outputs, parameters = _called(twin, inputs)
        except Exception:  # the user's code, which is free to reject a guess in any way
            continue
        if set(map(id, topological_order(outputs))).issuperset(map(id, parameters)):
            return Trial(outputs, parameters)
    return Trial([], [])


def _called(model: Any, inputs: Value | list[Value]) -> Trial:
    """One call. A model on a Value class of its own is called on that class, and mirrored."""
    held = [*_parameters_as_held(model).values()]
    if all(isinstance(parameter, Value) for parameter in held):
        outputs = model(inputs)
    else:
        own = leaf_maker(type(held[0]))
        xs = own(inputs.data) if isinstance(inputs, Value) else [own(x.data) for x in inputs]
        outputs, held = mirrored(model(xs), held)
    return Trial(as_values(outputs, "a model returns Values"), held)


def _changes_nothing(model: Any) -> bool:
    """Whether the model is made of the library's own layers, which saves copying a large one."""
    parts = [*getattr(model, "layers", ()), *getattr(model, "neurons", ())]
    is_known = type(model).__call__.__module__ in _CALLS_THAT_CHANGE_NOTHING
    return is_known and all(map(_changes_nothing, parts))


def _guesses(model: Any) -> Iterator[Value | list[Value]]:
    if nodes := getattr(model, "input_nodes", None):  # an nn.Network knows its inputs
        latest = model.latest_sample[0] if model.latest_sample else [1.0] * len(nodes)
        yield [Value(x, label=str(node.name)) for node, x in zip(nodes, latest)]
    # A first layer has a weight for each input, unless it also reads a state of the model's own.
    lists = Counter(path.rpartition("[")[0] for path in _parameters_as_held(model))
    for width in dict.fromkeys([*lists.values(), *_FEW_INPUTS]):
        yield [Value(1.0, label=f"x{i}") for i in range(width)]
    yield Value(1.0, label="x")


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Dropout draws from these generators, and a picture must not change a seeded run."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
