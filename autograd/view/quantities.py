"""Numbers that know how they follow from other numbers, as the cells of a spreadsheet do.

Python reads their values. The player runs their formulas, so that it can follow an edit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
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


ZERO, ONE, TRUE, FALSE = Quantity(0.0), Quantity(1.0), Quantity(True), Quantity(False)
