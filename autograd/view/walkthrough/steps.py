"""One step of a walkthrough, in numbers and in words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from autograd.engine import Value
from autograd.view.graphs import notation
from autograd.view.graphs.notation import Spelling, by_number
from autograd.view.graphs.snapshot import Node
from autograd.view.text import number, operand
from autograd.view.walkthrough.reasons import Flow

_LONGEST_ORDER = 30


@dataclass(frozen=True, repr=False)
class Step:
    """One line of a walkthrough; `str(step)` is that line.

    Attributes:
        phase: "forward" (a node gets its data), "order" (the nodes are sorted) or "backward"
            (an edge passes a gradient on).
        node: The Value that is computed, or whose gradient is passed on. For "order", the output.
        parent: The Value that receives the gradient. This and the next three are None before
            the backward phase.
        upstream: The gradient of `node`.
        local: The derivative of `node` with respect to `parent`; 0 on a cut edge.
        total: The gradient of `parent` after this step.
        result: The number that the step works out: the node's data, or what the edge sends.
        rule: The name of the derivative rule; for a leaf, "input" or "parameter".
        symbols: The step in symbols, such as `a.grad += c.grad × ∂c/∂a`.
        working: Its right-hand side in numbers, such as `2 × 3`.
        formula: The local derivative, such as `∂c/∂a = b = 3`.
        join: The running total, where paths join.
        note: Why a number is zero, tiny or not finite.
    """

    phase: str
    node: Value
    symbols: str
    parent: Value | None = None
    upstream: float | None = None
    local: float | None = None
    total: float | None = None
    result: float | None = None
    rule: str = ""
    working: str = ""
    formula: str = ""
    join: str = ""
    note: str = ""

    def __str__(self) -> str:
        result = "" if self.result is None else number(self.result)
        equation = " = ".join(filter(None, (self.symbols, self.working, result)))
        rule = ": ".join(filter(None, (self.rule, self.formula)))
        return "  ".join(filter(None, (equation, rule and f"[{rule}]", self.join, self.note)))

    def __repr__(self) -> str:
        return f"<{self.phase} step: {self}>"


def forward_step(node: Node, note: str, spell: Spelling) -> Step:
    """The step that gives a node its data."""
    assert node.value is not None
    if not node.parents:
        role = "" if node.op else node.role
        return Step("forward", node.value, spell(node), result=node.data, rule=role, note=note)
    working = notation.expression(node, by_number)
    return Step(
        "forward",
        node.value,
        f"{spell(node)} = {notation.expression(node, spell)}",
        working="" if working == number(node.data) else working,  # −3 = −3 says nothing
        result=node.data,
        note=note,
    )


def order_step(nodes: Sequence[Node], seed: float, spell: Spelling) -> Step:
    """The step between the two passes."""
    output = nodes[-1]
    assert output.value is not None
    if len(nodes) <= _LONGEST_ORDER:
        names = [*map(spell, nodes)]
    else:
        names = [*map(spell, nodes[:6]), f"… {len(nodes) - 12:,} more …", *map(spell, nodes[-6:])]
    return Step(
        "order",
        output.value,
        f"Topological order: {', '.join(names)}.",
        note=f"Backward starts from {spell(output)}.grad = {number(seed)} and goes in reverse, "
        "so each gradient is complete before it is passed on.",
    )


def backward_step(flow: Flow, note: str, spell: Spelling) -> Step:
    """The step that applies the chain rule to one edge."""
    assert flow.node.value is not None
    node, parent = spell(flow.node), spell(flow.parent)
    upstream, local, total = (x or 0.0 for x in (flow.upstream, flow.local, flow.total))
    partial = f"∂{node}/∂{parent}"
    sides = [partial, notation.derivative(flow.node, flow.position, spell), number(local)]
    if sides[1] in ("", sides[2], operand(local)):
        del sides[1]
    join = ""
    if flow.before is not None:
        addition = f"{number(flow.before)} + {operand(flow.sent)}"
        join = f"Paths join: {parent}.grad = {addition} = {number(total)}."
    working = f"{operand(upstream)} × {operand(local)}"
    if flow.sent == 0 and upstream * local != 0:
        working = ""  # a cut edge multiplies nothing, and inf × 0 would read as nan
    return Step(
        "backward",
        flow.node.value,
        f"{parent}.grad += {node}.grad × {partial}",
        parent=flow.parent.value,
        upstream=upstream,
        local=local,
        total=total,
        result=flow.sent,
        rule=notation.rule(flow.node, flow.position),
        working=working,
        formula=" = ".join(sides),
        join=join,
        note=note,
    )
