"""How the files beside this one were written, by release 0.1.0. Never write them again.

It ran under NumPy 1.24, whose pickles every later NumPy can read.
"""

import pickle
from pathlib import Path

import numpy as np

import autograd as ag
import nn

HERE = Path(__file__).parent
X = np.array([[0.5, -1.0], [1.5, 0.25], [-0.75, 2.0]])
y = np.array([1.0, 0.0, 0.5])


def build():
    """Each model with its optimiser, untrained."""
    mlp = nn.MLP(2, [3, 2, 1], activation=["tanh", ag.softplus], seed=0)
    mlp.layers[0].neurons[0].b = ag.Value(0.25, label="plain")
    edges = [("a", "h"), ("b", "h"), ("h", "o"), ("a", "o")]
    network = nn.Network(["a", "b"], ["o"], edges, seed=0)
    return {
        "mlp": (mlp, nn.Adam(mlp.parameters(), 0.05, weight_decay=0.01)),
        "network": (network, nn.SGD(network.parameters(), 0.5, momentum=0.9)),
    }


def train(model, optimizer):
    """Three steps. Returns the outputs after them."""
    nn.fit(model, X, y, loss=nn.mse, optimizer=optimizer, epochs=3, progress=False)
    return nn.predict(model, X)


if __name__ == "__main__":
    expected = {}
    for name, (model, optimizer) in build().items():
        expected[f"{name} as stored"] = train(model, optimizer)
        model(X[0]).backward()
        expected[f"{name} grads"] = [p.grad for p in model.parameters()]
        if name == "network":
            model.backpropagate(X[0], [1], alpha=0)
        nn.save(model, HERE / f"{name}.npz", optimizer)
        for protocol in (2, 5):
            stored = pickle.dumps((model, optimizer), protocol)
            (HERE / f"{name}.{protocol}.pickle").write_bytes(stored)
        expected[f"{name} resumed"] = train(model, optimizer)
    np.savez(HERE / "expected.npz", **expected)
