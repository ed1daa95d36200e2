"""The textbook network: sigmoid perceptrons joined by any acyclic set of edges.

Node j sums s_j = b_j + sum_i w_ij o_i over the nodes i behind it, and puts out o_j = sigmoid(s_j).
No derivative is written here: the deltas and gradients are the engine's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice, pairwise
from typing import Any

from autograd import Parameter, Value, dot
from autograd.core.graph import chain_rule, topological_order
from autograd.core.hooks import keeping_graph, listener
from autograd.core.ieee import Number, real
from autograd.core.operation import data_of
from autograd.maths.arguments import flatten, whole_number
from nn.core.labels import check_row
from nn.core.state import linear
from nn.initializers import Init, Seed, generator, initial_weights
from nn.losses import sse
from nn.module import Module
from nn.network.wiring import Edge, Name, Wiring
from nn.optimizers import setting

Sample = tuple[list[float], list[float] | None]  # the inputs, and the target if there is one


class Node:
    """One input or perceptron of a Network. Everything on it is a plain number.

    Attributes:
        name: What the edges call it.
        kind: "input", "hidden" or "output".
        output: o_j, as of the last `feed` or `backpropagate`; None before that.
        delta: dE/ds_j, as of the last `backpropagate`; None after `feed`, and for an input.
    """

    def __init__(self, network: Network, name: Name, kind: str) -> None:
        self.network, self.name, self.kind = network, name, kind
        self.output: float | None = None
        self.delta: float | None = None

    @property
    def back_nodes(self) -> list[Node]:
        """The nodes that feed this one."""
        return [self.network[name] for name in self.network.wiring.back[self.name]]

    @property
    def front_nodes(self) -> list[Node]:
        """The nodes that this one feeds."""
        return [self.network[name] for name in self.network.wiring.front[self.name]]

    @property
    def bias(self) -> float:
        """b_j. An input passes its number through, so its bias stays 0."""
        return 0.0 if self.kind == "input" else self.network.biases[self.name].data

    @bias.setter
    def bias(self, bias: float) -> None:
        if self.kind != "input":
            self.network.biases[self.name].data = real(bias)
        elif real(bias) != 0.0:
            raise ValueError(f"{self.name!r} is an input, which has no bias")

    def __repr__(self) -> str:
        return f"Node({self.name!r})"


def _name_of(key: Any) -> Any:
    """A key in names: a node's name, or a pair of them for an edge."""
    if isinstance(key, tuple):
        return tuple(map(_name_of, key))
    return key.name if isinstance(key, Node) else key


class Numbers(Mapping[Any, float]):
    """A number for each node or edge. Look it up by names or by nodes; it lists names."""

    def __init__(self, entries: dict[Any, Any], what: str) -> None:
        self._entries, self._what = entries, what

    def _entry(self, key: Any) -> Any:
        name = _name_of(key)
        if name not in self._entries:
            raise KeyError(f"the network has no {self._what} {name!r}")
        return self._entries[name]

    def __getitem__(self, key: Any) -> float:
        return data_of(self._entry(key))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(dict(self))


class EdgeWeights(Numbers):
    """`net.w`: the weights as plain numbers that can be assigned to."""

    def __setitem__(self, edge: Any, weight: float) -> None:
        self._entry(edge).data = real(weight)


@dataclass(frozen=True)
class Backpropagation:
    """What one `backpropagate` found, all of it before the weights moved.

    Attributes:
        error: E = 1/2 |O - T|^2.
        outputs: O, in the order of the output nodes.
        delta: `delta[j]` is dE/ds_j, for each node but the inputs.
        gradient: `gradient[i, j]` is dE/dw_ij = delta_j o_i.
    """

    error: float
    outputs: list[float]
    delta: Numbers
    gradient: Numbers


@dataclass
class _Work:
    """The numbers of one pass. `grads` is by the id of a Value; a forward pass has only outputs."""

    sample: Sample
    outputs: dict[Name, float]
    error: float = math.nan
    delta: dict[Name, float] = field(default_factory=dict)
    grads: dict[int, float] = field(default_factory=dict)


