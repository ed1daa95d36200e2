"""Numbers that know how they follow from other numbers, as the cells of a spreadsheet do.

Python reads their values. The player runs their formulas, so that it can follow an edit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from autograd.core.ieee import Number


@dataclass(eq=False, slots=True, repr=False)
class Quantity:
    """A number or a condition, and the formula that gives it from the values of its arguments.

    A formula must run on symbols too, so it is written with `autograd.core.ieee` and has no `if`.
    """

    value: Number
    formula: Callable[..., Number] | None = None
    arguments: Sequence[Quantity] = ()


def derive(formula: Callable[..., Number], *arguments: Quantity) -> Quantity:
    """The quantity that `formula` makes of these."""
    return Quantity(formula(*[argument.value for argument in arguments]), formula, arguments)


def added(quantities: Iterable[Quantity]) -> Quantity:
    """Their sum."""
    return derive(lambda *terms: sum(terms), *quantities)


def between(inputs: Sequence[Quantity], results: Sequence[Quantity]) -> list[Quantity]:
    """The quantities that depend on the inputs and that the results need, arguments first."""
    varies, order, stack = dict.fromkeys(inputs, True), [], [*results]
    while stack:
        quantity = stack[-1]
        if quantity in varies:
            stack.pop()
        elif missing := [argument for argument in quantity.arguments if argument not in varies]:
            stack += missing
        else:
            varies[quantity] = any(map(varies.__getitem__, quantity.arguments))
            if varies[quantity]:
                order.append(quantity)
    return order


def evaluator(
    inputs: Sequence[Quantity], results: Sequence[Quantity]
) -> Callable[[Sequence[Number]], list[Number]]:
    """A function from other values of the inputs to the results. It changes no quantity."""
    order = between(inputs, results)
    arguments = (argument for quantity in order for argument in quantity.arguments)
    place = {q: i for i, q in enumerate(dict.fromkeys([*inputs, *order, *arguments, *results]))}
    steps = [(place[q], q.formula, [place[a] for a in q.arguments]) for q in order if q.formula]
    memory = [quantity.value for quantity in place]

    def evaluate(values: Sequence[Number]) -> list[Number]:
        for quantity, value in zip(inputs, values):
            memory[place[quantity]] = value
        for i, formula, reads in steps:
            memory[i] = formula(*map(memory.__getitem__, reads))
        return [memory[place[quantity]] for quantity in results]

    return evaluate


ZERO, ONE, TRUE, FALSE = Quantity(0.0), Quantity(1.0), Quantity(True), Quantity(False)
