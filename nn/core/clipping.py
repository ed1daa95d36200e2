"""Gradient clipping: shorten the whole gradient, and keep its direction."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from autograd import Value
from autograd.core import ops
from autograd.core.ieee import Number, real
from autograd.parameter import ValueVector


def clip_grad_norm(parameters: Iterable[Value], limit: float) -> float:
    """Scale the parameters' gradients down so that their joint length is at most `limit`.

    Returns that length as it was before, as `torch.nn.utils.clip_grad_norm_` does.
    """
    if hasattr(parameters, "parameters"):
        raise TypeError("clip_grad_norm takes model.parameters(), not the model or its optimiser")
    values = [parameters] if isinstance(parameters, Value) else list(parameters)
    if not all(isinstance(value, Value) for value in values):
        raise TypeError("clip_grad_norm takes the Values that hold the gradients, not numbers")
    vector = ValueVector(list(dict.fromkeys(values)))
    grads = vector.read("grad")
    with np.errstate(all="ignore"):
        norm = length(grads)
        vector.write(clipped(grads, norm, checked_limit("limit", limit)), "grad")
    return norm


def clipped(grad: Number, norm: Number, limit: Number) -> Number:
    """Entries of a gradient whose length is `norm`, after clipping. The 1e-6 is PyTorch's."""
    return grad * ops.minimum(limit / (norm + 1e-6), 1.0)


def length(grads: NDArray[np.float64]) -> float:
    """The Euclidean norm, even where the squares overflow."""
    norm = math.sqrt(grads @ grads)
    return math.hypot(*grads) if norm == math.inf else norm


def checked_limit(name: str, limit: object) -> float:
    """A limit as a float."""
    number: float = real(limit)
    if not number > 0.0:
        raise ValueError(f"{name} must be more than 0, got {limit!r}")
    return number
