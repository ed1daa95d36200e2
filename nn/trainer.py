"""Training on a run of batches: in native code where that can be done, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from nn import eager
from nn.data import Table
from nn.eager import EagerModel, Loss, Model
from nn.optimizers import Optimizer

if TYPE_CHECKING:
    from autograd.compiler.descent import Descent

_CACHE_BYTES = 32 << 20


class CompiledTraining:
    """A model's traced loss, and native code for it with each form of the optimiser's rule."""

    def __init__(
        self, model: Model, loss: Loss, optimizer: Optimizer, data: Sequence[Table]
    ) -> None:
        from autograd.compiler.descent import TracedLoss
        from autograd.compiler.errors import trace_error
        from autograd.compiler.guard import Guard
        from autograd.compiler.surroundings import Surroundings

        if getattr(optimizer.step, "__func__", None) is not Optimizer.step:
            raise trace_error("an optimiser with its own step()", "override rule() instead", None)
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
        if not any(id(p) in self.loss.captured_inputs for p in optimizer.parameters):
            raise eager.unrelated_optimizer()
        # Attributes that a rule reads for itself, rather than from its settings, are constants.
        self._constants = [n for n in optimizer.rule.__code__.co_names if n in vars(optimizer)]
        self._built_for: Any = None
        self._prefetch = data[0].array.nbytes > _CACHE_BYTES
        self.descent(optimizer.settings())

    def descent(self, settings: dict[str, float]) -> Descent:
        """The code for the optimiser as it is now."""
        optimizer = self.optimizer
        key = [self.move_gates, *settings, *map(id, optimizer.state.values())]
        if self._constants:
            key += [repr(getattr(optimizer, name)) for name in self._constants]
        if key != self._built_for:
            from autograd.compiler.descent import Descent

            self._descent = Descent(
                self.loss,
                optimizer.rule,
                optimizer.state,
                list(settings),
                self.move_gates,
                self._prefetch,
            )
            self._built_for = key
        return self._descent


class Trainer:
    """Makes the updates for `train_step` and `fit`.

    Attributes:
        compiled: The native code, or None if the model runs in Python.
    """

    def __init__(self, model: Model, loss: Loss, optimizer: Optimizer) -> None:
        for name, function in (("model", model), ("loss", loss)):
            if not callable(function):
                raise TypeError(f"{name} must be callable, got {function!r:.60}")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be an nn.Optimizer, got {optimizer!r:.60}")
        self.model, self.loss, self.optimizer = model, loss, optimizer
        self.compiled: CompiledTraining | None = None
        self._eager_model = EagerModel(model)
        self._reason: Exception | None = None
        self._warned = False

    def compile(self, build: Callable[[], CompiledTraining]) -> None:
        """Use what `build` returns. If that raises a real fault, running in Python will too."""
        try:
            self.compiled, self._reason = build(), None
        except Exception as error:
            self.compiled, self._reason = None, error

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
                loss, done = self._train_natively(self.compiled, data, order, rows)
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

    def _train_natively(
        self, compiled: CompiledTraining, data: Sequence[Table], order: Any, rows: range
    ) -> tuple[float | None, int]:
        optimizer = self.optimizer
        settings = optimizer.settings()
        descent = compiled.descent(settings)
        descent.failed = True
        try:
            loss = descent.run(
                data[0].array, data[1].array, order, rows, optimizer.steps, settings.values()
            )
        finally:
            if not descent.failed:
                optimizer.steps += descent.batches_done
        return loss, descent.batches_done

    def _train_eagerly(self, data: Sequence[Table], rows: list[int]) -> float:
        loss, gradient = eager.mean_gradient(
            self._eager_model, self.loss, data, rows, self.optimizer
        )
        if self._reason is not None:
            self.warn_once(self._reason)
        eager.update(self.optimizer, gradient)
        return loss
