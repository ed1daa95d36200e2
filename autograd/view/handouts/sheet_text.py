"""What a worksheet or its key says, whichever format it is set in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from autograd.view.grids import Grid
from autograd.view.phrases import Numeral, Phrase


class Task(NamedTuple):
    """A numbered question. Only a key has its `working`, and only a key may show its `answer`."""

    number: int
    phase: str
    symbols: Phrase
    working: Phrase
    where: Phrase
    answer: Numeral | Grid

    @property
    def equation(self) -> Phrase:
        """All that stands before the answer."""
        return (self.symbols, " = ", self.working) if self.working else self.symbols


class SheetText(NamedTuple):
    """The `preface` has the givens that are numbers, and `grids` those that are matrices."""

    title: str
    number: int | None
    is_key: bool
    preface: Phrase
    grids: Sequence[Grid]
    sections: Sequence[tuple[str, Sequence[Task]]]
