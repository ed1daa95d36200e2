"""From a graph to steps: what runs once, and what runs for each chunk of rows.

Uniform nodes come first. The varying ones are cut into stages at each Product, so a network runs
as product, arithmetic, product, arithmetic, and then the sums over the batch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from autograd.compiler import product_kernels as products
from autograd.compiler import row_kernels as rows
from autograd.compiler.arithmetic import compile_stages
from autograd.compiler.crew import WORKERS, in_parts
from autograd.compiler.dataflow import DOT, Dataflow, OuterProduct, Product
from autograd.compiler.frames import MAX_CHUNK, SCRATCH_TABLE, Workspace
from autograd.compiler.loops import roll
from autograd.compiler.memory import Memory
from autograd.compiler.steps import Step, Steps

# Lane memory for one chunk should stay in the second-level cache.
_CHUNK_BYTES = 300 * 1024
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
        totals: For each part of a batch, the home of the first of the graph's sums. Each has
            room after the last sum for as many again.
        check_inputs: Whether a nan or inf in the rows fails the call.

    Attributes:
        steps: All that one batch of rows takes.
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
    ) -> None:
        self._graph, self._memory, self._maker = graph, memory, steps
        self._width, self._totals = steps.target.width, totals
        self._table_count = len(inputs) + len(outputs)
        self._inputs, self._scratch_stride = inputs, 0
        self._packed: dict[bytes, int] = {}
        self._gathers: list[Step] = []

        chunk = [self._load_rows(table, check_inputs) for table in range(len(inputs))]
        uniform, stages, stage_products = _stages(graph)
        for product in graph.products:
            memory.place(product.outputs, varying=True)
            memory.reserve(self._padding(len(product.outputs)), varying=True)
        blocks = [roll(graph, order) for order in (uniform, *stages)]
        once, *arithmetic = compile_stages(graph, blocks, memory, steps)

        # An odd number of cache lines keeps the vectors of one node from sharing a cache set.
        self._lane_words = (-(-memory.lane_words // 8) | 1) * 8
        fitting = max(_CHUNK_BYTES // (8 * self._lane_words), 2 if graph.products else 1)
        self._chunk = min(self._width << fitting.bit_length() - 1, MAX_CHUNK)
        self._prefetcher = None
        if graph.products and len(inputs[0]) >= _PREFETCH_COLUMNS:
            self._prefetcher = max(graph.products, key=_size)

        for stage, code in enumerate(arithmetic):
            chunk += [*map(self._product, stage_products[stage]), *code]
        for outer in graph.outer_products:
            chunk += self._outer_product(outer)
        if graph.sums:
            homes = memory.of(node for _, node in graph.sums)
            places = [totals[0] + position for position, _ in graph.sums]
            chunk.append(steps.kernel(products.lane_sums, len(homes), homes, places, totals.step))
        chunk += [self._store_rows(*table) for table in enumerate(outputs, len(inputs))]

        self.steps = once + self._gathers
        if chunk:
            look_ahead = self._prefetcher is not None
            part = steps.kernel(
                rows.each_chunk, steps.pack(chunk), self._chunk, look_ahead=look_ahead
            )
            self.steps.append(steps.kernel(in_parts, steps.pack([part])))
        self.work = (
            4 * sum(map(len, (*stages, *inputs, *outputs)))
            + sum(map(_size, graph.products))
            + sum(len(outer.left) * len(outer.right) for outer in graph.outer_products)
        )
        self._size, self._constants = (
            memory.uniform_words,
            (np.array(list(memory.constants), int), np.array(list(memory.constants.values()))),
        )
        # Only the steps need to stay.
        del self._graph, self._memory, self._inputs, self._packed, self._prefetcher

    def workspace(self) -> Workspace:
        """New memory for a call."""
        workspace = Workspace(
            self._size,
            self._table_count,
            WORKERS if self._table_count else 1,
            self._lane_words,
            self._chunk // self._width,
            self._chunk * self._scratch_stride,
        )
        homes, numbers = self._constants
        workspace.uniform[homes] = numbers
        return workspace

    def _load_rows(self, table: int, check: bool) -> Step:
        count = len(self._inputs[table])
        first = self._memory.place(self._inputs[table], varying=True)
        variant = rows.table_variant(self._width, count)
        return self._maker.kernel(rows.load_rows, table, count, first, check=check, **variant)

    def _padding(self, count: int) -> int:
        return -count % products.tile_height(self._maker.target, count)

    def _product(self, product: Product) -> Step:
        memory, count = self._memory, len(product.outputs)
        for row in product.weights:
            memory.place_missing(self._graph, row)
        homes = np.array([memory.of(row) for row in product.weights])
        if (homes != homes[:, :1] + (homes[:1] - homes[0, 0])).any():
            homes = self._gathered(homes)
        return self._maker.kernel(
            products.product,
            count + self._padding(count),
            memory.homes[product.outputs[0]],
            len(product.inputs),
            memory.of(product.inputs),
            [*homes[:, 0], *[homes[0, 0]] * self._padding(count)],
            homes[0] - homes[0, 0],
            len(self._inputs[0]),
            self._chunk.bit_length() - 1,
            height=products.tile_height(self._maker.target, count),
            prefetch=product is self._prefetcher,
        )

    def _gathered(self, homes: np.ndarray) -> np.ndarray:
        """Scattered weights, copied into a matrix once a batch. Products with the same share it."""
        key = homes.tobytes()
        if key not in self._packed:
            first = self._packed[key] = self._memory.reserve_vectors(homes.size)
            self._gathers.append(self._maker.kernel(products.gather, homes.size, homes, first))
        return self._packed[key] + np.arange(homes.size).reshape(homes.shape)

    def _outer_product(self, outer: OuterProduct) -> list[Step]:
        """The right factors are needed by row: where the caller has them, or else in scratch."""
        right, steps = list(outer.right), []
        for table, columns in enumerate(self._inputs):
            first = right[0] - columns[0] if columns else -1
            if first >= 0 and columns[first : first + len(right)] == right:
                source = table, len(columns), first
                break
        else:
            padded = right + right[-1:] * (-len(right) % self._width)
            source = SCRATCH_TABLE, len(padded), 0
            self._scratch_stride = max(self._scratch_stride, len(padded))
            steps.append(self._store_rows(SCRATCH_TABLE, padded))
        padding = self._padding(len(outer.left))
        starts = outer.starts + [self._totals.step // 2] * padding  # past the last sum
        step = self._maker.kernel(
            products.outer_product,
            len(outer.left) + padding,
            self._memory.of(outer.left + outer.left[:1] * padding),
            [self._totals[0] + start for start in starts],
            self._totals.step,
            *source,
            len(right),
            height=products.tile_height(self._maker.target, len(outer.left)),
        )
        return [*steps, step]

    def _store_rows(self, table: int, columns: Sequence[int]) -> Step:
        homes, variant = self._memory.of(columns), rows.table_variant(self._width, len(columns))
        return self._maker.kernel(rows.store_rows, table, len(columns), homes, **variant)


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
