"""The textbook picture: a circle for each neuron, and a line for each weight."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from autograd.view import palette, sheet
from autograd.view.layout import ARROW_LENGTH, Point, Route, inches, point_on
from autograd.view.network import Connection, Network, Unit, ends, heading
from autograd.view.sheet import span
from autograd.view.text import count, number, width

MOST_ROWS = 16
MOST_COLUMNS = 8
_ROWS_OF_A_LONG_COLUMN = 9
_MOST_LABELLED_WEIGHTS = 48
_MOST_LABELLED_GRADIENTS = 20
_RADIUS = 40
_ROW_PITCH = 122

Box = tuple[float, float, float, float]  # centre x, centre y, width, height


class _Line(NamedTuple):
    connection: Connection
    target: Unit
    curve: Sequence[Point]


def neuron_picture(network: Network, title: str) -> str:
    """DOT for a network. Of a very wide or deep one, the middle rows or columns are left out."""
    picture = sheet.new_sheet(pinned=True)
    places = _place_units(network, picture)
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
    with_gradients = has_gradients and len(weighted) <= _MOST_LABELLED_GRADIENTS
    labelled = weighted if len(weighted) <= _MOST_LABELLED_WEIGHTS else []
    _write_numbers(picture, places, labelled, with_gradients)

    notes = [_key(places, bool(labelled), with_gradients, has_gradients), *network.notes]
    if left_out := len(network.units) - len(places):
        notes.append(f"Left out: {left_out:,} of {count(len(network.units), 'unit')}.")
    if has_gradients:
        return sheet.finish(picture, title, notes, scale)
    return sheet.finish(picture, title, notes, weights, "weight")


def _facts(**numbers: float | None) -> Iterator[str]:
    return (f"{name} {x!r}" for name, x in numbers.items() if x is not None)


def _key(units: Any, labelled: bool, with_gradients: bool, has_gradients: bool) -> str:
    key = "Lines: thickness is the size of the weight"
    if has_gradients:
        key += ", colour its gradient" + " G" * with_gradients
    elif labelled:
        key += ", colour its sign"
    if any(unit.kind == "neuron" and unit.delta is not None for unit in units):
        return f"Circles: output, and δ, the gradient of the weighted sum. {key}."
    return f"{key}."


def _text(picture: Any, name: str, place: Point, *spans: str, **style: str) -> None:
    picture.node(name, label=sheet.lines(*spans), pos=sheet.position(place), **style)


def _place_units(network: Network, picture: Any) -> dict[Unit, Point]:
    """Choose the centre of each unit that is shown, and write the headings and the ellipses."""
    columns = ends(len(network.columns), MOST_COLUMNS)
    rows = {}
    for c in columns:
        if c is not None:
            n = len(network.columns[c])
            rows[c] = ends(n, MOST_ROWS if n <= MOST_ROWS else _ROWS_OF_A_LONG_COLUMN)
    tallest = max(map(len, rows.values()))
    top = -(tallest - 1) / 2 * _ROW_PITCH - _RADIUS - 34
    places: dict[Unit, Point] = {}
    x = 0.0
    for c in columns:
        if c is None:
            x += 150
            more = count(len(network.columns) - len(rows), "more layer")
            _text(picture, "gap", (x, 0), span("⋯", 28), span(more, 14, palette.MUTED))
            continue
        column = network.columns[c]
        fan_in = max(sum(e.weight is not None for e in unit.incoming) for unit in column)
        x += 170 if fan_in == 0 else max(130 + 55 * min(fan_in, 4), 50 * tallest)
        name, operation = heading(column, c)
        if name:
            subtitle = span(operation, 14, palette.MUTED)
            _text(picture, f"heading{c}", (x, top), span(name, 16, bold=True), subtitle)
        for row, i in enumerate(rows[c]):
            place = x, (row - (len(rows[c]) - 1) / 2) * _ROW_PITCH
            if i is None:
                more = f"{len(column) - len(rows[c]) + 1:,} more"
                _text(picture, f"gap{c}", place, span("⋮", 28), span(more, 16, palette.MUTED))
            else:
                places[column[i]] = place
    return places


def _circle(unit: Unit, scale: palette.Scale) -> dict[str, str]:
    has_output = unit.output is not None
    spans = [span(unit.name, 13 if has_output else 17, bold=not has_output)]
    if unit.output is not None:
        spans.append(span(number(unit.output, 3), 17, bold=True))
    if unit.kind == "computed":
        spans.append(span(unit.operation, 11, palette.MUTED))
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
    middle = [(x0 + (x1 - x0) * t, y0 + (y1 - y0) * t + bow) for t in (1 / 3, 2 / 3)]
    # A line starts under its source, whatever that one's shape, and stops at its target's rim.
    share = (_RADIUS + ARROW_LENGTH + 2) / math.dist(end, middle[1])
    return [start, *middle, (x1 + (middle[1][0] - x1) * share, y1 + (middle[1][1] - y1) * share)]


def _write_numbers(
    picture: Any, places: dict[Unit, Point], lines: Sequence[_Line], with_gradients: bool
) -> None:
    """Each bias under its circle, and each weight on its line where it covers nothing else."""
    taken: list[Box] = [(x, y + 8, 2 * _RADIUS, 2 * _RADIUS + 16) for x, y in places.values()]
    for i, (unit, (x, y)) in enumerate(places.items()):
        if unit.bias is not None:
            bias = span(f"b {number(unit.bias, 3)}", 13)
            _text(picture, f"b{i}", (x, y + _RADIUS + 11), bias)
    samples = [[point_on(line.curve, t / 60) for t in range(61)] for line in lines]
    for i, line in enumerate(lines):
        weight, gradient = line.connection.weight or 0.0, line.connection.gradient
        texts = [number(weight, 3)]
        if with_gradients and gradient is not None:
            texts = [f"w {texts[0]}", f"G {number(gradient, 3)}"]
        size = max(width(text, 13) for text in texts), 16.0 * len(texts)
        others = [points for points in samples if points is not samples[i]]
        place = _clearest(samples[i], size, taken, others)
        taken.append((*place, *size))
        spans = [span(text, 13) for text in texts]
        _text(picture, f"w{i}", place, *spans, style="filled", fillcolor=palette.PAPER)


def _clearest(
    points: Sequence[Point], size: Point, taken: Sequence[Box], others: Sequence[Sequence[Point]]
) -> Point:
    """The point of a line where a label of this size overlaps the fewest labels and lines."""
    left, right = points[0][0], points[-1][0]
    nearby = [line for line in others if line[0][0] < right and line[-1][0] > left]

    def clutter(i: int) -> float:
        def covers(x: float, y: float, wide: float = 0, high: float = 0) -> bool:
            dx, dy = abs(x - points[i][0]), abs(y - points[i][1])
            return 2 * dx < size[0] + wide and 2 * dy < size[1] + high

        crossed = sum(any(covers(*point) for point in line) for line in nearby)
        return 100 * sum(covers(*box) for box in taken) + crossed + abs(i - 42) / 60

    return points[min(range(12, 57, 2), key=clutter)]
