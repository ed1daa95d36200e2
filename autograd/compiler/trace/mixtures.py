"""Nodes that stand for a plain number on some paths.

A trace makes a node for `h if h > 0 else 0.0`, and so for all that is computed from it. The plain
function has a Value there only if a Value has gone into it, and a result must be of that same kind.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any

from autograd.compiler.errors import Refusal
from autograd.compiler.trace.mixed_types import any_of
from autograd.compiler.trace.recording import CONSTANT, GIVEN, LEAF
from autograd.compiler.trace.tracked import Tracked
from autograd.core import ops
from autograd.engine import Value

NEEDS_BRANCHES = Refusal("one node in the place of a choice", "trace it with branches")


class Mixtures:
    """Works out, for one run, the condition under which each node is a Value in Python too.

    Attributes:
        carriers: The slots of the leaves that take a tracked number into the graph.
        cut: The slots of the leaves that `no_grad` has made of an op's result.
    """

    def __init__(self) -> None:
        self.carriers: set[int] = set()
        self.cut: set[int] = set()
        self._choices: dict[int, tuple[Any, int]] = {}  # each selector, and the option it takes now
        self._conditions: dict[int, Any] = {}  # for the slots that are not always Values
        self._next: int | None = None  # the first slot that has not been looked at

    def note_choice(self, slot: int, selector: Any, options: Sequence[Any], position: int) -> None:
        """This slot is a node for one of these options."""
        self._choices[slot] = selector, position
        if self._next is None and not all(issubclass(type(x), Value) for x in options):
            self._next = slot

    def require_value(self, recorder: Any, *nodes: Value) -> None:
        """Guard that the plain function has a Value for one of these, or stop if it has none."""
        slots, recording = recorder.slots(nodes), recorder.recording
        last = max(slots)
        while self._next is not None and self._next <= last:
            at, self._next = self._next, self._next + 1
            args = recording.args[recording.ends[at] : recording.ends[at + 1]]
            if at in self._choices or not self._conditions.keys().isdisjoint(args):
                self._look_at(recorder, at, args)
        if not any_of(self._conditions.get(slot, True) for slot in slots):
            recorder.stop(NEEDS_BRANCHES)

    def _look_at(self, recorder: Any, slot: int, args: Sequence[int]) -> None:
        kinds = recorder.recording.ops
        if (op := kinds[slot]) is GIVEN or (op is LEAF and slot not in self.cut):
            return
        flags = [
            self._conditions.get(arg, kinds[arg] is not CONSTANT and arg not in self.carriers)
            for arg in args
        ]
        if slot not in self._choices:
            if (condition := any_of(flags)) is not True:
                self._conditions[slot] = condition
        elif not all(flag is True for flag in flags[1:]):
            selector, position = self._choices[slot]
            if op in (ops.choose, ops.pick):
                taken = flags[1 + position]
                number = taken.number if type(taken) is Tracked else taken
                self._conditions[slot] = recorder.track(op, (selector, *flags[1:]), number)
            else:  # The step does not say which of its options it takes.
                self._conditions[slot] = reduce(and_, flags[1:])
