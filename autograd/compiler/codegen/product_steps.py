"""Turning a graph's Products, OuterProducts and sums into calls of the shared kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autograd.compiler.codegen import product_kernels as kernels
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.row_kernels import store_rows_step
from autograd.compiler.passes.dataflow import Dataflow, OuterProduct, Product
from autograd.compiler.runtime.frames import SCRATCH_TABLE
from autograd.compiler.runtime.steps import Step, Steps


def padding(steps: Steps, count: int) -> int:
    """How many spare rows it takes to fill the last tile of a result that has `count` rows."""
    return -count % kernels.tile_height(steps.target, count)


class ProductSteps:
    """Makes the step for each Product.

    Args:
        columns: The input nodes of the first table of rows.

    Attributes:
        gathers: The steps, to run once a batch, that rearrange weights for the kernels.
        direct: The Product, if any, that reads the first table's rows in place, with no copy.
    """

    def __init__(
        self, graph: Dataflow, memory: Memory, steps: Steps, columns: Sequence[int]
    ) -> None:
        self.graph, self.memory, self.steps, self.columns = graph, memory, steps, columns
        self.gathers: list[Step] = []
        self._gathered: dict[bytes, int] = {}
        self.direct = next(filter(self._can_be_direct, graph.products), None)
        for product in graph.products:
            memory.place(product.outputs, varying=True)
            memory.reserve(self._padding(product), varying=True)

    def _can_be_direct(self, product: Product) -> bool:
        """Whether it has few outputs, and is the only user of a wide first table's columns."""
        graph, columns = self.graph, self.columns
        if not (len(product.outputs) <= 32 and len(columns) >= 64 and product.inputs == columns):
            return False
        others = replace(
            graph,
            products=[other for other in graph.products if other is not product],
            outer_products=[
                outer._replace(right=()) if _offset(outer.right, columns) is not None else outer
                for outer in graph.outer_products
            ],
        )
        needed = {*others.roots(), *(arg for i in graph.order for arg in graph.nodes[i][1:])}
        return needed.isdisjoint(columns)

    def _padding(self, product: Product) -> int:
        if product is self.direct:
            return -len(product.outputs) % kernels.panel_width(self.steps.target)
        return padding(self.steps, len(product.outputs))

    def step(self, product: Product, chunk: int, prefetch: bool, check: bool) -> Step:
        """The step for a Product. With `prefetch`, it also fetches the next `chunk` rows."""
        memory, steps = self.memory, self.steps
        homes, spare = self._weights(product), self._padding(product)
        rows, inputs = [*homes[:, 0], *[homes[0, 0]] * spare], len(product.inputs)
        first = memory.homes[product.outputs[0]]
        sizes = len(rows), first, inputs, len(self.columns), chunk.bit_length() - 1
        if product is self.direct:
            panels = memory.reserve_vectors(len(rows) * inputs)
            prepare = steps.kernel(kernels.make_panels, len(rows), inputs, rows, panels)
            multiply = steps.kernel(
                kernels.product_of_rows, *sizes[:4], panels, prefetch=prefetch, check=check
            )
            # Only training checks its rows, and only it may use another kernel for a small batch.
            # Elsewhere, a row must give the same bits whatever the size of its batch.
            if check:
                dots, few = steps.kernel(kernels.dots_of_rows, *sizes[:3], rows), memory.width // 2
                prepare, multiply = (
                    steps.kernel(kernels.by_batch_size, few, steps.pack(small), steps.pack([large]))
                    for small, large in (([], prepare), ([dots], multiply))
                )
            self.gathers.append(prepare)
            return multiply
        return steps.kernel(
            kernels.product,
            *sizes,
            memory.of(product.inputs),
            rows,
            homes[0] - homes[0, 0],
            height=kernels.tile_height(steps.target, len(product.outputs)),
            prefetch=prefetch,
        )

    def _weights(self, product: Product) -> Any:
        """The weights' homes. If they form no matrix in memory, they are gathered into one."""
        for row in product.weights:
            self.memory.place_missing(self.graph, row)
        homes = np.array([self.memory.of(row) for row in product.weights])
        columns = np.arange(homes.shape[1]) if product is self.direct else homes[0] - homes[0, 0]
        if (homes == homes[:, :1] + columns).all():
            return homes
        key = homes.tobytes()  # a recurrent cell uses the same weights at every step
        if key not in self._gathered:
            first = self._gathered[key] = self.memory.reserve_vectors(homes.size)
            self.gathers.append(self.steps.kernel(kernels.gather, homes.size, homes, first))
        return self._gathered[key] + np.arange(homes.size).reshape(homes.shape)


