"""The textbook's layout: a circle for each neuron, and a line for each weight.

A neuron's weights stand in a stack on its left, as in a diagram of one perceptron. Lines cross only
on their way to the stacks, and one that skips a column passes it in a lane of its own. So no label
can cover another, or lie on a line that is not its own.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise

from autograd.view.canvas.scene import (
    ARROW_LENGTH,
    Box,
    Figure,
    Point,
    Route,
    Scene,
    Slot,
    Text,
    Wire,
    towards,
)
from autograd.view.networks.network import Connection, Network, Unit, ends, heading
from autograd.view.text import count

MOST_ROWS = 16
MOST_COLUMNS = 8
_ROWS_OF_A_LONG_COLUMN = 9
_MOST_LABELS = 48
_MOST_LABELS_IN_A_STACK = 6
_MOST_TWO_ROW_LABELS = 12  # in one column
_LANE = 22


def has_labels(network: Network) -> bool:
    """Whether there is room to write the weights on their lines."""
    weights = [sum(c.weight is not None for c in unit.incoming) for unit in network.units]
    wide = (unit for column in network.columns if len(column) > 1 for unit in column)
    fan_in = max((len(unit.incoming) for unit in wide if unit.kind == "neuron"), default=0)
    return sum(weights) <= _MOST_LABELS and fan_in <= _MOST_LABELS_IN_A_STACK


def neuron_scene(network: Network, longest: Mapping[Slot, str]) -> Scene:
    """Lay out a network, with a text for each slot in `longest`. A large one loses its middle."""
    return _Layout(network, longest).scene()


class _Layout:
    def __init__(self, network: Network, longest: Mapping[Slot, str]) -> None:
        self.network, self.longest, self.labelled = network, longest, has_labels(network)
        self.indices = ends(len(network.columns), MOST_COLUMNS)
        self.columns: list[list[Unit | None]] = []  # None stands for those that are left out
        for c in self.indices:
            units = [] if c is None else network.columns[c]
            most = MOST_ROWS if len(units) <= MOST_ROWS else _ROWS_OF_A_LONG_COLUMN
            self.columns.append([None if i is None else units[i] for i in ends(len(units), most)])
        self.column_of = {unit: c for c, units in enumerate(self.columns) for unit in units if unit}
        self.figures: dict[Hashable, Figure] = {}
        self.wires: list[Wire] = []
        # For a unit and a column, where its lines enter and leave that column.
        self.lanes: dict[tuple[Unit, int], tuple[Point, Point]] = {}

    def scene(self) -> Scene:
        right, headings, cuts = 0.0, [], []
        for c, index in enumerate(self.indices):
            is_dense = not self.labelled and any(u and u.kind == "neuron" for u in self.columns[c])
            tallest = max(map(len, self.columns[max(c - 1, 0) : c + 1]))
            gap = 60 + 34 * tallest if is_dense else 30 + 18 * tallest  # where the lines cross
            x, right = self._place(c, right + gap)
            cuts.append(right)
            if index is None:
                more = count(len(self.network.columns) - len(self.indices) + 1, "more layer")
                self._add_words(("gap", c), (x, 0), "⋯", more)
            else:
                headings.append((c, x, *heading(self.network.columns[index])))
        tops = [f.box.y - f.box.height / 2 for f in self.figures.values()]
        top = min(tops + [entry[1] for entry, _ in self.lanes.values()])
        for c, x, name, operation in headings:
            if name:
                self._add_words(("heading", c), (x, top - 30), name, operation)
        return Scene(list(self.figures.values()), self.wires, cuts=cuts[:-1])

    def _add_words(self, key: tuple[str, int], at: Point, name: str, more: str) -> None:
        rows = [[Text("name", name)], [Text("tag", more)]]
        box = Box(*at, max(row[0].width(self.longest) for row in rows), 42)
        self.figures[key] = Figure(key, key[0], "none", box, rows)

    def _place(self, c: int, left: float) -> tuple[float, float]:
        """Fill a column from `left` on. Returns the x of its circles, and its right edge."""
        units = [unit for unit in self.columns[c] if unit]
        circles = {unit: self._circle(unit) for unit in units}
        width = max((circle.box.width for circle in circles.values()), default=90)
        height = max((circle.box.height for circle in circles.values()), default=0)
        two_rows = sum(len(unit.incoming) + 1 for unit in units) <= _MOST_TWO_ROW_LABELS
        stacks = {unit: list(self._labels(unit, two_rows)) for unit in units}
        label_width = max((f.box.width for stack in stacks.values() for f in stack), default=0)
        stack_height = max((sum(f.box.height + 4 for f in s) for s in stacks.values()), default=0)
        beneath = {
            u: self._label((u, "bias"), u.bias_label, "bias ", False)
            for u in units
            if not self.labelled and u.bias is not None
        }
        width = max([width, *(f.box.width for f in beneath.values())])
        x = left + (label_width + 34 + 0.12 * stack_height if label_width else 0) + width / 2
        if not (self.labelled and all(unit.firing for unit in units if unit.leaves)):
            stack_height = 2 * stack_height + 28  # such a stack lies to one side of its circle
        pitch = max(height + (40 if beneath else 24), stack_height + 22, 124)
        for row, unit in enumerate(self.columns[c]):
            y = (row - (len(self.columns[c]) - 1) / 2) * pitch
            if unit is None:
                hidden = len(self.network.columns[self.indices[c] or 0]) - len(units)
                self._add_words(("gap", c), (x, y), "⋮", f"{hidden:,} more")
                continue
            self._put(circles[unit], x, y)
            if unit in beneath:
                self._put(beneath[unit]._replace(shape="none"), x, y + height / 2 + 13)
            if self.labelled and unit.firing:
                y -= sum(label.box.height + 4 for label in stacks[unit]) / 2
            else:
                y += 14  # lines without labels come in level, so the leaves stand below them
            for label in stacks[unit]:
                label = label._replace(box=label.box._replace(width=label_width))
                self._put(label, left + label_width / 2, y + label.box.height / 2 + 2)
                y += label.box.height + 4
            self._connect(unit, left, stacks[unit])
        self._add_lanes(c, left, x + width / 2, max(pitch * len(self.columns[c]) / 2, 30))
        return x, x + width / 2

    def _put(self, figure: Figure, x: float, y: float) -> None:
        self.figures[figure.key] = figure._replace(box=figure.box._replace(x=x, y=y))

    def _add_lanes(self, c: int, left: float, right: float, reach: float) -> None:
        """Above or below the column, a lane for each unit that is read beyond it."""
        beyond = (unit for unit, column in self.column_of.items() if column > c)
        sources = {connection.source for unit in beyond for connection in unit.incoming}
        passing = [
            unit for unit, column in self.column_of.items() if column < c and unit in sources
        ]
        used = {-1: 0, 1: 0}
        for unit in sorted(passing, key=lambda unit: abs(self._exit(unit, c)[1])):
            side = 1 if self._exit(unit, c)[1] > 0 else -1
            y = side * (reach + 6 + _LANE * used[side])
            used[side] += 1
            self.lanes[unit, c] = (left, y), (right, y)

    def _exit(self, unit: Unit, c: int) -> Point:
        """Where a unit's lines leave the column before `c`."""
        if (unit, c - 1) in self.lanes:
            return self.lanes[unit, c - 1][1]
        box = self.figures[unit].box
        return box.x + box.width / 2, box.y

    def _incoming(self, unit: Unit) -> list[Connection]:
        """From the top down, so that the lines into one neuron do not cross."""
        shown = (connection for connection in unit.incoming if connection.source in self.column_of)
        return sorted(shown, key=lambda each: self._exit(each.source, self.column_of[unit])[1])

    def _texts(self, key: Hashable, *texts: tuple[str, str, str]) -> list[Text]:
        """Of these (style, words, slot), those that will hold a number."""
        return [
            Text(s, words, (key, which))
            for s, words, which in texts
            if (key, which) in self.longest
        ]

    def _circle(self, unit: Unit) -> Figure:
        is_neuron = unit.kind == "neuron"
        gradient = "minor", "δ " if is_neuron else "grad ", "grad"
        numbers = ("minor", "s ", "sum"), ("output", "", "data"), ("minor", "p ", "p")
        texts = self._texts(unit, *numbers, gradient)
        texts.insert(0, Text("title" if texts else "name", unit.name))
        if unit.kind == "computed" and unit.operation:
            texts.append(Text("sign" if len(unit.operation) == 1 else "tag", unit.operation))
        size = [max(text.width(self.longest) for text in texts) + 16, 21 * len(texts) + 14]
        if is_neuron:
            # The corners of each row must lie inside the ellipse.
            size[1] = max(size[1] + 16, 84)
            reaches = (21 * abs(i - (len(texts) - 1) / 2) + 6 for i in range(len(texts)))
            shares = (math.sqrt(1 - (2 * reach / size[1]) ** 2) for reach in reaches)
            size[0] = max(size[1], *(t.width(self.longest) / s for t, s in zip(texts, shares)))
        shape = {"neuron": "ellipse", "input": "box", "computed": "rounded"}[unit.kind]
        box = Box(0, 0, max(size[0], 70), max(size[1], 56))
        return Figure(unit, unit.kind, shape, box, [[text] for text in texts], unit.name)

    def _labels(self, unit: Unit, two_rows: bool) -> Iterator[Figure]:
        if self.labelled and unit.kind == "neuron":
            for connection in self._incoming(unit):
                plain = "w " if (connection, "grad") in self.longest else ""
                yield self._label(connection, connection.label, plain, two_rows)
            if unit.bias is not None:
                yield self._label((unit, "bias"), unit.bias_label, "bias ", two_rows)
        for leaf in unit.leaves:
            if (leaf, "data") in self.longest:
                yield self._label(leaf, leaf.name, "", two_rows)

    def _label(self, key: Hashable, name: str, plain: str, two_rows: bool) -> Figure:
        words = f"{name} = " if name else plain
        own = "weight", words, "data" if isinstance(key, Unit) else "weight"
        texts = self._texts(key, own, ("minor", "G ", "grad"))
        rows = [[text] for text in texts] if two_rows else [texts]
        room = max(sum(text.width(self.longest) + 8 for text in row) for row in rows)
        return Figure(key, "weight", "box", Box(0, 0, room + 4, 19 * len(rows) + 4), rows, name)

    def _connect(self, unit: Unit, left: float, stack: Sequence[Figure]) -> None:
        c, circle = self.column_of[unit], self.figures[unit]
        for connection in self._incoming(unit):
            source = connection.source
            points = [self._exit(source, self.column_of[source] + 1)]
            points += [p for lane in range(c) for p in self.lanes.get((source, lane), ())]
            if label := self.figures.get(connection):
                points += [(left, label.box.y), (left + label.box.width, label.box.y)]
            elif circle.box.x - circle.box.width / 2 > left + 40:
                points.append((left, circle.box.y))  # clear of the stacks above and below
            route = _route([*points, _rim(circle, points[-1])])
            self.wires.append(Wire(connection, (source, unit), route, connection.weight is None))
        for key in (label.key for label in stack if not isinstance(label.key, Connection)):
            start = left + self.figures[key].box.width, self.figures[key].box.y
            route = _route([start, _rim(circle, start)])
            self.wires.append(Wire(key, (key, unit), route, dashed=isinstance(key, Unit)))


def _rim(figure: Figure, start: Point) -> Point:
    """Where a line from `start` meets a figure: on its left, and within 40° of the middle."""
    x, y, width, height = figure.box
    angle = max(-0.7, min(math.atan2(start[1] - y, x - start[0]), 0.7))
    if figure.shape == "ellipse":
        return x - width / 2 * math.cos(angle), y + height / 2 * math.sin(angle)
    return x - width / 2, y + height / 2 * math.sin(angle)


def _route(points: Sequence[Point]) -> Route:
    """Straight lines through the points."""
    first = towards(points[0], points[1], ARROW_LENGTH)
    last = towards(points[-1], points[-2], ARROW_LENGTH)
    curve = [first]
    for start, end in pairwise([first, *points[1:-1], last]):
        curve += [towards(start, end, math.dist(start, end) * k / 3) for k in (1, 2, 3)]
    return Route(points[0], curve, points[-1])
