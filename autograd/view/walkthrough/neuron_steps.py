"""The steps neuron by neuron: sums and outputs, the error, each δ and each weight's gradient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from autograd.core import ops
from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.networks.network import Connection, Unit
from autograd.view.networks.neuron_scene import neuron_scene
from autograd.view.networks.unit_nodes import UnitNodes
from autograd.view.phrases import Captioned, Name, Numeral, Phrase, Slope, factor, joined, say
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.text import number
from autograd.view.walkthrough.op_steps import computation, data_numeral, local_formula
from autograd.view.walkthrough.passes import Flow, Passes, lost_digits, magnitude
from autograd.view.walkthrough.reasons import Reasons
from autograd.view.walkthrough.steps import Draft, Script

_MOST_INNER_NODES = 14


def neuron_script(passes: Passes, units: UnitNodes, wanted: Collection[Node] | None) -> Script:
    """The steps, with the gradients of the `wanted` weights only, if any are given."""
    steps, network = _NeuronSteps(passes, units), units.network
    drafts: list[Callable[[], Draft]] = []
    for unit in network.units:
        if unit in units.sum:
            drafts.append(partial(steps.weighted_sum, unit))
        if unit.kind != "input" and units.output[unit] is not units.sum.get(unit):
            drafts.append(partial(steps.output, unit))
    for column in reversed(network.columns):
        neurons = [unit for unit in column if unit in units.sum]
        drafts += [partial(steps.delta, unit) for unit in neurons]
        drafts += [
            partial(steps.gradient, unit, connection)
            for unit in neurons
            for connection in unit.incoming
            if wanted is None or units.weight[connection] in wanted
        ]
    inputs = [node for unit, node in units.output.items() if unit.kind == "input"]
    trained = [*units.weight.values(), *units.bias.values()]
    parameters = [leaf for leaf in passes.leaves if leaf.role == "parameter"]
    movable = set(parameters or passes.leaves)
    return Script(
        drafts,
        slots=units.slots(),
        derivative_slots=[(owner, "grad") for owner in (*units.sum, *units.weight)],
        given=[*inputs, *trained],
        scene=partial(neuron_scene, network),
        weights=[node for node in dict.fromkeys(trained + parameters) if node in movable],
    )


class _NeuronSteps:
    def __init__(self, passes: Passes, units: UnitNodes) -> None:
        self.passes, self.units, self.reasons = passes, units, Reasons(passes)
        self.drawn = {*units.output.values(), *units.sum.values()}
        self.uses: defaultdict[Node, list[Flow]] = defaultdict(list)
        for flow in passes.flows:
            self.uses[flow.parent].append(flow)

    def weighted_sum(self, unit: Unit) -> Draft:
        node = self.units.sum[unit]
        terms = [[self.units.weight[c], self.units.input[c]] for c in unit.incoming]
        terms += [[self.units.bias[unit]]] if unit in self.units.bias else []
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
            writes={
                (unit, "data" if node is self.units.output[unit] else "sum"): Numeral(node.quantity)
            },
            focus=[unit, *unit.incoming, (unit, "bias")],
            context=[connection.source for connection in unit.incoming],
            wires=[*unit.incoming, (unit, "bias")],
            origin="sum",
        )

    def output(self, unit: Unit) -> Draft:
        node = self.units.output[unit]
        inner = list(islice(self._inner(node), _MOST_INNER_NODES + 1))
        if len(inner) <= _MOST_INNER_NODES:
            draft = computation(self.passes, node, inner)
        else:
            note = 'It takes too many ops to write out: detail="op" shows each.'
            draft = Draft("forward", node, by_name(node), result=Numeral(node.quantity), note=note)
        return replace(
            draft,
            rule="activation"
            if unit in self.units.sum
            else "the error" * (node is self.passes.output),
            note=self.reasons.on_data(node) or draft.note,
            writes={(unit, "data"): data_numeral(self.passes, node)},
            focus=[unit],
            wires=() if unit in self.units.sum else unit.incoming,
            origin="output",
        )

    def _inner(self, node: Node) -> Iterator[Node]:
        """The computed nodes between a unit and the units that it reads, once for each use."""
        for parent in node.parents:
            if parent.parents and parent not in self.drawn:
                yield parent
                yield from self._inner(parent)

    def delta(self, unit: Unit) -> Draft:
        total, output, error = (
            self.units.sum[unit],
            self.units.output[unit],
            by_name(self.passes.output),
        )
        delta, upstream = self.passes.total(total), self.passes.total(output)
        readers = self.units.readers[unit]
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
        if (
            (bias := self.units.bias.get(unit))
            and bias.value is not None
            and len(self.uses[bias]) == 1
        ):
            draft = replace(draft, join=say("This is also {}.", Slope(error, by_name(bias))))
        symbols, working = self._upstream(unit)
        if output is total:
            if symbols:
                symbols = say("{} = {}", _delta_name(unit), symbols)
                return replace(draft, symbols=symbols, working=working)
            if len(self.uses[total]) == 1 and (use := self.uses[total][0]).node in self.drawn:
                # Such as cross-entropy's p − y.
                return replace(draft, formula=local_formula(use.node, use.position, use.local))
            return draft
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
        return [c for unit in self.units.network.units for c in unit.incoming if c.source is source]

    def _upstream(self, unit: Unit) -> tuple[Phrase, Phrase]:
        """The gradient of a neuron's output in symbols and in numbers, where it has a formula."""
        output, readers = self.units.output[unit], self.units.readers[unit]
        upstream = self.passes.total(output)
        is_read_as_it_is = all(self.units.input[connection] is output for _, connection in readers)
        if readers and is_read_as_it_is and len(readers) == len(self.uses[output]):
            terms = [(self.units.weight[c], reader) for reader, c in readers]
            numbers = [
                (w.quantity, self.passes.total(self.units.sum[reader])) for w, reader in terms
            ]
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

    def gradient(self, unit: Unit, connection: Connection) -> Draft:
        weight, source = self.units.weight[connection], self.units.input[connection]
        delta, total = self.passes.total(self.units.sum[unit]), self.passes.total(weight)
        slope = Slope(by_name(self.passes.output), by_name(weight))
        symbols = say("{} = {} × {}", slope, _delta_name(unit), by_name(source))
        flow, *other_uses = self.uses[weight]
        rest = extra = None
        if other_uses:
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
            self.units.sum[unit],
            symbols,
            weight,
            delta,
            source.quantity,
            total,
            Numeral(total),
            "a weight's gradient G is δ times its input",
            working,
            note=self.reasons.on_flow(flow)
            if flow.node is self.units.sum[unit] and not rest
            else "",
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
