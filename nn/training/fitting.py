"""`train_step` and `fit`."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.compiler import Map, Table
from autograd.maths.arguments import whole_number
from nn.core.labels import check_labels, remember_labels
from nn.optimizers import Optimizer
from nn.training.cache import driver_for
from nn.training.eager import Snapshot
from nn.training.history import History
from nn.training.progress import progress_bar
from nn.training.samples import Loss, Model, explain_targets, row_loss, samples
from nn.training.trainer import Trainer


def train_step(model: Model, loss: Loss, optimizer: Optimizer) -> Callable[..., float]:
    """A function `step(X, y)` that makes one update from a batch, and returns its mean loss.

    The mean is of `loss(model(row), target)` over the batch. Each call runs native code that gives
    what the Python would give now, and never touches `.grad`. A model that cannot be compiled runs
    in Python, with one `EagerWarning` that says why. Dropout is on, and `y` may be left out, as in
    `fit`.

    A step raises `ValueError` for bad data and `FloatingPointError` for a loss or update that is
    not finite. Either way, no weight has changed.
    """
    trainer = Trainer(model, loss, optimizer)
    trainer.watch_for_replacements()
    return trainer


def fit(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    loss: Loss,
    optimizer: Optimizer,
    epochs: int = 1,
    batch_size: int | None = 32,
    shuffle: bool = True,
    seed: int | None = 0,
    validation: Any = None,
    keep_best: bool = False,
    callback: Callable[[int, History], Any] | None = None,
    progress: bool = True,
) -> History:
    """Train `model` on the rows of `X` and `y`, in native code and with Dropout on.

    Args:
        model: Any callable from one row to its output.
        X: The inputs: lists, an array of any real type or layout, or a pandas object.
        y: One target per row, likewise. Without it the loss is called as `loss(output)` or, if it
            needs a target, as `loss(output, row)`.
        loss: `loss(output, target)` for one row.
        optimizer: It holds the parameters to train.
        epochs: How many passes to make over the data.
        batch_size: The rows per update; the last batch may be shorter. None takes them all.
        shuffle: Whether each epoch takes the rows in a new order.
        seed: With the optimiser's step count, it fixes that order, so a run that is resumed from
            a checkpoint equals an unbroken one. None gives a different order every time.
        validation: `(X, y)` on which to measure the loss after each epoch, with Dropout off.
            Without `y`, it is `X` alone.
        keep_best: Whether to end with the weights, and the optimiser's state, of the epoch with
            the least validation loss.
        callback: `callback(epoch, history)` runs after each epoch, counting from 1. It may change
            the model or the optimiser's settings, and stops training by returning True.
        progress: Whether to show a progress bar.

    Raises:
        ValueError: The data is bad. No weight has changed.
        FloatingPointError: A loss or update was not finite. As after Ctrl-C, the model has its
            last good weights, and the exception's `history` has the finished epochs.
    """
    trainer, history = Trainer(model, loss, optimizer), History()
    epochs = whole_number(epochs, "epochs", least=0)
    batch_size = sys.maxsize if batch_size is None else whole_number(batch_size, "batch_size")
    seed = None if seed is None else whole_number(seed, "seed", least=0)
    validation = () if validation is None else _as_pair(validation, y)
    if keep_best and not validation:
        raise ValueError("keep_best picks the epoch by its validation loss: pass validation=(X, y)")
    data, held_out = _tables(X, y, validation, loss)
    columns, work = check_labels(model, X, y, validation), trainer.batches(data)
    start, best, least = Snapshot(optimizer), None, math.inf

    def run_epoch(advance: Callable[[int], object]) -> tuple[float, list[float]]:
        count = len(data[0].array)
        if shuffle and batch_size < count:
            generator = np.random.default_rng(None if seed is None else [seed, optimizer.steps])
            work.order = generator.permutation(count).astype(np.int64, copy=False)
        total = trainer.train(work, min(batch_size, count), advance)
        return total / count, [float(_scores(trainer, held_out).mean())] if held_out else []

    batches = epochs * -(-len(data[0].array) // batch_size)
    with _reporting(history, optimizer), progress_bar(progress, batches) as bar:
        try:
            for epoch in range(1, epochs + 1):
                if epoch > 1 and callback:  # it may have refilled the tables
                    data, held_out = _tables(X, y, validation, loss)
                    work = trainer.batches(data)
                with _all_or_nothing(start, data) if epoch == 1 else nullcontext():
                    mean_loss, val_loss = run_epoch(bar.update)
                if epoch == 1:
                    remember_labels(model, columns)
                history.loss.append(mean_loss)
                history.val_loss += val_loss
                if keep_best and val_loss[0] < least:
                    best, least = Snapshot(optimizer), val_loss[0]
                if progress:
                    bar.set_description_str(f"epoch {epoch}/{epochs}", refresh=False)
                    validated = "".join(f", validation {x:.4g}" for x in val_loss)
                    bar.set_postfix_str(f"loss {mean_loss:.4g}{validated}", refresh=False)
                stop = callback(epoch, history) if callback else None
                if stop is True or stop is np.True_:
                    break
        finally:
            if best:
                best.restore()
    if history.loss and max(history.loss) > max(10.0, 3 * abs(trainer.first_loss or 0.0)):
        _warn_if_diverged(trainer, data, start, max(history.loss))
    return history


def _scores(trainer: Trainer, data: Sequence[Table]) -> NDArray[np.float64]:
    """Each row's loss, with Dropout off."""
    model, loss = trainer.model, trainer.loss
    driver = driver_for(model, loss, "validate")[0]
    driver.has_warned = trainer.driver.has_warned  # one warning serves for both
    rows = Map(driver, partial(row_loss, model, loss, False), (model, loss), data)
    losses: NDArray[np.float64] = rows.run(len(data[0].array))
    trainer.driver.has_warned = driver.has_warned
    return losses


