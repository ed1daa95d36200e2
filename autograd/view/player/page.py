"""The player as one file: its HTML, CSS and JavaScript, with a walkthrough's data inside."""

from __future__ import annotations

import base64
import html
import json
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.resources import files
from itertools import product
from string import Template
from typing import Any

from autograd.core.edges import collector_paused
from autograd.view.canvas.scene import CUT, STYLES, Figure, Slot, Text, Wire
from autograd.view.grids import Grid
from autograd.view.phrases import (
    Captioned,
    Choice,
    Name,
    Numeral,
    Phrase,
    Slope,
    Variable,
    When,
    joined,
    pieces,
)
from autograd.view.player.live import NotLiveError, frozen_choices, json_number, program
from autograd.view.quantities import ZERO, Quantity
from autograd.view.walkthrough.passes import MOST_LIVE_EDGES
from autograd.view.walkthrough.steps import HEADINGS, Draft
from autograd.view.walkthrough.storyboard import Storyboard, TooLargeError
from autograd.view.walkthrough.variants import UNFAIR

_MOST_ARGUMENTS_IN_A_QUIZ = 33
_LONGEST_PLAIN_DATA = 1_000_000
_SCRIPTS = "arithmetic numbers graph camera panels matrices quiz bench notebook player"
_PHRASES = "symbols", "working", "result", "formula", "join", "note", "origin"

Json = dict[str, object]


@collector_paused()
def page(board: Storyboard) -> str:
    """The HTML of the player."""
    return Template(_asset("player.html")).substitute(
        title=html.escape(board.title),
        style=_asset("player.css"),
        script="\n".join(_asset(f"scripts/{name}.js") for name in _SCRIPTS.split()),
        data=_embed(_Encoder(board).walkthrough()),
    )


def notebook_cell(board: Storyboard, still: bytes | None) -> str:
    """The player in a frame, and a `still` picture for notebooks that leave frames out."""
    try:
        source = html.escape(page(board))
    except TooLargeError as error:
        return f"<p>{html.escape(f'{board.title}: {error}')}</p>"
    picture = base64.b64encode(still or b"").decode()
    return Template(_asset("cell.html")).substitute(page=source, still=picture)


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _embed(data: Json) -> str:
    text = json.dumps(data, ensure_ascii=False, check_circular=False, separators=(",", ":"))
    if len(encoded := text.encode()) > _LONGEST_PLAIN_DATA:
        return json.dumps(base64.b64encode(zlib.compress(encoded, 5)).decode())
    return text.replace("<", "\\u003c")  # or a label could end the script element


