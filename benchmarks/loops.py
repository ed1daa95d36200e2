"""Models as people write them for micrograd: scalar loops over lists, not meant for a compiler.

A model is given what makes a matrix of new weights. It returns its loss function, and what gives
that function's arguments at each step.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from itertools import pairwise
from typing import Any

Matrix = list[list[Any]]
NewMatrix = Callable[[int, int], Matrix]
Scores = Callable[[int, int, Matrix, Matrix], list[Any]]
Model = tuple[Callable[..., Any], Callable[[], tuple[Any, ...]]]


def linear(rows: Matrix, xs: list[Any]) -> list[Any]:
    return [sum(w * x for w, x in zip(row, xs)) for row in rows]


def softmax(scores: list[Any]) -> list[Any]:
    peak = max(score.data for score in scores)
    terms = [(score - peak).exp() for score in scores]
    total = sum(terms)
    return [term / total for term in terms]


def added(xs: list[Any], ys: list[Any]) -> list[Any]:
    return [x + y for x, y in zip(xs, ys)]


def words(letters: int, shortest: int, longest: int) -> Callable[[], tuple[list[int]]]:
    """Each is as long as a first name tends to be, and has a mark at both ends."""
    rng = random.Random(1)

    def word() -> tuple[list[int]]:
        length = min(longest, shortest + int(rng.gammavariate(5, 0.95)))
        start = rng.randrange(letters)
        body = [(start + i * rng.choice((1, 2))) % letters for i in range(length)]
        return ([letters, *body, letters],)

    return word


def transformer(matrix: NewMatrix, width: int = 16, heads: int = 4, tokens: int = 27) -> Scores:
    """One layer, in microgpt's shape: 4,192 weights. It appends to the keys and the values."""
    symbols, places, last = matrix(tokens, width), matrix(16, width), matrix(tokens, width)
    ask, key, value, mix = (matrix(width, width) for _ in range(4))
    up, down, part = matrix(4 * width, width), matrix(width, 4 * width), width // heads

    def normalised(xs: list[Any]) -> list[Any]:
        scale = (sum(x * x for x in xs) / len(xs) + 1e-5) ** -0.5
        return [x * scale for x in xs]

    def attend(query: list[Any], keys: Matrix, values: Matrix) -> list[Any]:
        found = []
        for head in (range(start, start + part) for start in range(0, width, part)):
            shares = softmax([sum(query[i] * k[i] for i in head) / part**0.5 for k in keys])
            found += [sum(share * v[i] for share, v in zip(shares, values)) for i in head]
        return found

    def scores(token: int, place: int, keys: Matrix, values: Matrix) -> list[Any]:
        x = normalised(added(symbols[token], places[place]))
        seen = normalised(x)
        keys.append(linear(key, seen))
        values.append(linear(value, seen))
        x = added(x, linear(mix, attend(linear(ask, seen), keys, values)))
        x = added(x, linear(down, [h.relu() for h in linear(up, normalised(x))]))
        return linear(last, x)

    return scores


def word_loss(scores: Scores, word: list[int]) -> Any:
    keys, values, losses = [], [], []
    for place in range(len(word) - 1):
        losses.append(-softmax(scores(word[place], place, keys, values))[word[place + 1]].log())
    return sum(losses) / len(losses)


def gpt(matrix: NewMatrix) -> Model:
    scores = transformer(matrix)
    return lambda word: word_loss(scores, word), words(26, 2, 15)


def recurrent(matrix: NewMatrix, width: int = 24, tokens: int = 27) -> Model:
    symbols, carry, last = matrix(tokens, width), matrix(width, width), matrix(tokens, width)

    def loss(word: list[int]) -> Any:
        state, total = [0.0] * width, 0.0
        for token, following in pairwise(word):
            state = [h.tanh() for h in added(symbols[token], linear(carry, state))]
            total -= softmax(linear(last, state))[following].log()
        return total

    return loss, words(tokens - 1, 2, 15)


