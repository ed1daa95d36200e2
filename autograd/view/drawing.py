"""`draw`, which chooses the picture, and the Drawing that it returns."""

from __future__ import annotations

import math
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from autograd.arguments import whole_number
from autograd.edges import NOTHING
from autograd.engine import Value
from autograd.graph import topological_order
from autograd.operation import data_of
from autograd.view.graphs.layout import POINTS_PER_INCH
from autograd.view.graphs.op_picture import card_count, op_picture
from autograd.view.graphs.scope import as_values, narrow
from autograd.view.networks.graph_network import GraphNetwork
from autograd.view.networks.layer_picture import layer_picture, parameter_picture
from autograd.view.networks.model_network import (
    has_own_call,
    is_model,
    model_network,
    named_parameters,
)
from autograd.view.networks.network import Network
from autograd.view.networks.neuron_picture import MOST_COLUMNS, MOST_ROWS, neuron_picture
from autograd.view.networks.trial import trial_network, trial_outputs
from autograd.view.networks.weighted_sums import find_firings
from autograd.view.render import render
from autograd.view.text import printable
from autograd.view.walkthrough.reasons import is_stale

Detail = Literal["op", "neuron", "layer"]

_STALE = (
    "Some .data has changed since this graph was computed: run it again for numbers that agree."
)
_CARDS_ON_A_SLIDE = 40
_PNG_DPI = 144
_LONGEST_PNG_SIDE = 30_000  # Cairo's limit is 32,767
_MOST_PNG_PIXELS = 30_000_000
_LARGEST_PDF_INCHES = "199,199"  # PDF readers stop at 200


class Drawing:
    """A picture. `save` it, or leave it as the last line of a notebook cell.

    Attributes:
        dot: Its source, in Graphviz's DOT language.
        detail: The level that it was drawn at: "op", "neuron" or "layer".
    """

    def __init__(self, dot: str, detail: Detail) -> None:
        self.dot, self.detail = dot, detail

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        # Without the prologue, whose DTD is a web address.
        document = render(self.dot, "svg").decode()
        return document[document.index("<svg") :]

    def to_bytes(self, file_format: str) -> bytes:
        """The content of a file in the format "svg", "png", "pdf" or "dot"."""
        match file_format:
            case "svg":
                return self.svg.encode()
            case "png":
                return render(self.dot, "png", dpi=f"{self._png_dpi():.3f}")
            case "pdf":
                return render(self.dot, "pdf", size=_LARGEST_PDF_INCHES)
            case "dot":
                return self.dot.encode()
        raise ValueError(f"a drawing saves as .svg, .png, .pdf or .dot, not as {file_format!r}")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the picture as `.svg`, `.png`, `.pdf` or `.dot`, and return the path."""
        file = Path(path)
        file.write_bytes(self.to_bytes(file.suffix[1:].lower()))
        return file

    def _png_dpi(self) -> float:
        width, height = (int(n) / POINTS_PER_INCH for n in re.findall(r'"(\d+)pt"', self.svg)[:2])
        by_area = math.sqrt(_MOST_PNG_PIXELS / (width * height))
        return min(_PNG_DPI, _LONGEST_PNG_SIDE / max(width, height), by_area)

    def __repr__(self) -> str:
        return f"<Drawing at {self.detail} level: save() it as .svg, .png, .pdf or .dot>"

    def _repr_svg_(self) -> str:
        return self.svg


def draw(
    subject: Any,
    detail: Detail | None = None,
    *,
    title: str = "",
    sample: int = 0,
    wrt: Any = None,
    depth: int | None = None,
    max_nodes: int = 1_500,
) -> Drawing:
    """Draw a graph with its data and gradients as they are now, or a model with its weights.

    Args:
        subject: A Value, a list or array of Values, or a model.
        detail: "op" for every operation, "neuron" for circles and weights, "layer" for one card a
            layer. By default, the finest that fits on a slide.
        title: A heading for the caption.
        sample: Which sample of a batch the neurons show.
        wrt: A Value or a list of them. Only the ops between these and the output are drawn.
        depth: Only the ops at most this many edges from the output are drawn.
        max_nodes: An op-level picture that needs more cards than this is summarised.
    """
    if detail is not None and detail not in get_args(Detail):
        raise ValueError(f'detail must be "op", "neuron" or "layer", got {detail!r}')
    if wrt is not None or depth is not None:
        if detail not in (None, "op"):
            raise ValueError(f'wrt and depth choose ops, so they cannot go with detail="{detail}"')
        detail = "op"
    title, sample = printable(title), whole_number(sample, "sample", 0)
    max_nodes = whole_number(max_nodes, "max_nodes", 1)

    if is_model(subject):
        if detail != "op":
            network = trial_network(subject) if has_own_call(subject) else model_network(subject)
            return _draw_network(network, detail, title) if network else _draw_parts(subject, title)
        subject = _run(subject)
    outputs = as_values(subject, "draw takes a Value, a list of Values or a model")
    if not outputs:
        raise ValueError("draw got no Values to draw")
    order = topological_order(outputs)
    # Parameters keep the last step's gradients, so only computed nodes tell if backward() has run.
    computed = [value for value in order if value.operation is not None]
    with_grads = any(value.grad is not NOTHING for value in computed or order)
    stale = any(is_stale(v.operation, [*map(data_of, v.parents)], v.data) for v in computed)
    remarks = [_STALE] if stale else []

    if detail != "op" and (detail or sum(map(card_count, order)) > _CARDS_ON_A_SLIDE):
        firings = find_firings(order, outputs)
        # A formula may hold a stray weighted sum, and still be no network.
        if firings and (detail or 8 * sum(len(f.weights) for f in firings) >= len(computed)):
            network = GraphNetwork(order, outputs, firings, with_grads).network(sample)
            network.notes += remarks
            return _draw_network(network, detail, title)
    part = narrow(order, wrt, depth)
    source = op_picture(
        order,
        part,
        outputs,
        with_grads=with_grads,
        max_nodes=max_nodes,
        title=title,
        remarks=remarks,
    )
    return Drawing(source, "op")


def _draw_network(network: Network, detail: Detail | None, title: str) -> Drawing:
    fits = len(network.columns) <= MOST_COLUMNS and max(map(len, network.columns)) <= MOST_ROWS
    if detail == "neuron" or (detail is None and fits):
        return Drawing(neuron_picture(network, title), "neuron")
    return Drawing(layer_picture(network, title), "layer")


def _draw_parts(model: Any, title: str) -> Drawing:
    if named := named_parameters(model):
        return Drawing(parameter_picture(named, title), "layer")
    raise ValueError(f"{type(model).__name__} has no parameters to draw: try draw(model(x))")


def _run(model: Any) -> Any:
    """A model has ops only once it is called: on its latest inputs if it knows them, else on 1."""
    if has_own_call(model):
        if outputs := trial_outputs(model):
            return outputs
    elif callable(model) and (network := model_network(model)):
        inputs = [unit for unit in network.units if unit.kind == "input"]
        return model([Value(1.0 if x.output is None else x.output, label=x.name) for x in inputs])
    raise ValueError(
        f"the ops of a {type(model).__name__} depend on its input: draw(model(x)) shows them"
    )
