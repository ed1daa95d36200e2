"""A model's weights as named arrays, in PyTorch's layout."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Value
from autograd.arguments import float_array
from autograd.parameter import ValueVector
from nn.layers import Layer, Neuron
from nn.module import Module, children, is_leaf
from nn.network import Network

Array = NDArray[np.float64]
Table = tuple[tuple[int, ...], list[Value]]  # a shape, and the leaves in row order


class State:
    """Every leaf of a model, those that `parameters()` holds back included, in named tables.

    Attributes:
        tables: The shape and the leaves under each key.
        vector: The tables' leaves end to end, in the order of the sorted keys.
        positions: Where each leaf first comes in `vector`.
    """

    def __init__(self, model: Module) -> None:
        self.tables: dict[str, Table] = {}
        for key, table in _tables(model, (), frozenset()):
            self._add(key, table)
        found = {leaf for _, leaves in self.tables.values() for leaf in leaves}
        if hidden := [p for p in model.parameters() if p not in found]:
            self._add("parameters", ((len(hidden),), hidden))
        self._spans: dict[str, slice] = {}
        values: list[Value] = []
        for key in sorted(self.tables):
            start = len(values)
            values += self.tables[key][1]
            self._spans[key] = slice(start, len(values))
        self.vector = ValueVector(values)
        self.positions = dict(zip(reversed(values), reversed(range(len(values)))))

    def _add(self, key: str, table: Table) -> None:
        if key in self.tables:
            raise ValueError(f"two parts of the model would both be stored as {key!r}: rename one")
        self.tables[key] = table

    def read(self) -> dict[str, Array]:
        """A new array for each table."""
        numbers = self.vector.read()
        return {
            key: numbers[self._spans[key]].reshape(dims).copy()
            for key, (dims, _) in self.tables.items()
        }

    def check(self, arrays: Mapping[str, Any]) -> Array:
        """The numbers to write to `vector`. It raises unless `arrays` fits the model exactly."""
        if not isinstance(arrays, Mapping):
            raise TypeError(f"a state dict maps names to arrays, got {type(arrays).__name__}")
        missing = [key for key in self.tables if key not in arrays]
        extra = [key for key in arrays if key not in self.tables]
        if missing or extra:
            problems = [f"missing {_some(missing)}"] if missing else []
            problems += [f"the model has no {_some(extra)}"] if extra else []
            raise ValueError(f"the weights do not fit the model: {'; '.join(problems)}")
        numbers = np.empty(len(self.vector.values))
        for key, (dims, _) in self.tables.items():
            array = float_array(arrays[key], key)
            if array.shape != dims:
                raise ValueError(
                    f"the weights do not fit the model: {key} has shape {array.shape}, "
                    f"but the model's is {dims}"
                )
            numbers[self._spans[key]] = array.ravel()
        if len(self.positions) < len(numbers):
            self._check_shared(numbers)
        return numbers

    def _check_shared(self, numbers: Array) -> None:
        at_first_use = numbers[[self.positions[leaf] for leaf in self.vector.values]]
        for key, span in self._spans.items():
            if not np.array_equal(numbers[span], at_first_use[span], equal_nan=True):
                raise ValueError(
                    f"the weights do not fit the model: it shares parameters of {key}, "
                    "which are given different numbers in different places"
                )


def _some(keys: list[Any]) -> str:
    return ", ".join(map(str, keys[:4])) + (f" and {len(keys) - 4} more" if len(keys) > 4 else "")


def _tables(item: Any, path: tuple[Any, ...], above: frozenset[int]) -> Iterator[tuple[str, Table]]:
    """The tables under `item`. As in PyTorch, a shared part appears under each of its names."""
    if table := _as_table(item, above):
        yield ".".join(map(str, path)), table
    elif id(item) not in above:
        above |= {id(item)}
        for key, child in _parts(item):
            yield from _tables(child, (*path, key), above)


def _as_table(item: Any, above: frozenset[int]) -> Table | None:
    """`item` as one array, if it is a leaf or a rectangular nest of leaves."""
    if is_leaf(item):
        return (), [item]
    if isinstance(item, (Module, dict)) or id(item) in above:
        return None
    items = [child for _, child in children(item)]
    if items and all(map(is_leaf, items)):
        return (len(items),), items
    rows: list[Table] = []
    for child in items:
        row = _as_table(child, above | {id(item)})
        if row is None or (rows and row[0] != rows[0][0]):
            return None
        rows.append(row)
    if not rows:
        return None
    return (len(rows), *rows[0][0]), [leaf for _, leaves in rows for leaf in leaves]


def _parts(item: Any) -> Iterable[tuple[Any, Any]]:
    """`children`, except that this library's own modules regroup their parameters."""
    if isinstance(item, Neuron):
        return _regrouped(item, ("w", "b"), _linear([item]))
    if isinstance(item, Layer) and all(map(_is_plain_neuron, item.neurons)):
        return _regrouped(item, ("neurons",), _linear(item.neurons))
    if isinstance(item, Network):
        return _regrouped(item, ("weights", "biases"), _network_parts(item))
    return children(item)


def _regrouped(module: Module, old: tuple[str, ...], new: dict[str, Any]) -> list[tuple[str, Any]]:
    return [*new.items(), *((key, child) for key, child in children(module) if key not in old)]


def _linear(neurons: list[Neuron]) -> dict[str, Any]:
    return {"weight": [neuron.w for neuron in neurons], "bias": [neuron.b for neuron in neurons]}


def _is_plain_neuron(neuron: Any) -> bool:
    """Whether a Neuron's weights and bias are all that it holds."""
    return isinstance(neuron, Neuron) and not any(
        any(_tables(child, (), frozenset({id(neuron)})))
        for key, child in children(neuron)
        if key not in ("w", "b")
    )


def _network_parts(net: Network) -> dict[str, Any]:
    if not net.layer_names:  # a key per edge, so that other wiring cannot pass for this one
        return {"w": {f"{i}->{j}": w for (i, j), w in net.weights.items()}, "b": net.biases}
    layers = [
        {
            "weight": [[net.weights[i, j] for i in sources] for j in targets],
            "bias": [net.biases[j] for j in targets],
        }
        for sources, targets in zip(net.layer_names, net.layer_names[1:])
    ]
    return {"layers": layers}
