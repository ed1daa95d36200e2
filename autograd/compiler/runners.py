"""A traced function, and the two ways to run it: for one call, and for many rows in lanes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.arguments import Shape
from autograd.compiler.captured import Captured, captured_inputs, copy_steps
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.plan import Plan
from autograd.compiler.interception import Trace
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.products import find_products
from autograd.compiler.results import Results, failed_check
from autograd.compiler.runtime import frames
from autograd.compiler.runtime.frames import Workspace, address_of
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Steps
from autograd.compiler.runtime.threads import WORKERS, crew
from autograd.compiler.surroundings import Surroundings
from autograd.compiler.tracing import collector_paused, placeholders, run_traced
from autograd.transforms import Transform

# In units of one instruction on one row. A part takes about 10 us; a call returns within about
# 50 ms, so that Ctrl-C is heard.
_PART_WORK = 500_000
_CALL_WORK = 2_000_000_000


class TracedFunction:
    """What tracing a function leaves.

    Attributes:
        inputs, outputs: The nodes of each argument, and of each part of the result. If the
            function checks anything, the last output says which check failed.
    """

    def __init__(
        self, function: Callable[..., Any], shapes: Sequence[Shape], surroundings: Surroundings
    ) -> None:
        def run(trace: Trace) -> tuple[list[list[int]], Results, list[int]]:
            args, inputs = placeholders(trace, shapes)
            if isinstance(function, Transform):
                result = function.evaluate(args, {}, outermost=True)
            else:
                result = function(*args)
            return inputs, Results(result, trace.tape), failed_check(trace.tape)

        self.target = current_target()
        trace, (self.inputs, results, check) = run_traced(run, surroundings)
        self.tape, self.captured, self.build = trace.tape, captured_inputs(trace), results.build
        self.errors = [check.error for check in trace.tape.checks.values()]
        trace.tape.checks.clear()  # they point back at the tape, and would delay its freeing
        parts = results.parts + [((2,), check)] * bool(check)
        self.argument_dims = [shape.dims for shape in shapes]
        self.output_dims = [dims for dims, _ in parts]
        self.outputs = [nodes for _, nodes in parts]

    def graph(self, by_row: bool) -> Dataflow:
        """A graph to compile, in which the arguments vary by row or do not."""
        row_inputs = [node for nodes in self.inputs for node in nodes] if by_row else []
        outputs = [node for nodes in self.outputs for node in nodes]
        return Dataflow.from_tape(self.tape, row_inputs, outputs).copy()

    def raise_if_failed(self, checks: Any) -> None:
        """Raise the error of the first row of `(check, value)` that has one."""
        for check, value in checks[checks[:, 0] != 0][:1].tolist():
            raise self.errors[int(check) - 1](value)


class _Runner:
    def __init__(self, traced: TracedFunction) -> None:
        self.traced, self.steps = traced, Steps(traced.target)
        memory = Memory(traced.target.width)
        with collector_paused():
            self.captured = Captured(*traced.captured, memory)
            self.plan = self._plan(memory)
        copy_in = copy_steps(self.steps, self.captured.runs, inward=True)
        self.function, self.arguments = self.steps.entry(copy_in + self.plan.steps)
        self.idle: list[Any] = []  # workspaces that no thread is using

    def _plan(self, memory: Memory) -> Plan:
        raise NotImplementedError


class SingleCall(_Runner):
    """The code for one call, in which every node is uniform."""

    def _plan(self, memory: Memory) -> Plan:
        graph = self.traced.graph(by_row=False)
        self.input_homes = list(map(memory.place, self.traced.inputs))
        # Each output is computed straight into its place. A constant one is there from the start.
        self.output_homes, constants = [], {}
        for nodes in self.traced.outputs:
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
        return Plan(graph.pruned(), memory, self.steps)

    def _workspace(self) -> tuple[Workspace, list[Any], list[Callable[[], Any]]]:
        """With a view of each argument's place, and a function that copies out each result."""
        workspace = self.plan.workspace()

        def view(home: int, dims: tuple[int, ...]) -> Any:
            return workspace.uniform[home : home + math.prod(dims)].reshape(dims)

        outputs = map(view, self.output_homes, self.traced.output_dims)
        inputs = list(map(view, self.input_homes, self.traced.argument_dims))
        return workspace, inputs, [part.copy if part.ndim else part.item for part in outputs]

    def run(self, args: Sequence[Any]) -> Any:
        """The result for arguments that have been checked."""
        try:
            workspace, inputs, outputs = held = self.idle.pop()
        except IndexError:
            workspace, inputs, outputs = held = self._workspace()
        for view, arg in zip(inputs, args):
            view[...] = arg
        if self.captured.loose:
            self.captured.load(workspace)
        self.function(workspace.address, self.arguments)
        parts = []
        for read in outputs:  # a comprehension would cost a tenth of the whole call
            parts.append(read())
        self.idle.append(held)
        if self.traced.errors:
            self.traced.raise_if_failed(parts.pop()[None])
        return self.traced.build(parts)


class ManyRows(_Runner):
    """The code for `map`, in which the arguments vary by row."""

    def _plan(self, memory: Memory) -> Plan:
        graph = find_products(self.traced.graph(by_row=True))
        uniform = [node for node in dict.fromkeys(graph.outputs) if not graph.varying[node]]
        spread = {node: graph.add("copy", node) for node in uniform}
        graph.order += spread.values()
        graph.outputs += spread.values()
        outputs = [[spread.get(node, node) for node in nodes] for nodes in self.traced.outputs]
        return Plan(graph, memory, self.steps, self.traced.inputs, outputs, prefetch=True)

    def run(self, tables: Sequence[Any]) -> Any:
        """The results for C-ordered float64 tables that have been checked."""
        try:
            workspace = self.idle.pop()
        except IndexError:
            workspace = self.plan.workspace()
        self.captured.load(workspace)
        count, work, call = len(tables[0]), self.plan.work + 1, workspace.call
        parts = [np.empty((count, *dims)) for dims in self.traced.output_dims]
        for word, table in enumerate((*tables, *parts), frames.TABLES):
            call[word] = address_of(table)
        call[frames.LAST], size = count, max(_CALL_WORK // work, frames.MAX_CHUNK)
        for start in range(0, count, size):
            rows = min(size, count - start)
            call[frames.START], call[frames.STOP] = start, start + rows
            # Several parts each, so that a core that starts late or is busy just takes fewer.
            call[frames.PARTS] = max(1, min(rows * work // _PART_WORK, rows // 16, 8 * WORKERS))
            if call[frames.PARTS] > 1:
                crew.run(self.function, workspace, self.arguments)
            else:
                self.function(workspace.address, self.arguments)
        self.idle.append(workspace)
        if self.traced.errors:
            self.traced.raise_if_failed(parts.pop())
        return self.traced.build(parts)
