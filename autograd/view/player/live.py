"""The quantities of a page, and the plain arithmetic that works them out again after an edit.

Each formula, the ops' `forward` and `partials` among them, is run once on symbols. So the page gets
a list of instructions such as `mul` and `exp`, and needs to know no calculus.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import CodeType, FunctionType

from autograd.core import ops
from autograd.core.ieee import Number
from autograd.core.tape import Tape
from autograd.view.graphs import notation
from autograd.view.graphs.snapshot import Node
from autograd.view.quantities import Quantity, between
from autograd.view.walkthrough.passes import Passes


class NotLiveError(Exception):
    """The graph's numbers cannot be worked out again. The message says why."""


def json_number(x: float) -> float | str:
    """JSON has no inf or nan, so they go as the text that JavaScript's Number() reads."""
    if math.isfinite(x):
        return int(x) if x and abs(x) < 1e9 and x == int(x) else float(x)
    return "NaN" if math.isnan(x) else "Infinity" if x > 0 else "-Infinity"


def program(
    passes: Passes, inputs: Sequence[Quantity], results: Sequence[Quantity]
) -> dict[str, object]:
    """Instructions whose first few are the `inputs`, and which of them gives each result.

    An instruction whose name is a number calls that one of the routines, which are programs too.
    """
    tape, routines = Tape(), list[dict[str, object]]()
    routine_of: dict[tuple[CodeType, int], int] = {}
    known: dict[Quantity, Number] = {quantity: tape.input() for quantity in inputs}
    for quantity in between(inputs, results):
        arguments = [known.get(argument, argument.value) for argument in quantity.arguments]
        function = getattr(quantity.formula, "func", quantity.formula)  # it may be a `partial`
        if isinstance(function, FunctionType) and _suits_a_routine(function, quantity):
            places = [*map(tape.number, (*getattr(quantity.formula, "args", ()), *arguments))]
            if (key := (function.__code__, len(places))) not in routine_of:
                routine_of[key] = len(routines)
                routines.append(_routine(function, len(places)))
            known[quantity] = tape.record((routine_of[key], *places))
        else:
            known[quantity] = _run(quantity, arguments, passes.nodes)
    outputs = [known.get(quantity, quantity.value) for quantity in results]
    return _written(tape, outputs) | {"routines": routines}


def _suits_a_routine(function: FunctionType, quantity: Quantity) -> bool:
    """Whether it is one of the view's own formulas from numbers to a number.

    Those that choose notes and margins are long, and serve every edge. An op's formulas are not
    shared, as they may simplify with a constant argument, just as they do in Python.
    """
    if function.__closure__ or not function.__module__.startswith("autograd.view."):
        return False
    return not any(isinstance(x.value, (tuple, list)) for x in (quantity, *quantity.arguments[:1]))


def _routine(function: FunctionType, arity: int) -> dict[str, object]:
    tape = Tape()
    return _written(tape, [function(*[tape.input() for _ in range(arity)])])


def _written(tape: Tape, results: Sequence[Number]) -> dict[str, object]:
    places = [*map(tape.number, results)]
    constants = {i: ("constant", json_number(x)) for i, x in tape.constants.items()}
    return {"code": [constants.get(i, node) for i, node in enumerate(tape.nodes)], "places": places}


def _run(quantity: Quantity, arguments: list[Number], nodes: Sequence[Node]) -> Number:
    assert quantity.formula is not None
    try:
        return quantity.formula(*arguments)
    except Exception as error:  # a user's formula, which may refuse a symbol in any way
        for node in nodes:
            if node.op and quantity.formula in (node.op.forward, node.op.partials):
                raise NotLiveError(
                    f"{notation.symbol(node)} is not written with operators and autograd's "
                    "functions alone, so only Python can run it"
                ) from error
        raise


def frozen_choices(passes: Passes) -> str:
    """A warning if `where` was given a plain True or False, which no edit can change."""
    for node in passes.nodes:
        if node.op is ops.choose and node.parents[0].role == "constant":
            return f"Edits do not change the condition of where at {node.short}: Python fixed it."
    return ""
