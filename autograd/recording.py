"""`no_grad`: switching off the recording of graphs, one thread at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

# Nearly always empty, which the engine can test far faster than a thread-local.
paused_threads: set[int] = set()


def is_recording() -> bool:
    """Whether results in this thread remember their parents."""
    return get_ident() not in paused_threads


@contextmanager
def recording(enabled: bool) -> Iterator[None]:
    """Turn recording on or off in this thread, for the length of a block."""
    thread = get_ident()
    restore = paused_threads.add if thread in paused_threads else paused_threads.discard
    try:
        (paused_threads.discard if enabled else paused_threads.add)(thread)
        yield
    finally:
        restore(thread)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without a graph: inside this block or decorated function, every result is a leaf."""
    with recording(False):
        yield
