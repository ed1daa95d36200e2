"""One call of a jitted function."""

from __future__ import annotations

import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import (
    COMPARES_ARGUMENTS,
    Copies,
    Snapshot,
    aliases,
    are_exact,
    pickers,
)
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import HUGE_NUMBER, MISSED, Call, Result
from autograd.compiler.calls.jit.driver import CANNOT_WIN, JitDriver
from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.calls.jit.nodes import NO_PARENTS
from autograd.compiler.calls.jit.passing import AsTable, Held
from autograd.compiler.calls.jit.paths import Path
from autograd.compiler.calls.jit.recorder import JitRecorder
from autograd.compiler.calls.jit.results import ResultReader
from autograd.compiler.calls.jit.tables import Table
from autograd.compiler.calls.shortcut import Shortcut
from autograd.compiler.errors import Refusal, is_users
from autograd.compiler.trace import recorder as recorders
from autograd.compiler.trace.tracked import Tracked, untracked
from autograd.compiler.validity.state import Changes, has_any
from autograd.compiler.validity.watches import Watch
from autograd.core.hooks import Listener, listener, listeners, listening
from autograd.core.ieee import Number
from autograd.engine import Value
from autograd.maths.nests import CONSTANTS, Layout, Reader
from autograd.transforms import Transform

_TOO_MANY_NUMBERS = Refusal(
    "a function that is given millions of numbers",
    "take the rows or the batch outside, and pass only those",
)
_CIRCLE = Refusal("a call whose arguments contain themselves", "pass only what it needs")
_OWN_ATTRIBUTES = Refusal(
    "the use of a Value's own attributes, in an argument or a result", "move that out to the caller"
)
_UPDATED_RESULT = Refusal(
    "a result that is a new Value whose .data has been assigned", "return Value(x.data) for it"
)
_TWO_NAMES = Refusal(
    "a change to a container that the function can reach in two ways",
    "pass it once, or use it only by its name",
    is_certain=False,
)
_ANY_VALUE = Value(0.0)


class ArgumentReader(Reader):
    """An object that is not taken apart is known by its id, so that the cache does not hold it."""

    __slots__ = ()

    def _read_other(self, item: Any) -> Layout:
        if type(item) is AsTable:
            return Layout(object, keys=(type(item.item),))
        self.others.append(item)
        if type(item) in CONSTANTS or type(item) is MethodType:
            return Layout(object, keys=(item,))
        return Layout(object, keys=(type(item), id(item)))


class OpCounter(Listener):
    """It counts the work of a plain run, in eager ops."""

    work = 0.0

    def hear(self, node: Any) -> None:
        self.work += recorders.work_of(node)
        super().hear(node)

    def write(self, value: Any, data: Number) -> None:
        self.work += 0.25  # An update of weights makes no nodes, and its arithmetic is not heard.


