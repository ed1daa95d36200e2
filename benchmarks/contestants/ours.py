"""This library, compiled."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import llvmlite.binding  # noqa: F401  (loading a library is no part of anyone's first result)
import numpy as np

import autograd as ag
import autograd.compiler.calls.jit
import nn
from benchmarks.gradbench import EVALS
from benchmarks.job import Job, training
from benchmarks.networks import DESIGNS, Net
from benchmarks.problems import Problem

warnings.simplefilter("error", nn.EagerWarning)

EPOCHS = 20  # enough for the epochs to stand out from the rest of a call of fit


def _program(transform: str, problem: Problem) -> ag.Program:
    return ag.compile(getattr(ag, transform)(problem.on_scalars(ag.relu)), problem.start())


def _hot(job: Job, calls: int) -> Job:
    """The first calls are interpreted."""
    for _ in range(calls):
        job.run()
    return job


def derivative(transform: str, problem: Problem) -> Job:
    return _hot(Job(partial(_program(transform, problem), problem.start())), 200)


ordinary_call = derivative


def mapped(problem: Problem, rows: int) -> Job:
    return Job(partial(_program("value_and_grad", problem).map, problem.rows(rows)))


def first_gradient(problem: Problem) -> Job:
    return Job(lambda: _program("value_and_grad", problem)(problem.start()))


def first_eval(name: str) -> Job:
    problem = EVALS[name]()
    gradient = ag.jit(ag.value_and_grad(lambda x: problem.in_loops(ag, x)))
    return Job(partial(gradient, problem.start))


def hot_eval(name: str) -> Job:
    return _hot(first_eval(name), 2000)


def _values(net: Net) -> list[Any]:
    return [np.frompyfunc(ag.Value, 1, 1)(matrix) for matrix in net.weights()]


class ByHand(nn.Module):
    """An MLP that shares no code with `nn.MLP`, and has a loss of its own."""

    def __init__(self, net: Net) -> None:
        self.layers = [matrix.tolist() for matrix in _values(net)]
        self.activation = getattr(ag, net.activation)

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            totals = [sum(w * xi for w, xi in zip(ws, x)) + ws[-1] for ws in layer]
            x = totals if layer is self.layers[-1] else [self.activation(t) for t in totals]
        return x


_LOSSES_BY_HAND: dict[str, Callable[[Any, Any], Any]] = {
    "cross_entropy": lambda logits, label: ag.logsumexp(logits) - ag.take(logits, label),
    "mse": lambda outs, targets: sum((o - t) ** 2 for o, t in zip(outs, targets)) / len(outs),
}


class OnArrays(nn.Module):
    """One of DESIGNS, on object arrays of Values."""

    def __init__(self, net: Net) -> None:
        self.weights, self.forward = _values(net), DESIGNS[net.design].forward

    def __call__(self, x: Any) -> Any:
        return list(self.forward(np, self.weights, np.asarray(x, dtype=object)))


def build(net: Net, by_hand: bool = False) -> tuple[Any, Any, Any]:
    """The model, its loss and its optimiser."""
    model: nn.Module
    if by_hand or net.design:
        model = ByHand(net) if by_hand else OnArrays(net)
    else:
        model = nn.MLP(net.sizes[0], net.sizes[1:], activation=net.activation)
        for p, data in zip(model.parameters(), np.concatenate(net.weights(), axis=None)):
            p.data = data
    loss = _LOSSES_BY_HAND[net.loss] if by_hand else getattr(nn, net.loss)
    return model, loss, net.rule.build(nn, model.parameters())


def train_step(net: Net, batch: int, by_hand: bool = False) -> Job:
    return training(partial(nn.train_step(*build(net, by_hand)), *net.data(batch)))


def first_step(net: Net, batch: int) -> Job:
    parts, data = build(net), net.data(batch)
    return Job(lambda: nn.train_step(*parts)(*data))


def _fit(net: Net, rows: int, batch: int, by_hand: bool) -> Callable[..., list[float]]:
    (model, loss, optimizer), (X, y) = build(net, by_hand), net.data(rows)
    fit = partial(nn.fit, model, X, y, loss=loss, optimizer=optimizer, batch_size=batch)
    return lambda epochs, shuffle=True: fit(epochs=epochs, shuffle=shuffle, progress=False).loss


def epoch(net: Net, rows: int, batch: int, by_hand: bool = False) -> Job:
    """What one more epoch adds to a call of `fit`."""
    fit = _fit(net, rows, batch, by_hand)
    return Job(partial(fit, 1 + EPOCHS), partial(fit, 2, False), partial(fit, 1), EPOCHS)


def epochs(net: Net, rows: int, batch: int, count: int) -> Job:
    """A whole call of `fit`, with all that it does before its first epoch."""
    fit = _fit(net, rows, batch, False)
    return Job(partial(fit, count), partial(fit, 2, False))


def predict(net: Net, rows: int) -> Job:
    return Job(partial(nn.predict, build(net)[0], net.data(rows)[0]))
