"""What an operation is: a forward formula, its partial derivatives and the words that teach it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.core.arrays.scalar_array import elementwise
from autograd.core.edges import NOTHING
from autograd.core.ieee import Number, Scalar, Symbolic, real


class Differentiable(Scalar):
    """A node as its readers see it. Value is the one kind; this base lets them not import it."""

    if not TYPE_CHECKING:  # Value has the slots
        __slots__ = ()
    data: Number
    grad: float
    operation: Op | None
    parents: tuple[Any, ...]
    local_grads: Sequence[float]  # a tuple, or CustomEdges
    _data: float
    _mark: object  # The sort and the recorder each keep a note of their own here.
    _is_parameter = False
    _is_constant = False  # True for a leaf that stands for a plain number while recording.

    @staticmethod
    def apply(op: Op, args: Sequence[Number]) -> Any:
        """Apply `op` to Values and numbers, and return the new node."""
        raise NotImplementedError

    def detach(self) -> Any:
        """A new leaf with the same data."""
        raise NotImplementedError

    def as_int(self) -> Number:
        data = self.data
        return data.as_int() if isinstance(data, Symbolic) else int(data)

    @property
    def op(self) -> str:
        """The name of the op that made this Value; empty for a leaf."""
        return self.operation.name if self.operation else ""

    @property
    def recorded_grads(self) -> tuple[Any, ...]:
        """`local_grads` in the form that an op's `partials` gives: None on an edge that is cut."""
        grads = self.local_grads
        if type(grads) is tuple and all(grads):
            return grads
        return tuple([None if local is NOTHING else local for local in grads])


def data_of(x: Number) -> Number:
    """The number inside a Value; any other real number as a float."""
    return x.data if isinstance(x, Differentiable) else real(x)


_SMALL_FLOATS = {n: float(n) for n in range(-100, 101)}  # Nodes share these, to save memory.


def as_parent(x: Number) -> Any:
    """An op's argument as a node holds it: a Value, or a float for a constant."""
    if type(x) is int and x in _SMALL_FLOATS:
        return _SMALL_FLOATS[x]
    if type(x) is float or isinstance(x, Differentiable):
        return x
    number = x if isinstance(x, Symbolic) else real(x)
    return number if type(number) is float else number.as_parent()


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
        by_user: Whether its derivatives are the user's own.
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

    def __call__(self, *args: Any) -> Any:
        if self.arity == 1 == len(args) and type(args[0]) is float:  # Derivative rules call it so.
            return self.forward(args[0])
        if len(args) != self.arity and self.arity is not None:
            raise TypeError(f"{self.name} takes {self.arity} argument(s), got {len(args)}")
        for arg in args:
            if type(arg) is not float and isinstance(arg, (np.ndarray, list, tuple)):
                return elementwise(self, *args)
        return self.apply(args)

    def apply(self, args: Sequence[Number]) -> Number:
        """Call it on scalars only: a nested list is an error here, not something to broadcast."""
        symbol = None
        for arg in args:
            if type(arg) is not float:
                if isinstance(arg, Differentiable):
                    return arg.apply(self, args)
                if isinstance(arg, Symbolic):
                    symbol = arg
        return self.forward(*map(real, args)) if symbol is None else symbol.apply(self, args)

    def evaluate(self, args: Sequence[Number]) -> tuple[float, tuple[Any, ...], tuple[float, ...]]:
        """The data, parents and local derivatives of its node, for arguments with a Value."""
        if len(args) == 1:  # The commonest case takes half the time without the lists.
            x = args[0]._data
            out = self.forward(x)
            local = self.partials(x, out)[0]
            return out, (args[0],), (NOTHING if local is None else local,)
        parents = tuple([x if isinstance(x, Differentiable) else as_parent(x) for x in args])
        data = [x if type(x) is float else x._data for x in parents]
        out = self.forward(*data)
        local_grads = self.partials(*data, out)
        if not all(local_grads):
            local_grads = [NOTHING if local is None else local for local in local_grads]
        return out, parents, tuple(local_grads)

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
    """The op that `autograd.core.ops` declares under this name."""
    return BUILT_IN[name]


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
