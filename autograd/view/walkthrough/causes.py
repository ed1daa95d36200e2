"""The words for what one node or one edge does to a number: closes, saturates, overflows.

Each holds every wording that it may need, under conditions, so that it stays true after an edit.
"""

from __future__ import annotations

import math

from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.operation import BUILT_IN
from autograd.view.graphs import notation
from autograd.view.graphs.notation import Spelling, by_number
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Numeral, Phrase, When, bare, say
from autograd.view.quantities import Quantity, derive

DIVISIONS = ("div", "floordiv", "mod")
_FLATTENING = {"sigmoid", "tanh", "erf", "erfc", "atan", "softplus"}
_LOSES = {
    "maximum": "the larger",
    "minimum": "the smaller",
    "where": "the chosen",
    "clip": "the chosen",
    "take": "the chosen",
}


def is_finite(x: Number) -> Number:
    """`math.isfinite`, for a symbol too."""
    return abs(x) < math.inf


def are_finite(*xs: Number) -> Number:
    """Whether they all are. 0 × x is 0 for a finite x, and nan for any other."""
    return is_finite(sum(0.0 * x for x in xs))


def is_zero(x: Number) -> Number:
    """Whether it is 0."""
    return x == 0.0


def is_nan(x: Number) -> Number:
    """`math.isnan`, for a symbol too."""
    return x != x


def is_flattening(node: Node) -> bool:
    """Whether its op levels off, as a sigmoid does."""
    return notation.op_name(node) in _FLATTENING


def _at(node: Node, name: Spelling) -> Phrase:
    return say("{} = {}", bare(name(node)), Numeral(node.quantity))


def saturated(node: Node, slope: Quantity, name: Spelling) -> Phrase:
    """Why a sigmoid or its like has a small slope."""
    words = "the {} at {} is saturated (its slope at {} is {})"
    return say(words, notation.symbol(node), name(node), _at(node.parents[0], name), Numeral(slope))


def closed(node: Node, position: int, name: Spelling) -> Phrase:
    """Why an edge is cut."""
    parent = node.parents[position]
    at = _at(parent, name)
    if node.op is ops.relu:
        return say("the ReLU at {} is closed ({} is not above 0)", name(node), at)
    if node.op in (ops.floor, ops.floordiv):
        return say("{} is a staircase, which is flat at {}", name(node), at)
    if node.op is ops.clip and position == 0:
        return say("the clip at {} is closed ({} is beyond its limits)", name(node), at)
    if node.op is ops.interpolate:
        return say("{} does not move with {} here", name(node), name(parent))
    is_selector = position == 0 and node.op in (ops.choose, ops.pick)
    which = _LOSES.get("" if is_selector else notation.op_name(node), "a differentiable")
    return say("{} is not {} argument of {}", name(parent), which, name(node))


def flat(node: Node, position: int, name: Spelling) -> Phrase:
    """Why a slope is 0."""
    shape = "has a kink, whose slope counts as 0," if node.op is ops.abs else "is flat"
    return say("{} {} at {}", name(node), shape, _at(node.parents[position], name))


def steep(node: Node, position: int, name: Spelling) -> Phrase:
    """Why a slope is not finite, where the data is."""
    at = _at(node.parents[position], name)
    return say("{} has no finite slope at {}", notation.symbol(node), at)


def not_finite(node: Node) -> Phrase:
    """Why a node's data is inf or nan."""
    if not node.parents:
        return "it was given that way"
    name, data = notation.op_name(node), [parent.quantity for parent in node.parents]
    working, gives_nan = notation.expression(node, by_number), derive(is_nan, node.quantity)
    why: Phrase = working, " has no finite value"
    if name in (*BUILT_IN, "dot") and name not in ("atanh", "lgamma", "digamma"):
        why = When(gives_nan, why, ("it overflows a float64 in ", working))
    if name in ("log", "log2", "log10", "log1p"):
        why = "it is the log of ", When(gives_nan, "a negative number", "0")
    elif name == "sqrt":
        why = "it is the square root of a negative number"
    elif name == "pow":
        why = When(derive(is_zero, data[0]), "it divides by zero", why)
        why = When(gives_nan, "it is a fractional power of a negative number", why)
    elif name in DIVISIONS:
        why = When(derive(is_zero, data[1]), "it divides by zero", why)
    return When(derive(are_finite, *data), why, ("it comes from ", working))
