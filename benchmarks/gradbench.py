"""Six of GradBench's problems, each as plain scalar loops and in whole-array operations.

Each takes one flat vector. The loops use `m.exp` and the like, where `m` is `autograd`; the arrays
use `xp`, which is `jax.numpy`, and `scan`.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from benchmarks.problems import Array


class Eval(NamedTuple):
    """A function of a vector in its two forms, and where it is evaluated."""

    start: Array
    in_loops: Callable[[Any, Any], Any]
    in_arrays: Callable[[Any, Any, Any], Any]


def _normal(*shape: int) -> Array:
    return np.random.default_rng(shape).normal(size=shape)


def _rows(x: Any, length: int) -> list[Any]:
    return [list(x[i : i + length]) for i in range(0, len(x), length)]


def _logsumexp(m: Any, xs: Any) -> Any:
    peak = max(xs)
    return peak + m.log(sum(m.exp(x - peak) for x in xs))


def _logsumexp_of_rows(xp: Any, xs: Any) -> Any:
    peak = xs.max(axis=-1)
    return peak + xp.log(xp.exp(xs - peak[..., None]).sum(axis=-1))


def llsq(points: int = 1024, terms: int = 128) -> Eval:
    """A polynomial fitted to a step."""
    times = np.linspace(-1, 1, points)
    pairs = list(zip(times.tolist(), np.sign(times).tolist()))

    def in_loops(m: Any, x: Any) -> Any:
        total = 0.0
        for t, sign in pairs:
            residual, power = sign, 1.0
            for coefficient in x:
                residual -= coefficient * power
                power *= t
            total += residual * residual
        return total / 2

    def in_arrays(xp: Any, scan: Any, x: Any) -> Any:
        powers = times[:, None] ** np.arange(terms)
        return xp.sum((np.sign(times) - powers @ x) ** 2) / 2

    return Eval(_normal(terms), in_loops, in_arrays)


def ode(size: int = 1000, steps: int = 10) -> Eval:
    """Runge-Kutta on a chain in which each state feeds the next."""
    h = 2.0 / steps

    def in_loops(m: Any, x: Any) -> Any:
        def slopes(y: Any) -> Any:
            return [x[0]] + [x[i] * y[i - 1] for i in range(1, size)]

        y = [0.0] * size
        for _ in range(steps):
            k1 = slopes(y)
            k2 = slopes([a + h / 2 * k for a, k in zip(y, k1)])
            k3 = slopes([a + h / 2 * k for a, k in zip(y, k2)])
            k4 = slopes([a + h * k for a, k in zip(y, k3)])
            y = [a + h / 6 * (p + 2 * q + 2 * r + s) for a, p, q, r, s in zip(y, k1, k2, k3, k4)]
        return sum(y)  # the last state alone is still 0 after so few steps

    def in_arrays(xp: Any, scan: Any, x: Any) -> Any:
        def slopes(y: Any) -> Any:
            return x * xp.concatenate([xp.ones(1), y[:-1]])

        def step(y: Any, _: None) -> Any:
            k1 = slopes(y)
            k2 = slopes(y + h / 2 * k1)
            k3 = slopes(y + h / 2 * k2)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slopes(y + h * k3)), None

        return scan(step, xp.zeros(size), length=steps)[0].sum()

    return Eval(1 + 0.1 * _normal(size), in_loops, in_arrays)


def lse(size: int = 10_000) -> Eval:
    """logsumexp, from its parts."""
    return Eval(_normal(size), _logsumexp, lambda xp, scan, x: _logsumexp_of_rows(xp, x))


def lstm(layers: int = 2, steps: int = 256, width: int = 14) -> Eval:
    """An LSTM with diagonal weights, which predicts the next row of bits."""
    bits = (_normal(steps + 1, width) > 0).astype(float)
    rows = bits.tolist()

    def cell(m: Any, weights: Any, x: Any, hidden: Any, memory: Any) -> Any:
        forget = m.sigmoid(x * weights[0] + weights[1])
        let_in = m.sigmoid(hidden * weights[2] + weights[3])
        let_out = m.sigmoid(x * weights[4] + weights[5])
        memory = memory * forget + let_in * m.tanh(hidden * weights[6] + weights[7])
        return let_out * m.tanh(memory), memory

    def in_loops(m: Any, x: Any) -> Any:
        cells, (first, last, bias) = _rows(x[3 * width :], 8), _rows(x[: 3 * width], width)
        states, total = [(0.0, 0.0)] * len(cells), 0.0
        for row, following in pairwise(rows):
            signal = [w * bit for w, bit in zip(first, row)]
            for i, weights in enumerate(cells):
                states[i] = cell(m, weights, signal[i % width], *states[i])
                signal[i % width] = states[i][0]
            scores = [s * w + b for s, w, b in zip(signal, last, bias)]
            scale = m.log(sum(m.exp(score) for score in scores) + 2)
            total += sum(bit * (score - scale) for bit, score in zip(following, scores))
        return -total / (steps * width)

    def in_arrays(xp: Any, scan: Any, x: Any) -> Any:
        first, last, bias = x[: 3 * width].reshape(3, width)
        cells = x[3 * width :].reshape(layers, width, 8).transpose(0, 2, 1)

        class Functions:
            sigmoid, tanh = staticmethod(lambda z: 1 / (1 + xp.exp(-z))), staticmethod(xp.tanh)

        def step(states: Any, row: Any) -> Any:
            signal, new = first * row, []
            for weights, state in zip(cells, states):
                new.append(cell(Functions, weights, signal, *state))
                signal = new[-1][0]
            return new, signal

        scores = scan(step, [(xp.zeros(width),) * 2] * layers, bits[:-1])[1] * last + bias
        scale = xp.log(xp.exp(scores).sum(axis=1, keepdims=True) + 2)
        return -xp.sum(bits[1:] * (scores - scale)) / (steps * width)

    return Eval(_normal((3 + 8 * layers) * width), in_loops, in_arrays)


def gmm(size: int = 5, clusters: int = 5, count: int = 1000) -> Eval:
    """The likelihood of a Gaussian mixture, with a triangular root for each precision."""
    points, each = _normal(count, size), 1 + 2 * size + size * (size - 1) // 2
    rows, below = points.tolist(), np.tril_indices(size, -1)

    def in_loops(m: Any, x: Any) -> Any:
        parts = []
        for weight, *rest in _rows(x, each):
            mean, logs, lower = rest[:size], rest[size : 2 * size], iter(rest[2 * size :])
            root = [[next(lower) for _ in range(i)] + [m.exp(logs[i])] for i in range(size)]
            parts.append((weight + sum(logs), mean, root))
        total = 0.0
        for point in rows:
            terms = []
            for offset, mean, root in parts:
                centred = [p - c for p, c in zip(point, mean)]
                scaled = [sum(r * c for r, c in zip(row, centred)) for row in root]
                terms.append(offset - 0.5 * sum(s * s for s in scaled))
            total += _logsumexp(m, terms)
        return total - count * _logsumexp(m, x[::each])

    def in_arrays(xp: Any, scan: Any, x: Any) -> Any:
        weights, means, logs, lower = xp.split(x.reshape(-1, each), [1, 1 + size, 1 + 2 * size], 1)
        roots = (xp.exp(logs)[:, None] * xp.eye(size)).at[:, below[0], below[1]].set(lower)
        scaled = xp.einsum("kij,nkj->nki", roots, points[:, None] - means)
        terms = weights[:, 0] + logs.sum(axis=1) - 0.5 * (scaled**2).sum(axis=2)
        return _logsumexp_of_rows(xp, terms).sum() - count * _logsumexp_of_rows(xp, weights[:, 0])

    return Eval(0.3 * _normal(clusters * each), in_loops, in_arrays)


def kmeans(clusters: int = 10, size: int = 8, count: int = 1000) -> Eval:
    """The squared distance from each point to its nearest centre."""
    points = _normal(count, size)
    rows = points.tolist()

    def in_loops(m: Any, x: Any) -> Any:
        centres = _rows(x, size)
        return sum(
            min(sum((c - p) ** 2 for c, p in zip(centre, point)) for centre in centres)
            for point in rows
        )

    def in_arrays(xp: Any, scan: Any, x: Any) -> Any:
        return ((points[:, None] - x.reshape(-1, size)) ** 2).sum(axis=2).min(axis=1).sum()

    return Eval(_normal(clusters * size), in_loops, in_arrays)


EVALS: dict[str, Callable[[], Eval]] = {
    "llsq, 1,024 by 128": llsq,
    "ode, 1,000 by 10 steps": ode,
    "lse, 10,000": lse,
    "lstm, 2 layers, 256 steps": lstm,
    "gmm, 5 by 5, 1,000 points": gmm,
    "kmeans, 10 by 8, 1,000 points": kmeans,
}