class Network(Module):
    """Sigmoid perceptrons joined by any acyclic set of edges, skip connections included.

    Args:
        inputs: The names of the input nodes: strings or whole numbers.
        outputs: The names of the output nodes.
        edges: `(source, target)` pairs. Every other name in them is a hidden node.
        init: How weights are drawn: any form that a Neuron takes. Biases start at 0.
        seed: Fixes the weights. Without it they come from Python's global generator.

    Attributes:
        weights: The Parameter behind each `w[i, j]`, by its pair of names.
        biases: The Parameter behind each node's `bias`, by name.
        layer_names: The names in each layer if `from_sizes` made the network; otherwise empty.
    """

    def __init__(
        self,
        inputs: Iterable[Name],
        outputs: Iterable[Name],
        edges: Iterable[Edge],
        *,
        init: Init = "uniform",
        seed: Seed = None,
    ) -> None:
        self.wiring = wiring = Wiring(inputs, outputs, edges)
        kinds = dict.fromkeys(wiring.inputs, "input") | dict.fromkeys(wiring.outputs, "output")
        self._nodes = {name: Node(self, name, kinds.get(name, "hidden")) for name in wiring.order}
        self._sample: Sample | None = None
        self.layer_names: list[list[Name]] = []
        self.weights: dict[Edge, Value] = {}
        self.biases: dict[Name, Value] = {}
        rng = generator(seed)
        for j in wiring.order[len(wiring.inputs) :]:
            # An output has no edges out, so its layer's width stands in for them.
            fan_in, fan_out = len(wiring.back[j]), len(wiring.front[j]) or len(wiring.outputs)
            for i, weight in zip(wiring.back[j], initial_weights(init, rng, fan_in, fan_out)):
                self.weights[i, j] = Parameter(weight, label=f"w[{i},{j}]")
            self.biases[j] = Parameter(0.0, label=f"b[{j}]")

    @classmethod
    def from_sizes(
        cls, sizes: Sequence[int], *, init: Init = "uniform", seed: Seed = None
    ) -> Network:
        """Fully connected layers. `[2, 3, 1]` has inputs x1, x2, hidden h1, h2, h3, output o1."""
        widths = [whole_number(size, "a layer's size") for size in sizes]
        if len(widths) < 2:
            raise ValueError(f"a network needs the sizes of its inputs and outputs, got {widths}")
        hidden: Iterator[Name] = (f"h{n}" for n in count(1))
        layers: list[list[Name]] = [
            [f"x{n + 1}" for n in range(widths[0])],
            *(list(islice(hidden, width)) for width in widths[1:-1]),
            [f"o{n + 1}" for n in range(widths[-1])],
        ]
        edges = [(i, j) for back, front in pairwise(layers) for j in front for i in back]
        network = cls(layers[0], layers[-1], edges, init=init, seed=seed)
        network.layer_names = layers
        return network

    # The network as a textbook sees it: nodes and plain numbers.

    @property
    def all_nodes(self) -> list[Node]:
        """Every node, each after those that feed it. Backpropagation takes them in reverse."""
        return list(self._nodes.values())

    @property
    def input_nodes(self) -> list[Node]:
        """The input nodes, in the order that `feed` takes their numbers."""
        return [self[name] for name in self.wiring.inputs]

    @property
    def output_nodes(self) -> list[Node]:
        """The output nodes, in the order that `feed` returns their numbers."""
        return [self[name] for name in self.wiring.outputs]

    @property
    def w(self) -> EdgeWeights:
        """`w[i, j]` is the weight from node i to node j, by names or by nodes."""
        return EdgeWeights(self.weights, "edge")

    def __getitem__(self, node: Name | Node) -> Node:
        if node not in self:
            raise KeyError(f"the network has no node {_name_of(node)!r}")
        return self._nodes[_name_of(node)]

    def __contains__(self, node: object) -> bool:
        return _name_of(node) in self._nodes

    def __iter__(self) -> Iterator[Node]:
        return iter(self.all_nodes)

    def feed(self, inputs: Any) -> list[float]:
        """Run forward, leave each node's result in its `output`, and return the outputs'."""
        return self._remember(self._work(_finite(self._row(inputs), "inputs"), None))

    def backpropagate(
        self, inputs: Any, target: Any, alpha: float, *, hold_biases: bool = False
    ) -> Backpropagation:
        """One step of the delta rule on one sample, with learning rate `alpha`.

        Each weight moves by `-alpha * gradient[i, j]` and each bias by `-alpha * delta[j]`, so an
        `alpha` of 0 only reports. With `hold_biases`, only the weights move, as in many worked
        examples. No `.grad` is read or written.
        """
        alpha = setting("alpha", alpha)
        work = self._work(_finite(self._row(inputs), "inputs"), _finite(target, "target"))
        held = set(self.biases.values()) if hold_biases else set()
        free = (p for p in self.parameters() if p not in held)
        moved = {p: p.data - alpha * work.grads.get(id(p), 0.0) for p in free}
        if not all(map(math.isfinite, [work.error, *moved.values()])):
            raise FloatingPointError(
                f"the error ({work.error:g}) or an updated weight is not finite, so nothing was "
                "changed: check the weights, and the scale of the inputs, the target and alpha"
            )
        for parameter, data in moved.items():
            parameter.data = data
        gradient = {edge: work.grads.get(id(w), 0.0) for edge, w in self.weights.items()}
        return Backpropagation(
            work.error,
            self._remember(work),
            Numbers(work.delta, "hidden or output node"),
            Numbers(gradient, "edge"),
        )

    def _work(self, inputs: list[float], target: list[float] | None) -> _Work:
        """Run forward and, given a target, backward. It changes nothing."""
        listener().refuse("feed() or backpropagate()", "call net(inputs) or net.error(...)")
        with keeping_graph(target is not None):
            sums, outputs = self._forward(inputs)
            work = _Work((inputs, target), {name: data_of(o) for name, o in outputs.items()})
            if target is not None:
                error = self._error(outputs, target)
                work.error, work.grads[id(error)] = error.data, 1.0
                chain_rule(topological_order([error]), work.grads)
                work.delta = {j: work.grads.get(id(s), 0.0) for j, s in sums.items()}
        return work

    def _remember(self, work: _Work) -> list[float]:
        self._sample = work.sample
        for name, node in self._nodes.items():
            node.output, node.delta = work.outputs[name], work.delta.get(name)
        return [work.outputs[name] for name in self.wiring.outputs]

    @property
    def latest_sample(self) -> Sample | None:
        """The inputs and target (None after `feed`) of the last pass, which `draw` works afresh."""
        return self._sample

    # The network as a Module: graphs of Values. Nothing is stored, so it compiles.

    def __call__(self, inputs: Any) -> Any:
        """The outputs as a list of Values, or a bare Value if there is one output."""
        _, outputs = self._forward(self._row(inputs))
        results = [outputs[name] for name in self.wiring.outputs]
        return results[0] if len(results) == 1 else results

    def error(self, inputs: Any, target: Any) -> Value:
        """E for one sample, as a graph with every node labelled, for `explain` and `draw`."""
        _, outputs = self._forward(self._row(inputs), label_inputs=True)
        return self._error(outputs, flatten(target, "the target")[1])

    def parameters(self) -> list[Value]:
        """Each perceptron's weights and then its bias, in the order of `all_nodes`."""
        found: list[Value] = []
        for j, bias in self.biases.items():
            found += [*(self.weights[i, j] for i in self.wiring.back[j]), bias]
        return found + super().parameters()  # A subclass may add its own.

    def _state_dict_parts(self) -> tuple[tuple[str, ...], dict[str, object]]:
        if not self.layer_names:  # With a key for each edge, no other wiring can pass for this.
            edges = {f"{i}->{j}": w for (i, j), w in self.weights.items()}
            return ("weights", "biases"), {"w": edges, "b": self.biases}
        layers = [
            linear(
                [[self.weights[i, j] for i in back] for j in front],
                [self.biases[j] for j in front],
                ["sigmoid"] * len(front),
            )
            for back, front in pairwise(self.layer_names)
        ]
        return ("weights", "biases"), {"layers": layers}

    def _input_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.wiring.inputs))

    def _row(self, inputs: object) -> list[Number]:
        check_row(self, inputs)
        return flatten(inputs, "the inputs")[1]

    def _forward(
        self, inputs: list[Number], label_inputs: bool = False
    ) -> tuple[dict[Name, Value], dict[Name, Number]]:
        """Each perceptron's sum, and each node's output."""
        names = self.wiring.inputs
        if len(inputs) != len(names):
            raise ValueError(f"Network takes {len(names)} inputs, got {len(inputs)}")
        outputs = {
            name: Value(x, label=str(name)) if label_inputs and not isinstance(x, Value) else x
            for name, x in zip(names, inputs)
        }
        sums = {}
        for j, bias in self.biases.items():
            back = self.wiring.back[j]
            sums[j] = dot([self.weights[i, j] for i in back], [outputs[i] for i in back], bias)
            outputs[j] = sums[j].sigmoid()
            sums[j].label, outputs[j].label = f"s[{j}]", f"o[{j}]"
        return sums, outputs

    def _error(self, outputs: dict[Name, Number], target: list[Number]) -> Value:
        names = self.wiring.outputs
        if len(target) != len(names):
            raise ValueError(f"Network has {len(names)} output(s), got {len(target)} target(s)")
        error = sse([outputs[name] for name in names], target)
        error.label = "E"
        return error

    def __repr__(self) -> str:
        inputs, outputs = len(self.wiring.inputs), len(self.wiring.outputs)
        hidden = len(self._nodes) - inputs - outputs
        return f"Network({inputs} in, {hidden} hidden, {outputs} out, {len(self.weights)} edges)"


def _finite(numbers: Any, what: str) -> list[float]:
    floats = [data_of(x) for x in flatten(numbers, f"the {what}")[1]]
    for position, number in enumerate(floats):
        if not math.isfinite(number):
            raise ValueError(f"{what}[{position}] is {number}, but must be finite")
    return floats
