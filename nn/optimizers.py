"""Optimisers. Each has a `rule` that gives a weight's next value, such as `weight - lr * grad`.

A rule is written for one weight. `step` runs it on arrays of them all, or as native code.

`@compilable` marks a rule that is plain arithmetic on the attributes that it lists, so that it may
be turned into native code. An optimiser of your own needs no such mark, and runs in NumPy.
`@replayed` matters only inside `jit`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograd import Value
from autograd.core.hooks import replayed
from autograd.core.ieee import Number, real
from nn.core.clipping import checked_limit, clipped, length
from nn.core.compiled_rules import compilable, stepped_natively
from nn.core.parameter_list import ParameterList


class Optimizer(ParameterList):
    """Moves parameters against their gradients. A subclass gives `settings` and `rule`.

    Attributes:
        parameters: What it trains, which may change between steps. Plain Values become Parameters.
        lr: The learning rate. Like every setting, it can be changed between steps.
        clip_norm: If it is not None, a gradient that is longer is first scaled down to this length.
        state: What the rule remembers: for each name in `state_names`, one number per parameter.
        steps: How many updates it has made.
    """

    clip_norm: float | None = None

    def __init__(
        self, parameters: Iterable[Value], lr: float, *, clip_norm: float | None = None
    ) -> None:
        super().__init__(parameters)
        self.lr, self.steps = lr, 0
        if clip_norm is not None:
            self.clip_norm = checked_limit("clip_norm", clip_norm)
        self.settings()  # A bad setting is an error now, and not at the first step.

    @replayed("data")
    def step(self) -> None:
        """Update every parameter from its `.grad`."""
        self._warn_if_copied_alone()
        if not stepped_natively(self):  # Native code does the same, only sooner.
            self._apply_rule()
        self.steps += 1

    def _apply_rule(self) -> None:
        """Read the weights and their gradients, apply `rule`, and write the result back."""
        with np.errstate(all="ignore"):
            weights, grads, state = self.vector.read("data"), self._gradient(), dict(self.state)
            weights = self.rule(weights, grads, state, self.steps + 1.0, **self.settings())
        self.vector.write(weights, "data")
        for name, numbers in state.items():
            self.state[name][:] = numbers

    def _gradient(self) -> Number:
        """Each parameter's `.grad`, scaled down if together they are longer than `clip_norm`."""
        grads = self.vector.read("grad")
        if self.clip_norm is None:
            return grads
        return clipped(grads, length(grads), checked_limit("clip_norm", self.clip_norm))

    @replayed("grad")
    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        self.vector.write(np.zeros(len(self.vector.values)), "grad")

    def _check_settings(self) -> None:
        """Raise the error that `step` would, if a setting is out of its range."""
        self.settings()
        if self.clip_norm is not None:
            checked_limit("clip_norm", self.clip_norm)

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        """The new weight. It may assign to `state`; `step` counts from 1."""
        raise NotImplementedError

    def settings(self) -> dict[str, float]:
        """The checked numbers for `rule`. One that is switched off is left out, to save time."""
        return {"lr": setting("lr", self.lr)}


@compilable("lr", "momentum", "weight_decay")
class SGD(Optimizer):
    """Gradient descent, step for step as `torch.optim.SGD`.

    Args:
        parameters: The Values to train.
        lr: The learning rate.
        momentum: The share of the last step's velocity that is kept.
        weight_decay: Adds `weight_decay * weight` to each gradient.
        clip_norm: The greatest length that the gradient may have, before that is added.
    """

    state_names = ("velocity",)

    def __init__(
        self,
        parameters: Iterable[Value],
        lr: float = 0.01,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        *,
        clip_norm: float | None = None,
    ) -> None:
        self.momentum, self.weight_decay = momentum, weight_decay
        super().__init__(parameters, lr, clip_norm=clip_norm)

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        if "weight_decay" in settings:
            grad = grad + settings["weight_decay"] * weight
        if "momentum" in settings:
            grad = state["velocity"] = settings["momentum"] * state["velocity"] + grad
        return weight - settings["lr"] * grad

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        if self.momentum:
            settings["momentum"] = setting("momentum", self.momentum)
        if self.weight_decay:
            settings["weight_decay"] = setting("weight_decay", self.weight_decay)
        return settings


@compilable("lr", "betas", "eps", "weight_decay")
class Adam(Optimizer):
    """Adam, step for step as `torch.optim.Adam`.

    Args:
        parameters: The Values to train.
        lr: The learning rate.
        betas: How slowly the running means of the gradient and of its square forget.
        eps: Keeps the division away from 0.
        weight_decay: Adds `weight_decay * weight` to each gradient.
        clip_norm: The greatest length that the gradient may have, before that is added.
    """

    state_names = ("mean", "mean_square")

    def __init__(
        self,
        parameters: Iterable[Value],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        clip_norm: float | None = None,
    ) -> None:
        self.betas, self.eps, self.weight_decay = betas, eps, weight_decay
        super().__init__(parameters, lr, clip_norm=clip_norm)

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        beta1, beta2 = settings["beta1"], settings["beta2"]
        if "weight_decay" in settings:
            grad = grad + settings["weight_decay"] * weight
        mean = state["mean"] = beta1 * state["mean"] + (1 - beta1) * grad
        square = state["mean_square"] = beta2 * state["mean_square"] + (1 - beta2) * grad * grad
        # Both means start at 0, so early on they are too small by these factors.
        rate = settings["lr"] / (1 - beta1**step)
        correction = 1 / np.sqrt(1 - beta2**step)
        return weight - rate * mean / (np.sqrt(square) * correction + settings["eps"])

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        settings["beta1"] = setting("betas[0]", self.betas[0], below=1.0)
        settings["beta2"] = setting("betas[1]", self.betas[1], below=1.0)
        settings["eps"] = setting("eps", self.eps)
        if self.weight_decay:
            settings["weight_decay"] = setting("weight_decay", self.weight_decay)
        return settings


@compilable("lr", "betas", "eps", "weight_decay")
class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, step for step as `torch.optim.AdamW`.

    In `Adam` the decay is part of the gradient, and so is divided by the gradient's size.
    """

    def __init__(
        self,
        parameters: Iterable[Value],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
        *,
        clip_norm: float | None = None,
    ) -> None:
        super().__init__(parameters, lr, betas, eps, weight_decay, clip_norm=clip_norm)

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        shrunk = weight * (1 - settings["lr"] * settings.pop("weight_decay", 0.0))
        return super().rule(shrunk, grad, state, step, **settings)


def setting(name: str, number: Any, below: float = math.inf) -> float:
    """A setting as a float, checked to be at least 0 and less than `below`."""
    value = number if type(number) is float else real(number)
    if not 0.0 <= value < below:
        limit = "finite" if below == math.inf else f"less than {below:g}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {number!r}")
    return value
