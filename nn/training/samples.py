"""A model, its loss and their data, checked and put together as a function of each row."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from autograd.compiler import Table
from autograd.core.hooks import listener
from autograd.core.ieee import Number
from autograd.maths.arguments import flatten
from nn.core.modes import training_mode

Model = Callable[[Any], Any]
Loss = Callable[..., Any]


def samples(X: Any, y: Any, loss: Loss, prefix: str = "") -> list[Table]:
    """Inputs and any targets, checked to have the same number of rows and at least one.

    With no `y`, a loss that needs a target is given the row itself.
    """
    inputs = Table(X, prefix + "X")
    count = len(inputs.array)
    if y is None:
        data = [inputs, inputs] if _needs_target(loss) else [inputs]
    else:
        data = [inputs, Table(y, prefix + "y")]
    if count != len(data[-1].array):
        raise ValueError(
            f"{inputs.name} and {data[-1].name} have different lengths: "
            f"{count} and {len(data[-1].array)} rows"
        )
    if not count:
        raise ValueError(f"{inputs.name} is empty: a batch needs at least one row")
    return data


def explain_targets(error: Exception, data: Sequence[Table]) -> None:
    """If the rows are their own targets, have a ValueError say so: `y` may have been forgotten."""
    if isinstance(error, ValueError) and len(data) == 2 and data[0] is data[1]:
        error.args = (f"{error} (no y was given, so each row is its own target)",)


def _needs_target(loss: Loss) -> bool:
    with suppress(ValueError):  # some built-in functions have no signature
        try:
            inspect.signature(loss).bind("output")
        except TypeError:
            return True
    return False


def require_callable(function: Any, name: str) -> None:
    """Raise unless a model or loss can be called."""
    if not callable(function):
        hint = ": rename its forward to __call__" if hasattr(function, "forward") else ""
        raise TypeError(f"the {name} must be callable, got {type(function).__name__}{hint}")


def row_outputs(model: Model, row: Any) -> list[Number]:
    """The model's outputs, flat, with training off."""
    with training_mode(False):
        return flatten(listener().callee(model)(row), "the model's output")[1]


def row_loss(model: Model, loss: Loss, is_training: bool, row: Any, *target: Any) -> Number:
    """The loss of one row."""
    callee = listener().callee
    with training_mode(is_training):
        numbers = flatten(callee(loss)(callee(model)(row), *target), "the loss")[1]
    if len(numbers) != 1:
        raise ValueError(f"the loss must return one number per sample, got {len(numbers)}")
    return numbers[0]
