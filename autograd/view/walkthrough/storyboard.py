"""Every step of a walkthrough with its picture: what the player and the handouts share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from autograd.view.canvas.paint import Painter, Spotlight
from autograd.view.canvas.palette import Scale
from autograd.view.canvas.scene import Detail, Reading, Scene, Slot
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid
from autograd.view.phrases import Numeral, Phrase, atoms, write
from autograd.view.text import count
from autograd.view.walkthrough.descent import Descent
from autograd.view.walkthrough.passes import MOST_LIVE_EDGES, Passes
from autograd.view.walkthrough.questions import (
    REST,
    Fact,
    Question,
    as_printed,
    pose,
    take_rest_as_printed,
)
from autograd.view.walkthrough.steps import Draft, Script
from autograd.view.walkthrough.variants import Dealer

_MOST_NODES = 4_000
_MOST_EDGES = 30_000
NARROW = (
    "Narrow it with explain(value, wrt=some_leaf) or explain(value, depth=5), explain one "
    "sample's loss, or print the steps as text"
)


class TooLargeError(ValueError):
    """The walkthrough is larger than a page or a handout can hold."""


class Storyboard:
    """A script, the numbers that it speaks of, and how they are to be shown.

    Args:
        redo: Makes the same walkthrough with other numbers for some leaves and constants.
        chosen: The nodes of the option `wrt`.

    Attributes:
        given: What the picture's slots hold before the first step.
    """

    def __init__(
        self,
        script: Script,
        passes: Passes,
        descent: Descent,
        detail: Detail,
        title: str,
        digits: int,
        redo: Callable[[Mapping[Node, float]], Storyboard],
        chosen: Sequence[Node],
    ) -> None:
        self.script, self.passes, self.descent = script, passes, descent
        self.detail, self.title, self.digits = detail, title, digits
        self._redo, self.chosen = redo, chosen
        self.given: dict[Slot, Phrase] = {
            slot: Numeral(node.quantity)
            for node in script.given
            for slot in script.slots.get(node, ())
        }

    @cached_property
    def drafts(self) -> list[Draft]:
        """Every step."""
        nodes, edges = len(self.passes.nodes), self.passes.edges
        is_scalar = self.detail != "layer" or len(self.script.drafts) > _MOST_NODES
        if is_scalar and (nodes > _MOST_NODES or edges > _MOST_EDGES):
            raise TooLargeError(
                f"the player and the handouts hold up to {_MOST_NODES:,} nodes and "
                f"{_MOST_EDGES:,} edges, and this graph has {count(nodes, 'node')} and "
                f"{count(edges, 'edge')}. {NARROW}"
            )
        return [draft() for draft in self.script.drafts]

    def require_at_most(self, steps: int, what: str) -> None:
        """Refuse a handout that would be too long, before any work is done on it."""
        if len(self.script.drafts) > steps:
            raise TooLargeError(
                f"{what} holds up to {steps:,} steps, and this walkthrough has "
                f'{len(self.script.drafts):,}. For a network, try detail="neuron" or "layer". '
                + NARROW
            )

    @cached_property
    def dealer(self) -> Dealer:
        """The rule for new numbers."""
        return Dealer(self.passes, self.script.held)

    def variant(self, seed: int) -> Storyboard:
        """The same walkthrough with other numbers, which suit hand work."""
        if self.passes.is_large:
            raise TooLargeError(
                f"a variant is for hand work, so its graph has at most {MOST_LIVE_EDGES:,} edges, "
                f"and this one has {self.passes.edges:,}. {NARROW}"
            )
        try:
            return self._redo(self.dealer.deal(seed))
        except TypeError as error:
            raise ValueError(f"this graph cannot be run on other numbers: {error}") from error

    def rounded(self) -> Storyboard:
        """The same walkthrough, worked from its givens and constants as they are printed."""
        parents = (parent for node in self.passes.nodes for parent in node.parents)
        nodes = [*self.givens, *(p for p in parents if p.value is None and not p.op)]
        numbers = {n: as_printed(Numeral(n.quantity), self.digits) for n in nodes}
        has_rest = any(x.name == REST for q in self.questions for x in q.givens)
        if not has_rest and all(x == node.data for node, x in numbers.items()):
            return self
        try:
            board = self._redo(numbers)
        except TypeError:  # an op that cannot be run again is no question, so its result is given
            return self
        take_rest_as_printed(board.questions, self.digits)
        return board

    def _longest(self, least: str) -> dict[Slot, str]:
        longest: dict[Slot, str] = {}
        for writes in self.given, *(draft.writes for draft in self.drafts):
            for slot, phrase in writes.items():
                longest[slot] = max(longest.get(slot, least), self.write(phrase), key=len)
        return longest

    @cached_property
    def longest(self) -> dict[Slot, str]:
        """For each slot, a text as long as any that it holds, with room for an edit."""
        return self._longest("0" * (self.digits + 3))

    @cached_property
    def scene(self) -> Scene:
        """The player's picture, without its numbers."""
        return self.script.scene(self.longest)

    @cached_property
    def printed_scene(self) -> Scene:
        """The picture for paper, which needs no room for an edit."""
        return self.script.scene(self._longest(""))

    @cached_property
    def scale(self) -> Scale:
        """One colour scale for all the steps."""
        writes = (item for draft in self.drafts for item in draft.writes.items())
        numbers = [self._read(phrase).number for slot, phrase in writes if slot[1] == "grad"]
        grids = (
            m for d in self.drafts for m in d.matrices if isinstance(m, Grid) and m.is_gradient
        )
        cells = (cell for grid in grids for row in grid.shown() for cell in row)
        return Scale(numbers + [x.quantity.value for x in cells if isinstance(x, Numeral)])

    def write(self, phrase: Phrase) -> str:
        """A phrase, with the names that the picture has."""
        return write(phrase, self.digits, short=True)

    @cached_property
    def givens(self) -> list[Node]:
        """The nodes whose data no step works out: leaves, and what the walkthrough leaves out."""
        shown = set(self.passes.nodes)
        parents = (parent for node in self.passes.nodes for parent in node.parents)
        hidden = (parent for parent in parents if parent not in shown and parent.value is not None)
        return [
            n
            for n in dict.fromkeys([*self.script.given, *self.passes.leaves, *hidden])
            if n.role != "constant"
        ]

    @property
    def facts(self) -> list[Fact]:
        """What a worksheet gives at its top."""
        return self._posed[0]

    @property
    def questions(self) -> list[Question]:
        """A worksheet's questions. Each follows from the facts and from earlier answers."""
        return self._posed[1]

    @cached_property
    def _posed(self) -> tuple[list[Fact], list[Question]]:
        questions = [question for draft in self.drafts for question in draft.questions]
        if long := next((q for q in questions if not q.suits_hand_work), None):
            raise TooLargeError(
                f"a worksheet is worked by hand, and {self.write(long.name)} takes too many "
                "numbers for that. Explain a smaller network, or fewer samples"
            )
        return pose(questions, {node.quantity for node in self.givens})

    @cached_property
    def worked(self) -> int:
        """How many steps there are before the update, which wipes the gradients."""
        return sum(draft.phase != "update" for draft in self.drafts)

    def painter(self, steps: int, spotlight: Spotlight | None = None) -> Painter:
        """The picture after this many steps."""
        return Painter(self.printed_scene, self._readings(steps), self.scale, spotlight)

    def _readings(self, steps: int) -> dict[Slot, Reading]:
        held = dict(self.given)
        for draft in self.drafts[:steps]:
            held |= draft.writes
        return {slot: self._read(phrase) for slot, phrase in held.items() if phrase}

    def _read(self, phrase: Phrase) -> Reading:
        numbers = (atom.quantity.value for atom in atoms(phrase) if isinstance(atom, Numeral))
        return Reading(self.write(phrase), next(numbers, None))
