"""`compile` and the Program that it returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from threading import get_ident
from typing import Any

import numpy as np

from autograd.arguments import Shape, flatten, float_array
from autograd.compiler.captured import Captured, captured_inputs, copy_steps
from autograd.compiler.dataflow import Dataflow
from autograd.compiler.interception import Trace, traces
from autograd.compiler.jit import current_target
from autograd.compiler.memory import Memory
from autograd.compiler.parallel import in_slices
from autograd.compiler.plan import Plan
from autograd.compiler.products import find_products
from autograd.compiler.results import Results, failed_check
from autograd.compiler.steps import START, STOP, TABLES, Steps, Workspace, address_of
from autograd.compiler.surroundings import Surroundings
from autograd.compiler.tracing import collector_paused, placeholders, run_traced
from autograd.transforms import Transform, holds_values, is_differentiating

_FLOAT64 = np.dtype(np.float64)


class Program:
    """A function as native code. Make one with `compile`.

    It is the graph as it stood when it was traced. Its arguments and the Values that it captured
    are read on each call, and plain numbers are constants. Any number of threads may call it.
    """

    def __init__(
        self, function: Callable[..., Any], shapes: Sequence[Shape], surroundings: Surroundings
    ) -> None:
        self._target = current_target()
        self._function, self._dims = function, [shape.dims for shape in shapes]

        def run(trace: Trace) -> tuple[list[list[int]], Results, list[int]]:
            made = [placeholders(trace, shape) for shape in shapes]
            args = [arg for arg, _ in made]
            if isinstance(function, Transform):
                result = function.evaluate(args, {}, outermost=True)
            else:
                result = function(*args)
            return (
                [nodes for _, nodes in made],
                Results(result, trace.tape),
                failed_check(trace.tape),
            )

        with collector_paused():
            trace, (self._inputs, self._results, self._check) = run_traced(run, surroundings)
        self._tape = trace.tape
        self._errors = [check.error for check in trace.tape.checks.values()]
        trace.tape.checks.clear()  # they point back at the tape, and would delay its freeing
        self._captured = captured_inputs(trace)
        self._idle: list[Workspace] = []

    def __call__(self, *args: Any) -> Any:
        """Run it once. Numbers come back as floats, and lists and arrays as new float64 arrays."""
        call = self._call
        if len(args) != len(self._dims):
            raise TypeError(f"the program takes {len(self._dims)} argument(s), got {len(args)}")
        if (traces and get_ident() in traces) or is_differentiating():
            return self._function(*args)
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = call.workspace()
        try:
            for arg, view in zip(args, workspace.inputs):
                if type(arg) is np.ndarray and arg.dtype is _FLOAT64 and arg.shape == view.shape:  # noqa: SIM114
                    view[...] = arg
                elif type(arg) is float and not view.ndim:
                    view[...] = arg
                elif any(map(holds_values, args)):  # native code would drop their gradients
                    return self._function(*args)
                else:
                    view[...] = self._converted(args, arg, view.shape)
            if call.captured.loose:
                call.captured.load(workspace, call.captured.read())
            call.function(workspace.address, call.arguments)
            if self._check and workspace.outputs[-1][0]:
                raise self._error(workspace.outputs[-1])
            numbers = workspace.numbers
            parts = []
            for part in workspace.outputs[: len(self._results.parts)]:
                parts.append(numbers[part] if type(part) is int else part.copy())
            return self._results.build(parts)
        finally:
            self._idle.append(workspace)

    def map(self, *batches: Any) -> Any:
        """Run it once for each row, in SIMD lanes and on several cores.

        It takes one array per argument, with the rows along a new first axis, and each result
        gains the same axis.
        """
        if len(batches) != len(self._dims):
            raise TypeError(f"map takes {len(self._dims)} batched argument(s), got {len(batches)}")
        if not batches:
            raise TypeError("map needs a program that has at least one argument")
        if get_ident() in traces or is_differentiating() or any(map(holds_values, batches)):
            return self._map_eagerly(batches)
        tables = [float_array(batch, f"argument {i}") for i, batch in enumerate(batches)]
        for i, (table, dims) in enumerate(zip(tables, self._dims)):
            if not table.ndim or table.shape[1:] != dims:
                shape = str(("rows", *dims)).replace("'", "")
                raise ValueError(f"map needs argument {i} in shape {shape}, got {table.shape}")
            if len(table) != len(tables[0]):
                raise ValueError(
                    f"argument 0 has {len(tables[0])} rows, argument {i} has {len(table)}"
                )
        count, rows = len(tables[0]), self._rows
        parts = [np.empty((count, *dims)) for dims, _ in self._results.parts]
        failures = [np.empty((count, 2))] if self._check else []
        addresses = [address_of(table) for table in (*tables, *parts, *failures)]
        in_slices(partial(rows.run, addresses, rows.captured.read()), count, rows.plan.work)
        if failures and failures[0][:, 0].any():
            raise self._error(failures[0][np.flatnonzero(failures[0][:, 0])[0]])
        return self._results.build(parts)

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", None) or repr(self._function)
        return f"<Program {name:.80} for shapes {self._dims}>"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle native code: compile the function in the other process")

    def listing(self) -> str:
        """The instructions that `map` runs, as text."""
        return str(find_products(self._graph(by_row=True)))

    def _graph(self, by_row: bool) -> Dataflow:
        outputs = [node for nodes in self._outputs() for node in nodes]
        row_inputs = [node for nodes in self._inputs for node in nodes] if by_row else []
        return Dataflow.from_tape(self._tape, row_inputs, outputs).copy()

    def _outputs(self) -> list[list[int]]:
        return [nodes for _, nodes in self._results.parts] + [self._check] * bool(self._check)

    @cached_property
    def _call(self) -> _SingleCall:
        with collector_paused():
            return _SingleCall(self)

    @cached_property
    def _rows(self) -> _Rows:
        with collector_paused():
            return _Rows(self)

    def _error(self, failure: Any) -> Exception:
        return self._errors[int(failure[0]) - 1](float(failure[1]))

    def _converted(self, args: Sequence[Any], arg: Any, dims: tuple[int, ...]) -> Any:
        what = f"argument {next(i for i, each in enumerate(args) if each is arg)}"
        array = float_array(arg, what)
        if array.shape != dims:
            raise ValueError(
                f"the program was compiled for {what} in shape {dims}, got {array.shape}"
                + (": use program.map for many rows" if array.shape[1:] == dims else "")
            )
        return array

    def _map_eagerly(self, batches: Sequence[Any]) -> Any:
        """Inside a transform or a trace, the rows must go through the Python function."""
        results = [self._function(*row) for row in zip(*batches, strict=True)]
        return _stacked(results)


def _stacked(results: Sequence[Any]) -> Any:
    if results and isinstance(results[0], tuple):
        return tuple(map(_stacked, zip(*results)))
    if results and isinstance(results[0], dict):
        return {key: _stacked([result[key] for result in results]) for key in results[0]}
    return np.array(results)


class _SingleCall:
    """The code for one call, in which every node is uniform."""

    def __init__(self, program: Program) -> None:
        graph = program._graph(by_row=False)
        memory, self.steps = Memory(program._target.width), Steps(program._target)
        self.captured = Captured(*program._captured, memory)
        self.inputs = [
            (memory.place(nodes), dims) for nodes, dims in zip(program._inputs, program._dims)
        ]
        # Each output is computed straight into its place. A constant one is there from the start.
        self.outputs, constants = [], {}
        for nodes, dims in zip(program._outputs(), [*(d for d, _ in program._results.parts), (2,)]):
            homes = memory.reserve(len(nodes))
            self.outputs.append((homes.start, dims))
            for node, home in zip(nodes, homes):
                if node in graph.constants:
                    constants[home] = graph.constants[node]
                    continue
                if node in memory.homes:
                    node = graph.add("copy", node, varying=False)
                    graph.order.append(node)
                    graph.outputs.append(node)
                memory.homes[node] = home
        self.plan = Plan(graph.pruned(), memory, self.steps)
        self.plan.image[list(constants)] = list(constants.values())
        copy_in = copy_steps(self.steps, self.captured.runs, inward=True)
        self.function, self.arguments = self.steps.entry(copy_in + self.plan.steps)

    def workspace(self) -> Workspace:
        workspace = self.plan.workspace()

        def view(home: int, dims: tuple[int, ...]) -> Any:
            return workspace.uniform[home : home + Shape(dims).size].reshape(dims)

        workspace.inputs = [view(home, dims) for home, dims in self.inputs]
        workspace.outputs = [view(home, dims) if dims else home for home, dims in self.outputs]
        return workspace


class _Rows:
    """The code for `map`, in which the arguments vary by row."""

    def __init__(self, program: Program) -> None:
        graph = find_products(program._graph(by_row=True))
        memory, self.steps = Memory(program._target.width), Steps(program._target)
        self.captured = Captured(*program._captured, memory)
        spread = {
            node: graph.add("copy", node)
            for node in dict.fromkeys(graph.outputs)
            if not graph.varying[node]
        }
        graph.order += spread.values()
        graph.outputs += spread.values()
        outputs = [[spread.get(node, node) for node in nodes] for nodes in program._outputs()]
        self.plan = Plan(graph, memory, self.steps, program._inputs, outputs)
        copy_in = copy_steps(self.steps, self.captured.runs, inward=True)
        self.function, self.arguments = self.steps.entry(copy_in + self.plan.steps)
        self.idle: list[Workspace] = []

    def run(self, addresses: Sequence[int], loose: Sequence[float], start: int, stop: int) -> None:
        try:
            workspace = self.idle.pop()
        except IndexError:
            workspace = self.plan.workspace()
        self.captured.load(workspace, loose)
        frame = workspace.frame
        frame[START], frame[STOP] = start, stop
        for word, address in enumerate(addresses, TABLES + 1):
            frame[word] = address
        self.function(workspace.address, self.arguments)
        self.idle.append(workspace)


def compile(function: Callable[..., Any], *examples: Any) -> Program:
    """Trace `function` now, for arguments shaped like `examples`, and return it as native code.

    Raises:
        TraceError: If it does something that could not be repeated for other arguments, such as
            `if x > 0`, or if its graph is past the size limit of 5 million ops.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function, got {type(function).__name__}")
    shapes = [flatten(example, f"argument {i}")[0] for i, example in enumerate(examples)]
    return Program(function, shapes, Surroundings([function]))
