"""The edges of a node that has more than two parents, and care for a graph while it is walked."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from operator import attrgetter
from typing import Any

from autograd.core.ieee import Number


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


_grad = attrgetter("grad")


def _put_back(values: Sequence[Any], grads: Sequence[float]) -> None:
    for value, grad in zip(values, grads):
        value.grad = grad


@contextmanager
def grads_kept(values: Sequence[Any]) -> Iterator[None]:
    """A block after which each of these Values has the `.grad` that it had before."""
    grads = list(map(_grad, values))
    try:
        yield
    finally:
        _put_back(values, grads)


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


def all_or_nothing(sweep: Callable[..., None]) -> Callable[..., None]:
    """A sweep that does not finish, as at Ctrl-C, adds nothing to the leaves that it is given."""

    @wraps(sweep)
    def guarded(leaves: Sequence[Any], nodes: Sequence[Any], output: Any, seed: float) -> None:
        grads = list(map(_grad, leaves))
        try:
            return sweep(leaves, nodes, output, seed)
        except BaseException:
            _put_back(leaves, grads)
            raise

    return guarded
