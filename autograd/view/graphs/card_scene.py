"""The scene of an op-level walkthrough: a card for each node, and a wire for each edge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from autograd.core import ops
from autograd.view.canvas.scene import LABEL_SIZE, Box, Figure, Scene, Slot, Text
from autograd.view.graphs import notation
from autograd.view.graphs.layout import CONSTANT_HEIGHT, Link, arrange
from autograd.view.graphs.snapshot import Node
from autograd.view.text import abridge, number, width

_MOST_PARENTS_WITH_CONSTANTS = 9  # a wide neuron's constant inputs appear in its steps only
_MOST_LABELS = 150
_CARD_HEIGHT = 66


def card_scene(shown: Sequence[Node], derivative: str, longest: Mapping[Slot, str]) -> Scene:
    """Lay out these nodes and their constants. `derivative` captions each card's second number."""
    nodes: list[Node] = []
    for node in shown:
        if len(node.parents) <= _MOST_PARENTS_WITH_CONSTANTS:
            nodes += [parent for parent in node.parents if parent.role == "constant"]
        nodes.append(node)
    placed = set(nodes)
    links = [
        Link((node, i), parent, node, _label_width(node, longest.get(((node, i), "local"), "")))
        for node in shown
        for i, parent in enumerate(node.parents)
        if parent in placed
    ]
    scene = arrange([_card(node, derivative, longest) for node in nodes], links)
    ranks = []
    for card in scene.figures:
        if (slot := (card.key, "rank")) in longest:
            corner = Box(card.box.x, card.box.y - card.box.height / 2 - 9, 28, 16)
            ranks.append(Figure(slot, "rank", "none", corner, [[Text("minor", slot=slot)]]))
    return scene._replace(figures=[*scene.figures, *ranks], crowded=len(links) > _MOST_LABELS)


def _label_width(node: Node, longest: str) -> float:
    # No edit changes the slopes of a sum, so they need no room to grow.
    is_fixed = longest and node.op in (ops.add, ops.sub, ops.neg)
    return width("× −1" if is_fixed else longest, LABEL_SIZE)


def _card(node: Node, derivative: str, longest: Mapping[Slot, str]) -> Figure:
    if node.role == "constant":
        text = Text("constant", "max" if node.op else number(node.data))  # softmax's shift
        box = Box(0, 0, text.width(longest) + 16, CONSTANT_HEIGHT)
        return Figure(node, node.role, "none", box, [[text]])
    tag = abridge(notation.symbol(node)) or node.role
    rows = [
        [Text("name", node.short), Text("sign" if len(tag) == 1 else "tag", tag)],
        [Text("caption", "data"), Text("data", slot=(node, "data"))],
        [Text("caption", derivative), Text("grad", slot=(node, "grad"))],
    ]
    room = max(sum(text.width(longest) for text in row) for row in rows)
    box = Box(0, 0, round(room) + 22, _CARD_HEIGHT)
    return Figure(node, node.role, "rounded" if node.op else "box", box, rows, node.name)
