"""What a worksheet and the quiz ask, what they must give for it, and how an answer is marked."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from autograd.core.ieee import Number, select
from autograd.view.grids import Grid
from autograd.view.phrases import (
    Numeral,
    Phrase,
    Variable,
    bare,
    in_numbers,
    joined,
    pieces,
    rewritten,
    write,
)
from autograd.view.quantities import Quantity, evaluator

REST = "rest"  # the share of the samples that are not worked through
_MOST_ARGUMENTS = 64
_LONGEST_SIDE = 8
# Most givens have been rounded. One that cannot be, such as a rate of 1/3, shows more digits.
_FINER = Quantity(4.0)
_ROUNDING = 0.02  # the cards show four digits, and people round further


class Fact(NamedTuple):
    """A given."""

    name: Phrase
    value: Numeral | Grid


@dataclass(frozen=True)
class Question:
    """`name = formula = ?`

    Attributes:
        working: The formula in numbers, for a key.
        margin: How far off a typed answer may be.
        extra: How many more digits its arguments need.
        givens: The arguments that neither the top of the sheet nor an earlier answer has.
    """

    phase: str
    name: Phrase
    formula: Phrase
    answer: Numeral | Grid
    working: Phrase = ""
    sign: str = " = "
    margin: Quantity | None = None
    extra: Quantity | None = None
    givens: tuple[Variable, ...] = ()

    @property
    def symbols(self) -> Phrase:
        """The equation in symbols, with nothing left out."""
        return self.name, self.sign, _whole(self.formula)

    @property
    def where(self) -> Phrase:
        """The formulas of the names that no step works out, and then the givens."""
        defined = (x for x in self._named if isinstance(x, Variable) and x.definition)
        clauses: list[Phrase] = [(x.name, " = ", bare(_whole(x.definition))) for x in defined]
        for x in self.givens:
            clauses.append((x.name, " = ", Numeral(x.quantity, extra=x.extra or self.extra)))
        return joined(", ", clauses)

    @property
    def self_contained(self) -> Question:
        """The question with every number that it needs, for a screen that may lack them."""
        return replace(self, givens=tuple(x for x in self.arguments if isinstance(x, Variable)))

    @property
    def whole_working(self) -> Phrase:
        """Its working, with nothing left out."""
        whole = _whole(self.formula)
        return (
            self.working if write(whole) == write(self.formula) else in_numbers(whole, self.extra)
        )

    @property
    def arguments(self) -> list[Variable | Grid]:
        """What must be known to answer it."""
        return [x for x in self._named if isinstance(x, Grid) or not x.definition]

    @cached_property
    def _named(self) -> list[Variable | Grid]:
        return list({_identity(x): x for x in _names_in(self.formula)}.values())

    @property
    def suits_hand_work(self) -> bool:
        """Whether its numbers are few enough to print, and to work through."""
        grids = (x for x in (*self.arguments, self.answer) if isinstance(x, Grid))
        is_small = all(max(grid.shape) <= _LONGEST_SIDE for grid in grids)
        return is_small and len(self.arguments) <= _MOST_ARGUMENTS


def _whole(formula: Phrase) -> Phrase:
    return rewritten(formula, lambda piece: piece, whole=True)


def _names_in(formula: Phrase) -> Iterator[Variable | Grid]:
    for piece in pieces(formula):
        if isinstance(piece, Grid):
            yield piece.transposes or piece
        elif isinstance(piece, Variable):
            yield piece
            yield from _names_in(piece.definition)


def _identity(x: Variable | Grid) -> object:
    return x if isinstance(x, Grid) else (x.quantity, bool(x.definition))


def _quantities(x: Variable | Numeral | Grid) -> list[Quantity]:
    return [cell for row in x.cells for cell in row] if isinstance(x, Grid) else [x.quantity]


def pose(
    questions: Iterable[Question], leaves: Container[Quantity]
) -> tuple[list[Fact], list[Question]]:
    """The facts and the questions of a sheet. Any argument that is no earlier answer is given."""
    known: set[Quantity] = set()
    lone: set[Quantity] = set()  # given one by one, which does not give their matrix
    facts, posed = [], []
    for question in questions:
        givens = []
        for x in question.arguments:
            if known.issuperset(_quantities(x)) or (isinstance(x, Variable) and x.quantity in lone):
                continue
            if isinstance(x, Grid) or x.quantity in leaves or x.quantity.formula is None:
                value = x if isinstance(x, Grid) else Numeral(x.quantity)
                facts.append(Fact(x.name, replace(value, extra=_FINER)))
                (known if isinstance(x, Grid) else lone).update(_quantities(x))
            else:
                givens.append(x)
        posed.append(replace(question, givens=tuple(givens)))
        known.update(_quantities(question.answer))
    return facts, posed


def as_printed(numeral: Numeral, digits: int) -> float:
    """The number that a reader sees."""
    return float(replace(numeral, bracket=False).written(digits).replace("−", "-"))


def take_rest_as_printed(questions: Sequence[Question], digits: int) -> None:
    """Round each `rest` that a formula ends in, and move the answers that follow from it."""
    moved = []
    for question in questions:
        *_, plus, last = "", "", *pieces(question.formula)
        if isinstance(last, Variable) and last.name == REST and plus == " + ":
            [answer], rest = _quantities(question.answer), last.quantity
            error = as_printed(Numeral(rest, extra=question.extra), digits) - rest.value
            if math.isfinite(error):
                rest.value, answer.value = rest.value + error, answer.value + error
                moved.append(answer)
    updates = (q.answer for q in questions if q.phase == "update")
    results = [quantity for answer in updates for quantity in _quantities(answer)]
    for quantity, value in zip(results, evaluator(moved, results)([x.value for x in moved])):
        quantity.value = value


# Margins. They are formulas, so that the page marks by them after an edit.


def margin_of_sum(answer: Number, size: Number, lost: Number = 0.0) -> Number:
    """For an answer whose terms add up to `size` when their signs are dropped.

    Where the terms cancel, their rounding counts too, but it does not excuse the wrong sign.
    `lost` multiplies a slope such as 1 − t², which is 0 as written once t has rounded to 1.
    """
    size = select(size < math.inf, size, 0.0)
    is_noise = abs(answer) <= 1e-12 * size
    rounding = select(is_noise | (1e-4 * size < abs(answer)), 1e-4 * size, abs(answer))
    margin = select(rounding > _ROUNDING * abs(answer), rounding, _ROUNDING * abs(answer))
    return margin + 1e-15 * abs(lost)


def margin_of_move(old: Number, new: Number) -> Number:
    """For an update: four digits of the weight will do, as long as they show most of its move."""
    move = abs(new - old)
    rounding = select(5e-4 * abs(new) < move / 4, 5e-4 * abs(new), move / 4)
    return select(rounding > _ROUNDING * move, rounding, _ROUNDING * move) + 1e-15 * abs(new)
