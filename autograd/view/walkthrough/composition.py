"""From a graph and the options of `explain` to its Storyboard."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from autograd.core.graph import topological_order
from autograd.engine import Value
from autograd.view.canvas.scene import Detail
from autograd.view.graphs.mistakes import mistake_remarks
from autograd.view.graphs.snapshot import Node, abridge_names, snapshot, tell_apart
from autograd.view.networks.graph_network import find_network
from autograd.view.networks.network import Network
from autograd.view.networks.unit_nodes import UnitNodes
from autograd.view.walkthrough.descent import Descent
from autograd.view.walkthrough.layer_steps import layer_script
from autograd.view.walkthrough.layers import Layers
from autograd.view.walkthrough.neuron_steps import neuron_script
from autograd.view.walkthrough.op_steps import op_script
from autograd.view.walkthrough.passes import Passes
from autograd.view.walkthrough.softmax import tie_shifts
from autograd.view.walkthrough.storyboard import Storyboard
from autograd.view.walkthrough.variants import copied

_MOST_TRACED = 30_000


class Options(NamedTuple):
    """Those of `explain`, once they have been checked."""

    detail: Detail
    is_forward: bool
    seed: float
    lr: float | None
    digits: int
    sample: int
    title: str


def compose(
    order: Sequence[Value], shown: Sequence[Value], sources: Sequence[Value], options: Options
) -> Storyboard:
    """The steps over the `shown` part of a topological order. `sources` is the option `wrt`."""
    nodes = snapshot(shown, order[-1:], lump=options.detail == "layer")
    tell_apart(nodes)
    abridge_names(nodes)
    nodes = tie_shifts(nodes)
    node_of = {id(node.value): node for node in nodes}
    chosen = [node_of[id(source)] for source in sources if id(source) in node_of]

    is_engines = not options.is_forward and not any(node.faults for node in nodes)

    def passes_over(every: Sequence[Node], untraced: Collection[Node] = ()) -> Passes:
        passes = Passes(every, options.seed, chosen[0] if options.is_forward else None, untraced)
        if is_engines:
            passes.agree_with_engine(order)
        return passes

    if options.detail == "op":
        script = op_script(passes := passes_over(nodes))
    elif options.detail == "neuron":
        units = UnitNodes(_network_in(order, options.sample), nodes)
        script = neuron_script(passes := passes_over(units.nodes), units, chosen)
    else:
        layers = Layers(_network_in(order, 0), nodes)
        # Nearly all the edges of a large batch end in a weight, and only its note needs them.
        uses = sum(len(k.sums) * len(k.weights.nodes) for k in layers.layers)
        leaves = (
            w for k in layers.layers for w in k.weights.nodes if w.value is not None and not w.op
        )
        passes = passes_over(layers.nodes, {*leaves} if is_engines and uses > _MOST_TRACED else ())
        script = layer_script(passes, layers, chosen)
    drafts = [*script.drafts]
    if options.detail != "op" and (remarks := mistake_remarks(order, options.digits)):
        first = replace(drafts[0](), note=" ".join(remarks))  # these steps are on no one op
        drafts[0] = lambda: first
    weights = [node for node in chosen or script.weights if node.op is None]
    descent = Descent(passes, weights, options.lr)
    if options.lr is not None:
        if not weights:
            raise ValueError("lr has nothing to update: wrt or depth leaves out every weight")
        drafts += descent.drafts(script)

    def redo(numbers: Mapping[Node, float]) -> Storyboard:
        copies = copied(passes, numbers)
        again = topological_order([copies[passes.output]])
        kept = {id(copies[node]) for node in passes.nodes if node in copies}
        part = [value for value in again if id(value) in kept]
        return compose(again, part, [copies[node] for node in chosen], options)

    name = passes.output.short
    default = f"Forward mode up to {name}" if passes.source else f"Backpropagation from {name}"
    script, title = replace(script, drafts=drafts), options.title or default
    return Storyboard(script, passes, descent, options.detail, title, options.digits, redo, chosen)


def _network_in(order: Sequence[Value], sample: int) -> Network:
    network = find_network(order, order[-1:], sample=sample)
    if network is None:
        raise ValueError(
            'this graph has no neurons (weighted sums such as w1*x1 + w2*x2 + b): use detail="op"'
        )
    return network
