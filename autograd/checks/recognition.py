"""Telling which of our ops made a foreign node, from its names and its numbers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from autograd.checks import foreign
from autograd.core import ieee, ops
from autograd.core.operation import BUILT_IN, Op

_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow"}
_ALIASES = _SIGNS | {"truediv": "div", "power": "pow", "ln": "log", "rpow": "pow"}
_ALIASES |= {"radd": "add", "rsub": "sub", "rmul": "mul", "rtruediv": "div"}
# The ops that a node without a name may be, each with the method that a class has for it.
METHODS = {ops.add: "__add__", ops.mul: "__mul__", ops.sub: "__sub__", ops.div: "__truediv__"}
METHODS |= {ops.neg: "__neg__", ops.relu: "relu", ops.abs: "__abs__"}
METHODS |= {BUILT_IN[x]: x for x in ("tanh", "sigmoid", "exp", "log", "sin", "cos", "tan", "sqrt")}
METHODS |= {ops.pow: "__pow__"}


class Reading(NamedTuple):
    """An op and its arguments: foreign nodes, and floats for constants."""

    op: Op
    args: tuple[Any, ...]

    @property
    def numbers(self) -> list[float]:
        """The data of the arguments."""
        return [x if type(x) is float else foreign.data_in(x) for x in self.args]

    @property
    def is_at_a_kink(self) -> bool:
        """Whether the op has no one slope here."""
        if self.op in (ops.maximum, ops.minimum):
            return len(set(self.numbers)) == 1
        return self.op in (ops.relu, ops.abs) and self.numbers == [0.0]

    def gives(self, data: float) -> bool:
        """Whether this is its result, to the precision of a float32."""
        right = self.op.forward(*self.numbers)
        return math.isclose(right, data, rel_tol=1e-6, abs_tol=1e-12) or (
            math.isnan(right) and math.isnan(data)
        )

    def slopes(self) -> dict[int, float]:
        """The right local derivatives, by the id of the node that each is for."""
        numbers = self.numbers
        partials = self.op.partials(*numbers, self.op.forward(*numbers))
        return by_node(self.args, [local or 0.0 for local in partials])

    def wrong_slopes(self, claimed: dict[int, float]) -> dict[int, float]:
        """Those of the right local derivatives that differ from these."""
        return {
            key: right
            for key, right in self.slopes().items()
            if math.isfinite(right)
            and not math.isclose(claimed.get(key, 0.0), right, rel_tol=1e-5, abs_tol=1e-7)
        }


def by_node(nodes: Sequence[Any], local_grads: Sequence[float]) -> dict[int, float]:
    """Local derivatives by the id of their node. One that is listed twice has the sum."""
    totals: dict[int, float] = {}
    for node, local in zip(nodes, local_grads):
        if type(node) is not float:
            totals[id(node)] = totals.get(id(node), 0.0) + local
    return totals


def recognise(node: Any, parents: Sequence[Any], slopes: dict[int, float] | None) -> Reading | None:
    """The op that made `node`, or was meant to. `slopes` are the node's own, if they are known."""
    data, names = foreign.data_in(node), foreign.op_names(node)
    named = [op for name in names for op in _ops_named(name)]
    # A leaky ReLU looks like a ReLU above 0, so an op whose name is unknown stays unknown.
    guessed = [op for op, name in METHODS.items() if not names and foreign.method_of(node, name)]
    constants = _constants(node, parents, slopes or {})
    readings = [
        x for op in named or guessed for x in _readings(op, parents, constants, bool(named))
    ]
    fitting = [reading for reading in readings if reading.gives(data)]
    for reading in fitting:
        if slopes is None or not reading.wrong_slopes(slopes):
            return reading
    if any(reading.is_at_a_kink for reading in fitting):
        return None  # the class is free to choose its slope there
    if named and fitting:
        return fitting[0]
    # Something is wrong, or some data has changed. The class itself can say which op this was.
    remade = (reading for reading in (*fitting, *readings) if remakes(reading, node))
    if found := next(remade, readings[0] if named and readings else None):
        return found
    # After a step of training, the stored derivatives still tell a sum and a product.
    stored = foreign.local_grads_of(node) or []
    if len(parents) == 2 == len(stored) and (stored == [1, 1] or math.prod(stored) == data):
        return Reading(ops.add if stored == [1, 1] else ops.mul, tuple(parents))
    return None


def _ops_named(name: str) -> list[Op]:
    sign = re.match(r"[a-z][a-z_]*(1p|m1|10|2)?|[-+*/^]+?(?=-?[\d.]|\s|$)", name.strip("_").lower())
    name = _ALIASES.get(sign[0], sign[0]) if sign else ""
    if name not in BUILT_IN or BUILT_IN[name].arity not in (1, 2):
        return []
    return [ops.neg, ops.sub] if name == "sub" else [BUILT_IN[name]]


def _constants(node: Any, parents: Sequence[Any], slopes: dict[int, float]) -> list[float]:
    """What the other operand may be, if the node lists only one: above all, an exponent."""
    if len(parents) != 1:
        return []
    found = foreign.numbers_among(foreign.captured_by(foreign.rule_of(node)).values())
    written = re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", " ".join(foreign.op_names(node)))
    x, out = foreign.data_in(parents[0]), foreign.data_in(node)
    from_data = ieee.div(ieee.log(abs(out)), ieee.log(abs(x)))
    from_slope = ieee.div(slopes.get(id(parents[0]), math.nan) * x, out)
    # Any number is some power of any other, so only a simple exponent counts.
    guesses = (k for k in (from_data, from_slope) if math.isfinite(k))
    simple = [float(Fraction(k).limit_denominator(20)) for k in guesses]
    return [*map(float, written), *found, *simple]


def _readings(
    op: Op, parents: Sequence[Any], constants: Sequence[float], is_named: bool
) -> Iterator[Reading]:
    parents = tuple(parents)
    if op.arity == len(parents):
        yield Reading(op, parents)
        if op.arity == 2:
            yield Reading(op, parents[::-1])
    elif op.arity == 2 and len(parents) == 1:
        if op is not ops.pow and is_named:
            yield Reading(op, parents * 2)  # a set holds the parents of x + x once
        if op is ops.pow or is_named:
            yield from (Reading(op, (*parents, constant)) for constant in constants)
        if is_named:
            yield from (Reading(op, (constant, *parents)) for constant in constants)


def remakes(reading: Reading, node: Any) -> bool:
    """Whether the node's own class, asked for this op, gives the numbers that the node has."""
    with suppress(Exception):  # the class may fail in any way on an op that it was not made for
        leaf = foreign.leaf_maker(type(node))
        first, *rest = (x if type(x) is float else leaf(foreign.data_in(x)) for x in reading.args)
        again = getattr(first, METHODS.get(reading.op, reading.op.name))(*rest)
        return all(read(again) == read(node) for read in (foreign.data_in, foreign.local_grads_of))
    return False
