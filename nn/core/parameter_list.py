"""An optimiser's list of parameters, which may be edited between steps, and its state for each."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from contextlib import suppress
from operator import is_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from autograd import Value
from autograd.core.edits import AnnouncingList, latest_edit
from autograd.parameter import ValueVector, adopt, next_serial

# Each living optimiser's parameters, and the serial of the first Parameter made after it took them.
vectors_in_training: WeakKeyDictionary[ValueVector, float] = WeakKeyDictionary()


class ParameterList:
    """The part of Optimizer that keeps `vector` and `state` in step with `parameters`."""

    state_names: tuple[str, ...] = ()
    steps: int
    _vector = ValueVector([])
    _followed: object = None
    _edit: object = None
    _when_copied: tuple[int, Any] | None = None  # steps and gradients, until a new one arrives

    def __init__(self, parameters: Iterable[Value]) -> None:
        if hasattr(parameters, "parameters"):
            raise TypeError("an optimiser takes model.parameters(), not the model")
        self.parameters = list(parameters)
        self.state: dict[str, Any] = {}
        self._follow_parameters()

    @property
    def vector(self) -> ValueVector:
        """The parameters, to be read and written as one array."""
        if self._edit is not latest_edit[0] or self._followed is not self.parameters:
            self._follow_parameters()
        return self._vector

    @vector.setter
    def vector(self, vector: ValueVector) -> None:  # Stored pickles have it by this name.
        self._vector = vector

    def _follow_parameters(self) -> None:
        """The list may have been edited. A parameter that stays in it keeps its state."""
        old, new = self._vector.values, list({id(p): p for p in self.parameters}.values())
        if not new:
            raise ValueError("the optimiser was given no parameters")
        if len(old) != len(new) or not all(map(is_, old, new)):
            for i, p in enumerate(new):
                if not isinstance(p, Value) or p.operation is not None:
                    raise TypeError(
                        f"an optimiser trains leaf Values, but parameter {i} is {p!r:.60}"
                    )
            adopt(new)
            places = dict(zip(map(id, old), range(len(old))))
            taken = [places.get(id(p), -1) for p in new] if old else np.full(len(new), -1)
            for name in dict.fromkeys((*self.state_names, *self.state)):
                self.state[name] = np.append(self.state.get(name, ()), 0.0)[taken]
            self._vector = ValueVector(new)
        if self._followed is not self.parameters or len(self.parameters) != len(new):
            self.parameters = self._followed = AnnouncingList(new)
        self._edit = latest_edit[0]
        vectors_in_training.setdefault(self._vector, next_serial())

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        for name, item in (attributes | slots).items():
            object.__setattr__(self, name, item)
        with suppress(AttributeError):  # In a cycle, a part may not be restored yet.
            self._when_copied = self.steps, self._vector.read("grad")

    def _warn_if_copied_alone(self) -> None:
        """A copy made without its model has Parameters of its own, which no gradient reaches."""
        if self._when_copied is None:
            return
        (steps, copied), grads = self._when_copied, self.vector.read("grad")
        is_stale = np.array_equal(grads, copied)
        if grads.any() and is_stale and self.steps == steps:
            return  # It may have been copied between backward() and step().
        self._when_copied = None
        if is_stale or not grads.any():
            warnings.warn(
                "no gradient has reached this optimiser since it was copied or unpickled: copy it "
                "with its model in one call, as in deepcopy((model, optimizer)), or use nn.save",
                stacklevel=4,
            )
