"""The picture of a network, neuron by neuron, with the numbers that it has now."""

from __future__ import annotations

from collections.abc import Iterator

from autograd.view.canvas import palette, sheet
from autograd.view.canvas.paint import Painter
from autograd.view.canvas.scene import Reading, Slot
from autograd.view.networks.network import Network
from autograd.view.networks.neuron_scene import has_labels, neuron_scene
from autograd.view.text import count, number

_MOST_LABELLED_GRADIENTS = 20


def neuron_picture(network: Network, title: str, digits: int) -> str:
    """DOT for a network. Of a very wide or deep one, the middle rows or columns are left out."""
    numbers = {slot: x for slot, x in _numbers(network) if x is not None}
    readings = {slot: Reading(number(x, digits), x) for slot, x in numbers.items()}
    weights = {c for unit in network.units for c in unit.incoming if c.weight is not None}
    has_gradients = any(connection.gradient is not None for connection in weights)
    writes_gradients = len(weights) <= _MOST_LABELLED_GRADIENTS and has_labels(network)
    # These colour the picture without being written in it.
    unwritten: set[Slot] = {(unit, "grad") for unit in network.units if unit.delta is None}
    unwritten |= {(connection, "grad") for connection in weights if not writes_gradients}
    # A bias's gradient is its neuron's δ, unless other samples add to it.
    said = (unit for unit in network.units if unit.bias_grad == unit.delta or not writes_gradients)
    unwritten |= {((unit, "bias"), "grad") for unit in said}
    scene = neuron_scene(network, {s: r.text for s, r in readings.items() if s not in unwritten})

    shown = {figure.key for figure in scene.figures} | {wire.key for wire in scene.wires}
    # Without gradients, colour is free to show the weights.
    tint = "grad" if has_gradients else "weight"
    tinted = (shown & weights) if tint == "weight" else shown
    scale = palette.Scale(numbers.get((key, tint)) for key in tinted)
    picture = sheet.new_sheet(sheet.PINNED)
    Painter(scene, readings, scale, tint=tint).paint(picture)

    notes = []
    if any(unit.kind == "neuron" and unit.delta is not None for unit in network.units):
        notes.append("A circle shows its output and δ, the gradient of its weighted sum.")
    colour = "gradient" + " G" * writes_gradients if has_gradients else "sign"
    notes += [f"A line is a weight: thickness shows its size, and colour its {colour}."]
    notes += network.caption({figure.name for figure in scene.figures})
    if left_out := sum(unit not in shown for unit in network.units):
        notes.append(f"Left out: {left_out:,} of {count(len(network.units), 'unit')}.")
    return sheet.finish(picture, title, notes, scale, "gradient" if has_gradients else "weight")


def _numbers(network: Network) -> Iterator[tuple[Slot, float | None]]:
    for unit in network.units:
        yield (unit, "data"), unit.output
        yield (unit, "grad"), unit.gradient
        yield from (((leaf, "data"), leaf.output) for leaf in unit.leaves)
        yield ((unit, "bias"), "weight"), unit.bias
        yield ((unit, "bias"), "grad"), unit.bias_grad
        for connection in unit.incoming:
            yield (connection, "weight"), connection.weight
            yield (connection, "grad"), connection.gradient
