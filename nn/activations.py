"""Activations by name, and softmax."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Any

import numpy as np

from autograd import Value, ops
from autograd.arguments import flatten, require_sequence
from autograd.ieee import Number
from autograd.operation import BUILT_IN, Op

Activation = str | Callable[[Any], Any] | None

_BY_NAME: dict[str | None, Callable[[Any], Any] | None] = {
    None: None,
    "linear": None,
    **{name: methodcaller(name) for name, op in BUILT_IN.items() if op.arity == 1},
}

# A division with a record of its own, by which a loss can tell probabilities from logits.
normalise = Op(
    "div",
    ops.div.forward,
    ops.div.partials,
    symbol=ops.div.symbol,
    rule=ops.div.rule,
    formulas=ops.div.formulas,
    arity=2,
)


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
    return "ReLU" if name == "relu" else name.capitalize() if name.isidentifier() else "Custom"


def op_name(activation: Activation) -> str:
    """The name by which this activation could be given, or "" for a function of the user's."""
    if not callable(activation):
        return activation or "linear"
    name = getattr(activation, "__name__", "")
    spellings = BUILT_IN.get(name), getattr(Value, name, None), getattr(np, name, None)
    return name if name in BUILT_IN and any(activation is f for f in spellings) else ""


def softmax(logits: Iterable[Number]) -> list[Number]:
    """Probabilities in proportion to `exp(logit)`. It never overflows."""
    require_sequence(logits, "the logits")
    shape, items = flatten(logits if hasattr(logits, "shape") else list(logits), "the logits")
    if len(shape.dims) != 1:
        raise ValueError(f"softmax takes one row of logits, got shape {shape.dims}")
    if not items:
        raise ValueError("softmax needs at least one logit")
    terms, total = ops.softmax_terms(items)
    return [normalise(term, total) for term in terms]
