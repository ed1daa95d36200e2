"""Loop fusion: joining loops over the same items, so that their numbers stay in registers.

    for i in 0, 1, 2:    a[i] = x[i] * x[i]              for i in 0, 1, 2:
    for i in 2, 1, 0:    total += a[i] * y[i]     ->         a[i] = x[i] * x[i]
                                                             total += a[i] * y[i]

The pass only reorders instructions, and the terms of a sum. It gives each node a time that is never
earlier than those of its arguments, sorts the nodes by time, and rolls them into loops again. So a
poor guess at which iterations belong together costs speed and never changes a result.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat

from autograd.compiler.passes.blocks import LONG_LOOP, MAX_PERIOD, Block, Rolled, stored_nodes
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.loops import roll
from autograd.compiler.passes.vectorise import Vectorisation, vectorise

# Up to this many iterations may have been peeled off each end of a loop.
_MARGIN = 8
# Fusing many small loops makes one long dependency chain. The processor overlaps iterations only
# while the body is about this short.
_SHORT_BODY = 36


def fuse_loops(rolled: Rolled) -> Rolled:
    """Fuse neighbouring loops wherever the joined loop can still be vectorised."""
    graph, blocks = rolled
    if sum(block.repeats >= LONG_LOOP for block in blocks) < 2:
        return rolled
    graph, stored = graph.copy(), stored_nodes(graph, blocks)
    schedule = _Schedule(graph)
    for block in blocks:
        lanes = vectorise(graph, block, stored) if block.repeats >= LONG_LOOP else None
        schedule.add(block, lanes if lanes and not lanes.speculated else None)
    if not schedule.has_joined:
        return rolled
    return Rolled(graph, roll(graph, sorted(schedule.order, key=schedule.times.__getitem__)))


class _Schedule:
    """Gives the nodes their times, a block at a time.

    Attributes:
        slots: The time of each iteration of the open loop, which is the one that later loops
            may still join.
        period: The length of the open loop's body so far, or 0 if there is none.
    """

    def __init__(self, graph: Dataflow) -> None:
        self.graph, self.times = graph, [0] * len(graph.nodes)
        self.order: list[int] = []
        self.slots, self.period, self.has_joined = range(1, 1), 0, False

    def add(self, block: Block, lanes: Vectorisation | None) -> None:
        """Schedule a block: inside the open loop, beside it if it is small, or else after it."""
        is_small = 16 * len(block.nodes) <= self.period * len(self.slots)
        if lanes and (slots := self._slots_to_join(block, lanes)):
            self.period, self.has_joined = self.period + block.period, True
            self.slots = range(self.slots.start, max(self.slots.stop, slots[0] + 1, slots[-1] + 1))
            if slots.step > 0:
                self._place_iterations(block.nodes, slots)
            else:
                self._place_backwards(block, lanes, slots)
        elif is_small and 2 * block.repeats < len(self.slots):
            self._place_at_ends(block.nodes)
        else:
            self._place_afterwards(block, is_open=lanes is not None)

    def _slots_to_join(self, block: Block, lanes: Vectorisation) -> range | None:
        """The time for each of the block's iterations, or None if it cannot join the open loop.

        It can join if each iteration reads only one iteration of the open loop, or two adjacent.
        """
        iterations, times, first = block.repeats, self.times, self.slots.start
        longest = min(MAX_PERIOD // 2, max(_SHORT_BODY, 4 * block.period))
        if (
            abs(iterations - len(self.slots)) > iterations // 4
            or self.period + block.period > longest
        ):
            return None
        operands = [operand for each in block.operands for operand in each]
        if any(o.kind == "invariant" and times[o.nodes[0]] >= first + _MARGIN for o in operands):
            return None
        columns = [operand.nodes for operand in operands if operand.kind == "memory"]
        early, late = iterations // 3, 2 * iterations // 3
        needed = [{times[c[i]] for c in columns if times[c[i]] >= first} for i in (early, late)]
        if not all(each and max(each) - min(each) <= 1 for each in needed):
            return None
        step, rest = divmod(max(needed[1]) - max(needed[0]), late - early)
        can_reverse = all(o.position in lanes.reductions for o in operands if o.kind == "carried")
        if rest or step not in ((1, -1) if can_reverse else (1,)):
            return None
        start = max(needed[0]) - early * step
        slots = range(start, start + iterations * step, step)
        return slots if min(slots[0], slots[-1]) >= first - _MARGIN else None

    def _place_afterwards(self, block: Block, is_open: bool) -> None:
        """Close the open loop, and put this block after it. With `is_open`, others may join it."""
        start = self.slots.stop + 2 * _MARGIN
        self.slots = range(start, start + (block.repeats if is_open else 1))
        self.period = block.period if is_open else 0
        each = repeat(len(block.nodes) // len(self.slots))
        for node, slot in zip(block.nodes, chain.from_iterable(map(repeat, self.slots, each))):
            self.times[node] = slot
        self.order += block.nodes

    def _place_iterations(self, nodes: Sequence[int], slots: range) -> None:
        """Put each iteration in its slot. A node waits if one of its arguments comes later."""
        instructions, times = self.graph.nodes, self.times
        period = len(nodes) // len(slots)
        for first, slot in zip(range(0, len(nodes), period), slots):
            for node in nodes[first : first + period]:
                time = slot
                for arg in instructions[node][1:]:
                    if times[arg] > time:
                        time = times[arg]
                times[node] = time
        self.order += nodes

    def _place_at_ends(self, nodes: Sequence[int]) -> None:
        """Put each node before the open loop or, if it depends on that loop, after it."""
        times, slots = self.times, self.slots
        for node in nodes:
            time = max(slots.start - _MARGIN, *map(times.__getitem__, self.graph.nodes[node][1:]))
            times[node] = time if time < slots.start + _MARGIN else slots.stop - 1
        self.order += nodes

    def _place_backwards(self, block: Block, lanes: Vectorisation, slots: range) -> None:
        """Reverse a loop. Each sum starts from zero, and its initial value is added at the end."""
        graph, period = self.graph, block.period
        nodes, ends, zero = list(block.nodes), [], graph.add_constant(-0.0)
        for end, (first, *_) in lanes.reductions.items():
            result = nodes[end - period]  # others read this node, so it must be the whole sum
            nodes[end - period] = graph.add(*graph.nodes[result], varying=False)
            at = 1 + [operand.position == end for operand in block.operands[first]].index(True)
            start = graph.nodes[nodes[first]][at]
            befores = [*nodes[end + period :: period], zero]
            for node, before in zip(nodes[first::period], befores):
                old = graph.nodes[node]
                graph.nodes[node] = (*old[:at], before, *old[at + 1 :])
            graph.nodes[result] = ("add", start, nodes[end])
            ends.append(result)
        self.times += [0] * (len(graph.nodes) - len(self.times))
        starts = range(len(nodes) - period, -1, -period)
        self._place_iterations([n for i in starts for n in nodes[i : i + period]], slots[::-1])
        self._place_at_ends(ends)