class JitCall(Call):
    """Its `key` has the exact type of every number, since the result's types follow from those."""

    ran_native, _may_trace = False, True
    recorder_class = JitRecorder
    _result: Any = MISSED

    def __init__(
        self, driver: JitDriver, function: Callable[..., Any], args: Any, options: dict[str, Any]
    ) -> None:
        self._driver, self._function, self._args, self._options = driver, function, args, options
        if listeners:
            self.keeps_graph = listener().keeps_graph
        self._read_arguments()

    def _read_arguments(self) -> None:
        args, options, passing = self._args, self._options, self._driver.passing
        self._passed: dict[Hashable, Any] = {}  # the arguments that are held, or passed as tables
        self._tables: Sequence[Any] = ()
        if self._driver.changes is not None:
            self._passed = passing.choose_all(args, options)
        if self._passed:
            args, options = self._with(self._passed, args, options)
            self._tables = [x.item for x in self._passed.values() if type(x) is AsTable]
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
        self.key = self._layout, types, bool(options), self.keeps_graph

    @staticmethod
    def _with(items: dict[Any, Any], args: Any, options: dict[str, Any]) -> Any:
        """These arguments, with those items in their positions or under their keywords."""
        args = tuple([items.get(i, arg) for i, arg in enumerate(args)])
        return args, options and {name: items.get(name, arg) for name, arg in options.items()}

    @property
    def roots(self) -> list[Any]:  # type: ignore[override]
        """If an argument may have a Value, a dummy is among these, so that `Reach` knows of one."""
        others = [x.item if type(x) is Held else x for x in self._given.others]
        return [self._function, *others, *[_ANY_VALUE] * bool(self.values or self._tables)]

    @property
    def changes(self) -> Changes | None:  # type: ignore[override]
        """A trace puts stand-ins in the state, so it has none while another thread runs."""
        return self._driver.changes if _is_alone() else None

    def learn(self, watches: Sequence[Watch], is_often: bool) -> None:
        changes = self._driver.changes
        unnamed = set() if changes is None else changes.learn(watches, is_often)
        for name, held in self._passed.items():
            if changes and type(held) is Held and has_any([held.item], unnamed):
                self._driver.passing.release(name, held)
                changes.releases += 1

    def start_again(self) -> bool:
        if self._result is not MISSED:
            return False
        self._read_arguments()
        self._may_trace = True
        return True

    def run_native(self, entry: Entry) -> Any:
        if self._result is not MISSED:  # Its rehearsal has done the work.
            return self._result
        driver, given, parents, found = self._driver, self._given, NO_PARENTS, None
        if self.values:
            parents, found = driver.parents(self.values), aliases(self.values, entry.reach.outside)
        blocks = [self._numbers, *given.arrays]
        for choices, (recording, path) in reversed(list(entry.paths.items())):
            if path.value_aliases != found:
                continue
            result = path.run(blocks, parents, given.containers, self._tables)
            if result is not MISSED:
                driver.repeats = driver.repeats + 1 if path is driver.last_path else 0
                if has_several := len(entry.paths) > 1:  # it is tried first next time
                    entry.paths[choices] = entry.paths.pop(choices, (recording, path))
                # A list of rows is better held if it is always the same one, so that has its turn.
                is_nested = len(given.containers) > len(self._args) + 1
                enough = driver.policy.repeats_to_expect_path if has_several or is_nested else 1
                if driver.repeats >= enough:
                    self._make_shortcut(entry, path)
                driver.policy.native_runs += not self.was_traced
                driver.last_path, self.ran_native = path if not given.others else None, True
                return result
        return MISSED

    def _make_shortcut(self, entry: Entry, path: Path) -> None:
        is_plain = self.keeps_graph and not (self._options or self._passed or path.needs_containers)
        if is_plain and not self.values and Shortcut.fits(self._args):
            self._driver.shortcut = Shortcut(self._args, entry, self._driver.policy, path.run)

    def run_python(self) -> Any:
        if self._result is not MISSED:
            return self._result
        if self._driver.policy.needs_work_counted():
            return self._run_and_count()
        self._note_python()
        return self._function(*self._args, **self._options)

    def _run_and_count(self) -> Any:
        counter = OpCounter(self.keeps_graph)
        try:
            with listening(counter):
                return self._function(*self._args, **self._options)
        finally:
            self._driver.policy.note_work(counter.work)
            self._note_python()

    def _note_python(self) -> None:
        self._driver.policy.note_python(1)
        self._driver.policy.charge(12 + len(self._given.scalars) / 7 + len(self._given.containers))

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        snapshot = Snapshot(self._given.containers)
        self._result = self._run_and_count()
        self.has_changed_arguments = snapshot.has_changed()
        reader = Reader()
        with suppress(RecursionError):
            reader.read(self._result)
        return reader.all_scalars()

    def samples(self, entry: Entry) -> Any:
        self._drop_entry_with_arguments(entry)
        may_trace, self._may_trace = self._may_trace, False
        return (0,) * may_trace

    def _drop_entry_with_arguments(self, entry: Entry) -> None:
        """The key has the ids of some objects, so the entry must not outlive them."""
        drop, key = self._driver.cache.drop, self.key
        for item in self._given.others if not entry.kept else ():
            try:
                is_method = type(item) is MethodType  # the key has it, and not its id
                entry.kept.append(item if is_method else weakref.ref(item, lambda _: drop(key)))
            except TypeError:
                entry.kept.append(item)

    def trace(self, recorder: Any, entry: Entry, sample: int) -> Result:
        given, state = self._given, entry.executed.state
        recorder.catches = True  # The caller may catch the errors of this function.
        recorder.merges_statements = not _is_coverage_measured()
        if state.changes is not self.changes and state.changes is not None:
            recorder.start_again()
        if (size := sum(array.size for array in given.arrays)) > recorders.MAX_OPS:
            recorder.stop(_TOO_MANY_NUMBERS)
        least_work = self._differentiated_numbers()
        recorder.budget = lambda work: self._driver.policy.budget(max(work, least_work))
        recorder.spend(2 * size)
        copies = Copies([self._layout], given, recorder.inputs(given.all_scalars()), recorder)
        recorder.copies.append(copies)
        recorder.on_write = partial(self._note_write, recorder, copies, set())
        recorder.start(Run(given.containers, self.values, self._tables), state)
        args, options = copies.nests[0] if self._options else (copies.nests[0], {})
        args, options = self._with(self._stand_ins(recorder), args, options)
        result = recorder.callee(self._function)(*args, **options)
        recorder.finish()
        return self._path(recorder, entry, result)

    def _differentiated_numbers(self) -> int:
        """A transform makes a Value of each, so that much work is known before the trace."""
        function = self._function
        if not isinstance(function, Transform):
            return 0
        positions = np.ravel(function.argnums).tolist()
        arrays = [x for i, x in enumerate(self._args) if i in positions and type(x) is np.ndarray]
        return sum(array.size for array in arrays)

    def objection_to(self, form: Path) -> Refusal | None:
        return None if self._driver.policy.may_start(form.loss) else CANNOT_WIN

    def _stand_ins(self, recorder: JitRecorder) -> dict[Hashable, Any]:
        """For the arguments that are not taken apart."""
        found, passing, tables = {}, self._driver.passing, 0
        for name, passed in self._passed.items():
            found[name] = passed.item
            if type(passed) is AsTable:
                found[name] = Table(recorder, tables, partial(passing.note_read_whole, name))
                tables += 1
        return found

    def _note_write(self, recorder: JitRecorder, copies: Copies, seen: set[int], copy: Any) -> None:
        """The function is about to change an argument, which may be better passed another way."""
        if id(copy) in seen:
            return
        seen.add(id(copy))
        pairs = zip(copies.containers, self._given.containers)
        changed = next((original for each, original in pairs if each is copy), None)
        for name, arg in (*enumerate(self._args), *self._options.items()):
            if name not in self._passed and changed is not None:
                (reader := Reader()).read(arg)
                is_inside = any(each is changed for each in reader.containers)
                if is_inside and self._driver.passing.note_write(name, arg, changed):
                    recorder.start_again()

    def _path(self, recorder: JitRecorder, entry: Entry, result: Any) -> Result:
        run, writes, outside = recorder.run, recorder.writes, entry.reach.outside
        has_containers = len(run.containers) > 1 + 2 * bool(self._options)
        if recorder.monitor.compares_unheard and (has_containers or run.tables):
            for table in recorder.tables:
                table._read_whole()
            recorder.stop(COMPARES_ARGUMENTS)
        if writes.conflict(run, recorder.monitor.outside, entry.reach.arrays):
            for table in recorder.tables:  # A row that is fetched twice has two copies.
                if table._use == "reading":
                    table._read_whole()
            recorder.stop(_TWO_NAMES)
        recorder.weights.restore()
        copies, shared = [x for each in recorder.copies for x in each.containers], set[int]()
        while True:
            results = ResultReader(recorder, copies, shared)
            layout = results.read((result, writes.items) if writes.items else result)
            if not (more := results.shared_choices(recorder.weights.outputs) - shared):
                break
            shared |= more
        scalars = results.all_scalars()
        numbers = [x.slot for x in scalars if type(x) is Tracked]
        recorder.weights.check([*numbers, *(slot for block in writes.blocks for slot in block)])
        self._check_values(recorder, entry, [x for x in results.scalars if isinstance(x, Value)])

        path = Path(recorder, self._given, layout, results, self._driver, entry.watches.size)
        path.value_aliases = aliases(self.values, outside) if self.values else None
        if any(each.are_compared for each in recorder.copies):
            # Otherwise it cannot tell that a batch holds one row twice.
            path.container_aliases = [aliases(run.containers, outside)]
        if len(run.values) > len(self.values):
            found = aliases(run.values, outside)
            if found != path.value_aliases or recorder.weights.is_used or recorder.compares_values:
                path.fetched_aliases = [found]
        recorder.choose(repr((path.value_aliases, path.container_aliases, path.fetched_aliases)))
        recorder.choose(hash(tuple([kind for _, _, kind, _ in recorder.numbers])))
        self.is_repeatable = not (recorder.writes or recorder.script.generators)
        return path, scalars

    def _check_values(self, recorder: JitRecorder, entry: Entry, returned: list[Any]) -> None:
        """A Value goes into native code, and comes out, as no more than its data and gradient."""
        named, given = entry.reach.attributes, recorder.run.values
        is_read = given and (entry.reach.reads_graph or any(named & _extras(x) for x in given))
        is_read = is_read or any(
            not callable(getattr(kind, name, len))  # An instance may later override it.
            for kind in set(map(type, given))
            for name in named
        )
        for value in returned:
            recorder.slot(value)  # one from outside may have been in no op
        made = [x for x in returned if id(x) not in recorder.outside]
        if is_read or any(map(_extras, made)):
            recorder.stop(_OWN_ATTRIBUTES)
        if any(map(recorder.weights.was_written, made)):
            recorder.stop(_UPDATED_RESULT)
        recorder.weights.deliver(made)
        grads = {
            position: recorder.slot(x.grad)
            for position, x in enumerate(returned)
            if id(x) not in recorder.outside and (type(x.grad) is Tracked or untracked(x.grad))
        }
        if grads:
            recorder.writes.add_block(partial(_set_grads, list(grads)), list(grads.values()))


def _set_grads(positions: list[int], run: Run, grads: Any) -> None:
    for position, grad in zip(positions, grads.tolist()):
        run.made[position].grad = grad


def _extras(value: Value) -> set[str]:
    return {*vars(value), *value._subclass_slots()} - {"label", "grad"}


def _is_alone() -> bool:
    """Whether no other thread is running the user's code. A notebook's own threads do not count."""
    frames = sys._current_frames()
    del frames[threading.get_ident()]
    stacks = map(traceback.walk_stack, frames.values())
    files = {frame.f_code.co_filename for stack in stacks for frame, _ in stack}
    return not any(is_users(file) and "-packages" not in file for file in files)


def _is_coverage_measured() -> bool:
    """Then each `if` statement must be a branch, or lines would seem to run that do not."""
    monitoring = getattr(sys, "monitoring", None)
    return bool(sys.gettrace() or (monitoring and monitoring.get_tool(monitoring.COVERAGE_ID)))
