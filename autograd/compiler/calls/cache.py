"""The recordings of one function, and the native code that has been made of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from autograd.compiler.calls.policy import Policy
from autograd.compiler.errors import Refusal
from autograd.compiler.trace import recorder
from autograd.compiler.trace.recording import Recording, merge
from autograd.compiler.validity.functions import Executed
from autograd.compiler.validity.reach import Reach
from autograd.compiler.validity.state import Changes, State
from autograd.compiler.validity.watches import ErrorState, Watch, Watches
from autograd.core.edges import collector_paused
from autograd.core.errors import TraceError

Code = TypeVar("Code")


class Entry:
    """A function's recordings, for one layout of its arguments and one state of its surroundings.

    Attributes:
        reach: All that the function could read.
        watches: They hold for as long as the entry is true.
        executed: The lines that its paths have run.
        paths: By the choices that it made, each trace's recording and the form of its result.
        types: If the function can tell them apart, the types of the numbers that it was given.
        refusal: Why it runs in Python, if it does.
        is_worth_compiling: Whether it is expected to last long enough for that.
        has_new_paths: Whether it has paths that its native code lacks.
        was_rehearsed: Whether a rehearsal has passed, but left nothing to trace.
        needs_edges: Whether a trace has read the graph of its nodes.
        picks_rows: False once a trace has changed a row that an input might have chosen.
        kept: Whatever must live as long as it does.
    """

    def __init__(
        self, roots: Sequence[Any], is_worth_compiling: bool, changes: Changes | None = None
    ) -> None:
        self.executed = Executed(State(changes))
        self.reach = Reach(roots, self.executed)
        self.watches = Watches(self.reach.watches)
        self.paths: dict[tuple[object, ...], tuple[Recording, Any]] = {}
        self.types: Hashable = None
        self.refusal: Refusal | TraceError | None = None
        self.is_worth_compiling, self.has_new_paths = is_worth_compiling, False
        self.is_narrowed = self.uses_numpy = self.was_rehearsed = self.needs_edges = False
        self.picks_rows = True
        self.kept: list[object] = []
        self._code: dict[Hashable, Any] = {}

    @property
    def size(self) -> int:
        """The number of steps in its recordings."""
        return sum(len(recording.ops) for recording, _ in list(self.paths.values()))

    @property
    def has_code(self) -> bool:
        """Whether it has native code, even if that lacks some new paths."""
        return bool(self._code)

    def watch(self, watches: Sequence[Watch]) -> None:
        """From now on the entry is true for as long as these hold."""
        self.watches.replace([*watches, *([ErrorState()] if self.uses_numpy else [])])

    def code(self, key: Hashable, build: Callable[[Recording, Any], Code]) -> Code | None:
        """What `build` makes of the merged paths and the form of their result, if it is time."""
        code = self._code.get(key)
        if code is None and self.is_worth_compiling and self.paths:
            recordings, forms = zip(*list(self.paths.values()))
            try:
                with collector_paused():
                    code = build(merge(recordings), forms[0])
            except TraceError as error:
                self.refuse(error)
                return None
            self._code = {**dict(list(self._code.items())[-3:]), key: code}
        return code

    def discard_stale_code(self) -> None:
        """Compile again, if there are new paths, when code is next asked for."""
        if self.has_new_paths:
            self._code, self.has_new_paths = {}, False

    def add(self, choices: tuple[object, ...], recording: Recording, form: Any) -> None:
        """Keep a new path."""
        self.paths[choices] = recording, form
        self.has_new_paths = bool(self._code)

    def refuse(self, refusal: Refusal | TraceError) -> None:
        """Run in Python for as long as the watches hold."""
        self.refusal, self.paths, self._code = refusal, {}, {}


class Cache:
    """The entries of one function, by the layout of its arguments. It does not hold the function.

    Threads share it without a lock, so its lists and its dict are replaced rather than changed.
    """

    def __init__(self) -> None:
        self.entries: dict[Hashable, list[Entry]] = {}

    def add(self, key: Hashable, entry: Entry, policy: Policy) -> None:
        """Keep a new entry, and drop the oldest if there are too many."""
        versions = [entry, *self.entries.get(key, ())][: policy.max_versions]
        newest = list(self.entries.items())[-policy.max_layouts :]
        self.entries = {other: each for other, each in newest if other != key} | {key: versions}

    def drop(self, key: Hashable, entry: Entry | None = None) -> None:
        """Forget one entry for this layout, or else all of them."""
        others = [each for each in self.entries.get(key, ()) if entry not in (None, each)]
        if others:
            self.entries[key] = others
        else:
            self.entries.pop(key, None)

    def trim(self, in_use: Entry) -> None:
        """Beside this entry, keep no more steps than one recording of the largest size has."""
        steps = 0
        for key, versions in reversed(list(self.entries.items())):
            steps += sum(entry.size for entry in versions if entry is not in_use)
            if steps > recorder.MAX_OPS:
                self.entries[key] = [entry for entry in versions if entry is in_use]
