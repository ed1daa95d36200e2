"""A network's graph as a textbook has it: an equation for each named number, and for its gradient.

The sums and outputs of the neurons are named, and so is the loss. Any other node is written out
inside the formula that uses it, unless that would grow too long. The numbers stay the graph's own.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from autograd.core import ops
from autograd.engine import Value
from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.networks.weighted_sums import Firing
from autograd.view.phrases import Captioned, Numeral, Phrase, Slope, Variable, bare, rewritten, say
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.walkthrough.loss_terms import CrossEntropy, LossTerms
from autograd.view.walkthrough.passes import Passes, lost_digits, magnitude
from autograd.view.walkthrough.products import (
    Path,
    Product,
    along,
    as_factor,
    bracketed,
    gathered,
    lone,
    of_node,
    size_of,
    summed,
)
from autograd.view.walkthrough.questions import REST
from autograd.view.walkthrough.reasons import Reasons
from autograd.view.walkthrough.softmax import Softmax
from autograd.view.walkthrough.steps import Draft, worked

_MOST_INNER_NODES = 10
_WHAT_REST_IS = "The rest comes from the other samples."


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


class Equations:
    """The formulas of a network. They are worded when they are asked for, after any renaming.

    Args:
        sums: The weighted sums, in the order of working. Those of one group rank alike.
        outputs: The other nodes that must be named, such as the neurons' outputs.
        others: The sums of samples that are not worked through. What they add is called `rest`.

    Attributes:
        forward: The named nodes, in the order of working.
        softmax: For each probability, its softmax and its place there.
        cross_entropy: For each logit that one reads, the same.
        has_loss: Whether anything is computed after the last outputs.
        delta_names: What the gradient of a sum is called.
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
        self.delta_names: dict[Node, Phrase] = {}
        self._rank = {each.node: i for i, group in enumerate(sums) for each in group}
        self._hidden = set(others)
        self._place()
        softmaxes = [each for each in softmaxes if self._hidden.isdisjoint(each.logits)]
        read = {x for each in self.sums.values() for x in each.inputs}
        self._named = {passes.output, *self.sums, *outputs, *read}
        stops = self._named | self._hidden
        self._loss = None
        if passes.output not in {*self.sums, *outputs, *(p for s in softmaxes for p in s.shares)}:
            self._loss = LossTerms(passes.output, passes.uses, stops, softmaxes)
        self.has_loss = self._loss is not None
        fused = self._loss.cross_entropies if self._loss else []
        self.cross_entropy = {z: (e, i) for e in fused for i, z in enumerate(e.softmax.logits)}
        softmaxes += [each.softmax for each in fused]
        self.softmax = {p: (each, i) for each in softmaxes for i, p in enumerate(each.shares)}
        self._named.update(*(each.logits for each in softmaxes), self.softmax)
        # The nodes inside a softmax or a loss, whose gradients other formulas skip.
        self._skipped = {node for each in softmaxes for node in each.inner}
        self._skipped |= {p for each in fused for p in each.softmax.shares}
        self._skipped |= self._loss.inner - {passes.output} if self._loss else set()
        self._covered = self._skipped | {passes.output, *self.softmax}
        for each in self.sums.values():
            self._covered.update(_inside(each))
        self._inner = self._find_inner()
        # A named term of the loss has a constant gradient, which needs no step.
        terms = self._loss.terms if self._loss else []
        self._scales = {
            node: scale
            for scale, node in terms
            if node not in self._named and len(passes.uses.get(node, ())) == 1
        }
        # For each node: the named nodes whose formulas use it, and their slopes by it.
        self._uses: defaultdict[Node, list[tuple[Node, Callable[[], Product]]]] = defaultdict(list)
        self._paths: defaultdict[tuple[Node, Node], list[Path]] = defaultdict(list)
        self._locals: dict[tuple[Node, Node], Variable] = {}
        self._depth: dict[Node, int] = {}  # how many formulas lie between it and the last sums
        self._order(self._link(outputs))

    @cached_property
    def reasons(self) -> Reasons:
        """The notes, which write out a node that has no name here."""
        return Reasons(
            self.passes, partial(notation.operand, inner=self._inner | self._covered_only)
        )

    @cached_property
    def _covered_only(self) -> set[Node]:
        unnamed = (node for node in self._covered - self._named if node.parents)
        return {node for node in unnamed if node.op not in (ops.add, ops.sub)}

    # The structure

    def _place(self) -> None:
        """Rank each node by the last sum that it depends on, and hide those of other samples."""
        self._level = dict.fromkeys(self.sums, 0)
        for node in self.passes.nodes:
            ranked = [parent for parent in node.parents if parent in self._rank]
            self._level[node] = max((self._level.get(p, 0) for p in node.parents), default=0)
            if node in self.sums:
                self._level[node] += 1
            elif ranked and node not in self._hidden:
                self._rank[node] = max(map(self._rank.__getitem__, ranked))
            elif not self._hidden.isdisjoint(node.parents):
                self._hidden.add(node)

    def _find_inner(self) -> set[Node]:
        sizes: dict[Node, int] = {}
        apart = self._named | self._hidden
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
            is_given = node in self._hidden or node.role == "constant"
            if node not in arguments and not is_given and (node.op or node in self.softmax):
                arguments[node] = [*self._arguments(node)]
                stack += arguments[node]
        return arguments

    def _arguments(self, node: Node) -> Iterator[Node]:
        """What a node's formula reads. On the way, it notes each use for the chain rule."""
        if each := self.sums.get(node):
            for weight, x in zip(each.weights, each.inputs):
                self._uses[weight].append((node, partial(of_node, x)))
                if x.value is not None:
                    self._uses[x].append((node, partial(of_node, weight)))
            if each.bias:
                self._uses[each.bias].append((node, partial(Product, 1.0)))
            yield from each.inputs
        elif node in self.softmax:
            softmax, index = self.softmax[node]
            if node not in self._skipped:
                use = node, partial(self._through_softmax, softmax, index)
                self._uses[softmax.logits[index]].append(use)
            yield from softmax.logits
        elif self._loss and node is self.passes.output:
            for entropy in self._loss.cross_entropies:
                for i, logit in enumerate(entropy.softmax.logits):
                    self._uses[logit].append((node, partial(self._miss, entropy, i)))
                yield from entropy.softmax.shares
            for scale, term in self._loss.terms:
                yield from self._descend(node, term, scale, [], term is node)
        else:
            yield from self._descend(node, node, 1.0, [], True)

    def _descend(
        self, user: Node, node: Node, scale: float, path: Path, opens: bool
    ) -> Iterator[Node]:
        if opens or node in self._inner:
            self._covered.add(node)
            for i, parent in enumerate(node.parents):
                yield from self._descend(user, parent, scale, [*path, (node, i)], False)
        elif node.role != "constant":
            if user not in self._skipped:
                self._uses[node].append((user, partial(self._scaled, scale, path)))
                self._paths[user, node].append(path)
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
        used = (n for n in self.forward if n in self._uses and n not in self._skipped)
        nodes = {*self.sums, *moving.intersection(used).difference(self._scales)}

        def stage(node: Node) -> tuple[int, int]:
            if node.op:
                return -self._level[node], -self._depth[node]
            return -min((self._level[user] for user in self.users(node)), default=0), 1

        return sorted([*(node for node in self.forward if node in nodes), *leaves], key=stage)

    def users(self, node: Node) -> list[Node]:
        """The named nodes that its gradient comes from, once for each path."""
        return [user for user, _ in self._uses.get(node, ())]

    # The forward pass

    def loss_terms(self, dense: bool = False) -> list[Product]:
        """The terms of the loss. To be `dense` is to write those too whose target is 0."""
        assert self._loss is not None
        output, terms = self.passes.output, list[Product]()
        for entropy in self._loss.cross_entropies:
            terms += _log_terms(entropy, dense)
        hidden = []
        for scale, node in (term for term in self._loss.terms if term[0] != 0):
            if node in self._hidden:
                hidden += [Quantity(scale), node.quantity]
            elif node in self._inner or node is output:
                phrase = notation.operand(
                    node, self._inner | {node} if node is output else self._inner
                )
                terms.append(Product(scale, (phrase,), self.passes.size(node, self._inner)))
            else:
                terms.append(of_node(node)._replace(scale=scale))
        if hidden:
            rest = derive(lambda *xs: sum(k * x for k, x in zip(xs[::2], xs[1::2])), *hidden)
            terms.append(_rest(rest))
        return terms

    def formula(self, node: Node) -> tuple[Phrase, Quantity, str]:
        """A named node's formula, what it would come to if nothing cancelled, and its rule."""
        rule = ""
        if each := self.sums.get(node):
            terms = [*zip(each.weights, each.inputs), *([(each.bias,)] if each.bias else [])]
            formula, rule = notation.products(terms, by_name), "weighted sum"
            size = magnitude((t[0].quantity, t[1].quantity if len(t) > 1 else ONE) for t in terms)
        elif node in self.softmax:
            softmax, index = self.softmax[node]
            logits, size = [*map(by_name, softmax.logits)], node.quantity
            formula, rule = notation.share(logits, index), "softmax"
            if len(logits) == 1:
                formula, rule = say("sigmoid({})", bare(logits[0])), "a logit's probability"
        elif self._loss and node is self.passes.output:
            products = self.loss_terms()
            formula, size = summed(products), size_of(products)
            rule = "cross-entropy" if self._loss.cross_entropies else "the error"
        else:
            formula = notation.nested(node, self._inner, by_name)
            size = self.passes.size(node, self._inner)
        return formula, size, rule

    def value(self, node: Node) -> Draft:
        """The step that works out a named node."""
        formula, size, rule = self.formula(node)
        shown = node if node.value is not None else self.passes.output
        return worked(
            "forward",
            shown,
            by_name(node),
            formula,
            self.passes.numeral(node),
            size,
            asks=not (node.op and node.op.by_user),
            rule=rule,
            note=self.reasons.on_data(node) if shown is node else "",
        )

    # The backward pass

    def gradient_name(self, node: Node) -> Variable:
        """δ for a sum, and otherwise ∂L/∂x."""
        slope = self.delta_names.get(node) or Slope(by_name(self.passes.output), by_name(node))
        return Variable(slope, self.passes.total(node))

    def _scaled(self, scale: float, path: Path) -> Product:
        return Product(scale).times(along(self.passes, path, self._inner))

    def _miss(self, entropy: CrossEntropy, index: int) -> Product:
        p, y = entropy.softmax.shares[index], entropy.targets[index]
        size = magnitude([(p.quantity, ONE), (y.quantity, ONE)])
        return Product(entropy.scale, (bracketed((bare(by_name(p)), " − ", by_name(y))),), size)

    def _through_softmax(self, softmax: Softmax, index: int) -> Product:
        """p (g − Σ g p), where each g is the gradient of a probability."""
        used = [p for p in softmax.shares if p in self._uses or p is self.passes.output]
        mean = [self._upstream(p).times(of_node(p)) for p in used]
        share = softmax.shares[index]
        terms = [self._upstream(share)] * (share in used) + [Product(-1.0).times(t) for t in mean]
        return of_node(share).times(Product(1.0, (bracketed(summed(terms)),), size_of(terms)))

    def _upstream(self, node: Node) -> Product:
        if node is self.passes.output:
            return Product(self.passes.seed.value)
        if node in self._scales:
            return Product(self.passes.seed.value * self._scales[node])
        return lone(self.gradient_name(node))

    def chain_rule(self, node: Node, sums: bool = True) -> list[Product]:
        """A node's gradient, as a product for each use. Without `sums`, only the other uses."""
        through_sums, products = [], []
        for user, slope in self._uses.get(node, ()):
            if user in self.softmax:
                products.append(slope())
            elif user not in self.sums:
                products.append(self._upstream(user).times(slope()))
            elif sums and node in self._rank:
                through_sums.append(slope().times(self._upstream(user)))
            elif sums:
                through_sums.append(self._upstream(user).times(slope()))
        if len(through_sums) == 1 and not node.op and len(through_sums[0].factors) == 2:
            factors = map(Captioned, through_sums[0].factors, ("δ", "input"))
            through_sums = [through_sums[0]._replace(factors=tuple(factors))]
        if node is self.passes.output:
            products.append(self._upstream(node))
        products = through_sums + gathered(products)
        if sent := [f.sent for f in self.passes.uses.get(node, ()) if f.node not in self._covered]:
            products.append(_rest(derive(lambda *xs: sum(xs), *sent)))
        return products

    def activation(self, node: Node) -> Node | None:
        """The named node that a sum's whole gradient comes through, if there is just one."""
        users = set(self.users(node))
        is_complete = all(flow.node in self._covered for flow in self.passes.uses.get(node, ()))
        if len(users) != 1 or not is_complete or (self._loss and self.passes.output in users):
            return None
        return user if ((user := users.pop()), node) in self._paths else None

    def local(self, user: Node, node: Node) -> Variable:
        """The slope of a named node by one of its arguments, with its formula."""
        if (user, node) not in self._locals:
            self._locals[user, node] = self._local(user, node)
        return self._locals[user, node]

    def _local(self, user: Node, node: Node) -> Variable:
        paths = self._paths[user, node]
        parts = [
            derive(lambda *xs: math.prod(xs), *(self.passes.local(*e) for e in p)) for p in paths
        ]
        slope = derive(lambda *xs: sum(xs), *parts)
        formula = summed(gathered(self._scaled(1.0, path) for path in paths))
        if extra := self.passes.numeral(user).extra:  # for s (1 − s) and 1 − t²
            finer = _finer(user, derive(lambda n: n + 1.0, extra))
            formula = rewritten(formula, lambda piece: finer if piece == by_name(user) else piece)
        return Variable(Slope(by_name(user), by_name(node)), slope, definition=formula)

    def gradient(self, node: Node, through: Node | None = None, inline: bool = False) -> Draft:
        """The step that works out a node's gradient.

        Args:
            through: Its activation, whose slope then stands as one factor.
            inline: Whether to write out the gradient of that, which then needs no step.
        """
        name = self.gradient_name(node)
        facts: dict[str, Any] = {}
        if through:
            products = self.chain_rule(through) if inline else [self._upstream(through)]
            local = self.local(through, node)
            formula: Phrase = (
                Captioned(as_factor(products), "upstream"),
                " × ",
                Captioned(local, "slope"),
            )
            size = magnitude([(size_of(products), local.quantity)])
            facts = {"upstream": self.passes.total(through), "local": local.quantity}
            if self.passes.numeral(through).extra:
                facts["lost"] = self.passes.total(through)
        else:
            products = self.chain_rule(node)
            formula, size = summed(products), size_of(products)
        flows = self.passes.uses.get(node, ())
        note = self.reasons.on_flow(flows[0]) if len(flows) == 1 else self.reasons.on_total(node)
        return worked(
            "backward",
            through or node,
            name,
            formula,
            Numeral(name.quantity),
            size,
            parent=node,
            total=name.quantity,
            formula=say("{} = {} = {}", local, local.definition, Numeral(local.quantity))
            if through
            else "",
            join=_WHAT_REST_IS * any(product.is_rest for product in products),
            note=note,
            **facts,
        )


