"""Nests of numbers (lists, tuples, dicts, dataclasses and arrays) as flat lists, and back again."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from autograd.core.arrays.scalar_array import scalar_array
from autograd.core.ieee import Number, Symbolic
from autograd.core.operation import Op
from autograd.engine import Value
from autograd.maths.arguments import flatten
from autograd.parameter import Parameter

_SCALARS = (Value, Symbolic, float, int, np.floating, np.integer, np.bool_)
_COMMON_SCALARS = frozenset({float, int, bool, np.float64, np.int64, Value, Parameter})
# Under a key or a field's name, these are passed on as they are, and so is None.
_SETTINGS = (str, FunctionType, BuiltinFunctionType, np.ufunc, Op)


class Layout(NamedTuple):
    """Where the scalars of a nest stand. It is hashable if the nest's other items are.

    Attributes:
        kind: The container's type. It is `float` for a scalar, and `object` for another item.
        dims: For a block (a scalar, an array or a rectangular list), its shape; otherwise None.
        parts: The layouts of a container's items.
        keys: Their keys or field names. For another item, just the item.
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
        for part in self.parts:
            yield from part.blocks()

    def others(self) -> Iterator[Any]:
        """Each item that is no number, and the class of each dataclass or named tuple."""
        if self.kind is object:
            yield self.keys[0]
        elif self.dims is None and self.kind not in (list, tuple, dict):
            yield self.kind
        for part in self.parts:
            yield from part.others()

    def build(self, block: Callable[[Any], Any]) -> Any:
        """The nest, with `block(layout)` in the place of each block in turn."""
        if self.dims is not None:
            return block(self)
        if self.kind is object:
            return self.keys[0]
        items = [part.build(block) for part in self.parts]
        if not self.is_named or issubclass(self.kind, tuple):
            return getattr(self.kind, "_make", self.kind)(items)
        # Its __init__ may check or convert the items, which would not suit a gradient.
        instance = self.kind.__new__(self.kind)
        for key, item in zip(self.keys, items):
            if isinstance(instance, dict):
                instance[key] = item
            else:
                object.__setattr__(instance, key, item)
        return instance

    @property
    def is_named(self) -> bool:
        """Whether it is a container whose items have keys or field names."""
        return self.dims is None and self.kind not in (list, tuple, object)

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

    def rebuild(self, scalars: Sequence[Any]) -> Any:
        """The nest, with these scalars in the places of its own."""
        if self.dims is not None:
            return self._block(list(scalars))
        rest = iter(scalars)
        return self.build(lambda block: block._block(list(islice(rest, block.size))))

    def _block(self, items: list[Any]) -> Any:
        if not self.dims:
            return items[0]
        if self.kind is np.ndarray:
            return scalar_array(items, self.dims)
        if len(self.dims) == 1:
            return items
        return np.fromiter(items, object, len(items)).reshape(self.dims).tolist()


SCALAR = Layout(float, ())


def take_apart(
    nest: Any,
    what: str,
    stack: tuple[type, ...] = (),
    is_other: Callable[[Any], bool] = lambda item: False,
) -> tuple[Layout, list[Number]]:
    """A nest's layout, and its scalars in order, each of the type that it has there.

    Args:
        nest: The nest.
        what: What errors call it.
        stack: The containers that are read as one array wherever their items allow it.
        is_other: Tells the items to keep in the layout as they are. It is not asked of scalars.
    """
    reader = _Reader(stack, is_other)
    return reader.visit(nest, what), reader.scalars


class _Reader:
    """A closure would refer to itself, and so keep a graph alive until the next collection."""

    def __init__(self, stack: tuple[type, ...], is_other: Callable[[Any], bool]) -> None:
        self.stack, self.is_other = stack, is_other
        self.scalars: list[Number] = []

    def visit(self, item: Any, what: str) -> Layout:
        kind = type(item)
        if kind in _COMMON_SCALARS or isinstance(item, _SCALARS):
            is_narrow = kind not in _COMMON_SCALARS and issubclass(kind, np.generic)
            self.scalars.append(item.item() if is_narrow else item)
            return SCALAR
        if kind is list and _COMMON_SCALARS.issuperset(map(type, item)):
            self.scalars.extend(item)
            return Layout(list, (len(item),))
        if self.is_other(item):
            return Layout(object, keys=(item,))
        if kind in self.stack:
            with suppress(ValueError, TypeError):
                return self.block(item, what)
        if kind is not np.ndarray and (named := named_items(item)) is not None:
            is_keyed = isinstance(item, Mapping)
            parts = tuple(
                Layout(object, keys=(part,))
                if part is None or isinstance(part, _SETTINGS)
                else self.visit(part, f"{what}[{key!r}]" if is_keyed else f"{what}.{key}")
                for key, part in named.items()
            )
            is_kept = not is_keyed or (issubclass(kind, dict) and kind is not defaultdict)
            return Layout(kind if is_kept else dict, None, parts, tuple(named))
        if isinstance(item, (list, tuple)):
            parts = tuple(self.visit(part, f"{what}[{i}]") for i, part in enumerate(item))
            if isinstance(item, tuple):
                return Layout(tuple, None, parts)
            if all(p.kind in (float, list) and p.dims == parts[0].dims is not None for p in parts):
                return Layout(list, (len(parts), *(parts[0].dims or () if parts else ())))
            return Layout(list, None, parts)
        return self.block(item, what)

    def block(self, item: Any, what: str) -> Layout:
        if type(item) is np.ndarray and item.dtype.kind in "fiub":
            dims, numbers = item.shape, list(widened(item).flat)
        else:
            shape, numbers = flatten(item, what)
            dims = shape.dims
        self.scalars.extend(numbers)
        return Layout(np.ndarray, dims) if dims else SCALAR


def named_items(item: Any) -> Mapping[Any, Any] | None:
    """The items of a mapping, namedtuple, dataclass or namespace. None for anything else."""
    if isinstance(item, Mapping):
        return item
    if isinstance(item, tuple):
        return item._asdict() if hasattr(item, "_asdict") else None
    if dataclasses.is_dataclass(type(item)):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return vars(item) if isinstance(item, SimpleNamespace) else None


def widened(array: Any) -> Any:
    """A copy in 64 bits, since narrow types would wrap around, or round."""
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
