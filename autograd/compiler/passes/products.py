"""The pass that finds matrix products, however the user wrote them.

Sums of (uniform * varying) terms that have the same varying factors become one Product:

    %6 = mul %w0 %x0      %10 = mul %w2 %x0
    %7 = mul %w1 %x1      %11 = mul %w3 %x1      ->     %14 = dot [%w0 %w1] [%x0 %x1]
    %8 = add %6 %7        %12 = add %10 %11             %9  = add %14 %b0
    %9 = add %8 %b0       %13 = add %12 %b1             %15 = dot [%w2 %w3] [%x0 %x1]
                                                        %13 = add %15 %b1

A layer's forward pass has this form, and so has the gradient of its inputs.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from autograd.compiler.passes.dataflow import DOT, Dataflow, Product
from autograd.compiler.passes.terms import Factor, factor_node, gated, terms_of
from autograd.core.tape import INPUT


class _Sum(NamedTuple):
    root: int
    weights: tuple[int, ...]
    rest: list[int]


def find_products(graph: Dataflow, move_gates_after: int | None = None) -> Dataflow:
    """Replace groups of sums by Products.

    Args:
        graph: The graph.
        move_gates_after: In nodes after this one, `select(c, w * x, 0)` may be read as
            `w * select(c, x, 0)`. Where the two differ, the second is nan, which the caller must
            check for.
    """
    graph = graph.copy()
    nodes, varying, uses = graph.nodes, graph.varying, graph.use_counts()
    groups: dict[tuple[Factor, ...], list[_Sum]] = defaultdict(list)
    opened: set[int] = set()
    for root in reversed(graph.order):
        if root in opened or nodes[root][0] != "add" or not (uses[root] and varying[root]):
            continue
        factors: list[Factor] = []
        weights, rest = [], []
        for term in terms_of(graph, root, uses, opened):
            node = nodes[term]
            if node[0] == "mul" and varying[node[1]] != varying[node[2]]:
                factors.append(node[1] if varying[node[1]] else node[2])
                weights.append(node[2] if varying[node[1]] else node[1])
            elif move_gates_after is not None and (
                pair := _gated_pair(graph, term, move_gates_after)
            ):
                weights.append(pair[0])
                factors.append(pair[1])
            elif not graph.is_zero(term):
                rest.append(term)
        if len(factors) > 1:
            groups[tuple(factors)].append(_Sum(root, tuple(weights), rest))

    zero = graph.zero()
    before: dict[int, list[int]] = defaultdict(list)
    graph.products = graph.products.copy()
    for shared, sums in groups.items():
        if len(sums) * len(shared) < (16 if len(sums) > 1 else 64):
            continue  # a product this small is quicker as scalar code
        sums.reverse()
        inputs = [factor_node(graph, factor, zero, before[sums[0].root]) for factor in shared]
        outputs = [_rewrite(graph, found, before[found.root]) for found in sums]
        graph.products.append(Product(outputs, [found.weights for found in sums], inputs))
    graph.order = [i for old in graph.order for i in (*before.get(old, ()), old)]
    return graph.pruned()


def _gated_pair(graph: Dataflow, term: int, after: int) -> tuple[int, Factor] | None:
    """Read a term under a `select` as a uniform weight times a varying factor, if it is one."""
    gate = gated(graph, term)
    if gate is None or not graph.varying[gate[0]]:
        return None
    condition, inner = gate
    node = graph.nodes[inner]
    if not graph.varying[inner]:  # as in an embedding: the condition is a 1 or a 0
        return (inner, condition) if term > after or node is INPUT else None
    if term > after and node[0] == "mul" and graph.varying[node[1]] != graph.varying[node[2]]:
        weight, factor = (node[2], node[1]) if graph.varying[node[1]] else (node[1], node[2])
        return weight, (condition, factor)
    return None


def _rewrite(graph: Dataflow, found: _Sum, added: list[int]) -> int:
    """Make the root a dot plus the other terms, and return the dot."""
    if not found.rest:
        graph.nodes[found.root] = DOT
        return found.root
    total = dot = graph.add(*DOT)
    added.append(dot)
    for term in found.rest[:-1]:
        total = graph.add("add", total, term)
        added.append(total)
    graph.nodes[found.root] = ("add", total, found.rest[-1])
    return dot
