"""Kernels that walk through a batch in chunks, and move rows between tables and lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autograd.compiler.runtime import frames
from autograd.compiler.runtime.frames import ORDER, ROW_NUMBERS, SCRATCH_TABLE, VECTORS
from autograd.compiler.runtime.ir import DOUBLE, INT, Reg, vector
from autograd.compiler.runtime.steps import Ints, Step, StepFunction, Steps


def range_of_part(fn: StepFunction, start: Any, stop: Any, unit: int) -> tuple[Reg, Reg]:
    """The start and stop of this part's share of `range(start, stop)`, in whole units."""
    units = fn.call_block[frames.PARTS] * unit
    size = (units - 1 + stop - start) // units * unit
    first = fn.frame[frames.PART] * size + start
    return first, (first + size).intrinsic("smin", stop)


def each_chunk(fn: StepFunction, steps: Ints, chunk: Reg, *, look_ahead: bool) -> None:
    """Run the steps for each `chunk` rows of this part of the batch."""
    frame, call = fn.frame, fn.call_block
    first, stop = range_of_part(fn, call[frames.START], call[frames.STOP], 8)

    def number_rows(at: int, start: Reg, end: Reg, count: Reg) -> None:
        with fn.loop(0, count, fn.width) as row:
            numbers = fn.counting_from(start + row.index)
            (frame + at + row.index).store(numbers.intrinsic("smin", (end - 1).splat(fn.width)))
        with fn.when(call[ORDER].differs(0)), fn.loop(at, count + at) as row:
            frame[row.index] = call.pointer(ORDER)[frame[row.index]]

    with fn.loop(first, stop, chunk) as start:
        rows = (stop - start.index).intrinsic("smin", chunk)
        vectors = (rows + (fn.width - 1)) // fn.width
        frame[frames.ROWS], frame[VECTORS] = rows, vectors
        frame[frames.EARLIER_ROWS] = start.index - first
        number_rows(ROW_NUMBERS, start.index, stop, vectors * fn.width)
        if look_ahead:
            following = start.index + rows
            following = (following < stop).select(following, first + call[frames.BATCH_SIZE])
            number_rows(frames.NEXT_ROW_NUMBERS, following, call[frames.LAST], chunk)
        fn.run(steps)


def count_rows(fn: StepFunction, home: Reg, start: Reg, stride: Reg) -> None:
    """Give each row its position in a random stream: `uniform[start]`, plus `stride` a row."""
    call = fn.call_block
    part = range_of_part(fn, call[frames.START], call[frames.STOP], 8)[0]
    earlier = part - call[frames.FIRST] + fn.frame[frames.EARLIER_ROWS]
    base = (fn.uniform + start).load().splat(fn.width)
    with fn.loop(0, fn.frame[VECTORS]) as group:
        counts = fn.counting_from(earlier + group.index * fn.width) * stride.splat(fn.width)
        (fn.lanes_of(group.index) + home).store(base + counts.cast("sitofp", DOUBLE))


def row_finder(fn: StepFunction, table: Reg, stride: Any) -> Callable[[Reg], Reg]:
    """A function from a row of the chunk to its address in a table."""
    is_scratch = table.equals(SCRATCH_TABLE)
    where = is_scratch.select(fn.frame + frames.SCRATCH, fn.call_block + frames.TABLES + table)
    base, numbers = (
        where.pointer(0),
        fn.frame + is_scratch.select(frames.COUNTING, ROW_NUMBERS, INT),
    )
    return lambda row: base + numbers[row] * stride


def transposed(square: list[Reg]) -> list[Reg]:
    """The columns of a square of vectors, by swapping ever larger blocks across the diagonal."""
    width, square = len(square), square.copy()
    block = 1
    while block < width:
        low = [i - block + width if i & block else i for i in range(width)]
        high = [i + width if i & block else i + block for i in range(width)]
        for i in range(width):
            if not i & block:
                a, b = square[i], square[i + block]
                square[i], square[i + block] = a.shuffle(b, low), a.shuffle(b, high)
        block *= 2
    return square


def load_rows_step(steps: Steps, table: int, columns: int, first: int, check: bool) -> Step:
    """Copy each column of a table's rows to lane memory. With `check`, a nan or inf fails."""
    return steps.kernel(_load_rows, table, columns, first, check=check, **_variant(steps, columns))


