"""Training, as the cache sees it: which code to run on a batch, and when Python must take it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from autograd.compiler.calls.cache import Cache, Entry, Result
from autograd.compiler.calls.descent import Descent, Order, one_batch
from autograd.compiler.calls.rows import Rows
from autograd.compiler.calls.tables import Table
from autograd.compiler.codegen.update import Array, Rule
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recording import Recording, has_gradient
from autograd.core.hooks import listeners
from autograd.core.ieee import Number
from autograd.engine import Value
from autograd.maths.streams import Stream, one_row, rewind
from autograd.parameter import ValueVector

# One native call does about this much work, some 20 ms, so that Ctrl-C and the bar keep up.
_WORK_PER_CALL = 1_000_000_000
_CACHE_BYTES = 4 << 20
ROWS_TO_REACH_A_WEIGHT = 100
# Each new path means compiling them all again, which takes as long as this many rows in Python for
# each. Past an allowance, Python first does that many, and the old code does what it can.
_ROWS_PER_PATH, _ALLOWANCE = 32, 512

Settings = Mapping[str, float]


class Optimizer(Protocol):
    """What is needed of `nn`'s optimisers."""

    state: dict[str, Array]
    steps: int

    @property
    def vector(self) -> ValueVector: ...


class Trainer(Protocol):
    """What is needed of whoever asks for the training."""

    @property
    def optimizer(self) -> Optimizer: ...

    def apply(self, gradient: Array) -> None:
        """Make one update in Python."""

    def check_reach(self, values: list[Value]) -> None:
        """These are all the Values that the loss could read now."""

    def check_untrained(self, leaves: Sequence[Value]) -> None:
        """A gradient reaches these, and some are not the optimiser's."""


class Losses(Rows):
    """The loss of each row.

    Attributes:
        order: A permutation in which training takes the rows, or None.
    """

    def __init__(
        self,
        cache: Cache,
        loss: Callable[..., Number],
        roots: Sequence[Any],
        tables: Sequence[Table],
    ) -> None:
        starts: dict[Stream, float] = {}  # where each stream began in the last run

        def drawing(*rows: Any) -> Number:
            with one_row() as began:
                result = loss(*rows)
            starts.update(began)
            return result

        super().__init__(cache, drawing, roots, tables)
        self.order: Order = None
        self.arrays = [table.array for table in tables]
        self._starts = starts
        self._before: dict[Stream, float] = {}  # and where it was before exploring

    def indices(self, batch: range) -> Sequence[int]:
        """The rows at these places in the order."""
        return batch if self.order is None else self.order[batch.start : batch.stop].tolist()

    def _run(self, entry: Entry | None, index: int) -> Result:
        self._starts.clear()
        result = super()._run(entry, index)
        self._before = self._starts | self._before
        if entry is not None and entry.paths:
            draws = {stream: int(stream.position - x) for stream, x in self._starts.items()}
            if entry.draws not in (None, draws):
                what = "a Dropout that some rows use more than others"
                entry.refuse(Refusal(what, "call it outside the branch or the loop"))
                self.cache.reason = entry.refusal
            entry.draws = draws
        return result

    def explore_from(self, entry: Entry | None, batch: range, first: int, patience: int) -> bool:
        """`explore`, from this far into a batch. Runs that do not count draw nothing."""
        draws = (entry and entry.draws) or {}
        self._before = {stream: stream.position for stream in draws}
        _draw(draws, first)
        try:
            is_new = self.explore(entry, self.indices(batch[first:]), patience)
            after = {stream: stream.position for stream in self._before}
        finally:
            rewind(self._before)
        if self.results:  # the rows before them must draw first
            self.results |= {i: self._run(None, i) for i in self.indices(batch[:first])}
            rewind(after)
        return is_new


