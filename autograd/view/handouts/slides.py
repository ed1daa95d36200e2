"""One step as a slide: the picture, and under it the equation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from autograd.view.canvas import palette
from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.paint import Spotlight
from autograd.view.canvas.scene import Box, Figure, Route, Scene, Text, box_around
from autograd.view.handouts.paper import Paper, Run, lines_of
from autograd.view.phrases import Captioned, Phrase, atoms
from autograd.view.text import clip, width
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard

_WIDTH, _HEIGHT = 960, 540
_ROOM = 912  # between the margins
_STAGE = Box(_WIDTH / 2, 217, _ROOM, 332)
_PANEL_TOP = 390
_SMALLEST_FIT, _CLOSE_UP, _LARGEST_FIT = 0.45, 0.7, 1.3


def slide(board: Storyboard, index: int) -> Drawing:
    """The state after step `index`."""
    draft = board.drafts[index]
    zoom, x, y = _view(board.scene, draft)
    paper = Paper((_WIDTH, _HEIGHT), zoom, (x - _STAGE.x / zoom, y - _STAGE.y / zoom))
    spotlight = Spotlight(set(draft.focus), set(draft.wires), draft.phase == "backward")
    painter = board.painter(index + 1, spotlight)
    painter.scene = _written_within(board.scene, y, _STAGE.height / 2 / zoom)
    painter.paint(paper.picture)

    paper.fill(Box(_STAGE.x, 22, _WIDTH, 44), palette.PAPER)
    paper.line(_row(24), [Run(clip(board.title, 56), bold=True)], 18, "left")
    place = f"{HEADINGS[draft.phase]}   {index + 1} / {len(board.drafts)}"
    paper.line(_row(24), [Run(place, muted=True)], 15, "right")
    paper.fill(Box(_STAGE.x, (_PANEL_TOP + _HEIGHT) / 2, _WIDTH, _HEIGHT - _PANEL_TOP), "#f5f6f8")
    formula = board.write(draft.formula or draft.premise)
    heading = [Run(draft.rule or HEADINGS[draft.phase], bold=True)]
    heading += [Run(f"    {formula}", muted=True)] * bool(formula)
    paper.line(_row(_PANEL_TOP + 20), heading, _fitting(heading, 17))
    bottom = _write_equation(paper, board, draft)
    remarks = "  ".join(filter(None, map(board.write, (draft.join, draft.note))))
    size = 15 if len(lines_of(remarks, 15, _ROOM)) <= (_HEIGHT - bottom) // 19 else 11
    for i, line in enumerate(lines_of(remarks, size, _ROOM)):
        paper.line(_row(bottom + 1.2 * size * (i + 0.5)), [Run(line)], size)
    return paper.drawing(board.detail)


def _row(y: float) -> Box:
    return Box(_STAGE.x, y, _ROOM, 10)


def _view(scene: Scene, draft: Draft) -> tuple[float, float, float]:
    """A zoom and a centre: the whole scene if it can be read that way, else the step's part."""

    def fit(box: Box) -> float:
        return min(_STAGE.width / box.width, _STAGE.height / box.height)

    whole = scene.bounds()
    boxes = {figure.key: figure.box for figure in scene.figures}
    involved = [boxes[key] for key in (*draft.focus, *draft.context) if key in boxes]
    if fit(whole) >= _SMALLEST_FIT or not involved:
        return min(fit(whole), _LARGEST_FIT), whole.x, whole.y
    part = box_around(involved)
    if fit(part) < _SMALLEST_FIT:
        part = involved[0]
    zoom = min(fit(part), _CLOSE_UP)

    def centre(axis: int) -> float:
        slack = max(whole[axis + 2] - _STAGE[axis + 2] / zoom, 0) / 2
        return max(whole[axis] - slack, min(part[axis], whole[axis] + slack))

    return zoom, centre(0), centre(1)


def _written_within(scene: Scene, y: float, reach: float) -> Scene:
    """The scene without the text that the heading and the panel would cover."""

    def rows(figure: Figure) -> Iterator[Sequence[Text]]:
        for level, row in figure.levels():
            yield row if abs(level - y) < reach else [Text("caption")]

    def routed(route: Route) -> Route:
        return (
            route if route.label and abs(route.label[1] - y) < reach else route._replace(label=None)
        )

    return scene._replace(
        figures=[figure._replace(rows=[*rows(figure)]) for figure in scene.figures],
        wires=[wire._replace(route=routed(wire.route)) for wire in scene.wires],
    )


def _fitting(runs: list[Run], largest: float) -> float:
    return min(largest, _ROOM / width("".join(run.text for run in runs), 0.98))


def _write_equation(paper: Paper, board: Storyboard, draft: Draft) -> float:
    """On one line if that leaves it large, else on more. Returns the y beneath it."""
    symbols, *sides = draft.sides(board.digits)
    first = [Run(board.write(symbols))]
    rest = [*_runs(board, tuple((" = ", side) for side in sides[:-1]))]
    if sides:
        rest += [Run(" = "), Run(f" {board.write(sides[-1])} ", bold=True, marked=True)]
    lines = [first + rest]
    if _fitting(first + rest, 27) < 18:
        lines = [first, rest] if rest else [[Run(t)] for t in lines_of(first[0].text, 18, _ROOM)]
    size = min(_fitting(line, 27 if len(lines) == 1 else 19) for line in lines)
    y = _PANEL_TOP + 38.0
    for line in lines:
        height = size * (1.8 if any(run.caption for run in line) else 1.3)
        paper.line(_row(y + height / 2), line, size)
        y += height
    return y + 6


def _runs(board: Storyboard, phrase: Phrase) -> Iterator[Run]:
    def caption(atom: Phrase) -> str:
        return atom.caption if isinstance(atom, Captioned) else ""

    for words, group in groupby(atoms(phrase), caption):
        yield Run(board.write(tuple(group)), caption=words)
