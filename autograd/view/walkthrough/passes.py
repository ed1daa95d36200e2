"""Both passes over a graph, recorded once, from which any step can be written on demand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from autograd.edges import NOTHING
from autograd.engine import Value
from autograd.graph import backward_pass
from autograd.view.graphs.notation import Spelling
from autograd.view.graphs.snapshot import snapshot
from autograd.view.walkthrough import reasons, steps
from autograd.view.walkthrough.reasons import Flow


def engine_gradients(order: Sequence[Value], seed: float) -> dict[int, float]:
    """By id, what `backward()` gives each Value of a whole graph. Every `.grad` is put back."""
    grads = [value.grad for value in order]
    try:
        for value in order:
            value.grad = NOTHING
        order[-1].backward(seed)
        return {id(value): value.grad for value in order}
    finally:
        for value, grad in zip(order, grads):
            value.grad = grad


class Passes:
    """The forward and the backward pass over a topological order that ends in the output.

    Attributes:
        nodes: One for each forward step.
        flows: One for each backward step.
        seed: The output's own gradient.
    """

    def __init__(self, order: Sequence[Value], seed: float, final: Mapping[int, float]) -> None:
        self.nodes, self.seed = snapshot(order, order[-1:], unique=True), seed
        self.flows: list[Flow] = []
        node_of = {id(node.value): node for node in self.nodes}
        totals = {id(order[-1]): seed}
        so_far: dict[int, float | None] = {}
        unsent = Counter(id(parent.value) for node in self.nodes for parent in node.parents)
        for edge in backward_pass(order, totals, lambda v: node_of[id(v)].local_grads, node_of):
            node, key = node_of[id(edge.node)], id(edge.parent)
            unsent[key] -= 1
            if not unsent[key] and key in totals:
                totals[key] = final[key]  # the engine adds a dot's terms in an order of its own
            before, so_far[key] = so_far.get(key), totals.get(key)
            self.flows.append(
                Flow(node, edge.position, edge.upstream, edge.local, before, so_far[key])
            )
        self._faults = reasons.forward_faults(self.nodes)

    @cached_property
    def _notes(self) -> list[str]:
        return list(reasons.backward_notes(self.flows, self._faults))

    def __len__(self) -> int:
        return len(self.nodes) + 1 + len(self.flows)

    def step(self, index: int, spell: Spelling) -> steps.Step:
        """The step at `index`, with names written by `spell`."""
        if index < len(self.nodes):
            node = self.nodes[index]
            return steps.forward_step(node, reasons.forward_note(node, self._faults), spell)
        if index == len(self.nodes):
            return steps.order_step(self.nodes, self.seed, spell)
        edge = index - len(self.nodes) - 1
        return steps.backward_step(self.flows[edge], self._notes[edge], spell)
