"""Nests of numbers (lists, tuples, dicts, dataclasses and arrays) as flat lists, and back again.

    ([1.0, 2.0], {"w": 3.0})      scalars: [1.0, 2.0, 3.0]
                                  layout:  a tuple of a list of 2, and a dict with the key "w"

JAX calls a nest a pytree. One `Reader` takes them apart, for the transforms and the compiler alike.
"""

from __future__ import annotations

import dataclasses
import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from autograd.core.arrays.scalar_array import ScalarArray, scalar_array
from autograd.core.ieee import Number, Symbolic
from autograd.core.operation import Op
from autograd.engine import Value
from autograd.maths.arguments import flatten
from autograd.parameter import Parameter

_COMMON_SCALARS = frozenset({float, int, bool, np.float64, np.int64, np.bool_, Value, Parameter})
# Under a key or a field's name, these are passed on as they are, and so is None.
_SETTINGS = (str, FunctionType, BuiltinFunctionType, np.ufunc, Op)
# Two of these are interchangeable if they are equal. Other objects are told apart by identity.
CONSTANTS = frozenset({type(None), str, bytes, range})


class Layout(NamedTuple):
    """Where the scalars of a nest stand. It is hashable if the nest's other items are.

    Attributes:
        kind: The container's type. It is `float` for a scalar, and `object` for another item.
        dims: For a block (a scalar, an array or a rectangular list), its shape; otherwise None.
        parts: The layouts of a container's items. A flat list and a numeric array have none.
        keys: The items' keys or field names. For another item, whatever identifies it. For an
            array of numbers, its dtype and the order of its axes in memory, where those matter.
            For an array of objects, its shape.
    """

    kind: Any
    dims: tuple[int, ...] | None = None
    parts: tuple[Layout, ...] = ()
    keys: tuple[Any, ...] = ()

    @property
    def size(self) -> int:
        """The number of scalars."""
        return sum(part.size for part in self.parts) if self.dims is None else math.prod(self.dims)

    def blocks(self) -> Iterator[tuple[int, ...]]:
        """The shape of each block, in order."""
        if self.dims is not None:
            yield self.dims
        else:
            for part in self.parts:
                yield from part.blocks()

    def build(self, block: Callable[[Any], Any]) -> Any:
        """The nest, with `block(layout)` in the place of each block in turn."""
        if self.dims is not None:
            return block(self)
        if self.kind is object:
            return self.keys[0]
        return self.holding([part.build(block) for part in self.parts])

    def holding(self, items: list[Any]) -> Any:
        """A new container of this kind, with these items."""
        if self.kind is list or issubclass(self.kind, tuple):
            return getattr(self.kind, "_make", self.kind)(items)
        if issubclass(self.kind, np.ndarray):
            return np.fromiter(items, object, len(items)).reshape(self.keys).view(self.kind)
        # Its __init__ may check or convert the items, which would not suit a gradient.
        instance = self.kind.__new__(self.kind)
        for key, item in zip(self.keys, items):
            if isinstance(instance, dict):
                instance[key] = item
            else:
                object.__setattr__(instance, key, item)
        return instance

    def outline(self) -> Any:
        """Its shapes, whatever holds them: for errors, and to tell whether two nests match."""
        if self.dims is not None or self.kind is object:
            return self.dims
        parts = [part.outline() for part in self.parts]
        if self.keys and not issubclass(self.kind, tuple):
            return dict(zip(self.keys, parts))
        is_table = all(type(part) is tuple and part == parts[0] for part in parts)
        return (len(parts), *(parts[0] if parts else ())) if is_table else parts

    def paired(self, nest: Any, what: str) -> list[tuple[Layout, Any, str]] | None:
        """Each part, with the item in its place in a nest of the same form, and that item's name.

        Keys may come in any order. It is None for a block, or where `nest` is a table that stands
        for a tuple or list of equal blocks.
        """
        if self.dims is not None:
            return None
        keys, items = self.keys or range(len(self.parts)), named_items(nest)
        if self.keys and hasattr(type(nest), "columns"):  # a pandas table
            items = dict(nest)
        elif items is None and type(nest) is not self.kind and type(self.outline()) is tuple:
            return None
        elif not self.keys and isinstance(nest, (list, tuple)):
            items = dict(enumerate(nest))
        if items is None or set(items) != set(keys):
            raise ValueError(f"{what} must have the form {self.outline()}")
        return [(part, items[key], f"{what}[{key!r}]") for key, part in zip(keys, self.parts)]

    def filled(self, blocks: Sequence[Any]) -> Any:
        """The nest, with these blocks in the places of its own."""
        rest = iter(blocks)
        return self.build(lambda _: next(rest))

    def rebuild(self, scalars: Iterable[Any]) -> Any:
        """The nest, with these scalars in the places of its own."""
        return Builder(scalars).build(self)


