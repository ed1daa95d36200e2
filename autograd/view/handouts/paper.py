"""A page of a fixed size, with a scene on it and lines of text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from autograd.view.canvas import palette, sheet
from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.scene import Box, Detail, Point, Size
from autograd.view.canvas.sheet import cell, inches, span
from autograd.view.text import width


class Run(NamedTuple):
    """A stretch of text in one style, and a word to put under it."""

    text: str
    bold: bool = False
    muted: bool = False
    marked: bool = False
    caption: str = ""


class Paper:
    """Places are in points from the page's top left. A scene is drawn on `picture` in its own.

    Args:
        zoom: How large the scene is drawn.
        origin: The point of the scene that lies at the page's top left.
    """

    def __init__(self, size: Size, zoom: float = 0.5, origin: Point = (0, 0)) -> None:
        self._zoom, self._origin, self._count = zoom, origin, 0
        view = f"{size[0]},{size[1]},{zoom:.5f},'page'"
        self.picture = sheet.new_sheet(
            {**sheet.PINNED, "viewport": view, "pad": "0", "margin": "0"}
        )
        self._add(Box(size[0] / 2, size[1] / 2, *size), "page", color="transparent")

    def _add(self, box: Box, name: str = "", label: str = "", **look: str) -> None:
        x, y, wide, high = (length / self._zoom for length in box)
        self._count += 1
        self.picture.node(
            name or f"t{self._count}",
            label,
            shape="box",
            fixedsize="shape",
            margin="0",
            pos=sheet.position((self._origin[0] + x, self._origin[1] + y)),
            width=inches(wide),
            height=inches(high),
            **look,
        )

    def fill(self, box: Box, colour: str) -> None:
        """Cover a rectangle."""
        self._add(box, style="filled", fillcolor=colour, penwidth="0")

    def line(self, box: Box, runs: Sequence[Run], size: float, align: str = "center") -> None:
        """Write one line inside a box. One of several runs can only be centred."""
        points = min(round(size / self._zoom), 255)  # Graphviz takes whole sizes, up to this
        look = {} if align == "center" else {"align": align, "width": round(box.width / self._zoom)}
        cells, captions = [], []
        for run in runs:
            words = span(run.text, points, palette.MUTED if run.muted else palette.INK, run.bold)
            cells.append(cell(words, **look, **({"bgcolor": palette.MARKER} if run.marked else {})))
            captions.append(cell(span(run.caption, round(points / 2), palette.MUTED)))
        rows = ["".join(cells), "".join(captions)][: 1 + any(run.caption for run in runs)]
        self._add(box, label=f"<{sheet.table(rows, 0)}>", color="transparent")

    def drawing(self, detail: Detail) -> Drawing:
        """The finished page."""
        return Drawing(self.picture.source, detail)


def lines_of(text: str, size: float, room: float, is_prose: bool = True) -> list[str]:
    """The text, broken into lines that fit. In prose, a name stays beside its number."""
    length = max(int(len(text) * room / width(text or " ", 0.95 * size)), 1)
    glued = re.sub(" ([=←]) ", "\0\\1\0", text) if is_prose else text
    return [line.replace("\0", " ") for line in textwrap.wrap(glued, length)]
