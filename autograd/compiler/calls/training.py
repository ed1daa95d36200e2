"""Training, as the driver sees it: which code to run on a batch, and what Python must take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import MISSED, Result
from autograd.compiler.calls.descent import Descent, Order, one_batch
from autograd.compiler.calls.numeric import NumericDriver
from autograd.compiler.calls.rows import RowCall
from autograd.compiler.calls.shortcut import Shortcut
from autograd.compiler.calls.tables import Table
from autograd.compiler.codegen.update import Array, Rule
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.recording import Recording, has_gradient
from autograd.core.ieee import Number
from autograd.engine import Value
from autograd.maths.arguments import FLOAT64
from autograd.maths.streams import Stream, one_row, rewind
from autograd.parameter import ValueVector

Settings = Mapping[str, float]
Draws = Mapping[Stream, int]  # how many numbers a row draws from each stream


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

    def train_in_python(self, losses: dict[int, Number], rows: int) -> float:
        """Make one update from the losses of these rows, out of so many. Returns their sum."""

    def apply(self, gradient: Array) -> None:
        """Make one update in Python."""

    def check_reach(self, values: list[Value]) -> None:
        """These are all the Values that the loss could read now."""

    def check_untrained(self, leaves: Sequence[Value]) -> None:
        """A gradient reaches these, and some are not the optimiser's."""


class Training:
    """What one trainer's native code keeps from one call to the next.

    Args:
        driver: The loss's.
        rule: The optimiser's rule.
        get_settings: Gives the optimiser's settings; or None, if the trainer must make each update.

    Attributes:
        first_loss: If the last run did several batches, the sum of the losses in the first.
    """

    def __init__(
        self, driver: NumericDriver, rule: Rule, get_settings: Callable[[], Settings | None]
    ) -> None:
        self.driver, self.rule, self.get_settings = driver, rule, get_settings
        self.move_gates, self.first_loss = True, 0.0
        self.latest: tuple[Entry, tuple[object, ...], Descent] | None = None

    def shortcut(self, trainer: Trainer, args: Sequence[Any], tables: int) -> Shortcut | None:
        """For a batch like the last, which came as these arguments and made so many tables."""
        are_arrays = all(type(arg) is np.ndarray for arg in args) and Shortcut.fits(args)
        if not (are_arrays and self.latest and self.latest[2].has_gradient):
            return None
        (entry, key, code), optimizer, count = self.latest, trainer.optimizer, len(args[0])
        draws, rows, get_settings = _draws(entry), range(0, count, count), self.get_settings

        repeats = tables // len(args)  # with no targets, the rows may be their own

        def step(blocks: list[Any]) -> Any:
            settings = get_settings()
            if not settings or key != _key(optimizer, settings):
                return MISSED
            del blocks[0]  # there are no loose numbers
            for i, array in enumerate(blocks):
                if array.dtype is not FLOAT64 or not array.flags.carray:
                    blocks[i] = array.astype(FLOAT64, "C")
            loss = _descend(optimizer, settings, code, draws, blocks * repeats, None, rows)
            return MISSED if loss is None else loss / count

        return Shortcut(args, entry, self.driver.policy, step, count)


