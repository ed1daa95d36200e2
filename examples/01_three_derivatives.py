"""Lesson 1. Three ways to get a derivative: numerically, by hand and by graph."""

import math
import timeit

from course import output, panels

from autograd import Value, sin


def f(x):
    return x * x * sin(x)


# By hand. The product rule gives an exact answer, to be worked out again whenever f changes.
x = 1.5
by_hand = 2 * x * math.sin(x) + x * x * math.cos(x)

# Numerically. Nudge x by h and see how far f moves. It needs no calculus, but is never exact.
h = 1e-5
numerical = (f(x + h) - f(x)) / h

# By graph. A Value records each operation, and backward() applies the chain rule to the record.
leaf = Value(x)
f(leaf).backward()

print("The derivative of x^2 sin(x) at 1.5")
print(f"  by hand:   {by_hand:.15f}")
print(f"  numerical: {numerical:.15f}")
print(f"  by graph:  {leaf.grad:.15f}")

# No h is right. A large one measures the curve's bend as well as its slope. A small one subtracts
# two numbers that are nearly equal, and little but their rounding is left.
steps = [10 ** (-k / 4) for k in range(4, 61)]
errors = {
    "one-sided": [abs((f(x + h) - f(x)) / h - by_hand) for h in steps],
    "centred": [abs((f(x + h) - f(x - h)) / (2 * h) - by_hand) for h in steps],
}
print("\nThe smallest error that any h gives")
for name, curve in errors.items():
    print(f"  {name}: {min(curve):.0e} at h = {steps[curve.index(min(curve))]:.0e}")


# The cost matters more. A network has many parameters, and each needs a nudge of its own, while
# one backward pass reaches them all.
def loss(ws):
    return sum((a * b - 1) ** 2 for a, b in zip(ws, ws[1:] + ws[:1]))


def gradient_by_nudging(loss, ws, h=1e-7):
    base = loss(ws)
    return [(loss([*ws[:i], w + h, *ws[i + 1 :]]) - base) / h for i, w in enumerate(ws)]


def gradient_by_graph(loss, ws):
    leaves = [Value(w) for w in ws]
    loss(leaves).backward()
    return [w.grad for w in leaves]


def milliseconds(method, n):
    ws = [math.cos(i) for i in range(n)]
    return 1000 * min(timeit.repeat(lambda: method(loss, ws), number=1, repeat=3))


sizes = [3, 10, 30, 100, 300, 1000]
nudging = [milliseconds(gradient_by_nudging, n) for n in sizes]
graph = [milliseconds(gradient_by_graph, n) for n in sizes]
print("\nparameters   nudging (n + 1 passes)   graph (1 forward, 1 back)")
for n, slow, quick in zip(sizes, nudging, graph):
    print(f"{n:10} {slow:21.3f} ms {quick:24.3f} ms")

figure, (left, right) = panels(2)
left.loglog(steps, errors["one-sided"], "C1", label="(f(x + h) − f(x)) / h")
left.loglog(steps, errors["centred"], "C2", label="(f(x + h) − f(x − h)) / 2h")
left.axhline(math.ulp(by_hand), color="C0", label="by graph: float64's last digit")
left.set(title="No step size is exact", xlabel="step size h", ylabel="error", ylim=(1e-16, 1e4))
left.text(2e-15, 1e-14, "too small:\nrounding", color="0.4")
left.text(1e-1, 1e-14, "too large:\nthe curve bends", color="0.4", ha="right")
left.legend(loc="upper center")
right.loglog(sizes, nudging, "C1o-", label="nudging: grows as n²")
right.loglog(sizes, graph, "C0o-", label="by graph: grows as n")
right.set(title="The cost of a whole gradient", xlabel="parameters n", ylabel="milliseconds")
right.legend()
figure.savefig(output("01_three_derivatives.png"))

# Exercises
# 1. Change f to x * x / sin(x). Which of the three ways need new code? Write it, and see that they
#    agree again.
# 2. Gradient descent repeats x = x - lr * slope, where lr is the learning rate. Start at x = 4 with
#    lr = 0.01, take each slope by graph, and find the lowest point of x^2 sin(x) nearby. How large
#    can lr be before x no longer settles there?
