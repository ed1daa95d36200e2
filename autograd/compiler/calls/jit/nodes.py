"""A native call in the eager graph.

Each Value that it returns is a node, whose parents are all the Values that it read. On the way
back they hand their gradients to one hidden node, which then sends them on together.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.compiler.runtime.cells import FEW, Cells
from autograd.compiler.trace.choices import as_class
from autograd.core.edges import NOTHING, CustomEdges, LazyTuple
from autograd.core.operation import Op
from autograd.engine import Value, new_node
from autograd.parameter import Parameter, ValueVector

Array = NDArray[np.float64]


class Parents:
    """Values that a call reads. To `backward()`, all the leaves among them are a single leaf.

    Attributes:
        values: The same, as a node's `parents`.
        computed: The Values that are no leaves.
    """

    operation = _mark = None
    parents = ()

    def __init__(self, values: Sequence[Value]) -> None:
        self.values, self.vector = tuple(values), ValueVector(values)
        self.computed = [x for _, x in self.vector.loose if x.parents]

    def data(self) -> Sequence[float] | Array:
        """A copy of their numbers."""
        return self.vector.read() if self.vector.values else ()

    def read_grads(self) -> Array:
        """A copy of their gradients."""
        return self.vector.read("grad")

    def add_to_grads(self, grads: Array) -> None:
        """Add to each one's gradient."""
        self.vector.add_to_grads(grads)

    @property
    def grad(self) -> Array:
        """For `backward()` to put back, if it is interrupted."""
        return self.read_grads()

    @grad.setter
    def grad(self, grads: Array) -> None:
        self.vector.write(grads, "grad")


NO_PARENTS = Parents([])


class _LastingParents(Parents):
    """Parents that many calls read, and that native code therefore reads and adds to."""

    def __init__(self, values: Sequence[Value]) -> None:
        super().__init__(values)
        self._data = Cells(self.values, ["_data"] * len(values))

    @cached_property
    def _grads(self) -> Cells:
        return Cells(self.values, ["grad"] * len(self.values))

    def data(self) -> Sequence[float] | Array:
        found = self._data.read()
        return super().data() if found is None else found

    def read_grads(self) -> Array:
        found = self._grads.read()
        return super().read_grads() if found is None else found

    def add_to_grads(self, grads: Array) -> None:
        if not self._grads.add(grads):
            super().add_to_grads(grads)


_lasting: weakref.WeakValueDictionary[tuple[int, ...], Parents] = weakref.WeakValueDictionary()


def lasting_parents(values: Sequence[Value]) -> Parents:
    """For the Values that a path has captured. Paths that capture the same ones share them."""
    key = tuple(map(id, values))
    if (parents := _lasting.get(key)) is None:
        loose = sum(type(value) is not Parameter for value in values)
        parents = _lasting[key] = (_LastingParents if loose >= FEW else Parents)(values)
    return parents


class _Joined(LazyTuple):
    """Long tuples end to end. Joining thousands of weights would add half to the time of a call."""

    def __init__(self, parts: list[tuple[Value, ...]]) -> None:
        self._parts = parts

    def as_tuple(self) -> tuple[Value, ...]:
        self._parts = [sum(self._parts, ())]  # A tuple that is alone is not copied.
        return self._parts[0]

    def __bool__(self) -> bool:
        return True


def _joined(parts: list[tuple[Value, ...]]) -> Any:
    return _Joined(parts) if len(parts) > 1 and sum(map(len, parts)) > 200 else sum(parts, ())


class CallEdges(CustomEdges):
    """The hidden node's edges.

    Args:
        groups: Its parents.
        gradients: Given a seed for each result, it finds the gradients of their weighted sum: one
            array for each group, then one by the results. A result that is alone takes no seed.
    """

    __slots__ = ("_gradients", "_results", "groups")

    def __init__(self, groups: Sequence[Parents], gradients: Callable[[Any], Sequence[Array]]):
        self.groups, self._gradients = groups, gradients
        self._results: list[weakref.ref[Value]] = []

    def results(self, op: Op, numbers: Sequence[float], classes: Sequence[type]) -> list[Value]:
        """A node for each of these numbers, in these classes."""
        parents = _joined([group.values for group in self.groups if group.values])
        hub = new_node(0.0, op, parents, self)
        nodes = [new_node(x, op, parents, _Result(hub, i)) for i, x in enumerate(numbers)]
        nodes = list(map(as_class, nodes, classes))
        self._results = list(map(weakref.ref, nodes))
        return nodes

    def gradients(self, upstreams: dict[int, float]) -> Sequence[Array]:
        """What these gradients of the results come to."""
        if len(self._results) == 1:
            return [_scaled(grads, upstreams[0]) for grads in self._gradients(())]
        seeds = np.zeros(len(self._results))
        seeds[list(upstreams)] = list(upstreams.values())
        return self._gradients(seeds)

    def receivers(self) -> Sequence[Any]:
        return [x for group in self.groups if group.vector.values for x in (group, *group.computed)]

    def send(self, upstream: Any) -> None:
        found = self.gradients(upstream)
        for group, grads in zip(self.groups, found):
            if group.values:
                group.add_to_grads(grads)
        if len(self._results) > 1:  # One result may have been computed from another.
            for result, grad in zip(self._results, found[-1].tolist()):
                if (node := result()) is not None:
                    node.grad = grad


def _scaled(grads: Array, upstream: float) -> Array:
    if upstream == 1.0:
        return grads
    with np.errstate(all="ignore"):
        scaled = grads * upstream
    return scaled if math.isfinite(upstream) else np.where(grads == 0.0, 0.0, scaled)


class _Result(CustomEdges):
    """From a result to the hidden node. To a reader of the graph, it has the ordinary edges."""

    __slots__ = ("_hub", "_position")

    def __init__(self, hub: Any, position: int) -> None:
        self._hub, self._position = hub, position

    def as_tuple(self) -> tuple[float, ...]:
        call = self._hub.local_grads
        found = call.gradients({self._position: 1.0})[: len(call.groups)]
        edges = zip(self._hub.parents, np.concatenate(found).tolist())
        return tuple(NOTHING if parent.parents and not grad else grad for parent, grad in edges)

    def receivers(self) -> Sequence[Any]:
        return (self._hub,)

    def send(self, upstream: Any) -> None:
        sent = self._hub.grad = self._hub.grad or {}
        sent[self._position] = sent.get(self._position, 0.0) + upstream  # A shallow copy sends too.
