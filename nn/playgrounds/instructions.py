"""What the page replays: one row's loss and gradient, and the optimisers' rules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from autograd import Parameter, TraceError, Value
from autograd.compiler import EveryPath, Table
from autograd.core import ops
from autograd.core.hooks import listener
from autograd.core.ieee import Number, floor
from autograd.core.tape import Tape
from autograd.maths.arguments import flatten
from autograd.view.player.live import json_number
from nn.core.compiled_rules import compiled_settings, whole_rule
from nn.core.modes import training_mode
from nn.core.search import find_modules
from nn.dropout import Dropout
from nn.module import Module
from nn.optimizers import SGD, Adam, Optimizer
from nn.training.samples import Loss, Model

Json = dict[str, Any]


def loss_and_outputs(model: Model, loss: Loss, is_training: bool, row: Any, *target: Any) -> Any:
    """One row's loss, and then the model's outputs."""
    callee = listener().callee
    with training_mode(is_training):
        output = callee(model)(row)
        outputs = flatten(output, "the model's output")[1]
        losses = flatten(callee(loss)(output, *target), "the loss")[1]
    if len(losses) != 1:
        raise ValueError(f"the loss must return one number per sample, got {len(losses)}")
    return [*losses, *outputs]


def traced(model: Model, loss: Loss, tables: Sequence[Table]) -> EveryPath:
    """The model and its loss on every path. One set of instructions trains and also scores."""
    modules: list[Any] = find_modules(model) if isinstance(model, Module) else []
    if any(isinstance(module, Dropout) and module.p for module in modules):
        raise TraceError("cannot draw Dropout's random masks: set its p to 0")

    def in_mode(is_training: bool) -> EveryPath:
        function = partial(loss_and_outputs, model, loss, is_training)
        # Points move in the page, so the inputs are floats, unless the model indexes with them.
        array, is_array = tables[0].array, not isinstance(tables[0].given, (list, tuple))
        floats = Table(array if is_array else array.tolist(), "X")
        with suppress(TypeError, IndexError):
            return EveryPath(function, (model, loss), [floats, *tables[1:]])
        return EveryPath(function, (model, loss), tables)

    training, scoring = in_mode(True), in_mode(False)
    if listing(training.lowered.tape) != listing(scoring.lowered.tape):
        raise TraceError("cannot follow a model that reads `training`: make both modes alike")
    if any(value.operation for value in training.recording.captured.values()):
        raise TraceError("cannot follow a Value that was computed earlier: compute it in the call")
    return training


def listing(tape: Tape) -> list[Sequence[object]]:
    """A tape as the player's scripts read one."""
    constants = {i: ("constant", json_number(x)) for i, x in tape.constants.items()}
    return [constants.get(i, node) for i, node in enumerate(tape.nodes)]


def row_program(paths: EveryPath, weights: Sequence[Value], trained: Sequence[Value]) -> Json:
    """The instructions for one row, and which of them holds each thing that the page needs."""
    recording, lowered = paths.recording, paths.lowered
    tape, slots = lowered.tape, {id(value): slot for slot, value in recording.captured.items()}
    used = [value for value in trained if id(value) in slots]
    found = lowered.gradient(recording.outputs[0], [slots[id(value)] for value in used])
    gradient: dict[int, Number] = dict(zip(map(id, used), found))
    if all(type(slope) is float and slope == 0.0 for slope in found):
        raise ValueError("the loss depends on none of the weights: do not compute it from .data")
    gradient = dict.fromkeys(map(id, trained), 0.0) | gradient
    loss, *outputs = lowered.nodes(recording.outputs)
    is_valid = True if recording.path is None else lowered.numbers[recording.path] != 0.0
    for index in {args[0] for op, args in recording if op is ops.pick}:
        # An index was an int in Python, and the page lets any number be typed in its place.
        is_valid = is_valid & (floor(lowered.numbers[index]) == lowered.numbers[index])
    return {
        "row": lowered.nodes(range(recording.inputs)),
        "weights": [lowered.captured.get(id(value)) for value in weights],
        "loss": loss,
        "outputs": outputs,
        "gradient": [tape.number(gradient[id(w)]) if id(w) in gradient else None for w in weights],
        "isValid": tape.number(is_valid),
    }


def optimiser_rules(given: Optimizer | None) -> tuple[Json, Json]:
    """Each optimiser's rule by its name, and the settings that the page starts with."""
    spare = [Parameter(0.0)]  # An optimiser would turn the model's plain Values into Parameters.
    choices = {"SGD": SGD(spare, 0.1), "momentum": SGD(spare, momentum=0.9), "Adam": Adam(spare)}
    given = given or choices["SGD"]
    settings = compiled_settings(given)
    if settings is None:
        raise TraceError(
            f"a playground cannot replay {type(given).__name__}'s own step: use SGD, Adam or AdamW"
        )
    name = "momentum" if "momentum" in settings else type(given).__name__
    choices[name] = given
    start = {"optimizer": name, "rate": settings["lr"], "decay": settings.get("weight_decay", 0)}
    return {name: _rule(optimizer) for name, optimizer in choices.items()}, start


def _rule(optimizer: Optimizer) -> Json:
    """The first inputs are the same for all weights, and the others are one weight's own."""
    tape = Tape()
    rate, decay, step, norm, weight, grad = (tape.input() for _ in range(6))
    state = {name: tape.input() for name in optimizer.state_names}
    settings: Json = {**(compiled_settings(optimizer) or {}), "lr": rate, "weight_decay": decay}
    moved = whole_rule(optimizer, weight, grad, norm, state, step, **settings)
    results = [*map(tape.number, (moved, *state.values()))]
    return {"code": listing(tape), "results": results}
