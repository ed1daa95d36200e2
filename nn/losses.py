"""Losses. Each takes one sample's output and target; training averages them over the batch."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from autograd import Value
from autograd.core import ieee, ops
from autograd.core.ieee import Number
from autograd.core.operation import Op, data_of
from autograd.maths.arguments import flatten
from autograd.maths.functions import is_index
from nn.activations import normalise
from nn.core.labels import require_aligned


def _pairs(loss: str, output: Any, target: Any) -> list[tuple[Number, Number]]:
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


def _total(terms: Iterable[Number]) -> Number:
    return reduce(operator.add, terms)


def _mean(terms: list[Number]) -> Number:
    return terms[0] if len(terms) == 1 else _total(terms) / len(terms)


def _require(condition: Number, number: Number, needs: str) -> None:
    if not condition:
        raise ValueError(f"{needs}, got {number:g}")


def _require_probability(x: Number, needs: str) -> None:
    number = data_of(x)
    _require((number >= 0.0) & (number <= 1.0), number, needs)


def _made_by(op: Op, outputs: Iterable[Number]) -> bool:
    return all(isinstance(x, Value) and x.operation is op for x in outputs)


def _warn_of_relu(loss: str, outputs: Iterable[Number]) -> None:
    if _made_by(ops.relu, outputs):
        warnings.warn(
            f"{loss} was given the output of a ReLU, which cannot be negative and learns nothing "
            'at 0: a Layer or Neuron is ReLU by default, so give the last activation="linear"',
            stacklevel=3,
        )


def sse(output: Any, target: Any) -> Number:
    """Half the sum of squared errors, so that an output's gradient is just `output - target`."""
    return 0.5 * _total(ops.sub(o, t) ** 2 for o, t in _pairs("sse", output, target))


def mse(output: Any, target: Any) -> Number:
    """The mean squared error."""
    return _mean([ops.sub(o, t) ** 2 for o, t in _pairs("mse", output, target)])


def hinge(output: Any, target: Any) -> Number:
    """The mean of `relu(1 - target * output)`, for targets of -1 and 1."""
    pairs = _pairs("hinge", output, target)
    _warn_of_relu("hinge", (score for score, _ in pairs))
    for _, t in pairs:
        label = data_of(t)
        _require(abs(label) == 1.0, label, "hinge needs labels -1 and 1 (try 2 * y - 1)")
    return _mean([ops.relu(1.0 - t * o) for o, t in pairs])


def binary_cross_entropy(output: Any, target: Any) -> Number:
    """The mean of `-t log(p) - (1 - t) log(1 - p)`, for probabilities `p`.

    As in PyTorch, each logarithm stops at -100. The output of a sigmoid is scored from its logit
    instead, which is exact even where `p` has rounded to 0 or 1.
    """
    terms = []
    for p, t in _pairs("binary_cross_entropy", output, target):
        _require_probability(t, "binary_cross_entropy needs targets from 0 to 1")
        if _made_by(ops.sigmoid, [p]):
            terms.append(_logistic_loss(p.parents[0], t))
            continue
        number = data_of(p)
        _require(  # a nan is a failure of training, not of the input, and is reported as such
            ((number < 0.0) | (number > 1.0)) ^ True,
            number,
            "binary_cross_entropy needs probabilities (see binary_cross_entropy_with_logits)",
        )
        terms.append(-(t * _log(p) + (1.0 - t) * _log1p(-p)))
    return _mean(terms)


def _floored(log: Op, argument: Callable[[Number], Number]) -> Op:
    """A log that stops at -100. Its slope there is PyTorch's 1e12: 0 would teach nothing."""
    return Op(
        log.name,
        lambda x: ops.maximum(log(x), -100.0),
        lambda x, out: (ieee.div(1.0, ops.either(data_of(out) <= -100.0, 1e-12, argument(x))),),
        rule=log.rule,
        formulas=log.formulas,
    )


