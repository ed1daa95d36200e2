"""Generating a program's own code: its loops and straight blocks of scalar arithmetic.

Uniform blocks work on single numbers. Varying blocks do the same for a vector of rows at a time.
Within a block, numbers stay in registers; only those that are needed elsewhere are stored.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial, reduce
from typing import Any

from autograd.compiler.codegen.addresses import Addresses, Column
from autograd.compiler.codegen.instructions import lower, lower_together, number
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.vector_math import VECTORISED
from autograd.compiler.passes.blocks import (
    LONG,
    MAX_STRAIGHT,
    Block,
    Operand,
    common_span,
    stored_nodes,
)
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.overlap import batches, long_sums
from autograd.compiler.passes.vectorise import Lanes, in_lanes
from autograd.compiler.runtime.frames import VECTORS
from autograd.compiler.runtime.ir import INT, Reg, doubles
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.runtime.steps import Step, StepFunction, Steps

# Optimised code takes several times longer to compile, and gains little outside loops.
_MAX_OPTIMISED = 3000

# How many passes run singly after the lanes have made a wrong assumption.
_SINGLY = 32
_PARTIAL_SUMS = 4
# A longer body has other work to do while it waits for a call.
_MAX_CHAIN = 200
# Fewer calls than this are quicker one by one than as a vector.
_LEAST_BATCH = 3

# A carried operand: the position that it comes from, and the node that it starts as.
_Key = tuple[int, int]
# Gives an operand that is not of the kind "body".
_Read = Callable[[Operand], Reg]


def compile_stages(
    graph: Dataflow, stages: Sequence[Sequence[Block]], memory: Memory, steps: Steps
) -> list[list[Step]]:
    """Compile each stage's blocks, and give homes to the nodes that they must store."""
    blocks = [block for stage in stages for block in stage]
    stored = stored_nodes(graph, blocks)
    straight = sum(block.period for block in blocks if block.repeats == 1)
    looped = sum(block.period for block in blocks) - straight

    writers = [
        [_Writer(graph, memory, stored, steps, group) for group in _functions(stage)]
        for stage in stages
    ]
    addresses: dict[str, int] = {}
    by_effort: dict[bool, list[StepFunction]] = {True: [], False: []}
    for writer in (writer for stage in writers for writer in stage):
        size = looped if writer.has_loop else looped + straight
        by_effort[size <= _MAX_OPTIMISED * (4 if writer.has_loop else 1)].append(writer.fn)
    for optimise, functions in by_effort.items():
        for first in range(0, len(functions), 200):  # LLVM holds a whole module in memory
            steps.kept.append(Code(steps.target, functions[first : first + 200], optimise))
            addresses |= steps.kept[-1].addresses
    return [
        [(addresses[w.fn.name], steps.table(w.addresses.table)) for w in stage] for stage in writers
    ]


