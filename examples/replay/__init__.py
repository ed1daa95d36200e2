"""Lesson 6's page: record an MLP at each step of training, and replay it in a browser."""

import json
from pathlib import Path
from string import Template

from points import Points

import nn


class Replay:
    """A recording of `model`, whose hidden layers use `activation`, as it learns `points`."""

    def __init__(self, points: Points, model: nn.MLP, activation: str) -> None:
        self.points, self.model, self.activation = points, model, activation
        self.losses: list[float] = []
        self.weights: list[list] = []
        self.gradients: list[list] = []

    def record(self, loss: float) -> None:
        """Keep the loss, and every parameter's data and gradient as they are now."""
        self.losses.append(loss)
        self.weights.append(self._layers("data"))
        self.gradients.append(self._layers("grad"))

    def _layers(self, field: str) -> list[list[list[float]]]:
        """By layer and neuron: the weights, then the bias. Six digits are plenty for a picture."""
        return [
            [[float(f"{getattr(p, field):.6g}") for p in (*n.w, n.b)] for n in layer.neurons]
            for layer in self.model.layers
        ]

    def save(self, path: Path) -> None:
        """Write the page, with its style, script and data inside it."""
        points = self.points
        run = {
            "title": points.title,
            "axes": points.axes,
            "classes": points.classes,
            "labels": points.labels,
            "xy": points.xy.tolist(),
            "inputs": points.standardised().tolist(),
            "activation": self.activation,
            "losses": self.losses,
            "weights": self.weights,
            "gradients": self.gradients,
        }
        # With every < escaped, no class name can close the script element that holds the data.
        data = json.dumps(run, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
        html, css, js = (
            Path(__file__).with_name(f"page.{kind}").read_text(encoding="utf-8")
            for kind in ("html", "css", "js")
        )
        path.write_text(Template(html).substitute(css=css, js=js, data=data), encoding="utf-8")
