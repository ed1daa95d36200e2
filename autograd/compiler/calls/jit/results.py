"""The result of a jitted function, which must have the very types that the plain one's would."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.errors import Refusal
from autograd.compiler.trace.arrays import TracedArray
from autograd.compiler.trace.hooks import as_typed
from autograd.compiler.trace.lookups import PickedRow
from autograd.compiler.trace.recording import CHOICES, LEAF, has_gradient
from autograd.compiler.trace.tracked import Tracked
from autograd.engine import Value
from autograd.maths.nests import CONSTANTS, SCALAR, Builder, Layout, Reader

_NEW_OBJECT = Refusal(
    "a function that returns an object of its own making",
    "return Values and numbers, in lists, tuples, dicts or dataclasses",
)
_VIEW = Refusal(
    "a function that returns a view of another array", "return a copy of it", is_certain=False
)
_AGAIN = "the container at this place"


class ResultReader(Reader):
    """Takes apart what a trace returned.

    Args:
        recorder: The trace's.
        given: The copies of the containers in the arguments.
        shared: The ids of the choices that must be given as the very Value that was chosen.

    Attributes:
        returns_argument: Whether one of those is in the result.
    """

    __slots__ = ("_given", "_memory", "_old", "_places", "_recorder", "_shared", "returns_argument")
    _array_kinds = "?bBhHiIlLqQefd"

    def __init__(self, recorder: Any, given: Sequence[Any], shared: set[int]) -> None:
        super().__init__()
        self._shared = shared
        self._recorder, self._given, self.returns_argument = recorder, len(given), False
        self.containers += given
        self._old: set[int] | None = None
        self._places = {id(container): place for place, container in enumerate(given)}
        self._memory = {id(_owner(x)) for x in given if isinstance(x, np.ndarray)}

    def read(self, item: Any) -> Layout:
        recorder = self._recorder
        if type(item) is tuple and not item:  # there is only one, so it tells nothing
            return super().read(item)
        if id(item) in self._places:
            self.returns_argument |= self._places[id(item)] < self._given
            return Layout(object, keys=(_AGAIN, self._places[id(item)]))
        is_choice = isinstance(item, Value) and id(item) in recorder.merges
        if is_choice and (id(item) in self._shared or self._may_be_leaf(item)):
            item = recorder.original(item)
        if id(item) in recorder.merges and isinstance(item, (list, np.ndarray)):
            return self.read(recorder.merges[id(item)][1]())  # the very row that an input chose
        typed = item if type(item) is TracedArray else as_typed(item)
        if issubclass(type(typed), Value):
            recorder.mixtures.require_value(recorder, typed)
        if type(typed) is Tracked or type(typed) in self._scalar_types or isinstance(typed, Value):
            self.scalars.append(typed)
            return SCALAR
        if id(item) in recorder.monitor.outside:
            return Layout(object, keys=(item,))  # the very list that the surroundings hold
        if isinstance(item, np.ndarray) and item.size:
            if recorder.monitor.is_outside(item) or id(_owner(item)) in self._memory:
                recorder.stop(_VIEW)
            self._memory.add(id(_owner(item)))
        layout = self._read_container(typed)
        if layout.kind is not object:
            self._places[id(item)] = len(self.containers) - 1
            self.others.append(item)  # it must live, or its id could come to mean another
        return layout

    def _read_container(self, item: Any) -> Layout:
        if type(item) is TracedArray:
            return self._read_array(item)
        if type(item) in (list, tuple, PickedRow):  # each of its items needs a look of its own
            return self._read_parts(item, tuple if type(item) is tuple else list, item)
        return super().read(item)

    def _options(self, choice: Value) -> set[int]:
        """The slots of all that it may stand for."""
        recording, slots, found = self._recorder.recording, [self._recorder.slot(choice)], set()
        while slots:
            if (slot := slots.pop()) not in found:
                found.add(slot)
                args = recording.args[recording.ends[slot] : recording.ends[slot + 1]]
                if recording.ops[slot] in CHOICES:
                    slots += args[1:]  # They come after the condition or the index.
                elif slot in self._recorder.mixtures.cut and recording.ops[args[0]] in CHOICES:
                    slots += args
        return found

    def _may_be_leaf(self, choice: Value) -> bool:
        """Whether it may stand for a Value that the caller has, or for a new one to train."""
        recorder = self._recorder
        kinds, mixtures = recorder.recording.ops, recorder.mixtures
        if self._old is None:
            self._old = {*recorder.outside.values(), *recorder.weights.moved}
        return any(
            slot in self._old
            or (kinds[slot] is LEAF and slot not in mixtures.carriers and slot not in mixtures.cut)
            for slot in self._options(choice)
        )

    def shared_choices(self, outputs: Sequence[Value]) -> set[int]:
        """The ids of the choices in the result whose Value may have a use apart from them.

        Such a use is another result, or the output of a `backward()`. The one node for the choice
        would be a different object from the Value, and would lack some of its gradient.
        """
        recorder, recording = self._recorder, self._recorder.recording
        values = [x for x in self.scalars if isinstance(x, Value)]
        choices = {recorder.slot(x): x for x in values if id(x) in recorder.merges}
        slots, used = recorder.slots([*values, *outputs]) if choices else [], set()
        while slots:
            if (slot := slots.pop()) not in used and slot not in choices:
                used.add(slot)
                if has_gradient(recording.ops[slot]):
                    slots += recording.args[recording.ends[slot] : recording.ends[slot + 1]]
        used -= recording.constants.keys()
        return {id(x) for x in choices.values() if not used.isdisjoint(self._options(x))}

    def _read_other(self, item: Any) -> Layout:
        if isinstance(item, complex):
            self._recorder.stop(Refusal("a complex result", "keep it real", is_certain=False))
        if type(item) not in CONSTANTS:
            self._recorder.stop(_NEW_OBJECT)
        return Layout(object, keys=(item,))


def _owner(array: Any) -> Any:
    """The array that owns this one's memory."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class ResultBuilder(Builder):
    """Builds a result from its scalars, its arrays and the containers of the call's arguments."""

    def __init__(self, scalars: Iterable[Any], arrays: Iterable[Any], given: Sequence[Any]) -> None:
        self.scalars, self._arrays, self.containers = iter(scalars), iter(arrays), list(given)

    def array(self, layout: Any) -> Any:
        return next(self._arrays)

    def other(self, layout: Layout) -> Any:
        return self.containers[layout.keys[1]] if layout.keys[0] is _AGAIN else layout.keys[0]
