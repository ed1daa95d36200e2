"""A picture that has been laid out: figures and wires, with slots for the numbers.

The player, the slides and LaTeX each draw the same scene. Lengths are in points, and y grows
downwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Literal, NamedTuple

from autograd.view.text import width

Detail = Literal["op", "neuron", "layer"]
Point = tuple[float, float]
Size = tuple[float, float]
Slot = tuple[Hashable, str]  # the key of a figure or a wire, and which of its numbers

ARROW_LENGTH = 9
CUT = "cut"  # what a wire's label says when nothing passes
LABEL_SIZE = 16
SMALLEST_NUMBER = 16  # the size of the smallest style that a slot has


class Style(NamedTuple):
    """How a kind of text is set."""

    size: int
    bold: bool = False
    muted: bool = False


STYLES = {
    "name": Style(17, bold=True),
    "title": Style(16),
    "tag": Style(14, muted=True),
    "sign": Style(20, bold=True),
    "caption": Style(14),
    "constant": Style(17, muted=True),
    "data": Style(17),
    "grad": Style(17),
    "output": Style(18, bold=True),
    "weight": Style(16),
    "minor": Style(16),
}


class Reading(NamedTuple):
    """What a slot holds: its text, and the number behind that."""

    text: str
    number: float | None = None


class Box(NamedTuple):
    """A rectangle, by its centre."""

    x: float
    y: float
    width: float
    height: float

    def meets(self, other: Box) -> bool:
        """Whether the two overlap."""
        return (
            2 * abs(self.x - other.x) < self.width + other.width
            and 2 * abs(self.y - other.y) < self.height + other.height
        )

    def holds(self, other: Box) -> bool:
        """Whether the other lies wholly inside."""
        return (
            2 * abs(self.x - other.x) <= self.width - other.width
            and 2 * abs(self.y - other.y) <= self.height - other.height
        )


class Text(NamedTuple):
    """Fixed words, and after them what a slot holds. While the slot is empty, nothing shows."""

    style: str
    words: str = ""
    slot: Slot | None = None

    def read(self, readings: Mapping[Slot, Reading]) -> str:
        """The text as it stands."""
        if self.slot is None:
            return self.words
        return self.words + readings[self.slot].text if self.slot in readings else ""

    def width(self, longest: Mapping[Slot, str]) -> float:
        """The most room that it will take."""
        size, bold, _ = STYLES[self.style]
        text = self.words + (longest[self.slot] if self.slot else "")
        return width(text, 1.06 * size if bold else size)


class Figure(NamedTuple):
    """A card, a circle or a label. The slot `(key, "grad")` colours one that has a border.

    Attributes:
        role: What it stands for, such as "input" or "weight". That decides its border.
        shape: "box", "rounded", "ellipse" or "none".
        rows: Evenly spaced. One text is centred, and two go to the left and the right.
        name: What it is called in full.
    """

    key: Hashable
    role: str
    shape: str
    box: Box
    rows: Sequence[Sequence[Text]]
    name: str = ""

    def row_height(self) -> float:
        """The distance between its rows, which are centred in the box."""
        return min(22, (self.box.height - 5) / len(self.rows))

    def levels(self) -> Iterator[tuple[float, Sequence[Text]]]:
        """Each row, after the y of its middle."""
        for i, row in enumerate(self.rows):
            yield self.box.y + self.row_height() * (i - (len(self.rows) - 1) / 2), row


class Route(NamedTuple):
    """A chain of cubic Bézier curves, which stops an arrow's length short of each end.

    An arrowhead lies on the straight stretch to `head` or to `tail`, so it cannot point astray.
    """

    tail: Point
    curve: Sequence[Point]
    head: Point
    label: Point | None = None


class Wire(NamedTuple):
    """A line between two figures. Its slots are `(key, "local")`, `"weight"` and `"grad"`."""

    key: Hashable
    ends: tuple[Hashable, Hashable]
    route: Route
    dashed: bool = False


class Scene(NamedTuple):
    """Figures and wires.

    Attributes:
        crowded: Whether only the current step's wire shows its label.
        cuts: From left to right, each x at which the scene can be broken into rows.
    """

    figures: Sequence[Figure]
    wires: Sequence[Wire]
    crowded: bool = False
    cuts: Sequence[float] = ()

    def mapped(self, place: Callable[[float, float], Point]) -> Scene:
        """The same figures and wires, with each point in a new place."""

        def routed(route: Route) -> Route:
            tail, *curve, head = starmap(place, (route.tail, *route.curve, route.head))
            return Route(tail, curve, head, route.label and place(*route.label))

        figures = [f._replace(box=Box(*place(*f.box[:2]), *f.box[2:])) for f in self.figures]
        wires = [wire._replace(route=routed(wire.route)) for wire in self.wires]
        return Scene(figures, wires, self.crowded)

    def moved(self, right: float, down: float) -> Scene:
        """The same scene in another place."""
        return self.mapped(lambda x, y: (x + right, y + down))

    def boxes(self) -> Iterator[Box]:
        """The box of each figure and label, and each point that a wire passes through."""
        yield from (figure.box for figure in self.figures)
        for wire in self.wires:
            yield from (Box(*point, 0, 0) for point in wire.route.curve[::3])
            if wire.route.label:
                yield Box(*wire.route.label, 0, 22)

    def bounds(self) -> Box:
        """The box that holds everything."""
        return box_around(self.boxes())


def box_around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds these."""
    corners = [(x + side * w / 2, y + side * h / 2) for x, y, w, h in boxes for side in (-1, 1)]
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*corners))
    return Box((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)


def towards(start: Point, end: Point, distance: float) -> Point:
    """The point at this distance from `start`, on the way to `end`."""
    share = distance / math.dist(start, end)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share
