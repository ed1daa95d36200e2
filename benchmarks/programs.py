"""Whole programs as people write them: training, the update, evaluation and sampling.

Each is given a `Library` and a number of steps, and draws from `random`. It returns the losses and
samples that it would print, on which the libraries must agree.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from typing import Any

from benchmarks import loops
from benchmarks.loops import Matrix, added, linear, softmax

_MARK = 26  # This token begins and ends each word.


class Library:
    """An engine's `Value` and decorator, an Adam, and the weights that have been made so far."""

    def __init__(self, engine: str, has_own_adam: bool) -> None:
        module = import_module(engine)
        self.Value, self.jit = module.Value, getattr(module, "jit", lambda function: function)
        self.Adam = Adam if has_own_adam else import_module("nn").Adam
        self.weights: list[Any] = []
        self._rng = random.Random(0)

    def matrix(self, rows: int, columns: int, spread: float = 0.08) -> Matrix:
        gauss = self._rng.gauss
        made = [[self.Value(gauss(0, spread)) for _ in range(columns)] for _ in range(rows)]
        self.weights += [w for row in made for w in row]
        return made

    def layers(self, *sizes: int) -> list[Matrix]:
        return [self.matrix(outputs, inputs, inputs**-0.5) for inputs, outputs in pairwise(sizes)]


class Adam:
    def __init__(self, weights: list[Any], lr: float) -> None:
        self.weights, self.lr, self.steps = weights, lr, 0
        self.means, self.squares = [0.0] * len(weights), [0.0] * len(weights)

    def step(self) -> None:
        self.steps += 1
        for i, w in enumerate(self.weights):
            self.means[i] = 0.9 * self.means[i] + (1 - 0.9) * w.grad
            self.squares[i] = 0.999 * self.squares[i] + (1 - 0.999) * w.grad**2
            mean = self.means[i] / (1 - 0.9**self.steps)
            square = self.squares[i] / (1 - 0.999**self.steps)
            w.data -= self.lr * mean / (math.sqrt(square) + 1e-8)

    def zero_grad(self) -> None:
        for w in self.weights:
            w.grad = 0


def _descend(weights: list[Any], rate: float) -> None:
    for w in weights:
        w.data -= rate * w.grad
        w.grad = 0


def _network(layers: list[Matrix], xs: list[Any]) -> list[Any]:
    for layer in layers[:-1]:
        xs = [h.tanh() for h in linear(layer, xs)]
    return linear(layers[-1], xs)


def _choose(chances: list[Any]) -> int:
    return random.choices(range(len(chances)), weights=[chance.data for chance in chances])[0]


def _sample(following: Callable[..., int], *memory: list[Any]) -> list[int]:
    """A word, by a function of the last token, its place, and lists that it may change."""
    word = [_MARK]
    for place in range(16):
        word.append(following(word[-1], place, *memory))
        if word[-1] == _MARK:
            break
    return word


def _clusters(rows: int, columns: int, classes: int) -> list[tuple[list[float], int]]:
    centres = [[random.gauss(0, 1) for _ in range(columns)] for _ in range(classes)]
    labels = [random.randrange(classes) for _ in range(rows)]
    return [([random.gauss(middle, 1) for middle in centres[label]], label) for label in labels]


def gpt(library: Library, steps: int, samples: int = 20) -> list[float]:
    """Sampling appends to a cache of keys and values."""
    scores, word = loops.transformer(library.matrix), loops.words(_MARK, 2, 15)
    optimizer = library.Adam(library.weights, lr=0.003)

    @library.jit
    def learn(word: list[int]) -> float:
        loss = loops.word_loss(scores, word)
        loss.backward()
        return loss.data

    @library.jit
    def update() -> None:
        optimizer.step()
        optimizer.zero_grad()

    @library.jit
    def following(token: int, place: int, keys: Matrix, values: Matrix) -> int:
        return _choose(softmax([2 * score for score in scores(token, place, keys, values)]))

    losses = []
    for _ in range(steps):
        losses.append(learn(*word()))
        update()
    return losses + [token for _ in range(samples) for token in _sample(following, [], [])]


