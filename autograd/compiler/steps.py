"""How native code is strung together: as a list of steps, run over one frame.

A step is a function `void (frame, arguments)` and a table of arguments for it. The frame says
where this call's memory is, and which rows are being worked on. Most steps are kernels that every
program shares, so only a program's own arithmetic needs compiling.
"""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.ir import POINTER, Function, Reg, vector
from autograd.compiler.jit import Target

MAX_CHUNK = 64

# The words of a frame. Uniform memory has one number a node. Lane memory has one vector a node,
# and then the same again, VECTOR_STRIDE words on, for each further vector of rows in the chunk.
UNIFORM, LANES, VECTOR_STRIDE = range(3)
FIRST, LAST, BATCH_SIZE, ORDER = range(3, 7)  # the rows of this call; ORDER may shuffle them
START, STOP = range(7, 9)  # the rows of this batch
ROWS, VECTORS, NEXT = range(9, 12)  # the size of this chunk, and where the next one starts
FAILED, BATCHES_DONE = range(12, 14)
ROW_NUMBERS = 16  # this chunk's rows; the last is repeated to fill its vector
COUNTING = ROW_NUMBERS + MAX_CHUNK  # 0, 1, 2, ...: the row numbers of a scratch table
TABLES = COUNTING + MAX_CHUNK  # the address of each table of rows, the scratch table first
SCRATCH = 0

# In a kernel's signature: a list of ints, which arrives as a pointer to them.
Ints = Reg


class StepFunction(Function):
    """A step under construction."""

    def __init__(self, name: str, target: Target) -> None:
        super().__init__(name, [POINTER, POINTER])
        self.target, self.width, self.vector = target, target.width, vector(target.width)
        self.frame, self.arguments = self.parameters
        self.uniform = self.frame.pointer(UNIFORM)
        self.lanes = self.frame.pointer(LANES)
        self.vector_stride = self.frame[VECTOR_STRIDE]

    def lanes_of(self, index: Reg) -> Reg:
        """The lane memory of one vector of rows."""
        return self.lanes + index * self.vector_stride

    def first_lanes(self, count: Reg) -> Reg:
        """A mask of the first `count` lanes."""
        return self.reg(range(self.width), vector(self.width, "i64")) < count.splat(self.width)

    def run(self, steps: Reg) -> None:
        """Run a list that `Steps.pack` made."""
        with self.loop(1, steps[0], 2) as entry:
            self.call(
                steps.pointer(entry.index), "void", self.frame, steps.pointer(entry.index + 1)
            )


Step = tuple[int, int]


class Steps:
    """Makes steps, and keeps alive the tables and code that they point to."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.kept: list[Any] = []

    def table(self, words: Any) -> int:
        """The address of a copy of these ints."""
        self.kept.append(np.array(words, dtype=np.int64))
        return self.kept[-1].ctypes.data

    def kernel(self, kernel: Callable[..., None], *args: Any, **variant: Any) -> Step:
        """A step that calls a shared kernel. `variant` is fixed when the kernel is compiled."""
        build = partial(_build, kernel, self.target, variant)
        address = self.target.shared((kernel, *variant.items()), build)
        return address, self.table([a if isinstance(a, int) else self.table(a) for a in args])

    @staticmethod
    def pack(steps: Sequence[Step]) -> list[int]:
        """Steps as a kernel's argument."""
        return [2 * len(steps) + 1, *(word for step in steps for word in step)]

    def entry(self, steps: Sequence[Step], hold_gil: bool = False) -> tuple[Any, int]:
        """`(function, arguments)`: `function(frame, arguments)` runs the steps."""
        address, arguments = steps[0] if len(steps) == 1 else self.kernel(_run, self.pack(steps))
        prototype = ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE
        return prototype(None, ctypes.c_void_p, ctypes.c_void_p)(address), arguments


def _build(kernel: Callable[..., None], target: Target, variant: dict[str, Any]) -> Function:
    fn = StepFunction(kernel.__name__, target)
    parameters = list(inspect.signature(kernel).parameters.values())[1:]
    args = [
        fn.arguments.pointer(i) if parameter.annotation == "Ints" else fn.arguments[i]
        for i, parameter in enumerate(parameters)
        if parameter.kind is not parameter.KEYWORD_ONLY
    ]
    kernel(fn, *args, **variant)
    return fn


def _run(fn: StepFunction, steps: Ints) -> None:
    fn.run(steps)


def each_chunk(fn: StepFunction, steps: Ints, chunk: Reg) -> None:
    """Run the steps for each `chunk` rows of the batch."""
    frame, stop = fn.frame, fn.frame[STOP]
    with fn.loop(frame[START], stop, chunk) as start:
        rows = (stop - start.index).intrinsic("smin", chunk)
        vectors = (rows + (fn.width - 1)) // fn.width
        frame[ROWS], frame[VECTORS], frame[NEXT] = rows, vectors, start.index + rows
        with fn.loop(0, vectors * fn.width, fn.width) as row:
            counted = fn.reg(range(fn.width), vector(fn.width, "i64"))
            numbers = counted + (start.index + row.index).splat(fn.width)
            (frame + ROW_NUMBERS + row.index).store(
                numbers.intrinsic("smin", (stop - 1).splat(fn.width))
            )
        with fn.when(frame[ORDER].differs(0)), fn.loop(0, vectors * fn.width) as row:
            frame[row.index + ROW_NUMBERS] = frame.pointer(ORDER)[frame[row.index + ROW_NUMBERS]]
        fn.run(steps)


def aligned_zeros(count: int) -> Any:
    """Zeros that start on a cache line."""
    spare = np.zeros(count + 8)
    return spare[-spare.ctypes.data // 8 % 8 :][:count]


class Workspace:
    """The memory that one call needs. Calls in different threads each take their own."""

    def __init__(
        self, image: Any, lane_words: int, vectors: int, scratch: int, tables: int
    ) -> None:
        self.uniform = aligned_zeros(len(image))
        self.uniform[:] = image
        self.numbers: Any = memoryview(self.uniform)  # quicker than NumPy for one number at a time
        self._lanes = aligned_zeros(lane_words * vectors)
        self._scratch = aligned_zeros(scratch)
        words = np.zeros(TABLES + 1 + tables, dtype=np.int64)
        words[COUNTING:TABLES] = range(MAX_CHUNK)
        self.frame, self.address = words.data, words.ctypes.data
        self.frame[UNIFORM], self.frame[LANES] = self.uniform.ctypes.data, self._lanes.ctypes.data
        self.frame[VECTOR_STRIDE] = lane_words
        self.frame[TABLES + SCRATCH] = self._scratch.ctypes.data
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []


def address_of(array: Any) -> int:
    """Where a contiguous array's data starts."""
    if array.flags.writeable and array.size:  # a third of the cost of array.ctypes
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return array.ctypes.data
