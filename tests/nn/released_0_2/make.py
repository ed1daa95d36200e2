"""How the files beside this one were written, by release 0.2.0. Never write them again."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import autograd as ag
import nn

HERE = Path(__file__).parent
X = pd.DataFrame([[0.5, -1.0], [1.5, 0.25], [-0.75, 2.0]], columns=["a", "b"])
y = np.array([1.0, 0.0, 0.5])


def build():
    """Each model with its optimiser, untrained."""
    mlp = nn.MLP(2, [3, 2, 1], activation=["tanh", ag.softplus], seed=0)
    mlp.layers[0].neurons[0].b = ag.Value(0.25, label="plain")
    dropping = nn.MLP(2, [6, 1], activation="sigmoid", seed=1)
    dropping.layers.insert(1, nn.Dropout(0.25, seed=1))
    layer = nn.Layer(2, 1, seed=2)
    edges = [("a", "h"), ("b", "h"), ("h", "o"), ("a", "o")]
    network = nn.Network(["a", "b"], ["o"], edges, seed=0)
    return {
        "mlp": (mlp, nn.Adam(mlp.parameters(), 0.05, weight_decay=0.01)),
        "dropping": (dropping, nn.AdamW(dropping.parameters(), 0.05, clip_norm=0.1)),
        "layer": (layer, nn.SGD(layer.parameters(), 0.1)),
        "network": (network, nn.SGD(network.parameters(), 0.5, momentum=0.9)),
    }


def train(model, optimizer):
    """Three steps. Returns the outputs after them."""
    options = {"epochs": 3, "shuffle": False, "progress": False}
    nn.fit(model, X, y, loss=nn.mse, optimizer=optimizer, **options)
    return nn.predict(model, X)


def loose_objects():
    """Everything else that pickles."""
    value, parameter = ag.Value(1.5, label="v"), ag.Parameter(-2.0, "p")
    (value * parameter).backward()
    value.note = "kept"
    model, optimizer = build()["layer"]
    history = nn.fit(model, X, y, loss=nn.mse, optimizer=optimizer, epochs=2, progress=False)
    functions = [ag.tanh, ag.logsumexp, ag.linalg.det, ag.grad(ag.sin), ag.jit(ag.cos), nn.mse]
    return value, parameter, history, nn.Dropout(0.5, seed=3), functions


if __name__ == "__main__":
    expected = {}
    for name, (model, optimizer) in build().items():
        expected[f"{name} as stored"] = train(model, optimizer)
        model(X.to_numpy()[0]).backward()
        expected[f"{name} grads"] = [p.grad for p in model.parameters()]
        if name == "network":
            model.backpropagate(X.to_numpy()[0], [1], alpha=0)
        nn.save(model, HERE / f"{name}.npz", optimizer)
        for protocol in (2, 5):
            stored = pickle.dumps((model, optimizer), protocol)
            (HERE / f"{name}.{protocol}.pickle").write_bytes(stored)
        expected[f"{name} resumed"] = train(model, optimizer)
    objects = loose_objects()
    (HERE / "objects.pickle").write_bytes(pickle.dumps(objects))
    expected["dropout"] = objects[3]([1.0] * 8)
    np.savez(HERE / "expected.npz", **expected)
