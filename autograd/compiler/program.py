"""`compile` and the Program that it returns."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from autograd.arguments import FLOAT64, float_array
from autograd.compiler.cache import Cache, Entry, is_option
from autograd.compiler.errors import Refusal
from autograd.compiler.front.lowering import Lowered
from autograd.compiler.front.recording import Recording, merge
from autograd.compiler.rows import Rows
from autograd.compiler.runners import OneCall, row_graph, split
from autograd.compiler.runtime.llvm import current_target
from autograd.levels import level, levels
from autograd.listening import listener, listeners
from autograd.nests import Layout, holds_values, take_apart
from autograd.operation import data_of
from autograd.tables import Table
from autograd.transforms import Transform

_PLAIN = frozenset({float, int})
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
        # Only numbers come back, so a transform need not prepare to be differentiated again.
        self._cache = Cache(sys.maxsize, keeps_graph=not isinstance(function, Transform))
        self._latest: _Compiled | None = None
        self._examples = Layout(tuple)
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

    def __call__(self, *args: Any, **options: Any) -> Any:
        """Run it once. Numbers come back as floats, and lists and arrays as new float64 arrays."""
        if (listeners and listener().is_recording) or (levels and level()):
            return listener().callee(self._function)(*args, **options)
        latest = self._latest
        if latest is not None:
            result = latest.run(args, options)
            if result is not None:
                self._cache.hits += 1
                return result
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

    def map(self, *batches: Any, **options: Any) -> Any:
        """Run it once for each row, in SIMD lanes and on several cores.

        Each argument has the rows along a new first axis, and each result gains the same axis. An
        argument in the shape of its example is shared by all rows, and so is any keyword argument.
        """
        self._require_count("map", batches, options)
        if (listeners and listener().is_recording) or level() or holds_values([batches, options]):
            return self._map_in_python(batches, options)
        tables: list[Table] = []
        forms = [
            _tables(example, batch, f"argument {i}", tables)
            for i, (example, batch) in enumerate(zip(self._examples.parts, batches))
        ]
        if options:
            keywords = take_apart(options, "keyword argument", is_other=is_option)[0]
            forms.append(_tables(keywords, options, "keyword argument", tables))
        by_row = [table for table in tables if not table.is_shared]
        if not by_row:
            shape = str(("rows", *tables[0].array.shape[1:])).replace("'", "") if tables else ""
            raise ValueError(f"map needs rows in some argument, as in shape {shape or '(rows,)'}")
        for table in by_row:
            if len(table.array) != len(by_row[0].array):
                raise ValueError(
                    f"{by_row[0].name} has {len(by_row[0].array)} rows, "
                    f"{table.name} has {len(table.array)}"
                )

        def assemble(rows: list[Any]) -> tuple[Sequence[Any], dict[str, Any]]:
            args = Layout(list, None, tuple(forms)).filled(rows)
            return (args[:-1], args[-1]) if options else (args, {})

        roots = [self._function, *(x for form in forms for x in form.others())]
        rows = Rows(self._cache, self._function, roots, tables, assemble, tuple(forms))
        return rows.map(len(by_row[0].array))

    def _map_in_python(self, batches: Sequence[Any], options: dict[str, Any]) -> Any:
        """Inside a transform or a recording, the rows must go through the Python function."""
        function = listener().callee(self._function)
        shapes = [take_apart(batch, "an argument", is_other=is_option)[0] for batch in batches]
        by_row = [_outline(a) != _outline(b) for a, b in zip(shapes, self._examples.parts)]
        results = []
        for row in zip(*(batch for batch, varies in zip(batches, by_row) if varies), strict=True):
            rest = iter(row)
            results.append(
                function(*(next(rest) if v else b for b, v in zip(batches, by_row)), **options)
            )
        return _stacked(results)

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
        self._args, self._options = form.parts[0].parts, form.parts[1]
        self._holds, self._build = entry.watches.hold, _built(result)
        # Which types of scalar will do, if there is a quick way to tell.
        types = set(entry.types) if isinstance(entry.types, tuple) else None
        self._scalars = _PLAIN if types is None else frozenset(types & {float})
        self._is_quick = types is None or types <= {float, np.float64}

    def run(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        """The result, if these arguments are in the same form and nothing has changed."""
        if len(args) != len(self._args) or not self._is_quick:
            return None
        blocks: list[Any] = []
        for arg, layout in zip(args, self._args):
            if type(arg) is np.ndarray and layout.kind is np.ndarray:
                if arg.dtype is not FLOAT64 or arg.shape != layout.dims:
                    return None
                blocks.append(arg)
            elif not self._gather(layout, arg, blocks):
                return None
        if (options or self._options.parts) and not self._gather(self._options, options, blocks):
            return None
        return self.run_blocks(blocks) if self._holds() else None

    def _gather(self, layout: Layout, item: Any, blocks: list[Any]) -> bool:
        kind, dims, parts, keys = layout
        if dims is not None:
            blocks.append(item)
            if kind is float:
                return type(item) in self._scalars or (
                    type(item) is np.float64 and self._scalars is _PLAIN
                )
            if kind is np.ndarray:
                return type(item) is kind and item.dtype is FLOAT64 and item.shape == dims
            return (
                type(item) is kind
                and dims == (len(item),)
                and self._scalars.issuperset(map(type, item))
            )
        if kind is object:
            return item is keys[0]
        if type(item) is not kind:
            return False
        if kind is dict:
            items = item.values() if tuple(item) == keys else ()
        else:
            items = [getattr(item, name) for name in keys] if keys else item
        return len(items) == len(parts) and all(
            self._gather(p, x, blocks) for p, x in zip(parts, items)
        )

    def run_blocks(self, blocks: Sequence[Any]) -> Any:
        """The result, if one of the recorded paths is true."""
        results = self._runner.run(blocks)
        return None if results is None else self._build(results)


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


def _outline(layout: Layout) -> Any:
    """A layout's shapes, whatever holds them."""
    if layout.dims is not None or layout.kind is object:
        return layout.dims
    parts = [_outline(part) for part in layout.parts]
    if layout.keys:
        return dict(zip(layout.keys, parts))
    is_table = all(type(part) is tuple and part == parts[0] for part in parts)
    return (len(parts), *(parts[0] if parts else ())) if is_table else parts


