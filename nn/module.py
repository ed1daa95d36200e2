"""Module: anything that holds parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Parameter, Value
from autograd.parameter import ValueVector
from nn.core.search import Composite, find_leaves, find_modules, find_paths
from nn.core.state import State

_being_built: set[int] = set()  # their Parameters are named once, at the end of __init__

Self = TypeVar("Self", bound="Module")


class Module(Composite):
    """The base of every model. Give a subclass parameters in `__init__`, and a `__call__`."""

    _own_mode = True
    _mode_in_force: ContextVar[bool | None] = ContextVar("training", default=None)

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

    @property
    def training(self) -> bool:
        """Whether Dropout is on: always in `fit` and `train_step`, never in `predict` or
        validation, and elsewhere as `train()` or `eval()` last said. It starts on.

        A value that you assign holds everywhere, for this module alone, until the next of those.
        """
        in_force = self._mode_in_force.get()
        return vars(self).get("training", self._own_mode if in_force is None else in_force)

    @training.setter
    def training(self, is_on: bool) -> None:
        vars(self)["training"] = is_on

    def train(self: Self, mode: bool = True) -> Self:
        """Turn `training` on, or off, in this module and all that it holds. Returns the module."""
        if not isinstance(mode, (bool, np.bool_)):
            raise TypeError("train() only turns Dropout on: to train a model, call nn.fit")
        for module in find_modules(self):
            vars(module).pop("training", None)
            is_ours = getattr(type(module), "training", None) is vars(Module)["training"]
            vars(module)["_own_mode" if is_ours else "training"] = bool(mode)
        return self

    def eval(self: Self) -> Self:
        """Turn `training` off. Returns the module."""
        return Module.train(self, False)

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


@contextmanager
def training_mode(is_on: bool) -> Iterator[None]:
    """A block in which, for this thread, every module's `training` is as given."""
    token = Module._mode_in_force.set(is_on)
    try:
        yield
    finally:
        Module._mode_in_force.reset(token)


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
