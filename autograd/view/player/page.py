"""The player as one file: its HTML, CSS and JavaScript, with a walkthrough's data inside."""

from __future__ import annotations

import base64
import html
import json
import math
import zlib
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from autograd.view.graphs import notation
from autograd.view.graphs.layout import CONSTANT_HEIGHT, Route, Size, arrange
from autograd.view.graphs.snapshot import Node
from autograd.view.palette import Scale
from autograd.view.text import count, number, width
from autograd.view.walkthrough.passes import Passes

MOST_NODES = 4_000
MOST_EDGES = 30_000
_MOST_PARENTS_WITH_CONSTANTS = 9  # a wide neuron's constant inputs appear in its steps only
_LONGEST_PLAIN_DATA = 1_000_000
_SCRIPTS = ("graph.js", "camera.js", "panels.js", "player.js")


class TooLargeError(ValueError):
    """The graph has more nodes or edges than a browser steps through smoothly."""


def page(passes: Passes, title: str) -> str:
    """The HTML of the player."""
    if len(passes.nodes) > MOST_NODES or len(passes.flows) > MOST_EDGES:
        raise TooLargeError(
            f"the player holds up to {MOST_NODES:,} nodes and {MOST_EDGES:,} edges, and this graph "
            f"has {count(len(passes.nodes), 'node')} and {count(len(passes.flows), 'edge')}. "
            "Narrow it with explain(value, wrt=some_leaf) or explain(value, depth=5), explain "
            "one sample's loss, or print the steps as text"
        )
    return Template(_asset("player.html")).substitute(
        title=html.escape(title or f"Backpropagation from {passes.nodes[-1].name}"),
        style=_asset("player.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        data=_embed(_data(passes)),
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _embed(data: dict[str, Any]) -> str:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    if len(encoded := text.encode()) > _LONGEST_PLAIN_DATA:
        return json.dumps(base64.b64encode(zlib.compress(encoded)).decode())
    return text.replace("<", "\\u003c")  # or a label could end the script element


def _data(passes: Passes) -> dict[str, Any]:
    """What the scripts read. Every number is formatted here, so they do no arithmetic."""
    nodes: list[Node] = []
    constant_edges = []
    for node in passes.nodes:
        if len(node.parents) <= _MOST_PARENTS_WITH_CONSTANTS:
            constants = [parent for parent in node.parents if parent.role == "constant"]
            nodes += constants
            constant_edges += [(constant, node) for constant in constants]
        nodes.append(node)
    index = {node: i for i, node in enumerate(nodes)}
    # Laid out in the order of the forward pass, so that a first argument tends to be on top.
    flows = sorted(passes.flows, key=lambda flow: (index[flow.node], flow.position))
    edge_of = {id(flow): i for i, flow in enumerate(flows)}
    ends = [(flow.parent, flow.node) for flow in flows] + constant_edges
    links = [(index[parent], index[node]) for parent, node in ends]
    sizes = [_size(node) for node in nodes]
    layout = arrange(sizes, links)
    scale = Scale([passes.seed, *(flow.total for flow in flows)])

    steps = []
    for i in range(len(passes)):
        step = passes.step(i, notation.by_short_name)
        entry: dict[str, Any] = {"phase": step.phase}
        for part in ("rule", "symbols", "working", "formula", "join", "note"):
            if words := getattr(step, part):
                entry[part] = words
        if step.result is not None:
            entry["result"] = number(step.result)
        if step.phase == "forward":
            entry["node"] = index[passes.nodes[i]]
        elif step.phase == "order":
            entry |= {"node": len(nodes) - 1, **_gradient(passes.seed, scale)}
        else:
            flow = passes.flows[i - len(passes.nodes) - 1]
            entry |= {"edge": edge_of[id(flow)], **_gradient(flow.total or 0.0, scale)}
            entry["local"] = "cut" if flow.local is None else number(flow.local)
        steps.append(entry)
    return {
        "nodes": [_card(*placed) for placed in zip(nodes, layout.centres, sizes)],
        "edges": [_edge(*routed) for routed in zip(links, layout.routes)],
        "steps": steps,
    }


def _gradient(total: float, scale: Scale) -> dict[str, Any]:
    shade = math.copysign(round(100 * scale.strength(total)), total)
    return {"total": number(total), "shade": int(shade) if math.isfinite(total) else None}


def _size(node: Node) -> Size:
    if node.role == "constant":
        return round(width(node.short, 17)) + 16, CONSTANT_HEIGHT
    heading = width(node.short, 17) + width(_tag(node), 13 if node.op else 11)
    return max(round(heading) + 32, 136), 76


def _tag(node: Node) -> str:
    return notation.symbol(node) or node.role


def _card(node: Node, centre: Sequence[float], size: Size) -> dict[str, Any]:
    card = {"role": node.role, "name": node.short, "box": [*map(round, (*centre, *size))]}
    if node.role != "constant":
        card |= {"tag": _tag(node), "data": number(node.data)}
    if node.name != node.short:
        card["path"] = node.name
    return card


def _edge(link: tuple[int, int], route: Route) -> list[int]:
    """The parent, the node, the label's x and y, then the x and y of each control point."""
    return [*link, *(round(c) for point in (route.label, *route.points) for c in point)]
