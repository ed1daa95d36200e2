"""The textbook picture: a circle for each neuron, and a line for each weight."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from autograd.view import palette, sheet
from autograd.view.graphs.layout import ARROW_LENGTH, Point, Route, inches, point_on
from autograd.view.networks.network import Connection, Network, Unit, ends, heading
from autograd.view.sheet import span
from autograd.view.text import count, number, width

MOST_ROWS = 16
MOST_COLUMNS = 8
_ROWS_OF_A_LONG_COLUMN = 9
_MOST_LABELLED_WEIGHTS = 48
_MOST_LABELLED_GRADIENTS = 20
_MOST_LABELLED_FAN_IN = 6
_LABEL_HEIGHT = 19.0
_RADIUS = 43
_ROW_PITCH = 134

Box = tuple[float, float, float, float]  # centre x, centre y, width, height


class _Line(NamedTuple):
    connection: Connection
    target: Unit
    curve: Sequence[Point]


def neuron_picture(network: Network, title: str) -> str:
    """DOT for a network. Of a very wide or deep one, the middle rows or columns are left out."""
    picture = sheet.new_sheet(sheet.PINNED)
    label_rows, pitch = _room_for_labels(network)
    places = _place_units(network, picture, pitch)
    lines = [
        _Line(connection, unit, _route(places[connection.source], places[unit], places))
        for unit in places
        for connection in unit.incoming
        if connection.source in places
    ]
    weighted = [line for line in lines if line.connection.weight is not None]
    gradients = [line.connection.gradient for line in weighted]
    scale = palette.Scale([*gradients, *(unit.gradient for unit in places)])
    weights = palette.Scale(line.connection.weight for line in weighted)
    # Without gradients, colour is free to show the weights.
    has_gradients = any(gradient is not None for gradient in gradients)

    ids = {unit: f"u{i}" for i, unit in enumerate(places)}
    for unit, place in places.items():
        picture.node(ids[unit], pos=sheet.position(place), **_circle(unit, scale))
    thickest = 4.5 if len(weighted) <= _MOST_LABELLED_WEIGHTS else 2.2
    for connection, unit, curve in lines:
        weight, gradient = connection.weight, connection.gradient
        picture.edge(
            ids[connection.source],
            ids[unit],
            pos=sheet.spline(Route(curve, curve[0])),
            color=scale.stroke(gradient) if has_gradients else weights.stroke(weight),
            style="dashed" if weight is None else "solid",
            penwidth=f"{max(thickest * weights.strength(weight) ** 2.5, 0.8):.2f}",
            arrowsize="0.55",
            tooltip=sheet.tooltip(*_facts(weight=weight, grad=gradient)),
        )
    _write_numbers(picture, places, weighted if label_rows else [], label_rows == 2)

    notes = [*_key(places, label_rows == 2, has_gradients), *network.notes]
    if left_out := len(network.units) - len(places):
        notes.append(f"Left out: {left_out:,} of {count(len(network.units), 'unit')}.")
    if has_gradients:
        return sheet.finish(picture, title, notes, scale)
    return sheet.finish(picture, title, notes, weights, "weight")


def _room_for_labels(network: Network) -> tuple[int, float]:
    """How many numbers fit on each line (the weight, then its gradient), and the rows' distance."""
    edges = [edge for unit in network.units for edge in unit.incoming if edge.weight is not None]
    wide = (unit for column in network.columns if len(column) > 1 for unit in column)
    fan_in = max((len(unit.incoming) for unit in wide if unit.kind == "neuron"), default=0)
    if len(edges) > _MOST_LABELLED_WEIGHTS or fan_in > _MOST_LABELLED_FAN_IN:
        return 0, _ROW_PITCH
    has_gradients = any(edge.gradient is not None for edge in edges)
    rows = 2 if has_gradients and len(edges) <= _MOST_LABELLED_GRADIENTS else 1
    return rows, max(_ROW_PITCH, (fan_in + 1) * (rows * _LABEL_HEIGHT + 4))


