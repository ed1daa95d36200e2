"""Why a number is zero, tiny, infinite or nan, traced back to the node where it began.

Each reason rests on some quantities, and holds for as long as each stays the kind of number it is.
"""

from __future__ import annotations

import math
import operator
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import BUILT_IN
from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name, by_number
from autograd.view.graphs.snapshot import Node, is_stale
from autograd.view.phrases import Numeral, Phrase, When, say
from autograd.view.quantities import Quantity, derive
from autograd.view.walkthrough.passes import Flow, Passes

_TINY = 1e-4
_SATURATED = 0.02  # a slope this flat: a sigmoid beyond ±3.9, a tanh beyond ±2.6
_KINDS = (0.0, math.ulp(0.0), _TINY, _SATURATED, math.inf)  # the size at which each begins
_FLATTENING = {"sigmoid", "tanh", "erf", "erfc", "atan", "softplus"}
_LOSES = {
    "maximum": "the larger",
    "minimum": "the smaller",
    "where": "the chosen",
    "clip": "the chosen",
    "take": "the chosen",
}


class Cause(NamedTuple):
    """A clause, the condition under which it is true, and the clause without its own causes."""

    clause: Phrase
    holds: Quantity
    brief: Phrase


def _cause(clause: Phrase, *basis: Quantity, brief: Phrase = "") -> Cause:
    def holds(*now: Number) -> Number:
        return reduce(operator.and_, map(_is_like, (q.value for q in basis), now))

    return Cause(clause, Quantity(True, holds, basis), brief or clause)


def _passed_on(cause: Cause, *basis: Quantity) -> Cause:
    return _cause(cause.clause, cause.holds, *basis, brief=cause.brief)


def _is_like(was: float, now: Number) -> Number:
    """Whether two numbers have the same sign, and are both zero, tiny, small, inf or nan."""
    if isinstance(was, bool):
        return now if was else now ^ True
    if math.isnan(was):
        return now != now
    if was == 0 or math.isinf(was):
        return now == was
    kind, size = bisect(_KINDS, abs(was)), now if was > 0 else -now
    return (size >= _KINDS[kind - 1]) & (size < _KINDS[kind])


def _is(node: Node) -> Phrase:
    return say("{} is {}", by_name(node), Numeral(node.quantity))


def _at(node: Node) -> Phrase:
    return say("{} = {}", by_name(node), Numeral(node.quantity))


