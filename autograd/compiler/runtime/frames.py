"""The memory of one call, and the two blocks of words through which native code finds it.

Uniform memory has one number for each stored node. Lane memory has one vector for each, and then
the same again for each further vector of rows in a chunk. Each worker has lanes of its own.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

MAX_CHUNK = 256

# The call block, which all workers share.
FIRST, LAST, BATCH_SIZE, ORDER = range(4)  # the rows of this call; ORDER may shuffle them
START, STOP = range(4, 6)  # the rows of this batch
PARTS, MAILBOX = range(6, 8)  # how many parts the batch is cut into, and where they are offered
FAILED, BATCHES_DONE = range(8, 10)
TABLES = 10  # the address of each table of rows

# A worker's frame.
CALL, UNIFORM, LANES, VECTOR_STRIDE, SCRATCH = range(5)
PART, EARLIER_ROWS = range(5, 7)  # the part that it is working on, and how much of it is done
ROWS, VECTORS = range(7, 9)  # the size of this chunk
ROW_NUMBERS = 16  # this chunk's rows; the last is repeated to fill its vector
NEXT_ROW_NUMBERS = ROW_NUMBERS + MAX_CHUNK  # those of the chunk to come
COUNTING = NEXT_ROW_NUMBERS + MAX_CHUNK  # 0, 1, 2, ...: the row numbers of the scratch table
FRAME_WORDS = COUNTING + MAX_CHUNK

# This table number means the worker's own table, which holds rows that were computed in lanes.
SCRATCH_TABLE = -1


def aligned_zeros(count: int, dtype: Any = np.float64) -> Any:
    """Zeros that start on a cache line."""
    spare = np.zeros(count + 8, dtype)
    return spare[-address_of(spare) // 8 % 8 :][:count]


def address_of(array: np.ndarray[Any, Any]) -> int:
    """The address of an array's data, read from its C struct: `array.ctypes` is 6 times slower."""
    return _word_at(id(array) + _OBJECT_HEAD).value


_word_at, _OBJECT_HEAD = ctypes.c_size_t.from_address, object.__basicsize__


class Workspace:
    """The memory that one call needs. Calls in different threads each take their own.

    Attributes:
        uniform: Uniform memory as an array, and in `numbers` as a view that is quicker to index.
        call: The call block.
        address: The calling thread's frame. The other workers' follow it.
    """

    def __init__(
        self,
        uniform_words: int = 0,
        tables: int = 0,
        workers: int = 1,
        lane_words: int = 0,
        vectors: int = 0,
        scratch_words: int = 0,
    ) -> None:
        self.uniform = aligned_zeros(uniform_words)
        self.numbers: Any = self.uniform.data
        call = aligned_zeros(TABLES + tables, np.int64)
        call[PARTS] = 1
        self.call: Any = call.data
        self._frames = frames = aligned_zeros(workers * FRAME_WORDS, np.int64).reshape(workers, -1)
        self._private = [aligned_zeros(lane_words * vectors + scratch_words) for _ in frames]
        frames[:, CALL], frames[:, UNIFORM] = address_of(call), address_of(self.uniform)
        frames[:, LANES] = list(map(address_of, self._private))
        frames[:, VECTOR_STRIDE] = lane_words
        frames[:, SCRATCH] = frames[:, LANES] + 8 * lane_words * vectors
        frames[:, COUNTING:] = range(MAX_CHUNK)
        self.address = address_of(frames)
