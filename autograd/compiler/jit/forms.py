"""A nest as its contents and its form, which has the exact type of everything in it.

    ([1, 2.0], {"w": w})      numbers: [1, 2.0]      form: (tuple, ((list, (int, float)),
                              values:  [w]                          (dict, (Value,), ("w",))))

A transform turns lists into arrays. A jitted function must get and give what the plain one would.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import is_
from types import MethodType
from typing import Any

import numpy as np

from autograd.arrays.scalar_array import ScalarArray, scalar_array
from autograd.compiler.front import twins
from autograd.compiler.front.recorder import Recorder
from autograd.compiler.front.tracked import Tracked, untracked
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
        others: The objects that are not taken apart, and the classes of those that are.
    """

    __slots__ = ("arrays", "containers", "numbers", "others", "values")
    # In NumPy 1, an item of a narrow array widens in arithmetic where the array itself would not.
    _item_types = _NUMBERS if np.__version__ >= "2" else {np.float64, np.int64, np.bool_}

    def __init__(self) -> None:
        self.numbers: list[Any] = []
        self.arrays: list[Any] = []
        self.values: list[Any] = []
        self.others: list[Any] = []
        self.containers: list[Any] = []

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
            form: Form = np.number, item.dtype, item.shape
        elif kind is list or kind is tuple:
            form = kind, self._add_all(item)
        elif kind is dict and {str, int}.issuperset(map(type, item)):
            form = kind, self._add_all(list(item.values())), tuple(item)
        elif (kind is np.ndarray or kind is ScalarArray) and item.dtype == object:
            form = kind, self._add_all(_items(item)), item.shape
        elif dataclasses.is_dataclass(kind) or (isinstance(item, tuple) and hasattr(kind, "_make")):
            self.others.append(kind)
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

    def scalars(self) -> list[Any]:
        """The numbers, then those of the arrays, then the Values."""
        return [*self.numbers, *(x for array in self.arrays for x in array.flat), *self.values]


class Results(Contents):
    """What a recorded run returned, where tracked numbers stand for numbers.

    Attributes:
        are_lasting: Whether `others` would be the same objects in the next run.
    """

    _item_types = _NUMBERS

    def __init__(self, recorder: Recorder, originals: dict[int, Any]) -> None:
        super().__init__()
        self._recorder, self._originals, self.are_lasting = recorder, originals, True

    def add(self, item: Any) -> Form:
        if isinstance(item, ScalarArray) and not any(isinstance(x, Value) for x in item.flat):
            self.arrays.append(item)
            return np.number, numbers_of(item).dtype, item.shape
        item = twins.as_typed(item)
        if type(item) is Tracked:
            self.numbers.append(item)
            return type(item.number)
        if id(item) in self._recorder.watched and id(item) not in self._originals:
            return self._add_other(item)  # the very list that the surroundings hold
        is_picked: bool = type(item) is twins.PickedRow
        return super().add(item[:] if is_picked else item)

    def _add_all(self, items: Sequence[Any]) -> tuple[Form, ...]:
        return tuple(map(self.add, items))

    def _add_other(self, item: Any) -> Form:
        is_constant = type(item) in _BY_EQUALITY - {MethodType}
        self.are_lasting &= is_constant or id(item) in self._recorder.watched
        return super()._add_other(item)


def numbers_of(array: Any) -> Any:
    """An array of tracked numbers as an ordinary one."""
    if array.dtype != object:
        return array
    return np.array(list(map(untracked, array.flat))).reshape(array.shape)


def build(
    form: Form,
    numbers: Iterator[Any],
    arrays: Iterator[Any],
    values: Iterator[Any],
    others: Iterator[Any],
    made: Callable[[Any], None] = lambda container: None,
) -> Any:
    """The nest of this form. `made` is told of each container, after those inside it."""
    if type(form) is not tuple:
        return next(values if form in _VALUES else numbers)
    kind = form[0]
    if kind is object:
        return next(others)
    if kind is np.number:
        made(nest := next(arrays))
        return nest
    if kind not in (list, tuple, dict, np.ndarray, ScalarArray):
        next(others)  # its class
    items = [build(part, numbers, arrays, values, others, made) for part in form[1]]
    if kind is list or kind is tuple:
        nest = kind(items)
    elif kind is dict:
        nest = dict(zip(form[2], items))
    elif issubclass(kind, np.ndarray):
        nest = np.fromiter(items, object, len(items)).reshape(form[2]).view(kind)
    elif issubclass(kind, tuple):
        nest = kind._make(items)
    else:  # its __init__ has had its turn
        _set_attributes(nest := object.__new__(kind), form[2], items)
    made(nest)
    return nest


class Copies:
    """Arguments for a recorded run: new containers, with tracked numbers in them.

    Attributes:
        nest: The copy.
        originals: By the id of each new container, the one that it stands for.
    """

    def __init__(self, form: Form, given: Contents, recorder: Recorder) -> None:
        rest = iter(recorder.inputs(given.scalars()))
        numbers = [next(rest) for _ in given.numbers]
        arrays = [
            scalar_array([next(rest) for _ in range(a.size)], a.shape) if a.size else a
            for a in given.arrays
        ]
        self._copies: list[Any] = []
        values, others = iter(given.values), iter(given.others)
        self.nest = build(form, iter(numbers), iter(arrays), values, others, self._copies.append)
        self.originals = dict(zip(map(id, self._copies), given.containers))
        self._before = list(map(_state, self._copies))

    def changed(self) -> list[Any]:
        """The copies that the function has changed."""
        pairs = zip(self._copies, map(_state, self._copies), self._before)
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
