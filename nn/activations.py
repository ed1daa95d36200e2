"""Activations by name, and softmax."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Any

import numpy as np

from autograd import Value
from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import BUILT_IN
from autograd.maths.arguments import flatten, require_sequence
from nn.core.ops import normalise

Activation = str | Callable[[Any], Any] | None

_BY_NAME: dict[str | None, Callable[[Any], Any] | None] = {
    None: None,
    "linear": None,
    **{name: methodcaller(name) for name, op in BUILT_IN.items() if op.arity == 1},
}
_SPELLINGS = {name.lower(): name for name in ("ReLU", "ELU", "SiLU", "GELU")}
_SPELLINGS["leaky_relu"] = "LeakyReLU"


def find_activation(activation: Activation) -> Callable[[Any], Any] | None:
    """The function that `activation` names or is; None for linear."""
    if callable(activation):
        return activation
    if activation not in _BY_NAME:
        raise ValueError(
            f"unknown activation {activation!r}: give a function, or one of "
            + ", ".join(name for name in _BY_NAME if name)
        )
    return _BY_NAME[activation]


def activation_name(activation: Activation) -> str:
    """The activation as a repr spells it: "ReLU", "Tanh", "Linear"."""
    name = getattr(activation, "__name__", str(activation or "linear"))
    return _SPELLINGS.get(name, name.capitalize() if name.isidentifier() else "Custom")


def op_name(activation: Activation) -> str:
    """The name by which this activation could be given, or "" for a function of the user's."""
    if not callable(activation):
        return activation or "linear"
    name = getattr(activation, "__name__", "")
    spellings = BUILT_IN.get(name), getattr(Value, name, None), getattr(np, name, None)
    return name if name in BUILT_IN and any(activation is f for f in spellings) else ""


def softmax(logits: Iterable[Number]) -> Any:
    """Probabilities in proportion to `exp(logit)`. It never overflows.

    One row of logits gives a list. Several, as from `predict`, give an array with a row for each.
    """
    require_sequence(logits, "the logits")
    given: Any = logits if hasattr(logits, "shape") else list(logits)
    is_numeric = type(given) is np.ndarray and given.ndim > 1 and given.dtype.kind in "fiu"
    (dims,), items = ((np.shape(given),), []) if is_numeric else flatten(given, "the logits")
    if not dims or not dims[-1]:
        raise ValueError(f"softmax needs a row with at least one logit, got shape {dims}")
    if len(dims) == 1:
        terms, total = ops.softmax_terms(items)
        return [normalise(term, total) for term in terms]
    if dims[-1] == 1:
        raise ValueError(
            f"softmax of one logit a row, as in shape {dims}, is always 1: use autograd.sigmoid"
        )
    if not is_numeric:
        rows = [softmax(items[i : i + dims[-1]]) for i in range(0, len(items), dims[-1])]
        return np.array(rows).reshape(dims)
    with np.errstate(all="ignore"):
        table = np.asarray(given, float)
        powers = np.exp(np.where(table == np.inf, 0.0, table - table.max(-1, keepdims=True)))
        return powers / powers.sum(-1, keepdims=True)
