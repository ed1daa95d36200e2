"""A call of a compiled function, as the driver sees it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from autograd.compiler.calls.cache import Entry
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.validity.state import Changes
from autograd.compiler.validity.watches import Watch
from autograd.core.ieee import Number
from autograd.engine import Value

MISSED: Any = object()
# The form of a result (a Layout, or whatever else is needed to build it), and its scalars.
Result = tuple[Any, list[Number]]
HUGE_NUMBER = Refusal(
    "a call with a whole number past 2**53", "pass a smaller one, or a float", is_certain=False
)
AGAIN = Refusal("a trace that has found a better way to make the next", "trace it again")


class Call:
    """Work to be done natively if possible: one call, or one for each of many rows.

    A *sample* is one set of arguments: a row's number, or 0 if there is only the one.

    Attributes:
        key: The layout of the arguments. The cache has other entries for other keys.
        roots: The function, and any other objects that it is given.
        values: The Values among the arguments.
        rows: How many samples are still to be done.
        refusal: Why these very arguments cannot go to native code, if they cannot.
        is_trial: Whether the arguments are only examples, whose result nobody needs.
        as_values: Whether the function is given Values in the place of numbers.
        seeks_gradient: Whether no path so far reaches a weight, so that more are worth a search.
        mixed_forms: Why paths may not give results of different forms, unless they may.
        changes: What is known of the function's state, if it may have any.
        has_changed_arguments: Whether its rehearsal has, so that they no longer fit its key.
        is_repeatable: Whether a trace after a rehearsal should give the same result.
        was_traced, reason: The driver sets these: whether it traced, and why Python ran if it did.
    """

    key: Hashable
    roots: Sequence[Any]
    values: Sequence[Value] = ()
    rows = 1
    refusal: Refusal | None = None
    is_batch = is_trial = as_values = seeks_gradient = was_traced = False
    keeps_graph = is_repeatable = True
    has_changed_arguments = False
    changes: Changes | None = None
    recorder_class: type[Recorder] = Recorder
    mixed_forms: Refusal | None = None
    reason: Refusal | Exception | None = None

    def types(self) -> Hashable:
        """The types of the numbers in the arguments, or None if they differ from row to row."""
        return ()

    def learn(self, watches: Sequence[Watch], is_often: bool) -> None:
        """Make state of what has changed under these watches, if the function may have any."""

    def start_again(self) -> bool:
        """A trace has ended with AGAIN. True if there is still work for the next to do."""
        return False

    def run_native(self, entry: Entry) -> Any:
        """The result; or MISSED if the entry lacks a path for some of the work."""
        raise NotImplementedError

    def run_python(self) -> Any:
        """The result; or MISSED if Python has done only some of the rows."""
        raise NotImplementedError

    def samples(self, entry: Entry) -> Iterable[int]:
        """The samples to trace, once native code has missed."""
        return () if self.was_traced else (0,)

    def trace(self, recorder: Recorder, entry: Entry, sample: int) -> Result:
        """Run the function on stand-ins for a sample."""
        raise NotImplementedError

    def objection_to(self, form: Any) -> Refusal | None:
        """Why a trace with a result of this form is not worth running, if it is not."""
        return None

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        """Run the plain function on a sample, and return the scalars of its result.

        This is a real run, so `run_python` must use its result rather than run it again. If it is
        known to be writing to its surroundings, all earlier samples must have their turn first.
        """
        raise NotImplementedError
