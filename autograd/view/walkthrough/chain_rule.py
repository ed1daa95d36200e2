"""One node's gradient in full: a product of local derivatives along each path to the output."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

from autograd.core import ieee
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.phrases import Numeral, Phrase, Slope, factor, joined
from autograd.view.quantities import ONE, Quantity, derive
from autograd.view.walkthrough.passes import lost_digits, magnitude
from autograd.view.walkthrough.storyboard import Storyboard

_MOST_PATHS = 8


def chain_rule(board: Storyboard, start: Node) -> Phrase:
    """`∂y/∂x = ∂y/∂h × ∂h/∂x + … = 2 × 3 + … = 7`, through the nodes that the picture has."""
    passes, output, onward = board.passes, board.passes.output, _onward(board)
    paths = list(islice(_paths(start, output, onward), _MOST_PATHS + 1))
    # Beside other paths, a direct one in a network runs through the samples that are not shown.
    is_direct = board.detail == "neuron" and len(paths) > 1
    listed = [path for path in paths[:_MOST_PATHS] if len(path) > 2 or not is_direct]
    edges = [list(pairwise(path))[::-1] for path in listed]
    products = [math.prod(onward[a][b] for a, b in path) for path in edges]
    total = derive(ieee.div, passes.total(output if passes.source else start), passes.seed)
    extra = lost_digits(magnitude((Quantity(product), ONE) for product in products), total)
    symbols = [joined(" × ", (Slope(by_name(b), by_name(a)) for a, b in path)) for path in edges]
    numbers = [joined(" × ", (factor(Quantity(onward[a][b]), extra) for a, b in p)) for p in edges]
    if len(listed) < len(paths):
        symbols.append("…")
        numbers.append(factor(Quantity(total.value - sum(products)), extra))
    sides = Slope(by_name(output), by_name(start)), joined(" + ", symbols), joined(" + ", numbers)
    return joined(" = ", [*sides, Numeral(total)])


def _onward(board: Storyboard) -> dict[Node, dict[Node, float]]:
    """For each node, the derivatives by it of the next nodes that the picture has."""
    passes = board.passes
    onward: dict[Node, dict[Node, float]] = defaultdict(lambda: defaultdict(float))
    for node in reversed(passes.nodes):
        beyond = (
            {node: 1.0} if node in board.script.slots or node is passes.output else onward[node]
        )
        for position, parent in enumerate(node.parents):
            for user, slope in beyond.items():
                onward[parent][user] += slope * passes.local(node, position).value
    return onward


def _paths(start: Node, end: Node, onward: dict[Node, dict[Node, float]]) -> Iterator[list[Node]]:
    stack = [[start]]
    while stack:
        if (path := stack.pop())[-1] is end:
            yield path
        stack += [[*path, user] for user in onward[path[-1]]]
