"""Checkpoints: a model's weights, and optionally its optimiser's state, in one `.npz` file.

docs/checkpoints.md describes the format.
"""

from __future__ import annotations

import copy
import numbers
import os
import warnings
from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd import Parameter, Value
from autograd.maths.arguments import float_array
from autograd.maths.streams import Stream, rewind
from nn.core.labels import columns_of, remember_labels
from nn.core.search import find_modules, find_paths
from nn.core.state import State, described, some
from nn.dropout import Dropout
from nn.layers import MLP, Layer
from nn.module import Module
from nn.optimizers import Optimizer
from nn.storage import archive
from nn.storage.archive import FORMAT_VERSION, Arrays, Path, count, entry


def save(model: Module, path: Path, optimizer: Optimizer | None = None) -> None:
    """Write the model's weights to exactly `path`. A save that fails leaves the old file whole.

    With `optimizer`, its settings and state go in too, so that training can resume exactly.
    """
    _check_arguments(model, optimizer, "save")
    state = State(model)
    if not state.tables:
        raise ValueError(f"{type(model).__name__} has no parameters to save")
    arrays = {
        "format_version": np.array(FORMAT_VERSION),
        **_prefixed("model/", state.read()),
        **_prefixed("activations/", state.activations),
        **_prefixed("columns/", columns_of(model)),
    }
    if optimizer is not None:
        arrays |= {
            "optimizer/kind": np.array(type(optimizer).__name__),
            "optimizer/steps": np.array(optimizer.steps, np.int64),
            "optimizer/positions": _positions(optimizer.parameters, state),
            **_prefixed("optimizer/settings/", _settings(optimizer)),
            **_prefixed("optimizer/state/", optimizer.state),
        }
        if streams := _streams(model):
            arrays["dropout"] = np.array([stream.position for stream in streams])
    _warn_of_outside_weights(model, state)
    archive.write(path, arrays)


def load(model: Module, path: Path, optimizer: Optimizer | None = None) -> None:
    """Give the model, and `optimizer` if there is one, what `save` wrote. It never unpickles.

    Raises:
        ValueError: The file is damaged, is for another model or optimiser, or is in a newer
            format. Neither the model nor the optimiser has changed.
    """
    _check_arguments(model, optimizer, "load")
    with open(os.fspath(path), "rb") as file:
        try:
            arrays = archive.read(file)
            is_old = count(arrays, "format_version") == 1
            state = State(model, shallow=is_old)
            weights = state.check(_under("model/", arrays))
            _check_activations(state, arrays)
            columns = {key: _names(a, key) for key, a in _under("columns/", arrays).items()}
            absent = _absent(model, state) if is_old else {}
            positions = _dropout_positions(model, arrays) if optimizer else {}
            restore = (
                None if optimizer is None else _check_optimizer(optimizer, state, absent, arrays)
            )
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error
    if absent:
        warnings.warn(
            f"{os.fspath(path)} is in format 1, which left out {len(absent)} of this model's "
            f"weights. They keep their present values: {some(list(absent.values()))}",
            stacklevel=2,
        )
    state.vector.write(weights)
    if columns:
        remember_labels(model, columns)
    if restore:
        restore()
        rewind(positions)


def _streams(model: Module) -> list[Stream]:
    return [module.stream for module in find_modules(model) if isinstance(module, Dropout)]


def _dropout_positions(model: Module, arrays: Arrays) -> dict[Stream, float]:
    """Where each Dropout had got to. A model that has more or fewer keeps its own masks."""
    if "dropout" not in arrays:
        return {}
    streams, positions = _streams(model), float_array(arrays["dropout"], "dropout")
    if not ((positions >= 2**52) & (positions < 2**53)).all():
        raise ValueError("its entry for dropout is damaged")
    return dict(zip(streams, positions.tolist())) if positions.shape == (len(streams),) else {}


def _warn_of_outside_weights(model: Module, state: State) -> None:
    """The search for weights goes through attributes, but code may also name a global."""
    layers = getattr(model, "layers", ()) if type(model) is MLP else [model]
    if all(type(x) is Layer and all(n._op_name() for n in x.neurons) for x in layers):
        return  # none of the user's code
    from autograd.compiler import values_in_reach

    read = dict.fromkeys(values_in_reach([model]))
    if outside := [p for p in read if isinstance(p, Parameter) and p not in state.positions]:
        warnings.warn(
            f"the model's code reads {len(outside)} Parameter(s) that are in none of its "
            f"attributes, and so are not saved: {some(list(map(described, outside)))}",
            stacklevel=3,
        )


