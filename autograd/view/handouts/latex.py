"""A walkthrough as a LaTeX article: its picture, its steps, and the chain rule written out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby

from autograd.view.canvas import palette
from autograd.view.canvas.paint import Painter
from autograd.view.canvas.scene import LABEL_SIZE, STYLES, Figure, Point, Style, Wire
from autograd.view.graphs.snapshot import Node
from autograd.view.handouts.typesetting import maths, prose, text
from autograd.view.phrases import Phrase, joined, say, write
from autograd.view.walkthrough.chain_rule import chain_rule
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard

_MOST_STEPS = 1_000
_MOST_CHAINS = 12
_LARGEST_PICTURE = 3_500  # any larger, and a page would make its numbers too small to read


class Document:
    """An article that opens with a title, a picture and a preface."""

    def __init__(self, board: Storyboard, title: str, painter: Painter, preface: Phrase) -> None:
        self._digits = board.digits
        self._lines = [
            rf"\section*{{{text(title)}}}",
            *_picture(painter),
            prose(preface, self._digits),
        ]

    def section(self, heading: str, items: Iterable[tuple[Phrase, Phrase]]) -> None:
        """Numbered items: each an equation, and a remark under it. Either may be empty."""
        self._lines += ["", rf"\subsection*{{{text(heading)}}}"]
        for equation, remark in items:
            parts = [rf"$\displaystyle {maths(equation, self._digits)}$"] if equation else []
            if words := prose(remark, self._digits):
                parts.append(rf"{{\small {words}}}")
            self._lines.append(r"\step " + "\\newline\n  ".join(parts))

    def source(self) -> str:
        """The whole file."""
        template = (files(__package__) / "document.tex").read_text(encoding="utf-8")
        return template.replace("@body", "\n".join(self._lines))


def notes(board: Storyboard, chosen: Sequence[Node]) -> str:
    """Every step, and the chain rule for the `chosen` nodes, or else for the first few weights."""
    board.require_at_most(_MOST_STEPS, "LaTeX")
    document = Document(board, board.title, board.painter(board.worked), "")
    for phase, drafts in groupby(board.drafts, lambda draft: draft.phase):
        document.section(HEADINGS[phase], (_item(draft, board.digits) for draft in drafts))
    nodes = [n for n in chosen or board.script.weights if n is not board.passes.output]
    if chains := [(chain_rule(board, node), "") for node in nodes[:_MOST_CHAINS]]:
        document.section("The chain rule in full: a product along each path", chains)
    return document.source()


def _item(draft: Draft, digits: int) -> tuple[Phrase, Phrase]:
    remarks = [
        say("{}: {}.", draft.rule, draft.formula) if draft.formula else "",
        draft.join,
        draft.note,
    ]
    if draft.result is None:
        return "", joined(" ", [draft.symbols, draft.note])
    return joined(" = ", draft.sides(digits)), joined(" ", filter(write, remarks))


def _picture(painter: Painter) -> Iterator[str]:
    bounds = painter.scene.bounds()
    if max(bounds.width, bounds.height) > _LARGEST_PICTURE:
        return
    share = min(1, 1.2 * bounds.width / bounds.height, bounds.width / 700)  # of the line's width
    yield rf"\ifpicture\begin{{center}}\resizebox{{{share:.2f}\linewidth}}{{!}}{{\sffamily"
    yield r"\begin{tikzpicture}[x=1pt, y=-1pt, >=latex, every node/.style={inner sep=0}]"
    for wire in painter.scene.wires:
        yield from _wire(painter, wire)
    for figure in painter.scene.figures:
        yield from _figure(painter, figure)
    yield r"\end{tikzpicture}}\end{center}\fi"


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
