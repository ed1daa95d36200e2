"""Parameters: leaves whose numbers lie side by side in memory, where native code can reach them."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.core.hooks import listener, listeners
from autograd.core.ieee import Number, as_float
from autograd.engine import Value

_PAGE_SIZE = 4096
_READERS = {"data": attrgetter("_data"), "grad": attrgetter("grad")}


class _Pages:
    """Hands out places in pages of floats. A page is freed with the last Parameter in it.

    The float after a page's last place is the serial number of its first.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.used = _PAGE_SIZE
        self.data = self.grads = array("d", [0.0])

    def place(self, parameter: Any) -> None:
        with self.lock:
            if self.used == _PAGE_SIZE:
                self.grads = array("d", bytes(8 * _PAGE_SIZE))
                self.data, self.used = self.grads + array("d", [next_serial()]), 0
            parameter._page, parameter._grad_page = self.data, self.grads
            parameter._index = self.used
            self.used += 1


_pages = _Pages()


class Parameter(Value):
    """A leaf for an optimiser to train. Compiled code reads and updates it in place.

    Attributes:
        name: Its path in the Module that holds it, such as `layers[0].neurons[1].w[2]`.
    """

    # With slots of its own, `adopt` could not turn a Value into a Parameter.
    __slots__ = ()
    __hash__ = object.__hash__
    name: str = ""
    _is_parameter = True
    _page: array[float]
    _grad_page: array[float]
    _index: int

    def __init__(self, data: Number, label: str = "") -> None:
        refuse_to_record_new_parameter()
        _pages.place(self)
        super().__init__(data, label=label)

    @property
    def _data(self) -> float:
        return self._page[self._index]

    @_data.setter
    def _data(self, data: float) -> None:
        self._page[self._index] = data

    @property
    def data(self) -> float:
        """The number."""
        return listener().read(self) if listeners else self._page[self._index]

    @data.setter
    def data(self, data: Number) -> None:
        if listeners:
            listener().write(self, data)
        self._page[self._index] = data if type(data) is float else as_float(data)

    @property
    def grad(self) -> float:
        """The sum of its gradients from every `backward()` since it was last zeroed."""
        return self._grad_page[self._index]

    @grad.setter
    def grad(self, grad: Number) -> None:
        self._grad_page[self._index] = grad

    def _blank(self) -> Any:
        duplicate = super()._blank()
        _pages.place(duplicate)
        return duplicate

    def _attributes(self) -> dict[str, Any]:
        place = ("_page", "_grad_page", "_index")
        return {name: item for name, item in vars(self).items() if name not in place}


def serial(parameter: Parameter) -> float:
    """A number that is larger for a Parameter that was made later."""
    return parameter._page[-1] + parameter._index


def next_serial() -> float:
    """That of the next Parameter to be made."""
    return _pages.data[-1] + _pages.used


def adopt(leaves: Iterable[Any]) -> None:
    """Turn plain leaves into Parameters, in place, so that compiled training need not copy them."""
    for leaf in leaves:
        if type(leaf) is Value and leaf.operation is None:
            data, grad = leaf._data, leaf.grad
            _pages.place(leaf)
            leaf.__class__ = Parameter
            leaf._data, leaf.grad = data, grad


class ValueVector:
    """Reads and writes a list of Values as one array, a whole run of Parameters at a time.

    Attributes:
        runs: `(position, first, count)` for each stretch of Parameters that are side by side.
        loose: `(position, value)` for each Value that is no Parameter.
    """

    def __init__(self, values: Sequence[Value]) -> None:
        self.values = list(values)
        self.runs: list[list[Any]] = []
        self.loose: list[tuple[int, Value]] = []
        page, following = None, 0
        for position, value in enumerate(self.values):
            if not isinstance(value, Parameter):
                self.loose.append((position, value))
                page = None
                continue
            if value._page is page and value._index == following:
                self.runs[-1][2] += 1
            else:
                self.runs.append([position, value, 1])
            page, following = value._page, value._index + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueVector, (self.values,)  # Copies of the Parameters lie in other pages.

    def addresses(self, field: str = "data") -> list[tuple[int, int, int]]:
        """Each run as `(position, address of its data or grad, count)`."""
        return [(place.start, run.ctypes.data, len(run)) for place, run in self._views[field]]

    def data_list(self) -> list[float]:
        """The data, as floats."""
        if len(self.runs) == 1 and not self.loose:
            _, first, count = self.runs[0]
            return first._page[first._index : first._index + count].tolist()
        return self.read().tolist()

    @cached_property
    def _views(self) -> dict[str, list[tuple[slice, NDArray[np.float64]]]]:
        """For each field, where each run belongs in the array, and the run itself."""
        return {
            field: [
                (slice(at, at + n), np.frombuffer(getattr(first, page), float, n, 8 * first._index))
                for at, first, n in self.runs
            ]
            for field, page in (("data", "_page"), ("grad", "_grad_page"))
        }

    def read(self, field: str = "data") -> NDArray[np.float64]:
        """A new array of each Value's `data` or `grad`."""
        refuse_to_record_update()
        count = len(self.values)
        if self.loose and 4 * len(self.loose) > count:
            return np.fromiter(map(_READERS[field], self.values), float, count)
        numbers = np.empty(count)
        for place, run in self._views[field]:
            numbers[place] = run
        for position, value in self.loose:
            numbers[position] = getattr(value, field)
        return numbers

    def write(self, numbers: NDArray[np.float64], field: str = "data") -> None:
        """Set each Value's `data` or `grad`."""
        refuse_to_record_update()
        for place, run in self._views[field]:
            run[:] = numbers[place]
        for position, value in self.loose:
            setattr(value, field, float(numbers[position]))

    def add_to_grads(self, grads: NDArray[np.float64]) -> None:
        """Add to each Value's `grad`. A 0 is not sent, as along an edge that is cut."""
        if self.runs:
            with np.errstate(all="ignore"):
                for place, run in self._views["grad"]:
                    run += grads[place]
        if self.loose:
            numbers = grads.tolist()
            for position, value in self.loose:
                if numbers[position]:
                    value.grad += numbers[position]

    @contextmanager
    def holding_grads(self, grads: NDArray[np.float64]) -> Iterator[None]:
        """A block in which the Values have these gradients in place of their own."""
        own = self.read("grad")
        try:
            self.write(grads, "grad")
            yield
        finally:
            self.write(own, "grad")


def grad_holders(parameters: Callable[[], Iterable[Value]]) -> Iterable[Any]:
    """What `parameters()` gives. A trace gets the objects that stand for their `.grad`."""
    current = listener()
    found = current.callee(parameters)()
    return map(current.grad_holder, found) if current.is_recording else found


def refuse_to_record_new_parameter() -> None:
    """Stop a trace, because compiled code could not make a new Parameter on each call."""
    if listeners:
        listener().refuse("a function that makes a Parameter", "make it once, outside")


def refuse_to_record_update() -> None:
    """Stop a trace, because the recorder cannot hear a read or a write of many weights at once."""
    if listeners:
        listener().refuse(
            "an update of many weights at once, or state_dict()",
            "move it out of the function, to its caller",
        )