def _check_arguments(model: object, optimizer: object, function: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(f"{function} takes a Module and then a path, got {type(model).__name__}")
    if optimizer is not None and not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be an nn.Optimizer, got {type(optimizer).__name__}")


def _prefixed(prefix: str, arrays: Mapping[str, ArrayLike]) -> Arrays:
    return {prefix + key: np.asarray(array) for key, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def _check_activations(state: State, arrays: Arrays) -> None:
    for key, saved in _under("activations/", arrays).items():
        for theirs, ours in zip(_names(saved, key), state.activations.get(key, ())):
            if theirs and ours and theirs != ours:
                raise ValueError(
                    f"{key} was trained with activation {theirs!r}, but the model's is {ours!r}: "
                    f"build the model with {theirs!r}, and use load_state_dict to move its weights "
                    "to another"
                )


def _names(array: NDArray[Any], key: str) -> tuple[str, ...]:
    if array.ndim != 1 or (array.dtype.kind != "U" and array.size):
        raise ValueError(f"the names for {key} must be a list of strings, got {array!r:.60}")
    return tuple(array.tolist())


def _absent(model: Module, state: State) -> dict[Value, str]:
    """The model's weights that `state` lacks, with their names."""
    paths = dict.fromkeys(model.parameters(), "") | find_paths(model)
    return {p: path or "one with no path" for p, path in paths.items() if p not in state.positions}


def _positions(trained: list[Value], state: State) -> NDArray[np.int64]:
    """Which of the model's weights each of the optimiser's parameters is."""
    strangers = sum(p not in state.positions for p in trained)
    if strangers:
        raise ValueError(
            f"{strangers} of the optimiser's {len(trained)} parameters are not the "
            "model's: make the optimiser from this model, and keep all that it trains in the model"
        )
    return np.array([state.positions[p] for p in trained], np.int64)


def _settings(optimizer: Optimizer) -> Arrays:
    """The optimiser's public attributes that are numbers or sequences of numbers."""
    settings = {}
    for name, item in vars(optimizer).items():
        items = np.ravel(item) if isinstance(item, np.ndarray) else item
        items = items if isinstance(items, (tuple, list, np.ndarray)) else [item]
        is_public = name != "steps" and not name.startswith("_")
        if is_public and len(items) and all(isinstance(x, numbers.Number) for x in items):
            settings[name] = np.array(item) if isinstance(item, int) else float_array(item, name)
    return settings


def _check_optimizer(
    optimizer: Optimizer, state: State, absent: Container[Value], arrays: Arrays
) -> Callable[[], None]:
    """Raise unless the file fits the optimiser. Returns the function that then restores it."""
    if "optimizer/kind" not in arrays:
        raise ValueError("it holds no optimiser state: save with optimizer=, or load without it")
    kind, ours = str(arrays["optimizer/kind"]), type(optimizer).__name__
    if kind != ours:
        raise ValueError(f"it holds the state of {kind}, but the optimiser is {ours}")

    # A weight that format 1 left out was never trained, so its state starts at 0.
    stored = [i for i, p in enumerate(optimizer.parameters) if p not in absent]
    saved = entry(arrays, "optimizer/positions")
    positions = _positions([optimizer.parameters[i] for i in stored], state)
    if saved.ndim != 1 or not np.array_equal(np.sort(saved), np.sort(positions)):
        raise ValueError(
            f"its optimiser trained other parameters than this one ({saved.size} in the file, "
            f"{positions.size} here)"
        )
    order = np.argsort(saved)[np.argsort(np.argsort(positions))]  # ours may come in another order
    memory = {}
    for name in optimizer.state:
        key = f"optimizer/state/{name}"
        array = float_array(entry(arrays, key), key)
        if array.shape != saved.shape:
            raise ValueError(f"{key} has shape {array.shape}, but should have {saved.shape}")
        memory[name] = np.zeros(len(optimizer.parameters))
        memory[name][stored] = array[order]

    attributes: dict[str, Any] = {"steps": count(arrays, "optimizer/steps")}
    wanted = _settings(optimizer)
    if "optimizer/settings/clip_norm" in arrays:
        wanted.setdefault("clip_norm", np.array(0.0))
    else:  # a file from a run without clipping leaves the user's choice alone
        wanted.pop("clip_norm", None)
    for name, current in wanted.items():
        array = entry(arrays, key := f"optimizer/settings/{name}")
        if array.shape != current.shape:
            raise ValueError(f"{key} has shape {array.shape}, but should have {current.shape}")
        if isinstance(getattr(optimizer, name), np.ndarray):
            attributes[name] = array
        else:
            attributes[name] = tuple(array.tolist()) if array.ndim else array.item()
    trial = copy.copy(optimizer)
    vars(trial).update(attributes)
    trial.settings()

    def restore() -> None:
        for name, item in attributes.items():
            setattr(optimizer, name, item)
        for name, array in memory.items():
            optimizer.state[name][:] = array  # in place: a compiled step holds these arrays

    return restore