def recurrent(library: Library, steps: int, samples: int = 20, width: int = 24) -> list[float]:
    """Every function is passed the weights."""
    heights = {"symbols": _MARK + 1, "carry": width, "last": _MARK + 1}
    model = {name: library.matrix(height, width) for name, height in heights.items()}
    word, descend = loops.words(_MARK, 2, 15), library.jit(_descend)

    def cell(model: dict[str, Matrix], token: int, state: list[Any]) -> tuple[list[Any], list[Any]]:
        state = [h.tanh() for h in added(model["symbols"][token], linear(model["carry"], state))]
        return softmax(linear(model["last"], state)), state

    @library.jit
    def word_loss(model: dict[str, Matrix], word: list[int]) -> Any:
        state, total = [0.0] * width, 0.0
        for token, target in pairwise(word):
            chances, state = cell(model, token, state)
            total -= chances[target].log()
        return total / (len(word) - 1)

    @library.jit
    def following(token: int, _: int, model: dict[str, Matrix], states: Matrix) -> int:
        chances, states[0] = cell(model, token, states[0])
        return _choose(chances)

    found = []
    for _ in range(steps):
        loss = word_loss(model, *word())
        loss.backward()
        descend(library.weights, 0.1)
        found.append(loss.data)
    for _ in range(samples):
        found += _sample(following, model, [[0.0] * width])
    return found


def gan(library: Library, steps: int, samples: int = 20, batch: int = 8) -> list[float]:
    """One function draws a minibatch and noise, and steps two optimisers."""
    generator = library.layers(4, 12, 12, 2)
    split = len(library.weights)
    critic = library.layers(2, 12, 12, 1)
    generator_adam = library.Adam(library.weights[:split], lr=0.001)
    critic_adam = library.Adam(library.weights[split:], lr=0.001)
    ring = [(1 + math.cos(angle) / 2, math.sin(angle) / 2) for angle in range(200)]

    @library.jit
    def invent() -> list[Any]:
        return _network(generator, [random.gauss(0, 1) for _ in range(4)])

    def surprise(points: list[Any], sign: int) -> Any:
        """The critic's logistic loss, with a sign of 1 for real points and -1 for invented ones."""
        return sum((1 + (-sign * _network(critic, p)[0]).exp()).log() for p in points) / batch

    def improve(optimizer: Adam, loss: Any) -> float:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.data

    @library.jit
    def step() -> tuple[float, float]:
        real = random.choices(ring, k=batch)
        fake = [[x.data for x in invent()] for _ in range(batch)]
        critic_loss = improve(critic_adam, surprise(real, 1) + surprise(fake, -1))
        return critic_loss, improve(generator_adam, surprise([invent() for _ in range(batch)], 1))

    losses = [loss for _ in range(steps) for loss in step()]
    return losses + [x.data for _ in range(samples) for x in invent()]


class _BatchNorm:
    def __init__(self, library: Library, width: int) -> None:
        self.gains, self.shifts = library.matrix(2, width)
        self.means, self.variances = [0.0] * width, [1.0] * width

    def __call__(self, rows: Matrix, training: bool) -> Matrix:
        normalised: Matrix = [[] for _ in rows]
        for j in range(len(self.gains)):
            mean, variance = self.means[j], self.variances[j]
            if training:
                mean = sum(row[j] for row in rows) / len(rows)
                variance = sum((row[j] - mean) ** 2 for row in rows) / len(rows)
                self.means[j] += 0.1 * (mean.data - self.means[j])
                self.variances[j] += 0.1 * (variance.data - self.variances[j])
            scale = (1 + self.gains[j]) * (variance + 1e-5) ** -0.5
            for row, new in zip(rows, normalised):
                new.append((row[j] - mean) * scale + self.shifts[j])
        return normalised


