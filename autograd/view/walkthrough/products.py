"""Sums of products in symbols, with their constant factors gathered: the form of a chain rule."""

from __future__ import annotations

import math
import operator
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from autograd.core import ops
from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Phrase, Slope, Variable, bare, joined, write
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.text import number
from autograd.view.walkthrough.passes import Passes, magnitude

Path = Sequence[tuple[Node, int]]  # edges, from a node down to one that it depends on


class Product(NamedTuple):
    """`scale × factor × factor`.

    Attributes:
        size: What its factors would multiply to if nothing inside them cancelled.
        is_rest: Whether it is the share of the samples that are not worked through.
    """

    scale: float
    factors: tuple[Phrase, ...] = ()
    size: Quantity = ONE
    is_rest: bool = False

    def times(self, other: Product) -> Product:
        """This product and then the other."""
        size = other.size if self.size is ONE else derive(operator.mul, self.size, other.size)
        return Product(self.scale * other.scale, self.factors + other.factors, size)


def lone(variable: Variable) -> Product:
    """A product with one factor."""
    return Product(1.0, (variable,), variable.quantity)


def of_node(node: Node) -> Product:
    """A node as a factor."""
    return Product(1.0, (by_name(node),), node.quantity)


def size_of(products: Iterable[Product]) -> Quantity:
    """What their sum would be if nothing in it cancelled."""
    return magnitude((Quantity(p.scale) if p.scale != 1 else ONE, p.size) for p in products)


def bracketed(phrase: Phrase) -> Phrase:
    """A sum as a factor."""
    return "(", phrase, ")"


def _opened(phrase: Phrase) -> Phrase:
    is_bracketed = isinstance(phrase, tuple) and phrase[::2] == ("(", ")") and len(phrase) == 3
    return phrase[1] if is_bracketed and isinstance(phrase, tuple) else bare(phrase)


def _scale(scale: float) -> str:
    """0.25 or 2/3, whichever is exact in a few digits."""
    if math.isfinite(scale) and len(number(scale, 12)) > 6:
        ratio = Fraction(scale).limit_denominator(10_000)
        if math.isclose(ratio, scale, rel_tol=1e-12) and ratio.denominator > 1:
            return f"{ratio.numerator}/{ratio.denominator}"
    return number(scale, 12)


def summed(products: Sequence[Product]) -> Phrase:
    """`0.5 × (a + b) − c`: the products that have one scale share it."""
    groups: defaultdict[tuple[str, bool, bool], list[Product]] = defaultdict(list)
    for product in products:
        groups[number(product.scale, 12), bool(product.factors), product.is_rest].append(product)
    parts: list[Phrase] = []
    body: Phrase
    for group in groups.values():
        scale, terms = group[0].scale, [joined(" × ", product.factors) for product in group]
        if not group[0].factors:
            scale, body = scale * len(group), _scale(abs(scale) * len(group))
        elif scale == 1:
            is_alone = len(products) == len(group[0].factors) == 1
            body = _opened(group[0].factors[0]) if is_alone else notation.abridged(" + ", terms)
        else:
            body = bracketed(notation.abridged(" + ", terms)) if terms[1:] else terms[0]
            body = (f"{_scale(abs(scale))} × " * (scale != -1), body)
        parts += [(" − " if parts else "−") if scale < 0 else " + " * bool(parts), body]
    return tuple(parts) or "0"


def as_factor(products: Sequence[Product]) -> Phrase:
    """Their sum, ready to be multiplied."""
    if len(products) == 1 and products[0].scale == 1 and products[0].factors:
        return joined(" × ", products[0].factors)
    is_plain = len(products) == 1 and products[0].scale >= 0
    return summed(products) if is_plain else bracketed(summed(products))


def gathered(products: Iterable[Product]) -> list[Product]:
    """The products, with those that have the same factors made one, as the two paths of w × w."""
    found: dict[str, Product] = {}
    for product in products:
        key = write(joined(" ", product.factors), 17)
        earlier = found.get(key)
        found[key] = product._replace(scale=product.scale + earlier.scale) if earlier else product
    return [product for product in found.values() if product.scale != 0]


def along(passes: Passes, path: Path, inner: Container[Node]) -> Product:
    """The product of the local derivatives on a path, with the `inner` nodes written out."""

    def size(node: Node) -> Quantity:
        return passes.size(node, inner) if node in inner else node.quantity

    product = Product(1.0)
    for (node, position), following in zip(path, [*path[1:], None]):
        local, parent = passes.local(node, position), node.parents[position]
        if notation.has_constant_slope(node, position):
            slope = Product(local.value)
        elif node.op is ops.pow_by_constant and node.parents[1].data == 2:
            slope = Product(2.0, (notation.operand(parent, inner),), size(parent))
            if following == (parent, 1) and parent.op is ops.sub:
                # Textbooks write o − t, whichever way round the loss has it.
                target, output = (notation.operand(each, inner) for each in parent.parents)
                slope = Product(-2.0, (bracketed((bare(output), " − ", target)),), slope.size)
        elif other := notation.cofactor(node, position):
            slope = Product(1.0, (notation.operand(other, inner),), size(other))
        elif formula := notation.explicit_derivative(node, position, inner):
            is_sum = notation.is_sum(formula)
            slope = Product(1.0, (bracketed(formula) if is_sum else formula,), local)
        else:
            slope = lone(Variable(Slope(by_name(node), by_name(parent)), local))
        product = product.times(slope)
    return product
