"""The underscore names of micrograd and microgpt, so that programs written for them run unchanged.

In micrograd, `_prev` and `_op` describe a node, and `_backward()` passes its gradient one step on.
In microgpt, `_children` and `_local_grads` do. Assigning to them makes a hand-made node.
"""

from __future__ import annotations

import copy
import math
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

from autograd.core import ops
from autograd.core.edges import NOTHING, CustomEdges, grads_kept
from autograd.core.hooks import listener
from autograd.core.ieee import Number, as_float
from autograd.core.operation import Differentiable, Op, as_parent

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "relu": "ReLU"}
_USE_PRIMITIVE = "declare the op with autograd.primitive(name, forward, partials)"


def _no_formula(*args: Number) -> NoReturn:
    raise TypeError(f"a hand-made node has a first derivative only: {_USE_PRIMITIVE}")


@lru_cache(maxsize=256)
def hand_made_op(name: str) -> Op:
    """The op of a node that comes with its first derivatives, and has no formulas."""
    return Op(name, _no_formula, _no_formula, arity=None, by_user=True)


def _send_nothing() -> None:
    pass


class ClosureEdges(CustomEdges):
    """Edges whose derivatives only the user's closure knows."""

    __slots__ = ("closure", "node")

    def __init__(self, node: Any, closure: Callable[[], None]) -> None:
        self.node, self.closure = node, closure

    def receivers(self) -> Sequence[Any]:
        return self.node.parents

    def send(self, upstream: Any) -> None:
        if self.closure is _send_nothing:
            raise TypeError(
                f"the node {self.node._op or 'custom'!r} has parents but no derivatives, so their "
                "gradients would be lost: write Value(data, parents, local_grads), or set _backward"
            )
        self.closure()  # It reads the upstream gradient from the node.

    def as_tuple(self) -> tuple[float, ...]:
        """Found by running the closure with an upstream gradient of 1, then undoing its writes."""
        parents = self.node.parents
        if self.closure is _send_nothing:
            return (math.nan,) * len(parents)
        receivers = [parent for parent in parents if type(parent) is not float]
        with grads_kept([self.node, *receivers, *_captured_values(self.closure)]):
            for value in receivers:
                value.grad = 0.0
            self.node.grad = 1.0
            self.closure()
            # A parent that is listed twice has its whole derivative on its first edge.
            sent = {id(value): float(value.grad) for value in receivers}
            return tuple(sent.pop(id(parent), 0.0) for parent in parents)

    def __deepcopy__(self, memo: dict[int, Any]) -> ClosureEdges:
        return ClosureEdges(copy.deepcopy(self.node, memo), _rebound(self.closure, memo))


def _captured_values(closure: Any) -> Iterator[Any]:
    for cell in getattr(closure, "__closure__", None) or ():
        with suppress(ValueError):  # The variable may never have been assigned.
            held = cell.cell_contents
            items = held if isinstance(held, (list, tuple)) else [held]
            yield from (item for item in items if isinstance(item, Differentiable))


def _rebound(closure: Any, memo: dict[int, Any]) -> Any:
    """The same code over the copied Values; `deepcopy` alone would share it with the original."""
    if not isinstance(closure, types.FunctionType):
        return copy.deepcopy(closure, memo)

    if id(closure) in memo:
        return memo[id(closure)]

    def copied(item: Any) -> Any:
        if getattr(item, "__closure__", None):  # It may be the _backward that this one wraps.
            return _rebound(item, memo)
        if isinstance(item, (list, tuple, set, dict)) or hasattr(item, "__array__"):
            return copy.deepcopy(item, memo)
        return memo.get(id(item), item)

    originals = closure.__closure__ or ()
    cells = tuple(types.CellType() for _ in originals)
    function = types.FunctionType(closure.__code__, closure.__globals__, None, None, cells)
    memo[id(closure)] = function
    function.__defaults__ = tuple(map(copied, closure.__defaults__ or ()))
    function.__kwdefaults__ = {k: copied(v) for k, v in (closure.__kwdefaults__ or {}).items()}
    for cell, original in zip(cells, originals):
        with suppress(ValueError):  # The variable may never have been assigned.
            cell.cell_contents = copied(original.cell_contents)
    return function


