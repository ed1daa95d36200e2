"""Functions on which native code has little or nothing to gain, for `benchmarks.never_lose`."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from autograd import Value


class Loop(NamedTuple):
    """A function that is called over and over, with `backward()` on each Value that it returns.

    Attributes:
        function: What is decorated.
        arguments: Gives the arguments of the call with a given number.
        weights: The Values whose gradients are compared.
        is_summed: Whether the results are added up, for a single `backward()` at the end.
    """

    function: Callable[..., Any]
    arguments: Callable[[int], tuple[Any, ...]]
    weights: list[Value]
    is_summed: bool = False


def _numbers(count: int) -> list[float]:
    return [random.uniform(-1, 1) for _ in range(count)]


def _values(count: int) -> list[Value]:
    return [Value(x) for x in _numbers(count)]


def _one_number(_: int) -> tuple[float]:
    return (random.uniform(-1, 1),)


def _squared_dot(weights: list[Value], row: Any) -> Value:
    return sum(w * x for w, x in zip(weights, row)) ** 2


def _recurrence(w: Value, xs: Any) -> Value:
    state = w
    for x in xs:
        state = (w * state + x).tanh()
    return state


def embeddings(rows: int, is_summed: bool = False) -> Loop:
    table = [_values(16) for _ in range(rows)]

    def loss(user: int, item: int, rating: float) -> Value:
        return (sum(a * b for a, b in zip(table[user], table[item])) - rating) ** 2

    def arguments(_: int) -> tuple[int, int, float]:
        return random.randrange(rows), random.randrange(rows), random.random()

    return Loop(loss, arguments, [w for row in table for w in row], is_summed)


def slice_of_array() -> Loop:
    weights, X = _values(8), np.random.default_rng(0).normal(size=2_000_000)
    return Loop(lambda y: _squared_dot(weights, X[:8]) * y, _one_number, weights)


def setting_beside_rows() -> Loop:
    weights, config = _values(8), {"scale": 0.5, "rows": [_numbers(8) for _ in range(50_000)]}

    def loss(row: list[float]) -> Value:
        return config["scale"] * _squared_dot(weights, row)

    return Loop(loss, lambda call: (config["rows"][call % 50_000],), weights)


def row_of_array() -> Loop:
    weights, X = _values(16), np.random.default_rng(0).normal(size=(400_000, 16))
    return Loop(
        lambda i: _squared_dot(weights, X[i]), lambda _: (random.randrange(len(X)),), weights
    )


def sequences(length: Callable[[int], int]) -> Loop:
    w = Value(0.5)
    return Loop(lambda xs: _recurrence(w, xs), lambda call: (_numbers(length(call)),), [w])


def straight_line() -> Loop:
    w, b = _values(2)
    return Loop(lambda x, y: (w * x + b - y) ** 2, lambda _: tuple(_numbers(2)), [w, b])


def tiny() -> Loop:
    return Loop(lambda x: 2 * x + 1, _one_number, [])


def new_lengths() -> Loop:
    w = Value(0.5)
    return Loop(lambda xs: w * sum(xs), lambda call: (_numbers(call + 1),), [w])


def new_strings() -> Loop:
    scores = dict(zip("0123456789", _values(10)))

    def loss(text: str) -> Value:
        return sum(scores[digit].tanh() for digit in text) ** 2

    return Loop(loss, lambda call: (f"{call * 7919:012}",), list(scores.values()))


def new_objects() -> Loop:
    class Sample:
        def __init__(self) -> None:
            self.row = _numbers(16)

    weights = _values(16)
    return Loop(lambda sample: _squared_dot(weights, sample.row), lambda _: (Sample(),), weights)


def endless_paths() -> Loop:
    w = Value(0.5)

    def loss(xs: list[float]) -> Value:
        total = w
        for x in xs:
            while x < 0.5:
                total, x = (total * w + x).tanh(), x + 0.4
        return total

    return Loop(loss, lambda _: (_numbers(20),), [w])


def printing() -> Loop:
    w = Value(0.5)

    def loss(xs: list[float]) -> Value:
        result = _recurrence(w, xs)
        print(f"{result.data:.4f}")
        return result

    return Loop(loss, lambda _: (_numbers(10),), [w])


def clock() -> Loop:
    w, deadline = Value(0.5), time.monotonic() + 3600

    def loss(xs: list[float]) -> Value:
        return _recurrence(w, xs) if time.monotonic() < deadline else w

    return Loop(loss, lambda _: (_numbers(10),), [w])


def large_argument(convert: Callable[[list[list[float]]], Any]) -> Loop:
    weights, table = _values(16), convert([_numbers(16) for _ in range(10_000)])

    def loss(table: Any, i: int) -> Value:
        return _squared_dot(weights, table[i])

    return Loop(loss, lambda _: (table, random.randrange(len(table))), weights)


def matrices_of_floats() -> Loop:
    matrices = [[_numbers(16) for _ in range(16)] for _ in range(4)]

    def score(matrix: list[list[float]], xs: list[float]) -> float:
        return sum(max(0.0, sum(w * x for w, x in zip(row, xs))) for row in matrix)

    return Loop(score, lambda _: (random.choice(matrices), _numbers(16)), [])


def history(is_read: bool) -> Loop:
    weights, losses = _values(16), [0.0]

    def loss(row: list[float]) -> Value:
        result = _squared_dot(weights, row)
        losses.append(result.data)
        return result - losses[-2] if is_read else result

    return Loop(loss, lambda _: (_numbers(16),), weights)


def list_in_attribute() -> Loop:
    class Model:
        def __init__(self) -> None:
            self.weights, self.rows = _values(16), [_numbers(4) for _ in range(100_000)]

        def loss(self, row: list[float]) -> Value:
            return _squared_dot(self.weights, row)

    model = Model()
    return Loop(Model.loss, lambda _: (model, _numbers(16)), model.weights)


def numpy_on_argument() -> Loop:
    w, generator = Value(0.5), np.random.default_rng(0)
    A, batches = generator.normal(size=(100, 100)), generator.normal(size=(10, 100, 100))
    return Loop(lambda X: w * np.tanh(A @ X).mean(), lambda call: (batches[call % 10],), [w])


def bag_of_words() -> Loop:
    weights = _values(500)

    def loss(tokens: list[int]) -> Value:
        counts = [0.0] * len(weights)
        for token in tokens:
            counts[token] += 1.0
        return _squared_dot(weights, counts)

    return Loop(loss, lambda _: (random.choices(range(500), k=200),), weights)


def medians() -> Loop:
    weights = _values(20)

    def loss(rows: list[list[float]]) -> Value:
        return _squared_dot(weights, [sorted(row)[30] for row in rows])

    return Loop(loss, lambda _: ([_numbers(60) for _ in weights],), weights)


LOOPS: dict[str, Callable[[], Loop]] = {
    "Two rows of a table of 200 by 16 Values": partial(embeddings, 200),
    "Two rows of a table of 5,000 by 16 Values": partial(embeddings, 5000),
    "Two rows of 5,000, with all the calls summed": partial(embeddings, 5000, is_summed=True),
    "`X[:8]` of a 16 MB array": slice_of_array,
    "A setting in a dict that also holds 50,000 rows": setting_beside_rows,
    "`X[i]` of a 50 MB array": row_of_array,
    "Sequences with lengths up to 400": partial(sequences, lambda _: random.randint(1, 400)),
    "Sequences that get longer every 20 calls": partial(sequences, lambda call: 1 + call // 20),
    "One sample of a straight line": straight_line,
    "A tiny function of a float": tiny,
    "Ever new lengths": new_lengths,
    "Ever new strings": new_strings,
    "Ever new objects": new_objects,
    "Endless paths": endless_paths,
    "A function that prints": printing,
    "A function that reads a clock": clock,
    "One row of an argument, a list of 10,000": partial(large_argument, list),
    "One row of an argument, an array of 10,000": partial(large_argument, np.array),
    "One of four matrices of floats as an argument": matrices_of_floats,
    "A history that grows": partial(history, is_read=False),
    "A history that grows, and is read": partial(history, is_read=True),
    "An untouched list of 100,000 rows in an attribute": list_in_attribute,
    "NumPy's product of two matrices": numpy_on_argument,
    "Counting 200 tokens in a list of 500": bag_of_words,
    "Sorting 20 rows of floats": medians,
}
