"""Edges that are not two plain tuples, and care for a graph while it is walked."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class _Nothing(float):
    """A zero that the sweep can tell from any other, and so need never multiply by inf."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> float:
        return self  # An edge that is cut stays cut in a copy of its graph.

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (0.0,)  # A pickled list of gradients must open without this library.


NOTHING: float = _Nothing()


class LazyTuple(Sequence[Any]):
    """It reads, compares, prints and copies as a tuple, which is made only when it is needed."""

    __slots__ = ()

    def as_tuple(self) -> tuple[Any, ...]:
        """The items."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        return iter(self.as_tuple())

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self.as_tuple())

    def __getitem__(self, index: Any) -> Any:
        return self.as_tuple()[index]

    def __len__(self) -> int:
        return len(self.as_tuple())

    def __eq__(self, other: object) -> bool:
        return self.as_tuple() == other

    def __add__(self, other: Any) -> Any:
        return self.as_tuple() + other

    def __radd__(self, other: Any) -> Any:
        return other + self.as_tuple() if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return repr(self.as_tuple())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.as_tuple(),)


class CustomEdges(LazyTuple):
    """The `local_grads` of a node that sends its gradient in a way of its own.

    The engine calls `receivers` and `send`. To everything else, these are the local derivatives.
    """

    __slots__ = ()

    def receivers(self) -> Sequence[Any]:
        """What `send` writes to, and so what must come earlier in the topological order."""
        raise NotImplementedError

    def send(self, upstream: Any) -> None:
        """Pass this gradient of the node on to the receivers."""
        raise NotImplementedError


@contextmanager
def grads_kept(values: Sequence[Any]) -> Iterator[None]:
    """A block after which each of these Values has the `.grad` that it had before."""
    grads = [value.grad for value in values]
    try:
        yield
    finally:
        for value, grad in zip(values, grads):
            value.grad = grad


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
