"""Reading a graph without changing it: its order, and the chain rule into a dict."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import Gated, Op


class HasParents(Protocol):
    """A Value, or the compiler's replay of one."""

    @property
    def operation(self) -> Op | None: ...
    @property
    def parents(self) -> tuple[Any, ...]: ...


Node = TypeVar("Node", bound=HasParents)
# A node's local derivatives: numbers, or Values for a result that can be differentiated again.
LocalGrads = Callable[[Any], Sequence[Number]]
_RECORDED: LocalGrads = attrgetter("recorded_grads")


def topological_order(outputs: Iterable[Node], skip: Container[int] = ()) -> list[Node]:
    """Every Value that the outputs depend on, each after its parents, first parent first.

    Args:
        outputs: Where to start. Floats among them are passed over.
        skip: The ids of Values to leave out, along with all that lies only behind them.
    """
    order: list[Node] = []
    seen: set[int] = set()
    stack: list[Any] = list(outputs)[::-1]
    while stack:
        node = stack.pop()
        if node is None:  # The parents of the next node on the stack are all done.
            order.append(stack.pop())
        elif type(node) is not float and (key := id(node)) not in seen and key not in skip:
            seen.add(key)
            if node.parents:
                stack += node, None
                stack += node.parents[::-1]
            else:
                order.append(node)
    return order


class Contribution(NamedTuple):
    """One edge of a backward pass: `parent.grad += upstream * local`, which makes it `total`.

    `upstream` is None if nothing reached `node`, and `local` is None if the edge is cut. Either
    way nothing is sent, and `total` stays as it was (None if nothing has reached `parent` yet).
    """

    node: Any
    position: int
    parent: Any
    upstream: Number
    local: Number
    total: Number


def chain_rule(
    order: Sequence[HasParents],
    totals: dict[int, Number],
    local_grads: LocalGrads = _RECORDED,
    wanted: Container[int] | None = None,
    edges: list[Contribution] | None = None,
) -> dict[int, Number]:
    """Run the chain rule over `order`, last node first, and leave every `.grad` alone.

    Args:
        order: A topological order.
        totals: Gradients by the id of their Value. It starts with the output's, and is filled in
            and returned.
        local_grads: Gives a node's local derivatives.
        wanted: If given, the ids of the only Values that need a gradient.
        edges: If given, each edge that leads to a Value is appended to it.
    """
    # For compiled code, the condition under which a node is reached. Absent means always.
    reached: dict[int, Number] = {}
    for node in reversed(order):
        upstream = totals.get(id(node))
        if not node.parents or (upstream is None and edges is None):
            continue
        node_reached = reached.get(id(node), True) if reached else True
        position = -1
        for parent, local in zip(node.parents, local_grads(node)):
            key, position = id(parent), position + 1
            if type(parent) is float or (wanted is not None and key not in wanted):
                continue
            if upstream is not None and local is not None:
                if type(local) is float and type(upstream) is float and node_reached is True:
                    is_open, sent = True, upstream * local
                else:
                    is_open, sent = _send(upstream, local, node_reached)
                total = totals.get(key)
                totals[key] = sent if total is None else total + sent
                if is_open is True:
                    if reached:
                        reached.pop(key, None)
                elif total is None:
                    reached[key] = is_open
                elif key in reached and parent.parents:
                    reached[key] |= is_open
            if edges is not None:
                edges.append(Contribution(node, position, parent, upstream, local, totals.get(key)))
    return totals


def backward_pass(
    order: Sequence[HasParents],
    totals: dict[int, Number],
    local_grads: LocalGrads = _RECORDED,
    wanted: Container[int] | None = None,
) -> list[Contribution]:
    """`chain_rule`, edge by edge."""
    edges: list[Contribution] = []
    chain_rule(order, totals, local_grads, wanted, edges)
    return edges


def _send(upstream: Number, local: Number, is_open: Number) -> tuple[Number, Number]:
    """The condition under which an edge sends anything, and what it sends."""
    has_gate = type(local) is Gated
    if has_gate:
        is_open, local = local.is_open & is_open, local.local
    if type(local) is float and local == 1.0:
        if not has_gate:
            return is_open, upstream  # It is already 0 if the node was not reached.
        sent = upstream
    else:
        sent = local if type(upstream) is float and upstream == 1.0 else upstream * local
    if is_open is True:
        return True, sent
    return is_open, ops.either(is_open, sent, 0.0)


class Subgraph(Generic[Node]):
    """What lies between some inputs and some outputs.

    Attributes:
        order: Its nodes, each after its parents. The inputs are not among them.
        other_leaves: Its leaves that are no inputs.
    """

    def __init__(self, outputs: Sequence[Number], inputs: Sequence[Node]) -> None:
        self._outputs = outputs
        self._inputs = list(map(id, inputs))
        self._skip = frozenset(self._inputs)
        self.order: list[Node] = topological_order(self._outputs, self._skip)
        self.other_leaves = [node for node in self.order if not node.parents]
        self._wanted: set[int] | None = None
        if self.other_leaves:  # Without any, every node depends on the inputs.
            wanted = self._wanted = set(self._inputs)
            for node in self.order:
                if not wanted.isdisjoint(map(id, node.parents)):
                    wanted.add(id(node))

    def gradients(self, local_grads: LocalGrads = _RECORDED) -> list[list[Number]]:
        """The derivative of each output by each input."""
        rows = []
        for output in self._outputs:
            alone = len(self._outputs) == 1
            order = self.order if alone else topological_order([output], self._skip)
            totals = chain_rule(self._needed(order), {id(output): 1.0}, local_grads, self._wanted)
            rows.append([totals.get(key, 0.0) for key in self._inputs])
        return rows

    def slopes(
        self, direction: Sequence[Number], local_grads: LocalGrads = _RECORDED
    ) -> list[Number]:
        """Forward mode: how fast each output moves when the inputs move at these rates."""
        # With each slope, the condition under which any open edge leads to it.
        slopes = {key: (True, rate) for key, rate in zip(self._inputs, direction)}
        for node in self._needed(self.order):
            for parent, local in zip(node.parents, local_grads(node)):
                if local is not None and id(parent) in slopes:
                    reached, slope = slopes[id(parent)]
                    is_open, sent = _send(slope, local, reached)
                    if id(node) in slopes:
                        was_open, total = slopes[id(node)]
                        is_open, sent = was_open is True or is_open | was_open, total + sent
                    slopes[id(node)] = is_open, sent
        return [slopes.get(id(output), (True, 0.0))[1] for output in self._outputs]

    def _needed(self, order: list[Node]) -> list[Node]:
        wanted = self._wanted
        return order if wanted is None else [node for node in order if id(node) in wanted]
