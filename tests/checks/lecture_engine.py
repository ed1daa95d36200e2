"""An engine in the style of micrograd's lecture: each op stores a closure. Tests spoil its text."""

import math


class Value:
    def __init__(self, data, _children=(), _op="", label=""):
        self.data = data
        self.grad = 0.0
        self._backward = lambda: None
        self._prev = set(_children)
        self._op = _op
        self.label = label

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        total = Value(self.data + other.data, (self, other), "+")

        def distribute():
            self.grad += total.grad
            other.grad += total.grad

        total._backward = distribute
        return total

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        product = Value(self.data * other.data, (self, other), "*")

        def swap():
            self.grad += other.data * product.grad
            other.grad += self.data * product.grad

        product._backward = swap
        return product

    def __pow__(self, n):
        power = Value(self.data**n, (self,), f"**{n}")

        def lower():
            self.grad += n * self.data ** (n - 1) * power.grad

        power._backward = lower
        return power

    def exp(self):
        grown = Value(math.exp(self.data), (self,), "exp")

        def repeat():
            self.grad += grown.data * grown.grad

        grown._backward = repeat
        return grown

    def tanh(self):
        t = Value(math.tanh(self.data), (self,), "tanh")

        def flatten():
            self.grad += (1 - t.data**2) * t.grad

        t._backward = flatten
        return t

    def relu(self):
        gated = Value(max(self.data, 0.0), (self,), "ReLU")

        def gate():
            self.grad += (self.data > 0) * gated.grad

        gated._backward = gate
        return gated

    def backward(self):
        order, visited = [], set()

        def visit(node):
            if node not in visited:
                visited.add(node)
                for parent in node._prev:
                    visit(parent)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            node._backward()

    def __radd__(self, other):
        return self + other

    def __rmul__(self, other):
        return self * other

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return other + -self

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return other * self**-1