SCALAR = Layout(float, ())


@lru_cache(maxsize=1024)
def _row(kind: type, length: int) -> Layout:
    """The layout of a list or a tuple of scalars."""
    return Layout(list, (length,)) if kind is list else Layout(tuple, None, (SCALAR,) * length)


class Builder:
    """Puts a nest together again. Its subclasses get arrays and other items from elsewhere.

    Attributes:
        containers: Each container that it has made, in the order of `Reader.containers`.
    """

    def __init__(self, scalars: Iterable[Any]) -> None:
        self.scalars = iter(scalars)
        self.containers: list[Any] = []

    def build(self, layout: Layout) -> Any:
        """The nest of this layout."""
        kind, dims, parts, _ = layout
        if kind is float:
            return next(self.scalars)
        if kind is object:
            return self.other(layout)
        if dims is None or parts:
            nest = layout.holding(list(map(self.build, parts)))
        else:
            nest = list(islice(self.scalars, dims[0])) if kind is list else self.array(layout)
        self.containers.append(nest)
        return nest

    def array(self, layout: Any) -> Any:
        """An array of the next scalars."""
        items = list(islice(self.scalars, layout.size))
        dtype, order = layout.keys or (None, None)
        array = scalar_array(items, layout.dims) if items else np.empty(layout.dims, dtype)
        if order is None:
            return array
        axes, step = order
        spaced = array.transpose(axes)[..., None].repeat(step, -1)[..., 0]
        return spaced.transpose(np.argsort(axes))

    def other(self, layout: Layout) -> Any:
        """An item that is neither a scalar nor a container."""
        return layout.keys[0]


