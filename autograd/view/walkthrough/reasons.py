"""Why a number is zero, tiny, infinite or nan, traced back to the node where it began."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from autograd import ops
from autograd.operation import BUILT_IN, Op
from autograd.view.graphs import notation
from autograd.view.graphs.snapshot import Node
from autograd.view.text import number

_TINY = 1e-4
_SATURATED = 0.02  # a slope this flat: a sigmoid beyond ±3.9, a tanh beyond ±2.6
_REPEATABLE = {*BUILT_IN.values(), ops.pow_by_constant, ops.sum_of_products}
_FLATTENING = {"sigmoid", "tanh", "erf", "atan", "softplus"}
_LOSES = {
    "maximum": "the larger",
    "minimum": "the smaller",
    "where": "the chosen",
    "take": "the chosen",
}


class Flow(NamedTuple):
    """One edge of the backward pass. `before` and `total` are the parent's gradient around it.

    None stands for nothing: no gradient has arrived yet, or (for `local`) the edge is cut.
    """

    node: Node
    position: int
    upstream: float | None
    local: float | None
    before: float | None
    total: float | None

    @property
    def parent(self) -> Node:
        """The node whose gradient grows."""
        return self.node.parents[self.position]

    @property
    def sent(self) -> float:
        """What the edge adds to it."""
        return 0.0 if self.upstream is None or self.local is None else self.upstream * self.local


def forward_faults(nodes: Iterable[Node]) -> dict[Node, str]:
    """For each node whose data is not finite, where that began and why."""
    faults: dict[Node, str] = {}
    for node in nodes:
        if not math.isfinite(node.data):
            faults[node] = _inherited_fault(node, faults) or _new_fault(node)
    return faults


def _inherited_fault(node: Node, faults: dict[Node, str]) -> str:
    # An infinity does not explain a nan: inf − inf is a new event.
    alike = (p for p in node.parents if math.isnan(p.data) == math.isnan(node.data))
    return next((faults[parent] for parent in alike if parent in faults), "")


def _new_fault(node: Node) -> str:
    name, data = node.op.name if node.op else "", [parent.data for parent in node.parents]
    if not data:
        why = "it was given that way"
    elif not all(map(math.isfinite, data)):
        why = f"it comes from {notation.expression(node, notation.by_number)}"
    elif name in ("log", "log1p"):
        why = "it is the log of " + ("a negative number" if math.isnan(node.data) else "0")
    elif name == "sqrt":
        why = "it is the square root of a negative number"
    elif name == "pow" and math.isnan(node.data):
        why = "it is a fractional power of a negative number"
    elif (name == "div" and data[1] == 0) or (name == "pow" and data[0] == 0):
        why = "it divides by zero"
    elif math.isinf(node.data) and name in (*BUILT_IN, "dot"):
        why = "it overflows a float64"
    else:
        why = f"{notation.expression(node, notation.by_number)} has no finite value"
    return f"{node.name} is {number(node.data)}: {why}"


def forward_note(node: Node, faults: dict[Node, str]) -> str:
    """A remark on one step of the forward pass, if it needs one."""
    if node in faults:
        return faults[node] + "."
    if is_stale(node.op, [parent.data for parent in node.parents], node.data):
        return "Some .data was changed after this was computed; backward uses the old numbers."
    return ""


def is_stale(op: Op | None, arguments: Sequence[float], result: float) -> bool:
    """Whether the arguments no longer give the result, as after an optimiser's step."""
    # Only the library's own formulas are run again: a user's may be slow, or count its calls.
    if op is None or op not in _REPEATABLE or not math.isfinite(result):
        return False
    # A sum whose terms cancel depends on their order, which a layer's dot is free to choose.
    rounding = 1e-12 * sum(x * x for x in arguments) if op is ops.sum_of_products else 0.0
    return not math.isclose(op.forward(*arguments), result, abs_tol=rounding)


def backward_notes(flows: Sequence[Flow], faults: dict[Node, str]) -> Iterator[str]:
    """A remark on each edge; empty where all is well."""
    causes: dict[Node, str] = {}  # what is behind a node's zero, small or non-finite gradient
    for flow in flows:
        cause, note = _cause_and_note(flow, causes.get(flow.node, ""), faults)
        if flow.before and flow.total == 0:
            cause = f"the paths into {flow.parent.name} cancel"
            note = f"The total is zero, because {cause}."
        if flow.total is not None and _SATURATED <= abs(flow.total) < math.inf:
            causes.pop(flow.parent, None)
        elif flow.before is None or _outweighs(flow.sent, flow.before):
            causes[flow.parent] = cause
        yield note


def _outweighs(sent: float, before: float) -> bool:
    return not math.isnan(before) and sent != 0 and not abs(sent) < abs(before)


def _cause_and_note(flow: Flow, inherited: str, faults: dict[Node, str]) -> tuple[str, str]:
    node = flow.node
    if flow.upstream is None:
        return inherited, f"Nothing reached {node.name}, because {inherited}."
    if not math.isfinite(flow.upstream) and flow.local is not None:
        cause = inherited or f"{node.name}.grad is {number(flow.upstream)}"
        return cause, f"The upstream gradient is already {number(flow.upstream)}, because {cause}."
    cause = _own_cause(flow, faults)
    if not cause and abs(flow.sent) < _TINY:
        cause = inherited or _small_factor(flow)
    if cause:
        return cause, f"{_verdict(flow)}, because {cause}."
    if faults.get(node, "").startswith(f"{node.name} is nan"):  # the nan began here
        return inherited, f"The formula gives a number, but it means nothing, as {faults[node]}."
    return inherited, ""


def _verdict(flow: Flow) -> str:
    if flow.local is None:
        return "Nothing passes"
    # Where other paths have brought more, it is not the parent's gradient that is small.
    subject = "This path's share" if flow.before else "The gradient"
    if not math.isfinite(flow.sent):
        return f"{subject} is {number(flow.sent)}"
    if flow.sent == 0:
        return f"{subject} is zero"
    return f"{subject} is tiny" if abs(flow.sent) < _TINY else "Little gradient passes"


def _own_cause(flow: Flow, faults: dict[Node, str]) -> str:
    """What this very edge does to the gradient, as a clause."""
    node, parent, local = flow.node, flow.parent, flow.local
    assert node.op is not None
    op, at = node.op.name, f"{parent.name} = {number(parent.data)}"
    if local is None:
        if op == "relu":
            return f"the ReLU at {node.name} is closed ({at} is not above 0)"
        return f"{parent.name} is not {_LOSES.get(op, 'a differentiable')} argument of {node.name}"
    if not math.isfinite(local):
        return faults.get(node) or f"{notation.symbol(node)} has no finite slope at {at}"
    if math.isinf(flow.sent):
        return f"the product of the local derivatives overflows at {node.name}"
    if op in _FLATTENING and abs(local) < _SATURATED:
        return f"the {op} at {node.name} is saturated (its slope at {at} is {number(local)})"
    if local == 0:
        if other := notation.cofactor(node, flow.position):
            factor = "0" if other.role == "constant" else f"{other.name}, which is 0"
            return f"{parent.name} is multiplied by {factor}"
        shape = "has a kink, whose slope counts as 0," if op == "abs" else "is flat"
        return f"{node.name} {shape} at {at}"
    return ""


def _small_factor(flow: Flow) -> str:
    if flow.upstream == 0:
        return f"{flow.node.name}.grad is 0"
    if abs(flow.local or 0.0) < _TINY:
        return f"{flow.node.name} hardly changes with {flow.parent.name}"
    return "the factors along the path multiply to almost nothing (a vanishing gradient)"
