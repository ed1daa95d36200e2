"""The look that all pictures share, as DOT: type, legend, and text that stays text."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping, Sequence

import graphviz

from autograd.view.canvas import palette
from autograd.view.canvas.scene import ARROW_LENGTH, Point, Route
from autograd.view.text import number

POINTS_PER_INCH = 72
FONT = "Arial, Helvetica, sans-serif"
# The caller places everything, and Graphviz only draws: edges first, so they run behind nodes.
PINNED = {"layout": "nop2", "outputorder": "edgesfirst"}


def new_sheet(settings: Mapping[str, str]) -> graphviz.Digraph:
    """An empty picture with these layout settings."""
    common = {"fontname": FONT, "fontcolor": palette.INK}
    return graphviz.Digraph(
        "autograd",
        graph_attr={**settings, **common, "bgcolor": palette.PAPER, "pad": "0.25"},
        node_attr={**common, "shape": "plain", "fontsize": "14"},
        edge_attr={**common, "fontsize": "15", "arrowsize": str(ARROW_LENGTH / 10)},
    )


def span(text: str, size: int = 14, colour: str = palette.INK, bold: bool = False) -> str:
    """Any text, as markup for a label."""
    # Graphviz expands \N and its kin even in markup, and rejects an empty element.
    escaped = html.escape(text or " ").replace("\\", "\\\\")
    escaped = f"<b>{escaped}</b>" if bold else escaped
    return f'<font point-size="{size}" color="{colour}">{escaped}</font>'


def cell(markup: str, **attributes: object) -> str:
    """One cell of a table."""
    settings = "".join(f' {name}="{setting}"' for name, setting in attributes.items())
    return f"<td{settings}>{markup}</td>"


def table(rows: Iterable[str], padding: int = 1) -> str:
    """A table without borders, from rows of cells."""
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def lines(*spans: str) -> str:
    """A whole label of centred lines."""
    return f"<{table(map(cell, spans), padding=0)}>"


def figure(name: str, shown: str) -> str:
    """Two cells: what a number is, and the number."""
    return cell(span(f"{name}  ", 12), align="left") + cell(span(shown, 15), align="right")


def tooltip(*parts: str) -> str:
    """Hover text. Graphviz reads backslashes and ampersands in it twice, so such parts stay out."""
    return graphviz.nohtml("  ".join(part for part in parts if part and not {*part} & {*"\\&"}))


def position(point: Point) -> str:
    """A point as DOT has it, with y growing upwards."""
    return f"{point[0]:.1f},{-point[1]:.1f}"


def inches(points: float) -> str:
    """A length as Graphviz takes a node's size."""
    return f"{points / POINTS_PER_INCH:.3f}"


def spline(route: Route, backward: bool = False) -> str:
    """The `pos` of an edge with an arrowhead at its head or, if it goes `backward`, its tail."""
    tail, curve, head, _ = route
    if backward:
        return " ".join([f"s,{position(tail)}", *map(position, [*curve, curve[-1], head, head])])
    return " ".join([f"e,{position(head)}", *map(position, [tail, tail, curve[0], *curve])])


def finish(
    sheet: graphviz.Digraph,
    title: str,
    notes: Sequence[str],
    scale: palette.Scale,
    of: str = "gradient",
) -> str:
    """Add the caption (title, colour key and notes), and return the DOT source."""
    rows = [cell(" ", height=8)]
    if title:
        rows.append(cell(span(title, 18, bold=True)))
    if scale.largest:
        rows.append(cell(_colour_key(scale, of)))
    rows += [cell(span(note, 13, palette.MUTED)) for note in notes]
    sheet.attr(label=f"<{table(rows, padding=2)}>", labelloc="b")
    return sheet.source


def _colour_key(scale: palette.Scale, of: str) -> str:
    shares = (-1, -0.3, -0.03, 0.03, 0.3, 1)
    swatches = "".join(span("██", 13, scale.fill(share * scale.largest)) for share in shares)
    low, high = f"{of}  −{number(scale.largest, 3)}   ", f"  +{number(scale.largest, 3)}"
    return span(low, 13, palette.MUTED) + swatches + span(high, 13, palette.MUTED)
