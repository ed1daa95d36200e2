"""Reading a tree of additions as a list of terms, and a term as a product of two factors."""

from __future__ import annotations

from autograd.compiler.passes.dataflow import Dataflow

# A factor: a node, or `(condition, node)` for one that is 0 wherever the condition fails.
Factor = int | tuple[int, int]


def terms_of(graph: Dataflow, root: int, uses: list[int], opened: set[int]) -> list[int]:
    """The terms of the sum `root`, in order. The additions inside it are added to `opened`."""
    nodes = graph.nodes
    terms: list[int] = []
    pending = [nodes[root][1], nodes[root][2]]
    while pending:
        i = pending.pop()
        node = nodes[i]
        if node[0] == "add" and uses[i] == 1 and graph.varying[i]:
            opened.add(i)
            pending += node[1], node[2]
        else:
            terms.append(i)
    return terms[::-1]


def gated(graph: Dataflow, term: int) -> tuple[int, int] | None:
    """`(condition, x)` if the term is `select(condition, x, 0)`."""
    node = graph.nodes[term]
    return (node[1], node[2]) if node[0] == "select" and graph.is_zero(node[3]) else None


def factor_node(graph: Dataflow, factor: Factor, zero: int, added: list[int]) -> int:
    """The node for a factor. One that has to be made is appended to `added`."""
    if isinstance(factor, int):
        return factor
    if gated(graph, factor[1]) and graph.nodes[factor[1]][1] == factor[0]:
        return factor[1]
    added.append(graph.add("select", *factor, zero))
    return added[-1]
