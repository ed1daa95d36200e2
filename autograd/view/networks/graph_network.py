"""The network inside a graph: its neurons as units, with all the samples of a batch folded."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence

from autograd.core import ops
from autograd.core.operation import data_of
from autograd.engine import Value
from autograd.view.graphs.snapshot import fresh_names, label_of, path_of, shorten
from autograd.view.networks.network import Connection, Network, Unit
from autograd.view.networks.weighted_sums import Firing, find_firings, looks_like_network
from autograd.view.text import count, printable

_STEMS = {"input": "x", "neuron": "n", "computed": "v"}
_MOST_USES = 16
_MOST_LEAVES = 12
_SEVERAL = -1  # in place of an id: the Value depends on more than one neuron


def find_network(
    order: Sequence[Value],
    outputs: Sequence[Value],
    with_grads: bool = False,
    sample: int | None = 0,
    weights: Collection[Value] | None = None,
    strict: bool = False,
) -> Network | None:
    """The network in a graph, or None if it has no neurons.

    Args:
        sample: Which sample of a batch the units show. With None, every use of a neuron is a unit.
        weights: The model's parameters, if they are known.
        strict: Whether to turn down a formula that only happens to hold weighted sums.
    """
    firings = find_firings(order, outputs, weights)
    if not firings or (strict and not looks_like_network(firings, order)):
        return None
    return _Finder(order, outputs, firings, with_grads).network(sample)


class _Finder:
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
    ) -> None:
        self.order, self.outputs, self.with_grads = order, outputs, with_grads
        self.units: dict[Hashable, Unit] = {}
        self.firing_of = {id(firing.output): firing for firing in firings}
        self.origin: dict[int, int] = {}  # the id of the neuron's output that a Value depends on
        self.column: dict[int, int] = {}
        self.paths: dict[int, float] = {}  # how many paths lead to a Value from the last neurons
        self.junctions: set[int] = set()
        uses = Counter(id(parent) for value in order for parent in value.parents)
        much_used = {key for key, n in uses.items() if n > _MOST_USES}
        self._place_values(much_used | {id(x) for firing in firings for x in firing.inputs})

    def _parents(self, value: Value) -> Sequence[Value | float]:
        """What a Value reads, where a neuron counts as one op."""
        firing = self.firing_of.get(id(value))
        return firing.inputs if firing else value.parents

    def _place_values(self, notable: set[int]) -> None:
        outputs = set(map(id, self.outputs))
        for value in self.order:
            key, parents = id(value), [id(p) for p in self._parents(value) if id(p) in self.origin]
            column = max((self.column[parent] for parent in parents), default=0)
            origins = {self.origin[parent] for parent in parents}
            if key in self.firing_of:
                self.origin[key], self.column[key], self.paths[key] = key, column + 1, 1.0
            elif origins:
                origin = origins.pop() if len(origins) == 1 else _SEVERAL
                if key in outputs or (origin == _SEVERAL and key in notable):
                    self.junctions.add(key)
                    origin, column = key, column + 1
                self.origin[key], self.column[key] = origin, column
                self.paths[key] = sum(self.paths[parent] for parent in parents)

    def network(self, sample: int | None) -> Network:
        """The units of one sample, if the graph is a batch; else of every firing."""
        neurons, chosen = self._neurons(sample), sample or 0
        samples = len(neurons[0])
        if chosen >= samples:
            raise ValueError(
                f"sample must be from 0 to {samples - 1}, since the graph has "
                f"{count(samples, 'sample')}; got {sample}"
            )
        shown = {keys[chosen]: keys for keys in neurons}
        met = self._as_met()
        places = {key: _place(self.firing_of[key]) for key in shown}
        rank = {key: (self.column[key], *places.get(key, ("", 0)), met[key]) for key in met}
        junctions = {id(value): value for value in self.order if id(value) in self.junctions}
        for key in sorted([*shown, *junctions], key=rank.__getitem__):
            if key in shown:
                unit = self._add_neuron(self.firing_of[key])
                unit.firings = [self.firing_of[each] for each in shown[key]]
            else:
                self._add_junction(junctions[key])
        network = Network(self.units.values())
        if samples > 1:
            whole = "; the weights' gradients are those of the whole batch" * self.with_grads
            network.notes.append(
                f"{samples:,} samples share these weights. Neurons show sample={sample}{whole}."
            )
        self._name(network)
        self._add_leaves(network)
        return network

    def _neurons(self, sample: int | None) -> list[list[int]]:
        """For each neuron, its firing in each sample. In a convolution, each firing is a neuron."""
        uses: defaultdict[Hashable, list[int]] = defaultdict(list)
        for key, firing in self.firing_of.items():
            neuron = self.column[key], _identity(firing.bias), *map(_identity, firing.weights)
            uses[neuron].append(key)
        sample_of = {key: i for keys in uses.values() for i, key in enumerate(keys)}
        are_apart = all(
            sample_of.get(self.origin.get(id(x), key), sample_of[key]) == sample_of[key]
            for key, firing in self.firing_of.items()
            for x in firing.inputs
        )
        if sample is not None and are_apart and len(set(map(len, uses.values()))) == 1:
            return list(uses.values())
        return [[key] for key in self.firing_of]

    def _as_met(self) -> dict[int, int]:
        """The order in which the outputs list what they read, for neurons that have no number.

        The wider branch goes first, so a softmax's sum orders the neurons, and not its numerator.
        """
        met: dict[int, int] = {}
        stack = [value for value in reversed(self.outputs) if id(value) in self.origin]
        while stack:
            if id(value := stack.pop()) not in met:
                met[id(value)] = len(met)
                parents = [p for p in self._parents(value) if id(p) in self.origin]
                if id(value) not in self.firing_of:
                    parents.sort(key=lambda parent: -self.paths[id(parent)])
                stack += (p for p in reversed(parents) if isinstance(p, Value))
        return met

    def _grad(self, value: Value | float | None) -> float | None:
        return float(value.grad) if self.with_grads and isinstance(value, Value) else None

    def _add(self, key: Hashable, value: Value | float, kind: str, column: int) -> Unit:
        self.units[key] = Unit(label_of(value), kind, column, data_of(value), self._grad(value))
        self.units[key].value = value if isinstance(value, Value) else None
        return self.units[key]

    def _add_neuron(self, firing: Firing) -> Unit:
        key, output = id(firing.output), firing.output
        column = self.column[key]
        incoming = [
            Connection(source, data_of(weight), self._grad(weight), label_of(weight), position)
            for position, (weight, x) in enumerate(zip(firing.weights, firing.inputs))
            if (source := self._source(x, (column, position)))
        ]
        unit = self._add(key, output, "neuron", column)
        unit.incoming, unit.delta, unit.firing = incoming, self._grad(firing.total), firing
        unit.operation = "linear" if output is firing.total else _symbol(output)
        if firing.bias is not None:
            unit.bias, unit.bias_grad = data_of(firing.bias), self._grad(firing.bias)
            unit.bias_label = label_of(firing.bias)
        return unit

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
        unit = self._add(id(junction), junction, "computed", self.column[id(junction)])
        if len(self.outputs) == 1 and junction is self.outputs[0]:
            unit.name = unit.name or "out"
        unit.operation = _symbol(junction) if op_count == 1 else count(op_count, "op")
        if _is_softmax(junction):
            unit.operation = "softmax"
        unit.incoming = [Connection(source) for source in sources]

    def _name(self, network: Network) -> None:
        """Number the units, name those that have no label, and list the names of the leaves."""
        numbered: Counter[Hashable] = Counter()
        for unit in network.units:
            series = unit.column if unit.firing else unit.kind  # neurons count within their layer
            unit.number = numbered[series]
            if unit.firing and (place := _in_model(unit.firing)):
                unit.layer, unit.number = place
            numbered[series] += 1
            unit.name = re.sub(r"^o\[(.+)\]$", r"\1", unit.name)  # nn.Network's o[h1] is h1
            unit.name = unit.name or f"{_STEMS[unit.kind]}{unit.number}"
        needless = {f"b[{unit.name}]" for unit in network.units}
        for unit in reversed(network.units):
            unit.bias_label *= unit.bias_label not in needless
            for connection in unit.incoming:
                connection.source.is_hidden |= unit.is_hidden or unit.kind == "neuron"
                if connection.label == f"w[{connection.source.name},{unit.name}]":
                    needless.add(connection.label)  # it only repeats the ends of its line
                    connection.label = ""
        labels = (label_of(value) for value in self.order if value.operation is None)
        network.named = dict.fromkeys(label for label in labels if label and label not in needless)

    def _add_leaves(self, network: Network) -> None:
        """Put each leaf that is in no weighted sum, such as a target, beside its units."""
        drawn = {id(x) for f in self.firing_of.values() for x in (*f.weights, *f.inputs, f.bias)}
        in_sample = set(self.units) & set(self.origin)
        for value in self.order:
            if not in_sample.isdisjoint(map(id, value.parents)):
                in_sample.add(id(value))
        acts_on: defaultdict[int, dict[Unit, None]] = defaultdict(dict)
        acts_on.update({id(unit.value): {unit: None} for unit in network.units})
        own, leaves = set(acts_on), []
        for value in reversed(self.order):
            key = id(value)
            if value.operation is None and key not in drawn and acts_on[key]:
                leaves.append(value)
            elif key in in_sample or key not in self.origin:
                for parent in set(map(id, value.parents)) - own:
                    acts_on[parent] |= acts_on[key]
        has_room = sum(len(acts_on[id(leaf)]) for leaf in leaves) <= _MOST_LEAVES
        fresh = {stem: fresh_names(stem, set(network.named)) for stem in "tc"}
        for leaf in reversed(leaves):
            name, units = label_of(leaf) or shorten(path_of(leaf)), acts_on[id(leaf)]
            network.named |= {name: None} if name else {}
            name = name or next(fresh["t" if next(iter(units)).kind == "computed" else "c"])
            for unit in units if has_room else ():
                unit.leaves.append(Unit(name, "input", unit.column - 1, leaf.data, value=leaf))
        if not has_room:
            left_out = count(len(leaves), "Value")
            network.notes.append(f"Left out: {left_out} used outside the weighted sums.")


def _in_model(firing: Firing) -> tuple[str, int] | None:
    """The path of the layer that holds a neuron, and the neuron's number there."""
    path = path_of(firing.weights[0]) or path_of(firing.bias)
    place = re.fullmatch(r"(?:(.*)\.)?neurons\[(\d+)\]\..*", path)
    return (place[1] or "Layer", int(place[2])) if place else None


def _place(firing: Firing) -> tuple[str, int]:
    """What orders a neuron in its column: its place in its model, or a label such as h2."""
    numbered = re.fullmatch(r"(\D*)(\d{1,9})\]?", label_of(firing.output))
    return _in_model(firing) or ((numbered[1], int(numbered[2])) if numbered else ("", 0))


def _is_softmax(value: Value) -> bool:
    """Whether it is an exponential over a sum that ends in one."""
    if not value.operation or value.operation.name != "div":
        return False
    top, total = (getattr(parent, "operation", None) for parent in value.parents)
    if top is not ops.exp or total is not ops.add:
        return False
    return getattr(value.parents[1].parents[1], "operation", None) is ops.exp


def _identity(x: Value | float | None) -> Hashable:
    return id(x) if isinstance(x, Value) else repr(x)


def _symbol(value: Value) -> str:
    return printable(value.operation.symbol) if value.operation else ""
