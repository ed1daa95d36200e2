"""Lesson 0, solved: an engine, and a network that learns XOR with it. Try the starter first."""

import math
import random


class Value:
    def __init__(self, data, parents=(), local_grads=(), label=""):
        self.data, self.grad, self.label = data, 0.0, label
        self.parents, self.local_grads = parents, local_grads

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data + other.data, (self, other), (1.0, 1.0))

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data * other.data, (self, other), (other.data, self.data))

    def backward(self):
        order, visited = [], set()

        def visit(node):
            if node not in visited:
                visited.add(node)
                for parent in node.parents:
                    visit(parent)
                order.append(node)

        visit(self)
        self.grad = 1.0
        for node in reversed(order):
            for parent, local in zip(node.parents, node.local_grads):
                parent.grad += node.grad * local

    __radd__, __rmul__ = __add__, __mul__  # the order of a sum or a product does not matter

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return other + -self

    def __pow__(self, n):
        return Value(self.data**n, (self,), (n * self.data ** (n - 1),))

    def __truediv__(self, other):
        return self * other**-1

    def __rtruediv__(self, other):
        return other * self**-1

    def exp(self):
        return Value(math.exp(self.data), (self,), (math.exp(self.data),))

    def tanh(self):
        return Value(math.tanh(self.data), (self,), (1 - math.tanh(self.data) ** 2,))

    def relu(self):
        return Value(max(self.data, 0.0), (self,), (1.0 if self.data > 0 else 0.0,))


def predict(neurons, x1, x2):
    return sum(v * (w1 * x1 + w2 * x2 + b).tanh() for w1, w2, b, v in neurons)


if __name__ == "__main__":
    XOR, lr, rng = {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 0}, 0.05, random.Random(0)
    neurons = [[Value(rng.uniform(-1, 1)) for _ in range(4)] for _ in range(4)]
    for _ in range(1000):
        loss = sum((predict(neurons, *x) - target) ** 2 for x, target in XOR.items())
        loss.backward()
        for weight in (weight for neuron in neurons for weight in neuron):
            weight.data -= lr * weight.grad
            weight.grad = 0.0
    for x1, x2 in XOR:
        print(f"{x1} xor {x2} = {predict(neurons, x1, x2).data:.3f}")
