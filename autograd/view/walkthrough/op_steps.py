"""The steps op by op: each node forward, and then each edge, in reverse or in forward mode."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from autograd.core.ieee import select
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
    Variable,
    When,
    factor,
    in_numbers,
    joined,
    say,
)
from autograd.view.quantities import ONE, ZERO, Quantity, derive
from autograd.view.text import clip
from autograd.view.walkthrough.passes import Flow, Passes, lost_digits, magnitude
from autograd.view.walkthrough.questions import Question, margin_of_sum
from autograd.view.walkthrough.reasons import Reasons
from autograd.view.walkthrough.steps import Draft, Script, worked

_LONGEST_ORDER = 30
_MOST_RANKS = 200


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
    return Script(
        drafts,
        {node: [(node, "data")] for node in nodes},
        slots,
        passes.leaves,
        partial(card_scene, nodes, caption),
        passes.weights(),
        steps.gradient,
    )


class _OpSteps:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.reasons, self.source = passes, Reasons(passes), passes.source
        self.received: defaultdict[Node, list[Flow]] = defaultdict(list)
        for flow in passes.flows:
            self.received[flow.node if self.source else flow.parent].append(flow)
        self.ranked = passes.nodes if len(passes.nodes) <= _MOST_RANKS and not self.source else ()

    def derivative(self, node: Node) -> Phrase:
        """What the second pass works out at a node."""
        if self.source:
            return Slope(by_name(node), by_name(self.source), "d")
        return by_name(node), ".grad"

    def gradient(self, node: Node) -> Variable:
        """∂out/∂w, which the steps call w.grad."""
        total, slope = self.passes.total(node), Slope(by_name(self.passes.output), by_name(node))
        return Variable(slope, total, definition=Variable(self.derivative(node), total))

    def forward(self, node: Node) -> Draft:
        if node.parents:
            formula, size = notation.nested(node, (), by_name), self.passes.size(node)
            result, is_known = self.passes.numeral(node), bool(notation.op_name(node))
            draft = worked("forward", node, by_name(node), formula, result, size, asks=is_known)
        else:
            role = "" if node.op else node.role
            draft = Draft("forward", node, by_name(node), result=Numeral(node.quantity), rule=role)
        if mistake := mistake_on(node, None):
            draft = replace(draft, working="", questions=())  # the result does not follow from it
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
            questions=[*self.questions(flow, sender, receiver, When(is_product, product))],
            writes=writes,
            focus=[receiver, sender],
            wires=[key],
            origin=by_name(sender),
        )

    def questions(
        self, flow: Flow, sender: Node, receiver: Node, working: Phrase
    ) -> Iterator[Question]:
        """What the edge sends; and after the last of several paths, their sum."""
        node, phase = flow.node, "tangent" if self.source else "backward"
        definition = notation.explicit_derivative(node, flow.position)
        # A division keeps its formula, since 0.3333 is not quite 1 / 3.
        if notation.has_constant_slope(node, flow.position) and notation.op_name(node) != "div":
            definition = Numeral(flow.local)
        if mistake_on(node, flow.parent):
            definition = ""
        local = Variable(
            Slope(by_name(node), by_name(flow.parent)), flow.local, definition=definition
        )
        name, answer = self.derivative(receiver), Numeral(flow.sent)
        formula = Variable(self.derivative(sender), flow.upstream), " × ", local
        finer = self.passes.numeral(node).extra
        size = magnitude([(flow.sent, ONE)])
        margin = derive(margin_of_sum, flow.sent, size, flow.upstream if finer else ZERO)
        # A slope such as 1 − t² or cos(x) may lose digits, so its arguments get more.
        extra = None
        if not notation.cofactor(node, flow.position):
            extra = derive(_two_more, finer or ZERO)
        yield Question(phase, name, formula, answer, working, " += ", margin, extra)
        flows = self.received[receiver]
        if len(flows) > 1 and flow is flows[-1]:
            senders = (by_name(f.parent if self.source else f.node) for f in flows)
            shares = [Variable(("(from ", s, ")"), f.sent) for s, f in zip(senders, flows)]
            total = notation.abridged(" + ", shares)
            extra = lost_digits(magnitude((f.sent, ONE) for f in flows), flow.total)
            yield Question(phase, name, total, Numeral(flow.total), in_numbers(total, extra))


def _two_more(extra: float) -> float:
    return select(extra > 0.0, extra, 0.0) + 2.0


def _is_product(sent: float, upstream: float, local: float) -> bool:
    return (sent != 0.0) | (upstream * local == 0.0)
