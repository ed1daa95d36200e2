"""Lesson 5. A few nodes per layer: from one weight to matrices, and two classic failures."""

import numpy as np
from course import output, panels

import autograd as ag
import nn
from autograd import Value

np.set_printoptions(precision=4, suppress=True)
data = np.vectorize(lambda value: value.data)
grad = np.vectorize(lambda value: value.grad + 0.0)  # + 0.0 prints -0.0 as 0.0


def values(name, numbers):
    """An array of Values named from 1, as in a textbook: w12 joins node 1 to node 2."""
    array = np.empty(np.shape(numbers), dtype=object)
    for index, number in np.ndenumerate(numbers):
        array[index] = Value(number, label=name + "".join(str(i + 1) for i in index))
    return array


# Two inputs, three ReLU nodes, three classes. Node j sums z_j = x_1 w_1j + x_2 w_2j + b_j. For all
# nodes and samples at once that is Z = XW + B, which is only shorthand: the graph is still scalar.
X = np.array([[1.0, 2.0], [1.5, -0.5]])  # one row per sample
labels = [0, 2]
W = values("w", [[0.5, 0.4, -0.3], [-0.1, 0.3, 0.2]])
B = values("b", [0.1, 0.0, -2.0])
V = values("v", [[0.3, -0.5, 0.8], [-0.6, 0.9, 0.1], [0.7, 0.2, -0.4]])

Z = X @ W + B
logits = ag.relu(Z) @ V
loss = sum(nn.cross_entropy(row, label) for row, label in zip(logits, labels))
loss.backward()

# w12 is used once per sample, to multiply x_1 on its way to z_2. So its gradient is a sum of
# x_1 dL/dz_2 over the samples, and that sum is entry (1, 2) of the matrix product X^T dL/dZ.
print("One weight, then all of them")
print(f"  sum of x1 * dL/dz2: {sum(X[n, 0] * Z[n, 1].grad for n in range(2)):.6f}")
print(f"  w12.grad: {W[0, 1].grad:.6f}")
print(f"X^T dL/dZ =\n{X.T @ grad(Z) + 0.0}\ndL/dW from the engine =\n{grad(W)}")

# Softmax makes probabilities, p_k = exp(l_k) / sum(exp(l)), and cross-entropy is -log p_label,
# which is log(sum(exp(l))) - l_label. The first term's derivative by l_k is p_k. The second's is
# -1 for the label and 0 for the rest. Together: p - y. Here the engine finds it the long way round.
scores = values("logit", data(logits[0]))
p = nn.softmax(scores)  # it first subtracts the largest logit, so that exp cannot overflow
long_way = -ag.log(p[labels[0]])
p[labels[0]].label, long_way.label = "p1", "loss"
long_way.backward()
y = np.eye(3)[labels[0]]
print("\nThe logits' gradient is p - y")
print(f"  p - y: {data(p) - y}")
print(f"  through exp, divide and log: {grad(scores)}")
print(f"  through cross_entropy: {grad(logits[0])}")

# Node 3's sum is negative for every sample, so its ReLU is shut and sends nothing back. Its weights
# get no gradient, so they never move, so it stays shut: the node is dead.
print("\nA dead ReLU")
print(f"  z3 for each sample: {data(Z[:, 2])}")
print(f"  gradients of w13, w23, b3: {grad([*W[:, 2], B[2]])}")


# backward() adds to .grad, as lesson 2 showed that it must. Forget to clear it, and each step uses
# the sum of all gradients so far: the weights swing past the answer like a pendulum, for ever.
def train(clear_gradients, lr=0.05):
    line = nn.Neuron(1, activation="linear", seed=0)
    optimizer = nn.SGD(line.parameters(), lr=lr)
    losses = []
    for _ in range(80):
        if clear_gradients:
            optimizer.zero_grad()
        loss = sum(nn.mse(line([x]), 2 * x + 1) for x in (-1.2, 0, 1.2)) / 3
        loss.backward()
        optimizer.step()
        losses.append(loss.data)
    return losses


cleared, forgotten = train(clear_gradients=True), train(clear_gradients=False)
print("\nFitting y = 2x + 1: the worst loss in the last 20 of 80 steps")
print(f"  with zero_grad: {max(cleared[-20:]):.6f}")
print(f"  without: {max(forgotten[-20:]):.6f}\n")

figure, (bars, matrix, curves) = panels(3)
for shift, (name, heights) in enumerate({"p": data(p), "y": y, "gradient": grad(scores)}.items()):
    drawn = bars.bar(np.arange(3) + 0.28 * (shift - 1), heights, 0.26, label=name)
    bars.bar_label(drawn, fmt="%.2f", fontsize=9)
bars.axhline(0, color="black", linewidth=0.8)
bars.set(title="The logits' gradient is p − y", ylim=(-1.1, 1.3))
bars.set_xticks(range(3), ["logit 1", "logit 2", "logit 3"])
bars.legend(loc="lower right")
matrix.imshow(grad(W), cmap="RdBu_r", vmin=-4, vmax=4)
for (i, j), w in np.ndenumerate(W):
    matrix.text(j, i, f"{w.label}\n{w.grad + 0.0:.3f}", ha="center", va="center")
matrix.set_xticks(range(3), ["node 1", "node 2", "node 3 (dead)"])
matrix.set_yticks(range(2), ["x1", "x2"])
matrix.set(title="dL/dW: a dead ReLU gets nothing", aspect="auto")
curves.plot(forgotten, "C1", label="without zero_grad")
curves.plot(cleared, "C0", label="with zero_grad")
curves.set(title="A forgotten zero_grad", xlabel="step", ylabel="loss", ylim=(0, 1.3 * cleared[0]))
curves.legend(ncols=2, loc="upper center")
figure.savefig(output("05_few_nodes.png"))
ag.explain(long_way).save(output("05_softmax.html"))

# All of it in matrices, from Z = XW + B to the update W - lr * dL/dW, at the learning rate lr.
# The walkthrough numbers its layers, so W is its W1 and V its W2, and it writes lr as η. In the
# page, point at an entry of a result to see the scalar sum behind it.
loss.label = "L"
walk = ag.explain(loss, detail="layer", lr=0.1)
print("Backpropagation in matrices", *(f"  {step.symbols}" for step in walk), sep="\n")
walk.save(output("05_matrices.html"))
# In this page, drag b3 up until the dead node wakes.
first = nn.cross_entropy(ag.relu(X[0] @ W + B) @ V, labels[0])
first.label = "loss"
ag.explain(first, detail="neuron", lr=0.1).save(output("05_dead_relu.html"))

# Exercises
# 1. Work out dL/dV by hand as relu(Z)^T (P - Y), where the rows of P and Y are each sample's p and
#    y. Compare it with grad(V). Why is its last row zero, and would any lr change that?
# 2. Without zero_grad, does any lr make the loss settle? Try lr = 0.005, 0.5 and 3 in train, and
#    explain the curves from what each step adds up.
