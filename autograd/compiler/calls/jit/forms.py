"""A nest as its contents and its form, which has the exact type of everything in it.

    ([1, 2.0], {"w": w})      numbers: [1, 2.0]      form: (tuple, ((list, (int, float)),
                              values:  [w]                          (dict, (Value,), ("w",))))

A transform turns lists into arrays. A jitted function must get and give what the plain one would.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import is_
from types import MethodType
from typing import Any

import numpy as np

from autograd.compiler.trace import twins
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.recording import LEAF
from autograd.compiler.trace.tracked import Carrier, Tracked, numbers_of, untracked
from autograd.core import ops
from autograd.core.arrays.scalar_array import ScalarArray, scalar_array
from autograd.engine import Value
from autograd.parameter import Parameter

Form = Any  # a scalar's type, or a tuple that starts with a container's

_NUMBERS = frozenset({float, int, bool, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})
_VALUES = frozenset({Value, Parameter})
# Equal ones are interchangeable. Any other object is known by its identity.
_BY_EQUALITY = frozenset({type(None), str, bytes, range, MethodType})


class Contents:
    """What some nests hold, in order.

    Attributes:
        arrays: The arrays of numbers.
        containers: Each container, after those inside it.
        others: The objects that are not taken apart.
        classes: The user's own classes, of those that are and of the Values.
    """

    __slots__ = ("arrays", "classes", "containers", "numbers", "others", "values")
    # In NumPy 1, an item of a narrow array widens in arithmetic where the array itself would not.
    _item_types = _NUMBERS if np.__version__ >= "2" else {np.float64, np.int64, np.bool_}

    def __init__(self) -> None:
        self.numbers: list[Any] = []
        self.arrays: list[Any] = []
        self.values: list[Any] = []
        self.others: list[Any] = []
        self.containers: list[Any] = []
        self.classes: set[type] = set()

    def add(self, item: Any) -> Form:
        """Take in a nest, and return its form."""
        kind = type(item)
        if kind in _NUMBERS:
            self.numbers.append(item)
            return kind
        if kind in _VALUES:
            self.values.append(item)
            return kind
        if kind is np.ndarray and item.dtype.type in self._item_types:
            self.arrays.append(item)
            form: Form = np.number, item.dtype.type, item.shape
        elif kind is list or kind is tuple:
            form = kind, self._add_all(item)
        elif kind is dict and {str, int}.issuperset(map(type, item)):
            form = kind, self._add_all(list(item.values())), tuple(item)
        elif (kind is np.ndarray or kind is ScalarArray) and item.dtype == object:
            form = kind, self._add_all(_items(item)), item.shape
        elif issubclass(kind, Value) and kind is not Carrier:
            self.classes.add(kind)
            self.values.append(item)
            return kind
        elif dataclasses.is_dataclass(kind) or (isinstance(item, tuple) and hasattr(kind, "_make")):
            self.classes.add(kind)
            names = () if isinstance(item, tuple) else _names(item)
            form = kind, self._add_all(_items(item)), names
        else:
            return self._add_other(item)
        self.containers.append(item)
        return form

    def _add_all(self, items: Sequence[Any]) -> tuple[Form, ...]:
        kinds = tuple(map(type, items))
        if _NUMBERS.issuperset(kinds):
            self.numbers += items
        elif _VALUES.issuperset(kinds):
            self.values += items
        else:
            return tuple(map(self.add, items))
        return kinds

    def _add_other(self, item: Any) -> Form:
        self.others.append(item)
        return object, type(item), item if type(item) in _BY_EQUALITY else id(item)

    def is_exact(self) -> bool:
        """Whether float64 can hold each of the numbers."""
        for number in self.numbers:
            if not -(2**53) < number < 2**53 and isinstance(number, (int, np.integer)):
                return False
        for array in self.arrays:
            is_wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size
            if is_wide and not -(2**53) < array.min() <= array.max() < 2**53:
                return False
        return True

    @property
    def burden(self) -> int:
        """What it costs to take these in, in items of a list. An array's are far cheaper."""
        return len(self.numbers) + len(self.values) + sum(a.size for a in self.arrays) // 10

    def scalars(self) -> list[Any]:
        """The numbers, then those of the arrays, then the Values."""
        return [*self.numbers, *(x for array in self.arrays for x in array.flat), *self.values]


