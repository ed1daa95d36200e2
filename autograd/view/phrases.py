"""Words with names and numbers inside, which are written out later: as text, LaTeX or a page."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

from autograd.view.quantities import Quantity
from autograd.view.text import DIGITS, number


@dataclass(slots=True)
class Name:
    """What a node is called: in full, and where room is short."""

    full: str
    short: str


@dataclass(slots=True)
class Numeral:
    """A quantity in digits.

    Attributes:
        bracket: Whether it needs brackets when it is negative.
        extra: How many digits it needs beyond the usual, to be rounded up.
    """

    quantity: Quantity
    bracket: bool = False
    extra: Quantity | None = None

    def written(self, digits: int) -> str:
        """The digits, with their sign and brackets."""
        if self.extra and 0 < self.extra.value < math.inf:
            digits += math.ceil(self.extra.value)
        text = number(self.quantity.value, digits)
        return f"({text})" if self.bracket and self.quantity.value < 0 else text


@dataclass(slots=True)
class Slope:
    """A derivative, such as ∂y/∂x."""

    of: Phrase
    by: Phrase
    sign: str = "∂"

    @property
    def spelled(self) -> Phrase:
        """On one line."""
        return self.sign, self.of, "/", self.sign, self.by


@dataclass(slots=True)
class Captioned:
    """A factor, with a word to put under it where there is room."""

    phrase: Phrase
    caption: str


class Wrapper:
    """A phrase that reads as another, and knows something more."""

    __slots__ = ()

    @property
    def chosen(self) -> Phrase:
        """What it reads as now."""
        raise NotImplementedError


@dataclass(slots=True)
class Variable(Wrapper):
    """A name in a formula, with the number that it stands for.

    Attributes:
        bracket, extra: For its Numeral.
        definition: Its own formula, if no step works it out.
    """

    name: Phrase
    quantity: Quantity
    bracket: bool = True
    extra: Quantity | None = None
    definition: Phrase = ""

    @property
    def chosen(self) -> Phrase:
        return self.name


@dataclass(slots=True)
class Abridged(Wrapper):
    """A long list that reads with a gap in it. A question needs the whole."""

    brief: Phrase
    whole: Phrase

    @property
    def chosen(self) -> Phrase:
        return self.brief


@dataclass(slots=True)
class Choice(Wrapper):
    """One of a walkthrough's clauses, by a number that an edit can change."""

    index: Quantity
    clauses: Sequence[Callable[[], Phrase]]

    @property
    def chosen(self) -> Phrase:
        return self.clauses[int(self.index.value)]()


@dataclass(slots=True)
class When(Wrapper):
    """One phrase while a condition holds, and another once an edit has made it false."""

    condition: Quantity
    then: Phrase
    otherwise: Phrase = ""

    @property
    def chosen(self) -> Phrase:
        return self.then if self.condition.value else self.otherwise


BLANK = "_" * 14  # for a student to fill in

Atom: TypeAlias = str | Name | Numeral | Slope | Captioned
Phrase: TypeAlias = "Atom | Wrapper | tuple[Phrase, ...]"


def say(words: str, *parts: Phrase) -> Phrase:
    """The words, with a part in place of each `{}`."""
    return tuple(chain.from_iterable(zip(words.split("{}"), (*parts, ""), strict=True)))


def joined(separator: str, parts: Iterable[Phrase]) -> Phrase:
    """The parts, with a separator between them."""
    return tuple(chain.from_iterable((separator, part) for part in parts))[1:]


def factor(quantity: Quantity, extra: Quantity | None = None) -> Numeral:
    """A number inside a formula."""
    return Numeral(quantity, True, extra)


def bare(phrase: Phrase) -> Phrase:
    """The phrase for a place where a negative number needs no brackets."""
    return replace(phrase, bracket=False) if isinstance(phrase, (Numeral, Variable)) else phrase


def rewritten(phrase: Phrase, change: Callable[[Phrase], Phrase], whole: bool = False) -> Phrase:
    """A formula with each piece changed. To write it `whole` is to fill the gaps of long lists."""
    if isinstance(phrase, tuple):
        return tuple([rewritten(part, change, whole) for part in phrase])
    if isinstance(phrase, Abridged):
        return rewritten(phrase.whole if whole else phrase.brief, change, whole)
    if isinstance(phrase, Captioned):
        return Captioned(rewritten(phrase.phrase, change, whole), phrase.caption)
    return change(phrase)


def in_numbers(formula: Phrase, extra: Quantity | None = None) -> Phrase:
    """The formula with a number in place of each variable."""

    def change(piece: Phrase) -> Phrase:
        if isinstance(piece, (Variable, Numeral)):
            return Numeral(piece.quantity, piece.bracket, piece.extra or extra)
        return piece

    return rewritten(formula, change)


def pieces(formula: Phrase) -> Iterator[Phrase]:
    """The pieces of a whole formula, with its variables as they are."""
    if isinstance(formula, tuple):
        for part in formula:
            yield from pieces(part)
    elif isinstance(formula, (Abridged, Captioned)):
        yield from pieces(formula.whole if isinstance(formula, Abridged) else formula.phrase)
    elif formula:
        yield formula


def atoms(phrase: Phrase) -> Iterator[Atom]:
    """The pieces of a phrase, as its conditions stand now."""
    if isinstance(phrase, tuple):
        for part in phrase:
            yield from atoms(part)
    elif isinstance(phrase, Wrapper):
        yield from atoms(phrase.chosen)
    elif phrase:
        yield phrase


def write(phrase: Phrase, digits: int = DIGITS, short: bool = False) -> str:
    """The phrase as plain text."""
    if isinstance(phrase, tuple):
        return "".join([p if type(p) is str else write(p, digits, short) for p in phrase])
    if isinstance(phrase, Name):
        return phrase.short if short else phrase.full
    if isinstance(phrase, Numeral):
        return phrase.written(digits)
    if isinstance(phrase, Wrapper):
        return write(phrase.chosen, digits, short)
    if isinstance(phrase, Slope):
        return write(phrase.spelled, digits, short)
    return phrase if isinstance(phrase, str) else write(phrase.phrase, digits, short)
