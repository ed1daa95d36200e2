"""The engine: a number that remembers how it was computed, and the chain rule run backwards.

Forward, each op makes a node that holds its `parents` and its `local_grads`, which are its
derivatives with respect to them. Backward, the nodes are sorted so that each comes after its
parents. Then each, last first, adds `upstream * local` to its parents' gradients.

All the calculus that `backward()` needs for the common ops is here. The file takes these few
things from `core/`, and you need know no more of them than this:

    ieee        `math` and `div`, but they give inf and nan where Python raises an error.
    ops         An `Op` for each operation: its name, `forward(a, b)` and `partials(a, b, out)`.
                A node keeps its op for drawings and higher derivatives. `backward()` ignores it.
    as_float    Any real number as a float. It raises TypeError for anything else.
    as_parent   The same, but a Value stays as it is. So a parent is a Value, or a constant float.
    NOTHING     A 0.0 that is never multiplied, because 0 * inf is nan. It is the local derivative
                on an edge that is cut, and the gradient of a node that nothing has reached. Adding
                to it gives an ordinary float.
    listeners   The hook for `no_grad`, the transforms and the compiler. It is empty unless one of
                them is at work, so you may skip every `if listeners` and `if leaf_listeners`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from threading import get_ident
from typing import Any, SupportsFloat

from autograd.core import ieee, ops
from autograd.core.allocation import allocator
from autograd.core.edges import NOTHING
from autograd.core.hooks import leaf_listeners, listener, listeners
from autograd.core.ieee import as_float
from autograd.core.micrograd_names import MicrogradNames
from autograd.core.operation import Op, as_parent
from autograd.core.protocols import PythonProtocols

_INT_OR_FLOAT = (int, float)


# PythonProtocols adds comparing, printing, copying, NumPy, `-x` and the rarer ops, such as `sin`.
# MicrogradNames adds nodes that are made by hand: `_set_parents`, `_prev` and `_backward`.
class Value(PythonProtocols, MicrogradNames):
    """A float64 that can be differentiated.

    `Value(3.0)` is a leaf. `Value(data, (a, b), (da, db))` is a node of your own making, with
    parents `a` and `b` and its derivative with respect to each. micrograd's `_children` and `_op`
    are accepted too.

    Attributes:
        grad: The derivative of the output of `backward()` with respect to this Value.
        parents: The arguments of the op that made it: Values, and floats for constants.
        local_grads: Its derivative with respect to each parent, as of the forward pass.
        operation: The op that made it, or None for a leaf.
        label: A name for drawings and walkthroughs.
    """

    __slots__ = ("_data", "_mark", "grad", "local_grads", "operation", "parents")
    label: str = ""  # Few Values have one, so it gets no slot and goes in the bases' `__dict__`.

    def __init__(
        self,
        data: SupportsFloat,
        parents: Iterable[Value | SupportsFloat] = (),
        local_grads: Sequence[SupportsFloat] | str = (),
        label: str = "",
        **micrograd_names: Any,
    ) -> None:
        self._data = data if type(data) is float else as_float(data)
        self.grad = 0.0
        self.parents = ()
        self.local_grads = ()
        self.operation = None
        self._mark = None  # The sort notes here that it has visited the node.
        if label:
            self.label = label
        if leaf_listeners:
            listener().announce_leaf(self, data)
        # A node is being made by hand. The type comes first because an array has no truth value.
        if type(parents) is not tuple or parents or local_grads or micrograd_names:
            self._set_parents(parents, local_grads, **micrograd_names)

    @property
    def data(self) -> float:
        """The number. It is kept in `_data`, so that the hook can hear each use of this name."""
        if listeners:
            return listener().read(self)
        return self._data

    @data.setter
    def data(self, data: SupportsFloat) -> None:
        if listeners:
            listener().write(self, data)
        self._data = data if type(data) is float else as_float(data)

    # Forward: new_node(result, op, parents, the derivative with respect to each parent).
    # The other operand is usually a Value or a float. Anything else, such as an int or an array,
    # goes the slower way through `binary_op`, and gets the same formulas from `ops`.

    def __add__(self, other: Value | SupportsFloat) -> Value:
        """The gradient distributor: both parents get the upstream gradient as it is."""
        a = self._data
        b = other._data if isinstance(other, Value) else other
        if type(b) is not float:
            return binary_op(ops.add, self, other)
        return new_node(a + b, ops.add, (self, other), (1.0, 1.0))

    def __sub__(self, other: Value | SupportsFloat) -> Value:
        """The distributor again, with the sign flipped for the second parent."""
        a = self._data
        b = other._data if isinstance(other, Value) else other
        if type(b) is not float:
            return binary_op(ops.sub, self, other)
        return new_node(a - b, ops.sub, (self, other), (1.0, -1.0))

    def __mul__(self, other: Value | SupportsFloat) -> Value:
        """The swap multiplier: each parent's local derivative is the other parent's data."""
        a = self._data
        b = other._data if isinstance(other, Value) else other
        if type(b) is not float:
            return binary_op(ops.mul, self, other)
        return new_node(a * b, ops.mul, (self, other), (b, a))

    def __truediv__(self, other: Value | SupportsFloat) -> Value:
        """The quotient rule: a / b has the derivatives 1 / b and -a / b**2."""
        a = self._data
        b = other._data if isinstance(other, Value) else other
        if type(b) is not float or b == 0.0:  # Python refuses to divide by 0, and `ops` gives inf.
            return binary_op(ops.div, self, other)
        return new_node(a / b, ops.div, (self, other), (1.0 / b, -(a / b) / b))

    def __pow__(self, other: Any) -> Value:
        """The power rule: x**n has the derivative n * x**(n - 1) by x, and x**n * ln(x) by n."""
        # `ops` takes an n that is a Value, and a small n, for which 0**0 and the like need care.
        if type(other) not in _INT_OR_FLOAT or -1 < other < 1:
            return binary_op(ops.pow, self, other)
        x = self._data
        # A constant n gets no gradient, but `local_grads` shows the derivative by every parent.
        # 0**n does not change with n, and a negative x has no logarithm.
        ln_x = math.log(x) if x > 0.0 else 0.0 if x == 0.0 else math.nan
        if other == 2:  # A square is the commonest power, and a product is far quicker.
            return new_node(x * x, ops.pow_by_constant, (self, 2.0), (2.0 * x, x * x * ln_x))
        n = as_float(other)
        power = ieee.pow(x, n)
        local_grads = (n * ieee.pow(x, n - 1.0), power * ln_x)
        return new_node(power, ops.pow_by_constant, (self, n), local_grads)

    def exp(self) -> Value:
        """e**x, which is its own derivative."""
        e = ieee.exp(self._data)
        return new_node(e, ops.exp, (self,), (e,))

    def log(self) -> Value:
        """The natural logarithm, whose derivative is 1 / x."""
        x = self._data
        return new_node(ieee.log(x), ops.log, (self,), (ieee.div(1.0, x),))

    def tanh(self) -> Value:
        """t = tanh(x), whose derivative is 1 - t**2."""
        x = self._data
        e = math.exp(-2.0 * abs(x))  # Then |t| is (1 - e) / (1 + e).
        slope = 4.0 * e / ((1.0 + e) * (1.0 + e))  # Written 1 - t**2, it would be 0 beyond x = 19.
        return new_node(math.tanh(x), ops.tanh, (self,), (slope,))

    def sigmoid(self) -> Value:
        """s = 1 / (1 + e**-x), whose derivative is s * (1 - s)."""
        x = self._data
        e = math.exp(-abs(x))  # e**-x itself would overflow for a very negative x.
        high, low = 1.0 / (1.0 + e), e / (1.0 + e)  # One of these is s, and the other is 1 - s.
        return new_node(high if x >= 0.0 else low, ops.sigmoid, (self,), (high * low,))

    def relu(self) -> Value:
        """A gate. Open, it lets the gradient through. Closed, its edge is cut and sends nothing."""
        x = self._data
        if x <= 0.0:
            return new_node(0.0, ops.relu, (self,), (NOTHING,))
        return new_node(x, ops.relu, (self,), (1.0,))

    # Python calls these when the number is on the left, as in 2 * x. The commonest two, 1 - x and
    # 2 * x, are written out for speed.

    def __radd__(self, other: SupportsFloat) -> Value:
        return binary_op(ops.add, other, self)

    def __rsub__(self, other: SupportsFloat) -> Value:
        if type(other) not in _INT_OR_FLOAT:
            return binary_op(ops.sub, other, self)
        a, b = as_parent(other), self._data
        return new_node(a - b, ops.sub, (a, self), (1.0, -1.0))

    def __rmul__(self, other: SupportsFloat) -> Value:
        if type(other) not in _INT_OR_FLOAT:
            return binary_op(ops.mul, other, self)
        a, b = as_parent(other), self._data
        return new_node(a * b, ops.mul, (a, self), (b, a))

    def __rtruediv__(self, other: SupportsFloat) -> Value:
        return binary_op(ops.div, other, self)

    def __rpow__(self, other: SupportsFloat) -> Value:
        return binary_op(ops.pow, other, self)

    @staticmethod
    def apply(op: Op, args: Sequence[Value | SupportsFloat]) -> Value:
        """Any other op, such as `sin` or `dot`, by the formulas in its record."""
        data, parents, local_grads = op.evaluate(args)
        return new_node(data, op, parents, local_grads)

    def detach(self) -> Value:
        """A new leaf with the same data: gradients stop here."""
        return Value(self.data, label=self.label)

    # Backward: the chain rule, from the output to the leaves.

    def backward(self, upstream: Value | SupportsFloat = 1.0) -> None:
        """Add `upstream` times the derivative of this Value to the `.grad` of every leaf.

        A computed node is left holding the gradient of this call alone.
        """
        if listeners and listener().takes_over_backward(self, upstream):
            return
        if type(upstream) is not float:
            upstream = upstream._data if isinstance(upstream, Value) else as_float(upstream)
        nodes, leaves = topological_sort(self)
        grads_before = [leaf.grad for leaf in leaves]
        try:
            sweep(nodes, self, upstream)
        except BaseException:  # After Ctrl-C or an error, no leaf keeps half of a gradient.
            for leaf, grad in zip(leaves, grads_before):
                leaf.grad = grad
            raise


_blank_value = allocator(Value)  # It is `object.__new__(Value)`, in less memory.


def new_node(data: float, op: Op, parents: tuple[Any, ...], local_grads: Sequence[float]) -> Value:
    """A computed Value. It skips `Value.__init__`, whose checks would double the time of an op."""
    node = _blank_value()
    node._data = data
    node.grad = NOTHING
    node.parents = parents
    node.local_grads = local_grads
    node.operation = op
    node._mark = None
    if listeners and (ours := listeners.get(get_ident())):
        ours.hear(node)
    return node


def binary_op(op: Op, left: Any, right: Any) -> Value:
    """An operator on a Value and a number of any type, by the formulas in the op's record."""
    try:
        left = left if type(left) is Value else as_parent(left)
        right = right if type(right) is Value else as_parent(right)
    except TypeError:  # It is no number. Python now asks the other operand, such as an array.
        return NotImplemented
    a = left if type(left) is float else left._data
    b = right if type(right) is float else right._data
    out = op.forward(a, b)
    return new_node(out, op, (left, right), op.partials(a, b, out))


