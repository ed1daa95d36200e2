"""A graph as it stands now, with a name for every node: what pictures and walkthroughs read."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from autograd.checks.mirror import Mark, Mirror, faults_of
from autograd.checks.rules import Fault
from autograd.core import ops
from autograd.core.operation import BUILT_IN, Op
from autograd.engine import Value
from autograd.parameter import Parameter
from autograd.view.quantities import Quantity
from autograd.view.text import abridge, printable

_ABBREVIATIONS = {"layers": "L", "neurons": "n"}
_SHORTEST_FOLD = 4
_REPEATABLE = {*BUILT_IN.values(), ops.pow_by_constant, ops.sum_of_products}


@dataclass(eq=False, slots=True)
class Node:
    """A Value or a constant.

    Attributes:
        role: "input", "parameter", "constant", "computed" or "output".
        name: Its label, its path if it is a parameter, or else a made-up name such as `v3`.
        short: The name, with a parameter's path shortened to fit on a card.
        local_grads: One for each parent; None where the edge is cut.
        faults: The mistakes of its op, if the user wrote that.
        quantity: Its data, for phrases.
    """

    role: str
    data: float
    name: str = ""
    short: str = ""
    grad: float = 0.0
    value: Value | None = None
    op: Op | None = None
    parents: list[Node] = field(default_factory=list, repr=False)
    local_grads: Sequence[float | None] = ()
    faults: Sequence[Fault] = ()
    quantity: Quantity = field(init=False)

    def __post_init__(self) -> None:
        self.quantity = Quantity(self.data)

    @property
    def mark(self) -> Mark | None:
        """Where a student's numbers first go wrong, if that is here or on an edge from here."""
        return self.value.mark if isinstance(self.value, Mirror) else None


class Edge(NamedTuple):
    """From a parent to the node that uses it. `local` is None where it is cut."""

    parent: Node
    node: Node
    local: float | None


def snapshot(
    order: Sequence[Value], outputs: Sequence[Value], fold: bool = False, lump: bool = False
) -> list[Node]:
    """A Node for each Value of a topological order, or of a part of one.

    A parent that the order leaves out has a Node too, but no parents and no place in the result.
    To `fold` is to make one node of each long chain of additions. To `lump` is to make one of a
    plain number that many dots read, as the neurons of a wide layer do.
    """
    nodes: dict[int, Node] = {}
    lumped: dict[int, Node] = {}

    def node_of(value: Value | float) -> Node:
        if not isinstance(value, Value):
            return Node("constant", value)
        if id(value) not in nodes:
            data, grad = float(value.data), float(value.grad)
            nodes[id(value)] = Node(_role(value), data, grad=grad, value=value, op=value.operation)
        return nodes[id(value)]

    for value in order:
        if lump and value.operation is ops.sum_of_products:
            parents = [
                lumped.get(id(x)) or lumped.setdefault(id(x), node_of(x)) for x in value.parents
            ]
        else:
            parents = [node_of(parent) for parent in value.parents]
        node = node_of(value)
        node.parents, node.local_grads = parents, value.recorded_grads
        node.faults = faults_of(value)
    for value in outputs:
        if value.operation is not None and id(value) in nodes:
            nodes[id(value)].role = "output"
    shown = [nodes[id(value)] for value in order]
    folded = _fold_sums(shown) if fold else set()
    _name([node for node in nodes.values() if node not in folded])
    return [node for node in shown if node not in folded]


def _fold_sums(nodes: Sequence[Node]) -> set[Node]:
    """Give the last addition of each long chain all its terms, and return the other additions."""
    uses = Counter(parent for node in nodes for parent in node.parents)
    folded: set[Node] = set()

    def is_subtotal(node: Node) -> bool:
        is_plain = node.role == "computed" and uses[node] == 1 and not label_of(node.value)
        return node.op is ops.add and is_plain and bool(node.parents) and not node.mark

    for node in reversed(nodes):
        if node.op is not ops.add or node in folded or node.mark:
            continue
        terms, subtotals, stack = [], [], node.parents[::-1]
        while stack:
            if is_subtotal(term := stack.pop()):
                subtotals.append(term)
                stack += term.parents[::-1]
            elif term.role != "constant" or term.data != 0:  # sum() starts from 0
                terms.append(term)
        # A subtotal with a gradient of its own has something to show, such as a mistake.
        if len(terms) >= _SHORTEST_FOLD and all(str(s.grad) == str(node.grad) for s in subtotals):
            node.parents, node.local_grads = terms, [1.0] * len(terms)
            folded.update(subtotals)
    return folded


def tell_apart(nodes: Sequence[Node]) -> None:
    """Turn a second `x` into `x#2`, as formulas need, among these nodes and their parents."""
    uses: Counter[str] = Counter()
    parents = [parent for node in nodes for parent in node.parents]
    for node in dict.fromkeys([*nodes, *parents]):
        uses[node.name] += 1
        if node.name and (n := uses[node.name]) > 1:
            node.name, node.short = f"{node.name}#{n}", f"{node.short}#{n}"


def abridge_names(nodes: Iterable[Node]) -> None:
    """Cut long short names down to what an equation has room for, and keep them apart."""
    uses: Counter[str] = Counter()
    for node in nodes:
        if (short := abridge(node.short)) != node.short:
            uses[short] += 1
            node.short = f"{short}#{uses[short]}" if uses[short] > 1 else short


def is_stale(op: Op | None, arguments: Sequence[float], result: float) -> bool:
    """Whether the arguments no longer give the result, as after an optimiser's step."""
    # Only the library's own formulas are run again: a user's may be slow, or count its calls.
    if op is None or op not in _REPEATABLE or not math.isfinite(result):
        return False
    # A sum whose terms cancel depends on their order, which a layer's dot is free to choose.
    rounding = 1e-12 * sum(x * x for x in arguments) if op is ops.sum_of_products else 0.0
    return not math.isclose(op.forward(*arguments), result, abs_tol=rounding)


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


def _name(nodes: Sequence[Node]) -> None:
    given = [label_of(node.value) or path_of(node.value) for node in nodes]
    taken = set(given)
    stems = {"input": "x", "parameter": "p", "computed": "v", "output": "out"}
    fresh = {role: fresh_names(stem, taken) for role, stem in stems.items()}
    only_output = sum(node.role == "output" for node in nodes) == 1
    for node, name in zip(nodes, given):
        if not name:
            is_out = node.role == "output" and only_output and "out" not in taken
            name = "out" if is_out else next(fresh[node.role])
        node.name, node.short = name, shorten(name) if name == path_of(node.value) else name


def fresh_names(stem: str, taken: set[str]) -> Iterator[str]:
    """`x1`, `x2` and so on, except those that are taken."""
    return (f"{stem}{i}" for i in count(1) if f"{stem}{i}" not in taken)
