"""The engine: a number that remembers how it was computed, and the chain rule run backwards.

Forward, each operation makes a node that records its parents and the local derivative with
respect to each. Backward, the nodes are sorted so that each comes after its parents, then visited
in reverse, each adding `upstream * local` to its parents' gradients.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from threading import get_ident
from typing import TYPE_CHECKING, Any

from autograd import ops
from autograd.edges import NOTHING, Edges
from autograd.ieee import Number, Symbolic, real
from autograd.micrograd_names import MicrogradNames
from autograd.operation import BUILT_IN, Differentiable, Op, data_of
from autograd.protocols import PythonProtocols
from autograd.recording import paused_threads


class Value(PythonProtocols, MicrogradNames, Differentiable):
    """A float64 that can be differentiated.

    Attributes:
        data: The number.
        grad: The derivative of the output of `backward()` with respect to this Value.
        label: A name for drawings and walkthroughs.
        operation: The record of the op that made it (see `ops.py`), or None for a leaf.
    """

    # A node has parents _a and _b (Values, or floats for constants) with local derivatives _da
    # and _db. Flat slots are several times faster than tuples. With more parents, _a is an Edges.
    __slots__ = ("_a", "_b", "_da", "_db", "_visit", "data", "grad", "operation")
    data: float
    grad: float
    label: str = ""
    operation: Op | None
    _a: Any
    _b: Any
    _da: Any
    _db: Any
    _visit: object

    def __init__(self, data: Number, _children: Any = (), _op: str = "", label: str = "") -> None:
        self.data = data if type(data) is float else real(data)
        self.grad = NOTHING
        self.operation = self._visit = None
        if label:
            self.label = label
        if type(_children) is not tuple or _children or _op:
            self._prev, self._op = _children, _op

    # Forward: compute the result, and note how it depends on each parent. The operators that make
    # up most of any graph are spelled out; all else is read from its record in ops.py.

    def __add__(self, other: Number) -> Value:
        """The gradient distributor: both parents get the upstream gradient as it is."""
        if isinstance(other, Value):
            return new_node(self.data + other.data, ops.add, self, 1.0, other, 1.0)
        return _with_constant(ops.add, self, other)

    def __sub__(self, other: Number) -> Value:
        if isinstance(other, Value):
            return new_node(self.data - other.data, ops.sub, self, 1.0, other, -1.0)
        return _with_constant(ops.sub, self, other)

    def __mul__(self, other: Number) -> Value:
        """The swap multiplier: each parent's local derivative is the other parent's data."""
        if isinstance(other, Value):
            a, b = self.data, other.data
            return new_node(a * b, ops.mul, self, b, other, a)
        return _with_constant(ops.mul, self, other)

    def __truediv__(self, other: Number) -> Value:
        if isinstance(other, Value):
            return _binary(ops.div, self, self.data, other, other.data)
        return _with_constant(ops.div, self, other)

    def __pow__(self, other: Number) -> Value:
        if type(other) is int and other == 2:
            a = self.data
            return new_node(a * a, ops.pow_by_constant, self, 2.0 * a, 2.0, None)
        if isinstance(other, (Value, Symbolic)):
            return Value.record(ops.pow, (self, other))
        return _with_constant(ops.pow_by_constant, self, other)

    def __radd__(self, other: Number) -> Value:
        return _with_constant(ops.add, self, other, True)

    def __rsub__(self, other: Number) -> Value:
        return _with_constant(ops.sub, self, other, True)

    def __rmul__(self, other: Number) -> Value:
        return _with_constant(ops.mul, self, other, True)

    def __rtruediv__(self, other: Number) -> Value:
        return _with_constant(ops.div, self, other, True)

    def __rpow__(self, other: Number) -> Value:
        return _with_constant(ops.pow, self, other, True)

    @staticmethod
    def record(op: Op, args: Sequence[Number]) -> Value:
        """Apply any op to Values and numbers, and return the new node."""
        parents = list(map(_as_parent, args))
        data = list(map(data_of, parents))
        out = op.forward(*data)
        local_grads = op.partials(*data, out)
        if len(parents) == 1:
            return new_node(out, op, parents[0], local_grads[0])
        if len(parents) == 2:
            return new_node(out, op, parents[0], local_grads[0], parents[1], local_grads[1])
        return new_node(out, op, Edges(parents, local_grads))

    # Backward: the chain rule, from the output to the leaves.

    def backward(self, upstream: Number = 1.0) -> None:
        """Add `upstream` times the derivative of this Value to the `.grad` of every leaf.

        A computed node is left holding the gradient of this call alone.
        """
        seed = upstream if type(upstream) is float else data_of(upstream)
        order, leaves = prepare_backward(self)
        try:
            self.grad += seed
            for node in reversed(order):
                upstream = node.grad
                if upstream is NOTHING:  # reached only through cut edges, such as a closed ReLU
                    continue
                # It is += because a Value that is used twice gets a gradient from both uses.
                if node._da is not None:
                    if type(node._a) is not float:
                        node._a.grad += upstream * node._da
                elif isinstance(node._a, Edges):
                    node._a.send(upstream)
                if node._db is not None and type(node._b) is not float:
                    node._b.grad += upstream * node._db
        except BaseException:  # Ctrl-C: a call that did not finish adds nothing
            for leaf, grad in zip(leaves[::2], leaves[1::2]):
                leaf.grad = grad
            raise

    # The graph, for reading.

    @property
    def op(self) -> str:
        """The name of the op that made this Value; empty for a leaf."""
        return self.operation.name if self.operation else ""

    @property
    def parents(self) -> tuple[Any, ...]:
        """The op's arguments in order: Values, and floats for constants."""
        if self.operation is None:
            return ()
        if self._b is not None:
            return self._a, self._b
        return tuple(self._a.parents) if isinstance(self._a, Edges) else (self._a,)

    @property
    def recorded_grads(self) -> tuple[Any, ...]:
        """`local_grads` as `backward()` sees them: None where an edge is cut and sends nothing."""
        if self.operation is None:
            return ()
        if self._b is not None:
            return self._da, self._db
        return tuple(self._a.local_grads) if isinstance(self._a, Edges) else (self._da,)

    @property
    def local_grads(self) -> tuple[float, ...]:
        """The derivative of this Value with respect to each parent, as of the forward pass."""
        if self.operation is ops.pow_by_constant:
            return self._da, ops.pow.partials(data_of(self._a), self._b, self.data)[1]
        return tuple(0.0 if local is None else local for local in self.recorded_grads)

    def detach(self) -> Value:
        """A new leaf with the same data: gradients stop here."""
        return Value(self.data, label=self.label)

    if TYPE_CHECKING:  # the methods that are added at the end of this file

        def __neg__(self) -> Value: ...
        def __abs__(self) -> Value: ...
        def __getattr__(self, name: str) -> Callable[[], Value]: ...


