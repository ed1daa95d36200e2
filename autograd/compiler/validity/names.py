"""The names that some code uses, read from its bytecode."""

from __future__ import annotations

import dis
import re
from enum import Enum, auto
from functools import lru_cache
from types import CodeType
from typing import NamedTuple


class Kind(Enum):
    """How a name is used."""

    GLOBAL = auto()
    FREE = auto()
    ATTRIBUTE = auto()
    IMPORT = auto()
    HANDLER = auto()  # `try` or `with`, which may catch an exception
    PATTERN = auto()  # `case Point(x)`, which reads a type and any attribute
    CALL = auto()  # a call of something that no name stands for, such as a parameter
    EQUALITY = auto()  # `==`, `!=` or `in`
    FORMAT = auto()  # an f-string, or `%`
    IDENTITY = auto()  # `is`, with anything but a constant


class Use(NamedTuple):
    """One use of a name. For `np.random.normal`, `attributes` is `["random", "normal"]`.

    For `getattr(x, "rate")`, the name is `getattr` and `attributes` is `["rate"]`.
    """

    kind: Kind
    name: str
    attributes: list[str]
    is_store: bool
    line: int
    is_on_self: bool = False


# Instructions are known by the ends of their names, which vary less between Python's versions.
_ENDINGS = {
    Kind.IMPORT: ("IMPORT_NAME",),
    Kind.GLOBAL: ("_GLOBAL", "_GLOBALS", "_NAME"),
    Kind.FREE: ("DEREF",),
    Kind.ATTRIBUTE: ("_ATTR", "_METHOD", "IMPORT_FROM"),
    Kind.HANDLER: ("PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"),
    Kind.PATTERN: ("MATCH_CLASS",),
    Kind.CALL: ("PUSH_NULL", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_FUNCTION_EX"),
    Kind.EQUALITY: ("COMPARE_OP", "CONTAINS_OP"),
    Kind.FORMAT: (
        "FORMAT_VALUE",
        "FORMAT_SIMPLE",
        "FORMAT_WITH_SPEC",
        "BINARY_MODULO",
        "BINARY_OP",
    ),
    Kind.IDENTITY: ("IS_OP",),
}
_KINDS = {
    opname: next((kind for kind, ends in _ENDINGS.items() if opname.endswith(ends)), None)
    for opname in dis.opmap.keys() - {"CALL_METHOD"}
}
_ONE_LOAD = r"LOAD_(?:FAST|FAST_BORROW|GLOBAL|DEREF|CONST|SMALL_INT|COMMON_CONSTANT) "
_LITERAL_CALL = re.compile(rf"({_ONE_LOAD}(?:LOAD_ATTR )*)LOAD_CONST ({_ONE_LOAD})?(?:PRE)?CALL")


def uses(code: CodeType) -> list[Use]:
    """Every use in this code, and in the functions that it defines."""
    inner = [use for each in code.co_consts if isinstance(each, CodeType) for use in uses(each)]
    return _own_uses(code, tuple(code.co_lines())) + inner


@lru_cache(maxsize=1024)  # the lines are part of the key: code that differs only in them is equal
def _own_uses(code: CodeType, lines: tuple[tuple[int, int, int | None], ...]) -> list[Use]:
    found: list[Use] = []
    line_at = {start: line for start, _, line in lines if line}
    line, chain = code.co_firstlineno, None
    steps = list(dis.get_instructions(code))
    for i, step in enumerate(steps):
        line = line_at.get(step.offset, line)
        if step.opname == "EXTENDED_ARG":
            continue
        # After `(a if c else b)`, an attribute belongs to either.
        is_attribute = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and not step.is_jump_target
        if chain is not None and is_attribute:
            chain.append(step.argval)
            continue
        chain = None
        if (kind := _KINDS.get(step.opname)) and _counts(step, steps[i - 1]):
            is_store = step.opname.startswith(("STORE", "DELETE"))
            is_on_self = kind is Kind.ATTRIBUTE and _loads_self(steps[i - 1])
            found.append(Use(kind, str(step.argval), [], is_store, line, is_on_self))
            if kind in (Kind.GLOBAL, Kind.FREE) and not is_store:
                chain = found[-1].attributes
            if kind is Kind.GLOBAL and step.argval == "type" and _is_of_self(steps[i + 1 : i + 3]):
                found[-1] = Use(Kind.ATTRIBUTE, "__class__", [], False, line, True)
            if kind is Kind.GLOBAL and step.argval in ("getattr", "hasattr"):
                found[-1] = _with_literal(found[-1], steps[i + 1 : i + 9])
    return found


def _counts(step: dis.Instruction, before: dis.Instruction) -> bool:
    if step.opname in ("STORE_NAME", "DELETE_NAME"):  # in a class's body, to the class itself
        return False
    if step.opname == "COMPARE_OP":
        return step.argval in ("==", "!=")
    if step.opname == "BINARY_OP":
        return step.argrepr == "%"
    if step.opname == "IS_OP":
        return before.opname != "LOAD_CONST"
    return not str(step.argval).startswith("@py")  # pytest's form of `assert` has such names


def _loads_self(step: dis.Instruction) -> bool:
    """From Python 3.13, one instruction may load two variables."""
    return "LOAD_FAST" in step.opname and step.argrepr.rpartition(" ")[2] == "self"


def _is_of_self(steps: list[dis.Instruction]) -> bool:
    """Whether these steps make the call `(self)`."""
    return len(steps) == 2 and steps[0].argval == "self" and "CALL" in steps[1].opname


def _with_literal(use: Use, steps: list[dis.Instruction]) -> Use:
    """With the name, if these steps make the call `(a.b, "name")` or `(a.b, "name", default)`."""
    match = _LITERAL_CALL.match(" ".join(step.opname for step in steps))
    if match:
        name, call = steps[match[1].count(" ")].argval, steps[match[0].count(" ")]
        if type(name) is str and call.arg == 2 + bool(match[2]):
            is_on_self = steps[0].argval == "self" and steps[1].opname == "LOAD_CONST"
            return use._replace(attributes=[name], is_on_self=is_on_self)
    return use
