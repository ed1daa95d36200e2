"""Gradient descent as native code: for each batch, the mean gradient of a loss, then an update.

The weights are copied into the call's memory, trained there, and copied back only if every batch
came out finite. So a call that fails changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from autograd.compiler.codegen.captured import Captured, copy_steps, in_memory_order
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.plan import Plan
from autograd.compiler.codegen.update import Rule, Update
from autograd.compiler.errors import Refusal
from autograd.compiler.front.lowering import Lowered
from autograd.compiler.front.recording import Recording
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.outer_products import find_outer_products
from autograd.compiler.passes.products import find_products
from autograd.compiler.runners import Dims, split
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
    address_of,
)
from autograd.compiler.runtime.ir import DOUBLE, INT, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps
from autograd.compiler.runtime.threads import Pacer, in_parts
from autograd.engine import Value
from autograd.ieee import select
from autograd.parameter import last_writer

# A batch is cut in two when each half would have this many instructions, in all and for each weight
# that must pass between the cores; and in four when each quarter would have four times that.
_MOST_PARTS = 4
_PART_WORK_PER_WEIGHT = 64
_PART_WORK = 600_000


def loss_graph(lowered: Lowered, parameters: Sequence[Value], move_gates: bool) -> Dataflow:
    """One row's gradient and then its loss, as sums over the batch, after the passes.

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
    graph = Dataflow.from_tape(tape, lowered.nodes(range(recording.inputs)), sums=sums)
    graph = find_outer_products(graph, move_gates)
    return find_products(graph, end_of_forward if move_gates else None)


def _each_batch(
    fn: StepFunction, steps: Ints, scalars: Reg, loss: Reg, part_stride: Reg, part_rows: Reg
) -> None:
    call = fn.call_block
    last, size = call[LAST], call[BATCH_SIZE]
    count, step, summed_loss = (fn.uniform + scalars + i for i in (0, 1, -1))
    call[FAILED] = call[BATCHES_DONE] = 0
    summed_loss.store(fn.reg(0.0, DOUBLE))
    with fn.loop(call[FIRST], last, size) as batch:
        rows = (last - batch.index).intrinsic("smin", size)
        parts = (rows >= part_rows * 2).select(2, 1, INT)
        parts = (rows >= part_rows * _MOST_PARTS * 4).select(_MOST_PARTS, parts)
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
        call[BATCHES_DONE] = call[BATCHES_DONE] + 1


