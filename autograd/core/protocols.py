"""How a Value behaves as a Python object: comparing, printing, copying, and inside NumPy."""

from __future__ import annotations

import copy
import math
import operator
import sys
from collections.abc import Callable
from functools import cache
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from autograd.core import ops
from autograd.core.arrays import hints
from autograd.core.arrays.scalar_array import call_function, call_ufunc, is_python, scalar_array
from autograd.core.arrays.ufuncs import METHODS, TESTS, UFUNCS
from autograd.core.graph import topological_order
from autograd.core.hooks import listener, listeners
from autograd.core.ieee import Number
from autograd.core.levels import level, levels
from autograd.core.operation import Differentiable, Op, as_parent, data_of, negation

Self = TypeVar("Self", bound="PythonProtocols")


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


_COMPARISONS = {
    "less": _comparison(operator.lt),
    "less_equal": _comparison(operator.le),
    "greater": _comparison(operator.gt),
    "greater_equal": _comparison(operator.ge),
    "equal": _same_data,
    "not_equal": _comparison(operator.ne),
}
_SCALARS = frozenset({float, int, np.float64})


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """The methods for an operator with the Value on its left, and on its right."""

    def method(a: Any, b: Any) -> Any:
        try:
            a, b = as_parent(a), as_parent(b)
        except TypeError:
            return NotImplemented
        return function(a, b)

    return method, lambda self, other: method(other, self)


def _grad_of(value: Differentiable) -> float:
    """Its `.grad`, which a trace keeps in a stand-in."""
    return listener().grad_holder(value).grad


class _Itself:
    """An attribute that is the Value itself. Unlike a property, it can be assigned to."""

    def __get__(self, value: Any, cls: type) -> Any:
        return self if value is None else value