class Batches(RowCall):
    """Training on the rows of some tables, with an update after each batch.

    Attributes:
        order: A permutation in which training takes the rows, or None.
    """

    mixed_forms = Refusal(
        "a Dropout that some rows use more than others", "call it outside the branch or the loop"
    )

    def __init__(
        self,
        trainer: Trainer,
        training: Training,
        loss: Callable[..., Number],
        roots: Sequence[Any],
        tables: Sequence[Table],
    ) -> None:
        starts: dict[Stream, float] = {}
        failures: list[tuple[Exception, dict[Stream, float]]] = []

        def drawing(*rows: Any) -> Number:
            with one_row() as began:
                try:
                    result = loss(*rows)
                except Exception as error:
                    failures.append((error, {x: x.position for x in (*self._draws, *began)}))
                    raise
            starts.update(began)
            return result

        super().__init__(training.driver, drawing, roots, tables)
        self._trainer, self._training = trainer, training
        self._starts = starts  # where each stream began in the last run
        self._failures = failures  # each error of a run, and where the streams then stood
        self.order: Order = None
        self.arrays = [table.array for table in tables]

    def run(self, rows: range) -> tuple[float, int]:
        """Train on the first few batches. Returns the sum of their rows' losses, and their number.

        `rows` has the first row, the end, and the batch size as its step.
        """
        self._rows, self._batch, self.rows = rows, _first_batch(rows), rows.stop - rows.start
        self._first_missed, self._has_failed, self.reason = 0, False, None
        self._draws: Draws = {}
        self._rehearsed, self._drawn = {}, dict[int, Draws]()
        try:
            return self.driver.run(self)
        except Exception as error:
            # The draws of a run that failed were taken back, in case it would be tried again. It
            # will not be, so they count, as they would in a plain loop.
            rewind(next((places for raised, places in self._failures if raised is error), {}))
            raise
        finally:
            self._failures.clear()

    # A sample is a place in the first batch.

    def _indices(self) -> Sequence[int]:
        batch = self._batch
        return batch if self.order is None else self.order[batch.start : batch.stop].tolist()

    def arguments(self, sample: int) -> Any:
        place = self._batch[sample]
        return super().arguments(place if self.order is None else int(self.order[place]))

    def samples(self, entry: Entry) -> Iterable[int]:
        self._require_finite()
        return range(self._first_missed, len(self._batch))

    def trace(self, recorder: Recorder, entry: Entry, sample: int) -> Result:
        self._draws = _draws(entry)
        with self._drawing_for(sample) as drawn:
            scalars = super().trace(recorder, entry, sample)[1]
        return drawn, scalars

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        for place in range(0 if is_writing else min(self._first_missed, sample), sample + 1):
            if place not in self._rehearsed:
                with self._drawing_for(place) as self._drawn[place]:
                    super().rehearse(place, is_writing)
        return self._rehearsed[sample][1]

    @contextmanager
    def _drawing_for(self, sample: int) -> Iterator[dict[Stream, int]]:
        """A block that draws what this sample would in its turn, and then takes the draws back.

        What it gives is filled in with how many there were.
        """
        before, drawn = {stream: stream.position for stream in self._draws}, dict[Stream, int]()
        self._starts.clear()
        _draw(self._draws, sample)
        try:
            yield drawn
            drawn.update({stream: int(stream.position - x) for stream, x in self._starts.items()})
        finally:
            rewind(self._starts | before)

    def _require_finite(self) -> None:
        for table in self.tables:
            table.require_finite(self._indices())

    def run_python(self) -> tuple[float, int]:
        self._require_finite()
        losses = {}
        for sample, index in enumerate(self._indices()):
            _draw(self._drawn.pop(sample, {}), 1)
            losses[index] = self.plain_result(sample)[1][0]
        self.driver.warn(self.reason)  # as an error, it must come before the update
        loss = self._trainer.train_in_python(losses, self._rows.stop)
        if self._has_failed and not self.reason:  # so a cut edge may have hidden a nan
            self._training.move_gates = False
        self._training.latest = None if self._has_failed or self.reason else self._training.latest
        return loss, 1

    def run_native(self, entry: Entry) -> Any:
        settings, batch = self._training.get_settings(), self._batch
        code = self._code(settings, entry)
        if code and settings and len(batch) > 8 * self._affordable_rows(code) + 64:
            code = self._code(settings := None, entry)  # one batch is too long for one call
        self._first_missed, self._has_failed = 0, False
        self.seeks_gradient = code is not None and not code.has_gradient
        if code is None or self.seeks_gradient:
            return MISSED
        result = self._batches(settings, entry, code) if settings else self._in_pieces(entry, code)
        if result is MISSED:
            self._first_missed = code.first_failure(self.arrays, self.order, batch)
            self._has_failed = entry.has_code
        return result

    def _affordable_rows(self, code: Descent) -> int:
        """How many rows one native call may take."""
        return self.driver.policy.work_per_call // code.work_per_row

    def _code(self, settings: Settings | None, entry: Entry) -> Descent | None:
        trainer, training, optimizer = self._trainer, self._training, self._trainer.optimizer
        trainer.check_reach(entry.reach.values)
        parameters, key = optimizer.vector.values, _key(optimizer, settings or {})
        needs_compiling = len(entry.paths) > 1 and not entry.has_code
        if needs_compiling and not self.driver.policy.may_compile_training(len(entry.paths)):
            if training.latest and training.latest[:2] == (entry, key):
                return training.latest[2]  # the old code does what it can meanwhile
            training.latest = None
            return None

        def build(recording: Recording, draws: Draws) -> Descent:
            if not {*map(id, parameters)}.issuperset(map(id, recording.captured.values())):
                trainer.check_untrained(_leaves(recording))
            rule, state = training.rule, optimizer.state
            if settings is None:
                rule, state = _keep_gradient, {"gradient": np.zeros(len(parameters))}
            shapes = [array.shape[1:] for array in self.arrays]
            is_large = self.arrays[0].nbytes > self.driver.policy.bytes_to_prefetch
            return Descent(
                *(recording, shapes, draws, parameters, rule, state),
                *(list(settings or ()), training.move_gates, is_large),
            )

        code = entry.code((key, training.move_gates), build)
        training.latest = None if code is None else (entry, key, code)
        return code

    def _batches(self, settings: Settings, entry: Entry, code: Descent) -> Any:
        """As many batches as one call can afford or, if one fails, those before it."""
        optimizer, rows = self._trainer.optimizer, self._rows
        count = max(1, self._affordable_rows(code) // max(rows.step, 8))
        if not entry.reach.outside.isdisjoint(map(id, (optimizer, *optimizer.state.values()))):
            count = 1  # a loss that can read the optimiser must see each step
        while count:
            some = range(rows.start, min(rows.stop, rows.start + count * rows.step), rows.step)
            loss = _descend(optimizer, settings, code, _draws(entry), self.arrays, self.order, some)
            if loss is not None:
                self._training.first_loss = code.first_loss
                self.driver.policy.native_runs += some.stop - some.start
                return loss, len(some)
            count = code.batches_done
        return MISSED

    def _in_pieces(self, entry: Entry, code: Descent) -> Any:
        """Find one batch's gradient, in several calls if it is large, and have it applied."""
        batch, size = self._batch, 4 * self._affordable_rows(code) + 64
        total, mean = 0.0, code.state["gradient"]
        gradient = mean if len(batch) <= size else np.zeros(len(mean))
        for skipped in range(0, len(batch), size):
            piece = batch[skipped : skipped + size]
            loss = code.run(self.arrays, self.order, one_batch(piece), skipped=skipped)
            if loss is None:
                return MISSED
            total += loss
            if gradient is not mean:
                gradient += mean * (len(piece) / len(batch))
        _draw(_draws(entry), len(batch))
        self._trainer.apply(gradient)
        self.driver.policy.native_runs += len(batch)
        return total, 1


def _descend(
    optimizer: Optimizer,
    settings: Settings,
    code: Descent,
    draws: Draws,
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
            if draws:
                _draw(draws, rows.stop - rows.start)


def _draws(entry: Entry) -> Draws:
    """They are the form of a path's result here, so all paths have the same."""
    return next((draws for _, draws in entry.paths.values()), {})


def _first_batch(rows: range) -> range:
    """The rows of the first of the batches that start at `rows`."""
    return range(rows.start, min(rows.start + rows.step, rows.stop))


def _key(optimizer: Optimizer, settings: Settings) -> tuple[object, ...]:
    """What code depends on, apart from the loss. The code keeps the ids from being reused."""
    return optimizer.vector, type(optimizer), *settings, *map(id, optimizer.state.values())


def _draw(draws: Draws, rows: int) -> None:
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
