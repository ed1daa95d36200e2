"""A model, its loss and their data, checked and put together as a function of each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from autograd.arguments import flatten
from autograd.ieee import Number
from autograd.listening import listener
from autograd.tables import Table

if TYPE_CHECKING:
    from autograd.compiler import Cache, Rows

Model = Callable[[Any], Any]
Loss = Callable[[Any, Any], Any]


def samples(X: Any, y: Any, prefix: str = "") -> tuple[Table, Table]:
    """Inputs and targets, checked to have the same number of rows and at least one."""
    inputs, targets = Table(X, prefix + "X"), Table(y, prefix + "y")
    count = len(inputs.array)
    if count != len(targets.array):
        raise ValueError(
            f"{inputs.name} and {targets.name} have different lengths: "
            f"{count} and {len(targets.array)} rows"
        )
    if not count:
        raise ValueError(f"{inputs.name} is empty: a batch needs at least one row")
    return inputs, targets


def require_callable(function: Any, name: str) -> None:
    """Raise unless a model or loss can be called."""
    if not callable(function):
        hint = ": rename its forward to __call__" if hasattr(function, "forward") else ""
        raise TypeError(f"the {name} must be callable, got {type(function).__name__}{hint}")


def _outputs(model: Model, row: Any) -> list[Number]:
    return flatten(listener().callee(model)(row), "the model's output")[1]


def _loss(model: Model, loss: Loss, row: Any, target: Any) -> Number:
    callee = listener().callee
    numbers = flatten(callee(loss)(callee(model)(row), target), "the loss")[1]
    if len(numbers) != 1:
        raise ValueError(f"the loss must return one number per sample, got {len(numbers)}")
    return numbers[0]


@cache
def _rows_class() -> type[Rows]:
    from autograd.compiler import Rows  # which `import nn` does not wait for

    return Rows


def rows_of(kept: Cache, model: Model, loss: Loss | None, data: Sequence[Table]) -> Rows:
    """The model's flat outputs or, if there is a loss, that one number, for each row."""
    function = partial(_outputs, model) if loss is None else partial(_loss, model, loss)
    return _rows_class()(kept, function, (model, loss), data)
