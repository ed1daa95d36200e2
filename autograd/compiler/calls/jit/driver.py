"""What the driver keeps for a jitted function, from one call to the next."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from operator import is_
from typing import Any

from autograd.compiler.calls.driver import Driver
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Parents
from autograd.compiler.calls.jit.passing import Passing
from autograd.compiler.calls.policy import JitPolicy
from autograd.compiler.calls.shortcut import Shortcut
from autograd.compiler.errors import Refusal
from autograd.compiler.validity.state import Changes
from autograd.core.micrograd_names import hand_made_op
from autograd.engine import Value

CANNOT_WIN = Refusal(
    "this function to any gain, as its calls do too little or are too unlike each other",
    "decorate a function that does more, such as the loss of a whole batch",
)


class JitDriver(Driver):
    """The driver of a jitted function.

    Attributes:
        op: What the results' nodes are named after.
        shortcut: For a call like the last.
        last_path, repeats: The last call's path, and how many calls in a row took it before that.
        changes: What it has learned of the function's state. None if threads share the function.
        thread: The id of the thread that last called it.
        reason_aside: Why it now runs in Python for good, if it does.
    """

    policy: JitPolicy

    def __init__(self, name: str) -> None:
        super().__init__(JitPolicy())
        self.op, self.passing = hand_made_op(name), Passing(self.policy)
        self.shortcut: Shortcut | None = None
        self.last_path: Any = None
        self.repeats = 0
        self.changes: Changes | None = Changes()
        self.thread, self.reason_aside = 0, ""
        self._last_values = NO_PARENTS

    def parents(self, values: Sequence[Value]) -> Parents:
        """Weights that are passed again and again are looked over only once."""
        parents = self._last_values
        last = parents.vector.values
        if len(last) != len(values) or not all(map(is_, last, values)):  # == may be patched
            parents = Parents(values)
            self._last_values = NO_PARENTS if parents.computed else parents
        return parents

    def meet_thread(self) -> None:
        """A native call reads its state long before it writes it, so threads may not share one."""
        with self.lock:
            if self.changes is not None and self.thread in sys._current_frames():
                self.changes = self.shortcut = None
                self.cache.entries = {}
            self.thread = threading.get_ident()

    def step_aside(self) -> str:
        """Native code has cost more than it saved. Free it, say so once, and return the reason."""
        self.cache.entries, self.shortcut, self.last_path = {}, None, None
        self.passing, self._last_values = Passing(self.policy), NO_PARENTS
        self.warn(reason := self.reason or CANNOT_WIN)
        return str(reason)

    def warn(self, reason: Refusal | Exception | None) -> None:
        if not isinstance(reason, ImportError):  # without llvmlite, it is simply the plain function
            super().warn(reason)
