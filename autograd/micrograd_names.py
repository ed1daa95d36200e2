"""micrograd's underscore names, so that programs written for it run unchanged.

`_prev` and `_op` describe a node, and `_backward()` passes its gradient one step on. Assigning to
any of them makes a hand-made node, whose gradient is passed on by the user's own closure.
"""

from __future__ import annotations

import copy
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from autograd.edges import NOTHING, Edges
from autograd.ieee import Number, Symbolic
from autograd.operation import Op

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**", "relu": "ReLU"}
_USE_PRIMITIVE = "declare the op with autograd.primitive(name, forward, partials)"


def _no_formula(*args: Number) -> NoReturn:
    raise TypeError(
        f"an op with a hand-written _backward has a first derivative only: {_USE_PRIMITIVE}"
    )


def _send_nothing() -> None:
    pass


class ClosureEdges(Edges):
    """Edges whose derivatives only the user's closure knows."""

    __slots__ = ("closure", "node")

    def __init__(self, node: Any, parents: Sequence[Any], closure: Callable[[], None]) -> None:
        self.node, self.parents, self.closure = node, parents, closure

    def send(self, upstream: Any) -> None:
        self.closure()  # it reads the upstream gradient from the node

    @property
    def local_grads(self) -> Sequence[Number]:  # type: ignore[override]
        """Found by running the closure with an upstream gradient of 1, then undoing its writes."""
        receivers = [parent for parent in self.parents if type(parent) is not float]
        saved = [(value, value.grad) for value in (self.node, *receivers)]
        try:
            for value in receivers:
                value.grad = 0.0
            self.node.grad = 1.0
            self.closure()
            # A parent that is listed twice has its whole derivative on its first edge.
            sent = {id(value): float(value.grad) for value in receivers}
            return [sent.pop(id(parent), 0.0) for parent in self.parents]
        finally:
            for value, grad in saved:
                value.grad = grad

    def __deepcopy__(self, memo: dict[int, Any]) -> ClosureEdges:
        node, parents = copy.deepcopy((self.node, self.parents), memo)
        return ClosureEdges(node, parents, _rebound(self.closure, memo))


def _rebound(closure: Any, memo: dict[int, Any]) -> Any:
    """The same code over the copied Values; `deepcopy` alone would share it with the original."""
    if not isinstance(closure, types.FunctionType):
        return copy.deepcopy(closure, memo)

    def twin(item: Any) -> Any:
        is_container = isinstance(item, (list, tuple, dict)) or hasattr(item, "__array__")
        return copy.deepcopy(item, memo) if is_container else memo.get(id(item), item)

    cells = tuple(types.CellType(twin(cell.cell_contents)) for cell in closure.__closure__ or ())
    defaults = tuple(map(twin, closure.__defaults__ or ()))
    return types.FunctionType(closure.__code__, closure.__globals__, None, defaults, cells)


class MicrogradNames:
    """The part of Value that only micrograd programs use."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        # A user's subclass may set data and grad itself, and never call Value.__init__.
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("autograd.") and cls.__new__ is object.__new__:
            cls.__new__ = staticmethod(_new_as_leaf)  # type: ignore[assignment]

    @property
    def _prev(self: Any) -> Any:
        if "_children" not in vars(self):
            from autograd.engine import Value

            # micrograd wraps constants. Kept, because draw_dot names each node by its id.
            wrapped = (Value(p) if type(p) is float else p for p in self.parents)
            self._children = dict.fromkeys(wrapped).keys()
        return self._children

    @_prev.setter
    def _prev(self: Any, children: Iterable[Any]) -> None:
        vars(self).pop("_children", None)
        self._make_by_hand(parents=tuple(children))

    @property
    def _op(self: Any) -> str:
        if self.op == "pow" and type(self._b) is float:
            return f"**{self._b:g}"
        return vars(self).get("_op_name", _SYMBOLS.get(self.op, self.op))

    @_op.setter
    def _op(self: Any, name: str) -> None:
        self._op_name = name
        if self.operation is not None and isinstance(self._a, ClosureEdges):
            self._make_by_hand()

    @property
    def _backward(self: Any) -> Callable[[], None]:
        if self.operation is not None and isinstance(self._a, ClosureEdges):
            return self._a.closure
        edges = Edges(self.parents, self.recorded_grads)

        def send() -> None:
            if self.grad is not NOTHING:
                edges.send(self.grad)

        return send if self.parents else _send_nothing

    @_backward.setter
    def _backward(self: Any, closure: Callable[[], None]) -> None:
        self._make_by_hand(closure=closure)

    def _make_by_hand(self: Any, parents: Any = None, closure: Any = None) -> None:
        parents = self.parents if parents is None else parents
        closure = closure or self._backward
        if not parents and self.operation is None:
            # Still a leaf, which accumulates; the closure waits in case parents follow.
            self._waiting_closure = closure
            return
        if isinstance(self.data, Symbolic):
            self.data.refuse("an op with a hand-written _backward", _USE_PRIMITIVE)
        if closure is _send_nothing:
            closure = vars(self).pop("_waiting_closure", closure)
        self.operation = Op(str(self._op or "custom"), _no_formula, _no_formula, arity=None)
        self._a, self._b, self._da, self._db = ClosureEdges(self, parents, closure), None, None, None  # fmt: skip


def _new_as_leaf(cls: Any, *args: Any, **options: Any) -> Any:
    value: Any = object.__new__(cls)
    value.operation = value._visit = None
    return value
