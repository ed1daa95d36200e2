"""Conditionals, `max` and `sorted` as ops: all the candidates are worked out, and one is chosen."""

from __future__ import annotations

import inspect
import operator
from array import array
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from autograd.compiler.trace.arrays import TracedArray
from autograd.compiler.trace.object_array import ObjectArray
from autograd.compiler.trace.recording import EXTREME
from autograd.compiler.trace.tracked import EXACT, Tracked, untracked
from autograd.core import ops
from autograd.core.arrays.scalar_array import ScalarArray
from autograd.core.edges import NOTHING
from autograd.core.hooks import listener
from autograd.core.levels import level
from autograd.core.operation import Op, as_parent, data_of
from autograd.engine import Value
from autograd.parameter import Parameter

_MOST_ITEMS_TO_SORT = 64
SCALARS = frozenset({*EXACT, Tracked, Value, Parameter})
ARRAYS = np.ndarray, ScalarArray, TracedArray, ObjectArray
_PASSIVE = frozenset({str, type(None), list, tuple, dict, set, range, *ARRAYS})
# Attributes that are only fetched: functions, slots, and the fields of a named tuple.
_FIELDS = FunctionType, type(np.sum), type(Value.grad), type(inspect.Attribute.name)
UNMERGED = object()


class UndecidedError(BaseException):
    """An arm of a conditional does more than arithmetic, so Python must choose between them."""


def _recorder(items: Iterable[Any]) -> Any:
    """The recorder, if any of these is a Value or a tracked number."""
    current = listener()
    matters = current.is_recording and any(isinstance(x, (Value, Tracked)) for x in items)
    return current if matters else None


def is_scalar(x: Any) -> bool:
    """Whether this is a number that float64 can stand for, or any kind of Value."""
    return type(x) in SCALARS or issubclass(type(x), Value)


def is_live(x: Any) -> bool:
    """Whether this is a tracked number of a run that is still going on."""
    return type(x) is Tracked and x.recorder.is_live