class Training:
    """Runs batches in native code, for one trainer.

    Args:
        cache: The loss's cache.
        rule: The optimiser's rule, for the calls that bring settings.

    Attributes:
        first_loss: If the last run did several batches, the sum of the losses in the first.
    """

    def __init__(self, cache: Cache, rule: Rule) -> None:
        self._cache, self._rule = cache, rule
        self._move_gates, self._has_failed = True, False
        self.first_loss = 0.0
        self._latest: tuple[Entry, tuple[object, ...], Descent] | None = None

    def run(
        self, trainer: Trainer, settings: Settings | None, losses: Losses, rows: range
    ) -> tuple[float, int]:
        """Train on the first few batches. Returns the sum of their rows' losses, and their number.

        That is 0 if the first must be done in Python.

        Args:
            trainer: Who asks.
            settings: The optimiser's, or None to find each gradient and have the trainer apply it.
            losses: The function and its data.
            rows: The first row, the end, and the batch size as its step.
        """
        batch = _first_batch(rows)
        while True:
            entry, first, patience = losses.entry(rows.stop - rows.start), 0, 0
            self._has_failed = False
            code = entry and self._code(trainer, settings, losses, entry)
            if code is None:
                self._latest = None  # it may be for rows of another form
            if entry and code and code.has_gradient:
                affordable = _WORK_PER_CALL // code.work_per_row
                if settings and len(batch) > 8 * affordable + 64:  # too long for one call
                    return self.run(trainer, None, losses, rows)
                if settings:
                    loss, done = self._batches(trainer, settings, losses, entry, code, rows)
                else:
                    loss, done = self._in_pieces(trainer, losses, entry, code, batch, affordable)
                if done:
                    return loss, done
                first = code.first_failure(losses.arrays, losses.order, batch)
                self._has_failed = entry.has_code
            elif code:  # no path so far reaches a weight
                patience = ROWS_TO_REACH_A_WEIGHT
            for table in losses.tables:
                table.require_finite(losses.indices(batch))
            if not losses.explore_from(entry, batch, first, patience):
                self._has_failed &= entry is not None and not entry.refusal
                if entry is not None:
                    entry.credit += len(batch)
                return 0.0, 0

    def again(
        self, optimizer: Optimizer, settings: Settings, tables: Sequence[Array]
    ) -> float | None:
        """The mean loss of one batch like the last, if nothing stands in the way of training on it.

        A small step is mostly overhead, and this has the least.
        """
        if self._latest is None or listeners:
            return None
        entry, key, code = self._latest
        is_usable = code.has_gradient and not entry.refusal and key == _key(optimizer, settings)
        if not (is_usable and entry.watches.hold()):
            return None
        count = len(tables[0])
        loss = self._descend(optimizer, settings, entry, code, tables, None, range(0, count, count))
        return loss and loss / count

    @contextmanager
    def in_python(self, losses: Losses, rows: range) -> Iterator[dict[int, Number]]:
        """A block that trains on the batch that `run` left. It gives each row's loss."""
        yield {index: losses.in_python(index)[1][0] for index in losses.indices(_first_batch(rows))}
        if self._has_failed:  # Python managed it, so a cut edge may have hidden a nan
            self._move_gates, self._latest = False, None

    def _code(
        self, trainer: Trainer, settings: Settings | None, losses: Losses, entry: Entry
    ) -> Descent | None:
        optimizer = trainer.optimizer
        trainer.check_reach(entry.reach.values)
        parameters, key = optimizer.vector.values, _key(optimizer, settings or {})
        if len(entry.paths) > 1 and not entry.has_code:
            cost = _ROWS_PER_PATH * len(entry.paths)
            if cost > entry.credit + _ALLOWANCE:
                latest = self._latest
                return latest[2] if latest and latest[:2] == (entry, key) else None
            entry.credit -= cost

        def build(recording: Recording, layouts: object) -> Descent:
            if not {*map(id, parameters)}.issuperset(map(id, recording.captured.values())):
                trainer.check_untrained(_leaves(recording))
            rule, state = self._rule, optimizer.state
            if settings is None:
                rule, state = _keep_gradient, {"gradient": np.zeros(len(parameters))}
            shapes = [array.shape[1:] for array in losses.arrays]
            return Descent(
                *(recording, shapes, entry.draws or {}, parameters, rule, state),
                *(list(settings or ()), self._move_gates, losses.arrays[0].nbytes > _CACHE_BYTES),
            )

        code = entry.native((key, self._move_gates), build)
        self._latest = None if code is None else (entry, key, code)
        return code

    def _batches(
        self,
        trainer: Trainer,
        settings: Settings,
        losses: Losses,
        entry: Entry,
        code: Descent,
        rows: range,
    ) -> tuple[float, int]:
        """As many batches as one call can afford or, if one fails, those before it."""
        optimizer = trainer.optimizer
        count = max(1, _WORK_PER_CALL // code.work_per_row // max(rows.step, 8))
        if not entry.reach.seen.isdisjoint(map(id, (optimizer, *optimizer.state.values()))):
            count = 1  # a loss that can read the optimiser must see each step
        while count:
            some = range(rows.start, min(rows.stop, rows.start + count * rows.step), rows.step)
            loss = self._descend(
                optimizer, settings, entry, code, losses.arrays, losses.order, some
            )
            if loss is not None:
                self.first_loss = code.first_loss
                return loss, len(some)
            count = code.batches_done
        return 0.0, 0

    def _descend(
        self,
        optimizer: Optimizer,
        settings: Settings,
        entry: Entry,
        code: Descent,
        tables: Sequence[Array],
        order: Order,
        rows: range,
    ) -> float | None:
        code.failed = True
        try:
            return code.run(tables, order, rows, optimizer.steps, settings.values())
        finally:  # even at Ctrl-C
            if not code.failed:
                optimizer.steps += code.batches_done
                self._cache.hits += rows.stop - rows.start
                if entry.draws:
                    _draw(entry.draws, rows.stop - rows.start)

    def _in_pieces(
        self,
        trainer: Trainer,
        losses: Losses,
        entry: Entry,
        code: Descent,
        batch: range,
        affordable: int,
    ) -> tuple[float, int]:
        """Find one batch's gradient, in several calls if it is large, and have it applied."""
        total, size, mean = 0.0, 4 * affordable + 64, code.state["gradient"]
        gradient = mean if len(batch) <= size else np.zeros(len(mean))
        for skipped in range(0, len(batch), size):
            piece = batch[skipped : skipped + size]
            loss = code.run(losses.arrays, losses.order, one_batch(piece), skipped=skipped)
            if loss is None:
                return 0.0, 0
            total += loss
            if gradient is not mean:
                gradient += mean * (len(piece) / len(batch))
        _draw(entry.draws or {}, len(batch))
        trainer.apply(gradient)
        self._cache.hits += len(batch)
        return total, 1


def _first_batch(rows: range) -> range:
    """The rows of the first of the batches that start at `rows`."""
    return range(rows.start, min(rows.start + rows.step, rows.stop))


def _key(optimizer: Optimizer, settings: Settings) -> tuple[object, ...]:
    """What code depends on, apart from the loss. The code keeps the ids from being reused."""
    return optimizer.vector, type(optimizer), *settings, *map(id, optimizer.state.values())


def _draw(draws: Mapping[Stream, int], rows: int) -> None:
    for stream, count in draws.items():
        stream.position += rows * count


def _keep_gradient(
    weight: Number, grad: Number, norm: Number, state: dict[str, Number], step: Number
) -> Number:
    state["gradient"] = grad
    return weight


def _leaves(recording: Recording) -> list[Value]:
    """The Values from outside that a gradient can reach."""
    reached = set(recording.outputs)
    for slot, (op, args) in reversed(list(enumerate(recording))):
        if slot in reached and has_gradient(op):
            reached.update(args)
    return [value for slot, value in recording.captured.items() if slot in reached]
