"""What a trace does to the Values from outside it: `.data = ...`, `.grad` and `backward()`.

A new `.data` is really stored, since the engine computes with it, and is taken back afterwards. A
`.grad` is never touched: the trace reads and writes a stand-in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.calls.jit.writes import Scatter, add_to_grads
from autograd.compiler.errors import Refusal
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.tracked import Carrier, Tracked, untracked
from autograd.core import ops
from autograd.core.operation import data_of
from autograd.engine import Value

_OLD_GRAPH = Refusal(
    "backward() through a graph that was made outside the function",
    "call backward() outside, or make the whole graph inside",
)
_ODD_GRAD = Refusal("a .grad that is no number", "set it to 0", is_certain=False)
_USED_AFTER_UPDATE = Refusal(
    "the use of a weight after its update", "move that to a function of its own", is_certain=False
)
_MAY_BE_LEAVES = steps.LEAF, *steps.CHOICES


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


class Weights:
    """The part of a trace that keeps track of data and gradients.

    Attributes:
        is_used: Whether the trace has done any of this. Then it matters which Values are the same.
        moved: The slots that Values have had after their first.
    """

    def __init__(self, recorder: Any) -> None:
        self._recorder, self.is_used = recorder, False
        # Each of these tables is by the id of a Value.
        self._before: dict[int, tuple[Value, int, float]] = {}  # its first slot and first data
        self._new_data: dict[int, tuple[Value, int]] = {}  # the slot that is yet to be stored
        self._grads: dict[int, _Grad] = {}
        self._sent: dict[int, tuple[Value, int, float]] = {}  # by backward(), to an unread .grad
        self._added: dict[int, int] = {}  # the slot of that sum, if it has been stored
        self._zeroed: set[int] = set()
        # The backward passes whose computed nodes have not been given their gradients.
        self._sweeps: list[tuple[Value, Any, list[Value], dict[int, Any]]] = []
        self._stale: list[tuple[int, list[int]]] = []  # slots that no later step may use
        self._merges = 0
        self.moved: list[int] = []
        self._updated: list[tuple[int, set[int]]] = []  # the same, for the ids of Values

    # Data

    def write(self, value: Value, data: Any) -> None:
        """The Value gets a new slot, through which gradients still reach its first."""
        recorder, self.is_used = self._recorder, True
        recorder.settle()
        if len(recorder.merges) > self._merges:
            self._stale.append((len(recorder.recording.ops), self._choices_of_old_data()))
            self._merges = len(recorder.merges)
        key, new = id(value), recorder.slot(data)
        _, first, _ = self._before.setdefault(key, (value, recorder.slot(value), value._data))
        self.moved.append(recorder._add(steps.GIVEN, [new, first, recorder.slot(1.0)]))
        recorder.move(value, self.moved[-1])
        if key in recorder.outside:
            self._new_data[key] = value, new

    def _choices_of_old_data(self) -> list[int]:
        """The slots of the nodes that stand for a choice among leaves, and would miss an update."""
        recorder, recording, found = self._recorder, self._recorder.recording, set[int]()
        merged = [x for x, *_ in recorder.merges.values() if issubclass(type(x), Value)]
        leaves = {*recorder.outside.values(), *self.moved}
        for slot in sorted(map(recorder.slot, merged)):
            for option in recording.args[recording.ends[slot] + 1 : recording.ends[slot + 1]]:
                if option in leaves or option in found or recording.ops[option] in _MAY_BE_LEAVES:
                    found.add(slot)
                    break
        return list(found)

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
            self.deliver([value] if not value.parents else None)
            return value
        self.is_used = True
        return self._grads.get(id(value)) or self._grads.setdefault(
            id(value), _Grad(value, self._load)
        )

    def _load(self, value: Value) -> tuple[Any, bool]:
        """Its gradient so far, and whether the real Value will have that already."""
        grad = 0.0 if id(value) in self._zeroed else self._recorder.read_grad(value)
        if grad is None:
            self._recorder.stop(_ODD_GRAD)
        if (sent := self._sent.pop(id(value), None)) is None:
            return grad, True
        return grad + Tracked(self._recorder, *sent[1:]), False

    def backward(self, output: Value, upstream: Any) -> None:
        """Send gradients to the leaves. Few computed nodes are ever asked for theirs."""
        recorder, upstream = self._recorder, data_of(upstream)
        order, slots, totals = recorder.backward_pass(output)
        outside = [node for node in order if id(node) in recorder.outside]
        if any(node.parents for node in outside):
            recorder.stop(_OLD_GRAPH)
        self.is_used |= bool(outside)
        leaves = [
            (node, self._before[id(node)][1] if id(node) in self._before else slot)
            for node, slot in zip(order, slots)
            if not node.parents and type(node) is not Carrier
        ]
        found = self._sweep(output, upstream, [slot for _, slot in leaves])
        scale = untracked(upstream)
        for (leaf, _), slot in zip(leaves, found):
            key, number = id(leaf), scale * totals.get(id(leaf), 0.0)
            if (grad := self._grads.get(key)) and grad.is_known:
                grad.grad += Tracked(recorder, slot, number)
                continue
            if earlier := self._sent.get(key):
                slot, number = recorder._add(ops.add, [earlier[1], slot]), earlier[2] + number
            self._sent[key] = leaf, slot, number
        self._sweeps.append((output, upstream, order, totals))
        if not outside:  # Code that is not heard may read these.
            self.deliver(order)

    def _sweep(self, output: Value, upstream: Any, slots: list[int]) -> list[int]:
        recorder = self._recorder
        found = recorder.recording.add_gradient(recorder.slot(output), slots)
        if type(upstream) is Tracked or upstream != 1.0:
            scale = recorder.slot(upstream)
            return [recorder._add(ops.mul, [scale, slot]) for slot in found]
        return found

    def deliver(self, nodes: Iterable[Value] | None) -> None:
        """Give these nodes of the trace's own their gradients; or else all its computed nodes."""
        recorder, nodes = self._recorder, nodes and list(nodes)
        for node in nodes or ():
            if sent := self._sent.pop(id(node), None):
                node.grad += Tracked(recorder, *sent[1:])
        wanted = None if nodes is None else {id(node) for node in nodes if node.parents}
        for output, upstream, order, totals in self._sweeps if wanted != set() else ():
            inner = [x for x in order[:-1] if x.parents and (wanted is None or id(x) in wanted)]
            found = self._sweep(output, upstream, list(map(recorder.slot, inner))) if inner else []
            for node, slot in zip(inner, found):
                number = untracked(upstream) * totals.get(id(node), 0.0)
                node.grad = Tracked(recorder, slot, number)  # type: ignore[assignment]
            if output.parents and (wanted is None or id(output) in wanted):
                output.grad = upstream + 0.0
            order[:] = [x for x in order[:-1] if wanted is not None and id(x) not in wanted]
            order.append(output)
        if nodes is None:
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
            (value, slot)
            for key, (value, slot, _) in self._sent.items()
            if key in recorder.outside and key not in self._added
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
            self._updated.append((len(self._recorder.recording.ops), keys))
            return
        self._zeroed |= keys
        for table in self._grads, self._sent, self._added:
            for key in keys.intersection(table):
                del table[key]

    def check(self, results: Sequence[int]) -> None:
        """Stop if a step or one of these slots has used a number that an update had replaced."""
        recorder, recording = self._recorder, self._recorder.recording
        stale = list(self._stale)
        for position, keys in self._updated:
            slots = [
                s for key, s in recorder.outside.items() if key in keys or key in recorder.given
            ]
            stale.append((position, slots + self.moved + self._choices_of_old_data()))
        for position, slots in stale:
            used = np.array([*recording.args[recording.ends[position] :], *results], int)
            if np.isin(used, slots).any():
                recorder.stop(_USED_AFTER_UPDATE)


def _store(position: int, name: str, run: Run, item: Any) -> None:
    setattr(run.values[position], name, item)


def _add(positions: list[int], run: Run, numbers: Any) -> None:
    add_to_grads([run.values[position] for position in positions], numbers)