class Descent:
    """A recorded loss and an optimiser's rule, compiled together. One thread at a time may run it.

    Args:
        recording: The loss of one row.
        shapes: The shape of a row of each table.
        parameters: The Values to train.
        rule: The optimiser's rule for one weight.
        state: The optimiser's arrays, one number per parameter. They are updated in place.
        setting_names: The settings that `run` will be given, in order.
        move_gates: Let matrix products ignore cut edges. That is much faster, and where it would
            matter the result is nan, so the batch fails.
        prefetch: Whether the rows will be too many to stay in a cache.
    """

    def __init__(
        self,
        recording: Recording,
        shapes: Sequence[Dims],
        parameters: Sequence[Value],
        rule: Rule,
        state: Mapping[str, Any],
        setting_names: Sequence[str],
        move_gates: bool,
        prefetch: bool,
    ) -> None:
        if any(value.operation for value in recording.captured.values()):
            what = "a loss that reads a Value that was computed outside it"
            raise Refusal(what, "compute it inside the model, or detach() it").error()
        target, size, loss = current_target(), len(parameters), Lowered(recording)
        memory, steps = Memory(target.width), Steps(target)
        self.state = dict(state)  # native code points into its arrays
        trained = set(map(id, parameters))
        self._weights = Captured(parameters, loss.captured, memory)
        others = in_memory_order(x for x in recording.captured.values() if id(x) not in trained)
        self._others = Captured(others, loss.captured, memory)
        # Each part sums its gradients and then its loss, and has as much room again for padding.
        loss_position = size + -size % 8
        stride = 2 * (loss_position + 8)
        first = memory.reserve_vectors(stride * _MOST_PARTS)
        totals = range(first, first + stride * _MOST_PARTS, stride)
        common = memory.reserve_vectors(size)
        self._loss, scalars, self._step, *self._settings = memory.reserve(3 + len(setting_names))
        graph = loss_graph(loss, parameters, move_gates)
        self.has_gradient = bool(graph.outer_products) or any(p < size for p, _ in graph.sums)
        graph.sums = [(p if p < size else loss_position, node) for p, node in graph.sums]
        _set_common_terms_apart(graph, memory, common, loss_position)
        update = Update(rule, list(state), setting_names, has_common=bool(graph.outputs))
        state_runs = [
            (memory.reserve_vectors(size), _checked_address(name, state[name], size), size)
            for name in update.state_names
        ]
        inputs = split(loss.nodes(range(recording.inputs)), shapes)
        plan = Plan(graph, memory, steps, inputs, (), totals, True, prefetch)
        self.work_per_row = plan.work
        self._part_rows = max(
            16, _PART_WORK_PER_WEIGHT * size // (plan.work + 1), _PART_WORK // (plan.work + 1)
        )
        arrays = [self._weights.first, common, *(home for home, _, _ in state_runs)]
        updating = update.step(steps, size, arrays, totals, scalars)
        batch = steps.pack([*plan.steps, steps.kernel(in_parts, steps.pack([updating]))])
        runs = self._weights.runs + state_runs
        train = steps.kernel(
            _each_batch, batch, scalars, first + loss_position, stride, self._part_rows
        )
        weights_in = copy_steps(steps, self._weights.runs, inward=True)
        work = [*copy_steps(steps, state_runs + self._others.runs, inward=True), train]
        copy_out = copy_steps(steps, runs, inward=False)
        self._workspace, self._pacer = plan.workspace(), Pacer()
        self._cold, self._warm, self._dry_run = (
            steps.bind(each, self._workspace)
            for each in (weights_in + work + copy_out, work + copy_out, weights_in + work)
        )
        self._mark = object()
        self._has_loose = bool(self._weights.loose or self._others.loose)
        self.failed, self.batches_done = False, 0

    def first_failure(self, inputs: Any, targets: Any, order: Any, batch: range) -> int:
        """Where in a batch that failed the first row at fault may be. Nothing is trained."""
        self._mark = object()
        while len(batch) > 1:
            half = batch[: len(batch) // 2]
            self._prepare(inputs, targets, order, range(half.start, half.stop, len(half)))
            batch = batch[len(half) :] if self._dry_run() else half
        return batch.start

    def _prepare(self, inputs: Any, targets: Any, order: Any, rows: range) -> None:
        call = self._workspace.call
        call[FIRST], call[LAST], call[BATCH_SIZE] = rows.start, rows.stop, rows.step
        call[ORDER] = 0 if order is None else address_of(order)
        call[TABLES], call[TABLES + 1] = address_of(inputs), address_of(targets)
        if self._has_loose:
            self._weights.load(self._workspace)
            self._others.load(self._workspace)

    def run(
        self,
        inputs: Any,
        targets: Any,
        order: Any,
        rows: range,
        steps_taken: int,
        settings: Iterable[float],
    ) -> float | None:
        """Train on the batches that start at `rows`, and return the sum of the rows' losses.

        Returns None, with nothing changed, if a batch failed. Either way, `batches_done` then says
        how many came out finite.

        Args:
            inputs, targets: C-ordered float64 arrays of as many rows, in the recorded shapes.
            order: A permutation of their rows as int64, or None.
            rows: The first row, the end, and the batch size as its step.
            steps_taken: How many updates the optimiser has made before.
            settings: The value of each setting.
        """
        workspace = self._workspace
        call, numbers = workspace.call, workspace.numbers
        self._prepare(inputs, targets, order, rows)
        numbers[self._step] = steps_taken
        for home, setting in zip(self._settings, settings):
            numbers[home] = setting
        function = self._warm if last_writer[0] is self._mark else self._cold
        call[FAILED] = 1
        try:
            last_writer[0] = self._mark
            if rows.step < 2 * self._part_rows:
                function()
            else:
                self._pacer.run(function, workspace, rows.stop - rows.start)
        finally:  # a Ctrl-C during the call is raised after it, when the work has been done
            self.failed, self.batches_done = call[FAILED], call[BATCHES_DONE]
            if self.failed:
                last_writer[0] = None
            elif self._has_loose:
                self._weights.store(workspace)
        return None if self.failed else numbers[self._loss]


def _checked_address(name: str, array: Any, size: int) -> int:
    if not (array.dtype == float and array.shape == (size,) and array.flags.carray):
        raise ValueError(f"optimiser state {name!r} must be a float64 array of {size} numbers")
    return address_of(array)


def _set_common_terms_apart(graph: Dataflow, memory: Memory, common: int, loss: int) -> None:
    """A term that is the same for all rows, such as a weight penalty's, is computed only once."""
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
