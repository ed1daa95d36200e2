"""A node's operation and its derivatives, written as on a blackboard."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from string import Formatter

from autograd.core import ops
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Abridged, Name, Phrase, Variable, bare, factor, joined, say
from autograd.view.text import printable

# How to write one argument: by its name, or by its number.
Spelling = Callable[[Node], Phrase]

_BINDING = {"+": 1, "Σ": 1, "−": 1, "×": 2, "÷": 2, "%": 2, "//": 2, "√": 3, "^": 4}
_COMPARISONS = {"<", "≤", ">", "≥", "==", "≠"}
_MOST_TERMS = 7


def by_name(node: Node) -> Phrase:
    """The name, or a constant's number."""
    if node.role != "constant":
        return Variable(Name(node.name, node.short), node.quantity)
    # The number of softmax's shift would give away its largest logit.
    return (
        Variable("max", node.quantity, definition=expression(node, by_name))
        if node.op
        else by_number(node)
    )


def by_number(node: Node) -> Phrase:
    """The data."""
    return factor(node.quantity)


def symbol(node: Node) -> str:
    """The sign of the node's operation; empty for a leaf."""
    return printable(node.op.symbol) if node.op else ""


def expression(node: Node, spell: Spelling) -> Phrase:
    """What the node computes: `a × b`, `sigmoid(z)`, `w0 × x0 + w1 × x1 + b`."""
    sign, parents = symbol(node), node.parents
    if node.op is ops.sum_of_products:
        n = len(parents) // 2
        return products([*zip(parents[:n], parents[n:]), *zip(parents[2 * n :])], spell)
    if node.op is ops.add:
        return products([*zip(parents)], spell)
    if sign in _COMPARISONS:
        return "[", joined(f" {sign} ", (bare(spell(parent)) for parent in parents)), "]"
    if sign in _BINDING and len(parents) == 2:
        return joined(sign if sign == "^" else f" {sign} ", map(spell, parents))
    if sign in ("−", "√") and len(parents) == 1:
        return sign, spell(parents[0])
    return sign, "(", abridged(", ", [bare(spell(parent)) for parent in parents]), ")"


def nested(node: Node, inner: Container[Node], spell: Spelling) -> Phrase:
    """The expression, with those of the `inner` nodes in place of their names."""

    def argument(parent: Node) -> Phrase:
        if parent not in inner:
            return spell(parent)
        phrase = nested(parent, inner, spell)
        outside, inside = _BINDING.get(symbol(node), 0), _BINDING.get(symbol(parent), 5)
        is_first = parent is node.parents[0] and len(node.parents) == 2 and outside < 4
        if node.op is ops.sum_of_products:
            outside, is_first = 2, False
        return phrase if inside + is_first > outside else ("(", phrase, ")")

    if is_cross_entropy(node):
        label, *logits = node.parents
        return say("−log({})", share([*map(argument, logits)], int(label.data)))
    return expression(node, argument)


def is_cross_entropy(node: Node) -> bool:
    """Whether it is the loss of one sample, from a class number and the logits."""
    return node.op is not None and node.op.name == "cross_entropy" and not node.op.by_user


def share(logits: Sequence[Phrase], index: int) -> Phrase:
    """One output of softmax."""
    powers = [say("exp({})", bare(logit)) for logit in logits]
    return say("{} ÷ ({})", powers[index], abridged(" + ", powers))


def products(terms: Sequence[Sequence[Node]], spell: Spelling) -> Phrase:
    """A sum of products, from the factors of each."""
    return abridged(" + ", [joined(" × ", map(spell, term)) for term in terms])


def abridged(separator: str, terms: Sequence[Phrase]) -> Phrase:
    """The terms; if they are many, the first two and the last."""
    whole = joined(separator, terms)
    if len(terms) <= _MOST_TERMS:
        return whole
    return Abridged(joined(separator, [*terms[:2], "…", terms[-1]]), whole)


def cofactor(node: Node, position: int) -> Node | None:
    """What the parent at `position` is multiplied by, in a product or a dot."""
    n = len(node.parents) // 2
    if node.op in (ops.mul, ops.sum_of_products) and position < 2 * n:
        return node.parents[(position + n) % (2 * n)]
    return None


def rule(node: Node, position: int) -> str:
    """The name of the rule for one edge."""
    assert node.op is not None
    is_bias = node.op is ops.sum_of_products and cofactor(node, position) is None
    return printable(ops.add.rule if is_bias else node.op.rule)


def derivative(node: Node, position: int, spell: Spelling = by_name) -> Phrase:
    """The local derivative along one edge as a formula; empty if that would be a bare number."""
    assert node.op is not None
    if other := cofactor(node, position):
        return "" if other.role == "constant" else spell(other)
    formulas = node.op.formulas
    which = 0 if len(formulas) == 1 and node.op.arity is None else position
    if which >= len(formulas) or formulas[which].lstrip("−").isdecimal():
        return ""
    fields = {str(i): parent for i, parent in enumerate(node.parents[:10])}
    fields |= {"out": node, "arg": node.parents[position]}
    formula = printable(formulas[which])
    try:
        pieces = Formatter().parse(formula)
        return tuple((words, spell(fields[key]) if key else "") for words, key, *_ in pieces)
    except (LookupError, ValueError):
        return formula  # a user's formula whose braces are no placeholders