# The sort and the sweep each have one branch that a first reading may skip. In place of the tuple
# `local_grads`, a node may have an object that sends the gradient itself, such as a hand-written
# `_backward` or compiled code. Its `send(upstream)` adds to the gradients of its `receivers()`.


def topological_sort(output: Value) -> tuple[list[Value], list[Value]]:
    """The computed nodes that `output` depends on, each after its parents; and the leaves.

    It also clears the gradients of the computed nodes. The search is depth-first: to visit a node,
    visit its parents and then list it. Recursion would overflow in a graph that is 1,000 nodes
    deep, so the search keeps a stack of its own.
    """
    nodes: list[Value] = []
    leaves: list[Value] = []
    visited = object()  # Each sort has a new mark, so no mark ever needs erasing.
    stack: list[Any] = []  # It has the nodes that wait, each with its remaining parents.
    node: Any = None  # The search starts above the graph, as if `output` were a parent.
    remaining: Iterator[Any] = iter((output,))
    while True:
        for parent in remaining:
            if type(parent) is float or parent._mark is visited:
                continue
            parent._mark = visited
            if not parent.parents:
                leaves.append(parent)
                continue
            stack.append((node, remaining))  # Go down to this parent, and come back later.
            node = parent
            if type(node.local_grads) is tuple:
                remaining = iter(node.parents)
            else:
                remaining = iter(node.local_grads.receivers())
            break
        else:  # No parent remains, so list the node and go back up.
            if not stack:
                return nodes, leaves
            node.grad = NOTHING
            nodes.append(node)
            node, remaining = stack.pop()


def sweep(nodes: list[Any], output: Value, seed: float) -> None:
    """The chain rule: each node in turn, last first, sends its gradient on to its parents."""
    output.grad += seed  # It is 1 unless told otherwise: the output's derivative by itself.
    for node in reversed(nodes):
        upstream = node.grad  # It is complete, since every node that uses this one has sent.
        if upstream is NOTHING:
            continue
        local_grads = node.local_grads
        if type(local_grads) is not tuple:
            local_grads.send(upstream)
            continue
        i = 0  # Counting by hand takes half the time of zip(node.parents, local_grads).
        for parent in node.parents:
            local = local_grads[i]
            if type(parent) is not float and local is not NOTHING:
                parent.grad += upstream * local  # A Value that is used twice gets both shares.
            i += 1  # noqa: SIM113
