"""`compile` and the Program that it returns."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import is_
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import are_exact, input_blocks, pickers
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import HUGE_NUMBER, MISSED
from autograd.compiler.calls.map_arguments import MapArguments, row_count
from autograd.compiler.calls.numeric import Arguments, NumericCall, NumericDriver, read_arguments
from autograd.compiler.calls.rows import Map
from autograd.compiler.calls.runners import ManyRows, OneCall, row_graph, split
from autograd.compiler.calls.shortcut import Shortcut
from autograd.compiler.errors import Refusal
from autograd.compiler.runtime.llvm import CompilingIsOff, current_target
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording, merge
from autograd.core.arrays.scalar_array import scalar_array
from autograd.core.hooks import listener, listeners
from autograd.core.levels import level, levels
from autograd.core.operation import data_of
from autograd.maths.nests import Builder, Layout, holds_values, take_apart
from autograd.transforms import Transform


class Program:
    """A function as native code, which gives what the function would give now.

    Make one with `compile`. Any number of threads may call it.
    """

    _reads = ("_function",)

    def __init__(
        self, function: Callable[..., Any], examples: Sequence[Any], options: dict[str, Any]
    ) -> None:
        self._function = function
        self._driver = NumericDriver(sys.maxsize, False, is_final=isinstance(function, Transform))
        self._last_call: Shortcut | None = None
        self._last_map: Shortcut | None = None
        self._needs_arrays = False
        # The function may write to its examples, and they are the caller's.
        given, layouts = read_arguments(examples, options)
        self._examples, self._example_numbers = layouts, given.all_scalars()
        reason = self._try_examples().reason
        if reason is None and self._driver.has_written:  # it may only have filled a cache
            reason = self._try_examples().reason
        if isinstance(reason, Refusal) and reason.is_certain:
            raise reason.error()

    def _try_examples(self) -> _Trial:
        *args, options = map(Builder(self._example_numbers).build, self._examples)
        self._driver.run(trial := _Trial(self, args, options))
        return trial

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        """Run it once. Numbers come back as floats, and lists and arrays as new float64 arrays."""
        if (listeners and listener().is_recording) or (levels and level()):
            return listener().callee(self._function)(*args, **options)
        if self._needs_arrays:
            args = self._as_arrays(args)
        if self._last_call is not None and not options:
            result = self._last_call.run(args)
            if result is not MISSED:
                return result
        if holds_values([args, options]):  # native code would drop their gradients
            return self._function(*args, **options)
        self._require_count("the program", args, options)
        return self._trying_arrays(partial(_SingleCall, self, options=options), args)

    def map(self, /, *batches: Any, **options: Any) -> Any:
        """Run it once for each row, in SIMD lanes and on several cores.

        Each argument has the rows along a new first axis, and each result gains the same axis. An
        argument in the shape of its example is shared by all rows, and so is any keyword argument.
        """
        is_differentiated = (listeners and listener().is_recording) or (levels and level())
        if self._last_map is not None and not (options or is_differentiated):
            result = self._last_map.run(batches)
            if result is not MISSED:
                return result
        self._require_count("map", batches, options)
        if self._needs_arrays:
            batches = self._as_arrays(batches)
        if not (is_differentiated or holds_values([batches, options])):
            return self._trying_arrays(partial(_MapCall, self, options=options), batches)
        given = MapArguments(self._examples[:-1], batches, options)
        function, tables = listener().callee(self._function), given.tables(for_python=True)
        calls = (given.form.filled([t.row(i) for t in tables]) for i in range(row_count(tables)))
        return _stacked([function(*args, **keywords) for args, keywords in calls])

    def _trying_arrays(self, make_call: Callable[..., Any], args: Sequence[Any]) -> Any:
        """A list stands for an array, as in the examples, if the function fails on lists."""
        call = make_call(args)
        try:
            return call.run()
        except (TypeError, AttributeError) as error:
            arrays = self._as_arrays(args)
            if all(map(is_, args, arrays)) or not call.may_run_again(error):
                raise
        result, self._needs_arrays = make_call(arrays).run(), True
        return result

    def _as_arrays(self, args: Sequence[Any]) -> tuple[Any, ...]:
        wanted = [example.kind is np.ndarray for example in self._examples]
        pairs = zip(args, chain(wanted, repeat(False)))
        return tuple(
            [np.array(x) if is_array and type(x) in (list, tuple) else x for x, is_array in pairs]
        )

    def _require_count(self, who: str, args: Sequence[Any], options: dict[str, Any]) -> None:
        count = len(self._examples) - 1
        if len(args) > count or (len(args) < count and not options):
            raise TypeError(f"{who} takes {count} argument(s), got {len(args)}")

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", None) or repr(self._function)
        shapes = [dims for example in self._examples[:-1] for dims in example.blocks()]
        return f"<Program {name:.80} for shapes {shapes}>"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle native code: compile the function in the other process")

    def listing(self) -> str:
        """The instructions that `map` runs, as text, for the paths that it has seen."""
        trial = self._try_examples()
        if not trial.recordings:
            return str(trial.reason or "nothing is recorded yet")
        lowered = Lowered(recording := merge(trial.recordings))
        inputs, outputs = lowered.nodes(range(recording.inputs)), lowered.nodes(recording.outputs)
        return str(row_graph(lowered, inputs, outputs))


class _SingleCall(NumericCall):
    """One call of a Program."""

    def __init__(self, program: Program, args: Sequence[Any], options: dict[str, Any]) -> None:
        self._program, self._args, self._options = program, args, options
        given, self._layouts = read_arguments(args, options, program._examples[:-1])
        super().__init__(program._driver, program._function, [program._function, *given.others])
        self._given, self.are_copies = given, given.has_converted
        self.key = tuple(self._layouts), len(given.scalars), tuple(given.array_places)
        self._types = tuple(map(type, given.scalars))
        if not are_exact(pickers(self._types).whole_numbers(given.scalars), given.arrays):
            self.refusal = HUGE_NUMBER
        if self.key not in self.driver.cache.entries:
            for i, pair in enumerate(zip(program._examples, self._layouts[:-1])):
                _require_shape(i, *pair)

    def run(self) -> Any:
        return self.driver.run(self)

    def types(self) -> Hashable:
        return self._types, tuple([array.dtype for array in self._given.arrays])

    def arguments(self, sample: int) -> Arguments:
        if not self.are_copies:
            return self._args, self._options
        *args, options = map(Builder(self._given.all_scalars()).build, self._layouts)
        return args, options

    def run_native(self, entry: Entry) -> Any:
        code, policy = entry.code("one call", self._compile), self.driver.policy
        result = MISSED if code is None else code([self._given.scalars, *self._given.arrays])
        if code is not None and result is not MISSED:
            policy.native_runs += 1
            if not self._options and Shortcut.fits(self._args):
                self._program._last_call = Shortcut(self._args, entry, policy, code)
        return result

    def run_python(self) -> Any:
        layout, scalars = self.plain_result(0)
        return _builder(layout)(_blocks(layout, list(map(data_of, scalars))))

    def _compile(self, recording: Recording, layout: Layout) -> Callable[[list[Any]], Any]:
        recording = recording.copy()
        recording.filled, shapes = input_blocks(self._given)
        runner = OneCall(recording, shapes[:-1], list(layout.blocks()), self.driver.policy)
        build = _builder(layout)

        def run(blocks: list[Any]) -> Any:
            results = runner.run(blocks)
            return MISSED if results is None else build(results)

        return run


class _Trial(_SingleCall):
    """A trace of the examples. Its result is not needed."""

    is_trial = True
    recordings: Sequence[Recording] = ()

    def run_native(self, entry: Entry) -> Any:
        self.recordings = [recording for recording, _ in entry.paths.values()]
        return None if self.recordings else MISSED

    def run_python(self) -> Any:
        return None


class _MapCall(Map):
    """One call of `Program.map`."""

    def __init__(self, program: Program, batches: Sequence[Any], options: dict[str, Any]) -> None:
        given, function = MapArguments(program._examples[:-1], batches, options), program._function
        roots = [function, *given.others]
        super().__init__(program._driver, function, roots, given.tables(), given.form)
        self._program, self._batches = program, batches

    def run(self, count: int | None = None) -> Any:
        result = super().run(count := row_count(self.tables))
        arrays = [table.array for table in self.tables]
        if (
            self.latest
            and len(arrays) == len(self._batches)
            and all(map(is_, arrays, self._batches))
        ):
            entry, runner, layout = self.latest
            code = partial(_map_again, runner, _builder(layout))
            self._program._last_map = Shortcut(arrays, entry, self.driver.policy, code, count)
        return result


def _map_again(runner: ManyRows, build: Callable[[list[Any]], Any], blocks: list[Any]) -> Any:
    if not all(table.flags.carray for table in blocks[1:]):
        return MISSED
    results = runner.run(blocks[1:])
    return MISSED if runner.has_paths and not results.pop().all() else build(results)


def _blocks(layout: Layout, scalars: Sequence[Any]) -> list[Any]:
    shapes = list(layout.blocks())
    parts = zip(split(scalars, shapes), shapes)
    return [np.array(part, float).reshape(dims) if dims else float(part[0]) for part, dims in parts]


def _builder(layout: Layout) -> Callable[[list[Any]], Any]:
    """What puts a result's blocks in their places."""
    if layout.dims is not None:
        return list.pop
    if layout.kind is tuple and all(part.dims is not None for part in layout.parts):
        return tuple
    return layout.filled


