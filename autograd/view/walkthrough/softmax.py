"""Finding each softmax of a graph, whether it came from `nn.softmax` or was written out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import itemgetter
from typing import NamedTuple

from autograd.core import ieee, ops
from autograd.core.ieee import Number
from autograd.core.operation import Op
from autograd.view.graphs.notation import op_name
from autograd.view.graphs.snapshot import Node
from autograd.view.quantities import Quantity, derive

_LARGEST = Op("max", lambda *xs: reduce(ops.maximum.forward, xs), lambda *_: (), arity=None)


class Softmax(NamedTuple):
    """The probabilities that some logits give. One logit alone stands for a sigmoid.

    Attributes:
        shares: A node for each probability. One that the graph never computes has no Value.
        inner: The nodes between the logits and the probabilities.
    """

    logits: Sequence[Node]
    shares: Sequence[Node]
    inner: Sequence[Node] = ()


def softmax_of(logits: Sequence[Node]) -> Softmax:
    """The probabilities inside a loss that goes straight from the logits."""
    shares = derive(_shares, *(logit.quantity for logit in logits))
    return Softmax(logits, [_node(derive(itemgetter(i), shares)) for i in range(len(logits))])


def _shares(*logits: Number) -> list[Number]:
    if len(logits) == 1:
        return [ops.sigmoid.forward(*logits)]
    terms, total = ops.softmax_terms(logits)
    return [ieee.div(term, total) for term in terms]


def _node(quantity: Quantity) -> Node:
    node = Node("computed", quantity.value)
    node.quantity = quantity
    return node


def unshifted(nodes: Sequence[Node]) -> list[Node]:
    """The nodes, or their logits if each is a logit less the same constant."""
    shifts = (
        node.parents[1] if op_name(node) == "sub" and node.parents else node for node in nodes
    )
    found = {shift.data if shift.role == "constant" else None for shift in shifts}
    return (
        [node.parents[0] for node in nodes] if len(found - {None}) == 1 == len(found) else [*nodes]
    )


def _addends(total: Node) -> tuple[list[Node], list[Node]]:
    """The terms of a chain of additions, and the additions."""
    terms, additions, stack = [], [], [total]
    while stack:
        if (node := stack.pop()).op is ops.add and node.parents:
            additions.append(node)
            stack += reversed(node.parents)
        elif node.role != "constant" or node.data != 0:  # sum() starts from 0
            terms.append(node)
    return terms, additions


def _is_power(node: Node) -> bool:
    return node.op is ops.exp and bool(node.parents)


def find_softmaxes(nodes: Sequence[Node]) -> list[Softmax]:
    """Each group of exponentials that are divided by their sum, and used for nothing else."""
    quotients: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        if op_name(node) == "div" and node.parents and _is_power(node.parents[0]):
            quotients[node.parents[1]].append(node)
    uses = Counter(parent for node in nodes for parent in node.parents) if quotients else {}
    found = []
    for total, outputs in quotients.items():
        if total.op is not ops.add or not all(uses[p] < 3 or _is_power(p) for p in total.parents):
            continue
        powers, additions = _addends(total)
        if not all(map(_is_power, powers)):
            continue
        tops = [output.parents[0] for output in outputs]
        exponents = [power.parents[0] for power in powers + tops]
        logits = unshifted(exponents)
        inner = {*powers, *tops, *additions, *(set(exponents) - set(logits))}
        logits, chosen = logits[: len(powers)], dict(zip(logits[len(powers) :], outputs))
        inside = Counter(parent for node in (*inner, *outputs) for parent in node.parents)
        is_closed = all(uses[node] == inside[node] for node in inner)
        if (
            is_closed
            and len(set(logits)) == len(logits)
            and len(chosen.keys() & logits) == len(tops)
        ):
            shares = [*map(chosen.get, logits, softmax_of(logits).shares)]
            found.append(Softmax(logits, shares, [*inner]))
    return found


def tie_shifts(nodes: Sequence[Node]) -> list[Node]:
    """Make the constant that the library subtracts from a row of logits follow their largest.

    It then has a formula for a question to show, and keeps `exp` in range after an edit.
    Returns the nodes in an order that has all the logits of a row before its first subtraction.
    """
    rows = [(each.inner, each.logits) for each in find_softmaxes(nodes)]
    for node in nodes:
        is_shifted = node.op is ops.log_sum_exp and all(p.op is ops.less_peak for p in node.parents)
        if is_shifted and (logits := unshifted(node.parents)) != node.parents:
            rows.append((node.parents, logits))
    for inner, row in rows:
        largest, logits = derive(_LARGEST.forward, *(logit.quantity for logit in row)), [*row]
        for shift in (node.parents[1] for node in inner if node.op is ops.less_peak):
            shift.op, shift.parents, shift.quantity = _LARGEST, logits, largest
    if not rows:
        return [*nodes]
    shown, order, stack = set(nodes), dict[Node, None](), [*reversed(nodes)]
    while stack:
        node = stack[-1]
        needs = node.parents[1].parents if node.op is ops.less_peak and node.parents else ()
        if waiting := [p for p in (*node.parents, *needs) if p in shown and p not in order]:
            stack += reversed(waiting)
        else:
            order[stack.pop()] = None
    return [*order]
