"""Lesson 2. The add node, the mul node, and a node that is used twice.

Each node gets the gradient of the output with respect to itself, its upstream gradient. It sends
each parent `upstream * local`, where `local` is its own derivative with respect to that parent.
"""

from course import output

import autograd as ag
from autograd import Value

# Add is the gradient distributor: both local derivatives are 1, so both parents get the upstream.
a, b = Value(2, label="a"), Value(3, label="b")
(a + b).backward(10)
print(f"a + b at a = 2, b = 3, upstream 10:  a.grad = {a.grad:g}, b.grad = {b.grad:g}")

# Mul is the swap multiplier: each parent gets the upstream times the *other* parent's data.
a, b = Value(2, label="a"), Value(3, label="b")
(a * b).backward(10)
print(f"a * b at a = 2, b = 3, upstream 10:  a.grad = {a.grad:g}, b.grad = {b.grad:g}")


def build(a=2.0):
    """y = h * c + h, where h = a * b. There are two paths from h to y."""
    a, b, c = Value(a), Value(3), Value(4)
    h = a * b
    g = h * c
    y = g + h
    nodes = {"a": a, "b": b, "c": c, "h": h, "g": g, "y": y}
    for name, node in nodes.items():
        node.label = name
    return nodes


def backward(order, accumulate):
    """All of backpropagation, with the two decisions that it must get right left open."""
    nodes = build()
    nodes["y"].grad = 1.0
    for node in (nodes[name] for name in order):
        for parent, local in zip(node.parents, node.local_grads):
            if accumulate:
                parent.grad += node.grad * local
            else:
                parent.grad = node.grad * local
    return nodes


attempts = {
    # h gets 1 straight from y and 4 by way of g. The chain rule adds paths, so h.grad is 5.
    "right": backward("ygh", accumulate=True),
    # With = instead of +=, the 4 from g erases the 1 from y.
    "overwritten": backward("ygh", accumulate=False),
    # If h has its turn before g, it passes on only the 1, and the 4 comes too late. A node must
    # wait for every node that uses it: that is the topological order, reversed.
    "wrong_order": backward("yhg", accumulate=True),
}
attempts["engine"] = build()
attempts["engine"]["y"].backward()

print("\ny = h*c + h, h = a*b   h.grad  a.grad  b.grad")
for name, nodes in attempts.items():
    print(f"  {name:19}" + "".join(f"{nodes[n].grad:8g}" for n in "hab"))
nudged = (build(a=2.001)["y"].data - build(a=2.0)["y"].data) / 0.001
print(f"Nudging a settles it: dy/da = {nudged:.6g}\n")

walk = ag.explain(attempts["engine"]["y"])
for step in walk:
    if step.phase == "backward":
        print(step)

print()
# In the page, drag a or b and watch every gradient follow. Then try the same on paper.
walk.save(output("02_shared_node.html"))
walk.worksheet().save(output("02_worksheet.pdf"))
walk.worksheet(answers=True).save(output("02_worksheet_key.pdf"))
for name, title in {
    "right": "Right: h.grad = 1 + 4, and only then does h pass it on",
    "overwritten": "Wrong: with = for +=, h keeps only the 4",
    "wrong_order": "Wrong: h passed on its 1 before the 4 arrived",
}.items():
    ag.draw(attempts[name]["y"], title=title).save(output(f"02_{name}.svg"))

# Exercises
# 1. Change y to g * h, so that y = c h^2. Work out h.grad, a.grad and b.grad on paper: the right
#    ones, and those that each of the two mistakes gives. Then run the lesson.
# 2. In the first graph, move a, b and c by -lr times their gradients, with lr = 0.001. From the
#    gradients alone, predict how far y falls, and then compute it. Why is the prediction worse
#    with lr = 0.1?
