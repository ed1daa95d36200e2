"""Why a function is not compiled, and finding the line of the user's code that is the cause."""

from __future__ import annotations

import linecache
import os
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

import numpy as np

from autograd.core.errors import TraceError

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
NN_FOLDER = os.path.join(os.path.dirname(_PACKAGE), "nn") + os.sep
_LIBRARIES = (NN_FOLDER, *(folder + os.sep for folder in (_PACKAGE, *np.__path__)))
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

Location = tuple[str, int]


class Refusal(NamedTuple):
    """What stops a function from being compiled, and what to write instead.

    `is_certain` is false if the library only cannot tell that compiled code would be right.
    `is_irreversible` is true of an effect that the library could not take back.
    """

    what: str
    remedy: str
    location: Location | None = None
    is_certain: bool = True
    is_irreversible: bool = False

    def __str__(self) -> str:
        message = f"cannot compile {self.what}: {self.remedy}"
        if self.location is None:
            return message
        (file, line), source = self.location, linecache.getline(*self.location).strip()
        return f'{message}\n  File "{file}", line {line}\n    {source}'.rstrip()

    def at(self, location: Location | None) -> Refusal:
        """The same refusal, for this line."""
        return self._replace(location=location)

    def is_like(self, *others: Refusal) -> bool:
        """Whether it is one of these, at any line."""
        return any(self.what == other.what for other in others)

    def error(self) -> TraceError:
        """The same as an exception."""
        return TraceError(str(self))


RANDOM = Refusal("a random draw", "draw outside, and pass it as an input")
ASSIGNS = Refusal(
    "a function that assigns to its model or surroundings",
    "keep changing state in local variables and return it, or move the change out to the caller",
)
# The function is then traced again, with a path for each row that an input chooses.
NEEDS_REAL_ROWS = Refusal(
    "a change to a row that an input chose", "change a copy of it", is_certain=False
)
CLOCK = Refusal("a function that reads a clock", "read it outside")
WORLD = Refusal(
    "a function that uses a file or the environment", "do that outside", is_irreversible=True
)


class StopTracing(GeneratorExit):
    """Ends a trace. It is no Exception, so that the function's own handlers let it pass.

    As a GeneratorExit, it also ends a half-used generator quietly, if its `finally` has an effect.
    """


def warn_at_call(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's code that is running."""
    frames = enumerate(traceback.walk_stack(sys._getframe()), 1)
    level = next((level for level, (frame, _) in frames if is_users(frame.f_code.co_filename)), 1)
    warnings.warn(message, category, stacklevel=level)


def is_users(filename: str) -> bool:
    """Whether a file is neither ours, NumPy's nor Python's own."""
    if filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename:
        return False
    # NumPy 1.24 generates a wrapper for each of its functions, under a name of this form.
    return not filename.startswith((*_LIBRARIES, "<frozen", "<__array_function__"))


def _users_line(frames: Iterable[tuple[FrameType, int]]) -> Location | None:
    lines = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((location for location in lines if is_users(location[0])), None)


def running_line() -> Location | None:
    """The line of the user's code that is running."""
    return _users_line(traceback.walk_stack(sys._getframe()))


def raised_at(error: BaseException) -> Location | None:
    """The last line of the user's code that an error came through."""
    return _users_line(reversed(list(traceback.walk_tb(error.__traceback__))))
