"""The numbers of a walkthrough, as quantities: data, local derivatives and the chain rule."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from autograd.core import ieee, ops
from autograd.core.edges import grads_kept
from autograd.core.ieee import Number, select
from autograd.core.operation import Gated
from autograd.engine import Value
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Numeral
from autograd.view.quantities import FALSE, ONE, TRUE, ZERO, Quantity, derive

MOST_LIVE_EDGES = 5_000


class Flow(NamedTuple):
    """The chain rule on one edge: `total = before + upstream × local`, unless nothing passes.

    Attributes:
        is_open: False where the edge is cut, as by a closed ReLU.
        is_fed: Whether anything has reached the node that sends.
        is_join: Whether anything has reached the node that receives, before this.
    """

    node: Node
    position: int
    upstream: Quantity
    local: Quantity
    is_open: Quantity
    is_fed: Quantity
    sent: Quantity
    before: Quantity
    is_join: Quantity
    total: Quantity

    @property
    def parent(self) -> Node:
        """The other end of the edge."""
        return self.node.parents[self.position]


class Passes:
    """The forward pass over a topological order that ends in the output, and one of derivatives.

    Args:
        seed: The derivative that the second pass starts from.
        source: For forward mode, the node that it starts from. Else it goes back from the output.
        untraced: Leaves whose edges get no flows. `agree_with_engine` must fill in their totals.

    Attributes:
        flows: The second pass, edge by edge.
        edges: How many edges it crosses, traced or not.
        is_large: Whether working all the numbers out again would be too slow, so none is edited.
        totals: The derivative that it leaves at each node.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        seed: float,
        source: Node | None = None,
        untraced: Collection[Node] = (),
    ) -> None:
        self.nodes, self.output, self.source = nodes, nodes[-1], source
        self.seed = Quantity(seed)
        self.leaves = [node for node in nodes if node.op is None]
        self._partials: dict[Node, Quantity] = {}
        for node in nodes:
            if node.op:
                arguments = [parent.quantity for parent in node.parents]
                node.quantity.formula, node.quantity.arguments = node.op.forward, arguments
                arguments = [*arguments, node.quantity]
                self._partials[node] = Quantity(node.local_grads, node.op.partials, arguments)
        self.totals = {source or self.output: self.seed}
        self.flows = list(
            self._chain_rule({n for n in nodes if n.value is not None}.difference(untraced))
        )
        self.totals |= {leaf: Quantity(0.0) for leaf in untraced}
        skipped = (
            (parent in untraced for node in nodes for parent in node.parents) if untraced else ()
        )
        self.edges = len(self.flows) + sum(skipped)
        self.is_large = self.edges > MOST_LIVE_EDGES

    def local(self, node: Node, position: int) -> Quantity:
        """The derivative of a node by one parent; 0 where the edge is cut."""
        return derive(partial(_local, position), self._partials[node])

    def is_open(self, node: Node, position: int) -> Quantity:
        """Whether an edge passes anything."""
        return derive(partial(_is_open, position), self._partials[node])

    def total(self, node: Node) -> Quantity:
        """The derivative that the second pass leaves at a node."""
        return self.totals.get(node, ZERO)

    @cached_property
    def uses(self) -> Mapping[Node, Sequence[Flow]]:
        """For each node, the flows on the edges to the nodes that use it."""
        uses: defaultdict[Node, list[Flow]] = defaultdict(list)
        for flow in self.flows:
            uses[flow.parent].append(flow)
        return dict(uses)

    def weights(self, first: Iterable[Node] = ()) -> list[Node]:
        """What descent moves: the Parameters; failing those, the `first` leaves, or every leaf."""
        parameters = [leaf for leaf in self.leaves if leaf.role == "parameter"]
        movable = set(parameters or self.leaves)
        return [n for n in dict.fromkeys([*first, *parameters]) if n in movable] or self.leaves

    def numeral(self, node: Node) -> Numeral:
        """A node's data. A sigmoid near 1 gets the digits that its slope s (1 − s) is made of."""
        if node.parents and node.op and node.op.name in ("sigmoid", "tanh"):
            size = magnitude([(node.quantity, ONE)])
            return Numeral(node.quantity, extra=lost_digits(size, self.local(node, 0), 30.0))
        return Numeral(node.quantity)

    def size(self, node: Node, inner: Container[Node] = ()) -> Quantity:
        """How far a node would move if each number in its formula moved by its own size."""
        # A constant exponent is exact, and has no slope where its base is negative.
        parents = node.parents[:1] if node.op is ops.pow_by_constant else node.parents
        parts = (self.size(p, inner) if p in inner else p.quantity for p in parents)
        return magnitude((self.local(node, i), part) for i, part in enumerate(parts))

    def _chain_rule(self, shown: Container[Node]) -> Iterable[Flow]:
        """Both modes are this one loop. They differ only in which way they cross each edge."""
        is_reached = dict.fromkeys(self.totals, TRUE)
        for node in self.nodes if self.source else reversed(self.nodes):
            for position, parent in enumerate(node.parents):
                sender, receiver = (parent, node) if self.source else (node, parent)
                if sender not in self.totals or receiver not in shown:
                    continue
                upstream, is_fed = self.totals[sender], is_reached[sender]
                local, is_open = self.local(node, position), self.is_open(node, position)
                passes = derive(operator.and_, is_fed, is_open)
                sent = total = derive(_sent, passes, upstream, local)
                before, is_join = self.total(receiver), is_reached.get(receiver, FALSE)
                if receiver in self.totals:
                    total = derive(operator.add, before, sent)
                    passes = derive(operator.or_, is_join, passes)
                self.totals[receiver], is_reached[receiver] = total, passes
                yield Flow(
                    node, position, upstream, local, is_open, is_fed, sent, before, is_join, total
                )

    def agree_with_engine(self, order: Sequence[Value]) -> None:
        """Take each last total from `backward()`, which adds a dot's terms in its own order."""
        with grads_kept(order):
            for value in order:
                value.grad = 0.0
            order[-1].backward(self.seed.value)
            for node, total in self.totals.items():
                # One result of a jitted call may also hold what another sent it inside the call.
                if node.value is not None and not (node.op and node.op.by_user):
                    total.value = float(node.value.grad)

    def replay(self, changed: Mapping[Node, Quantity]) -> dict[Node, Quantity]:
        """The data of each computed node, after a new forward pass from some changed leaves."""
        data = dict(changed)
        for node in self.nodes:
            if node.op and any(parent in data for parent in node.parents):
                arguments = (data.get(parent, parent.quantity) for parent in node.parents)
                data[node] = derive(node.op.forward, *arguments)
        return data


