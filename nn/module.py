"""Module: anything that holds parameters."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Parameter, Value
from autograd.parameter import ValueVector


class Module:
    """The base of every model. Give a subclass parameters in `__init__`, and a `__call__`."""

    def parameters(self) -> list[Value]:
        """The leaf Values in attributes, lists, dicts, arrays and submodules, each once."""
        found: list[Value] = []
        for _, item in _walk(self, None, {}):
            found += item if isinstance(item, list) else [item]
        return list(dict.fromkeys(found))

    def named_parameters(self) -> list[tuple[str, Value]]:
        """Each of `parameters()` with its path, such as `layers[0].neurons[1].w[2]`."""
        paths = _paths(self, "", {})
        return [(paths.get(p) or f"parameters()[{i}]", p) for i, p in enumerate(self.parameters())]

    def zero_grad(self) -> None:
        """Set every parameter's gradient to 0, since `backward()` adds to it."""
        vector = ValueVector(self.parameters())
        vector.write(np.zeros(len(vector.values)), "grad")

    def state_dict(self) -> dict[str, NDArray[np.float64]]:
        """A copy of the weights, named and shaped as PyTorch would.

        A Layer gives `weight`, of shape `(outputs, inputs)`, and `bias`, as `torch.nn.Linear` does.
        """
        from nn.storage.state import State  # it knows the layers, which import this file

        return State(self).read()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take the weights from arrays, lists or tensors. If any does not fit, none is taken."""
        from nn.storage.state import State

        state = State(self)
        state.vector.write(state.check(state_dict))

    # A drawing of a loss sees no model, so each Parameter carries its own path.

    def __setattr__(self, name: str, item: Any) -> None:
        super().__setattr__(name, item)
        _write_names(_paths(item, name, {id(self): self}))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        init = vars(cls).get("__init__")
        if init is None:
            return

        @wraps(init)
        def init_and_name(self: Module, /, *args: Any, **kwargs: Any) -> None:
            init(self, *args, **kwargs)
            _write_names(_paths(self, "", {}))  # no assignment announces self.layers.append(...)

        cls.__init__ = init_and_name  # type: ignore[assignment]


def is_leaf(item: Any) -> bool:
    """Whether `item` is a Value that no operation made."""
    return isinstance(item, Value) and item.operation is None


def children(item: Any) -> Iterable[tuple[Any, Any]]:
    """The `(key, child)` pairs of anything that may hold parameters; none for anything else."""
    if isinstance(item, Module):
        return vars(item).items()
    if isinstance(item, dict):
        return item.items()
    if isinstance(item, np.ndarray):
        return enumerate(np.atleast_1d(item)) if item.dtype == object else ()
    return enumerate(item) if isinstance(item, (list, tuple, deque)) else ()


def _walk(item: Any, path: str | None, seen: dict[int, Any]) -> Iterator[tuple[Any, Any]]:
    """Each leaf under `item` with its path; a list of nothing but Parameters comes whole.

    With a path of None there are no paths, and a submodule with a `parameters` of its own is
    asked instead of searched: it may hold some back.
    """
    if isinstance(item, Value):
        if is_leaf(item):
            yield path, item
        return
    pairs = children(item)
    if not pairs or id(item) in seen:
        return
    is_root, is_module = not seen, isinstance(item, Module)
    seen[id(item)] = item  # kept alive, since an id is reused once its object is gone
    kinds = set(map(type, item)) if isinstance(item, list) else None
    if kinds == {Parameter}:
        yield path, item
    elif is_module and path is None and not is_root and type(item).parameters != Module.parameters:
        yield path, list(item.parameters())
    elif kinds is None or not kinds <= {float, int, str}:
        for key, child in pairs:
            if path is None:
                yield from _walk(child, None, seen)
            else:
                step = f"[{key!r}]" if not is_module else f".{key}" if path else key
                yield from _walk(child, path + step, seen)


def _paths(item: Any, path: str, seen: dict[int, Any]) -> dict[Value, str]:
    """The first path to each leaf under `item`."""
    paths: dict[Value, str] = {}
    for where, found in _walk(item, path, seen):
        if isinstance(found, list):
            for i, leaf in enumerate(found):
                paths.setdefault(leaf, f"{where}[{i}]")
        else:
            paths.setdefault(found, where)
    return paths


def _write_names(paths: dict[Value, str]) -> None:
    for leaf, path in paths.items():
        if isinstance(leaf, Parameter):
            leaf.name = path
