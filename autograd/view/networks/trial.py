"""Finding how a user's own model is wired, by calling a copy of it on made-up inputs."""

from __future__ import annotations

import copy
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph
from autograd.engine import Value
from autograd.view.graphs.scope import as_values
from autograd.view.networks.graph_network import GraphNetwork
from autograd.view.networks.model_network import named_parameters
from autograd.view.networks.network import Network
from autograd.view.networks.weighted_sums import find_firings

_FEW_INPUTS = range(1, 5)


def trial_outputs(model: Any) -> list[Value]:
    """The model's outputs for inputs of 1; nothing if no guess at them uses every parameter."""
    for inputs in _guesses(model):
        try:
            twin = copy.deepcopy(model)  # the call may change the model, as a recurrent one's does
            with keeping_graph(True), _random_state_kept():
                outputs = as_values(twin(inputs), "a model returns Values")
        except Exception:  # the user's code, which is free to reject a guess in any way
            continue
        used = set(topological_order(outputs))
        if all(parameter in used for _, parameter in named_parameters(twin)):
            return outputs
    return []


def _guesses(model: Any) -> Iterator[Value | list[Value]]:
    # A first layer has a weight for each input, unless it also reads a state of the model's own.
    lists = Counter(path.rpartition("[")[0] for path, _ in named_parameters(model))
    for width in dict.fromkeys([*lists.values(), *_FEW_INPUTS]):
        yield [Value(1.0, label=f"x{i}") for i in range(width)]
    yield Value(1.0, label="x")


def trial_network(model: Any) -> Network | None:
    """The neurons that a trial finds, with their weights but none of the made-up numbers."""
    outputs = trial_outputs(model)
    order = topological_order(outputs)
    firings = find_firings(order, outputs)
    if not firings:
        return None
    with_grads = any(parameter.grad for _, parameter in named_parameters(model))
    network = GraphNetwork(order, outputs, firings, with_grads, batched=False).network(0)
    for unit in network.units:
        unit.output = unit.delta = None
    return network


@contextmanager
def _random_state_kept() -> Iterator[None]:
    """Dropout draws from these generators, and a picture must not change a seeded run."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
