"""What the handouts share: a walkthrough's picture and matrices, at sizes that can be read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from autograd.view.canvas import palette
from autograd.view.canvas.scene import STYLES, Scene, Size
from autograd.view.canvas.wrapping import HOW_TO_READ, rows
from autograd.view.grids import Grid
from autograd.view.handouts.paper import Matrix
from autograd.view.phrases import Numeral
from autograd.view.walkthrough.storyboard import Storyboard

SMALLEST_PRINT = 7.1  # points, with a little to spare for TeX's, which are smaller
_SMALLEST_ZOOM = SMALLEST_PRINT / min(style.size for style in STYLES.values())
_LARGEST_ZOOM = 0.7
_MOST_PAGES = 3
TOO_WIDE = "a matrix is too wide for the page: ask for fewer digits"
_TOO_LARGE = "The picture is left out, since it is too large to read on paper."


class Printout(NamedTuple):
    """A picture in rows, each with its top left at (0, 0), and a caption for them."""

    rows: Sequence[Scene]
    zoom: float
    is_turned: bool = False
    caption: str = ""


def printout(board: Storyboard, upright: Size, turned: Size) -> Printout:
    """The picture for an upright or a turned page, given the room on each."""
    scene = board.printed_scene
    # A network is hard to follow in rows, so its page is turned first.
    turns_first = board.detail == "neuron" and scene.bounds().width * _SMALLEST_ZOOM > upright[0]
    rooms = [turned, upright] if turns_first else [upright, turned]
    # At layer level the picture has no numbers, so it is not worth turning a page for.
    for room in [upright] if board.detail == "layer" else rooms:
        parts = rows(scene, room[0] / _SMALLEST_ZOOM)
        boxes = [part.bounds() for part in parts]
        zoom = min(_LARGEST_ZOOM, *(min(room[0] / b.width, room[1] / b.height) for b in boxes))
        height = sum(box.height for box in boxes)
        zoom = min(zoom, max(room[1] / 2 / height, _SMALLEST_ZOOM))  # to leave room for the text
        if zoom >= _SMALLEST_ZOOM and zoom * height <= _MOST_PAGES * room[1]:
            parts = [p.moved(b.width / 2 - b.x, b.height / 2 - b.y) for p, b in zip(parts, boxes)]
            return Printout(parts, zoom, room is turned, HOW_TO_READ * (len(parts) > 1))
    return Printout([], _SMALLEST_ZOOM, caption=_TOO_LARGE)


def matrix(
    board: Storyboard, item: Grid | str, most: int | None = None, is_blank: bool = False
) -> Matrix:
    """A sign, or a grid with its numbers written out: all, or `most` of its rows and columns."""
    if isinstance(item, str):
        return Matrix(item)

    def written(entry: Numeral | str) -> tuple[str, str]:
        if is_blank:
            return "", palette.PAPER
        tint = entry.quantity.value if item.is_gradient and isinstance(entry, Numeral) else None
        return board.write(entry), board.scale.fill(tint)

    shown = item.shown(whole=True) if most is None else item.shown(most=most)
    return Matrix(board.write(item.heading), [[*map(written, row)] for row in shown])
