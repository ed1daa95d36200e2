"""Which nodes of a network get a step of their own, what each reads, and their order.

The sums and outputs of the neurons are named, and so is the loss. Any other node is written out
inside the formula that uses it, unless that would grow too long.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from autograd.core import ops
from autograd.engine import Value
from autograd.view.graphs import notation
from autograd.view.graphs.snapshot import Node
from autograd.view.networks.weighted_sums import Firing
from autograd.view.walkthrough.loss_terms import CrossEntropy, LossTerms
from autograd.view.walkthrough.passes import Passes
from autograd.view.walkthrough.products import Path
from autograd.view.walkthrough.softmax import Softmax

_MOST_INNER_NODES = 10


class Sum(NamedTuple):
    """A neuron's weighted sum. `products` are the nodes that multiply."""

    node: Node
    weights: Sequence[Node]
    inputs: Sequence[Node]
    bias: Node | None
    products: Collection[Node]


def sum_of(firing: Firing, node_of: Mapping[int, Node]) -> Sum:
    """A firing in nodes. `node_of` has them by the ids of their Values."""
    places = [(node_of[id(product)], position) for product, position in firing.places]
    weights = [notation.cofactor(*place) or place[0] for place in places]
    inputs = [product.parents[position] for product, position in places]
    bias = node_of.get(id(firing.bias))
    if firing.bias is not None and not isinstance(firing.bias, Value):
        bias = Node("constant", firing.bias)
    return Sum(node_of[id(firing.total)], weights, inputs, bias, {product for product, _ in places})


class Use(NamedTuple):
    """One way in which a named node's formula reads another node.

    Attributes:
        path: The edges that lead down to it, inside a formula that is written out.
        scale: The constant factor of a term of the loss.
        factor: In a weighted sum, what it is multiplied by.
        entropy: The cross-entropy that reads it as a logit.
    """

    user: Node
    path: Path = ()
    scale: float = 1.0
    factor: Node | None = None
    entropy: CrossEntropy | None = None


