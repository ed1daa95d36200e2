"""One call of a jitted function in Python: its recording, and what would make that untrue."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from autograd.compiler.calls.cache import Entry, Result
from autograd.compiler.calls.jit.forms import Contents, Copies, Form, Results, build
from autograd.compiler.calls.jit.leftovers import Leftovers
from autograd.compiler.calls.jit.paths import Path
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recorder import MAX_OPS, Recorder
from autograd.compiler.trace.tracked import Retry, numbers_of, untracked
from autograd.core import ops
from autograd.core.hooks import listener
from autograd.engine import Value

_CHANGES_ARGUMENT = (
    "a function that changes its argument",
    "move the change out to the caller, or decorate a function that makes the container itself",
)
OVERFED = Refusal(
    "a function that is given far more numbers than it uses",
    "take the rows or the batch outside, and pass only those",
)


def aliases_of(items: Sequence[object], in_reach: set[int] | frozenset[int]) -> Hashable:
    """Which of these are given twice, or can also be reached by a name."""
    last = dict(zip(map(id, items), range(len(items))))
    named = in_reach.intersection(last)
    if len(last) == len(items) and not named:
        return None
    return tuple([key if key in named else -last[key] for key in map(id, items)])


def container_aliases(given: Contents, entry: Entry, are_compared: bool) -> tuple[Hashable, ...]:
    """The same for containers. A batch may hold a row twice, and few functions can tell."""
    return (aliases_of(given.containers, entry.reach.seen),) if are_compared else ()


class RecordedCall:
    """One call in Python, which the cache may record.

    Attributes:
        result: What the function returned.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        options: dict[str, Any],
        form: Form,
        given: Contents,
        entry: Entry,
        aliases: Hashable,
    ) -> None:
        self._function, self._args, self._options = function, args, options
        self._form, self._given, self._entry, self._aliases = form, given, entry, aliases
        self._reach = entry.reach
        self._copies: Copies | None = None  # alive for as long as their ids are looked up
        self._keeps_graph = listener().keeps_graph
        self.result: Any = None
        self.path: Path | None = None

    def plainly(self) -> Result:
        self.result = self._function(*self._args, **self._options)
        return None, []

    def recorded(self, recorder: Recorder) -> Result:
        recorder.keeps_graph, recorder.catches = self._keeps_graph, True  # so may its caller
        if sum(array.size for array in self._given.arrays) > MAX_OPS:
            raise Retry(*OVERFED[:2])
        copies = Copies(self._form, self._given, recorder)
        self._reach, self._copies = self._entry.reach, copies
        recorder.watched = self._reach.seen | copies.originals.keys()
        args, options = copies.nest if self._options else (copies.nest, {})
        result = recorder.callee(self._function)(*args, **options)
        self._pass_on_changes(copies, recorder)

        results = Results(recorder, copies.containers, len(self._given.values))
        aliases = self._aliases, *container_aliases(self._given, self._entry, copies.are_compared)
        recorder.choose(aliases)
        form = results.add(result)
        numbers, arrays = map(untracked, results.numbers), map(numbers_of, results.arrays)
        values, others = iter(results.values), iter(results.others)
        self.result = build(form, numbers, arrays, values, others, self._given.containers[:])
        self._refuse_extras(results, recorder)
        if self._given.burden > 1000 and not self._entry.paths:
            used = len(recorder.recording.args) - recorder.recording.count_args(ops.pick)
            if self._given.burden > 1000 + 10 * (used + len(results.scalars())):
                recorder.refuse(*OVERFED[:2])
        self.path = Path(recorder.recording, self._given, form, results, aliases)
        return self.path, results.scalars()

    def clear_up(self) -> None:
        """Leave plain numbers in whatever the run returned or changed."""
        if self._copies is not None:
            leftovers = Leftovers(self._copies.originals)
            for watch in self._reach.watches + self._reach.stores:
                leftovers.clear_changes(watch)
            self.result = leftovers.cleared((self.result, self._given.containers))[0]

    def _pass_on_changes(self, copies: Copies, recorder: Recorder) -> None:
        if changed := copies.changed():
            ids = list(map(id, self._given.containers))
            for key in (id(copies.originals[id(copy)]) for copy in changed):
                if ids.count(key) > 1 or key in self._reach.seen:  # its other name missed it
                    raise Retry(*_CHANGES_ARGUMENT)
            for copy in changed:
                copies.write_back(copy)
            recorder.refuse(*_CHANGES_ARGUMENT)

    def _refuse_extras(self, results: Results, recorder: Recorder) -> None:
        """A Value goes into native code, and comes out, as no more than a number."""
        if not results.are_lasting:
            what = "a function that returns an object of its own making"
            recorder.refuse(
                what, "return Values and numbers, in lists, tuples, dicts or dataclasses"
            )
        named, given = self._reach.attributes, self._given.values
        is_read = given and (self._reach.reads_graph or any(named & _extras(x) for x in given))
        is_read = is_read or any(
            not callable(getattr(kind, name, len))  # one instance may come to have its own
            for kind in self._given.classes
            if issubclass(kind, Value)
            for name in named
        )
        for value in results.values:
            recorder.slot(value)  # one from outside may have been in no op
        made = [x for x in results.values if id(x) not in recorder.outside]
        if is_read or any(_extras(x) or untracked(x.grad) for x in made):
            what = "the use of a Value's own attributes, in an argument or a result"
            recorder.refuse(what, "move that out to the caller")


def _extras(value: Value) -> set[str]:
    return {*vars(value), *value._subclass_slots()} - {"label", "grad"}
