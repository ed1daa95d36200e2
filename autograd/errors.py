"""TraceError, and finding the line of the user's code that it is about."""

from __future__ import annotations

import linecache
import os
import traceback
from collections.abc import Iterable
from types import FrameType

import numpy as np

_PACKAGE = os.path.dirname(__file__)
_LIBRARIES = tuple(
    folder + os.sep
    for folder in (_PACKAGE, os.path.join(os.path.dirname(_PACKAGE), "nn"), *np.__path__)
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

Location = tuple[str, int]


class TraceError(TypeError):
    """The function does something that compiled code could not repeat for other inputs."""


def is_users(filename: str) -> bool:
    """Whether a file is neither ours, NumPy's nor Python's own."""
    if filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename:
        return False
    return not filename.startswith((*_LIBRARIES, "<frozen"))


def users_line(frames: Iterable[tuple[FrameType, int]]) -> Location | None:
    """The first of these frames that is in the user's code, or else in a third party's."""
    lines = [(frame.f_code.co_filename, line) for frame, line in frames]
    candidates = [location for location in lines if is_users(location[0])]
    return min(candidates, key=lambda location: "-packages" in location[0], default=None)


def raised_at(error: BaseException) -> Location | None:
    """The last line of the user's code that an error came through."""
    return users_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def trace_error(what: str, remedy: str, location: Location | None) -> TraceError:
    """The error that says where, what, and what to write instead."""
    message = f"cannot compile {what}: {remedy}"
    if location is None:
        return TraceError(message)
    source = linecache.getline(*location).strip()
    return TraceError(
        f'{message}\n  File "{location[0]}", line {location[1]}\n    {source}'.rstrip()
    )
