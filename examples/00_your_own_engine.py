"""Lesson 0. Write your own engine.

Copy this file, and run it. The report at the end says what to write next. Put your code in place of
one `raise NotImplementedError`, and run it again. If something is wrong, the report shows the
smallest expression that goes wrong, and what the answer should have been.

The one idea: a Value is a number that remembers how it was made. It keeps its parents, which are
the Values that it was computed from, and for each parent a local derivative: how fast it changes
when that parent changes. From those alone, backward() finds the derivative of a final result with
respect to every Value under it, and leaves it in that Value's `grad`.
"""

import math  # noqa: F401  (for stage 8)

import autograd as ag


class Value:
    def __init__(self, data, parents=(), local_grads=(), label=""):
        self.data = data  # a plain number
        self.grad = 0.0
        self.parents = parents  # a tuple of Values. One alone needs its comma: (self,)
        self.local_grads = local_grads  # a tuple of plain numbers, one for each parent
        self.label = label  # a name for drawings

    def __repr__(self):
        return f"Value(data={self.data}, grad={self.grad})"

    # Stage 1, forward values. For a + b, Python calls a.__add__(b), so a is self and b is other.
    # Return a new Value that holds the result.
    #
    # Stage 2, each op's local rule. Give the new Value its parents and its local derivatives too.
    # If self.data grows by a little, how many times as much does the result grow? And for other?

    def __add__(self, other):
        raise NotImplementedError

    def __mul__(self, other):
        raise NotImplementedError

    # Stage 3, the chain rule. self is the final result, so begin with its own gradient. Then each
    # node passes its gradient on: a parent gets the node's gradient times its local derivative.
    #
    # Stage 4, a node used twice. In a * b + a, there are two ways in which a moves the result.
    #
    # Stage 5, the order of the sweep. A node may pass its gradient on only when all of it has
    # arrived. So first make a list of the nodes, in which each comes once, and after all of its
    # parents. That is a topological order, and a short recursive function can make it.

    def backward(self):
        raise NotImplementedError

    # Stage 6, numbers on the left, and subtraction. Go back to __add__ and __mul__, and let other
    # be a plain number, as in a + 2. For 2 + a, Python calls a.__radd__(2), so self is the operand
    # on the right. None of these five needs a local derivative: write them with + and *.

    def __radd__(self, other):
        raise NotImplementedError

    def __rmul__(self, other):
        raise NotImplementedError

    def __neg__(self):
        raise NotImplementedError

    def __sub__(self, other):
        raise NotImplementedError

    def __rsub__(self, other):
        raise NotImplementedError

    # Stage 7, powers and division. The exponent n is a plain number, so a ** n has one parent.
    # To divide is to multiply by a power.

    def __pow__(self, n):
        raise NotImplementedError

    def __truediv__(self, other):
        raise NotImplementedError

    def __rtruediv__(self, other):
        raise NotImplementedError

    # Stage 8, activations. Each has one parent. The module math has exp and tanh for plain numbers.
    # The slope of tanh is 1 - tanh squared. relu(x) is x if x is above 0, and otherwise 0.

    def exp(self):
        raise NotImplementedError

    def tanh(self):
        raise NotImplementedError

    def relu(self):
        raise NotImplementedError


def test_my_engine():  # `pytest` on this file passes once the engine is right and complete
    assert ag.check_engine(Value).complete


if __name__ == "__main__" and ag.check_engine(Value).complete:
    # A neuron on your engine. ag.draw and ag.explain take your Values at any stage.
    w, x, b = Value(0.5, label="w"), Value(-1.5, label="x"), Value(2.0, label="b")
    y = (w * x + b).tanh()
    y.backward()
    print(f"\n{ag.explain(y)}")
    print(f"\nYour graph is in {ag.draw(y).save('my_neuron.svg')}")
    print("Now train a network with your class: my_engine_solved.py ends with one that learns XOR.")
