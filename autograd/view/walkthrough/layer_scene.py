"""The strip of cards that shows where in the network a step on matrices is."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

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
from autograd.view.graphs.snapshot import Node
from autograd.view.walkthrough.layers import Layer, Matrix

_HEIGHT, _GAP = 32, 34


def layer_scene(
    layers: Sequence[Layer], computed: Sequence[Matrix], output: Node, longest: Mapping[Slot, str]
) -> Scene:
    """X, each computed matrix and the loss in a row, with each layer's weights above its sums.

    A card's key is its Grid.
    """

    def card(key: Hashable, role: str, name: str, tag: Text, x: float, y: float) -> Figure:
        texts = [Text("name", name), tag]
        width = sum(text.width(longest) for text in texts) + 28
        shape = "rounded" if role in ("computed", "output") else "box"
        return Figure(key, role, shape, Box(x + width / 2, y, width, _HEIGHT), [texts], name)

    def of_matrix(matrix: Matrix, role: str, x: float, y: float = 0) -> Figure:
        return card(
            matrix.grid, role, matrix.name, Text("tag", "{}×{}".format(*matrix.grid.shape)), x, y
        )

    row, above, wires = [of_matrix(layers[0].input, "input", 0)], [], []
    trained = {layer.total: (layer.weights, layer.biases) for layer in layers}
    free = 0.0  # where the next card of weights may start
    for matrix in *computed, None:
        last = row[-1]
        x = _right(last) + _GAP
        if matrix is None:
            row.append(
                card(output, "output", output.short, Text("data", slot=(output, "data")), x, 0)
            )
        else:
            row.append(of_matrix(matrix, "computed", max(x, free + 44) if matrix in trained else x))
        box = row[-1].box
        wires.append(_wire(last, row[-1], (_right(last), 0), (box.x - box.width / 2, 0)))
        for i, weights in enumerate(filter(None, trained.get(matrix, ()) if matrix else ())):
            left = free if i else box.x - box.width / 2 - 44
            above.append(of_matrix(weights, "parameter", left, -_HEIGHT - 28))
            free = _right(above[-1]) + 8
            start = above[-1].box.x, above[-1].box.y + _HEIGHT / 2
            wires.append(_wire(above[-1], row[-1], start, (box.x + 24 * i - 12, -_HEIGHT / 2)))
    return Scene(row + above, wires)


def _right(figure: Figure) -> float:
    return figure.box.x + figure.box.width / 2


def _wire(source: Figure, target: Figure, tail: Point, head: Point) -> Wire:
    first, last = towards(tail, head, ARROW_LENGTH), towards(head, tail, ARROW_LENGTH)
    ends = source.key, target.key
    return Wire(ends, ends, Route(tail, [first, first, last, last], head))
