"""Generating a program's own code: its loops and straight blocks of scalar arithmetic.

Uniform blocks work on single numbers. Varying blocks do the same for a vector of rows at a time.
Within a block, numbers stay in registers; only those that are needed elsewhere are stored.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from autograd.compiler.dataflow import Dataflow
from autograd.compiler.frames import VECTORS
from autograd.compiler.ir import DOUBLE, Reg
from autograd.compiler.jit import Code
from autograd.compiler.loops import MAX_STRAIGHT, Block, Operand
from autograd.compiler.lowering import lower, number
from autograd.compiler.memory import Memory
from autograd.compiler.steps import Step, StepFunction, Steps

# Optimised code takes several times longer to compile, and gains little outside loops.
_MAX_OPTIMISED = 3000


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
    return [[(addresses[w.fn.name], steps.table(w.table)) for w in stage] for stage in writers]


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
        self.graph, self.memory, self.stored = graph, memory, stored
        self.fn = fn = StepFunction(f"from_node_{blocks[0].nodes[0]}", steps.target)
        self.has_loop = any(block.repeats > 1 for block in blocks)
        self.table: list[int] = []  # the addresses that follow no pattern
        varying = graph.varying[blocks[0].nodes[0]]
        self.width, self.type = (fn.width, fn.vector) if varying else (1, DOUBLE)
        with self._each_vector(varying) as self.lanes:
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
        self.fixed: dict[int, Reg] = {}
        destinations = [
            self._destination(block.nodes[i :: block.period]) for i in range(block.period)
        ]
        if block.repeats == 1:
            self._pass(block, destinations, {}, None)
            return
        carried: dict[tuple[int, int], Reg] = {}
        for operand in (operand for operands in block.operands for operand in operands):
            if operand.kind == "fixed":
                self._fixed(operand.nodes[0])
            elif operand.kind == "carried":
                carried[operand.position, operand.nodes[0]] = self._fixed(operand.nodes[0])
        with self.fn.loop(0, block.repeats, values=list(carried.values())) as loop:
            results = self._pass(block, destinations, dict(zip(carried, loop.values)), loop.index)
            loop.values = [number(results[position]) for position, _ in carried]

    def _destination(self, column: Sequence[int]) -> Sequence[int]:
        """The nodes whose homes an instruction writes to, pass by pass."""
        if self.stored.isdisjoint(column):
            return ()
        if self.stored.isdisjoint(column[:-1]):
            column = column[-1:]  # a running total: each pass overwrites the one before
        self.memory.place_missing(self.graph, column)
        return column

    def _pass(
        self,
        block: Block,
        destinations: list[Sequence[int]],
        carried: dict[tuple[int, int], Reg],
        index: Reg | None,
    ) -> list[Reg]:
        results: list[Reg] = []
        loaded: dict[tuple[int, ...], Reg] = {}

        def read(operand: Operand) -> Reg:
            if operand.kind == "body":
                return results[operand.position]
            if operand.kind == "fixed":
                return self._fixed(operand.nodes[0])
            if operand.kind == "carried":
                return carried[operand.position, operand.nodes[0]]
            key = tuple(operand.nodes)
            if key not in loaded:
                loaded[key] = self._load(key, index)
            return loaded[key]

        for node, operands, destination in zip(block.nodes, block.operands, destinations):
            result = lower(self.graph.nodes[node][0], list(map(read, operands)), self.fn.target)
            results.append(result)
            if destination:
                self._address(destination, index).store(number(result))
        return results

    def _fixed(self, node: int) -> Reg:
        if node not in self.fixed:
            constant = self.graph.constants.get(node)
            self.fixed[node] = (
                self._load([node], None) if constant is None else self.fn.reg(constant, self.type)
            )
        return self.fixed[node]

    def _load(self, nodes: Sequence[int], index: Reg | None) -> Reg:
        self.memory.place_missing(self.graph, nodes)  # constants get a home only if they need one
        address = self._address(nodes, index)
        if self.graph.varying[nodes[0]]:
            return address.load(self.type)
        return address.load().splat(self.width)

    def _address(self, nodes: Sequence[int], index: Reg | None) -> Reg:
        """Where `nodes[index]` is."""
        base = self.lanes if self.graph.varying[nodes[0]] else self.fn.uniform
        homes = self.memory.of(nodes)
        if index is None or len(homes) == 1:
            return base + homes[0]
        stride = homes[1] - homes[0]
        if stride and homes == list(range(homes[0], homes[0] + stride * len(homes), stride)):
            return base + homes[0] + index * stride
        self.table += homes
        return base + self.fn.arguments[index + (len(self.table) - len(homes))]