class MicrogradNames:
    """The part of Value that makes nodes by hand, and that only such programs use."""

    __slots__ = ()
    grad: float
    operation: Op | None
    parents: tuple[Any, ...]
    local_grads: Sequence[float]

    def __init_subclass__(cls: Any, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("autograd."):
            return
        # A user's subclass may set data and grad itself, and never call Value.__init__.
        if cls.__new__ is object.__new__:
            cls.__new__ = staticmethod(_new_as_leaf)
        for name in ("data", "_children", "_local_grads"):  # Its __slots__ would hide ours.
            if isinstance(vars(cls).get(name), types.MemberDescriptorType):
                delattr(cls, name)
        if isinstance(vars(cls).get("data"), property):
            cls._data = cls.data

    def _set_parents(self: Any, parents: Any, third: Any, **names: Any) -> None:
        """The rest of `Value.__init__`, in micrograd's form or microgpt's."""
        parents = tuple(names.pop("_children", names.pop("children", parents)))
        name = names.pop("_op", third if isinstance(third, str) else "")
        local_grads = names.pop("_local_grads", () if isinstance(third, str) else third)
        if names:
            raise TypeError(f"Value got an unexpected keyword argument {next(iter(names))!r}")
        if not isinstance(local_grads, Iterable):
            raise TypeError(
                f"local_grads must have one number for each parent, as in ({local_grads!r:.20},)"
            )
        if local_grads := tuple(local_grads):
            self._give_local_grads(parents, local_grads, name)
        else:
            self._prev, self._op = parents, name

    def _give_local_grads(self: Any, parents: Any, local_grads: Any, name: str = "") -> None:
        if len(parents) != len(local_grads):
            raise ValueError(
                f"Value got {len(parents)} parent(s) but {len(local_grads)} local derivative(s)"
            )
        edges = tuple(map(as_parent, parents)), tuple(map(as_float, local_grads))
        if listener().keeps_graph:
            self.parents, self.local_grads = edges
            self.operation, self.grad = hand_made_op(name or "custom"), NOTHING
            listener().hear_local_grads(self, local_grads)

    @property
    def _children(self: Any) -> tuple[Any, ...]:
        return tuple(parent for parent in self.parents if type(parent) is not float)

    @_children.setter
    def _children(self: Any, children: Iterable[Any]) -> None:
        self._assign_half("children", tuple(children))

    @property
    def _local_grads(self: Any) -> tuple[float, ...]:
        edges = zip(self.parents, self._read_local_grads())
        return tuple(local for parent, local in edges if type(parent) is not float)

    @_local_grads.setter
    def _local_grads(self: Any, local_grads: Iterable[Number]) -> None:
        self._assign_half("local_grads", tuple(local_grads))

    def _read_local_grads(self) -> Sequence[float]:
        listener().refuse("a function that reads local_grads", "use autograd.grad")
        return self.local_grads

    def _assign_half(self: Any, name: str, items: tuple[Any, ...]) -> None:
        """The two may be assigned in either order. The node is whole once they match."""
        halves = vars(self).pop("_halves", None) or {"children": self._children, "local_grads": ()}
        halves[name] = items
        if len(halves["children"]) != len(halves["local_grads"]):
            self._halves = halves
            if self.operation is None and halves["children"] and not listener().is_recording:
                self._prev = halves["children"]
        elif items:
            self._give_local_grads(halves["children"], halves["local_grads"])

    @property
    def _prev(self: Any) -> Any:
        parents = list(self.parents[:1] if self._has_constant_exponent() else self.parents)
        for i, parent in enumerate(parents):
            if type(parent) is float:
                parents[i] = self._wrapped_constant(i)
        return dict.fromkeys(parents).keys()  # This is a set that keeps its order.

    @_prev.setter
    def _prev(self: Any, children: Iterable[Any]) -> None:
        parents = tuple(map(as_parent, children))
        if self.operation is not None:
            vars(self).pop("_wrapped_constants", None)
        self._make_by_hand(parents=parents if self.operation or listener().keeps_graph else ())

    def _has_constant_exponent(self: Any) -> bool:
        return self.operation in (ops.pow, ops.pow_by_constant) and type(self.parents[1]) is float

    def _wrapped_constant(self: Any, position: int) -> Any:
        """micrograd makes a Value of a constant. It is kept, as draw_dot names nodes by id."""
        wrapped = vars(self).setdefault("_wrapped_constants", {})
        constant = wrapped.setdefault(position, self.detach())
        constant.data, constant.label = self.parents[position], ""
        if self.grad and not self.operation.by_user:
            constant.grad = self.grad * self._read_local_grads()[position]
        return constant

    @property
    def _op(self: Any) -> str:
        if hasattr(self, "_op_name"):
            return self._op_name
        if self._has_constant_exponent():
            return f"**{self.parents[1]}".removesuffix(".0")
        return _SYMBOLS.get(self.op, self.op)

    @_op.setter
    def _op(self: Any, name: str) -> None:
        self._op_name = name
        if type(self.local_grads) is ClosureEdges:
            self._make_by_hand()

    @property
    def _backward(self: Any) -> Callable[[], None]:
        if self.operation is None:
            return getattr(self, "_waiting_closure", _send_nothing)
        if type(self.local_grads) is ClosureEdges:
            return self.local_grads.closure
        edges = list(zip(self.parents, self.local_grads))

        def send() -> None:
            if self.grad is not NOTHING:
                for parent, local in edges:
                    if type(parent) is not float and local is not NOTHING:
                        parent.grad += self.grad * local

        return send

    @_backward.setter
    def _backward(self: Any, closure: Callable[[], None]) -> None:
        # Without children the closure would never run, so take them from what it refers to.
        forgotten = self.operation is None and listener().keeps_graph
        captured = [v for v in _captured_values(closure) if v is not self] if forgotten else None
        self._make_by_hand(captured, closure)

    def _make_by_hand(self: Any, parents: Any = None, closure: Any = None) -> None:
        parents = self.parents if parents is None else parents
        closure = closure or self._backward
        if not parents and self.operation is None:
            # Still a leaf, which accumulates; the closure waits in case parents follow.
            if closure is not _send_nothing:
                self._waiting_closure = closure
            return
        listener().refuse("an op with a hand-written _backward", _USE_PRIMITIVE)
        if hasattr(self, "_waiting_closure"):
            del self._waiting_closure
        self.operation = hand_made_op(str(self._op or "custom"))
        self.parents, self.local_grads = tuple(parents), ClosureEdges(self, closure)


def _new_as_leaf(cls: Any, *args: Any, **options: Any) -> Any:
    value: Any = object.__new__(cls)
    value.parents = value.local_grads = ()
    value.operation = value._mark = None
    return value
