"""Noticing weights that are left out of training by mistake, and not frozen on purpose."""

from __future__ import annotations

from collections.abc import Sequence
from operator import is_
from types import MethodType

from autograd import Parameter, Value
from autograd.compiler import warn_at_call
from autograd.parameter import serial
from nn.core.parameter_list import vectors_in_training
from nn.core.search import find_paths
from nn.core.state import described, some
from nn.module import Module
from nn.optimizers import Optimizer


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
    trained, too_late = set(optimizer.parameters), vectors_in_training[optimizer.vector]
    if trained.isdisjoint(leaves):  # an error of its own
        return False
    trained.update(*(vector.values for vector in list(vectors_in_training)))
    forgotten = [p for p in leaves if isinstance(p, Parameter) and p not in trained]
    if forgotten:
        # One that the model held when the optimiser was made is frozen. A plain function holds
        # nothing, but may well join a frozen Module to another.
        owner = model.__self__ if isinstance(model, MethodType) else model
        held: set[Value] = {p for p in forgotten if p.name}
        if isinstance(owner, Module):
            held = {*find_paths(owner), *owner.parameters()}
        forgotten = [p for p in forgotten if p not in held or serial(p) >= too_late]
    if forgotten:
        names = some(list(map(described, forgotten)))
        warn_at_call(
            f"the loss depends on {len(forgotten)} Parameter(s) that no optimiser trains: {names}. "
            "Keep each in an attribute of the model, and make the optimiser after that. To freeze "
            "one, keep it there and leave it out of the optimiser, or read it under no_grad()",
            UserWarning,
        )
    return bool(forgotten)
