"""One step of gradient descent: where it moves the weights, and the steps that show it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from autograd.view.canvas.scene import Slot
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Numeral, Phrase, Slope, When, factor, joined, say
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.walkthrough.passes import Passes, lost_digits, magnitude
from autograd.view.walkthrough.steps import Draft, Script

_MOST_LISTED = 16


class Descent:
    """Moves each of the `weights` against its gradient.

    Attributes:
        rate: The learning rate. If none was given, one that moves no weight far.
        moved: Each weight's new data.
    """

    def __init__(self, passes: Passes, weights: Sequence[Node], lr: float | None) -> None:
        self._passes = passes
        self._slopes = {w: passes.total(passes.output if passes.source else w) for w in weights}
        if lr is None:
            sizes = (abs(s.value) for s in self._slopes.values() if math.isfinite(s.value))
            lr = 1 / 10.0 ** min(math.ceil(math.log10(max([5.0, *sizes])) + 0.3), 300)
        self.rate = Quantity(lr)
        self.moved = {
            weight: derive(
                lambda w, rate, slope: w - rate * slope, weight.quantity, self.rate, slope
            )
            for weight, slope in self._slopes.items()
        }

    def drafts(self, script: Script) -> list[Callable[[], Draft]]:
        """The update, and then the forward pass again, if every op can be run again."""
        try:
            after = self._passes.replay(self.moved)
        except TypeError:
            return [lambda: self._update(script)]
        return [lambda: self._update(script), lambda: self._again(script, after)]

    def _move(self, weight: Node) -> Draft:
        name, slope, moved = by_name(weight), self._slopes[weight], self.moved[weight]
        extra = lost_digits(magnitude([(weight.quantity, ONE), (self.rate, slope)]), moved)
        numbers = Numeral(weight.quantity, extra=extra), factor(self.rate), factor(slope, extra)
        # A very small move gets the digits that show it.
        move = magnitude([(self.rate, slope)])
        finer = lost_digits(magnitude([(weight.quantity, ONE)]), move, 1000.0)
        return Draft(
            "update",
            weight,
            say("{} ← {} − η × {}", name, name, Slope(by_name(self._passes.output), name)),
            working=say("{} − {} × {}", *numbers),
            result=Numeral(moved, extra=finer),
            rule="gradient descent",
            formula=("η = ", Numeral(self.rate)),
            premise=("η = ", Numeral(self.rate)),
        )

    def _update(self, script: Script) -> Draft:
        first, *rest = map(self._move, self.moved)
        listed = [say("{} ← {}", by_name(d.node), d.result or "") for d in rest[:_MOST_LISTED]]
        if len(rest) > _MOST_LISTED:
            listed.append(f"and {len(rest) - _MOST_LISTED:,} more")
        writes = _shown(script, self.moved)
        return replace(
            first,
            join=say("Likewise {}.", joined(", ", listed)) if rest else "",
            writes=writes,
            focus=[owner for owner, _ in writes],
            likewise=rest,
        )

    def _again(self, script: Script, after: dict[Node, Quantity]) -> Draft:
        output = self._passes.output
        old, new = output.quantity, after.get(output, output.quantity)
        # Enough digits to tell the two apart.
        change = derive(lambda a, b: a - b, old, new)
        extra = lost_digits(magnitude([(old, ONE)]), change, 100.0)
        was = Numeral(old, extra=extra)
        rose = say("It has risen from {}: the step was too long. Try a smaller η.", was)
        fell = When(derive(lambda a, b: b < a, old, new), say("It has fallen from {}.", was))
        return Draft(
            "update",
            output,
            ("new ", by_name(output)),
            result=Numeral(new, extra=extra),
            rule="the forward pass again, with the new weights",
            note=When(derive(lambda a, b: b > a, old, new), rose, fell),
            writes=dict.fromkeys(script.derivative_slots, "") | _shown(script, after),
            focus=[owner for owner, _ in script.slots[output]],
        )


def _shown(script: Script, data: dict[Node, Quantity]) -> dict[Slot, Phrase]:
    return {slot: Numeral(x) for node, x in data.items() for slot in script.slots.get(node, ())}
