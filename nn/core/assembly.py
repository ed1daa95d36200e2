"""What happens when a part joins a module: its Parameters get names, and its Dropouts new masks."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

from autograd import Parameter, Value
from autograd.core.hooks import listener
from autograd.maths.streams import Stream, keep_apart
from nn.core.search import Composite, find_paths, find_streams

_being_built: set[int] = set()  # These modules are looked over once, at the end of __init__.


class Assembled(Composite):
    """The part of Module that looks over what it is given, in `__init__` and afterwards."""

    def __setattr__(self, name: str, item: Any) -> None:
        super().__setattr__(name, item)
        if id(self) not in _being_built:
            _write_names(find_paths(self, (name, item)))
            if Stream.count > 1 and find_streams(item):
                separate_dropouts(self)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Assembled in cls.__bases__:  # Module's own methods need no wrapping.
            return
        for name, wrap in ("__init__", _then_look_over), ("parameters", _each_once):
            if isinstance(method := vars(cls).get(name), FunctionType):
                setattr(cls, name, wraps(method)(wrap(method)))


def separate_dropouts(model: Composite) -> None:
    """Give other masks to each Dropout that would repeat those of an earlier one in the model.

    A copy of a block cannot do that itself, because a copy of a whole model must keep its masks.
    """
    if Stream.count > 1 and not listener().is_recording:
        keep_apart(find_streams(model))


def _write_names(paths: dict[Value, str]) -> None:
    """A drawing of a loss sees no model, so each Parameter carries its own path."""
    for leaf, path in paths.items():
        if path and isinstance(leaf, Parameter):
            leaf.name = path


def _then_look_over(init: Callable[..., None]) -> Callable[..., None]:
    def init_and_look_over(self: Composite, /, *args: Any, **kwargs: Any) -> None:
        _being_built.add(id(self))
        try:
            init(self, *args, **kwargs)
        finally:
            _being_built.discard(id(self))
        _write_names(find_paths(self))  # No assignment would announce self.layers.append(...).
        separate_dropouts(self)

    return init_and_look_over


def _each_once(parameters: Callable[..., object]) -> Callable[..., object]:
    """An override may add a weight that the search has found, and a loop would step it twice."""

    def without_repeats(self: Composite, /, *args: Any, **kwargs: Any) -> object:
        separate_dropouts(self)
        found = parameters(self, *args, **kwargs)
        return list({id(p): p for p in found}.values()) if isinstance(found, list) else found

    return without_repeats
