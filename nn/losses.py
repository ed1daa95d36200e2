"""Losses. Each takes one sample's output and target; training averages them over the batch.

An output is one number or several. `paired` checks it against the target, and gives a list of
`(o, t)`. The functions in `ops` work on Values and on plain numbers alike: `ops.sub` is `o - t`.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import data_of
from autograd.maths.arguments import flatten
from nn.core import loss_checks as checks
from nn.core.loss_checks import paired
from nn.core.ops import floored_log, floored_log1p, softmax_cross_entropy, weigh


def sse(output: Any, target: Any) -> Number:
    """Half the sum of squared errors, so that an output's gradient is just `output - target`."""
    return 0.5 * _total(ops.sub(o, t) ** 2 for o, t in paired("sse", output, target))


def mse(output: Any, target: Any) -> Number:
    """The mean squared error."""
    return _mean([ops.sub(o, t) ** 2 for o, t in paired("mse", output, target)])


def hinge(output: Any, target: Any) -> Number:
    """The mean of `relu(1 - target * output)`, for targets of -1 and 1."""
    pairs = paired("hinge", output, target)
    checks.check_hinge(pairs)
    return _mean([ops.relu(1.0 - t * o) for o, t in pairs])


def binary_cross_entropy(output: Any, target: Any) -> Number:
    """The mean of `-t log(p) - (1 - t) log(1 - p)`, for probabilities `p`.

    As in PyTorch, each logarithm stops at -100. The output of a sigmoid is scored from its logit
    instead, which is exact even where `p` has rounded to 0 or 1.
    """
    pairs = paired("binary_cross_entropy", output, target)
    checks.check_targets(pairs, "binary_cross_entropy needs targets")
    terms = []
    for p, t in pairs:
        if checks.made_by(ops.sigmoid, [p]):
            terms.append(_logistic_loss(p.parents[0], t))
        else:
            checks.check_probability(p)
            terms.append(-(t * floored_log(p) + (1.0 - t) * floored_log1p(-p)))
    return _mean(terms)


def binary_cross_entropy_with_logits(output: Any, target: Any) -> Number:
    """`binary_cross_entropy` of the sigmoid of the output."""
    pairs = paired("binary_cross_entropy_with_logits", output, target)
    checks.check_binary_logits([z for z, _ in pairs])
    checks.check_targets(pairs, "binary_cross_entropy_with_logits needs targets")
    return _mean([_logistic_loss(z, t) for z, t in pairs])


def _logistic_loss(z: Number, t: Number) -> Number:
    """For p = sigmoid(z), -log(p) is softplus(-z) and -log(1 - p) is softplus(z)."""
    # `weigh` multiplies, but a share of 0 gives 0 even if the cost is infinite.
    return weigh(t, ops.softplus(-z)) + weigh(1.0 - t, ops.softplus(z))


def cross_entropy(logits: Any, target: Any) -> Number:
    """`-log(softmax(logits)[target])`. The target is a class number, or a probability per class."""
    zs, targets = checks.class_logits(logits), flatten(target, "the target")[1]
    if len(targets) == 1:  # This is logsumexp(zs) - zs[label], as one node.
        return softmax_cross_entropy.apply([checks.class_label(targets[0], len(zs)), *zs])
    pairs = paired("cross_entropy", logits, target)
    checks.check_targets(pairs, "cross_entropy needs class probabilities")
    # The loss is the sum of t * -log(softmax(z)), and -log(softmax(z)) is logsumexp(zs) - z.
    # Shifting all the logits changes no probability, and keeps the digits of a small loss.
    peak = ops.split_logsumexp([data_of(z) for z in zs])[0]
    zs = [ops.less_peak(z, peak) for z in zs]
    log_total = ops.log_sum_exp.apply(zs)
    return _total(weigh(t, log_total - z) for z, t in zip(zs, targets))


def _total(terms: Iterable[Number]) -> Number:
    return reduce(operator.add, terms)  # `sum` would start with a needless node, 0 + the first.


def _mean(terms: list[Number]) -> Number:
    return terms[0] if len(terms) == 1 else _total(terms) / len(terms)
