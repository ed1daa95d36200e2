"""Kernels that move numbers: between tables of rows and lanes, and in and out of uniform memory."""

from __future__ import annotations

from collections.abc import Callable

from autograd.compiler.ir import INT, POINTER, Reg
from autograd.compiler.steps import (
    COUNTING,
    FAILED,
    ROW_NUMBERS,
    SCRATCH,
    TABLES,
    VECTORS,
    Ints,
    StepFunction,
)


def row_finder(fn: StepFunction, table: Reg, stride: Reg) -> Callable[[Reg], Reg]:
    """A function from a row of the chunk to its address in a table."""
    base = fn.frame.pointer(table + TABLES)
    numbers = fn.frame + table.equals(SCRATCH).select(COUNTING, ROW_NUMBERS, INT)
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


def _each_square(
    fn: StepFunction,
    table: Reg,
    stride: Reg,
    whole: Reg,
    tail: int,
    move: Callable[[list[Reg], Reg, Reg, int, Reg | None], None],
) -> None:
    """Call `move(rows, lanes, column, count, mask)` for `whole` columns and then `tail` more."""
    row_at = row_finder(fn, table, stride)
    with fn.loop(0, fn.frame[VECTORS]) as group:
        rows = [row_at(group.index * fn.width + i) for i in range(fn.width)]
        lanes = fn.lanes_of(group.index)
        with fn.loop(0, whole, fn.width) as column:
            move(rows, lanes, column.index, fn.width, None)
        if tail:
            move(rows, lanes, whole, tail, fn.first_lanes(fn.reg(tail, INT)))


def load_rows(
    fn: StepFunction, table: Reg, columns: Reg, first: Reg, *, tail: int, check: bool
) -> None:
    """Copy each column of a table's rows to lane memory. With `check`, a nan or inf fails."""
    poison = fn.entry_slot(fn.reg(0.0, fn.vector))

    def move(rows: list[Reg], lanes: Reg, column: Reg, count: int, mask: Reg | None) -> None:
        vectors = transposed([(row + column).load(fn.vector, mask) for row in rows])[:count]
        for i, lane_vector in enumerate(vectors):
            (lanes + first + column * fn.width + i * fn.width).store(lane_vector)
        if check:
            total = vectors[0] * 0.0
            for lane_vector in vectors[1:]:
                total = lane_vector * 0.0 + total
            poison.store(poison.load(fn.vector) + total)

    _each_square(fn, table, columns, columns - tail, tail, move)
    if check:
        fail_unless_zero(fn, poison.load(fn.vector))


def fail_unless_zero(fn: StepFunction, poison: Reg) -> None:
    """Mark the call as failed if a sum of `x * 0` shows that some x was not finite."""
    with fn.when(poison.differs(0.0).reduce("or")):
        fn.frame[FAILED] = 1


def store_rows(
    fn: StepFunction, table: Reg, stride: Reg, columns: Reg, homes: Ints, *, tail: int
) -> None:
    """Copy vectors from lane memory to the columns of a table's rows."""

    def move(rows: list[Reg], lanes: Reg, column: Reg, count: int, mask: Reg | None) -> None:
        vectors = [(lanes + homes[column + i]).load(fn.vector) for i in range(count)]
        vectors += [fn.reg("poison", fn.vector)] * (fn.width - count)
        for row, numbers in zip(rows, transposed(vectors)):
            (row + column).store(numbers, mask)

    _each_square(fn, table, stride, columns - tail, tail, move)


def gather(fn: StepFunction, count: Reg, homes: Ints, first: Reg) -> None:
    """Copy scattered uniform numbers side by side."""
    with fn.loop(0, count) as i:
        (fn.uniform + first + i.index).store((fn.uniform + homes[i.index]).load())


def copy_runs(fn: StepFunction, count: Reg, runs: Ints, *, inward: bool) -> None:
    """Copy each `(home, address, length)` into uniform memory or, unless the call failed, out."""
    with fn.when(fn.frame[FAILED].equals(0) | int(inward)), fn.loop(0, count * 3, 3) as run:
        inside, outside = fn.uniform + runs[run.index], runs.pointer(run.index + 1)
        ends = (inside, outside) if inward else (outside, inside)
        fn.call("memcpy", POINTER, *ends, runs[run.index + 2] * 8)