class Reader:
    """Takes nests apart, so that they can be built again exactly as they were.

    Attributes:
        scalars: The numbers and Values, apart from those in `arrays`.
        arrays: The arrays of numbers, whole.
        containers: Each container and array, after those inside it.
        others: The items that are not taken apart, and the classes of any containers of the user's.
    """

    __slots__ = ("array_places", "arrays", "containers", "others", "scalars")
    # In NumPy 1, an item of a narrow array widens in arithmetic where the array itself would not.
    _array_kinds = "?bBhHiIlLqQefd" if np.__version__ >= "2" else "?d" + np.dtype(np.int64).char
    _stack: tuple[type, ...] = ()
    _reads_rows_at_once = True  # It is false where a subclass has its own way with each row.
    _scalar_types = _COMMON_SCALARS.union(np.dtype(code).type for code in "bBhHiIlLqQef")

    def __init__(self) -> None:
        self.scalars: list[Any] = []
        self.arrays: list[Any] = []
        self.array_places: list[int] = []  # how many scalars come before each array
        self.containers: list[Any] = []
        self.others: list[Any] = []

    def read(self, item: Any) -> Layout:
        """Take in a nest, and return its layout."""
        kind: Any = type(item)
        if kind in self._scalar_types:
            self.scalars.append(item)
            return SCALAR
        if kind is np.ndarray and item.dtype.char in self._array_kinds:
            return self._read_array(item)
        if kind is not list and kind is not tuple:
            return self._read_unusual(item)
        if self._scalar_types.issuperset(map(type, item)) and (kind is list or not self._stack):
            self.scalars += item
            self.containers.append(item)
            return _row(kind, len(item))
        if kind is list and type(item[0]) is list and len(item) > 3 and self._reads_rows_at_once:
            return self._read_rows(item)
        return self._read_parts(item, kind, item)

    def _read_rows(self, rows: list[Any]) -> Layout:
        """A matrix is far quicker to read at once than row by row."""
        if {list} == set(map(type, rows)) and len(lengths := set(map(len, rows))) == 1:
            scalars = list(chain.from_iterable(rows))
            if self._scalar_types.issuperset(map(type, scalars)):
                self.scalars += scalars
                self.containers += (*rows, rows)
                row = _row(list, length := lengths.pop())
                return Layout(list, (len(rows), length), (row,) * len(rows))
        return self._read_parts(rows, list, rows)

    def all_scalars(self) -> list[Any]:
        """The scalars in the order of the layout, with those of the arrays in their places."""
        found, start = [], 0
        for array, end in zip(self.arrays, self.array_places):
            found += [*self.scalars[start:end], *array.flat]
            start = end
        return found + self.scalars[start:]

    def _read_array(self, array: Any) -> Layout:
        self.arrays.append(array)
        self.array_places.append(len(self.scalars))
        self.containers.append(array)
        order = None
        if array.ndim > 1 and not array.flags.c_contiguous:  # `ravel` and `reshape` can tell
            axes = tuple(np.argsort([-abs(step) for step in array.strides], kind="stable").tolist())
            order = axes, 1 if array.transpose(axes).flags.c_contiguous else 2  # 2 if it has gaps
        return Layout(np.ndarray, array.shape, (), (array.dtype, order))

    def _read_parts(
        self, nest: Any, kind: type, items: Iterable[Any], keys: tuple[Any, ...] = ()
    ) -> Layout:
        parts = self._read_each(nest, items, keys)
        self.containers.append(nest)
        is_table = kind is list and parts and parts.count(first := parts[0]) == len(parts)
        if is_table and first.kind in (float, list) and first.dims is not None:
            return Layout(list, (len(parts), *first.dims), parts if first.dims else ())
        return _row(list, 0) if kind is list and not parts else Layout(kind, None, parts, keys)

    def _read_each(
        self, nest: Any, items: Iterable[Any], keys: tuple[Any, ...]
    ) -> tuple[Layout, ...]:
        return tuple(map(self.read, items))

    def _read_unusual(self, item: Any) -> Layout:
        kind = type(item)
        if kind in (dict, OrderedDict) and {str, int}.issuperset(map(type, item)):
            return self._read_parts(item, kind, item.values(), tuple(item))
        if kind in (np.ndarray, ScalarArray) and item.dtype == object:
            return self._read_parts(item, kind, item.flat, item.shape)
        if issubclass(kind, Value):
            self.others.append(kind)
            self.scalars.append(item)
            return SCALAR
        named = None if isinstance(item, Mapping) else named_items(item)
        if named is None:
            return self._read_other(item)
        if not isinstance(item, tuple):  # a dataclass may have more attributes than fields
            named = {**named, **getattr(item, "__dict__", {})}
        self.others.append(kind)
        return self._read_parts(item, kind, named.values(), tuple(named))

    def _read_other(self, item: Any) -> Layout:
        self.others.append(item)
        return Layout(object, keys=(item,))