def _require_shape(position: int, example: Layout, given: Layout) -> None:
    wanted, found = example.outline(), given.outline()
    if wanted != found:
        is_rows = type(found) is tuple and found and found[1:] == wanted
        raise ValueError(
            f"the program was compiled for argument {position} in shape {wanted}, got {found}"
            + ": use program.map for many rows" * bool(is_rows)
        )


def _stacked(results: Sequence[Any]) -> Any:
    """Results of one form as one result, with an axis for them in front of each block."""
    if not results:
        return np.empty(0)
    layouts, scalars = zip(*(take_apart(x, "the function's result", (list,)) for x in results))
    if any(layout.outline() != layouts[0].outline() for layout in layouts):
        raise ValueError("the rows give results of different shapes")
    shapes = list(layouts[0].blocks())
    blocks = zip(zip(*(split(row, shapes) for row in scalars)), shapes)
    return layouts[0].filled(
        [
            scalar_array([x for row in rows for x in row], (len(rows), *dims))
            for rows, dims in blocks
        ]
    )


def compile(function: Callable[..., Any], /, *examples: Any, **options: Any) -> Program:
    """`function` as native code, for arguments shaped like `examples`.

    It traces the function on the examples, but their numbers do not matter.

    Raises:
        TraceError: If compiled code could never stand in for it, as when it prints, draws random
            numbers, assigns to its surroundings, or has more than 5 million ops.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function, got {type(function).__name__}")
    with suppress(CompilingIsOff):
        current_target()
    return Program(function, examples, options)
