"""Making updates: in native code where that gives what Python would, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Value
from autograd.compiler import ROWS_TO_REACH_A_WEIGHT, Losses, Table, Training
from autograd.maths.arguments import float_array
from nn.core.compiled_rules import compiled_settings, whole_rule
from nn.core.labels import check_labels, remember_labels
from nn.optimizers import Optimizer
from nn.training import eager, left_out
from nn.training.cache import cache_for
from nn.training.samples import Loss, Model, explain_targets, require_callable, row_loss, samples


class Trainer:
    """Makes the updates of `fit`, and is the step that `train_step` returns.

    Attributes:
        first_loss: The mean loss of the first batch that it trained on.
    """

    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer) -> None:
        require_callable(model, "model")
        require_callable(loss, "loss")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be an nn.Optimizer, got {optimizer!r:.60}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        self.cache, self._lock, _ = cache_for(model, loss, "train")
        self.cache.has_warned = False
        self._native = Training(self.cache, partial(whole_rule, optimizer))
        self._values: list[Value] | None = None
        self._form: object = None  # that of the last batch, if it was given as arrays
        self._tables = 0
        self.first_loss: float | None = None
        self._has_gradient, self._rows_without_one, self._has_warned = False, 0, False

    def __call__(self, X: Any, y: Any = None) -> float:
        """Make one update, and return the batch's mean loss from before it."""
        with self._lock:
            form, target = None, X if y is None else y
            if type(X) is type(target) is np.ndarray:
                form = X.shape, X.dtype, target.shape, target.dtype, y is None
                if form == self._form and (settings := compiled_settings(self.optimizer)):
                    tables = (float_array(X, "X"), float_array(target, "y"))[: self._tables]
                    if (loss := self._native.again(self.optimizer, settings, tables)) is not None:
                        return loss
            columns, data = check_labels(self.model, X, y), samples(X, y, self.loss)
            self._form, self._tables, count = None, len(data), len(data[0].array)
            try:
                loss = self.train(self.losses(data), count) / count
            except ValueError as error:
                explain_targets(error, data)
                raise
            self._form = form
            remember_labels(self.model, columns)
            return loss

    def losses(self, data: Sequence[Table]) -> Losses:
        """What `train` needs for these tables."""
        function = partial(row_loss, self.model, self.loss, True)
        return Losses(self.cache, function, (self.model, self.loss), data)

    def train(
        self, losses: Losses, batch_size: int, advance: Callable[[int], object] = lambda done: None
    ) -> float:
        """One update for each batch of the rows. Returns the sum of their losses.

        `advance` is told of the batches as they are done.
        """
        total, rows = 0.0, range(0, len(losses.arrays[0]), batch_size)
        while rows:
            with self._lock:
                loss, done = self._native.run(self, compiled_settings(self.optimizer), losses, rows)
                if done:
                    self._has_gradient = True
                else:
                    loss, done = self._in_python(losses, rows), 1
            if self.first_loss is None:
                self.first_loss = (self._native.first_loss if done > 1 else loss) / batch_size
            total, rows = total + loss, range(rows.start + done * batch_size, rows.stop, batch_size)
            advance(done)
        return total

    def _in_python(self, losses: Losses, rows: range) -> float:
        with self._native.in_python(losses, rows) as batch:
            loss, leaves, gradient = eager.mean_gradient(batch, self.optimizer)
            if gradient is None:
                self._rows_without_one += len(batch)
                enough = min(rows.stop, ROWS_TO_REACH_A_WEIGHT)
                if loss and self._rows_without_one >= enough and not self._has_gradient:
                    raise ValueError(
                        "the loss depends on none of the optimiser's parameters: make the optimiser"
                        " from this model's parameters(), and do not compute the loss from .data"
                    )
                gradient = np.zeros(len(self.optimizer.parameters))
            elif not self._has_gradient:
                self._has_gradient = True
                self.check_untrained(leaves)
            self.cache.report()
            self.apply(gradient)
        return loss

    def watch_for_replacements(self) -> None:
        """From now on, a Parameter that is swapped for another is an error."""
        self._values = self.cache.values_in_reach((self.model, self.loss))

    # What the compiler asks of a trainer.

    def apply(self, gradient: NDArray[np.float64]) -> None:
        """Make one update in Python."""
        eager.update(self.optimizer, gradient)

    def check_reach(self, values: list[Value]) -> None:
        """These are all the Values that the loss could read now."""
        if self._values is not None and values is not self._values:
            left_out.require_no_replacement(self._values, values, self.optimizer)
            self._values = values

    def check_untrained(self, leaves: Sequence[Value]) -> None:
        """A gradient reaches these, and some may not be the optimiser's."""
        if not self._has_warned:
            self._has_warned = left_out.warn_of_forgotten(self.model, leaves, self.optimizer)
