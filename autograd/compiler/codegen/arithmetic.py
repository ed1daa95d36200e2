"""Generating a program's own code: its loops and straight blocks of scalar arithmetic.

Uniform blocks work on single numbers. Varying blocks do the same for a vector of rows at a time.
Within a block, numbers stay in registers; only those that are needed elsewhere are stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from autograd.compiler.codegen.addresses import Addresses, Column
from autograd.compiler.codegen.instructions import lower, number
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.loops import MAX_STRAIGHT, Block, Operand
from autograd.compiler.passes.vectorise import Lanes, in_lanes
from autograd.compiler.runtime.frames import VECTORS
from autograd.compiler.runtime.ir import Reg, doubles
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.runtime.steps import Step, StepFunction, Steps

# Optimised code takes several times longer to compile, and gains little outside loops.
_MAX_OPTIMISED = 3000

# A carried operand: the position that it comes from, and the node that it starts as.
_Key = tuple[int, int]


def compile_stages(
    graph: Dataflow, stages: Sequence[Sequence[Block]], memory: Memory, steps: Steps
) -> list[list[Step]]:
    """Compile each stage's blocks, and give homes to the nodes that they must store."""
    blocks = [block for stage in stages for block in stage]
    stored = set(graph.roots())
    for block in blocks:
        for operands in block.operands:
            for operand in operands:
                if operand.kind != "body":
                    stored.update(operand.nodes)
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
        positions = range(block.period)
        results: dict[int, Reg] = {}
        if block.repeats == 1:
            self._pass(positions, None, self.width, results, self._fixed)
            return
        operands = [operand for each in block.operands for operand in each]
        for operand in operands:
            if operand.kind == "fixed":
                self._fixed(operand)
        carried = {_key(o): self._fixed(o) for o in operands if o.kind == "carried"}
        lanes = in_lanes(self.graph, block, self.stored, self.fn.width)
        if lanes:
            carried = self._write_in_lanes(lanes, carried)
        first = lanes.passes if lanes else 0
        with self.fn.loop(first, block.repeats, values=list(carried.values())) as loop:
            last = dict(zip(carried, loop.values))
            self._pass(
                positions,
                loop.index,
                self.width,
                results,
                lambda o: last[_key(o)] if o.kind == "carried" else self._fixed(o),
            )
            loop.values = [number(results[position]) for position, _ in carried]

    def _write_in_lanes(self, lanes: Lanes, carried: dict[_Key, Reg]) -> dict[_Key, Reg]:
        """Run the first passes a vector at a time. Returns what they carry into the next."""
        fn, width = self.fn, self.fn.width
        results: dict[int, Reg] = {}
        nothing = fn.reg(-0.0, fn.vector)
        starts = [nothing.with_lane(width - 1, first) for first in carried.values()]
        with fn.loop(0, lanes.passes, width, starts) as loop:
            last = dict(zip(carried, loop.values))

            def outside(operand: Operand) -> Reg:
                if operand.kind == "fixed":
                    return self._fixed(operand).splat(width)
                if operand.position in lanes.totals:
                    return last[_key(operand)]
                now = number(results[operand.position])
                return last[_key(operand)].shuffle(now, range(width - 1, 2 * width - 1))

            self._pass(lanes.order, loop.index, width, results, outside)
            loop.values = [number(results[position]) for position, _ in carried]
        return {
            key: vector.reduce("fadd") if key[0] in lanes.totals else vector.lane(width - 1)
            for key, vector in zip(carried, loop.values)
        }

    def _destination(self, nodes: Sequence[int]) -> Column | None:
        """Where an instruction's results go, pass by pass."""
        if self.stored.isdisjoint(nodes):
            return None
        if self.stored.isdisjoint(nodes[:-1]):
            nodes = nodes[-1:]  # a running total: each pass overwrites the one before
        return self.addresses.column(nodes)

    def _pass(
        self,
        positions: Sequence[int],
        index: Reg | None,
        width: int,
        results: dict[int, Reg],
        outside: Callable[[Operand], Reg],
    ) -> None:
        """Write the body once, into `results`. `outside` gives fixed and carried operands."""
        block, addresses = self.block, self.addresses
        loaded: dict[Column, Reg] = {}

        def read(operand: Operand) -> Reg:
            if operand.kind == "body":
                return results[operand.position]
            if operand.kind != "memory":
                return outside(operand)
            column = addresses.column(operand.nodes)
            if column not in loaded:
                loaded[column] = addresses.load(column, index, width, self.width < width)
            return loaded[column]

        for position in positions:
            instruction = self.graph.nodes[block.nodes[position]][0]
            args = list(map(read, block.operands[position]))
            results[position] = lower(instruction, args, self.fn.target)
            if destination := self.destinations[position]:
                addresses.store(destination, index, number(results[position]), self.width < width)

    def _fixed(self, operand: Operand) -> Reg:
        node = operand.nodes[0]
        if node not in self.fixed:
            constant = self.graph.constants.get(node)
            if constant is None:
                column = self.addresses.column([node])
                self.fixed[node] = self.addresses.load(column, None, self.width, False)
            else:
                self.fixed[node] = self.fn.reg(constant, doubles(self.width))
        return self.fixed[node]


def _key(carried: Operand) -> _Key:
    return carried.position, carried.nodes[0]
