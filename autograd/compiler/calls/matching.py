"""Matching a Program's arguments with the forms that it has code for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from autograd.compiler.calls.cache import is_option
from autograd.compiler.calls.runners import Dims
from autograd.compiler.calls.tables import Table
from autograd.maths.arguments import flatten, float_array
from autograd.maths.nests import Layout, named_items, take_apart

_PLAIN = frozenset({float, int, bool, np.float64, np.int64})
_DTYPE_KINDS = {
    frozenset({np.float64}): "f",
    frozenset({np.int64}): "iu",
    frozenset({np.bool_}): "b",
}


def gatherer(layout: Layout, types: Iterator[type] | None) -> Callable[[Any, list[Any]], bool]:
    """A test of whether a nest has this layout, which also appends its blocks to a list.

    `types` gives the type that each scalar in turn must have, if the function can tell.
    """
    kind, dims, parts, keys = layout
    if kind is object:
        return lambda item, blocks: item is keys[0] or (type(item) is str and item == keys[0])
    if dims is not None:
        fits = _block_test(kind, dims, None if types is None else tuple(islice(types, layout.size)))

        def gather_block(item: Any, blocks: list[Any]) -> bool:
            blocks.append(item)
            return fits(item)

        return gather_block
    gatherers = [gatherer(part, types) for part in parts]

    def gather(nest: Any, blocks: list[Any]) -> bool:
        if type(nest) is not kind:
            return False
        if kind is not tuple and kind is not list:
            named = nest if kind is dict else named_items(nest) or {}
            if tuple(named) != keys:
                return False
            nest = named.values()
        for gather_part, item in zip(gatherers, nest):
            if not gather_part(item, blocks):
                return False
        return len(nest) == len(parts)

    return gather


def _block_test(kind: type, dims: Dims, types: tuple[type, ...] | None) -> Callable[[Any], bool]:
    if kind is float:
        allowed = types or _PLAIN
        return lambda x: type(x) in allowed
    if kind is np.ndarray:
        kinds = "fiub" if not types else _DTYPE_KINDS.get(frozenset(types), "")
        return lambda x: type(x) is kind and x.shape == dims and x.dtype.kind in kinds

    def fits(item: Any) -> bool:
        level = [item]
        for length in dims:
            for row in level:
                if type(row) is not list or len(row) != length:
                    return False
            level = level[0] if len(level) == 1 else [x for row in level for x in row]
        found = map(type, level)
        return _PLAIN.issuperset(found) if types is None else tuple(found) == types

    return fits


class Batches:
    """The arguments of one call of `map`, matched with the examples."""

    def __init__(self, examples: Layout, batches: Sequence[Any], options: dict[str, Any]) -> None:
        keywords = (
            take_apart(options, "keyword argument", is_other=is_option)[0] if options else None
        )
        self._blocks: list[tuple[Dims, Any, str]] = []
        forms = [
            self._form(example, batch, f"argument {i}")
            for i, (example, batch) in enumerate(zip(examples.parts, batches))
        ]
        named = self._form(keywords, options, "keyword argument") if keywords else Layout(dict)
        self.form = Layout(tuple, None, (Layout(tuple, None, tuple(forms)), named))
        self.assemble = self.form.filled

    def _form(self, example: Layout, batch: Any, what: str) -> Layout:
        """The layout of one row. Its blocks are noted, with the shape of a row of each."""
        if example.kind is object:
            return Layout(object, keys=(batch,))
        parts = example.paired(batch, what)
        if parts is not None:
            return example._replace(parts=tuple(self._form(*part) for part in parts))
        self._blocks.append((example.outline(), batch, what))
        return Layout(np.ndarray, example.outline())

    def tables(self, for_python: bool = False) -> list[Table]:
        """A table for each block. One `for_python` may hold Values, so it has no numbers."""
        tables = []
        for dims, batch, what in self._blocks:
            if for_python:
                array = np.empty(flatten(batch, what)[0].dims)
            else:
                array = float_array(batch, what)
            is_shared = array.shape == dims
            if not is_shared and (not array.ndim or array.shape[1:] != dims):
                raise ValueError(f"map needs {what} in shape {_with_rows(dims)}, got {array.shape}")
            tables.append(Table(batch, what, array, is_shared))
        return tables


def _with_rows(dims: Dims) -> str:
    return str(("rows", *dims)).replace("'", "")


def row_count(tables: Sequence[Table]) -> int:
    """The number of rows, which must be the same in all tables that are not shared."""
    by_row = [table for table in tables if not table.is_shared]
    if not by_row:
        shape = _with_rows(tables[0].array.shape[1:] if tables else ())
        raise ValueError(f"map needs rows in some argument, as in shape {shape}")
    first, count = by_row[0].name, len(by_row[0].array)
    for table in by_row:
        if len(table.array) != count:
            raise ValueError(f"{first} has {count} rows, {table.name} has {len(table.array)}")
    return count
