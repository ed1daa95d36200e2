"""One call of a jitted function."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from operator import is_
from types import MethodType
from typing import Any

from autograd.compiler.calls.arguments import (
    CHANGES_ARGUMENT,
    COMPARES_ARGUMENTS,
    Copies,
    Snapshot,
    are_exact,
    pickers,
)
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import HUGE_NUMBER, MISSED, Call, Result
from autograd.compiler.calls.driver import Driver
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Parents
from autograd.compiler.calls.jit.paths import Path
from autograd.compiler.calls.jit.results import ResultReader
from autograd.compiler.calls.policy import JitPolicy
from autograd.compiler.calls.shortcut import Shortcut
from autograd.compiler.errors import Refusal
from autograd.compiler.trace import recorder as recorders
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.tracked import untracked
from autograd.core import ops
from autograd.core.hooks import listener, listeners
from autograd.core.ieee import Number
from autograd.core.micrograd_names import hand_made_op
from autograd.engine import Value
from autograd.maths.nests import CONSTANTS, Layout, Reader

TOO_MANY_NUMBERS = Refusal(
    "a function that is given far more numbers than it uses",
    "take the rows or the batch outside, and pass only those",
)
_CIRCLE = Refusal("a call whose arguments contain themselves", "pass only what it needs")
_OWN_ATTRIBUTES = Refusal(
    "the use of a Value's own attributes, in an argument or a result", "move that out to the caller"
)
_ANY_VALUE = Value(0.0)


class JitDriver(Driver):
    """The driver of a jitted function, with what it keeps from one call to the next.

    Attributes:
        op: What the results' nodes are named after.
        shortcut: For a call like the last.
    """

    def __init__(self, name: str) -> None:
        super().__init__(JitPolicy())
        self.op = hand_made_op(name)
        self.shortcut: Shortcut | None = None
        self.last_path: Any = None
        self._last_values = NO_PARENTS

    def parents(self, values: Sequence[Value]) -> Parents:
        """Weights that are passed again and again are looked over only once."""
        parents = self._last_values
        last = parents.vector.values
        if len(last) != len(values) or not all(map(is_, last, values)):  # == may be patched
            parents = Parents(values)
            self._last_values = NO_PARENTS if parents.computed else parents
        return parents

    def warn(self, reason: Refusal | Exception | None) -> None:
        if not isinstance(reason, ImportError):  # without llvmlite, it is simply the plain function
            super().warn(reason)


class ArgumentReader(Reader):
    """An object that is not taken apart is known by its id, so that the cache does not hold it."""

    __slots__ = ()

    def _read_other(self, item: Any) -> Layout:
        self.others.append(item)
        if type(item) in CONSTANTS or type(item) is MethodType:
            return Layout(object, keys=(item,))
        return Layout(object, keys=(type(item), id(item)))

    @property
    def size(self) -> int:
        """What it costs to read these, in items of a list. An array's are far cheaper."""
        return len(self.scalars) + sum(array.size for array in self.arrays) // 10