class Reasons:
    """The notes of one walkthrough."""

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        self._faults: dict[Node, Cause] = {}  # for data that is not finite
        self._zeros: dict[Node, Cause] = {}
        for node in passes.nodes:
            if not math.isfinite(node.data):
                self._faults[node] = self._fault(node)
            elif node.data == 0 and node.op and (cause := self._why_zero(node)):
                self._zeros[node] = _passed_on(cause, node.quantity)

    # The forward pass

    def on_data(self, node: Node) -> Phrase:
        """A remark on a node's data, if it needs one."""
        if fault := self._faults.get(node):
            return When(fault.holds, (fault.clause, "."))
        if is_stale(node.op, [parent.data for parent in node.parents], node.data):
            until_an_edit = Quantity(True, lambda x: x < x, [node.quantity])
            note = "Some .data was changed after this was computed; backward uses the old numbers."
            return When(until_an_edit, note)
        return ""

    def _fault(self, node: Node) -> Cause:
        for parent in node.parents:
            # An infinity alone does not explain a nan: inf − inf is a new event.
            if parent in self._faults and math.isnan(parent.data) == math.isnan(node.data):
                return _passed_on(self._faults[parent], node.quantity)
        clause = brief = say("{}: {}", _is(node), _why_not_finite(node))
        basis = [node.quantity, *(parent.quantity for parent in node.parents)]
        if culprit := next((p for p in node.parents if p in self._faults), None):
            clause = say("{}, and {}", brief, self._faults[culprit].clause)
            basis.append(self._faults[culprit].holds)
        elif culprit := next((p for p in reversed(node.parents) if p in self._zeros), None):
            clause = say("{}, and {} because {}", brief, _is(culprit), self._zeros[culprit].clause)
            basis.append(self._zeros[culprit].holds)
        return _cause(clause, *basis, brief=brief)

    def _why_zero(self, node: Node) -> Cause | None:
        first = node.parents[0] if node.parents else node
        if node.op is ops.relu:
            return _cause(_closed(node, 0), self._passes.is_open(node, 0))
        for parent in node.parents:
            if fault := self._faults.get(parent):
                return _cause(fault.brief, fault.holds)
        if node.op is ops.exp:
            return _cause(
                say("exp({}) is too small for a float64", Numeral(first.quantity)), first.quantity
            )
        # 1 − sigmoid(40) is 0 because the sigmoid has rounded to 1.
        for suspect in (node, *node.parents) if node.op in (ops.sub, ops.add) else (node,):
            if suspect.parents and _is_flattening(suspect):
                slope = self._passes.local(suspect, 0)
                if abs(slope.value) < 1e-12:
                    return _cause(_saturated(suspect, slope), derive(lambda s: s < 1e-12, slope))
        if node.op is ops.mul or len(node.parents) == 1:
            return next((self._zeros[p] for p in node.parents if p in self._zeros), None)
        return None

    # The pass of derivatives

    def on_flow(self, flow: Flow) -> Phrase:
        """A remark on one edge of the second pass; empty where all is well."""
        gate = self.on_gate(flow.node, flow.position)
        if not self._passes.source and (note := self._traced[flow.sent]):
            return When(note.holds, note.clause, gate)
        return gate

    def on_gate(self, node: Node, position: int) -> Phrase:
        """A remark that comes and goes as edits close and open an op."""
        if _is_flattening(node):
            slope = self._passes.local(node, position)
            is_flat = derive(lambda s: abs(s) < _SATURATED, slope)
            return When(is_flat, say("Little passes, because {}.", _saturated(node, slope)))
        if node.op and (node.op is ops.relu or node.op.name in _LOSES):
            closed = say("Nothing passes, because {}.", _closed(node, position))
            return When(self._passes.is_open(node, position), "", closed)
        return ""

    @cached_property
    def _traced(self) -> dict[Quantity, Cause | None]:
        return dict(zip((flow.sent for flow in self._passes.flows), self._trace()))

    def _trace(self) -> Iterator[Cause | None]:
        causes: dict[Node, Cause | None] = {}  # behind a zero, small or non-finite gradient
        for flow in self._passes.flows:
            sent, before, total = flow.sent.value, flow.before.value, flow.total.value
            cause, words = self._cause_and_words(flow, causes.get(flow.node))
            if before and total == 0:
                cause = _cause(say("the paths into {} cancel", by_name(flow.parent)), flow.total)
                words = say("The total is zero, because {}.", cause.clause)
            basis = flow.upstream, flow.is_fed, flow.is_open, flow.sent, flow.before
            cause = cause and _passed_on(cause, *basis)
            outweighs = not math.isnan(before) and sent != 0 and not abs(sent) < abs(before)
            if _SATURATED <= abs(total) < math.inf:
                causes.pop(flow.parent, None)
            elif outweighs or not flow.is_join.value:
                causes[flow.parent] = cause
            yield cause._replace(clause=words) if cause and words else None

    def _cause_and_words(self, flow: Flow, inherited: Cause | None) -> tuple[Cause | None, Phrase]:
        node, upstream = by_name(flow.node), Numeral(flow.upstream)
        if not flow.is_fed.value and inherited:
            return inherited, say("Nothing reached {}, because {}.", node, inherited.clause)
        if not math.isfinite(flow.upstream.value) and flow.is_open.value:
            cause = inherited or _cause(say("{}.grad is {}", node, upstream), flow.upstream)
            words = "The upstream gradient is already {}, because {}."
            return cause, say(words, upstream, cause.clause)
        found = self._own_cause(flow)
        if not found and abs(flow.sent.value) < _TINY:
            found = inherited or _cause(_small_factor(flow), flow.local)
        if found:
            return found, say("{}, because {}.", _verdict(flow), found.clause)
        began_here = not any(math.isnan(parent.data) for parent in flow.node.parents)
        if math.isnan(flow.node.data) and began_here:
            fault = self._faults[flow.node]
            return fault, say(
                "The formula gives a number, but it means nothing, as {}.", fault.clause
            )
        return inherited, ""

    def _own_cause(self, flow: Flow) -> Cause | None:
        """What this very edge does to the gradient."""
        node, parent, local = flow.node, flow.parent, flow.local
        other = notation.cofactor(node, flow.position)
        if not flow.is_open.value:
            return _cause(_closed(node, flow.position), flow.is_open)
        if not math.isfinite(local.value) or (local.value == 0 and not other):
            for suspect in other, node, *node.parents:
                if suspect in self._faults and not (local.value == 0 and _is_flattening(node)):
                    return _passed_on(self._faults[suspect], local)
        if not math.isfinite(local.value):
            clause = say("{} has no finite slope at {}", notation.symbol(node), _at(parent))
        elif math.isinf(flow.sent.value):
            clause = say("the product of the local derivatives overflows at {}", by_name(node))
        elif _is_flattening(node) and abs(local.value) < _SATURATED:
            clause = _saturated(node, local)
        elif local.value != 0:
            return None
        elif other is None:
            shape = "has a kink, whose slope counts as 0," if node.op is ops.abs else "is flat"
            clause = say("{} {} at {}", by_name(node), shape, _at(parent))
        else:
            clause = say("{} is multiplied by {}", by_name(parent), by_name(other))
            clause = clause, ", which is 0" * (other.role != "constant")
            if zero := self._zeros.get(other):
                return _cause(say("{} because {}", clause, zero.clause), zero.holds)
        return _cause(clause, local)


