"""Noticing weights that are left out of training by mistake, and not frozen on purpose."""

from __future__ import annotations

from collections.abc import Sequence
from operator import is_
from types import MethodType

from autograd import Parameter, Value
from autograd.compiler import warn_at_call
from nn.module import Module
from nn.optimizers import Optimizer, vectors_in_training
from nn.search import find_paths
from nn.storage.state import described, some


def require_no_replacement(
    before: Sequence[Value], now: Sequence[Value], optimizer: Optimizer
) -> None:
    """Raise if, among the Values that a loss can read, a trained one has given way to another."""
    if len(before) == len(now) and all(map(is_, before, now)):
        return
    old, new, trained = (set(map(id, each)) for each in (before, now, optimizer.parameters))
    if (old - new) & trained and new - old - trained:
        raise RuntimeError(
            "a parameter of the model has been replaced since this step was made: assign "
            "to its .data instead, or make a new optimiser and train_step"
        )


def warn_of_forgotten(model: object, leaves: Sequence[Value], optimizer: Optimizer) -> bool:
    """Warn, and return True, if it seems a mistake that no optimiser has some of these leaves."""
    trained, reached = set(optimizer.parameters), set(leaves)
    untrained = [p for p in leaves if isinstance(p, Parameter) and p not in trained]
    if not untrained or trained.isdisjoint(reached):  # the second is an error of its own
        return False
    elsewhere = {p for vector in list(vectors_in_training) for p in vector.values}
    untrained = [p for p in untrained if p not in elsewhere]
    owner = model.__self__ if isinstance(model, MethodType) else model
    if not isinstance(owner, Module):  # a function, which may well join a frozen Module to another
        forgotten = [p for p in untrained if not p.name]
    else:
        # One that the model holds is frozen, unless it has taken the place of a trained one.
        held = find_paths(owner).keys() | owner.parameters()
        is_out_of_date = not trained <= held | reached
        forgotten = [p for p in untrained if is_out_of_date or p not in held]
    if forgotten:
        names = some(list(map(described, forgotten)))
        warn_at_call(
            f"the loss depends on {len(forgotten)} Parameter(s) that no optimiser trains: {names}. "
            "Keep each in an attribute of the model, and make the optimiser after that. To freeze "
            "one, keep it there and leave it out of the optimiser, or read it under no_grad()",
            UserWarning,
        )
    return bool(forgotten)
