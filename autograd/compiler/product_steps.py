"""Turning a graph's Products, OuterProducts and sums into calls of the shared kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler import product_kernels as kernels
from autograd.compiler.dataflow import Dataflow, OuterProduct, Product
from autograd.compiler.frames import SCRATCH_TABLE
from autograd.compiler.memory import Memory
from autograd.compiler.row_kernels import store_rows_step
from autograd.compiler.steps import Step, Steps


def padding(steps: Steps, count: int) -> int:
    """How many rows of waste fill the last tile of a result that has `count` rows."""
    return -count % kernels.tile_height(steps.target, count)


class ProductSteps:
    """Makes the step for each Product.

    Attributes:
        gathers: The steps, to run once a batch, that copy scattered weights into matrices.
    """

    def __init__(self, graph: Dataflow, memory: Memory, steps: Steps) -> None:
        self.graph, self.memory, self.steps = graph, memory, steps
        self.gathers: list[Step] = []
        self._gathered: dict[bytes, int] = {}
        for product in graph.products:
            memory.place(product.outputs, varying=True)
            memory.reserve(padding(steps, len(product.outputs)), varying=True)

    def step(self, product: Product, row_length: int, chunk: int, prefetch: bool) -> Step:
        """With `prefetch`, it also fetches the first table's next `chunk` rows."""
        memory, count = self.memory, len(product.outputs)
        homes, waste = self._weights(product), padding(self.steps, count)
        return self.steps.kernel(
            kernels.product,
            count + waste,
            memory.homes[product.outputs[0]],
            len(product.inputs),
            memory.of(product.inputs),
            [*homes[:, 0], *[homes[0, 0]] * waste],
            homes[0] - homes[0, 0],
            row_length,
            chunk.bit_length() - 1,
            height=kernels.tile_height(self.steps.target, count),
            prefetch=prefetch,
        )

    def _weights(self, product: Product) -> Any:
        """The weights' homes, such that each is a row's offset plus a column's."""
        for row in product.weights:
            self.memory.place_missing(self.graph, row)
        homes = np.array([self.memory.of(row) for row in product.weights])
        if (homes == homes[:, :1] + (homes[:1] - homes[0, 0])).all():
            return homes
        key = homes.tobytes()  # the steps of a recurrent cell all have the same
        if key not in self._gathered:
            first = self._gathered[key] = self.memory.reserve_vectors(homes.size)
            self.gathers.append(self.steps.kernel(kernels.gather, homes.size, homes, first))
        return self._gathered[key] + np.arange(homes.size).reshape(homes.shape)


class SumSteps:
    """The steps that add a chunk of rows to the totals of its part of the batch.

    Args:
        inputs: For each table of rows that a call supplies, the input node of each column.
        totals: For each part, the home of its first total. The second half of each part's room is
            for waste.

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
        count, waste = len(outer.left), padding(self.steps, len(outer.left))
        starts = outer.starts + [self.totals.step // 2] * waste
        self._call(
            kernels.outer_product,
            overwrite,
            count + waste,
            self.memory.of(outer.left + outer.left[:1] * waste),
            np.add(starts, self.totals[0]),
            *self._by_row(list(outer.right)),
            len(outer.right),
            height=kernels.tile_height(self.steps.target, count),
        )

    def _by_row(self, nodes: list[int]) -> tuple[int, int, int]:
        """A table that has these nodes side by side in each row: its number, width and offset."""
        for table, columns in enumerate(self.inputs):
            first = nodes[0] - columns[0] if columns else -1
            if first >= 0 and columns[first : first + len(nodes)] == nodes:
                return table, len(columns), first
        padded = nodes + nodes[-1:] * (-len(nodes) % self.steps.target.width)
        self.scratch_columns = max(self.scratch_columns, len(padded))
        self.chunk.append(store_rows_step(self.steps, SCRATCH_TABLE, self.memory.of(padded)))
        return SCRATCH_TABLE, len(padded), 0
