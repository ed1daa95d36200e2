"""Both passes over a graph, recorded once, from which any step can be written on demand."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from autograd.engine import Value
from autograd.graph import backward_pass
from autograd.view import reasons, steps
from autograd.view.notation import Spelling
from autograd.view.reasons import Flow
from autograd.view.snapshot import snapshot


class Passes:
    """The forward and the backward pass over a topological order that ends in the output.

    Attributes:
        nodes: One for each forward step.
        flows: One for each backward step.
        seed: The output's own gradient.
    """

    def __init__(self, order: Sequence[Value], seed: float) -> None:
        self.nodes, self.seed = snapshot(order, order[-1:], unique=True), seed
        self.flows: list[Flow] = []
        node_of = {id(node.value): node for node in self.nodes}
        totals = {id(order[-1]): seed}
        so_far: dict[int, float | None] = {}
        for edge in backward_pass(order, totals, lambda v: node_of[id(v)].local_grads, node_of):
            node, before = node_of[id(edge.node)], so_far.get(id(edge.parent))
            flow = Flow(node, edge.position, edge.upstream, edge.local, before, edge.total)
            self.flows.append(flow)
            so_far[id(edge.parent)] = edge.total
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
