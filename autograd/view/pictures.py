"""`draw`, which chooses the picture for a graph or a model."""

from __future__ import annotations

from typing import Any, get_args

from autograd.checks.mirror import mirrored
from autograd.core.graph import topological_order
from autograd.core.operation import data_of
from autograd.maths.arguments import whole_number
from autograd.view.canvas.drawing import Drawing
from autograd.view.canvas.scene import Detail
from autograd.view.graphs.mistakes import mark_in, mistake_remarks
from autograd.view.graphs.op_picture import card_count, op_picture
from autograd.view.graphs.scope import as_values, narrow, without_crowds
from autograd.view.graphs.snapshot import is_stale
from autograd.view.networks.graph_network import find_network
from autograd.view.networks.layer_picture import layer_picture, parameter_picture
from autograd.view.networks.models import is_model, model_network, named_parameters, trial
from autograd.view.networks.network import Network
from autograd.view.networks.neuron_picture import neuron_picture
from autograd.view.networks.neuron_scene import MOST_COLUMNS, MOST_ROWS
from autograd.view.text import DIGITS, checked_digits, printable

_STALE = (
    "Some .data has changed since this graph was computed: run it again for numbers that agree."
)
_CARDS_ON_A_SLIDE = 40
_CARDS_WORTH_A_MARK = 200  # up to here, a wrong edge is shown rather than summed up in a neuron


def draw(
    subject: Any,
    detail: Detail | None = None,
    *,
    title: str = "",
    sample: int = 0,
    wrt: Any = None,
    depth: int | None = None,
    max_nodes: int = 1_500,
    digits: int | None = None,
) -> Drawing:
    """Draw a graph with its data and gradients as they are now, or a model with its weights.

    Args:
        subject: A Value, a list or array of Values, or a model. The Values may be of a class of
            your own, in the style of micrograd or microgpt: its first wrong gradient is marked.
        detail: "op" for every operation, "neuron" for circles and weights, "layer" for one card a
            layer. By default, the finest that fits on a slide.
        title: A heading for the caption.
        sample: Which sample of a batch the neurons show.
        wrt: A Value or a list of them. Only the ops between these and the output are drawn.
        depth: Only the ops at most this many edges from the output are drawn.
        max_nodes: An op-level picture that needs more cards than this is summarised.
        digits: How many significant digits numbers get. By default 4, and 3 in a network.
    """
    if detail is not None and detail not in get_args(Detail):
        raise ValueError(f'detail must be "op", "neuron" or "layer", got {detail!r}')
    if wrt is not None or depth is not None:
        if detail not in (None, "op"):
            raise ValueError(f'wrt and depth choose ops, so they cannot go with detail="{detail}"')
        detail = "op"
    title, sample = printable(title), whole_number(sample, "sample", 0)
    max_nodes = whole_number(max_nodes, "max_nodes", 1)
    fine, coarse = (DIGITS, DIGITS - 1) if digits is None else [checked_digits(digits)] * 2

    subject, wrt = mirrored(subject, wrt)
    if is_model(subject):
        if detail != "op":
            network = model_network(subject, fine)
            if network is None:
                return _draw_parts(subject, title, coarse)
            return _draw_network(network, detail, title, coarse)
        subject = _run(subject)
    outputs = as_values(subject, "draw takes a Value, a list of Values or a model")
    if not outputs:
        raise ValueError("draw got no Values to draw")
    order = topological_order(outputs)
    # Parameters keep the last step's gradients, so only computed nodes tell if backward() has run.
    computed = [value for value in order if value.operation is not None]
    with_grads = any(type(v.grad) is float or v.grad != 0 for v in computed) or any(
        v.grad for v in order if not computed
    )
    stale = any(is_stale(v.operation, [*map(data_of, v.parents)], v.data) for v in computed)
    mark = mark_in(order)
    # A number that the class computed wrongly looks just like one that was changed afterwards.
    remarks = [_STALE] if stale and not mark else []
    remarks += mistake_remarks(order, fine)
    if mark and detail is None and len(order) <= _CARDS_WORTH_A_MARK:
        detail = "op"

    seeks_neurons = detail != "op" and (detail or sum(map(card_count, order)) > _CARDS_ON_A_SLIDE)
    if seeks_neurons and (
        network := find_network(order, outputs, with_grads, sample, strict=not detail)
    ):
        network.notes += remarks
        return _draw_network(network, detail, title, coarse)
    part = narrow(order, wrt, depth) if detail else without_crowds(order)
    source = op_picture(
        order,
        part,
        outputs,
        with_grads=with_grads,
        max_nodes=max_nodes,
        title=title,
        remarks=remarks,
        digits=fine,
    )
    return Drawing(source, "op")


def _draw_network(network: Network, detail: Detail | None, title: str, digits: int) -> Drawing:
    fits = len(network.columns) <= MOST_COLUMNS and max(map(len, network.columns)) <= MOST_ROWS
    if detail == "neuron" or (detail is None and fits):
        return Drawing(neuron_picture(network, title, digits), "neuron")
    return Drawing(layer_picture(network, title, digits), "layer")


def _draw_parts(model: Any, title: str, digits: int) -> Drawing:
    if named := named_parameters(model):
        return Drawing(parameter_picture(named, title, digits), "layer")
    raise ValueError(f"{type(model).__name__} has no parameters to draw: try draw(model(x))")


def _run(model: Any) -> Any:
    """A model has ops only once it is called: on its latest inputs if it knows them, else on 1."""
    if outputs := trial(model).outputs:
        return outputs
    raise ValueError(
        f"the ops of a {type(model).__name__} depend on its input: draw(model(x)) shows them"
    )
