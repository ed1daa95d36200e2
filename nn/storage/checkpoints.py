"""Checkpoints: a model's weights, and optionally its optimiser's state, in one `.npz` file.

docs/networks.md describes the format.
"""

from __future__ import annotations

import copy
import numbers
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.arguments import float_array
from nn.module import Module
from nn.optimizers import Optimizer
from nn.storage.state import State

FORMAT_VERSION = 1

Path = str | os.PathLike[str]
Arrays = dict[str, NDArray[Any]]


def save(model: Module, path: Path, optimizer: Optimizer | None = None) -> None:
    """Write the model's weights to exactly `path`. A save that fails leaves the old file whole.

    With `optimizer`, its settings and state go in too, so that training can resume exactly.
    """
    state = _state_of(model, optimizer, "save")
    arrays = {"format_version": np.array(FORMAT_VERSION), **_prefixed("model/", state.read())}
    if optimizer is not None:
        arrays |= {
            "optimizer/kind": np.array(type(optimizer).__name__),
            "optimizer/steps": np.array(optimizer.steps, np.int64),
            "optimizer/positions": _positions(optimizer, state),
            **_prefixed("optimizer/settings/", _settings(optimizer)),
            **_prefixed("optimizer/state/", optimizer.state),
        }
    _write_atomically(path, arrays)


def load(model: Module, path: Path, optimizer: Optimizer | None = None) -> None:
    """Give the model, and `optimizer` if there is one, what `save` wrote. It never unpickles.

    Raises:
        ValueError: The file is damaged, is for another model or optimiser, or is in a newer
            format. Neither the model nor the optimiser has changed.
    """
    state = _state_of(model, optimizer, "load")
    with open(os.fspath(path), "rb") as file:
        try:
            arrays = _read(file)
            weights = state.check(_under("model/", arrays))
            restore = None if optimizer is None else _check_optimizer(optimizer, state, arrays)
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot load {os.fspath(path)}: {error}") from error
    state.vector.write(weights)
    if restore:
        restore()


def _state_of(model: Module, optimizer: Optimizer | None, function: str) -> State:
    if not isinstance(model, Module):
        raise TypeError(f"{function} takes a Module and then a path, got {type(model).__name__}")
    if optimizer is not None and not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be an nn.Optimizer, got {type(optimizer).__name__}")
    state = State(model)
    if not state.tables:
        raise ValueError(f"{type(model).__name__} has no parameters to {function}")
    return state


def _prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {prefix + key: array for key, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def _write_atomically(path: Path, arrays: dict[str, Any]) -> None:
    import shutil

    target = os.path.realpath(path)  # write through a symbolic link, and leave it a link
    draft = os.path.join(os.path.dirname(target), f".checkpoint-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on no data
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:  # name the user's file rather than the draft
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        with suppress(OSError):
            os.remove(draft)


def _read(file: Any) -> Arrays:
    """Every array of an intact checkpoint in a format that this version knows."""
    import zipfile

    try:
        damaged = zipfile.ZipFile(file).testzip()
    except Exception as error:  # a bad zip fails in many ways, according to where it is bad
        raise ValueError(f"it is truncated, damaged or not an .npz file ({error})") from error
    if damaged:
        raise ValueError(f"it is damaged: {damaged} fails its checksum")
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if "format_version" not in archive:
            raise ValueError("it has no format_version, so nn.save did not write it")
        version = _count(archive, "format_version", least=1)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"its format version {version} is newer than this library's {FORMAT_VERSION}: "
                "upgrade scalar-autograd"
            )
        return {key: _entry(archive, key) for key in archive}


def _entry(arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
    if key not in arrays:
        raise ValueError(f"it has no {key}")
    try:
        return np.asarray(arrays[key])
    except ValueError as error:
        raise ValueError(f"{key} is not a plain array, and load never unpickles") from error


def _count(arrays: Mapping[str, Any], key: str, least: int = 0) -> int:
    array = _entry(arrays, key)
    if array.shape or array.dtype.kind not in "iu" or array < least:
        raise ValueError(f"{key} must be a whole number from {least} up, got {array}")
    return int(array)


def _positions(optimizer: Optimizer, state: State) -> NDArray[np.int64]:
    """Which of the model's weights each of the optimiser's parameters is."""
    strangers = sum(p not in state.positions for p in optimizer.parameters)
    if strangers:
        raise ValueError(
            f"{strangers} of the optimiser's {len(optimizer.parameters)} parameters are not the "
            "model's: make the optimiser from this model, and keep all that it trains in the model"
        )
    return np.array([state.positions[p] for p in optimizer.parameters], np.int64)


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


def _check_optimizer(optimizer: Optimizer, state: State, arrays: Arrays) -> Callable[[], None]:
    """Raise unless the file fits the optimiser. Returns the function that then restores it."""
    if "optimizer/kind" not in arrays:
        raise ValueError("it holds no optimiser state: save with optimizer=, or load without it")
    kind, ours = str(arrays["optimizer/kind"]), type(optimizer).__name__
    if kind != ours:
        raise ValueError(f"it holds the state of {kind}, but the optimiser is {ours}")

    saved, positions = _entry(arrays, "optimizer/positions"), _positions(optimizer, state)
    if saved.ndim != 1 or not np.array_equal(np.sort(saved), np.sort(positions)):
        raise ValueError(
            f"its optimiser trained other parameters than this one ({saved.size} in the file, "
            f"{positions.size} here)"
        )
    order = np.argsort(saved)[np.argsort(np.argsort(positions))]  # ours may come in another order
    memory = {}
    for name in optimizer.state:
        key = f"optimizer/state/{name}"
        array = float_array(_entry(arrays, key), key)
        if array.shape != saved.shape:
            raise ValueError(f"{key} has shape {array.shape}, but should have {saved.shape}")
        memory[name] = array[order]

    attributes: dict[str, Any] = {"steps": _count(arrays, "optimizer/steps")}
    for name, current in _settings(optimizer).items():
        array = _entry(arrays, key := f"optimizer/settings/{name}")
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
