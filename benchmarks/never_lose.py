"""Check that `@ag.jit` costs little where it cannot win: `python -m benchmarks.never_lose`.

Each function runs with and without the decorator, in new processes. Over 1,000 calls and over
3,000, the decorator may cost 1.25 times the plain CPU time, plus 100 ms and 1 µs a call. Loading
the compiler counts. Between those two calls, resident memory may grow by 5 MB more than without
the decorator. Memory is read from /proc, so this needs Linux.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import math
import mmap
import random
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

import autograd as ag
from benchmarks.awkward import LOOPS
from benchmarks.table import duration, row, verdict

_SPARE_MEGABYTES = 5
_CALLS_PER_READING = 50


class Run(NamedTuple):
    """What one process measured.

    Attributes:
        seconds: The CPU time so far, by the number of calls made.
        megabytes: The resident memory, by the number of calls made.
        numbers: The results, and then the weights' gradients.
        printed: What the function printed.
        native: How many calls ran native.
        warnings: How many warnings were given.
    """

    seconds: dict[int, float]
    megabytes: dict[int, float]
    numbers: list[float]
    printed: str = ""
    native: int = 0
    warnings: int = 0


def bound(plain_seconds: float, calls: int) -> float:
    """The most seconds that the decorated calls may take."""
    return 1.25 * plain_seconds + 0.1 + 1e-6 * calls


def measure(name: str, is_jitted: bool, calls: int, most_seconds: float = math.inf) -> Run:
    """Make the calls, or as many as there is time for."""
    random.seed(0)
    loop = LOOPS[name]()
    arguments = [loop.arguments(call) for call in range(calls)]
    seconds, megabytes, numbers, total = {}, {}, [], ag.Value(0.0)
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("always")
        began = time.process_time()
        function = ag.jit(loop.function) if is_jitted else loop.function
        for done, args in enumerate(arguments, 1):
            result = function(*args)
            if loop.is_summed:
                total += result
                if done == calls:
                    total.backward()
            elif isinstance(result, ag.Value):
                result.backward()
            numbers.append(result.data if isinstance(result, ag.Value) else result)
            if done % _CALLS_PER_READING == 0:
                paused = time.process_time()
                seconds[done], megabytes[done] = paused - began, _resident_megabytes()
                began += time.process_time() - paused
                if seconds[done] > most_seconds:
                    break
    numbers += [w.grad for w in loop.weights]
    native = function.stats().native if is_jitted else 0
    return Run(seconds, megabytes, numbers, printed.getvalue(), native, len(warned))


def _resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def judge(plain: Run, jitted: Run, first: int, last: int) -> tuple[list[str], bool]:
    """The cells that follow a row's name, and whether the bounds hold."""
    cells, holds = [], True
    for calls in first, last:
        most, taken = bound(plain.seconds[calls], calls), jitted.seconds.get(calls, math.inf)
        shown = duration(taken) if taken < math.inf else f"stopped at {max(jitted.seconds):,}"
        cells.append(f"{duration(plain.seconds[calls])}; {shown}; {duration(most)}")
        holds &= taken <= most
    if last not in jitted.seconds:
        return [*cells, "", f"{jitted.native:,}", str(jitted.warnings), verdict(False)], False
    usual, growth = (run.megabytes[last] - run.megabytes[first] for run in (plain, jitted))
    holds &= growth <= usual + _SPARE_MEGABYTES
    cells += [f"{usual:.1f}; {growth:.1f} MB", f"{jitted.native:,}", str(jitted.warnings)]
    if jitted.printed != plain.printed or not np.allclose(
        jitted.numbers, plain.numbers, 1e-9, 1e-9
    ):
        return [*cells, "**failed**: the results differ"], False
    return [*cells, verdict(holds)], holds


def _in_new_process(name: str, is_jitted: bool, calls: int, most_seconds: float = math.inf) -> Run:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, name, is_jitted, calls, most_seconds).result()


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.never_lose", description=__doc__)
    parser.add_argument("filters", nargs="*", help="parts of rows' names; default: all")
    parser.add_argument("--thousands", type=int, default=3, help="of calls in all; at least 2")
    parser.add_argument("--rounds", type=int, default=3, help="of which the fastest counts")
    options = parser.parse_args()
    names = [n for n in LOOPS if any(part.lower() in n.lower() for part in options.filters or [""])]
    if not names:
        parser.error(f"no row matches {' '.join(options.filters)}")
    if options.thousands < 2 or options.rounds < 1:
        parser.error("--thousands must be at least 2, and --rounds at least 1")
    first, last, failures = 1000, 1000 * options.thousands, 0
    times = [f"{calls:,} calls: plain; `jit`; bound" for calls in (first, last)]
    columns = ["Function", *times, "Growth: plain; `jit`", "Native calls", "Warnings", "Holds"]
    print(f"{row(*columns)}\n{row(*['---'] * len(columns))}", flush=True)
    for name in names:
        plain, jitted = [], []
        for _ in range(options.rounds):
            plain.append(_in_new_process(name, False, last))
            # A function that loses badly could take minutes and gigabytes, so it is stopped.
            most_seconds = 2 + 2 * bound(plain[-1].seconds[last], last)
            jitted.append(_in_new_process(name, True, last, most_seconds))
        best = (min(runs, key=lambda r: r.seconds.get(last, math.inf)) for runs in (plain, jitted))
        cells, holds = judge(*best, first, last)
        print(row(name, *cells), flush=True)
        failures += not holds
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
