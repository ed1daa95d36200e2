"""The pass that finds which loops can run several of their passes at once, in SIMD lanes.

A single call has no rows to put in lanes, but a loop over data or variables serves as well:

    1000 times:                               125 times, 8 passes at once:
        #0 = mul x[i] x[i]             ->         #0 = mul x[8i : 8i + 8] x[8i : 8i + 8]
        #1 = add (last #1) #0                     #1 = add (last #1) #0, and then sum the lanes

A pass may use what the one before it computed only as a running total, or as a neighbour that is
not itself built on that. An ODE's state is neither, so its loop stays as it is.
"""

from __future__ import annotations

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.loops import Block


class Lanes(NamedTuple):
    """How to run a loop's first passes in lanes. The rest, one at least, run singly.

    Attributes:
        passes: How many run in lanes.
        order: The positions in the body, each after those that it needs.
        totals: The positions that end a running total.
    """

    passes: int
    order: list[int]
    totals: set[int]


def in_lanes(graph: Dataflow, block: Block, stored: set[int], width: int) -> Lanes | None:
    """How to vectorise a uniform loop, or None if it cannot be done."""
    passes = (block.repeats - 1) // width * width
    if passes < width or graph.varying[block.nodes[0]]:
        return None
    if block.feeds_itself_through_memory():
        return None
    operands = [(user, operand) for user, each in enumerate(block.operands) for operand in each]
    links = [(user, operand) for user, operand in operands if operand.position >= 0]
    uses = Counter(operand.position for _, operand in links)
    only_user = {o.position: (user, o) for user, o in links if uses[o.position] == 1}

    def is_running_total(end: int) -> bool:
        """Whether the last pass's value is only added to, and nothing sees a partial sum."""
        position = end
        while position in only_user:
            if not stored.isdisjoint(block.nodes[position : passes * block.period : block.period]):
                return False
            user, operand = only_user[position]
            instruction = graph.nodes[block.nodes[user]][0]
            adds = instruction == "add" or (
                instruction == "sub" and block.operands[user][0] is operand
            )
            if not adds or (operand.kind == "carried") != (position == end):
                return False
            if user == end:
                return True
            position = user
        return False

    totals = {o.position for _, o in links if o.kind == "carried" and is_running_total(o.position)}
    needs: dict[int, list[int]] = {position: [] for position in range(block.period)}
    for user, operand in links:
        if operand.kind == "body" or operand.position not in totals:
            needs[user].append(operand.position)
    if all(needed < user for user in needs for needed in needs[user]):
        return Lanes(passes, list(needs), totals)  # Python's order keeps few values alive at once
    try:
        return Lanes(passes, list(TopologicalSorter(needs).static_order()), totals)
    except CycleError:
        return None