class JitCall(Call):
    """Its `key` has the exact type of every number, since the result's types follow from those."""

    ran_native = False
    _result: Any = MISSED

    def __init__(
        self, driver: JitDriver, function: Callable[..., Any], args: Any, options: dict[str, Any]
    ) -> None:
        self._driver, self._function, self._args, self._options = driver, function, args, options
        self._given = given = ArgumentReader()
        try:
            self._layout = given.read((args, options) if options else args)
        except RecursionError:
            self.refusal = _CIRCLE
            return
        types = tuple(map(type, given.scalars))
        pick = pickers(types)
        self._numbers, self.values = pick.numbers(given.scalars), pick.values(given.scalars)
        if not are_exact(pick.whole_numbers(given.scalars), given.arrays):
            self.refusal = HUGE_NUMBER
        if listeners:
            self.keeps_graph = listener().keeps_graph
        self.key = self._layout, types, bool(options), self.keeps_graph

    @property
    def roots(self) -> list[Any]:  # type: ignore[override]
        """If any argument is a Value, a dummy is among these, so that `Reach` knows of one."""
        return [self._function, *self._given.others, *[_ANY_VALUE] * bool(self.values)]

    def run_native(self, entry: Entry) -> Any:
        driver, given, parents, aliases = self._driver, self._given, NO_PARENTS, None
        if self.values:
            parents, aliases = (
                driver.parents(self.values),
                _aliases(self.values, entry.reach.outside),
            )
        blocks = [self._numbers, *given.arrays]
        for choices, (recording, path) in reversed(list(entry.paths.items())):
            if path.value_aliases != aliases or (
                path.container_aliases is not None
                and path.container_aliases != [_aliases(given.containers, entry.reach.outside)]
            ):
                continue
            result = path.run(blocks, parents, given.containers)
            if result is not MISSED:
                if len(entry.paths) > 1:  # it is tried first next time
                    entry.paths[choices] = entry.paths.pop(choices, (recording, path))
                elif path is driver.last_path:
                    self._make_shortcut(entry, path)
                driver.policy.native_runs += not self.was_traced
                driver.last_path, self.ran_native = path if not given.others else None, True
                return result
        return MISSED

    def _make_shortcut(self, entry: Entry, path: Path) -> None:
        is_plain = self.keeps_graph and not self._options and not path.needs_containers
        if is_plain and not self.values and Shortcut.fits(self._args):
            self._driver.shortcut = Shortcut(self._args, entry, self._driver.policy, path.run)

    def run_python(self) -> Any:
        if self._result is not MISSED:
            return self._result
        self._driver.policy.note_python(1)
        return self._function(*self._args, **self._options)

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        snapshot = Snapshot(self._given.containers)
        self._result = self.run_python()
        if snapshot.has_changed():
            self.refusal = CHANGES_ARGUMENT
        reader = Reader()
        with suppress(RecursionError):
            reader.read(self._result)
        return reader.all_scalars()

    def samples(self, entry: Entry) -> Any:
        self._drop_entry_with_arguments(entry)
        return super().samples(entry)

    def _drop_entry_with_arguments(self, entry: Entry) -> None:
        """The key has the ids of some objects, so the entry must not outlive them."""
        drop, key = self._driver.cache.drop, self.key
        for item in self._given.others if not entry.kept else ():
            try:
                is_method = type(item) is MethodType  # the key has it, and not its id
                entry.kept.append(item if is_method else weakref.ref(item, lambda _: drop(key)))
            except TypeError:
                entry.kept.append(item)

    def trace(self, recorder: Recorder, entry: Entry, sample: int) -> Result:
        given, outside = self._given, entry.reach.outside
        recorder.catches = True  # The caller may catch the errors of this function.
        recorder.merges_statements = not _is_coverage_measured()
        if sum(array.size for array in given.arrays) > recorders.MAX_OPS:
            recorder.stop(TOO_MANY_NUMBERS)
        copies = Copies([self._layout], given, recorder.inputs(given.all_scalars()), recorder)
        args, options = copies.nests[0] if self._options else (copies.nests[0], {})
        result = recorder.callee(self._function)(*args, **options)
        if copies.snapshot.has_changed():
            recorder.stop(CHANGES_ARGUMENT)
        if recorder.monitor.compares_unheard and len(given.containers) > 1 + 2 * bool(options):
            recorder.stop(COMPARES_ARGUMENTS)

        results = ResultReader(recorder, copies.containers)
        layout, scalars = results.read(result), results.all_scalars()
        self._require_bare_values(recorder, entry, results.scalars)
        if given.size > 1000 and not entry.paths:
            used = len(recorder.recording.args) - recorder.recording.count_args(ops.pick)
            if given.size > 1000 + 10 * (used + len(scalars)):
                recorder.stop(TOO_MANY_NUMBERS)
        path = Path(
            recorder.recording, given, layout, results, self._driver.op, self._driver.policy
        )
        path.value_aliases = _aliases(self.values, outside) if self.values else None
        if copies.are_compared:  # Otherwise it cannot tell that a batch holds one row twice.
            path.container_aliases = [_aliases(given.containers, outside)]
        recorder.choose(repr((path.value_aliases, path.container_aliases)))
        return path, scalars

    def _require_bare_values(self, recorder: Recorder, entry: Entry, results: list[Any]) -> None:
        """A Value goes into native code, and comes out, as no more than a number."""
        named, given = entry.reach.attributes, self.values
        is_read = given and (entry.reach.reads_graph or any(named & _extras(x) for x in given))
        is_read = is_read or any(
            not callable(getattr(kind, name, len))  # An instance may later override it.
            for kind in set(map(type, given))
            for name in named
        )
        returned = [x for x in results if isinstance(x, Value)]
        for value in returned:
            recorder.slot(value)  # one from outside may have been in no op
        made = [x for x in returned if id(x) not in recorder.outside]
        if is_read or any(_extras(x) or untracked(x.grad) for x in made):
            recorder.stop(_OWN_ATTRIBUTES)


def _extras(value: Value) -> set[str]:
    return {*vars(value), *value._subclass_slots()} - {"label", "grad"}


def _aliases(items: Sequence[object], outside: set[int]) -> Hashable:
    """Which of these are given twice, or can also be reached by a name."""
    last = dict(zip(map(id, items), range(len(items))))
    named = outside.intersection(last)
    if len(last) == len(items) and not named:
        return None
    return tuple([key if key in named else -last[key] for key in map(id, items)])


def _is_coverage_measured() -> bool:
    """Then each `if` statement must be a branch, or lines would seem to run that do not."""
    monitoring = getattr(sys, "monitoring", None)
    return bool(sys.gettrace() or (monitoring and monitoring.get_tool(monitoring.COVERAGE_ID)))
