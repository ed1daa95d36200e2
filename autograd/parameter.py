"""Parameters: leaves whose numbers lie side by side in memory, where native code can reach them."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.engine import Value
from autograd.ieee import Number, real

_PAGE_SIZE = 4096


class _Pages:
    """Hands out places in pages of floats. A page is freed with the last Parameter in it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.used = _PAGE_SIZE
        self.data = self.grads = array("d")

    def place(self, parameter: Any) -> None:
        with self.lock:
            if self.used == _PAGE_SIZE:
                self.data, self.grads = (array("d", bytes(8 * _PAGE_SIZE)) for _ in range(2))
                self.used = 0
            # A leaf has no parents, so their slots are free.
            parameter._a, parameter._da, parameter._b = self.data, self.grads, self.used
            self.used += 1


_pages = _Pages()

# Compiled training leaves its mark here, and any other write to a Parameter's data erases it.
# While the mark stands, its own copy of the weights is still right.
last_writer: list[object] = [None]


class Parameter(Value):
    """A leaf for an optimiser to train. Compiled code reads and updates it in place.

    Attributes:
        name: Its path in the Module that holds it, such as `layers[0].neurons[1].w[2]`.
    """

    __slots__ = ()
    name: str = ""

    def __init__(self, data: Number, label: str = "") -> None:
        _pages.place(self)
        super().__init__(data, label=label)

    @property
    def data(self) -> float:
        """The number."""
        return self._a[self._b]

    @data.setter
    def data(self, data: Number) -> None:
        self._a[self._b] = data if type(data) is float else real(data)
        last_writer[0] = None

    @property
    def grad(self) -> float:
        """The sum of its gradients from every `backward()` since it was last zeroed."""
        return self._da[self._b]

    @grad.setter
    def grad(self, grad: Number) -> None:
        self._da[self._b] = grad

    def __repr__(self) -> str:
        return super().__repr__().replace("grad=0.0)", "grad=0)")  # as for any new leaf

    def _blank(self) -> Any:
        twin = super()._blank()
        _pages.place(twin)
        return twin


def adopt(leaves: Iterable[Value]) -> None:
    """Turn plain leaves into Parameters, in place, so that compiled training need not copy them."""
    for leaf in leaves:
        if type(leaf) is Value and leaf.operation is None:
            data, grad = real(leaf.data), leaf.grad
            _pages.place(leaf)
            leaf._a[leaf._b], leaf._da[leaf._b] = data, grad
            leaf.__class__ = Parameter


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
            if value._a is page and value._b == following:
                self.runs[-1][2] += 1
            else:
                self.runs.append([position, value, 1])
            page, following = value._a, value._b + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueVector, (self.values,)  # copies of the Parameters lie elsewhere

    def addresses(self) -> list[tuple[int, int, int]]:
        """Each run as `(position, address of its data, count)`."""
        return [(at, first._a.buffer_info()[0] + 8 * first._b, n) for at, first, n in self.runs]

    def data_list(self) -> list[float]:
        """The data, as floats."""
        if len(self.runs) == 1 and not self.loose:
            _, first, count = self.runs[0]
            return first._a[first._b : first._b + count].tolist()
        return self.read().tolist()

    def read(self, field: str = "data") -> NDArray[np.float64]:
        """A new array of each Value's `data` or `grad`."""
        numbers = np.empty(len(self.values))
        for position, first, count in self.runs:
            numbers[position : position + count] = _view(first, count, field)
        for position, value in self.loose:
            numbers[position] = getattr(value, field)
        return numbers

    def write(self, numbers: NDArray[np.float64], field: str = "data") -> None:
        """Set each Value's `data` or `grad`."""
        try:
            for position, first, count in self.runs:
                _view(first, count, field)[:] = numbers[position : position + count]
        finally:
            last_writer[0] = None
        for position, value in self.loose:
            setattr(value, field, float(numbers[position]))


def _view(first: Parameter, count: int, field: str) -> NDArray[np.float64]:
    return np.frombuffer(
        first._a if field == "data" else first._da, np.float64, count, 8 * first._b
    )
