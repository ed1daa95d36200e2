"""The same graph with other numbers: rounded for print, or dealt afresh for hand work."""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number, select
from autograd.engine import Value
from autograd.parameter import Parameter
from autograd.view.graphs.snapshot import Node, label_of
from autograd.view.quantities import added, derive, evaluator
from autograd.view.walkthrough.causes import is_finite
from autograd.view.walkthrough.passes import Passes
from autograd.view.walkthrough.reasons import TINY

UNFAIR = 1_000_000  # what a deal loses for each number that it makes tiny or not finite
_AWKWARD = 1e-3, 1e4  # a gradient outside these costs a deal one point
_TRIES = 300


def copied(passes: Passes, numbers: Mapping[Node, float]) -> dict[Node, Value]:
    """A new Value for each node, with these numbers for some leaves and constants.

    Raises:
        TypeError: An op has no formula that could be run again.
    """
    parents = [parent for node in passes.nodes for parent in node.parents]
    shifts = [parent for parent in parents if parent.role == "constant" and parent.op]
    largest = evaluator([node.quantity for node in numbers], [node.quantity for node in shifts])
    numbers = {**numbers, **dict(zip(shifts, largest([*numbers.values()])))}
    copies: dict[Node, Value] = {}

    def leaf(node: Node) -> Value | float:
        if node.value is None:
            return numbers.get(node, node.data)
        if node not in copies:
            kind = Parameter if node.role == "parameter" else Value
            # A computed node that the walkthrough leaves out keeps its name as a leaf.
            label = node.name if node.op else label_of(node.value)
            copies[node] = kind(numbers.get(node, node.data), label=label)
            if isinstance(copy := copies[node], Parameter):
                copy.name = getattr(node.value, "name", "")
        return copies[node]

    with keeping_graph(True):
        for node in passes.nodes:
            if node.op and node.parents:
                copies[node] = Value.apply(node.op, [*map(leaf, node.parents)])
                copies[node].label = label_of(node.value)
            else:
                leaf(node)
    return copies


class Dealer:
    """The rule for new numbers, which `variant` and the player both follow.

    Attributes:
        choices: For each leaf that is dealt, the short numbers that it may get, the nearest first.
        cost: 0 for a deal that suits hand work, and `UNFAIR` or more for one that must not be used.
    """

    def __init__(self, passes: Passes, held: Collection[Node]) -> None:
        leaves = [leaf for leaf in passes.leaves if leaf not in held]
        many = 9 if len(leaves) < 4 else 4  # a few leaves need more, for a class to differ
        self.choices = {leaf: _choices(leaf.data, many) for leaf in leaves}
        data = [node.quantity for node in passes.nodes if math.isfinite(node.data)]
        totals = [total for total in passes.totals.values() if math.isfinite(total.value)]
        costs = [derive(lambda x: select(is_finite(x), 0.0, UNFAIR), x) for x in data]
        costs += [derive(partial(_cost, abs(total.value)), total) for total in totals]
        self.cost = added(costs)

    def deal(self, seed: int) -> dict[Node, float]:
        """Numbers for the leaves. The player's `deal` is this search again.

        It starts near the present numbers, and deals fewer and fewer of them afresh at a time,
        keeping each try that costs no more.
        """
        rng, rows = random.Random(seed), [*self.choices.values()]
        cost_of = evaluator([leaf.quantity for leaf in self.choices], [self.cost])
        present = [leaf.data for leaf in self.choices]
        numbers, dealt = [row[0] for row in rows], 0.0
        [cost] = cost_of(numbers)
        for attempt in range(_TRIES):
            share = max(0.97**attempt, 1 / max(len(rows), 1))
            trial = [
                rng.choice(row) if rng.random() < share else x for row, x in zip(rows, numbers)
            ]
            [trial_cost] = cost_of(trial)
            if trial_cost <= cost and trial != present:
                numbers, cost, dealt = trial, trial_cost, dealt + share
            if cost == 0 and dealt >= 1:
                break
        if cost >= UNFAIR or numbers == present:
            raise ValueError(
                "found no other short numbers that keep every gradient of this graph from "
                "vanishing: try another seed, or a smaller graph"
            )
        return dict(zip(self.choices, numbers))


def _choices(x: float, many: int) -> Sequence[float]:
    """Some short numbers near x, with its sign. A whole number gets whole ones."""
    if x == 0 or not math.isfinite(x):
        return [0.1, -0.1, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0][: many + 2]
    unit = 10.0 ** max(math.floor(math.log10(abs(x))), -300)
    if float(f"{x:.2g}") != x:  # a random weight that happens to be small has no scale to keep
        unit = max(unit, 0.1)
    elif not x.is_integer():
        unit /= 2
    nearest = max(round(abs(x) / unit), 1)
    steps = sorted(range(1, nearest + 9), key=lambda n: abs(n - nearest))[:many]
    return [math.copysign(float(f"{n * unit:.2g}"), x) for n in steps]


def _cost(was: Number, gradient: Number) -> Number:
    """A gradient that was tiny or awkward already may stay so."""
    size, (low, high) = abs(gradient), _AWKWARD
    is_fair = (size >= select(was >= TINY, TINY, was / 100)) & is_finite(gradient)
    is_handy = ((size >= low) | (size >= was / 4)) & ((size <= high) | (size <= 4 * was))
    return select(is_fair, select(is_handy, 0.0, 1.0), UNFAIR)
