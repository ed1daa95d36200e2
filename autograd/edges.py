"""The edges of a node that does not fit the engine's two parent slots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograd.ieee import Number

# The gradient of a node that nothing has reached. It is told from a computed 0.0 by identity.
NOTHING = float("0")


class Edges:
    """Any number of parents, each with its local derivative (None where the edge is cut)."""

    __slots__ = ("local_grads", "parents")
    parents: Sequence[Any]
    local_grads: Sequence[Number]

    def __init__(self, parents: Sequence[Any], local_grads: Sequence[Number]) -> None:
        self.parents = parents
        self.local_grads = local_grads

    def receivers(self) -> Sequence[Any]:
        """What `send` writes to, and so what must come earlier in the topological order."""
        return self.parents

    def send(self, upstream: Any) -> None:
        """The chain rule: add upstream * local to each parent's gradient."""
        for parent, local in zip(self.parents, self.local_grads):
            if local is not None and type(parent) is not float:
                parent.grad += upstream * local
