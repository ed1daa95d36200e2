"""PyTorch: `nn.Sequential` and a fused optimiser, on one thread or on all."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.job import Job, training
from benchmarks.networks import Net

_THREADS = sorted({1, torch.get_num_threads()})


def build(net: Net, fused: bool = True) -> tuple[Any, Callable[[Any, Any], float]]:
    """The model, and a function that trains it on one batch."""
    layers: list[Any] = []
    for matrix in map(torch.from_numpy, net.weights()):
        linear = torch.nn.Linear(matrix.shape[1] - 1, len(matrix), dtype=torch.float64)
        linear.load_state_dict({"weight": matrix[:, :-1], "bias": matrix[:, -1]})
        layers += linear, {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[net.activation]()
    model = torch.nn.Sequential(*layers[:-1])
    optimizer = net.rule.build(torch.optim, model.parameters(), fused=fused)
    loss_of = {"cross_entropy": torch.nn.CrossEntropyLoss, "mse": torch.nn.MSELoss}[net.loss]()

    def step(X: Any, y: Any) -> float:
        optimizer.zero_grad()
        loss = loss_of(model(X), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return model, step


def _on(threads: int, work: Callable[..., Any], *args: Any) -> Any:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return work(*args)


def train_step(net: Net, batch: int) -> list[Job]:
    data = [torch.from_numpy(array) for array in net.data(batch)]
    return [training(partial(_on, threads, build(net)[1], *data)) for threads in _THREADS]


def epoch(net: Net, rows: int, batch: int) -> list[Job]:
    X, y = map(torch.from_numpy, net.data(rows))

    def on_threads(threads: int) -> Job:
        step = build(net)[1]

        def run(order: Callable[[int], Any]) -> float:
            losses = [step(X[chosen], y[chosen]) for chosen in order(rows).split(batch)]
            return sum(losses) / len(losses)

        return Job(
            partial(_on, threads, run, torch.randperm),
            check=lambda: [run(torch.arange) for _ in range(2)],
        )

    return [on_threads(threads) for threads in _THREADS]
