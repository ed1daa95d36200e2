"""One model as the page knows it: its weights, instructions, neurons and walkthrough."""

from __future__ import annotations

import base64
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import Value
from autograd.compiler import Table
from autograd.core import ops
from autograd.core.graph import topological_order
from autograd.view import explain
from autograd.view.canvas.scene import Detail
from autograd.view.graphs.snapshot import label_of, path_of
from autograd.view.networks.graph_network import find_network
from autograd.view.networks.network import Unit, heading
from autograd.view.player.embedding import live_player
from autograd.view.player.live import NotLiveError
from nn.core.ops import softmax_cross_entropy
from nn.core.state import State
from nn.module import Module
from nn.playgrounds.instructions import Json, listing, row_program, traced
from nn.training.samples import Loss, Model

_MOST_WEIGHTS_BY_NEURON = 150  # Past this, a step for each weight would be too many.


class Parts:
    """Describes a model to the page. Weights, and the numbers of a row, go by their places.

    Args:
        trained: The weights that the optimiser moves.
        names: One for each number of a row, the target's included.
    """

    def __init__(
        self,
        model: Model,
        loss: Loss,
        tables: Sequence[Table],
        trained: Sequence[Value],
        names: Sequence[str],
    ) -> None:
        self.paths, self.trained = traced(model, loss, tables), trained
        recording = self.paths.recording
        self.tables = {"parameters": ((len(trained),), list(trained))}
        if isinstance(model, Module):
            self.tables = State(model).tables
        stored = (value for _, values in self.tables.values() for value in values)
        every = {id(w): w for w in (*trained, *stored, *recording.captured.values())}
        self.weights, self.places = list(every.values()), {key: i for i, key in enumerate(every)}
        # A walkthrough leaves out a term whose target is 0, and the mean row seldom has one.
        row = np.concatenate([table.array.mean(0).ravel() for table in tables]).tolist()
        self.row = [Value(x, label=name) for x, name in zip(row, names)]
        graph = self.paths.graph(self.row)
        self.slots = {id(value): slot for slot, value in enumerate(graph)}
        self.outputs = [graph[slot] for slot in recording.outputs[1:]]

    def json(self, targets: Sequence[Any]) -> Json:
        """All that the page needs, given each class's target if there are classes."""
        program, columns = row_program(self.paths, self.weights, self.trained), self._columns()
        return {
            **program,
            "code": listing(self.paths.lowered.tape),
            "start": [weight.data for weight in self.weights],
            "names": [label_of(w) or path_of(w) or f"w{i}" for i, w in enumerate(self.weights)],
            "stateDict": {
                key: np.reshape([self.places[id(value)] for value in values], dims).tolist()
                for key, (dims, values) in self.tables.items()
            },
            "columns": columns,
            "players": [self._player(target, bool(columns)) for target in targets or [None]],
        }

    def _columns(self) -> list[Json]:
        """The network, column by column. A wire names its source by its number among all units."""
        outputs = [output for output in self.outputs if isinstance(output, Value)]
        order = topological_order(outputs)
        network = find_network(order, outputs, sample=None, weights=self.weights)
        if network is None:
            return []
        numbers = {unit: i for i, unit in enumerate(network.units)}
        uses = Counter(id(parent) for value in order for parent in value.parents)
        uses.update(map(id, outputs))
        exits: dict[Unit, list[Any]] = {unit: [] for unit in numbers}
        for unit in numbers:
            for wire in unit.incoming:
                exits[wire.source].append(unit.firing and unit.firing.weights[wire.term])

        def described(unit: Unit) -> Json:
            firing, lowered = unit.firing, self.paths.lowered
            number = (
                unit.output if unit.value is None else lowered.numbers[self.slots[id(unit.value)]]
            )
            # Zeros in its outgoing weights switch a neuron off, if it has no other way out.
            is_cut_off = all(
                uses[id(weight)] == 1 and id(weight) in self.places for weight in exits[unit]
            )
            can_be_off = firing and is_cut_off and uses[id(unit.value)] == len(exits[unit])
            return {
                "name": unit.name,
                "output": lowered.tape.number(number),
                "isRelu": unit.value is not None and unit.value.operation is ops.relu,
                "bias": firing and self.places.get(id(firing.bias)),
                "wires": [
                    (
                        numbers[wire.source],
                        firing and self.places.get(id(firing.weights[wire.term])),
                    )
                    for wire in unit.incoming
                ],
                "exits": [self.places[id(weight)] for weight in exits[unit]] if can_be_off else [],
            }

        return [
            {"heading": heading(column), "units": [*map(described, column)]}
            for column in network.columns
        ]

    def _player(self, target: Sequence[float] | None, has_neurons: bool) -> Json:
        """The packed player, and the place of each of its leaves among the weights and the row.

        A walkthrough words its steps for one class, so each class has its own, with its `target`.
        """
        row = self.row if target is None else [*self.row[: -len(target)], *target]
        loss = self.paths.graph(row)[self.paths.recording.outputs[0]]
        loss.label, order = loss.label or "loss", topological_order([loss])
        places = {id(value): i for i, value in enumerate([*self.weights, *self.row])}
        if any(id(value) not in places for value in order if value.operation is None):
            return {"reason": "the model takes a derivative of its own"}
        if target is None and any(value.operation is softmax_cross_entropy for value in order):
            return {"reason": "the page knows of no classes. Give `classes` up to 10 names"}
        details: list[Detail] = ["layer", "neuron", "op"] if has_neurons else ["op"]
        if has_neurons and len(self.weights) <= _MOST_WEIGHTS_BY_NEURON:
            details.remove("layer")
        for detail in details:
            try:
                html, leaves = live_player(explain(loss, detail=detail, lr=0.1))
            except (ValueError, NotLiveError) as error:  # Not every graph has layers, or fits.
                reason = str(error).partition(". ")[0]
                continue
            packed = base64.b64encode(zlib.compress(html.encode())).decode()
            return {"html": packed, "leaves": [places[id(leaf)] for leaf in leaves]}
        return {"reason": reason}
