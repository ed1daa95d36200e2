"""The functions to differentiate, written once for every library."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import numpy.random  # NumPy loads it on first use, which must not be inside a timing
from numpy.typing import NDArray

Array = NDArray[np.float64]


def ten_ops(x: Any, relu: Callable[[Any], Any]) -> Any:
    a, b, c = x[0], x[1], x[2]
    d = a * b + c
    return relu(d * d - a) / (b**2 + 1) + c * a


def rosenbrock(x: Any) -> Any:
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


def euler_step(rates: Any, prey: Any, predators: Any, dt: float) -> tuple[Any, Any]:
    """One step of the Lotka-Volterra equations."""
    meetings = prey * predators
    return (
        prey + dt * (rates[0] * prey - rates[1] * meetings),
        predators + dt * (rates[2] * meetings - rates[3] * predators),
    )


DURATION = 10.0


def lotka_volterra(x: Any, steps: int) -> Any:
    """The final population, from four rates and the two starting populations."""
    prey, predators = x[4], x[5]
    for _ in range(steps):
        prey, predators = euler_step(x, prey, predators, DURATION / steps)
    return prey + predators


def pendulum_step(x: Any, angle: Any, speed: Any, dt: float, sin: Any) -> tuple[Any, Any]:
    """One semi-implicit Euler step of a damped pendulum, so each `sin` waits for the one before."""
    speed = speed - dt * (x[0] * sin(angle) + x[1] * speed)
    return angle + dt * speed, speed


def pendulum(x: Any, steps: int, sin: Any) -> Any:
    """The final angle, from the pull, the damping, and the starting angle and speed."""
    angle, speed = x[2], x[3]
    for _ in range(steps):
        angle, speed = pendulum_step(x, angle, speed, DURATION / steps, sin)
    return angle


class Problem(NamedTuple):
    """A function of a vector, by name, and the number of its variables or steps."""

    name: str
    size: int = 0

    def start(self) -> Array:
        """Where it is evaluated."""
        if self.name == "ten_ops":
            return np.array([1.5, -2.0, 0.5])
        if self.name == "lotka_volterra":
            return np.array([1.1, 0.4, 0.1, 0.4, 10.0, 5.0])
        if self.name == "pendulum":
            return np.array([9.8, 0.1, 2.0, 0.0])
        return np.random.default_rng(0).uniform(-1, 1, self.size)

    def rows(self, count: int) -> Array:
        """Points around the start."""
        return self.start() + np.random.default_rng(1).normal(size=(count, len(self.start())))

    def on_scalars(self, relu: Callable[[Any], Any], sin: Any = np.sin) -> Callable[[Any], Any]:
        """The function, one scalar at a time."""
        if self.name == "ten_ops":
            return lambda x: ten_ops(x, relu)
        if self.name == "lotka_volterra":
            return lambda x: lotka_volterra(x, self.size)
        if self.name == "pendulum":
            return lambda x: pendulum(x, self.size, sin)
        return rosenbrock if self.name == "rosenbrock" else self.on_arrays(np)

    def on_arrays(self, xp: Any) -> Callable[[Any], Any]:
        """The function in whole-array operations, where `xp` is NumPy or JAX's version of it."""
        if self.name == "rosenbrock":
            return lambda x: xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
        matrix = np.random.default_rng(2).normal(size=(3 * self.size, self.size)) / 8
        functions: dict[str, Callable[[Any], Any]] = {
            "ten_ops": lambda x: ten_ops(x, lambda y: xp.maximum(y, 0)),
            "logistic_regression": lambda x: xp.sum(xp.log1p(xp.exp(matrix @ x))) + x @ x,
            "tanh_layer": lambda x: xp.tanh(matrix @ x),
            "pendulum_chain": lambda x: xp.sin(x[2:] - x[1:-1]) - xp.sin(x[1:-1] - x[:-2]),
        }
        return functions[self.name]