def _require_shape(position: int, example: Layout, given: Layout) -> None:
    wanted, found = _outline(example), _outline(given)
    if wanted != found:
        is_rows = type(found) is tuple and found and found[1:] == wanted
        raise ValueError(
            f"the program was compiled for argument {position} in shape {wanted}, got {found}"
            + ": use program.map for many rows" * bool(is_rows)
        )


def _tables(example: Layout, batch: Any, what: str, tables: list[Table]) -> Layout:
    """Append a table for each block of a batched argument. Returns the layout that they fill."""
    if example.kind is object:
        return Layout(object, keys=(batch,))
    dims = _outline(example)
    if example.dims is not None or (type(dims) is tuple and not isinstance(batch, tuple)):
        array = float_array(batch, what)
        is_shared = array.shape == dims
        if not is_shared and (not array.ndim or array.shape[1:] != dims):
            shape = str(("rows", *dims)).replace("'", "")
            raise ValueError(f"map needs {what} in shape {shape}, got {array.shape}")
        tables.append(Table(batch, what, array, is_shared))
        return Layout(np.ndarray, dims)
    keys = example.keys or range(len(example.parts))
    try:
        items = [
            batch[k] if example.kind is dict or not example.keys else getattr(batch, str(k))
            for k in keys
        ]
    except (LookupError, AttributeError, TypeError):
        items = []
    if len(items) != len(example.parts) or (hasattr(batch, "__len__") and len(batch) != len(items)):
        raise ValueError(
            f"map needs {what} in the form {_outline(example)}, with rows in each part"
        )
    parts = (_tables(p, x, f"{what}[{k!r}]", tables) for p, x, k in zip(example.parts, items, keys))
    return example._replace(parts=tuple(parts))


def _stacked(results: Sequence[Any]) -> Any:
    if results and isinstance(results[0], tuple):
        return tuple(map(_stacked, zip(*results)))
    if results and isinstance(results[0], dict):
        return {key: _stacked([result[key] for result in results]) for key in results[0]}
    return np.array(results)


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