class NumberReader(Reader):
    """Reads whatever stands for numbers, such as a range or a pandas column, in 64 bits.

    Args:
        stack: The containers that are read as one array wherever their items allow it.
        is_other: Tells the items to keep in the layout as they are. Any other must be numeric.

    Attributes:
        has_converted: Whether the nest that it describes differs in type from the one it read.
    """

    __slots__ = ("_stack", "has_converted", "is_other")
    _array_kinds, _scalar_types = "?bBhHiIlLqQefd", _COMMON_SCALARS
    _reads_rows_at_once = False

    def __init__(
        self, stack: tuple[type, ...] = (), is_other: Callable[[Any], bool] = lambda item: False
    ) -> None:
        super().__init__()
        self._stack, self.is_other, self.has_converted = stack, is_other, False

    def read_named(self, item: Any, what: str) -> Layout:
        """`read`, for a nest that errors call `what`."""
        try:
            return self.read(item)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{what}{error}") from None

    def _read_array(self, array: Any) -> Layout:
        if self.is_other(array):
            return self._read_other(array)
        if array.dtype.type not in _COMMON_SCALARS or not array.dtype.isnative:
            array, self.has_converted = widened(array), True
        if not array.ndim:
            return self.read(array[()])
        _, dims, _, (_, order) = super()._read_array(array)
        return Layout(np.ndarray, dims, (), () if order is None or self._stack else (None, order))

    def _read_parts(
        self, nest: Any, kind: type, items: Iterable[Any], keys: tuple[Any, ...] = ()
    ) -> Layout:
        if not keys and self.is_other(nest):
            return self._read_other(nest)
        if type(nest) in self._stack:
            with suppress(ValueError, TypeError):
                return self._read_block(nest)
        return super()._read_parts(nest, kind, items, keys)

    def _read_each(
        self, nest: Any, items: Iterable[Any], keys: tuple[Any, ...]
    ) -> tuple[Layout, ...]:
        parts = []
        for i, item in enumerate(items):
            if keys and (item is None or isinstance(item, _SETTINGS)):
                parts.append(self._read_other(item))
                continue
            try:
                parts.append(self.read(item))
            except (TypeError, ValueError) as error:  # each container adds its part of the name
                key = keys[i] if keys else i
                place = f"[{key!r}]" if isinstance(nest, Mapping) or not keys else f".{key}"
                raise type(error)(f"{place}{error}") from None
        return tuple(parts)

    def _read_unusual(self, item: Any) -> Layout:
        kind = type(item)
        if isinstance(item, (Value, Symbolic, float, int, np.floating, np.integer)):
            self.has_converted |= (is_narrow := issubclass(kind, np.generic))
            self.scalars.append(np.asarray(item).item() if is_narrow else item)
            return SCALAR
        if self.is_other(item):
            return self._read_other(item)
        if (named := named_items(item)) is not None:
            if isinstance(item, Mapping) and (kind is defaultdict or not issubclass(kind, dict)):
                kind = dict
            self.others.append(kind)
            return self._read_parts(item, kind, named.values(), tuple(named))
        if isinstance(item, (list, tuple)):
            return self._read_parts(item, list if isinstance(item, list) else tuple, item)
        return self._read_block(item)

    def _read_block(self, item: Any) -> Layout:
        shape, numbers = flatten(item, "")
        self.has_converted = True
        if not self._stack and {float}.issuperset(map(type, numbers)):
            return self._read_array(np.array(numbers).reshape(shape.dims))
        self.scalars += numbers
        if not shape.dims:
            return SCALAR
        self.containers.append(item)
        return Layout(np.ndarray, shape.dims)


def take_apart(
    nest: Any,
    what: str,
    stack: tuple[type, ...] = (),
    is_other: Callable[[Any], bool] = lambda item: False,
) -> tuple[Layout, list[Number]]:
    """A nest's layout, and its scalars in order. `what` is its name in errors.

    `NumberReader` explains the other arguments.
    """
    reader = NumberReader(stack, is_other)
    return reader.read_named(nest, what), reader.all_scalars()


def named_items(item: Any) -> Mapping[Any, Any] | None:
    """The items of a mapping, namedtuple, dataclass or namespace. None for anything else."""
    if isinstance(item, Mapping):
        return item
    if isinstance(item, tuple):
        return item._asdict() if hasattr(item, "_asdict") else None
    if dataclasses.is_dataclass(type(item)):
        names = [field.name for field in dataclasses.fields(item) if hasattr(item, field.name)]
        return {name: getattr(item, name) for name in names}
    return vars(item) if isinstance(item, SimpleNamespace) else None


def widened(array: Any) -> Any:
    """A copy in 64 bits, since narrow types would wrap around, or round."""
    if array.dtype == np.uint64 and array.size and array.max() >= 2**63:
        return array.copy()
    return array.astype(
        {"f": float, "i": np.int64, "u": np.int64}.get(array.dtype.kind, array.dtype)
    )


def holds_values(arg: Any) -> bool:
    """Whether there is a Value anywhere in this nest."""
    if isinstance(arg, np.ndarray):
        return arg.dtype == object and any(map(holds_values, arg.flat))
    if isinstance(arg, (list, tuple)):
        return not {float, int}.issuperset(map(type, arg)) and any(map(holds_values, arg))
    if isinstance(arg, (float, int, Value)):
        return isinstance(arg, Value)
    return any(map(holds_values, (named_items(arg) or {}).values()))
