"""CasADi's scalar expressions (SX), called through its buffer interface."""

from __future__ import annotations

import os
from typing import Any

import casadi
import numpy as np

from benchmarks.job import Job
from benchmarks.problems import Array, Problem


def _function(transform: str, problem: Problem) -> Any:
    x = casadi.SX.sym("x", len(problem.start()))
    if problem.name == "rosenbrock":  # whole vectors build the same graph sooner
        y = casadi.sum1(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
    else:
        y = problem.on_scalars(lambda z: casadi.fmax(z, 0), casadi.sin)(casadi.vertsplit(x))
    outputs = [casadi.hessian(y, x)[0]] if transform == "hessian" else [y, casadi.gradient(y, x)]
    return casadi.Function("f", [x], [casadi.densify(output) for output in outputs])


def _buffered(function: Any, x: Array) -> Job:
    buffer, evaluate = function.buffer()
    outputs = [np.empty(function.nnz_out(i)) for i in range(function.n_out())]
    buffer.set_arg(0, x.reshape(-1).data)
    for i, output in enumerate(outputs):
        buffer.set_res(i, output.data)

    def run(alive: Any = (function, buffer, x)) -> Any:  # `evaluate` holds only their addresses
        evaluate()
        return outputs

    return Job(run)


def derivative(transform: str, problem: Problem) -> Job:
    return _buffered(_function(transform, problem), problem.start())


def ordinary_call(transform: str, problem: Problem) -> Job:
    function, x = _function(transform, problem), problem.start()
    return Job(lambda: [output.full() for output in function(x)])


def mapped(problem: Problem, rows: int) -> list[Job]:
    function = _function("value_and_grad", problem)
    forms = function.map(rows), function.map(rows, "thread", os.cpu_count())
    return [_buffered(form, problem.rows(rows)) for form in forms]


def first_gradient(problem: Problem) -> Job:
    return Job(lambda: derivative("value_and_grad", problem).run())
