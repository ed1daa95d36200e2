"""Choosing the part of a graph to show.

Each part holds every node that uses one of its nodes, so each gradient in it is complete.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.engine import Value
from autograd.maths.arguments import whole_number

_CROWD = 12


def as_values(item: Any, what: str) -> list[Value]:
    """The Values in a Value, or in nested lists, arrays, dicts or generators of them."""
    if isinstance(item, Value):
        return [item]
    if isinstance(item, np.ndarray):
        item = item.flat
    elif isinstance(item, dict):
        item = item.values()
    if not isinstance(item, Iterable) or isinstance(item, (str, bytes)):
        raise TypeError(f"{what}, got {type(item).__name__}: {item!r:.60}")
    return [value for part in item for value in as_values(part, what)]


def distances(order: Sequence[Value]) -> dict[int, int]:
    """By id, the number of edges on the longest path from each Value to an output."""
    distance = dict.fromkeys(map(id, order), 0)
    for value in reversed(order):
        beyond = distance[id(value)] + 1
        for parent in value.parents:
            if distance.get(id(parent), beyond) < beyond:
                distance[id(parent)] = beyond
    return distance


def sources_in(order: Sequence[Value], wrt: object) -> list[Value]:
    """The option `wrt` as a list of Values of this graph."""
    sources = as_values(wrt, "wrt takes a Value or a list of Values")
    if not sources:
        raise ValueError("wrt is empty: give it at least one Value")
    present = set(map(id, order))
    for source in sources:
        if id(source) not in present:
            raise ValueError(
                f"wrt holds a Value that is not in this graph: {source.label or source}"
            )
    return sources


def narrow(order: list[Value], wrt: object, depth: int | None) -> list[Value]:
    """The Values of `order` that depend on `wrt` and lie within `depth` edges of an output."""
    if wrt is not None:
        kept = set(map(id, sources_in(order, wrt)))
        for value in order:
            if not kept.isdisjoint(map(id, value.parents)):
                kept.add(id(value))
        order = [value for value in order if id(value) in kept]
    if depth is not None:
        depth, distance = whole_number(depth, "depth", 0), distances(order)
        order = [value for value in order if distance[id(value)] <= depth]
    return order


def without_crowds(order: list[Value]) -> list[Value]:
    """Leave out the leaves that only a wide function of the user's reads, as a jitted loss does."""
    crowd, kept = set[int](), set[int]()
    for value in order:
        parents = value.parents
        is_wide = len(parents) > _CROWD and value.operation is not None and value.operation.by_user
        (crowd if is_wide else kept).update(map(id, parents))
    crowd -= kept
    return [value for value in order if value.operation or id(value) not in crowd]
