"""A node's operation and its derivatives, written as on a blackboard."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autograd import ops
from autograd.view.graphs.snapshot import Node
from autograd.view.text import number, operand, printable

# How to write one argument: by its name, or by its number.
Spelling = Callable[[Node], str]

_INFIX = {"+", "−", "×", "÷", "^"}
_MOST_TERMS = 5


def by_name(node: Node) -> str:
    """The name in full."""
    return by_number(node) if node.role == "constant" else node.name


def by_short_name(node: Node) -> str:
    """The name that is on the node's card."""
    return by_number(node) if node.role == "constant" else node.short


def by_number(node: Node) -> str:
    """The data."""
    return operand(node.data)


def symbol(node: Node) -> str:
    """The sign of the node's operation; empty for a leaf."""
    return printable(node.op.symbol) if node.op else ""


def expression(node: Node, spell: Spelling) -> str:
    """What the node computes: `a × b`, `sigmoid(z)`, `w0 × x0 + w1 × x1 + b`."""
    sign, parents = symbol(node), node.parents
    if node.op is ops.sum_of_products:
        n = len(parents) // 2
        terms = [*zip(parents[:n], parents[n:]), *zip(parents[2 * n :])]
        return _join(" + ", terms, lambda term: " × ".join(map(spell, term)))
    if sign in _INFIX and len(parents) == 2:
        return (sign if sign == "^" else f" {sign} ").join(map(spell, parents))
    if sign in ("−", "√") and len(parents) == 1:
        return sign + spell(parents[0])

    def argument(term: Sequence[Node]) -> str:
        spelled = spell(term[0])
        return number(term[0].data) if spelled == by_number(term[0]) else spelled

    return f"{sign}({_join(', ', list(zip(parents)), argument)})"


def _join(
    separator: str, terms: Sequence[Sequence[Node]], write: Callable[[Sequence[Node]], str]
) -> str:
    if len(terms) <= _MOST_TERMS:
        return separator.join(map(write, terms))
    return separator.join([write(terms[0]), write(terms[1]), "…", write(terms[-1])])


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


def derivative(node: Node, position: int, spell: Spelling) -> str:
    """The local derivative along one edge as a formula; empty if the op declares none."""
    assert node.op is not None
    if node.op is ops.sum_of_products:
        other = cofactor(node, position)
        return spell(other) if other else "1"
    formulas = node.op.formulas
    if len(formulas) == 1 and node.op.arity is None:
        position_of_formula = 0
    elif position < len(formulas):
        position_of_formula = position
    else:
        return ""
    formula = formulas[position_of_formula]
    arguments = map(spell, node.parents if node.op.arity else node.parents[:10])
    try:
        formula = formula.format(*arguments, out=spell(node), arg=spell(node.parents[position]))
    except (LookupError, ValueError, AttributeError, TypeError):
        return printable(formula)  # a user's formula whose braces are no placeholders
    return printable(formula)
