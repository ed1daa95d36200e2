"""Kernels for matrix products. Each keeps a tile of the result in registers while it sums."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autograd.compiler.frames import EARLIER_ROWS, NEXT_ROW_NUMBERS, PART, ROWS, TABLES, VECTORS
from autograd.compiler.ir import DOUBLE, INT, Reg
from autograd.compiler.jit import Target
from autograd.compiler.row_kernels import row_finder
from autograd.compiler.steps import Ints, StepFunction


def tile_height(target: Target, rows: int) -> int:
    """How many rows of a result to work on at once, so that few are wasted on padding."""
    tallest = 8 if target.registers == 32 else 6
    return min((tallest, 4), key=lambda height: -(-rows // height) * (height + 1))


def _tile(
    fn: StepFunction,
    count: Reg,
    start: Sequence[Sequence[Reg]],
    operands: Callable[[Reg], tuple[Sequence[Reg], Sequence[Reg]]],
) -> list[Sequence[Reg]]:
    """`start[j][n]` plus `scalars[j] * vectors[n]` for each of the `operands(i)`."""
    across = len(start[0])
    with fn.loop(0, count, values=[total for row in start for total in row]) as loop:
        addresses, vectors = operands(loop.index)
        totals = iter(loop.values)
        loop.values = []
        for address in addresses:
            scalar = address.load().splat(fn.width)
            loop.values += [scalar * vector + next(totals) for vector in vectors]
    return [loop.values[i : i + across] for i in range(0, len(loop.values), across)]


def product(
    fn: StepFunction,
    outputs: Reg,
    first_output: Reg,
    inputs: Reg,
    homes: Ints,
    rows: Ints,
    columns: Ints,
    stride: Reg,
    chunk_bits: Reg,
    *,
    height: int,
    prefetch: bool,
) -> None:
    """Output j is the sum over k of `uniform[rows[j] + columns[k]] * lanes[homes[k]]`.

    With `prefetch`, each turn of the inner loop also asks for one cache line of the next chunk of
    the first table, whose rows are `stride` long. Memory is then read while the arithmetic runs.
    """
    table, last_row = fn.call_block.pointer(TABLES), (fn.reg(1, INT) << chunk_bits) - 1

    def tiles(group: Reg, across: int) -> None:
        bases = [fn.lanes_of(group + n) for n in range(across)]
        with fn.loop(0, outputs, height) as j:
            weights = [fn.uniform + rows[j.index + i] for i in range(height)]
            turns_before = ((group >> 1) * outputs + j.index) // height * inputs

            def operands(k: Reg) -> tuple[list[Reg], list[Reg]]:
                if prefetch:
                    turn = turns_before + k
                    row = table + fn.frame[(turn & last_row) + NEXT_ROW_NUMBERS] * stride
                    (row + ((turn >> chunk_bits) * 8).intrinsic("smin", stride)).prefetch()
                column, home = columns[k], homes[k]
                return [w + column for w in weights], [(b + home).load(fn.vector) for b in bases]

            zeros = [[fn.reg(0.0, fn.vector)] * across] * height
            for i, totals in enumerate(_tile(fn, inputs, zeros, operands)):
                for base, total in zip(bases, totals):
                    (base + first_output + (j.index + i) * fn.width).store(total)

    vectors = fn.frame[VECTORS]
    with fn.loop(0, vectors - 1, 2) as pair:
        tiles(pair.index, 2)
    with fn.when((vectors & 1).differs(0)):
        tiles(vectors - 1, 1)


def outer_product(
    fn: StepFunction,
    part_stride: Reg,
    overwrite: Reg,
    count: Reg,
    homes: Ints,
    starts: Ints,
    table: Reg,
    stride: Reg,
    first_column: Reg,
    columns: Reg,
    *,
    height: int,
) -> None:
    """`totals[starts[j] + k] += lanes[homes[j]] * table[first_column + k]`, for each row.

    With `overwrite`, a part's first chunk ignores what the totals held.
    """
    adding = overwrite.equals(0) | fn.frame[EARLIER_ROWS].differs(0)
    row_at, rows = row_finder(fn, table, stride), fn.frame[ROWS]
    own_totals = fn.uniform + fn.frame[PART] * part_stride

    def tiles(column: Reg, across: int, mask: Reg | None) -> None:
        offsets = [column + n * fn.width for n in range(across)]
        with fn.loop(0, count, height) as j:
            left = [fn.lanes + homes[j.index + i] for i in range(height)]
            totals = [
                [own_totals + starts[j.index + i] + at for at in offsets] for i in range(height)
            ]

            def operands(row: Reg) -> tuple[list[Reg], list[Reg]]:
                lane = (row >> fn.width.bit_length() - 1) * fn.vector_stride + (row & fn.width - 1)
                right = row_at(row) + first_column
                return [a + lane for a in left], [
                    (right + at).load(fn.vector, mask) for at in offsets
                ]

            zeros = [[fn.reg(0.0, fn.vector)] * across] * height
            sums = _tile(fn, rows, zeros, operands)
            pairs = [pair for row in zip(totals, sums) for pair in zip(*row)]
            with fn.when(adding):
                for address, total in pairs:
                    address.store(address.load(fn.vector, mask) + total, mask)
            with fn.when(~adding):
                for address, total in pairs:
                    address.store(total, mask)

    whole = columns & -(2 * fn.width)
    with fn.loop(0, whole, 2 * fn.width) as column:
        tiles(column.index, 2, None)
    with fn.loop(whole, columns, fn.width) as column:
        tiles(column.index, 1, fn.first_lanes(columns - column.index))


def lane_sums(fn: StepFunction, part_stride: Reg, count: Reg, homes: Ints, places: Ints) -> None:
    """`totals[places[i]] += lanes[homes[i]]`, over the chunk's rows."""
    last, own_totals = fn.frame[VECTORS] - 1, fn.uniform + fn.frame[PART] * part_stride
    real_rows = fn.first_lanes(fn.frame[ROWS] - last * fn.width)
    with fn.loop(0, count) as i:
        home, total = homes[i.index], own_totals + places[i.index]
        tail = real_rows.select((fn.lanes_of(last) + home).load(fn.vector), 0.0)
        with fn.loop(0, last, values=[tail]) as group:
            group.values = [group.values[0] + (fn.lanes_of(group.index) + home).load(fn.vector)]
        total.store(total.load() + group.values[0].reduce("fadd"))


def clear(fn: StepFunction, part_stride: Reg, count: Reg, places: Ints) -> None:
    """Set some of this part's totals to 0."""
    own_totals = fn.uniform + fn.frame[PART] * part_stride
    with fn.loop(0, count) as i:
        (own_totals + places[i.index]).store(fn.reg(0.0, DOUBLE))


def gather(fn: StepFunction, count: Reg, homes: Ints, first: Reg) -> None:
    """Copy scattered weights side by side."""
    with fn.loop(0, count) as i:
        (fn.uniform + first + i.index).store((fn.uniform + homes[i.index]).load())
