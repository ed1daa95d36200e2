"""Running the user's function once on symbols, and refusing whatever would be frozen in."""

from __future__ import annotations

import gc
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, TypeVar

from autograd.arguments import Shape
from autograd.compiler.interception import Trace, intercepting, is_traced
from autograd.compiler.runtime.threads import other_threads
from autograd.compiler.surroundings import Surroundings
from autograd.compiler.watches import Watch
from autograd.engine import Value
from autograd.errors import (
    Location,
    TraceError,
    is_users,
    raised_at,
    trace_error,
    users_line,
)
from autograd.recording import recording
from autograd.tape import USE_FUNCTIONS, USE_TAKE

Result = TypeVar("Result")


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off the cycle collector, which would walk a growing graph over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def placeholders(trace: Trace, shapes: Sequence[Shape]) -> tuple[list[Any], list[list[int]]]:
    """Arguments of these shapes made of traced Values, and the input nodes of each."""
    symbols = [[trace.tape.input() for _ in range(shape.size)] for shape in shapes]
    args = [shape.rebuild(list(map(Value, each))) for shape, each in zip(shapes, symbols)]
    return args, [[symbol.node for symbol in each] for each in symbols]


def run_traced(run: Callable[[Trace], Result], surroundings: Surroundings) -> tuple[Trace, Result]:
    """Call `run` under a new trace. The surroundings are left as they were, whatever happens."""
    alone = not other_threads()
    try:
        trace, result = _attempt(run)
    finally:
        changed = [watch for watch in surroundings.watches() if watch.changed()]
        # What another thread did meanwhile must be left alone, and only a repeat can tell.
        ours = [w for w in changed if alone or _holds_symbols(w) or _repeats(run, w)]
        for watch in ours:
            watch.restore()
    if not ours:
        return trace, result
    try:
        blamed = _blame(run, ours[0])
    finally:
        for watch in ours:
            watch.restore()
    location = blamed[0] if blamed else None
    if ours[0].is_random:
        raise trace_error("a random draw", "draw outside, and pass it as an input", location)
    raise trace_error(
        "a function that assigns to its model or surroundings, or holds an iterator",
        "keep changing state in local variables, and return it",
        location,
    )


def _attempt(run: Callable[[Trace], Result]) -> tuple[Trace, Result]:
    trace = Trace()
    try:
        with collector_paused(), intercepting(trace), recording(True):
            result = run(trace)
    except Exception as error:
        refusal = trace.tape.error or _as_trace_error(error)
        if refusal is None or refusal is error:
            raise
        raise refusal from None
    finally:
        trace.tape.close()
    if trace.tape.error:
        raise trace.tape.error
    return trace, result


def _as_trace_error(error: Exception) -> TraceError | None:
    """Python rejects `items[value]` and `math.exp(value)` itself, without asking the Value."""
    location = raised_at(error)
    if isinstance(error, TraceError) or not isinstance(error, (TypeError, IndexError)):
        return None
    if re.search(r"indices.*Value|Value.*an integer|valid indices|as indices", str(error)):
        return trace_error("a traced Value as an index", USE_TAKE, location)
    if re.search(r"real number, not '?Value", str(error)):
        return trace_error("a traced Value as a float", USE_FUNCTIONS, location)
    return None


def _holds_symbols(watch: Watch) -> bool:
    held = Surroundings([getattr(watch.read, "__self__", None), watch.read()])
    return held.has_symbols or any(map(is_traced, held.values))


def _repeats(run: Callable[[Trace], Any], watch: Watch) -> bool:
    """Whether the same line changes `watch` each time that the function runs."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1.0)  # keeps the other threads out of the experiment
    try:
        first = _blame(run, watch)
        return first is not None and all(_blame(run, watch) == first for _ in range(2))
    finally:
        sys.setswitchinterval(interval)
        time.sleep(0)  # a thread that is waiting on the long interval gets its turn


class _Found(BaseException):
    pass


def _blame(run: Callable[[Trace], Any], watch: Watch) -> tuple[Location | None, int] | None:
    """Run again line by line. Returns the line that changes `watch`, and how many came before."""
    location: Location | None = None
    count = 0

    def on_event(frame: FrameType, event: str, arg: Any) -> Any:
        nonlocal watch, location, count
        if not is_users(frame.f_code.co_filename):
            return None
        if not count:
            watch = watch._replace(was=watch.read())
        elif watch.changed():
            raise _Found
        location, count = (frame.f_code.co_filename, frame.f_lineno), count + 1
        if event == "return" or "-packages" in location[0]:
            caller = frame.f_back if event == "return" else frame
            location = users_line(traceback.walk_stack(caller)) or location
        return on_event

    previous = sys.gettrace()
    sys.settrace(on_event)
    try:
        with suppress(Exception):
            _attempt(run)
    except _Found:
        return location, count
    finally:
        sys.settrace(previous)
    return None