def _facts(**numbers: float | None) -> Iterator[str]:
    return (f"{name} {x!r}" for name, x in numbers.items() if x is not None)


def _key(units: Iterable[Unit], with_gradients: bool, has_gradients: bool) -> Iterator[str]:
    if any(unit.kind == "neuron" and unit.delta is not None for unit in units):
        yield "A circle shows its output and δ, the gradient of its weighted sum."
    colour = "gradient" + " G" * with_gradients if has_gradients else "sign"
    yield f"A line is a weight: thickness shows its size, and colour its {colour}."


def _text(picture: Any, name: str, place: Point, *spans: str, **style: str) -> None:
    picture.node(name, label=sheet.lines(*spans), pos=sheet.position(place), **style)


def _place_units(network: Network, picture: Any, pitch: float) -> dict[Unit, Point]:
    """Choose the centre of each unit that is shown, and write the headings and the ellipses."""
    columns = ends(len(network.columns), MOST_COLUMNS)
    rows = {}
    for c in columns:
        if c is not None:
            n = len(network.columns[c])
            rows[c] = ends(n, MOST_ROWS if n <= MOST_ROWS else _ROWS_OF_A_LONG_COLUMN)
    tallest = max(map(len, rows.values()))
    skips = any(e.source.column < unit.column - 1 for unit in network.units for e in unit.incoming)
    top = -(tallest - 1) / 2 * pitch - _RADIUS - 34 - 30 * skips  # room for an arc
    places: dict[Unit, Point] = {}
    x = 0.0
    for c in columns:
        if c is None:
            x += 150
            more = count(len(network.columns) - len(rows), "more layer")
            _text(picture, "gap", (x, 0), span("⋯", 28), span(more, 14, palette.MUTED))
            continue
        column = network.columns[c]
        x += _gap_before(column, tallest)
        name, operation = heading(column, c)
        if name:
            subtitle = span(operation, 14, palette.MUTED)
            _text(picture, f"heading{c}", (x, top), span(name, 16, bold=True), subtitle)
        for row, i in enumerate(rows[c]):
            place = x, (row - (len(rows[c]) - 1) / 2) * pitch
            if i is None:
                more = f"{len(column) - len(rows[c]) + 1:,} more"
                _text(picture, f"gap{c}", place, span("⋮", 28), span(more, 16, palette.MUTED))
            else:
                places[column[i]] = place
    return places


def _gap_before(column: Sequence[Unit], tallest: int) -> float:
    """Wide enough that the labels of the column's weights clear its circles."""
    fan_in = max(sum(edge.weight is not None for edge in unit.incoming) for unit in column)
    if fan_in == 0:
        return 130 + 15 * tallest
    if len(column) == 1:
        return 240 + 15 * tallest
    return max(min(90 * (fan_in + 1), 630), 45 * tallest, 260)


def _circle(unit: Unit, scale: palette.Scale) -> dict[str, str]:
    has_output = unit.output is not None
    spans = [span(unit.name, 13 if has_output else 17, bold=not has_output)]
    if unit.output is not None:
        spans.append(span(number(unit.output, 3), 17, bold=True))
    if unit.kind == "computed":
        spans.append(span(unit.operation, 18 if len(unit.operation) == 1 else 11, palette.MUTED))
    elif unit.delta is not None:
        spans.append(
            span(f"{'δ' if unit.kind == 'neuron' else 'grad'} {number(unit.delta, 3)}", 12)
        )
    role = {"input": "input", "neuron": "parameter", "computed": "output"}[unit.kind]
    facts = _facts(output=unit.output, delta=unit.delta, bias=unit.bias, bias_grad=unit.bias_grad)
    return {
        "label": sheet.lines(*spans),
        "class": unit.kind,
        "shape": "ellipse" if unit.kind == "neuron" else "box",
        "style": "filled,rounded" if unit.kind == "computed" else "filled",
        "fixedsize": "shape",
        "width": inches(max(2 * _RADIUS, width(unit.name, 13 if has_output else 17) + 12)),
        "height": inches((2 if unit.kind == "neuron" else 1.6) * _RADIUS),
        "color": palette.BORDERS[role],
        "penwidth": "3" if unit.kind == "computed" else "1.8",
        "fillcolor": scale.fill(unit.gradient),
        "tooltip": sheet.tooltip(*facts),
    }


