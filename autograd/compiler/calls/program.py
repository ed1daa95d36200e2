"""`compile` and the Program that it returns."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import chain, repeat
from operator import is_
from typing import Any

import numpy as np

from autograd.compiler.calls.cache import Cache, Entry, is_option
from autograd.compiler.calls.matching import Batches, gatherer, row_count
from autograd.compiler.calls.rows import Rows
from autograd.compiler.calls.runners import ManyRows, OneCall, row_graph, split
from autograd.compiler.errors import Refusal
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recording import Recording, merge
from autograd.core.arrays.scalar_array import scalar_array
from autograd.core.hooks import listener, listeners
from autograd.core.levels import level, levels
from autograd.core.operation import data_of
from autograd.maths.arguments import FLOAT64
from autograd.maths.nests import Layout, holds_values, take_apart
from autograd.transforms import Transform

# A large function is interpreted at first, so that a few calls need not wait for LLVM.
_SMALL, _CALLS_TO_INTERPRET = 2000, 100


class Program:
    """A function as native code, which gives what the function would give now.

    Make one with `compile`. Any number of threads may call it.
    """

    _reads = ("_function",)

    def __init__(
        self, function: Callable[..., Any], examples: Sequence[Any], options: dict[str, Any]
    ) -> None:
        self._function = function
        # A transform's result has its final form, and will not be differentiated again.
        is_final = isinstance(function, Transform)
        self._cache = Cache(sys.maxsize, not is_final, stacks=() if is_final else (list,))
        self._latest: _Compiled | None = None
        self._latest_map: _Mapped | None = None
        self._examples, self._needs_arrays = Layout(tuple), False
        call = _Call(self, examples, options)
        self._examples, self._example_call = call.layout.parts[0], call
        for _ in range(2):  # the first run may fill a cache of the function's own
            entry = call.entry()
            call.run(entry, is_trial=True)
            if entry is None or not entry.is_spoiled:
                break
        reason = (entry and entry.refusal) or self._cache.reason
        if isinstance(reason, Refusal) and reason.is_certain:
            raise reason.error()

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        """Run it once. Numbers come back as floats, and lists and arrays as new float64 arrays."""
        if (listeners and listener().is_recording) or (levels and level()):
            return listener().callee(self._function)(*args, **options)
        latest = self._latest
        if latest is not None:
            result = latest.run(self._as_arrays(args) if self._needs_arrays else args, options)
            if result is not None:
                self._cache.hits += 1
                return result
        return self._trying_arrays(self._call_slowly, args, options)

    def _trying_arrays(self, call: Callable[..., Any], args: Sequence[Any], options: Any) -> Any:
        """A list stands for an array, as in the examples, if the function fails on lists."""
        if not self._needs_arrays:
            try:
                return call(args, options)
            except (TypeError, AttributeError):
                if all(map(is_, args, self._as_arrays(args))):
                    raise
        result, self._needs_arrays = call(self._as_arrays(args), options), True
        return result

    def _as_arrays(self, args: Sequence[Any]) -> list[Any]:
        wanted = [example.kind is np.ndarray for example in self._examples.parts]
        pairs = zip(args, chain(wanted, repeat(False)))
        return [
            np.array(x) if is_array and type(x) in (list, tuple) else x for x, is_array in pairs
        ]

    def _call_slowly(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        if holds_values([args, options]):  # native code would drop their gradients
            return self._function(*args, **options)
        self._require_count("the program", args, options)
        call = _Call(self, args, options)
        for i, (example, given) in enumerate(zip(self._examples.parts, call.layout.parts[0].parts)):
            _require_shape(i, example, given)
        entry = call.entry()
        result = self._natively(entry, call)
        if result is None:
            is_first = entry is not None and not entry.paths
            layout, scalars = call.run(entry)
            result = self._natively(entry, call) if is_first else None
            if result is None:
                self._cache.report()
                return _built(layout)(_blocks(layout, list(map(data_of, scalars))))
        return result

    def _natively(self, entry: Entry | None, call: _Call) -> Any:
        def build(recording: Recording, layouts: list[Layout]) -> _Compiled:
            assert entry is not None
            return _Compiled(entry, call.layout, recording, layouts[0])

        compiled = self._latest = entry.native("one call", build) if entry else None
        self._cache.hits += compiled is not None
        return compiled and compiled.run_blocks(_blocks(call.layout, call.scalars))

    def map(self, /, *batches: Any, **options: Any) -> Any:
        """Run it once for each row, in SIMD lanes and on several cores.

        Each argument has the rows along a new first axis, and each result gains the same axis. An
        argument in the shape of its example is shared by all rows, and so is any keyword argument.
        """
        is_listened_to = (listeners and listener().is_recording) or (levels and level())
        latest = self._latest_map
        if latest is not None and not (options or is_listened_to):
            result = latest.run(batches)
            if result is not None:
                self._cache.hits += len(batches[0])
                return result
        return self._trying_arrays(self._map_slowly, batches, options)

    def _map_slowly(self, batches: Sequence[Any], options: dict[str, Any]) -> Any:
        is_listened_to = listener().is_recording or level()
        self._require_count("map", batches, options)
        given = Batches(self._examples, batches, options)
        if is_listened_to or holds_values([batches, options]):
            function, tables = listener().callee(self._function), given.tables(for_python=True)
            calls = (given.assemble([t.row(i) for t in tables]) for i in range(row_count(tables)))
            return _stacked([function(*args, **keywords) for args, keywords in calls])
        tables, roots = given.tables(), [self._function, *given.form.others()]
        rows = Rows(self._cache, self._function, roots, tables, given.assemble, given.form)
        result = rows.map(row_count(tables))
        is_plain = len(tables) == len(batches) and not options
        if rows.latest and is_plain and all(t.array is b for t, b in zip(tables, batches)):
            self._latest_map = _Mapped(*rows.latest)
        return result

    def _require_count(self, who: str, args: Sequence[Any], options: dict[str, Any]) -> None:
        count = len(self._examples.parts)
        if len(args) > count or (len(args) < count and not options):
            raise TypeError(f"{who} takes {count} argument(s), got {len(args)}")

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", None) or repr(self._function)
        return f"<Program {name:.80} for shapes {list(self._examples.blocks())}>"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle native code: compile the function in the other process")

    def listing(self) -> str:
        """The instructions that `map` runs, as text, for the paths that it has seen."""
        call = self._example_call
        entry = call.entry()
        if entry is not None and not entry.paths:
            call.run(entry, is_trial=True)
        if entry is None or not entry.paths:
            return str((entry and entry.refusal) or self._cache.reason or "nothing is recorded yet")
        recording = merge([recording for recording, _ in entry.paths.values()])
        lowered = Lowered(recording)
        inputs, outputs = lowered.nodes(range(recording.inputs)), lowered.nodes(recording.outputs)
        return str(row_graph(lowered, inputs, outputs))


class _Call:
    """One call's arguments, taken apart."""

    def __init__(self, program: Program, args: Sequence[Any], options: dict[str, Any]) -> None:
        self._cache, self._function = program._cache, program._function
        examples, parts, self.scalars = program._examples.parts, [], []
        for i, arg in enumerate((*args, options)):
            is_numeric = i < min(len(args), len(examples)) and examples[i].dims is not None
            what = f"argument {i}" if i < len(args) else "keyword argument"
            is_other = (lambda item: False) if is_numeric else is_option
            layout, scalars = take_apart(arg, what, is_other=is_other)
            parts.append(layout)
            self.scalars += scalars
        self.layout = Layout(tuple, None, (Layout(tuple, None, tuple(parts[:-1])), parts[-1]))
        self._roots = [self._function, *self.layout.others()]

    def _types(self) -> Hashable:
        return tuple(map(type, self.scalars))

    def entry(self) -> Entry | None:
        return self._cache.find(self.layout, self._roots, self._types)

    def run(self, entry: Entry | None, is_trial: bool = False) -> Any:
        def arguments() -> Any:
            return self.layout.rebuild(self.scalars)

        with np.errstate(all="ignore"):
            return self._cache.run(
                entry, self._roots, self._function, arguments, self._types, is_trial
            )


