"""The steps neuron by neuron: sums and outputs, the error, each δ and each weight's gradient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial

from autograd.view.canvas.scene import Slot
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node, label_of
from autograd.view.networks.network import Connection, Unit
from autograd.view.networks.neuron_scene import neuron_scene
from autograd.view.networks.unit_nodes import UnitNodes
from autograd.view.phrases import Name, Numeral, Phrase, Slope, Variable, joined, say
from autograd.view.walkthrough.equations import Equations
from autograd.view.walkthrough.outline import Outline, sum_of
from autograd.view.walkthrough.passes import Passes
from autograd.view.walkthrough.softmax import find_softmaxes
from autograd.view.walkthrough.steps import Draft, Script


def neuron_script(passes: Passes, units: UnitNodes, wanted: Sequence[Node]) -> Script:
    """The steps, with the gradients of the `wanted` leaves only, if any are given."""
    steps = _NeuronSteps(passes, units)
    trained = [*units.weight.values(), *units.bias.values()]
    weights = passes.weights(trained)
    leaves = [node for node in wanted or [*units.weight.values(), *weights] if node.op is None]
    leaves = [node for node in dict.fromkeys(leaves) if not steps.delta_of_bias(node)]
    drafts: list[Callable[[], Draft]] = [
        partial(steps.value, node) for node in steps.outline.forward
    ]
    drafts += [
        partial(steps.gradient if node.op else steps.weight_gradient, node)
        for node in steps.outline.backward(leaves)
        if node not in steps.written_out
    ]
    inputs = [node for unit, node in units.output.items() if node.op is None]
    derived: list[Slot] = [(owner, "grad") for owner in (*units.sum, *units.weight)]
    return Script(
        drafts,
        slots=steps.slots,
        derivative_slots=[*derived, *steps.probability_slots.values()],
        given=[*inputs, *trained, *units.outside.values()],
        scene=partial(neuron_scene, units.network),
        weights=weights,
        gradient=steps.gradient_name,
        held=steps.targets({*inputs, *weights, *trained}),
    )


class _NeuronSteps:
    def __init__(self, passes: Passes, units: UnitNodes) -> None:
        self.passes, self.units, self.slots = passes, units, units.slots()
        node_of = {id(node.value): node for node in passes.nodes if node.value is not None}
        sums = [[sum_of(unit.firing, node_of)] for unit in units.sum if unit.firing]
        others = []
        for unit in units.sum:
            for n, firing in enumerate(unit.firings):
                if firing is not unit.firing:
                    total, output = node_of[id(firing.total)], node_of[id(firing.output)]
                    _call(total, f"{units.sum[unit].short} of sample {n}")
                    _call(output, f"{unit.name} of sample {n}")
                    others.append(total)
        outputs = [n for u, n in units.output.items() if u in units.sum or n is not passes.output]
        self.outline = Outline(passes, sums, outputs, find_softmaxes(passes.nodes), others)
        self.equations = Equations(self.outline)
        self.unit_of = {
            node: unit for part in (units.output, units.sum) for unit, node in part.items()
        }
        self.connections: defaultdict[Node, list[tuple[Unit, Connection]]] = defaultdict(list)
        for unit, node in units.sum.items():
            self.equations.delta_names[node] = Name(f"δ[{unit.name}]", f"δ[{unit.name}]")
            for connection in unit.incoming:
                self.connections[units.weight[connection]].append((unit, connection))
        # The gradient of a neuron's output is written out in its δ, and so needs no step.
        self.written_out = {
            units.output[unit]
            for unit, node in units.sum.items()
            if self.outline.activation(node) is units.output[unit]
        }
        self.probability_slots: dict[Node, Slot] = {}
        self._name_probabilities()

    def _name_probabilities(self) -> None:
        for p, (softmax, index) in self.outline.softmax.items():
            logit = softmax.logits[index]
            if p not in self.unit_of or self.unit_of[p].kind == "computed":
                _call(p, f"p[{logit.short or index + 1}]")
            if p in self.unit_of:
                self.unit_of[p].name = p.short
            elif logit in self.unit_of:
                self.probability_slots[p] = self.unit_of[logit], "p"
        for logit, (entropy, index) in self.outline.cross_entropy.items():
            name = self.unit_of[logit].name if logit in self.unit_of else logit.short
            _call(entropy.targets[index], f"y[{name or index + 1}]")

    def targets(self, others: Collection[Node]) -> set[Node]:
        return {leaf for leaf in self.passes.leaves if leaf not in others}

    def delta_of_bias(self, node: Node) -> Variable | None:
        """The δ that is a bias's whole gradient, if the node is such a bias."""
        users = self.outline.users(node)
        if len(users) == 1 == len(self.passes.uses.get(node, ())):
            each = self.outline.sums.get(users[0])
            if each and each.bias is node:
                return self.equations.gradient_name(each.node)
        return None

    def gradient_name(self, node: Node) -> Variable:
        return replace(
            self.equations.gradient_name(node), definition=self.delta_of_bias(node) or ""
        )

    def _near(self, node: Node) -> list[Hashable]:
        """The figure of a node, or else that of the next node that has one."""
        if slot := self.probability_slots.get(node):
            return [slot[0]]
        while node not in self.slots and node in self.passes.uses:
            node = self.passes.uses[node][0].node
        return [owner for owner, _ in self.slots.get(node, ())][:1]

    def _class_of(self, logit: Node) -> Phrase:
        """Which output the label means, since classes count from 0 and outputs from 1."""
        entropy, _ = self.outline.cross_entropy[logit]
        ys = [y.data for y in entropy.targets]
        if len(ys) < 2 or 1 not in ys:
            return ""
        words = "Classes count from 0, so class {} is {}: its y is 1, and every other is 0."
        return say(words, str(ys.index(1)), by_name(entropy.softmax.logits[ys.index(1)]))

    def value(self, node: Node) -> Draft:
        draft, unit = self.equations.value(node), self.unit_of.get(node)
        slots = (
            [self.probability_slots[node]]
            if node in self.probability_slots
            else self.slots.get(node, ())
        )
        draft = replace(
            draft, writes=dict.fromkeys(slots, draft.result or ""), focus=self._near(node)
        )
        if node is self.passes.output and self.outline.cross_entropy:
            draft = replace(draft, join=self._class_of(next(iter(self.outline.cross_entropy))))
        if unit is None:
            return replace(draft, origin="p" * (node in self.probability_slots))
        if node is self.units.sum.get(unit):
            lines = [*unit.incoming, (unit, "bias")]
            sources = [connection.source for connection in unit.incoming]
            return replace(draft, focus=[unit, *lines], context=sources, wires=lines, origin="sum")
        if unit in self.units.sum:
            return replace(draft, rule=draft.rule or "activation", origin="output")
        return replace(draft, wires=unit.incoming, origin="output")

    def gradient(self, node: Node) -> Draft:
        unit, equations = self.unit_of.get(node), self.equations
        if unit is None or node is not self.units.sum.get(unit):
            return replace(equations.gradient(node), rule="the chain rule", focus=self._near(node))
        output, readers = self.units.output[unit], self.units.readers[unit]
        through = output if output in self.written_out else None
        draft = equations.gradient(node, through, inline=True)
        joins: list[Phrase] = []
        if (bias := self.units.bias.get(unit)) and self.delta_of_bias(bias):
            joins.append(say("This is also {}.", Slope(by_name(self.passes.output), by_name(bias))))
        if node in self.outline.cross_entropy:
            joins.append(self._class_of(node))
            if [product.scale for product in equations.chain_rule(node)] == [1]:
                slope = Slope(by_name(self.passes.output), by_name(node))
                draft = replace(draft, formula=say("{} = p − y = {}", slope, draft.result or ""))
        onward = (c for u in self.units.network.units for c in u.incoming if c.source is unit)
        return replace(
            draft,
            rule="δ of a hidden neuron" if unit.is_hidden else "δ of an output",
            join=joined(" ", filter(None, joins)),
            writes={(unit, "grad"): Numeral(self.passes.total(node))},
            focus=[unit, *(key for pair in readers for key in pair)],
            wires=[connection for _, connection in readers] or [*onward],
            origin="δ",
        )

    def weight_gradient(self, weight: Node) -> Draft:
        draft, places = self.equations.gradient(weight), self.connections.get(weight)
        if not places:
            is_bias = weight in self.units.bias.values()
            rule = "a bias's gradient is its δ" if is_bias else "the chain rule"
            return replace(draft, rule=rule, focus=self._near(weight))
        unit, connection = places[0]
        lines = [line for _, line in places]
        return replace(
            draft,
            node=self.units.sum[unit],
            upstream=self.passes.total(self.units.sum[unit]),
            local=self.units.input[connection].quantity,
            rule="a weight's gradient G is δ times its input",
            writes={(line, "grad"): draft.result or "" for line in lines},
            focus=[*lines, unit, connection.source],
            wires=lines,
            origin="G",
        )


def _call(node: Node, name: str) -> None:
    if not label_of(node.value):
        node.name = node.short = name
