"""The engine: a number that remembers how it was computed, and the chain rule run backwards.

Forward, each operation makes a node that holds its parents and its local derivative with respect
to each. Backward, the nodes are sorted so that each comes after its parents, then visited in
reverse, each adding `upstream * local` to its parents' gradients.

You need no other file to follow this one. `ieee` is `math` with inf and nan in place of errors,
`ops` names each operation and has the formulas of the rarer ones, and `listeners` is empty unless
`no_grad` or the compiler is at work.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from threading import get_ident
from typing import Any

from autograd.core import ieee, ops
from autograd.core.edges import Edges, all_or_nothing
from autograd.core.hooks import announce_leaf, levels, listener, listeners
from autograd.core.ieee import Number, as_float
from autograd.core.micrograd_names import MicrogradNames
from autograd.core.operation import Op, as_parent
from autograd.core.protocols import PythonProtocols


class Value(PythonProtocols, MicrogradNames):
    """A float64 that can be differentiated.

    `Value(3.0)` is a leaf. `Value(data, (a, b), (da, db))` is a node of your own making, with
    parents `a` and `b` and its derivative with respect to each.

    Attributes:
        grad: The derivative of the output of `backward()` with respect to this Value.
        label: A name for drawings and walkthroughs.
        operation: The op that made it, or None for a leaf.
    """

    # A node has parents _a and _b, and local derivatives _da and _db. A parent is a Value, or a
    # float for a constant. A node with more parents, such as a dot product, has them all in _a,
    # as Edges. Slots are several times quicker than a tuple of each.
    __slots__ = ("_a", "_b", "_da", "_data", "_db", "_mark", "grad", "operation")
    label: str = ""

    # Not `self`: for each `self.name = ...` in a class, Python 3.14 adds 8 bytes to every node.
    def __init__(
        leaf,
        data: Number,
        parents: Iterable[Number] = (),
        local_grads: Sequence[Number] | str = (),
        label: str = "",
        **other_names: Any,
    ) -> None:
        leaf._data = data if type(data) is float else as_float(data)
        leaf.grad = 0.0
        leaf.operation = leaf._mark = None
        if label:
            leaf.label = label
        if listeners or levels:
            announce_leaf(leaf, data)
        if type(parents) is not tuple or parents or local_grads or other_names:
            leaf._link_by_hand(parents, local_grads, **other_names)

    @property
    def data(self) -> float:
        """The number."""
        return listener().read(self) if listeners else self._data

    @data.setter
    def data(value, data: Number) -> None:
        if listeners:
            listener().write(value, data)
        value._data = data if type(data) is float else as_float(data)

    # Forward: compute the result, and note how it depends on each parent.

    def __add__(self, other: Number) -> Value:
        """The gradient distributor: both parents get the upstream gradient as it is."""
        b = other._data if isinstance(other, Value) else other
        if type(b) is float:
            return new_node(self._data + b, ops.add, self, 1.0, other, 1.0)
        return _binary(ops.add, self, other)

    def __sub__(self, other: Number) -> Value:
        """The distributor again, with the sign flipped for the second parent."""
        b = other._data if isinstance(other, Value) else other
        if type(b) is float:
            return new_node(self._data - b, ops.sub, self, 1.0, other, -1.0)
        return _binary(ops.sub, self, other)

    def __mul__(self, other: Number) -> Value:
        """The swap multiplier: each parent's local derivative is the other parent's data."""
        a, b = self._data, other._data if isinstance(other, Value) else other
        if type(b) is float:
            return new_node(a * b, ops.mul, self, b, other, a)
        return _binary(ops.mul, self, other)

    def __pow__(self, other: Number) -> Value:
        """The power rule."""
        if type(other) is int and other == 2:
            x = self._data
            return new_node(x * x, ops.pow_by_constant, self, 2.0 * x, 2.0, None)
        return _binary(ops.pow_by_constant if type(other) in (int, float) else ops.pow, self, other)

    def exp(self) -> Value:
        """e to this power, which is its own derivative."""
        out = ieee.exp(self._data)
        return new_node(out, ops.exp, self, out, None, None)

    def log(self) -> Value:
        """The natural logarithm, whose derivative is 1 / x."""
        x = self._data
        return new_node(ieee.log(x), ops.log, self, ieee.div(1.0, x), None, None)

    def sigmoid(self) -> Value:
        """s = 1 / (1 + e^-x), whose derivative is s (1 - s)."""
        x = self._data
        small = ieee.exp(-abs(x))  # never overflows
        high, low = 1.0 / (1.0 + small), small / (1.0 + small)  # one is s, and the other 1 - s
        return new_node(high if x >= 0.0 else low, ops.sigmoid, self, high * low, None, None)

    def relu(self) -> Value:
        """A gate. Open, it lets the gradient through. Closed, its edge is cut and sends nothing."""
        x = self._data
        if x <= 0.0:
            return new_node(0.0, ops.relu, self, None, None, None)
        return new_node(x, ops.relu, self, 1.0, None, None)

    def __truediv__(self, other: Number) -> Value:
        return _binary(ops.div, self, other)

    # Python calls these when the number is on the left, as in 2 * x.

    def __radd__(self, other: Number) -> Value:
        return _binary(ops.add, other, self)

    def __rsub__(self, other: Number) -> Value:
        if type(other) is float or type(other) is int:
            a = as_parent(other)
            return new_node(a - self._data, ops.sub, a, 1.0, self, -1.0)
        return _binary(ops.sub, other, self)

    def __rmul__(self, other: Number) -> Value:
        if type(other) is float or type(other) is int:
            a, b = as_parent(other), self._data
            return new_node(a * b, ops.mul, a, b, self, a)
        return _binary(ops.mul, other, self)

    def __rtruediv__(self, other: Number) -> Value:
        return _binary(ops.div, other, self)

    def __rpow__(self, other: Number) -> Value:
        return _binary(ops.pow, other, self)

    @staticmethod
    def apply(op: Op, args: Sequence[Number]) -> Value:
        """Any op of Values and numbers: the op has the formulas, and the rest is as above."""
        if len(args) == 1:
            x = args[0]._data
            out = op.forward(x)
            return new_node(out, op, args[0], op.partials(x, out)[0], None, None)
        parents = [x if isinstance(x, Value) else as_parent(x) for x in args]
        if len(parents) == 2:
            return _binary(op, parents[0], parents[1])
        data = [x if type(x) is float else x._data for x in parents]
        out = op.forward(*data)
        return new_node(out, op, Edges(parents, op.partials(*data, out)), None, None, None)

    def detach(self) -> Value:
        """A new leaf with the same data: gradients stop here."""
        return Value(self.data, label=self.label)

    # Backward: the chain rule, from the output to the leaves.

    def backward(self, upstream: Number = 1.0) -> None:
        """Add `upstream` times the derivative of this Value to the `.grad` of every leaf.

        A computed node is left holding the gradient of this call alone.
        """
        if listeners and listener().takes_over_backward(self, upstream):
            return
        nodes, leaves = topological_sort(self)
        sweep(leaves, nodes, self, as_float(getattr(upstream, "_data", upstream)))


def new_node(data: float, op: Op, a: Any, da: float | None, b: Any, db: float | None) -> Value:
    """A computed Value, with parents `a` and `b` and local derivatives `da` and `db`."""
    node: Value = _allocate(Value)
    node._data = data
    node.grad = 0  # an int, until a gradient arrives
    node.operation = op
    node._a = a
    node._da = da
    node._b = b
    node._db = db
    node._mark = None
    if listeners and (ours := listeners.get(get_ident())):
        ours.hear(node)
    return node


_allocate = object.__new__


def _binary(op: Op, a: Any, b: Any) -> Value:
    """Any op of two arguments, either of which may be a number of any type."""
    try:
        if type(a) is not Value and type(a) is not float:
            a = as_parent(a)
        if type(b) is not Value and type(b) is not float:
            b = as_parent(b)
    except TypeError:
        return NotImplemented  # Python asks the other side, and then raises the TypeError
    x, y = a if type(a) is float else a._data, b if type(b) is float else b._data
    out = op.forward(x, y)
    da, db = op.partials(x, y, out)
    return new_node(out, op, a, da, b, db)


def topological_sort(output: Value) -> tuple[list[Value], list[Value]]:
    """The computed nodes under `output`, each after its parents and with no gradient yet; and the
    leaves. The search is depth-first, on a stack of its own: Python's overflows at depth 1,000.
    """
    seen = object()  # a new mark for each call, so that none ever needs erasing
    nodes: list[Value] = []
    leaves: list[Value] = []
    stack: list[Any] = [output]
    while stack:
        node = stack.pop()
        if node is None:  # all that lay above this on the stack is done: the next node's parents
            nodes.append(stack.pop())
            continue
        while type(node) is not float and node._mark is not seen:
            node._mark = seen
            if node.operation is None:
                leaves.append(node)
                break
            node.grad = 0
            stack.append(node)
            stack.append(None)
            if node._b is not None:
                stack.append(node._b)
            elif isinstance(node._a, Edges):
                stack += node._a.receivers()
                break
            node = node._a
    return nodes, leaves


@all_or_nothing
def sweep(leaves: list[Value], nodes: list[Value], output: Value, seed: float) -> None:
    """The chain rule: each node in turn, last first, sends its gradient on to its parents."""
    output.grad += seed
    for node in reversed(nodes):
        upstream = node.grad
        if type(upstream) is int:  # nothing arrived, as behind a closed ReLU
            continue
        # It is += because a Value that is used twice gets a gradient from both uses.
        if node._da is not None:
            if type(node._a) is not float:
                node._a.grad += upstream * node._da
        elif isinstance(node._a, Edges):
            node._a.send(upstream)
        if node._db is not None and type(node._b) is not float:
            node._b.grad += upstream * node._db