class _Compiled:
    """An entry's code for one call. Its methods give None where that code does not apply."""

    def __init__(self, entry: Entry, form: Layout, recording: Recording, result: Layout) -> None:
        patience = 0 if len(recording.args) < _SMALL else _CALLS_TO_INTERPRET
        self._runner = OneCall(recording, list(form.blocks()), list(result.blocks()), patience)
        self._holds, self._build = entry.watches.hold, _built(result)
        types = entry.types if isinstance(entry.types, tuple) else None
        self._gather = gatherer(form, None if types is None else iter(types))
        # For the usual call, of floats and float64 arrays, a shorter way: each one's shape.
        args, keywords = form.parts[0].parts, form.parts[1].parts
        floats = tuple(
            float if a.kind is float else np.float64 for a in args for _ in range(a.size)
        )
        is_usual = not keywords and types in (None, floats)
        self._shapes = [a.dims if is_usual and a.kind is not list else None for a in args]
        self._count = len(args) if is_usual else -1

    def run(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        """The result, if these arguments are in the same form and nothing has changed."""
        is_usual = len(args) == self._count and not options
        for arg, dims in zip(args, self._shapes):
            if type(arg) is float and dims == ():
                continue
            if type(arg) is not np.ndarray or arg.dtype is not FLOAT64 or arg.shape != dims:
                is_usual = False
        if not is_usual:
            given, args = (args, options), []
            if not self._gather(given, args):
                return None
        results = self._runner.run(args) if self._holds() else None
        return None if results is None else self._build(results)

    def run_blocks(self, blocks: Sequence[Any]) -> Any:
        """The result, if one of the recorded paths is true."""
        results = self._runner.run(blocks)
        return None if results is None else self._build(results)


class _Mapped:
    """The code that `map` last ran on float64 arrays, for the next call like it."""

    def __init__(self, entry: Entry, runner: ManyRows, result: Layout) -> None:
        self._holds, self._runner, self._build = entry.watches.hold, runner, _built(result)

    def run(self, batches: Sequence[Any]) -> Any:
        """The result; or None, if anything is different or a row takes a new path."""
        runner, first = self._runner, batches[0] if batches else None
        if len(batches) != len(runner.given) or type(first) is not np.ndarray or not first.ndim:
            return None
        for batch, dims in zip(batches, runner.given):
            if type(batch) is not np.ndarray or batch.dtype is not FLOAT64:
                return None
            if batch.shape != (len(first), *dims) or not batch.flags.carray:
                return None
        if not self._holds():
            return None
        results = runner.run(batches)
        return None if runner.has_paths and not results.pop().all() else self._build(results)


def _blocks(layout: Layout, scalars: Sequence[Any]) -> list[Any]:
    shapes = list(layout.blocks())
    parts = zip(split(scalars, shapes), shapes)
    return [np.array(part, float).reshape(dims) if dims else float(part[0]) for part, dims in parts]


def _built(layout: Layout) -> Callable[[list[Any]], Any]:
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

    It runs the function once on the examples, but their numbers do not matter.

    Raises:
        TraceError: If compiled code could never stand in for it, as when it prints, draws random
            numbers, assigns to its surroundings, or has more than 5 million ops.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function, got {type(function).__name__}")
    current_target()
    return Program(function, examples, options)
