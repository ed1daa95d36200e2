"""The pass that finds independent work within one iteration, for the processor to overlap.

A long sum is split into a few partial sums, and calls of one function become one vector call:

    #0 = exp x     #3 = add s #0          #0 #1 #2 = exp (x y z)
    #1 = exp y     #4 = add #3 #1    ->   #3 = add s #0     #4 = add -0 #1     ...
    #2 = exp z     ...                    and at the end, add up the partial sums
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container

from autograd.compiler.passes.blocks import Block
from autograd.compiler.passes.dataflow import Dataflow

_LONG_SUM = 16


def long_sums(graph: Dataflow, block: Block, stored: set[int]) -> list[list[int]]:
    """The positions of each long chain of additions whose partial sums nothing else reads."""
    uses = Counter(operand.position for each in block.operands for operand in each)
    chains: dict[int, list[int]] = {}  # by their last position so far
    for position, node in enumerate(block.nodes[: block.period]):
        if graph.nodes[node][0] in ("add", "sub"):
            kind, partial_sums, before = block.operands[position][0]
            goes_on = kind == "body" and uses[before] == 1 and stored.isdisjoint(partial_sums)
            chains[position] = chains.pop(before, []) if goes_on else []
            chains[position].append(position)
    return [chain for chain in chains.values() if len(chain) >= _LONG_SUM]


def batches(graph: Dataflow, block: Block, functions: Container[str], size: int) -> list[list[int]]:
    """The body in a valid order, with up to `size` independent calls of a function per batch."""
    depths: list[int] = []  # the longest chain of calls that leads to each position
    arithmetic: dict[int, list[list[int]]] = defaultdict(list)
    calls: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, operands in enumerate(block.operands):
        name = graph.nodes[block.nodes[position]][0]
        depth = max((depths[o.position] for o in operands if o.kind == "body"), default=0)
        depths.append(depth + (name in functions))
        if name in functions:
            calls[depth][name].append(position)
        else:
            arithmetic[depth].append([position])
    found = []
    for depth in range(max(depths) + 1):
        found += arithmetic[depth]
        for alike in calls[depth].values():
            found += (alike[i : i + size] for i in range(0, len(alike), size))
    return found
