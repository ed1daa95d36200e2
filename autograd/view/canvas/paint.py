"""A scene with its numbers, as DOT in which everything has its place."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

import graphviz

from autograd.view.canvas import palette, sheet
from autograd.view.canvas.scene import (
    CUT,
    LABEL_SIZE,
    STYLES,
    Figure,
    Reading,
    Scene,
    Slot,
    Text,
    Wire,
)
from autograd.view.canvas.sheet import cell, inches, span
from autograd.view.text import width

_MOST_THICK_WIRES = 48
_BORDER_WIDTHS = {"computed": 1.2, "output": 2.6, "weight": 1.0}


class Spotlight(NamedTuple):
    """The keys of the figures and wires that a step involves, and which way it goes."""

    figures: Collection[Hashable] = ()
    wires: Collection[Hashable] = ()
    backward: bool = False


class Painter:
    """Decides how each figure and wire looks.

    Args:
        tint: The slot that colours a wire: "grad", or "weight" where there are no gradients.
    """

    def __init__(
        self,
        scene: Scene,
        readings: Mapping[Slot, Reading],
        scale: palette.Scale,
        spotlight: Spotlight | None = None,
        tint: str = "grad",
    ) -> None:
        self.scene, self.readings, self.scale, self.tint = scene, readings, scale, tint
        self.spotlight = spotlight or Spotlight()
        self.weights = palette.Scale(self.number(wire.key, "weight") for wire in scene.wires)

    def number(self, key: Hashable, which: str) -> float | None:
        """The number in a slot, if any."""
        return self.readings[key, which].number if (key, which) in self.readings else None

    def fill(self, figure: Figure) -> str:
        """The colour inside a figure."""
        is_tinted = figure.role != "weight"  # its wire has the colour
        return self.scale.fill(self.number(figure.key, "grad") if is_tinted else None)

    def border(self, figure: Figure) -> tuple[str, float]:
        """The colour and width of a figure's border."""
        if figure.key in self.spotlight.figures:
            return palette.INK, 2.4 if figure.role == "weight" else 4.0
        return palette.BORDERS[figure.role], _BORDER_WIDTHS.get(figure.role, 1.8)

    def stroke(self, wire: Wire) -> tuple[str, float]:
        """The colour and width of a wire."""
        if wire.key in self.spotlight.wires:
            return palette.INK, 3.4
        weight, colour = self.number(wire.key, "weight"), self.number(wire.key, self.tint)
        thickest = 3.5 if len(self.scene.wires) <= _MOST_THICK_WIRES else 2.2
        thickness = max(thickest * self.weights.strength(weight) ** 2.5, 0.9)
        return self.scale.stroke(colour), 1.3 if weight is None else thickness

    def label(self, wire: Wire) -> str:
        """What is written beside a wire."""
        is_hidden = self.scene.crowded and wire.key not in self.spotlight.wires
        return "" if is_hidden else Text("data", slot=(wire.key, "local")).read(self.readings)

    def is_dashed(self, wire: Wire) -> bool:
        """Whether a wire is cut, or stands for ops that are not drawn."""
        return wire.dashed or Text("data", slot=(wire.key, "local")).read(self.readings) == CUT

    def paint(self, picture: graphviz.Digraph, part: Scene | None = None) -> None:
        """Add the scene, or a part of it in another place, to a pinned sheet."""
        scene = part or self.scene
        ids = {figure.key: f"f{i}" for i, figure in enumerate(scene.figures, len(picture.body))}
        for figure in scene.figures:
            picture.node(ids[figure.key], **self._figure(figure))
        for wire in sorted(scene.wires, key=lambda wire: wire.key in self.spotlight.wires):
            picture.edge(*(ids[end] for end in wire.ends), **self._wire(wire))

    def _hover(self, key: Hashable, called: str) -> str:
        """A figure's or a wire's own number and its gradient, in full."""
        own = self.number(key, "data" if (key, "data") in self.readings else "weight")
        numbers = {called: own, "grad": self.number(key, "grad")}
        return sheet.tooltip(*(f"{name} {x!r}" for name, x in numbers.items() if x is not None))

    def _figure(self, figure: Figure) -> dict[str, str]:
        rows = []
        for row in figure.rows:
            cells = cell(self._span(row[0]))
            if len(row) == 2:
                room = round(figure.box.width) - 18
                lengths = [width(text.read(self.readings), STYLES[text.style].size) for text in row]
                share = round((room + lengths[0] - lengths[1]) / 2)
                cells = cell(self._span(row[0]), align="left", width=share)
                cells += cell(self._span(row[1]), align="right", width=room - share)
            rows.append(cell(sheet.table([cells], 0), height=round(figure.row_height())))
        look = {"color": "transparent"}
        if figure.shape != "none":
            colour, thickness = self.border(figure)
            style = "filled,rounded" if figure.shape == "rounded" else "filled"
            look = {"color": colour, "penwidth": str(thickness), "style": style}
            look |= {"fillcolor": self.fill(figure), "tooltip": self._hover(figure.key, "data")}
        return {
            "label": f"<{sheet.table(rows, 0)}>",
            "class": figure.role,
            "shape": "ellipse" if figure.shape == "ellipse" else "box",
            "fixedsize": "shape",
            "margin": "0",
            "pos": sheet.position((figure.box.x, figure.box.y)),
            "width": inches(figure.box.width),
            "height": inches(figure.box.height),
            **look,
        }

    def _span(self, text: Text) -> str:
        size, bold, muted = STYLES[text.style]
        return span(text.read(self.readings), size, palette.MUTED if muted else palette.INK, bold)

    def _wire(self, wire: Wire) -> dict[str, str]:
        colour, thickness = self.stroke(wire)
        is_lit = wire.key in self.spotlight.wires
        backward = is_lit and self.spotlight.backward
        look = {
            "pos": sheet.spline(wire.route, backward),
            "dir": "back" if backward else "forward",
            "color": colour,
            "penwidth": f"{thickness:.2f}",
            "style": "dashed" if self.is_dashed(wire) else "solid",
            "tooltip": self._hover(wire.key, "data" if wire.key in wire.ends else "weight"),
        }
        if wire.route.label and (label := self.label(wire)):
            look["label"] = sheet.lines(span(label, LABEL_SIZE, bold=is_lit))
            look["lp"] = sheet.position(wire.route.label)
        return look
