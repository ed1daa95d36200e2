"""The steps op by op: each node forward, and then each edge, in reverse or in forward mode."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import replace
from functools import cache, partial

from autograd.view.canvas.scene import CUT, Slot
from autograd.view.graphs import notation
from autograd.view.graphs.card_scene import card_scene
from autograd.view.graphs.mistakes import mistake_on
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import (
    Captioned,
    Numeral,
    Phrase,
    Slope,
    When,
    factor,
    joined,
    say,
)
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.text import clip
from autograd.view.walkthrough.passes import Passes, lost_digits, magnitude
from autograd.view.walkthrough.reasons import Reasons
from autograd.view.walkthrough.steps import Draft, Script

_LONGEST_ORDER = 30
_MOST_RANKS = 200
_MOST_PARENTS_IN_A_HINT = 11


def data_numeral(passes: Passes, node: Node) -> Numeral:
    """A node's data. A sigmoid near 1 gets the digits that its slope s (1 − s) is made of."""
    if node.parents and node.op and node.op.name in ("sigmoid", "tanh"):
        size = magnitude([(node.quantity, ONE)])
        return Numeral(node.quantity, extra=lost_digits(size, passes.local(node, 0), 30.0))
    return Numeral(node.quantity)


def computation(passes: Passes, node: Node, inner: Container[Node] = ()) -> Draft:
    """The step that computes a node, along with the `inner` nodes that it is made of."""

    def size(whole: Node) -> Quantity:
        parts = (size(p) if p in inner else p.quantity for p in whole.parents)
        return magnitude((passes.local(whole, i), part) for i, part in enumerate(parts))

    extra = lost_digits(size(node), node.quantity)
    return Draft(
        "forward",
        node,
        say("{} = {}", by_name(node), notation.nested(node, inner, by_name)),
        working=notation.nested(node, inner, lambda parent: factor(parent.quantity, extra)),
        result=data_numeral(passes, node),
    )


def local_formula(node: Node, position: int, local: Quantity) -> Phrase:
    """`∂c/∂a = b = 3`."""
    slope = Slope(by_name(node), by_name(node.parents[position]))
    return joined(" = ", filter(None, (slope, notation.derivative(node, position), Numeral(local))))


def op_script(passes: Passes) -> Script:
    """A step for each node, one to start the derivatives, and one for each edge."""
    nodes, flows, steps = passes.nodes, passes.flows, _OpSteps(passes)
    drafts: list[Callable[[], Draft]] = [partial(steps.forward, node) for node in nodes]
    drafts += [steps.start, *(partial(steps.edge, index) for index in range(len(flows)))]
    slots: list[Slot] = [(node, "grad") for node in nodes]
    slots += [((flow.node, flow.position), "local") for flow in flows]
    caption = f"d/d{clip(passes.source.short, 6)}" if passes.source else "grad"
    parameters = [leaf for leaf in passes.leaves if leaf.role == "parameter"]
    return Script(
        drafts,
        {node: [(node, "data")] for node in nodes},
        slots,
        passes.leaves,
        partial(card_scene, nodes, caption),
        parameters or passes.leaves,
    )


class _OpSteps:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.reasons, self.source = passes, Reasons(passes), passes.source
        self.computed = cache(partial(computation, passes))
        self.ranked = passes.nodes if len(passes.nodes) <= _MOST_RANKS and not self.source else ()

    def derivative(self, node: Node) -> Phrase:
        """What the second pass works out at a node."""
        if self.source:
            return Slope(by_name(node), by_name(self.source), "d")
        return by_name(node), ".grad"

    def forward(self, node: Node) -> Draft:
        if node.parents:
            draft = self.computed(node)
        else:
            role = "" if node.op else node.role
            draft = Draft("forward", node, by_name(node), result=Numeral(node.quantity), rule=role)
        if mistake := mistake_on(node, None):
            draft = replace(draft, working="")  # the result does not follow from it
        return replace(
            draft,
            note=mistake or self.reasons.on_data(node),
            writes={(node, "data"): draft.result or ""},
            focus=[node],
            context=node.parents,
            wires=[(node, position) for position in range(len(node.parents))],
        )

    def start(self) -> Draft:
        nodes, seed = self.passes.nodes, Numeral(self.passes.seed)
        first = self.source or self.passes.output
        writes: dict[Slot, Phrase] = {(node, "grad"): "0" for node in nodes}
        writes |= {(node, "rank"): str(rank) for rank, node in enumerate(self.ranked, 1)}
        writes[first, "grad"] = seed
        draft = Draft("order", first, "", writes=writes, focus=[first], origin="start")
        if self.source:
            words = "Forward mode follows one input. What does not depend on {} stays at 0."
            return replace(
                draft,
                phase="tangent",
                symbols=self.derivative(first),
                result=seed,
                total=seed.quantity,
                note=say(words, by_name(first)),
            )
        names = [*map(by_name, nodes)]
        if len(names) > _LONGEST_ORDER:
            names[6:-6] = [f"… {len(names) - 12:,} more …"]
        words = (
            "Backward starts from {} = {} and goes in reverse, "
            "so each gradient is complete before it is passed on."
        )
        return replace(
            draft,
            symbols=say("Topological order: {}.", joined(", ", names)),
            note=say(words, self.derivative(first), seed),
        )

    def edge(self, index: int) -> Draft:
        flow = self.passes.flows[index]
        node, parent, key = flow.node, flow.parent, (flow.node, flow.position)
        sender, receiver = (parent, node) if self.source else (node, parent)
        total, slope = self.derivative(receiver), Slope(by_name(node), by_name(parent))
        upstream = Captioned(factor(flow.upstream), "incoming" if self.source else "upstream")
        product = upstream, " × ", Captioned(factor(flow.local), "local")
        # A cut edge multiplies nothing, and inf × 0 would read as nan.
        is_product = derive(_is_product, flow.sent, flow.upstream, flow.local)
        extra = lost_digits(magnitude([(flow.before, ONE), (flow.sent, ONE)]), flow.total)
        addition = Numeral(flow.before, extra=extra), " + ", factor(flow.sent, extra)
        join = say("Paths join: {} = {} = {}.", total, addition, Numeral(flow.total))
        writes: dict[Slot, Phrase] = {(ranked, "rank"): "" for ranked in self.ranked if not index}
        writes[receiver, "grad"] = Numeral(flow.total)
        writes[key, "local"] = When(flow.is_open, ("× ", Numeral(flow.local)), CUT)
        if len(node.parents) <= _MOST_PARENTS_IN_A_HINT:
            hint = self.computed(node).equation
        else:
            hint = local_formula(node, flow.position, flow.local)
        return Draft(
            "tangent" if self.source else "backward",
            node,
            say("{} += {} × {}", total, self.derivative(sender), slope),
            parent,
            flow.upstream,
            flow.local,
            flow.total,
            result=Numeral(flow.sent),
            rule=notation.rule(node, flow.position),
            working=When(is_product, product),
            formula=local_formula(node, flow.position, flow.local),
            join=When(flow.is_join, join),
            note=mistake_on(node, parent) or self.reasons.on_flow(flow),
            hint=hint,
            writes=writes,
            focus=[receiver, sender],
            wires=[key],
            origin=by_name(sender),
        )


def _is_product(sent: float, upstream: float, local: float) -> bool:
    return (sent != 0.0) | (upstream * local == 0.0)