class Results(Contents):
    """What a recorded run returned, where tracked numbers stand for numbers.

    Args:
        given: The containers in the run's arguments.
        values: How many Values they hold.

    Attributes:
        are_lasting: Whether `others` would be the same objects in the next run.
    """

    _item_types = _NUMBERS

    def __init__(self, recorder: Recorder, given: Sequence[Any], values: int) -> None:
        super().__init__()
        self._recorder, self.are_lasting = recorder, True
        self.containers += given
        self._places: dict[int, int] = {}
        self._placed = 0
        self._given_values = range(recorder.recording.inputs - values, recorder.recording.inputs)

    def add(self, item: Any) -> Form:
        for place in range(self._placed, len(self.containers)):
            self._places[id(self.containers[place])] = place
        self._placed = len(self.containers)
        if id(item) in self._places:  # an argument, or a container that is returned twice
            return is_, self._places[id(item)]
        if isinstance(item, Value) and id(item) in self._recorder.merges and self._may_be_old(item):
            item = self._recorder.original(item)
        if isinstance(item, ScalarArray) and not any(isinstance(x, Value) for x in item.flat):
            self.arrays.append(item)
            self.containers.append(item)
            return np.number, numbers_of(item).dtype, item.shape
        item = twins.as_typed(item)
        if type(item) is Tracked:
            self.numbers.append(item)
            return type(item.number)
        if id(item) in self._recorder.watched:
            return self._add_other(item)  # the very list that the surroundings hold
        is_picked: bool = type(item) is twins.PickedRow
        return super().add(item[:] if is_picked else item)

    def _may_be_old(self, choice: Value) -> bool:
        """Whether it may stand for a Value that the caller has, as `weights[i]` does."""
        recording = self._recorder.recording
        slots, seen = [self._recorder.slot(choice)], set()
        while slots and not self._recorder.refusal:
            slot = slots.pop()
            if slot in recording.captured or slot in self._given_values:
                return True
            if slot not in seen and (op := recording.ops[slot]) in (ops.choose, ops.pick, LEAF):
                seen.add(slot)
                slots += recording.args[
                    recording.ends[slot] + (op is not LEAF) : recording.ends[slot + 1]
                ]
        return self._recorder.refusal is not None

    def _add_all(self, items: Sequence[Any]) -> tuple[Form, ...]:
        return tuple(map(self.add, items))

    def _add_other(self, item: Any) -> Form:
        is_constant = type(item) in _BY_EQUALITY - {MethodType}
        self.are_lasting &= is_constant or id(item) in self._recorder.watched
        return super()._add_other(item)


def build(
    form: Form,
    numbers: Iterator[Any],
    arrays: Iterator[Any],
    values: Iterator[Any],
    others: Iterator[Any],
    made: list[Any],
) -> Any:
    """The nest of this form. Each container joins those in `made`, after those inside it."""
    if type(form) is not tuple:
        return next(numbers if form in _NUMBERS else values)
    kind = form[0]
    if kind is object:
        return next(others)
    if kind is is_:
        return made[form[1]]
    if kind is np.number:
        made.append(next(arrays))
        return made[-1]
    items = [build(part, numbers, arrays, values, others, made) for part in form[1]]
    if kind is list or kind is tuple:
        nest: Any = kind(items)
    elif kind is dict:
        nest = dict(zip(form[2], items))
    elif issubclass(kind, np.ndarray):
        nest = np.fromiter(items, object, len(items)).reshape(form[2]).view(kind)
    elif issubclass(kind, tuple):
        nest = kind._make(items)
    else:  # its __init__ has had its turn
        _set_attributes(nest := object.__new__(kind), form[2], items)
    made.append(nest)
    return nest


class Copies:
    """Arguments for a recorded run: new containers, with tracked numbers in them.

    Attributes:
        nest: The copy.
        containers: The new containers, in the order of `Contents.containers`.
        originals: By the id of each, the one that it stands for.
        are_compared: Whether the function has asked if one of them `is` something.
    """

    def __init__(self, form: Form, given: Contents, recorder: Recorder) -> None:
        rest = iter(recorder.inputs(given.scalars()))
        numbers = [next(rest) for _ in given.numbers]
        arrays = [
            scalar_array([next(rest) for _ in range(a.size)], a.shape) if a.size else a
            for a in given.arrays
        ]
        self.containers: list[Any] = []
        values, others = iter(given.values), iter(given.others)
        self.nest = build(form, iter(numbers), iter(arrays), values, others, self.containers)
        self.originals = dict(zip(map(id, self.containers), given.containers))
        self._before = list(map(_state, self.containers))
        self.are_compared = False
        for copy, original in zip(self.containers, given.containers):
            if copy is not original:
                recorder.merges[id(copy)] = copy, partial(self._compared, original), True

    def _compared(self, original: Any) -> Any:
        self.are_compared = True
        return original

    def changed(self) -> list[Any]:
        """The copies that the function has changed."""
        pairs = zip(self.containers, map(_state, self.containers), self._before)
        return [
            x for x, now, then in pairs if len(now) != len(then) or not all(map(is_, now, then))
        ]

    def write_back(self, copy: Any) -> None:
        """Make the same change to the original."""
        original = self.originals[id(copy)]
        items = [self.originals.get(id(item), untracked(item)) for item in _items(copy)]
        if isinstance(original, np.ndarray):
            original[...] = np.fromiter(items, original.dtype, len(items)).reshape(original.shape)
        elif isinstance(original, list):
            original[:] = items
        elif isinstance(original, dict):
            original.clear()
            original.update(zip(copy, items))
        else:
            _set_attributes(original, _names(copy), items)


def _names(instance: Any) -> tuple[str, ...]:
    fields = (field.name for field in dataclasses.fields(instance) if hasattr(instance, field.name))
    return tuple({**dict.fromkeys(fields), **getattr(instance, "__dict__", {})})


def _items(container: Any) -> list[Any]:
    if isinstance(container, np.ndarray):
        return list(container.flat)
    if isinstance(container, (list, tuple, dict)):
        return list(container.values() if isinstance(container, dict) else container)
    return [getattr(container, name) for name in _names(container)]


def _state(container: Any) -> list[Any]:
    return [*_items(container), *(container if isinstance(container, dict) else ())]


def _set_attributes(instance: Any, names: Iterable[str], items: Iterable[Any]) -> None:
    for name, item in zip(names, items):
        object.__setattr__(instance, name, item)