def batch_norm(library: Library, steps: int, samples: int = 100) -> list[float]:
    """Training writes running statistics, which evaluation reads."""
    table, (*hidden, last) = _clusters(400, 6, 4), library.layers(6, 12, 12, 4)
    norms = [_BatchNorm(library, len(layer)) for layer in hidden]

    @library.jit
    def loss(batch: list[tuple[list[float], int]], training: bool) -> Any:
        rows = [row for row, _ in batch]
        for layer, norm in zip(hidden, norms):
            rows = norm([linear(layer, row) for row in rows], training)
            rows = [[h.relu() for h in row] for row in rows]
        chances = [softmax(linear(last, row))[label] for row, (_, label) in zip(rows, batch)]
        return -sum(chance.log() for chance in chances) / len(batch)

    @library.jit
    def step(batch: list[tuple[list[float], int]], rate: float) -> float:
        result = loss(batch, training=True)
        result.backward()
        _descend(library.weights, rate)
        return result.data

    losses = [step(random.sample(table, 16), 0.05 * (1 - done / steps)) for done in range(steps)]
    return losses + [loss([row], training=False).data for row in table[:samples]]


def dropout(library: Library, steps: int, samples: int = 100) -> list[float]:
    """Each unit is dropped by an `if` on a draw, whose arms append."""
    table, (first, last) = _clusters(200, 24, 10), library.layers(24, 48, 10)

    @library.jit
    def loss(row: list[float], label: int, training: bool) -> Any:
        hidden = [h.tanh() for h in linear(first, row)]
        if training:
            kept = []
            for h in hidden:
                if random.random() < 0.25:
                    kept.append(library.Value(0.0))
                else:
                    kept.append(h / 0.75)
            hidden = kept
        return -softmax(linear(last, hidden))[label].log()

    @library.jit
    def step() -> float:
        result = loss(*random.choice(table), training=True)
        result.backward()
        _descend(library.weights, 0.01)
        return result.data

    losses = [step() for _ in range(steps)]
    return losses + [loss(*row, training=False).data for row in table[:samples]]


def convolution(library: Library, steps: int, samples: int = 50) -> list[float]:
    """Max-pooling is an `if` whose arms return hand-made nodes."""

    def larger(a: Any, b: Any) -> Any:
        if a.data < b.data:
            return library.Value(b.data, (a, b), (0.0, 1.0))
        return library.Value(a.data, (a, b), (1.0, 0.0))

    def pool(patch: list[Any]) -> Any:
        return larger(larger(*patch[:2]), larger(*patch[2:]))

    loss, picture = loops.convolution(library.matrix, pool=pool)
    loss, descend, losses = library.jit(loss), library.jit(_descend), []
    for _ in range(steps):
        result = loss(*picture())
        result.backward()
        descend(library.weights, 0.01)
        losses.append(result.data)
    return losses + [loss(*picture()).data for _ in range(samples)]


def reinforce(library: Library, steps: int, samples: int = 20) -> list[float]:
    """A walker on a line draws each move from its policy, and is rewarded for ending near 0."""
    policy, moves = library.layers(3, 24, 16, 5), [-0.4, -0.1, 0.0, 0.1, 0.4]
    optimizer, baseline = library.Adam(library.weights, lr=0.003), 0.0

    @library.jit
    def play() -> tuple[Any, float]:
        place, log_chance = random.uniform(-2, 2), 0.0
        for time in range(8):
            chances = softmax(_network(policy, [place, time / 8, 1.0]))
            move = _choose(chances)
            log_chance += chances[move].log()
            place += moves[move]
        return log_chance, -abs(place)

    @library.jit
    def step() -> float:
        nonlocal baseline
        log_chance, reward = play()
        loss = (baseline - reward) * log_chance
        baseline += 0.05 * (reward - baseline)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return reward

    rewards = [step() for _ in range(steps)]
    return [*rewards, *(play()[1] for _ in range(samples)), *(w.data for w in library.weights)]