def _functions(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    group: list[Block] = []
    size = 0
    for block in blocks:
        if group and size + block.period > MAX_STRAIGHT:
            yield group
            group, size = [], 0
        group.append(block)
        size += block.period + 10
    if group:
        yield group


class _Writer:
    """Writes one function that runs some blocks."""

    def __init__(
        self, graph: Dataflow, memory: Memory, stored: set[int], steps: Steps, blocks: list[Block]
    ) -> None:
        self.graph, self.stored = graph, stored
        self.fn = fn = StepFunction(f"from_node_{blocks[0].nodes[0]}", steps.target)
        self.has_loop = any(block.repeats > 1 for block in blocks)
        self.addresses = Addresses(fn, graph, memory)
        varying = graph.varying[blocks[0].nodes[0]]
        self.width = fn.width if varying else 1
        with self._each_vector(varying) as self.addresses.lanes:
            for block in blocks:
                self._write(block)

    @contextmanager
    def _each_vector(self, varying: bool) -> Iterator[Reg]:
        if not varying:
            yield self.fn.lanes
            return
        with self.fn.loop(0, self.fn.frame[VECTORS]) as group:
            yield self.fn.lanes_of(group.index)

    def _write(self, block: Block) -> None:
        self.block = block
        self.fixed: dict[int, Reg] = {}
        columns = (block.nodes[position :: block.period] for position in range(block.period))
        self.destinations = list(map(self._destination, columns))
        self.sums = {
            position: (chain, i)
            for chain in long_sums(self.graph, block, self.stored)
            for i, position in enumerate(chain)
        }
        lanes = in_lanes(self.graph, block, self.stored) if block.repeats > self.fn.width else None
        is_serial = self.width == 1 and not lanes
        self.is_chain = is_serial and block.repeats >= LONG and block.period <= _MAX_CHAIN
        if block.repeats == 1:
            self._pass(None, {})
            return
        operands = [operand for each in block.operands for operand in each]
        if lanes:
            self.addresses.tile(o.nodes for o in operands if o.kind == "memory")
        self.sources = {
            id(o): self.addresses.column(o.nodes) for o in operands if o.kind == "memory"
        }
        fixed = {o.nodes[0] for o in operands if o.kind == "fixed"}
        if len(fixed) <= self.fn.target.registers:  # more would only be copied to the stack
            self.fixed = {node: self._load(node) for node in sorted(fixed)}
        carried = {_key(o): self._load(o.nodes[0]) for o in operands if o.kind == "carried"}
        if lanes:
            self._singly_and_in_lanes(lanes, carried)
        else:
            self._singly(0, block.repeats, carried)

    def _singly_and_in_lanes(self, lanes: Lanes, carried: dict[_Key, Reg]) -> None:
        """Take turns. Uneven ends, the last pass, and any that the lanes got wrong run singly."""
        fn, repeats = self.fn, self.block.repeats
        columns = [*self.sources.values(), *filter(None, self.destinations)]
        even = common_span((column.even for column in columns), repeats)
        width = fn.width
        first = even.start + -even.start % width * any(column.tiled for column in columns)
        passes = range(first, min(even.stop, repeats - 1))
        with fn.loop(0, repeats, values=[fn.reg(first, INT), *carried.values()]) as turn:
            until, *values = turn.values
            carried = self._singly(turn.index, until, dict(zip(carried, values)))
            turn.leave_unless(until < repeats)
            reached, carried = self._in_lanes(lanes, until, passes, width, carried)
            turn.step = reached - turn.index
            turn.values = [(reached + _SINGLY).intrinsic("smin", repeats), *carried.values()]

    def _singly(self, first: Any, stop: Any, carried: dict[_Key, Reg]) -> dict[_Key, Reg]:
        """Run these passes one at a time. Returns what they carry into the next."""
        with self.fn.loop(first, stop, values=list(carried.values())) as loop:
            results = self._pass(loop.index, dict(zip(carried, loop.values)))
            loop.values = [number(results[position]) for position, _ in carried]
        return dict(zip(carried, loop.values))

    def _in_lanes(
        self, lanes: Lanes, first: Reg, passes: range, width: int, carried: dict[_Key, Reg]
    ) -> tuple[Reg, dict[_Key, Reg]]:
        """Run passes a vector at a time. Returns how far that got, and what it carries on."""
        fn, addresses, nothing = self.fn, self.addresses, self.fn.reg(-0.0, doubles(width))
        steady = {key: x.splat(width) for key, x in carried.items() if key[0] in lanes.steady}
        moving = {k: nothing.with_lane(width - 1, x) for k, x in carried.items() if k not in steady}
        with fn.loop(first, passes.stop - width + 1, width, list(moving.values())) as loop:
            last = dict(zip(moving, loop.values)) | steady
            load = partial(addresses.load_across, index=loop.index, width=width, passes=passes)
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
                if destination := self.destinations[position]:
                    addresses.store_across(
                        destination, loop.index, number(results[position]), passes
                    )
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
        if self.width == 1 and not (block.repeats > 1 and block.feeds_itself_through_memory()):
            found = batches(self.graph, block, VECTORISED, self.fn.width)
            if max(map(len, found)) >= _LEAST_BATCH:
                return found
        return [[position] for position in range(block.period)]

    def _compute(self, position: int, results: dict[int, Reg], read: _Read) -> Reg:
        args, (chain, i) = (
            self._arguments(position, results, read),
            self.sums.get(position, ([], 0)),
        )
        if i:  # a term of a long sum goes to one of the partial sums
            nothing = self.fn.reg(-0.0, number(args[0]).type)
            args[0] = results[chain[i - _PARTIAL_SUMS]] if i >= _PARTIAL_SUMS else nothing
        result = lower(self._name(position), args, self.fn.target, self.is_chain)
        if i == len(chain) - 1:
            return reduce(
                operator.add, [*map(results.__getitem__, chain[-_PARTIAL_SUMS:-1]), result]
            )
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