def _is_flattening(node: Node) -> bool:
    return node.op is not None and node.op.name in _FLATTENING


def _saturated(node: Node, slope: Quantity) -> Phrase:
    words = "the {} at {} is saturated (its slope at {} is {})"
    return say(words, notation.symbol(node), by_name(node), _at(node.parents[0]), Numeral(slope))


def _closed(node: Node, position: int) -> Phrase:
    parent = node.parents[position]
    if node.op is ops.relu:
        return say("the ReLU at {} is closed ({} is not above 0)", by_name(node), _at(parent))
    if node.op in (ops.floor, ops.floordiv):
        return say("{} is a staircase, which is flat at {}", by_name(node), _at(parent))
    if node.op is ops.clip and position == 0:
        return say("the clip at {} is closed ({} is beyond its limits)", by_name(node), _at(parent))
    if node.op is ops.interpolate:
        return say("{} does not move with {} here", by_name(node), by_name(parent))
    is_selector = position == 0 and node.op in (ops.choose, ops.pick)
    which = _LOSES.get(node.op.name if node.op and not is_selector else "", "a differentiable")
    return say("{} is not {} argument of {}", by_name(parent), which, by_name(node))


def _why_not_finite(node: Node) -> Phrase:
    name, data = node.op.name if node.op else "", [parent.data for parent in node.parents]
    if not data:
        return "it was given that way"
    working = notation.expression(node, by_number)
    if not all(map(math.isfinite, data)):
        return "it comes from ", working
    if name in ("log", "log1p", "log2", "log10"):
        return "it is the log of " + ("a negative number" if math.isnan(node.data) else "0")
    if name == "sqrt":
        return "it is the square root of a negative number"
    if name == "pow" and math.isnan(node.data):
        return "it is a fractional power of a negative number"
    if (name in ("div", "floordiv", "mod") and data[1] == 0) or (name == "pow" and data[0] == 0):
        return "it divides by zero"
    is_pole = name == "atanh" or (name in ("lgamma", "digamma") and data[0] <= 0)
    if math.isinf(node.data) and not is_pole and name in (*BUILT_IN, "dot"):
        return "it overflows a float64 in ", working
    return working, " has no finite value"


def _verdict(flow: Flow) -> Phrase:
    if not flow.is_open.value:
        return "Nothing passes"
    # Where other paths have brought more, it is not the parent's gradient that is small.
    subject, sent = "This path's share" if flow.before.value else "The gradient", flow.sent.value
    if not math.isfinite(sent):
        return say("{} is {}", subject, Numeral(flow.sent))
    if sent == 0:
        return f"{subject} is zero"
    return f"{subject} is tiny" if abs(sent) < _TINY else "Little gradient passes"


def _small_factor(flow: Flow) -> Phrase:
    if flow.upstream.value == 0:
        return by_name(flow.node), ".grad is 0"
    if abs(flow.local.value) < _TINY:
        return say("{} hardly changes with {}", by_name(flow.node), by_name(flow.parent))
    return "the factors along the path multiply to almost nothing (a vanishing gradient)"
