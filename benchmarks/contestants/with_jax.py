"""JAX: vectorised and jitted, with `scan` for loops and epochs, and its data already on device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.gradbench import EVALS
from benchmarks.job import Job, training
from benchmarks.networks import DESIGNS, Net, Rule
from benchmarks.problems import DURATION, Problem, euler_step, pendulum_step

# Every call is waited for, so handing it to another thread would only add to its time.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


def _function(problem: Problem, unroll: int = 1) -> Callable[[Any], Any]:
    def lotka_volterra(x: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            return euler_step(rates, state[0], state[1], DURATION / problem.size), None

        rates = tuple(x[:4])
        return sum(jax.lax.scan(step, (x[4], x[5]), length=problem.size, unroll=unroll)[0])

    def pendulum(x: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            return pendulum_step(rates, state[0], state[1], DURATION / problem.size, jnp.sin), None

        rates = tuple(x[:2])
        return jax.lax.scan(step, (x[2], x[3]), length=problem.size, unroll=unroll)[0][0]

    scans = {"lotka_volterra": lotka_volterra, "pendulum": pendulum}
    return scans.get(problem.name) or problem.on_arrays(jnp)


def _waited(function: Callable[..., Any], *args: Any) -> Job:
    args = jax.device_put(args)
    compiled = jax.jit(function)
    if isinstance(compiled(*args), tuple):  # jax.block_until_ready costs microseconds more
        return Job(lambda: [result.block_until_ready() for result in compiled(*args)])
    return Job(lambda: compiled(*args).block_until_ready())


def derivative(transform: str, problem: Problem) -> list[Job]:
    transforms = ["jacfwd", "jacrev"] if transform == "jacobian" else [transform]
    unrolls = (1, 4) if problem.name in ("lotka_volterra", "pendulum") else (1,)
    return [
        _waited(getattr(jax, name)(_function(problem, unroll)), problem.start())
        for name in transforms
        for unroll in unrolls
    ]


def ordinary_call(transform: str, problem: Problem) -> Job:
    function, x = jax.jit(getattr(jax, transform)(_function(problem))), problem.start()
    return Job(lambda: [np.asarray(output) for output in function(x)])


def mapped(problem: Problem, rows: int) -> Job:
    return _waited(jax.vmap(jax.value_and_grad(_function(problem))), problem.rows(rows))


def first_eval(name: str) -> Job:
    problem = EVALS[name]()
    gradient = jax.jit(jax.value_and_grad(partial(problem.in_arrays, jnp, jax.lax.scan)))
    start = jax.device_put(problem.start)
    return Job(lambda: [result.block_until_ready() for result in gradient(start)])


hot_eval = first_eval


def _weights(net: Net) -> Any:
    layers = [(matrix[:, :-1].T.copy(), matrix[:, -1].copy()) for matrix in net.weights()]
    return jax.tree.map(jnp.array, net.weights() if net.design else layers)


def _forward(net: Net, weights: Any, X: Any) -> Any:
    if net.design:
        return jax.vmap(partial(DESIGNS[net.design].forward, jnp, weights))(X)
    for w, b in weights[:-1]:
        X = getattr(jax.nn, net.activation)(X @ w + b)
    return X @ weights[-1][0] + weights[-1][1]


_LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "cross_entropy": lambda z, y: -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], axis=1),
    "mse": lambda z, y: (z - y) ** 2,
    "hinge": lambda z, y: jax.nn.relu(1 - y * z),
    "binary_cross_entropy_with_logits": lambda z, y: jax.nn.softplus(z) - y * z,
}


def _start(net: Net) -> tuple[Any, Any]:
    """The weights, and what the optimiser remembers."""
    weights = _weights(net)
    zeros = partial(jax.tree.map, jnp.zeros_like, weights)
    if net.rule.name == "Adam":
        return weights, (zeros(), zeros(), jnp.zeros(()))
    return weights, zeros() if net.rule.momentum else None


def _update(rule: Rule, weights: Any, memory: Any, grads: Any) -> tuple[Any, Any]:
    each = jax.tree.map
    if rule.weight_decay:
        grads = each(lambda g, w: g + rule.weight_decay * w, grads, weights)
    if rule.name == "Adam":
        mean = each(lambda m, g: 0.9 * m + 0.1 * g, memory[0], grads)
        square = each(lambda v, g: 0.999 * v + 0.001 * g * g, memory[1], grads)
        t = memory[2] + 1
        memory = mean, square, t
        grads = each(
            lambda m, v: m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8), mean, square
        )
    elif rule.momentum:
        grads = memory = each(lambda v, g: rule.momentum * v + g, memory, grads)
    return each(lambda w, g: w - rule.lr * g, weights, grads), memory


def _step(net: Net, state: Any, X: Any, y: Any) -> tuple[Any, Any]:
    def mean_loss(weights: Any) -> Any:
        return _LOSSES[net.loss](_forward(net, weights, X), y).mean()

    loss, grads = jax.value_and_grad(mean_loss)(state[0])
    return _update(net.rule, state[0], state[1], grads), loss


def _carrying(net: Net, advance: Callable[..., Any], donate: bool) -> Callable[..., Any]:
    """`advance(state, ...) -> (state, loss)`, jitted, as a function that keeps its own state."""
    state, compiled = _start(net), jax.jit(advance, donate_argnums=(0,) if donate else ())

    def run(*args: Any) -> Any:
        nonlocal state
        state, loss = compiled(state, *args)
        return loss.block_until_ready()

    return run


def train_step(net: Net, batch: int) -> list[Job]:
    data = jax.device_put(net.data(batch))
    steps = [_carrying(net, partial(_step, net), donate) for donate in (True, False)]
    return [training(partial(step, *data)) for step in steps]


def first_step(net: Net, batch: int) -> Job:
    return Job(train_step(net, batch)[0].run)


def epochs(net: Net, rows: int, batch: int, count: int = 1) -> list[Job]:
    data, rng = jax.device_put(net.data(rows)), np.random.default_rng(0)

    def gather_each(state: Any, X: Any, y: Any, order: Any) -> Any:
        state, losses = jax.lax.scan(lambda s, i: _step(net, s, X[i], y[i]), state, order)
        return state, losses.mean()

    def gather_first(state: Any, X: Any, y: Any, order: Any) -> Any:
        state, losses = jax.lax.scan(lambda s, xy: _step(net, s, *xy), state, (X[order], y[order]))
        return state, losses.mean()

    def job(advance: Callable[..., Any]) -> Job:
        one_epoch = partial(_carrying(net, advance, donate=True), *data)
        return Job(
            lambda: [one_epoch(rng.permutation(rows).reshape(-1, batch)) for _ in range(count)],
            check=lambda: [float(one_epoch(np.arange(rows).reshape(-1, batch))) for _ in range(2)],
        )

    return [job(gather_each), job(gather_first)]


epoch = epochs


def predict(net: Net, rows: int) -> Job:
    return _waited(partial(_forward, net), _weights(net), net.data(rows)[0])
