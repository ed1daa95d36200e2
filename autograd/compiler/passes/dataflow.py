"""The graph that the compiler's passes work on: plain arithmetic, with no calculus left in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from autograd.core.tape import CONSTANT, INPUT, Instruction, Tape

# This instruction marks a node whose value a Product computes.
DOT: Instruction = ("dot",)


class Product(NamedTuple):
    """`outputs[j] = sum(weights[j][k] * inputs[k])`, where all rows share the weights."""

    outputs: list[int]
    weights: list[Sequence[int]]
    inputs: Sequence[int]


class OuterProduct(NamedTuple):
    """`totals[starts[j] + k] += left[j] * right[k]`, summed over the rows of a batch."""

    starts: list[int]
    left: list[int]
    right: Sequence[int]


@dataclass
class Dataflow:
    """A straight-line program, which prints readably.

    Attributes:
        nodes: Each node's instruction and arguments.
        constants: The value of each constant node.
        varying: For each node, whether it differs from row to row. The others are uniform.
        order: The nodes to compute, each after its arguments.
        outputs: The nodes that are results for each row.
        sums: `(position, node)`: the node, summed over the batch, is added to `totals[position]`.
    """

    nodes: list[Instruction]
    constants: dict[int, float]
    varying: list[bool]
    order: list[int]
    outputs: list[int] = field(default_factory=list)
    sums: list[tuple[int, int]] = field(default_factory=list)
    products: list[Product] = field(default_factory=list)
    outer_products: list[OuterProduct] = field(default_factory=list)

    @classmethod
    def from_tape(
        cls,
        tape: Tape,
        row_inputs: Iterable[int] = (),
        outputs: Iterable[int] = (),
        sums: Iterable[tuple[int, int]] = (),
    ) -> Dataflow:
        """The tape's instructions, where `row_inputs` are the inputs that differ by row."""
        nodes = tape.nodes
        varying = [False] * len(nodes)
        for i in row_inputs:
            varying[i] = True
        order = [i for i, node in enumerate(nodes) if node is not INPUT and node is not CONSTANT]
        if any(varying):
            for i in order:
                node = nodes[i]
                varying[i] = (
                    varying[node[1]] or varying[node[-1]] or (len(node) == 4 and varying[node[2]])
                )
        return cls(nodes, tape.constants, varying, order, list(outputs), list(sums))

    def copy(self) -> Dataflow:
        """A graph that a pass can add nodes to."""
        nodes, constants, varying = self.nodes.copy(), self.constants.copy(), self.varying.copy()
        return replace(self, nodes=nodes, constants=constants, varying=varying)

    def add(self, *node: object, varying: bool = True) -> int:
        """Add a node. The caller must place it in `order`."""
        self.nodes.append(node)
        self.varying.append(varying)
        return len(self.nodes) - 1

    def add_constant(self, number: float) -> int:
        """A new node for a constant."""
        self.nodes.append(CONSTANT)
        self.varying.append(False)
        self.constants[len(self.nodes) - 1] = number
        return len(self.nodes) - 1

    def is_zero(self, node: int) -> bool:
        """Whether the node is the constant 0."""
        return self.constants.get(node) == 0.0

    def zero(self) -> int:
        """A node that is the constant 0. Any graph with a gate has one; otherwise -1."""
        return next(filter(self.is_zero, self.constants), -1)

    def roots(self) -> Iterator[int]:
        """The nodes that outputs, sums and matrix products read."""
        yield from self.outputs
        yield from (node for _, node in self.sums)
        for product in self.products:
            yield from product.inputs
            for row in product.weights:
                yield from row
        for outer in self.outer_products:
            yield from (*outer.left, *outer.right)

    def use_counts(self) -> list[int]:
        """How many times each node is used. Uses by dead code are not counted."""
        uses, nodes = [0] * len(self.nodes), self.nodes
        for root in self.roots():
            uses[root] += 1
        for i in reversed(self.order):
            if uses[i]:
                for arg in nodes[i][1:]:
                    uses[arg] += 1
        return uses

    def pruned(self) -> Dataflow:
        """The graph without the nodes that nothing needs."""
        uses = self.use_counts()
        return replace(self, order=[i for i in self.order if uses[i]])

    def names(self, nodes: Iterable[int]) -> str:
        """These nodes, as they are printed."""
        return " ".join(f"{self.constants[n]:g}" if n in self.constants else f"%{n}" for n in nodes)

    def __str__(self) -> str:
        names = self.names
        dots = {
            output: f"dot [{names(row)}] [{names(product.inputs)}]"
            for product in self.products
            for output, row in zip(product.outputs, product.weights)
        }
        lines = [
            f"%{i} = " + (dots.get(i) or f"{self.nodes[i][0]} {names(self.nodes[i][1:])}")
            for i in self.order
        ]
        lines += [
            f"totals{outer.starts} += outer [{names(outer.left)}] [{names(outer.right)}]"
            for outer in self.outer_products
        ]
        lines += [f"totals[{position}] += {names([node])}" for position, node in self.sums]
        return "\n".join(lines + [f"return {names(self.outputs)}"] * bool(self.outputs))
