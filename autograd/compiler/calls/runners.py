"""The ways to run a recording: interpreted, or as its own code for one call or for many rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from autograd.compiler.calls.policy import Policy
from autograd.compiler.codegen.captured import Captured, copy_steps, in_memory_order
from autograd.compiler.codegen.interpreter import interpreter_steps
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.plan import Plan
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.products import find_products
from autograd.compiler.runtime import frames
from autograd.compiler.runtime.frames import Workspace, address_of
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Steps
from autograd.compiler.runtime.threads import WORKERS, helpers
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording, merge
from autograd.core.edges import collector_paused
from autograd.core.errors import TraceError
from autograd.engine import Value
from autograd.parameter import ValueVector

Dims = tuple[int, ...]
# It is given a pause's number, and the numbers by slot. It is false if the call cannot go on.
Resume = Callable[[int, Any], bool]

# In units of one instruction on one row. A part takes about 10 us; a call returns within about
# 50 ms, so that Ctrl-C is heard; and a short one is not worth letting go of the GIL for.
_PART_WORK = 500_000
_CALL_WORK = 2_000_000_000
_SHORT_WORK = 50_000


def split(nodes: Sequence[int], shapes: Sequence[Dims]) -> list[list[int]]:
    """These nodes, cut into blocks of these shapes."""
    ends = accumulate(map(math.prod, shapes), initial=0)
    return [list(nodes[start:end]) for start, end in pairwise(ends)]


def captured_in_order(recording: Recording) -> tuple[list[Value], list[int]]:
    """The Values that it captured, as they lie in memory, and the slot of each."""
    slot_of = {id(value): slot for slot, value in recording.captured.items()}
    values = in_memory_order(recording.captured.values())
    return values, [slot_of[id(value)] for value in values]


class _Runner:
    """Args:
    lowered: The function. Its tape is read, and not kept.
    outputs: The tape's nodes for its result.
    given, wanted: The shape of each block of its inputs, and of its outputs.
    """

    def __init__(
        self,
        lowered: Lowered,
        outputs: Sequence[int],
        given: Sequence[Dims],
        wanted: Sequence[Dims],
    ) -> None:
        recording, target = lowered.recording, current_target()
        self.steps, memory = Steps(target), Memory(target.width)
        self.given, self.wanted, self.has_paths = given, list(wanted), recording.path is not None
        blocks = split(outputs, wanted)
        if recording.path is not None:  # the last block says which path was true
            blocks.append(lowered.nodes([recording.path]))
            self.wanted.append(())
        values = in_memory_order(recording.captured.values())
        self.captured = Captured(values, lowered.captured, memory)
        inputs = split(lowered.nodes(recording.input_slots()), given)
        self.plan = self._plan(lowered, inputs, blocks, memory)
        self.work = copy_steps(self.steps, self.captured.runs, inward=True) + self.plan.steps
        self.idle: list[Any] = []  # workspaces that no thread is using

    def _plan(
        self, lowered: Lowered, inputs: list[list[int]], outputs: list[list[int]], memory: Memory
    ) -> Plan:
        raise NotImplementedError


class SingleCall(_Runner):
    """The code for one call, in which every node is uniform."""

    def _plan(
        self, lowered: Lowered, inputs: list[list[int]], outputs: list[list[int]], memory: Memory
    ) -> Plan:
        graph = Dataflow.from_tape(lowered.tape, (), [n for block in outputs for n in block]).copy()
        self.input_homes = list(map(memory.place, inputs))
        # Each output is computed straight into its place. A constant one is there from the start.
        self.output_homes, constants = [], {}
        for nodes in outputs:
            homes = memory.reserve(len(nodes))
            self.output_homes.append(homes.start)
            for node, home in zip(nodes, homes):
                if node in graph.constants:
                    constants[home] = graph.constants[node]
                    continue
                if node in memory.homes:
                    node = graph.add("copy", node, varying=False)
                    graph.order.append(node)
                    graph.outputs.append(node)
                memory.homes[node] = home
        memory.constants |= constants
        self.is_short = len(graph.order) < _SHORT_WORK
        return Plan(graph.pruned(), memory, self.steps)

    def _workspace(self) -> tuple[Any, Callable[[], bool], list[Any], list[Callable[[], Any]]]:
        """With its call, a view of each argument's place, and what copies out each result."""
        workspace = self.plan.workspace()

        def view(home: int, dims: Dims) -> Any:
            return workspace.uniform[home : home + math.prod(dims)].reshape(dims)

        inputs = map(view, self.input_homes, self.given)
        outputs = map(view, self.output_homes, self.wanted)
        return (
            workspace,
            self.steps.bind(self.work, workspace, hold_gil=self.is_short),
            [(i, block) for i, block in enumerate(inputs) if block.size],
            [block.copy if block.ndim else block.item for block in outputs],
        )

    def run(self, blocks: Sequence[Any]) -> list[Any] | None:
        """Each block of the outputs, for checked blocks of inputs. None if no path is true."""
        try:
            workspace, call, inputs, outputs = held = self.idle.pop()
        except IndexError:
            workspace, call, inputs, outputs = held = self._workspace()
        for i, view in inputs:
            view[...] = blocks[i]
        if self.captured.loose:
            self.captured.load(workspace)
        call()
        results = []
        for read in outputs:  # a comprehension would cost a tenth of the whole call
            results.append(read())
        self.idle.append(held)
        return None if self.has_paths and not results.pop() else results


