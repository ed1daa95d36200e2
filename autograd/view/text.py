"""Numbers and users' labels as they are shown."""

from __future__ import annotations

import unicodedata

from autograd.maths.arguments import whole_number

DIGITS = 4
_MOST_DIGITS = 17
# Graphviz refuses very long strings, and no card could show one.
_LONGEST_LABEL = 200
_LONGEST_NAME = 20
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


def number(x: float, digits: int = DIGITS) -> str:
    """`x` to a few significant digits, with a real minus sign: 0.1491, −2, 12345, 3.1e−7."""
    if 10**digits <= abs(x) < 1e6:
        digits = len(str(round(abs(x))))
    x = float(x) + 0.0  # adding 0.0 unsigns a zero
    # Past 15 digits, rounding would show 0.1 as 0.10000000000000001.
    text = f"{x:.{digits}g}" if digits <= 15 else repr(x).removesuffix(".0")
    mantissa, _, exponent = text.partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def checked_digits(digits: int) -> int:
    """The option `digits`."""
    if whole_number(digits, "digits") > _MOST_DIGITS:
        raise ValueError(
            f"digits must be at most {_MOST_DIGITS}, all that a float has; got {digits}"
        )
    return int(digits)


def count(n: int, noun: str) -> str:
    """`1 node`, `2,000 nodes`."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def clip(text: str, length: int) -> str:
    """The text, ending in an ellipsis if it had to be cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def abridge(name: str) -> str:
    """A name that fits in an equation. The middle goes, since names often differ at the end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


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
    return font_size * sum(map(_width, text))


def _width(character: str) -> float:
    if character in "MWmw@%…←" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.33 if character in " .,:;'()[]/il" else 0.7 if character.isupper() else 0.6
