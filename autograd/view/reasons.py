"""Why a number is zero, tiny, infinite or nan, traced back to the node where it began."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from autograd import ops
from autograd.operation import BUILT_IN
from autograd.view import notation
from autograd.view.snapshot import Node
from autograd.view.text import number

_TINY = 1e-4
_SATURATED = 0.02  # a slope this flat: a sigmoid beyond ±3.9, a tanh beyond ±2.6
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
    if node.op and node.parents and (node.op is ops.sum_of_products or node.op.name in BUILT_IN):
        is_ours = node.op in (ops.sum_of_products, ops.pow_by_constant, BUILT_IN.get(node.op.name))
        if is_ours and not math.isclose(
            node.op.forward(*(parent.data for parent in node.parents)), node.data
        ):
            return "Some .data was changed after this was computed; backward uses the old numbers."
    return ""


def backward_notes(flows: Sequence[Flow], faults: dict[Node, str]) -> Iterator[str]:
    """A remark on each edge; empty where all is well."""
    causes: dict[Node, str] = {}  # what is behind a node's zero, tiny or non-finite gradient
    for flow in flows:
        cause = _own_cause(flow, faults)
        inherited = causes.get(flow.node, "")
        if flow.upstream is None:
            cause, note = inherited, f"Nothing reached {flow.node.name}, because {inherited}."
        elif not math.isfinite(flow.upstream) and flow.local is not None:
            cause = inherited or f"backward began with {number(flow.upstream)}"
            note = f"The upstream gradient is already {number(flow.upstream)}, because {cause}."
        elif cause:
            note = f"{_verdict(flow)}, because {cause}."
        elif abs(flow.sent) < _TINY:
            cause = inherited or _small_factor(flow)
            note = f"{_verdict(flow)}, because {cause}."
        else:
            note = ""
        if flow.before and flow.total == 0:
            cause = f"the paths into {flow.parent.name} cancel"
            note = f"The total is zero, because {cause}."
        if not _is_remarkable(flow.total):
            causes.pop(flow.parent, None)
        elif cause and (flow.parent not in causes or flow.total != flow.before and flow.sent):
            causes[flow.parent] = cause
        yield note


def _is_remarkable(gradient: float | None) -> bool:
    return gradient is None or not _SATURATED <= abs(gradient) < math.inf


def _verdict(flow: Flow) -> str:
    if flow.local is None:
        return "Nothing passes"
    if not math.isfinite(flow.sent):
        return f"The gradient is {number(flow.sent)}"
    if math.isnan(flow.node.data):
        return "This gradient means nothing"
    if flow.sent == 0:
        return "The gradient is zero"
    return "The gradient is tiny" if abs(flow.sent) < _TINY else "Little gradient passes"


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
        fault = faults.get(node)
        return fault or f"{notation.symbol(node)} has no finite slope at {at}"
    if math.isnan(flow.sent) or math.isnan(node.data):
        return faults.get(node, "")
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
