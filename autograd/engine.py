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


def _operator(op: Op, with_constant: Op | None = None) -> Callable[[Value, Number], Value]:
    """The method for `value <op> other`, from the op's record."""
    by_constant = with_constant or op

    def method(self: Value, other: Number) -> Value:
        if type(other) is float or type(other) is int:
            rule, other = by_constant, real(other) if type(other) is int else other
            a, b = self.data, other
        elif isinstance(other, Value):
            rule, a, b = op, self.data, other.data
        else:
            return _mixed(by_constant, self, other)
        if type(a) is not float or type(b) is not float:
            a, b = real(a), real(b)
        out = rule.forward(a, b)
        da, db = rule.partials(a, b, out)
        return _node(out, rule, self, da, other, db)

    return method


def _reflected(op: Op) -> Callable[[Value, Number], Value]:
    """The method for `number <op> value`."""
    forward, partials = op.forward, op.partials

    def method(self: Value, other: Number) -> Value:
        b = self.data
        if type(b) is not float or (type(other) is not float and type(other) is not int):
            return _mixed(op, other, self)
        a = other if type(other) is float else real(other)
        out = forward(a, b)
        da, db = partials(a, b, out)
        return _node(out, op, a, da, self, db)

    return method


def _method(op: Op) -> Callable[[Value], Value]:
    """The method for a one-argument op, such as `value.tanh()`."""
    forward, partials = op.forward, op.partials

    def method(self: Value) -> Value:
        x = self.data
        if type(x) is not float:
            x = real(x)
        out = forward(x)
        return _node(out, op, self, partials(x, out)[0], None, None)

    method.__name__, method.__doc__ = op.name, f"`{op.name}` of this Value."
    return method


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

    # Forward: compute the result, and note how it depends on each parent. Add and mul are most
    # of any graph, so they are spelled out; the other ops are read from their records.

    def __add__(self, other: Number) -> Value:
        """The gradient distributor: both parents get the upstream gradient as it is."""
        if isinstance(other, Value):
            return _node(self.data + other.data, ops.add, self, 1.0, other, 1.0)
        return _add_number(self, other)

    def __mul__(self, other: Number) -> Value:
        """The swap multiplier: each parent's local derivative is the other parent's data."""
        if isinstance(other, Value):
            a, b = self.data, other.data
            return _node(a * b, ops.mul, self, b, other, a)
        return _mul_number(self, other)

    __sub__ = _operator(ops.sub)
    __truediv__ = _operator(ops.div)
    __pow__ = _operator(ops.pow, with_constant=ops.pow_by_constant)
    __radd__ = _reflected(ops.add)
    __rsub__ = _reflected(ops.sub)
    __rmul__ = _reflected(ops.mul)
    __rtruediv__ = _reflected(ops.div)
    __rpow__ = _reflected(ops.pow)
    __neg__ = _method(ops.neg)
    __abs__ = _method(ops.abs)

    @staticmethod
    def record(op: Op, args: Sequence[Number]) -> Value:
        """Apply any op to Values and numbers, and return the new node."""
        parents = [_as_parent(arg) for arg in args]
        data = [data_of(parent) for parent in parents]
        out = op.forward(*data)
        local_grads = op.partials(*data, out)
        if len(parents) == 1:
            return _node(out, op, parents[0], local_grads[0], None, None)
        if len(parents) == 2:
            return _node(out, op, parents[0], local_grads[0], parents[1], local_grads[1])
        return _node(out, op, Edges(parents, local_grads), None, None, None)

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
        if isinstance(self._a, Edges):
            return tuple(self._a.parents)
        return (self._a,) if self._b is None else (self._a, self._b)

    @property
    def recorded_grads(self) -> tuple[Any, ...]:
        """`local_grads` as `backward()` sees them: None where an edge is cut and sends nothing."""
        if self.operation is None:
            return ()
        if isinstance(self._a, Edges):
            return tuple(self._a.local_grads)
        return (self._da,) if self._b is None else (self._da, self._db)

    @property
    def local_grads(self) -> tuple[float, ...]:
        """The derivative of this Value with respect to each parent, as of the forward pass."""
        if self.operation is ops.pow_by_constant:
            return self._da, ops.pow.partials(data_of(self._a), self._b, self.data)[1]
        return tuple(0.0 if local is None else local for local in self.recorded_grads)

    def detach(self) -> Value:
        """A new leaf with the same data: gradients stop here."""
        return Value(self.data, label=self.label)

    if TYPE_CHECKING:  # the methods that are added below

        def __getattr__(self, name: str) -> Callable[[], Value]: ...


for _op in BUILT_IN.values():
    if _op.arity == 1:
        setattr(Value, _op.name, _method(_op))

_add_number = _operator(ops.add)
_mul_number = _operator(ops.mul)
_allocate = object.__new__


def _node(data: Number, op: Op, a: Any, da: Number, b: Any, db: Number) -> Value:
    """A computed Value with parents `a` and `b`, and local derivatives `da` and `db`."""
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


def node_with_edges(data: Number, op: Op, edges: Edges) -> Value:
    """A computed Value whose edges pass the gradient on in their own way."""
    return _node(data, op, edges, None, None, None)


def _as_parent(x: Number) -> Any:
    if type(x) is float or isinstance(x, Value):
        return x
    return Value(x) if isinstance(x, Symbolic) else real(x)


def _mixed(op: Op, left: Any, right: Any) -> Any:
    """An operator between a Value and anything else: a NumPy scalar, an array, a mistake."""
    try:
        parents = _as_parent(left), _as_parent(right)
    except TypeError:
        return NotImplemented  # Python asks the other side, then raises the TypeError
    if op is ops.pow_by_constant and type(parents[1]) is not float:
        op = ops.pow
    return Value.record(op, parents)


def prepare_backward(output: Value) -> tuple[list[Value], list[Any]]:
    """The computed nodes under `output`, each after its parents, with their gradients cleared.

    Also returns each leaf followed by its gradient so far. The search is depth-first, on a stack
    of its own, because Python's would overflow at a depth of 1,000.
    """
    visit = object()  # a new mark for each call, so none ever needs erasing
    order: list[Value] = []
    leaves: list[Any] = []
    stack: list[Any] = [output]
    while stack:
        node = stack.pop()
        if node is visit:  # all that lay above this mark is done: the parents of the node below
            order.append(stack.pop())
        elif type(node) is not float and node._visit is not visit:
            node._visit = visit
            if node.operation is None:
                leaves += node, node.grad
                continue
            node.grad = NOTHING
            if node._b is not None:
                stack += node, visit, node._b, node._a
            elif isinstance(node._a, Edges):
                stack += node, visit, *node._a.receivers()
            else:
                stack += node, visit, node._a
    return order, leaves
