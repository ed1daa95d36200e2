"""Timing a case's contestants in turn, each library in a process of its own."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks import worker
from benchmarks.problems import Array
from benchmarks.worker import Entry

_MOST_ROUNDS = 31
_LONG_SECONDS = 8  # a run this long is timed only once


@dataclass
class Measurement:
    """What one contestant did. `results` has the numbers of each of its forms."""

    results: list[Array] = field(default_factory=list)
    bytes_per_node: float | None = None
    megabytes: float = 0.0
    samples: list[tuple[float, float]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The lower quartile, since a busy machine only ever adds time, less the overhead's."""
        total, overhead = np.quantile(self.samples, 0.25, axis=0)
        return float(total - overhead)


class Processes:
    """A process per library, so that none pays for another's threads, heap or garbage."""

    def __init__(self) -> None:
        self.pools: dict[str, ProcessPoolExecutor] = {}

    def __enter__(self) -> Processes:
        return self

    def __exit__(self, *error: object) -> None:
        while self.pools:
            self.pools.popitem()[1].shutdown()

    def call(self, library: str, function: Callable[..., Any], *args: Any) -> Any:
        """Run a function of `worker` in that library's process."""
        if library not in self.pools:
            spawn = get_context("spawn")
            self.pools[library] = ProcessPoolExecutor(1, spawn, worker.start, (library,))
        return self.pools[library].submit(worker.call, library, function, *args).result()


def race(
    processes: Processes, entries: Sequence[Entry], seconds: float
) -> dict[Entry, Measurement]:
    """Time warmed-up calls."""
    found = {e: Measurement(*processes.call(e.library, worker.prepare, e)) for e in entries}
    for entry in _turns(entries, seconds, least_rounds=5):
        found[entry].samples.append(processes.call(entry.library, worker.sample, entry))
    for entry in entries:
        processes.call(entry.library, worker.forget)
    return found


def race_cold(entries: Sequence[Entry], seconds: float) -> dict[Entry, Measurement]:
    """Time first calls, each in a new process, where no cache can help."""
    found = {entry: _long_runs.get(entry) or Measurement() for entry in entries}
    for entry in _turns(entries, seconds, least_rounds=3):
        if entry in _long_runs:
            continue
        with Processes() as fresh:
            taken, result, found[entry].megabytes = fresh.call(
                entry.library, worker.first_call, entry
            )
        found[entry].samples.append((taken, 0.0))
        found[entry].results.append(result)
        if taken > _LONG_SECONDS:
            _long_runs[entry] = found[entry]
    return found


_long_runs: dict[Entry, Measurement] = {}


def _turns(entries: Sequence[Entry], seconds: float, least_rounds: int) -> Iterator[Entry]:
    """The entries round after round, back and forth, so that drift favours none."""
    deadline = time.monotonic() + seconds
    for done in range(_MOST_ROUNDS):
        if done >= least_rounds and time.monotonic() > deadline:
            return
        yield from reversed(entries) if done % 2 else entries
