"""Training on a run of batches: in native code where that can be done, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nn.optimizers import Optimizer
from nn.training import eager
from nn.training.cache import cached, identity
from nn.training.data import Table, require_callable
from nn.training.eager import EagerModel, Loss, Model

if TYPE_CHECKING:
    from nn.training.compiled import CompiledTraining


class Trainer:
    """Makes the updates for `train_step` and `fit`.

    Attributes:
        compiled: The native code, or None if the model runs in Python.
    """

    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer) -> None:
        require_callable(model, "model")
        require_callable(loss, "loss")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be an nn.Optimizer, got {optimizer!r:.60}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        self.compiled: CompiledTraining | None = None
        self._eager_model = EagerModel(model)
        self._reason: Exception | None = None
        self._warned = False

    def compile(self, data: Sequence[Table]) -> None:
        """Compile the model as it is now. If that meets a real fault, Python will too."""
        from autograd.compiler.surroundings import Surroundings
        from nn.training.compiled import CompiledTraining

        model, loss, optimizer = self.model, self.loss, self.optimizer
        details = identity(loss), id(optimizer), *(table.row_shape for table in data)
        self.compiled = self._reason = None
        try:
            self.compiled = cached(
                model, details, lambda _: CompiledTraining(model, loss, optimizer, data)
            )
        except eager.NothingToTrainError:
            raise
        except Exception as error:
            self._reason = error
            held = set(map(id, Surroundings([model, loss]).values))
            if held and held.isdisjoint(map(id, optimizer.parameters)):
                raise eager.NothingToTrainError from None

    def warn_once(self, reason: Exception) -> None:
        """Say why the model runs in Python, unless that has been said."""
        if not self._warned:
            eager.warn(reason)
            self._warned = True

    def train(self, data: Sequence[Table], order: Any, rows: range) -> float:
        """One update for each batch that starts in `rows`. Returns the sum of the rows' losses."""
        total = 0.0
        while rows:
            if self.compiled is not None:
                loss, done = self.compiled.train(data[0].array, data[1].array, order, rows)
                if loss is not None:
                    return total + loss
                # A failed call changes nothing, so repeat the batches before the one that failed.
                if done:
                    total += self.train(data, order, range(rows.start, rows[done], rows.step))
                    rows = range(rows[done], rows.stop, rows.step)
            batch = range(rows.start, min(rows.start + rows.step, rows.stop))
            total += self._train_eagerly(
                data, list(batch) if order is None else order[batch].tolist()
            )
            rows = range(batch.stop, rows.stop, rows.step)
            if self.compiled is not None:  # Python managed it, so a cut edge was hiding a nan
                self.compiled.move_gates = False
        return total

    def _train_eagerly(self, data: Sequence[Table], rows: list[int]) -> float:
        loss, gradient = eager.mean_gradient(
            self._eager_model, self.loss, data, rows, self.optimizer
        )
        if self._reason is not None:
            self.warn_once(self._reason)
        eager.update(self.optimizer, gradient)
        return loss
