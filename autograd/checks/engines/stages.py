"""The expressions that an engine is tried on, in the order in which it is usually written.

Each adds one thing to those before it. So the first that fails is the smallest that shows the
mistake, and what it adds is the likely cause.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

Aim = Literal[
    "forward", "rule", "chain", "parents", "twice", "order", "identity", "leftover", "in place"
]
Point = Mapping[str, float]

_ABC = {"a": 3.0, "b": 4.0, "c": 5.0, "d": -2.0}
# Signs, fractions and zeros, for formulas that are right by chance at the first point.
_PAIRS: tuple[Point, ...] = ({}, {"a": -1.5, "b": 0.25}, {"a": 0.0, "b": -7.0})
_POSITIVE: tuple[Point, ...] = ({}, {"a": 0.25})
_NOT_ZERO = (*_POSITIVE, {"a": -1.5})
_ANY = ({"a": 0.5}, {"a": -1.5}, {"a": 3.0}, {"a": -0.25}, {"a": 0.125})


class Case(NamedTuple):
    """An expression, and where to try it.

    Attributes:
        source: Python that assigns `y`.
        aim: What it adds to the cases before it.
        op: The expression of the op that it is about, if it is about one.
        is_extra: Whether an engine is complete without it.
        control: An expression that the class must get right, for this one to count against it.
    """

    source: str
    aim: Aim
    point: Point = _ABC
    op: str = ""
    is_extra: bool = False
    control: str = ""


def _at(op: str, aim: Aim, *points: Point) -> Iterator[Case]:
    return (Case(f"y = {op}", aim, {**_ABC, **point}, op) for point in points)


def _in_a_chain(op: str, point: Point) -> Iterator[Case]:
    """The op with a gradient from above, and then with each operand computed."""
    point = {**_ABC, **point}
    yield Case(f"y = {_bracketed(op)} * d", "chain", point, op)
    for name in _operands(op):
        source = "".join(f"({name} * c)" if word == name else word for word in _words(op))
        yield Case(f"y = {source}", "parents", point, op)


def _twice(op: str, point: Point) -> Iterator[Case]:
    """The op's gradient arrives at an operand that has one already, whatever the sweep's order."""
    for name in _operands(op):
        yield Case(f"y = {_bracketed(op)} * {name}", "twice", {**_ABC, **point}, op)


def _words(op: str) -> list[str]:
    return re.split(r"(\w+)", op)


def _operands(op: str) -> list[str]:
    return [name for name in "ab" if name in _words(op)]


def _bracketed(op: str) -> str:
    return op if op.endswith(")") else f"({op})"


def _op(op: str, *points: Point) -> list[Case]:
    """All that one more op must get right, once the sweep is known to work."""
    return [*_at(op, "rule", *points), *_in_a_chain(op, points[0]), *_twice(op, points[0])]


def _extra(op: str, *points: Point) -> list[Case]:
    return [case._replace(is_extra=True) for case in _op(op, *points)]


def _in_place(sign: str, *operands: str) -> Iterator[Case]:
    """The node on the left has no other name or use, so the class is free to change it."""
    for operand in operands:
        yield Case(f"y = a * c; y {sign}= {operand}", "in place", is_extra=True)
        yield Case(f"h = a * c; h {sign}= {operand}; y = h * b", "in place", is_extra=True)


_ADD_AND_MUL = ("a + b", "a * b")
_POINTS = (*_PAIRS, {"a": 2.5, "b": 0.0})

STAGES: dict[str, list[Case]] = {
    "forward values": [
        Case("y = a", "forward"),
        Case("y = a", "forward", {"a": -1.5}),
        *(case for op in _ADD_AND_MUL for case in _at(op, "forward", *_POINTS)),
    ],
    "each op's local rule": [case for op in _ADD_AND_MUL for case in _at(op, "rule", *_POINTS)],
    "the chain rule": [
        *(case for op in _ADD_AND_MUL[::-1] for case in _in_a_chain(op, {})),
        Case("y = a + b + c", "chain", op="a + b"),
        Case("y = (a * b + c) * d", "chain"),
    ],
    "a node used twice": [
        Case("y = a + a", "twice", op="a + b"),
        Case("y = a * a", "twice", op="a * b"),
        *(case for op in _ADD_AND_MUL for case in _twice(op, {})),
    ],
    # Parents that are kept in a set come in any order. Each usual wrong sweep (depth first,
    # breadth first, with or without a record of visits) fails one of these in every order.
    "the order of the sweep": [
        Case("h = a + b; y = h + h", "order"),
        Case("h = a * b; y = h * c + h", "order"),
        Case("h = a * b; y = h + h * c", "order"),
        Case("h = a * b; y = h * c + h * d", "order"),
        Case("h = a * b; y = h + h * c * d", "order"),
        Case("h = a * b; y = h * c * d + h", "order"),
        Case("h = a * b; g = h * c + h; k = g * h + g; y = k * g + k * d * d + h", "order"),
        Case("y = a * b + c * d", "identity", {"a": 3.0, "b": 3.0, "c": 3.0, "d": 3.0}),
        # As in training. An engine with a tape, which its user must clear, fails the control too.
        Case(
            "h = a * b; h.backward(); a.grad = b.grad = 0; y = a + b",
            "leftover",
            control="h = a * b; h.grad = 1; a.grad = b.grad = 0; y = a + b",
        ),
    ],
    "numbers on the left, and subtraction": [
        *(case for op in ("a + 2", "a * 2", "2 + a", "2 * a") for case in _op(op, *_PAIRS)),
        *(
            case
            for op in ("a + 0.5", "a * 0.5", "0 + a", "0.5 * a")
            for case in _at(op, "rule", {})
        ),
        *(case for op in ("-a", "a - b", "a - 2", "2 - a") for case in _op(op, *_PAIRS)),
        Case("y = a - a", "twice", op="a - b"),
        *(case for sign in "+-*" for case in _in_place(sign, "b", "2")),
    ],
    "powers and division": [
        *_op("a ** 2", *_PAIRS),
        *_op("a ** 3", *_PAIRS),
        *(case for op in ("a ** -1", "a ** 1", "a ** 0") for case in _at(op, "rule", *_NOT_ZERO)),
        *_op("a ** 0.5", {"a": 9.0}, *_POSITIVE),
        *_op("a / b", *_PAIRS),
        *_op("a / 2", *_PAIRS),
        *_op("2 / a", {"a": 4.0}, *_NOT_ZERO),
        Case("y = a / a", "twice", op="a / b"),
        *_extra("a ** b", {}, {"a": 0.25, "b": -1.5}),
        *_extra("2 ** a", *_NOT_ZERO),
        *_in_place("/", "b", "2"),
        *_in_place("**", "2"),
    ],
    "activations": [
        *_op("a.exp()", *_ANY, {"a": 0.0}),
        *_op("a.tanh()", *_ANY, {"a": 0.0}),
        *_op("a.relu()", {"a": 3.0}, *_ANY),
        *_at("a.relu()", "forward", {"a": 0.0}),  # at the kink, any slope from 0 to 1 is right
        *(case for op in ("a.log()", "a.sqrt()") for case in _extra(op, *_POSITIVE)),
        *(case for op in ("sigmoid", "sin", "cos", "tan") for case in _extra(f"a.{op}()", *_ANY)),
        *(case for op in ("abs(a)", "a.abs()", "a.softplus()") for case in _extra(op, *_ANY)),
    ],
}
