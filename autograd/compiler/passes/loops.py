"""The pass that rolls repeated instructions back into the loops that Python unrolled.

    %3 = mul %0 %0     %5 = mul %1 %1     %7 = mul %2 %2      ->     3 times:
    %4 = add %s %3     %6 = add %4 %5     %8 = add %6 %7                 mul (%0 %1 %2) (%0 %1 %2)
                                                                         add (last #1, first %s) #0

Only the sequence of instruction names has to repeat. An argument that follows no pattern is read
through a table, so a poor choice of loop costs speed and never changes a result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from autograd.compiler.passes.dataflow import Dataflow

# LLVM's time grows faster than the length of a block.
MAX_STRAIGHT = 400
_MAX_PERIOD = 4000
_MIN_SAVING = 24
_PROBE = 4


class Operand(NamedTuple):
    """Where one argument of a loop's instruction comes from, in each pass.

    Attributes:
        kind: "body" (the result at `position`, this pass), "carried" (the same from the last pass,
            and `nodes[0]` in the first), "fixed" (`nodes[0]` always) or "memory" (`nodes[i]`).
    """

    kind: str
    nodes: Sequence[int]
    position: int = -1


class Block(NamedTuple):
    """`period` instructions, run `repeats` times; `nodes` lists what each computes, in order."""

    nodes: Sequence[int]
    period: int
    operands: list[list[Operand]]

    @property
    def repeats(self) -> int:
        """The number of passes."""
        return len(self.nodes) // self.period

    def feeds_itself_through_memory(self) -> bool:
        """Whether some pass loads what an earlier one stored."""
        inside = set(self.nodes)
        loads = (o for operands in self.operands for o in operands if o.kind == "memory")
        return any(not inside.isdisjoint(operand.nodes) for operand in loads)


def roll(graph: Dataflow, order: Sequence[int]) -> list[Block]:
    """Cut `order` into loops and straight blocks."""
    blocks = []
    done = 0
    for start, period, repeats in (*_find_loops(_spelling(graph, order)), (len(order), 0, 0)):
        for first in range(done, start, MAX_STRAIGHT):
            straight = order[first : min(first + MAX_STRAIGHT, start)]
            blocks.append(_block(graph, straight, len(straight)))
        if repeats:
            blocks.append(_loop(graph, order[start : start + period * repeats], period))
            done = start + len(blocks[-1].nodes)
    return blocks


def _spelling(graph: Dataflow, order: Sequence[int]) -> str:
    """One letter for each kind of instruction, so that string search can find the repeats."""
    nodes, varying = graph.nodes, graph.varying
    kinds: list[Any] = [nodes[i][0] for i in order]
    if order and varying[order[0]]:  # uniform and varying arguments lie in different memories
        kinds = [(kind, *map(varying.__getitem__, nodes[i][1:])) for kind, i in zip(kinds, order)]
    letters = {kind: chr(n) for n, kind in enumerate(dict.fromkeys(kinds), ord("A"))}
    return "".join(map(letters.__getitem__, kinds))


def _find_loops(text: str) -> Iterator[tuple[int, int, int]]:
    """Each loop as `(start, period, repeats)`."""
    start = 0
    while start < len(text) - _MIN_SAVING:
        period, repeats = _best_loop(text, start)
        if not repeats:
            start += 1 if len(text) < 5000 else _PROBE
            continue
        yield start, period, repeats
        start += period * repeats


def _best_loop(text: str, start: int) -> tuple[int, int]:
    best, best_saving = (0, 0), _MIN_SAVING
    probe, after = text[start : start + _PROBE], start + 1
    for _ in range(24):
        again = text.find(probe, after, start + _MAX_PERIOD)
        if again < 0:
            break
        period, end = again - start, again
        body = text[start:again]
        while text.startswith(body, end):
            end += period
        # A longer body must win clearly, as it costs more to compile.
        saving = end - start - 2 * period
        if end > again and saving + period > best_saving and (not best[1] or saving > best_saving):
            best, best_saving = (period, (end - start) // period), max(saving, _MIN_SAVING)
        after = max(again + 1, end - period + 1)
    return best


def _loop(graph: Dataflow, nodes: Sequence[int], period: int) -> Block:
    """The names may repeat sooner than the wiring does, so try a few multiples of the period."""
    shortest = _block(graph, nodes, period)
    if shortest.feeds_itself_through_memory() and period <= 50:
        for longer in range(2 * period, min(4 * period, len(nodes) // 8) + 1, period):
            block = _block(graph, nodes[: len(nodes) - len(nodes) % longer], longer)
            if not block.feeds_itself_through_memory():
                return block
    return shortest


def _block(graph: Dataflow, nodes: Sequence[int], period: int) -> Block:
    first = {node: position for position, node in enumerate(nodes[:period])}
    if period == len(nodes):
        operands = [
            [
                Operand("body" if arg in first else "fixed", (arg,), first.get(arg, -1))
                for arg in graph.nodes[i][1:]
            ]
            for i in nodes
        ]
        return Block(nodes, period, operands)

    def operand(column: Sequence[int]) -> Operand:
        column = list(column)
        if column[0] in first:
            if column == nodes[first[column[0]] :: period]:
                return Operand("body", column, first[column[0]])
        elif column[1] in first and column[1:] == nodes[first[column[1]] : -period : period]:
            return Operand("carried", column[:1], first[column[1]])
        elif column.count(column[0]) == len(column):
            return Operand("fixed", column[:1])
        return Operand("memory", column)

    instructions = [graph.nodes[i] for i in nodes]
    columns = (list(zip(*instructions[position::period]))[1:] for position in range(period))
    return Block(nodes, period, [list(map(operand, args)) for args in columns])
