"""The quantities of a page, and the plain arithmetic that works them out again after an edit.

Each formula, the ops' `forward` and `partials` among them, is run once on symbols. So the page gets
a list of instructions such as `mul` and `exp`, and needs to know no calculus.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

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
    """Instructions whose first few are the `inputs`, and which of them gives each result."""
    tape = Tape()
    known: dict[Quantity, Number] = {quantity: tape.input() for quantity in inputs}
    for quantity in between(inputs, results):
        arguments = [known.get(argument, argument.value) for argument in quantity.arguments]
        known[quantity] = _run(quantity, arguments, passes.nodes)
    places = [tape.number(known.get(quantity, quantity.value)) for quantity in results]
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
