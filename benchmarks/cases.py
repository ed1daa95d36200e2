"""What is timed, against whom, and to what target."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from benchmarks.gradbench import EVALS
from benchmarks.networks import Net, Rule
from benchmarks.problems import Problem
from benchmarks.worker import Entry


class Case(NamedTuple):
    """A row of the table.

    Attributes:
        name: The work.
        ours: This library's entry.
        peers: The entries of which the fastest is the one to beat.
        target: The least that its time over ours may be, or None.
        float32: JAX in single precision, shown but not compared.
        cold: Whether first calls are timed, in new processes.
        comparable: Whether the peers compute the same numbers.
        most_bytes: The target for memory per node, or None.
        most_megabytes: The target for the peak memory of a cold run's process, or None.
        flops: The arithmetic in the work, if its share of the machine's peak is wanted.
    """

    name: str
    ours: Entry
    peers: list[Entry]
    target: float | None
    float32: Entry | None = None
    cold: bool = False
    comparable: bool = True
    most_bytes: int | None = None
    most_megabytes: int | None = None
    flops: int = 0


JAX, TORCH, CASADI = "JAX", "PyTorch", "CasADi"
_MODULES = {JAX: "with_jax", TORCH: "with_torch", CASADI: "with_casadi"}

TEN_OPS = Problem("ten_ops")
ROSENBROCK = Problem("rosenbrock", 1000)
ODE = Problem("lotka_volterra", 2000)
DIGITS = Net((784, 16, 16, 10))
SMALL = Net((2, 16, 16, 1), "tanh", "mse", Rule("Adam", 0.001))
ROWS = 4096


def _ours(workload: str, *args: Any) -> Entry:
    return Entry("ours", f"ours.{workload}", args)


def _versus(name: str, libraries: list[str], target: float | None, work: str, *args: Any) -> Case:
    peers = [Entry(library, f"{_MODULES[library]}.{work}", args) for library in libraries]
    float32 = Entry("JAX float32", f"with_jax.{work}", args) if JAX in libraries else None
    return Case(name, _ours(work, *args), peers, target, float32)


def eager() -> Iterator[Case]:
    def case(name: str, target: float, workload: str, *args: Any) -> Case:
        ours = Entry("ours, eager", f"eager.{workload}", ("autograd.engine", *args))
        args = tuple("micrograd.nn" if arg == "nn" else arg for arg in args)
        peer = Entry("micrograd", f"eager.{workload}", ("micrograd.engine", *args))
        return Case(f"Eager: {name}", ours, [peer], target)

    yield case("10-op expression", 2.5, "gradient", TEN_OPS)
    yield case("Rosenbrock, 1,000 variables", 10, "gradient", ROSENBROCK)._replace(most_bytes=260)
    yield case("Lotka-Volterra, 2,000 steps", 10, "gradient", ODE)._replace(most_bytes=260)
    for rows in (8, 100):  # micrograd's time a node grows with the graph
        yield case(f"neurons written by hand, {rows} rows", 8, "neurons_by_hand", rows)
    yield case("two-moons training step", 30, "two_moons", "nn")
    yield case("`3.2 * x * (1 - x)`, 5,000 times", 10, "constants", 5000)
    for kind, target in ("Value", 1 / 1.2), ("Parameter", 1 / 2):
        ours = Entry("ours, eager", "eager.update", ("autograd", kind))
        peer = Entry("micrograd", "eager.update", ("micrograd.engine", "Value"))
        yield Case(f"Eager: `p.data -= lr * p.grad`, 4,000 {kind}s", ours, [peer], target)
    peer = Entry("ours, eager", "eager.gradient", ("autograd", ROSENBROCK), "`backward()`")
    ours = Entry("ours, eager", "eager.transform", (ROSENBROCK,))
    yield Case("Eager: `grad` of Rosenbrock", ours, [peer], 1 / 1.3)


def _loops(workload: str, *args: Any, has_own_adam: bool = True) -> tuple[Entry, list[Entry]]:
    """The same loop under `jit`, and on a plain Value, which always has a hand-written Adam."""
    workload = f"training_loops.{workload}"
    peer = Entry("micrograd", workload, ("benchmarks.plain_value", True, *args), "plain `Value`")
    return Entry("ours", workload, ("autograd", has_own_adam, *args)), [peer]


def jit() -> Iterator[Case]:
    entries = partial(_loops, "hot_step", has_own_adam=False)
    yield Case("A step of a small GPT, `nn.Adam`", *entries("gpt"), 1000)
    for model in "recurrent", "convolution", "policy_gradient", "adaptive_solver", "regression":
        yield Case(f"A step of {model.replace('_', ' ')}", *entries(model), None)


def runs() -> Iterator[Case]:
    """Whole programs. The peer takes minutes for the GPT, and 10 to 20 s for most others."""
    name, gpt = "A small GPT, 1,000 steps and 20 samples", partial(_loops, "whole_run", "gpt", 1000)
    yield Case(f"{name}, hand-written Adam", *gpt(), 100, cold=True, most_megabytes=300)
    yield Case(f"{name}, `nn.Adam`", *gpt(has_own_adam=False), 100, cold=True)
    for name, program, steps in [
        ("An RNN whose weights are an argument", "recurrent", 500),
        ("A GAN with noise and a hand-written Adam", "gan", 1000),
        ("Batch norm with running statistics", "batch_norm", 1000),
        ("An MLP with hand-written dropout", "dropout", 3500),
        ("A convolution with max-pooling", "convolution", 1000),
        ("REINFORCE with `random.choices`", "reinforce", 1500),
    ]:
        yield Case(f"{name}, {steps:,} steps", *_loops("whole_run", program, steps), 15, cold=True)
    ours = Entry("ours", "eager.two_moons_run", ("autograd", "nn"))
    peer = Entry("micrograd", "eager.two_moons_run", ("micrograd.engine", "micrograd.nn"))
    yield Case("micrograd's two-moons demo, 100 steps", ours, [peer], 300, cold=True)


def step() -> Iterator[Case]:
    for batch in (1, 32, 256):
        name = f"`train_step` 784-16-16-10, batch {batch}"
        yield _versus(name, [JAX, TORCH], 2, "train_step", DIGITS, batch)


def fit() -> Iterator[Case]:
    epoch, large = f"`fit` epoch of {ROWS:,} rows", Net((784, 128, 10))
    yield _versus(f"{epoch}, 784-16-16-10, batch 32", [JAX], 2, "epoch", DIGITS, ROWS, 32)
    yield _versus(f"{epoch}, 2-16-16-1, tanh, Adam, batch 32", [JAX], 2, "epoch", SMALL, ROWS, 32)
    case = _versus(f"{epoch}, 784-128-10, batch 64", [JAX, TORCH], 1, "epoch", large, ROWS, 64)
    yield case._replace(flops=large.flops() * ROWS)
    name = "`fit`, a whole repeat call of 10 epochs, 784-16-16-10"
    yield _versus(name, [JAX], None, "epochs", DIGITS, ROWS, 32, 10)
    yield _versus("`predict` 10,000 rows, 784-16-16-10", [JAX], 2, "predict", DIGITS, 10_000)


def hand() -> Iterator[Case]:
    for name, workload, args in [
        ("`train_step` 784-16-16-10, batch 32", "train_step", (DIGITS, 32)),
        ("`fit` epoch, 784-16-16-10", "epoch", (DIGITS, ROWS, 32)),
        ("`fit` epoch, 2-16-16-1", "epoch", (SMALL, ROWS, 32)),
    ]:
        mlp = _ours(workload, *args)._replace(label="`nn.MLP`")
        yield Case(f"By hand: {name}", _ours(workload, *args, True), [mlp], 1 / 1.3)


def scalar() -> Iterator[Case]:
    both = [JAX, CASADI]
    for name, transform, problem in [
        ("gradient: Rosenbrock, 1,000 variables", "value_and_grad", ROSENBROCK),
        ("gradient: Lotka-Volterra, 2,000 steps", "value_and_grad", ODE),
        ("gradient: pendulum, 2,000 steps", "value_and_grad", Problem("pendulum", 2000)),
        ("Hessian: Rosenbrock, 50 variables", "hessian", Problem("rosenbrock", 50)),
    ]:
        yield _versus(f"Compiled {name}", both, 2, "derivative", transform, problem)
    yield _versus("`Program.map`: 10-op gradient, 100,000 rows", both, 2, "mapped", TEN_OPS, 10**5)
    name = "One call of a compiled 10-op gradient"
    yield _versus(name, both, 4, "ordinary_call", "value_and_grad", TEN_OPS)


def first() -> Iterator[Case]:
    wider = Net((784, 160, 16, 10))
    for name, peer, workload, small, large in [
        ("Rosenbrock", CASADI, "first_gradient", (ROSENBROCK,), (Problem("rosenbrock", 10_000),)),
        ("Lotka-Volterra", CASADI, "first_gradient", (ODE,), (Problem("lotka_volterra", 20_000),)),
        ("`train_step` 784-16-16-10", JAX, "first_step", (DIGITS, 32), (wider, 32)),
    ]:
        case = _versus(f"First result: {name}", [peer], 1 / 3, workload, *small)
        yield case._replace(cold=True)
        linear = case.ours._replace(label="10 times the small one", scale=10)
        name = f"{case.name}, 10 times the size"
        yield Case(name, _ours(workload, *large), [linear], 1 / 1.5, cold=True, comparable=False)


def gradbench() -> Iterator[Case]:
    for name in EVALS:
        case = _versus(f"First result: {name}", [JAX], 1 / 4, "first_eval", name)
        yield case._replace(cold=True, float32=None)
    for name in EVALS:
        yield _versus(f"Hot: {name}", [JAX], 2, "hot_eval", name)._replace(float32=None)


def imports() -> Iterator[Case]:
    ours = Entry("Python", "imports.statement", ("import autograd, nn",))
    numpy = Entry("Python", "imports.statement", ("import numpy",), "`import numpy`")
    yield Case("`import autograd, nn`", ours, [numpy], 1 / 1.3)


def wide() -> Iterator[Case]:
    """Shapes that nothing was tuned for. Their only target is to be ahead."""
    logistic, adam = "binary_cross_entropy_with_logits", Rule("Adam", 0.001)
    odd, momentum = Net((101, 37, 13, 7)), Rule("SGD", 0.01, 0.9, 1e-4)
    for name, net, batch in [
        ("101-37-13-7", odd, 19),
        ("30-50-50-3, sigmoid, momentum", Net((30, 50, 50, 3), "sigmoid", "mse", momentum), 50),
        ("20-33-1, softplus, logistic, Adam", Net((20, 33, 1), "softplus", logistic, adam), 100),
        ("10 layers of 9, tanh, hinge", Net((9,) * 10 + (1,), "tanh", "hinge"), 7),
        ("200-200-200-5, Adam", Net((200, 200, 200, 5), rule=adam), 128),
        ("recurrent cell", Net((32, 3), design="recurrent"), 32),
        ("attention", Net((48, 3), design="attention"), 32),
        ("convolution", Net((40, 3), design="convolution"), 32),
        ("tied autoencoder", Net((64, 64), loss="mse", design="tied_autoencoder"), 32),
    ]:
        yield _versus(f"`train_step` {name}, batch {batch}", [JAX], 1, "train_step", net, batch)
    yield _versus("`fit` epoch, 101-37-13-7, batch 19", [JAX], 1, "epoch", odd, 1900, 19)
    for rows in (3, 5001):
        yield _versus(f"`predict` {rows:,} rows, 101-37-13-7", [JAX], 1, "predict", odd, rows)
    for name, transform, problem in [
        ("Jacobian of tanh(Ax), 60 by 20", "jacobian", Problem("tanh_layer", 20)),
        ("Jacobian of a chain of 100 pendulums", "jacobian", Problem("pendulum_chain", 100)),
        ("Gradient of logistic loss, 300 by 100", "grad", Problem("logistic_regression", 100)),
        ("Hessian of logistic loss, 45 by 15", "hessian", Problem("logistic_regression", 15)),
    ]:
        yield _versus(name, [JAX], 1, "derivative", transform, problem)
    name = "`Program.map`: logistic gradient, 30 by 10, 10,000 rows"
    yield _versus(name, [JAX], 1, "mapped", Problem("logistic_regression", 10), 10_000)


GROUPS = {
    group.__name__: group
    for group in (eager, jit, runs, step, fit, hand, scalar, first, gradbench, imports, wide)
}


def choose(filters: list[str]) -> list[Case]:
    """The cases that any filter matches: a group's name, or else a part of a case's name."""
    groups = [word for word in filters or GROUPS.keys() - {"wide", "runs"} if word in GROUPS]
    parts = [word.lower() for word in filters if word not in GROUPS]
    return [
        case
        for name, group in GROUPS.items()
        for case in group()
        if name in groups or any(part in case.name.lower() for part in parts)
    ]
