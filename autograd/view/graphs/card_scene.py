"""The scene of an op-level walkthrough: a card for each node, and a wire for each edge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from autograd.view.canvas.scene import LABEL_SIZE, Box, Figure, Scene, Slot, Text, Wire
from autograd.view.graphs import notation
from autograd.view.graphs.layout import CONSTANT_HEIGHT, arrange, suits_dot
from autograd.view.graphs.snapshot import Node
from autograd.view.text import abridge, number, width

_MOST_PARENTS_WITH_CONSTANTS = 9  # a wide neuron's constant inputs appear in its steps only
_MOST_LABELS = 150
_CARD_HEIGHT = 76


def card_scene(shown: Sequence[Node], derivative: str, longest: Mapping[Slot, str]) -> Scene:
    """Lay out these nodes and their constants. `derivative` captions each card's second number."""
    nodes: list[Node] = []
    for node in shown:
        if len(node.parents) <= _MOST_PARENTS_WITH_CONSTANTS:
            nodes += [parent for parent in node.parents if parent.role == "constant"]
        nodes.append(node)
    index = {node: i for i, node in enumerate(nodes)}
    edges = [(node, i, p) for node in shown for i, p in enumerate(node.parents) if p in index]
    links = [(index[parent], index[node]) for node, _, parent in edges]
    labels = [longest.get(((node, i), "local"), "") for node, i, _ in edges]
    cards = [_card(node, derivative, longest) for node in nodes]
    layout = arrange(
        [(card.box.width, card.box.height) for card in cards],
        links,
        [width(label, LABEL_SIZE) for label in labels],
    )
    figures = []
    for card, (x, y) in zip(cards, layout.centres):
        figures.append(card._replace(box=card.box._replace(x=x, y=y)))
        if (slot := (card.key, "rank")) in longest:
            corner = Box(x - card.box.width / 2 - 16, y - card.box.height / 2 + 8, 28, 18)
            figures.append(Figure(slot, "rank", "none", corner, [[Text("tag", slot=slot)]]))
    wires = [Wire((node, i), (p, node), route) for (node, i, p), route in zip(edges, layout.routes)]
    return Scene(figures, wires, len(wires) > _MOST_LABELS or not suits_dot(len(nodes), links))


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
    box = Box(0, 0, round(room) + 24, _CARD_HEIGHT)
    return Figure(node, node.role, "rounded" if node.op else "box", box, rows, node.name)
