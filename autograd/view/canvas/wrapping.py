"""Breaking a long scene into rows, as text wraps.

A wire that comes from an earlier row starts from a repeat of its source's name, as on a circuit
diagram. That leaves each row a scene of its own.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Hashable, Sequence
from itertools import pairwise

from autograd.view.canvas.scene import ARROW_LENGTH, Box, Figure, Route, Scene, Size, Text, Wire
from autograd.view.text import abridge

HOW_TO_READ = "Read row by row. A name in brackets stands for the card of that name."
_ROW_GAP = 30
_BAND = 12
_SLACK = 240  # a row ends between two columns, and starts with repeats
_LEAST_GAIN = 1.25


def rows(scene: Scene, room: float) -> list[Scene]:
    """The scene in rows that are no wider than `room`, as far as its cuts allow."""
    bounds = scene.bounds()
    if bounds.width <= room:
        return [scene]
    figures = {figure.key: figure for figure in scene.figures}
    fed = {wire.ends[1] for wire in scene.wires}
    first_use: dict[Hashable, float] = {}
    for source, target in (wire.ends for wire in scene.wires):
        first_use[source] = min(first_use.get(source, math.inf), figures[target].box.x)
    # A leaf goes to the row of its first use, where it stands as a repeat would.
    xs = {k: f.box.x if k in fed else first_use.get(k, f.box.x) for k, f in figures.items()}
    leads = [figures[k] if k not in fed else _repeat(figures[k], None, 0, 0) for k in first_use]
    lead = max((figure.box.width for figure in leads), default=0)
    # A figure without a name cannot be repeated, so no row may end with one.
    nameless = (f for key, f in figures.items() if key in fed and not f.name)
    barred = {bisect_left(scene.cuts, figure.box.x) for figure in nameless}
    ends = [*(cut for i, cut in enumerate(scene.cuts) if i and i not in barred), _right(bounds)]

    cuts, left = [], bounds.x - bounds.width / 2
    for end, next_end in pairwise(ends):
        if next_end - left > room:
            cuts.append(end)
            left = end - lead
    row_of = {key: bisect_left(cuts, x) for key, x in xs.items()}
    shown: list[dict[Hashable, Figure]] = [{} for _ in range(len(cuts) + 1)]
    wires: list[list[Wire]] = [[] for _ in shown]
    for key, figure in figures.items():
        shown[row_of[key]][key] = figure
    for wire in scene.wires:
        source, row = wire.ends[0], row_of[wire.ends[1]]
        if row_of[source] < row:
            key, cut = ("repeat", source, row), cuts[row - 1]
            y = [y for x, y in (wire.route.tail, *wire.route.curve[::3]) if x < cut + 1][-1]
            repeat = shown[row].setdefault(key, _repeat(figures[source], key, cut, y))
            wire = wire._replace(ends=(key, wire.ends[1]), route=_from(repeat.box, wire.route))
        wires[row].append(wire)
    scenes = (Scene([*row.values()], its, scene.crowded) for row, its in zip(shown, wires))
    return [_closed_up(row) for row in scenes if row.figures]


def _closed_up(row: Scene) -> Scene:
    """The row without the empty bands that the taller parts of other rows have left in it."""
    spans = [(box.y - box.height / 2, box.y + box.height / 2) for box in row.boxes()]
    spans.sort()
    starts, lifts, reach = [-math.inf], [0.0], spans[0][1]
    for top, bottom in spans:
        if top - reach > _BAND:
            starts.append(top - 1)
            lifts.append(lifts[-1] + top - reach - _BAND)
        reach = max(reach, bottom)
    return row.mapped(lambda x, y: (x, y - lifts[bisect_left(starts, y) - 1]))


def _right(box: Box) -> float:
    return box.x + box.width / 2


def _repeat(source: Figure, key: Hashable, right: float, y: float) -> Figure:
    text = Text("constant", f"[{abridge(source.name)}]")
    width = text.width({}) + 8
    return Figure(key, "repeat", "none", Box(right - width / 2, y, width, 17), [[text]])


def _from(box: Box, route: Route) -> Route:
    """The rest of a route, from the right side of a box on."""
    start = _right(box) + ARROW_LENGTH, box.y
    knot = next(i for i in range(0, len(route.curve), 3) if route.curve[i][0] > start[0] - 1)
    rest = route.curve[knot:]
    return route._replace(tail=(_right(box), box.y), curve=[start, start, rest[0], *rest])


def stacked(scenes: Sequence[Scene]) -> Scene:
    """One scene with these under one another, lined up on the left."""
    figures: list[Figure] = []
    wires: list[Wire] = []
    top = 0.0
    for scene in scenes:
        x, y, width, height = scene.bounds()
        moved = scene.moved(width / 2 - x, top + height / 2 - y)
        figures += moved.figures
        wires += moved.wires
        top += height + _ROW_GAP
    return Scene(figures, wires, scenes[0].crowded)


def shaped_for(scene: Scene, frame: Size) -> Scene:
    """The scene in the rows that let it be largest in a frame, if they gain enough."""

    def zoom(candidate: Scene) -> float:
        bounds = candidate.bounds()
        return min(frame[0] / bounds.width, frame[1] / bounds.height, 1.0)

    if zoom(scene) * _LEAST_GAIN >= 1:
        return scene
    _, _, width, height = scene.bounds()
    likely = math.sqrt(width / (height + _ROW_GAP) * frame[1] / frame[0])  # how many rows
    counts = dict.fromkeys(math.ceil(likely * share) for share in (0.85, 1, 1.15, 1.3, 1.5, 1.8))
    rooms = (width / count + _SLACK for count in counts)
    best = max((stacked(rows(scene, room)) for room in rooms), key=zoom)
    return best if zoom(best) > _LEAST_GAIN * zoom(scene) else scene
