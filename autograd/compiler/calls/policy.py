"""When it is worth tracing, compiling or specialising, and when to step aside.

Tracing costs more than a call in Python, so it has to be paid for by native calls. Every decision
here rests on counts and not on a clock, so that a program's results repeat from run to run.
"""

from __future__ import annotations

import math

import numpy as np

from autograd.compiler.trace.recording import Recording
from autograd.core import ops


class Policy:
    """The counts for one function. The class attributes are its limits.

    Attributes:
        native_runs: The native calls, or rows, that have not yet gone towards paying for a trace.
    """

    max_paths = 64
    max_versions = 4  # states of the surroundings that are kept for one layout of the arguments
    max_layouts = 512
    runs_per_trace = 200  # how many native runs pay for one trace
    max_unpaid_traces = 16
    calls_to_interpret = 100
    min_size_to_interpret = 2000  # LLVM compiles a smaller recording with no pause to speak of
    rows_to_confirm = 8  # the rows that must bring no new path before those found are compiled
    rows_in_python = 256  # at a stretch, before the cache is asked again
    rows_to_reach_a_weight = 100
    rows_per_path, free_rows = 32, 512  # see `may_compile_training`
    # One native call of training does about this much work, some 20 ms, so that Ctrl-C is heard.
    work_per_call = 1_000_000_000
    bytes_to_prefetch = 4 << 20  # A larger table of rows does not stay in the processor's cache.

    def __init__(self) -> None:
        self.native_runs = 0
        self._python_rows = 0
        self._unpaid_traces = 0.0
        self._writing_runs = 0
        self._back_off, self._next_back_off = 0, 64

    def note_python(self, rows: int) -> None:
        """Count the rows that are about to run in Python. A trace counts as 0."""
        self._python_rows += rows

    # Tracing

    def note_entry(self, watched: int) -> None:
        """A new entry has been made, which watches so many words."""

    def note_trace(self, work: float, cost: float, is_whole: bool) -> None:
        """A trace has recorded this much of the plain function's work, at this cost."""

    def can_afford_trace(self) -> bool:
        """Whether another trace is within what the user may lose."""
        return True

    def is_backing_off(self, rows: int) -> bool:
        """Whether these next calls should run in Python, without a trace."""
        if self._back_off <= 0:
            return False
        self._back_off -= rows
        return True

    def may_add_entry(self, is_retrace: bool) -> bool:
        """Charge for a new entry, or else start to back off.

        A new layout of the arguments is likelier to come again than changed surroundings are to
        last, so it is charged less.
        """
        paid, self.native_runs = self.native_runs / self.runs_per_trace, 0
        self._unpaid_traces = max(0.0, self._unpaid_traces - paid) + (1 if is_retrace else 1 / 8)
        if self._unpaid_traces <= self.max_unpaid_traces:
            return True
        self._unpaid_traces = self.max_unpaid_traces - 1
        self._start_backing_off()
        return False

    def may_retry_after_write(self) -> bool:
        """A function may fill a cache on its first call, so back off only after a second write."""
        self._writing_runs += 1
        if self._writing_runs > 1:
            self._start_backing_off()
        return self._writing_runs <= 1

    def note_clean_trace(self) -> None:
        """A trace has changed nothing."""
        self._writing_runs = 0

    def may_replace_path(self) -> bool:
        """Whether a full entry has earned a new path in the place of its oldest."""
        has_paid = self.native_runs >= self.runs_per_trace
        self.native_runs -= self.runs_per_trace * has_paid
        return has_paid

    def has_traced_enough(self, repeats: int, has_branches: bool, seeks_gradient: bool) -> bool:
        """Whether to stop tracing rows, after this many in a row have brought no new path."""
        wanted = self.rows_to_reach_a_weight if seeks_gradient else 0
        return repeats >= max(wanted, self.rows_to_confirm if has_branches else 0)

    def _start_backing_off(self) -> None:
        self._back_off = self._next_back_off
        self._next_back_off = min(2 * self._next_back_off, 1 << 16)

    # Compiling

    def expects_to_last(self, rows: int) -> bool:
        """Whether a new entry is worth compiling at once, rather than when it is next found."""
        return self._unpaid_traces < 3 or rows >= self.runs_per_trace

    def may_compile_training(self, paths: int) -> bool:
        """Charge for compiling all the paths again, if Python has done as much work meanwhile."""
        cost = self.rows_per_path * paths
        if cost > self._python_rows + self.free_rows:
            return False
        self._python_rows -= cost
        return True

    def calls_before_specialising(self, recording: Recording, has_effects: bool = False) -> int:
        """How many calls the interpreter takes, before the recording gets code of its own."""
        return 0 if len(recording.args) < self.min_size_to_interpret else self.calls_to_interpret

    def gains_from_specialising(self, recording: Recording) -> bool:
        """The interpreter goes straight to a table's entry. Specialised code tests every one."""
        entries = recording.count_args({ops.pick: 1, ops.interpolate: 1})
        return entries <= max(50_000, 0.9 * len(recording.args))