class OneCall:
    """Runs a recording at once in the interpreter, and later as a SingleCall, if it is used enough.

    Args:
        recording: The function.
        given, wanted: The shape of each block of its inputs, and of its outputs.
        policy: It says how many calls are interpreted.
        pauses: After so many steps, Python fills in more inputs. Only the interpreter can pause.
        has_effects: Whether its calls also draw or write.
    """

    def __init__(
        self,
        recording: Recording,
        given: Sequence[Dims],
        wanted: Sequence[Dims],
        policy: Policy,
        pauses: Sequence[int] = (),
        has_effects: bool = False,
    ) -> None:
        self._recording, self._given, self._wanted = recording, given, wanted
        self._policy = policy
        self._calls_left = (
            -1 if pauses else policy.calls_before_specialising(recording, has_effects)
        )
        self._interpreted = None
        if self._calls_left:
            self._interpreted = _Interpreted(recording, given, wanted, pauses)
        if not self._calls_left:
            self._specialise()

    def _specialise(self) -> None:
        with collector_paused():
            lowered = Lowered(merge([self._recording]))
            outputs = lowered.nodes(lowered.recording.outputs)
            self.run = SingleCall(lowered, outputs, self._given, self._wanted).run  # type: ignore[method-assign, assignment]
            del lowered  # before the collector can walk it

    def run(self, blocks: Sequence[Any], resume: Resume | None = None) -> list[Any] | None:
        """As SingleCall's, which comes to take its place."""
        assert self._interpreted is not None
        results = self._interpreted.run(blocks, resume)
        self._calls_left -= results is not None
        if not self._calls_left:
            self._calls_left = -1
            with suppress(TraceError):  # too large to lower, but not to interpret
                if self._policy.gains_from_specialising(self._recording):
                    self._specialise()
        return results

    def run_again(self, blocks: Sequence[Any]) -> list[Any]:
        """For inputs on which a path has been true. Rounding may have moved a guard since."""
        assert self._interpreted is not None
        return self.run(blocks) or self._interpreted.run(blocks) or []


class _Interpreted:
    def __init__(
        self,
        recording: Recording,
        given: Sequence[Dims],
        wanted: Sequence[Dims],
        pauses: Sequence[int] = (),
    ) -> None:
        self._recording, self._steps = recording, Steps(current_target(), len(recording.args))
        self._programs = interpreter_steps(recording, self._steps, pauses)
        self._inputs = _index_blocks(recording.input_slots(), given)
        self._outputs = _index_blocks(recording.outputs, wanted)
        values, slots = captured_in_order(recording)
        self._captured, self._captured_slots = ValueVector(values), np.array(slots, int)
        self._idle: list[tuple[Workspace, list[Callable[[], bool]]]] = []

    def _workspace(self) -> tuple[Workspace, list[Callable[[], bool]]]:
        slots, constants = len(self._recording.ops), self._recording.constants
        workspace = Workspace(2 * slots + self._steps.target.width)
        workspace.uniform[np.fromiter(constants, int)] = np.fromiter(constants.values(), float)
        is_short = slots < _SHORT_WORK
        return workspace, [self._steps.bind(each, workspace, is_short) for each in self._programs]

    def run(self, blocks: Sequence[Any], resume: Resume | None = None) -> list[Any] | None:
        try:
            workspace, calls = held = self._idle.pop()
        except IndexError:
            workspace, calls = held = self._workspace()
        numbers, workspace.call[frames.FAILED] = workspace.uniform, 0
        for slots, block in zip(self._inputs, blocks):
            if slots.size:
                numbers[slots] = block
        if self._captured.values:
            numbers[self._captured_slots] = self._captured.read()
        path, results = self._recording.path, None
        is_true = calls[0]()
        for pause in range(len(calls) - 1):
            is_true = is_true and (not resume or resume(pause, workspace.numbers))
            is_true = is_true and calls[pause + 1]()
        if is_true and (path is None or numbers[path]):
            results = [numbers[at] if at.ndim else numbers.item(at) for at in self._outputs]
        self._idle.append(held)
        return results


