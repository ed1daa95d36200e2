"""The pass that finds the transposed matrix products in sums over a batch.

A weight's gradient is `delta * x`, summed over the rows. Where deltas share their x's, and the
totals lie side by side, that is one OuterProduct:

    totals[0] += mul %d0 %x0     totals[3] += mul %d1 %x0
    totals[1] += mul %d0 %x1     totals[4] += mul %d1 %x1    ->    totals[0, 3] += outer
    totals[2] += %d0             totals[5] += %d1                      [%d0 %d1] [%x0 %x1]
                                                                   totals[2] += %d0
                                                                   totals[5] += %d1
"""

from __future__ import annotations

from collections import defaultdict

from autograd.compiler.passes.dataflow import Dataflow, OuterProduct
from autograd.compiler.passes.terms import Factor, factor_node, gated, terms_of

# The position of its total, its two factors, and the node that computes it.
_Term = tuple[int, Factor, Factor, int]


def find_outer_products(graph: Dataflow, move_gates: bool = False) -> Dataflow:
    """Replace groups of `graph.sums` by OuterProducts.

    With `move_gates`, `select(c, a * b, 0)` may be read as `select(c, a, 0) * b`. Where the two
    differ, the second is nan, which the caller must check for.
    """
    graph = graph.copy()
    nodes, varying, uses = graph.nodes, graph.varying, graph.use_counts()
    products: list[_Term] = []
    others: list[tuple[int, int]] = []
    for position, root in graph.sums:
        is_sum = nodes[root][0] == "add" and uses[root] == 1 and varying[root]
        for term in terms_of(graph, root, uses, set()) if is_sum else (root,):
            node = nodes[term]
            gate = gated(graph, term) if move_gates and node[0] == "select" else None
            # A product that has other uses stays whole: the rows of an embedding share one.
            if gate is not None and uses[gate[1]] == 1:
                node = nodes[gate[1]]
            if node[0] == "mul" and varying[node[1]] and varying[node[2]]:
                products.append((position, (gate[0], node[1]) if gate else node[1], node[2], term))
            elif gate is not None and varying[gate[0]] and varying[gate[1]]:
                products.append((position, *gate, term))
            else:
                others.append((position, term))

    zero = graph.zero()
    graph.order, graph.outer_products = graph.order.copy(), graph.outer_products.copy()
    made: dict[Factor, int] = {}

    def node_of(factor: Factor) -> int:
        if factor not in made:
            made[factor] = factor_node(graph, factor, zero, graph.order)
        return made[factor]

    for _ in ("as written", "transposed"):
        groups, products = _group(products), []
        for right, rows in groups.items():
            if len(right) > 1 and len(right) * len(rows) >= 8:
                starts, left = [row[0][0] for row in rows], [node_of(row[0][1]) for row in rows]
                graph.outer_products.append(OuterProduct(starts, left, list(map(node_of, right))))
            else:
                products += [(position, b, a, term) for row in rows for position, a, b, term in row]

    # A total with no term in an outer product keeps its original additions.
    left_over = others + [(position, term) for position, _, _, term in products]
    split = {position for position, term in others if not varying[term]}
    for outer in graph.outer_products:
        for start in outer.starts:
            split.update(range(start, start + len(outer.right)))
    graph.sums = [entry for entry in graph.sums if entry[0] not in split]
    graph.sums += [entry for entry in left_over if entry[0] in split]
    return graph


def _group(terms: list[_Term]) -> dict[tuple[Factor, ...], list[list[_Term]]]:
    """Cut the terms into rows (one left factor, consecutive totals), keyed by right factors."""
    rows: dict[Factor, list[list[_Term]]] = defaultdict(list)
    for term in sorted(terms, key=lambda term: term[0]):
        runs = rows[term[1]]
        if runs and runs[-1][-1][0] + 1 == term[0]:
            runs[-1].append(term)
        else:
            runs.append([term])
    groups: dict[tuple[Factor, ...], list[list[_Term]]] = defaultdict(list)
    for runs in rows.values():
        for run in runs:
            groups[tuple([term[2] for term in run])].append(run)
    return groups
