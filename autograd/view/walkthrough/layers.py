"""A network's nodes set out in matrices (X, W1, B1, Z1, A1 and so on), with a row a sample."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from autograd.core import ops
from autograd.view.graphs.notation import op_name
from autograd.view.graphs.snapshot import Node, label_of
from autograd.view.grids import Grid
from autograd.view.networks.network import Network
from autograd.view.phrases import Name
from autograd.view.walkthrough.outline import Sum, sum_of
from autograd.view.walkthrough.softmax import find_softmaxes


@dataclass(eq=False)
class Matrix:
    """Rows of nodes. Making one names each node that has no label by its place, as in W1[2,3]."""

    name: str
    rows: Sequence[Sequence[Node]]

    def __post_init__(self) -> None:
        for i, j, node in reversed([*self.entries()]):
            if not label_of(node.value):
                node.name = node.short = f"{self.name}[{i + 1},{j + 1}]"

    def entries(self) -> Iterator[tuple[int, int, Node]]:
        """Each row, column and node."""
        return ((i, j, node) for i, row in enumerate(self.rows) for j, node in enumerate(row))

    @cached_property
    def nodes(self) -> list[Node]:
        """Row after row."""
        return [node for row in self.rows for node in row]

    @cached_property
    def grid(self) -> Grid:
        """Their data."""
        return Grid(Name(self.name, self.name), [[n.quantity for n in row] for row in self.rows])


@dataclass(eq=False)
class Layer:
    """Z = X W + B. `output` is Z itself if no activation follows."""

    sums: Sequence[Sequence[Sum]]
    input: Matrix
    weights: Matrix
    biases: Matrix | None
    total: Matrix
    output: Matrix


class Layers:
    """The layers of a network, each of which must read all of the one before, and nothing else.

    Attributes:
        nodes: The graph's, after a new leaf for each input that was a plain number.
        beside: The matrices of targets and of dropout's masks.
    """

    def __init__(self, network: Network, nodes: Sequence[Node]) -> None:
        nodes = _masks_as_factors(nodes)
        self.softmaxes = find_softmaxes(nodes)
        self.layers: list[Layer] = []
        self.beside: list[Matrix] = []
        node_of = {id(node.value): node for node in nodes}
        columns = ([unit for unit in column if unit.firings] for column in network.columns)
        outputs: list[list[Node]] = []
        for units in filter(None, columns):
            samples = [*zip(*(unit.firings for unit in units))]
            if not self.layers:
                _share_inputs([[firing.places for firing in row] for row in samples], node_of)
            self._add([[sum_of(firing, node_of) for firing in row] for row in samples])
            outputs = [[node_of[id(firing.output)] for firing in row] for row in samples]
        last = self.layers[-1]
        plain = {*last.total.nodes, *(node for each in self.softmaxes for node in each.inner)}
        if all(plain.isdisjoint(row) for row in outputs):
            last.output = Matrix(f"A{len(self.layers)}", outputs)
        self.nodes = [*(x for x in self.layers[0].input.nodes if x.value is None), *nodes]
        self._find_beside()
        if not label_of((output := nodes[-1]).value):
            output.name = output.short = "out" if output in last.output.nodes else "L"

    def _add(self, sums: Sequence[Sequence[Sum]]) -> None:
        k, rows = len(self.layers) + 1, [[*row[0].inputs] for row in sums]
        weights = [w for each in sums[0] for w in each.weights]
        earlier = {w for layer in self.layers for w in layer.weights.nodes}
        if len(set(weights) - earlier) < len(weights):
            raise _refusal(
                f"layer {k} shares weights, as a recurrent network or a convolution does"
            )
        if any([*each.inputs] != xs for row, xs in zip(sums, rows) for each in row):
            raise _refusal(f"the neurons of layer {k} do not all read the same inputs")
        if not self.layers:
            inputs = Matrix("X", rows)
        elif rows == self.layers[-1].total.rows:
            inputs = self.layers[-1].total
        else:
            taken = {x for layer in self.layers for x in (*layer.input.nodes, *layer.total.nodes)}
            if any(x in taken or not x.op for row in rows for x in row):
                raise _refusal(f"layer {k} reads more than the outputs of layer {k - 1}")
            inputs = self.layers[-1].output = Matrix(f"A{k - 1}", rows)
        biases = None
        if any(each.bias for each in sums[0]):
            biases = Matrix(f"B{k}", [[each.bias or Node("constant", 0.0) for each in sums[0]]])
        matrix = Matrix(f"W{k}", [*zip(*(each.weights for each in sums[0]))])
        total = Matrix(f"Z{k}", [[each.node for each in row] for row in sums])
        self.layers.append(Layer(sums, inputs, matrix, biases, total, total))

    def _find_beside(self) -> None:
        """Find the targets and dropout's masks.

        A layer's entries are followed through the same ops, until each meets a leaf of its own.
        """
        users: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for parent in node.parents if len(node.parents) <= 2 else ():
                users[parent].append(node)
        shares = {z: p for each in self.softmaxes for z, p in zip(each.logits, each.shares)}
        products = {
            p for layer in self.layers for row in layer.sums for s in row for p in s.products
        }
        for k, layer in enumerate(self.layers, 1):
            nodes, width = [shares.get(z, z) for z in layer.total.nodes], len(layer.sums[0])
            while all(len(users[node]) == 1 and users[node][0] not in products for node in nodes):
                onward = [users[node][0] for node in nodes]
                met = [
                    p for node, user in zip(nodes, onward) for p in user.parents if p is not node
                ]
                names = {op_name(user) for user in onward}
                # What multiplies a log is left for the loss, which may be a cross-entropy.
                if len(names) > 1 or "log" in names or any(x.op for x in met):
                    break
                is_squared_error = all(
                    user.op is ops.sub and [u.op for u in users[user]] == [ops.pow_by_constant]
                    for user in onward
                )
                if len(set(met)) == len(nodes) and (
                    is_squared_error or len({x.data for x in met}) > 1
                ):
                    for x in met:
                        x.role = x.role.replace("constant", "input")
                    name = "Y" if layer is self.layers[-1] else f"M{k}"
                    rows = [met[i : i + width] for i in range(0, len(met), width)]
                    self.beside.append(Matrix(name, rows))
                    break
                nodes = onward


def _masks_as_factors(nodes: Sequence[Node]) -> list[Node]:
    """Write what dropout has cut, `where(1, 0, h × scale)`, as `h × 0`, like the kept entries."""
    uses, unused = Counter(parent for node in nodes for parent in node.parents), set()
    for node in nodes:
        if node.op is ops.choose:
            condition, zero, scaled = node.parents
            is_cut = condition.role == zero.role == "constant" and condition.data and not zero.data
            is_scaled = scaled.op is ops.mul and scaled.parents[1].role == "constant"
            if is_cut and is_scaled and uses[scaled] == 1 and math.isfinite(scaled.data):
                kept = scaled.parents[0]
                node.op, node.parents, node.local_grads = ops.mul, [kept, zero], (0.0, kept.data)
                unused.add(scaled)
    return [node for node in nodes if node not in unused]


def _share_inputs(
    places: Sequence[Sequence[Sequence[tuple[object, int]]]], node_of: dict[int, Node]
) -> None:
    """Give the neurons of a sample one leaf for each plain number that they all read."""
    for sample in places:
        leaves: dict[tuple[int, float | None], Node] = {}
        for neuron in sample:
            for term, (product, position) in enumerate(neuron):
                parents = node_of[id(product)].parents
                if (x := parents[position]).role == "constant":
                    key = term, None if math.isnan(x.data) else x.data
                    parents[position] = leaves.get(key) or leaves.setdefault(
                        key, Node("input", x.data)
                    )


def _refusal(reason: str) -> ValueError:
    return ValueError(
        f'detail="layer" needs a stack of fully connected layers, but {reason}: use detail="neuron"'
    )
