"""Kernels for matrix products. Each keeps a tile of the result in registers while it sums."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autograd.compiler.codegen.row_kernels import fail_unless_zero, row_finder, transposed
from autograd.compiler.runtime.frames import (
    EARLIER_ROWS,
    NEXT_ROW_NUMBERS,
    PART,
    ROW_NUMBERS,
    ROWS,
    START,
    STOP,
    TABLES,
    VECTORS,
)
from autograd.compiler.runtime.ir import DOUBLE, INT, Reg
from autograd.compiler.runtime.llvm import Target
from autograd.compiler.runtime.steps import Ints, StepFunction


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


def _prefetcher(fn: StepFunction, stride: Reg, numbers: Reg, bits: Reg) -> Callable[[Reg], None]:
    """A function that asks for the n-th cache line of `2**bits` rows of the first table.

    An inner loop calls it once an iteration, so that memory is read while the arithmetic runs.
    """
    table, last_row = fn.call_block.pointer(TABLES), (fn.reg(1, INT) << bits) - 1

    def prefetch(line: Reg) -> None:
        row = table + numbers[line & last_row] * stride
        (row + ((line >> bits) * 8).intrinsic("smin", stride)).prefetch()

    return prefetch


def product(
    fn: StepFunction,
    outputs: Reg,
    first_output: Reg,
    inputs: Reg,
    stride: Reg,
    chunk_bits: Reg,
    homes: Ints,
    rows: Ints,
    columns: Ints,
    *,
    height: int,
    prefetch: bool,
) -> None:
    """Output j is the sum over k of `uniform[rows[j] + columns[k]] * lanes[homes[k]]`."""
    fetch = _prefetcher(fn, stride, fn.frame + NEXT_ROW_NUMBERS, chunk_bits)

    def tiles(group: Reg, across: int) -> None:
        bases = [fn.lanes_of(group + n) for n in range(across)]
        with fn.loop(0, outputs, height) as j:
            weights = [fn.uniform + rows[j.index + i] for i in range(height)]
            turns_before = ((group >> 1) * outputs + j.index) // height * inputs

            def operands(k: Reg) -> tuple[list[Reg], list[Reg]]:
                if prefetch:
                    fetch(turns_before + k)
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


def panel_width(target: Target) -> int:
    """How many outputs `product_of_rows` works on at once."""
    return max(2 * target.width, 8)


def product_of_rows(
    fn: StepFunction,
    outputs: Reg,
    first_output: Reg,
    inputs: Reg,
    stride: Reg,
    panels: Reg,
    *,
    prefetch: bool,
    check: bool,
) -> None:
    """`product` for inputs that are the first table's rows, read in place. Lanes hold outputs.

    For a narrow layer, transposing the weights into `panels` is less work than transposing the
    rows. With `check`, a nan or inf fails the call. Testing one output is enough to find it.
    """
    width, panel = fn.width, panel_width(fn.target)
    row_at = row_finder(fn, fn.reg(0, INT), stride)
    with fn.loop(0, fn.frame[VECTORS]) as group, fn.loop(0, outputs, panel) as j:
        rows = [row_at(group.index * width + i) for i in range(width)]
        weights = fn.uniform + panels + j.index * inputs
        # Only the next vector of rows is fetched: memory is quicker with few streams.
        following = group.index + 1
        at = (following < fn.frame[VECTORS]).select(
            following * width + ROW_NUMBERS, NEXT_ROW_NUMBERS
        )
        fetch = _prefetcher(fn, stride, fn.frame + at, fn.reg(width.bit_length() - 1, INT))

        def operands(k: Reg) -> tuple[list[Reg], list[Reg]]:
            if prefetch and check:
                fetch(k)
            elif prefetch:  # only training shuffles, so here the next rows follow these
                (rows[0] + (stride + k) * width).prefetch()
            vectors = [(weights + k * panel + i).load(fn.vector) for i in range(0, panel, width)]
            return [row + k for row in rows], vectors

        zeros = [[fn.reg(0.0, fn.vector)] * (panel // width)] * width
        squares = list(zip(*_tile(fn, inputs, zeros, operands)))
        results = [output for square in squares for output in transposed(list(square))]
        for i, result in enumerate(results):
            (fn.lanes_of(group.index) + first_output + (j.index + i) * width).store(result)
        if check:
            fail_unless_zero(fn, results[0] * 0.0)


def make_panels(fn: StepFunction, outputs: Reg, inputs: Reg, rows: Ints, panels: Reg) -> None:
    """Transpose a matrix whose rows start at `rows`. It has at least a vector of columns."""
    width, panel = fn.width, panel_width(fn.target)
    with fn.loop(0, outputs, width) as j:
        sources = [fn.uniform + rows[j.index + i] for i in range(width)]
        destination = fn.uniform + panels + (j.index & -panel) * inputs + (j.index & panel - 1)
        with fn.loop(0, inputs, width) as square:
            k = square.index.intrinsic("smin", inputs - width)  # the last square overlaps
            for i, column in enumerate(transposed([(row + k).load(fn.vector) for row in sources])):
                (destination + (k + i) * panel).store(column)


def by_batch_size(fn: StepFunction, few_rows: Reg, for_few: Ints, for_more: Ints) -> None:
    """Run `for_few` if the batch has at most `few_rows` rows, and otherwise `for_more`."""
    is_few = fn.call_block[STOP] - fn.call_block[START] <= few_rows
    fn.run(is_few.select(for_few, for_more))


def dots_of_rows(
    fn: StepFunction, outputs: Reg, first_output: Reg, inputs: Reg, rows: Ints
) -> None:
    """`product_of_rows` with its check, for a batch too small to repay making panels.

    The batch must fit in one vector. Each row is multiplied by the weights, with no transposing.
    """
    row_at, whole = row_finder(fn, fn.reg(0, INT), inputs), inputs & -fn.width
    with fn.loop(0, fn.frame[ROWS]) as r, fn.loop(0, outputs, 8) as j:
        row, weights = row_at(r.index), [fn.uniform + rows[j.index + i] for i in range(8)]

        def add_products(k: Reg, totals: list[Reg], mask: Reg | None) -> list[Reg]:
            x = (row + k).load(fn.vector, mask)
            return [(w + k).load(fn.vector, mask) * x + total for w, total in zip(weights, totals)]

        with fn.loop(0, whole, fn.width, [fn.reg(0.0, fn.vector)] * 8) as k:
            k.values = add_products(k.index, k.values, None)
        for i, total in enumerate(add_products(whole, k.values, fn.first_lanes(inputs - whole))):
            result = total.reduce("fadd").splat(fn.width)
            place = fn.lanes + first_output + (j.index + i) * fn.width
            place.store(fn.first_lanes(r.index).select(place.load(fn.vector), result))
        fail_unless_zero(fn, result * 0.0)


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
