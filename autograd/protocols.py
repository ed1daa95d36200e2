"""How a Value behaves as a Python object: comparing, printing, copying, and inside NumPy."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable
from functools import cache
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from autograd import ops
from autograd.graph import topological_order
from autograd.ieee import Number
from autograd.levels import level, levels
from autograd.listening import listener, listeners
from autograd.operation import BUILT_IN, Differentiable, Op, data_of, elementwise, negation

Self = TypeVar("Self", bound="PythonProtocols")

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
    if transform := level():
        if transform.is_number(a) or transform.is_number(b):
            return _same_data(a, b)
        a, b = transform.given(a), transform.given(b)
    if listeners and a is not b:
        a, b = listener().original(a), listener().original(b)
        if not (isinstance(a, Differentiable) and isinstance(b, Differentiable)):
            return _same_data(a, b)
    return a is b


def _unequal(a: Any, b: Any) -> Any:
    equal = _equal(a, b)
    return equal if equal is NotImplemented else negation(equal)


class PythonProtocols(Differentiable):
    """The methods of Value that teach nothing new about calculus.

    There is no `__float__`: `math.exp(value)` must fail rather than drop the gradient.
    """

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _equal
    __ne__ = _unequal

    def __hash__(self) -> int:
        if levels and (transform := level()) and transform.is_number(self):
            transform.hashed_a_number = True
        if listeners and (original := listener().original(self)) is not self:
            return hash(original)
        return id(self) >> 4

    def __bool__(self) -> bool:
        return bool(self.data)

    def __int__(self) -> int:
        return int(self.data)

    def __pos__(self: Self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad or 0})"

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else str(self)

    @property
    def local_grads(self) -> tuple[float, ...]:
        """The derivative of this Value with respect to each parent, as of the forward pass."""
        listener().refuse("a function that reads local_grads", "use autograd.grad")
        if self.operation is ops.pow_by_constant:
            return self._da, ops.pow.partials(self._a._data, self._b, self._data)[1]
        return tuple(0.0 if local is None else local for local in self.recorded_grads)

    if TYPE_CHECKING:  # each op of one argument is a method: see the end of this file

        def __neg__(self: Self) -> Self: ...
        def __abs__(self: Self) -> Self: ...
        def __getattr__(self: Self, name: str) -> Callable[[], Self]: ...

    def conjugate(self: Self) -> Self:
        """The Value itself, as for any real number; `np.var` and `np.vdot` ask for it."""
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method == "__call__" and not options and ufunc.__name__ in UFUNCS:
            return UFUNCS[ufunc.__name__](*args)
        boxed = [np.array(a, dtype=object) if isinstance(a, Differentiable) else a for a in args]
        return getattr(ufunc, method)(*boxed, **options)

    # Copies

    def _blank(self) -> Any:
        """An instance of this class that is ready to be given its data."""
        return object.__new__(type(self))

    def _attributes(self) -> dict[str, Any]:
        """What a copy keeps of `vars`."""
        return vars(self)

    def _copy_node(self, copy_of: Callable[[Any], Any], twin: Any) -> Any:
        listener().refuse("a copy of a Value", "use the Value itself, or value.detach()")
        twin._data, twin.grad = self._data, self.grad
        twin.operation, twin._mark = self.operation, None
        if self.operation is not None:
            for slot in ("_a", "_b", "_da", "_db"):
                setattr(twin, slot, copy_of(getattr(self, slot)))
        for name, item in self._attributes().items():
            vars(twin)[name] = copy_of(item)
        for name, item in self._subclass_slots().items():
            setattr(twin, name, copy_of(item))
        return twin

    def _subclass_slots(self) -> dict[str, Any]:
        cls: type = type(self)
        return {name: getattr(self, name) for name in _added_slots(cls) if hasattr(self, name)}

    def __copy__(self) -> Any:
        if (transform := level()) and id(self) in transform.arguments:
            return self
        return self._copy_node(lambda item: item, self._blank())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if transform := level():  # a copy of a variable would take its gradient away with it
            if transform.is_number(self):
                return self
            memo.update({key: variable for key, (variable, _) in transform.arguments.items()})
        # Every twin exists before any is filled in, so no copy recurses however deep the graph is.
        nodes = topological_order([self], skip=memo)
        twins = [memo.setdefault(id(node), node._blank()) for node in nodes]
        for node, twin in zip(nodes, twins):
            node._copy_node(lambda item: copy.deepcopy(item, memo), twin)
        return memo[id(self)]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.operation is not None or ((transform := level()) and transform.is_number(self)):
            raise TypeError(
                "cannot pickle a computed Value, which holds its whole graph: "
                "pickle value.detach() or value.data"
            )
        attributes, slots = self._attributes() or None, self._subclass_slots()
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
    leaf.operation = leaf._mark = None
    leaf.data, leaf.grad = data, grad
    return leaf


def _method(op: Op) -> Callable[..., Any]:
    """An op as a method of its first argument, such as `value.tanh()`."""

    def method(self: Differentiable, *others: Number) -> Any:
        return op(self, *others) if others or op.arity != 1 else self.apply(op, (self,))

    method.__name__, method.__doc__ = op.name, f"`{op.name}` of this Value."
    return method


# Under NumPy's names too, since it calls a method of the ufunc's name on each item of an array.
for _name, _op in {**UFUNCS, "__neg__": ops.neg, "__abs__": ops.abs}.items():
    if isinstance(_op, Op) and (_op.arity == 1 or _name == "arctan2"):
        setattr(PythonProtocols, _name, _method(_op))
