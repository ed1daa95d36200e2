"""Nests of numbers (lists, tuples, dicts, dataclasses and arrays) as flat lists, and back again."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from autograd.arguments import flatten
from autograd.arrays.scalar_array import scalar_array
from autograd.engine import Value
from autograd.ieee import Number, Symbolic
from autograd.parameter import Parameter

_SCALARS = (Value, Symbolic, float, int, np.floating, np.integer, np.bool_)
_COMMON_SCALARS = frozenset({float, int, bool, np.float64, np.int64, Value, Parameter})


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
        """Each item that is no number."""
        if self.kind is object:
            yield self.keys[0]
        for part in self.parts:
            yield from part.others()

    def build(self, block: Callable[[Any], Any]) -> Any:
        """The nest, with `block(layout)` in the place of each block in turn."""
        if self.dims is not None:
            return block(self)
        if self.kind is object:
            return self.keys[0]
        items = [part.build(block) for part in self.parts]
        if self.kind is dict:
            return dict(zip(self.keys, items))
        if not dataclasses.is_dataclass(self.kind):
            return getattr(self.kind, "_make", self.kind)(items)
        # Its __init__ may check or convert the fields, which would not suit a gradient.
        instance = object.__new__(self.kind)  # type: ignore[arg-type]
        for name, item in zip(self.keys, items):
            object.__setattr__(instance, name, item)
        return instance

    def filled(self, blocks: Sequence[Any]) -> Any:
        """The nest, with these blocks in the places of its own."""
        rest = iter(blocks)
        return self.build(lambda _: next(rest))

    def rebuild(self, scalars: Sequence[Any]) -> Any:
        """The nest, with these scalars in the places of its own."""
        rest = iter(scalars)

        def block(layout: Any) -> Any:
            if not layout.dims:
                return next(rest)
            items = list(islice(rest, layout.size))
            if layout.kind is np.ndarray:
                return scalar_array(items, layout.dims)
            if len(layout.dims) == 1:
                return items
            return np.fromiter(items, object, len(items)).reshape(layout.dims).tolist()

        return self.build(block)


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
    scalars: list[Number] = []

    def visit(item: Any, what: str) -> Layout:
        kind = type(item)
        if kind in _COMMON_SCALARS or isinstance(item, _SCALARS):
            is_narrow = kind not in _COMMON_SCALARS and issubclass(kind, np.generic)
            scalars.append(item.item() if is_narrow else item)
            return SCALAR
        if kind is list and _COMMON_SCALARS.issuperset(map(type, item)):
            scalars.extend(item)
            return Layout(list, (len(item),))
        if is_other(item):
            return Layout(object, keys=(item,))
        if kind in stack:
            with suppress(ValueError, TypeError):
                return block(item, what)
        if isinstance(item, (list, tuple)):
            parts = tuple(visit(part, f"{what}[{i}]") for i, part in enumerate(item))
            if isinstance(item, tuple):
                return Layout(kind if hasattr(kind, "_make") else tuple, None, parts)
            if all(p.kind in (float, list) and p.dims == parts[0].dims is not None for p in parts):
                return Layout(list, (len(parts), *(parts[0].dims or () if parts else ())))
            return Layout(list, None, parts)
        if isinstance(item, Mapping):
            parts = tuple(visit(part, f"{what}[{key!r}]") for key, part in item.items())
            return Layout(dict, None, parts, tuple(item))
        if dataclasses.is_dataclass(kind):
            names = tuple(field.name for field in dataclasses.fields(item))
            parts = tuple(visit(getattr(item, name), f"{what}.{name}") for name in names)
            return Layout(kind, None, parts, names)
        return block(item, what)

    def block(item: Any, what: str) -> Layout:
        if type(item) is np.ndarray and item.dtype.kind in "fiub":
            dims, numbers = item.shape, list(widened(item).flat)
        else:
            shape, numbers = flatten(item, what)
            dims = shape.dims
        scalars.extend(numbers)
        return Layout(np.ndarray, dims) if dims else SCALAR

    return visit(nest, what), scalars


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
    if isinstance(arg, dict):
        return any(map(holds_values, arg.values()))
    if dataclasses.is_dataclass(type(arg)):
        return any(holds_values(getattr(arg, field.name)) for field in dataclasses.fields(arg))
    return isinstance(arg, Value)