def _largest(patch: list[Any]) -> Any:
    return max(patch, key=lambda v: v.data)


def convolution(
    matrix: NewMatrix, side: int = 12, filters: int = 4, pool: Callable[[list[Any]], Any] = _largest
) -> Model:
    """Filters of 3 by 3, ReLU, the largest of each 2 by 2, and ten classes."""
    kernels, rng = [matrix(3, 3) for _ in range(filters)], random.Random(1)
    last = matrix(10, filters * (side // 2 - 1) ** 2)

    def loss(image: list[list[float]], label: int) -> Any:
        features = []
        for kernel in kernels:
            plane = [[None] * (side - 2) for _ in range(side - 2)]
            for row in range(side - 2):
                for column in range(side - 2):
                    total: Any = 0
                    for i in range(3):
                        for j in range(3):
                            total += kernel[i][j] * image[row + i][column + j]
                    plane[row][column] = total.relu()
            for row in range(0, side - 2, 2):
                for column in range(0, side - 2, 2):
                    patch = plane[row][column : column + 2] + plane[row + 1][column : column + 2]
                    features.append(pool(patch))
        return -softmax(linear(last, features))[label].log()

    def picture() -> tuple[Any, ...]:
        return [[rng.random() for _ in range(side)] for _ in range(side)], rng.randrange(10)

    return loss, picture


def policy_gradient(matrix: NewMatrix, width: int = 16) -> Model:
    """REINFORCE, on episodes of 10 to 60 steps."""
    first, last, rng = matrix(width, 4), matrix(2, width), random.Random(1)

    def loss(episode: list[tuple[list[float], int, float]]) -> Any:
        total, reward_to_go = 0.0, 0.0
        for state, action, reward in reversed(episode):
            reward_to_go = reward + 0.99 * reward_to_go
            chances = softmax(linear(last, [h.tanh() for h in linear(first, state)]))
            total -= chances[action].log() * reward_to_go
        return total / len(episode)

    def play() -> tuple[Any, ...]:
        states = [[rng.gauss(0, 1) for _ in range(4)] for _ in range(rng.randint(10, 60))]
        return ([(state, rng.randrange(2), rng.gauss(0, 1)) for state in states],)

    return loss, play


def adaptive_solver(matrix: NewMatrix) -> Model:
    """A damped oscillator by Heun's method, whose step shrinks where Euler's would differ."""
    [[stiffness, damping]] = matrix(1, 2)

    def slopes(x: Any, v: Any) -> tuple[Any, Any]:
        return v, -(4 + stiffness) * x - (0.3 + damping) * v - x * x * x

    def loss(start: float) -> Any:
        x, v, time, step = stiffness * 0 + start, damping * 0, 0.0, 0.1
        while time < 5:
            step = min(step, 5 - time)
            dx, dv = slopes(x, v)
            later_dx, later_dv = slopes(x + step * dx, v + step * dv)
            error = step / 2 * math.hypot((later_dx - dx).data, (later_dv - dv).data)
            if error < 0.01:
                x, v = x + step / 2 * (dx + later_dx), v + step / 2 * (dv + later_dv)
                time += step
            step *= min(2.0, 0.8 * math.sqrt(0.01 / (error + 1e-12)))
        return (x - 0.2) ** 2 + v**2

    return loss, lambda: (1.0,)


def regression(matrix: NewMatrix, rows: int = 20_000, columns: int = 5) -> Model:
    rng, [weights], [[bias]] = random.Random(1), matrix(1, columns), matrix(1, 1)
    X = [[rng.gauss(0, 1) for _ in range(columns)] for _ in range(rows)]
    y = [sum(row) + rng.gauss(0, 1) for row in X]

    def loss() -> Any:
        errors = (sum(w * x for w, x in zip(weights, row)) + bias - t for row, t in zip(X, y))
        return sum(error**2 for error in errors) / rows

    return loss, tuple
