"""Numbers and users' labels as they are shown."""

from __future__ import annotations

import unicodedata

# Graphviz refuses very long strings, and no card could show one.
_LONGEST_LABEL = 200
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


def number(x: float, digits: int = 4) -> str:
    """`x` to a few significant digits, with a real minus sign: 0.1491, −2, 12345, 3.1e−7."""
    if 10**digits <= abs(x) < 1e6:
        digits = len(str(round(abs(x))))
    mantissa, _, exponent = f"{x + 0.0:.{digits}g}".partition("e")  # adding 0.0 unsigns a zero
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def operand(x: float) -> str:
    """A number inside a formula, where a negative one needs brackets."""
    return f"({number(x)})" if x < 0 else number(x)


def count(n: int, noun: str) -> str:
    """`1 node`, `2,000 nodes`."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def clip(text: str, length: int) -> str:
    """The text, ending in an ellipsis if it had to be cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def printable(label: object) -> str:
    """A user's text on one line. Control characters, which XML and terminals obey, are spelled."""
    text = clip(str(label), _LONGEST_LABEL)
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNPRINTABLE or c in "\ufffe\uffff" else c
        for c in text
    )


def width(text: str, font_size: float) -> float:
    """A generous guess at the width of some text, for layouts that are made without its font."""
    return font_size * sum(
        1.0 if c in "MWmw@%" or unicodedata.east_asian_width(c) in "WF" else 0.6 for c in text
    )
