"""`train_step` and `fit`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.arguments import float_array, whole_number
from nn.labels import check_labels, remember_labels
from nn.optimizers import Optimizer
from nn.training.data import Table, samples
from nn.training.eager import Loss, Model, Restorer
from nn.training.history import History
from nn.training.prediction import evaluate
from nn.training.progress import progress_bar
from nn.training.trainer import Trainer

# One native call does about this much work, some 20 ms, so that Ctrl-C and the bar keep up.
_WORK_PER_CALL = 1_000_000_000


class TrainStep:
    """What `train_step` returns: call it with a batch."""

    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer) -> None:
        from autograd.compiler.surroundings import Surroundings

        self._trainer = Trainer(model, loss, optimizer)
        self._last_shapes: tuple[tuple[int, ...], ...] = ()
        self._watched = set(map(id, optimizer.parameters))
        self._held = Surroundings([model, loss]).values
        self._unchanged: Callable[[], bool] = lambda: False

    def __call__(self, X: Any, y: Any) -> float:
        """Make one update, and return the batch's mean loss from before it."""
        if type(X) is np.ndarray and type(y) is np.ndarray:
            return self._update(X, y)
        columns = check_labels(self._trainer.model, X, y)
        loss = self._update(X, y)
        remember_labels(self._trainer.model, columns)
        return loss

    def _update(self, X: Any, y: Any) -> float:
        inputs, targets, compiled = float_array(X, "X"), float_array(y, "y"), self._trainer.compiled
        shapes = inputs.shape, targets.shape
        # A small step is mostly overhead, so a batch like the last goes straight to native code.
        if compiled and shapes == self._last_shapes and self._unchanged():
            count = len(inputs)
            loss = compiled.train(inputs, targets, None, range(0, count, count))[0]
            if loss is not None:
                return loss / count
        data = samples(X, y)
        self._prepare(data)
        count = len(inputs)
        loss = self._trainer.train(data, None, range(0, count, count)) / count
        # Only now, so that a first batch of the wrong shape is forgotten.
        self._last_shapes = shapes
        return loss

    def _prepare(self, data: Sequence[Table]) -> None:
        if not self._unchanged():
            self._check_parameters()
        for table, before in zip(data, self._last_shapes):
            if table.array.shape[1:] != before[1:]:
                raise ValueError(
                    f"this step takes rows of {table.name} in shape {before[1:]}, "
                    f"got {table.array.shape[1:]}"
                )
        if not self._last_shapes:
            self._trainer.compile(data)
            if self._trainer.compiled:
                self._watched.update(self._trainer.compiled.loss.captured_inputs)

    def _check_parameters(self) -> None:
        from autograd.compiler.guard import Guard
        from autograd.compiler.surroundings import Surroundings

        now = Surroundings([self._trainer.model, self._trainer.loss])
        before, after = (
            [id(v) for v in values if id(v) in self._watched] for values in (self._held, now.values)
        )
        compiled = self._trainer.compiled is not None
        if before != after if compiled else not set(before) <= set(after):
            raise RuntimeError(
                "a parameter of the model has been replaced since this step was made: assign to "
                "its .data instead, or make a new optimiser and train_step"
            )
        self._held = now.values
        if compiled:
            self._unchanged = Guard(now, parameters_only=True).unchanged


def train_step(model: Model, loss: Loss, optimizer: Optimizer) -> TrainStep:
    """A function `step(X, y)` that makes one update from a batch, and returns its mean loss.

    The mean is of `loss(model(row), target)` over the batch. The first call traces and compiles
    them; later calls read the weights and the optimiser's settings afresh, and never touch `.grad`.
    A model that cannot be compiled runs in Python, with one `EagerWarning` that says why.

    A step raises `ValueError` for bad data and `FloatingPointError` for a loss or update that is
    not finite. Either way, no weight has changed.
    """
    return TrainStep(model, loss, optimizer)


