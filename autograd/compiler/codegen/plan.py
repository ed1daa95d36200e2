"""From a graph to steps: what runs once, and what runs for each chunk of rows.

Uniform nodes come first. The varying ones are cut into stages at each Product, so a network runs
as product, arithmetic, product, arithmetic, and then the sums over the batch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from autograd.compiler.codegen.arithmetic import compile_stages
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.product_steps import ProductSteps, SumSteps
from autograd.compiler.codegen.row_kernels import each_chunk, load_rows_step, store_rows_step
from autograd.compiler.passes.blocks import Rolled
from autograd.compiler.passes.dataflow import DOT, Dataflow, Product
from autograd.compiler.passes.fuse import fuse_loops
from autograd.compiler.passes.loops import roll
from autograd.compiler.runtime.frames import MAX_CHUNK, Workspace
from autograd.compiler.runtime.steps import Step, Steps
from autograd.compiler.runtime.threads import WORKERS, in_parts

# A chunk's lane memory may take this much of the first-level and second-level caches.
_FIRST_LEVEL_BYTES, _SECOND_LEVEL_BYTES = 28 * 1024, 300 * 1024
# Narrower rows are left to the processor's own prefetching.
_PREFETCH_COLUMNS = 64


class Plan:
    """The compiled steps of one graph.

    Args:
        graph: The graph, after its passes.
        memory: With a home for every uniform input.
        steps: Where the code and tables are kept.
        inputs: For each table of rows that a call supplies, the input node of each column.
        outputs: For each table of rows that a call fills, the node of each column.
        totals: For each part of a batch, the home of the first of the graph's sums.
        check_inputs: Whether a nan or inf in the rows fails the call.
        prefetch: Whether the rows are expected to come from main memory, not from a cache.
        first_steps: Steps that start each chunk, to fill in the inputs that are in no table.

    Attributes:
        steps: The steps that run one batch of rows.
        work: A rough count of the instructions for each row.
    """

    def __init__(
        self,
        graph: Dataflow,
        memory: Memory,
        steps: Steps,
        inputs: Sequence[Sequence[int]] = (),
        outputs: Sequence[Sequence[int]] = (),
        totals: range = range(0),
        check_inputs: bool = False,
        prefetch: bool = False,
        first_steps: Sequence[Step] = (),
    ) -> None:
        products = ProductSteps(graph, memory, steps, inputs[0] if inputs else ())
        chunk = list(first_steps) + [
            load_rows_step(steps, table, len(columns), memory.place(columns, True), check_inputs)
            for table, columns in enumerate(inputs)
            if table or not products.direct
        ]
        uniform, stages, opening = _stages(graph)
        rolled = fuse_loops(Rolled(graph, roll(graph, uniform)))
        blocks = [rolled.blocks, *(roll(graph, order) for order in stages)]
        once, *arithmetic = compile_stages(rolled.graph, blocks, memory, steps)

        # An odd number of cache lines keeps the vectors of one node from sharing a cache set.
        lane_words = (-(-memory.lane_words // 8) | 1) * 8
        rows = _chunk_rows(8 * lane_words, memory.width, bool(graph.products))
        prefetch = prefetch and bool(graph.products) and len(inputs[0]) >= _PREFETCH_COLUMNS
        longest = products.direct or max(graph.products, key=_size, default=None)
        for stage, code in enumerate(arithmetic):
            chunk += [
                products.step(p, rows, prefetch and p is longest, check_inputs)
                for p in opening[stage]
            ]
            chunk += code
        sums = SumSteps(graph, memory, steps, inputs, totals)
        chunk += sums.chunk
        for table, columns in enumerate(outputs, len(inputs)):
            chunk.append(store_rows_step(steps, table, memory.of(columns)))

        self.steps = once + products.gathers
        if chunk:
            part = steps.kernel(each_chunk, steps.pack(chunk), rows, look_ahead=prefetch)
            self.steps.append(steps.kernel(in_parts, steps.pack([*sums.start, part])))
        self.work = (
            4 * sum(map(len, (*stages, *inputs, *outputs)))
            + sum(map(_size, graph.products))
            + sum(len(outer.left) * len(outer.right) for outer in graph.outer_products)
        )
        self._constant_homes = np.array(list(memory.constants), int)
        self._constants = np.array(list(memory.constants.values()))
        self._sizes = {
            "uniform_words": memory.uniform_words,
            "tables": len(inputs) + len(outputs),
            "workers": WORKERS if inputs else 1,
            "lane_words": lane_words,
            "vectors": rows // memory.width,
            "scratch_words": rows * sums.scratch_columns,
        }

    def workspace(self) -> Workspace:
        """New memory for a call."""
        workspace = Workspace(**self._sizes)
        workspace.uniform[self._constant_homes] = self._constants
        return workspace


def _chunk_rows(vector_bytes: int, width: int, has_products: bool) -> int:
    """The rows in a chunk: a power of two, and over 64 only if they fit the first-level cache."""
    in_second = min(_SECOND_LEVEL_BYTES // vector_bytes, 64 // width)
    in_first = 0 if has_products else _FIRST_LEVEL_BYTES // vector_bytes
    vectors = max(in_first, in_second, 2 if has_products else 1)  # a tile is two vectors wide
    return min(width << vectors.bit_length() - 1, MAX_CHUNK)


def _size(product: Product) -> int:
    return len(product.outputs) * len(product.inputs)


def _stages(graph: Dataflow) -> tuple[list[int], list[list[int]], dict[int, list[Product]]]:
    """The uniform nodes; the varying ones by stage; and the Products that open each stage."""
    nodes, varying = graph.nodes, graph.varying
    uniform = [i for i in graph.order if not varying[i]]
    if not graph.products:
        return uniform, [[i for i in graph.order if varying[i]]], defaultdict(list)
    depth = [0] * len(nodes)
    product_of = {output: product for product in graph.products for output in product.outputs}
    stages: list[list[int]] = [[]]
    opening: dict[int, list[Product]] = defaultdict(list)
    for i in graph.order:
        if not varying[i]:
            continue
        if nodes[i] != DOT:
            depth[i] = max(map(depth.__getitem__, nodes[i][1:]))
            stages[depth[i]].append(i)
        elif not depth[i]:
            product = product_of[i]
            stage = 1 + max(map(depth.__getitem__, product.inputs))
            for output in product.outputs:
                depth[output] = stage
            opening[stage].append(product)
            if stage == len(stages):
                stages.append([])
    return uniform, stages, opening
