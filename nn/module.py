"""Module: anything that holds parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import wraps
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Parameter, Value
from autograd.parameter import ValueVector
from nn.search import Composite, find_leaves, find_paths
from nn.storage.state import State

_being_built: set[int] = set()  # their Parameters are named once, at the end of __init__


class Module(Composite):
    """The base of every model. Give a subclass parameters in `__init__`, and a `__call__`."""

    def parameters(self) -> list[Value]:
        """The leaf Values in its attributes, containers, objects and submodules, each once."""
        return find_leaves(self, Module.parameters)

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each of `parameters()` with its path, such as `layers[0].neurons[1].w[2]`."""
        paths = find_paths(self)
        return [(paths.get(p) or f"parameters()[{i}]", p) for i, p in enumerate(self.parameters())]

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        vector = ValueVector(self.parameters())
        vector.write(np.zeros(len(vector.values)), "grad")

    def state_dict(self) -> dict[str, NDArray[np.float64]]:
        """A copy of the weights, named and shaped as PyTorch would.

        A Layer gives `weight`, of shape `(outputs, inputs)`, and `bias`, as `torch.nn.Linear` does.
        """
        return State(self).read()

    def load_state_dict(self, state_dict: Mapping[str, ArrayLike]) -> None:
        """Take the weights from arrays, lists or tensors. If any does not fit, none is taken."""
        state = State(self)
        state.vector.write(state.check(state_dict))

    def __setattr__(self, name: str, item: Any) -> None:
        super().__setattr__(name, item)
        if id(self) not in _being_built:
            _write_names(find_paths(self, (name, item)))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, wrap in ("__init__", _then_name), ("parameters", _each_once):
            if isinstance(method := vars(cls).get(name), FunctionType):
                setattr(cls, name, wraps(method)(wrap(method)))


def _write_names(paths: dict[Value, str]) -> None:
    """A drawing of a loss sees no model, so each Parameter carries its own path."""
    for leaf, path in paths.items():
        if path and isinstance(leaf, Parameter):
            leaf.name = path


def _then_name(init: Callable[..., None]) -> Callable[..., None]:
    def init_and_name(self: Module, /, *args: Any, **kwargs: Any) -> None:
        _being_built.add(id(self))
        try:
            init(self, *args, **kwargs)
        finally:
            _being_built.discard(id(self))
        _write_names(find_paths(self))  # no assignment announces self.layers.append(...)

    return init_and_name


def _each_once(parameters: Callable[..., object]) -> Callable[..., object]:
    """An override may add a weight that the search has found, and a loop would step it twice."""

    def without_repeats(*args: Any, **kwargs: Any) -> object:
        found = parameters(*args, **kwargs)
        return list({id(p): p for p in found}.values()) if isinstance(found, list) else found

    return without_repeats
