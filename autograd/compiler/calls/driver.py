"""The driver: the one loop behind `jit`, `compile`, `predict` and training.

    is there an entry for arguments of this layout,
    and is all that the function can read as it was?   ── no ──► make an entry
                      │                                               │
    run native code: did every guard hold?             ── no ──► trace, and try again
                      │ yes                                           │ refused
                  the result                                   run the plain function

A trace leaves everything as it was, and native code writes only once every guard has held. So the
function's effects happen once, whichever way it goes.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from autograd.compiler.calls.cache import Cache, Entry
from autograd.compiler.calls.call import AGAIN, MISSED, Call
from autograd.compiler.calls.policy import Policy
from autograd.compiler.calls.tracing import Trace
from autograd.compiler.errors import ASSIGNS, NEEDS_REAL_ROWS, RANDOM, Refusal, warn_at_call
from autograd.compiler.runtime.llvm import CompilingIsOff, current_target
from autograd.compiler.trace import recorder
from autograd.compiler.trace.arithmetic import NEEDS_EDGES
from autograd.compiler.trace.mixtures import NEEDS_BRANCHES
from autograd.compiler.validity.reach import Reach
from autograd.compiler.validity.watches import Watch
from autograd.core.errors import EagerWarning
from autograd.core.ieee import Number

NOT_PAID_FOR = Refusal(
    "a new shape or path yet, as the earlier traces have not paid for themselves",
    "if this keeps happening, pad the inputs to a few shapes",
)


class Driver:
    """Runs the calls of one function.

    Attributes:
        reason: Why the function last had to run in Python, other than to be traced.
        has_written: Whether it has ever changed its surroundings.
        lock: It is held while the function's state has stand-ins, or has been read for a call.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy, self.cache = policy, Cache()
        self.reason: Refusal | Exception | None = None
        self.has_warned = self.has_written = False
        self.lock = threading.RLock()
        self._last_watches: Sequence[Watch] = ()  # those of an entry that its own call has broken

    @property
    def has_effects(self) -> bool:
        """Whether the function is known to write, draw or print, so that no run may be extra."""
        reason = self.reason if isinstance(self.reason, Refusal) else None
        return self.has_written or bool(
            reason and (reason.is_irreversible or reason.is_like(RANDOM))
        )

    def run(self, call: Call) -> Any:
        """Do the call's work, and return its result."""
        while True:
            entry = self.find(call)
            while entry is not None and entry.refusal is None:
                result = call.run_native(entry)
                if result is not MISSED:
                    return result
                if entry.refusal is None and not self._explore(call, entry):
                    break
            if entry is not None and entry.refusal is AGAIN:
                entry = None
                if call.start_again():
                    continue
            if entry is not None and entry.refusal:
                call.reason = self.reason = entry.refusal
            result = call.run_python()
            if not call.is_trial:
                self.warn(call.reason)
            if result is not MISSED:
                return result

    def warn(self, reason: Refusal | Exception | None) -> None:
        """Say why the function runs in Python, unless that has been said or was asked for."""
        is_news = reason not in (None, NOT_PAID_FOR) and not isinstance(reason, CompilingIsOff)
        if is_news and not self.has_warned:
            self.has_warned = True
            warn_at_call(f"{reason}\nIt runs in Python instead.", EagerWarning)

    def find(self, call: Call) -> Entry | None:
        """The entry that is true now, which may be new and empty; or None, to run in Python."""
        if call.refusal:
            call.reason = call.refusal
            return None
        versions = self.cache.entries.get(call.key, ())
        for entry in versions:
            if (entry.types is None or entry.types == call.types()) and entry.watches.hold():
                entry.is_worth_compiling = True
                return entry
        if isinstance(self.reason, ImportError) or self.policy.is_backing_off(call.rows):
            call.reason = self.reason
            return None
        if not self.policy.can_afford_trace():
            call.reason = NOT_PAID_FOR
            return None
        try:
            current_target()
        except ImportError as error:
            call.reason = self.reason = error
            return None
        if not self.policy.may_add_entry(is_retrace=bool(versions)):
            self.cache.drop(call.key)
            call.reason = self.reason = self.reason or _never_the_same(versions)
            return None
        watches, self._last_watches = self._last_watches, ()
        call.learn([*watches, *(versions[0].watches if versions else ())], len(versions) > 1)
        entry = Entry(call.roots, self.policy.expects_to_last(call.rows), call.changes)
        self.cache.add(call.key, entry, self.policy)
        self.policy.note_entry(entry.watches.size)
        return entry

    def _explore(self, call: Call, entry: Entry) -> bool:
        """Trace what native code has missed. True if there is now new code to try."""
        is_new, repeats = entry.has_new_paths, 0
        if not self.policy.can_afford_trace():
            call.reason = NOT_PAID_FOR
            return False
        for sample in call.samples(entry):
            known = set(entry.paths)
            if not self._trace(call, entry, sample):
                return False
            if call.is_batch and not entry.is_worth_compiling:
                return False
            is_new, repeats = (is_new, repeats + 1) if known >= set(entry.paths) else (True, 0)
            has_branches = is_new and len(entry.paths) > 1
            if self.policy.has_traced_enough(repeats, has_branches, call.seeks_gradient):
                break
        if call.is_batch or repeats:  # a single call's path is compiled when it is taken again
            entry.discard_stale_code()
        return is_new and not entry.has_new_paths

    def _trace(self, call: Call, entry: Entry, sample: int) -> bool:
        """Trace one sample, and keep its path. False if Python must do the work."""
        call.was_traced = True
        self.policy.note_python(0)
        if self._is_full(entry) and self.policy.may_replace_path():
            entry.paths = dict(list(entry.paths.items())[1:])
        trace = self._complete_trace(call, entry, sample, () if entry.was_rehearsed else None)
        entry.was_rehearsed = False
        if trace.has_failed and call.is_trial and trace.choices:
            return False  # The examples may be to blame, and other numbers may do.
        refusal = trace.refusal
        is_writing = refusal is not None and refusal.is_like(ASSIGNS)
        has_had_its_run = is_writing and call.is_trial and self.has_written
        if (trace.needs_rehearsal or trace.has_failed or is_writing) and not has_had_its_run:
            as_values = call.as_values
            rehearsed = call.rehearse(sample, is_writing)  # It raises any error of the function's.
            change = next((watch for watch in trace.monitor.watches if not watch.holds()), None)
            if call.refusal:
                refusal = call.refusal
            elif change:
                refusal = refusal if is_writing else ASSIGNS.at(change.where)
            elif call.has_changed_arguments and not trace.has_failed:
                entry.was_rehearsed = True
                return False
            elif trace.has_failed and trace.blame_stand_ins():
                refusal = AGAIN
            elif not trace.has_failed or call.as_values != as_values:
                trace = self._complete_trace(call, entry, sample, rehearsed)
                refusal = trace.refusal
        if refusal is None and (objection := call.objection_to(trace.form)):
            self.cache.drop(call.key, entry)  # A later trace may take a path that does gain.
            call.reason = self.reason = objection
            return False
        if refusal is None:
            return self._keep(call, entry, trace)
        self._refuse(call, entry, refusal, trace)
        return False

    def _complete_trace(
        self, call: Call, entry: Entry, sample: int, rehearsed: Sequence[Number] | None
    ) -> Trace:
        """A trace that knew all its code in advance. One that finds more is made again."""
        may_merge = True
        while True:
            discoveries = entry.executed.count_discoveries()
            with self.lock if entry.executed.state.changes else nullcontext():
                trace = Trace(call, entry, sample, rehearsed, self._is_full(entry), may_merge)
            self.policy.note_trace(trace.work, trace.cost, is_whole=not trace.refusal)
            if trace.refusal and trace.refusal.is_like(NEEDS_REAL_ROWS) and entry.picks_rows:
                entry.picks_rows = False
            elif trace.refusal and trace.refusal.is_like(NEEDS_EDGES) and not entry.needs_edges:
                entry.needs_edges = True
            elif trace.refusal and trace.refusal.is_like(NEEDS_BRANCHES) and may_merge:
                may_merge = False
            elif trace.refusal or entry.executed.count_discoveries() == discoveries:
                return trace
            entry.reach = Reach(call.roots, entry.executed)

    def _is_full(self, entry: Entry) -> bool:
        return len(entry.paths) >= self.policy.max_paths or entry.size > recorder.MAX_OPS

    def _refuse(self, call: Call, entry: Entry, refusal: Refusal, trace: Trace) -> None:
        if not refusal.is_like(ASSIGNS, AGAIN):
            entry.refuse(refusal)
            entry.watch(trace.monitor.reach.watches)
            return
        self.cache.drop(call.key, entry)
        if refusal.is_like(AGAIN):
            entry.refuse(AGAIN)
            return
        self.has_written, state = True, entry.executed.state
        call.learn(trace.monitor.watches, is_often=True)
        if state.changes and state.changes.count > state.learned:
            # By the next call, these will also show what the caller changes.
            self._last_watches = trace.monitor.watches
            return
        if not self.policy.may_retry_after_write():
            call.reason = self.reason = refusal

    def _keep(self, call: Call, entry: Entry, trace: Trace) -> bool:
        self.policy.note_clean_trace()
        # If the surroundings keep changing, it helps to watch only what the executed lines read.
        entry.is_narrowed |= trace.monitor.is_narrowing or not entry.is_worth_compiling
        if entry.is_narrowed:
            entry.watch(trace.monitor.watches_on_what_was_read())
        elif entry.uses_numpy:
            entry.watch(entry.reach.watches)
        if trace.reads_types or entry.reach.reads_types or entry.reach.catches:
            entry.types = call.types()
            if entry.types is None:
                entry.refuse(MIXED_TYPES)
        if trace.choices not in entry.paths and entry.refusal is None:
            if call.mixed_forms and any(trace.form != form for _, form in entry.paths.values()):
                entry.refuse(call.mixed_forms)
            elif trace.choice_lines is not None:
                entry.refuse(_too_many_paths(entry, trace))
            else:
                entry.add(trace.choices, trace.recording, trace.form)
                self.cache.trim(entry)
        return entry.refusal is None


