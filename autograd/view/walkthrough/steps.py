"""A step of a walkthrough: as a draft whose numbers can still change, and written out."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from autograd.engine import Value
from autograd.view.canvas.scene import Scene, Slot
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid
from autograd.view.phrases import Numeral, Phrase, joined, write
from autograd.view.quantities import Quantity
from autograd.view.walkthrough.questions import Question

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

    def __str__(self) -> str:
        equation = " = ".join(filter(None, (self.symbols, self.working, self.answer)))
        rule = ": ".join(filter(None, (self.rule, self.formula)))
        return "  ".join(filter(None, (equation, rule and f"[{rule}]", self.join, self.note)))

    def __repr__(self) -> str:
        return f"<{self.phase} step: {self}>"


@dataclass(frozen=True, repr=False)
class Draft:
    """A Step in phrases and quantities, and what it does to the picture.

    Attributes:
        hint: What a quiz shows while it asks for the result.
        premise: A number that the question needs, and that the picture lacks.
        writes: What it puts in the picture's slots.
        focus: The keys of the figures that it involves, the one that it is about first.
        context: The keys of further figures that should be in view.
        wires: The keys of the wires that it lights.
        origin: Its row's heading, in the list of what happens to that first figure.
        likewise: Further calculations of the same kind, which `join` sums up.
        questions: What a worksheet asks of it. The quiz asks the first.
        matrices: A step on matrices, in numbers: grids and signs, with the result last.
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
    hint: Phrase = ""
    premise: Phrase = ""
    writes: Mapping[Slot, Phrase] = field(default_factory=dict)
    focus: Sequence[Hashable] = ()
    context: Sequence[Hashable] = ()
    wires: Sequence[Hashable] = ()
    origin: Phrase = ""
    likewise: Sequence[Draft] = ()
    questions: Sequence[Question] = ()
    matrices: Sequence[Grid | str] = ()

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
            *(write(p, digits) for p in (self.result or "", self.formula, self.join, self.note)),
        )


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
    """

    drafts: Sequence[Callable[[], Draft]]
    slots: Mapping[Node, Sequence[Slot]]
    derivative_slots: Sequence[Slot]
    given: Sequence[Node]
    scene: Callable[[Mapping[Slot, str]], Scene]
    weights: Sequence[Node]
