"""Colours. Orange and blue, from Okabe and Ito's set, stay apart in every kind of colour vision."""

from __future__ import annotations

import math
from collections.abc import Iterable

INK = "#1c2430"
MUTED = "#566070"
LINE = "#9aa3b0"
RULE = "#c9ced6"
PAPER = "#ffffff"
POSITIVE = "#d55e00"
NEGATIVE = "#0072b2"
NOT_FINITE = "#cc79a7"
WRONG = "#c1121f"
MARKER = "#fbf3a6"
BORDERS = {"input": "#007a59", "parameter": "#7445a8", "computed": LINE, "output": INK}
BORDERS |= {"neuron": BORDERS["parameter"], "weight": RULE}


class Scale:
    """Sizes relative to the largest finite number of a picture."""

    def __init__(self, numbers: Iterable[float | None]) -> None:
        sizes = (abs(x) for x in numbers if x is not None and math.isfinite(x))
        self.largest = max(sizes, default=0.0)

    def strength(self, x: float | None) -> float:
        """From 0 to 1. A root, so that a gradient a hundredth of the largest still shows."""
        if not x:
            return 0.0
        return (abs(x) / self.largest) ** 0.4 if abs(x) < self.largest else 1.0

    def fill(self, gradient: float | None) -> str:
        """A background that is light enough to carry text."""
        return _mix(PAPER, _hue(gradient), 0.5 * self.strength(gradient))

    def stroke(self, gradient: float | None) -> str:
        """The colour of a line: grey for no gradient."""
        if not gradient:
            return LINE
        return _mix("#d5d9df", _hue(gradient), 0.2 + 0.8 * self.strength(gradient))


def _hue(gradient: float | None) -> str:
    if gradient is not None and not math.isfinite(gradient):
        return NOT_FINITE
    return POSITIVE if gradient and gradient > 0 else NEGATIVE


def _mix(start: str, end: str, share: float) -> str:
    channels = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]))
    return "#" + bytes(round(a + (b - a) * share) for a, b in channels).hex()
