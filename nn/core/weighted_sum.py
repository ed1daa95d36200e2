"""A neuron's w · x + b, made quick: its inputs are read once a layer, its weights kept ready."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from autograd import Value, dot
from autograd.core.edits import Announcing
from autograd.maths.arguments import require_sequence
from autograd.maths.bundle import Inputs, Weights
from nn.core.labels import check_row


def as_inputs(model: object, x: Any) -> Inputs:
    """One sample as a checked list of Values and floats, which all of a layer's neurons share."""
    if type(x) is Inputs:
        return x
    require_sequence(x, "the inputs")
    check_row(model, x)
    # A layer of one neuron hands on a bare Value.
    return Inputs(x if isinstance(x, Iterable) and getattr(x, "ndim", 1) != 0 else [x])


class QuickDot(Announcing):
    """The part of Neuron that keeps its weights ready for the next call."""

    # As a slot, the cache stays out of vars(), so it is not copied or searched for parameters.
    __slots__ = ("_ready",)

    def _dot(self, weights: Sequence[Value], inputs: Inputs, bias: Value) -> Value:
        """The node that `autograd.dot` would make."""
        if inputs.is_recorded:
            return dot(weights, inputs, bias)
        ready = getattr(self, "_ready", None)
        if ready is None or not ready.holds(weights, bias):
            self._ready = ready = Weights(weights, bias)
        return ready.apply(inputs)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))
