"""Module: anything that holds parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd import Parameter, Value


class Module:
    """The base of every model. Give a subclass parameters in `__init__`, and a `__call__`."""

    def parameters(self) -> list[Value]:
        """The leaf Values in attributes, lists, dicts, arrays and submodules, each once."""
        return list({id(p): p for _, p in _members(self, "", {id(self)}, False)}.values())

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each of `parameters()` with its path, such as `layers[0].neurons[1].w[2]`."""
        paths = _paths(self, "")
        return [
            (paths.get(id(p), f"parameters()[{i}]"), p) for i, p in enumerate(self.parameters())
        ]

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        for parameter in self.parameters():
            parameter.grad = 0.0

    def __setattr__(self, name: str, item: Any) -> None:
        super().__setattr__(name, item)
        # A drawing of a loss sees no model, so each Parameter carries its own path.
        for path, leaf in _leaves(item, name, {id(self)}, True):
            if isinstance(leaf, Parameter):
                leaf.name = path


def _paths(module: Module, prefix: str) -> dict[int, str]:
    paths: dict[int, str] = {}
    for path, leaf in _members(module, prefix, {id(module)}, True):
        paths.setdefault(id(leaf), path)
    return paths


def _members(owner: Any, prefix: str, seen: set[int], named: bool) -> Iterator[tuple[str, Value]]:
    for name, item in vars(owner).items():
        yield from _leaves(item, prefix + name, seen, named)


def _leaves(item: Any, path: str, seen: set[int], named: bool) -> Iterator[tuple[str, Value]]:
    """The leaves under `item`, with their paths if `named`."""
    if isinstance(item, Value):
        if item.operation is None:
            yield path, item
        return
    if not isinstance(item, (Module, list, tuple, dict, np.ndarray)) or id(item) in seen:
        return
    if isinstance(item, np.ndarray) and item.dtype != object:
        return
    seen = seen | {id(item)}  # only the way here, since an id is reused once its object is gone
    if isinstance(item, Module):
        if not named and type(item).parameters is not Module.parameters:
            yield from ((path, p) for p in item.parameters())  # it may hold some back
        else:
            yield from _members(item, path + ".", seen, named)
        return
    for key, child in item.items() if isinstance(item, dict) else enumerate(item):
        child_path = f"{path}[{key!r}]" if named else ""
        if type(child) is Parameter:
            yield child_path, child
        elif type(child) is not float:
            yield from _leaves(child, child_path, seen, named)