_log, _log1p = _floored(ops.log, lambda x: x), _floored(ops.log1p, lambda x: 1.0 + x)


def _counted(share: Number, cost: Number) -> Number:
    """An outcome that never happens costs nothing, even if the model rules it out: 0 log 0 = 0."""
    return ops.either((data_of(share) == 0.0) & (data_of(cost) == math.inf), 0.0, cost)


_weigh = Op(
    "mul",
    lambda share, cost: share * _counted(share, cost),
    lambda share, cost, out: (_counted(share, cost), share),
    symbol=ops.mul.symbol,
    rule=ops.mul.rule,
    formulas=ops.mul.formulas,
    arity=2,
)


def _logistic_loss(logit: Number, target: Number) -> Number:
    return _weigh(target, ops.softplus(-logit)) + _weigh(1.0 - target, ops.softplus(logit))


def binary_cross_entropy_with_logits(output: Any, target: Any) -> Number:
    """`binary_cross_entropy` of the sigmoid of the output."""
    pairs = _pairs("binary_cross_entropy_with_logits", output, target)
    if _made_by(ops.sigmoid, (z for z, _ in pairs)):
        raise ValueError(
            "binary_cross_entropy_with_logits applies the sigmoid itself, but was given the output "
            "of one: leave the last layer linear, or use binary_cross_entropy"
        )
    _warn_of_relu("binary_cross_entropy_with_logits", (z for z, _ in pairs))
    for _, t in pairs:
        _require_probability(t, "binary_cross_entropy_with_logits needs targets from 0 to 1")
    return _mean([_logistic_loss(z, t) for z, t in pairs])


def _label_loss(label: Number, *logits: Number) -> Number:
    peak, rest = ops.split_logsumexp(logits)
    return rest - ops.less_peak(ops.pick.forward(label, *logits), peak)


def _p_minus_y(label: Number, *logits_and_out: Number) -> list[Number]:
    terms, total = ops.softmax_terms(logits_and_out[:-1])
    is_label = [data_of(label) == i for i in range(len(terms))]
    # p - 1 is minus the other classes' share, which keeps its digits when p is near 1.
    others = _total(ops.either(hit, 0.0, term) for hit, term in zip(is_label, terms))
    return [None, *(ops.either(hit, -others, term) / total for hit, term in zip(is_label, terms))]


_cross_entropy = Op(
    "cross_entropy",
    _label_loss,
    _p_minus_y,
    rule="softmax cross-entropy's p − y",
    formulas=("p − y",),
    arity=None,
)


def cross_entropy(logits: Any, target: Any) -> Number:
    """`-log(softmax(logits)[target])`. The target is a class number, or a probability per class."""
    (shape, zs), targets = flatten(logits, "the logits"), flatten(target, "the target")[1]
    if sum(size > 1 for size in shape.dims) > 1:  # one softmax would run across the whole batch
        raise ValueError(
            f"cross_entropy takes one sample's logits, got shape {shape.dims}: call it for each row"
        )
    for op, name in ((normalise, "softmax"), (ops.sigmoid, "sigmoid")):
        if zs and _made_by(op, zs):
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
    if len(targets) == 1:
        label = data_of(targets[0])
        needs = f"cross_entropy needs a label from 0 to {len(zs) - 1} for {len(zs)} classes"
        _require(is_index(label, len(zs)), label, needs)
        return _cross_entropy.apply([label, *zs])
    pairs = _pairs("cross_entropy", logits, target)
    for _, t in pairs:
        _require_probability(t, "cross_entropy needs class probabilities from 0 to 1")
    peak = ops.split_logsumexp([data_of(z) for z in zs])[0]
    shifted = [ops.less_peak(z, peak) for z in zs]
    normaliser = ops.log_sum_exp.apply(shifted)
    return _total(_weigh(t, normaliser - z) for z, t in zip(shifted, targets))
