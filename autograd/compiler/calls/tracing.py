"""One trace of one sample, and whether it may be kept."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import Call
from autograd.compiler.calls.runners import interpret
from autograd.compiler.errors import ASSIGNS, Location, Refusal, StopTracing, raised_at
from autograd.compiler.trace.arrays import TracedArray
from autograd.compiler.trace.recorder import TOO_COSTLY, Recorder
from autograd.compiler.trace.tracked import Tracked
from autograd.compiler.validity.monitor import NEEDS_REHEARSAL, Monitor
from autograd.compiler.validity.reach import READS_GRAPH, Reach
from autograd.compiler.validity.watches import Watch
from autograd.core.edges import collector_paused
from autograd.core.hooks import listening
from autograd.core.ieee import Number, as_float

_DIFFERS = Refusal(
    "a function whose trace gave another result than its plain run",
    "use operators and the functions of autograd, math or NumPy",
    is_certain=False,
)


class Trace:
    """Runs the function on stand-ins, which leaves everything as it was.

    Args:
        call, entry, sample: What to trace, and for which entry.
        rehearsed: The scalars that a plain run has just given, if one has and changed nothing.
        notes_lines: Whether to note the line of each choice.
        may_merge: False to make a branch of each choice among Values.

    Attributes:
        refusal: Why it cannot be kept, if it cannot.
        has_failed: Whether the function raised. A stand-in may be to blame, or the function itself.
        recording, choices, choice_lines, reads_types: As the recorder left them.
        form: That of the result.
        work: What the plain function does, as far as the trace got, in eager ops.
        cost: What the trace itself took, in eager ops.
    """

    def __init__(
        self,
        call: Call,
        entry: Entry,
        sample: int,
        rehearsed: Sequence[Number] | None,
        notes_lines: bool,
        may_merge: bool = True,
    ) -> None:
        if entry.is_narrowed:  # what it does not watch may have changed
            entry.reach = Reach(call.roots, entry.executed)
        reach = entry.reach
        self.monitor = Monitor(call.roots, reach, entry.executed, rehearsed is not None)
        self.refusal: Refusal | None = None
        self.has_failed, self.form = False, None
        recorder = call.recorder_class(call.keeps_graph, self.monitor, interpret)
        recorder.catches, recorder.may_merge = reach.catches, may_merge and not reach.reads_graph
        recorder.may_fuse &= reach.names.isdisjoint(READS_GRAPH)
        recorder.keeps_edges = entry.needs_edges or "backward" in reach.names
        recorder.picks_rows = entry.picks_rows
        recorder.last_call = call.roots[0] if rehearsed is None else None
        recorder.is_trial, recorder.choice_lines = call.is_trial, [] if notes_lines else None
        if not may_merge:
            recorder.choose("with branches")
        with collector_paused(), closing(recorder):  # the collector need never walk the run's graph
            try:
                self._run(recorder, call, entry, sample, rehearsed)
            finally:
                recorder.undo()
            self._doubts, self.work, self.cost = recorder.doubts, recorder.work(), recorder.cost()
            self.recording, self.choices = recorder.recording, tuple(recorder.choices)
            self.choice_lines: list[Location | None] | None = recorder.choice_lines
            self.reads_types = recorder.reads_types
            entry.uses_numpy |= recorder.uses_numpy
            self._look_for_changes(recorder, call)

    @property
    def needs_rehearsal(self) -> bool:
        """Whether it came to unheard code, or ran out of budget before it had seen all the work."""
        return self.refusal is not None and self.refusal.is_like(NEEDS_REHEARSAL, TOO_COSTLY)

    def blame_stand_ins(self) -> bool:
        """It has failed where the plain function did not. True if the next will use fewer."""
        for give_up in self._doubts:
            give_up()
        return bool(self._doubts)

    def _run(
        self, recorder: Recorder, call: Call, entry: Entry, sample: int, rehearsed: Any
    ) -> None:
        # The handlers are inside the block, since dropping an error can close the run's generators.
        with listening(recorder):
            try:
                recorder.stop_if(self.monitor.starting(call.values))
                self.form, scalars = call.trace(recorder, entry, sample)
                recorder.set_outputs(scalars)
                if rehearsed is not None and call.is_repeatable and _differ(scalars, rehearsed):
                    recorder.stop(_DIFFERS)
            except StopTracing:
                pass
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # even sys.exit(), whose earlier effects must happen
                self.has_failed = recorder.refusal is None
                what = f"code that needs the numbers themselves ({error!r:.200})"
                self.refusal = Refusal(what, _DIFFERS.remedy, raised_at(error), is_certain=False)
        self.refusal = recorder.refusal or self.refusal

    def _look_for_changes(self, recorder: Recorder, call: Call) -> None:
        """A trace should end with everything as it was.

        It may not, if it has written to a place that is not state. Then that is taken back. Any
        other change was made by another thread, and stays.
        """
        changed = [watch for watch in self.monitor.watches if not watch.holds()]
        if changed and self.monitor.may_have_written:
            call.learn(self.monitor.watches, is_often=True)
        for watch in changed:
            self.refusal, self.has_failed = ASSIGNS.at(watch.where), False
            is_alone = threading.active_count() == 1 or call.changes is not None
            if self.monitor.may_have_written and (is_alone or _holds_stand_ins(watch, recorder)):
                watch.restore()


def _holds_stand_ins(watch: Watch, recorder: Recorder) -> bool:
    return any(type(x) in (Tracked, TracedArray) or id(x) in recorder.copied for x in watch.read())


def _differ(traced: Sequence[Number], plain: Sequence[Number]) -> bool:
    if len(traced) != len(plain):  # only a trace knows which containers were there before it
        return False
    a, b = (np.array([as_float(getattr(x, "_data", x)) for x in each]) for each in (traced, plain))
    scale = 1.0 + np.abs(b[np.isfinite(b)]).max(initial=0.0)
    with np.errstate(all="ignore"):
        return not np.allclose(a, b, 1e-6, 1e-9 * scale, equal_nan=True)