def fit(
    model: Model,
    X: Any,
    y: Any,
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int = 1,
    batch_size: int | None = 32,
    shuffle: bool = True,
    seed: int | None = 0,
    validation: tuple[Any, Any] | None = None,
    callback: Callable[[int, History], Any] | None = None,
    progress: bool = True,
) -> History:
    """Train `model` on the rows of `X` and `y`, in native code.

    Args:
        model: Any callable from one row to its output.
        X: The inputs: lists, an array of any real type or layout, or a pandas object.
        y: One target per row, likewise.
        loss: `loss(output, target)` for one row.
        optimizer: It holds the parameters to train.
        epochs: How many passes to make over the data.
        batch_size: The rows per update; the last batch may be shorter. None takes them all.
        shuffle: Whether each epoch takes the rows in a new order.
        seed: With the optimiser's step count, it fixes that order, so a run that is resumed from
            a checkpoint equals an unbroken one. None gives a different order every time.
        validation: `(X, y)` on which to measure the loss after each epoch.
        callback: `callback(epoch, history)` runs after each epoch, counting from 1. It may change
            the model or the optimiser's settings, and stops training by returning True.
        progress: Whether to show a progress bar.

    Raises:
        ValueError: The data is bad. No weight has changed.
        FloatingPointError: A loss or update was not finite. As after Ctrl-C, the model has its
            last good weights, and the exception's `history` has the finished epochs.
    """
    trainer, data = Trainer(model, loss, optimizer), samples(X, y)
    count = len(data[0].array)
    epochs = whole_number(epochs, "epochs", least=0)
    batch_size = count if batch_size is None else min(whole_number(batch_size, "batch_size"), count)
    seed = None if seed is None else whole_number(seed, "seed", least=0)
    held_out = None if validation is None else _validation(validation, data)
    columns = check_labels(model, X, y, validation or ())

    def run_epoch(advance: Callable[[int], Any]) -> tuple[float, list[float]]:
        order = None
        if shuffle:
            entropy = None if seed is None else [seed, optimizer.steps]
            order = np.random.default_rng(entropy).permutation(count).astype(np.int64, copy=False)
        total = 0.0
        for rows in _calls(trainer, count, batch_size):
            total += trainer.train(data, order, rows)
            advance(len(rows))
        if held_out is None:
            return total / count, []
        return total / count, [float(evaluate(model, loss, held_out, trainer.warn_once).mean())]

    history, batches = History(), epochs * -(-count // batch_size)
    with _reporting(history, optimizer), progress_bar(progress, batches) as bar:
        for epoch in range(1, epochs + 1):
            if epoch == 1 or (callback and trainer.compiled and not trainer.compiled.is_current()):
                trainer.compile(data)
            if epoch == 1:
                with _all_or_nothing(optimizer, data):
                    mean_loss, val_loss = run_epoch(bar.update)
                remember_labels(model, columns)
            else:
                mean_loss, val_loss = run_epoch(bar.update)
            history.loss.append(mean_loss)
            history.val_loss += val_loss
            if progress:
                bar.set_description_str(f"epoch {epoch}/{epochs}", refresh=False)
                validated = "".join(f", validation {x:.4g}" for x in val_loss)
                bar.set_postfix_str(f"loss {mean_loss:.4g}{validated}", refresh=False)
            stop = callback(epoch, history) if callback else None
            if stop is True or stop is np.True_:
                break
    return history


def _validation(validation: Any, data: Sequence[Table]) -> list[Table]:
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y)")
    held_out = list(samples(validation[0], validation[1], "validation "))
    for table, trained in zip(held_out, data):
        table.require_finite()
        if table.row_shape.size != trained.row_shape.size:
            raise ValueError(
                f"{table.name} has rows of shape {table.row_shape.dims}, but {trained.name} has "
                f"{trained.row_shape.dims}"
            )
    return held_out


def _calls(trainer: Trainer, count: int, batch_size: int) -> Iterator[range]:
    """An epoch as runs of batches."""
    rows = batch_size
    if trainer.compiled is not None:
        rows *= trainer.compiled.batches_per_call(batch_size, _WORK_PER_CALL)
    return (range(start, min(start + rows, count), batch_size) for start in range(0, count, rows))


@contextmanager
def _all_or_nothing(optimizer: Optimizer, data: Sequence[Table]) -> Iterator[None]:
    """The first epoch meets every row, so that is where bad data shows. Undo it if so."""
    before = Restorer(optimizer)
    try:
        try:
            yield
        except FloatingPointError:
            for table in data:
                table.require_finite()
            raise
    except Exception as error:
        if not isinstance(error, FloatingPointError):
            before.restore()
        raise


@contextmanager
def _reporting(history: History, optimizer: Optimizer) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, FloatingPointError) as error:
        error.history = history  # type: ignore[union-attr]
        if isinstance(error, KeyboardInterrupt):
            message = (
                f"fit was interrupted after {len(history.loss)} whole epoch(s); the model has its "
                f"weights from step {optimizer.steps}"
            )
            error.args = (message,)
            print(message, file=sys.stderr)
        raise
