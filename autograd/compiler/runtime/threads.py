"""Sharing a batch among cores, at a cost of about a microsecond.

A batch is cut into parts, and whichever worker is free claims the next. The calling thread is a
worker too, so it never waits for a helper that is asleep or has no core. Where the cuts fall does
not depend on the number of workers, and so neither does any result.

Helpers are Python threads that run native code. They poll for parts during a call and for a moment
after it. Then they sleep, and they end if no call has needed them for two seconds.
"""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np

from autograd.compiler.runtime.frames import (
    FRAME_WORDS,
    MAILBOX,
    PART,
    PARTS,
    Workspace,
    address_of,
    aligned_zeros,
)
from autograd.compiler.runtime.ir import INT, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps

# The words of the mailbox, through which the caller offers parts to the helpers. Words that
# different workers write are a cache line apart.
_UNCLAIMED, _COUNT, _STEPS, _FRAMES, _UNFINISHED, _BORROWED = 0, 1, 2, 3, 8, 16

_MAX_WORKERS = 8
_POLLS_BETWEEN_YIELDS = 4000
_YIELDS_BEFORE_SLEEP = 200
_SECONDS_BEFORE_ENDING = 2.0
_PROBE_SECONDS = 0.0005
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(KeyError, ValueError):  # joblib and job schedulers share out cores this way
        cores = min(cores or 1, int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(cores or 1, _MAX_WORKERS))


WORKERS = _worker_count()


def _claim_parts(fn: StepFunction, mailbox: Reg, worker: Any) -> None:
    with fn.while_true() as leave_unless:
        left = (mailbox + _UNCLAIMED).atomic_add(-1)
        leave_unless(left > 0)
        # The job is read only now: it cannot be replaced while one of its parts is unfinished.
        frame = mailbox.pointer(_FRAMES) + worker * FRAME_WORDS
        frame[PART] = mailbox[_COUNT] - left
        fn.run(mailbox.pointer(_STEPS), frame)
        (mailbox + _UNFINISHED).atomic_add(-1)


def _poll(fn: StepFunction, word: Reg, is_ready: Any) -> Reg:
    """Poll a word for a microsecond or two. If it is still not ready, yield the core."""
    with fn.loop(0, _POLLS_BETWEEN_YIELDS) as poll:
        poll.step = is_ready(word.atomic_load()).select(_POLLS_BETWEEN_YIELDS, 1, INT)
    ready = is_ready(word.atomic_load())
    with fn.when(~ready):
        fn.call(_YIELD, "i32")
    return ready


def in_parts(fn: StepFunction, steps: Ints) -> None:
    """Run the steps once for each part, on as many cores as are at hand."""
    parts, mailbox = fn.call_block[PARTS], fn.call_block.pointer(MAILBOX)
    with fn.when(parts.equals(1) | fn.call_block[MAILBOX].equals(0)):
        with fn.loop(0, parts) as part:
            fn.frame[PART] = part.index
            fn.run(steps)
        fn.ret()
    mailbox[_COUNT] = mailbox[_UNFINISHED] = parts
    mailbox[_STEPS], mailbox[_FRAMES] = steps, fn.frame
    (mailbox + _UNCLAIMED).atomic_store(parts)
    _claim_parts(fn, mailbox, 0)
    with fn.while_true() as leave_unless:
        leave_unless(~_poll(fn, mailbox + _UNFINISHED, lambda unfinished: unfinished.equals(0)))


def _serve(fn: StepFunction, mailbox_address: Reg, worker: Reg) -> None:
    """A helper's loop: run the parts that are offered, and return once it has long been idle."""
    mailbox = mailbox_address.cast("inttoptr", "ptr")
    with fn.loop(0, _YIELDS_BEFORE_SLEEP) as idle:
        ready = _poll(fn, mailbox + _UNCLAIMED, lambda unclaimed: unclaimed > 0)
        with fn.when(ready):
            _claim_parts(fn, mailbox, worker)
        needed = ready | (mailbox + _BORROWED).atomic_load().differs(0)
        idle.step = needed.select(0 - idle.index, 1)


class _Helper(threading.Thread):
    def __init__(self, mailbox: Any, worker: int) -> None:
        super().__init__(name=f"autograd-helper-{worker}", daemon=True)
        self.mailbox = mailbox
        steps = Steps(current_target())
        self.serve = steps.bind([steps.kernel(_serve, address_of(mailbox), worker)], Workspace())
        self.alarm = threading.Lock()  # released to wake it
        self.asleep = self.ended = False

    def run(self) -> None:
        while self.alarm.acquire(timeout=_SECONDS_BEFORE_ENDING) and not self.ended:
            self.serve()
            self.asleep = True
        self.ended = True

    def wake(self) -> None:
        self.asleep = False
        with suppress(RuntimeError):  # already released
            self.alarm.release()


class Helpers:
    """The process's pool of helpers. While one call uses them, any other runs without them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._mailbox = aligned_zeros(24, np.int64)
        self._words, self._address = self._mailbox.data, address_of(self._mailbox)
        self._helpers: dict[int, _Helper] = {}

    def run(self, function: Callable[[], bool], workspace: Workspace) -> None:
        """Call native code, with helpers for its `in_parts` steps if they are free."""
        if WORKERS == 1 or not self._lock.acquire(blocking=False):
            function()
            return
        try:
            workspace.call[MAILBOX], self._words[_BORROWED] = self._address, 1
            for worker in range(1, WORKERS):
                helper = self._helpers.get(worker)
                if helper is None or helper.ended:
                    helper = self._helpers[worker] = _Helper(self._mailbox, worker)
                    with suppress(RuntimeError):  # no more threads are allowed
                        helper.start()
                elif helper.asleep:
                    helper.wake()
            function()
        finally:
            workspace.call[MAILBOX] = self._words[_BORROWED] = 0
            self._lock.release()

    def dismiss(self) -> None:
        """End the helpers, so that none is in native code when Python frees it."""
        for helper in self._helpers.values():
            helper.ended = True
            helper.wake()
            if helper.is_alive():
                helper.join(timeout=1.0)


class Pacer:
    """Runs the same short job again and again, with helpers only while that proves quicker.

    Cores that share no cache can lose more time passing weights to and fro than they save. So a
    short probe of the slower way alternates with a period, 30 times as long, of the quicker one.
    """

    def __init__(self) -> None:
        self._helped, self._is_probe = True, False
        self._paces = {True: 0.0, False: 0.0}  # the best recent time per unit of work, by `_helped`
        self._best, self._time_left = math.inf, _PROBE_SECONDS

    def run(self, function: Callable[[], bool], workspace: Workspace, work: int) -> None:
        """Call native code. Its results do not depend on who helps."""
        began = perf_counter()
        if self._helped:
            helpers.run(function, workspace)
        else:
            function()
        taken = perf_counter() - began
        if taken < self._best * work:
            self._best = taken / work
        self._time_left -= taken
        if self._time_left < 0:
            self._paces[self._helped], self._best = self._best, math.inf
            self._is_probe = not self._is_probe
            quicker = self._paces[True] <= self._paces[False]
            self._helped = not self._helped if self._is_probe else quicker
            self._time_left = max(taken, _PROBE_SECONDS) * (0.9 if self._is_probe else 30)


helpers = Helpers()
atexit.register(helpers.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=helpers.__init__)  # type: ignore[misc]
