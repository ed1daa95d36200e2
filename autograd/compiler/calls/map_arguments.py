"""Matching the arguments of `Program.map` with the examples, to find the rows in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.numeric import read_arguments
from autograd.compiler.calls.runners import Dims
from autograd.compiler.calls.tables import Table
from autograd.maths.arguments import flatten, float_array
from autograd.maths.nests import Layout


class MapArguments:
    """The arguments of one call of `map`.

    Attributes:
        form: The layout of one row's positional and keyword arguments.
        others: The settings among them, and the classes of their containers.
    """

    def __init__(
        self, examples: Sequence[Layout], batches: Sequence[Any], options: dict[str, Any]
    ) -> None:
        keywords = read_arguments((), options)[1][0] if options else None
        self._blocks: list[tuple[Dims, Any, str]] = []
        self.others: list[Any] = []
        forms = [
            self._form(example, batch, f"argument {i}")
            for i, (example, batch) in enumerate(zip(examples, batches))
        ]
        named = self._form(keywords, options, "keyword argument") if keywords else Layout(dict)
        self.form = Layout(tuple, None, (Layout(tuple, None, tuple(forms)), named))

    def _form(self, example: Layout, batch: Any, what: str) -> Layout:
        """The layout of one row. Its blocks are noted, with the shape of a row of each."""
        if example.kind is object:
            self.others.append(batch)
            return Layout(object, keys=(batch,))
        parts = example.paired(batch, what)
        if parts is not None:
            self.others.append(example.kind)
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
