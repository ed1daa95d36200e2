"""The names that some code uses, and the lines of it that a run goes through."""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from autograd.compiler.errors import is_users
from autograd.compiler.front.rewrite import is_rewritten


class Kind(Enum):
    """How a name is used."""

    GLOBAL = auto()
    FREE = auto()
    ATTRIBUTE = auto()
    IMPORT = auto()
    HANDLER = auto()  # `try` or `with`, which may catch an exception
    PATTERN = auto()  # `case Point(x)`, which reads a type and any attribute


class Use(NamedTuple):
    """One use of a name. For `np.random.normal`, `attributes` is `["random", "normal"]`."""

    kind: Kind
    name: str
    attributes: list[str]
    is_store: bool
    function: str
    line: int


_KINDS = {
    **dict.fromkeys(("GLOBAL", "NAME", "GLOBALS"), Kind.GLOBAL),
    **dict.fromkeys(("DEREF", "CLASSDEREF"), Kind.FREE),
    **dict.fromkeys(("ATTR", "METHOD", "FROM"), Kind.ATTRIBUTE),
}
_BY_OPCODE = {
    "IMPORT_NAME": Kind.IMPORT,
    "MATCH_CLASS": Kind.PATTERN,
    **dict.fromkeys(("PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"), Kind.HANDLER),
}


def uses(code: CodeType) -> list[Use]:
    """Every use in this code, and in the functions that it defines."""
    return _uses(code, tuple(code.co_lines()))  # code that differs only in its lines is equal


@lru_cache(maxsize=1024)
def _uses(code: CodeType, lines: tuple[tuple[int, int, int | None], ...]) -> list[Use]:
    found: list[Use] = []
    line_at = {start: line for start, _, line in lines if line}
    line, chain = code.co_firstlineno, None
    for step in dis.get_instructions(code):
        line = line_at.get(step.offset, line)
        if step.opname == "EXTENDED_ARG":
            continue
        # After `(a if c else b)`, an attribute belongs to either.
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD")
        if chain is not None and is_attribute and not step.is_jump_target:
            chain.append(step.argval)
            continue
        chain = None
        if kind := _BY_OPCODE.get(step.opname) or _KINDS.get(step.opname.rpartition("_")[2]):
            is_store = step.opname.startswith(("STORE", "DELETE"))
            if isinstance(step.argval, str) or step.opname in _BY_OPCODE:
                found.append(Use(kind, str(step.argval), [], is_store, code.co_name, line))
                if kind in (Kind.GLOBAL, Kind.FREE) and not is_store:
                    chain = found[-1].attributes
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found += uses(inner)
    return found


class Lines:
    """The lines of the user's code that a run went through."""

    def __init__(self) -> None:
        self._ran: dict[tuple[str, str, int], bool] = {}
        self._entered: set[tuple[str, str]] = set()

    def entered(self, code: CodeType) -> bool:
        """Whether this function may have been called."""
        return (code.co_filename, code.co_name) in self._entered

    def ran(self, file: str, use: Use) -> bool:
        """Whether this use may have happened."""
        return bool(self._runs(file, use))

    def ran_rewritten(self, file: str, use: Use) -> bool:
        """Whether it happened only in rewritten code, whose calls the recorder heard."""
        return all(self._runs(file, use))

    def _runs(self, file: str, use: Use) -> list[bool]:
        # The arms of a rewritten conditional run as lambdas.
        keys = (file, use.function, use.line), (file, "<lambda>", use.line)
        return [self._ran[key] for key in keys if key in self._ran]

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A block whose lines are noted. It runs several times more slowly."""
        users_files = lru_cache(maxsize=None)(is_users)

        def on_line(frame: FrameType, event: str, arg: object) -> Any:
            code = frame.f_code
            key = code.co_filename, code.co_name, frame.f_lineno
            self._ran[key] = self._ran.get(key, True) and is_rewritten(code)
            return on_line

        def on_call(frame: FrameType, event: str, arg: object) -> Any:
            code = frame.f_code
            if not users_files(code.co_filename):
                return None
            self._entered.add((code.co_filename, code.co_name))
            return on_line

        previous = sys.gettrace()
        try:
            sys.settrace(on_call)
            yield
        finally:
            sys.settrace(previous)
