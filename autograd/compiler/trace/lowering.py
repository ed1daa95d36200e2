"""Replaying a recording on symbols, which leaves a tape of plain arithmetic.

Each op's own formulas and the engine's own chain rule do the work, so the compiler knows no
calculus. None of the user's code runs here.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from autograd.compiler.trace.recording import (
    CAPTURED,
    CONSTANT,
    COPY,
    DERIVATIVE,
    INPUT,
    SWEEP,
    Recording,
    has_gradient,
)
from autograd.core.graph import Subgraph, chain_rule, topological_order
from autograd.core.ieee import Number
from autograd.core.operation import Op
from autograd.core.tape import Symbol, Tape


class _Replay:
    """A step as the chain rule sees a Value."""

    __slots__ = ("numbers", "operation", "parents", "slot")

    def __init__(
        self, slot: int, op: Op | None, parents: tuple[Any, ...], numbers: list[Number]
    ) -> None:
        self.slot, self.operation, self.parents, self.numbers = slot, op, parents, numbers


class _Datum(float):
    """A constant that the chain rule multiplies by even if it is 1, as it does the other data."""


_SLOT = attrgetter("slot")


class Lowered:
    """A recording as a tape.

    Attributes:
        numbers: Each slot's symbol, or its float if it is constant.
        captured: The tape's input for each captured Value, by its id.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording, self.tape = recording, Tape()
        self.numbers: list[Number] = []
        self._steps: list[Any] = []
        self._ones = {id(x) for x in recording.constants.values() if x == 1.0}
        numbers, steps = self.numbers, self._steps
        sweeps: dict[int, dict[int, Number]] = {}
        for slot, (op, args) in enumerate(recording):
            if op is CONSTANT:
                numbers.append(recording.constants[slot])
                steps.append(numbers[slot])
                continue
            if op is COPY:
                numbers.append(numbers[args[0]])
                steps.append(steps[args[0]])
                continue
            given = [numbers[arg] for arg in args]
            if op is INPUT or op is CAPTURED:
                number: Number = self.tape.input()
            elif op is DERIVATIVE:
                number = sweeps[args[0]][args[1]]
            else:
                if op is SWEEP:
                    sweeps[slot] = dict(zip(args[1:], self.gradient(args[0], args[1:])))
                number = op.forward(*given)
            numbers.append(number if type(number) is Symbol else float(number))
            if has_gradient(op):
                given.append(numbers[slot])
                steps.append(_Replay(slot, op, tuple([steps[arg] for arg in args]), given))
            else:
                steps.append(_Replay(slot, None, (), given))
        self.captured = {id(x): numbers[slot].node for slot, x in recording.captured.items()}

    def nodes(self, slots: Sequence[int]) -> list[int]:
        """The tape's node for each of these slots."""
        return [self.tape.number(self.numbers[slot]) for slot in slots]

    def gradient(self, output: int, inputs: Sequence[int]) -> list[Number]:
        """The derivative of one slot by each of some others, added to the tape.

        The steps go in the opposite order to Python's, so each loop has a mirror image.
        """
        steps = self._steps
        if output in inputs:  # backward() asks for every node, so it cannot stop at the first
            order = sorted(topological_order([steps[output]]), key=_SLOT)
            totals = chain_rule(order, {id(steps[output]): 1.0}, self._local_grads)
            return [totals.get(id(steps[i]), 0.0) for i in inputs]
        subgraph = Subgraph([steps[output]], [steps[i] for i in inputs])
        subgraph.order.sort(key=_SLOT)
        return subgraph.gradients(self._local_grads)[0]

    def _local_grads(self, step: Any) -> Sequence[Number]:
        found, ones = step.operation.partials(*step.numbers), self._ones
        if ones.isdisjoint(map(id, found)):
            return found
        return [_Datum(x) if id(x) in ones else x for x in found]
