"""The recorder: it hears one traced run of a function, and writes a Recording."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from heapq import heappop, heappush
from itertools import count
from typing import Any, NoReturn, Protocol

import numpy as np

from autograd.compiler.errors import (
    ASSIGNS,
    NEEDS_REAL_ROWS,
    Location,
    Refusal,
    StopTracing,
    running_line,
)
from autograd.compiler.trace import arrays, hooks
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.arithmetic import FORGOTTEN, SLOTS, blank_value, has_own_operators
from autograd.compiler.trace.choices import UndecidedError
from autograd.compiler.trace.mixed_types import MixedTypes
from autograd.compiler.trace.mixtures import Mixtures
from autograd.compiler.trace.recording import Recording, instruction
from autograd.compiler.trace.tracked import EXACT, Carrier, Tracked, Use, pinned, untracked
from autograd.core import ops
from autograd.core.allocation import allocator
from autograd.core.edges import NOTHING
from autograd.core.hooks import Function, Listener, keeping_graph
from autograd.core.ieee import Number, as_float
from autograd.core.operation import Differentiable, Op, as_parent, data_of
from autograd.engine import Value

MAX_OPS = 5_000_000
_WORTH_INTERPRETING = 4000
_RECENT_STEPS = 2000  # Among so many steps on plain numbers, one that is repeated is recorded once.
_blank_carrier = allocator(Carrier)

_first_marks = count(0, SLOTS)
_OUTSIDE = steps.INPUT, steps.CAPTURED
_CHOICES = frozenset({ops.choose, ops.pick, steps.EXTREME})
# For each argument of these steps, a recording has so many that are no work for the plain function.
# Python makes a choice at once, where the recording compares and copies every option.
_EXTRA_ARGS = {ops.choose: 1.6, ops.pick: 1, steps.EXTREME: 1, steps.SWEEP: 1, steps.DERIVATIVE: 1}
_EQUALS, _DIFFERS, _IS_NOT_FINITE = map(instruction, ("eq", "ne", "not finite"))
_OUTSIDE_GRAD = Refusal(
    "the use of .grad of a Value from outside the function",
    "move it out to the caller, or make the Value an argument of autograd.grad",
    is_irreversible=True,
)
TOO_COSTLY = Refusal(
    "this function to any gain, as Python or NumPy does in one step what a trace does item by item",
    "do the work on large arrays and lists outside, and pass the result in",
)
_NUMPY_RAISES = Refusal(
    "NumPy's arithmetic while np.errstate or np.seterr asks for errors",
    "check the result with np.isfinite instead",
    is_certain=False,
)


class Monitor(Protocol):
    """Knows what lies outside the trace. Each method says why the trace must stop, if it must."""

    outside: set[int]

    @property
    def compares_unheard(self) -> bool: ...
    def entering(self, lines: frozenset[Location]) -> Refusal | None: ...
    def calling(self, function: Any) -> Refusal | None: ...
    def calling_unheard(self, function: Any) -> Refusal | None: ...
    def is_outside(self, item: object) -> bool: ...


class Recorder(Listener):
    """Listens in one thread, for one run.

    Args:
        keeps_graph: False for a run under `no_grad`.
        monitor: It is asked before each act that might have an effect.
        interpret: Runs a recording natively, which is quicker than Python's sweep of a large graph.

    Attributes:
        choices: What the run found at each branch and pin. It names the path.
        choice_lines: If it is a list, the line of each choice is appended.
        refusal: Why the trace was stopped, if it was.
        reads_types: Whether the recording is true only for arguments of these very types.
        uses_numpy: Whether NumPy computed with plain numbers, so that its error state matters.
        catches: Whether the function could tell a ZeroDivisionError from an infinite result.
        may_merge: Whether a new node may stand for whichever of two Values a branch would pick.
        merges_statements: Whether both arms of an `if` statement may be worked out.
        picks_rows: Whether a new row may stand for whichever of a table's an input chooses.
        value_ops: About how many ops on Values the plain function would have made.
        budget: Given the plain function's work, the most that the trace may cost.
        is_trial: Whether the arguments are only examples.
    """

    is_recording = True
    # If this trace fails, each of these makes the next one use one stand-in fewer.
    doubts: Sequence[Callable[[], None]] = ()
    on_ufunc, on_function = staticmethod(arrays.on_ufunc), staticmethod(arrays.on_function)

    def __init__(
        self,
        keeps_graph: bool,
        monitor: Monitor,
        interpret: Callable[[Recording, Sequence[float]], list[float] | None],
    ) -> None:
        super().__init__(keeps_graph)
        self.monitor, self._interpret = monitor, interpret
        self.recording, self.is_live = Recording(0), True
        self.choices: list[object] = []
        self.choice_lines: list[Location | None] | None = None
        self.refusal: Refusal | None = None
        self.reads_types = self.uses_numpy = self.is_trial = self.is_in_library = False
        self.catches = self.may_merge = self.merges_statements = True
        self.may_fuse = has_own_operators()
        self.value_ops, self.most_slots = 0.0, MAX_OPS
        self.budget: Callable[[float], float] = lambda work: math.inf
        self._overhead = self._allowed = 0.0
        self._library_args = self._library_start = self._steps_counted = 0
        self._extra_args = 0.0
        self.assumed: Tracked | None = None  # inside an arm of a conditional, its condition
        self.entered: set[frozenset[Location]] = set()
        # Each of these tables is by id, and holds the object too, so that its id is not reused.
        self.outside: dict[int, int] = {}  # the slot of each Value from outside
        self.callees: dict[int, tuple[Any, Any]] = {}  # what to call in a function's place
        self.copied: dict[int, Any] = {}  # the copies of the arguments' containers
        # What stands for a choice, how to make that choice, and whether all options share a type.
        self.merges: dict[int, tuple[Any, Callable[[], Any], bool]] = {}
        self.mixed, self.mixtures = MixedTypes(), Mixtures()
        self.picks_rows = True
        # A row or an array, its items, and their bytes. What was picked would miss a change to it.
        self.picked_rows: dict[int, tuple[Any, Any, bytes]] = {}
        self.rows: dict[object, Any] = {}  # the rows that have been multiplied or picked
        self.running_sums: set[Any] = set()  # those whose last terms are not yet recorded
        self._recent: dict[tuple[Op, int, int], int] = {}
        self._guarded: set[tuple[int, Op]] = set()
        self._pinned: set[int] = set()
        self.first_mark = next(_first_marks)
        self.constants: dict[float | str, int] = {}

    def inputs(self, scalars: Sequence[Any]) -> list[Any]:
        """Start with these arguments. Returns them with each number tracked."""
        self.recording, self._given = Recording(len(scalars)), scalars
        self.outside = {id(x): slot for slot, x in enumerate(scalars) if isinstance(x, Value)}
        return [x if isinstance(x, Value) else Tracked(self, i, x) for i, x in enumerate(scalars)]

    def set_outputs(self, scalars: Sequence[Any]) -> None:
        """End with this result. No gradient passes through a plain number in it."""
        if any(_bytes_of(row) != then for row, _, then in self.picked_rows.values()):
            self.stop(NEEDS_REAL_ROWS)
        self.recording.outputs = [
            self._add(steps.LEAF, [self.slot(x)]) if type(x) is Tracked else self.slot(x)
            for x in scalars
        ]

    def note_picked(self, row: Any) -> None:
        """An input may have chosen this row, or a row of this array."""
        if id(row) not in self.picked_rows and not isinstance(row, tuple):
            self.picked_rows[id(row)] = row, row.copy(), _bytes_of(row)

    def _arguments(self) -> tuple[float, int]:
        """How many of the steps' arguments are those of Python's own ops, and how many NumPy's."""
        recording, library = self.recording, self._library_args
        library += (len(recording.args) - self._library_start) * self.is_in_library
        self._extra_args += recording.count_args(_EXTRA_ARGS, self._steps_counted)
        self._steps_counted = len(recording.ops)
        extra = self._extra_args + 3.5 * len(recording.guards)
        return max(0, len(recording.args) - extra - library), library

    def work(self) -> float:
        """About how long the plain function takes, in eager ops. Plain numbers are far quicker."""
        python, library = self._arguments()
        return self.value_ops + python / 30 + library / 5000

    def cost(self) -> float:
        """About how long the trace has taken, in eager ops."""
        return self._overhead + 2 * len(self.recording.ops) + len(self.recording.args) / 2

    def spend(self, overhead: float) -> None:
        """The trace is about to do slow work of its own. Stop if that is past its budget.

        A step for each of Python's own ops is always allowed, as that is in proportion to the work.
        """
        spent = self._overhead + overhead + len(self.recording.args)
        if spent > self._allowed:
            self._allowed = self.budget(self.work()) + self._arguments()[0]
            if 1.1 * spent > self._allowed:  # With no margin, it might count again at every step.
                self.stop(TOO_COSTLY)
        self._overhead += overhead

    def close(self) -> None:
        """Let go of the run's graph. A stand-in that outlives the run is then just its number."""
        vars(self).clear()
        self.is_live = False

    def stop(self, refusal: Refusal) -> NoReturn:
        """End the trace. In an arm that may not be taken, only give up working out both arms."""
        if self.assumed is not None:
            raise UndecidedError
        self.refusal = self.refusal or refusal.at(refusal.location or running_line())
        raise StopTracing

    def stop_if(self, refusal: Refusal | None) -> None:
        """`stop`, if the monitor has given a reason."""
        if refusal is not None:
            self.stop(refusal)

    # NumPy

    def note_numpy(self) -> None:
        """NumPy is computing with plain numbers. Native code cannot raise its errors."""
        if not self.is_in_library:
            self.uses_numpy = True
            if not {"ignore", "warn"}.issuperset(np.geterr().values()):
                self.stop(_NUMPY_RAISES)

    @contextmanager
    def in_library(self) -> Iterator[None]:
        """A block in which our own form of a library's function runs, on stand-ins."""
        outer, self.is_in_library = self.is_in_library, True
        if not outer:
            self._library_start = len(self.recording.args)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            self.is_in_library = outer
            if not outer:
                self._library_args += len(self.recording.args) - self._library_start
                self.value_ops += 3  # A call of NumPy takes about as long.

    def as_array(self, objects: Any) -> Any:
        """An object array of numbers, some of them tracked, as the array that it stands for."""
        return objects if self.is_in_library else arrays.traced(objects)

    # Slots

    def slot(self, x: Any) -> int:
        """Where the recording has this Value or number."""
        kind = type(x)
        if kind is Tracked:
            if x.recorder is self:
                return x.slot
        elif kind is Value or (kind is not float and isinstance(x, Value)):
            mark = x._mark
            if type(mark) is int and 0 <= (mark := mark - self.first_mark) < SLOTS:
                return mark
            slot = self.outside.get(id(x))
            if slot is None:
                slot = self.outside[id(x)] = self.recording.add(steps.CAPTURED, [])
                self.recording.captured[slot] = x
            if x.operation is None:  # another thread's sort may be using a computed one's mark
                x._mark = self.first_mark + slot
            return slot
        number = x if kind is float else float(x) if kind is int and abs(x) < 2**53 else as_float(x)
        key = number if number and number == number else repr(number)  # -0.0 and nan
        slot = self.constants.get(key)
        if slot is None:
            slot = self.constants[key] = self.recording.add_constant(number)
        return slot

    def slots(self, items: Sequence[Any]) -> list[int]:
        """`slot` of each, in half the time."""
        first, slots = self.first_mark, []
        for x in items:
            if (
                type(x) is Value
                and type(mark := x._mark) is int
                and 0 <= (mark := mark - first) < SLOTS
            ):
                slots.append(mark)
            else:
                slots.append(self.slot(x))
        return slots

    def settle(self) -> None:
        """A Value is about to get other data, or another slot."""
        for running in self.running_sums:
            running.catch_up()
        self.rows.clear()

    def step(self, op: Op, a: int, b: int) -> int:
        """The slot of an op on two plain numbers. A loop often repeats one, as in `1 - b ** t`."""
        slot = self._recent.get(key := (op, a, b))
        if slot is None:
            recording = self.recording
            slot = self._recent[key] = len(recording.ops)
            recording.ops.append(op)
            recording.args.fromlist([a, b])
            recording.ends.append(len(recording.args))
            if len(self._recent) > _RECENT_STEPS:
                self._recent.clear()
                self.require_room()
        return slot

    def add_long(self, op: Op, slots: array[int]) -> int:
        """Append a step that may have many arguments, and return its slot."""
        recording = self.recording
        recording.ops.append(op)
        recording.args += slots
        recording.ends.append(len(recording.args))
        if (slot := len(recording.ops) - 1) > MAX_OPS:
            self.require_room()
        return slot

    def node(self, data: float, op: Op, parents: Any, local_grads: Any, slots: array[int]) -> Value:
        """The engine's `new_node`, for parents whose slots are known."""
        node = blank_value()
        node._data, node.grad, node.operation = data, NOTHING, op
        node.parents, node.local_grads = parents, local_grads
        if not self.keeps_edges:
            node.parents = node.local_grads = FORGOTTEN
        node._mark = self.first_mark + self.add_long(op, slots)
        if not self.keeps_graph:
            self._make_leaf(node)
        return node

    def carrier(self, x: Tracked) -> Carrier:
        """`Carrier(x)`, in a third of the time."""
        leaf = _blank_carrier()
        leaf._data, leaf.grad, leaf.operation = as_float(x.number), 0.0, None
        leaf.parents = leaf.local_grads = ()
        self.mixtures.carriers.add(slot := self._add(steps.LEAF, [x.slot]))
        leaf._mark = self.first_mark + slot
        return leaf

    def _add(self, op: Op, slots: list[int]) -> int:
        slot = self.recording.add(op, slots)
        if slot > MAX_OPS:
            self.require_room()
        return slot

    def require_room(self) -> None:
        """Stop if the recording is past its size limit, or the trace past its budget."""
        self.spend(0)
        recording = self.recording
        if len(recording.ops) > MAX_OPS + len(recording.constants) + 3 * recording.inputs:
            self.refuse(
                f"a graph past the size limit of {MAX_OPS:,} ops",
                "compile one step or one row, and repeat it with a loop or Program.map",
            )

    def track(self, op: Op, args: Sequence[Any], number: Any) -> Any:
        """`number`, as the result of this op."""
        if not self.is_live:
            return number
        self.spend(8 + len(args) / 2)
        if not (self.is_in_library or op in _CHOICES or type(number) is bool):
            self.value_ops += 0.05  # A function, or an op on NumPy's numbers, is slower than `+`.
        return Tracked(self, self._add(op, self.slots(args)), number)

    def is_exact(self, x: Tracked) -> bool:
        """Whether a float can hold this whole number. It is guarded."""
        return self.expect(abs(x.as_real()) < 2**53)

    def track_fallible(self, op: Op, args: Sequence[Any], python: Callable[..., Any]) -> Any:
        """`python(*args)`, which raises or turns complex where the op gives inf or nan."""
        numbers, is_operator = list(map(untracked, args)), python.__module__ != "math"
        try:
            number = python(*numbers)
        except (ArithmeticError, ValueError):
            number = None
        failed = type(number) not in EXACT
        if failed and any(isinstance(x, np.generic) for x in numbers) and is_operator:
            return None  # the result is of a narrow type, or NumPy has refused the arguments
        result = self.track(op, args, op.forward(*map(as_float, numbers)) if failed else number)
        is_whole_power = op is ops.pow and type(args[1]) is int
        is_numpy = isinstance(number, np.generic) and any(
            self.mixed.traits(x).is_numpy is True for x in args
        )
        if is_operator and (is_numpy or (not self.catches and (op is ops.div or is_whole_power))):
            return result
        if self.expect(args[1] != 0) if op is ops.div else self.is_finite(result):
            return result
        if op is ops.div or (len(args) == 1 and abs(args[0]) < math.inf):
            self.mixed.require(*args)
            return python(*numbers)  # it raises alike for all such numbers
        return python(*map(pinned, args))

    # Guards

    def choose(self, choice: object) -> None:
        """Add to the name of the path."""
        self.choices.append(choice)
        if self.choice_lines is not None:
            self.choice_lines.append(running_line())

    def _guard(self, condition: Tracked, choice: object) -> None:
        """The recording is true only while `condition` is as true or false as it is now."""
        self.guard(condition.slot, _EQUALS if condition.number else _DIFFERS, choice)

    def guard(self, slot: int, test: Op, choice: object) -> None:
        """The recording is true only while this test of a slot against 0 is false, as it is now."""
        if (slot, test) not in self._guarded:
            if self.assumed is not None:
                raise UndecidedError
            self._overhead += 3
            self._guarded.add((slot, test))
            self.choose(choice)
            self.recording.guards.append(self._add(test, [slot, self.slot(0.0)]))

    def is_finite(self, x: Tracked) -> bool:
        """`expect` that a number is finite."""
        is_finite = type(x.number) is float and math.isfinite(x.number)
        if is_finite and self.may_fuse and self.assumed is None:
            self.guard(x.slot, _IS_NOT_FINITE, True)
            return True
        return self.expect(abs(x) < math.inf)

    def branch(self, condition: Tracked) -> bool:
        """Python is about to go one way or the other."""
        self._guard(condition, bool(condition.number))
        return bool(condition.number)

    def expect(self, condition: Any) -> bool:
        """A branch whose other side is an error. In an arm, it counts only if the arm is taken."""
        if type(condition) is not Tracked or self.assumed is None:
            return bool(condition)
        broken = self.assumed & (condition == 0)
        if broken.number:
            raise UndecidedError
        self.recording.guards.append(broken.slot)
        return True

    def pin(self, x: Tracked, use: Use) -> None:
        """Python is about to use this number in a way that has no op."""
        number = x.number
        self.reads_types = True
        hooks.as_typed(x)  # it may be an int on one side of a choice, and a float on the other
        if x.slot in self._pinned:
            return
        if isinstance(number, (int, np.integer)) and abs(int(number)) >= 2**53:
            self.refuse("a whole number past 2**53", "keep it smaller, or out of the function")
        x = x.as_real()  # a narrow type would round the number that it is compared with
        same = x == x.number if number == number else x != x
        if isinstance(number, (float, np.floating)) and not number:  # 0.0 or -0.0
            same &= x.emit("div", 1.0, x) == math.copysign(math.inf, number)
        self._guard(same, (repr(number), use))
        self._pinned.add(x.slot)

    @contextmanager
    def assuming(self, condition: Tracked) -> Iterator[None]:
        """A block that works out one arm of a conditional, whether or not Python would take it."""
        outer = self.assumed
        try:
            self.assumed = condition if outer is None else outer & condition
            yield
        finally:
            self.assumed = outer

    # The engine's hooks

    def hear(self, node: Differentiable) -> None:
        op: Any = node.operation
        first, recording = self.first_mark, self.recording
        slots = []
        # This runs for every op, so it spells out `slot` and `Recording.add` to save a third.
        for x in node.parents:
            if type(x) is float:
                slots.append(self.constants.get(x) or self.slot(x))
            elif type(mark := x._mark) is int and 0 <= (mark := mark - first) < SLOTS:
                slots.append(mark)
            else:
                slots.append(self.slot(x))
        node._mark = first + (slot := len(recording.ops))
        recording.ops.append(op)
        recording.args.fromlist(slots)
        recording.ends.append(len(recording.args))
        self.value_ops += 1 if len(slots) < 3 else work_of(node)
        if slot > MAX_OPS:
            self.require_room()
        if not self.keeps_graph:
            self._make_leaf(node)
        elif not self.keeps_edges:
            node.parents = node.local_grads = FORGOTTEN

    def _make_leaf(self, node: Differentiable) -> None:
        super().hear(node)
        self.mixtures.cut.add(len(self.recording.ops))
        self.hear_leaf(node, node)

    def hear_leaf(self, leaf: Differentiable, data: Number) -> None:
        leaf._mark = self.first_mark + self._add(steps.LEAF, [self.slot(data)])

    def hear_local_grads(self, node: Differentiable, local_grads: Sequence[Number]) -> None:
        if self.slot(node) != len(self.recording.ops) - 1:  # It may be in a sum already.
            self.settle()
        slots = self.slots((node, *node.parents, *local_grads))
        node._mark = self.first_mark + self._add(steps.GIVEN, slots)

    def quick_gradient(
        self, output: Number, inputs: Sequence[Differentiable], is_last: bool
    ) -> list[float] | None:
        slots, ops = self.slots(inputs), self.recording.ops
        is_whole_run = slots and not self.outside and steps.LEAF not in ops[: min(slots)]
        if is_whole_run and is_last:
            return [math.nan] * len(slots)  # Nothing will look at these numbers.
        if len(ops) < _WORTH_INTERPRETING or not is_whole_run:
            return None
        total, so_far = self.slot(output), self.recording.copy()
        so_far.outputs, so_far.guards = so_far.add_gradient(total, slots), []
        return self._interpret(so_far, self._given)

    def hear_gradient(
        self, output: Number, inputs: Sequence[Differentiable], gradient: list[float]
    ) -> list[Number]:
        found = self.recording.add_gradient(self.slot(output), self.slots(inputs))
        self.require_room()
        return [Tracked(self, slot, number) for slot, number in zip(found, gradient)]

    def read(self, value: Differentiable) -> Number:
        return Tracked(self, self.slot(value), value._data)

    def write(self, value: Differentiable, data: Number) -> None:
        if value.operation is None and not hasattr(value, "_data"):  # a subclass's __init__
            self.hear_leaf(value, data)
        else:
            remedy = "move the update out, and do it between calls"
            self.stop(Refusal("an assignment to .data", remedy, is_irreversible=True))

    def backward_pass(self, output: Any) -> tuple[list[Any], list[int], dict[int, float]]:
        """The nodes behind `output` in topological order, their slots, and each id's gradient.

        A node's slot comes after its parents', so one walk does the work of a sort and a sweep.
        """
        totals, order, slots = {id(output): 1.0}, [], []
        leaves, waiting = [], [(-self.slot(output), 0, output)]
        while waiting:
            negated_slot, _, node = heappop(waiting)
            order.append(node)
            slots.append(-negated_slot)
            if id(node) in self.outside:  # Its edges may be a closure, which must not run.
                continue
            upstream = totals[id(node)]
            for parent, local in zip(node.parents, node.local_grads):
                if type(parent) is float:
                    continue
                if (key := id(parent)) not in totals:
                    totals[key] = NOTHING
                    if parent.parents:
                        heappush(waiting, (-self.slot(parent), key, parent))
                    else:
                        leaves.append(parent)
                if local is not NOTHING and upstream is not NOTHING:
                    totals[key] += upstream * local
        return leaves + order[::-1], self.slots(leaves) + slots[::-1], totals

    def takes_over_backward(self, output: Any, upstream: Number) -> bool:
        order, slots, totals = self.backward_pass(output)
        is_inside = all(self.recording.ops[slot] not in _OUTSIDE for slot in slots)
        if not is_inside:
            what = "backward() to Values from outside the function"
            remedy = "return the loss and call backward() on it outside, or use autograd.grad"
            self.stop(Refusal(what, remedy, is_irreversible=True))
        upstream = data_of(upstream)
        gradient = [float(totals[id(node)]) for node in order]
        for node, grad in zip(order, self.hear_gradient(output, order, gradient)):
            node.grad = upstream * grad if node.operation else node.grad + upstream * grad
        return True

    def apply_primitive(self, op: Op, args: Sequence[Number]) -> Number:
        if not any(isinstance(arg, (Value, Tracked)) for arg in args):
            return None

        def as_numpy(x: Number) -> Number:  # whose arithmetic never raises
            return x.as_type(np.float64) if type(x) is Tracked else x

        data = [as_numpy(data_of(arg)) for arg in args]
        with keeping_graph(True):
            out = op.forward(*data)
            if not any(isinstance(arg, Value) for arg in args):
                return out
            local_grads = op.partials(*data, as_numpy(out))
        node = Value(out, list(map(as_parent, args)), local_grads)
        node.operation = node.operation and op
        return node

    def callee(self, function: Function) -> Function:
        known = self.callees.get(id(function))
        if known is None:
            known = self.callees[id(function)] = function, hooks.traced_form(function)
        return known[1]

    def replayed_form(self, function: Any) -> Any:
        """What to call in the place of a function that each native call must make again."""

    def grad_holder(self, value: Any) -> Any:
        """The object that has this Value's `.grad`."""
        if self.monitor.is_outside(value):
            self.stop(_OUTSIDE_GRAD)
        return value

    def writing(self, target: Any) -> Any:
        """What to change in the place of an object that the function is about to change."""
        if self.monitor.is_outside(target):
            self.stop(ASSIGNS)
        return target

    def undo(self) -> None:
        """Take back what the run has done."""

    def draw(self, generator: Any, advance: Any, count: int) -> Any:
        self.refuse("a Dropout that is on", "call model.eval(), or use jit, fit or train_step")

    def defers(self, method: Any, optimizer: Any, field: Any) -> bool:
        self.refuse(
            "an optimiser's step() or zero_grad()", "move it out of the function, or use jit"
        )
        return False

    def original(self, value: Any) -> Number:
        while id(value) in self.merges:
            value = self.merges[id(value)][1]()
        return value

    def refuse(self, what: str, remedy: str) -> None:
        self.stop(Refusal(what, remedy))


def work_of(node: Differentiable) -> float:
    """About how long it takes to make a node and sweep back through it, in eager ops."""
    return 4 + len(node.parents) / 8 if node.operation is ops.sum_of_products else 1


def _bytes_of(row: Any) -> bytes:
    """An array's numbers, or else the addresses of the items."""
    return np.asarray(list(map(id, row)) if isinstance(row, list) else row).tobytes()
