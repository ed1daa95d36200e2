"""What rewritten code calls: twins of Python's own constructs that record ops, and not branches.

Each gives what its original gives, and falls back on the original wherever it is unsure.
"""

from __future__ import annotations

import functools
import inspect
import math
import random
import sys
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import numpy.random

from autograd import ieee, ops
from autograd.arrays.scalar_array import ScalarArray, scalar_array
from autograd.arrays.ufuncs import UFUNCS
from autograd.compiler.front.plain_array import PlainArray
from autograd.compiler.front.recording import instruction
from autograd.compiler.front.rewrite import rewritten
from autograd.compiler.front.tracked import EXACT, Retry, Tracked, pinned, untracked
from autograd.engine import Value
from autograd.listening import listener
from autograd.nests import holds_values
from autograd.operation import Op, data_of
from autograd.parameter import Parameter

_MOST_ITEMS_TO_PICK_FROM = 100_000
_MOST_ITEMS_TO_SORT = 64
_SCALARS = frozenset({*EXACT, Tracked, Value, Parameter})
_PASSIVE = frozenset(
    {str, type(None), list, tuple, dict, set, range, np.ndarray, ScalarArray, PlainArray}
)
# Attributes that are only fetched: functions, slots, and the fields of a named tuple.
_FIELDS = FunctionType, type(np.sum), type(Value.grad), type(inspect.Attribute.name)
_ROUNDINGS = int, math.floor, math.ceil, math.trunc, round
# A list means more to these than the array of it would.
_JOINERS = np.stack, np.block, np.select, np.linalg.multi_dot
UNMERGED = object()
_OPERATORS = Value.__add__, Value.__radd__, Value.__mul__, Value.__rmul__


class UndecidedError(BaseException):
    """An arm of a conditional does more than arithmetic, so Python must choose between them."""


def _recorder(items: Iterable[Any]) -> Any:
    """The recorder, if any of these is a Value or a tracked number."""
    current = listener()
    matters = current.is_recording and any(isinstance(x, (Value, Tracked)) for x in items)
    return current if matters else None


def _is_live(x: Any) -> bool:
    return type(x) is Tracked and x.recorder.is_live


# Calls


def callee(function: Any) -> Any:
    """`function(...)` becomes `callee(function)(...)`."""
    current: Any = listener()
    if current.is_recording and current.assumed is not None:
        owner = getattr(function, "__self__", None)
        is_method = isinstance(owner, Value) and function.__module__.startswith("autograd.")
        is_op = isinstance(function, np.ufunc) or type(function) is Op
        if not (is_op or is_method or id(function) in _ARITHMETIC or function is abs):
            raise UndecidedError
    # A method is a new object each time, so it is not worth remembering.
    return find(function) if type(function) is MethodType else current.callee(function)


def find(function: Any) -> Any:
    """A function's twin, or its rewritten copy, or else the function itself."""
    kind = type(function)
    if id(function) in _TWINS:
        return _TWINS[id(function)]
    if kind is MethodType:
        return MethodType(listener().callee(function.__func__), function.__self__)
    if kind is functools.partial:
        return functools.partial(find(function.func), *function.args, **function.keywords)
    if str(getattr(function, "__module__", "")).partition(".")[0] == "numpy" and kind is not type:
        return functools.partial(_numpy, function)
    if kind is FunctionType:
        return rewritten(function, HOOKS)
    call = next((vars(c)["__call__"] for c in kind.__mro__ if "__call__" in vars(c)), None)
    return MethodType(listener().callee(call), function) if type(call) is FunctionType else function


def _math(name: str) -> Callable[..., Any]:
    python = getattr(math, name)

    def twin(*args: Any) -> Any:
        live = next(filter(_is_live, args), None)
        if live is None or not {*EXACT, Tracked}.issuperset(map(type, args)):
            return python(*args)
        if name == "log" and len(args) == 2:
            return twin(args[0]) / twin(args[1])
        if len(args) != (2 if name in ("pow", "atan2", "hypot", "fmod", "copysign") else 1):
            return python(*args)
        if name in ("atan2", "copysign"):  # a whole zero has no sign, though its slot may
            args = tuple(x + 0.0 if isinstance(x, (int, np.integer)) else x for x in args)
        return live.recorder.track_fallible(instruction(name), args, python)

    return twin


def _conversion(python: Callable[..., Any], convert: Callable[[Any], Any]) -> Any:
    def twin(*args: Any, **options: Any) -> Any:
        x = args[0] if len(args) == 1 and not options else None
        x = x.data if isinstance(x, Value) and python in _ROUNDINGS else x
        return convert(x) if _is_live(x) else python(*args, **options)

    return twin


