"""Sharing rows among cores. Native code runs without the GIL, so plain threads do it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

from autograd.compiler.steps import MAX_CHUNK

# In units of one instruction on one row: about 0.2 ms, and about 20 ms.
_WORTH_A_THREAD = 6_000_000
_LONGEST_SLICE = 600_000_000


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_slices(run: Callable[[int, int], None], rows: int, work_per_row: int) -> None:
    """Call `run(start, stop)` over all the rows, in slices short enough for Ctrl-C to be heard."""
    work = rows * work_per_row
    if work < 2 * _WORTH_A_THREAD:
        run(0, rows)
        return
    workers = min(cores(), work // _WORTH_A_THREAD)
    # Several slices each, so that a core that starts late or is busy just takes fewer.
    size = rows // max(4 * workers, work // _LONGEST_SLICE)
    size += MAX_CHUNK - size % MAX_CHUNK
    starts = list(range(0, rows, size))[::-1]
    errors: list[BaseException] = []

    def take_slices() -> None:
        try:
            while not errors and (start := _next(starts)) is not None:
                run(start, min(start + size, rows))
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=take_slices) for _ in range(workers - 1)]
    for thread in threads:
        thread.start()
    take_slices()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def _next(starts: list[int]) -> int | None:
    try:
        return starts.pop()
    except IndexError:
        return None
