"""Running a function at a point and around it, for `gradcheck`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from autograd.checks.differences import Comparison, compare
from autograd.core import ops
from autograd.core.edges import grads_kept
from autograd.core.graph import Subgraph, chain_rule, topological_order
from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number
from autograd.core.levels import Level
from autograd.core.operation import as_parent, data_of
from autograd.engine import Value
from autograd.maths.nests import Layout, take_apart

Check = Callable[[int, float], Comparison]

_PERIODIC = (ops.sin, ops.cos, ops.tan)
_STEPWISE = (ops.floor, ops.floordiv, ops.mod)
_COARSE = 1e-3  # floats this far apart may skip over a period of a user's op


class Probe:
    """One run of a function of some Values, which are moved in place to find its differences.

    Attributes:
        layout, outputs: The function's result, taken apart.
        order: The graph of the outputs, down to the inputs but without them.
        suspects: The ops in it that the user wrote, and their computed parents.
    """

    def __init__(self, call: Callable[[], Any], inputs: Sequence[Value], rtol: float) -> None:
        self._call, self.inputs, self._rtol = call, inputs, rtol
        self._point, self._skip = [x.data for x in inputs], set(map(id, inputs))
        self.layout, self.outputs = self._run()
        self.values = [data_of(output) for output in self.outputs]
        self.order: list[Value] = topological_order(self.outputs, self._skip)
        self.suspects = _suspects(self.order)
        self._phases = _phases(self.order)
        self._noise = cache(lambda k: _rounding_error(self.outputs[k]))
        arguments = (data_of(parent) for x in self.order if is_users(x) for parent in x.parents)
        self._is_coarse = any(math.ulp(x) > _COARSE for x in arguments)

    def _run(self) -> tuple[Layout, list[Number]]:
        with (
            keeping_graph(True),
            Level(self.inputs, self._point),
            np.errstate(all="ignore"),
            grads_kept(self.inputs),
        ):
            layout, scalars = take_apart(self._call(), "the function's result", stack=(list, tuple))
        return layout, list(map(as_parent, scalars))

    def at_suspects(self) -> Probe:
        """The Probe whose outputs are this one's `suspects`."""
        return Probe(
            lambda: _suspects(topological_order(self._run()[1], self._skip)),
            self.inputs,
            self._rtol,
        )

    def gradients(self, by_backward: bool) -> list[list[float]]:
        """Each output's gradient, from the local derivatives or else from `backward()` itself."""
        rows = Subgraph(self.outputs, self.inputs).gradients()
        nodes = [*self.inputs, *topological_order(self.outputs)] if by_backward else []
        for k, output in enumerate(self.outputs):
            if by_backward and isinstance(output, Value):
                with grads_kept(nodes):
                    for node in nodes:
                        node.grad = 0.0
                    output.backward()
                    rows[k] = [float(x.grad) for x in self.inputs]
        return rows

    def comparer(self, i: int) -> Check:
        """A function that judges a derivative of output `k` by input `i`, against differences."""
        moved, count = self.inputs[i], len(self.outputs)

        @cache
        def at(x: float, slopes: bool) -> list[float]:
            try:
                moved.data = x
                outputs = self._run()[1]
                if len(outputs) != count:
                    return [math.nan] * count
                if slopes:
                    return Subgraph(outputs, [moved]).slopes([1.0])
                if self._phases and not self._is_within_a_period(outputs):
                    return [math.nan] * count
                return [data_of(output) for output in outputs]
            except (ArithmeticError, IndexError, ValueError):  # the step left the domain
                return [math.nan] * count
            finally:
                moved.data = self._point[i]

        def check(k: int, analytic: float) -> Comparison:
            return compare(
                lambda x: at(x, False)[k],
                lambda x: at(x, True)[k],
                self._point[i],
                analytic if math.isfinite(self.values[k]) else math.nan,
                self._noise(k),
                self._rtol,
                self._is_coarse,
            )

        return check

    def _is_within_a_period(self, outputs: Sequence[Number]) -> bool:
        """A difference across a jump or a whole period says nothing about the slope."""
        phases = _phases(topological_order(outputs, self._skip))
        if len(phases) != len(self._phases):
            return True
        return all(abs(a - b) < 0.9 for a, b in zip(phases, self._phases))


def is_users(node: Value) -> bool:
    """Whether the user wrote the derivatives of its op."""
    return node.operation is not None and node.operation.by_user


def _suspects(order: Sequence[Value]) -> list[Value]:
    parents = {id(parent) for node in order if is_users(node) for parent in node.parents}
    return [x for x in order if is_users(x) or (x.operation and id(x) in parents)]


def _phases(order: Sequence[Value]) -> list[float]:
    """The argument of each periodic op, and the number of jumps below each stepwise one."""
    phases = []
    for node in order:
        if node.operation in _PERIODIC:
            phases.append(data_of(node.parents[0]))
        elif node.operation in _STEPWISE:
            a, b, *_ = *map(data_of, node.parents), 1.0
            phases.append(ops.floordiv(a, b))
    return phases


def _rounding_error(output: Number) -> float:
    """How far `output` moves if every op under it rounds the same way, to first order."""
    if not isinstance(output, Value):
        return 0.0
    order = topological_order([output])
    totals = chain_rule(order, {id(output): 1.0})
    errors = (
        (sys.float_info.epsilon * abs(node.data) + math.ulp(0.0)) * abs(totals.get(id(node), 0.0))
        for node in order
        if node.operation is not None
    )
    return sum(filter(math.isfinite, errors))