def store_rows_step(steps: Steps, table: int, homes: Sequence[int]) -> Step:
    """Copy vectors from lane memory to the columns of a table's rows."""
    return steps.kernel(_store_rows, table, len(homes), homes, **_variant(steps, len(homes)))


def _variant(steps: Steps, columns: int) -> dict[str, Any]:
    return {"tail": columns % steps.target.width, "narrow": 0 < columns < steps.target.width}


def _each_square(
    fn: StepFunction,
    table: Reg,
    columns: Reg,
    tail: int,
    move_square: Callable[[list[Reg], Reg, Reg, int, Reg | None], None],
    move_narrow: Callable[[Reg, Reg], None] | None,
) -> None:
    """Call `move_square(rows, lanes, column, count, mask)` across each vector of rows.

    For unshuffled rows that are narrower than a vector, call `move_narrow(first_row, lanes)`.
    """
    row_at, whole = row_finder(fn, table, columns), columns - tail
    done = fn.reg(0, INT)
    if move_narrow:
        in_order = fn.call_block[ORDER].equals(0)
        done = in_order.select(fn.frame[frames.ROWS] // fn.width, 0)
        first_row = row_at(fn.reg(0, INT))
        with fn.loop(0, done) as group:
            move_narrow(first_row + group.index * (tail * fn.width), fn.lanes_of(group.index))
    with fn.loop(done, fn.frame[VECTORS]) as group:
        rows = [row_at(group.index * fn.width + i) for i in range(fn.width)]
        lanes = fn.lanes_of(group.index)
        if not move_narrow:
            with fn.loop(0, whole, fn.width) as column:
                move_square(rows, lanes, column.index, fn.width, None)
        if tail:
            move_square(rows, lanes, whole, tail, fn.first_lanes(tail))


def _load_rows(
    fn: StepFunction, table: Reg, columns: Reg, first: Reg, *, tail: int, narrow: bool, check: bool
) -> None:
    nan_check = fn.entry_slot(fn.reg(0.0, fn.vector))

    def put(vectors: list[Reg], address: Reg) -> None:
        total = fn.reg(0.0, fn.vector)
        for i, numbers in enumerate(vectors):
            (address + i * fn.width).store(numbers)
            total = numbers * 0.0 + total
        if check:
            nan_check.store(nan_check.load(fn.vector) + total)

    def move_square(rows: list[Reg], lanes: Reg, column: Reg, count: int, mask: Reg | None) -> None:
        square = transposed([(row + column).load(fn.vector, mask) for row in rows])
        put(square[:count], lanes + first + column * fn.width)

    def move_narrow(rows: Reg, lanes: Reg) -> None:
        block = rows.load(vector(tail * fn.width))
        put(
            [block.shuffle(block, range(i, tail * fn.width, tail)) for i in range(tail)],
            lanes + first,
        )

    _each_square(fn, table, columns, tail, move_square, move_narrow if narrow else None)
    if check:
        fail_unless_zero(fn, nan_check.load(fn.vector))


def fail_unless_zero(fn: StepFunction, nan_check: Reg) -> None:
    """Mark the call as failed if a sum of `x * 0` shows that some x was not finite."""
    with fn.when(nan_check.differs(0.0).reduce("or")):
        fn.call_block[frames.FAILED] = 1


def _store_rows(
    fn: StepFunction, table: Reg, columns: Reg, homes: Ints, *, tail: int, narrow: bool
) -> None:
    last_homes = [homes[columns - tail + i] for i in range(tail)]

    def take(lanes: Reg, column: Any, count: int) -> list[Reg]:
        places = last_homes if count == tail else [homes[column + i] for i in range(count)]
        vectors = [(lanes + home).load(fn.vector) for home in places]
        return vectors + [fn.reg("poison", fn.vector)] * (fn.width - count)

    def move_square(rows: list[Reg], lanes: Reg, column: Reg, count: int, mask: Reg | None) -> None:
        for row, numbers in zip(rows, transposed(take(lanes, column, count))):
            (row + column).store(numbers, mask)

    def move_narrow(rows: Reg, lanes: Reg) -> None:
        joined, size = take(lanes, 0, tail), fn.width
        while len(joined) > 1:
            size *= 2
            joined = [a.shuffle(b, range(size)) for a, b in zip(joined[::2], joined[1::2])]
        by_row = [column * fn.width + row for row in range(fn.width) for column in range(tail)]
        rows.store(joined[0].shuffle(joined[0], by_row))

    _each_square(fn, table, columns, tail, move_square, move_narrow if narrow else None)
