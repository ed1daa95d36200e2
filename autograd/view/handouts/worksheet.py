"""A walkthrough as questions with blanks, or as their key."""

from __future__ import annotations

import csv
import html
import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from autograd.view.canvas.drawing import save
from autograd.view.grids import Grid
from autograd.view.handouts import files, latex
from autograd.view.handouts.sheet_pages import sheet_pages
from autograd.view.handouts.sheet_text import SheetText, Task
from autograd.view.phrases import BLANK, Numeral, Variable, joined, pieces, say
from autograd.view.text import count
from autograd.view.walkthrough.questions import REST, Question
from autograd.view.walkthrough.steps import HEADINGS
from autograd.view.walkthrough.storyboard import Storyboard

_MOST_STEPS = 1_000
# What a sheet explains, if its formulas match the pattern.
_LEGEND = {
    r"\+=": "For +=, give what is added.",
    rf"\b{REST}\b": "A rest is what the other samples add.",
    r"\blog\(": "log is the natural logarithm.",
    r"\bsign\(": "sign(0) is 0.",
    r"\[[^]]*[<>≤≥≠=]": "A condition in [ ] is 1 where it holds, and 0 elsewhere.",
    "⊙": "⊙ multiplies entry by entry.",
    r"\bsum\(": "sum adds all entries.",
    r"\browsum\(": "rowsum adds the entries of each row.",
    r"\bcolsum\(": "colsum adds the entries of each column.",
}


class Worksheet:
    """Questions with blanks, or their key. Print it, `save` it, or show it in a notebook."""

    def __init__(self, board: Storyboard, answers: bool, number: int | None = None) -> None:
        board.require_at_most(_MOST_STEPS, "a worksheet")
        # The key must follow from the givens as they are printed, so they are rounded first.
        self._board = board = board.rounded()
        if not board.questions:
            raise ValueError("this walkthrough works nothing out, so it has no worksheet")
        title = board.title + ("" if number is None else f", sheet {number}")
        scalars = [fact for fact in board.facts if not isinstance(fact.value, Grid)]
        givens = joined(", ", (say("{} = {}", *fact) for fact in scalars))
        digits = count(board.digits, "significant digit")
        tasks = (_task(n, question, answers) for n, question in enumerate(board.questions, 1))
        self._text = SheetText(
            title + ": answers" * answers,
            number,
            answers,
            (
                say("Given {}. ", givens) if scalars else "",
                f"Give each answer to {digits}, and keep more as you work.",
                *(f" {sentence}" for sentence in _legend(board.questions)),
            ),
            [fact.value for fact in board.facts if isinstance(fact.value, Grid)],
            [(HEADINGS[phase], [*group]) for phase, group in groupby(tasks, lambda t: t.phase)],
        )

    def to_bytes(self, file_format: str) -> bytes:
        """The content of a file in the format "pdf", "tex", "txt" or "csv"."""
        match file_format:
            case "pdf":
                return files.pdf(sheet_pages(self._board, self._text))
            case "tex":
                return latex.worksheet(self._board, self._text).encode()
            case "txt":
                return f"{self}\n".encode()
            case "csv":
                table = io.StringIO()
                csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(self._rows())
                return table.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8
        raise ValueError(f"a worksheet saves as .pdf, .tex, .txt or .csv, not as {file_format!r}")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as `.pdf`, `.tex`, `.txt` or `.csv`, and return the path."""
        return save(path, self.to_bytes)

    def _rows(self) -> Iterator[list[object]]:
        """A row for each number that is asked for."""
        yield ["number", "phase", "question", "row", "column", "answer"]
        for task in (task for _, tasks in self._text.sections for task in tasks):
            # A question always holds " = ", so a spreadsheet takes no label for a date or number.
            question = [task.number, task.phase, _as_text(self._board.write(task.symbols))]
            if isinstance(task.answer, Grid):
                for i, row in enumerate(task.answer.cells, 1):
                    for j, entry in enumerate(row, 1):
                        yield [*question, i, j, self._cell(Numeral(entry))]
            else:
                yield [*question, "", "", self._cell(task.answer)]

    def _cell(self, answer: Numeral) -> float | str:
        if not self._text.is_key:
            return ""
        number = float(self._board.write(answer).strip("()").replace("−", "-"))
        return number if math.isfinite(number) else _as_text(str(number))

    def __str__(self) -> str:
        text, write, digits = self._text, self._board.write, self._board.digits
        lines = [text.title, write(text.preface)]
        for grid in text.grids:
            lines += [
                f"  {write(grid.heading)} =",
                *(f"      {r}" for r in grid.text(digits, True)),
            ]
        for heading, tasks in text.sections:
            lines += ["", heading]
            for task in tasks:
                is_grid = isinstance(task.answer, Grid)
                answer = "" if is_grid else (" = ", task.answer if text.is_key else BLANK)
                where = say(",  where {}", task.where) if task.where else ""
                lines.append(f"  {task.number}.  {write((task.equation, answer, where))}")
                if isinstance(task.answer, Grid):
                    lines += (f"      {r}" for r in task.answer.text(digits, True, not text.is_key))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Worksheet of {self._text.title}: save() it as .pdf, .tex, .txt or .csv>"

    def _repr_html_(self) -> str:
        try:
            return files.images(sheet_pages(self._board, self._text))
        except ImportError:
            return f"<pre>{html.escape(str(self))}</pre>"


def _legend(questions: Sequence[Question]) -> list[str]:
    """A sentence on each piece of notation that the questions use, and a student may not know."""
    formulas = [(q.sign, q.formula) for q in questions]
    formulas += [
        ("", x.definition) for q in questions for x in pieces(q.formula) if isinstance(x, Variable)
    ]
    # Users' labels are left out: they are Names, and may hold any of these signs.
    parts = (x.name if isinstance(x, Variable) else x for x in pieces(tuple(formulas)))
    words = "".join(part if isinstance(part, str) else "x" for part in parts)
    return [sentence for pattern, sentence in _LEGEND.items() if re.search(pattern, words)]


def _task(number: int, question: Question, is_key: bool) -> Task:
    working = question.working if is_key else ""
    return Task(number, question.phase, question.symbols, working, question.where, question.answer)


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
