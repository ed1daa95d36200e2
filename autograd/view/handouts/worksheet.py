"""A walkthrough as questions with blanks, or as their key."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from autograd.view.canvas.drawing import Drawing, save
from autograd.view.canvas.scene import Box
from autograd.view.graphs.notation import by_name
from autograd.view.handouts import files, latex
from autograd.view.handouts.paper import Paper, Run, lines_of
from autograd.view.phrases import BLANK, Numeral, Phrase, Slope, joined, say
from autograd.view.text import clip, count
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard

_MOST_STEPS = 1_000
_WIDTH, _HEIGHT = 595, 842  # A4, with margins that let it print on US letter too
_ROOM, _TOP, _BOTTOM = 505, 56, 772
_TALLEST_PICTURE = 330
_SIZE = 11


class Worksheet:
    """Questions with blanks, or their key. `save` it as `.pdf`, `.tex` or `.txt`, or print it."""

    def __init__(self, board: Storyboard, answers: bool, number: int | None = None) -> None:
        board.require_at_most(_MOST_STEPS, "a worksheet")
        self._board, self._answers = board, answers
        self._title = board.title + (": answers" if answers else "")
        self._title += "" if number is None else f", sheet {number}"
        self._steps_shown = board.worked if answers else 0
        self._preface = say(
            "Given {}. Work out each line, to {}.",
            joined(", ", self._givens()),
            count(board.digits, "significant digit"),
        )
        self._sections = [
            (heading, [question for _, question in group])
            for heading, group in groupby(self._questions(), lambda pair: pair[0])
        ]

    def _givens(self) -> Iterator[Phrase]:
        for node in self._board.givens:
            yield say("{} = {}", by_name(node), Numeral(node.quantity))
        for draft in self._board.drafts:
            if draft.origin == "start":
                yield say("{} = {}", self._slope(draft), Numeral(self._board.passes.seed))

    def _slope(self, draft: Draft) -> Phrase:
        passes = self._board.passes
        if passes.source:
            return Slope(by_name(draft.node), by_name(passes.source), "d")
        return by_name(draft.parent or draft.node), ".grad"

    def _questions(self) -> Iterator[tuple[str, Phrase]]:
        board = self._board
        last = {draft.focus[0]: draft for draft in board.drafts[: board.worked]}
        for draft in (each for main in board.drafts for each in (main, *main.likewise)):
            is_given = draft.origin == "start" or (
                draft.node in board.givens and draft.phase == "forward"
            )
            if is_given or draft.result is None:
                continue
            symbols, *working, result = draft.sides(board.digits)
            if not self._answers:
                working, result = [2 * BLANK] * bool(draft.working), BLANK
            premise = say(",  where {}", draft.premise) if draft.premise else ""
            yield HEADINGS[draft.phase], (joined(" = ", [symbols, *working, result]), premise)
            # Where paths join, the last of them is followed by their sum.
            is_last = board.detail == "op" and draft.parent and last[draft.focus[0]] is draft
            if is_last and draft.total and board.write(draft.join):
                total = Numeral(draft.total) if self._answers else BLANK
                yield HEADINGS[draft.phase], say("{} = {}", self._slope(draft), total)

    def to_bytes(self, file_format: str) -> bytes:
        """The content of a file in the format "pdf", "tex" or "txt"."""
        match file_format:
            case "pdf":
                return files.pdf(self._pages())
            case "tex":
                painter = self._board.painter(self._steps_shown)
                document = latex.Document(self._board, self._title, painter, self._preface)
                for heading, questions in self._sections:
                    document.section(heading, [(question, "") for question in questions])
                return document.source().encode()
            case "txt":
                return f"{self}\n".encode()
        raise ValueError(f"a worksheet saves as .pdf, .tex or .txt, not as {file_format!r}")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as `.pdf`, `.tex` or `.txt`, and return the path."""
        return save(path, self.to_bytes)

    def _lines(self) -> Iterator[tuple[str, bool]]:
        """Each heading and each numbered question, and whether it is a heading."""
        number = 0
        for heading, questions in self._sections:
            yield heading, True
            for question in questions:
                number += 1
                yield f"{number}.  {self._board.write(question)}", False

    def __str__(self) -> str:
        lines = (f"\n{text}" if is_heading else f"  {text}" for text, is_heading in self._lines())
        return "\n".join([self._title, self._board.write(self._preface), *lines])

    def __repr__(self) -> str:
        return f"<Worksheet of {self._title}: save() it as .pdf, .tex or .txt>"

    def _pages(self) -> Iterator[Drawing]:
        def write(y: float, text: str, size: float = _SIZE, bold: bool = False) -> None:
            paper.line(Box(_WIDTH / 2, y, _ROOM, 10), [Run(text, bold)], size, "left")

        preface = lines_of(self._board.write(self._preface), _SIZE, _ROOM)
        bounds = self._board.scene.bounds()
        zoom = max(min(_ROOM / bounds.width, _TALLEST_PICTURE / bounds.height, 0.7), 0.07)
        y = _TOP + 48.0
        origin = bounds.x - _WIDTH / 2 / zoom, bounds.y - bounds.height / 2 - y / zoom
        paper = Paper((_WIDTH, _HEIGHT), zoom, origin)
        write(_TOP, clip(self._title, 54), 16, bold=True)
        if not self._answers:
            write(_TOP + 26, f"Name: {BLANK * 3}")
        if zoom > 0.15:  # else nobody could read it
            self._board.painter(self._steps_shown).paint(paper.picture)
            y += bounds.height * zoom + 8
        blocks = [([line], 15, False) for line in preface]
        for text, is_heading in self._lines():
            gap = 30 if is_heading else 19 if self._answers else 27
            blocks.append((lines_of(text, _SIZE, _ROOM, is_prose=False), gap, is_heading))
        for lines, gap, is_heading in blocks:
            if y + gap * (len(lines) + 2 * is_heading) > _BOTTOM:
                yield paper.drawing(self._board.detail)
                paper, y = Paper((_WIDTH, _HEIGHT)), _TOP - gap
            for i, line in enumerate(lines):
                y += gap
                write(y, " " * 8 * bool(i) + line, 13 if is_heading else _SIZE, is_heading)
        yield paper.drawing(self._board.detail)
