"""A function of each row of some tables: for `Program.map`, `predict` and training."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.cache import Cache, Entry, Result
from autograd.compiler.calls.runners import ManyRows, split
from autograd.compiler.calls.tables import Table
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording
from autograd.core.hooks import listener, listeners
from autograd.core.operation import data_of
from autograd.maths.nests import Layout

# Once a function is known to branch, this many rows must bring no new path before it is compiled.
_PATIENCE = 8
_ROWS_IN_PYTHON = 256  # at a stretch, before the cache is asked again


def _in_order(rows: list[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
    return rows, {}


class Rows:
    """A function and its tables, for the length of one call.

    Args:
        cache: The function's cache.
        function: It takes a row of each table.
        roots: The user's functions and objects that it is made of.
        tables: They have as many rows, but for any that is shared.
        assemble: Makes the positional and keyword arguments from those rows.
        form: Whatever else tells one layout of the arguments from another.

    Attributes:
        latest: The entry, the runner and the result's layout that `map` last used.
        results: Those of rows that were run to be recorded, and must not be run again.
    """

    def __init__(
        self,
        cache: Cache,
        function: Callable[..., Any],
        roots: Sequence[Any],
        tables: Sequence[Table],
        assemble: Callable[[list[Any]], tuple[Sequence[Any], dict[str, Any]]] = _in_order,
        form: Hashable = (),
    ) -> None:
        self.cache, self.function, self.roots, self.tables = cache, function, roots, tables
        self._assemble, self._forms = assemble, (form, *[table.form for table in tables])
        self.results: dict[int, Result] = {}
        self.latest: tuple[Entry, ManyRows, Layout] | None = None

    def entry(self, rows: int) -> Entry | None:
        """The cache's entry, for this many rows to come."""
        if listeners:
            listener().refuse("a call of fit, predict or train_step", "call the model itself")
        if None in self._forms:
            what = "rows that are held in different kinds of container"
            self.cache.reason = Refusal(what, "make them all lists, or one array")
            return None
        return self.cache.find(self._forms, self.roots, self._types, rows)

    def _types(self) -> Hashable:
        types = tuple(table.types() for table in self.tables)
        return None if None in types else types

    def _run(self, entry: Entry | None, index: int) -> Result:
        def arguments() -> tuple[Sequence[Any], dict[str, Any]]:
            return self._assemble([table.row(index) for table in self.tables])

        with np.errstate(all="ignore"):
            result = self.cache.run(entry, self.roots, self.function, arguments, self._types)
        assert result is not None
        return result

    def explore(self, entry: Entry | None, rows: Sequence[int], patience: int = 0) -> bool:
        """Record the paths of the first of these rows. True if there is now new code to try.

        A run that could not be recorded may have had effects. Then all the runs so far count, and
        `in_python` hands out their results.
        """
        known, is_new, counts = 0, entry is not None and entry.is_ahead, False
        results: dict[int, Result] = {}
        for index in rows:
            if entry is not None and entry.is_spoiled:
                entry = self.entry(len(rows))
            if entry is None or entry.refusal or not entry.is_proven:
                self.cache.reason = (entry and entry.refusal) or self.cache.reason
                is_new = False
                break
            paths, results[index] = len(entry.paths), self._run(entry, index)
            if entry.is_spoiled or not entry.paths:
                counts = True
                continue
            is_new, known = (True, 0) if len(entry.paths) > paths else (is_new, known + 1)
            if known >= max(patience, _PATIENCE if is_new and len(entry.paths) > 1 else 0):
                break
        if entry is not None:
            entry.catch_up()
        self.results = results if counts else {}
        return is_new and not counts

    def in_python(self, index: int) -> Result:
        """One row's result, from a plain run."""
        return self.results.pop(index, None) or self._run(None, index)

    def map(self, count: int) -> Any:
        """The function's result, with an axis for the `count` rows in front of each block."""
        if not count:  # a row of zeros says what shape that has
            zeros = [table.blank() for table in self.tables]
            blank = Rows(self.cache, self.function, self.roots, zeros, self._assemble)
            return blank.in_python(0)[0].build(lambda block: np.empty((0, *block.dims)))
        blocks: list[Any] = []
        left: Any = range(count)  # the rows that are still to do
        layout: Layout | None = None
        tried = None
        while len(left):
            entry = self.entry(len(left))
            code = entry and entry.native(self._sharing(), self._compile)
            if entry and code and code is not tried:
                tried, (runner, found_layout) = code, code
                self.latest = entry, runner, found_layout
                is_all = len(left) == count
                found = runner.run(
                    [t.array if is_all or t.is_shared else t.array[left] for t in self.tables]
                )
                self.cache.hits += len(left)
                missed = np.flatnonzero(found.pop() == 0) if runner.has_paths else ()
                if layout is None:
                    blocks, layout = found, found_layout
                else:
                    _require_same(layout, found_layout)
                    for block, part in zip(blocks, found):
                        block[left] = part
                if not len(missed):
                    break
                left = missed if is_all else np.asarray(left)[missed]
            rows = list(map(int, left[:_ROWS_IN_PYTHON]))
            if self.explore(entry, rows):
                continue
            rows = list(self.results) or rows
            for index in rows:
                row_layout, scalars = self.in_python(index)
                if layout is None:
                    layout = row_layout
                    blocks = [np.empty((count, *dims)) for dims in layout.blocks()]
                _require_same(layout, row_layout)
                parts = split(list(map(data_of, scalars)), [block.shape[1:] for block in blocks])
                for block, part in zip(blocks, parts):
                    block[index : index + 1].flat = part
            left = left[len(rows) :]
            self.cache.report()
        assert layout is not None
        return blocks[0] if layout.dims is not None else layout.filled(blocks)

    def _sharing(self) -> Hashable:
        return tuple([table.is_shared for table in self.tables])

    def _compile(self, recording: Recording, layouts: list[Layout]) -> tuple[ManyRows, Layout]:
        lowered, given = Lowered(recording), [table.array.shape[1:] for table in self.tables]
        outputs, wanted = lowered.nodes(recording.outputs), list(layouts[0].blocks())
        is_shared = [table.is_shared for table in self.tables]
        return ManyRows(lowered, outputs, given, wanted, is_shared=is_shared), layouts[0]


def _require_same(layout: Layout | None, other: Layout) -> None:
    if layout is not None and list(layout.blocks()) != list(other.blocks()):
        shapes = " and ".join(str(list(each.blocks())) for each in (layout, other))
        raise ValueError(f"the rows give results of different shapes: {shapes}")
