"""A quicker `dot` for layers: the same node, with its gradient sent a whole vector at a time.

A layer's neurons share their inputs, and a batch's samples share their weights. Each such vector
is one hidden node, a bundle. On the way back it collects `(upstream, local derivatives)` from
every dot that used it, and only then adds to the gradients of its Values, once each.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import is_, mul
from threading import get_ident
from typing import Any

from autograd.core import ops
from autograd.core.edges import CustomEdges
from autograd.core.hooks import keeping_graph, listener
from autograd.core.ieee import Number
from autograd.core.operation import as_parent
from autograd.engine import Value, new_node
from autograd.maths.functions import dot
from autograd.parameter import ValueVector


class _Scatter(CustomEdges):
    """From a bundle to its Values."""

    __slots__ = ("items",)

    def __init__(self, items: tuple[Any, ...]) -> None:
        self.items = items

    def receivers(self) -> Sequence[Any]:
        return self.items

    def send(self, upstream: Any) -> None:
        upstreams, rows = upstream[::2], upstream[1::2]
        if len(rows) == 1:
            totals = [upstreams[0] * local for local in rows[0]]
        else:
            totals = [sum(map(mul, upstreams, column)) for column in zip(*rows)]
        upstream.clear()
        for item, total in zip(self.items, totals):
            if type(item) is not float:
                item.grad += total


def _bundle(items: tuple[Any, ...]) -> Any:
    return new_node(0.0, ops.sum_of_products, items, _Scatter(items))


class Inputs(list[Any]):
    """The inputs of a layer: a list of Values and floats whose data has been read once."""

    def __init__(self, items: Iterable[Number]) -> None:
        super().__init__(map(as_parent, items))
        self.is_recorded = listener().is_recording  # The recorder must hear an ordinary dot.
        if not self.is_recorded:
            self.numbers = [x if type(x) is float else x._data for x in self]
            self.items = tuple(self)
            self.bundle = _bundle(self.items) if set(map(type, self)) != {float} else 0.0


class Weights:
    """The weights and bias of a neuron, ready to be applied many times."""

    def __init__(self, weights: Sequence[Any], bias: Any) -> None:
        self.weights, self.bias = tuple(weights), bias
        self.vector = ValueVector(self.weights)
        self.usable = not self.vector.loose and isinstance(bias, Value)
        # A bundle holds a backward pass's state, so threads must not share one.
        self.thread = get_ident()
        with keeping_graph(True):
            self.bundle = _bundle(self.weights)

    def holds(self, weights: Any, bias: Any) -> bool:
        """Whether this is still right for a neuron that may have been given other Values."""
        return (
            bias is self.bias
            and self.thread == get_ident()
            and len(weights) == len(self.weights)
            and all(map(is_, weights, self.weights))  # == would compare the data.
        )

    def apply(self, inputs: Inputs) -> Value:
        """`dot(weights, inputs, bias)`."""
        if not self.usable:
            return dot(self.weights, inputs, self.bias)
        numbers = self.vector.data_list()
        total = sum(map(mul, numbers, inputs.numbers), self.bias._data)
        parents = self.weights + inputs.items + (self.bias,)
        return new_node(total, ops.sum_of_products, parents, _BundledEdges(self, numbers, inputs))


class _BundledEdges(CustomEdges):
    """From a dot to its two bundles. To a reader of the graph, it has the ordinary edges."""

    __slots__ = ("inputs", "numbers", "weights")

    def __init__(self, weights: Weights, numbers: list[float], inputs: Inputs) -> None:
        self.weights, self.numbers, self.inputs = weights, numbers, inputs

    def as_tuple(self) -> tuple[float, ...]:
        return (*self.inputs.numbers, *self.numbers, 1.0)

    def receivers(self) -> Sequence[Any]:
        return self.weights.bundle, self.inputs.bundle, self.weights.bias

    def send(self, upstream: Any) -> None:
        weights, inputs = self.weights, self.inputs
        weights.bias.grad += upstream
        _collect(weights.bundle, upstream, inputs.numbers)
        if type(inputs.bundle) is not float:
            _collect(inputs.bundle, upstream, self.numbers)


def _collect(bundle: Any, upstream: float, local_grads: list[float]) -> None:
    if not bundle.grad:
        bundle.grad = [upstream, local_grads]
    else:
        bundle.grad += upstream, local_grads
