"""Reading an error that came out of a student's code."""

from __future__ import annotations

import dis
import re
import traceback
from collections import Counter
from pathlib import Path

_LIBRARY = Path(__file__).parents[2]
_OPERATOR = re.compile("__r?(add|sub|mul|truediv|pow|neg)__")


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The calls in the student's file, outermost first, without those in a library that it uses."""
    frames = traceback.extract_tb(error.__traceback__)
    outside = (x.filename for x in frames if not Path(x.filename).is_relative_to(_LIBRARY))
    file = next(outside, None)
    return [frame for frame in frames if frame.filename == file]


def operators_in(error: BaseException) -> list[str]:
    """The student's methods such as `__add__` that were running, outermost first."""
    return [frame.name for frame in _frames(error) if _OPERATOR.fullmatch(frame.name)]


def lines_of(error: BaseException) -> list[str]:
    """The student's first line and last one; for a recursion, the line that keeps coming back."""
    lines = [
        f"in {x.name}, line {x.lineno} of {Path(x.filename).name}: {x.line}".removesuffix(": ")
        for x in _frames(error)
    ]
    if isinstance(error, RecursionError):
        return [line for line, _ in Counter(lines).most_common(1)]
    return lines[:1] + lines[1:][-1:]


def refuses(error: Exception, number: float) -> bool:
    """Whether an op failed only because it takes no plain number, or none of this kind."""
    if isinstance(error, AttributeError):
        return error.obj is number
    return is_on_purpose(error) and isinstance(error, (AssertionError, TypeError, ValueError))


def is_on_purpose(error: Exception) -> bool:
    """Whether it comes from a `raise` or an `assert`. Python's own come from other instructions."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    instruction = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return instruction == "RAISE_VARARGS"
