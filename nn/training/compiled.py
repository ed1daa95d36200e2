"""A model and its loss as native code, checked against Python on a real row before use."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.descent import Descent, TracedLoss
from autograd.compiler.guard import Guard
from autograd.compiler.program import Program
from autograd.compiler.surroundings import Surroundings
from autograd.errors import trace_error
from nn.optimizers import SGD, Adam, Optimizer
from nn.training import eager
from nn.training.data import Table
from nn.training.eager import EagerModel, Loss, Model

_CACHE_BYTES = 32 << 20


def _require_agreement(native: Any, model: Model, loss: Loss | None, data: Sequence[Table]) -> None:
    """A trace cannot see a branch on an input's type, since there every input is a Value."""
    in_python = EagerModel(model).evaluate(loss, data, range(1))[0]
    scale = np.abs(in_python[np.isfinite(in_python)]).max(initial=1.0)
    if np.shape(native) != in_python.shape or not np.allclose(
        native, in_python, 1e-6, 1e-9 * scale, equal_nan=True
    ):
        raise trace_error(
            "a model or loss whose trace disagrees with Python on the first row",
            "do not read a clock or a new random generator, nor branch on an input's type as "
            "isinstance(target, int) does",
            None,
        )


class CompiledForward:
    """The model, followed by the loss if there is one, as a Program."""

    def __init__(
        self, get_model: Callable[[], Model], loss: Loss | None, data: Sequence[Table]
    ) -> None:
        def forward(row: Any, *target: Any) -> Any:
            output = get_model()(row)
            return (
                eager.outputs(output) if loss is None else [eager.one_number(loss(output, *target))]
            )

        surroundings = Surroundings([get_model(), loss])
        self.is_current = Guard(surroundings).unchanged
        self.program = Program(forward, [table.row_shape for table in data], surroundings)
        if len(data[0].array):
            first = self.program.map(*(table.array[:1] for table in data))[0]
            _require_agreement(first, get_model(), loss, data)


def _keep_gradient(weight: Any, grad: Any, state: dict[str, Any], step: Any) -> Any:
    state["gradient"] = grad
    return weight


class CompiledTraining:
    """A model's traced loss, and native code that trains on it.

    The rules of SGD and Adam are compiled in. A subclass may do anything in its step, so for one
    of those the native code finds the gradient and the optimiser's own `step()` applies it.

    Attributes:
        move_gates: See `Descent`.
    """

    def __init__(
        self, model: Model, loss: Loss, optimizer: Optimizer, data: Sequence[Table]
    ) -> None:
        surroundings = Surroundings([model, loss])
        self.is_current = Guard(surroundings).unchanged
        self.optimizer, self.move_gates = optimizer, True
        self._source = loss  # the cache knows it by its id, which must not pass to another
        self.loss = TracedLoss(
            lambda row, target: eager.one_number(loss(model(row), target)),
            [table.row_shape for table in data],
            optimizer.parameters,
            surroundings,
        )
        if not self.loss.has_gradient:
            raise eager.NothingToTrainError
        self._is_built_in = type(optimizer) in (SGD, Adam) and vars(optimizer).keys().isdisjoint(
            {"step", "rule", "settings"}
        )
        self._gradient = {
            "gradient": np.zeros(0 if self._is_built_in else len(optimizer.parameters))
        }
        self._prefetch = data[0].array.nbytes > _CACHE_BYTES
        self._lock = threading.Lock()
        self._built_for: Any = None
        self._build(optimizer.settings() if self._is_built_in else {})
        first = self._descent.first_loss(data[0].array, data[1].array)
        if np.isfinite(first):
            _require_agreement([first], model, loss, data)

    def batches_per_call(self, batch_size: int, work: int) -> int:
        """How many batches one call of `train` should take, to do about this much work."""
        affordable = work // (self._descent.work_per_row * max(batch_size, 8) + 1)
        return max(1, affordable) if self._is_built_in else 1

    def train(self, inputs: Any, targets: Any, order: Any, rows: range) -> tuple[float | None, int]:
        """The summed loss, or None if a batch failed and nothing changed; and the good batches."""
        optimizer = self.optimizer
        with self._lock:
            settings = optimizer.settings() if self._is_built_in else {}
            descent = self._build(settings)
            descent.failed = True
            try:
                loss = descent.run(inputs, targets, order, rows, optimizer.steps, settings.values())
            finally:
                if self._is_built_in and not descent.failed:
                    optimizer.steps += descent.batches_done
            if loss is not None and not self._is_built_in:
                eager.update(optimizer, self._gradient["gradient"])
            return loss, descent.batches_done

    def _build(self, settings: dict[str, float]) -> Descent:
        """The code for the optimiser as it is now."""
        state = self.optimizer.state if self._is_built_in else self._gradient
        key = [self.move_gates, *settings, *map(id, state.values())]
        if key != self._built_for:
            rule = self.optimizer.rule if self._is_built_in else _keep_gradient
            self._descent = Descent(
                self.loss, rule, state, list(settings), self.move_gates, self._prefetch
            )
            self._built_for = key
        return self._descent
