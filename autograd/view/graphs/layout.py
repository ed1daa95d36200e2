"""Placing the nodes of a graph from left to right, in bounded time.

Graphviz's `dot` makes the best pictures, but its time grows with the square of the graph or worse,
and it cannot be interrupted. So it gets modest graphs only, and `tree_layout` takes the rest.
Nodes are numbered in topological order. Lengths are in points, and y grows downwards.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import graphviz

from autograd.view.canvas.render import render
from autograd.view.canvas.scene import ARROW_LENGTH, Point, Route, Size
from autograd.view.canvas.sheet import cell, inches, table

Link = tuple[int, int]  # from a parent to the node that uses it

CONSTANT_HEIGHT = 28

# dot puts a hidden node wherever an edge crosses a column, and those decide its time.
_MOST_CROSSED_COLUMNS = 1_800
_COLUMN_GAP = 110
_ROW_GAP = 16
_TREE_GAP = 50
_LABEL_HEIGHT = 14
_BOW = 75


class Layout(NamedTuple):
    """The centre of each node, and the route of each link."""

    centres: list[Point]
    routes: list[Route]


def arrange(sizes: Sequence[Size], links: Sequence[Link], labels: Sequence[float]) -> Layout:
    """The best layout that is quick to find, with room on each link for a label of that width."""
    return (_dot_layout if suits_dot(len(sizes), links) else tree_layout)(sizes, links, labels)


def suits_dot(node_count: int, links: Sequence[Link]) -> bool:
    """Whether `dot` is sure to be quick."""
    if max(node_count, len(links)) > _MOST_CROSSED_COLUMNS:
        return False
    # dot finds the columns with the fewest crossed, so any choice of ours is an upper bound.
    choices = columns_from_right(node_count, links), _early_columns(node_count, links)
    crossed = min(
        sum(column[parent] - column[node] for parent, node in links) for column in choices
    )
    return crossed <= _MOST_CROSSED_COLUMNS


def dot_settings(node_count: int, links: Sequence[Link]) -> dict[str, str]:
    """The graph attributes for `dot`, with its columns further apart the taller they are."""
    tallest = max(Counter(_early_columns(node_count, links)).values(), default=0)
    gap = min(24 + 5 * max(tallest - 8, 0), 300)
    settings = {"layout": "dot", "rankdir": "LR", "nodesep": "0.22", "ranksep": inches(gap)}
    if len({parent for parent, _ in links}) == len(links):
        settings["ordering"] = "in"  # in a tree, arguments can keep their order without crossing
    return settings


def _early_columns(node_count: int, links: Sequence[Link]) -> list[int]:
    """Each op as far left as it can be, which lines up the samples of a batch."""
    column = [0] * node_count
    for parent, node in sorted(links):
        column[node] = min(column[node], column[parent] - 1)
    first_use: dict[int, int] = {}
    for parent, node in links:
        if column[parent] == 0:
            first_use[parent] = max(first_use.get(parent, column[node]), column[node])
    return [first_use[node] + 1 if node in first_use else c for node, c in enumerate(column)]


def columns_from_right(node_count: int, links: Sequence[Link]) -> list[int]:
    """Each node's column, counted so that a leaf stands just before its first use."""
    column = [0] * node_count
    for parent, node in sorted(links, reverse=True):
        column[parent] = max(column[parent], column[node] + 1)
    return column


def _dot_layout(sizes: Sequence[Size], links: Sequence[Link], labels: Sequence[float]) -> Layout:
    graph = graphviz.Digraph("layout", graph_attr=dot_settings(len(sizes), links))
    graph.attr("node", shape="box", fixedsize="true", label="")
    graph.attr("edge", dir="both", arrowsize=str(ARROW_LENGTH / 10))
    for i, (width, height) in enumerate(sizes):
        graph.node(str(i), width=inches(width), height=inches(height))
    for i, (parent, node) in enumerate(links):
        room = cell("", width=round(labels[i]) + 1, height=24 if labels[i] else 1)
        settings = {"label": f"<{table([room], 0)}>", "weight": straightness(sizes[parent])}
        graph.edge(str(parent), str(node), id=str(i), **settings)
    placed = json.loads(render(graph.source, "json0"))
    edges = sorted(placed.get("edges", ()), key=lambda edge: int(edge["id"]))
    return Layout([_point(node["pos"]) for node in placed["objects"]], [*map(_route, edges)])


def _route(edge: dict[str, str]) -> Route:
    tail, head, *curve = edge["pos"].split()  # the tips of the arrowheads are marked s, and e,
    return Route(_point(tail[2:]), [*map(_point, curve)], _point(head[2:]), _point(edge["lp"]))


def straightness(parent: Size) -> str:
    """An edge's `weight`. The main path stays level, and a small constant joins from the side."""
    return "1" if parent[1] <= CONSTANT_HEIGHT else "3"


def _point(text: str) -> Point:
    x, y = text.split(",")
    return float(x), -float(y)