def _warn_if_diverged(
    trainer: Trainer, data: Sequence[Table], start: Snapshot, peak: float
) -> None:
    """The first batch may only have been an easy one, so score all rows with the first weights.

    A loss that soared and came down again counts: that kills ReLUs, and leaves a constant model.
    """
    now, before = start.vector.read(), abs(trainer.first_loss or 0.0)
    if not trainer.driver.has_effects:  # Otherwise the model must not be called an extra time.
        with np.errstate(all="ignore"):
            peak = float(np.fmax(peak, _scores(trainer, data).mean()))
            try:
                start.vector.write(start.weights)
                before = abs(_scores(trainer, data)).mean()
            finally:
                start.vector.write(now)
    if peak > 100 * before:
        warnings.warn(
            f"training has diverged: the loss rose from {before:.3g} to {peak:.3g}. Start again "
            "with a smaller lr, or scale the inputs and targets to about 1",
            RuntimeWarning,
            stacklevel=3,
        )


def _as_pair(validation: Any, y: Any) -> tuple[Any, Any]:
    if y is None and not isinstance(validation, tuple):
        return validation, None
    if y is None and len(validation) == 1:
        return validation[0], None
    if not isinstance(validation, (tuple, list)) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y)")
    if validation[1] is None and y is not None:
        raise TypeError("validation needs a y, since training has one")
    return validation[0], validation[1]


def _tables(
    X: Any, y: Any, validation: Sequence[Any], loss: Loss
) -> tuple[list[Table], list[Table]]:
    """The training data, and the validation data if there is any."""
    data = samples(X, y, loss)
    held_out = samples(validation[0], validation[1], loss, "validation ") if validation else []
    for table, trained in zip(held_out, data):
        table.require_finite()
        if table.array[0].size != trained.array[0].size:
            raise ValueError(
                f"{table.name} has rows of shape {table.array.shape[1:]}, but {trained.name} has "
                f"{trained.array.shape[1:]}"
            )
    return data, held_out


@contextmanager
def _all_or_nothing(before: Snapshot, data: Sequence[Table]) -> Iterator[None]:
    """The first epoch meets every row, so that is where bad data shows. Undo it if so."""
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
            explain_targets(error, data)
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
