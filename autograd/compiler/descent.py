"""Gradient descent as native code: for each batch, the mean gradient of a loss, then an update.

The weights are copied into the call's memory, trained there, and copied back only if every batch
came out finite. So a call that fails changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from autograd.arguments import Shape
from autograd.compiler.captured import Captured, captured_inputs, copy_steps
from autograd.compiler.dataflow import Dataflow
from autograd.compiler.interception import Trace
from autograd.compiler.ir import DOUBLE, Reg
from autograd.compiler.jit import current_target
from autograd.compiler.memory import Memory
from autograd.compiler.outer_products import find_outer_products
from autograd.compiler.plan import Plan
from autograd.compiler.products import find_products
from autograd.compiler.steps import (
    BATCH_SIZE,
    BATCHES_DONE,
    FAILED,
    FIRST,
    LAST,
    ORDER,
    START,
    STOP,
    TABLES,
    Ints,
    StepFunction,
    Steps,
    address_of,
)
from autograd.compiler.surroundings import Surroundings
from autograd.compiler.tracing import collector_paused, placeholders, run_traced
from autograd.compiler.update import Rule, Update
from autograd.engine import Value
from autograd.ieee import select
from autograd.operation import data_of
from autograd.transforms import differentiating, gradients


class TracedLoss:
    """One row's loss and its gradient, as a graph.

    Attributes:
        captured: Every Value that the loss reads.
    """

    def __init__(
        self,
        loss: Callable[..., Any],
        shapes: Sequence[Shape],
        parameters: Sequence[Value],
        surroundings: Surroundings,
    ) -> None:
        def run(trace: Trace) -> tuple[list[list[int]], int, list[int]]:
            made = [placeholders(trace, shape) for shape in shapes]
            with differentiating():
                result = loss(*(arg for arg, _ in made))
            checked = data_of(result)
            for check in trace.tape.checks.values():
                checked = select(check.condition, checked, math.nan)
            end_of_forward = len(trace.tape.nodes) - 1
            sums = [*gradients([result], parameters)[0], checked]
            return [nodes for _, nodes in made], end_of_forward, list(map(trace.tape.number, sums))

        with collector_paused():
            trace, (self.inputs, self.end_of_forward, self.sums) = run_traced(run, surroundings)
        self.tape, self.parameters = trace.tape, parameters
        self.captured, self.captured_inputs = captured_inputs(trace)

    def graph(self, move_gates: bool) -> Dataflow:
        """The graph after its passes. The loss is summed just after the last gradient."""
        row_inputs = [node for nodes in self.inputs for node in nodes]
        sums = [entry for entry in enumerate(self.sums) if self.tape.constants.get(entry[1]) != 0]
        graph = Dataflow.from_tape(self.tape, row_inputs, sums=sums)
        graph = find_outer_products(graph, move_gates)
        return find_products(graph, self.end_of_forward if move_gates else None)


def _each_batch(fn: StepFunction, steps: Ints, scalars: Reg) -> None:
    frame, last, size = fn.frame, fn.frame[LAST], fn.frame[BATCH_SIZE]
    count, step = fn.uniform + scalars, fn.uniform + scalars + 1
    frame[FAILED] = frame[BATCHES_DONE] = 0
    with fn.loop(frame[FIRST], last, size) as batch:
        stop = (batch.index + size).intrinsic("smin", last)
        frame[START], frame[STOP] = batch.index, stop
        count.store((stop - batch.index).cast("sitofp", DOUBLE))
        step.store(step.load() + 1.0)
        fn.run(steps)
        with fn.when(frame[FAILED].differs(0)):
            fn.ret()
        frame[BATCHES_DONE] = frame[BATCHES_DONE] + 1


class Descent:
    """A traced loss and an optimiser's rule, compiled together. One thread at a time may run it.

    Args:
        loss: The traced loss.
        rule: The optimiser's rule for one weight.
        state: The optimiser's arrays, one number per parameter. They are updated in place.
        setting_names: The settings that `run` will be given, in order.
        move_gates: Let matrix products ignore cut edges. That is much faster, and where it would
            matter the result is nan, so the batch fails.
    """

    def __init__(
        self,
        loss: TracedLoss,
        rule: Rule,
        state: Mapping[str, Any],
        setting_names: Sequence[str],
        move_gates: bool = True,
    ) -> None:
        target, size = current_target(), len(loss.parameters)
        memory, steps = Memory(target.width), Steps(target)
        self._steps, self._state = steps, dict(state)
        update = Update(rule, list(state), setting_names)
        trained = set(map(id, loss.parameters))
        self._weights = Captured(loss.parameters, loss.captured_inputs, memory)
        others = [value for value in loss.captured if id(value) not in trained]
        self._others = Captured(others, loss.captured_inputs, memory)
        totals = memory.reserve_vectors(size)
        self._loss = memory.reserve(1).start
        state_runs = [
            (memory.reserve_vectors(size), _checked_address(name, state[name], size), size)
            for name in update.state_names
        ]
        self._scalars = memory.reserve(2 + len(setting_names)).start

        with collector_paused():
            graph = loss.graph(move_gates)
            graph.sums = [(p if p < size else self._loss - totals, n) for p, n in graph.sums]
            _sum_uniform_terms(graph, memory, totals, self._scalars, self._loss)
            self._plan = plan = Plan(graph, memory, steps, loss.inputs, (), totals, True)
        arrays = [self._weights.first, totals, *(home for home, _, _ in state_runs)]
        batch = [*plan.steps, update.step(steps, size, arrays, self._scalars, self._loss)]
        runs = self._weights.runs + state_runs
        self._function, self._arguments = steps.entry(
            [
                *copy_steps(steps, runs + self._others.runs, inward=True),
                steps.kernel(_each_batch, steps.pack(batch), self._scalars),
                *copy_steps(steps, runs, inward=False),
            ]
        )
        self._workspace = plan.workspace()
        self.work_per_row = 3 * plan.work
        self.failed, self.batches_done = False, 0

    def run(
        self,
        tables: Sequence[Any],
        order: Any,
        rows: range,
        steps_taken: int,
        settings: Iterable[float],
    ) -> float | None:
        """Train on the batches that start at `rows`, and return the sum of the rows' losses.

        Returns None, with nothing changed, if a batch failed. Either way, `batches_done` then says
        how many came out finite.

        Args:
            tables: A C-ordered float64 array for each argument of the loss, in the traced shape.
            order: A permutation of their rows as int64, or None.
            rows: The first row, the end, and the batch size as its step.
            steps_taken: How many updates the optimiser has made before.
            settings: The value of each setting.
        """
        workspace = self._workspace
        frame, numbers = workspace.frame, workspace.numbers
        frame[FIRST], frame[LAST], frame[BATCH_SIZE] = rows.start, rows.stop, rows.step
        frame[ORDER] = 0 if order is None else address_of(order)
        for word, table in enumerate(tables, TABLES + 1):
            frame[word] = address_of(table)
        numbers[self._loss], numbers[self._scalars + 1] = 0.0, steps_taken
        for home, setting in enumerate(settings, self._scalars + 2):
            numbers[home] = setting
        if self._weights.loose or self._others.loose:
            self._weights.load(workspace, self._weights.read())
            self._others.load(workspace, self._others.read())
        try:
            self._function(workspace.address, self._arguments)
        finally:  # a Ctrl-C during the call is raised after it, when the work has been done
            self.failed, self.batches_done = bool(frame[FAILED]), frame[BATCHES_DONE]
            if self._weights.loose and not self.failed:
                self._weights.store(workspace)
        return None if self.failed else numbers[self._loss]


def _checked_address(name: str, array: Any, size: int) -> int:
    if not (array.dtype == float and array.shape == (size,) and array.flags.carray):
        raise ValueError(f"optimiser state {name!r} must be a float64 array of {size} numbers")
    return address_of(array)


def _sum_uniform_terms(graph: Dataflow, memory: Memory, totals: int, count: int, loss: int) -> None:
    """A term that is the same for all rows, such as a weight penalty's, starts off its total."""
    batch_size = graph.add("input", varying=False)
    memory.homes[batch_size] = count
    uniform: dict[int, list[int]] = {}
    sums = []

    def add(*node: Any, varying: bool = False) -> int:
        graph.order.append(graph.add(*node, varying=varying))
        return graph.order[-1]

    for position, node in graph.sums:
        if graph.varying[node]:
            sums.append((position, node))
        elif totals + position == loss:  # it adds up over batches, so it cannot be overwritten
            sums.append((position, add("copy", node, varying=True)))
        else:
            uniform.setdefault(position, []).append(node)
    for position, terms in uniform.items():
        graph.outputs.append(add("mul", reduce(lambda a, b: add("add", a, b), terms), batch_size))
        memory.homes[graph.outputs[-1]] = totals + position
    graph.sums = sums
