"""The pass that takes calls out of a serial loop, if they do not wait for the pass before.

    1000 times:                          1000 times, which can run in lanes:
        #0 = cos (%1 ...)        ->          #0 = cos (%1 ...)
        #1 = mul (last #1) #0            1000 times:
                                             #0 = mul (last #0) (%2 ...)

The backward pass through a chain is like this: its slopes need only what the forward pass stored.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import compress, cycle

from autograd.compiler.passes.blocks import LONG, Block, Rolled, columns, stored_nodes, wired_loop
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.vectorise import in_lanes


def hoist_calls(rolled: Rolled, functions: Container[str]) -> Rolled:
    """The same, with each such call of one of these functions made in a loop beforehand."""
    graph, blocks = rolled
    stored: set[int] = set()
    parts: list[Block] = []
    for block in blocks:
        early = _early_positions(graph, block, functions) if block.repeats >= LONG else set()
        if early and not block.feeds_itself:
            stored = stored or stored_nodes(graph, blocks)
            if not in_lanes(graph, block, stored):
                parts += _split(graph, block, early)
                continue
        parts.append(block)
    return Rolled(graph, parts)


def _early_positions(graph: Dataflow, block: Block, functions: Container[str]) -> set[int]:
    """The calls that need nothing from another pass, and what they are computed from."""
    free: set[int] = set()
    for position, operands in enumerate(block.operands):
        if all(o.position < 0 or (o.kind == "body" and o.position in free) for o in operands):
            free.add(position)
    early = {position for position in free if graph.nodes[block.nodes[position]][0] in functions}
    for position in reversed(range(block.period)):
        if position in early:
            early.update(o.position for o in block.operands[position] if o.kind == "body")
    return early


def _split(graph: Dataflow, block: Block, early: set[int]) -> Iterator[Block]:
    for is_early in True, False:
        chosen = [(position in early) == is_early for position in range(block.period)]
        nodes = list(compress(block.nodes, cycle(chosen)))
        yield wired_loop(nodes, columns(graph, nodes, sum(chosen)))[0]