def interpret(recording: Recording, inputs: Sequence[float]) -> list[float] | None:
    """A recording's outputs for these inputs, if it is true for them."""
    shapes = [(len(inputs),)], [(len(recording.outputs),)]
    found = _Interpreted(recording, *shapes).run([inputs])
    return found and found[0].tolist()


def _index_blocks(slots: Sequence[int], shapes: Sequence[Dims]) -> list[Any]:
    return [np.array(part, int).reshape(dims) for part, dims in zip(split(slots, shapes), shapes)]


def row_graph(lowered: Lowered, by_row: Sequence[int], outputs: Sequence[int]) -> Dataflow:
    """The graph that `ManyRows` compiles, in which these inputs vary by row."""
    return find_products(Dataflow.from_tape(lowered.tape, by_row, outputs))


class ManyRows(_Runner):
    """The code for `map`. `is_shared` says which blocks of inputs are the same for all rows."""

    def __init__(self, *args: Any, is_shared: Sequence[bool]) -> None:
        self.is_shared = is_shared
        super().__init__(*args)

    def _plan(
        self, lowered: Lowered, inputs: list[list[int]], outputs: list[list[int]], memory: Memory
    ) -> Plan:
        tables = [nodes for nodes, is_shared in zip(inputs, self.is_shared) if not is_shared]
        self.shared = {i: memory.place(inputs[i]) for i in range(len(inputs)) if self.is_shared[i]}
        graph = row_graph(
            lowered, *([n for block in each for n in block] for each in (tables, outputs))
        )
        uniform = [node for node in dict.fromkeys(graph.outputs) if not graph.varying[node]]
        spread = {node: graph.add("copy", node) for node in uniform}
        graph.order += spread.values()
        graph.outputs += spread.values()
        outputs = [[spread.get(node, node) for node in nodes] for nodes in outputs]
        return Plan(graph, memory, self.steps, tables, outputs, prefetch=True)

    def run(self, tables: Sequence[Any]) -> list[Any]:
        """Each block of the outputs, for C-ordered float64 tables that have been checked."""
        try:
            workspace, function = held = self.idle.pop()
        except IndexError:
            workspace = self.plan.workspace()
            function = self.steps.bind(self.work, workspace)
            held = workspace, function
        if self.captured.loose:
            self.captured.load(workspace)
        if self.shared:
            for i, home in self.shared.items():
                workspace.uniform[home : home + tables[i].size] = tables[i].ravel()
            tables = [table for i, table in enumerate(tables) if i not in self.shared]
        count, work, call = len(tables[0]), self.plan.work + 1, workspace.call
        results = [np.empty((count, *dims)) for dims in self.wanted]
        for word, table in enumerate((*tables, *results), frames.TABLES):
            call[word] = address_of(table)
        call[frames.LAST], size = count, max(_CALL_WORK // work, frames.MAX_CHUNK)
        for start in range(0, count, size):
            rows = min(size, count - start)
            call[frames.START], call[frames.STOP] = start, start + rows
            # Several parts each, so that a core that starts late or is busy just takes fewer.
            parts = call[frames.PARTS] = max(
                1, min(rows * work // _PART_WORK, rows // 16, 8 * WORKERS)
            )
            if parts > 1:
                helpers.run(function, workspace)
            else:
                function()
        self.idle.append(held)
        return results
