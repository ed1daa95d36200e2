"""A page of a fixed size, and the blocks that fill it: lines of text, matrices and pictures.

Text is wrapped and never shrunk, so a size that is asked for is the size that is printed.
"""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from autograd.view.canvas import palette, sheet
from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.scene import Box, Detail, Size
from autograd.view.canvas.sheet import cell, inches, span
from autograd.view.text import width

# An equation breaks before a sign. In prose, a name stays beside its number.
_EQUATION_BREAK = re.compile(r"(?<![=←×+−÷ ]) +(?! )")
_PROSE_BREAK = re.compile(r"(?<![=← ]) +(?![=← ])")
_LEADING, _CAPTION = 1.3, 0.55  # as shares of the size of the type


class Run(NamedTuple):
    """A stretch of text in one style, and a word to put under it."""

    text: str
    bold: bool = False
    muted: bool = False
    marked: bool = False
    caption: str = ""


class Matrix(NamedTuple):
    """A heading over rows of cells, each with its text and colour. A sign has no rows."""

    heading: str
    rows: Sequence[Sequence[tuple[str, str]]] = ()

    def widths(self, size: float) -> list[float]:
        """The width of each column. An empty cell has room for handwriting."""
        columns = zip(*self.rows)
        return [max(width(text or "0" * 8, size) for text, _ in c) + 0.7 * size for c in columns]

    def extent(self, size: float) -> Size:
        """The room that it takes, with a margin."""
        wide = max(sum(self.widths(size)), width(self.heading, 1.1 * size))
        return wide + 0.7 * size, self.pitch(size) * len(self.rows) + 2 * size

    def pitch(self, size: float) -> float:
        """The height of a row."""
        return size * (1.5 if all(text for row in self.rows for text, _ in row) else 2.1)


class Paper:
    """Places are in points from the page's top left. A scene is drawn on `picture` at a `zoom`."""

    def __init__(self, size: Size, zoom: float) -> None:
        self.zoom = zoom
        view = f"{size[0]},{size[1]},{zoom:.5f},'page'"
        settings = {**sheet.PINNED, "viewport": view, "pad": "0", "margin": "0"}
        self.picture = sheet.new_sheet(settings)
        self._add(Box(size[0] / 2, size[1] / 2, *size), name="page")

    def _add(self, box: Box, label: str = "", name: str = "", **look: str) -> None:
        x, y, wide, high = (length / self.zoom for length in box)
        self.picture.node(
            name or f"t{len(self.picture.body)}",
            label and f"<{label}>",
            shape="box",
            fixedsize="shape",
            margin="0",
            color="transparent",
            pos=sheet.position((x, y)),
            width=inches(wide),
            height=inches(high),
            **look,
        )

    def _span(self, run: Run, size: float) -> str:
        points = math.ceil(size / self.zoom)  # Graphviz takes whole sizes
        return span(run.text, points, palette.MUTED if run.muted else palette.INK, run.bold)

    def fill(self, box: Box, colour: str) -> None:
        """Cover a rectangle."""
        self._add(box, style="filled", fillcolor=colour, penwidth="0")

    def line(self, box: Box, runs: Sequence[Run], size: float, align: str = "center") -> None:
        """Write one line inside a box. Only a centred one can have marks and captions."""
        if align == "center":
            marks = ({"bgcolor": palette.MARKER} if run.marked else {} for run in runs)
            rows = ["".join(cell(self._span(run, size), **m) for run, m in zip(runs, marks))]
            if any(run.caption for run in runs):
                captions = (Run(run.caption, muted=True) for run in runs)
                rows.append("".join(cell(self._span(run, _CAPTION * size)) for run in captions))
        else:
            words = "".join(self._span(run, size) for run in runs)
            rows = [cell(words, align=align, width=round(box.width / self.zoom))]
        self._add(box, sheet.table(rows, 0))

    def matrix(self, x: float, y: float, matrix: Matrix, size: float) -> None:
        """Set a matrix with the middle of its cells here, and its heading above them."""
        high = matrix.pitch(size) * len(matrix.rows)
        above = high / 2 + 0.85 * size if matrix.rows else 0
        self.line(Box(x, y - above, 1, 1), [Run(matrix.heading, bold=True)], size)
        look = {"height": round(matrix.pitch(size) / self.zoom), "border": 1, "color": palette.RULE}
        widths = [round(wide / self.zoom) for wide in matrix.widths(size)]
        rows = [
            "".join(
                cell(self._span(Run(text), size), bgcolor=colour, width=wide, **look)
                for (text, colour), wide in zip(row, widths)
            )
            for row in matrix.rows
        ]
        if rows:
            self._add(Box(x, y, 1, 1), sheet.table(rows, 0), **{"class": "matrix"})

    def drawing(self, detail: Detail) -> Drawing:
        """The finished page."""
        return Drawing(self.picture.source, detail)


