"""Wrapping a long graph into rows, as text wraps.

An edge that would run to another row, or past other cards, starts from a repeat of its parent's
name instead, as on a circuit diagram. That leaves each row a graph of its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from autograd.view.graphs.layout import columns_from_right
from autograd.view.graphs.snapshot import Edge, Node, links_of

LONGEST_ROW = 20
_SHORTEST_ROW = 8


def wrap(nodes: Sequence[Node], edges: Sequence[Edge]) -> tuple[list[Node], list[Edge]]:
    """The same cards and edges, and the repeats, in a topological order that goes row by row."""
    column = dict(zip(nodes, columns_from_right(len(nodes), links_of(nodes, edges))))
    length = max(column.values()) + 1
    # A row is about as tall as its columns are full, so this gives the shape of a slide.
    rows = math.ceil(length / max(math.sqrt(len(nodes)), _SHORTEST_ROW))
    row = {node: (length - 1 - column[node]) * rows // length for node in nodes}
    computed = {edge.node for edge in edges}
    for parent, node, _ in sorted(edges, key=lambda edge: column[edge.node]):
        if parent not in computed or not parent.short:  # it stays beside its first use
            row[parent] = row[node]

    repeats: dict[Node, list[Node]] = {node: [] for node in nodes}
    shortened = []
    for parent, node, local in edges:
        if row[parent] != row[node] or column[parent] > column[node] + 1:
            parent = Node("repeat", parent.data, short=f"[{parent.short}]")
            repeats[node].append(parent)
        shortened.append(Edge(parent, node, local))
    in_rows = sorted(nodes, key=row.__getitem__)
    return [card for node in in_rows for card in (*repeats[node], node)], shortened
