"""How a Value behaves as a Python object: comparing, printing, copying, and inside NumPy."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from functools import cache
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from autograd import ops
from autograd.edges import NOTHING
from autograd.graph import topological_order
from autograd.ieee import Number, Symbolic
from autograd.operation import BUILT_IN, Differentiable, Op, data_of, elementwise

if TYPE_CHECKING:
    from autograd.engine import Value

UFUNCS: dict[str, Callable[..., Any]] = {
    **BUILT_IN,
    "subtract": ops.sub,
    "multiply": ops.mul,
    "divide": ops.div,
    "power": ops.pow,
    "negative": ops.neg,
    "absolute": ops.abs,
    "fabs": ops.abs,
    "arctan": ops.atan,
    "arctan2": ops.atan2,
    "expit": ops.sigmoid,
    "less": lambda a, b: elementwise(_comparison(operator.lt), a, b),
    "less_equal": lambda a, b: elementwise(_comparison(operator.le), a, b),
    "greater": lambda a, b: elementwise(_comparison(operator.gt), a, b),
    "greater_equal": lambda a, b: elementwise(_comparison(operator.ge), a, b),
    "equal": lambda a, b: elementwise(_equal, a, b),
    "not_equal": lambda a, b: elementwise(_unequal, a, b),
}


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Number], Any]:
    def method(self: Any, other: Number) -> Any:
        try:
            a, b = data_of(self), data_of(other)
        except TypeError:
            return NotImplemented
        return compare(a, b)

    return method


_same_data = _comparison(operator.eq)


def _equal(a: Any, b: Any) -> Any:
    if not (isinstance(a, Differentiable) and isinstance(b, Differentiable)):
        return _same_data(a, b)
    # Run eagerly, a traced input may be a plain number, and then == would compare data.
    for data in () if a is b else (a.data, b.data):
        if isinstance(data, Symbolic):
            data.refuse("== between traced Values", "compare a - b with 0, inside where(...)")
    return a is b


def _unequal(a: Any, b: Any) -> Any:
    equal = _equal(a, b)
    return equal if equal is NotImplemented else equal ^ True


class PythonProtocols:
    """The special methods of Value that have nothing to do with calculus.

    There is no `__float__`: `math.exp(value)` must fail rather than drop the gradient.
    """

    data: Number
    grad: Number
    operation: Op | None

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _equal
    __ne__ = _unequal
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.data)

    def __int__(self) -> int:
        return int(self.data)

    def __pos__(self) -> Value:
        return cast("Value", self)

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={0 if self.grad is NOTHING else self.grad})"

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else str(self)

    # NumPy calls a method of the ufunc's name on each item of an object array.

    def arctan(self) -> Value:
        """NumPy's name for `atan`."""
        return ops.atan(self)

    def arctan2(self, x: Number) -> Value:
        """NumPy's name for `atan2`."""
        return ops.atan2(self, x)

    def fabs(self) -> Value:
        """NumPy's other name for `abs`."""
        return ops.abs(self)

    def conjugate(self) -> Value:
        """The Value itself, as for any real number; `np.var` and `np.vdot` ask for it."""
        return cast("Value", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.__name__ in UFUNCS:
            return UFUNCS[ufunc.__name__](*args)
        boxed = [np.array(a, dtype=object) if isinstance(a, Differentiable) else a for a in args]
        return getattr(ufunc, method)(*boxed, **options)

    # Copies

    def _blank(self) -> Any:
        """An instance of this class that is ready to be given its data."""
        return object.__new__(type(self))

    def _copy_node(self, copy_of: Callable[[Any], Any], twin: Any) -> Any:
        twin.data, twin.grad = self.data, self.grad
        twin.operation, twin._visit = self.operation, None
        if self.operation is not None:
            for slot in ("_a", "_b", "_da", "_db"):
                setattr(twin, slot, copy_of(getattr(self, slot)))
        for name, item in vars(self).items():
            vars(twin)[name] = copy_of(item)
        for name, item in self._subclass_slots().items():
            setattr(twin, name, copy_of(item))
        return twin

    def _subclass_slots(self) -> dict[str, Any]:
        cls: type = type(self)
        return {name: getattr(self, name) for name in _added_slots(cls) if hasattr(self, name)}

    def __copy__(self) -> Any:
        return self._copy_node(lambda item: item, self._blank())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        # Every twin exists before any is filled in, so no copy recurses however deep the graph is.
        nodes = topological_order([cast("Value", self)], skip=memo)
        twins = [memo.setdefault(id(node), node._blank()) for node in nodes]
        for node, twin in zip(nodes, twins):
            node._copy_node(lambda item: copy.deepcopy(item, memo), twin)
        return memo[id(self)]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.operation is not None:
            raise TypeError(
                "cannot pickle a computed Value, which holds its whole graph: "
                "pickle value.detach() or value.data"
            )
        attributes, slots = vars(self) or None, self._subclass_slots()
        state = (attributes, slots) if slots else attributes
        return _new_leaf, (type(self), self.data, self.grad), state


@cache
def _added_slots(cls: type) -> list[str]:
    return [
        name
        for base in cls.__mro__
        if not base.__module__.startswith("autograd.")
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    ]


def _new_leaf(cls: Any, data: float, grad: float) -> Any:
    """Stored pickles name this function, so it must keep its place and its arguments."""
    leaf = object.__new__(cls)._blank()
    leaf.data, leaf.grad, leaf.operation, leaf._visit = data, grad, None, None
    return leaf
