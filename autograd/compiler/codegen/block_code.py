"""The code for one loop or straight block, a pass at a time or with several passes in lanes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

from autograd.compiler.codegen.addresses import Addresses, Column
from autograd.compiler.codegen.instructions import lower, lower_together, number
from autograd.compiler.codegen.vector_math import VECTORISED
from autograd.compiler.passes.blocks import LONG, Block, Operand, common_span
from autograd.compiler.passes.overlap import batches, long_sums
from autograd.compiler.passes.vectorise import Lanes, in_lanes
from autograd.compiler.runtime.ir import INT, Reg, doubles, width_of

# How many passes run singly after the lanes have made a wrong assumption. Whole vectors.
_SINGLY = 32
_PARTIAL_SUMS = 4
# In instructions: moving a number to or from one lane, and a call of a function such as exp.
_SCATTERED_COST, _CALL_COST = 3, 20
# A longer body has other work to do while it waits for a call.
_MAX_CHAIN = 200
# Fewer calls than this are quicker one by one than as a vector.
_LEAST_BATCH = 3

# A carried operand: the position that it comes from, and the node that it starts as.
_Key = tuple[int, int]
# Gives an operand that is not of the kind "body".
_Read = Callable[[Operand], Reg]


class BlockWriter:
    """Writes a block into the function that `addresses` belongs to.

    Attributes:
        width: The number of rows that each instruction works on.
        sums: For each position in a long sum, all of that sum's positions and its place in them.
        sources, destinations: Where each memory operand is, by its id, and where each result goes.
    """

    def __init__(self, block: Block, addresses: Addresses, stored: set[int]) -> None:
        self.block, self.addresses, self.stored = block, addresses, stored
        self.fn, self.graph = fn, graph = addresses.fn, addresses.graph
        self.width = fn.width if graph.varying[block.nodes[0]] else 1
        self.lanes = in_lanes(graph, block, stored) if block.repeats > fn.width else None
        is_serial = self.width == 1 and not self.lanes
        self.is_chain = is_serial and block.repeats >= LONG and block.period <= _MAX_CHAIN
        chains = long_sums(graph, block, stored)
        self.sums = {position: (chain, i) for chain in chains for i, position in enumerate(chain)}
        results = (block.nodes[position :: block.period] for position in range(block.period))
        self.destinations = list(map(self._destination, results))
        loads = [o for operands in block.operands for o in operands if o.kind == "memory"]
        if self.lanes:
            addresses.tile(operand.nodes for operand in loads)
        self.sources = {id(operand): addresses.column(operand.nodes) for operand in loads}
        self.fixed: dict[int, Reg] = {}

    def write(self) -> None:
        """Write all of its passes."""
        if self.block.repeats == 1:
            self._pass(None, {})
            return
        operands = [operand for each in self.block.operands for operand in each]
        fixed = {o.nodes[0] for o in operands if o.kind == "fixed"}
        if len(fixed) <= self.fn.target.registers:  # more would only be copied to the stack
            self.fixed = {node: self._load(node) for node in sorted(fixed)}
        carried = {_key(o): self._load(o.nodes[0]) for o in operands if o.kind == "carried"}
        if self.lanes and (passes := self._passes_for_lanes()):
            self._singly_and_in_lanes(self.lanes, passes, carried)
        else:
            self._singly(0, self.block.repeats, carried)

    def _passes_for_lanes(self) -> range:
        """All but the last and any uneven ends. None, if lanes would not pay."""
        block, width = self.block, self.fn.width
        columns = {*self.sources.values(), *filter(None, self.destinations)}
        even = common_span((column.even for column in columns), block.repeats)
        is_tiled = any(column.tiled for column in columns)  # a vector must then start a tile
        first = even.start + (-even.start % width if is_tiled else 0)
        passes = range(first, min(even.stop, block.repeats - 1))
        scattered = sum(len(c.even) > 1 and not c.is_side_by_side(passes) for c in columns)
        calls = sum(self._name(position) in VECTORISED for position in range(block.period))
        pays = _SCATTERED_COST * scattered <= block.period + _CALL_COST * calls
        return passes if pays and len(passes) >= width * (1 if calls else 2) else range(0)

    def _singly_and_in_lanes(self, lanes: Lanes, passes: range, carried: dict[_Key, Reg]) -> None:
        """Take turns. The other passes run singly, and so do any that the lanes get wrong."""
        fn, repeats = self.fn, self.block.repeats
        with fn.loop(0, repeats, values=[fn.reg(passes.start, INT), *carried.values()]) as turn:
            until, *values = turn.values
            carried = self._singly(turn.index, until, dict(zip(carried, values)))
            turn.leave_unless(until < repeats)
            reached, carried = self._in_lanes(lanes, until, passes, carried)
            turn.step = reached - turn.index
            turn.values = [(reached + _SINGLY).intrinsic("smin", repeats), *carried.values()]

    def _singly(
        self, first: Reg | int, stop: Reg | int, carried: dict[_Key, Reg]
    ) -> dict[_Key, Reg]:
        """Run these passes one at a time. Returns what they carry into the next."""
        with self.fn.loop(first, stop, values=list(carried.values())) as loop:
            results = self._pass(loop.index, dict(zip(carried, loop.values)))
            loop.values = [number(results[position]) for position, _ in carried]
        return dict(zip(carried, loop.values))

    def _in_lanes(
        self, lanes: Lanes, first: Reg, passes: range, carried: dict[_Key, Reg]
    ) -> tuple[Reg, dict[_Key, Reg]]:
        """Run passes a vector at a time. Returns how far that got, and what it carries on."""
        fn, addresses, width = self.fn, self.addresses, self.fn.width
        nothing = fn.reg(-0.0, fn.vector)
        steady = {key: x.splat(width) for key, x in carried.items() if key[0] in lanes.steady}
        moving = {k: nothing.with_lane(width - 1, x) for k, x in carried.items() if k not in steady}
        with fn.loop(first, passes.stop - width + 1, width, list(moving.values())) as loop:
            last = dict(zip(moving, loop.values)) | steady
            load = partial(addresses.load_across, index=loop.index, passes=passes)
            load_once = cache(load)
            results: dict[int, Reg] = {}

            def read(operand: Operand) -> Reg:
                if operand.kind == "memory":
                    column = self.sources[id(operand)]
                    return load(column) if column.tiled else load_once(column)
                if operand.kind == "fixed":
                    return self._fixed(operand).splat(width)
                if operand.position in lanes.totals or operand.position in lanes.steady:
                    return last[_key(operand)]
                now = number(results[operand.position])
                return last[_key(operand)].shuffle(now, range(width - 1, 2 * width - 1))

            for position in lanes.order:
                results[position] = self._compute(position, results, read)
                if column := self.destinations[position]:
                    addresses.store_across(column, loop.index, number(results[position]), passes)
            if steady:
                holds = (_same(number(results[key[0]]), x) for key, x in steady.items())
                loop.leave_unless(reduce(operator.and_, holds).reduce("and"))
            loop.values = [number(results[position]) for position, _ in moving]
        return loop.index, carried | {
            key: vector.reduce("fadd") if key[0] in lanes.totals else vector.lane(width - 1)
            for key, vector in zip(moving, loop.values)
        }

    def _destination(self, nodes: Sequence[int]) -> Column | None:
        """Where an instruction's results go, pass by pass."""
        if self.stored.isdisjoint(nodes):
            return None
        if self.stored.isdisjoint(nodes[:-1]):
            nodes = nodes[-1:]  # a running total: each pass overwrites the one before
        return self.addresses.column(nodes)

    def _pass(self, index: Reg | None, carried: dict[_Key, Reg]) -> dict[int, Reg]:
        """Write the body for one pass, and return its results."""
        load = cache(lambda column: self.addresses.load(column, index, self.width))
        results: dict[int, Reg] = {}

        def read(operand: Operand) -> Reg:
            if operand.kind == "memory":
                return load(self.sources[id(operand)])
            return carried[_key(operand)] if operand.kind == "carried" else self._fixed(operand)

        for batch in self._batches():
            if len(batch) < _LEAST_BATCH:
                results |= {position: self._compute(position, results, read) for position in batch}
            else:
                args = [self._arguments(position, results, read) for position in batch]
                results |= zip(batch, lower_together(self._name(batch[0]), args, self.fn.target))
            for position in batch:
                if destination := self.destinations[position]:
                    self.addresses.store(destination, index, number(results[position]))
        return results

    def _batches(self) -> list[list[int]]:
        block = self.block
        # Rows fill the lanes already. And what is loaded from memory must have been stored first.
        if self.width == 1 and not block.feeds_itself:
            found = batches(self.graph, block, VECTORISED, self.fn.width)
            if max(map(len, found)) >= _LEAST_BATCH:
                return found
        return [[position] for position in range(block.period)]

    def _compute(self, position: int, results: dict[int, Reg], read: _Read) -> Reg:
        args = self._arguments(position, results, read)
        chain, i = self.sums.get(position, ([], 0))
        if i:  # a term of a long sum goes to one of the partial sums
            nothing = self.fn.reg(-0.0, doubles(width_of(args[0].type)))
            args[0] = results[chain[i - _PARTIAL_SUMS]] if i >= _PARTIAL_SUMS else nothing
        result = lower(self._name(position), args, self.fn.target, self.is_chain)
        if i == len(chain) - 1:
            for other in chain[-_PARTIAL_SUMS:-1]:
                result += results[other]
        return result

    def _name(self, position: int) -> str:
        return self.graph.nodes[self.block.nodes[position]][0]

    def _arguments(self, position: int, results: dict[int, Reg], read: _Read) -> list[Reg]:
        operands = self.block.operands[position]
        return [results[o.position] if o.kind == "body" else read(o) for o in operands]

    def _fixed(self, operand: Operand) -> Reg:
        return self.fixed.get(operand.nodes[0]) or self._load(operand.nodes[0])

    def _load(self, node: int) -> Reg:
        constant = self.graph.constants.get(node)
        if constant is not None:
            return self.fn.reg(constant, doubles(self.width))
        return self.addresses.load(self.addresses.column([node]), None, self.width)


def _key(carried: Operand) -> _Key:
    return carried.position, carried.nodes[0]


def _same(a: Reg, b: Reg) -> Reg:
    """Whether they have the same bits, so that -0.0 is not 0.0, and a nan is itself."""
    return a.cast("bitcast", INT).equals(b.cast("bitcast", INT))