class Block(NamedTuple):
    """A band across a page: its height, and what draws it, given the paper and its top."""

    height: float
    draw: Callable[[Paper, float], None] = lambda paper, top: None


def height_of(blocks: Sequence[Block]) -> float:
    """The height of blocks that stand under one another."""
    return sum(block.height for block in blocks)


def place(blocks: Sequence[Block], paper: Paper, top: float) -> None:
    """Draw blocks under one another."""
    for block in blocks:
        block.draw(paper, top)
        top += block.height


class Column(NamedTuple):
    """The stretch between two margins, which makes blocks that fit it."""

    left: float
    room: float
    align: str = "left"

    def text(self, runs: Sequence[Run], size: float, is_prose: bool = False) -> list[Block]:
        """A block for each line."""

        def block(line: list[Run]) -> Block:
            high = size * (_LEADING + _CAPTION * any(run.caption for run in line))

            def draw(paper: Paper, top: float) -> None:
                box = Box(self.left + self.room / 2, top + high / 2, self.room, high)
                paper.line(box, line, size, self.align)

            return Block(high, draw)

        return [*map(block, _lines(runs, self.room / size, is_prose))]

    def matrices(self, matrices: Sequence[Matrix], size: float) -> list[Block] | None:
        """A block for each row of matrices; None if one of them is too wide."""
        rows: list[list[Matrix]] = [[]]
        for matrix in matrices:
            if matrix.extent(size)[0] > self.room:
                return None
            if sum(each.extent(size)[0] for each in (*rows[-1], matrix)) > self.room:
                sign = [rows[-1].pop()] if not rows[-1][-1].rows else []  # it goes with its matrix
                rows.append(sign)
            rows[-1].append(matrix)

        def draw(row: list[Matrix], high: float, paper: Paper, top: float) -> None:
            widths = [matrix.extent(size)[0] for matrix in row]
            left = self.left + (self.room - sum(widths)) / 2 * (self.align == "center")
            for matrix, wide, right in zip(row, widths, accumulate(widths)):
                paper.matrix(left + right - wide / 2, top + high / 2 + 0.6 * size, matrix, size)

        heights = [max((matrix.extent(size)[1] for matrix in row), default=0) for row in rows]
        return [Block(high, partial(draw, row, high)) for row, high in zip(rows, heights)]


def _lines(runs: Sequence[Run], ems: float, is_prose: bool) -> Iterator[list[Run]]:
    """The runs, in lines at most this many ems wide. A word that fills a line is cut."""
    text = "".join(run.text for run in runs)
    reach = [0.0, *accumulate(width(c, 1.06 if r.bold else 1.0) for r in runs for c in r.text)]
    breaks = [m.end() for m in (_PROSE_BREAK if is_prose else _EQUATION_BREAK).finditer(text)]
    starts = [0, *accumulate(len(run.text) for run in runs)]
    start = 0
    while start < len(text):
        end = max(bisect_right(reach, reach[start] + ems) - 1, start + 1)
        if end < len(text):
            end = max((at for at in breaks if start < at <= end), default=end)
        parts = (
            run._replace(text=run.text[max(start - at, 0) : max(end - at, 0)])
            for run, at in zip(runs, starts)
        )
        yield [part for part in parts if part.text]
        start = end
