"""The pass that rolls repeated instructions back into the loops that Python unrolled.

    %3 = mul %0 %0     %5 = mul %1 %1     %7 = mul %2 %2      ->     3 times:
    %4 = add %s %3     %6 = add %4 %5     %8 = add %6 %7                 mul (%0 %1 %2) (%0 %1 %2)
                                                                         add (last #1, first %s) #0

Only the sequence of instruction names has to repeat. An argument that follows no pattern is read
through a table, so a poor choice of loop costs speed and never changes a result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from autograd.compiler.passes.blocks import (
    LONG_LOOP,
    MAX_PERIOD,
    Block,
    argument_columns,
    dependence_distances,
    peeled_loop,
    straight_blocks,
)
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.repeats import (
    as_text,
    is_mostly_inner_loops,
    next_repeat,
    prefers_inner_loop,
)

_FEW_ROWS = 4


def roll(graph: Dataflow, order: Sequence[int]) -> list[Block]:
    """Cut `order` into loops and straight blocks."""
    return list(_roll(graph, order, as_text(graph, order), MAX_PERIOD))


def _roll(graph: Dataflow, order: Sequence[int], text: str, longest: int) -> Iterator[Block]:
    def inner(start: int, end: int, period: int) -> Iterator[Block]:
        return _roll(graph, order[start:end], text[start:end], period - 1)

    done = 0
    while found := next_repeat(text, done, longest):
        start, period, end = found
        yield from straight_blocks(graph, order[done:start])
        body, done = text[start : start + period], start
        if not graph.varying[order[start]] and is_mostly_inner_loops(body, (end - start) // period):
            yield from inner(start, end, period)
            done = end
            continue
        for skipped, loop in _loops(graph, order[start:end], period):
            yield from inner(done, start + skipped, period)
            yield loop
            done = start + skipped + len(loop.nodes)
    yield from straight_blocks(graph, order[done:])


def _loops(graph: Dataflow, nodes: Sequence[int], period: int) -> Iterator[tuple[int, Block]]:
    """The loops in these repeating instructions, each with the offset at which it starts.

    The names may have a shorter period than the operands, so multiples of it are tried too.
    """
    distances = [distance for _, distance in dependence_distances(graph, nodes, period, len(nodes))]
    furthest = round(max(distances, default=0) / period)
    periods = [period * multiple for multiple in sorted({2, 3, 4, furthest} - {0, 1})]
    periods = [period, *(p for p in periods if p <= min(MAX_PERIOD, len(nodes) // 8))]
    for longer in periods:
        if (
            longer <= LONG_LOOP
            and 2 * LONG_LOOP * longer <= len(nodes)
            and not graph.varying[nodes[0]]
        ):
            far = [distance // longer for distance in distances if distance >= 2 * longer]
            pieces = _strided_pieces(graph, nodes, longer, min(far, default=len(nodes) // longer))
            for piece in pieces:
                skipped, loop = peeled_loop(graph, nodes[piece], longer)
                yield piece.start + skipped, loop
            if pieces:
                return
    shortest = None
    for longer in periods:
        if max(distances, default=0) < 2 * longer:
            found = peeled_loop(graph, nodes, longer)
            shortest = shortest or found
            if not found[1].has_memory_dependence:
                yield found
                return
    skipped, loop = shortest or peeled_loop(graph, nodes, period)
    more, loop = (not graph.varying[nodes[0]] and _outer_loop(graph, loop)) or (0, loop)
    yield skipped + more, loop


def _outer_loop(graph: Dataflow, loop: Block) -> tuple[int, Block] | None:
    """If the loop's sum restarts at even intervals, make each interval one iteration instead.

    A matrix times a vector then becomes a loop over the rows, which can be vectorised.
    """
    inside = set(loop.nodes)
    for operand in (o for operands in loop.operands for o in operands if o.kind == "memory"):
        starts = [loop.period * i for i, node in enumerate(operand.nodes) if node not in inside]
        gaps = [b - a for a, b in pairwise([*starts, len(loop.nodes)])]
        if len(gaps) > _FEW_ROWS and loop.period < gaps[1] <= MAX_PERIOD:
            first = int(gaps[0] != gaps[1])
            rows = len(list(takewhile(gaps[1].__eq__, gaps[first:])))
            if rows >= _FEW_ROWS:
                nodes = loop.nodes[starts[first] : starts[first] + rows * gaps[1]]
                skipped, outer = peeled_loop(graph, nodes, gaps[1])
                return None if outer.has_memory_dependence else (starts[first] + skipped, outer)
    return None


def _strided_pieces(
    graph: Dataflow, nodes: Sequence[int], period: int, longest: int
) -> list[slice]:
    """Split what looks like one loop into several, in which each argument walks along one array.

    Consecutive loops can have the same instruction names. One of them ends where an argument
    jumps to another array or, after `longest` iterations, reaches the loop's own results. The
    result is empty unless long pieces cover most of the instructions.
    """
    iterations = len(nodes) // period
    if not prefers_inner_loop(longest, iterations // longest):
        return []
    jumps = np.zeros(iterations - 2, bool)
    for args in argument_columns(graph, nodes[: iterations * period], period):
        for column in args:
            sample = column[:: iterations // 8] + column[1 :: iterations // 8]
            if not all(map(graph.constants.__contains__, sample)):
                jumps |= _jumps(np.diff(column))
    cuts = [0, *(2 + np.flatnonzero(jumps)).tolist(), iterations]
    spans = [(i, min(i + longest, b)) for a, b in pairwise(cuts) for i in range(a, b, longest)]
    spans = [(a, b) for a, b in spans if b - a >= LONG_LOOP]
    covered = sum(b - a for a, b in spans)
    if 4 * covered < 3 * iterations or not prefers_inner_loop(covered // len(spans), len(spans)):
        return []
    return [slice(a * period, b * period) for a, b in spans]


def _jumps(steps: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each step but the first, whether it differs sharply from both of its neighbours."""
    a, b = steps[:-1], steps[1:]
    unlike = (np.sign(a) != np.sign(b)) | (abs(a) > 16 * abs(b)) | (abs(b) > 16 * abs(a))
    return unlike & np.append(unlike[1:], True)
