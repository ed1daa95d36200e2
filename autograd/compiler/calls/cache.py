"""Compiled code is a cache. This decides when to use it, to record again, or to run the Python.

Recording and compiling cost more than a call in Python, so a cache keeps count. Each new recording
adds to its debt, and native calls pay that off. Too deep in debt, it runs Python for a while.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

from autograd.compiler.calls.runners import interpret
from autograd.compiler.errors import Refusal, raised_at, warn
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.trace import recorder as recorders
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.recording import Recording, merge
from autograd.compiler.trace.tracked import Retry, untracked
from autograd.compiler.validity import trust
from autograd.compiler.validity.lines import Lines
from autograd.compiler.validity.reach import Reach
from autograd.compiler.validity.watches import Watches
from autograd.core.edges import collector_paused
from autograd.core.errors import TraceError
from autograd.core.hooks import keeping_graph, listening
from autograd.core.ieee import Number
from autograd.engine import Value
from autograd.maths.nests import Layout, take_apart
from autograd.maths.streams import Stream

MAX_PATHS = 64
_MOST_DEBT = 16
_VERSIONS, _FORMS = 4, 512

Native = TypeVar("Native")
# Makes a call's positional and keyword arguments afresh, since the function may change them.
Arguments = Callable[[], tuple[Sequence[Any], dict[str, Any]]]
# Where a result's scalars stand (a Layout, or what `jit` keeps in its place), and the scalars.
Result = tuple[Any, list[Number]]


class Entry:
    """A function's recordings, for one form of its arguments and one state of its surroundings.

    Attributes:
        paths: By the choices that it made, each run's recording and the layout of its result.
        types: If the function can tell them apart, the types of the numbers that it was given.
        refusal: Why it runs in Python, if it does.
        draws: In training, how many numbers a row draws from each stream.
        credit: In training, the rows run in Python that have not yet gone towards compiling.
        is_proven: Whether it is expected to last long enough to be worth compiling.
        is_ahead: Whether it has paths that its native code lacks.
        kept: Whatever must live as long as it does.
        lines: If they are being noted, the lines that its paths run. Only those are watched.
    """

    def __init__(self, reach: Reach, is_proven: bool) -> None:
        self.reach, self.watches = reach, Watches(reach.watches)
        self.paths: dict[tuple[object, ...], tuple[Recording, Any]] = {}
        self.kept: list[object] = []
        self.types: Hashable = None
        self.draws: dict[Stream, int] | None = None
        self.credit = 0
        self.refusal: Refusal | TraceError | None = None
        self.is_proven, self.is_ahead, self.is_spoiled = is_proven, False, False
        # A doubt, or a change, on lines that no run comes to makes no difference.
        self.lines = Lines() if reach.doubts or reach.meets_packages or not is_proven else None
        self._native: dict[Hashable, Any] = {}

    def look_again(self, roots: Sequence[Any]) -> None:
        """Find all that the next run could read, which may be more than is watched."""
        self.reach = Reach(roots, self.lines)
        vars(self).pop("value_ids", None)

    @cached_property
    def value_ids(self) -> frozenset[int]:
        """The ids of the Values that the function can reach by name."""
        return frozenset(map(id, self.reach.values))

    @property
    def size(self) -> int:
        """The number of steps in its recordings."""
        return sum(len(recording.ops) for recording, _ in list(self.paths.values()))

    @property
    def has_code(self) -> bool:
        """Whether it has been compiled since it last caught up."""
        return bool(self._native)

    def native(
        self, key: Hashable, build: Callable[[Recording, list[Layout]], Native]
    ) -> Native | None:
        """The code that `build` makes of the merged paths and their layouts, if it is time."""
        code = self._native.get(key)
        if code is None and self.is_proven and self.paths:
            recordings, layouts = zip(*list(self.paths.values()))
            try:
                with collector_paused():
                    code = build(merge(recordings), list(layouts))
            except TraceError as error:
                self.refuse(error)
                return None
            self._native = {**dict(list(self._native.items())[-3:]), key: code}
        return code

    def catch_up(self) -> None:
        """Compile again, if there are new paths, when code is next asked for."""
        if self.is_ahead:
            self._native, self.is_ahead = {}, False

    def add(self, choices: tuple[object, ...], recording: Recording, layout: Layout) -> None:
        """Keep a new path."""
        self.paths[choices] = recording, layout
        self.is_ahead = bool(self._native)

    def refuse(self, refusal: Refusal | TraceError) -> None:
        """Run in Python for as long as the watches hold."""
        self.refusal, self.paths, self._native = refusal, {}, {}


class Cache:
    """The entries of one function. It holds no reference to the function itself.

    Args:
        wraps: How many leading arguments are made Values if the function fails on plain numbers.
        keeps_graph: False to run the function under `no_grad`.
        calls_to_pay: How many native calls pay for one recording.
        has_one_layout: Whether all paths must give results of the same layout.
        stacks: The containers in a result that become one array.

    Attributes:
        reason: Why the function last ran in Python, other than to record a path.
        hits: Native calls, or rows, that have not yet gone towards the debt.
    """

    def __init__(
        self,
        wraps: int = 0,
        keeps_graph: bool = True,
        calls_to_pay: int = 200,
        has_one_layout: bool = True,
        stacks: tuple[type, ...] = (list,),
    ) -> None:
        self._calls_to_pay, self._has_one_layout, self._stacks = (
            calls_to_pay,
            has_one_layout,
            stacks,
        )
        self._wraps, self._keeps_graph, self._needs_values = wraps, keeps_graph, False
        self._entries: dict[Hashable, list[Entry]] = {}
        self.reason: Refusal | Exception | None = None
        self.has_warned, self.hits = False, 0
        self._debt, self._rest, self._next_rest, self._spoiled = 0.0, 0, 64, 0

    def report(self) -> None:
        """Say why the function runs in Python, if it does, unless that has been said."""
        if self.reason is not None and not self.has_warned:
            self.has_warned = True
            warn(self.reason)

    @staticmethod
    def values_in_reach(roots: Sequence[Any]) -> list[Value]:
        """The Values that these functions could read."""
        return Reach(roots).values

    def find(
        self, form: Hashable, roots: Sequence[Any], types: Callable[[], Hashable], rows: int = 1
    ) -> Entry | None:
        """The entry that is true now, which may be new and empty; or None, to run plain Python.

        Args:
            form: The layout of the arguments.
            roots: The function, and any other objects that it is given.
            types: Gives the types of the numbers in the arguments, or None if rows differ.
            rows: How many calls are about to be made.
        """
        versions = self._entries.get(form, ())
        for entry in versions:
            if (entry.types is None or entry.types == types()) and entry.watches.hold():
                entry.is_proven = True
                return entry
        if self._rest > 0:
            self._rest -= rows
            return None
        try:
            current_target()
        except ImportError as error:
            self.reason, self._rest = error, sys.maxsize
            return None
        self._debt = max(0.0, self._debt - self.hits / self._calls_to_pay) + (
            1 if versions else 1 / 8
        )
        self.hits = 0
        if self._debt > _MOST_DEBT:
            self._debt = _MOST_DEBT - 1
            self._give_up(form, _unsteady(versions))
            return None
        entry = Entry(Reach(roots), self._debt < 3 or rows >= self._calls_to_pay)
        others = {key: each for key, each in list(self._entries.items())[-_FORMS:] if key != form}
        self._entries = others | {form: [entry, *versions][:_VERSIONS]}
        return entry

    def make_room(self, entry: Entry) -> None:
        """If a full entry's native calls have paid for it, drop the path that is first in line."""
        is_full = len(entry.paths) >= MAX_PATHS or entry.size > recorders.MAX_OPS
        if is_full and self.hits >= self._calls_to_pay:
            self.hits -= self._calls_to_pay
            entry.paths = dict(list(entry.paths.items())[1:])

    def forget(self, form: Hashable) -> None:
        """Drop the entries for this layout of the arguments."""
        self._entries.pop(form, None)

    def _give_up(self, form: Hashable, reason: Refusal) -> None:
        self.forget(form)
        self.reason = self.reason or reason
        self._rest, self._next_rest = self._next_rest, min(2 * self._next_rest, 1 << 16)

    def run(
        self,
        entry: Entry | None,
        roots: Sequence[Any],
        function: Callable[..., Any],
        arguments: Arguments,
        types: Callable[[], Hashable],
        is_trial: bool = False,
    ) -> Result | None:
        """Call the function in Python, and record the run if `entry` can use it.

        With `is_trial`, the arguments are only examples, and there may be no result.
        """

        def attempt(as_values: bool) -> Result | None:
            def plainly() -> Result:
                with keeping_graph(self._keeps_graph):
                    args, options = self._given(arguments, None, as_values)
                    return self._take_apart(function(*args, **options))

            if entry is None or entry.refusal or entry.is_spoiled:
                self.reason = (entry and entry.refusal) or self.reason
                return plainly()

            def recorded(recorder: Recorder) -> Result:
                args, options = self._given(arguments, recorder, as_values)
                return self._take_apart(recorder.callee(function)(*args, **options))

            return self.record(entry, roots, recorded, plainly, types, is_trial)

        try:
            return attempt(self._needs_values)
        except (AttributeError, TypeError, ArithmeticError) as error:
            if self._needs_values or not self._wraps:
                raise
            try:  # it may need the methods of Value, or IEEE's 1 / 0
                result = attempt(as_values=True)
            except Exception as second:
                raise (second if isinstance(error, AttributeError) else error) from None
            self._needs_values = not isinstance(error, ArithmeticError)
            return result

    def record(
        self,
        entry: Entry,
        roots: Sequence[Any],
        recorded: Callable[[Recorder], Result],
        plainly: Callable[[], Result],
        types: Callable[[], Hashable],
        is_trial: bool = False,
    ) -> Result | None:
        """Record a run, and keep its path if it may be. One that fails is run again, plainly."""
        if entry.lines and entry.lines.ran:
            entry.look_again(roots)
        reach, lines = entry.reach, entry.lines and Lines(entry.lines)
        recorder = Recorder(self._keeps_graph, interpret)
        recorder.catches, recorder.may_merge = reach.catches, not reach.reads_graph
        recorder.watched = reach.seen
        recorder.is_trial = is_trial
        recorder.lines = [] if len(entry.paths) >= MAX_PATHS else None
        failure: BaseException | None = None
        try:
            with collector_paused(), listening(recorder), lines.noted() if lines else nullcontext():
                layout, scalars = recorded(recorder)
                recorder.set_outputs(scalars)
        except (Exception, Retry) as error:
            failure = error
        finally:
            run = recorder.finish()
        change = Watches(reach.watches + reach.stores).broken()

        if failure is not None:
            if is_trial and run.choices and (not run.refusal or run.is_too_large):
                return None  # other numbers may do
            if is_trial and run.refusal:
                entry.refuse(run.refusal)
                return None
            if change and not isinstance(failure, (TypeError, IndexError, AttributeError, Retry)):
                raise failure
            result = plainly()  # a real fault is raised from here
            entry.refuse(run.refusal or _unrecordable(failure))
        else:
            result = layout, list(map(untracked, scalars))
            ran = Reach(roots, lines, is_narrow=True) if lines else reach
            if lines and not change:
                entry.lines = lines
                entry.watches.replace(ran.watches)
            refusal = run.refusal or next(iter(ran.doubts), None)
            if refusal:
                entry.refuse(refusal)
            elif change:
                self._spoil(entry, trust.ASSIGNS._replace(location=change.where))
                return result
            elif ran.package_lines <= reach.package_lines:
                self._keep(entry, run, layout, types)
            else:  # only another run can show that these lines leave what they read as it is
                entry.look_again(roots)
        self.reason = entry.refusal
        return result

    def _spoil(self, entry: Entry, reason: Refusal) -> None:
        """The run changed what it reads. Once may be a cache that it filled; twice is a habit."""
        entry.is_spoiled, self._spoiled = True, self._spoiled + 1
        for form, versions in list(self._entries.items()):
            if entry in versions:
                self._entries[form] = [other for other in versions if other is not entry]
                if self._spoiled > 1:
                    self._give_up(form, reason)

    def _keep(
        self, entry: Entry, run: recorders.Run, layout: Layout, types: Callable[[], Hashable]
    ) -> None:
        self._spoiled = 0
        if run.reads_types or entry.reach.reads_types or entry.reach.catches:
            entry.types = types()
            if entry.types is None:
                what = "a function that can tell ints from floats, on rows that mix them"
                return entry.refuse(Refusal(what, "give the rows as an array", is_certain=False))
        if run.choices in entry.paths:
            return entry.catch_up()
        if self._has_one_layout and any(layout != known for _, known in entry.paths.values()):
            what = "a function whose result changes shape with its inputs"
            return entry.refuse(Refusal(what, "pad it to one shape", is_certain=False))
        if run.lines is not None or (entry.paths and entry.size > recorders.MAX_OPS):
            return entry.refuse(_too_many_paths(entry, run))
        entry.add(run.choices, run.recording, layout)
        # Keep no more steps in all than two recordings of the largest size have.
        kept = 0
        for form, versions in reversed(list(self._entries.items())):
            kept += sum(version.size for version in versions if version is not entry)
            if kept > recorders.MAX_OPS:
                self._entries[form] = [version for version in versions if version is entry]
        return None

    def _take_apart(self, result: Any) -> Result:
        return take_apart(result, "the function's result", self._stacks)

    def _given(
        self, arguments: Arguments, recorder: Recorder | None, as_values: bool
    ) -> tuple[Sequence[Any], dict[str, Any]]:
        args, options = arguments()
        if recorder is None and not as_values:
            return args, options
        layout, scalars = take_apart((tuple(args), options), "an argument", is_other=is_option)
        numbers = [x._data if isinstance(x, Value) else x for x in scalars]
        given = numbers if recorder is None else recorder.inputs(numbers)
        parts = (*layout.parts[0].parts, layout.parts[1])[: self._wraps if as_values else 0]
        wrapped = sum(part.size for part in parts)
        return layout.rebuild(
            [
                Value(number) if i < wrapped or isinstance(x, Value) else number
                for i, (x, number) in enumerate(zip(scalars, given))
            ]
        )


