"""The steps neuron by neuron: sums and outputs, the error, each δ and each weight's gradient."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from autograd import ops
from autograd.engine import Value
from autograd.view.canvas.scene import Slot
from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node, fresh_names, label_of
from autograd.view.networks.network import Connection, Network, Unit
from autograd.view.networks.neuron_scene import neuron_scene
from autograd.view.phrases import Captioned, Name, Numeral, Phrase, Slope, factor, joined, say
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.text import abridge, number
from autograd.view.walkthrough.op_steps import computation, data_numeral, local_formula
from autograd.view.walkthrough.passes import Flow, Passes, lost_digits, magnitude
from autograd.view.walkthrough.reasons import Reasons
from autograd.view.walkthrough.steps import Draft, Script

_MOST_INNER_NODES = 14
_MOST_NAMED_WEIGHTS = 12


class NeuronSteps:
    """Ties a network's units to the nodes of its graph, and writes the steps over them.

    Attributes:
        passes: The numbers. An input that was a plain number is a leaf here, so it can be edited.
    """

    def __init__(self, network: Network, nodes: Sequence[Node], seed: float) -> None:
        self.network = network
        self.node_of = {id(node.value): node for node in nodes}
        self.output = {
            unit: self._node(unit.value)
            if unit.value is not None
            else Node("input", unit.output or 0.0)
            for unit in network.units
        }
        self.sum: dict[Unit, Node] = {}
        self.bias: dict[Unit, Node] = {}
        self.weight: dict[Connection, Node] = {}
        self.readers: defaultdict[Unit, list[tuple[Unit, Connection]]] = defaultdict(list)
        for unit in network.units:
            self._tie(unit)
        self._name(nodes)
        plain = [node for node in self.output.values() if node.value is None]
        self.passes = Passes([*plain, *nodes], seed)
        self.reasons = Reasons(self.passes)
        self.uses: defaultdict[Node, list[Flow]] = defaultdict(list)
        for flow in self.passes.flows:
            self.uses[flow.parent].append(flow)
        self.drawn = {*self.output.values(), *self.sum.values()}

    def _node(self, value: Value) -> Node:
        return self.node_of[id(value)]

    def _tie(self, unit: Unit) -> None:
        if not (firing := unit.firing):
            return
        self.sum[unit] = self._node(firing.total)
        if isinstance(firing.bias, Value):
            self.bias[unit] = self._node(firing.bias)
        elif firing.bias is not None:
            self.bias[unit] = Node("constant", firing.bias)
        for connection in unit.incoming:
            self.weight[connection] = self._node(firing.weights[connection.term])
            self.readers[connection.source].append((unit, connection))
            product, position = firing.places[connection.term]
            if connection.source.value is None:
                self._node(product).parents[position] = self.output[connection.source]

    def _name(self, nodes: Sequence[Node]) -> None:
        """Whatever has no label is named as in a textbook: x1, h1, o1, s[h1], w[x1,h1], b[h1]."""
        named = {node for node in nodes if label_of(node.value)}
        taken = {node.name for node in named}
        fresh = {stem: fresh_names(stem, taken) for stem in "xho"}

        def call(node: Node, name: str) -> None:
            if node not in named:
                node.name, node.short = name, abridge(name)
                named.add(node)

        for unit, node in self.output.items():
            if unit.kind != "computed" and node not in named:
                stem = "x" if unit.kind == "input" else "h" if self.readers[unit] else "o"
                call(node, next(fresh[stem]))
            if (plain := re.fullmatch(r"o\[(.+)\]", node.name)) and plain[1] not in taken:
                node.name, node.short = (
                    plain[1],
                    abridge(plain[1]),
                )  # nn.Network's o[h1] is the circle h1
            unit.name = node.short
            if unit.kind == "computed":
                unit.operation = ""  # its step says more
        for unit, node in self.sum.items():
            call(node, f"s[{unit.name}]")
            for connection in unit.incoming:
                weight, place = self.weight[connection], f"w[{connection.source.name},{unit.name}]"
                call(weight, place)
                # In a larger picture, a name that repeats the line's ends is not worth its room.
                is_needless = weight.name == place and len(self.weight) > _MOST_NAMED_WEIGHTS
                connection.label = "" if is_needless else weight.short
            if (bias := self.bias.get(unit)) and bias.value is not None:
                call(bias, f"b[{unit.name}]")
                unit.bias_label = bias.short

    def script(self, wanted: Collection[Node] | None) -> Script:
        """The steps, with the gradients of the `wanted` weights only, if any are given."""
        units = [unit for unit in self.network.units if unit.kind != "input"]
        drafts: list[Callable[[], Draft]] = []
        for unit in units:
            if unit in self.sum:
                drafts.append(partial(self._weighted_sum, unit))
            if self.output[unit] is not self.sum.get(unit):
                drafts.append(partial(self._output, unit))
        for column in reversed(self.network.columns):
            neurons = [unit for unit in column if unit in self.sum]
            drafts += [partial(self._delta, unit) for unit in neurons]
            drafts += [
                partial(self._gradient, unit, connection)
                for unit in neurons
                for connection in unit.incoming
                if wanted is None or self.weight[connection] in wanted
            ]
        slots: defaultdict[Node, list[Slot]] = defaultdict(list)
        for unit, node in self.output.items():
            slots[node].append((unit, "data"))
            if self.sum.get(unit, node) is not node:
                slots[self.sum[unit]].append((unit, "sum"))
        for connection, node in self.weight.items():
            slots[node].append((connection, "weight"))
        for unit, node in self.bias.items():
            slots[node].append(((unit, "bias"), "weight"))
        inputs = [node for unit, node in self.output.items() if unit.kind == "input"]
        trained = [*self.weight.values(), *self.bias.values()]
        parameters = [leaf for leaf in self.passes.leaves if leaf.role == "parameter"]
        return Script(
            drafts,
            slots,
            [(owner, "grad") for owner in (*self.sum, *self.weight)],
            [*inputs, *trained],
            partial(neuron_scene, self.network),
            [
                node
                for node in dict.fromkeys(trained + parameters)
                if node.value is not None and (node.role == "parameter" or not parameters)
            ],
        )

    def _weighted_sum(self, unit: Unit) -> Draft:
        node = self.sum[unit]
        terms = [[self.weight[c], self.output[c.source]] for c in unit.incoming]
        terms += [[self.bias[unit]]] if unit in self.bias else []
        size = magnitude((t[0].quantity, t[1].quantity if t[1:] else ONE) for t in terms)
        extra = lost_digits(size, node.quantity)
        return Draft(
            "forward",
            node,
            say("{} = {}", by_name(node), notation.products(terms, by_name)),
            working=notation.products(terms, lambda term: factor(term.quantity, extra)),
            result=Numeral(node.quantity),
            rule="weighted sum",
            note=self.reasons.on_data(node),
            writes={(unit, "data" if node is self.output[unit] else "sum"): Numeral(node.quantity)},
            focus=[unit, *unit.incoming, (unit, "bias")],
            context=[connection.source for connection in unit.incoming],
            wires=[*unit.incoming, (unit, "bias")],
            origin="sum",
        )

    def _output(self, unit: Unit) -> Draft:
        node = self.output[unit]
        inner = list(islice(self._inner(node), _MOST_INNER_NODES + 1))
        if len(inner) <= _MOST_INNER_NODES:
            draft = computation(self.passes, node, inner)
        else:
            note = 'It takes too many ops to write out: detail="op" shows each.'
            draft = Draft("forward", node, by_name(node), result=Numeral(node.quantity), note=note)
        return replace(
            draft,
            rule="activation" if unit in self.sum else "the error" * (node is self.passes.output),
            note=self.reasons.on_data(node) or draft.note,
            writes={(unit, "data"): data_numeral(self.passes, node)},
            focus=[unit],
            wires=() if unit in self.sum else unit.incoming,
            origin="output",
        )

    def _inner(self, node: Node) -> Iterator[Node]:
        """The computed nodes between a unit and the units that it reads, once for each use."""
        for parent in node.parents:
            if parent.parents and parent not in self.drawn:
                yield parent
                yield from self._inner(parent)

    def _delta(self, unit: Unit) -> Draft:
        total, output, error = self.sum[unit], self.output[unit], by_name(self.passes.output)
        delta, upstream = self.passes.total(total), self.passes.total(output)
        readers = self.readers[unit]
        draft = Draft(
            "backward",
            output,
            say("{} = {}", _delta_name(unit), Slope(error, by_name(total))),
            total,
            total=delta,
            result=Numeral(delta),
            rule="δ of a hidden neuron" if readers else "δ of an output",
            writes={(unit, "grad"): Numeral(delta)},
            focus=[unit, *(key for pair in readers for key in pair)],
            wires=[connection for _, connection in readers] or self._lines_from(unit),
            origin="δ",
        )
        if (bias := self.bias.get(unit)) and bias.value is not None and len(self.uses[bias]) == 1:
            draft = replace(draft, join=say("This is also {}.", Slope(error, by_name(bias))))
        symbols, working = self._upstream(unit)
        if output is total:
            if symbols:
                symbols = say("{} = {}", _delta_name(unit), symbols)
            return replace(draft, symbols=symbols or draft.symbols, working=working)
        if output.parents != [total] or len(self.uses[total]) > 1:
            return replace(draft, note='Its activation takes several ops: detail="op" shows each.')
        local, slope = self.passes.local(output, 0), Slope(by_name(output), by_name(total))
        symbols = ("(", symbols, ")") if symbols else Slope(error, by_name(output))
        working = ("(", working, ")") if working else factor(upstream)
        return replace(
            draft,
            symbols=say("{} = {} × {}", _delta_name(unit), symbols, slope),
            upstream=upstream,
            local=local,
            working=(Captioned(working, "upstream"), " × ", Captioned(factor(local), "slope")),
            formula=local_formula(output, 0, local),
            note=self.reasons.on_gate(output, 0),
            hint=say("{} = {}", slope, notation.derivative(output, 0) or Numeral(local)),
        )

    def _lines_from(self, source: Unit) -> list[Connection]:
        return [c for unit in self.network.units for c in unit.incoming if c.source is source]

    def _upstream(self, unit: Unit) -> tuple[Phrase, Phrase]:
        """The gradient of a neuron's output in symbols and in numbers, where it has a formula."""
        output, readers = self.output[unit], self.readers[unit]
        upstream = self.passes.total(output)
        if readers and len(readers) == len(self.uses[output]):
            terms = [(self.weight[c], reader) for reader, c in readers]
            numbers = [(w.quantity, self.passes.total(self.sum[reader])) for w, reader in terms]
            extra = lost_digits(magnitude(numbers), upstream)
            symbols = [say("{} × {}", by_name(w), _delta_name(reader)) for w, reader in terms]
            working = [joined(" × ", (factor(x, extra) for x in term)) for term in numbers]
            return notation.abridged(" + ", symbols), notation.abridged(" + ", working)
        if squared := self._squared_error(output):
            target, scale = squared
            size = magnitude((Quantity(scale), x.quantity) for x in (output, target))
            extra = lost_digits(size, upstream)
            form = "{} − {}" if scale == 1 else number(scale, 15) + " × ({} − {})"
            miss = Numeral(output.quantity, extra=extra), factor(target.quantity, extra)
            return say(form, by_name(output), by_name(target)), say(form, *miss)
        return "", ""

    def _squared_error(self, output: Node) -> tuple[Node, float] | None:
        """The target t and the constant k, if an output o reaches the error as ½ k (o − t)²."""
        path = [output]
        while len(self.uses[path[-1]]) == 1:
            path.append(self.uses[path[-1]][0].node)
        if len(path) < 3 or path[-1] is not self.passes.output:
            return None
        _, miss, square, *rest = path
        is_square = square.op is ops.pow_by_constant and square.parents[1].data == 2
        if miss.op is not ops.sub or not is_square or not all(map(_is_linear, rest)):
            return None
        return miss.parents[miss.parents[0] is output], 2 * self.passes.total(square).value

    def _gradient(self, unit: Unit, connection: Connection) -> Draft:
        weight, source = self.weight[connection], self.output[connection.source]
        delta, total = self.passes.total(self.sum[unit]), self.passes.total(weight)
        slope = Slope(by_name(self.passes.output), by_name(weight))
        symbols = say("{} = {} × {}", slope, _delta_name(unit), by_name(source))
        rest = extra = None
        if len(self.uses[weight]) > 1:
            rest = derive(lambda whole, d, x: whole - d * x, total, delta, source.quantity)
            extra = lost_digits(magnitude([(delta, source.quantity), (rest, ONE)]), total)
        factors = (
            Captioned(factor(delta, extra), "δ"),
            Captioned(factor(source.quantity, extra), "input"),
        )
        working = joined(" × ", factors)
        if rest:
            symbols = symbols, " + rest"
            working = working, " + ", Captioned(factor(rest, extra), "its other uses")
        return Draft(
            "backward",
            self.sum[unit],
            symbols,
            weight,
            delta,
            source.quantity,
            total,
            Numeral(total),
            "a weight's gradient G is δ times its input",
            working,
            premise=("rest = ", Numeral(rest, extra=extra)) if rest else "",
            writes={(connection, "grad"): Numeral(total)},
            focus=[connection, unit, connection.source],
            wires=[connection],
            origin="G",
        )


def _delta_name(unit: Unit) -> Name:
    return Name(f"δ[{unit.name}]", f"δ[{unit.name}]")


def _is_linear(node: Node) -> bool:
    """Whether its local derivatives stay the same whatever is edited."""
    constant = [parent.role == "constant" for parent in node.parents]
    scales = (node.op is ops.mul and any(constant)) or (node.op is ops.div and constant[1])
    return scales or node.op in (ops.add, ops.sub, ops.neg)