class SumSteps:
    """The steps that add a chunk of rows to the totals of its part of the batch.

    Args:
        inputs: For each table of rows that a call supplies, the input node of each column.
        totals: For each part, the home of its first total. The second half of each part's room
            takes the writes to the spare rows of tiles.

    Attributes:
        start: What to run before a part's first chunk.
        chunk: What to run for each chunk.
        scratch_columns: The width that the scratch table needs.
    """

    def __init__(
        self,
        graph: Dataflow,
        memory: Memory,
        steps: Steps,
        inputs: Sequence[Sequence[int]],
        totals: range,
    ) -> None:
        self.memory, self.steps, self.inputs, self.totals = memory, steps, inputs, totals
        self.chunk: list[Step] = []
        self.scratch_columns = 0
        # The first outer product to reach a total overwrites it, which saves zeroing the rest.
        reached, overwritten = np.zeros((2, totals.step), bool)
        for outer in graph.outer_products:
            places = np.add.outer(outer.starts, np.arange(len(outer.right)))
            overwrite = not reached[places].any() and np.diff(
                sorted(outer.starts), prepend=-totals.step
            ).min() >= len(outer.right)
            reached[places] = True
            overwritten[places] |= overwrite
            self._outer_product(outer, bool(overwrite))
        if graph.sums:
            positions, nodes = zip(*graph.sums)
            reached[list(positions)] = True
            self._call(
                kernels.lane_sums, len(nodes), memory.of(nodes), np.add(positions, totals[0])
            )
        zeroed = np.flatnonzero(reached & ~overwritten) + totals.start
        self.start = (
            [steps.kernel(kernels.clear, totals.step, len(zeroed), zeroed)] if len(zeroed) else []
        )

    def _call(self, kernel: Any, *args: Any, **variant: Any) -> None:
        self.chunk.append(self.steps.kernel(kernel, self.totals.step, *args, **variant))

    def _outer_product(self, outer: OuterProduct, overwrite: bool) -> None:
        count, spare = len(outer.left), padding(self.steps, len(outer.left))
        starts = outer.starts + [self.totals.step // 2] * spare
        self._call(
            kernels.outer_product,
            overwrite,
            count + spare,
            self.memory.of(outer.left + outer.left[:1] * spare),
            np.add(starts, self.totals[0]),
            *self._by_row(list(outer.right)),
            len(outer.right),
            height=kernels.tile_height(self.steps.target, count),
        )

    def _by_row(self, nodes: list[int]) -> tuple[int, int, int]:
        """A table that has these nodes side by side in each row: its number, width and offset."""
        for table, columns in enumerate(self.inputs):
            if (first := _offset(nodes, columns)) is not None:
                return table, len(columns), first
        padded = nodes + nodes[-1:] * (-len(nodes) % self.steps.target.width)
        self.scratch_columns = max(self.scratch_columns, len(padded))
        self.chunk.append(store_rows_step(self.steps, SCRATCH_TABLE, self.memory.of(padded)))
        return SCRATCH_TABLE, len(padded), 0


def _offset(nodes: Sequence[int], columns: Sequence[int]) -> int | None:
    """Where `nodes` stand, side by side, among a table's columns."""
    first = nodes[0] - columns[0] if columns else -1
    return first if first >= 0 and columns[first : first + len(nodes)] == nodes else None
