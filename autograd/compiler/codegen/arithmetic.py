"""Generating a program's own code: its loops and straight blocks of scalar arithmetic.

Uniform blocks work on single numbers. Varying blocks do the same for a vector of rows at a time.
Within a block, numbers stay in registers; only those that are needed elsewhere are stored.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from autograd.compiler.codegen.addresses import Addresses
from autograd.compiler.codegen.block_code import BlockWriter
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.passes.blocks import (
    MAX_STRAIGHT,
    Block,
    stored_nodes,
)
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.runtime.frames import VECTORS
from autograd.compiler.runtime.ir import Reg
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.runtime.steps import Step, StepFunction, Steps

# Optimised code takes several times longer to compile, and gains little outside loops.
_MAX_OPTIMISED = 3000
# A loop of this many iterations starts a new function. In one that has already made calls, LLVM
# may keep the loop's carried numbers on the stack.
_ITERATIONS_FOR_OWN_FUNCTION = 256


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
    by_optimise: dict[bool, list[StepFunction]] = {True: [], False: []}
    for writer in (writer for stage in writers for writer in stage):
        size = looped if writer.has_loop else looped + straight
        by_optimise[size <= _MAX_OPTIMISED * (4 if writer.has_loop else 1)].append(writer.fn)
    for optimise, functions in by_optimise.items():
        for first in range(0, len(functions), 200):  # LLVM holds a whole module in memory
            steps.kept.append(Code(steps.target, functions[first : first + 200], optimise))
            addresses |= steps.kept[-1].addresses
    return [
        [(addresses[w.fn.name], steps.table(w.addresses.table)) for w in stage] for stage in writers
    ]


def _functions(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Group consecutive blocks into functions that are short enough to compile quickly."""
    group: list[Block] = []
    size = 0
    for block in blocks:
        if group and (
            size + block.period > MAX_STRAIGHT or block.repeats >= _ITERATIONS_FOR_OWN_FUNCTION
        ):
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
        self.fn = fn = StepFunction(f"from_node_{blocks[0].nodes[0]}", steps.target)
        # With an aligned stack, a spilled vector does not straddle two cache lines.
        fn.attributes += " alignstack(64)"
        self.has_loop = any(block.repeats > 1 for block in blocks)
        self.addresses = Addresses(fn, graph, memory)
        with self._each_vector(graph.varying[blocks[0].nodes[0]]) as self.addresses.lanes:
            for block in blocks:
                BlockWriter(block, self.addresses, stored).write()

    @contextmanager
    def _each_vector(self, varying: bool) -> Iterator[Reg]:
        if not varying:
            yield self.fn.lanes
            return
        with self.fn.loop(0, self.fn.frame[VECTORS]) as group:
            yield self.fn.lanes_of(group.index)
