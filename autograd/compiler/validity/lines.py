"""The lines of the user's code that some runs went through."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, FrameType
from typing import Any

from autograd.compiler.errors import Location, is_users
from autograd.compiler.trace.rewrite import is_rewritten


class Lines:
    """It starts with what `earlier` has noted.

    Attributes:
        ran: The lines that ran.
        ran_unheard: Those that ran without being rewritten, so that the recorder missed the calls.
    """

    def __init__(self, earlier: Lines | None = None) -> None:
        self.ran: set[Location] = set(earlier.ran if earlier else ())
        self.ran_unheard: set[Location] = set(earlier.ran_unheard if earlier else ())
        self._entered: set[tuple[str, str]] = set(earlier._entered if earlier else ())

    def entered(self, code: CodeType) -> bool:
        """Whether this function may have been called."""
        return (code.co_filename, code.co_name) in self._entered

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A block whose lines are noted. It runs several times more slowly."""
        is_users_file = cache(is_users)

        def on_line(frame: FrameType, event: str, arg: object) -> Any:
            line = frame.f_code.co_filename, frame.f_lineno
            self.ran.add(line)
            if not is_rewritten(frame.f_code):
                self.ran_unheard.add(line)
            return on_line

        def on_call(frame: FrameType, event: str, arg: object) -> Any:
            code = frame.f_code
            if not is_users_file(code.co_filename):
                return None
            self._entered.add((code.co_filename, code.co_name))
            return on_line

        previous = sys.gettrace()
        try:
            sys.settrace(on_call)
            yield
        finally:
            sys.settrace(previous)
