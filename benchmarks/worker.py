"""What runs inside a contestant's process: setting a job up, checking it and timing it."""

from __future__ import annotations

import math
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from benchmarks.job import Job
from benchmarks.problems import Array

_SAMPLE_SECONDS = 0.02


class Entry(NamedTuple):
    """One contestant in one case.

    Attributes:
        library: Entries of one library share a process.
        workload: The `module.function` under `contestants` that sets the job up.
        args: That function's arguments.
        label: What the table calls it, if not by its library.
        scale: What its time is multiplied by.
    """

    library: str
    workload: str
    args: tuple[Any, ...]
    label: str = ""
    scale: float = 1.0


_ready: dict[Entry, tuple[Job, int]] = {}


def start(library: str) -> None:
    """Configure a new process."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["JAX_ENABLE_X64"] = str(library != "JAX float32")
    if library == "micrograd":  # it recurses once per node
        sys.setrecursionlimit(1_000_000)
        threading.stack_size(255 << 20)


def call(library: str, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, and return once this process has stopped using the CPU."""
    if library == "micrograd":
        with ThreadPoolExecutor(1) as thread_with_a_deep_stack:
            return thread_with_a_deep_stack.submit(function, *args).result()
    result = function(*args)
    # Thread pools spin for a while after their work, which would slow the next contestant.
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.0005:
            break
    return result


def prepare(entry: Entry) -> tuple[list[Array], float | None]:
    """Set up and warm up the entry's fastest form. Returns each form's numbers, and its memory."""
    jobs = _jobs(entry)
    results = [_flat((job.check or job.run)()) for job in jobs]
    for job in jobs:
        warm_up(job.run)
    paces = [_pace(job.run) for job in jobs]
    if len(jobs) > 1:  # in turn, so that a slow moment does not pick the form
        for _ in range(2):
            paces = [min(pace, _pace(job.run)) for job, pace in zip(jobs, paces)]
    job = jobs[paces.index(min(paces))]
    _ready[entry] = job, math.ceil(_SAMPLE_SECONDS / min(paces))
    return results, job.bytes_per_node


def warm_up(run: Callable[[], Any]) -> None:
    """Make enough calls for a Program to be specialised, unless they are slow."""
    deadline = time.monotonic() + 1
    for _ in range(120):
        run()
        if time.monotonic() > deadline:
            return


def sample(entry: Entry) -> tuple[float, float]:
    """The seconds that a prepared entry takes per unit of work, and the overhead among them."""
    job, calls = _ready[entry]
    overhead = _seconds(job.overhead, calls) if job.overhead else 0.0
    return _seconds(job.run, calls) / job.units, overhead / job.units


def first_call(entry: Entry) -> tuple[float, Array, float]:
    """The time and the numbers of an entry's very first call, and the process's peak megabytes."""
    (job,) = _jobs(entry)
    began = time.perf_counter()
    result = job.run()
    taken = time.perf_counter() - began
    return taken, _flat(result), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def forget() -> None:
    """Drop the jobs of the last case."""
    _ready.clear()


def _jobs(entry: Entry) -> list[Job]:
    module, function = entry.workload.split(".")
    jobs = getattr(import_module(f"benchmarks.contestants.{module}"), function)(*entry.args)
    return jobs if isinstance(jobs, list) else [jobs]


def _seconds(run: Callable[[], Any], calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - began) / calls


def _pace(run: Callable[[], Any]) -> float:
    calls = 1
    while (seconds := _seconds(run, calls)) * calls < _SAMPLE_SECONDS / 2:
        calls *= 4
    return seconds


def _flat(result: Any) -> Array:
    parts = result if isinstance(result, (tuple, list)) else [result]
    return np.concatenate([np.asarray(part, dtype=np.float64).ravel() for part in parts])