def _isinstance(item: Any, kinds: Any) -> bool:
    return isinstance(as_typed(item), kinds)


def _type(*args: Any) -> Any:
    return type(untracked(as_typed(args[0]))) if len(args) == 1 else type(*args)


def as_typed(item: Any) -> Any:
    """Something of the type that an ordinary run would have here."""
    merge = getattr(listener(), "merges", {}).get(id(item))
    if merge and not merge[2]:
        return listener().original(item)
    is_plain = type(item) is PlainArray or (type(item) is ScalarArray and not holds_values(item))
    return item.view(np.ndarray) if is_plain else item


def same(a: Any, b: Any) -> bool:
    """`a is b`."""
    a, b = listener().original(a), listener().original(b)
    return a is b or (Tracked in (type(a), type(b)) and pinned(a) is pinned(b))


def _taking_a_function(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function, *args, **options: python(callee(function), *args, **options)


def _generator(python: Callable[..., Any]) -> Callable[..., Any]:
    def twin(*args: Any, **options: Any) -> Any:
        if all(seed is None for seed in (*args, *options.values())):
            listener().refuse("a random draw", "draw outside, and pass it as an input")
        return python(*map(pinned, args), **options)

    return twin


def _numpy(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """NumPy would read a list of tracked numbers as mere objects."""
    given = list(args) if function in _JOINERS else list(map(_as_array, args))
    if function in (np.array, np.asarray) and given and holds_values(given[0]):
        array = function(*given, **options)
        return array.view(PlainArray) if {*map(type, array.flat)} <= _SCALARS else array
    if function in (np.array, np.asarray) and given and isinstance(given[0], ScalarArray):
        dtype = given[1] if len(given) > 1 else options.get("dtype")
        if dtype in (None, float, np.float64) and options.keys() <= {"dtype"}:
            array = given[0].copy() if function is np.array else given[0]
            is_float = all(isinstance(x, float) for x in array.flat)
            return array if dtype is None or is_float else array.astype(float)
    return function(*given, **options)


def _as_array(arg: Any) -> Any:
    """A list or table of numbers, some of them tracked, as the array that NumPy would make."""
    if type(arg) is not list or {*map(type, arg)}.isdisjoint((Tracked, list, ScalarArray)):
        return arg
    try:
        table = np.array(arg, dtype=object)
    except ValueError:
        return arg
    kinds = set(map(type, table.flat))
    if Tracked not in kinds or not kinds <= {*EXACT, Tracked}:
        return arg
    kind = np.array(list(map(untracked, table.flat))).dtype.type
    return scalar_array(
        [x.as_type(kind) if _is_live(x) else kind(x) for x in table.flat], table.shape
    )


# Conditionals


def merged(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`where(test, if_true(), if_false())`, or `UNMERGED` if Python must choose."""
    if not _is_live(test):
        return UNMERGED
    recorder, holds = test.recorder, (test != 0).as_type(bool)
    guards = len(recorder.recording.guards)
    try:
        with recorder.assuming(holds):
            a = if_true()
        with recorder.assuming(holds == 0):
            b = if_false()
        if _can_merge(recorder, (a, b)):
            return _merge(holds, a, b)
    except (Exception, UndecidedError):
        pass
    del recorder.recording.guards[guards:]
    return UNMERGED


def conditional(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`if_true() if test else if_false()`."""
    result = merged(test, if_true, if_false)
    return result if result is not UNMERGED else if_true() if test else if_false()


def operand(x: Any) -> Any:
    """`x`, in an arm. An operator of the user's, or an iterator, might have an effect."""
    if type(x) not in _SCALARS and type(x) not in _PASSIVE:
        _leave_arm()
    return x


def holder(x: Any, name: str) -> Any:
    """`x`, whose attribute an arm is about to read. A property might have an effect."""
    if type(x) not in _SCALARS and getattr(listener(), "assumed", None) is not None:
        found = inspect.getattr_static(x, name, UNMERGED)
        if found is UNMERGED or (type(found) not in _FIELDS and hasattr(type(found), "__get__")):
            raise UndecidedError
    return x


def _leave_arm() -> None:
    if getattr(listener(), "assumed", None) is not None:
        raise UndecidedError


def _can_merge(recorder: Any, items: Sequence[Any]) -> bool:
    kinds = set(map(type, items))
    return kinds <= _SCALARS and (recorder.may_merge or kinds.isdisjoint((Value, Parameter)))


def _merge(condition: Any, a: Any, b: Any) -> Any:
    if type(condition) is not Tracked:
        return a if condition else b
    if isinstance(a, Value) or isinstance(b, Value):
        result = ops.choose.apply((condition, a, b))
    else:
        chosen = untracked(a if condition.number else b)
        result = condition.recorder.track(ops.choose, (condition, a, b), chosen)
    return _standing_for(result, lambda: a if condition else b, (a, b))


def _standing_for(result: Any, choose: Callable[[], Any], items: Sequence[Any]) -> Any:
    """Note how to find the very item that an ordinary run would have, in case that matters."""
    merges = listener().merges  # type: ignore[attr-defined]
    is_uniform = len({x.__class__ for x in items}) == 1 and result.__class__ is items[0].__class__
    is_uniform = is_uniform and all(merges[id(x)][2] for x in items if id(x) in merges)
    merges[id(result)] = result, choose, is_uniform
    return result


def _keyed(items: list[Any], key: Any) -> tuple[list[Any], bool]:
    """What to compare the items by, and whether the choice among them can be recorded."""
    keys = items if key is None else list(map(callee(key), items))
    recorder = _recorder(keys)
    return keys, bool(recorder) and {*map(type, keys)} <= _SCALARS and _can_merge(recorder, items)


def _extreme(python: Callable[..., Any]) -> Callable[..., Any]:
    def twin(*args: Any, key: Any = None, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if not items:
            return python(items, **options)
        keys, can_merge = _keyed(items, key)
        if not can_merge:
            return items[python(range(len(items)), key=keys.__getitem__)]
        best, top = items[0], data_of(keys[0])
        for item, number in zip(items[1:], map(data_of, keys[1:])):
            wins = number > top if python is max else number < top
            best = _merge(wins, item, best)
            top = data_of(best) if key is None else ieee.select(wins, number, top)
        return best

    return twin


def _sorted(iterable: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    keys, can_merge = _keyed(items, key)
    if can_merge and len(items) <= _MOST_ITEMS_TO_SORT:
        numbers = list(map(data_of, keys))
        if all(x == x for x in numbers):  # among nans, the result depends on the method
            for end in range(len(items), 1, -1):
                for i in range(1, end):
                    x, y, a, b = *numbers[i - 1 : i + 1], *items[i - 1 : i + 1]
                    swap = x < y if reverse else y < x
                    numbers[i - 1 : i + 1] = ieee.select(swap, y, x), ieee.select(swap, x, y)
                    items[i - 1 : i + 1] = _merge(swap, b, a), _merge(swap, a, b)
            return items
    return [items[i] for i in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]


# Look-ups and sums


def _refuse_to_change(*args: Any, **options: Any) -> Any:
    raise Retry("a change to a row that an input chose", "change a copy of it")


# A row that was picked is new, so a change to it would not reach the table.
PickedRow = type(
    "list",
    (list,),
    dict.fromkeys(
        [
            "__setitem__",
            "__delitem__",
            "__iadd__",
            "__imul__",
            "append",
            "clear",
            "extend",
            "insert",
            "pop",
            "remove",
            "reverse",
            "sort",
        ],
        _refuse_to_change,
    ),
)


def item(container: Any, index: Any, is_kept: bool = True) -> Any:
    """`container[index]`. It is not kept if it is a row that is only indexed in turn."""
    kind = type(container)
    is_table = kind is list or isinstance(container, (list, tuple, np.ndarray))
    if not is_table and kind is not dict:
        _leave_arm()  # a look-up might change it
    if type(index) is tuple and isinstance(container, np.ndarray):
        return _entry(container, index)
    if isinstance(index, ScalarArray) and isinstance(container, np.ndarray):
        return _gathered(container, index)
    if type(index) is not Tracked or not is_table:
        return container[index]
    recorder, length = index.recorder, len(container)
    if not (recorder.is_live and type(index.number) in (int, np.int64)):
        return container[pinned(index)]
    if not _can_pick_from(recorder, container):
        return container[pinned(index)]
    recorder.reads_types = True
    if not recorder.expect((index >= -length) & (index < length)):
        return container[index.number]
    position = ieee.select(index < 0, index + length, index)
    if is_kept and getattr(container, "ndim", 1) > 1 and id(container) not in recorder.viewed:
        recorder.viewed[id(container)] = container, container.copy()
    picked = _picked(list(container), position, lambda: container[pinned(index)])
    recorder.merges.setdefault(id(picked), (picked, lambda: container[pinned(index)], True))
    return picked


def _can_pick_from(recorder: Any, table: Any) -> bool:
    if type(table) not in (list, tuple, np.ndarray, ScalarArray, PlainArray, PickedRow) or not len(
        table
    ):
        return False
    level = [table]
    while type(level[0]) not in _SCALARS:
        shapes = {(type(row), len(row)) if hasattr(row, "__len__") else None for row in level}
        if len(shapes) > 1 or not isinstance(level[0], (list, tuple, np.ndarray)):
            return False
        if not 0 < len(level) * len(level[0]) <= _MOST_ITEMS_TO_PICK_FROM:
            return False
        level = [entry for row in level for entry in row]
    # A table that the function made could change while a picked row is still in use.
    stays = type(table[0]) in _SCALARS or type(table) is PickedRow or id(table) in recorder.watched
    return (stays or isinstance(table, np.ndarray)) and _can_merge(recorder, level)


def _picked(items: Sequence[Any], position: Tracked, choose: Callable[[], Any]) -> Any:
    real = items[int(position.number) % len(items)]
    if type(real) in _SCALARS:
        result = ops.pick.apply([position, *items])
        if type(result) is Tracked:
            result.number = untracked(real)
        return _standing_for(result, choose, items)
    row = [
        _picked(column, position, lambda i=i: choose()[i])  # type: ignore[misc]
        for i, column in enumerate(zip(*items))
    ]
    if isinstance(real, np.ndarray):
        is_plain = type(real) is not ScalarArray and holds_values(row)
        array = np.array(row, dtype=object).view(PlainArray if is_plain else ScalarArray)
        array.flags.writeable = False
        return array
    return PickedRow(row) if isinstance(real, list) else getattr(real, "_make", tuple)(row)


def _gathered(array: Any, index: Any) -> Any:
    """`array[index]`, for recorded positions or a recorded mask."""
    numbers = np.array(list(map(untracked, index.flat))).reshape(index.shape)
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


def sum_of_products(python: Any, pairs: Iterable[tuple[Any, Any]], *start: Any) -> Any:
    """`python(a * b for a, b in pairs)`, where `python` is whatever the name `sum` stood for."""
    if (
        python is sum
        and (Value.__add__, Value.__radd__, Value.__mul__, Value.__rmul__) == _OPERATORS
    ):
        pairs = list(pairs)
        args = [*[a for a, _ in pairs], *[b for _, b in pairs], *start]
        kinds = set(map(type, args))
        if pairs and kinds <= _SCALARS and (Value in kinds or Parameter in kinds):
            return Value.apply(ops.sum_of_products, args)
    return callee(python)((a * b for a, b in pairs), *start)


_IN_MATH = (UFUNCS.keys() & vars(math).keys()) - {"remainder"}  # NumPy's is another function
_ARITHMETIC: dict[int, Callable[..., Any]] = {
    **{id(getattr(math, name)): _math(name) for name in _IN_MATH},
    id(math.floor): _conversion(math.floor, lambda x: x.rounded(math.floor)),
    id(math.ceil): _conversion(math.ceil, lambda x: x.rounded(math.ceil)),
    id(math.trunc): _conversion(math.trunc, Tracked.as_int),
    id(round): _conversion(round, lambda x: np.rint(x.as_real()).as_int()),
    id(math.fabs): _conversion(math.fabs, lambda x: abs(x.as_real())),
    id(math.isnan): _conversion(math.isnan, lambda x: x.as_real() != x.as_real()),
    id(math.isinf): _conversion(math.isinf, lambda x: abs(x.as_real()) == math.inf),
    id(math.isfinite): _conversion(math.isfinite, lambda x: abs(x.as_real()) < math.inf),
    id(int): _conversion(int, Tracked.as_int),
    id(float): _conversion(float, Tracked.as_real),
    id(np.float64): _conversion(np.float64, lambda x: x.as_type(np.float64)),
    id(bool): _conversion(bool, lambda x: x.as_real() != 0),
    id(max): _extreme(max),
    id(min): _extreme(min),
}
# Only their twins can tell whether a call of these is safe to compile.
VOUCHED_FOR = type, random.Random, np.random.default_rng, np.random.RandomState
_TWINS: dict[int, Callable[..., Any]] = {
    **_ARITHMETIC,
    **{id(f): _taking_a_function(f) for f in (map, functools.reduce)},
    **{id(f): _generator(f) for f in VOUCHED_FOR[1:]},
    id(sorted): _sorted,
    id(isinstance): _isinstance,
    id(type): _type,
}


HOOKS = sys.modules[__name__]
