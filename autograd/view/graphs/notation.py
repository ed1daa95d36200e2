"""A node's operation and its derivatives, written as on a blackboard."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from itertools import pairwise
from string import Formatter

from autograd.core import ops
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Abridged, Name, Phrase, Variable, bare, factor, joined, say, write
from autograd.view.text import printable

# How to write one argument: by its name, or by its number.
Spelling = Callable[[Node], Phrase]

_BINDING = {"+": 1, "Σ": 1, "−": 1, "×": 2, "÷": 2, "%": 2, "//": 2, "√": 3, "^": 4}
_COMPARISONS = {"<", "≤", ">", "≥", "==", "≠"}
_MOST_TERMS = 7
_OPERATOR = re.compile(r"[-−+*×·/÷^]")
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
# Where an op's own words for a derivative leave out a number that it depends on.
_IN_FULL = {
    "maximum": ("[{0} > {1}] + [{0} == {1}] / 2", "[{1} > {0}] + [{0} == {1}] / 2"),
    "minimum": ("[{0} < {1}] + [{0} == {1}] / 2", "[{1} < {0}] + [{0} == {1}] / 2"),
    "clip": ("[{1} ≤ {0} ≤ {2}]", "[{0} < {1} ≤ {2}]", "[max({0}, {1}) > {2}]"),
    "where": ("0", "[{0} ≠ 0]", "[{0} == 0]"),
}


def by_name(node: Node) -> Phrase:
    """The name, or a constant's number."""
    if node.role != "constant":
        return Variable(_as_one_name(node.name, node.short), node.quantity)
    # The number of softmax's shift would give away its largest logit.
    return (
        Variable("max", node.quantity, definition=expression(node, by_name))
        if node.op
        else by_number(node)
    )


@lru_cache(maxsize=8192)
def _as_one_name(full: str, short: str) -> Name:
    """A label such as `a + b` or `2` is set apart, or it would read as part of its formula."""
    if _OPERATOR.search(full) and _OPERATOR.search(_outside_brackets(full)):
        return Name(f"({full})", f"({short})")
    return Name(f"“{full}”", f"“{short}”") if _NUMBER.fullmatch(full) else Name(full, short)


def by_number(node: Node) -> Phrase:
    """The data."""
    return factor(node.quantity)


def symbol(node: Node) -> str:
    """The sign of the node's operation; empty for a leaf."""
    return printable(node.op.symbol) if node.op else ""


def op_name(node: Node) -> str:
    """The name of the node's op, if that is the library's own. A user's may mean anything."""
    return node.op.name if node.op and not node.op.by_user else ""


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


def _binding(node: Node) -> int:
    """How tightly its formula holds together; 5 for a call."""
    return 1 if op_name(node) == "cross_entropy" else _BINDING.get(symbol(node), 5)


def nested(node: Node, inner: Container[Node], spell: Spelling) -> Phrase:
    """The expression, with those of the `inner` nodes in place of their names."""

    def argument(parent: Node) -> Phrase:
        if parent not in inner:
            return spell(parent)
        phrase = nested(parent, inner, spell)
        outside, inside = _BINDING.get(symbol(node), 0), _binding(parent)
        is_first = parent is node.parents[0] and len(node.parents) == 2 and outside < 4
        if node.op is ops.sum_of_products:
            outside, is_first = 2, False
        return phrase if inside + is_first > outside else ("(", phrase, ")")

    if op_name(node) == "cross_entropy":
        label, *logits = node.parents
        return say("−log({})", share([*map(argument, logits)], int(label.data)))
    return expression(node, argument)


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


def operand(node: Node, inner: Container[Node], binding: int = 2) -> Phrase:
    """A node as a factor: by name or, if it is `inner`, written out. A `binding` of 0 never
    brackets it, and one of 5 always does unless it is a call."""
    if node not in inner:
        return by_name(node) if binding else bare(by_name(node))
    phrase = nested(node, inner, by_name)
    is_loose = _binding(node) < binding or (binding and symbol(node) in ("%", "//"))
    return ("(", phrase, ")") if is_loose else phrase


def _template(node: Node, position: int) -> str:
    formulas = node.op.formulas if node.op else ()
    which = 0 if len(formulas) == 1 and node.op and node.op.arity is None else position
    return printable(formulas[which]) if which < len(formulas) else ""


def has_constant_slope(node: Node, position: int) -> bool:
    """Whether the local derivative along an edge stays the same whatever is edited."""
    other = node.parents[1] if op_name(node) == "div" and not position else cofactor(node, position)
    if other:
        return other.role == "constant"
    is_bias = node.op is ops.sum_of_products or symbol(node) in _COMPARISONS
    return is_bias or _template(node, position).lstrip("−").isdecimal()


def _filled(
    template: str, node: Node, position: int, spell: Callable[[Node, str], Phrase]
) -> Phrase:
    """`spell` is also given the character before the field and the one after it."""
    fields = {str(i): parent for i, parent in enumerate(node.parents[:10])}
    fields |= {"out": node, "arg": node.parents[position]}
    parsed = [(words, key) for words, key, *_ in Formatter().parse(template)]
    return tuple(
        (words, spell(fields[key], words[-1:] + following[:1]) if key else "")
        for (words, key), (following, _) in pairwise([*parsed, ("", None)])
    )


def derivative(node: Node, position: int) -> Phrase:
    """The local derivative along one edge as a formula; empty if that would be a bare number."""
    if other := cofactor(node, position):
        return "" if other.role == "constant" else by_name(other)
    template = _template(node, position)
    if template.lstrip("−").isdecimal():
        return ""
    try:
        return _filled(template, node, position, lambda field, _: by_name(field))
    except (LookupError, ValueError):
        return template  # a user's formula whose braces are no placeholders


def explicit_derivative(node: Node, position: int, inner: Container[Node] = ()) -> Phrase:
    """A local derivative that names all that it depends on, and still reads right in numbers.

    It is empty if the op has no such formula.
    """
    if op_name(node) == "cross_entropy":
        label, *logits = node.parents
        p = share([operand(logit, inner, 0) for logit in logits], position - 1)
        return p, " − 1" * (position - 1 == label.data)
    if other := cofactor(node, position):
        return operand(other, inner)
    in_full = _IN_FULL.get(op_name(node))
    template = in_full[position] if in_full else _template(node, position)
    template = re.sub(r"(?<=[\d}]) (?=[({])", " · ", template)

    def spell(field: Node, around: str) -> Phrase:
        return operand(field, inner, 0 if around in ("()", "[ ") else 5)

    try:
        return _filled(template, node, position, spell) if "{" in template else ""
    except (LookupError, ValueError):
        return ""


def is_sum(formula: Phrase) -> bool:
    """Whether a formula needs brackets before it is multiplied."""
    return bool(re.search(r"^−| [+−] ", _outside_brackets(write(formula))))


def _outside_brackets(text: str) -> str:
    removed = 1
    while removed:
        text, removed = re.subn(r"\([^()]*\)|\[[^][]*\]", "0", text)
    return text