def merged(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`where(test, if_true(), if_false())`, or `UNMERGED` if Python must choose."""
    if not is_live(test):
        return UNMERGED
    recorder, holds = test.recorder, (test != 0).as_type(bool)
    guards = len(recorder.recording.guards)
    try:
        with recorder.assuming(holds):
            a = if_true()
        with recorder.assuming(holds == 0):
            b = if_false()
        if can_merge(recorder, (a, b)):
            return merge(holds, a, b)
    except (Exception, UndecidedError):
        pass
    del recorder.recording.guards[guards:]
    return UNMERGED


def merged_statement(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`merged`, for an `if` statement."""
    may_merge = is_live(test) and test.recorder.merges_statements
    return merged(test, if_true, if_false) if may_merge else UNMERGED


def conditional(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`if_true() if test else if_false()`."""
    result = merged(test, if_true, if_false) if type(test) is Tracked else UNMERGED
    return result if result is not UNMERGED else if_true() if test else if_false()


def chain(first: str, second: str, a: Any, b: Any, c: Callable[[], Any]) -> Any:
    """`a < b < c()`, with these two of `operator`'s comparisons."""
    if type(a) not in SCALARS or type(b) not in SCALARS:
        leave_arm()
    holds, compare = getattr(operator, first)(a, b), getattr(operator, second)
    if type(holds) is bool:
        return holds and compare(b, operand(c()))
    return conditional(holds, lambda: compare(b, operand(c())), lambda: holds)


def operand(x: Any) -> Any:
    """`x`, in an arm. An operator of the user's, or an iterator, might have an effect."""
    if type(x) not in SCALARS and type(x) not in _PASSIVE:
        leave_arm()
    return x


def holder(x: Any, name: str) -> Any:
    """`x`, whose attribute an arm is about to read. A property might have an effect."""
    if type(x) not in SCALARS and getattr(listener(), "assumed", None) is not None:
        found = inspect.getattr_static(x, name, UNMERGED)
        is_computed = type(found) not in _FIELDS and hasattr(type(found), "__get__")
        if found is UNMERGED or (is_computed and found is not Value.data):
            raise UndecidedError
    return x


def leave_arm() -> None:
    """What comes next might have an effect, so it must not run in an arm."""
    if getattr(listener(), "assumed", None) is not None:
        raise UndecidedError


def can_merge(recorder: Any, items: Sequence[Any]) -> bool:
    """Whether one number, node or tuple of them may stand for whichever of these is chosen."""
    kinds = set(map(type, items))
    if kinds <= SCALARS:
        return recorder.may_merge or kinds.isdisjoint((Value, Parameter))
    if kinds == {tuple} and len(set(map(len, items))) == 1:
        return all(can_merge(recorder, column) for column in zip(*items))
    kind = kinds.pop()  # a subclass will do, if its instances have nothing that a node lacks
    is_subclass = not kinds and issubclass(kind, Value) and kind._data is Value._data
    return is_subclass and recorder.may_merge and not any(map(vars, items))


def as_class(node: Any, kind: type) -> Any:
    """The same node as an instance of the user's subclass, if `kind` is one."""
    if kind in SCALARS:
        return node
    instance: Any = object.__new__(kind)
    for name in Value.__slots__:
        setattr(instance, name, getattr(node, name, None))
    return instance


def merge(condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, with no branch."""
    if a is b:
        return a
    if type(condition) is not Tracked:
        return a if condition else b
    return standing_for(_chosen(condition, a, b), lambda: a if condition else b, (a, b))


def _chosen(condition: Any, a: Any, b: Any) -> Any:
    if type(condition) is not Tracked:
        return a if condition else b
    if type(a) is tuple:
        return tuple([merge(condition, *pair) for pair in zip(a, b)])
    recorder, holds = condition.recorder, bool(condition.number)
    if issubclass(type(a), Value) or issubclass(type(b), Value):
        return chosen_node(ops.choose, condition, (a, b), 0 if holds else 1)
    x, y = untracked(a), untracked(b)
    result = recorder.track(ops.choose, (condition, a, b), x if holds else y)
    if recorder.mixed or type(x) is not type(y):
        recorder.mixed.note_choice(result, ops.choose, condition, (a, b))
    return result


def chosen_node(op: Op, selector: Any, options: Sequence[Any], position: int) -> Any:
    """`op(selector, *options)`, which gives the option at this position, as a node of its class."""
    recorder: Any = listener()
    recorder.spend(15 + len(options) / 2)
    parents = tuple(map(as_parent, (selector, *options)))
    local_grads, taken = [NOTHING] * len(parents), parents[1 + position]
    local_grads[1 + position] = 1.0
    data, slots = taken if type(taken) is float else taken._data, recorder.slots(parents)
    # Python's choice is no op, so even under `no_grad` it keeps any gradient that may be wanted.
    keeps_graph = recorder.keeps_graph
    if not keeps_graph:
        values = [x for x in parents if type(x) is not float]
        is_wanted = any(x.parents or id(x) in recorder.outside for x in values)
        recorder.keeps_graph = bool(is_wanted or recorder.keeps_edges or level())
    recorder.mixtures.note_choice(len(recorder.recording.ops), selector, options, position)
    node = recorder.node(data, op, parents, tuple(local_grads), array("i", slots))
    recorder.keeps_graph = keeps_graph
    return as_class(node, type(options[position]))


def standing_for(result: Any, choose: Callable[[], Any], items: Sequence[Any]) -> Any:
    """Note how to find the very item that the plain function would have, in case that matters."""
    merges = listener().merges  # type: ignore[attr-defined]
    is_uniform = len({x.__class__ for x in items}) == 1 and result.__class__ is items[0].__class__
    is_uniform = is_uniform and all(merges[id(x)][2] for x in items if id(x) in merges)
    merges[id(result)] = result, choose, is_uniform
    return result


def is_own_list(recorder: Any, x: Any) -> bool:
    """Whether this is a list that the traced function has made."""
    return type(x) is list and id(x) not in recorder.copied and not recorder.monitor.is_outside(x)


def _keyed(items: list[Any], key: Any) -> tuple[list[Any], bool]:
    """What to compare the items by, and whether the choice among them can be recorded."""
    keys = items if key is None else list(map(listener().callee(key), items))
    numbers, kinds = keys, SCALARS
    if are_tuples := {*map(type, keys)} == {tuple} and len(set(map(len, keys))) == 1:
        # Tuples are first compared with `==`, which does not look at the data of two Values.
        numbers, kinds = [x for each in keys for x in each], SCALARS - {Value, Parameter}
    recorder = _recorder(numbers)
    if not (recorder and {*map(type, numbers)} <= kinds and can_merge(recorder, items)):
        return keys, False
    return keys, not are_tuples or all(x == x for x in numbers)


def _numbers(key: Any) -> Any:
    if type(key) is Value:
        return key.data
    return key if type(key) is tuple else data_of(key)


def _is_less(a: Any, b: Any) -> Any:
    """`a < b` with no branch, for two numbers or two tuples of them."""
    if type(a) is not tuple:
        return a < b
    is_less = a[-1] < b[-1]
    for x, y in zip(a[-2::-1], b[-2::-1]):
        is_less = (x < y) | ((x == y) & is_less)
    return is_less


def extreme(python: Callable[..., Any]) -> Callable[..., Any]:
    """The traced form of `max` or `min`."""

    def traced(*args: Any, key: Any = None, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if not items:
            return python(items, **options)
        keys, is_recordable = _keyed(items, key)

        def as_python_would() -> Any:
            return items[python(range(len(items)), key=keys.__getitem__)]

        if not is_recordable:
            return as_python_would()
        if key is None and (best := _extreme_at_once(python, items)) is not None:
            return standing_for(best, as_python_would, items)
        best, top = items[0], _numbers(keys[0])
        for item, number in zip(items[1:], map(_numbers, keys[1:])):
            wins = _is_less(top, number) if python is max else _is_less(number, top)
            best = _chosen(wins, item, best)
            top = _numbers(best) if key is None else _chosen(wins, number, top)
        return best if any(best is x for x in items) else standing_for(best, as_python_would, items)

    return traced


def _extreme_at_once(python: Callable[..., Any], items: list[Any]) -> Any:
    """One step for the `max` or `min` of many Values, or of many of Python's floats."""
    recorder: Any = listener()
    sign = 1.0 if python is max else -1.0
    if len(items) < 3 or not recorder.may_fuse:
        return None
    if {Value, Parameter}.issuperset(map(type, items)):
        numbers = [x._data for x in items]
        return chosen_node(EXTREME, sign, items, python(range(len(items)), key=numbers.__getitem__))
    numbers = list(map(untracked, items))
    if {*map(type, numbers)} == {float} and recorder.mixed.keys().isdisjoint(map(id, items)):
        return recorder.track(EXTREME, (sign, *items), python(numbers))
    return None


def in_order(iterable: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    """The traced form of `sorted`."""
    items = list(iterable)
    keys, is_recordable = _keyed(items, key)
    if is_recordable and len(items) <= _MOST_ITEMS_TO_SORT:
        numbers = list(map(_numbers, keys))
        # Among nans, the result depends on the method.
        if all(type(x) is tuple or x == x for x in numbers):
            for end in range(len(items), 1, -1):
                for i in range(1, end):
                    x, y, a, b = *numbers[i - 1 : i + 1], *items[i - 1 : i + 1]
                    swap = _is_less(x, y) if reverse else _is_less(y, x)
                    items[i - 1 : i + 1] = pair = merge(swap, b, a), merge(swap, a, b)
                    keyed = (_chosen(swap, y, x), _chosen(swap, x, y)) if key is not None else pair
                    numbers[i - 1 : i + 1] = map(_numbers, keyed)
            return items
    return [items[i] for i in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
