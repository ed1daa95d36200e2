"""Loops and straight blocks: instructions, and where each of their arguments comes from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, compress, count, repeat
from operator import itemgetter, ne
from typing import NamedTuple

from autograd.compiler.passes.dataflow import Dataflow

# Blocks are kept short, because LLVM's compile time grows faster than their length.
MAX_STRAIGHT, MAX_PERIOD = 400, 4000
# From this many iterations, a loop is worth peeling, fusing and aligning in memory.
LONG_LOOP = 32
_PRINTED = {"body": "#{at}", "carried": "(last #{at})", "invariant": "{}", "memory": "({} ...)"}

# For each position in a loop's body, and each of its arguments, the node in every iteration.
Columns = list[list[list[int]]]


class Operand(NamedTuple):
    """Where one argument of a loop's instruction comes from, in each iteration.

    Attributes:
        kind: One of these four:
            "body": the result at `position` in the same iteration.
            "carried": the result at `position` in the iteration before, or at first `nodes[0]`.
            "invariant": always `nodes[0]`.
            "memory": `nodes[i]` in iteration i, which must be loaded.
    """

    kind: str
    nodes: Sequence[int]
    position: int = -1


class Block(NamedTuple):
    """A body of `period` instructions that runs `repeats` times. Straight code runs once.

    Attributes:
        nodes: The node that each instruction computes, through all the iterations.
        operands: For each position in the body, where its arguments come from.
        has_memory_dependence: Whether an iteration loads a number that this block has stored.
    """

    nodes: Sequence[int]
    period: int
    operands: list[list[Operand]]
    has_memory_dependence: bool = False

    @property
    def repeats(self) -> int:
        """The number of iterations."""
        return len(self.nodes) // self.period


class Rolled(NamedTuple):
    """A graph whose instructions are grouped into blocks. It prints readably."""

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
    """The nodes that must be stored, because something other than their own body reads them."""
    stored = set(graph.roots())
    for block in blocks:
        for operands in block.operands:
            for operand in operands:
                if operand.kind != "body":
                    stored.update(operand.nodes)
    return stored


def span_around_middle(found: Sequence[int], expected: Iterable[int]) -> range:
    """The range around the middle in which the two agree. It is empty if they differ there."""
    misses, middle = list(compress(count(), map(ne, found, expected))), len(found) // 2
    first = max((i + 1 for i in misses if i <= middle), default=0)
    return range(first, min((i for i in misses if i >= middle), default=len(found)))


def common_span(spans: Iterable[range], iterations: int) -> range:
    """The intersection of the spans. A span that omits over an eighth at one end is ignored."""
    kept = [span for span in spans if max(span.start, iterations - span.stop) <= iterations // 8]
    first = max((span.start for span in kept), default=0)
    return range(first, min((span.stop for span in kept), default=iterations))


def straight_blocks(graph: Dataflow, order: Sequence[int]) -> Iterator[Block]:
    """These instructions as blocks that run once."""
    for first in range(0, len(order), MAX_STRAIGHT):
        nodes = order[first : first + MAX_STRAIGHT]
        positions = {node: position for position, node in enumerate(nodes)}
        operands = [
            [
                Operand("body" if arg in positions else "invariant", (arg,), positions.get(arg, -1))
                for arg in graph.nodes[i][1:]
            ]
            for i in nodes
        ]
        yield Block(nodes, len(nodes), operands)


def dependence_distances(
    graph: Dataflow, nodes: Sequence[int], period: int, limit: int
) -> Iterator[tuple[int, int]]:
    """How many instructions back each argument was computed, if within about `limit`.

    It looks at the middle iteration, and yields each distance with the position that uses it.
    """
    first = len(nodes) // period // 2 * period
    start = max(first - limit, 0)
    recent = dict(zip(nodes[start : first + period], count(start)))
    for i in range(first, first + period):
        yield from ((i - first, i - recent[a]) for a in graph.nodes[nodes[i]][1:] if a in recent)


def argument_columns(graph: Dataflow, nodes: Sequence[int], period: int) -> Columns:
    """The arguments of these instructions, read as a loop of this period."""
    instructions = list(map(graph.nodes.__getitem__, nodes))
    return [
        [list(map(itemgetter(i), alike)) for i in range(1, len(alike[0]))]
        for alike in (instructions[position::period] for position in range(period))
    ]


def peeled_loop(graph: Dataflow, nodes: Sequence[int], period: int) -> tuple[int, Block]:
    """Make a loop, and peel off any first or last iterations whose operands are irregular.

    Returns the number of nodes that were peeled off the start, and the loop.
    """
    is_long = len(nodes) >= LONG_LOOP * period
    skipped = _best_rotation(graph, nodes, period) if is_long else 0
    nodes = nodes[skipped : len(nodes) - (len(nodes) - skipped) % period]
    arguments = argument_columns(graph, nodes, period)
    loop, spans = _loop_with_operands(nodes, arguments)
    regular = common_span(spans, loop.repeats)
    if not is_long or len(regular) == loop.repeats:
        return skipped, loop
    start, stop = regular.start, regular.stop
    arguments = [[column[start:stop] for column in args] for args in arguments]
    return skipped + start * period, _loop_with_operands(
        nodes[start * period : stop * period], arguments
    )[0]


def _best_rotation(graph: Dataflow, nodes: Sequence[int], period: int) -> int:
    """Where to start the body, so that the fewest numbers are carried between iterations."""
    changes = [0] * (2 * period + 1)
    for position, reach in dependence_distances(graph, nodes, period, 2 * period):
        if reach < 2 * period:
            first = (position - reach + 1) % period
            changes[first] += 1
            changes[first + reach % period] -= 1
    counts = list(accumulate(changes))
    return min(range(period), key=lambda cut: counts[cut] + counts[cut + period])


def _loop_with_operands(nodes: Sequence[int], arguments: Columns) -> tuple[Block, list[range]]:
    """Make a loop, and classify each of its operands by how it behaves in the middle iteration.

    An operand that breaks its pattern somewhere has to come from memory. For such operands, it
    also returns the spans of iterations in which the pattern holds, as candidates for peeling.
    """
    period, spans = len(arguments), []
    iterations, has_memory_dependence = len(nodes) // period, False
    middle, first_iteration, inside = iterations // 2, set(nodes[:period]), set(nodes)
    near = nodes[(middle - 1) * period : (middle + 1) * period]
    positions = {node: position for position, node in enumerate(near, -period)}

    def operand(column: list[int]) -> Operand:
        nonlocal has_memory_dependence
        position = positions.get(column[middle])  # negative in the iteration before
        start = -1 if column[0] in first_iteration else column[0]  # -1: the loop computes it
        if position is None:
            found, expected = Operand("invariant", column[:1]), [column[middle]] * iterations
        elif position >= 0:
            found, expected = Operand("body", column, position), list(nodes[position::period])
        else:
            found = Operand("carried", column[:1], position + period)
            expected = [start, *nodes[position + period : -period : period]]
        if column == expected and (found.kind != "invariant" or start >= 0):
            return found
        reads_own_result = not inside.isdisjoint(column)
        has_memory_dependence |= reads_own_result
        if column[middle - 1] == expected[middle - 1]:
            span = span_around_middle(column, expected)
            may_start_sooner = found.kind == "carried" and span.start > 1
            spans.append(range(span.start - may_start_sooner, span.stop))
        elif reads_own_result:
            spans.append(span_around_middle([node in inside for node in column], repeat(False)))
        return Operand("memory", column)

    operands = [list(map(operand, args)) for args in arguments]
    return Block(nodes, period, operands, has_memory_dependence), spans
