"""Training loops, with nothing changed but the `Value` and the decorator."""

from __future__ import annotations

import random

from benchmarks import loops, programs
from benchmarks.job import Job


def whole_run(engine: str, has_own_adam: bool, program: str, steps: int) -> Job:
    """Ours includes loading the compiler, recording and compiling."""
    library = programs.Library(engine, has_own_adam)

    def run() -> list[float]:
        random.seed(0)
        return getattr(programs, program)(library, steps)

    return Job(run)


def hot_step(engine: str, has_own_adam: bool, model: str) -> Job:
    library = programs.Library(engine, has_own_adam)
    loss, arguments = getattr(loops, model)(library.matrix)
    loss, optimizer = library.jit(loss), library.Adam(library.weights, lr=0.003)
    steps = 1 if model in ("regression", "adaptive_solver") else 10  # or their lengths vary

    def step() -> float:
        result = loss(*arguments())
        result.backward()
        optimizer.step()
        optimizer.zero_grad()
        return result.data

    def check() -> list[float]:
        losses = [step() for _ in range(3)]
        for _ in range(1000 if engine == "autograd" else 0):
            step()
        return losses

    return Job(lambda: [step() for _ in range(steps)], check, units=steps)
