"""Running code that may never end."""

from __future__ import annotations

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from autograd.core.edges import collector_paused

Result = TypeVar("Result")

# Seconds of the processor's time, which neither a busy machine nor a debugger's prompt uses up.
# An expression takes about a thousandth of this.
_LIMIT = 0.3
_DEPTH = 1000


class Endless(BaseException):
    """Raised inside code that has run for too long. `except Exception` does not swallow it."""


class Watchdog:
    """Ends calls in the thread that made it. `watching` makes one."""

    def __init__(self) -> None:
        self._thread = ctypes.c_ulong(threading.get_ident())
        self._started: float | None = None

    def run(self, function: Callable[[], Result]) -> Result:
        """Call `function`. An endless loop raises Endless, and a recursion RecursionError."""
        try:
            self._started = time.process_time()
            return function()
        finally:
            self._started = None

    def _watch(self, done: threading.Event) -> None:
        modules, clock_reset = len(sys.modules), 0.0
        while not done.wait(0.02):
            now, started = time.process_time(), self._started
            if len(sys.modules) != modules:  # an import may be slow, and is no loop
                modules, clock_reset = len(sys.modules), now
            elif started is not None and now - max(started, clock_reset) > _LIMIT:
                clock_reset = now
                ctypes.pythonapi.PyThreadState_SetAsyncExc(self._thread, ctypes.py_object(Endless))


@contextmanager
def watching() -> Iterator[Watchdog]:
    """A block with a Watchdog."""
    watchdog, done, limit = Watchdog(), threading.Event(), sys.getrecursionlimit()
    # Scripts often raise the limit so far that the interpreter would crash before it got there.
    sys.setrecursionlimit(min(limit, _DEPTH + sum(1 for _ in traceback.walk_stack(None))))
    try:
        threading.Thread(target=watchdog._watch, args=(done,), daemon=True).start()
        with collector_paused():  # a collection in a large session could use up the time
            yield watchdog
    finally:
        done.set()
        sys.setrecursionlimit(limit)
