"""Module: anything that holds parameters, which are the Values that training changes.

A first reading needs only `parameters` and `zero_grad`. The rest is for Dropout and for saving.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Value
from autograd.parameter import grad_holders
from nn.core.assembly import Assembled, separate_dropouts
from nn.core.modes import HasMode, set_mode
from nn.core.search import find_leaves, find_paths
from nn.core.state import State

Self = TypeVar("Self", bound="Module")


# Assembled names the parameters, for drawings. HasMode adds the attribute `training`.
class Module(Assembled, HasMode):
    """The base of every model. Give a subclass parameters in `__init__`, and a `__call__`."""

    def parameters(self) -> list[Value]:
        """The leaf Values in its attributes, containers, objects and submodules, each once."""
        separate_dropouts(self)  # A copied block that was appended needs masks of its own.
        # The search asks a submodule for its list only if it has overridden this default.
        return find_leaves(self, default=Module.parameters)

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        for parameter in grad_holders(self.parameters):  # Outside `jit`, these are the parameters.
            parameter.grad = 0.0

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each of `parameters()` with its path, such as `layers[0].neurons[1].w[2]`."""
        paths = find_paths(self)
        return [(paths.get(p) or f"parameters()[{i}]", p) for i, p in enumerate(self.parameters())]

    def train(self: Self, mode: bool = True) -> Self:
        """Turn `training` on, or off, in this module and all that it holds. Returns the module."""
        if not isinstance(mode, (bool, np.bool_)):
            raise TypeError("train() only turns Dropout on: to train a model, call nn.fit")
        set_mode(self, bool(mode))
        separate_dropouts(self)
        return self

    def eval(self: Self) -> Self:
        """Turn `training` off. Returns the module."""
        set_mode(self, False)
        return self

    def state_dict(self) -> dict[str, NDArray[np.float64]]:
        """A copy of the weights, named and shaped as PyTorch would.

        A Layer gives `weight`, of shape `(outputs, inputs)`, and `bias`, as `torch.nn.Linear` does.
        """
        return State(self).read()

    def load_state_dict(self, state_dict: Mapping[str, ArrayLike]) -> None:
        """Take the weights from arrays, lists or tensors. If any does not fit, none is taken."""
        state = State(self)
        state.vector.write(state.check(state_dict))
