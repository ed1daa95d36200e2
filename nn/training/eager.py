"""A training step in Python: when there is no native code, and to say why a batch failed there."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Value
from autograd.core.edges import grads_kept
from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number
from autograd.core.operation import data_of
from autograd.engine import topological_sort
from nn.optimizers import Optimizer

Array = NDArray[np.float64]


class Snapshot:
    """An optimiser's weights and state as they are now, to go back to."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.steps, self.vector = optimizer, optimizer.steps, optimizer.vector
        self.weights = self.vector.read()
        self.state = [(numbers, numbers.copy()) for numbers in optimizer.state.values()]

    def restore(self) -> None:
        """Go back."""
        self.vector.write(self.weights)
        self.optimizer.steps = self.steps
        for numbers, before in self.state:
            numbers[:] = before


def mean_gradient(
    losses: Mapping[int, Number], optimizer: Optimizer
) -> tuple[float, list[Value], Array | None]:
    """The sum of these losses, its leaves, and the mean gradient if it reaches a parameter."""
    for row, loss in losses.items():
        if not math.isfinite(data_of(loss)):
            raise _non_finite(f"the loss of row {row} is {data_of(loss)}", optimizer, loss)
    with keeping_graph(True):
        total = sum(losses.values(), Value(0.0))
    leaves, vector = topological_sort(total)[1], optimizer.vector
    if set(map(id, leaves)).isdisjoint(map(id, vector.values)):
        return total.data, leaves, None
    with grads_kept(leaves), vector.holding_grads(np.zeros(len(vector.values))):
        total.backward(1 / len(losses))
        gradient = vector.read("grad")
    if not _is_finite(gradient):
        raise _non_finite("a gradient is not finite", optimizer, total)
    return total.data, leaves, gradient


def update(optimizer: Optimizer, gradient: Array) -> None:
    """One step with this gradient: all of it if the result is finite, and otherwise none."""
    before, vector = Snapshot(optimizer), optimizer.vector
    with vector.holding_grads(gradient):
        try:
            optimizer.step()
            if not all(map(_is_finite, (vector.read(), *optimizer.state.values()))):
                optimizer.steps = before.steps
                raise _non_finite("the update is not finite", optimizer, None)
        except BaseException:
            before.restore()
            raise


def _is_finite(numbers: Array) -> bool:
    return bool(np.count_nonzero(np.isfinite(numbers)) == numbers.size)  # quicker than all()


def _non_finite(what: str, optimizer: Optimizer, culprit: Any) -> FloatingPointError:
    from autograd.checks.nonfinite import first_nonfinite

    origin = first_nonfinite(culprit) if isinstance(culprit, Value) else None
    return FloatingPointError(
        f"training stopped at step {optimizer.steps + 1}: {what} (nan or inf)"
        + (f", starting from {origin}" if origin is not None else "")
        + ". The model keeps its last good weights; a lower lr or scaled inputs may help"
    )
