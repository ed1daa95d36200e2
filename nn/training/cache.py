"""Compiled code kept between calls of `fit` and `predict`, while its model stays the same."""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

_SIZE = 8


class Compiled(Protocol):
    """Something built from a model."""

    def is_current(self) -> bool:
        """Whether building it again would give the same."""


Entry = TypeVar("Entry", bound=Compiled)

_entries: dict[Hashable, tuple[Any, Any]] = {}


def identity(function: Any) -> Hashable:
    """A key for a callable. A bound method is a new object every time that it is looked up."""
    return (
        (id(function.__self__), id(function.__func__))
        if inspect.ismethod(function)
        else id(function)
    )


def cached(model: Any, details: Hashable, build: Callable[[Callable[[], Any]], Entry]) -> Entry:
    """`build(get_model)`, or what it gave last time. It must reach the model only by `get_model`.

    An entry goes when its model does, or when newer ones crowd it out.
    """
    key = identity(model), details
    found = _entries.pop(key, None)
    if found is None or not found[1].is_current():
        reference = weakref.WeakMethod if inspect.ismethod(model) else weakref.ref
        try:
            get_model = reference(model, lambda _, forget=_entries.pop: forget(key, None))  # type: ignore[misc]
        except TypeError:  # it cannot be referred to weakly
            return build(lambda: model)
        found = get_model, build(get_model)
    _entries[key] = found
    for oldest in list(_entries)[:-_SIZE]:
        _entries.pop(oldest, None)
    return found[1]
