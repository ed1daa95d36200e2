"""The picture with a card for every operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from autograd import ops
from autograd.engine import Value
from autograd.view import notation, palette, sheet
from autograd.view.layout import inches, suits_dot, tree_layout
from autograd.view.scope import distances
from autograd.view.sheet import cell, span
from autograd.view.snapshot import Node, path_of, snapshot
from autograd.view.text import clip, count, number, printable, width

_CARDS_IN_A_SUMMARY = 40
_MOST_PARENTS_IN_A_SUMMARY = 12


class _Edge(NamedTuple):
    parent: Node
    node: Node
    local: float | None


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
) -> str:
    """DOT for a `part` of the graph whose topological `order` is given, summarised if need be."""
    notes = ["Edges show local derivatives."] if len(part) > 1 else []
    needed = sum(map(card_count, part))
    if needed > max_nodes:
        part = _nearest(part, min(max_nodes, _CARDS_IN_A_SUMMARY))
    if len(part) < len(order):
        notes.append(_left_out(order, part))
    if needed > max_nodes:
        notes.append(f"Choose a part with wrt= or depth=, or draw it all with max_nodes={needed}.")
    nodes, edges = _cards_and_edges(snapshot(part, outputs), summary=needed > max_nodes)

    scale = palette.Scale(node.grad for node in nodes if with_grads)
    index = {node: i for i, node in enumerate(nodes)}
    links = [(index[edge.parent], index[edge.node]) for edge in edges]
    sizes = [_size(node, with_grads) for node in nodes]
    layout = None if suits_dot(len(nodes), links) else tree_layout(sizes, links)
    picture = sheet.new_sheet(pinned=layout is not None)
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
        picture.edge(f"n{link[0]}", f"n{link[1]}", **style)
    return sheet.finish(picture, title, notes, scale)


def _nearest(order: list[Value], room: int) -> list[Value]:
    distance = distances(order)
    kept = set()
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


def _cards_and_edges(shown: list[Node], summary: bool) -> tuple[list[Node], list[_Edge]]:
    """Add cards for constants, for the products of each dot, and for what is left out."""
    nodes: list[Node] = []
    edges: list[_Edge] = []
    is_shown = set(shown)

    def add(node: Node, crowded: bool = False) -> None:
        hidden = []
        for parent, local in zip(node.parents, node.local_grads):
            if parent.role == "constant" and not crowded:
                nodes.append(parent)
            elif parent not in is_shown:
                hidden.append(parent)
                continue
            edges.append(_Edge(parent, node, local))
        if hidden:
            name = hidden[0].short if len(hidden) == 1 else f"{len(hidden):,} more"
            nodes.append(Node("left out", 0.0, short=f"… {name}"))
            edges.append(_Edge(nodes[-1], node, None))
        nodes.append(node)
        is_shown.add(node)

    for node in shown:
        crowded = summary and len(node.parents) > _MOST_PARENTS_IN_A_SUMMARY
        if node.op is ops.sum_of_products and not crowded:
            for product in _unfuse(node, is_shown):
                add(product)
        add(node, crowded)
    return nodes, edges


def _unfuse(dot: Node, shown: set[Node]) -> list[Node]:
    """Turn a dot into a sum, and return those of the products that it adds that are in view."""
    n = len(dot.parents) // 2
    blank = Node("computed", 0.0, grad=dot.grad, op=ops.mul)
    products = []
    for w, x, dw, dx in zip(
        dot.parents, dot.parents[n : 2 * n], dot.local_grads, dot.local_grads[n:]
    ):
        # Each factor is the other's local derivative, as it was in the forward pass.
        data = (dw or 0.0) * (dx or 0.0)
        products.append(replace(blank, data=data, parents=(w, x), local_grads=(dw, dx)))
    dot.op, dot.parents = ops.add, [*products, *dot.parents[2 * n :]]
    dot.local_grads = [1.0] * len(dot.parents)
    in_view = []
    for product in products:
        if any(p in shown for p in product.parents) or {p.role for p in product.parents} == {
            "constant"
        }:
            in_view.append(product)
    return in_view


def _caption(node: Node) -> str:
    if node.op is None:
        return node.role
    if any(not parent.short for parent in node.parents):
        return count(len(node.parents), "term")
    return clip(notation.expression(node, notation.by_short_name), 30)


def _symbol_size(symbol: str) -> int:
    return 26 if len(symbol) == 1 else 15


def _size(node: Node, with_grads: bool) -> tuple[float, float]:
    if node.role in ("constant", "left out"):
        return width(node.short, 14) + 12, 26
    symbol = notation.symbol(node)
    figures = 30 + max(width(number(x), 14) for x in (node.data, node.grad * with_grads))
    text = max(width(node.short, 15), width(_caption(node), 11), figures)
    return text + width(symbol, _symbol_size(symbol)) + 26, 64 + 18 * with_grads


def _card(node: Node, scale: palette.Scale | None) -> dict[str, str]:
    if node.role in ("constant", "left out"):
        label = sheet.lines(span(node.short, 14, palette.MUTED))
        box = {"shape": "box", "width": "0.3", "height": "0.3", "margin": "0.06,0.02"}
        return {"label": label, "color": "transparent", "class": node.role.replace(" ", "-"), **box}
    border = palette.BORDERS[node.role]
    rows = [cell(span(node.short, 15, bold=True), colspan=2)] if node.short else []
    rows.append(cell(span(_caption(node), 11, palette.INK if node.op else border), colspan=2))
    rows.append(sheet.figure("data ", number(node.data)))
    if scale:
        rows.append(sheet.figure("grad ", number(node.grad)))
    if symbol := notation.symbol(node):
        sign = span(symbol, _symbol_size(symbol), bold=True)
        rows[0] = cell(sign, rowspan=len(rows), cellpadding=4) + rows[0]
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


def _arrow(edge: _Edge, scale: palette.Scale | None) -> dict[str, str]:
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
