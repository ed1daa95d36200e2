"""Indexing by an input as an op, so that one recording serves every index."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from operator import is_
from typing import Any

import numpy as np

from autograd.compiler.errors import NEEDS_REAL_ROWS
from autograd.compiler.trace.arrays import TracedArray, on_function, real_numbers, traced
from autograd.compiler.trace.choices import (
    ARRAYS,
    SCALARS,
    UndecidedError,
    can_merge,
    chosen_node,
    is_live,
    is_own_list,
    is_scalar,
    leave_arm,
    merge,
    standing_for,
)
from autograd.compiler.trace.object_array import ObjectArray
from autograd.compiler.trace.tracked import AS_INDEX, EXACT, Tracked, pinned, untracked
from autograd.core import ieee, ops
from autograd.core.arrays.scalar_array import ScalarArray, scalar_array
from autograd.core.hooks import listener
from autograd.engine import Value

_MOST_ITEMS_TO_PICK_FROM, _MOST_ITEMS_TO_COMPARE = 100_000, 1000


def _refuse_to_change(*args: Any, **options: Any) -> Any:
    recorder: Any = listener()
    recorder.stop(NEEDS_REAL_ROWS)


# A row that was picked is new, so a change to it would not reach the table.
_EDITS = (
    "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse sort"
)
PickedRow = type("list", (list,), dict.fromkeys(_EDITS.split(), _refuse_to_change))
_TABLES = list, tuple, PickedRow, *ARRAYS


def item(container: Any, index: Any, is_kept: bool = True) -> Any:
    """`container[index]`. It is not kept if it is a row that is only indexed in turn."""
    kind = type(container)
    is_table = kind is list or issubclass(kind, (list, tuple, np.ndarray))
    if not is_table and kind is not dict:
        leave_arm()  # a look-up might change it
        if container is np.r_ or container is np.c_:
            return on_function(container.__getitem__, (index,), {})
    if type(index) is tuple and issubclass(kind, np.ndarray):
        return _entry(container, index)
    if type(index) is TracedArray and issubclass(kind, np.ndarray):
        return _gathered(container, index)
    if kind is dict and is_live(index) and _are_few_numbers(list(container)):
        rows, position = list(container.values()), _position(list(container), index)
        if _can_pick_from(index.recorder, rows) and index.recorder.expect(position >= 0):
            return _picked(rows, position)
    if type(index) is not Tracked or not is_table:
        return container[index]
    recorder, length = index.recorder, len(container)
    if not (recorder.is_live and type(index.number) in (int, np.int64)):
        return container[pinned(index)]
    recorder.mixed.require_common([index])
    # A loop over `table[token][j]` asks for the same row again and again.
    key = id(container), index.slot, length, recorder.keeps_graph
    known = recorder.rows.get(key)
    is_known = known is not None and all(map(is_, known[0], container))
    if not (is_known or _can_pick_from(recorder, container)):
        return container[pinned(index, AS_INDEX)]
    recorder.reads_types = True
    if not recorder.expect((index >= -length) & (index < length)):
        return container[index.number]
    if is_known:
        return known[1]
    if is_kept and getattr(container, "ndim", 1) > 1:
        recorder.note_picked(container)
    found = _picked(rows := list(container), ieee.select(index < 0, index + length, index))
    if not is_scalar(rows[0]):
        recorder.rows[key] = rows, found
    return found


def written(target: Any) -> Any:
    """What to change in the place of `target`. Usually only what the trace has made may be."""
    recorder: Any = listener()
    if not recorder.is_recording:
        return target
    if id(target) in recorder.picked_rows:
        recorder.stop(NEEDS_REAL_ROWS)
    return recorder.writing(target)


def updated(target: Any, method: str) -> Any:
    """`target`, before `+=` or its kin, which change a list or an array in place."""
    kind = type(target)
    return target if kind in SCALARS or not hasattr(kind, method) else written(target)


def store(number: Any, container: Any, index: Any) -> None:
    """`container[index] = number`, as in making a one-hot list."""
    container = written(container)
    if type(index) is Tracked and _is_any_place(container, index, number):
        length, index.recorder.reads_types = len(container), True
        if (index >= -length) & (index < length):
            position = ieee.select(index < 0, index + length, index)
            container[:] = [merge(position == i, number, x) for i, x in enumerate(container)]
            return
    container[index] = number


def _is_any_place(container: Any, index: Any, *stored: Any) -> bool:
    """Whether this index is tracked, and a store at it can be a choice for each item."""
    if not (is_live(index) and type(index.number) in (int, np.int64)):
        return False
    index.recorder.mixed.require_common([index])
    is_short = is_own_list(index.recorder, container) and len(container) <= _MOST_ITEMS_TO_COMPARE
    items = [*container, *stored] if is_short else [None]
    return all(map(is_scalar, items)) and can_merge(index.recorder, items)


def item_to_update(container: Any, index: Any) -> Any:
    """`container[index]`, before `+=` or its kin, which might change that very item."""
    is_choice = type(index) is Tracked and _is_any_place(container, index)
    return item(container, index) if is_choice else container[index]


def own_item(container: Any, index: Any) -> Any:
    """`container[index]` for an arm that leaves it alone, if storing it again changes nothing."""
    if not (is_own_list(listener(), container) and type(untracked(index)) in (int, np.int64)):
        raise UndecidedError
    return item(container, index)


def index_in(items: Sequence[Any], *args: Any) -> Any:
    """`items.index(*args)`, as in `scores.index(max(scores))`."""
    if len(args) == 1 and _are_few_numbers([*items, *args]):
        position = _position(items, args[0])
        if position >= 0:
            return position
    return items.index(*args)


def _are_few_numbers(items: Sequence[Any]) -> bool:
    return 0 < len(items) <= _MOST_ITEMS_TO_COMPARE and {*map(type, items)} <= {*EXACT, Tracked}


def _position(items: Sequence[Any], x: Any) -> Any:
    """That of the first item that equals `x`, or -1."""
    position = -1
    for i in reversed(range(len(items))):
        position = merge(x == items[i], i, position)
    return position


def _can_pick_from(recorder: Any, table: Any) -> bool:
    """Whether ops can pick an item of this table. If so, its rows must not change from now on."""
    if type(table) not in _TABLES or not len(table):
        return False
    level, rows = [table], []
    while not is_scalar(level[0]):
        recorder.spend(len(level) / 2)
        shapes = {(type(row), len(row)) if hasattr(row, "__len__") else None for row in level}
        is_named_tuple = isinstance(level[0], tuple) and hasattr(level[0], "_make")
        if len(shapes) > 1 or not (type(level[0]) in _TABLES or is_named_tuple):
            return False
        if not 0 < len(level) * len(level[0]) <= _MOST_ITEMS_TO_PICK_FROM:
            return False
        rows += level
        level = [entry for row in level for entry in row]
    recorder.spend(40 + len(rows) / 2 + len(level) / 5)
    if not can_merge(recorder, level) or (rows[1:] and not recorder.picks_rows):
        return False
    for row in () if isinstance(table, np.ndarray) else rows[1:]:
        recorder.note_picked(row)
    return True


def _picked(items: Sequence[Any], position: Tracked) -> Any:
    """`items[position]`. They must not change afterwards, as the table that they came from may."""

    def choose() -> Any:
        return items[int(pinned(position, AS_INDEX))]

    real = items[int(position.number) % len(items)]
    if is_scalar(real):
        if any(issubclass(kind, Value) for kind in set(map(type, items))):
            result = chosen_node(ops.pick, position, items, int(position.number) % len(items))
        else:
            result = position.recorder.track(ops.pick, [position, *items], untracked(real))
            position.recorder.mixed.note_choice(result, ops.pick, position, items)
        return standing_for(result, choose, items)
    row = _row_like(real, [_picked(column, position) for column in zip(*items)])
    position.recorder.merges[id(row)] = row, choose, True
    position.recorder.note_picked(row)
    return row


def _row_like(real: Any, row: list[Any]) -> Any:
    if isinstance(real, np.ndarray):
        array: Any = np.array(row, dtype=object)
        if type(real) is TracedArray or real.dtype != object:
            array = traced(array, getattr(real, "real_dtype", real.dtype))
        else:
            array = array.view(ScalarArray if type(real) is ScalarArray else ObjectArray)
        array.flags.writeable = False
        return array
    return PickedRow(row) if isinstance(real, list) else getattr(real, "_make", tuple)(row)


def _gathered(array: Any, index: Any) -> Any:
    """`array[index]`, for recorded positions or a recorded mask."""
    numbers = real_numbers(index)
    found = array[numbers]
    if numbers.dtype == bool:  # the length of the result depends on it, so each mask is a path
        list(map(bool, index.flat))
        return found
    rows = [item(array, position) for position in index.flat]
    return scalar_array(np.array(rows, dtype=object).ravel().tolist(), found.shape)


def _entry(array: Any, index: tuple[Any, ...]) -> Any:
    if Tracked not in map(type, index):
        return array[index]
    if len(index) <= array.ndim and all(type(untracked(i)) in (int, np.int64) for i in index):
        return functools.reduce(
            functools.partial(item, is_kept=len(index) < array.ndim), index, array
        )
    return array[tuple(map(pinned, index))]
