"""Neural networks, written one scalar at a time on top of `autograd`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autograd import Parameter
from nn.activations import softmax
from nn.eager import EagerWarning
from nn.history import History
from nn.layers import MLP, Layer, Neuron
from nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    hinge,
    mse,
    sse,
)
from nn.module import Module
from nn.optimizers import SGD, Adam, Optimizer
from nn.prediction import predict
from nn.training import fit, train_step

if TYPE_CHECKING:
    from nn.checkpoints import load, save
    from nn.network import Network

# Loaded on first use, which keeps `import nn` quick.
_LAZY = {"Network": "nn.network", "load": "nn.checkpoints", "save": "nn.checkpoints"}

__all__ = [
    "MLP", "SGD", "Adam", "EagerWarning", "History", "Layer", "Module", "Network", "Neuron",
    "Optimizer", "Parameter", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "cross_entropy", "fit", "hinge", "load", "mse", "predict", "save", "softmax", "sse",
    "train_step",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nn' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_LAZY]
