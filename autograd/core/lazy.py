"""Importing a heavy module only when it is first needed, in a way that is safe beside `fork`.

A child inherits each lock as it is, but not the thread that would let go of it. So a fork waits
until no thread is inside such an import, or holds any other of `fork_locks`.
"""

import os
from importlib import import_module
from threading import RLock
from typing import Any

fork_locks: list[Any] = [RLock()]


def load(name: str) -> Any:
    """The module of this name."""
    with fork_locks[0]:
        return import_module(name)


def _acquire() -> None:
    for lock in fork_locks:  # The thread that holds the first may add another meanwhile.
        lock.__enter__()


def _release() -> None:
    for lock in reversed(fork_locks):
        lock.__exit__(None, None, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
