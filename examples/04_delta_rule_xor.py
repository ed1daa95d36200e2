"""Lesson 4. The delta rule, and a network that learns XOR.

Node j sums s_j = b_j + sum_i w_ij o_i and puts out o_j = sigmoid(s_j). The error is
E = 1/2 |O - T|^2. Call delta_j = dE/ds_j. Then the gradient of each weight is G_ij = delta_j o_i.
"""

import numpy as np
from course import output, panels

import autograd as ag
import nn

XOR = [([0, 0], [0]), ([0, 1], [1]), ([1, 0], [1]), ([1, 1], [0])]

# One hidden node is enough, if the inputs also skip past it to the output.
direct = [("x1", "o"), ("x2", "o")]
through_h = [("x1", "h"), ("x2", "h"), ("h", "o")]
net = nn.Network(inputs=["x1", "x2"], outputs=["o"], edges=through_h + direct, seed=1)


def deltas_by_hand(net, inputs, target):
    """From the output backwards: a node's delta needs those of the nodes in front of it."""
    net.feed(inputs)
    delta = {}
    for j in reversed(net.all_nodes):
        o = j.output
        if j in net.output_nodes:
            delta[j] = o * (1 - o) * (o - target[net.output_nodes.index(j)])
        elif j.back_nodes:
            delta[j] = o * (1 - o) * sum(delta[f] * net.w[j, f] for f in j.front_nodes)
    return delta


# The engine knows only the chain rule, and arrives at the same numbers. The last argument is the
# learning rate, lr. With lr = 0 it reports the numbers and moves nothing.
inputs, target = [1, 0], [1]
delta = deltas_by_hand(net, inputs, target)
result = net.backpropagate(inputs, target, 0)
print(f"For inputs {inputs} and target {target}, E = {result.error:.6f}")
print("               by hand      engine")
for j in delta:
    print(f"delta[{j.name}]  {delta[j]:12.8f}{result.delta[j]:12.8f}")
    for i in j.back_nodes:
        edge = f"G[{i.name},{j.name}]"
        print(f"  {edge:8}{delta[j] * i.output + 0.0:12.8f}{result.gradient[i, j] + 0.0:12.8f}")
ag.draw(net).save(output("04_network.svg"))
ag.explain(net.error(inputs, target), detail="neuron", lr=2).save(output("04_delta_rule.html"))

# The example that many courses work by hand: two inputs, two hidden nodes, two outputs, and
# biases that are held still. Here it is as a page to play with, and as slides.
usual = nn.Network.from_sizes([2, 2, 2])
for n, edge in enumerate(usual.w):
    usual.w[edge] = [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55][n]
    usual.weights[edge].label = f"w{n + 1}"
for name, bias in {"h1": 0.35, "h2": 0.35, "o1": 0.6, "o2": 0.6}.items():
    usual[name].bias = bias
sample = [0.05, 0.1], [0.01, 0.99]
lr = 0.5
walk = ag.explain(usual.error(*sample), detail="neuron", wrt=usual.weights, lr=lr, digits=6)
before = usual.backpropagate(*sample, lr, hold_biases=True).error
print(f"\nOne step takes the error from {before:.9f} to {usual.error(*sample).data:.9f}")
walk.save(output("04_worked_example.html"))
walk.save(output("04_worked_example.pdf"))


def train(net, lr=2, epochs=1500):
    """Each call moves every weight by -lr G_ij and every bias by -lr delta_j."""
    return [sum(net.backpropagate(x, t, lr).error for x, t in XOR) for _ in range(epochs)]


# A lone perceptron draws one straight line, and no line separates XOR's classes.
lone = nn.Network(inputs=["x1", "x2"], outputs=["o"], edges=direct, seed=1)
errors, lone_errors = train(net), train(lone)
print("\nx1 x2  target   with h   without h")
for x, t in XOR:
    print(f"{x[0]:2} {x[1]:2} {t[0]:7} {net.feed(x)[0]:8.3f} {lone.feed(x)[0]:11.3f}")

figure, (curve, hidden_map, output_map) = panels(3)
curve.semilogy(lone_errors, "C1", label="without h")
curve.semilogy(errors, "C0", label="with h")
curve.set(title="Only a hidden node helps", xlabel="epoch", ylabel="E over the four samples")
curve.legend()
grid = np.linspace(-0.25, 1.25, 41)
for axes, name, title in (hidden_map, "h", "h draws one line"), (output_map, "o", "o makes XOR"):
    levels = np.empty((len(grid), len(grid)))
    for row, column in np.ndindex(levels.shape):
        net.feed([grid[column], grid[row]])
        levels[row, column] = net[name].output
    shading = axes.contourf(grid, grid, levels, np.linspace(0, 1, 11), cmap="Blues")
    for x, t in XOR:
        axes.text(*x, t[0], ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"})
    axes.set(title=title, xlabel="x1", ylabel="x2", xticks=[0, 1], yticks=[0, 1], aspect=1)
figure.colorbar(shading, label="the node's output (circles: targets)")
figure.savefig(output("04_xor.png"))

# Exercises
# 1. Train fresh networks with lr = 0.1, 2 and 50, and plot their errors. Which lr is too small, and
#    which too large? How do their curves tell you?
# 2. Add a second hidden node, and take away the direct edges. Does deltas_by_hand need any change?
#    Try seeds 0 to 9, and count how many of the networks learn XOR.