def tree_layout(sizes: Sequence[Size], links: Sequence[Link], labels: Sequence[float]) -> Layout:
    """Hang each node from one user in the next column, and keep each such subtree together.

    An expression then reads as a tree, and only the further uses of a shared node cross it.
    """
    column = columns_from_right(len(sizes), links)
    user: dict[int, int] = {}
    for parent, node in links:
        if column[parent] == column[node] + 1:
            user.setdefault(parent, node)
    branches: defaultdict[int | None, list[int]] = defaultdict(list)
    for node in range(len(sizes)):
        branches[user.get(node)].append(node)

    widths = [0.0] * (max(column) + 1)
    for node, (width, _) in enumerate(sizes):
        widths[column[node]] = max(widths[column[node]], width)
    ys = _stack(branches, [height + _ROW_GAP for _, height in sizes])
    # Where edges climb far, the columns move apart, so that they do not merge into one band.
    climbs = [0.0] * len(widths)
    for parent, node in links:
        if column[parent] == column[node] + 1:
            climbs[column[node]] = max(climbs[column[node]], abs(ys[parent] - ys[node]))
    least = max([_COLUMN_GAP, *(label + 4 * ARROW_LENGTH for label in labels)])
    gaps = [max(least, min(climb / 8, 5 * _COLUMN_GAP)) for climb in climbs]
    right_edges = [0.0, *accumulate(-width - gap for width, gap in zip(widths, gaps))]
    centres = [(right_edges[c] - size[0] / 2, y) for c, size, y in zip(column, sizes, ys)]

    repeats: defaultdict[Link, int] = defaultdict(int)
    taken: defaultdict[int, list[float]] = defaultdict(list)
    routes = []
    for (parent, node), label in zip(links, labels):
        start = centres[parent][0] + sizes[parent][0] / 2, centres[parent][1]
        end = centres[node][0] - sizes[node][0] / 2, centres[node][1]
        # An edge bows to clear its twin (as in a * a), or the nodes of the columns that it skips.
        passes_nodes = column[parent] - column[node] > 1 and abs(end[1] - start[1]) < _BOW
        bow = 30 * repeats[parent, node] - _BOW * passes_nodes
        repeats[parent, node] += 1
        routes.append(_curve(start, end, bow, label, taken[parent]))
    return Layout(centres, routes)


def _stack(branches: defaultdict[int | None, list[int]], heights: Sequence[float]) -> list[float]:
    """Each node's y: its subtrees lie as close as their outlines allow, and it faces the middle."""
    offset = [0.0] * len(heights)  # from the node's user
    # A subtree's outline is its (top, bottom) in each column, the root's last, and a shift.
    outlines: dict[int, tuple[list[Point], float]] = {}

    def pack(roots: Sequence[int], gap: float = 0) -> tuple[list[Point], float]:
        outline, shift = outlines.pop(roots[0])
        for root in roots[1:]:
            lower, lower_shift = outlines.pop(root)
            shared = list(zip(reversed(outline), reversed(lower)))
            offset[root] = max(a[1] + shift - b[0] - lower_shift for a, b in shared) + gap
            lower_shift += offset[root]
            # The longer outline is reused, which keeps the whole layout linear.
            kept, base = (outline, shift) if len(outline) >= len(lower) else (lower, lower_shift)
            for i, (a, b) in enumerate(shared, 1):
                kept[-i] = a[0] + shift - base, b[1] + lower_shift - base
            outline, shift = kept, base
        middle = offset[roots[-1]] / 2
        for root in roots:
            offset[root] -= middle
        return outline, shift - middle

    for node, height in enumerate(heights):
        outline, shift = pack(branches[node]) if branches[node] else ([], 0.0)
        outline.append((-height / 2 - shift, height / 2 - shift))
        outlines[node] = outline, shift
    pack(branches[None], _TREE_GAP)
    for node in reversed(range(len(heights))):
        for branch in branches[node]:
            offset[branch] += offset[node]
    return offset


def _curve(tail: Point, head: Point, bow: float, label_width: float, taken: list[float]) -> Route:
    """`taken` has the heights of the labels at this tail so far. The new one keeps clear."""
    (x0, y0), (x1, y1) = (tail[0] + ARROW_LENGTH, tail[1]), (head[0] - ARROW_LENGTH, head[1])
    reach = min((x1 - x0) / 2, _COLUMN_GAP)
    curve = [(x0, y0), (x0 + reach, y0 + bow), (x1 - reach, y1 + bow), (x1, y1)]
    # Edges converge on their node, so a label stands at the start, on the outside of the fan.
    side = 1 if y0 + bow > y1 + 1 else -1
    y = y0 + 14 * side + max(bow, 0) / 2
    if label_width:
        while any(abs(y - other) < _LABEL_HEIGHT for other in taken):
            y += _LABEL_HEIGHT * (1 if y1 > y0 else -1)  # the way that the edge goes
        taken.append(y)
    return Route(tail, curve, head, (x0 + label_width / 2, y))
