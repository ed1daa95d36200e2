"""What the losses check: that outputs and targets pair up, are in range, and suit the loss."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from autograd import Value
from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import Op, data_of, negation
from autograd.maths.arguments import flatten
from autograd.maths.functions import is_index
from nn.core.labels import require_aligned
from nn.core.ops import normalise

Pairs = list[tuple[Number, Number]]


def paired(loss: str, output: Any, target: Any) -> Pairs:
    """Each output with its target. `loss` is the name for an error message."""
    shape, outputs = flatten(output, "the output")
    wanted, targets = flatten(target, "the target")
    if len(outputs) != len(targets) or not outputs:
        raise ValueError(f"{loss} got {len(outputs)} output(s) but {len(targets)} target(s)")
    # Axes of size 1 move no number, and a flat row is the other one's rows end to end.
    ours, theirs = ([size for size in s.dims if size > 1] for s in (shape, wanted))
    if ours != theirs and len(ours) > 1 and len(theirs) > 1:
        raise ValueError(
            f"{loss} got an output of shape {shape.dims} but a target of shape {wanted.dims}: "
            "transpose or reshape one of them"
        )
    require_aligned(output, target, f"the output and target of {loss}")
    return list(zip(outputs, targets))


def made_by(op: Op, outputs: Iterable[Number]) -> bool:
    """Whether each of these is the direct result of this op."""
    return all(isinstance(x, Value) and x.operation is op for x in outputs)


def check_hinge(pairs: Pairs) -> None:
    """The labels must be -1 or 1."""
    _warn_of_relu("hinge", [score for score, _ in pairs])
    for _, t in pairs:
        label = data_of(t)
        _require(abs(label) == 1.0, label, "hinge needs labels -1 and 1 (try 2 * y - 1)")


def check_targets(pairs: Pairs, needs: str) -> None:
    """Each target must be from 0 to 1. `needs` starts the error message."""
    for _, t in pairs:
        number = data_of(t)
        _require((number >= 0.0) & (number <= 1.0), number, f"{needs} from 0 to 1")


def check_probability(output: Number) -> None:
    """A nan passes, because it is a failure of training, which reports it in its own words."""
    p = data_of(output)
    needs = "binary_cross_entropy needs probabilities (see binary_cross_entropy_with_logits)"
    _require(negation((p < 0.0) | (p > 1.0)), p, needs)


def check_binary_logits(logits: list[Number]) -> None:
    """They must not have been through a sigmoid already."""
    if made_by(ops.sigmoid, logits):
        raise ValueError(
            "binary_cross_entropy_with_logits applies the sigmoid itself, but was given the output "
            "of one: leave the last layer linear, or use binary_cross_entropy"
        )
    _warn_of_relu("binary_cross_entropy_with_logits", logits)


def class_logits(logits: Any) -> list[Number]:
    """One sample's logits as a list, with one for each class."""
    shape, zs = flatten(logits, "the logits")
    if sum(size > 1 for size in shape.dims) > 1:  # One softmax would span the whole batch.
        raise ValueError(
            f"cross_entropy takes one sample's logits, got shape {shape.dims}: call it for each row"
        )
    for op, name in ((normalise, "softmax"), (ops.sigmoid, "sigmoid")):
        if zs and made_by(op, zs):
            raise ValueError(
                f"cross_entropy takes logits and applies softmax itself, but was given the output "
                f"of a {name}: leave the last layer linear"
            )
    if len(zs) < 2:
        raise ValueError(
            f"cross_entropy needs a logit for each class, got {len(zs)}: for a single output, use "
            "binary_cross_entropy_with_logits"
        )
    _warn_of_relu("cross_entropy", zs)
    return zs


def class_label(target: Number, classes: int) -> Number:
    """The number of a class."""
    label = data_of(target)
    needs = f"cross_entropy needs a label from 0 to {classes - 1} for {classes} classes"
    _require(is_index(label, classes), label, needs)
    return label


def _require(condition: Number, number: Number, needs: str) -> None:
    if not condition:
        raise ValueError(f"{needs}, got {number:g}")


def _warn_of_relu(loss: str, outputs: Iterable[Number]) -> None:
    if made_by(ops.relu, outputs):
        warnings.warn(
            f"{loss} was given the output of a ReLU, which cannot be negative and learns nothing "
            'at 0: a Layer or Neuron is ReLU by default, so give the last activation="linear"',
            stacklevel=4,
        )
