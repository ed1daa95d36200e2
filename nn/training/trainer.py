"""Making updates: in native code where that gives what Python would, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd import Value
from autograd.arguments import float_array
from autograd.listening import listeners
from autograd.tables import Table
from nn.labels import check_labels, remember_labels
from nn.optimizers import Optimizer, compiled_rule
from nn.training import eager
from nn.training.cache import cache_for
from nn.training.samples import Loss, Model, require_callable, rows_of, samples

if TYPE_CHECKING:
    from autograd.compiler import Descent, Entry, Rows

# One native call does about this much work, some 20 ms, so that Ctrl-C and the bar keep up.
_WORK_PER_CALL = 1_000_000_000
_CACHE_BYTES = 32 << 20
_ROWS_TO_REACH_A_WEIGHT = 100


def _keep_gradient(weight: Any, grad: Any, state: dict[str, Any], step: Any) -> Any:
    state["gradient"] = grad
    return weight


class Trainer:
    """Makes the updates of `fit`, and is the step that `train_step` returns."""

    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer) -> None:
        require_callable(model, "model")
        require_callable(loss, "loss")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be an nn.Optimizer, got {optimizer!r:.60}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        self.cache, self._lock, _ = cache_for(model, loss, "train")
        self.cache.has_warned = False
        self._values: list[Value] | None = None
        self._move_gates, self._has_gradient, self._rows_without_one = True, False, 0
        self._latest: tuple[object, Entry, list[Any]] | None = None

    def watch_for_replacements(self) -> None:
        """From now on, a Parameter that is swapped for another is an error."""
        self._values = self.cache.values_in_reach((self.model, self.loss))

    def __call__(self, X: Any, y: Any) -> float:
        """Make one update, and return the batch's mean loss from before it."""
        with self._lock:
            are_arrays = type(X) is np.ndarray and type(y) is np.ndarray
            form = (X.shape, y.shape, X.dtype, y.dtype) if are_arrays else None
            # A small step is mostly overhead, so one like the last goes straight to native code.
            if form and self._latest and self._latest[0] == form and not listeners:
                _, entry, shapes = self._latest
                if entry.watches.hold():
                    tables, count = (float_array(X, "X"), float_array(y, "y")), len(X)
                    loss = self._natively(entry, shapes, tables, None, range(0, count, count))[0]
                    if loss is not None:
                        return loss / count
            columns, data = check_labels(self.model, X, y), samples(X, y)
            count = len(data[0].array)
            loss = self.train(data, None, range(0, count, count), form=form) / count
            remember_labels(self.model, columns)
            return loss

    def train(
        self,
        data: Sequence[Table],
        order: Any,
        rows: range,
        advance: Callable[[int], object] = lambda batches: None,
        form: object = None,
    ) -> float:
        """One update for each batch that starts in `rows`. Returns the sum of the rows' losses.

        Args:
            data: The inputs and the targets.
            order: A permutation of their rows, or None.
            rows: The first row, the end, and the batch size as its step.
            advance: It is told of the batches as they are done.
            form: What marks a later batch as like this one.
        """
        function, total = rows_of(self.cache, self.model, self.loss, data), 0.0
        tables, shapes = [table.array for table in data], [table.array.shape[1:] for table in data]
        while rows:
            with self._lock:
                entry = function.entry(rows.stop - rows.start)
                if entry is not None:
                    self._require_no_replacement(entry.reach.values)
                    self._latest = (form, entry, shapes) if form else None
                loss, done, failed = self._natively(entry, shapes, tables, order, rows)
                if loss is None and done:  # nothing changed, so repeat the batches before that one
                    good = range(rows.start, rows[done], rows.step)
                    loss, done, failed = self._natively(entry, shapes, tables, order, good)
                if loss is None:
                    loss, done = self._in_python(function, entry, failed, order, rows)
            total, rows = total + loss, range(rows.start + done * rows.step, rows.stop, rows.step)
            advance(done)
        return total

    def _require_no_replacement(self, values: list[Value]) -> None:
        if self._values is not None and values is not self._values:
            before, now = set(map(id, self._values)), set(map(id, values))
            trained = set(map(id, self.optimizer.parameters))
            if (before - now) & trained and now - before - trained:
                raise RuntimeError(
                    "a parameter of the model has been replaced since this step was made: assign "
                    "to its .data instead, or make a new optimiser and train_step"
                )
            self._values = values

    def _code(
        self, entry: Entry, shapes: Any, tables: Any, rule: Any, settings: dict[str, float]
    ) -> Descent | None:
        """With no rule, the code only finds the gradient."""
        optimizer, vector = self.optimizer, self.optimizer.vector

        def build(recording: Any, layouts: Any) -> Descent:
            from autograd.compiler import Descent

            state = optimizer.state if rule else {"gradient": np.zeros(len(vector.values))}
            return Descent(
                *(recording, shapes, vector.values, optimizer.rule if rule else _keep_gradient),
                *(state, list(settings), self._move_gates, tables[0].nbytes > _CACHE_BYTES),
            )

        key = vector, rule, self._move_gates, *settings, *map(id, optimizer.state.values())
        return entry.native(key, build)

    def _natively(
        self, entry: Entry | None, shapes: Any, tables: Any, order: Any, rows: range
    ) -> tuple[float | None, int, Descent | None]:
        """Train on the first batches. Returns their summed loss, their number, and the code.

        If one of them failed, the loss is None, nothing has changed, and the number is its place.
        """
        optimizer, rule = self.optimizer, compiled_rule(self.optimizer)
        settings = optimizer.settings() if rule else {}
        code = self._code(entry, shapes, tables, rule, settings) if entry else None
        if entry is None or code is None or not code.has_gradient:
            return None, 0, code
        self._has_gradient = True
        affordable = _WORK_PER_CALL // (code.work_per_row + 1)
        if not rule or rows.step > 8 * affordable + 64:
            code = self._code(entry, shapes, tables, None, {})
            assert code is not None
            loss = self._by_step(code, tables, order, _first_batch(rows), 4 * affordable + 64)
            return loss, int(loss is not None), code
        if len(rows) > 1:
            # A loss that can read the optimiser must see each step.
            reads_it = not entry.reach.seen.isdisjoint(
                map(id, (optimizer, *optimizer.state.values()))
            )
            batches = 1 if reads_it else max(1, affordable // max(rows.step, 8))
            rows = range(rows.start, min(rows.stop, rows.start + batches * rows.step), rows.step)
        code.failed = True
        try:
            loss = code.run(tables[0], tables[1], order, rows, optimizer.steps, settings.values())
        finally:
            if not code.failed:
                optimizer.steps += code.batches_done
                self.cache.hits += rows.stop - rows.start
        return loss, code.batches_done, code

    def _by_step(
        self, code: Descent, tables: Any, order: Any, batch: range, most_rows: int
    ) -> float | None:
        """Find one batch's gradient, in pieces if it is large, and let the optimiser apply it."""
        total, gradient = 0.0, np.zeros_like(code.state["gradient"])
        for start in batch[::most_rows]:
            size = min(most_rows, batch.stop - start)
            loss = code.run(tables[0], tables[1], order, range(start, start + size, size), 0, ())
            if loss is None:
                return None
            total += loss
            gradient += code.state["gradient"] * (size / len(batch))
        eager.update(self.optimizer, gradient)
        self.cache.hits += len(batch)
        return total

    def _in_python(
        self, function: Rows, entry: Entry | None, failed: Descent | None, order: Any, rows: range
    ) -> tuple[float, int]:
        """Record the paths that the first batch lacks or, if there are none, train on it."""
        batch = _first_batch(rows)
        indices = list(batch) if order is None else order[batch.start : batch.stop].tolist()
        for table in function.tables:
            table.require_finite(indices)
        first, patience = 0, 0
        if failed is not None and failed.has_gradient:
            tables = function.tables[0].array, function.tables[1].array
            first = failed.first_failure(*tables, order, batch) - batch.start
        elif failed is not None:  # no path so far reaches a weight
            patience = _ROWS_TO_REACH_A_WEIGHT
        if function.explore(entry, indices[first:], patience) and not function.has_results:
            return 0.0, 0

        losses = {index: function.in_python(index)[1][0] for index in indices}
        loss, gradient = eager.mean_gradient(losses, self.optimizer)
        self._has_gradient |= gradient is not None
        if not self._has_gradient:
            self._rows_without_one += len(batch)
            enough = min(len(function.tables[0].array), _ROWS_TO_REACH_A_WEIGHT)
            if loss and self._rows_without_one >= enough:
                raise ValueError(
                    "the loss depends on none of the optimiser's parameters: make the optimiser "
                    "from this model's parameters(), and do not compute the loss from .data"
                )
        self.cache.report()
        zeros = np.zeros(len(self.optimizer.parameters))
        eager.update(self.optimizer, zeros if gradient is None else gradient)
        if failed is not None and failed.has_gradient and entry and not entry.refusal:
            self._move_gates = False  # Python managed it, so a cut edge may have hidden a nan
        return loss, 1


def _first_batch(rows: range) -> range:
    return range(rows.start, min(rows.start + rows.step, rows.stop))
