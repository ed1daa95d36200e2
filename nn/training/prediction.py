"""A model's outputs for many rows at once."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.compiler import Map, Table
from nn.core.labels import check_labels
from nn.training.cache import driver_for
from nn.training.samples import Model, require_callable, row_outputs


def predict(model: Model, X: Any) -> NDArray[np.float64]:
    """The model's outputs for each row of `X`, in shape `(rows, outputs)`.

    Dropout is off. The model is compiled on first use, and again whenever anything but its
    weights has changed.
    """
    require_callable(model, "model")
    if type(X) is not np.ndarray:
        check_labels(model, X)
    inputs = Table(X, "X")
    if inputs.array.shape == (0,):
        raise ValueError("X is empty")
    try:
        driver = driver_for(model, None, "predict")[0]
        return Map(driver, partial(row_outputs, model), (model,), [inputs]).run(len(inputs.array))
    except ValueError as error:
        if inputs.array.ndim > 1:
            raise
        raise ValueError(
            f"{error} (a flat X is one number a sample; for one row, pass [X])"
        ) from error
