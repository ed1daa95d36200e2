"""The pass that finds which loops can run several of their passes at once, in SIMD lanes.

A single call has no rows to put in lanes, but a loop over data or variables serves as well:

    1000 times:                               125 times, 8 passes at once:
        #0 = mul x[i] x[i]             ->         #0 = mul x[8i : 8i + 8] x[8i : 8i + 8]
        #1 = add (last #1) #0                     #1 = add (last #1) #0, and then sum the lanes

A pass may use what the one before it computed in three ways: as a running total; as a neighbour
that is not itself built on that; or as a choice that seldom changes, such as the largest so far.
The lanes assume that such a choice stays as it is, and passes that prove them wrong run again
singly. An ODE's state is none of these, so its loop stays as it is.
"""

from __future__ import annotations

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from autograd.compiler.passes.blocks import Block
from autograd.compiler.passes.dataflow import Dataflow
from autograd.core.tape import CONDITIONS

_CHOICES = frozenset({"select", "and", "or"})
# What may lie between a choice and the next. A gradient is multiplied by 1 at each `maximum`.
_MAY_KEEP = _CHOICES | CONDITIONS | {"mul"}


class Lanes(NamedTuple):
    """How to run a loop's passes in lanes.

    Attributes:
        order: The positions in the body, each after those that it needs.
        totals: For each position that ends a running total, the positions that add to it.
        steady: The positions that are assumed to give what they gave in the pass before.
    """

    order: list[int]
    totals: dict[int, list[int]]
    steady: set[int]


def in_lanes(graph: Dataflow, block: Block, stored: set[int]) -> Lanes | None:
    """How to vectorise a uniform loop, or None if it cannot be done."""
    if block.repeats == 1 or graph.varying[block.nodes[0]] or block.feeds_itself:
        return None
    names = [graph.nodes[node][0] for node in block.nodes[: block.period]]
    operands = [(user, operand) for user, each in enumerate(block.operands) for operand in each]
    links = [(user, operand) for user, operand in operands if operand.position >= 0]
    uses = Counter(operand.position for _, operand in links)
    only_user = {o.position: (user, o) for user, o in links if uses[o.position] == 1}

    def running_total(end: int) -> list[int]:
        """The additions, if the last pass's value is only added to and no partial sum is seen."""
        position, additions = end, []
        while position in only_user:
            partial_sums = block.nodes[position :: block.period]
            if not stored.isdisjoint(partial_sums[:-1] if position == end else partial_sums):
                break
            user, operand = only_user[position]
            is_first = block.operands[user][0] is operand
            adds = names[user] == "add" or (names[user] == "sub" and is_first)
            if not adds or (operand.kind == "carried") != (position == end):
                break
            additions.append(position := user)
            if user == end:
                return additions
        return []

    carried = {operand.position for _, operand in links if operand.kind == "carried"}
    totals = {end: additions for end in sorted(carried) if (additions := running_total(end))}
    steady: set[int] = set()
    while True:
        needs: dict[int, list[int]] = {position: [] for position in range(block.period)}
        for user, o in links:
            if o.kind == "body" or not (o.position in totals or o.position in steady):
                needs[user].append(o.position)
        if all(needed < user for user in needs for needed in needs[user]):
            return Lanes(list(needs), totals, steady)  # Python's order keeps few values alive
        try:
            return Lanes(list(TopologicalSorter(needs).static_order()), totals, steady)
        except CycleError as error:
            cycle = error.args[1]
        choices = {i for i in cycle if i in carried and names[i] in _CHOICES} - steady
        if not choices or any(names[i] not in _MAY_KEEP for i in cycle):
            return None
        steady |= choices
