"""How the cards and arrows of an op-level picture look."""

from __future__ import annotations

from dataclasses import dataclass

from autograd.core import ops
from autograd.view.canvas import palette, sheet
from autograd.view.canvas.scene import Size
from autograd.view.canvas.sheet import cell, span
from autograd.view.graphs import notation
from autograd.view.graphs.layout import CONSTANT_HEIGHT
from autograd.view.graphs.snapshot import Edge, Node, path_of
from autograd.view.phrases import write
from autograd.view.text import number, width

_BARE = ("constant", "left out", "repeat")  # drawn as text, without a card
_LONGEST_CAPTION = 26


@dataclass(frozen=True)
class Cards:
    """The DOT attributes of nodes and edges.

    Attributes:
        scale: For the gradients' colours; None leaves the gradients out.
        flat: Whether a card has two rows and not four, for a picture that would be too tall.
    """

    scale: palette.Scale | None
    digits: int
    flat: bool = False

    def formula(self, node: Node) -> str:
        """What a node computes; empty if that does not fit on its card."""
        if any(parent.op and not parent.short for parent in node.parents):
            return ""
        formula = write(notation.expression(node, notation.by_name), self.digits, short=True)
        return formula if len(formula) <= _LONGEST_CAPTION and "…" not in formula else ""

    def _caption(self, node: Node) -> str:
        if node.op is None:
            return node.role
        name = "sum" if node.op is ops.add else node.op.name
        vague = f"{name} of {len(node.parents):,}" if _sign(node) else f"{notation.symbol(node)}(…)"
        return self.formula(node) or vague

    def _figures(self, node: Node) -> list[tuple[str, str]]:
        figures = [("data", node.data), ("grad", node.grad)][: 2 if self.scale else 1]
        return [(name, number(x, self.digits)) for name, x in figures]

    def _correction(self, node: Node) -> str:
        """What the first wrong number of a student's graph should be, if this node has it."""
        if not node.mark or node.mark.node is not node.value:
            return ""
        return f"{node.mark.field} should be {number(node.mark.right, self.digits)}"

    def size(self, node: Node) -> Size:
        """The room that a node takes."""
        if node.role in _BARE:
            return width(node.short, 16) + 12, CONSTANT_HEIGHT
        heading = width(node.short, 17), width(self._caption(node), 13.5)
        figures = [30 + width(shown, 14.5) for _, shown in self._figures(node)]
        wide, high = max(*heading, *figures), 24 + 18 * bool(node.short) + 17 * len(figures)
        if self.flat:
            wide, high = max(heading[0], figures[0]) + max(heading[1], *figures[1:], 0) + 10, 44
        wide += 12 + 24 * bool(_sign(node))
        if correction := self._correction(node):
            return max(wide, width(correction, 15) + 46), high + 18
        return wide, high

    def node(self, node: Node) -> dict[str, str]:
        """A card, or bare text."""
        if node.role in _BARE:
            label = sheet.lines(span(node.short, 16, palette.MUTED))
            kind = node.role.replace(" ", "-")
            return {"label": label, "color": "transparent", "class": kind, "shape": "box"}
        border, caption = palette.BORDERS[node.role], self._caption(node)
        heading = [span(node.short, 17, bold=True)] if node.short else []
        heading.append(span(caption, 14) if node.op else span(caption, 12, border))
        rows = [cell(line, colspan=2) for line in heading]
        figures = [sheet.figure(*figure) for figure in self._figures(node)]
        gap = cell("", width=10)
        rows = [gap.join(rows), gap.join(figures)] if self.flat else rows + figures
        if correction := self._correction(node):
            rows.append(
                cell(span(correction, 14, palette.WRONG, bold=True), colspan=5 if self.flat else 2)
            )
        if sign := _sign(node):
            rows[0] = cell(span(sign, 22, bold=True), rowspan=len(rows), cellpadding=5) + rows[0]
        grad = f"grad {node.grad!r}" if self.scale else ""
        return {
            "label": f"<{sheet.table(rows, padding=0)}>",
            "class": node.role,
            "shape": "box",
            "style": "filled,rounded" if node.op else "filled",
            "color": border,
            "fillcolor": self.scale.fill(node.grad) if self.scale else palette.PAPER,
            "penwidth": {"computed": "1", "output": "3"}.get(node.role, "1.8"),
            "peripheries": "2" if node.role == "parameter" else "1",
            "tooltip": sheet.tooltip(path_of(node.value), f"data {node.data!r}", grad),
        } | (
            {"class": f"{node.role} wrong", "color": palette.WRONG, "penwidth": "3"}
            if correction
            else {}
        )

    def edge(self, edge: Edge) -> dict[str, str]:
        """An arrow, with its local derivative."""
        if edge.parent.role in ("constant", "left out"):
            style = "solid" if edge.parent.role == "constant" else "dotted"
            return {"color": palette.LINE, "style": style}
        mark = edge.node.mark
        if mark and mark.sender is edge.node.value and mark.node is edge.parent.value:
            label = f"{number(edge.local or 0.0, self.digits)}: goes wrong here"
            colours = {"color": palette.WRONG, "fontcolor": palette.WRONG}
            return {"label": label, "class": "wrong", "penwidth": "3.5", **colours}
        if edge.local is None:
            return {"label": "0 (cut)", "color": palette.LINE, "style": "dashed"}
        label = number(edge.local, self.digits)
        if self.scale is None:
            return {"label": label, "color": palette.LINE, "penwidth": "1.3"}
        sent = edge.node.grad * edge.local
        thickness = 1.2 + 1.6 * self.scale.strength(sent)
        return {"label": label, "color": self.scale.stroke(sent), "penwidth": f"{thickness:.2f}"}


def _sign(node: Node) -> str:
    """The large sign beside the numbers. An op that is a word has its caption instead."""
    return symbol if len(symbol := notation.symbol(node)) == 1 else ""
