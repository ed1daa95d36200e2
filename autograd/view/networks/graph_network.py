"""The network inside a graph: its neurons as units, with all the samples of a batch folded."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from autograd.core.operation import data_of
from autograd.engine import Value
from autograd.view.graphs.snapshot import label_of, path_of
from autograd.view.networks.network import Connection, Network, Unit
from autograd.view.networks.weighted_sums import Firing
from autograd.view.text import count, printable

_STEMS = {"input": "x", "neuron": "n", "computed": "v"}
_MOST_USES = 16
_SEVERAL = -1  # in place of an id: the Value depends on more than one neuron


class GraphNetwork:
    """Builds the Network for one sample of a graph.

    A Value that is no neuron is one of three things. If it depends on no neuron, it is an input.
    If it depends on one, it is part of that neuron's activation. If it mixes several (a softmax,
    a loss) and a neuron or the user reads it, it is a junction, which gets a unit of its own. So
    is one with many uses, such as a wide softmax's sum: n outputs then need 3n lines, not n².
    """

    def __init__(
        self,
        order: Sequence[Value],
        outputs: Sequence[Value],
        firings: Sequence[Firing],
        with_grads: bool,
        batched: bool = True,
    ) -> None:
        self.order, self.outputs = order, set(map(id, outputs))
        self.with_grads, self.batched = with_grads, batched
        self.units: dict[Hashable, Unit] = {}
        self.numbered: Counter[Hashable] = Counter()
        self.firing_of = {id(firing.output): firing for firing in firings}
        self.origin: dict[int, int] = {}  # the id of the neuron's output that a Value depends on
        self.column: dict[int, int] = {}
        self.junctions: set[int] = set()
        uses = Counter(id(parent) for value in order for parent in value.parents)
        much_used = {key for key, n in uses.items() if n > _MOST_USES}
        self._place_values(much_used | {id(x) for firing in firings for x in firing.inputs})

    def _place_values(self, notable: set[int]) -> None:
        for value in self.order:
            key = id(value)
            firing = self.firing_of.get(key)
            parents = [*map(id, firing.inputs if firing else value.parents)]
            column = max((self.column.get(parent, 0) for parent in parents), default=0)
            origins = {self.origin[parent] for parent in parents if parent in self.origin}
            if firing:
                self.origin[key], self.column[key] = key, column + 1
            elif origins:
                origin = origins.pop() if len(origins) == 1 else _SEVERAL
                if key in self.outputs or (origin == _SEVERAL and key in notable):
                    self.junctions.add(key)
                    origin, column = key, column + 1
                self.origin[key], self.column[key] = origin, column

    def network(self, sample: int) -> Network:
        """The units of one sample, if the graph is a batch; else of every firing."""
        shown, samples = self._one_sample(sample)
        for value in self.order:
            if id(value) in shown:
                self._add_neuron(self.firing_of[id(value)])
            elif id(value) in self.junctions:
                self._add_junction(value)
        notes = []
        if samples > 1:
            whole = "; the weights' gradients are those of the whole batch" * self.with_grads
            notes.append(
                f"{samples:,} samples share these weights. Neurons show sample={sample}{whole}."
            )
        if hidden := self._hidden_leaves():
            names = [name for leaf in hidden if (name := label_of(leaf) or path_of(leaf))][:3]
            such_as = f" ({', '.join(names)}{', …' * (len(hidden) > len(names))})" if names else ""
            notes.append(
                f"Left out: {count(len(hidden), 'Value')}{such_as} used outside the weighted sums. "
                'detail="op" shows everything.'
            )
        return Network(self.units.values(), notes)

    def _hidden_leaves(self) -> list[Value]:
        """Leaves that act after a neuron but have no line or circle, such as a learnt gain."""
        firings = self.firing_of.values()
        drawn = {id(x) for f in firings for x in (*f.weights, *f.inputs, f.bias)}
        parents = (p for value in self.order if id(value) in self.origin for p in value.parents)
        leaves = (p for p in parents if isinstance(p, Value) and p.operation is None)
        return list(dict.fromkeys(leaf for leaf in leaves if id(leaf) not in drawn))

    def _one_sample(self, sample: int) -> tuple[set[int], int]:
        uses: defaultdict[Hashable, list[int]] = defaultdict(list)
        for key, firing in self.firing_of.items():
            neuron = self.column[key], _identity(firing.bias), *map(id, firing.weights)
            uses[neuron].append(key)
        samples = self._batch_size(list(uses.values())) if self.batched else 1
        if sample >= samples:
            raise ValueError(
                f"sample must be from 0 to {samples - 1}, since the graph has "
                f"{count(samples, 'sample')}; got {sample}"
            )
        if samples == 1:
            return set(self.firing_of), 1
        return {keys[sample] for keys in uses.values()}, samples

    def _batch_size(self, uses: Sequence[Sequence[int]]) -> int:
        """How many separate copies of one network the firings form; 1 for a convolution."""
        sample_of = {key: i for keys in uses for i, key in enumerate(keys)}
        for key, firing in self.firing_of.items():
            origins = self.origin.keys() & map(id, firing.inputs)
            if any(
                sample_of.get(self.origin[x], sample_of[key]) != sample_of[key] for x in origins
            ):
                return 1
        return len(uses[0]) if len(set(map(len, uses))) == 1 else 1

    def _grad(self, value: Value | float | None) -> float | None:
        return float(value.grad) if self.with_grads and isinstance(value, Value) else None

    def _add(self, key: Hashable, value: Value | float, kind: str, column: int) -> Unit:
        series = column if kind == "neuron" else kind  # neurons are counted within their layer
        name = label_of(value) or f"{_STEMS[kind]}{self.numbered[series]}"
        self.numbered[series] += 1
        self.units[key] = Unit(name, kind, column, data_of(value), self._grad(value))
        self.units[key].value = value if isinstance(value, Value) else None
        return self.units[key]

    def _add_neuron(self, firing: Firing) -> None:
        key, output = id(firing.output), firing.output
        column = self.column[key]
        incoming = [
            Connection(source, weight.data, self._grad(weight), label_of(weight), position)
            for position, (weight, x) in enumerate(zip(firing.weights, firing.inputs))
            if (source := self._source(x, (column, position)))
        ]
        unit = self._add(key, output, "neuron", column)
        unit.incoming, unit.delta, unit.firing = incoming, self._grad(firing.total), firing
        unit.operation = "linear" if output is firing.total else _symbol(output)
        if place := re.fullmatch(r"(.*)\.neurons\[(\d+)\]\..*", path_of(firing.weights[0])):
            unit.layer, unit.name = place[1], label_of(output) or f"n{place[2]}"
        if firing.bias is not None:
            unit.bias, unit.bias_grad = data_of(firing.bias), self._grad(firing.bias)
            unit.bias_label = label_of(firing.bias)

    def _source(self, x: Value | float, slot: tuple[int, int]) -> Unit | None:
        """The unit that a neuron reads as `x`; None if it belongs to another sample."""
        if id(x) not in self.origin:
            # A layer's neurons share their constant inputs, which have no identity but their place.
            key = id(x) if isinstance(x, Value) else (*slot, repr(x))
            return self.units.get(key) or self._add(key, x, "input", slot[0] - 1)
        unit = self.units.get(self.origin[id(x)])
        if unit and unit.firing and isinstance(x, Value) and id(x) != self.origin[id(x)]:
            unit.output, unit.operation, unit.value = x.data, "custom", x
        return unit

    def _add_junction(self, junction: Value) -> None:
        sources: dict[Unit, None] = {}
        seen, stack, op_count = set(), list(reversed(junction.parents)), 1
        while stack:
            key = id(value := stack.pop())
            if key in seen or key not in self.origin:
                continue
            seen.add(key)
            if key in self.units:
                sources[self.units[key]] = None
            elif self.origin[key] != key:
                op_count += 1
                stack += reversed(value.parents)
        if not sources:
            return
        key = id(junction)
        unit = self._add(key, junction, "computed", self.column[key])
        if not label_of(junction) and self.outputs == {key}:
            unit.name = "out"
        unit.operation = _symbol(junction) if op_count == 1 else count(op_count, "op")
        unit.incoming = [Connection(source) for source in sources]


def _identity(bias: Value | float | None) -> Hashable:
    return id(bias) if isinstance(bias, Value) else repr(bias)


def _symbol(value: Value) -> str:
    return printable(value.operation.symbol) if value.operation else ""
