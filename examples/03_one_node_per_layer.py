"""Lesson 3. One node per layer: the chain rule as a product, and why deep products vanish.

x --w1--> o1 --w2--> o2 --w3--> o3 --> E = 1/2 (o3 - t)^2,  where o_k = sigmoid(w_k o_(k-1) + b_k)
"""

import math

from course import output, panels

import autograd as ag
import nn
from autograd import Parameter, Value

X, TARGET = 1.5, 0.0


def chain(weights, activation=ag.sigmoid):
    """Run the chain forward and backward. Returns its weights, its outputs and the error."""
    ws = [Parameter(w, label=f"w{k}") for k, w in enumerate(weights, 1)]
    outputs = [Value(X, label="x")]
    for k, w in enumerate(ws, 1):
        s = ag.dot([w], [outputs[-1]], Parameter(0.1, label=f"b{k}"))  # w * o + b, as one node
        outputs.append(activation(s))
        s.label, outputs[-1].label = f"s{k}", f"o{k}"
    error = nn.sse(outputs[-1], TARGET)
    error.label = "E"
    error.backward()
    return ws, outputs, error


# There is one path from w1 to E, so dE/dw1 is the product of the local derivatives along it.
(w1, w2, w3), outputs, error = chain([0.8, -1.2, 1.5])
x, o1, o2, o3 = (o.data for o in outputs)
factors = {
    "dE/do3  = o3 - t": o3 - TARGET,
    "do3/ds3 = o3 (1 - o3)": o3 * (1 - o3),
    "ds3/do2 = w3": w3.data,
    "do2/ds2 = o2 (1 - o2)": o2 * (1 - o2),
    "ds2/do1 = w2": w2.data,
    "do1/ds1 = o1 (1 - o1)": o1 * (1 - o1),
    "ds1/dw1 = x": x,
}
print("factor                     value   product so far")
product = 1.0
for name, factor in factors.items():
    product *= factor
    print(f"{name:22} {factor:9.4f} {product:16.6f}")
print(f"dE/dw1 as a product: {math.prod(factors.values()):.12f}")
print(f"dE/dw1 by backward(): {w1.grad:.12f}")

# Each layer adds two factors, w and o (1 - o), and the second is never above 1/4. With weights of
# 1, each layer therefore divides the gradient by 4 or more. An open ReLU's factor is exactly 1.
depths = range(1, 21)
vanishing = {
    activation.name: [chain([1.0] * depth, activation)[0][0].grad for depth in depths]
    for activation in (ag.sigmoid, ag.relu)
}
print("\ndE/dw1 with every weight 1\nlayers    sigmoid     relu")
for depth in 1, 3, 5, 10, 20:
    print(f"{depth:6} {vanishing['sigmoid'][depth - 1]:10.1e} {vanishing['relu'][depth - 1]:8.2f}")

figure, (left, right) = panels(2)
sums = [Value(k / 10) for k in range(-60, 61)]
squashed = [s.sigmoid() for s in sums]
left.plot([s.data for s in sums], [o.data for o in squashed], "0.6", label="o = sigmoid(s)")
left.plot([s.data for s in sums], [o.local_grads[0] for o in squashed], label="slope o (1 − o)")
left.set(title="A sigmoid's slope is at most 1/4", xlabel="s", yticks=[0, 0.25, 0.5, 0.75, 1])
left.legend()
right.semilogy(depths, vanishing["relu"], "C1o-", label="ReLU")
right.semilogy(depths, [0.25**depth for depth in depths], "--", c="0.6", label="(1/4) ^ layers")
right.semilogy(depths, vanishing["sigmoid"], "C0o-", label="sigmoid")
right.set(title="So the first weight stops learning", xlabel="layers", ylabel="dE/dw1")
right.set_xticks([1, 5, 10, 15, 20])
right.legend()

print()
figure.savefig(output("03_vanishing_gradients.png"))
ag.explain(error).save(output("03_chain.html"))
ag.explain(error, wrt=w1).save(output("03_chain.tex"))  # it ends with the seven factors, typeset

# Exercises
# 1. Write dE/dw2 and dE/db1 as products, as the table does for dE/dw1, and compare with backward().
#    Which factors do all three share?
# 2. A step of gradient descent moves each weight by -lr times its gradient. In a chain of ten
#    sigmoids with every weight 1, which lr would move w1 by 0.01? What would that lr do to w10?
