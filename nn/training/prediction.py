"""A model's outputs, or its loss, for many rows at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nn.labels import check_labels
from nn.training.cache import cached, identity
from nn.training.data import Table, require_callable
from nn.training.eager import EagerModel, Loss, Model, warn


def _compile(get_model: Callable[[], Model], loss: Loss | None, data: list[Table]) -> Any:
    from nn.training.compiled import CompiledForward

    return CompiledForward(get_model, loss, data)


def evaluate(
    model: Model, loss: Loss | None, data: list[Table], report: Callable[[Exception], None] = warn
) -> NDArray[np.float64]:
    """A row of outputs, or of one loss, per sample. `report` is told why if it runs in Python."""
    shapes = [table.row_shape for table in data]
    try:
        forward = cached(model, (identity(loss), *shapes), lambda get: _compile(get, loss, data))
    except Exception as error:
        reason = error
    else:
        return forward.program.map(*(table.array for table in data))
    if not len(data[0].array):
        raise reason
    # A real fault, such as a wrong row length, is raised again from here.
    results = EagerModel(model).evaluate(loss, data, range(len(data[0].array)))
    report(reason)
    return results


def predict(model: Model, X: Any) -> NDArray[np.float64]:
    """The model's outputs for each row of `X`, in shape `(rows, outputs)`.

    The model is compiled on first use, and again whenever anything but its weights has changed.
    """
    require_callable(model, "model")
    if type(X) is not np.ndarray:
        check_labels(model, X)
    inputs = Table(X, "X")
    if inputs.array.shape == (0,):
        raise ValueError("X is empty")
    try:
        return evaluate(model, None, [inputs])
    except ValueError as error:
        if inputs.array.ndim > 1:
            raise
        raise ValueError(
            f"{error} (a flat X is one number a sample; for one row, pass [X])"
        ) from error