class _Encoder:
    """Writes what the scripts read. Quantities, slots, figures and wires go by their numbers."""

    def __init__(self, board: Storyboard) -> None:
        self.board, self.is_large = board, board.passes.is_large
        editable = set(board.passes.leaves)
        self.leaves = [node for node in board.givens if node in editable and not self.is_large]
        self.clauses: Sequence[Callable[[], Phrase]] = ()
        # The first quantities are the program's inputs.
        self.inputs = [
            *(leaf.quantity for leaf in self.leaves),
            ZERO if self.is_large else board.descent.rate,
        ]
        self.quantities = {quantity: i for i, quantity in enumerate(self.inputs)}
        self.slots = {slot: i for i, slot in enumerate(board.longest)}
        self.figures = {figure.key: i for i, figure in enumerate(board.scene.figures)}
        self.wires = {wire.key: i for i, wire in enumerate(board.scene.wires)}

    def index(self, quantity: Quantity) -> int:
        return self.quantities.setdefault(quantity, len(self.quantities))

    def walkthrough(self) -> Json:
        board, output = self.board, self.board.passes.output
        return {
            "digits": board.digits,
            "styles": STYLES,
            "headings": HEADINGS,
            "cut": CUT,
            "crowded": board.scene.crowded,
            "figures": [*map(self.figure, board.scene.figures)],
            "wires": [*map(self.wire, board.scene.wires)],
            "given": self.writes(board.given),
            "steps": [self.step(draft, i) for i, draft in enumerate(board.drafts)],
            "leaves": [leaf.short for leaf in self.leaves],
            "rate": len(self.leaves),
            "loss": (output.short, self.index(output.quantity)),
            **self.bench(),
            # Wording one clause may bring in further quantities, but no further clauses.
            "clauses": [self.phrase(clause()) for clause in self.clauses],
            # Last, when every quantity has been met.
            "values": [json_number(quantity.value) for quantity in self.quantities],
            **self.arithmetic(),
        }

    def bench(self) -> Json:
        """What Take a step and New numbers need."""
        if self.is_large:
            return {"moves": []}
        moved, dealer = self.board.descent.moved, self.board.dealer
        return {
            "moves": [(self.index(node.quantity), self.index(new)) for node, new in moved.items()],
            "deal": {
                "choices": [(self.index(n.quantity), row) for n, row in dealer.choices.items()],
                "cost": self.index(dealer.cost),
                "unfair": UNFAIR,
            },
        }

    def arithmetic(self) -> Json:
        passes = self.board.passes
        try:
            if self.is_large:
                raise NotLiveError(f"the graph has more than {MOST_LIVE_EDGES:,} edges")
            code = program(passes, self.inputs, list(self.quantities))
        except NotLiveError as error:
            return {"remark": f"These numbers cannot be edited: {error}."}
        return {"program": code, "remark": frozen_choices(passes)}

    def words(self, phrase: Phrase) -> list[object]:
        """A phrase. A large graph's will never change, so they are written out here."""
        return self.phrase(self.board.write(phrase) if self.is_large else phrase)

    def phrase(self, phrase: Phrase) -> list[object]:
        """A flat list of words and of what the page fills in."""
        encoded: list[Any] = []
        stack = [phrase]
        while stack:
            piece: Any = stack.pop()
            kind = type(piece)
            if kind is tuple:
                stack += piece[::-1]
            elif kind is str or kind is Name:
                words = piece if kind is str else piece.short
                if encoded and type(encoded[-1]) is str:
                    encoded[-1] += words
                elif words:
                    encoded.append(words)
            elif kind is Numeral:
                encoded.append(number := {"number": self.index(piece.quantity)})
                if piece.bracket:
                    number["bracket"] = 1
                if piece.extra:
                    number["extra"] = self.index(piece.extra)
            elif kind is When and piece.condition.formula:
                encoded.append(
                    {"when": self.index(piece.condition), "then": self.phrase(piece.then)}
                )
                if piece.otherwise:
                    encoded[-1]["otherwise"] = self.phrase(piece.otherwise)
            elif kind is Choice and piece.index.formula:
                self.clauses = piece.clauses
                encoded.append({"clause": self.index(piece.index)})
            elif kind is Captioned:
                encoded.append({"caption": piece.caption, "over": self.phrase(piece.phrase)})
            else:
                stack.append(piece.spelled if kind is Slope else piece.chosen)
        return encoded

    def writes(self, writes: Mapping[Slot, Phrase]) -> list[object]:
        return [
            (self.slots[slot], self.words(phrase) if slot[1] == "local" else self.phrase(phrase))
            for slot, phrase in writes.items()
        ]

    def step(self, draft: Draft, position: int) -> Json:
        phrases = {part: self.words(x) for part in _PHRASES if (x := getattr(draft, part))}
        phrases["total"] = self.words(Numeral(draft.total) if draft.total else "")
        return {
            "phase": draft.phase,
            "rule": draft.rule,
            **(
                {"moved": [self.index(node.quantity) for node in draft.moves]}
                if draft.moves and not self.is_large
                else {}
            ),
            "writes": self.writes(draft.writes),
            "focus": [self.figures[key] for key in draft.focus if key in self.figures],
            "context": [self.figures[key] for key in draft.context if key in self.figures],
            "wires": [self.wires[key] for key in draft.wires if key in self.wires],
            **{part: phrase for part, phrase in phrases.items() if phrase},
            **(self.matrices(draft, position) if draft.entry else self.question(draft)),
        }

    def question(self, draft: Draft, **more: object) -> Json:
        """What the quiz shows and asks, if a step has a question that fits on a screen."""
        asked = draft.questions[0] if draft.questions else None
        if not asked or not asked.margin or len(asked.arguments) > _MOST_ARGUMENTS_IN_A_QUIZ:
            return {}
        if (
            self.is_large and self.board.detail == "op"
        ):  # thousands of questions would swell the page
            return {}
        assert isinstance(asked.answer, Numeral)
        shown = {"symbols": draft.symbols, "working": asked.whole_working}
        if draft.phase in ("backward", "tangent"):  # here, finding the factors is the exercise
            shown = {"symbols": asked.symbols, "givens": asked.self_contained.where}
        question = {part: self.words(phrase) for part, phrase in shown.items()}
        answer, margin = self.phrase(asked.answer), self.index(asked.margin)
        return {"question": {**question, "answer": answer, "margin": margin, **more}}

    def matrices(self, draft: Draft, position: int) -> Json:
        """The grids of a step, the working of each entry of the last, and a question on one."""
        *operands, result = (part for part in draft.matrices if isinstance(part, Grid))
        cells = (cell for grid in operands for row in grid.shown() for cell in row)
        visible = {cell.quantity for cell in cells if isinstance(cell, Numeral)}
        places = product(*([i for i in result.indices(axis) if i is not None] for axis in (0, 1)))
        entries = [draft.entry(i, j) for i, j in places if draft.entry]

        def working(entry: Draft) -> Json:
            named = (x.quantity for x in pieces(entry.symbols) if isinstance(x, Variable))
            return {
                "equation": self.phrase(joined(" = ", entry.sides(self.board.digits))),
                "note": self.words(entry.note),
                "reads": [self.index(quantity) for quantity in named if quantity in visible],
            }

        # The entry that is asked for moves on from step to step, and is not 0 if that can be.
        turns = [(position + n) % len(entries) for n in range(len(entries))]
        asked = max(turns, key=lambda n: bool((x := entries[n].result) and x.quantity.value))
        return {
            "matrices": [self.grid(m) if isinstance(m, Grid) else m for m in draft.matrices],
            "entries": [*map(working, entries)],
            **self.question(entries[asked], entry=asked),
        }

    def grid(self, grid: Grid) -> Json:
        rows = [
            [x if isinstance(x, str) else self.index(x.quantity) for x in r] for r in grid.shown()
        ]
        return {"heading": self.phrase(grid.heading), "tinted": grid.is_gradient, "rows": rows}

    def slots_of(self, key: Hashable, *names: str) -> Json:
        return {name: self.slots[key, name] for name in names if (key, name) in self.slots}

    def text(self, text: Text) -> list[object]:
        if text.slot is None:
            return [text.style, text.words]
        return [text.style, text.words, self.slots[text.slot], len(self.board.longest[text.slot])]

    def figure(self, figure: Figure) -> Json:
        return {
            "role": figure.role,
            "shape": figure.shape,
            "name": figure.name,
            "box": [round(length, 1) for length in figure.box],
            "levels": [round(level - figure.box.y, 1) for level, _ in figure.levels()],
            "rows": [[*map(self.text, row)] for row in figure.rows],
            "slots": self.slots_of(figure.key, "data", "grad"),
        }

    def wire(self, wire: Wire) -> Json:
        tail, curve, head, label = wire.route
        return {
            "ends": [self.figures[key] for key in wire.ends],
            "points": [(round(x), round(y)) for x, y in (tail, *curve, head)],
            "label": label and [*map(round, label)],
            "dashed": int(wire.dashed),
            "slots": self.slots_of(wire.key, "local", "weight", "grad"),
        }
