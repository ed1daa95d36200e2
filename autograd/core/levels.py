"""What a transform knows of the Values that pass through its function.

A transform hands the function Values in place of numbers. The function must give the same result
as it would on the numbers, so these Values have to compare and copy as numbers do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from threading import get_ident
from typing import Any

from autograd.core.graph import topological_order
from autograd.core.hooks import leaf_listeners, levels
from autograd.core.operation import Differentiable

__all__ = ["Level", "level", "levels"]


class Level:
    """The block in which a transform calls its function. Nested ones share their variables.

    Args:
        variables, given: The fresh Values that the function gets, and what each stands for.

    Attributes:
        leaves_made: The ids of the leaves made during the call. Any other is from outside.
        hashed_a_number: Whether a Value that stands for a number was used as a key.
    """

    def __init__(self, variables: Sequence[Differentiable], given: Sequence[Any]) -> None:
        self.outer = outer = level()
        self.leaves_made: set[int] = set()
        self._arguments: dict[int, tuple[Differentiable, Any]] = outer._arguments if outer else {}
        self._unlisted: list[Iterable[tuple[Differentiable, Any]]] = (
            outer._unlisted if outer else []
        )
        self._unlisted.append(zip(variables, given))
        self.hashed_a_number = False
        self._is_number: dict[int, tuple[Differentiable, bool]] = outer._is_number if outer else {}

    def __enter__(self) -> Level:
        levels[get_ident()] = self
        leaf_listeners.add(self)
        return self

    def __exit__(self, *error: object) -> None:
        leaf_listeners.discard(self)
        if self.outer is None:
            levels.pop(get_ident(), None)
        else:
            levels[get_ident()] = self.outer
            self.outer.leaves_made |= self.leaves_made

    @property
    def arguments(self) -> dict[int, tuple[Differentiable, Any]]:
        """By the id of each variable, the variable and what it stands for. Few calls need it."""
        while self._unlisted:
            self._arguments.update((id(pair[0]), pair) for pair in self._unlisted.pop())
        return self._arguments

    def is_outside(self, leaf: Differentiable) -> bool:
        """Whether a gradient could be wanted for this leaf after the call."""
        return leaf._is_parameter or not (id(leaf) in self.leaves_made or leaf._is_constant)

    def is_number(self, value: Differentiable) -> bool:
        """Whether the function, called without a transform, would have a plain number here."""
        known = self._is_number
        for node in topological_order([value], skip=known):
            if node.operation is None:
                answer = node._is_constant or id(node) in self.arguments
            else:
                answer = all(type(x) is float or known[id(x)][1] for x in node.parents)
            known[id(node)] = node, answer
        return known[id(value)][1]

    def given(self, value: Differentiable) -> Differentiable:
        """The Value that a variable stands for. Any other stands for itself."""
        while id(value) in self.arguments and value.operation is not None:
            value = self.arguments[id(value)][1]
        return value


def level() -> Level | None:
    """The innermost transform that is running in this thread."""
    return levels.get(get_ident()) if levels else None