class Outline:
    """The named nodes of a network.

    Args:
        sums: The weighted sums, in the order of working. Those of one group rank alike.
        outputs: The other nodes that must be named, such as the neurons' outputs.
        others: The sums of samples that are not worked through. What they add is called `rest`.

    Attributes:
        forward: The named nodes, in the order of working.
        uses: For each node, the uses that its gradient comes through.
        inner: The nodes that are written out where they are used.
        hidden: The nodes that belong to the other samples.
        covered: The nodes that some formula accounts for.
        loss: Its terms, if anything is computed after the last outputs.
        scales: For each named term of the loss, its constant factor. Its gradient needs no step.
        softmax: For each probability, its softmax and its place there.
        cross_entropy: For each logit that one reads, the same.
    """

    def __init__(
        self,
        passes: Passes,
        sums: Sequence[Sequence[Sum]],
        outputs: Collection[Node],
        softmaxes: Sequence[Softmax],
        others: Collection[Node] = (),
    ) -> None:
        self.passes, self.sums = passes, {each.node: each for group in sums for each in group}
        self._rank = {each.node: i for i, group in enumerate(sums) for each in group}
        self.hidden = set(others)
        self._place()
        softmaxes = [each for each in softmaxes if self.hidden.isdisjoint(each.logits)]
        read = {x for each in self.sums.values() for x in each.inputs}
        self._named = {passes.output, *self.sums, *outputs, *read}
        stops = self._named | self.hidden
        self.loss = None
        if passes.output not in {*self.sums, *outputs, *(p for s in softmaxes for p in s.shares)}:
            self.loss = LossTerms(passes.output, passes.uses, stops, softmaxes)
        fused = self.loss.cross_entropies if self.loss else []
        self.cross_entropy = {z: (e, i) for e in fused for i, z in enumerate(e.softmax.logits)}
        softmaxes += [each.softmax for each in fused]
        self.softmax = {p: (each, i) for each in softmaxes for i, p in enumerate(each.shares)}
        self._named.update(*(each.logits for each in softmaxes), self.softmax)
        # The nodes inside a softmax or a loss, whose gradients other formulas skip.
        self._skipped = {node for each in softmaxes for node in each.inner}
        self._skipped |= {p for each in fused for p in each.softmax.shares}
        self._skipped |= self.loss.inner - {passes.output} if self.loss else set()
        self.covered = self._skipped | {passes.output, *self.softmax}
        for each in self.sums.values():
            self.covered.update(_inside(each))
        self.inner = self._find_inner()
        terms = self.loss.terms if self.loss else []
        self.scales = {
            node: scale
            for scale, node in terms
            if node not in self._named and len(passes.uses.get(node, ())) == 1
        }
        self.uses: defaultdict[Node, list[Use]] = defaultdict(list)
        self._depth: dict[Node, int] = {}  # how many formulas lie between it and the last sums
        self._order(self._link(outputs))

    def _place(self) -> None:
        """Rank each node by the last sum that it depends on, and hide those of other samples."""
        self._level = dict.fromkeys(self.sums, 0)
        for node in self.passes.nodes:
            ranked = [parent for parent in node.parents if parent in self._rank]
            self._level[node] = max((self._level.get(p, 0) for p in node.parents), default=0)
            if node in self.sums:
                self._level[node] += 1
            elif ranked and node not in self.hidden:
                self._rank[node] = max(map(self._rank.__getitem__, ranked))
            elif not self.hidden.isdisjoint(node.parents):
                self.hidden.add(node)

    def _find_inner(self) -> set[Node]:
        sizes: dict[Node, int] = {}
        apart = self._named | self.hidden
        for node in self.passes.nodes:
            if node.parents and node not in apart and notation.op_name(node):
                size = 1 + len(node.parents) // 4 + sum(sizes.get(p, 0) for p in node.parents)
                if size <= _MOST_INNER_NODES:
                    sizes[node] = size
        return set(sizes)

    def _link(self, outputs: Collection[Node]) -> dict[Node, list[Node]]:
        """Each named node that is needed, with the arguments of its formula."""
        arguments: dict[Node, list[Node]] = {}
        stack = [self.passes.output, *reversed([*self.sums, *outputs, *self.softmax])]
        while stack:
            node = stack.pop()
            is_given = node in self.hidden or node.role == "constant"
            if node not in arguments and not is_given and (node.op or node in self.softmax):
                arguments[node] = [*self._arguments(node)]
                stack += arguments[node]
        return arguments

    def _arguments(self, node: Node) -> Iterator[Node]:
        """What a node's formula reads. On the way, it notes each use for the chain rule."""
        if each := self.sums.get(node):
            for weight, x in zip(each.weights, each.inputs):
                self.uses[weight].append(Use(node, factor=x))
                if x.value is not None:
                    self.uses[x].append(Use(node, factor=weight))
            if each.bias:
                self.uses[each.bias].append(Use(node))
            yield from each.inputs
        elif node in self.softmax:
            softmax, index = self.softmax[node]
            if node not in self._skipped:
                self.uses[softmax.logits[index]].append(Use(node))
            yield from softmax.logits
        elif self.loss and node is self.passes.output:
            for entropy in self.loss.cross_entropies:
                for logit in entropy.softmax.logits:
                    self.uses[logit].append(Use(node, entropy=entropy))
                yield from entropy.softmax.shares
            for scale, term in self.loss.terms:
                yield from self._descend(node, term, scale, [], term is node)
        else:
            yield from self._descend(node, node, 1.0, [], True)

    def _descend(
        self, user: Node, node: Node, scale: float, path: Path, opens: bool
    ) -> Iterator[Node]:
        if opens or node in self.inner:
            self.covered.add(node)
            for i, parent in enumerate(node.parents):
                yield from self._descend(user, parent, scale, [*path, (node, i)], False)
        elif node.role != "constant":
            if user not in self._skipped:
                self.uses[node].append(Use(user, path, scale))
            yield node

    def _order(self, arguments: Mapping[Node, Sequence[Node]]) -> None:
        position = {node: float(i) for i, node in enumerate(self.passes.nodes)}
        for p, (softmax, index) in self.softmax.items():
            last = max(softmax.logits, key=lambda logit: position.get(logit, 0))
            position[p] = position.get(last, 0) + (index + 1) / (len(softmax.logits) + 1)
            self._rank[p] = max(self._rank.get(logit, -1) for logit in softmax.logits)
            self._level[p] = max(self._level.get(logit, 0) for logit in softmax.logits)
        depth = self._depth
        for node in sorted(arguments, key=position.__getitem__):
            near = (a for a in arguments[node] if self._level.get(a) == self._level[node])
            depth[node] = max((depth.get(a, 0) + 1 for a in near), default=0)
        sequence = {node: i for i, node in enumerate(self.sums)}
        # What depends on no sum comes first if a sum needs it. A penalty waits for the loss.
        needed = (self._rank.keys() & depth.keys()) - {self.passes.output}
        for node in reversed(depth):
            if node in needed:
                needed.update(arguments[node])

        def stage(node: Node) -> tuple[bool, float, int, int]:
            rank = self._rank.get(node, -1 if node in needed else math.inf)
            return node is self.passes.output, rank, depth[node], sequence.get(node, 0)

        self.forward = sorted(depth, key=stage)

    def backward(self, leaves: Sequence[Node]) -> list[Node]:
        """The nodes whose gradients lead to those of the `leaves`, and these, in working order."""
        moving = {*leaves, *self.sums}
        for node in self.passes.nodes:
            if not moving.isdisjoint(node.parents):
                moving.add(node)
        used = (n for n in self.forward if n in self.uses and n not in self._skipped)
        nodes = {*self.sums, *moving.intersection(used).difference(self.scales)}

        def stage(node: Node) -> tuple[int, int]:
            if node.op:
                return -self._level[node], -self._depth[node]
            return -min((self._level[user] for user in self.users(node)), default=0), 1

        return sorted([*(node for node in self.forward if node in nodes), *leaves], key=stage)

    def users(self, node: Node) -> list[Node]:
        """The named nodes that its gradient comes from, once for each path."""
        return [use.user for use in self.uses.get(node, ())]

    def depends_on_a_sum(self, node: Node) -> bool:
        """Whether it comes after a neuron that is worked through."""
        return node in self._rank

    def unnamed(self) -> set[Node]:
        """The nodes that a note should write out, since no step gives them a name."""
        inside = (node for node in self.covered - self._named if node.parents)
        return self.inner | {node for node in inside if node.op not in (ops.add, ops.sub)}

    def activation(self, node: Node) -> Node | None:
        """The named node that a sum's whole gradient comes through, if there is just one."""
        users = set(self.users(node))
        is_complete = all(flow.node in self.covered for flow in self.passes.uses.get(node, ()))
        if len(users) != 1 or not is_complete or (self.loss and self.passes.output in users):
            return None
        return users.pop() if self.uses[node][0].path else None


def _inside(each: Sum) -> Iterator[Node]:
    """The additions and products that make up a sum."""
    stack = [each.node]
    while stack:
        yield (node := stack.pop())
        if node not in each.products:
            stack += (
                parent for parent in node.parents if parent.parents and parent is not each.bias
            )
