"""One step of gradient descent: where it moves the weights, and the steps that show it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from autograd.core.ieee import Number, select
from autograd.view.canvas.scene import Slot
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid
from autograd.view.phrases import Numeral, Phrase, Variable, When, factor, joined, say
from autograd.view.quantities import ONE, Quantity, derive, evaluator
from autograd.view.walkthrough.passes import Passes, lost_digits, magnitude
from autograd.view.walkthrough.questions import Question, margin_of_move
from autograd.view.walkthrough.steps import Block, Draft, Script, on_matrices

_MOST_LISTED = 16
_TRIAL_STEPS = 8


class Descent:
    """Moves each of the `weights` against its gradient, at the rate `lr` or else a safe one."""

    def __init__(self, passes: Passes, weights: Sequence[Node], lr: float | None) -> None:
        self._passes, self._lr = passes, lr
        self._slopes = {w: passes.total(passes.output if passes.source else w) for w in weights}

    @cached_property
    def rate(self) -> Quantity:
        """The learning rate."""
        return Quantity(self._safe_rate() if self._lr is None else self._lr)

    @cached_property
    def moved(self) -> dict[Node, Quantity]:
        """Each weight's new data."""
        return {
            w: derive(_moved, w.quantity, self.rate, slope) for w, slope in self._slopes.items()
        }

    def _safe_rate(self) -> float:
        """A power of ten that moves no weight far, and at twice which the output keeps falling."""
        sizes = (abs(s.value) for s in self._slopes.values() if math.isfinite(s.value))
        first = min(math.ceil(math.log10(max([5.0, *sizes])) + 0.3), 290)
        results = [self._passes.output.quantity, *self._slopes.values()]
        evaluate = evaluator([weight.quantity for weight in self._slopes], results)

        def keeps_falling(rate: float) -> bool:
            weights, (loss, *slopes) = [w.data for w in self._slopes], [x.value for x in results]
            for _ in range(_TRIAL_STEPS):
                weights = [_moved(w, rate, slope) for w, slope in zip(weights, slopes)]
                before, (loss, *slopes) = loss, evaluate(weights)
                if not (loss - before) * self._passes.seed.value <= 1e-12 * abs(before):
                    return False
            return True

        rates = [1 / 10.0**n for n in range(first, first + 9)]
        try:
            return next((rate for rate in rates if keeps_falling(2 * rate)), rates[0])
        except (TypeError, ValueError, ArithmeticError):  # a user's op, which no page can run
            return rates[0]

    def drafts(self, script: Script) -> list[Callable[[], Draft]]:
        """The update, and then the forward pass again, if every op can be run again."""
        loose = dict.fromkeys(self.moved)
        drafts: list[Callable[[], Draft]] = []
        for block in script.blocks:
            if all(node in loose for row in block.nodes for node in row):
                drafts.append(partial(self._update_block, script, block))
                for row in block.nodes:
                    for node in row:
                        del loose[node]
        if loose:
            drafts.append(partial(self._update, script, [*loose]))
        try:
            after = self._passes.replay(self.moved)
        except TypeError:
            return drafts
        return [*drafts, partial(self._again, script, after)]

    def _move(self, script: Script, weight: Node) -> Draft:
        name, slope, moved = by_name(weight), self._slopes[weight], self.moved[weight]
        # A very small move gets the digits that show it.
        move, size = magnitude([(self.rate, slope)]), magnitude([(weight.quantity, ONE)])
        finer = lost_digits(size, move, 1000.0)
        extra = lost_digits(derive(operator.add, size, move), moved)
        old = Variable(name, weight.quantity, False, derive(_larger, extra, finer))
        formula = say("{} − {} × {}", old, Variable("η", self.rate), script.gradient(weight))
        numbers = Numeral(weight.quantity, extra=old.extra), factor(self.rate), factor(slope, extra)
        working, result = say("{} − {} × {}", *numbers), Numeral(moved, extra=finer)
        margin = derive(margin_of_move, weight.quantity, moved)
        return Draft(
            "update",
            weight,
            (name, " ← ", formula),
            working=working,
            result=result,
            rule="gradient descent",
            formula=("η = ", Numeral(self.rate)),
            questions=[Question("update", name, formula, result, working, " ← ", margin, extra)],
        )

    def _update_block(self, script: Script, block: Block) -> Draft:
        old, gradient = block.data, block.gradient
        new = Grid(("new ", old.name), [[self.moved[node] for node in row] for row in block.nodes])
        return on_matrices(
            "update",
            new,
            say("{} − {} × {}", old, Variable("η", self.rate), gradient),
            (),
            lambda i, j: self._move(script, block.nodes[i][j]),
            rule="gradient descent",
            formula=("η = ", Numeral(self.rate)),
            focus=[old],
            moves=[node for row in block.nodes for node in row],
        )

    def _update(self, script: Script, weights: Sequence[Node]) -> Draft:
        first, *rest = (self._move(script, weight) for weight in weights)
        listed = [say("{} ← {}", by_name(d.node), d.result or "") for d in rest[:_MOST_LISTED]]
        if len(rest) > _MOST_LISTED:
            listed.append(f"and {len(rest) - _MOST_LISTED:,} more")
        writes = _shown(script, self.moved)
        return replace(
            first,
            join=say("Likewise {}.", joined(", ", listed)) if rest else "",
            writes=writes,
            focus=[owner for owner, _ in writes],
            moves=weights,
            questions=[question for each in (first, *rest) for question in each.questions],
        )

    def _again(self, script: Script, after: dict[Node, Quantity]) -> Draft:
        output = self._passes.output
        old, new = output.quantity, after.get(output, output.quantity)
        # Enough digits to tell the two apart.
        change = derive(operator.sub, old, new)
        extra = lost_digits(magnitude([(old, ONE)]), change, 100.0)
        was = Numeral(old, extra=extra)
        went_wrong = derive(lambda a, b, seed: (b - a) * seed > 0.0, old, new, self._passes.seed)
        moved = When(derive(operator.lt, old, new), "risen", "fallen")
        advice = When(went_wrong, ": the step was too long. Try a smaller η.", ".")
        has_moved = derive(lambda a, b: (a < b) | (a > b), old, new)
        return Draft(
            "update",
            output,
            ("new ", by_name(output)),
            result=Numeral(new, extra=extra),
            rule="the forward pass again, with the new weights",
            note=When(has_moved, say("It has {} from {}{}", moved, was, advice)),
            writes=dict.fromkeys(script.derivative_slots, "") | _shown(script, after),
            focus=[owner for owner, _ in script.slots[output]],
            moves=[output],
        )


def _moved(weight: Number, rate: Number, slope: Number) -> Number:
    return weight - rate * slope


def _larger(a: Number, b: Number) -> Number:
    return select((a > b) & (a < math.inf), a, b)


def _shown(script: Script, data: dict[Node, Quantity]) -> dict[Slot, Phrase]:
    return {slot: Numeral(x) for node, x in data.items() for slot in script.slots.get(node, ())}
