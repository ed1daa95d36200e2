"""A walkthrough as a LaTeX article: its picture, its steps, and the chain rule written out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import groupby

from autograd.view.canvas import palette
from autograd.view.canvas.paint import Painter
from autograd.view.canvas.scene import LABEL_SIZE, STYLES, Figure, Point, Style, Wire
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid
from autograd.view.handouts.printing import TOO_WIDE, matrix, printout
from autograd.view.handouts.sheet_text import SheetText
from autograd.view.handouts.typesetting import maths, prose, text
from autograd.view.phrases import BLANK, Phrase, joined, say, write
from autograd.view.walkthrough.chain_rule import chain_rule
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard, TooLargeError

_MOST_STEPS = 1_000
_MOST_CHAINS = 12
_UPRIGHT, _TURNED = (520, 560), (560, 520)  # the room for a picture
_WIDEST_MATRIX = 520  # as `Matrix` measures it, which is more than TeX needs


def notes(board: Storyboard, chosen: Sequence[Node]) -> str:
    """Every step, and the chain rule for the `chosen` nodes, or else for the first few weights."""
    board.require_at_most(_MOST_STEPS, "LaTeX")
    lines = [*_picture(board, board.worked)]
    for phase, drafts in groupby(board.drafts, lambda draft: draft.phase):
        lines += [_heading(HEADINGS[phase]), *(_step(board, draft) for draft in drafts)]
    nodes = [n for n in chosen or board.script.weights if n is not board.passes.output]
    if nodes and board.detail != "layer":  # there, the steps are the chain rule in full
        lines.append(_heading("The chain rule in full: a product along each path"))
        chains = (chain_rule(board, node) for node in nodes[:_MOST_CHAINS])
        lines += (_item(_equation(chain, board.digits)) for chain in chains)
    return _document(board.title, lines)


def worksheet(board: Storyboard, sheet: SheetText) -> str:
    """The givens and the questions, with blanks unless it is a key."""
    digits = board.digits
    lines = [] if sheet.is_key else [r"Name: \blank\blank\blank\par\medskip"]
    lines += [*_picture(board, board.worked if sheet.is_key else 0), prose(sheet.preface, digits)]
    if sheet.grids:
        lines += [r"\par\medskip", r"\quad ".join(_matrix(board, g, True) for g in sheet.grids)]
    for heading, tasks in sheet.sections:
        lines.append(_heading(heading))
        for task in tasks:
            where = f"where {_equation(task.where, digits)}" if task.where else ""
            if isinstance(task.answer, Grid):
                answer = _matrix(board, task.answer, True, not sheet.is_key)
                lines.append(_item(_equation(task.equation, digits), where, answer))
            else:
                equation = task.equation, " = ", task.answer if sheet.is_key else BLANK
                lines.append(_item(_equation(equation, digits), where))
    return _document(sheet.title, lines)


def _document(title: str, lines: Sequence[str]) -> str:
    body = [rf"\section*{{{text(title)}}}", *lines]
    template = (files(__package__) / "document.tex").read_text(encoding="utf-8")
    return template.replace("@body", "\n".join(body))


def _heading(words: str) -> str:
    return "\n" + rf"\subsection*{{{text(words)}}}"


def _item(*lines: str) -> str:
    return r"\step " + "\\newline\n  ".join(filter(None, lines))


def _equation(phrase: Phrase, digits: int) -> str:
    return rf"$\displaystyle {maths(phrase, digits)}$"


def _matrix(board: Storyboard, item: Grid | str, whole: bool = False, blank: bool = False) -> str:
    """A grid over its name and shape, or a sign. A line can break between two of them."""
    if isinstance(item, str):
        return _equation(item, board.digits)
    for most in [max(item.shape)] if whole else (6, 5, 4, 3):
        if matrix(board, item, most, blank).extent(10)[0] <= _WIDEST_MATRIX:
            break
    else:
        raise TooLargeError(TOO_WIDE)
    entries = r" \\ ".join(
        " & ".join(r"\cell" if blank else maths(entry, board.digits) for entry in row)
        for row in item.shown(most=most)
    )
    return rf"\grid{{{entries}}}{{{maths(item.heading, board.digits)}}}"


def _step(board: Storyboard, draft: Draft) -> str:
    digits = board.digits
    rule = say("{}: {}.", draft.rule, draft.formula) if draft.formula else ""
    words = [rule, draft.join, draft.note]
    equation = _equation(joined(" = ", draft.sides(digits)), digits)
    if draft.result is None and not draft.matrices:
        equation, words = "", [draft.symbols, draft.note]
    matrices = " ".join(_matrix(board, item) for item in draft.matrices)
    remarks = prose(joined(" ", filter(write, words)), digits)
    return _item(equation, matrices, remarks and rf"{{\small {remarks}}}")


def _picture(board: Storyboard, steps: int) -> Iterator[str]:
    """The picture after this many steps."""
    painter = board.painter(steps)
    rows, zoom, is_turned, caption = printout(board, _UPRIGHT, _TURNED)
    yield r"\ifpicture"
    for row in rows:
        yield rf"\rotatebox{{{90 * is_turned}}}{{\scalebox{{{zoom:.3f}}}{{\sffamily"
        yield r"\begin{tikzpicture}[x=1pt, y=-1pt, >=latex, every node/.style={inner sep=0}]"
        for wire in row.wires:
            yield from _wire(painter, wire)
        for figure in row.figures:
            yield from _figure(painter, figure)
        yield r"\end{tikzpicture}}}\par\medskip"
    yield rf"{{\small {text(caption)}}}\par\medskip\fi"


def _at(point: Point) -> str:
    return f"({point[0]:.1f},{point[1]:.1f})"


def _colour(colour: str) -> str:
    return "{{rgb,255:red,{};green,{};blue,{}}}".format(*bytes.fromhex(colour[1:]))


def _words(words: str, place: Point, style: Style, anchor: str = "base") -> str:
    font = rf"\fontsize{{{style.size}}}{{0}}\selectfont" + r"\bfseries" * style.bold
    colour = _colour(palette.MUTED if style.muted else palette.INK)
    at = _at((place[0], place[1] + 0.35 * style.size))
    return rf"\node[anchor={anchor}, text={colour}] at {at} {{{font}{{}}{text(words)}}};"


def _wire(painter: Painter, wire: Wire) -> Iterator[str]:
    tail, (start, *curve), head, label = wire.route
    colour, thickness = painter.stroke(wire)
    pieces = zip(*(map(_at, curve[i::3]) for i in range(3)))
    path = "".join(f" .. controls {a} and {b} .. {c}" for a, b, c in pieces)
    style = f"->, color={_colour(colour)}, line width={thickness:.1f}pt"
    style += ", dashed" * painter.is_dashed(wire)
    yield rf"\draw[{style}] {_at(tail)} -- {_at(start)}{path} -- {_at(head)};"
    if label and (words := painter.label(wire)):
        yield _words(words, label, Style(LABEL_SIZE))


def _figure(painter: Painter, figure: Figure) -> Iterator[str]:
    x, y, width, height = figure.box
    if figure.shape != "none":
        colour, thickness = painter.border(figure)
        style = f"draw={_colour(colour)}, fill={_colour(painter.fill(figure))}"
        style += f", line width={thickness}pt" + ", rounded corners=10pt" * (
            figure.shape == "rounded"
        )
        outline = f"{_at((x - width / 2, y - height / 2))} rectangle ++{_at((width, height))}"
        if figure.shape == "ellipse":
            outline = f"{_at((x, y))} ellipse ({width / 2:.1f}pt and {height / 2:.1f}pt)"
        yield rf"\path[{style}] {outline};"
    for level, row in figure.levels():
        sides = [(9 - width / 2, "base west"), (width / 2 - 9, "base east")]
        for piece, (offset, anchor) in zip(row, sides if len(row) == 2 else [(0.0, "base")]):
            if words := piece.read(painter.readings):
                yield _words(words, (x + offset, level), STYLES[piece.style], anchor)
