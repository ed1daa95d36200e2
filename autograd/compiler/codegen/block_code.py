"""Generating the code of one block: straight code, a scalar loop or a vectorised loop."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

from autograd.compiler.codegen.addresses import Addresses, Column
from autograd.compiler.codegen.instructions import lower, lower_together, number
from autograd.compiler.codegen.vector_math import VECTORISED
from autograd.compiler.passes.blocks import LONG_LOOP, Block, Operand, common_span
from autograd.compiler.passes.overlap import batches, long_sums
from autograd.compiler.passes.vectorise import Vectorisation, vectorise
from autograd.compiler.runtime.ir import INT, Reg, doubles, width_of

# After a failed speculation, this many iterations (whole vectors of them) run as scalar code.
_SCALAR_ITERATIONS = 32
_PARTIAL_SUMS = 4
# The cost, in instructions, of loading or storing a lane on its own, and of a call such as exp.
_SCATTERED_COST, _CALL_COST = 3, 20
# A serial loop with a body up to this long waits on each call. A longer one has other work to do.
_MAX_CHAIN = 200
# Fewer calls than this are quicker one by one than as a vector.
_MIN_BATCH = 3

# A carried operand: the position that it comes from, and the node that it starts as.
_Key = tuple[int, int]
# Gives an operand that is not of the kind "body".
_Read = Callable[[Operand], Reg]


class BlockWriter:
    """Writes a block into the function that `addresses` belongs to.

    Attributes:
        width: The number of rows that each instruction works on.
        sums: For each position in a long sum, all of that sum's positions and its place in them.
        sources: The addresses of each memory operand, by the operand's id.
        destinations: The addresses of each position's results, or None if none is stored.
    """

    def __init__(self, block: Block, addresses: Addresses, stored: set[int]) -> None:
        self.block, self.addresses, self.stored = block, addresses, stored
        self.fn, self.graph = fn, graph = addresses.fn, addresses.graph
        self.width = fn.width if graph.varying[block.nodes[0]] else 1
        self.lanes = vectorise(graph, block, stored) if block.repeats > fn.width else None
        is_serial = self.width == 1 and not self.lanes
        self.is_chain = is_serial and block.repeats >= LONG_LOOP and block.period <= _MAX_CHAIN
        chains = long_sums(graph, block, stored)
        self.sums = {position: (chain, i) for chain in chains for i, position in enumerate(chain)}
        results = (block.nodes[position :: block.period] for position in range(block.period))
        self.destinations = list(map(self._destination, results))
        loads = [o for operands in block.operands for o in operands if o.kind == "memory"]
        if self.lanes:
            addresses.tile(operand.nodes for operand in loads)
        self.sources = {id(operand): addresses.column(operand.nodes) for operand in loads}
        self.invariants: dict[int, Reg] = {}

    def write(self) -> None:
        """Write all of its iterations."""
        if self.block.repeats == 1:
            self._iteration(None, {})
            return
        operands = [operand for each in self.block.operands for operand in each]
        invariants = {o.nodes[0] for o in operands if o.kind == "invariant"}
        if len(invariants) <= self.fn.target.registers:  # more would only be copied to the stack
            self.invariants = {node: self._load(node) for node in sorted(invariants)}
        carried = {_key(o): self._load(o.nodes[0]) for o in operands if o.kind == "carried"}
        if self.lanes and (iterations := self._vector_iterations()):
            self._alternating_loops(self.lanes, iterations, carried)
        else:
            self._scalar_loop(0, self.block.repeats, carried)

    def _vector_iterations(self) -> range:
        """The iterations to vectorise: the strided ones but the last, or none if it is slower."""
        block, width = self.block, self.fn.width
        columns = {*self.sources.values(), *filter(None, self.destinations)}
        strided = common_span((column.strided for column in columns), block.repeats)
        is_tiled = any(column.tiled for column in columns)  # a vector must then start a tile
        first = strided.start + (-strided.start % width if is_tiled else 0)
        iterations = range(first, min(strided.stop, block.repeats - 1))
        scattered = sum(len(c.strided) > 1 and not c.is_contiguous(iterations) for c in columns)
        calls = sum(self._name(position) in VECTORISED for position in range(block.period))
        pays = _SCATTERED_COST * scattered <= block.period + _CALL_COST * calls
        return iterations if pays and len(iterations) >= width * (1 if calls else 2) else range(0)

    def _alternating_loops(
        self, lanes: Vectorisation, iterations: range, carried: dict[_Key, Reg]
    ) -> None:
        """Alternate between the scalar loop and the vector loop until all iterations are done.

        The scalar loop runs those outside `iterations`, and those after a failed speculation.
        """
        fn, repeats = self.fn, self.block.repeats
        with fn.loop(
            0, repeats, values=[fn.reg(iterations.start, INT), *carried.values()]
        ) as outer:
            until, *values = outer.values
            carried = self._scalar_loop(outer.index, until, dict(zip(carried, values)))
            outer.leave_unless(until < repeats)
            reached, carried = self._vector_loop(lanes, until, iterations, carried)
            outer.step = reached - outer.index
            outer.values = [
                (reached + _SCALAR_ITERATIONS).intrinsic("smin", repeats),
                *carried.values(),
            ]

    def _scalar_loop(
        self, first: Reg | int, stop: Reg | int, carried: dict[_Key, Reg]
    ) -> dict[_Key, Reg]:
        """Run these iterations one at a time. Returns what they carry into the next."""
        with self.fn.loop(first, stop, values=list(carried.values())) as loop:
            results = self._iteration(loop.index, dict(zip(carried, loop.values)))
            loop.values = [number(results[position]) for position, _ in carried]
        return dict(zip(carried, loop.values))

    def _vector_loop(
        self, lanes: Vectorisation, first: Reg, iterations: range, carried: dict[_Key, Reg]
    ) -> tuple[Reg, dict[_Key, Reg]]:
        """Run iterations a vector at a time. Returns the next iteration, and what is carried."""
        fn, addresses, width = self.fn, self.addresses, self.fn.width
        zero = fn.reg(-0.0, fn.vector)
        speculated = {
            key: x.splat(width) for key, x in carried.items() if key[0] in lanes.speculated
        }
        changing = {
            k: zero.with_lane(width - 1, x) for k, x in carried.items() if k not in speculated
        }
        with fn.loop(first, iterations.stop - width + 1, width, list(changing.values())) as loop:
            last = dict(zip(changing, loop.values)) | speculated
            load = partial(addresses.load_vector, index=loop.index, iterations=iterations)
            load_once = cache(load)
            results: dict[int, Reg] = {}

            def read(operand: Operand) -> Reg:
                if operand.kind == "memory":
                    column = self.sources[id(operand)]
                    return load(column) if column.tiled else load_once(column)
                if operand.kind == "invariant":
                    return self._invariant(operand).splat(width)
                if operand.position in lanes.reductions or operand.position in lanes.speculated:
                    return last[_key(operand)]
                now = number(results[operand.position])
                return last[_key(operand)].shuffle(now, range(width - 1, 2 * width - 1))

            for position in lanes.order:
                results[position] = self._compute(position, results, read)
                if column := self.destinations[position]:
                    addresses.store_vector(
                        column, loop.index, number(results[position]), iterations
                    )
            if speculated:
                holds = (_same(number(results[key[0]]), x) for key, x in speculated.items())
                loop.leave_unless(reduce(operator.and_, holds).reduce("and"))
            loop.values = [number(results[position]) for position, _ in changing]
        return loop.index, carried | {
            key: vector.reduce("fadd") if key[0] in lanes.reductions else vector.lane(width - 1)
            for key, vector in zip(changing, loop.values)
        }

    def _destination(self, nodes: Sequence[int]) -> Column | None:
        """Where an instruction's results go, iteration by iteration."""
        if self.stored.isdisjoint(nodes):
            return None
        if self.stored.isdisjoint(nodes[:-1]):
            nodes = nodes[-1:]  # a running total: each iteration overwrites the one before
        return self.addresses.column(nodes)

    def _iteration(self, index: Reg | None, carried: dict[_Key, Reg]) -> dict[int, Reg]:
        """Write the body for one iteration, and return its results."""
        load = cache(lambda column: self.addresses.load(column, index, self.width))
        results: dict[int, Reg] = {}

        def read(operand: Operand) -> Reg:
            if operand.kind == "memory":
                return load(self.sources[id(operand)])
            return carried[_key(operand)] if operand.kind == "carried" else self._invariant(operand)

        for batch in self._batches():
            if len(batch) < _MIN_BATCH:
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
        # Calls are not batched where rows already fill the lanes, nor where reordering them could
        # move a load before its store.
        if self.width == 1 and not block.has_memory_dependence:
            found = batches(self.graph, block, VECTORISED, self.fn.width)
            if max(map(len, found)) >= _MIN_BATCH:
                return found
        return [[position] for position in range(block.period)]

    def _compute(self, position: int, results: dict[int, Reg], read: _Read) -> Reg:
        args = self._arguments(position, results, read)
        chain, i = self.sums.get(position, ([], 0))
        if i:  # the terms of a long sum go to its partial sums in turn
            zero = self.fn.reg(-0.0, doubles(width_of(args[0].type)))
            args[0] = results[chain[i - _PARTIAL_SUMS]] if i >= _PARTIAL_SUMS else zero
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

    def _invariant(self, operand: Operand) -> Reg:
        return self.invariants.get(operand.nodes[0]) or self._load(operand.nodes[0])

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
