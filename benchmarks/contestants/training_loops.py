"""Whole training loops, with nothing changed but the `Value` and one decorator."""

from __future__ import annotations

import random
from collections.abc import Callable
from importlib import import_module
from itertools import count
from typing import Any

from benchmarks import loops
from benchmarks.job import Job


def _step(engine: str, model: str, has_own_adam: bool) -> Callable[[], float]:
    Value, rng, weights = import_module(engine).Value, random.Random(0), []

    def matrix(rows: int, columns: int) -> loops.Matrix:
        made = [[Value(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]
        weights.extend(w for row in made for w in row)
        return made

    loss, arguments = getattr(loops, model)(matrix)
    loss = getattr(import_module(engine), "jit", lambda f: f)(loss)
    update = _adam(weights) if has_own_adam else _library_adam(weights)

    def step() -> float:
        result = loss(*arguments())
        result.backward()
        update()
        return result.data

    return step


_RATE = 0.003


def _adam(weights: list[Any]) -> Callable[[], None]:
    means, squares, steps = [0.0] * len(weights), [0.0] * len(weights), count(1)

    def update() -> None:
        t = next(steps)
        for i, w in enumerate(weights):
            means[i] = 0.9 * means[i] + (1 - 0.9) * w.grad
            squares[i] = 0.999 * squares[i] + (1 - 0.999) * w.grad**2
            mean, square = means[i] / (1 - 0.9**t), squares[i] / (1 - 0.999**t)
            w.data -= _RATE * mean / (square**0.5 + 1e-8)
            w.grad = 0

    return update


def _library_adam(weights: list[Any]) -> Callable[[], None]:
    optimizer = import_module("nn").Adam(weights, lr=_RATE)

    def update() -> None:
        optimizer.step()
        optimizer.zero_grad()

    return update


def whole_run(engine: str, model: str, steps: int, has_own_adam: bool) -> Job:
    """Its result is the last loss. Ours includes loading the compiler, recording and compiling."""

    def run() -> float:
        step = _step(engine, model, has_own_adam)
        return [step() for _ in range(steps)][-1]

    import_module(engine)
    return Job(run)


def hot_step(engine: str, model: str, has_own_adam: bool) -> Job:
    step = _step(engine, model, has_own_adam)
    steps = 1 if model in ("regression", "adaptive_solver") else 10  # or their lengths vary

    def check() -> list[float]:
        losses = [step() for _ in range(3)]
        for _ in range(1000 if engine == "autograd" else 0):
            step()
        return losses

    return Job(lambda: [step() for _ in range(steps)], check, units=steps)
