"""Random numbers that compiled training can draw too.

The n-th number of a stream is a hash of n. So native code works out any row's draws from that
row's place in the batch, and gets the very numbers that a Python loop would.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from autograd.core.hooks import Listener, listener
from autograd.core.ieee import Number
from autograd.core.operation import Op
from autograd.engine import Value

_WORD, _FRACTION = 2**64 - 1, 2**52 - 1
# Two streams that have nothing to do with each other start this near once in 250,000 times.
_NEAR = 2**32


def splitmix(position: Number) -> Number:
    """52 bits of SplitMix64's n-th output, where n is the low 52 bits of `position`.

    Its last shift is left out, since that changes none of the top 31 bits.
    """
    bits = ((position & _FRACTION) * 0x9E3779B97F4A7C15) & _WORD
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _WORD
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _WORD
    return bits >> 12


def _uniform(position: Number) -> Number:
    if type(position) is not float:
        return position.emit("uniform", position)
    return splitmix(int(position)) / 2**52


uniform = Op("uniform", _uniform, lambda position, out: (None,))

# While a row of training runs: its listener, and where each stream that it drew from began.
_row: ContextVar[tuple[Listener, dict[Stream, float]] | None] = ContextVar("row", default=None)


class Stream:
    """Numbers that are uniform on [0, 1), from a place in the sequence that `bits` picks.

    Attributes:
        position: That of the next number. From 2**52 on, a float's low bits count in ones.
        row_start: It stands, in a recording, for the position at which a row begins.
        count: How many streams there have been, copies included. Most programs have none to search.
    """

    count = 0

    def __new__(cls, *args: object) -> Stream:
        Stream.count += 1
        return super().__new__(cls)

    def __init__(self, bits: int) -> None:
        self.position, self.row_start = float(2**52 + bits % 2**51), Value(0.0)

    def draw(self, count: int) -> list[Number]:
        """The next `count` numbers."""
        current, row = listener(), _row.get()
        if row is not None and self not in row[1]:  # All that one row draws from is in one model.
            self.move_away_from(row[1].values())
        first: Number = self.position
        start = first if row is None else row[1].setdefault(self, first)
        if current.is_recording and row is not None and row[0] is current:
            self.row_start._data = start
            first = self.row_start.data + (self._advance(count) - start)
        else:
            first = current.draw(self, self._advance, count)
        return [uniform.apply((first + i,)) for i in range(count)]

    def _advance(self, count: int) -> float:
        first, self.position = self.position, self.position + count
        return first

    def getstate(self) -> float:
        """Where it is, as for Python's generators."""
        return self.position

    def setstate(self, position: float) -> None:
        """Go back there."""
        self.position = position

    def move_away_from(self, positions: Collection[float]) -> None:
        """Jump elsewhere in the sequence, if any of these is so near as to share its draws."""
        while any(abs(self.position - other) < _NEAR for other in positions):
            self.position = float(2**52 + splitmix(int(self.position) + len(positions)) % 2**51)


def keep_apart(streams: Iterable[Stream]) -> None:
    """Move each stream that repeats an earlier one, as a copy of it or one with its seed would."""
    taken: list[float] = []
    for stream in streams:
        stream.move_away_from(taken)
        taken.append(stream.position)


@contextmanager
def one_row() -> Iterator[dict[Stream, float]]:
    """A block whose draws can be recorded. It gives the position at which each stream began.

    A run that raises may be tried again, so it draws nothing.
    """
    starts: dict[Stream, float] = {}
    token = _row.set((listener(), starts))
    try:
        yield starts
    except BaseException:
        rewind(starts)
        raise
    finally:
        _row.reset(token)


def rewind(positions: dict[Stream, float]) -> None:
    """Put each stream at its position."""
    for stream, position in positions.items():
        stream.position = position
