"""The pass that finds which loops can run several of their iterations at once, in SIMD lanes.

A single call has no rows to put in lanes, but a loop over data or variables serves as well:

    1000 times:                               125 times, 8 iterations at once:
        #0 = mul x[i] x[i]             ->         #0 = mul x[8i : 8i + 8] x[8i : 8i + 8]
        #1 = add (last #1) #0                     #1 = add (last #1) #0, and then sum the lanes

An iteration may depend on the one before it in three ways:

- A reduction is a running total. Each lane keeps its own, and they are added up at the end.
- A neighbour's result that does not itself depend on the iteration before is shifted by one lane.
- A choice that seldom changes, such as the largest so far, is speculated to stay as it is. If it
  does change, those iterations run again as scalar code.

An ODE's state is none of these, so its loop stays scalar.
"""

from __future__ import annotations

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from autograd.compiler.passes.blocks import Block
from autograd.compiler.passes.dataflow import Dataflow
from autograd.core.tape import CONDITIONS

_CHOICES = frozenset({"select", "and", "or"})
# The instructions that a speculated cycle may contain. "mul" is among them because a gradient is
# multiplied by 1 at each `maximum`.
_MAY_SPECULATE_THROUGH = _CHOICES | CONDITIONS | {"mul"}


class Vectorisation(NamedTuple):
    """How to run a loop's iterations in lanes.

    Attributes:
        order: The positions in the body, each after those that it needs.
        reductions: For each position that ends a running total, the positions that add to it.
        speculated: The positions that are assumed to give what they gave in the iteration before.
    """

    order: list[int]
    reductions: dict[int, list[int]]
    speculated: set[int]


def vectorise(graph: Dataflow, block: Block, stored: set[int]) -> Vectorisation | None:
    """How to vectorise a uniform loop, or None if it cannot be done."""
    if block.repeats == 1 or graph.varying[block.nodes[0]] or block.has_memory_dependence:
        return None
    names = [graph.nodes[node][0] for node in block.nodes[: block.period]]
    operands = [(user, operand) for user, each in enumerate(block.operands) for operand in each]
    links = [(user, operand) for user, operand in operands if operand.position >= 0]
    uses = Counter(operand.position for _, operand in links)
    only_user = {o.position: (user, o) for user, o in links if uses[o.position] == 1}

    def running_total(end: int) -> list[int]:
        """The additions of the reduction that ends here, or [] if this is no reduction."""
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
    reductions = {end: additions for end in sorted(carried) if (additions := running_total(end))}
    speculated: set[int] = set()
    while True:
        needs: dict[int, list[int]] = {position: [] for position in range(block.period)}
        for user, o in links:
            if o.kind == "body" or not (o.position in reductions or o.position in speculated):
                needs[user].append(o.position)
        if all(needed < user for user in needs for needed in needs[user]):
            # The original order is valid, and it keeps few numbers in registers at once.
            return Vectorisation(list(needs), reductions, speculated)
        try:
            return Vectorisation(
                list(TopologicalSorter(needs).static_order()), reductions, speculated
            )
        except CycleError as error:
            cycle = error.args[1]
        choices = {i for i in cycle if i in carried and names[i] in _CHOICES} - speculated
        if not choices or any(names[i] not in _MAY_SPECULATE_THROUGH for i in cycle):
            return None
        speculated |= choices
