"""Checking a Network's edges, and putting its nodes in order."""

from __future__ import annotations

import operator
import warnings
from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

Name = str | int
Edge = tuple[Name, Name]


class Wiring:
    """An acyclic set of edges from named inputs to named outputs.

    Attributes:
        inputs, outputs: Their names, as given.
        order: Every name, the inputs first and each other node after all that feed it.
        back, front: For each name, the nodes that feed it and those that it feeds.
    """

    def __init__(self, inputs: Iterable[Name], outputs: Iterable[Name], edges: Iterable[Edge]):
        self.inputs, self.outputs = _names(inputs, "inputs"), _names(outputs, "outputs")
        pairs = [_edge(edge) for edge in edges]
        _refuse_repeats(pairs, "edge {!r} is given twice")
        _refuse_repeats(self.inputs + self.outputs, "{!r} is given twice among inputs and outputs")
        names = dict.fromkeys([*self.inputs, *(n for pair in pairs for n in pair), *self.outputs])
        _refuse_repeats(map(str, names), "{} names two nodes, once as a number and once as text")

        self.back: dict[Name, list[Name]] = {name: [] for name in names}
        self.front: dict[Name, list[Name]] = {name: [] for name in names}
        for source, target in pairs:
            self.back[target].append(source)
            self.front[source].append(target)
        try:
            order = list(TopologicalSorter(self.back).static_order())
        except CycleError as error:
            cycle = " -> ".join(map(repr, error.args[1]))
            raise ValueError(f"the edges form a cycle: {cycle}") from None
        self._check_ends()
        self.order = [*self.inputs, *(name for name in order if self.back[name])]

    def _check_ends(self) -> None:
        """Any name in an edge makes a hidden node, so a misspelt one shows up as a loose end."""
        inputs, outputs = set(self.inputs), set(self.outputs)
        for name in self.inputs:
            if self.back[name]:
                raise ValueError(f"edge {(self.back[name][0], name)!r} leads into input {name!r}")
        unfed = [name for name, back in self.back.items() if not back and name not in inputs]
        dead_ends = ", ".join(
            repr(name)
            for name, front in self.front.items()
            if not front and name not in inputs and name not in outputs
        )
        if unfed and unfed[0] in outputs:
            hint = f", and the edges end at unknown node {dead_ends}" if dead_ends else ""
            raise ValueError(f"no edge leads to output {unfed[0]!r}{hint}")
        if unfed:
            raise ValueError(f"unknown node {unfed[0]!r}: it is no input, and no edge leads to it")
        if dead_ends:
            warnings.warn(f"{dead_ends} feeds nothing and is no output: misspelt?", stacklevel=5)


def _name(name: Any) -> Name:
    if isinstance(name, str):
        return str(name)
    if hasattr(name, "__index__"):
        return operator.index(name)
    raise TypeError(f"a node's name is a string or a whole number, got {name!r:.60}")


def _names(names: Any, what: str) -> list[Name]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"{what} must be a list of names, got {names!r} (see Network.from_sizes)")
    checked = [_name(name) for name in names]
    if not checked:
        raise ValueError(f"{what} must name at least one node")
    return checked


def _edge(edge: Any) -> Edge:
    ends = [] if isinstance(edge, str) or not isinstance(edge, Iterable) else list(edge)
    if len(ends) != 2:
        raise ValueError(f"an edge is a pair (source, target), got {edge!r:.60}")
    return _name(ends[0]), _name(ends[1])


def _refuse_repeats(items: Iterable[Any], message: str) -> None:
    for item, count in Counter(items).items():
        if count > 1:
            raise ValueError(message.format(item))
