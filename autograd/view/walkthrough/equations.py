"""A network's graph as a textbook has it: an equation for each named number, and for its gradient.

Only the formulas are made here. The numbers stay the graph's own.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Captioned, Numeral, Phrase, Slope, Variable, bare, rewritten, say
from autograd.view.quantities import ONE, Quantity, added, derive
from autograd.view.walkthrough.loss_terms import CrossEntropy
from autograd.view.walkthrough.outline import Outline, Use
from autograd.view.walkthrough.passes import lost_digits, magnitude
from autograd.view.walkthrough.products import (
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

_WHAT_REST_IS = "The rest comes from the other samples."


class Equations:
    """The formulas of an Outline. They are worded when they are asked for, after any renaming.

    Attributes:
        delta_names: What the gradient of each sum is called.
    """

    def __init__(self, outline: Outline) -> None:
        self.outline, self.passes = outline, outline.passes
        self.delta_names: dict[Node, Phrase] = {}
        self._locals: dict[tuple[Node, Node], Variable] = {}

    @cached_property
    def reasons(self) -> Reasons:
        """The notes."""
        return Reasons(self.passes, partial(notation.operand, inner=self.outline.unnamed()))

    # The forward pass

    def loss_terms(self, dense: bool = False) -> list[Product]:
        """The terms of the loss. To be `dense` is to write those too whose target is 0."""
        assert self.outline.loss is not None
        output, terms = self.passes.output, list[Product]()
        for entropy in self.outline.loss.cross_entropies:
            terms += _log_terms(entropy, dense)
        hidden: list[Quantity] = []
        for scale, node in (term for term in self.outline.loss.terms if term[0] != 0):
            if node in self.outline.hidden:
                hidden.append(derive(operator.mul, Quantity(scale), node.quantity))
            elif node in self.outline.inner or node is output:
                phrase = notation.operand(
                    node, self.outline.inner | {node} if node is output else self.outline.inner
                )
                terms.append(Product(scale, (phrase,), self.passes.size(node, self.outline.inner)))
            else:
                terms.append(of_node(node)._replace(scale=scale))
        if hidden:
            terms.append(_rest(added(hidden)))
        return terms

    def formula(self, node: Node) -> tuple[Phrase, Quantity, str]:
        """A named node's formula, what it would come to if nothing cancelled, and its rule."""
        rule = ""
        if each := self.outline.sums.get(node):
            terms = [*zip(each.weights, each.inputs), *([(each.bias,)] if each.bias else [])]
            formula, rule = notation.products(terms, by_name), "weighted sum"
            size = magnitude((t[0].quantity, t[1].quantity if len(t) > 1 else ONE) for t in terms)
        elif node in self.outline.softmax:
            softmax, index = self.outline.softmax[node]
            logits, size = [*map(by_name, softmax.logits)], node.quantity
            formula, rule = notation.share(logits, index), "softmax"
            if len(logits) == 1:
                formula, rule = say("sigmoid({})", bare(logits[0])), "a logit's probability"
        elif self.outline.loss and node is self.passes.output:
            products = self.loss_terms()
            formula, size = summed(products), size_of(products)
            rule = "cross-entropy" if self.outline.loss.cross_entropies else "the error"
        else:
            formula = notation.nested(node, self.outline.inner, by_name)
            size = self.passes.size(node, self.outline.inner)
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

    def _slope(self, node: Node, use: Use) -> Product:
        """The derivative of the user by the node, along this one use."""
        if use.entropy:
            return self._p_minus_y(use.entropy, use.entropy.softmax.logits.index(node))
        if use.factor:
            return of_node(use.factor)
        return Product(use.scale).times(along(self.passes, use.path, self.outline.inner))

    def _p_minus_y(self, entropy: CrossEntropy, index: int) -> Product:
        p, y = entropy.softmax.shares[index], entropy.targets[index]
        size = magnitude([(p.quantity, ONE), (y.quantity, ONE)])
        return Product(entropy.scale, (bracketed((bare(by_name(p)), " − ", by_name(y))),), size)

    def _through_softmax(self, softmax: Softmax, index: int) -> Product:
        """p (g − Σ g p), where each g is the gradient of a probability."""
        used = [p for p in softmax.shares if p in self.outline.uses or p is self.passes.output]
        mean = [self._upstream(p).times(of_node(p)) for p in used]
        share = softmax.shares[index]
        terms = [self._upstream(share)] * (share in used) + [Product(-1.0).times(t) for t in mean]
        return of_node(share).times(Product(1.0, (bracketed(summed(terms)),), size_of(terms)))

    def _upstream(self, node: Node) -> Product:
        if node is self.passes.output:
            return Product(self.passes.seed.value)
        if node in self.outline.scales:
            return Product(self.passes.seed.value * self.outline.scales[node])
        return lone(self.gradient_name(node))

    def chain_rule(self, node: Node, sums: bool = True) -> list[Product]:
        """A node's gradient, as a product for each use. Without `sums`, only the other uses."""
        through_sums, products = [], []
        for use in self.outline.uses.get(node, ()):
            if use.user in self.outline.softmax:
                products.append(self._through_softmax(*self.outline.softmax[use.user]))
            elif use.user not in self.outline.sums:
                products.append(self._upstream(use.user).times(self._slope(node, use)))
            elif sums:
                delta, slope = self._upstream(use.user), self._slope(node, use)
                # Textbooks write w × δ for a neuron's output, and δ × x for a weight.
                is_output = self.outline.depends_on_a_sum(node)
                through_sums.append(slope.times(delta) if is_output else delta.times(slope))
        if len(through_sums) == 1 and not node.op and len(through_sums[0].factors) == 2:
            factors = map(Captioned, through_sums[0].factors, ("δ", "input"))
            through_sums = [through_sums[0]._replace(factors=tuple(factors))]
        if node is self.passes.output:
            products.append(self._upstream(node))
        products = through_sums + gathered(products)
        if sent := [
            f.sent for f in self.passes.uses.get(node, ()) if f.node not in self.outline.covered
        ]:
            products.append(_rest(added(sent)))
        return products

    def local(self, user: Node, node: Node) -> Variable:
        """The slope of a named node by one of its arguments, with its formula."""
        if (user, node) not in self._locals:
            self._locals[user, node] = self._local(user, node)
        return self._locals[user, node]

    def _local(self, user: Node, node: Node) -> Variable:
        uses = [use for use in self.outline.uses[node] if use.user is user]
        parts = [
            derive(lambda *xs: math.prod(xs), *(self.passes.local(*e) for e in use.path))
            for use in uses
        ]
        formula = summed(gathered(self._slope(node, use) for use in uses))
        if extra := self.passes.numeral(user).extra:  # for s (1 − s) and 1 − t²
            finer = _finer(user, derive(lambda n: n + 1.0, extra))
            formula = rewritten(formula, lambda piece: finer if piece == by_name(user) else piece)
        return Variable(Slope(by_name(user), by_name(node)), added(parts), definition=formula)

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
