"""Neural networks, written one scalar at a time on top of `autograd`."""

from typing import TYPE_CHECKING, Any

from autograd import EagerWarning, Parameter
from autograd.core.lazy import load as _load
from nn.activations import softmax
from nn.core.clipping import clip_grad_norm
from nn.core.labels import forget_columns
from nn.dropout import Dropout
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
from nn.optimizers import SGD, Adam, AdamW, Optimizer
from nn.training.history import History

if TYPE_CHECKING:
    from nn.network import Network
    from nn.playgrounds.page import playground
    from nn.storage.checkpoints import load, save
    from nn.training.fitting import fit, train_step
    from nn.training.prediction import predict

# Loaded on first use, which keeps `import nn` quick.
_LAZY = {
    "Network": "nn.network",
    "fit": "nn.training.fitting",
    "train_step": "nn.training.fitting",
    "predict": "nn.training.prediction",
    "playground": "nn.playgrounds.page",
    "load": "nn.storage.checkpoints",
    "save": "nn.storage.checkpoints",
}

__all__ = [
    "MLP", "SGD", "Adam", "AdamW", "Dropout", "EagerWarning", "History", "Layer", "Module",
    "Network", "Neuron", "Optimizer", "Parameter", "binary_cross_entropy",
    "binary_cross_entropy_with_logits", "clip_grad_norm", "cross_entropy", "fit", "forget_columns",
    "hinge", "load", "mse", "playground", "predict", "save", "softmax", "sse", "train_step",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nn' has no attribute {name!r}")
    return globals().setdefault(name, getattr(_load(_LAZY[name]), name))


def __dir__() -> list[str]:
    return list(globals() | _LAZY)
