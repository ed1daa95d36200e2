"""A model's weights as named arrays, in PyTorch's layout."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Parameter, Value
from autograd.maths.arguments import float_array
from autograd.parameter import ValueVector
from nn.core import search
from nn.core.search import Composite, Pairs, Seen, children, is_leaf

Array = NDArray[np.float64]
Table = tuple[tuple[int, ...], list[Value]]  # a shape, and the leaves in row order


@dataclass
class _Activations:
    names: list[str]


def linear(weight: list[list[Value]], bias: list[Value], names: list[str]) -> dict[str, object]:
    """The parts of a layer, as `torch.nn.Linear` has them, and its neurons' activations."""
    return {"weight": weight, "bias": bias, "": _Activations(names)}


class State:
    """Every leaf of a model, those that `parameters()` holds back included, in named tables.

    With `shallow` it has only what a checkpoint of format 1 has: the leaves in modules and plain
    containers, and those that an override of `parameters()` adds.

    Attributes:
        tables: The shape and the leaves under each key.
        activations: Under the key of a layer's weight, each neuron's activation; "" has no name.
        vector: The tables' leaves end to end, in the order of the sorted keys.
        positions: Where each leaf first comes in `vector`.
    """

    def __init__(self, model: Composite, shallow: bool = False) -> None:
        self.tables: dict[str, Table] = {}
        self.activations: dict[str, list[str]] = {}
        self._found: set[Value] = set()
        for key, part in _tables(model, (), frozenset()):
            self._add(key, part)
        trained = list(model.parameters())
        # `parameters()` has just worked, so a failure means that it needs a leaf that lies deeper.
        with suppress(Exception):
            self._add_rest("parameters", search.shallow_parameters(model))
        if not shallow:
            self._add_deeper(model, trained)
        self._spans: dict[str, slice] = {}
        values: list[Value] = []
        for key in sorted(self.tables):
            start = len(values)
            values += self.tables[key][1]
            self._spans[key] = slice(start, len(values))
        self.vector = ValueVector(values)
        self.positions = dict(zip(reversed(values), reversed(range(len(values)))))

    def _add(self, key: str, part: Table | _Activations) -> None:
        if isinstance(part, _Activations):
            if f"{key}weight" in self.tables or f"{key}bias" in self.tables:
                self.activations[f"{key}weight"] = part.names
            return
        if key in self.tables:
            raise ValueError(f"two parts of the model would both be stored as {key!r}: rename one")
        self.tables[key] = part
        self._found.update(part[1])

    def _add_rest(self, key: str, leaves: list[Value]) -> None:
        if rest := [leaf for leaf in leaves if leaf not in self._found]:
            self._add(key, ((len(rest),), rest))

    def _add_deeper(self, model: Composite, trained: list[Value]) -> None:
        """The leaves that have no key yet, each under the first path that leads to it."""
        keyed, unordered = search.find_keyed(model)
        if unordered:
            raise ValueError(
                f"{len(unordered)} of the model's weights are only in a set, which has no order to "
                "store them in: keep them in a list or a dict"
            )
        if not self._found.issuperset(keyed):
            for path, part in search.walk(model, (), _as_part, _all_parts):
                is_new = isinstance(part, _Activations) or not self._found.issuperset(part[1])
                if path and is_new:
                    self._add(search.dotted(path), part)
        self._add_rest("other_parameters", keyed + trained)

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
            problems = [f"missing {some(missing)}"] if missing else []
            problems += [f"the model has no {some(extra)}"] if extra else []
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


def described(parameter: Parameter) -> str:
    """A name for a message."""
    return parameter.label or parameter.name or f"Parameter({parameter.data:g})"


def some(keys: list[Any]) -> str:
    """The first few, for a message."""
    return ", ".join(map(str, keys[:4])) + (f" and {len(keys) - 4} more" if len(keys) > 4 else "")


def _tables(
    item: object, path: tuple[object, ...], above: frozenset[int]
) -> Iterator[tuple[str, Table | _Activations]]:
    """What `children` leads to. As in PyTorch, a shared part appears under each of its names."""
    if part := _as_part(item, above):
        yield ".".join(map(str, path)), part
    elif id(item) not in above:
        above |= {id(item)}
        old, new = item._state_dict_parts() if isinstance(item, Composite) else ((), {})
        for key, child in [*new.items(), *(pair for pair in children(item) if pair[0] not in old)]:
            yield from _tables(child, (*path, key), above)


def _all_parts(item: object, seen: Seen) -> Pairs:
    new = item._state_dict_parts()[1] if isinstance(item, Composite) else {}
    return [*new.items(), *search.all_children(item, seen)]


def _as_part(item: object, above: frozenset[int] = frozenset()) -> Table | _Activations | None:
    return item if isinstance(item, _Activations) else _as_table(item, above)


def _as_table(item: Any, above: frozenset[int]) -> Table | None:
    """`item` as one array, if it is a leaf or a rectangular nest of leaves."""
    if is_leaf(item):
        return (), [item]
    if isinstance(item, (Composite, dict)) or id(item) in above:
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