def prepare_backward(output: Value) -> tuple[list[Value], list[Any]]:
    """The topological sort: the computed nodes under `output`, each after its parents.

    It clears their gradients, and also returns each leaf followed by its gradient so far. The
    search is depth-first, on a stack of its own, because Python's overflows at a depth of 1,000.
    """
    visit = object()  # a new mark for each call, so none ever needs erasing
    order: list[Value] = []
    leaves: list[Any] = []
    stack: list[Any] = [output]
    while stack:
        node = stack.pop()
        if node is visit:  # all that lay above this mark is done: the parents of the node below
            order.append(stack.pop())
            continue
        while type(node) is not float and node._visit is not visit:
            node._visit = visit
            if node.operation is None:
                leaves += node, node.grad
                break
            node.grad = NOTHING
            stack.append(node)
            stack.append(visit)
            if node._b is not None:
                stack.append(node._b)
            elif isinstance(node._a, Edges):
                stack += node._a.receivers()
                break
            node = node._a
    return order, leaves


def new_node(
    data: Number, op: Op, a: Any, da: Number = None, b: Any = None, db: Number = None
) -> Value:
    """A computed Value with parents `a` and `b` and local derivatives `da` and `db`, or Edges."""
    if type(data) is not float and not isinstance(data, Symbolic):
        return Value.record(op, (a, b))  # someone wrote an int or a float32 to .data
    if paused_threads and get_ident() in paused_threads:
        return Value(data)
    node: Any = _allocate(Value)
    node.data = data
    node.grad = NOTHING
    node.operation = op
    node._a = a
    node._da = da
    node._b = b
    node._db = db
    node._visit = None
    return node


_allocate = object.__new__
_SMALL_FLOATS = {n: float(n) for n in range(-100, 101)}  # shared, to save time and memory


def _with_constant(op: Op, value: Value, other: Any, reflected: bool = False) -> Any:
    """`value <op> other` or, reflected, `other <op> value`."""
    if type(other) is int and other in _SMALL_FLOATS:
        other = _SMALL_FLOATS[other]
    elif type(other) is not float:
        try:
            other = _as_parent(other)
        except TypeError:
            return NotImplemented  # Python asks the other side, then raises the TypeError
        if type(other) is not float:
            return Value.record(op, (other, value) if reflected else (value, other))
    if reflected:
        return _binary(op, other, other, value, value.data)
    return _binary(op, value, value.data, other, other)


def _binary(op: Op, a: Any, a_data: Number, b: Any, b_data: Number) -> Value:
    if type(a_data) is not float or type(b_data) is not float:
        a_data, b_data = real(a_data), real(b_data)
    out = op.forward(a_data, b_data)
    da, db = op.partials(a_data, b_data, out)
    return new_node(out, op, a, da, b, db)


def _as_parent(x: Number) -> Any:
    if type(x) is float or isinstance(x, Value):
        return x
    return Value(x) if isinstance(x, Symbolic) else real(x)


def _method(op: Op) -> Callable[[Value], Value]:
    """The method for a one-argument op, such as `value.tanh()`."""
    forward, partials = op.forward, op.partials

    def method(self: Value) -> Value:
        x = self.data
        if type(x) is not float:
            x = real(x)
        out = forward(x)
        return new_node(out, op, self, partials(x, out)[0], None, None)

    method.__name__, method.__doc__ = op.name, f"`{op.name}` of this Value."
    return method


for _name, _op in {**BUILT_IN, "__neg__": ops.neg, "__abs__": ops.abs}.items():
    if _op.arity == 1:
        setattr(Value, _name, _method(_op))
