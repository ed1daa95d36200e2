"""The ops that only softmax and the losses use. Each stays exact where the plain formula fails."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

from autograd.core import ieee, ops
from autograd.core.ieee import Number
from autograd.core.operation import Op, data_of


def _variant(
    op: Op, forward: Callable[..., Number], partials: Callable[..., Sequence[Number]]
) -> Op:
    """An op that drawings and walkthroughs show as `op`."""
    words = {"symbol": op.symbol, "rule": op.rule, "formulas": op.formulas, "arity": op.arity}
    return Op(op.name, forward, partials, **words)  # type: ignore[arg-type]


# Softmax divides by this op, so that a loss can tell probabilities from logits.
normalise = _variant(ops.div, ops.div.forward, ops.div.partials)


def _floored(log: Op, argument: Callable[[Number], Number]) -> Op:
    """A log that stops at -100. Its slope there is PyTorch's 1e12, since 0 would teach nothing."""
    return _variant(
        log,
        lambda x: ops.maximum(log(x), -100.0),
        lambda x, out: (ieee.div(1.0, ops.either(data_of(out) <= -100.0, 1e-12, argument(x))),),
    )


floored_log = _floored(ops.log, lambda x: x)
floored_log1p = _floored(ops.log1p, lambda x: 1.0 + x)


def _counted(share: Number, cost: Number) -> Number:
    """An outcome that never happens costs nothing, even if the model rules it out: 0 log 0 = 0."""
    return ops.either((data_of(share) == 0.0) & (data_of(cost) == math.inf), 0.0, cost)


weigh = _variant(
    ops.mul,
    lambda share, cost: share * _counted(share, cost),
    lambda share, cost, out: (_counted(share, cost), share),
)


def _label_loss(label: Number, *logits: Number) -> Number:
    peak, rest = ops.split_logsumexp(logits)
    return rest - ops.less_peak(ops.pick.forward(label, *logits), peak)


def _p_minus_y(label: Number, *logits_and_out: Number) -> list[Number]:
    terms, total = ops.softmax_terms(logits_and_out[:-1])
    is_label = [data_of(label) == i for i in range(len(terms))]
    # p - 1 is minus the other classes' share, which keeps its digits when p is near 1.
    others = reduce(operator.add, (ops.either(hit, 0.0, t) for hit, t in zip(is_label, terms)))
    return [None, *(ops.either(hit, -others, term) / total for hit, term in zip(is_label, terms))]


# Its arguments are the label, then the logits.
softmax_cross_entropy = Op(
    "cross_entropy",
    _label_loss,
    _p_minus_y,
    rule="softmax cross-entropy's p − y",
    formulas=("p − y",),
    arity=None,
)
