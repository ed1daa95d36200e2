"""Reading a graph without changing it: its order, and the chain rule into a dict."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from autograd import ops
from autograd.ieee import Number
from autograd.operation import Gated

if TYPE_CHECKING:
    from autograd.engine import Value


def topological_order(outputs: Iterable[Value], skip: Container[int] = ()) -> list[Value]:
    """Every Value that the outputs depend on, each after its parents, first parent first.

    Args:
        outputs: Where to start.
        skip: The ids of Values to leave out, along with all that lies only behind them.
    """
    order: list[Value] = []
    seen: set[int] = set()
    stack: list[Any] = list(outputs)[::-1]
    while stack:
        node = stack.pop()
        if node is None:
            order.append(stack.pop())
        elif type(node) is not float and (key := id(node)) not in seen and key not in skip:
            seen.add(key)
            if node.operation is None:
                order.append(node)
            else:
                stack += node, None
                stack += node.parents[::-1]
    return order


class Contribution(NamedTuple):
    """One edge of a backward pass: `parent.grad += upstream * local`, which makes it `total`.

    `upstream` is None if nothing reached `node`, and `local` is None if the edge is cut. Either
    way nothing is sent, and `total` stays as it was (None if nothing has reached `parent` yet).
    """

    node: Value
    position: int
    parent: Value
    upstream: Number
    local: Number
    total: Number


def backward_pass(
    order: Sequence[Value],
    totals: dict[int, Number],
    local_grads: Callable[[Value], Sequence[Number]] = lambda node: node.recorded_grads,
    wanted: Container[int] | None = None,
    report: bool = True,
) -> Iterator[Contribution]:
    """Run the chain rule over `order`, last node first, and leave every `.grad` alone.

    Args:
        order: A topological order.
        totals: Gradients by the id of their Value. It starts with the output's, and is filled in.
        local_grads: A node's local derivatives: numbers, or Values for a differentiable result.
        wanted: If given, the ids of the only Values that need a gradient.
        report: Whether to yield each edge that leads to a Value, or to run to the end in silence.
    """
    # For compiled code, the condition under which a node is reached. Absent means always.
    reached: dict[int, Number] = {}
    for node in reversed(order):
        upstream = totals.get(id(node))
        if node.operation is None or (upstream is None and not report):
            continue
        node_reached = reached.get(id(node), True)
        for position, (parent, local) in enumerate(zip(node.parents, local_grads(node))):
            key = id(parent)
            if type(parent) is float or (wanted is not None and key not in wanted):
                continue
            total = totals.get(key)
            if upstream is not None and local is not None:
                is_open, sent = _send(upstream, local, node_reached)
                totals[key] = sent if total is None else total + sent
                if is_open is True:
                    reached.pop(key, None)
                elif total is None:
                    reached[key] = is_open
                elif key in reached and parent.operation is not None:
                    reached[key] |= is_open
            if report:
                yield Contribution(node, position, parent, upstream, local, totals.get(key))


def _send(upstream: Number, local: Number, is_open: Number) -> tuple[Number, Number]:
    """The condition under which an edge sends anything, and what it sends."""
    has_gate = type(local) is Gated
    if has_gate:
        is_open, local = local.is_open & is_open, local.local
    if type(local) is float and local == 1.0:
        if not has_gate:
            return is_open, upstream  # already 0 if the node was not reached
        sent = upstream
    else:
        sent = local if type(upstream) is float and upstream == 1.0 else upstream * local
    if is_open is True:
        return True, sent
    return is_open, ops.either(is_open, sent, 0.0)
