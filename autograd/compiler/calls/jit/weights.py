"""What a trace does to the Values from outside it: `.data = ...`, `.grad` and `backward()`.

A new `.data` is really stored, since the engine computes with it, and is taken back afterwards. A
`.grad` is never touched: the trace reads and writes a stand-in.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.calls.jit.writes import Scatter, add_to_grads
from autograd.compiler.errors import Refusal
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.mixtures import NEEDS_BRANCHES
from autograd.compiler.trace.tracked import Carrier, Tracked, untracked
from autograd.core import ops
from autograd.core.edges import NOTHING
from autograd.core.operation import data_of
from autograd.engine import Value
from autograd.parameter import Parameter

_OLD_GRAPH = Refusal(
    "backward() through a graph that was made outside the function",
    "call backward() outside, or make the whole graph inside",
)
_ODD_GRAD = Refusal("a .grad that is no number", "set it to 0", is_certain=False)
_USED_AFTER_UPDATE = Refusal(
    "the use of a weight after its update", "move that to a function of its own", is_certain=False
)
_OWN_STORAGE = Refusal(
    "an update of a Value whose class has its own way of storing attributes",
    "move that out to the caller",
    is_certain=False,
)
_OUTSIDE = steps.INPUT, steps.CAPTURED


class _Grad:
    """Stands for a Value, as far as its `.grad` goes. That is only loaded if it is read."""

    __slots__ = "grad", "load", "stored", "value"
    grad: Any

    def __init__(self, value: Value, load: Callable[[Value], Any]) -> None:
        self.value, self.load, self.stored = value, load, self

    def __getattr__(self, name: str) -> Any:
        if name != "grad":
            raise AttributeError(name)
        self.grad, is_stored = self.load(self.value)
        self.stored = self.grad if is_stored else self
        return self.grad

    @property
    def is_known(self) -> bool:
        try:
            _GRAD_SLOT.__get__(self)
        except AttributeError:
            return False
        return True


_GRAD_SLOT: Any = vars(_Grad)["grad"]


class _Sweep:
    """One `backward()`. Python walks its graph only if the trace comes to read a gradient."""

    def __init__(self, recorder: Any, output: Value, upstream: Any) -> None:
        self._recorder, self.output, self.upstream = recorder, output, upstream

    @cached_property
    def _walk(self) -> Any:
        return self._recorder.backward_pass(self.output)

    @property
    def order(self) -> list[Value]:
        return self._walk[0]

    def number(self, node: Value) -> float:
        """What it sends to a node."""
        return untracked(self.upstream) * self._walk[2].get(id(node), 0.0)

    def record(self, slots: list[int]) -> list[int]:
        """The slots of what it sends to these."""
        recorder = self._recorder
        found = recorder.recording.add_gradient(recorder.slot(self.output), slots)
        if type(self.upstream) is Tracked or self.upstream != 1.0:
            scale = recorder.slot(self.upstream)
            return [recorder.step(ops.mul, scale, slot) for slot in found]
        return found


class Weights:
    """The part of a trace that keeps track of data and gradients.

    Attributes:
        is_used: Whether the trace has done any of this. Then it matters which Values are the same.
        outputs: The Values on which it has called `backward()`.
        moved: The slots that Values have had after their first.
    """

    def __init__(self, recorder: Any) -> None:
        self._recorder, self.is_used = recorder, False
        # Each of these tables is by the id of a Value.
        self._before: dict[int, tuple[Value, int, float]] = {}  # its first slot and first data
        self._new_data: dict[int, tuple[Value, int]] = {}  # the slot that is yet to be stored
        self._grads: dict[int, _Grad] = {}
        # What has been sent to a `.grad` that has not been read, and by which sweeps.
        self._sent: dict[int, tuple[Value, int, tuple[_Sweep, ...]]] = {}
        self._added: dict[int, int] = {}  # the slot of that sum, if it has been stored
        self._zeroed: set[int] = set()
        self._sweeps: list[_Sweep] = []
        self.outputs: list[Value] = []
        self._stale: dict[int, int] = {}  # for some slots, the first step that may not use them
        self._merges = 0
        self._choices_of_own: list[int] = []  # the slots of choices among its own nodes
        self.moved: set[int] = set()
        self._updated: list[tuple[int, set[int]]] = []  # the same step, and the ids of Values

    # Data

    def write(self, value: Value, data: Any) -> None:
        """The Value gets a new slot, through which gradients still reach its first."""
        recorder, self.is_used = self._recorder, True
        recorder.settle()
        self._require_plain([value])
        if len(recorder.merges) > self._merges:
            self._note_choices()
        while self._choices_of_own and id(value) not in recorder.outside:
            self._stale[self._choices_of_own.pop()] = len(recorder.recording.ops)
        key, new = id(value), recorder.slot(data)
        _, first, _ = self._before.setdefault(key, (value, recorder.slot(value), value._data))
        slot = recorder._add(steps.GIVEN, [new, first, recorder.slot(1.0)])
        self.moved.add(recorder.move(value, slot))
        if key in recorder.outside:
            self._new_data[key] = value, new

    def _note_choices(self) -> None:
        """A node that stands for a choice among leaves has their old data, and misses an update."""
        recorder, recording = self._recorder, self._recorder.recording
        new = islice(reversed(recorder.merges.values()), len(recorder.merges) - self._merges)
        self._merges, moved = len(recorder.merges), self.moved
        for slot in sorted(recorder.slot(x) for x, *_ in new if issubclass(type(x), Value)):
            options = recording.args[recording.ends[slot] + 1 : recording.ends[slot + 1]]
            if any(recording.ops[x] in _OUTSIDE or x in self._stale or x in moved for x in options):
                self._stale[slot] = len(recording.ops)
            else:
                self._choices_of_own.append(slot)

    def _require_plain(self, values: Iterable[Value]) -> None:
        """A subclass's own way of storing a gradient would be passed by."""
        kinds: set[Any] = set(map(type, values))
        for kind in kinds - {Value, Parameter}:
            is_plain = kind.__setattr__ is object.__setattr__ and kind._data is Value._data
            if not (is_plain and inspect.ismemberdescriptor(kind.grad)):
                self._recorder.stop(_OWN_STORAGE)

    def was_written(self, value: Value) -> bool:
        """Whether its `.data` has been assigned."""
        return id(value) in self._before

    def restore(self) -> None:
        """Put back each Value's slot and data."""
        if self._before:
            self._recorder.settle()
        for value, slot, data in self._before.values():
            self._recorder.move(value, slot)
            value._data = data

    # Gradients

    def holder(self, value: Value) -> Any:
        """What has this Value's `.grad`. One that the trace has made keeps its own."""
        recorder = self._recorder
        recorder.slot(value)
        if id(value) not in recorder.outside:
            self.deliver(None)
            return value
        if id(value) not in self._grads:
            recorder.spend(6)  # Python takes next to no time over a `.grad`, but a trace does.
            self._require_plain([value])
            self._grads[id(value)], self.is_used = _Grad(value, self._load), True
        return self._grads[id(value)]

    def _load(self, value: Value) -> tuple[Any, bool]:
        """Its gradient so far, and whether the real Value will have that already."""
        grad = 0.0 if id(value) in self._zeroed else self._recorder.read_grad(value)
        if grad is None:
            self._recorder.stop(_ODD_GRAD)
        if (sent := self._sent.pop(id(value), None)) is None:
            return grad, True
        number = sum(sweep.number(value) for sweep in sent[2])
        return grad + Tracked(self._recorder, sent[1], number), False

    def backward(self, output: Value, upstream: Any) -> None:
        """Send gradients to the Values from outside. The trace's own get theirs when asked."""
        recorder, sweep = self._recorder, _Sweep(self._recorder, output, data_of(upstream))
        recorder.slot(output)
        leaves = [*recorder.recording.captured.values(), *recorder.given_values()]
        if self._updated or any(leaf.parents for leaf in leaves):
            leaves = [node for node in sweep.order if id(node) in recorder.outside]
            if any(leaf.parents for leaf in leaves):
                recorder.stop(_OLD_GRAPH)
        self.is_used |= bool(leaves)
        self._require_plain(leaves)
        for leaf, slot in zip(leaves, sweep.record(self._first_slots(leaves))):
            if (grad := self._grads.get(key := id(leaf))) and grad.is_known:
                grad.grad += Tracked(recorder, slot, sweep.number(leaf))
            elif earlier := self._sent.get(key):
                total = recorder.step(ops.add, earlier[1], slot)
                self._sent[key] = leaf, total, (*earlier[2], sweep)
            else:
                self._sent[key] = leaf, slot, (sweep,)
        self._sweeps.append(sweep)
        self.outputs.append(output)
        if not leaves:  # Code that is not heard may read these.
            self.deliver(None)

    def _first_slots(self, nodes: list[Value]) -> list[int]:
        slots, before = self._recorder.slots(nodes), self._before
        if not before:
            return slots
        return [before[id(x)][1] if id(x) in before else slot for x, slot in zip(nodes, slots)]

    def deliver(self, results: list[Value] | None) -> None:
        """Give the trace's own nodes their gradients: all, or only those that it returns."""
        recorder, wanted = self._recorder, results and set(map(id, results))
        for sweep in self._sweeps if results != [] else ():
            output = sweep.output
            is_alone = wanted == {id(output)} and output.parents
            nodes: list[Any] = [
                node
                for node in ([output] if is_alone else sweep.order)
                if id(node) not in recorder.outside and type(node) is not Carrier
                if not wanted or id(node) in wanted
            ]
            # A node keeps an earlier gradient if this pass goes by way of another option.
            is_again = any(node.parents and node.grad is not NOTHING for node in nodes)
            if is_again and any(id(node) in recorder.merges for node in sweep.order):
                recorder.stop(NEEDS_BRANCHES)
            if output.parents and nodes and nodes[-1] is output:
                nodes.pop().grad = sweep.upstream + 0.0
            slots = sweep.record(self._first_slots(nodes)) if nodes else []
            for node, slot in zip(nodes, slots):
                # Nothing in the trace reads the numbers of those that it returns.
                sent = Tracked(recorder, slot, 0.0 if wanted else sweep.number(node))
                node.grad = sent if node.parents else node.grad + sent
        self._sweeps = []

    # Storing

    def flush(self) -> None:
        """Add the writes that have been made since the last flush."""
        recorder = self._recorder
        for key, (value, slot, _) in list(self._sent.items()):
            if self._added.get(key, slot) != slot:
                _ = self.holder(value).grad
        known = [x for x in self._grads.values() if x.is_known]
        for grad in known:
            self._sent.pop(id(grad.value), None)
        stores = [(value, "_data", Tracked(recorder, slot, 0.0)) for value, slot in self._data()]
        stores += [(x.value, "grad", x.grad) for x in known if x.grad is not x.stored]
        for grad in known:
            grad.stored = grad.grad
        recorder.store([each for each in stores if id(each[0]) not in recorder.given])
        for value, name, item in stores:
            if id(value) in recorder.given:
                recorder.writes.add(partial(_store, recorder.given[id(value)], name), item)

        sent = [
            (value, slot) for key, (value, slot, _) in self._sent.items() if key not in self._added
        ]
        self._added |= {id(value): slot for value, slot in sent}
        if captured := [pair for pair in sent if id(pair[0]) not in recorder.given]:
            values, slots = map(list, zip(*captured))
            recorder.writes.add_block(Scatter(values, ["grad"] * len(values), []).add, slots)
        if given := [pair for pair in sent if id(pair[0]) in recorder.given]:
            positions = [recorder.given[id(value)] for value, _ in given]
            recorder.writes.add_block(partial(_add, positions), [slot for _, slot in given])

    def _data(self) -> Iterable[tuple[Value, int]]:
        data, self._new_data = self._new_data, {}
        return data.values()

    def note_update(self, values: Sequence[Value], field: str) -> None:
        """After a flush: an optimiser has zeroed their `grad`, or else changed their `data`."""
        keys, self.is_used = set(map(id, values)), True
        if field == "data":
            self._recorder.settle()
            self._note_choices()
            self._updated.append((len(self._recorder.recording.ops), keys))
            return
        self._zeroed |= keys
        for table in self._grads, self._sent, self._added:
            for key in keys.intersection(table):
                del table[key]

    def check(self, results: Sequence[int]) -> None:
        """Stop if a step or one of these slots has used a number that an update had replaced."""
        recorder, recording = self._recorder, self._recorder.recording
        if not (self._stale or self._updated):
            return
        count = len(recording.ops)
        stale_from = np.full(count, count + 1)
        for position, keys in reversed(self._updated):
            keys = keys.union(recorder.given)  # On another call, a given Value may be among them.
            slots = [slot for key, slot in recorder.outside.items() if key in keys]
            stale_from[[*slots, *self.moved]] = position
        stale_from[list(self._stale)] = list(self._stale.values())
        users = np.arange(count).repeat(np.diff(recording.ends))
        if (stale_from[np.array(recording.args)] <= users).any() or (
            stale_from[list(results)] <= count
        ).any():
            recorder.stop(_USED_AFTER_UPDATE)


def _store(position: int, name: str, run: Run, item: Any) -> None:
    setattr(run.values[position], name, item)


def _add(positions: list[int], run: Run, numbers: Any) -> None:
    add_to_grads([run.values[position] for position in positions], numbers)
