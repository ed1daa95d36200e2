"""Loops and straight blocks: instructions, and where each of their arguments comes from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress, count, repeat
from operator import itemgetter, ne
from typing import NamedTuple

from autograd.compiler.passes.dataflow import Dataflow

# LLVM's time grows faster than the length of a block.
MAX_STRAIGHT, MAX_PERIOD = 400, 4000
# A loop of this many passes is worth a few more straight instructions at its ends.
LONG = 32
_PRINTED = {"body": "#{at}", "carried": "(last #{at})", "fixed": "{}", "memory": "({} ...)"}

Columns = list[list[list[int]]]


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
    """`period` instructions, run `repeats` times.

    Attributes:
        nodes: What each instruction computes, in order.
        feeds_itself: Whether some pass loads from memory what this block has stored.
    """

    nodes: Sequence[int]
    period: int
    operands: list[list[Operand]]
    feeds_itself: bool = False

    @property
    def repeats(self) -> int:
        """The number of passes."""
        return len(self.nodes) // self.period


class Rolled(NamedTuple):
    """A graph, and the blocks that take the place of its order. It prints readably."""

    graph: Dataflow
    blocks: list[Block]

    def __str__(self) -> str:
        def name(operand: Operand) -> str:
            first = self.graph.names(operand.nodes[:1])
            return _PRINTED[operand.kind].format(first, at=operand.position)

        lines = []
        for block in self.blocks:
            lines.append(f"{block.repeats} times:" if block.repeats > 1 else "once:")
            for position, (node, operands) in enumerate(zip(block.nodes, block.operands)):
                words = self.graph.nodes[node][0], *map(name, operands)
                lines.append(f"    #{position} = {' '.join(words)}")
        return "\n".join(lines)


def stored_nodes(graph: Dataflow, blocks: Iterable[Block]) -> set[int]:
    """The nodes that are needed by something that cannot have them in a register."""
    stored = set(graph.roots())
    for block in blocks:
        for operands in block.operands:
            for operand in operands:
                if operand.kind != "body":
                    stored.update(operand.nodes)
    return stored


def span_around_middle(found: Sequence[int], expected: Iterable[int]) -> range:
    """How far the two agree on either side of the middle. It is empty if they differ there."""
    misses, middle = list(compress(count(), map(ne, found, expected))), len(found) // 2
    first = max((i + 1 for i in misses if i <= middle), default=0)
    return range(first, min((i for i in misses if i >= middle), default=len(found)))


def common_span(spans: Iterable[range], passes: int) -> range:
    """The passes that are in all of the spans, but for those that leave out more than the ends."""
    kept = [span for span in spans if max(span.start, passes - span.stop) <= passes // 8]
    first = max((span.start for span in kept), default=0)
    return range(first, min((span.stop for span in kept), default=passes))


def straight_blocks(graph: Dataflow, order: Sequence[int]) -> Iterator[Block]:
    """These instructions as they stand."""
    for first in range(0, len(order), MAX_STRAIGHT):
        nodes = order[first : first + MAX_STRAIGHT]
        positions = {node: position for position, node in enumerate(nodes)}
        operands = [
            [
                Operand("body" if arg in positions else "fixed", (arg,), positions.get(arg, -1))
                for arg in graph.nodes[i][1:]
            ]
            for i in nodes
        ]
        yield Block(nodes, len(nodes), operands)


def reaches(
    graph: Dataflow, nodes: Sequence[int], period: int, limit: int
) -> Iterator[tuple[int, int]]:
    """For a pass in the middle, each position and how far back each recent argument of it lies."""
    first = len(nodes) // period // 2 * period
    start = max(first - limit, 0)
    recent = dict(zip(nodes[start : first + period], count(start)))
    for i in range(first, first + period):
        yield from ((i - first, i - recent[a]) for a in graph.nodes[nodes[i]][1:] if a in recent)


def columns(graph: Dataflow, nodes: Sequence[int], period: int) -> Columns:
    """For each position in the body, each of its arguments in every pass."""
    instructions = list(map(graph.nodes.__getitem__, nodes))
    return [
        [list(map(itemgetter(i), alike)) for i in range(1, len(alike[0]))]
        for alike in (instructions[position::period] for position in range(period))
    ]


def regular_loop(graph: Dataflow, nodes: Sequence[int], period: int) -> tuple[int, Block]:
    """A loop without the ends that are wired unlike the rest, and the number of nodes before it."""
    is_long = len(nodes) >= LONG * period
    skipped = _best_cut(graph, nodes, period) if is_long else 0
    nodes = nodes[skipped : len(nodes) - (len(nodes) - skipped) % period]
    arguments = columns(graph, nodes, period)
    loop, spans = wired_loop(nodes, arguments)
    regular = common_span(spans, loop.repeats)
    if not is_long or len(regular) == loop.repeats:
        return skipped, loop
    start, stop = regular.start, regular.stop
    arguments = [[column[start:stop] for column in args] for args in arguments]
    return skipped + start * period, wired_loop(nodes[start * period : stop * period], arguments)[0]


def _best_cut(graph: Dataflow, nodes: Sequence[int], period: int) -> int:
    """The position at which to start the body, so that the fewest numbers cross between passes."""
    changes = [0] * (2 * period + 1)
    for position, reach in reaches(graph, nodes, period, 2 * period):
        if reach < 2 * period:
            first = (position - reach + 1) % period
            changes[first] += 1
            changes[first + reach % period] -= 1
    counts = list(accumulate(changes))
    return min(range(period), key=lambda cut: counts[cut] + counts[cut + period])


def wired_loop(nodes: Sequence[int], arguments: Columns) -> tuple[Block, list[range]]:
    """The loop and, for some memory operands, the passes in which they would be less of a cost."""
    period, spans = len(arguments), []
    passes, feeds_itself = len(nodes) // period, False
    middle, first_pass, inside = passes // 2, set(nodes[:period]), set(nodes)
    near = nodes[(middle - 1) * period : (middle + 1) * period]
    positions = {node: position for position, node in enumerate(near, -period)}

    def operand(column: list[int]) -> Operand:
        nonlocal feeds_itself
        position, start = (
            positions.get(column[middle]),
            -1 if column[0] in first_pass else column[0],
        )
        if position is None:
            found, expected = Operand("fixed", column[:1]), [column[middle]] * passes
        elif position >= 0:
            found, expected = Operand("body", column, position), list(nodes[position::period])
        else:
            found = Operand("carried", column[:1], position + period)
            expected = [start, *nodes[position + period : -period : period]]
        if column == expected and (found.kind != "fixed" or start >= 0):
            return found
        is_fed = not inside.isdisjoint(column)
        feeds_itself |= is_fed
        if column[middle - 1] == expected[middle - 1]:
            span = span_around_middle(column, expected)
            may_start_sooner = found.kind == "carried" and span.start > 1
            spans.append(range(span.start - may_start_sooner, span.stop))
        elif is_fed:
            spans.append(span_around_middle([node in inside for node in column], repeat(False)))
        return Operand("memory", column)

    operands = [list(map(operand, args)) for args in arguments]
    return Block(nodes, period, operands, feeds_itself), spans
