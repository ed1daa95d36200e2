"""The structure of what a traced function returns: numbers and arrays, in any nesting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autograd.arguments import flatten
from autograd.operation import data_of
from autograd.tape import Tape

# Rebuilds the structure from one result per part.
Builder = Callable[[Sequence[Any]], Any]


class Results:
    """A traced result, taken apart.

    Attributes:
        parts: The dimensions and nodes of each number or array in it.
        build: Puts one result per part back into the structure.
    """

    def __init__(self, result: Any, tape: Tape) -> None:
        self.parts: list[tuple[tuple[int, ...], list[int]]] = []
        self.build = self._take_apart(result, tape)
        if (
            type(result) is tuple
            and len(self.parts) == len(result)
            and not any(isinstance(item, (tuple, list, dict)) for item in result)
        ):
            self.build = tuple

    def _take_apart(self, result: Any, tape: Tape) -> Builder:
        if isinstance(result, dict):
            by_key = {key: self._take_apart(item, tape) for key, item in result.items()}
            return lambda parts: {key: build(parts) for key, build in by_key.items()}
        if not isinstance(result, tuple):
            try:
                shape, scalars = flatten(result, "the function's result")
            except ValueError:  # a list of arrays of different shapes stays a list
                pass
            else:
                self.parts.append((shape.dims, [tape.number(data_of(x)) for x in scalars]))
                index = len(self.parts) - 1
                return lambda parts: parts[index]
        builders = [self._take_apart(item, tape) for item in result]
        make = getattr(type(result), "_make", tuple if isinstance(result, tuple) else list)
        return lambda parts: make([build(parts) for build in builders])


def failed_check(tape: Tape) -> list[int]:
    """Two nodes: the number, from 1, of the first check that fails (else 0), and its value."""
    which, value = 0.0, 0.0
    for number, check in reversed(list(enumerate(tape.checks.values(), 1))):
        which = check.condition.emit("select", check.condition, which, float(number))
        value = check.condition.emit("select", check.condition, value, check.value)
    return [tape.number(which), tape.number(value)] if tape.checks else []
