"""What a trace asks before it runs a line, makes a call or writes: must it stop here?

A rewritten function is *heard*: it reports each of those acts first, so something that cannot be
compiled only counts if the trace comes to it. Other code is *unheard*, such as a function with no
source, or an operator or property that Python calls by itself. All of its lines count. Nothing can
stop it from writing, so it must first be *rehearsed*: a plain run has to change nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd.compiler.errors import ASSIGNS, WORLD, Location, Refusal
from autograd.compiler.validity import trust
from autograd.compiler.validity.attributes import slots_of
from autograd.compiler.validity.functions import Executed, Scope
from autograd.compiler.validity.reach import Reach
from autograd.compiler.validity.watches import Entries, Fields, Watch

NEEDS_REHEARSAL = Refusal("code that has not been rehearsed", "run it in Python first")


class Monitor:
    """Watches over one trace.

    Args:
        roots: The function, and any objects that it is called with.
        reach: What all the user's code in them can reach.
        executed: What earlier traces of the same entry have run. This one adds to it.
        is_rehearsed: Whether a plain run on the same arguments has just changed nothing.

    Attributes:
        outside: The ids of the objects that were there before the trace.
        own_generators: The random generators that the trace has made from a seed.
        may_have_written: Whether the trace may have changed something that is watched.
    """

    def __init__(
        self, roots: Sequence[Any], reach: Reach, executed: Executed, is_rehearsed: bool
    ) -> None:
        self._roots, self._executed, self.is_rehearsed = roots, executed, is_rehearsed
        self.reach = self.narrowed = reach
        self.outside = set(reach.outside)
        self.own_generators: list[object] = []
        self.may_have_written, self._reaches = is_rehearsed, [reach]
        self._on_values: dict[object, list[Watch]] = {"reach": reach.watch_stores()}
        # Most functions have nothing to stop at but calls, and then no line needs a closer look.
        self.is_narrowing = bool(
            reach.refusals
            or reach.meets_packages
            or reach.has_unheard_calls
            or executed.unheard
            or executed.classes
        )

    @property
    def watches(self) -> list[Watch]:
        """Watches on all that a run could change, as it was before the trace."""
        found = [x for reach in dict.fromkeys((self.reach, self.narrowed)) for x in reach.watches]
        return found + [watch for watches in self._on_values.values() for watch in watches]

    def watch_attributes_of(self, value: Any) -> None:
        """A Value among the arguments is about to be written to. No walk has come to it."""
        if id(value) not in self._on_values and self.narrowed.assigned - {"data", "grad"}:
            slots = Fields([value], slots_of(type(value)))
            self._on_values[id(value)] = [Entries([vars(value)]), slots]

    @property
    def compares_unheard(self) -> bool:
        """Whether unheard code may have asked if a copy of an argument `is` something."""
        return self.narrowed.compares_unheard

    def starting(self, values: Sequence[object]) -> Refusal | None:
        """The trace is about to start, with these Values among its arguments."""
        self.outside.update(map(id, values))
        return self._look_again()

    def entering(self, lines: frozenset[Location]) -> Refusal | None:
        """These lines are about to run."""
        new = lines - self._executed.lines
        self._executed.lines |= new
        refusal = self._look_again() if new and self.is_narrowing else None
        if refusal:  # they do not run after all
            self._executed.lines -= new
        return refusal

    def calling(self, function: Any) -> Refusal | None:
        """A function or a method is about to be called."""
        owner = getattr(function, "__self__", None)
        made = function if isinstance(function, type) else owner
        if isinstance(made, type) and not self.narrowed.dormant.keys().isdisjoint(made.__mro__):
            self._executed.classes.add(made)
            self.is_narrowing = True
            if refusal := self._look_again():
                return refusal
        if owner is None or isinstance(owner, ModuleType):
            return trust.of_call(function)
        if any(owner is generator for generator in self.own_generators):
            return None
        if isinstance(owner, np.ndarray) and function.__name__ in trust.ARRAY_TO_FILE:
            return WORLD
        cls = owner if isinstance(owner, type) else type(owner)
        return trust.of_instances(cls) or trust.of_call(getattr(function, "__func__", len))

    def calling_unheard(self, function: FunctionType) -> Refusal | None:
        """A function of the user's is about to be called, and has no rewritten copy."""
        if function.__code__ not in self._executed.unheard:
            self._executed.unheard.add(function.__code__)
            self.is_narrowing = True
            if refusal := self._look_again():
                return refusal
        return None if self.is_rehearsed else NEEDS_REHEARSAL

    def is_outside(self, item: object) -> bool:
        """Whether this was there before the trace, or is a view of an array that was."""
        while id(item) not in self.outside:
            if not isinstance(item, (np.ndarray, np.flatiter)) or item.base is None:
                return False
            item = item.base
        return True

    def _look_again(self) -> Refusal | None:
        if self.is_narrowing:
            # A new walk would take what the trace has written as the start.
            if self.may_have_written and not all(watch.holds() for watch in self.watches):
                return ASSIGNS
            self.narrowed = self._narrow(Scope.EXECUTED)
            self.outside |= self.narrowed.outside
            self._reaches.append(self.narrowed)  # It keeps the objects whose ids those are.
            self._on_values["narrowed"] = self.narrowed.watch_stores()
        if self.narrowed.refusals:
            return self.narrowed.refusals[0]
        return (
            NEEDS_REHEARSAL if self.narrowed.may_write_unheard and not self.is_rehearsed else None
        )

    def _narrow(self, scope: Scope) -> Reach:
        reach = Reach(self._roots, self._executed, scope)
        return Reach(self._roots, self._executed, Scope.ALL) if reach.has_unheard_calls else reach

    def watches_on_what_was_read(self) -> list[Watch]:
        """Once the trace is over, watches on only what the lines that ran can reach."""
        reach = self._narrow(Scope.FINISHED)
        if reach.refusals:  # The walk has stopped short, in a function that may never have run.
            return self.reach.watches + self.narrowed.watches
        return reach.watches
