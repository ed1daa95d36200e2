"""Gradient descent as native code: for each batch, the mean gradient of a loss, then an update.

The weights are copied into the call's memory, trained there, and copied back only if every batch
came out finite. So a call that fails changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.compiler.calls.runners import Dims, split
from autograd.compiler.codegen.captured import Captured, copy_steps, in_memory_order
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.plan import Plan
from autograd.compiler.codegen.row_kernels import count_rows
from autograd.compiler.codegen.update import Array, Rule, Update
from autograd.compiler.errors import Refusal
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.outer_products import find_outer_products
from autograd.compiler.passes.products import find_products
from autograd.compiler.runtime.frames import (
    BATCH_SIZE,
    BATCHES_DONE,
    FAILED,
    FIRST,
    LAST,
    ORDER,
    PARTS,
    START,
    STOP,
    TABLES,
    Workspace,
    address_of,
)
from autograd.compiler.runtime.ir import DOUBLE, INT, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps
from autograd.compiler.runtime.threads import Pacer
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording
from autograd.core.ieee import select
from autograd.engine import Value
from autograd.maths.streams import Stream
from autograd.parameter import ValueVector

Order = NDArray[np.int64] | None

# A batch is cut into two parts if each would run `_PART_WORK` instructions, and also
# `_PART_WORK_PER_WEIGHT` for each weight that must pass between the cores. It is cut into four if
# each of those would run four times as many.
_MAX_PARTS = 4
_PART_WORK_PER_WEIGHT = 64
_PART_WORK = 600_000
_WORK_TO_FETCH_A_ROW = 300  # shuffled rows miss the cache


def loss_graph(
    lowered: Lowered, parameters: Sequence[Value], row_starts: Sequence[int], move_gates: bool
) -> Dataflow:
    """The graph of one row's gradient and loss, each summed over the batch, after the passes.

    The loss of a row whose path was not recorded is nan, so its batch fails.
    """
    recording, tape = lowered.recording, lowered.tape
    [output] = recording.outputs
    loss = lowered.numbers[output]
    if recording.path is not None:
        loss = select(lowered.numbers[recording.path] != 0.0, loss, math.nan)
    end_of_forward = len(tape.nodes) - 1
    slots = {id(value): slot for slot, value in recording.captured.items()}
    used = {i: slots[id(p)] for i, p in enumerate(parameters) if id(p) in slots}
    terms = [*zip(used, lowered.gradient(output, list(used.values()))), (len(parameters), loss)]
    sums = [(i, tape.number(x)) for i, x in terms if type(x) is not float or x != 0.0]
    by_row = [*lowered.nodes(range(recording.inputs)), *row_starts]
    graph = Dataflow.from_tape(tape, by_row, sums=sums)
    graph = find_outer_products(graph, move_gates)
    return find_products(graph, end_of_forward if move_gates else None)


def _each_batch(
    fn: StepFunction,
    steps: Ints,
    scalars: Reg,
    result: Reg,
    loss: Reg,
    part_stride: Reg,
    part_rows: Reg,
    arrays: Ints,
) -> None:
    """The training loop: run the steps for each batch, and stop at one that is not finite.

    `scalars` is the home of the batch's size and the step's number, `result` that of the summed
    loss and the first batch's loss, and `loss` that of the first part's loss. `arrays` has the
    number of tables, and then the id of each one's array.
    """
    call = fn.call_block
    with fn.loop(0, arrays[0]) as table:  # This is `address_of`, which is slow in Python.
        call[table.index + TABLES] = arrays.pointer(table.index + 1)[object.__basicsize__ // 8]
    last, size = call[LAST], call[BATCH_SIZE]
    count, step, summed_loss = (fn.uniform + home for home in (scalars, scalars + 1, result))
    call[FAILED] = call[BATCHES_DONE] = 0
    summed_loss.store(fn.reg(0.0, DOUBLE))
    with fn.loop(call[FIRST], last, size) as batch:
        rows = (last - batch.index).intrinsic("smin", size)
        parts = (rows >= part_rows * 2).select(2, 1, INT)
        parts = (rows >= part_rows * _MAX_PARTS * 4).select(_MAX_PARTS, parts)
        call[START], call[STOP], call[PARTS] = batch.index, batch.index + rows, parts
        count.store(rows.cast("sitofp", DOUBLE))
        step.store(step.load() + 1.0)
        fn.run(steps)
        with fn.loop(0, parts) as part:
            part_loss = fn.uniform + loss + part.index * part_stride
            summed_loss.store(summed_loss.load() + part_loss.load())
        with fn.when(call[FAILED].differs(0) | (summed_loss.load() * 0.0).differs(0.0)):
            call[FAILED] = 1
            fn.ret()
        with fn.when(call[BATCHES_DONE].equals(0)):
            (summed_loss + 1).store(summed_loss.load())
        call[BATCHES_DONE] = call[BATCHES_DONE] + 1


class Descent:
    """A recorded loss and an optimiser's rule, compiled together. One thread at a time may run it.

    Args:
        recording: The loss of one row.
        shapes: The shape of a row of each table.
        draws: How many numbers a row draws from each stream.
        parameters: The Values to train.
        rule, state, setting_names: As for `Update`. The arrays of state are updated in place.
        move_gates: Let matrix products ignore cut edges. That is much faster, and where it would
            matter the result is nan, so the batch fails.
        prefetch: Whether the rows will be too many to stay in a cache.

    Attributes:
        has_gradient: Whether the loss reaches any of the parameters.
        work_per_row: A rough count of instructions.
        failed, batches_done: Whether the last run failed, and how many batches came out finite.
    """

    def __init__(
        self,
        recording: Recording,
        shapes: Sequence[Dims],
        draws: Mapping[Stream, int],
        parameters: Sequence[Value],
        rule: Rule,
        state: Mapping[str, Array],
        setting_names: Sequence[str],
        move_gates: bool,
        prefetch: bool,
    ) -> None:
        if any(value.operation for value in recording.captured.values()):
            what = "a loss that reads a Value that was computed outside it"
            raise Refusal(what, "compute it inside the model, or detach() it").error()
        target, size, loss = current_target(), len(parameters), Lowered(recording)
        memory, steps = Memory(target.width), Steps(target)
        self.state = state
        self._weights = Captured(parameters, loss.captured, memory)
        apart = {*map(id, parameters), *(id(stream.row_start) for stream in draws)}
        others = in_memory_order(x for x in recording.captured.values() if id(x) not in apart)
        self._others = Captured(others, loss.captured, memory)
        self._draws = list(zip(draws, draws.values(), memory.reserve(len(draws))))
        row_starts = [loss.captured[id(stream.row_start)] for stream in draws]
        counting = [
            steps.kernel(count_rows, memory.place([node], varying=True), home, count)
            for node, (_, count, home) in zip(row_starts, self._draws)
        ]
        # Each part sums its gradients and then its loss, and has as much room again for padding.
        loss_position = size + -size % 8
        stride = 2 * (loss_position + 8)
        first = memory.reserve_vectors(stride * _MAX_PARTS)
        totals = range(first, first + stride * _MAX_PARTS, stride)
        common, self._loss = memory.reserve_vectors(size), memory.reserve(2).start
        graph = loss_graph(loss, parameters, row_starts, move_gates)
        self.has_gradient = bool(graph.outer_products) or any(p < size for p, _ in graph.sums)
        graph.sums = [(p if p < size else loss_position, node) for p, node in graph.sums]
        _hoist_common_terms(graph, memory, common, loss_position)
        update = Update(rule, state, setting_names, size, memory, has_common=bool(graph.outputs))
        inputs = split(loss.nodes(range(recording.inputs)), shapes)
        plan = Plan(graph, memory, steps, inputs, (), totals, True, prefetch, counting)
        self.work_per_row = plan.work + _WORK_TO_FETCH_A_ROW
        self._part_rows = max(16, max(_PART_WORK_PER_WEIGHT * size, _PART_WORK) // (plan.work + 1))
        batch = [*plan.steps, *update.steps(steps, self._weights.first, totals, common)]
        homes = update.count, self._loss, first + loss_position, stride
        arrays = np.full(1 + len(shapes), len(shapes), np.int64)
        self._arrays: Any = arrays.data
        loop = steps.pack(batch), *homes, self._part_rows, address_of(arrays)
        train = steps.kernel(_each_batch, *loop)
        trained = self._weights.runs + update.state_runs
        work = [*copy_steps(steps, trained + self._others.runs, inward=True), train]
        self._workspace, self._pacer = plan.workspace(), Pacer()
        self._train = steps.bind(work + copy_steps(steps, trained, inward=False), self._workspace)
        self._dry_run = steps.bind(work, self._workspace)
        self._step = update.count + 1
        self._needs_loading = bool(self._weights.loose or self._others.loose or draws)
        self.failed, self.batches_done = False, 0

    @property
    def first_loss(self) -> float:
        """The sum of the rows' losses in the first batch of the last run."""
        return self._workspace.numbers[self._loss + 1]

    def first_failure(self, tables: Sequence[Array], order: Order, batch: range) -> int:
        """How many rows of a batch that failed come before the first that may be at fault."""
        rows = batch
        while len(rows) > 1:
            half = rows[: len(rows) // 2]
            self._prepare(tables, order, one_batch(half), half.start - batch.start)
            rows = rows[len(half) :] if self._dry_run() else half
        return rows.start - batch.start

    def _prepare(self, tables: Sequence[Array], order: Order, rows: range, skipped: int) -> None:
        call = self._workspace.call
        call[FIRST], call[LAST], call[BATCH_SIZE] = rows.start, rows.stop, rows.step
        call[ORDER] = 0 if order is None else address_of(order)
        word = 0
        for table in tables:
            self._arrays[word := word + 1] = id(table)
        if self._needs_loading:
            self._weights.load(self._workspace)
            self._others.load(self._workspace)
            for stream, count, home in self._draws:
                self._workspace.numbers[home] = stream.position + skipped * count

    def run(
        self,
        tables: Sequence[Array],
        order: Order,
        rows: range,
        steps_taken: int = 0,
        settings: Iterable[float] = (),
        skipped: int = 0,
    ) -> float | None:
        """Train on the batches that start at `rows`, and return the sum of the rows' losses.

        Returns None, with nothing changed, if a batch failed. It never moves a stream.

        Args:
            tables: C-ordered float64 arrays of as many rows, in the recorded shapes.
            order: A permutation of their rows, or None.
            rows: The first row, the end, and the batch size as its step.
            steps_taken: How many updates the optimiser has made before.
            settings: The value of each setting.
            skipped: How many rows have already drawn from the streams' present positions.
        """
        workspace, home = self._workspace, self._step
        call, numbers = workspace.call, workspace.numbers
        self._prepare(tables, order, rows, skipped)
        numbers[home] = steps_taken
        for setting in settings:
            numbers[home := home + 1] = setting
        call[FAILED] = 1
        try:
            if rows.step < 2 * self._part_rows:
                self._train()
            else:
                self._pacer.run(self._train, workspace, rows.stop - rows.start)
        finally:  # a Ctrl-C during the call is raised after it, when the work has been done
            self.failed, self.batches_done = call[FAILED], call[BATCHES_DONE]
            if self._needs_loading and not self.failed:
                self._weights.store(workspace)
        return None if self.failed else numbers[self._loss]


def one_batch(rows: range) -> range:
    """These consecutive rows, as `Descent.run` takes them."""
    return range(rows.start, rows.stop, len(rows))


class GivenGradient:
    """An optimiser's rule alone, for the gradients that its Parameters hold."""

    def __init__(
        self, vector: ValueVector, rule: Rule, state: Mapping[str, Array], names: Sequence[str]
    ) -> None:
        target, size = current_target(), len(vector.values)
        memory, steps = Memory(target.width), Steps(target)
        self._weights = weights = Captured(vector.values, {}, memory)
        grads, update = memory.reserve_vectors(size), Update(rule, state, names, size, memory)
        grad_runs = [(grads + at, address, n) for at, address, n in vector.addresses("grad")]
        runs, workspace = weights.runs + update.state_runs, Workspace(memory.uniform_words)
        self._call, self._numbers, self._step = workspace.call, workspace.numbers, update.count + 1
        self._numbers[update.count], self._update = 1.0, update
        work = [
            *copy_steps(steps, runs + grad_runs, inward=True),
            *update.steps(steps, weights.first, range(grads, grads + 1), grads, fuse=False),
            *copy_steps(steps, runs, inward=False),
        ]
        self._function = steps.bind(work, workspace, hold_gil=True)

    def run(self, step: int, settings: Iterable[float]) -> bool:
        """Make one update. False, with nothing changed, if it would not be finite."""
        for home, number in enumerate((step, *settings), self._step):
            self._numbers[home] = number
        self._call[FAILED] = 0
        return self._function()


def _hoist_common_terms(graph: Dataflow, memory: Memory, common: int, loss: int) -> None:
    """Compute once a batch the terms that are the same for all rows, such as a weight penalty's."""
    uniform: dict[int, list[int]] = {}
    sums = []

    def add(*node: Any, varying: bool = False) -> int:
        graph.order.append(graph.add(*node, varying=varying))
        return graph.order[-1]

    for position, node in graph.sums:
        if graph.varying[node]:
            sums.append((position, node))
        elif position == loss:
            sums.append((position, add("copy", node, varying=True)))
        else:
            uniform.setdefault(position, []).append(node)
    for position, terms in uniform.items():
        graph.outputs.append(add("copy", reduce(lambda a, b: add("add", a, b), terms)))
        memory.homes[graph.outputs[-1]] = common + position
    graph.sums = sums