class PythonProtocols(Differentiable):
    """The methods of Value that teach nothing new about calculus."""

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _equal
    __ne__ = _unequal
    __mod__, __rmod__ = _operators(ops.mod)
    __floordiv__, __rfloordiv__ = _operators(ops.floordiv)
    __divmod__, __rdivmod__ = _operators(UFUNCS["divmod"])

    def __hash__(self) -> int:
        if levels and (transform := level()) and transform.is_number(self):
            transform.hashed_a_number = True
        if listeners and (original := listener().original(self)) is not self:
            return hash(original)
        return id(self) >> 4

    def __bool__(self) -> bool:
        return bool(self.data)

    # Rounding has no gradient to lose, so it may give plain numbers. `math.exp(value)` must fail.

    def __int__(self) -> int:
        return int(self.data)

    __trunc__ = __int__

    def __floor__(self) -> int:
        return math.floor(self.data)

    def __ceil__(self) -> int:
        return math.ceil(self.data)

    def __round__(self, digits: int | None = None) -> float:
        return round(self.data, digits)

    def __float__(self) -> NoReturn:
        raise TypeError(hints.not_a_float(sys._getframe(1)))

    def __pos__(self: Self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={_grad_of(self) or 0})"

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else str(self)

    if TYPE_CHECKING:  # The end of this file makes each op of one argument a method.

        def __neg__(self: Self) -> Self: ...
        def __abs__(self: Self) -> Self: ...
        def __getattr__(self: Self, name: str) -> Callable[[], Self]: ...

    # Code that was written for NumPy's scalars asks these of its argument. The dtype is that of an
    # array that can hold a Value: `np.mean` calls `dtype.type(result)`, which must keep the graph.
    shape: tuple[int, ...] = ()
    ndim, size, imag = 0, 1, 0.0
    dtype = np.dtype(object)

    def conjugate(self: Self) -> Self:
        """The Value itself, as for any real number; `np.var` and `np.vdot` ask for it."""
        return self

    T = real = _Itself()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return call_ufunc(ufunc, method, args, options)
        for arg in args:
            if arg is not self and type(arg) not in _SCALARS and hasattr(arg, "__len__"):
                return call_ufunc(ufunc, method, args, options)
        name = ufunc.__name__
        if name in TESTS:
            return ufunc(*map(data_of, args))
        function = UFUNCS.get(name) or _COMPARISONS.get(name)
        if function is None and is_python(ufunc):
            return call_ufunc(ufunc, method, args, options)
        if function is None:
            raise TypeError(hints.no_derivative(name))
        return self.apply(function, args) if type(function) is Op else function(*args)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, options: Any
    ) -> Any:
        return call_function(function, args, options)

    # Copies

    def _blank(self) -> Any:
        """An instance of this class that is ready to be given its data."""
        return object.__new__(type(self))

    def _attributes(self) -> dict[str, Any]:
        """What a copy keeps of `vars`."""
        return vars(self)

    def _copy_node(self, copy_of: Callable[[Any], Any], duplicate: Any) -> Any:
        listener().refuse("a copy of a Value", "use the Value itself, or value.detach()")
        duplicate._data, duplicate.grad = self._data, _grad_of(self)
        duplicate.operation, duplicate._mark = self.operation, None
        duplicate.parents = tuple(map(copy_of, self.parents))
        duplicate.local_grads = copy_of(self.local_grads)
        for name, item in self._attributes().items():
            vars(duplicate)[name] = copy_of(item)
        for name, item in self._subclass_slots().items():
            setattr(duplicate, name, copy_of(item))
        return duplicate

    def _subclass_slots(self) -> dict[str, Any]:
        cls: type = type(self)
        return {name: getattr(self, name) for name in _added_slots(cls) if hasattr(self, name)}

    def __copy__(self) -> Any:
        if (transform := level()) and (
            id(self) in transform.arguments or transform.is_number(self)
        ):
            return self
        return self._copy_node(lambda item: item, self._blank())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        if transform := level():  # A copy of a transform's variable would lose its gradient.
            if transform.is_number(self):
                return self
            memo.update({key: variable for key, (variable, _) in transform.arguments.items()})
        # Every copy exists before any is filled in, so no copy recurses however deep the graph is.
        nodes = topological_order([self], skip=memo)
        duplicates = [memo.setdefault(id(node), node._blank()) for node in nodes]
        for node, duplicate in zip(nodes, duplicates):
            node._copy_node(lambda item: copy.deepcopy(item, memo), duplicate)
        return memo[id(self)]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.operation is not None or ((transform := level()) and transform.is_number(self)):
            raise TypeError(
                "cannot pickle a computed Value, which holds its whole graph: "
                "pickle value.detach() or value.data"
            )
        attributes, slots = self._attributes() or None, self._subclass_slots()
        state = (attributes, slots) if slots else attributes
        return _new_leaf, (type(self), self.data, _grad_of(self)), state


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
    leaf.parents = leaf.local_grads = ()
    leaf.operation = leaf._mark = None
    leaf.data, leaf.grad = data, grad
    return leaf


def _method(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function as a method of its first argument, such as `value.tanh()`."""
    op = function if isinstance(function, Op) and function.arity == 1 else None

    def method(self: Differentiable, *others: Number) -> Any:
        return function(self, *others) if others or op is None else self.apply(op, (self,))

    method.__name__, method.__doc__ = (
        op.name if op else name,
        function.__doc__ or f"NumPy's {name}.",
    )
    return method


for _name, _function in (METHODS | {"__neg__": ops.neg, "__abs__": ops.abs}).items():
    setattr(PythonProtocols, _name, _method(_name, _function))


def _array_method(name: str) -> Callable[..., Any]:
    """A method of NumPy's scalars, which work as arrays with no axes."""

    def method(self: Differentiable, *args: Any, **options: Any) -> Any:
        result = getattr(scalar_array([self], ()), name)(*args, **options)
        return result[()] if isinstance(result, np.ndarray) and not result.ndim else result

    method.__name__, method.__doc__ = name, f"NumPy's {name}, as of an array with no axes."
    return method


for _name in "flatten", "max", "mean", "min", "prod", "ravel", "reshape", "squeeze", "sum":
    setattr(PythonProtocols, _name, _array_method(_name))
