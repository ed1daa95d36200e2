"""A worksheet on numbered pages of A4."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.scene import Box, Scene, Size
from autograd.view.grids import Grid
from autograd.view.handouts.paper import Block, Column, Paper, Run, height_of, place
from autograd.view.handouts.printing import SMALLEST_PRINT, TOO_WIDE, matrix, printout
from autograd.view.handouts.sheet_text import SheetText, Task
from autograd.view.phrases import BLANK
from autograd.view.text import width
from autograd.view.walkthrough.storyboard import Storyboard, TooLargeError

_UPRIGHT, _TURNED = (595, 842), (842, 595)
_SIDE, _TOP, _BOTTOM = 38, 44, 76  # margins that let it print on US letter too
_TEXT = Column(_SIDE, _UPRIGHT[0] - 2 * _SIDE)
_INDENT = 28
_SIZE = 11


def sheet_pages(board: Storyboard, text: SheetText) -> Iterator[Drawing]:
    """The title, the picture, the givens and the questions. A question stays on one page."""
    top = _TEXT.text([Run(text.title, bold=True)], 16, is_prose=True)
    top += [] if text.is_key else [Block(10), *_TEXT.text([Run(f"Name: {BLANK * 3}")], _SIZE)]
    rooms = [
        (w - 2 * _SIDE, h - _TOP - _BOTTOM - height_of(top) - 30) for w, h in (_UPRIGHT, _TURNED)
    ]
    picture = printout(board, *rooms)
    painter = board.painter(board.worked if text.is_key else 0)

    def paint(row: Scene, paper: Paper, y: float) -> None:
        painter.paint(paper.picture, row.moved(_SIDE / paper.zoom, (y + 14) / paper.zoom))

    groups = [top]
    groups += [
        [Block(r.bounds().height * picture.zoom + 14, partial(paint, r))] for r in picture.rows
    ]
    turned = len(groups) if picture.is_turned else 0  # how many groups need a turned page
    groups.append([Block(6), *_TEXT.text([Run(picture.caption, muted=True)], 9), Block(8)])
    groups += [[line] for line in _TEXT.text([Run(board.write(text.preface))], _SIZE, True)]
    groups += [[Block(6), row] for row in _matrices(board, text.grids, _TEXT)]
    for heading, tasks in text.sections:
        first, *rest = (_task(board, task, text.is_key) for task in tasks)
        groups += [[Block(14), *_TEXT.text([Run(heading, bold=True)], 13), *first], *rest]

    pages: list[tuple[Size, list[Block]]] = []
    for i, group in enumerate(groups):
        if not pages or height_of(pages[-1][1] + group) > pages[-1][0][1] - _TOP - _BOTTOM:
            pages.append((_TURNED if i < turned else _UPRIGHT, []))
        pages[-1][1].extend(group)
    for n, (size, blocks) in enumerate(pages, 1):
        paper = Paper(size, picture.zoom)
        place(blocks, paper, _TOP)
        # Sheets get shuffled, so a later page says which one it belongs to.
        which = "Page" if text.number is None else f"Sheet {text.number}, page"
        footer = [Run(f"{which} {n} of {len(pages)}", muted=True)]
        paper.line(Box(size[0] / 2, size[1] - _BOTTOM + 12, 1, 1), footer, 9)
        yield paper.drawing(board.detail)


def _matrices(
    board: Storyboard, grids: Sequence[Grid], column: Column, is_blank: bool = False
) -> list[Block]:
    matrices = [matrix(board, grid, is_blank=is_blank) for grid in grids]
    for size in 10, 9, 8, SMALLEST_PRINT:
        if (blocks := column.matrices(matrices, size)) is not None:
            return blocks
    raise TooLargeError(TOO_WIDE)


def _task(board: Storyboard, task: Task, is_key: bool) -> list[Block]:
    """The question on the left, and beside its last line the answer or the blank."""
    whole = Column(_TEXT.left + _INDENT, _TEXT.room - _INDENT)
    answer = f"= {board.write(task.answer) if is_key else BLANK}"
    room = 0 if isinstance(task.answer, Grid) else max(width(answer, 1.1 * _SIZE), 110)
    lines = whole._replace(room=whole.room - room).text([Run(board.write(task.equation))], _SIZE)
    [number] = _TEXT.text([Run(f"{task.number}.")], _SIZE)
    lines.insert(0, number._replace(height=0))
    if room:
        [end] = Column(whole.left + whole.room - room, room).text([Run(answer, is_key)], _SIZE)
        lines.append(Block(0, lambda paper, top: end.draw(paper, top - end.height)))
    if task.where:
        lines += whole.text([Run(f"where {board.write(task.where)}", muted=True)], _SIZE - 1)
    if isinstance(task.answer, Grid):
        lines += _matrices(board, [task.answer], whole, is_blank=not is_key)
    return [Block(5 if is_key else 15), *lines]
