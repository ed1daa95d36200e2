"""Time each public feature on a small input and on one ten times its size.

Run `python -m benchmarks.features`. A ratio well above 10 would mean work that grows too fast.
"""

from __future__ import annotations

import copy
import pickle
import random
import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import autograd as ag
import nn
from benchmarks.problems import rosenbrock
from benchmarks.table import duration, row
from benchmarks.worker import warm_up

Work = Callable[[], Any]
rng = np.random.default_rng(0)


def network(weights: int) -> nn.MLP:
    return nn.MLP(weights // 13, [12, 3], init="he", seed=0)


def graph(ops: int) -> ag.Value:
    return rosenbrock([ag.Value(x) for x in rng.normal(size=ops // 8)])


def fit_epoch(model: Any, X: Any, loss: Any = nn.cross_entropy, rule: Any = nn.SGD) -> Work:
    optimizer, y = rule(model.parameters(), lr=1e-4), rng.integers(0, 3, len(X))
    return partial(nn.fit, model, X, y, loss=loss, optimizer=optimizer, progress=False)


def table(rows: int) -> Any:
    return rng.normal(size=(rows, 30))


def perceptrons(edges: int) -> nn.Network:
    return nn.Network.from_sizes([30, edges // 33, 3], seed=0)


def backpropagate(edges: int) -> Work:
    return partial(perceptrons(edges).backpropagate, [0.1] * 30, [0, 1, 0], alpha=0.1)


def compiled_on_a_list(variables: int) -> Work:
    x = rng.normal(size=variables).tolist()
    return partial(ag.compile(ag.grad(rosenbrock), x), x)


def draw_loss(weights: int) -> Work:
    loss = nn.cross_entropy(network(weights)(rng.normal(size=weights // 13)), 0)
    loss.backward()
    return lambda: ag.draw(loss).svg


def command_line(terms: int) -> Work:
    command = [sys.executable, "-m", "autograd", "+".join(["sin(x)"] * terms), "x=1"]
    return partial(subprocess.run, command, check=True, capture_output=True)


class OwnSGD(nn.SGD):
    """It has a step of its own, which therefore runs in Python."""

    def step(self) -> None:
        super().step()


def features(folder: Path) -> list[tuple[str, int, Callable[[int], Work]]]:
    """What is timed, its small size, and how to set it up for a size."""
    file, small = folder / "model.npz", partial(nn.MLP, 30, [12, 3], seed=0)

    def on(make: Callable[[int], Any], use: Callable[[Any], Any]) -> Callable[[int], Work]:
        return lambda size: partial(use, make(size))

    def noisy(logits: Any, label: int) -> Any:
        return ag.logsumexp(logits) - logits[label] + random.random()

    return [
        ("Eager `grad`, variables", 100, on(np.ones, ag.grad(rosenbrock))),
        (
            "Eager `jacobian`, entries",
            400,
            on(lambda n: np.ones(round(n**0.5)), ag.jacobian(np.tanh)),
        ),
        (
            "Eager `hessian`, entries",
            400,
            on(lambda n: np.ones(round(n**0.5)), ag.hessian(rosenbrock)),
        ),
        ("`deepcopy` of a graph, ops", 1000, on(graph, copy.deepcopy)),
        ("A `Program` called on a list, variables", 100, compiled_on_a_list),
        ("`fit` epoch on an array, rows", 1000, lambda n: fit_epoch(small(), table(n))),
        ("`fit` epoch on lists, rows", 1000, lambda n: fit_epoch(small(), table(n).tolist())),
        (
            "`fit` epoch on a DataFrame, rows",
            1000,
            lambda n: fit_epoch(small(), pd.DataFrame(table(n))),
        ),
        (
            "`fit` epoch with your own optimiser, rows",
            1000,
            lambda n: fit_epoch(small(), table(n), rule=OwnSGD),
        ),
        (
            "`fit` epoch that falls back to Python, rows",
            100,
            lambda n: fit_epoch(small(), table(n), noisy),
        ),
        (
            "`fit` epoch of a `Network` on 1,000 rows, edges",
            330,
            lambda n: fit_epoch(perceptrons(n), table(1000), lambda out, _: nn.sse(out, [0, 1, 0])),
        ),
        ("`Network.backpropagate`, edges", 330, backpropagate),
        ("Building an `MLP`, weights", 13_000, lambda n: partial(network, n)),
        (
            "`save` and `load`, weights",
            13_000,
            on(network, lambda m: (nn.save(m, file), nn.load(m, file))),
        ),
        (
            "Pickling a model and back, weights",
            13_000,
            on(network, lambda m: pickle.loads(pickle.dumps(m))),
        ),
        ("`draw` of a graph to SVG, ops", 100, on(graph, lambda y: ag.draw(y).svg)),
        ("`draw` of a network's loss to SVG, weights", 1300, draw_loss),
        ("`explain` to HTML, ops", 200, on(graph, lambda y: ag.explain(y).html)),
        ("The command line, terms", 10, command_line),
    ]


def seconds(work: Work) -> float:
    """The best of five timings, after the first calls, which may compile."""
    warm_up(work)
    calls = max(1, round(0.02 / timeit.timeit(work, number=1)))
    return min(timeit.repeat(work, "import gc; gc.enable()", number=calls, repeat=5)) / calls


def main() -> None:
    warnings.simplefilter("ignore", nn.EagerWarning)
    print("| Feature, and what its size counts | Size | Time | At 10 times the size | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name, size, prepare in features(Path(folder)):
            small, large = seconds(prepare(size)), seconds(prepare(10 * size))
            cells = name, f"{size:,}", duration(small), duration(large), f"{large / small:.1f}"
            print(row(*cells))


if __name__ == "__main__":
    main()
