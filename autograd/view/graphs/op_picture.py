"""The picture with a card for every operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from autograd import ops
from autograd.engine import Value
from autograd.view import palette, sheet
from autograd.view.graphs import notation
from autograd.view.graphs.layout import (
    CONSTANT_HEIGHT,
    dot_settings,
    inches,
    straightness,
    suits_dot,
    tree_layout,
)
from autograd.view.graphs.scope import distances
from autograd.view.graphs.snapshot import Edge, Node, links_of, path_of, snapshot
from autograd.view.graphs.wrapping import LONGEST_ROW, wrap
from autograd.view.sheet import cell, span
from autograd.view.text import count, number, printable, width

_BARE = ("constant", "left out", "repeat")  # drawn as text, without a card
_LONGEST_CAPTION = 26
_CARDS_IN_A_SUMMARY = 40
_MOST_PARENTS_IN_A_SUMMARY = 12


def card_count(value: Value) -> int:
    """Roughly the room that a Value takes: its card, its constants, its products and edges."""
    parents = value.parents
    products = len(parents) // 2 if value.operation is ops.sum_of_products else 0
    return 1 + max(products + sum(type(p) is float for p in parents), len(parents) // 4)


def op_picture(
    order: list[Value],
    part: list[Value],
    outputs: Sequence[Value],
    *,
    with_grads: bool,
    max_nodes: int,
    title: str,
    remarks: Sequence[str],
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
    is_long = max(distances(part).values()) >= LONGEST_ROW
    nodes, edges = _cards_and_edges(
        snapshot(part, outputs, unique=is_long), summary=needed > max_nodes
    )
    if is_long:
        nodes, edges = wrap(nodes, edges)
        notes.append("Read row by row. A name in brackets stands for the card of that name.")

    scale = palette.Scale(node.grad for node in nodes if with_grads)
    links = links_of(nodes, edges)
    sizes = [_size(node, with_grads) for node in nodes]
    layout = tree_layout(sizes, links) if is_long or not suits_dot(len(nodes), links) else None
    picture = sheet.new_sheet(sheet.PINNED if layout else dot_settings(len(nodes), links))
    for i, node in enumerate(nodes):
        style = _card(node, scale if with_grads else None)
        if layout:
            style["pos"] = sheet.position(layout.centres[i])
            style["width"], style["height"] = map(inches, sizes[i])
        picture.node(f"n{i}", **style)
    for i, (edge, link) in enumerate(zip(edges, links)):
        style = _arrow(edge, scale if with_grads else None)
        if layout:
            style["pos"] = sheet.spline(layout.routes[i])
            style["lp"] = sheet.position(layout.routes[i].label)
        picture.edge(f"n{link[0]}", f"n{link[1]}", weight=straightness(sizes[link[0]]), **style)
    return sheet.finish(picture, title, [*notes, *remarks], scale)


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


def _cards_and_edges(shown: list[Node], summary: bool) -> tuple[list[Node], list[Edge]]:
    """Add cards for constants, for the products of each dot, and for what is left out."""
    nodes: list[Node] = []
    edges: list[Edge] = []
    is_shown = set(shown)

    def add(node: Node, crowded: bool = False) -> None:
        hidden = []
        for parent, local in zip(node.parents, node.local_grads):
            if parent.role == "constant" and not crowded:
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


def _caption(node: Node) -> str:
    if node.op is None:
        return node.role
    if any(not parent.short for parent in node.parents):
        return f"sum of {len(node.parents)}"
    formula = notation.expression(node, notation.by_short_name)
    if len(formula) <= _LONGEST_CAPTION:
        return formula
    return (
        f"{node.op.name} of {len(node.parents):,}" if _sign(node) else f"{notation.symbol(node)}(…)"
    )


def _sign(node: Node) -> str:
    """The large sign beside the numbers. An op that is a word has its caption instead."""
    return symbol if len(symbol := notation.symbol(node)) == 1 else ""


def _size(node: Node, with_grads: bool) -> tuple[float, float]:
    if node.role in _BARE:
        return width(node.short, 16) + 12, CONSTANT_HEIGHT
    figures = 34 + max(width(number(x), 15) for x in (node.data, node.grad if with_grads else 0))
    text = max(width(node.short, 17), width(_caption(node), 14), figures)
    return text + 28 * bool(_sign(node)) + 18, 66 + 18 * with_grads


def _card(node: Node, scale: palette.Scale | None) -> dict[str, str]:
    if node.role in _BARE:
        label = sheet.lines(span(node.short, 16, palette.MUTED))
        box = {"shape": "box", "width": "0.3", "height": "0.3", "margin": "0.06,0.02"}
        return {"label": label, "color": "transparent", "class": node.role.replace(" ", "-"), **box}
    border = palette.BORDERS[node.role]
    rows = [cell(span(node.short, 17, bold=True), colspan=2)] if node.short else []
    caption = span(_caption(node), 14) if node.op else span(node.role, 12, border)
    rows += [cell(caption, colspan=2), sheet.figure("data", number(node.data))]
    if scale:
        rows.append(sheet.figure("grad", number(node.grad)))
    if _sign(node):
        rows[0] = cell(span(_sign(node), 26, bold=True), rowspan=len(rows), cellpadding=5) + rows[0]
    return {
        "label": f"<{sheet.table(rows, padding=0)}>",
        "class": node.role,
        "shape": "box",
        "style": "filled,rounded" if node.op else "filled",
        "margin": "0.1,0.06",
        "color": border,
        "fillcolor": scale.fill(node.grad) if scale else palette.PAPER,
        "penwidth": {"computed": "1", "output": "3"}.get(node.role, "1.8"),
        "peripheries": "2" if node.role == "parameter" else "1",
        "tooltip": sheet.tooltip(
            path_of(node.value), f"data {node.data!r}", f"grad {node.grad!r}" if scale else ""
        ),
    }


def _arrow(edge: Edge, scale: palette.Scale | None) -> dict[str, str]:
    if edge.parent.role in ("constant", "left out"):
        return {
            "color": palette.LINE,
            "style": "solid" if edge.parent.role == "constant" else "dotted",
        }
    if edge.local is None:
        return {"label": " 0 (cut) ", "color": palette.LINE, "style": "dashed"}
    label = f" {number(edge.local)} "
    if scale is None:
        return {"label": label, "color": palette.LINE, "penwidth": "1.3"}
    sent = edge.node.grad * edge.local
    thickness = 1.2 + 1.6 * scale.strength(sent)
    return {"label": label, "color": scale.stroke(sent), "penwidth": f"{thickness:.2f}"}
