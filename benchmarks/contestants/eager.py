"""Eager programs. They run on micrograd and on this library with only the import changed."""

from __future__ import annotations

import gc
import random
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import count, pairwise
from operator import methodcaller
from typing import Any

import numpy as np

from benchmarks.job import Job, training
from benchmarks.problems import Problem


def gradient(engine: str, problem: Problem) -> Job:
    Value = import_module(engine).Value
    function, start = problem.on_scalars(methodcaller("relu")), problem.start().tolist()

    def run() -> tuple[float, list[float]]:
        xs = [Value(x) for x in start]
        y = function(xs)
        y.backward()
        return y.data, [x.grad for x in xs]

    return Job(run, bytes_per_node=_bytes_per_node(Value, lambda: function([*map(Value, start)])))


def _bytes_per_node(Value: type, build: Callable[[], Any]) -> float:
    """All that a graph holds after `backward()`, its floats included, over its number of Values."""

    def population() -> int:
        gc.collect()
        return sum(isinstance(item, Value) for item in gc.get_objects())

    before = population()
    tracemalloc.start()
    output = build()
    output.backward()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / (population() - before)


def neurons_by_hand(engine: str, row_count: int) -> Job:
    """A 16-16-16-1 network, with every product and sum a node."""
    Value, rng = import_module(engine).Value, random.Random(0)
    layers = [
        [[Value(rng.uniform(-1, 1)) for _ in range(nin + 1)] for _ in range(nout)]
        for nin, nout in pairwise([16, 16, 16, 1])
    ]
    weights = [w for layer in layers for neuron in layer for w in neuron]
    rows = [[rng.uniform(-1, 1) for _ in range(16)] for _ in range(row_count)]

    def forward(x: list[Any]) -> Any:
        for layer in layers:
            totals = [sum((w * xi for w, xi in zip(ws, x)), ws[-1]) for ws in layer]
            x = totals if layer is layers[-1] else [total.relu() for total in totals]
        return x[0]

    def run() -> tuple[float, list[float]]:
        for w in weights:
            w.grad = 0
        loss: Any = sum((forward([Value(x) for x in row]) - 1) ** 2 for row in rows)
        loss.backward()
        return loss.data, [w.grad for w in weights]

    return Job(run)


def constants(engine: str, steps: int) -> Job:
    """The logistic map, in which two ops of three have a plain number for an argument."""
    Value = import_module(engine).Value

    def run() -> float:
        x = Value(0.3)
        for _ in range(steps):
            x = 3.2 * x * (1 - x)
        x.backward()
        return x.data

    return Job(run)


def update(engine: str, kind: str) -> Job:
    make = getattr(import_module(engine), kind)
    weights = [make(0.1) for _ in range(4000)]
    for w in weights:
        w.grad = 0.5

    def run() -> float:
        for w in weights:
            w.data -= 0.01 * w.grad
        return weights[0].data

    return training(run)


def transform(problem: Problem) -> Job:
    gradient = import_module("autograd").value_and_grad(problem.on_scalars(methodcaller("relu")))
    return Job(partial(gradient, problem.start().tolist()))


def _moons_step(engine: str, nn: str, decorate: Callable[[Any], Any]) -> Callable[[], float]:
    """A step of the demo that comes with micrograd: 2-16-16-1, hinge loss and L2, 100 points."""
    Value, angles = import_module(engine).Value, np.linspace(0, np.pi, 50)
    moon = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    X = np.vstack([moon, [1, 0.5] - moon]) + np.random.default_rng(0).normal(0, 0.1, (100, 2))
    y = np.repeat([-1, 1], 50)
    random.seed(1337)
    model, steps = import_module(nn).MLP(2, [16, 16, 1]), count()

    @decorate
    def loss_and_accuracy(batch_size: int | None = None) -> tuple[Any, float]:
        rows, labels = X, y
        if batch_size:
            batch = np.random.permutation(len(X))[:batch_size]
            rows, labels = X[batch], y[batch]
        scores = list(map(model, [list(map(Value, row)) for row in rows]))
        losses = [(1 + -label * score).relu() for label, score in zip(labels, scores)]
        data_loss: Any = sum(losses) * (1.0 / len(losses))
        right = [(label > 0) == (score.data > 0) for label, score in zip(labels, scores)]
        return data_loss + 1e-4 * sum(p * p for p in model.parameters()), sum(right) / len(right)

    def step() -> float:
        loss, _ = loss_and_accuracy()
        model.zero_grad()
        loss.backward()
        learning_rate = 1.0 - 0.9 * min(next(steps), 100) / 100
        for p in model.parameters():
            p.data -= learning_rate * p.grad
        return loss.data

    return step


def two_moons(engine: str, nn: str) -> Job:
    return training(_moons_step(engine, nn, lambda function: function))


def two_moons_run(engine: str, nn: str) -> Job:
    """All 100 steps, with the loss under `jit` if there is one."""
    module, _ = import_module(engine), import_module(nn)

    def run() -> float:
        step = _moons_step(engine, nn, getattr(module, "jit", lambda function: function))
        return [step() for _ in range(100)][-1]

    return Job(run)
