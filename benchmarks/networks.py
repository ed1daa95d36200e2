"""The networks to train, with the weights and data that every library starts from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from benchmarks.problems import Array


class Rule(NamedTuple):
    """An optimiser: its class name in `nn` and `torch.optim`, and its settings."""

    name: str = "SGD"
    lr: float = 0.01
    momentum: float = 0.0
    weight_decay: float = 0.0

    def build(self, library: Any, parameters: Any, **options: Any) -> Any:
        """That optimiser from `library`."""
        settings = {key: value for key, value in self._asdict().items() if key != "name" and value}
        return getattr(library, self.name)(parameters, **settings, **options)


class Net(NamedTuple):
    """An MLP with these layer sizes or, if `design` names one of DESIGNS, that model."""

    sizes: tuple[int, ...]
    activation: str = "relu"
    loss: str = "cross_entropy"
    rule: Rule = Rule()
    design: str = ""

    def weights(self) -> list[Array]:
        """For an MLP, one matrix per layer, with a row per neuron: its weights, then its bias."""
        rng = np.random.default_rng(0)
        shapes = [(nout, nin + 1) for nin, nout in pairwise(self.sizes)]
        shapes = DESIGNS[self.design].shapes if self.design else shapes
        return [rng.normal(size=shape) / np.sqrt(shape[-1]) for shape in shapes]

    def data(self, rows: int) -> tuple[Array, Any]:
        """Inputs, and targets of the kind that the loss takes."""
        rng = np.random.default_rng(1)
        X = rng.uniform(-1, 1, (rows, self.sizes[0]))
        scores = np.sin(X @ rng.normal(size=(self.sizes[0], self.sizes[-1])))
        targets = {
            "cross_entropy": scores.argmax(axis=1),
            "mse": scores,
            "hinge": np.sign(scores),
            "binary_cross_entropy_with_logits": (scores > 0).astype(float),
        }
        return X, targets[self.loss]

    def flops(self) -> int:
        """The arithmetic of an MLP's matrix products in training on one row."""
        products = [nin * nout for nin, nout in pairwise(self.sizes)]
        return 2 * (3 * sum(products) - products[0])  # the inputs need no gradient


# Models of one row, for arrays of Values (`xp` is NumPy) and for JAX's arrays alike.


def recurrent(xp: Any, weights: Sequence[Any], row: Any) -> Any:
    """A tanh cell of 12 units, over 8 steps of 4 inputs."""
    from_input, from_state, readout = weights
    state = xp.tanh(from_input @ row[:4])
    for start in range(4, 32, 4):
        state = xp.tanh(from_input @ row[start : start + 4] + from_state @ state)
    return readout @ state


def attention(xp: Any, weights: Sequence[Any], row: Any) -> Any:
    """One head over 6 tokens of 8 features."""
    tokens = row.reshape(6, 8)
    queries, keys, values = (tokens @ matrix for matrix in weights[:3])
    scores = xp.exp(queries @ keys.T / 8**0.5)
    mixed = scores / scores.sum(axis=1, keepdims=True) @ values
    return weights[3] @ mixed.sum(axis=0)


def convolution(xp: Any, weights: Sequence[Any], row: Any) -> Any:
    """4 filters of width 5, shared along 40 inputs."""
    filters, readout = weights
    windows = xp.stack([row[shift : shift + 36] for shift in range(5)])
    return readout @ xp.tanh(filters @ windows).reshape(-1)


def tied_autoencoder(xp: Any, weights: Sequence[Any], row: Any) -> Any:
    """The decoder is the encoder's transpose."""
    return xp.tanh(weights[0] @ row) @ weights[0]


class Design(NamedTuple):
    """A model that is no MLP, and the shapes of its weights."""

    forward: Callable[[Any, Sequence[Any], Any], Any]
    shapes: list[tuple[int, int]]


DESIGNS = {
    "recurrent": Design(recurrent, [(12, 4), (12, 12), (3, 12)]),
    "attention": Design(attention, [(8, 8), (8, 8), (8, 8), (3, 8)]),
    "convolution": Design(convolution, [(4, 5), (3, 144)]),
    "tied_autoencoder": Design(tied_autoencoder, [(12, 64)]),
}
