"""Compiled code kept between calls of `fit` and `predict`, for as long as its model lives."""

from __future__ import annotations

import weakref
from collections.abc import Hashable
from contextlib import suppress
from threading import RLock
from types import MethodType
from typing import Any

from autograd.compiler import NumericDriver

_SIZE = 32  # enough for an ensemble, with its validation and its predictions

# A key has the ids of a model and a loss. The third item holds them, so that no id is reused.
_kept: dict[Hashable, tuple[NumericDriver, RLock, object]] = {}


def _identity(function: Any) -> Hashable:
    """A bound method is a new object every time that it is looked up."""
    is_method = type(function) is MethodType
    return (id(function.__self__), id(function.__func__)) if is_method else id(function)


def driver_for(model: Any, loss: Any, purpose: str) -> tuple[NumericDriver, RLock, object]:
    """The driver for this model and loss, and a lock to hold while training with it."""
    key = _identity(model), _identity(loss), purpose
    found = _kept.pop(key, None)
    if found is None:
        held, reference = model, weakref.WeakMethod if type(model) is MethodType else weakref.ref
        with suppress(TypeError):  # some models cannot be referred to weakly
            held = reference(model, lambda _, forget=_kept.pop: forget(key, None))  # type: ignore[misc]
        found = NumericDriver(wraps=1, owns_arguments=True), RLock(), (held, loss)
        for oldest in list(_kept)[: 1 - _SIZE]:
            _kept.pop(oldest, None)
    _kept[key] = found
    return found