def _inside(each: Sum) -> Iterator[Node]:
    """The additions and products that make up a sum."""
    stack = [each.node]
    while stack:
        yield (node := stack.pop())
        if node not in each.products:
            stack += (
                parent for parent in node.parents if parent.parents and parent is not each.bias
            )


def _finer(node: Node, extra: Quantity) -> Variable:
    return Variable(by_name(node), node.quantity, extra=extra)


def _rest(quantity: Quantity) -> Product:
    return Product(1.0, (Captioned(Variable(REST, quantity), "other samples"),), quantity, True)


def _log_terms(entropy: CrossEntropy, dense: bool) -> Iterator[Product]:
    """`−y log p` for each class; for a sigmoid, `−(1 − y) log(1 − p)` as well."""
    for p, y in zip(entropy.softmax.shares, entropy.targets):
        outcomes = [(y.data, by_name(y), bare(by_name(p)))]
        if len(entropy.targets) == 1:
            extra = lost_digits(p.quantity, derive(lambda x: 1.0 - x, p.quantity))
            other = say("1 − {}", _finer(p, extra))
            outcomes.append((1 - y.data, say("(1 − {})", by_name(y)), other))
        for weight, target, share in outcomes:
            factors = (target,) * (dense or weight != 1) + (say("log({})", share),)
            if dense or weight:
                yield Product(-entropy.scale, factors, Quantity(weight))