def _route(start: Point, end: Point, places: dict[Unit, Point]) -> list[Point]:
    """A straight line from rim to rim, or the flattest arc that clears the circles between."""
    between = [place for place in places.values() if start[0] < place[0] < end[0]]
    away = 1 if start[1] + end[1] > 0 else -1
    arcs = (_arc(start, end, side * bow) for bow in range(0, 300, 20) for side in (away, -away))
    for arc in arcs:
        span_x = arc[3][0] - arc[0][0]
        passing = ((point_on(arc, (x - arc[0][0]) / span_x)[1], y) for x, y in between)
        if all(not -_RADIUS - 14 < height - y < _RADIUS + 22 for height, y in passing):
            return arc
    return _arc(start, end, 0)


def _arc(start: Point, end: Point, bow: float) -> list[Point]:
    (x0, y0), (x1, y1) = start, end
    first, second = ((x0 + (x1 - x0) * t, y0 + (y1 - y0) * t + bow) for t in (1 / 3, 2 / 3))
    # A line starts under its source, whatever that one's shape, and stops at its target's rim.
    rim = _RADIUS + ARROW_LENGTH + 2
    distance = math.dist(end, second)
    dx, dy = (second[0] - x1) / distance, (second[1] - y1) / distance
    distance = max(distance, rim + 1)  # or a short line would turn back, and its arrowhead too
    return [start, first, (x1 + dx * distance, y1 + dy * distance), (x1 + dx * rim, y1 + dy * rim)]


def _write_numbers(
    picture: Any, places: dict[Unit, Point], lines: Sequence[_Line], with_gradients: bool
) -> None:
    """Each bias under its circle, and each weight on its line where it covers nothing else."""
    taken: list[Box] = [(x, y + 8, 2 * _RADIUS + 30, 2 * _RADIUS + 16) for x, y in places.values()]
    for i, (unit, (x, y)) in enumerate(places.items()):
        if unit.bias is not None:
            bias = span(f"bias {number(unit.bias, 3)}", 13)
            _text(picture, f"b{i}", (x, y + _RADIUS + 11), bias)
    readers = Counter(line.connection.source for line in lines)
    for i, line in enumerate(lines):
        weight, gradient = line.connection.weight or 0.0, line.connection.gradient
        texts = [number(weight, 3 if len(lines) <= _MOST_LABELLED_GRADIENTS else 2)]
        if with_gradients and gradient is not None:
            texts = [f"w {texts[0]}", f"G {number(gradient, 3)}"]
        size = max(width(text, 15) for text in texts), _LABEL_HEIGHT * len(texts)
        # Between full layers, n lines into each circle are evenly spaced n / (n + 1) of the way.
        n = len(line.target.incoming) if readers[line.connection.source] > 1 else 1
        start, end = line.curve[0][0], places[line.target][0]
        place = _free_place(line.curve, start + (end - start) * n / (n + 1), size, taken)
        taken.append((*place, *size))
        spans = [span(texts[0], 15), *(span(text, 13, palette.MUTED) for text in texts[1:])]
        _text(picture, f"w{i}", place, *spans, style="filled", fillcolor=palette.PAPER)


def _free_place(curve: Sequence[Point], best_x: float, size: Point, taken: Sequence[Box]) -> Point:
    """The point of a line nearest to `best_x` where a label of this size covers nothing."""
    points = sorted(
        (point_on(curve, t / 200) for t in range(201)), key=lambda p: abs(p[0] - best_x)
    )

    def is_free(point: Point) -> bool:
        return all(
            2 * abs(x - point[0]) >= size[0] + wide or 2 * abs(y - point[1]) >= size[1] + high
            for x, y, wide, high in taken
        )

    return next(filter(is_free, points), points[0])
