"""Pictures with one card for each layer, or for each group of a model's parameters."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import graphviz

from autograd.engine import Value
from autograd.view.canvas import palette, sheet
from autograd.view.canvas.sheet import cell, figure, span
from autograd.view.networks.network import Connection, Network, Unit, ends, heading
from autograd.view.text import count, number, printable

_MOST_CARDS = 9
_MOST_GROUPS = 16
_GROUPS_IN_A_ROW = 4
_MOST_CELLS = 64
_CELLS_IN_A_ROW = 8


def layer_picture(network: Network, title: str, digits: int) -> str:
    """DOT with a card for each column of a network. Of a very deep one, the middle is left out."""
    picture = sheet.new_sheet({"layout": "dot", "rankdir": "LR", "ranksep": "0.45"})
    shown = ends(len(network.columns), _MOST_CARDS)
    scale = palette.Scale(unit.gradient for unit in network.units if unit.kind == "neuron")
    card_of = dict.fromkeys(network.units, "gap")
    for c in shown:
        if c is None:
            more = count(len(network.columns) - len(shown) + 1, "more layer")
            picture.node("gap", label=sheet.lines(span("⋯", 28), span(more, 14, palette.MUTED)))
        else:
            card_of |= dict.fromkeys(network.columns[c], f"c{c}")
            _layer_card(picture, network.columns[c], c, scale, digits)
    bundles: defaultdict[tuple[str, str], list[Connection]] = defaultdict(list)
    for unit in network.units:
        for connection in unit.incoming:
            bundles[card_of[connection.source], card_of[unit]].append(connection)
    for (source, target), connections in bundles.items():
        weights = sum(connection.weight is not None for connection in connections)
        if source == target:
            continue
        if weights and "gap" not in (source, target):
            label = sheet.lines(
                span(f"{weights:,}", 15), span("weights", 12, palette.MUTED), span("", 4)
            )
            picture.edge(source, target, label=label, color=palette.MUTED, penwidth="2")
        else:
            picture.edge(source, target, color=palette.LINE, style="dashed")
    notes = ["Each square is one neuron's gradient."] if scale.largest else []
    lone = {units[0].name for units in network.columns if len(units) == 1 and not heading(units)[0]}
    return sheet.finish(picture, title, notes + network.caption(lone), scale)


def parameter_picture(named: Sequence[tuple[str, Value]], title: str, digits: int) -> str:
    """DOT with a card for each attribute of a model whose wiring is not known."""
    groups: defaultdict[str, list[Value]] = defaultdict(list)
    for path, parameter in named:
        # The attribute; and its item, if that has attributes of its own, as blocks[2] does.
        group = re.match(r"[^.\[]*(\[[^]]*\](?=\.))?", path)
        groups[printable(group[0] if group else path)].append(parameter)
    picture = sheet.new_sheet({"layout": "dot"})
    scale = palette.Scale(parameter.grad for _, parameter in named)
    for i, (name, parameters) in enumerate(list(groups.items())[:_MOST_GROUPS]):
        rows = _spread("data", [parameter.data for parameter in parameters], digits)
        if scale.largest:
            gradients = [parameter.grad for parameter in parameters]
            rows += [_norm(gradients, digits), _squares(gradients, scale)]
        _card(picture, f"c{i}", "parameter", name, count(len(parameters), "parameter"), rows)
        if i >= _GROUPS_IN_A_ROW:
            picture.edge(f"c{i - _GROUPS_IN_A_ROW}", f"c{i}", style="invis")  # starts a new row
    notes = ["Only the model's code knows how these are joined: draw(model(x)) shows it."]
    if len(groups) > _MOST_GROUPS:
        notes.append(f"Left out: {len(groups) - _MOST_GROUPS:,} of {len(groups):,} groups.")
    return sheet.finish(picture, title, notes, scale)


def _layer_card(
    picture: graphviz.Digraph,
    column: Sequence[Unit],
    position: int,
    scale: palette.Scale,
    digits: int,
) -> None:
    name, operation = heading(column)
    neurons = [unit for unit in column if unit.kind == "neuron"]
    outputs = [unit.output for unit in neurons or column if unit.output is not None]
    rows = _spread("output" if neurons else "data", outputs, digits)
    if not neurons:
        if len(column) == 1 and not name:
            name, subtitle = column[0].name, operation
        else:
            name, subtitle = name or operation or "ops", count(len(column), "value")
        role = "input" if column[0].kind == "input" else "output"
        _card(picture, f"c{position}", role, name, subtitle, rows)
        return
    gradients = [edge.gradient for unit in neurons for edge in unit.incoming]
    gradients += [unit.bias_grad for unit in neurons if unit.bias is not None]
    rows.insert(0, figure("parameters", f"{len(gradients):,}"))
    if operation == "ReLU" and outputs:
        rows.append(figure("closed", f"{outputs.count(0):,} of {len(outputs):,}"))
    if known := [gradient for gradient in gradients if gradient is not None]:
        rows += [_norm(known, digits), _squares((unit.gradient for unit in neurons), scale)]
    subtitle = ", ".join(filter(None, (count(len(neurons), "neuron"), operation)))
    _card(picture, f"c{position}", "parameter", name, subtitle, rows)


def _spread(name: str, numbers: Sequence[float], digits: int) -> list[str]:
    if not numbers:
        return []
    if len(numbers) == 1 or any(map(math.isnan, numbers)):
        return [figure(name, number(sum(numbers), digits))]
    return [figure(name, f"{number(min(numbers), digits)} to {number(max(numbers), digits)}")]


def _norm(gradients: Sequence[float], digits: int) -> str:
    return figure("gradient norm", number(math.hypot(*gradients), digits))


def _squares(gradients: Iterable[float | None], scale: palette.Scale) -> str:
    squares = [
        cell("", bgcolor=scale.fill(gradient), width=18, height=18, border=1, color="#dde1e7")
        for gradient in list(gradients)[: _MOST_CELLS + 1]
    ]
    starts = range(0, min(len(squares), _MOST_CELLS), _CELLS_IN_A_ROW)
    rows = ["".join(squares[start : start + _CELLS_IN_A_ROW]) for start in starts]
    if len(squares) > _MOST_CELLS:
        more = span(f"the first {_MOST_CELLS}", 11, palette.MUTED)
        rows.append(cell(more, colspan=_CELLS_IN_A_ROW))
    return cell(sheet.table(rows, padding=0), colspan=2, cellpadding=4)


def _card(
    picture: graphviz.Digraph, key: str, role: str, name: str, subtitle: str, rows: list[str]
) -> None:
    top = [span(name, 17, bold=True), span(subtitle, 13, palette.MUTED)]
    picture.node(
        key,
        label=f"<{sheet.table([*(cell(line, colspan=2) for line in top), *rows], padding=2)}>",
        shape="box",
        style="rounded",
        color=palette.BORDERS[role],
        penwidth="3" if role == "output" else "1.8",
    )
