"""Making updates: in native code where that gives what Python would, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Value
from autograd.compiler import Batches, Table, Training, values_in_reach
from autograd.core.hooks import listeners
from autograd.core.ieee import Number
from nn.core.compiled_rules import settings_reader, whole_rule
from nn.core.labels import check_labels, remember_labels
from nn.optimizers import Optimizer
from nn.training import eager, left_out
from nn.training.cache import driver_for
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
        self.driver, self._lock, _ = driver_for(model, loss, "train")
        self.driver.has_warned = False
        self._native = Training(
            self.driver, partial(whole_rule, optimizer), settings_reader(optimizer)
        )
        self._shortcut: Any = None
        self._values: list[Value] | None = None
        self.first_loss: float | None = None
        self._has_gradient, self._rows_without_gradient, self._has_warned = False, 0, False

    def __call__(self, X: Any, y: Any = None) -> float:
        """Make one update, and return the batch's mean loss from before it."""
        args = (X,) if y is None else (X, y)
        with self._lock:
            if self._shortcut is not None and not listeners:
                loss = self._shortcut.run(args)
                if type(loss) is float:
                    return loss
            columns, data = check_labels(self.model, X, y), samples(X, y, self.loss)
            count = len(data[0].array)
            try:
                loss = self.train(self.batches(data), count) / count
            except ValueError as error:
                explain_targets(error, data)
                raise
            self._shortcut = self._native.shortcut(self, args, len(data))
            remember_labels(self.model, columns)
            return loss

    def batches(self, data: Sequence[Table]) -> Batches:
        """What `train` needs for these tables."""
        function = partial(row_loss, self.model, self.loss, True)
        return Batches(self, self._native, function, (self.model, self.loss), data)

    def train(
        self,
        batches: Batches,
        batch_size: int,
        advance: Callable[[int], object] = lambda done: None,
    ) -> float:
        """One update for each batch of the rows. Returns the sum of their losses.

        `advance` is told of the batches as they are done.
        """
        total, rows = 0.0, range(0, len(batches.arrays[0]), batch_size)
        while rows:
            with self._lock:
                self._was_in_python = False
                loss, done = batches.run(rows)
                self._has_gradient |= not self._was_in_python
            if self.first_loss is None:
                self.first_loss = (self._native.first_loss if done > 1 else loss) / batch_size
            total, rows = total + loss, range(rows.start + done * batch_size, rows.stop, batch_size)
            advance(done)
        return total

    def watch_for_replacements(self) -> None:
        """From now on, a Parameter that is swapped for another is an error."""
        self._values = values_in_reach((self.model, self.loss))

    # What the compiler asks of a trainer.

    def train_in_python(self, losses: dict[int, Number], rows: int) -> float:
        """Make one update from the losses of these rows, out of so many. Returns their sum."""
        self._was_in_python = True
        loss, leaves, gradient = eager.mean_gradient(losses, self.optimizer)
        if gradient is None:
            self._rows_without_gradient += len(losses)
            enough = min(rows, self.driver.policy.rows_to_reach_a_weight)
            if loss and self._rows_without_gradient >= enough and not self._has_gradient:
                raise ValueError(
                    "the loss depends on none of the optimiser's parameters: make the optimiser"
                    " from this model's parameters(), and do not compute the loss from .data"
                )
            gradient = np.zeros(len(self.optimizer.parameters))
        elif not self._has_gradient:
            self._has_gradient = True
            self.check_untrained(leaves)
        self.apply(gradient)
        return loss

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