MIXED_TYPES = Refusal(
    "a function that can tell ints from floats, on rows that mix them",
    "give the rows as an array",
    is_certain=False,
)


def _never_the_same(versions: Sequence[Entry]) -> Refusal:
    watch = versions[0].watches.broken() if versions else None
    if watch is None:
        what = "a function whose arguments keep taking new forms"
        return Refusal(what, "pass numbers, in a few shapes, rather than text or new objects")
    what = "a function whose surroundings change from call to call"
    return Refusal(what, "pass what changes as an argument, or keep it in a Value", watch.where)


def _too_many_paths(entry: Entry, trace: Trace) -> Refusal:
    """It names the line at which this trace most often parts from the others."""
    steps = list(zip(trace.choice_lines or (), trace.choices))
    partings = [
        next((step for step, choice in zip(steps, other) if step[1] != choice), (None, None))
        for other in list(entry.paths)
    ]
    line, choice = max(partings, key=partings.count)
    what = f"a function with more than {len(entry.paths)} paths"
    remedy = "write the branch with autograd.where, maximum or take"
    if isinstance(choice, tuple):  # a pin: the number, and its use
        limit = f"each new number needs a path of its own, and it has {len(entry.paths)} paths"
        what = f"{choice[1].what} ({limit})"
        remedy = choice[1].remedy
    return Refusal(what, remedy, line, is_certain=False)
