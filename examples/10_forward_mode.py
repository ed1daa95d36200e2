"""Lesson 10. Forward mode, and why reverse mode wins when there are many weights.

The chain rule can be run either way along the edges. Reverse mode starts from one output, and finds
its derivative by every input. Forward mode starts from one input, and finds every node's derivative
by it.
"""

import math
from dataclasses import dataclass

from course import output, panels

import autograd as ag
import nn
from autograd import Value


# Forward mode needs no graph: each number carries its own slope along with it.
@dataclass
class Dual:
    data: float
    slope: float

    def __mul__(self, other):
        return Dual(self.data * other.data, self.slope * other.data + self.data * other.slope)

    def sin(self):
        return Dual(math.sin(self.data), self.slope * math.cos(self.data))


def f(x, k):
    return x * (x * k).sin()


x, k = Value(2, label="x"), Value(3, label="k")
y = f(x, k)
y.label = "y"
y.backward()
walk = ag.explain(y, mode="forward", wrt=x)
print(walk)
print("\ndy/dx for y = x sin(x k), at x = 2 and k = 3")
print(f"  dual numbers: {f(Dual(2, slope=1), Dual(3, slope=0)).slope:.10f}")
print(f"  forward mode: {walk[-1].total:.10f}")
print(f"  reverse mode: {x.grad:.10f}")


# That pass said nothing of dy/dk, which takes a second one. A network needs a pass for each weight,
# and each crosses every edge that lies after that weight. Reverse mode crosses each edge once.
def edges_crossed(walk):
    return sum(step.parent is not None for step in walk)


sizes, costs = [], []
print("\nEdges crossed for a whole gradient\nweights   forward   reverse")
for width in 1, 2, 3, 4, 5:
    model = nn.MLP(2, [width, width, width, 1], activation="tanh", seed=0)
    loss, weights = (model([1, 2]) - 1) ** 2, model.parameters()
    forward = sum(edges_crossed(ag.explain(loss, mode="forward", wrt=w)) for w in weights)
    sizes.append(len(weights))
    costs.append((forward, edges_crossed(ag.explain(loss))))
    print(f"{sizes[-1]:7} {costs[-1][0]:9} {costs[-1][1]:9}")

# With one input and many outputs it is the other way round, and forward mode wins. Training always
# has many weights and one loss. The price of reverse mode is that it must keep the whole graph.
figure, axes = panels(1)
axes.loglog(sizes, [forward for forward, _ in costs], "C1o-", label="forward: a pass per weight")
axes.loglog(sizes, [reverse for _, reverse in costs], "C0o-", label="reverse: one pass")
axes.set(title="The cost of a whole gradient", xlabel="weights", ylabel="edges crossed")
axes.legend()
print()
figure.savefig(output("10_forward_mode.png"))
walk.save(output("10_forward_mode.html"))
