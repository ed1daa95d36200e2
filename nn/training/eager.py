"""Running a model in Python: when it cannot be compiled, and to say why a compiled batch failed."""

from __future__ import annotations

import math
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd import Value, no_grad
from autograd.arguments import flatten
from autograd.engine import prepare_backward
from autograd.operation import data_of
from autograd.transforms import differentiating
from nn.optimizers import Optimizer
from nn.training.data import Table

Model = Callable[[Any], Any]
Loss = Callable[[Any, Any], Any]


class EagerWarning(UserWarning):
    """A model could not be compiled, so it runs in Python: the same result, far more slowly."""


class NothingToTrainError(ValueError):
    """No gradient reaches the optimiser."""

    def __str__(self) -> str:
        return (
            "the loss depends on none of the optimiser's parameters: make the optimiser from this "
            "model's parameters(), and do not compute the loss from .data"
        )


def warn(reason: Exception) -> None:
    """Say, at the line of the user's call, why the model runs in Python."""
    from autograd.errors import TraceError, is_users, raised_at, trace_error

    if not isinstance(reason, (TraceError, ImportError)):
        reason = trace_error("the model", f"tracing it raised {reason!r}", raised_at(reason))
    frames = enumerate(traceback.walk_stack(sys._getframe()), 1)
    level = next((level for level, (frame, _) in frames if is_users(frame.f_code.co_filename)), 1)
    warnings.warn(f"{reason}\nIt runs in Python instead.", EagerWarning, stacklevel=level)


def outputs(output: Any) -> list[Any]:
    """A model's result as a flat list."""
    return flatten(output, "the model's output")[1]


def one_number(loss: Any) -> Any:
    """A loss's result as a Value or a float."""
    numbers = flatten(loss, "the loss")[1]
    if len(numbers) != 1:
        raise ValueError(f"the loss must return one number per sample, got {len(numbers)}")
    return numbers[0]


class EagerModel:
    """Calls a model on rows as the user gave them or, if it needs Value's methods, as Values."""

    def __init__(self, model: Model) -> None:
        self.model, self.needs_values = model, False

    def __call__(self, inputs: Table, index: int, then: Callable[[Any], Any]) -> Any:
        """`then(model(row))`."""
        if not self.needs_values:
            try:
                return then(self.model(inputs.row(index)))
            except (AttributeError, TypeError, ArithmeticError):
                self.needs_values = True
        numbers = np.ravel(inputs.array[index]).tolist()
        return then(self.model(inputs.row_shape.rebuild(list(map(Value, numbers)))))

    def loss(self, loss: Loss, inputs: Table, targets: Table, index: int) -> Any:
        """One sample's loss."""
        return self(inputs, index, lambda output: one_number(loss(output, targets.row(index))))

    def evaluate(self, loss: Loss | None, data: Sequence[Table], rows: range) -> Any:
        """A row of outputs, or of one loss, for each of these samples."""
        with no_grad(), np.errstate(all="ignore"):
            results = (
                self(data[0], i, outputs)
                if loss is None
                else [self.loss(loss, data[0], data[1], i)]
                for i in rows
            )
            return np.array([list(map(data_of, result)) for result in results])


class Restorer:
    """An optimiser's weights and state as they are now, to go back to."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer, self.steps = optimizer, optimizer.steps
        self.weights = optimizer.vector.read()
        self.state = {name: numbers.copy() for name, numbers in optimizer.state.items()}

    def restore(self) -> None:
        """Go back."""
        self.optimizer.vector.write(self.weights)
        self.optimizer.steps = self.steps
        for name, numbers in self.state.items():
            self.optimizer.state[name][:] = numbers


def mean_gradient(
    model: EagerModel, loss: Loss, data: Sequence[Table], rows: Sequence[int], optimizer: Optimizer
) -> tuple[float, Any]:
    """The batch's summed loss and mean gradient. Every leaf's `.grad` is put back afterwards."""
    for table in data:
        table.require_finite(rows)
    with differentiating(), np.errstate(all="ignore"):
        losses = [model.loss(loss, data[0], data[1], row) for row in rows]
        total = sum(losses, Value(0.0))
    for row, sample_loss in zip(rows, losses):
        if not math.isfinite(data_of(sample_loss)):
            raise non_finite(
                f"the loss of row {row} is {data_of(sample_loss)}", optimizer, sample_loss
            )
    leaves, grads = prepare_backward(total)[1], optimizer.vector.read("grad")
    try:
        optimizer.zero_grad()
        total.backward(1 / len(rows))
        gradient = optimizer.vector.read("grad")
        if not np.isfinite(gradient).all():
            raise non_finite("a gradient is not finite", optimizer, total)
        return total.data, gradient
    finally:
        for leaf, grad in zip(leaves[::2], leaves[1::2]):
            leaf.grad = grad
        optimizer.vector.write(grads, "grad")


def update(optimizer: Optimizer, gradient: Any) -> None:
    """One step with this gradient: all of it if the result is finite, and otherwise none."""
    before, grads = Restorer(optimizer), optimizer.vector.read("grad")
    try:
        optimizer.vector.write(gradient, "grad")
        optimizer.step()
        if not all(
            np.isfinite(x).all() for x in (optimizer.vector.read(), *optimizer.state.values())
        ):
            optimizer.steps = before.steps
            raise non_finite("the update is not finite", optimizer, None)
    except BaseException:
        before.restore()
        raise
    finally:
        optimizer.vector.write(grads, "grad")


def non_finite(what: str, optimizer: Optimizer, culprit: Any) -> FloatingPointError:
    """The error that stops training at a nan or inf."""
    from autograd.checks.nonfinite import first_nonfinite

    origin = first_nonfinite(culprit) if isinstance(culprit, Value) else None
    return FloatingPointError(
        f"training stopped at step {optimizer.steps + 1}: {what} (nan or inf)"
        + (f", starting from {origin}" if origin is not None else "")
        + ". The model keeps its last good weights; a lower lr or scaled inputs may help"
    )
