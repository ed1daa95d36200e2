"""What the page replays: one row's loss and gradient, and the optimisers' rules."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from autograd import Parameter, TraceError, Value
from autograd.compiler import EveryPath, Table
from autograd.core.hooks import listener
from autograd.core.ieee import Number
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
    training, scoring = (
        EveryPath(partial(loss_and_outputs, model, loss, mode), (model, loss), tables)
        for mode in (True, False)
    )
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
    return {
        "row": lowered.nodes(range(recording.inputs)),
        "weights": [lowered.captured.get(id(value)) for value in weights],
        "loss": loss,
        "outputs": outputs,
        "gradient": [tape.number(gradient[id(w)]) if id(w) in gradient else None for w in weights],
        "isValid": tape.number(1.0 if recording.path is None else lowered.numbers[recording.path]),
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
