"""The picture with a card for every operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import graphviz

from autograd.core import ops
from autograd.engine import Value
from autograd.view.canvas import palette, sheet
from autograd.view.canvas.scene import Box, Figure, Scene
from autograd.view.canvas.sheet import inches
from autograd.view.canvas.wrapping import HOW_TO_READ, shaped_for
from autograd.view.graphs.layout import Link, arrange, columns_from_right
from autograd.view.graphs.op_cards import Cards
from autograd.view.graphs.scope import distances
from autograd.view.graphs.snapshot import Edge, Node, snapshot, tell_apart
from autograd.view.text import count, number, printable, width

_TALLEST_COLUMN = 8
_SLIDE = 1120, 630  # what fits in this needs no wrapping: its numbers get 13 pt on a slide
_CARDS_IN_A_SUMMARY = 40
_MOST_PARENTS_IN_A_SUMMARY = 12


def card_count(value: Value) -> int:
    """Roughly the room that a Value takes: its card, its constants, its products and edges."""
    parents = value.parents
    products = len(parents) // 2 if value.operation is ops.sum_of_products else 0
    edges = 0 if value.operation and value.operation.by_user else len(parents) // 4
    return 1 + max(products + sum(type(p) is float for p in parents), edges)


def op_picture(
    order: list[Value],
    part: list[Value],
    outputs: Sequence[Value],
    *,
    with_grads: bool,
    max_nodes: int,
    title: str,
    remarks: Sequence[str],
    digits: int,
) -> str:
    """DOT for a `part` of the graph whose topological `order` is given, summarised if need be."""
    notes = ["Edges show local derivatives."] if len(part) > 1 else []
    needed = sum(map(card_count, part))
    if needed > max_nodes:
        part = _nearest(part, min(max_nodes, _CARDS_IN_A_SUMMARY))
    if len(part) < len(order):
        notes.append(_left_out(order, part))
    if needed > max_nodes:
        notes.append(
            f"It needs about {needed:,} cards: choose a part with wrt or depth, or raise max_nodes."
        )
    shown = snapshot(part, outputs, fold=needed <= max_nodes)
    nodes, edges = _cards_and_edges(shown, needed > max_nodes, digits)
    scale = palette.Scale(node.grad for node in nodes if with_grads)
    column = columns_from_right(nodes, (Link(edge, edge.parent, edge.node) for edge in edges))
    heights = Counter(column[node] for node in nodes if node.op)
    is_tall = max(heights.values(), default=0) > _TALLEST_COLUMN
    cards = Cards(scale if with_grads else None, digits, is_tall)
    arrows = [*map(cards.edge, edges)]

    def laid_out(is_dense: bool) -> Scene:
        # In a dense picture, a constant that its card spells out gets no room of its own.
        spelled = (node for node in nodes if is_dense and node.op and cards.formula(node))
        said = {parent for node in spelled for parent in node.parents if parent.role == "constant"}
        boxes = {node: Box(0, 0, *cards.size(node)) for node in nodes if node not in said}
        links = [
            Link(i, edge.parent, edge.node, width(arrow.get("label", ""), 15))
            for i, (edge, arrow) in enumerate(zip(edges, arrows))
            if edge.parent in boxes
        ]
        return arrange([Figure(n, n.role, "box", b, (), n.short) for n, b in boxes.items()], links)

    if shaped_for(scene := laid_out(is_tall), _SLIDE) is not scene:
        tell_apart(shown)  # a repeat must name one card alone
        scene = shaped_for(laid_out(True), _SLIDE)
        notes.append(HOW_TO_READ)
    return sheet.finish(_painted(scene, cards, arrows), title, [*notes, *remarks], scale)


def _painted(scene: Scene, cards: Cards, arrows: Sequence[dict[str, str]]) -> graphviz.Digraph:
    picture = sheet.new_sheet(sheet.PINNED)
    ids = {figure.key: f"n{i}" for i, figure in enumerate(scene.figures)}
    for key, role, _, box, rows, _ in scene.figures:
        node = key if isinstance(key, Node) else Node(role, 0.0, short=rows[0][0].words)
        size = {"width": inches(box.width), "height": inches(box.height), "fixedsize": "shape"}
        picture.node(ids[key], pos=sheet.position(box[:2]), **cards.node(node) | size)
    for key, ends, route, _ in scene.wires:
        assert isinstance(key, int) and route.label
        place = {"pos": sheet.spline(route), "lp": sheet.position(route.label)}
        picture.edge(ids[ends[0]], ids[ends[1]], **place, **arrows[key])
    return picture


def _nearest(order: list[Value], room: int) -> list[Value]:
    distance = distances(order)
    kept: set[int] = set()
    for value in sorted(order, key=lambda value: distance[id(value)]):
        room -= card_count(value) if len(value.parents) <= _MOST_PARENTS_IN_A_SUMMARY else 2
        if room < 0 and kept:
            break
        kept.add(id(value))
    return [value for value in order if id(value) in kept]


def _left_out(order: list[Value], part: list[Value]) -> str:
    kinds = Counter(value.op or "leaf" for value in order)
    kinds -= Counter(value.op or "leaf" for value in part)
    listed = [f"{n:,} {printable(kind)}" for kind, n in kinds.most_common(5)]
    listed += ["…"] * (len(kinds) > 5)
    return f"Left out: {kinds.total():,} of {count(len(order), 'node')} ({', '.join(listed)})."


def _cards_and_edges(
    shown: list[Node], summary: bool, digits: int
) -> tuple[list[Node], list[Edge]]:
    """Add cards for constants, for the products of each dot, and for what is left out."""
    nodes: list[Node] = []
    edges: list[Edge] = []
    is_shown = set(shown)

    def add(node: Node, crowded: bool = False) -> None:
        hidden = []
        for parent, local in zip(node.parents, node.local_grads):
            if parent.role == "constant" and not crowded:
                parent.short = number(parent.data, digits)
                nodes.append(parent)
            elif parent not in is_shown:
                hidden.append(parent)
                continue
            edges.append(Edge(parent, node, local))
        if hidden:
            name = hidden[0].short if len(hidden) == 1 else ""
            name = name or f"{len(hidden):,} more"
            nodes.append(Node("left out", 0.0, short=f"… {name}"))
            edges.append(Edge(nodes[-1], node, None))
        nodes.append(node)
        is_shown.add(node)

    for node in shown:
        crowded = summary and len(node.parents) > _MOST_PARENTS_IN_A_SUMMARY
        if node.op is ops.sum_of_products and not crowded:
            for product in _unfuse(node):
                factors = [factor for factor in product.parents if factor.role != "constant"]
                if not factors or not is_shown.isdisjoint(factors):  # else left out, as they are
                    add(product)
        add(node, crowded)
    return nodes, edges


def _unfuse(dot: Node) -> Sequence[Node]:
    """Turn a dot into a sum, and return the products that it adds."""
    n = len(dot.parents) // 2
    products = []
    for i in range(n):
        factors, (dw, dx) = dot.parents[i : 2 * n : n], dot.local_grads[i : 2 * n : n]
        # Each factor is the other's local derivative, as it was in the forward pass.
        product = Node("computed", (dw or 0.0) * (dx or 0.0), grad=dot.grad, op=ops.mul)
        product.parents, product.local_grads = factors, (dw, dx)
        products.append(product)
    dot.op, dot.parents = ops.add, [*products, *dot.parents[2 * n :]]
    dot.local_grads = [1.0] * len(dot.parents)
    return products
