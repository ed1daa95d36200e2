"""A graph as it stands now, with a name for every node: what pictures and walkthroughs read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from autograd.engine import Value
from autograd.operation import Op
from autograd.parameter import Parameter
from autograd.view.text import number, printable

_ABBREVIATIONS = {"layers": "L", "neurons": "n"}


@dataclass(eq=False, slots=True)
class Node:
    """A Value or a constant.

    Attributes:
        role: "input", "parameter", "constant", "computed" or "output".
        name: Its label, its path if it is a parameter, or else a made-up name such as `v3`.
        short: The name, with a parameter's path shortened to fit on a card.
        local_grads: One for each parent; None where the edge is cut.
    """

    role: str
    data: float
    name: str = ""
    short: str = ""
    grad: float = 0.0
    value: Value | None = None
    op: Op | None = None
    parents: Sequence[Node] = field(default=(), repr=False)
    local_grads: Sequence[float | None] = ()


class Edge(NamedTuple):
    """From a parent to the node that uses it. `local` is None where it is cut."""

    parent: Node
    node: Node
    local: float | None


def links_of(nodes: Sequence[Node], edges: Sequence[Edge]) -> list[tuple[int, int]]:
    """Each edge as the positions of its ends, which is how a layout takes it."""
    index = {node: i for i, node in enumerate(nodes)}
    return [(index[edge.parent], index[edge.node]) for edge in edges]


def snapshot(order: Sequence[Value], outputs: Sequence[Value], unique: bool) -> list[Node]:
    """A Node for each Value of a topological order, or of a part of one.

    A parent that the order leaves out has a Node too, but no parents and no place in the result.
    Names that are to be `unique`, as formulas need, turn a second `x` into `x#2`.
    """
    nodes: dict[int, Node] = {}

    def node_of(value: Value | float) -> Node:
        if not isinstance(value, Value):
            return Node("constant", value, number(value), number(value))
        if id(value) not in nodes:
            data, grad = float(value.data), float(value.grad)
            nodes[id(value)] = Node(_role(value), data, grad=grad, value=value, op=value.operation)
        return nodes[id(value)]

    for value in order:
        parents = [node_of(parent) for parent in value.parents]
        node = node_of(value)
        node.parents, node.local_grads = parents, value.recorded_grads
    for value in outputs:
        if value.operation is not None and id(value) in nodes:
            nodes[id(value)].role = "output"
    _name(list(nodes.values()), unique)
    return [nodes[id(value)] for value in order]


def path_of(value: object) -> str:
    """A parameter's place in its model, such as `layers[0].neurons[1].w[2]`; else empty."""
    return printable(getattr(value, "name", ""))


def label_of(value: object) -> str:
    """The label that the user gave a Value; else empty."""
    label = getattr(value, "label", None)
    return "" if label is None else printable(label)


def shorten(path: str) -> str:
    """`layers[0].neurons[1].w[2]` as `L0.n1.w2`."""
    return re.sub(r"\b([a-zA-Z_]+)\[(\d+)\](?!\[)", _abbreviate, path)


def _abbreviate(match: re.Match[str]) -> str:
    return _ABBREVIATIONS.get(match[1], match[1]) + match[2]


def _role(value: Value) -> str:
    if value.operation is not None:
        return "computed"
    return "parameter" if isinstance(value, Parameter) else "input"


def _name(nodes: Sequence[Node], unique: bool) -> None:
    given = [label_of(node.value) or path_of(node.value) for node in nodes]
    taken = set(given)
    stems = {"input": "x", "parameter": "p", "computed": "v", "output": "out"}
    fresh = {role: _fresh_names(stem, taken) for role, stem in stems.items()}
    only_output = sum(node.role == "output" for node in nodes) == 1
    uses: Counter[str] = Counter()
    for node, name in zip(nodes, given):
        if not name:
            is_out = node.role == "output" and only_output and "out" not in taken
            name = "out" if is_out else next(fresh[node.role])
        uses[name] += 1
        node.name = f"{name}#{uses[name]}" if unique and uses[name] > 1 else name
        is_path = name == path_of(node.value)
        node.short = shorten(node.name) if is_path else node.name


def _fresh_names(stem: str, taken: set[str]) -> Iterator[str]:
    return (f"{stem}{i}" for i in count(1) if f"{stem}{i}" not in taken)
