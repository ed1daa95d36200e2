"""Trying out a hand-written `_backward`, which must do `parent.grad += local * out.grad`.

Run with an upstream gradient of 1 on parents at 0, a closure shows its local derivatives, and
hides its two commonest mistakes. So it is also run with another upstream gradient, and on parents
that have a gradient already.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from autograd.checks.foreign import grad_in, maker_of, nodes_captured_by, numbers_kept, set_grad
from autograd.engine import Value


class Mistake(Enum):
    """What can be wrong with one op: a name, and what the op then does."""

    FORWARD = "a wrong forward value", "computes the wrong number"
    FORMULA = "a wrong formula", "has the wrong local derivative"
    NOT_SWAPPED = "mul not swapped", "sends each factor its own data, and not the other's"
    NO_UPSTREAM = "a forgotten out.grad", "does not multiply by the upstream gradient, out.grad"
    OVERWRITES = "= in place of +=", "overwrites its parent's gradient with =, where += would add"
    LEFT_OUT = "a parent left out", "does not list one of its operands as a parent"

    def __init__(self, title: str, effect: str) -> None:
        self.title, self.effect = title, effect


class Fault(NamedTuple):
    """A mistake of the op that made `node`, on the edge to `parent` if it concerns one."""

    node: Value
    parent: Value | None
    mistake: Mistake
    numbers: str = ""

    def __str__(self) -> str:
        numbers = f" ({self.numbers})" if self.numbers else ""
        return f"The rule of {op_name(self.node)} is wrong: it {self.mistake.effect}{numbers}."


def op_name(node: Value) -> str:
    """The name of its op. One that was given none goes by the function that made its rule."""
    return (node.op == "custom" and maker_of(_closure_of(node))) or node.op


class Sent(NamedTuple):
    """What a rule does to one node."""

    receiver: Any
    local: float
    mistake: Mistake | None = None


def try_rule(node: Any, parents: Sequence[Any], rule: Callable[[], object]) -> list[Sent]:
    """What `rule` sends to each distinct parent, and then to any other node that it writes to."""
    listed = {id(parent): parent for parent in parents}
    receivers = listed | {id(x): x for x in nodes_captured_by(rule) if x is not node}

    def run(upstream: float, before: float) -> list[float]:
        for receiver in receivers.values():
            set_grad(receiver, before)
        set_grad(node, upstream)
        rule()
        return [grad_in(receiver) for receiver in receivers.values()]

    with numbers_kept([node, *receivers.values()]):
        local_grads, halved, added = run(1.0, 0.0), run(-0.5, 0.0), run(1.0, 1.0)
        if any(map(operator.eq, local_grads, added)):  # large terms may have absorbed the 1
            again = run(1.0, math.inf)
            added = [a if a == b else math.inf for a, b in zip(added, again)]
    runs = zip(local_grads, halved, added)
    sent = [Sent(x, grads[0], _mistake(*grads)) for x, grads in zip(receivers.values(), runs)]
    return [edge for edge in sent if id(edge.receiver) in listed or edge.local]


def _mistake(local: float, halved: float, added: float) -> Mistake | None:
    """A right rule leaves `local`, `-0.5 * local` and `1 + local` in the three runs."""
    if not math.isfinite(local):
        return None
    if not math.isclose(halved, -0.5 * local, rel_tol=1e-6, abs_tol=1e-300):
        return Mistake.NO_UPSTREAM
    if local == 0 and added not in (0.0, 1.0, math.inf):  # it reads the parent's own gradient
        return Mistake.NO_UPSTREAM
    return Mistake.OVERWRITES if local == added else None


def _closure_of(node: Value) -> Callable[[], None] | None:
    """Its `_backward`, if the user wrote that."""
    if node.operation is None or not node.operation.by_user:
        return None
    rule = node._backward
    return None if str(getattr(rule, "__module__", "")).startswith("autograd.") else rule


def closure_faults(node: Value) -> list[Fault]:
    """The mistakes of one of our own Values, if it has a hand-written `_backward`."""
    if (rule := _closure_of(node)) is None:
        return []
    parents = [parent for parent in node.parents if isinstance(parent, Value)]
    listed = set(map(id, parents))
    faults = []
    for receiver, _, mistake in try_rule(node, parents, rule):
        # `backward()` does not go on from a node that is not listed. A leaf loses nothing by that.
        is_lost = id(receiver) not in listed and receiver.operation is not None
        if mistake or is_lost:
            faults.append(Fault(node, receiver, mistake or Mistake.LEFT_OUT))
    return faults