def is_option(item: Any) -> bool:
    """Whether an argument is no number but a setting, for which code is compiled apart."""
    return item is None or isinstance(item, str) or (callable(item) and isinstance(item, Hashable))


def _unsteady(versions: Sequence[Entry]) -> Refusal:
    watch = versions[0].watches.broken() if versions else None
    if watch is None:
        what = "a function whose arguments keep taking new forms"
        return Refusal(what, "pass numbers, in a few shapes, rather than text or new objects")
    what = "a function whose surroundings change from call to call"
    return Refusal(what, "pass what changes as an argument, or keep it in a Value", watch.where)


def _unrecordable(error: BaseException) -> Refusal:
    what, remedy = (
        error.args
        if isinstance(error, Retry)
        else (
            f"code that needs the numbers themselves ({error!r:.200})",
            "use operators and the functions of autograd, math or NumPy",
        )
    )
    return Refusal(what, remedy, raised_at(error), is_certain=False)


def _too_many_paths(entry: Entry, run: recorders.Run) -> Refusal:
    """It names the line at which this run most often parts from the others."""
    steps = list(zip(run.lines or (), run.choices))
    partings = [
        next((step for step, choice in zip(steps, other) if step[1] != choice), (None, None))
        for other in list(entry.paths)
    ]
    line, choice = max(partings, key=partings.count)
    what = f"a function with more than {len(entry.paths)} paths"
    remedy = "write the branch with autograd.where, maximum or take"
    if isinstance(choice, tuple):  # a pin: the number, and its use
        what, remedy = f"{choice[1].what} ({what}, one for each number)", choice[1].remedy
    return Refusal(what, remedy, line, is_certain=False)
