"""Optimisers. Each is one rule for one weight, run on whole arrays or compiled."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from operator import is_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from autograd import Value
from autograd.core.edits import AnnouncingList, latest_edit
from autograd.core.ieee import Number, real
from autograd.parameter import ValueVector, adopt, next_serial
from nn.clipping import checked_limit, clipped, length
from nn.core.compiled_rules import compilable, stepped_natively

# Each living optimiser's parameters, and the serial of the first Parameter made after it took them.
vectors_in_training: WeakKeyDictionary[ValueVector, float] = WeakKeyDictionary()


class Optimizer:
    """Moves parameters against their gradients. A subclass gives `settings` and `rule`.

    Attributes:
        parameters: What it trains, which may change between steps. Plain Values become Parameters.
        lr: The learning rate. Like every setting, it can be changed between steps.
        clip_norm: If it is not None, a gradient that is longer is first scaled down to this length.
        state: What the rule remembers: for each name in `state_names`, one number per parameter.
        steps: How many updates it has made.
    """

    state_names: tuple[str, ...] = ()
    state: dict[str, Any]
    clip_norm: float | None = None
    _vector = ValueVector([])
    _followed: object = None
    _edit: object = None
    _when_copied: tuple[int, Any] | None = None  # steps and gradients, until a new one arrives

    def __init__(
        self, parameters: Iterable[Value], lr: float, *, clip_norm: float | None = None
    ) -> None:
        if hasattr(parameters, "parameters"):
            raise TypeError("an optimiser takes model.parameters(), not the model")
        self.parameters, self.state = list(parameters), {}
        self._follow_parameters()
        self.lr = lr
        if clip_norm is not None:
            self.clip_norm = checked_limit("clip_norm", clip_norm)
        self.steps = 0
        self.settings()

    @property
    def vector(self) -> ValueVector:
        """The parameters, to be read and written as one array."""
        if self._edit is not latest_edit[0] or self._followed is not self.parameters:
            self._follow_parameters()
        return self._vector

    @vector.setter
    def vector(self, vector: ValueVector) -> None:  # stored pickles have it by this name
        self._vector = vector

    def _follow_parameters(self) -> None:
        """The list may have been edited. A parameter that stays in it keeps its state."""
        old, new = self._vector.values, list({id(p): p for p in self.parameters}.values())
        if not new:
            raise ValueError("the optimiser was given no parameters")
        if len(old) != len(new) or not all(map(is_, old, new)):
            for i, p in enumerate(new):
                if not isinstance(p, Value) or p.operation is not None:
                    raise TypeError(
                        f"an optimiser trains leaf Values, but parameter {i} is {p!r:.60}"
                    )
            adopt(new)
            places = dict(zip(map(id, old), range(len(old))))
            taken = [places.get(id(p), -1) for p in new] if old else np.full(len(new), -1)
            for name in dict.fromkeys((*self.state_names, *self.state)):
                self.state[name] = np.append(self.state.get(name, ()), 0.0)[taken]
            self._vector = ValueVector(new)
        if self._followed is not self.parameters or len(self.parameters) != len(new):
            self.parameters = self._followed = AnnouncingList(new)
        self._edit = latest_edit[0]
        vectors_in_training.setdefault(self._vector, next_serial())

    def settings(self) -> dict[str, float]:
        """The checked numbers for `rule`. One that is switched off is left out, to save time."""
        return {"lr": setting("lr", self.lr)}

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        """The new weight. It may assign to `state`; `step` counts from 1."""
        raise NotImplementedError

    def step(self) -> None:
        """Update every parameter from its `.grad`."""
        if self._when_copied is not None or not stepped_natively(self):
            weights, grads, state = self.vector.read(), self.vector.read("grad"), dict(self.state)
            self._check_copy(grads)
            with np.errstate(all="ignore"):
                if (limit := self.clip_norm) is not None:
                    grads = clipped(grads, length(grads), checked_limit("clip_norm", limit))
                weights = self.rule(weights, grads, state, self.steps + 1.0, **self.settings())
            self.vector.write(weights)
            for name, numbers in state.items():
                self.state[name][:] = numbers
        self.steps += 1

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        self.vector.write(np.zeros(len(self.vector.values)), "grad")

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for name, item in (attributes | slots).items():
            object.__setattr__(self, name, item)
        with suppress(AttributeError):  # in a cycle, a part may not be restored yet
            self._when_copied = self.steps, self._vector.read("grad")

    def _check_copy(self, grads: Any) -> None:
        """A copy made without its model has Parameters of its own, which no gradient reaches."""
        if self._when_copied is None:
            return
        steps, copied = self._when_copied
        is_stale = np.array_equal(grads, copied)
        if grads.any() and is_stale and self.steps == steps:
            return  # it may have been copied between backward() and step()
        self._when_copied = None
        if is_stale or not grads.any():
            warnings.warn(
                "no gradient has reached this optimiser since it was copied or unpickled: copy it "
                "with its model in one call, as in deepcopy((model, optimizer)), or use nn.save",
                stacklevel=3,
            )


def setting(name: str, number: Any, below: float = math.inf) -> float:
    """A setting as a float, checked to be at least 0 and less than `below`."""
    value = number if type(number) is float else real(number)
    if not 0.0 <= value < below:
        limit = "finite" if below == math.inf else f"less than {below:g}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {number!r}")
    return value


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

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        if self.momentum:
            settings["momentum"] = setting("momentum", self.momentum)
        if self.weight_decay:
            settings["weight_decay"] = setting("weight_decay", self.weight_decay)
        return settings

    def rule(
        self, weight: Number, grad: Number, state: dict[str, Number], step: Number, **settings: Any
    ) -> Number:
        if "weight_decay" in settings:
            grad = grad + settings["weight_decay"] * weight
        if "momentum" in settings:
            grad = state["velocity"] = settings["momentum"] * state["velocity"] + grad
        return weight - settings["lr"] * grad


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

    def settings(self) -> dict[str, float]:
        settings = super().settings()
        settings["beta1"] = setting("betas[0]", self.betas[0], below=1.0)
        settings["beta2"] = setting("betas[1]", self.betas[1], below=1.0)
        settings["eps"] = setting("eps", self.eps)
        if self.weight_decay:
            settings["weight_decay"] = setting("weight_decay", self.weight_decay)
        return settings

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
