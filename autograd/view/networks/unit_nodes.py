"""Which node of a graph lies behind each number of its network, and what a textbook calls it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

from autograd.engine import Value
from autograd.view.canvas.scene import Slot
from autograd.view.graphs.snapshot import Node, fresh_names, label_of
from autograd.view.networks.network import Connection, Network, Unit
from autograd.view.text import abridge

_MOST_NAMED_WEIGHTS = 12


class UnitNodes:
    """Ties a network's units to the nodes of its graph, and gives both the same names.

    Attributes:
        nodes: The graph's, after a new leaf for each input that was a plain number.
        output, sum, bias, weight, input: The node behind each of these numbers.
        outside: The node of each leaf that stands beside a unit, such as a target.
        readers: For each unit, the neurons that read it and the connections that they read it by.
    """

    def __init__(self, network: Network, nodes: Sequence[Node]) -> None:
        self.network = network
        self._node_of = {id(node.value): node for node in nodes}
        self.output: dict[Unit, Node] = {}
        self.sum: dict[Unit, Node] = {}
        self.bias: dict[Unit, Node] = {}
        self.weight: dict[Connection, Node] = {}
        self.input: dict[Connection, Node] = {}
        self.outside: dict[Unit, Node] = {}
        self.readers: defaultdict[Unit, list[tuple[Unit, Connection]]] = defaultdict(list)
        for unit in network.units:
            self._tie(unit)
        self.nodes = [*(node for node in self.output.values() if node.value is None), *nodes]
        self._named = {node for node in nodes if label_of(node.value)}
        self._name_units()
        self._name_weights()

    def _tie(self, unit: Unit) -> None:
        self.output[unit] = self._node_of.get(id(unit.value)) or Node("input", unit.output or 0.0)
        self.outside |= {leaf: self._node_of[id(leaf.value)] for leaf in unit.leaves}
        if not (firing := unit.firing):
            return
        self.sum[unit] = self._node_of[id(firing.total)]
        if isinstance(firing.bias, Value):
            self.bias[unit] = self._node_of[id(firing.bias)]
        elif firing.bias is not None:
            self.bias[unit] = Node("constant", firing.bias)
        for connection in unit.incoming:
            self.weight[connection] = self._node_of[id(firing.weights[connection.term])]
            self.readers[connection.source].append((unit, connection))
            product, position = firing.places[connection.term]
            parents = self._node_of[id(product)].parents
            if parents[position].role == "constant":
                parents[position] = self.output[connection.source]
            self.input[connection] = parents[position]

    def _call(self, node: Node, name: str) -> None:
        if node not in self._named:
            node.name, node.short = name, abridge(name)
            self._named.add(node)

    def _name_units(self) -> None:
        """x1, h1 and o1, unless they have labels. A neuron that is not used keeps its number."""
        taken = {node.name for node in self._named}
        fresh = {stem: fresh_names(stem, taken) for stem in "xhot"}
        passed: Counter[tuple[int, str]] = Counter()  # how many of a layer's numbers are used up
        for unit, node in self.output.items():
            if node.name == f"o[{unit.name}]" and unit.name not in taken:
                self._named.discard(node)
                self._call(node, unit.name)
            if unit.kind == "computed":
                unit.operation = ""  # its step says more
            elif node not in self._named:
                names = fresh["x" if unit.kind == "input" else "h" if unit.is_hidden else "o"]
                skipped = unit.number - passed[unit.column, unit.layer] if unit.layer else 0
                self._call(node, next(islice(names, max(skipped, 0), None)))
            passed[unit.column, unit.layer] = unit.number + 1
            unit.name = node.short
        ends = (unit for unit in self.network.units if unit.kind == "computed")
        for node in (self.outside[leaf] for unit in ends for leaf in unit.leaves):
            if node.role == "input" and node not in self._named:  # a target
                self._call(node, next(fresh["t"]))
        trained = {*self.weight.values(), *self.bias.values()}
        for node in self.nodes:
            if node.role == "input" and node not in self._named and node not in trained:
                self._call(node, next(fresh["x"]))
        for leaf, node in self.outside.items():
            leaf.name = node.short

    def _name_weights(self) -> None:
        """s[h1], w[x1,h1] and b[h1], likewise."""
        for unit, node in self.sum.items():
            self._call(node, f"s[{unit.name}]")
            for connection in unit.incoming:
                weight, place = self.weight[connection], f"w[{connection.source.name},{unit.name}]"
                self._call(weight, place)
                # In a larger picture, a name that repeats the line's ends is not worth its room.
                is_needless = weight.name == place and len(self.weight) > _MOST_NAMED_WEIGHTS
                connection.label = "" if is_needless else weight.short
            if (bias := self.bias.get(unit)) and bias.value is not None:
                self._call(bias, f"b[{unit.name}]")
                unit.bias_label = bias.short

    def slots(self) -> dict[Node, list[Slot]]:
        """Where the network's picture shows each node's data."""
        slots: defaultdict[Node, list[Slot]] = defaultdict(list)
        for unit, node in self.output.items():
            slots[node].append((unit, "data"))
            if self.sum.get(unit, node) is not node:
                slots[self.sum[unit]].append((unit, "sum"))
        for connection, node in self.weight.items():
            slots[node].append((connection, "weight"))
        for leaf, node in self.outside.items():
            slots[node].append((leaf, "data"))
        for unit, node in self.bias.items():
            slots[node].append(((unit, "bias"), "weight"))
        return dict(slots)
