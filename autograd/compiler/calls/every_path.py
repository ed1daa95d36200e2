"""A function of a row with both sides of every branch, for code that cannot fall back on Python.

The driver traces a path when a call first takes it. Here one row is traced again and again, and is
made to go the other way at each branch in turn. None of this needs LLVM.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import Result
from autograd.compiler.calls.driver import MIXED_TYPES
from autograd.compiler.calls.numeric import NumericDriver
from autograd.compiler.calls.rows import RowCall
from autograd.compiler.calls.tables import Table
from autograd.compiler.calls.tracing import Trace
from autograd.compiler.errors import ASSIGNS, Refusal, running_line
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.lowering import Lowered
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.trace.tracked import Tracked, Use
from autograd.compiler.validity.monitor import NEEDS_REHEARSAL
from autograd.core import ops
from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number, select
from autograd.core.operation import Op, data_of
from autograd.core.tape import CONDITIONS
from autograd.engine import Value

MOST_PATHS = 32
_MOST_TRACES = 256  # Those that end in an error count too.
_TOO_MANY_PATHS = Refusal(
    f"a function with more than {MOST_PATHS} paths",
    "write the branch with autograd.where, maximum or take",
)
_SYMBOLS = {"lt": "<", "le": "≤", "eq": "=", "ne": "≠", "leaf": "detach"}


class EveryPath(RowCall):
    """Traces a function that returns a list of numbers. It raises TraceError if it cannot.

    Attributes:
        recording: All the paths as one. Its `path` is 0 where Python raises an error, and where
            the recorder expects an ordinary number and meets another, such as a negative index.
        lowered: The same as a tape.
    """

    def __init__(
        self, function: Callable[..., Any], roots: Sequence[Any], tables: Sequence[Table]
    ) -> None:
        super().__init__(NumericDriver(1, owns_arguments=True), function, roots, tables)
        if self.refusal:
            raise self.refusal.error()
        self._entry, self._labels = Entry(roots, is_worth_compiling=True), dict[int, str]()
        self._is_rehearsed = False
        self._paths: list[steps.Recording] = []
        waiting: list[list[bool]] = [[]]
        for _ in range(_MOST_TRACES):
            self._follow(forced := waiting.pop())
            taken = self._taken
            waiting += ([*taken[:i], not taken[i]] for i in range(len(forced), len(taken)))
            if not waiting or len(self._paths) > MOST_PATHS:
                break
        if waiting or len(self._paths) > MOST_PATHS:
            raise _TOO_MANY_PATHS.at(self._last_branch).error()
        self.recording = steps.merge(self._paths)
        self.lowered = Lowered(self.recording)

    def _follow(self, forced: list[bool]) -> None:
        """Keep the path that starts with these choices, unless it ends in a failed check."""
        self._forced, self._taken, self._pin = forced, list[bool](), None
        trace = Trace(self, self._entry, 0, () if self._is_rehearsed else None, False)
        refusal = trace.refusal
        if forced and trace.has_failed and self._has_failed_a_check:
            return None
        is_suspect = refusal and (refusal.is_like(NEEDS_REHEARSAL) or trace.has_failed)
        if is_suspect and not self._is_rehearsed:
            self._rehearse(trace)
            return self._follow(forced)
        if refusal := refusal or self._pin:
            raise refusal.error()
        if (trace.reads_types or self._entry.reach.reads_types) and self.types() is None:
            raise MIXED_TYPES.error()
        if self._paths and len(trace.recording.outputs) != len(self._paths[0].outputs):
            raise self.mixed_forms.error()  # type: ignore[union-attr]
        return self._paths.append(trace.recording)

    def _rehearse(self, trace: Trace) -> None:
        """Run the plain function, which raises any error of its own, and undo what it writes."""
        try:
            self.plain_result(0)
        finally:
            changes = [watch for watch in trace.monitor.watches if not watch.holds()]
            for watch in changes:
                watch.restore()
        if changes:
            raise ASSIGNS.at(changes[0].where).error()
        self._is_rehearsed = True

    def trace(self, recorder: Recorder, entry: Entry, sample: int) -> Result:
        hooks: Any = {"branch": self._branch, "expect": self._expect, "pin": self._note_pin}
        vars(recorder).update({name: partial(hook, recorder) for name, hook in hooks.items()})
        recorder.keeps_edges, recorder.may_fuse = True, False  # The page shows each op.
        self._has_failed_a_check = False
        try:
            form, scalars = super().trace(recorder, entry, sample)
        except Exception as error:  # These two kinds are how code turns a stand-in down.
            self._has_failed_a_check = not isinstance(error, (TypeError, AttributeError))
            raise
        nodes = [] if self._paths else [x for x in scalars if isinstance(x, Value)]
        while nodes:  # The first path keeps its slots when the paths are merged.
            if (slot := recorder.slot(node := nodes.pop())) not in self._labels:
                self._labels[slot] = node.label
                nodes += (x for x in node.parents if isinstance(x, Value))
        return form, scalars

    # These three take the place of the recorder's own methods.

    def _branch(self, recorder: Recorder, condition: Tracked) -> bool:
        depth = len(self._taken)
        choice = self._forced[depth] if depth < len(self._forced) else bool(condition.number)
        self._taken.append(Recorder.branch(recorder, Tracked(recorder, condition.slot, choice)))
        self._last_branch = running_line()
        return choice

    def _expect(self, recorder: Recorder, condition: Any) -> bool:
        """Its other side is an error or a pin, so only this side is traced."""
        if type(condition) is Tracked and recorder.assumed is None:
            return Recorder.branch(recorder, Tracked(recorder, condition.slot, True))
        return Recorder.expect(recorder, condition)

    def _note_pin(self, recorder: Recorder, x: Tracked, use: Use) -> None:
        """A pin would need a path for each number. It does no harm on the way to an error."""
        Recorder.pin(recorder, x, use)
        self._pin = self._pin or Refusal(use.what, use.remedy, running_line())  # type: ignore[assignment]

    def graph(self, inputs: Sequence[Number]) -> list[Number]:
        """The recording replayed on these Values: a Value, or a constant, for each slot.

        A derivative that the function takes for itself comes out as a leaf that holds 0.
        """
        recording, found = self.recording, list[Number](inputs)
        with keeping_graph(True):
            for slot, (op, slots) in list(enumerate(recording))[len(inputs) :]:
                args = [found[arg] for arg in slots]
                if op is ops.less_peak:  # Softmax's shift is a constant in an eager graph too.
                    args[1] = data_of(args[1])
                if op in (steps.CONSTANT, steps.CAPTURED):
                    found.append(recording.captured.get(slot, recording.constants.get(slot)))
                elif op in (steps.SWEEP, steps.DERIVATIVE):
                    found.append(Value(0.0))
                elif op is steps.LEAF and not _has_weights(args[0], inputs):
                    found.append(args[0])
                else:
                    result = (op if steps.has_gradient(op) else _drawable(op)).apply(args)
                    found.append(result if isinstance(result, Value) else float(result))
                    if isinstance(result, Value) and self._labels.get(slot):
                        result.label = self._labels[slot]
        return found


def _has_weights(x: Number, inputs: Sequence[Number]) -> bool:
    """Whether a gradient that came to `x` could go on to any leaf but the inputs."""
    leaves = (v for v in topological_order([x]) if v.operation is None)
    return isinstance(x, Value) and not set(map(id, inputs)).issuperset(map(id, leaves))


@cache
def _drawable(step: Op) -> Op:
    """A comparison, or another step with no gradient, as an op that a walkthrough can show."""

    def forward(*args: Number) -> Number:
        result = step.forward(*args)
        return select(result, 1.0, 0.0) if step.name in CONDITIONS else result

    symbol, rule = _SYMBOLS.get(step.name, step.name), "no gradient passes"
    return Op(symbol, forward, step.partials, rule=rule, formulas=("0",), arity=None)
