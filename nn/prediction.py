"""A model's outputs, or its loss, for many rows at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import no_grad
from autograd.arguments import Shape, flatten
from autograd.operation import data_of
from nn.cache import cached, identity
from nn.data import Table
from nn.eager import EagerModel, Loss, Model, one_number, warn


class _Forward:
    """The model, followed by the loss if there is one, as a Program."""

    def __init__(
        self, get_model: Callable[[], Model], loss: Loss | None, shapes: list[Shape]
    ) -> None:
        from autograd.compiler.guard import Guard
        from autograd.compiler.program import Program
        from autograd.compiler.surroundings import Surroundings

        def forward(row: Any, *target: Any) -> Any:
            output = get_model()(row)
            return _outputs(output) if loss is None else [one_number(loss(output, *target))]

        surroundings = Surroundings([get_model(), loss])
        self.is_current = Guard(surroundings).unchanged
        self.program = Program(forward, shapes, surroundings)


def _outputs(output: Any) -> list[Any]:
    return flatten(output, "the model's output")[1]


def evaluate(
    model: Model, loss: Loss | None, data: list[Table], report: Callable[[Exception], None] = warn
) -> NDArray[np.float64]:
    """A row of outputs, or of one loss, per sample. `report` is told why if it runs in Python."""
    shapes = [table.row_shape for table in data]
    try:
        forward = cached(model, (identity(loss), *shapes), lambda get: _Forward(get, loss, shapes))
    except Exception as error:
        reason = error
    else:
        return forward.program.map(*(table.array for table in data))
    eager = EagerModel(model)
    # A real fault, such as a wrong row length, is raised again from here.
    with no_grad(), np.errstate(all="ignore"):
        rows = [
            eager(data[0], i, _outputs) if loss is None else [eager.loss(loss, data[0], data[1], i)]
            for i in range(len(data[0].array))
        ]
    if not rows:
        raise reason
    report(reason)
    return np.array([list(map(data_of, row)) for row in rows])


def predict(model: Model, X: Any) -> NDArray[np.float64]:
    """The model's outputs for each row of `X`, in shape `(rows, outputs)`.

    The model is compiled on first use, and again whenever anything but its weights has changed.
    """
    if not callable(model):
        raise TypeError(f"predict takes a model and then X, got {type(model).__name__}")
    inputs = Table(X, "X")
    if inputs.array.shape == (0,):
        raise ValueError("X is empty")
    return evaluate(model, None, [inputs])
