"""Placing the cards of a graph from left to right, so that no line passes over any text.

Between two columns of cards stands a column of labels, one for each edge. An edge that skips
columns runs in a lane, which all the long edges of its parent share. Every card, label and lane
hangs from one thing in the next column, so they form a tree, and a tree can be packed without
overlap. Edges cross only in the gap before the labels.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from autograd.view.canvas.scene import ARROW_LENGTH, Figure, Point, Route, Scene, Wire

CONSTANT_HEIGHT = 28

_MARGIN = 6  # above and below a line
_CARD_MARGIN = 9  # lanes have it too, since a row may start with their names
_LABEL_HEIGHT = 20
_LABEL_RISE = 11  # from its line to its middle
_TREE_GAP = 40
_WIDEST_BEND = 500
_MOST_LANE_COLUMNS = 300_000  # past this many in all, lanes pass behind cards to save time


class Link(NamedTuple):
    """An edge between the keys of two figures, and the width of its label."""

    key: Hashable
    parent: Hashable
    node: Hashable
    label: float = 0


@dataclass(eq=False, slots=True)
class _Item:
    """A card, a label or a lane, as a node of the tree.

    Attributes:
        column: Counted from the right. Cards have the even columns, and labels the odd ones.
        top, bottom: How far it reaches from its y.
        span: How many columns it covers, leftwards from its own.
        depth: How many columns of cards hang from it.
    """

    column: int
    top: float = -_MARGIN
    bottom: float = _MARGIN
    span: int = 1
    branches: list[_Item] = field(default_factory=list)
    depth: int = 0
    y: float = 0.0


def columns_from_right(keys: Sequence[Hashable], links: Iterable[Link]) -> dict[Hashable, int]:
    """The column of each key of a topological order, so that a leaf stands by its first use."""
    column, rank = dict.fromkeys(keys, 0), {key: i for i, key in enumerate(keys)}
    for link in sorted(links, key=lambda link: -rank[link.node]):
        column[link.parent] = max(column[link.parent], column[link.node] + 1)
    return column


def arrange(figures: Sequence[Figure], links: Sequence[Link]) -> Scene:
    """Place figures, which come in topological order, and route a wire for each link."""
    tree = _Tree(figures, links)
    cards, labels = tree.cards, tree.labels
    count = max(card.column for card in cards.values()) + 1
    # Each column's width, and how far edges climb in the gap on its right.
    widths, climbs = [0.0] * count, [0.0] * count
    for figure in figures:
        column = cards[figure.key].column
        widths[column] = max(widths[column], figure.box.width)
    for link, label in zip(links, labels):
        widths[label.column] = max(widths[label.column], link.label, 6)
        climbs[label.column] = max(climbs[label.column], abs(label.y - cards[link.node].y))
        for (column, y), (_, next_y) in pairwise(tree.levels(link, label)):
            climbs[column] = max(climbs[column], abs(next_y - y))
    rights, lefts = [0.0], [-widths[0]]
    for width, climb in zip(widths[1:], climbs[1:]):
        # Where edges climb far the columns move apart, so that they do not merge into one band.
        rights.append(lefts[-1] - ARROW_LENGTH - min(climb / 3, 18 + climb / 8, _WIDEST_BEND))
        lefts.append(rights[-1] - width)

    placed = {}
    for figure in figures:
        card, box = cards[figure.key], figure.box
        left = lefts[card.column] if card.branches else rights[card.column] - box.width
        placed[figure.key] = figure._replace(box=box._replace(x=left + box.width / 2, y=card.y))
    wires = []
    for link, label in zip(links, labels):
        start = placed[link.parent].box
        tail = start.x + start.width / 2, start.y
        points = [(tail[0] + ARROW_LENGTH, tail[1])]
        for (column, y), (_, next_y) in pairwise(tree.levels(link, label)):
            points += [(rights[column] + ARROW_LENGTH, y), (lefts[column - 1], next_y)]
        # The edges into a card spread over its side as their labels do.
        card, box = cards[link.node], placed[link.node].box
        spread = max(card.y - card.branches[0].y, card.branches[-1].y - card.y, 1)
        y = card.y + (label.y - card.y) * min(1, (box.height / 2 - 14) / spread)
        points += [(rights[label.column], label.y), (lefts[card.column] - ARROW_LENGTH, y)]
        middle = (lefts[label.column] + rights[label.column]) / 2, label.y - _LABEL_RISE
        route = Route(tail, _curve(points), (lefts[card.column], y), middle)
        wires.append(Wire(link.key, (link.parent, link.node), route))
    return Scene([*placed.values()], wires, cuts=rights[:0:-2])


def _curve(points: Sequence[Point]) -> list[Point]:
    """Cubic Béziers that pass level through each point."""
    triples = zip(points, points[1:], points[2:])
    bends = [b for a, b, c in triples if not a[1] == b[1] == c[1]]
    curve = [points[0]]
    for (x0, y0), (x1, y1) in pairwise([points[0], *bends, points[-1]]):
        if x1 - x0 > 0.01:
            middle = x1 if y0 == y1 else (x0 + x1) / 2
            curve += [(middle, y0), (middle, y1), (x1, y1)]
    return curve


class _Tree:
    """Gives each card, label and lane its column and its y."""

    def __init__(self, figures: Sequence[Figure], links: Sequence[Link]) -> None:
        column = columns_from_right([figure.key for figure in figures], links)
        reaches = {figure.key: figure.box.height / 2 + _CARD_MARGIN for figure in figures}
        self.cards = {key: _Item(2 * column[key], -y, y) for key, y in reaches.items()}
        self.labels: list[_Item] = []
        self.lanes: dict[Hashable, _Item] = {}
        uses: defaultdict[Hashable, list[_Item]] = defaultdict(list)
        for link in links:
            label = _Item(2 * column[link.node] + 1, -_MARGIN - _LABEL_HEIGHT * bool(link.label))
            self.labels.append(label)
            self.cards[link.node].branches.append(label)
            uses[link.parent].append(label)
        for key, labels in uses.items():
            card, last = self.cards[key], min(labels, key=lambda label: label.column)
            nearest = [label for label in labels if label.column == card.column - 1]
            nearest[(len(nearest) - 1) // 2].branches.append(card)
            if span := card.column - 1 - last.column:
                self.lanes[key] = _Item(last.column + 1, -_CARD_MARGIN, _CARD_MARGIN, span)
                last.branches.append(self.lanes[key])
        for lane in self.lanes.values():
            lane.span = min(lane.span, _MOST_LANE_COLUMNS // len(self.lanes))

        items = [*self.cards.values(), *self.labels, *self.lanes.values()]
        items.sort(key=lambda item: -item.column)
        roots = [card for key, card in self.cards.items() if key not in uses]
        _stack(items, roots)
        # Arguments keep their order in a tree. Else they follow their sources, to cross less.
        source = {label: self.cards[link.parent] for link, label in zip(links, self.labels)}
        for _ in range(2 if len(uses) < len(links) else 0):
            for card in self.cards.values():
                card.branches.sort(key=lambda label: source[label].y)
            _stack(items, roots)

    def levels(self, link: Link, label: _Item) -> list[tuple[int, float]]:
        """Each height at which an edge runs up to its label, after the column where that ends."""
        parent = self.cards[link.parent]
        is_long = parent.column > label.column + 1
        lane = [(label.column + 1, self.lanes[link.parent].y)] if is_long else []
        return [(parent.column, parent.y), *lane, (label.column, label.y)]


def _stack(items: Sequence[_Item], roots: Sequence[_Item]) -> None:
    """Set each y: branches lie as close as their outlines allow, and the longest stays level."""
    # A subtree's outline is its (top, bottom) in each column, the root's last, and a shift.
    outlines: dict[_Item, tuple[list[Point], float]] = {}

    def pack(branches: Sequence[_Item], gap: float = 0) -> tuple[list[Point], float]:
        outline, shift = outlines.pop(branches[0])
        branches[0].y = 0.0
        for branch in branches[1:]:
            lower, lower_shift = outlines.pop(branch)
            shared = list(zip(reversed(outline), reversed(lower)))
            branch.y = max(a[1] + shift - b[0] - lower_shift for a, b in shared) + gap
            lower_shift += branch.y
            # The longer outline is reused, which keeps the whole layout linear.
            kept, base = (outline, shift) if len(outline) >= len(lower) else (lower, lower_shift)
            for i, (a, b) in enumerate(shared, 1):
                kept[-i] = a[0] + shift - base, b[1] + lower_shift - base
            outline, shift = kept, base
        depth = max(branch.depth for branch in branches)
        # A few branches make a main path with side inputs. Many make a fan, which is centred.
        main = [branch.y for branch in branches if branch.depth == depth or len(branches) > 3]
        middle = (main[0] + main[-1]) / 2
        for branch in branches:
            branch.y -= middle
        return outline, shift - middle

    for item in items:  # until the last loop, a y is measured from the item that it hangs from
        outline, shift = pack(item.branches) if item.branches else ([], 0.0)
        outline += [(item.top - shift, item.bottom - shift)] * item.span
        outlines[item] = outline, shift
        is_card = item.bottom > _CARD_MARGIN
        item.depth = max((branch.depth for branch in item.branches), default=0) + is_card
    pack(roots, _TREE_GAP)
    for item in reversed(items):
        for branch in item.branches:
            branch.y += item.y
