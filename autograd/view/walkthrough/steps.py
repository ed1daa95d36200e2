"""A step of a walkthrough: as a draft whose numbers can still change, and written out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autograd.engine import Value
from autograd.view.canvas.scene import Scene, Slot
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid, side_by_side
from autograd.view.phrases import Numeral, Phrase, Variable, in_numbers, joined, pieces, write
from autograd.view.quantities import ZERO, Quantity, derive
from autograd.view.text import DIGITS
from autograd.view.walkthrough.passes import lost_digits
from autograd.view.walkthrough.questions import Question, margin_of_sum

_MOST_GRIDS = 4
HEADINGS = {
    "forward": "Forward pass",
    "order": "Order",
    "backward": "Backward pass",
    "tangent": "Derivatives, carried forward",
    "update": "Update",
}


@dataclass(frozen=True, repr=False)
class Step:
    """One line of a walkthrough; `str(step)` is that line.

    Attributes:
        phase: "forward" (a node gets its data), "order" (the nodes are sorted), "backward" (a
            gradient is passed back), "tangent" (forward mode passes a derivative on) or "update".
        node: The Value that is computed or updated; on an edge, the end that uses the other.
        parent: The other end of the edge. This and the next three are None where there is none.
        upstream: The derivative that comes in: the gradient of `node`, or in forward mode the
            derivative of `parent`.
        local: The derivative of `node` with respect to `parent`; 0 on a cut edge.
        total: The derivative at the end that receives, after this step.
        result: The number that the step works out, such as a node's data or what an edge sends.
        rule: The name of the derivative rule; for a leaf, "input" or "parameter".
        symbols: The step in symbols, such as `a.grad += c.grad × ∂c/∂a`.
        working: Its right-hand side in numbers, such as `2 × 3`.
        answer: The result in digits.
        formula: The local derivative, such as `∂c/∂a = b = 3`.
        join: The running total where paths join, or what else the step settles.
        note: Why a number is zero, tiny or not finite.
        matrix: What a step on matrices works out, whole.
        grids: Its matrices in digits, side by side, on several lines.
    """

    phase: str
    node: Value
    symbols: str
    parent: Value | None = None
    upstream: float | None = None
    local: float | None = None
    total: float | None = None
    result: float | None = None
    rule: str = ""
    working: str = ""
    answer: str = ""
    formula: str = ""
    join: str = ""
    note: str = ""
    matrix: NDArray[np.float64] | None = field(default=None, compare=False)
    grids: str = ""

    def __str__(self) -> str:
        equation = " = ".join(filter(None, (self.symbols, self.working, self.answer)))
        rule = ": ".join(filter(None, (self.rule, self.formula)))
        if not self.grids:
            return "  ".join(filter(None, (equation, rule and f"[{rule}]", self.join, self.note)))
        lines = filter(None, (*self.grids.splitlines(), self.join, self.note))
        return "\n    ".join([f"{equation}  [{rule}]", *lines])

    def __repr__(self) -> str:
        return f"<{self.phase} step: {self}>"


@dataclass(frozen=True, repr=False)
class Draft:
    """A Step in phrases and quantities, and what it does to the picture.

    Attributes:
        writes: What it puts in the picture's slots.
        focus: The keys of the figures that it involves, the one that it is about first.
        context: The keys of further figures that should be in view.
        wires: The keys of the wires that it lights.
        origin: Its row's heading, in the list of what happens to that first figure.
        questions: What a worksheet asks of it. The quiz asks the first.
        moves: The nodes to which it gives new data.
        matrices: A step on matrices, in numbers: grids and signs, with the result last.
        entry: The scalar step behind the result's entry in some row and column.
    """

    phase: str
    node: Node
    symbols: Phrase
    parent: Node | None = None
    upstream: Quantity | None = None
    local: Quantity | None = None
    total: Quantity | None = None
    result: Numeral | None = None
    rule: str = ""
    working: Phrase = ""
    formula: Phrase = ""
    join: Phrase = ""
    note: Phrase = ""
    writes: Mapping[Slot, Phrase] = field(default_factory=dict)
    focus: Sequence[Hashable] = ()
    context: Sequence[Hashable] = ()
    wires: Sequence[Hashable] = ()
    origin: Phrase = ""
    questions: Sequence[Question] = ()
    moves: Sequence[Node] = ()
    matrices: Sequence[Grid | str] = ()
    entry: Callable[[int, int], Draft] | None = None

    def sides(self, digits: int) -> list[Phrase]:
        """The sides of its equation. A working that is just the result, as −3 is, is left out."""
        result = self.result or ""
        says_more = write(self.working, digits) not in ("", write(result, digits))
        return [side for side in (self.symbols, self.working if says_more else "", result) if side]

    @property
    def equation(self) -> Phrase:
        """Symbols, working and result."""
        return joined(" = ", filter(None, (self.symbols, self.working, self.result)))

    def written(self, digits: int) -> Step:
        """The step with its numbers as they are."""
        assert self.node.value is not None
        numbers = (
            self.upstream,
            self.local,
            self.total,
            self.result.quantity if self.result else None,
        )
        grids = [grid for grid in self.matrices if isinstance(grid, Grid)]
        upstream, local, total, result = (float(q.value) if q else None for q in numbers)
        return Step(
            self.phase,
            self.node.value,
            write(self.symbols, digits),
            self.parent.value if self.parent else None,
            upstream,
            local,
            total,
            result,
            self.rule,
            write(self.working, digits) if len(self.sides(digits)) == 3 else "",
            write(self.result or "", digits),
            write(self.formula, digits),
            write(self.join, digits),
            write(self.note, digits),
            np.array([[x.value for x in row] for row in grids[-1].cells], float) if grids else None,
            side_by_side(self.matrices, digits),
        )


def worked(
    phase: str,
    node: Node,
    name: Phrase,
    formula: Phrase,
    result: Numeral,
    size: Quantity,
    /,
    asks: bool = True,
    lost: Quantity = ZERO,
    **parts: Any,
) -> Draft:
    """The step `name = formula = its numbers = result`, and its question.

    Args:
        size: What the result would be if nothing in the formula cancelled.
        asks: False if the formula does not tell how to get the result, as with a user's op.
        lost: As for `margin_of_sum`.
    """
    extra = lost_digits(size, result.quantity)
    working = in_numbers(formula, extra)
    margin = derive(margin_of_sum, result.quantity, size, lost)
    asked = Question(phase, name, formula, result, working, margin=margin, extra=extra)
    asks = asks and any(isinstance(piece, Variable) for piece in pieces(formula))
    symbols = name, " = ", formula
    return Draft(
        phase, node, symbols, result=result, working=working, questions=[asked] * asks, **parts
    )


def on_matrices(
    phase: str,
    result: Grid,
    formula: Phrase,
    operands: Sequence[Grid | str],
    entry: Callable[[int, int], Draft],
    /,
    sign: str = " = ",
    **parts: Any,
) -> Draft:
    """The step `result = formula`, with one entry's working as an example.

    Args:
        formula: Empty if the entries have no formula in common. Each is then a question.
        operands: The formula in grids, if it is to be set out otherwise than it reads.
    """
    entry, (rows, columns) = cache(entry), result.shape
    first = entry(0, 0)
    questions = [Question(phase, result.name, formula, result, sign=sign)]
    if formula and not questions[0].arguments:
        questions = []  # the formula is the answer
    elif not formula and questions[0].suits_hand_work:
        questions = [q for i in range(rows) for j in range(columns) for q in entry(i, j).questions]
    return Draft(
        phase,
        first.node,
        (result.name, sign, formula) if formula else (result.name, ", entry by entry"),
        join=joined(" = ", first.sides(DIGITS)),
        questions=questions,
        matrices=_set_out(operands or [*pieces(formula)], result),
        entry=entry,
        **parts,
    )


def _set_out(formula: Sequence[Phrase], result: Grid) -> list[Grid | str]:
    """The equation in grids and the words between them; if it is long, its grids alone."""
    row: list[Grid | str] = []
    for is_grid, run in groupby(
        [*formula, " = " * bool(formula), result], lambda x: isinstance(x, Grid)
    ):
        parts = tuple(run)
        row += (
            [x for x in parts if isinstance(x, Grid)] if is_grid else [write(parts).strip() or "×"]
        )
    grids = [part for part in row if isinstance(part, Grid)]
    if len(grids) <= _MOST_GRIDS and all(len(x) < 20 for x in row if isinstance(x, str)):
        return row if formula else [result]
    return [*[x for grid in dict.fromkeys(grids[:-1]) for x in (",", grid)][1:], "→", result]


class Block(NamedTuple):
    """Weights that stand in a matrix. Its `data` is also the key of its figure."""

    nodes: Sequence[Sequence[Node]]
    data: Grid
    gradient: Grid


@dataclass(frozen=True)
class Script:
    """The steps over a graph at one level of detail, and the picture that they play on.

    Attributes:
        drafts: A function for each step, so that a large graph pays only for those it is asked.
        slots: Where the picture shows each node's data.
        derivative_slots: Where it shows derivatives.
        given: The nodes whose data it shows from the start.
        scene: Lays out the picture, given the longest text that each slot will hold.
        weights: The leaves that gradient descent moves, unless the user names others.
        gradient: What the steps have called a weight's gradient.
        held: The leaves that other numbers leave alone: a network's targets.
        blocks: The matrices that it moves as one.
    """

    drafts: Sequence[Callable[[], Draft]]
    slots: Mapping[Node, Sequence[Slot]]
    derivative_slots: Sequence[Slot]
    given: Sequence[Node]
    scene: Callable[[Mapping[Slot, str]], Scene]
    weights: Sequence[Node]
    gradient: Callable[[Node], Variable]
    held: Collection[Node] = ()
    blocks: Sequence[Block] = ()
