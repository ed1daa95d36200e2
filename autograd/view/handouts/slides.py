"""One step as a slide: the picture or the matrices, and under them the equation.

No number of the step is smaller than 14 pt: text wraps, and a large picture becomes a close-up.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from weakref import WeakKeyDictionary

from autograd.view.canvas import palette
from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.paint import Spotlight
from autograd.view.canvas.scene import SMALLEST_NUMBER, Box, Scene, Text, box_around
from autograd.view.canvas.wrapping import rows, stacked
from autograd.view.handouts.paper import Block, Column, Paper, Run, height_of, place
from autograd.view.handouts.printing import matrix
from autograd.view.phrases import Captioned, Phrase, atoms
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard

_WIDTH, _HEIGHT = 960, 540
_STAGE_TOP, _PANEL_TOP = 42, 414
_STAGE = Box(_WIDTH / 2, (_STAGE_TOP + _PANEL_TOP) / 2, 944, _PANEL_TOP - _STAGE_TOP - 4)
_TEXT = Column(24, 912, "center")
_SMALLEST = 14
_CLOSE_UP, _LARGEST_ZOOM = (_SMALLEST + 0.02) / SMALLEST_NUMBER, 1.3

_scenes: WeakKeyDictionary[Storyboard, Scene] = WeakKeyDictionary()


def slide(board: Storyboard, index: int) -> Drawing:
    """The state after step `index`."""
    draft, scene = board.drafts[index], _scene(board)
    panel = _panel(board, draft)
    panel_top = min(_PANEL_TOP, _HEIGHT - height_of(panel) - 10)
    whole = scene.bounds()
    zoom = _CLOSE_UP if board.detail == "layer" else max(_CLOSE_UP, _fit(whole))
    paper = Paper((_WIDTH, _HEIGHT), zoom)

    stage_bottom = panel_top
    if draft.matrices:
        matrices = _matrices(board, draft, panel_top - _STAGE_TOP, whole.height * zoom + 8)
        spare = panel_top - _STAGE_TOP - height_of(matrices)
        stage_bottom = _STAGE_TOP + (whole.height * zoom + 8) * (spare >= whole.height * zoom + 8)
        place(matrices, paper, (stage_bottom + panel_top - height_of(matrices)) / 2)
    stage = Box(_STAGE.x, (_STAGE_TOP + stage_bottom) / 2, _STAGE.width, stage_bottom - _STAGE_TOP)
    if stage.height:
        spotlight = Spotlight(set(draft.focus), set(draft.wires), draft.phase == "backward")
        painter = board.painter(index + 1, spotlight)
        painter.paint(paper.picture, _staged(scene, draft, Box(*(x / zoom for x in stage))))

    paper.fill(Box(_STAGE.x, _STAGE_TOP / 2, _WIDTH, _STAGE_TOP), palette.PAPER)
    titles = (
        Column(24, 650).text([Run(board.title, True)], size, True) for size in (18, 14, 10, 7)
    )
    title = next(lines for lines in titles if height_of(lines) <= _STAGE_TOP - 4)
    place(title, paper, (_STAGE_TOP + 2 - height_of(title)) / 2)
    step = Run(f"{HEADINGS[draft.phase]}   {index + 1} / {len(board.drafts)}", muted=True)
    paper.line(Box(_STAGE.x, 22, _TEXT.room, 10), [step], _SMALLEST, "right")
    paper.fill(Box(_STAGE.x, (panel_top + _HEIGHT) / 2, _WIDTH, _HEIGHT - panel_top), "#f5f6f8")
    place(panel, paper, panel_top + min(12, (_HEIGHT - panel_top - height_of(panel)) / 2))
    return paper.drawing(board.detail)


def _fit(box: Box) -> float:
    return min(_STAGE.width / box.width, _STAGE.height / box.height, _LARGEST_ZOOM)


def _scene(board: Storyboard) -> Scene:
    """The picture, in rows if that makes all of it fit."""
    if board not in _scenes:
        scene = board.printed_scene
        room = _STAGE.width / _CLOSE_UP
        if board.detail == "op" and scene.bounds().width < 5 * room:
            wrapped = stacked(rows(scene, room))
            scene = wrapped if _fit(wrapped.bounds()) >= _CLOSE_UP else scene
        _scenes[board] = scene
    return _scenes[board]


def _staged(scene: Scene, draft: Draft, stage: Box) -> Scene:
    """What the stage shows of the scene, moved there: all of it, or the part around the step."""
    whole, boxes = scene.bounds(), {figure.key: figure.box for figure in scene.figures}
    involved = [boxes[key] for key in (*draft.focus, *draft.context) if key in boxes]
    labels = (wire.route.label for wire in scene.wires if wire.key in draft.wires)
    involved[1:1] = [Box(*label, 90, 22) for label in labels if label]
    part = involved[0] if involved else whole
    for box in involved:  # the most important come first
        wider = box_around([part, box])
        part = wider if wider.width <= stage.width and wider.height <= stage.height else part

    def centre(axis: int) -> float:
        slack = max(whole[axis + 2] - stage[axis + 2], 0) / 2
        return max(whole[axis] - slack, min(part[axis], whole[axis] + slack))

    # Half a number would be misread, so text that the stage does not hold is left out.
    view = Box(centre(0), centre(1), stage.width + 1, stage.height + 1)
    figures = [
        f if view.holds(f.box) else f._replace(rows=[[Text("caption")]]) for f in scene.figures
    ]
    wires = [
        wire
        if wire.route.label and view.holds(Box(*wire.route.label, 80, 18))
        else wire._replace(route=wire.route._replace(label=None))
        for wire in scene.wires
        if view.meets(box_around(Box(*point, 0, 0) for point in wire.route.curve[::3]))
    ]
    needed = {end for wire in wires for end in wire.ends}
    figures = [figure for figure in figures if figure.key in needed or view.meets(figure.box)]
    return Scene(figures, wires, scene.crowded).moved(stage.x - view.x, stage.y - view.y)


def _matrices(board: Storyboard, draft: Draft, room: float, strip: float) -> Sequence[Block]:
    """The matrices as whole and as large as they fit, with room above for the picture if it can."""
    blocks: list[Block] = []
    for most, spared in product((6, 5, 4, 3), (strip, 0)):
        matrices = [matrix(board, item, most) for item in draft.matrices]
        options = [
            *filter(None, (_TEXT.matrices(matrices, size) for size in (22, 19, 16, _SMALLEST)))
        ]
        if fitting := [option for option in options if height_of(option) <= room - spared]:
            return min(fitting, key=len)  # the largest of those with the fewest rows
        blocks = options[-1] if options else blocks
    return blocks


def _panel(board: Storyboard, draft: Draft) -> list[Block]:
    """The rule, the equation on one line if that leaves it large, and the remarks."""
    formula = board.write(draft.formula)
    heading = [Run(draft.rule or HEADINGS[draft.phase], bold=True)]
    heading += [Run(f"    {formula}", muted=True)] * bool(formula)
    symbols, *sides = draft.sides(board.digits)
    first = [Run(board.write(symbols))]
    rest = [*_runs(board, tuple((" = ", side) for side in sides[:-1]))]
    if sides:
        rest += [Run(" = "), Run(f" {board.write(sides[-1])} ", bold=True, marked=True)]
    lines = (_TEXT.text(first + rest, size) for size in range(26, 17, -2))
    equation = next((line for line in lines if len(line) == 1), None)
    equation = equation or _TEXT.text(first, 17) + _TEXT.text(rest, 17)
    remarks = "  ".join(filter(None, map(board.write, (draft.join, draft.note))))
    return [
        *_TEXT.text(heading, 16),
        Block(4),
        *equation,
        Block(2),
        *_TEXT.text([Run(remarks)], _SMALLEST, is_prose=True),
    ]


def _runs(board: Storyboard, phrase: Phrase) -> Iterator[Run]:
    def caption(atom: Phrase) -> str:
        return atom.caption if isinstance(atom, Captioned) else ""

    for words, group in groupby(atoms(phrase), caption):
        yield Run(board.write(tuple(group)), caption=words)
