"""The pass that joins loops over the same items, so that numbers stay in registers between them.

    for i in 0, 1, 2:    a[i] = x[i] * x[i]              for i in 0, 1, 2:
    for i in 2, 1, 0:    total += a[i] * y[i]     ->         a[i] = x[i] * x[i]
                                                             total += a[i] * y[i]

It only changes the order of instructions, and of the terms of a sum. Each node is given a turn,
never earlier than those of its arguments, and the nodes are sorted by turn. So a poor guess at
which passes belong together costs speed and never changes a result.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat

from autograd.compiler.passes.blocks import LONG, MAX_PERIOD, Block, Rolled, stored_nodes
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.loops import roll
from autograd.compiler.passes.vectorise import Lanes, in_lanes

# How many passes at the end of a loop may have been left out of it for being irregular.
_MARGIN = 8
# Many small loops in a row make a long chain. The processor overlaps passes only of a short body.
_SHORT_BODY = 36


def fuse_loops(rolled: Rolled) -> Rolled:
    """The same, with its loops interleaved where they can still run in lanes together."""
    graph, blocks = rolled
    if sum(block.repeats >= LONG for block in blocks) < 2:
        return rolled
    graph, stored = graph.copy(), stored_nodes(graph, blocks)
    schedule = _Schedule(graph)
    for block in blocks:
        lanes = in_lanes(graph, block, stored) if block.repeats >= LONG else None
        schedule.add(block, lanes if lanes and not lanes.steady else None)
    if not schedule.has_joined:
        return rolled
    return Rolled(graph, roll(graph, sorted(schedule.order, key=schedule.turns.__getitem__)))


class _Schedule:
    """Gives the nodes their turns, a block at a time.

    Attributes:
        rows: The turns of the passes of the loop that others may now join, if there is one.
        period: The length of that loop's body so far.
    """

    def __init__(self, graph: Dataflow) -> None:
        self.graph, self.turns = graph, [0] * len(graph.nodes)
        self.order: list[int] = []
        self.rows, self.period, self.has_joined = range(1, 1), 0, False

    def add(self, block: Block, lanes: Lanes | None) -> None:
        is_small = 16 * len(block.nodes) <= self.period * len(self.rows)
        if lanes and (rows := self._rows_to_join(block, lanes)):
            self.period, self.has_joined = self.period + block.period, True
            self.rows = range(self.rows.start, max(self.rows.stop, rows[0] + 1, rows[-1] + 1))
            if rows.step > 0:
                self._place_passes(block.nodes, rows)
            else:
                self._place_backwards(block, lanes, rows)
        elif is_small and 2 * block.repeats < len(self.rows):
            self._place_at_ends(block.nodes)
        else:
            self._place_afterwards(block, is_open=lanes is not None)

    def _rows_to_join(self, block: Block, lanes: Lanes) -> range | None:
        """The turn for each pass, if each needs only two neighbours in the open loop."""
        passes, turns, first = block.repeats, self.turns, self.rows.start
        longest = min(MAX_PERIOD // 2, max(_SHORT_BODY, 4 * block.period))
        if abs(passes - len(self.rows)) > passes // 4 or self.period + block.period > longest:
            return None
        operands = [operand for each in block.operands for operand in each]
        if any(o.kind == "fixed" and turns[o.nodes[0]] >= first + _MARGIN for o in operands):
            return None
        columns = [operand.nodes for operand in operands if operand.kind == "memory"]
        early, late = passes // 3, 2 * passes // 3
        needed = [{turns[c[i]] for c in columns if turns[c[i]] >= first} for i in (early, late)]
        if not all(each and max(each) - min(each) <= 1 for each in needed):
            return None
        step, rest = divmod(max(needed[1]) - max(needed[0]), late - early)
        can_reverse = all(o.position in lanes.totals for o in operands if o.kind == "carried")
        if rest or step not in ((1, -1) if can_reverse else (1,)):
            return None
        start = max(needed[0]) - early * step
        rows = range(start, start + passes * step, step)
        return rows if min(rows[0], rows[-1]) >= first - _MARGIN else None

    def _place_afterwards(self, block: Block, is_open: bool) -> None:
        start = self.rows.stop + 2 * _MARGIN
        self.rows = range(start, start + (block.repeats if is_open else 1))
        self.period = block.period if is_open else 0
        each = repeat(len(block.nodes) // len(self.rows))
        for node, row in zip(block.nodes, chain.from_iterable(map(repeat, self.rows, each))):
            self.turns[node] = row
        self.order += block.nodes

    def _place_passes(self, nodes: Sequence[int], rows: range) -> None:
        instructions, turns = self.graph.nodes, self.turns
        period = len(nodes) // len(rows)
        for first, row in zip(range(0, len(nodes), period), rows):
            for node in nodes[first : first + period]:
                turn = row
                for arg in instructions[node][1:]:
                    if turns[arg] > turn:
                        turn = turns[arg]
                turns[node] = turn
        self.order += nodes

    def _place_at_ends(self, nodes: Sequence[int]) -> None:
        """Before the open loop if they need little of it, or else after it."""
        turns, rows = self.turns, self.rows
        for node in nodes:
            turn = max(rows.start - _MARGIN, *map(turns.__getitem__, self.graph.nodes[node][1:]))
            turns[node] = turn if turn < rows.start + _MARGIN else rows.stop - 1
        self.order += nodes

    def _place_backwards(self, block: Block, lanes: Lanes, rows: range) -> None:
        """Last pass first. Each total starts from nothing, and gets its old start at the end."""
        graph, period = self.graph, block.period
        nodes, ends, nothing = list(block.nodes), [], graph.add_constant(-0.0)
        for end, (first, *_) in lanes.totals.items():
            result = nodes[end - period]  # others read this node, so it must be the whole sum
            nodes[end - period] = graph.add(*graph.nodes[result], varying=False)
            at = 1 + [operand.position == end for operand in block.operands[first]].index(True)
            start = graph.nodes[nodes[first]][at]
            befores = [*nodes[end + period :: period], nothing]
            for node, before in zip(nodes[first::period], befores):
                old = graph.nodes[node]
                graph.nodes[node] = (*old[:at], before, *old[at + 1 :])
            graph.nodes[result] = ("add", start, nodes[end])
            ends.append(result)
        self.turns += [0] * (len(graph.nodes) - len(self.turns))
        starts = range(len(nodes) - period, -1, -period)
        self._place_passes([n for i in starts for n in nodes[i : i + period]], rows[::-1])
        self._place_at_ends(ends)