class JitPolicy(Policy):
    """`jit` interprets every new path, which costs only a few calls in Python.

    It must never be much slower than the plain function, so it keeps an account of what it has
    cost beyond that. The unit is one eager op, forward and backward: about 0.6 µs. The prices here
    and in `jit/paths.py` are measured ones, and `benchmarks/never_lose.py` checks the outcome.

    Attributes:
        has_lost: Whether the account is past its limit. The function then runs in Python for good.
    """

    runs_per_trace = 8
    calls_to_interpret = 1500  # Specialising takes at least as long as so many interpreted calls.
    # With several paths, or with nested arguments, a shortcut is made after so many like calls.
    repeats_to_expect_path = 8
    gradients_on_trust = 32  # the calls that find their gradient before any backward() has come
    # An argument is held only if it has so many numbers. One that is no weights must first be
    # passed again so many times in a row.
    min_size_to_hold, repeats_to_hold, max_held = 64, 2, 8
    # Each that is held needs traces of its own, and plain data gains less from them.
    calls_to_pay_for_weights, calls_to_pay_for_data = 32, 1000
    # The limit is so many ops, and this share of the plain time for 1,000 calls or more.
    allowance, share = 12_000.0, 0.15
    # It also gives up once native calls have lost this much, if none was quicker than Python.
    loss_before_a_win = 5000.0

    def __init__(self) -> None:
        super().__init__()
        self.has_lost, self._loss, self._calls = False, 0.0, 0
        self._native_loss = 0.0
        self._work, self._counted_calls = 0.0, 0  # the mean over the calls that were counted
        self._knows_work = False  # that of a call like the one for which an entry was last made

    def charge(self, loss: float, calls: int = 1) -> None:
        """Add to the account. A trace, which is no call, may yet earn back what it has cost."""
        self._loss += loss
        self._calls += calls
        if calls and loss > 0 and self._loss > self.allowance:
            self.has_lost = self._loss > self._limit()

    def note_native(self, loss: float) -> None:
        """A call has run native. Its loss is negative if it was quicker than Python."""
        self.charge(loss)
        self._native_loss += loss if loss > 0 else -math.inf
        if self._native_loss > self.loss_before_a_win:
            self.has_lost = self.allowance < math.inf

    def may_start(self, loss: float) -> bool:
        """Whether to run a new path whose calls would each lose this much, or else to back off.

        The first native call has to wait for LLVM, which is wasted on a function that cannot gain.
        A toy is let through, so that a first try of `jit` shows what it does.
        """
        has_run_native = self._native_loss != 0
        if has_run_native or loss <= self.allowance / 120:
            return True
        self._start_backing_off()
        return False

    def _limit(self, work: float = 0.0) -> float:
        return self.allowance + self.share * max(self._work, work) * max(self._calls, 1000)

    def budget(self, work: float) -> float:
        """The most that a trace may cost, once it has seen this much of the function's work."""
        return self._limit(work) - self._loss

    def needs_work_counted(self) -> bool:
        """Whether the account has run out before anything has seen how much a call does.

        Looking over a large data set can cost the whole allowance, and the work on it may repay it.
        """
        return not (self._knows_work or self.can_afford_trace())

    def note_work(self, work: float) -> None:
        """A whole call, in Python or in a trace, has done this much."""
        self._counted_calls += 1
        self._work += (work - self._work) / self._counted_calls
        self._knows_work = True

    def note_entry(self, watched: int) -> None:
        self._knows_work = False
        self.charge(1000 + watched / 10, calls=0)

    def note_trace(self, work: float, cost: float, is_whole: bool) -> None:
        if is_whole:
            self.note_work(work)
        elif not self._counted_calls:
            self._work = max(self._work, work)
        self.charge(200 + 700 * is_whole + cost, calls=0)

    def can_afford_trace(self) -> bool:
        """A fifth of the limit is kept for the calls that are traced already to earn more."""
        return self._loss < 0.8 * self._limit()

    def calls_before_specialising(self, recording: Recording, has_effects: bool = False) -> int:
        # A call spends most of its time elsewhere if it is small, does little with each input, or
        # stores into Python's objects. The interpreter is already quick on layers.
        is_small = len(recording.args) < max(500, 4 * len(recording.input_slots()))
        gains_little = has_effects or is_small or _is_layers(recording)
        return self.calls_to_interpret * (20 if gains_little else 1)

    def gains_from_specialising(self, recording: Recording) -> bool:
        """The layers of a large batch compile slowly, into code that the interpreter outruns."""
        is_large_batch = len(recording.args) > 500_000 and _is_layers(recording)
        return not is_large_batch and super().gains_from_specialising(recording)


def _is_layers(recording: Recording) -> bool:
    """Whether it is mostly long dot products that share their factors."""
    counts = np.diff(recording.ends)
    is_mostly_dots = 2 * counts[counts >= 16].sum() > counts.sum() > 20_000
    return bool(is_mostly_dots and counts.mean() > 2.5)
