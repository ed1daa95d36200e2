"""A call for each row of some tables: for `Program.map` and `predict`, and under training."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import HUGE_NUMBER, MISSED
from autograd.compiler.calls.numeric import Arguments, NumericCall, NumericDriver
from autograd.compiler.calls.runners import ManyRows, split
from autograd.compiler.calls.tables import Table
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording
from autograd.core.hooks import listener, listeners
from autograd.core.ieee import Number
from autograd.core.operation import data_of
from autograd.maths.nests import Layout

_MIXED_CONTAINERS = Refusal(
    "rows that are held in different kinds of container",
    "make them all lists, or one array",
    is_certain=False,
)


class RowCall(NumericCall):
    """A function and its tables.

    Args:
        driver: The function's.
        function: It takes a row of each table.
        roots: The user's functions and objects that it is made of.
        tables: They have as many rows, but for any that is shared.
        form: If the rows are not simply the arguments, the layout of those that they fill.
    """

    is_batch = True

    def __init__(
        self,
        driver: NumericDriver,
        function: Callable[..., Any],
        roots: Sequence[Any],
        tables: Sequence[Table],
        form: Layout | None = None,
    ) -> None:
        if listeners:
            listener().refuse("a call of fit, predict or train_step", "call the model itself")
        super().__init__(driver, function, roots)
        self.tables, self._form = tables, form
        self.key = form, *[table.form for table in tables]
        for table in tables:
            if table.form is None:
                self.refusal = _MIXED_CONTAINERS
            elif table.given is not table.array and not table.is_exact():
                self.refusal = HUGE_NUMBER

    def types(self) -> Hashable:
        types = tuple(table.types() for table in self.tables)
        return None if None in types else types

    def arguments(self, sample: int) -> Arguments:
        rows = [table.row(sample) for table in self.tables]
        return (rows, {}) if self._form is None else self._form.filled(rows)


class Map(RowCall):
    """The function's result for every row.

    Attributes:
        latest: The entry, the runner and the result's layout that were last used.
    """

    latest: tuple[Entry, ManyRows, Layout] | None = None

    def run(self, count: int) -> Any:
        """The result, with an axis for the `count` rows in front of each block."""
        if not count:  # a row of zeros says what shape that has
            self.tables = [table.blank() for table in self.tables]
            return self.plain_result(0)[0].build(lambda block: np.empty((0, *block.dims)))
        self.rows = self._count = count
        self._left: Any = range(count)  # the rows that are still to do
        self._blocks: list[Any] = []
        self._layout: Layout | None = None
        self._tried: object = None
        return self.driver.run(self)

    def run_native(self, entry: Entry) -> Any:
        code = entry.code(tuple([table.is_shared for table in self.tables]), self._compile)
        if code is None or code is self._tried:
            return MISSED
        self._tried, (runner, layout), left = code, code, self._left
        self.latest = entry, runner, layout
        is_all = len(left) == self._count
        found = runner.run(
            [t.array if is_all or t.is_shared else t.array[left] for t in self.tables]
        )
        self.driver.policy.native_runs += len(left)
        missed: Any = np.flatnonzero(found.pop() == 0) if runner.has_paths else []
        if is_all and not len(missed):  # the usual case
            return found[0] if layout.dims is not None else layout.filled(found)
        if is_all:
            self._blocks, self._layout = found, layout
        else:
            self._store(layout, left, found)
        return self._finished(missed if is_all else np.asarray(left)[missed])

    def samples(self, entry: Entry) -> Iterable[int]:
        return map(int, self._left[: self.driver.policy.rows_in_python])

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        for earlier in self._left[: np.searchsorted(self._left, sample)]:
            super().rehearse(int(earlier), is_writing)
        return super().rehearse(sample, is_writing)

    def run_python(self) -> Any:
        # Python may change the surroundings, so what native code did for later rows cannot stand.
        last = max(self._left[0], *self._rehearsed, 0)
        earlier = self._left[: np.searchsorted(self._left, last)]
        later, self._tried = range(last, self._count), None
        self._left = np.r_[earlier, later] if len(earlier) else later
        # After a rehearsal the driver is soon asked again, as the function may have filled a cache.
        is_brief = self._rehearsed and not self.reason
        rows = self._left[: len(earlier) + (1 if is_brief else self.driver.policy.rows_in_python)]
        for index in map(int, rows):
            layout, scalars = self.plain_result(index)
            shapes = list(layout.blocks())
            parts = split(list(map(data_of, scalars)), shapes)
            self._store(layout, index, list(map(np.reshape, parts, shapes)))
        self._rehearsed.clear()
        return self._finished(self._left[len(rows) :])

    def _store(self, layout: Layout, rows: Any, blocks: Sequence[Any]) -> None:
        if self._layout is None:
            self._blocks = [np.empty((self._count, *dims)) for dims in layout.blocks()]
            self._layout = layout
        if list(self._layout.blocks()) != list(layout.blocks()):
            shapes = " and ".join(str(list(each.blocks())) for each in (self._layout, layout))
            raise ValueError(f"the rows give results of different shapes: {shapes}")
        for whole, block in zip(self._blocks, blocks):
            whole[rows] = block

    def _finished(self, left: Any) -> Any:
        """The result, unless rows are left."""
        self._left, self.rows = left, len(left)
        if self.rows or self._layout is None:
            return MISSED
        return self._layout.filled(self._blocks)

    def _compile(self, recording: Recording, layout: Layout) -> tuple[ManyRows, Layout]:
        lowered, given = Lowered(recording), [table.array.shape[1:] for table in self.tables]
        outputs, wanted = lowered.nodes(recording.outputs), list(layout.blocks())
        is_shared = [table.is_shared for table in self.tables]
        return ManyRows(lowered, outputs, given, wanted, is_shared=is_shared), layout