def _local(position: int, partials: Sequence[Number]) -> Number:
    local = partials[position]
    if isinstance(local, Gated):
        return select(local.is_open, local.local, 0.0)
    return 0.0 if local is None else local


def _is_open(position: int, partials: Sequence[Number]) -> Number:
    local = partials[position]
    return local.is_open if isinstance(local, Gated) else local is not None


def _sent(passes: Number, upstream: Number, local: Number) -> Number:
    return select(passes, upstream * local, 0.0)  # not 0 × upstream, which may be nan


def magnitude(terms: Iterable[tuple[Quantity, Quantity]]) -> Quantity:
    """The sum of |a × b|: what a sum of products would be if nothing in it cancelled."""
    return derive(_magnitude, *(quantity for term in terms for quantity in term))


def _magnitude(*factors: Number) -> Number:
    return sum(abs(a * b) for a, b in zip(factors[::2], factors[1::2]))


def lost_digits(magnitude: Quantity, result: Quantity, allowed: float = 3.0) -> Quantity:
    """How many more digits the operands need, if `result` is to follow from them as written.

    1 − 0.99995 loses four. Up to a ratio of `allowed`, only the last digit is in doubt.
    """
    return derive(partial(_lost_digits, allowed), magnitude, result)


def _lost_digits(allowed: Number, size: Number, x: Number) -> Number:
    return ieee.log(ieee.div(size, allowed * abs(x))) / math.log(10)
