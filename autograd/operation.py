"""What an operation is: a forward formula, its partial derivatives and the words that teach it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.ieee import Number, Symbolic, real


class Differentiable:
    """The base of Value, which lets an operation reach the engine without importing it."""

    __slots__ = ()
    data: Number

    @staticmethod
    def record(op: Op, args: Sequence[Number]) -> Any:
        """Apply `op` to Values and numbers, and return the new node."""
        raise NotImplementedError


def data_of(x: Number) -> Number:
    """The number inside a Value; any other real number as a float."""
    return real(x.data if isinstance(x, Differentiable) else x)


class Op:
    """One operation. Call it on numbers, on Values or, element by element, on arrays of either.

    Args:
        name: What `Value.op` reports.
        forward: The result, from the arguments' data.
        partials: One derivative per argument, from the arguments and the result. It is given
            floats for a first derivative and Values for higher ones, so it is written with ops.
            An entry of None cuts that edge (see `gate`).
        symbol: What a drawing shows. Defaults to the name.
        rule: The name of the derivative rule, for walkthroughs.
        formulas: Each partial in symbols. `{0}` and `{1}` stand for the arguments, `{out}` for
            the result and, where the number of arguments varies, `{arg}` for the one in question.
        arity: The number of arguments, or None if it varies.
        by_user: Whether it comes from `primitive` or a `_backward` closure.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Number],
        partials: Callable[..., Sequence[Number]],
        *,
        symbol: str = "",
        rule: str = "",
        formulas: Sequence[str] = (),
        arity: int | None = 1,
        by_user: bool = False,
    ) -> None:
        self.name = self.__name__ = name
        self.forward = forward
        self.partials = partials
        self.symbol = symbol or name
        self.rule = rule or f"{name} rule"
        self.formulas = tuple(formulas)
        self.arity = arity
        self.by_user = by_user
        self.__doc__ = f"`{name}` of numbers, Values or, element by element, arrays of either."

    def __call__(self, *args: Any) -> Any:
        if len(args) != self.arity and self.arity is not None:
            raise TypeError(f"{self.name} takes {self.arity} argument(s), got {len(args)}")
        value = None
        for arg in args:
            if type(arg) is float:
                continue
            if isinstance(arg, Differentiable):
                value = arg
            elif isinstance(arg, (np.ndarray, list, tuple)):
                return elementwise(self, *args)
        if value is not None:
            return value.record(self, args)
        return self.forward(*map(real, args))

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Op:
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A built-in op's formulas are lambdas, so a model that holds one pickles it by name.
        if BUILT_IN.get(self.name) is self:
            return built_in, (self.name,)
        return super().__reduce_ex__(protocol)


BUILT_IN: dict[str, Op] = {}


def built_in(name: str) -> Op:
    """The op that `autograd.ops` declares under this name."""
    return BUILT_IN[name]


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """Broadcast a scalar function. The result is a float or bool array unless it holds Values."""
    with np.errstate(all="ignore"):
        result = np.frompyfunc(function, len(args), 1)(*(np.asarray(a, dtype=object) for a in args))
    if isinstance(result, np.ndarray):
        for kind in (float, bool):
            if all(type(item) is kind for item in result.flat):
                return result.astype(kind)
    return result


class Gated(NamedTuple):
    """A local derivative on an edge that compiled code may find open or cut."""

    is_open: Number
    local: Number


def gate(is_open: Number, local: Number = 1.0) -> Number:
    """The local derivative of an edge that can be cut: `local` if it is open, else None.

    A cut edge differs from a derivative of zero, because 0 * inf is nan: the branch that `where`
    did not take must send nothing at all.
    """
    if is_open is True:
        return local
    if isinstance(is_open, Symbolic):
        return Gated(is_open, local)
    return local if is_open else None


def negation(condition: Number) -> Number:
    """`not condition`, in a form that compiles."""
    return condition ^ True
