"""`first_nonfinite`: finding where a nan or inf came from."""

from __future__ import annotations

import math
from dataclasses import dataclass

from autograd.core.graph import backward_pass, topological_order
from autograd.core.ieee import Number
from autograd.core.operation import data_of
from autograd.engine import Value


@dataclass(frozen=True, repr=False)
class NonFinite:
    """Where a nan or inf arose. `str` says it in a sentence.

    Attributes:
        node: The Value whose op made it, or the leaf that held it from the start.
        phase: "forward" if it is the node's data, "backward" if it is a gradient that it sends.
        parent: Going backward, the Value that the gradient was sent to.
        description: The sentence.
    """

    node: Value
    phase: str
    parent: Value | None
    description: str

    def __repr__(self) -> str:
        return self.description


def first_nonfinite(value: Value) -> NonFinite | None:
    """Find where a nan or inf first arose under `value`: in the data, or else in the gradients.

    It returns None if there is none. A branch that `where` or a ReLU cut off does not count. The
    gradients are worked out afresh, so it needs no `backward()` and changes no `.grad`.
    """
    if not isinstance(value, Value):
        raise TypeError(f"first_nonfinite takes a Value, got {type(value).__name__}")
    order, totals = topological_order([value]), {id(value): 1.0}
    # The nodes from which a non-finite number runs unbroken to the output.
    culprits = set() if math.isfinite(value.data) else {id(value)}
    first_bad_edge = None
    for edge in backward_pass(order, totals):
        if edge.upstream is None or edge.local is None:
            continue
        if id(edge.node) in culprits and not math.isfinite(edge.parent.data):
            culprits.add(id(edge.parent))
        if first_bad_edge is None and not math.isfinite(edge.total):
            first_bad_edge = edge

    for node in order:
        if id(node) in (culprits or totals) and not math.isfinite(node.data):
            return NonFinite(node, "forward", None, f"{describe(node)} is {node.data}")
    if first_bad_edge is None:
        return None
    node, _, parent, upstream, local, total = first_bad_edge
    description = (
        f"the gradient of {describe(parent)} becomes {total} when {describe(node)} sends it "
        f"upstream {upstream:g} times local {local:g}"
    )
    return NonFinite(node, "backward", parent, description)


def describe(node: Value) -> str:
    """A node as its op and arguments, such as `y = log(x=-1)`."""
    name = _name(node)
    if node.operation is None:
        return name or "a leaf"
    args = [
        f"{name_of}={data_of(x):g}" if (name_of := _name(x)) else f"{data_of(x):g}"
        for x in node.parents[:6]
    ]
    call = f"{node.op}({', '.join(args)}{', ...' * (len(node.parents) > 6)})"
    return f"{name} = {call}" if name else call


def _name(x: Number) -> str:
    return getattr(x, "label", "") or getattr(x, "name", "")
