"""A call's arguments: their copies for a trace, and their numbers for native code."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from operator import is_, itemgetter
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.calls.runners import Dims
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recorder import Recorder
from autograd.engine import Value
from autograd.maths.nests import Builder, Layout, Reader, named_items

CHANGES_ARGUMENT = Refusal(
    "a function that changes its argument",
    "change a copy, move the change out to the caller, or have the function make the container",
)
COMPARES_ARGUMENTS = Refusal(
    "a function that asks whether an argument `is` something",
    "ask outside, and pass the answer in",
    is_certain=False,
)


class Pickers(NamedTuple):
    """Each picks some items from a list of scalars."""

    numbers: Callable[[list[Any]], Sequence[Any]]
    values: Callable[[list[Any]], Sequence[Any]]
    whole_numbers: Callable[[list[Any]], Sequence[Any]]


@lru_cache(maxsize=512)
def pickers(types: tuple[type, ...]) -> Pickers:
    """For scalars of these types. A call may bring thousands, and `itemgetter` is quickest."""

    def picker(is_wanted: Callable[[type], bool]) -> Any:
        wanted = set(filter(is_wanted, set(types)))
        places = [i for i, kind in enumerate(types) if kind in wanted]
        start = places[0] if places else 0
        is_one_run = not places or places[-1] - start + 1 == len(places)
        return itemgetter(slice(start, start + len(places))) if is_one_run else itemgetter(*places)

    return Pickers(
        picker(lambda kind: not issubclass(kind, Value)),
        picker(lambda kind: issubclass(kind, Value)),
        picker(lambda kind: issubclass(kind, (int, np.integer))),
    )


def are_exact(whole_numbers: Sequence[Any], arrays: Iterable[Any] = ()) -> bool:
    """Whether float64, in which native code computes, can hold each of these numbers."""
    if whole_numbers and not -(2**53) < min(whole_numbers) <= max(whole_numbers) < 2**53:
        return False
    return all(map(is_exact, filter(has_wide_integers, arrays)))


def has_wide_integers(array: Any) -> bool:
    """Whether an array's type has numbers that float64 lacks."""
    return bool(array.itemsize == 8 and array.dtype.kind in "iu")


def is_exact(array: Any) -> bool:
    """`are_exact` for one array of wide integers. NumPy's `max` is slow to start on a few."""
    if array.size > 100:
        return are_exact((array.min(), array.max()))
    for number in array.tolist() if array.ndim == 1 else array.ravel().tolist():
        if not -(2**53) < number < 2**53:
            return False
    return True


def input_blocks(given: Reader) -> tuple[list[int], list[Dims]]:
    """Native code takes the numbers, then each array, then the Values' data.

    Returns the recording's slot for each of those in turn, and the shapes of the blocks.
    """
    slots: list[int] = []  # of the scalars outside the arrays
    in_arrays: list[int] = []
    for array, place in zip(given.arrays, given.array_places):
        slots += range(len(slots) + len(in_arrays), place + len(in_arrays))
        in_arrays += range(place + len(in_arrays), place + len(in_arrays) + array.size)
    slots += range(len(slots) + len(in_arrays), len(given.scalars) + len(in_arrays))
    pick = pickers(tuple(map(type, given.scalars)))
    numbers, values = pick.numbers(slots), pick.values(slots)
    shapes = [(len(numbers),), *(array.shape for array in given.arrays), (len(values),)]
    return [*numbers, *in_arrays, *values], shapes


def aliases(items: Sequence[object], outside: set[int]) -> Hashable:
    """Which of these are given twice, or can also be reached by a name."""
    last = dict(zip(map(id, items), range(len(items))))
    named = outside.intersection(last)
    if len(last) == len(items) and not named:
        return None
    return tuple([key if key in named else -last[key] for key in map(id, items)])


class Snapshot:
    """What some containers hold now, to tell later whether any has changed."""

    def __init__(self, containers: Sequence[Any]) -> None:
        self._containers = [(i, x) for i, x in enumerate(containers) if not isinstance(x, tuple)]
        self._before = [_contents(container) for _, container in self._containers]

    def has_changed(self) -> bool:
        """Whether any of them holds something else now."""
        return any(self.changes())

    def changes(self) -> Iterator[tuple[int, Any, Any, Any]]:
        """Each that does: its position, itself, and its contents before and now."""
        for (position, container), old in zip(self._containers, self._before):
            now = _contents(container)
            if now[0] != old[0] or not all(map(is_, now[1], old[1])):
                yield position, container, old, now


def _contents(container: Any) -> tuple[object, list[Any]]:
    """What must stay equal, and the items that must stay the very same."""
    if isinstance(container, np.ndarray):
        array = np.asarray(container)
        return (array.shape, array.tobytes()), list(array.flat) if array.dtype == object else []
    named = None if isinstance(container, list) else named_items(container)
    if named is None:
        return len(container), list(container)
    named = {**named, **getattr(container, "__dict__", {})}
    return list(named), list(named.values())


class Copies(Builder):
    """Arguments for a trace: new containers, with stand-ins in the place of the numbers.

    Args:
        layouts, given: The arguments, and the reader that has taken them apart.
        scalars: What to put in the place of `given.all_scalars()`.
        recorder: The trace's.

    Attributes:
        nests: The copy for each layout.
        are_compared: Whether the function has asked if one of its containers `is` something.
    """

    def __init__(
        self, layouts: Sequence[Layout], given: Reader, scalars: Sequence[Any], recorder: Recorder
    ) -> None:
        super().__init__(scalars)
        self._others = dict(zip(map(id, given.others), given.others))
        self.nests = list(map(self.build, layouts))
        self.snapshot, self.are_compared = Snapshot(self.containers), False
        for copy, original in zip(self.containers, given.containers):
            if copy is not original:  # there is only one empty tuple
                recorder.copied[id(copy)] = copy
                recorder.merges[id(copy)] = copy, partial(self._compared, original), True

    def other(self, layout: Layout) -> Any:
        return self._others[layout.keys[-1]] if len(layout.keys) > 1 else layout.keys[0]

    def _compared(self, original: Any) -> Any:
        self.are_compared = True
        return original
