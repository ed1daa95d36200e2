"""Running the user's function once on symbols, and refusing whatever would be frozen in."""

from __future__ import annotations

import gc
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, TypeVar

from autograd.arguments import Shape
from autograd.compiler.crew import other_threads
from autograd.compiler.errors import Location, TraceError, is_users, trace_error, users_line
from autograd.compiler.interception import Trace, intercepting
from autograd.compiler.surroundings import Surroundings, Watch
from autograd.compiler.symbols import USE_FUNCTIONS, USE_TAKE
from autograd.engine import Value
from autograd.recording import recording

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
        changed = _undo(surroundings, generators_too=alone)
    for watch in changed:
        # Another thread may have drawn from a global generator, so it takes a repeat to tell.
        shared = watch.is_random and not alone
        blamed = [_blame(run, watch, surroundings) for _ in range(3 if shared else 1)]
        if shared and (blamed[0] is None or len(set(blamed)) > 1):
            continue
        location = blamed[0][0] if blamed[0] else None
        if watch.is_random:
            watch.restore()
            raise trace_error("a random draw", "draw outside, and pass it as an input", location)
        raise trace_error(
            "a function that assigns to its model or surroundings, or holds an iterator",
            "keep changing state in local variables, and return it",
            location,
        )
    return trace, result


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
    location = users_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    if isinstance(error, TraceError) or not isinstance(error, (TypeError, IndexError)):
        return None
    if re.search(r"indices.*Value|Value.*an integer|valid indices|as indices", str(error)):
        return trace_error("a traced Value as an index", USE_TAKE, location)
    if re.search(r"real number, not '?Value", str(error)):
        return trace_error("a traced Value as a float", USE_FUNCTIONS, location)
    return None


def _undo(surroundings: Surroundings, generators_too: bool) -> list[Watch]:
    """Restore what has changed, and return it."""
    changed = [watch for watch in surroundings.watches() if watch.changed()]
    for watch in changed:
        if generators_too or not watch.is_random:
            watch.restore()
    return changed


class _Found(BaseException):
    pass


def _blame(
    run: Callable[[Trace], Any], watch: Watch, surroundings: Surroundings
) -> tuple[Location, int] | None:
    """Run again line by line. Returns the line that changes `watch`, and how many came before."""
    if watch.is_random:
        watch = watch._replace(was=watch.read())
    lines: list[Location] = []

    def on_event(frame: FrameType, event: str, arg: Any) -> Any:
        if not is_users(frame.f_code.co_filename):
            return None
        if lines and watch.changed():
            raise _Found
        if event == "line":
            lines.append((frame.f_code.co_filename, frame.f_lineno))
        elif event == "return" and (caller := users_line(traceback.walk_stack(frame.f_back))):
            lines.append(caller)
        return on_event

    previous = sys.gettrace()
    sys.settrace(on_event)
    try:
        with suppress(Exception):
            _attempt(run)
    except _Found:
        return lines[-1], len(lines)
    finally:
        sys.settrace(previous)
        _undo(surroundings, generators_too=not other_threads())
    return None
