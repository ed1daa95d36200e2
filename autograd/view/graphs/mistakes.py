"""What pictures and walkthroughs say of a wrong rule, or of a student's first wrong gradient."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import wrap

from autograd.checks.mirror import Mark, Mirror, faults_of
from autograd.checks.nonfinite import describe
from autograd.engine import Value
from autograd.view.graphs.snapshot import Node
from autograd.view.text import DIGITS, number, printable

_MOST_FAULTS = 3
_LINE = 90


def mark_in(order: Sequence[Value]) -> Mark | None:
    """Where these Values first go wrong, if they mirror a student's and they do."""
    return next((value.mark for value in order if isinstance(value, Mirror) and value.mark), None)


def mistake_remarks(order: Sequence[Value], digits: int) -> list[str]:
    """Lines for a caption: the first wrong number and its cause, or else the wrong rules."""
    if mark := mark_in(order):
        sentences = [_first_wrong(mark, digits), mark.cause]
    else:
        faults = (fault for value in reversed(order) for fault in faults_of(value))
        kinds = {(fault.node.op, fault.mistake): str(fault) for fault in faults}
        sentences = [*kinds.values()][:_MOST_FAULTS]
    return [line for sentence in sentences for line in wrap(printable(sentence), _LINE)]


def mistake_on(node: Node, parent: Node | None) -> str:
    """A note for the step on the edge to `parent`; with None, for the step that computes `node`."""
    if parent is None:  # a parent that was left out has no edge, and so no step of its own
        listed = {id(x.value) for x in node.parents if x.value is not None}
        faults = [fault for fault in node.faults if id(fault.parent) not in listed]
        return printable(faults[0]) if faults else ""
    for fault in node.faults:
        if parent.value is not None and fault.parent is parent.value:
            return printable(fault)
    mark = node.mark
    if mark and mark.sender is node.value and mark.node is parent.value:
        return f"{_first_wrong(mark, DIGITS)} {printable(mark.cause)}"
    return ""


def _first_wrong(mark: Mark, digits: int) -> str:
    node, what = mark.node, "gradient" if mark.field == "grad" else "value"
    name = printable(node.label or describe(node))
    found, right = number(getattr(node, mark.field), digits), number(mark.right, digits)
    return f"The first wrong {what} is that of {name}: it is {found}, and should be {right}."
