"""Neural networks, written one scalar at a time on top of `autograd`."""

from autograd import Parameter
from nn.activations import softmax
from nn.checkpoints import load, save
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
from nn.network import Network
from nn.optimizers import SGD, Adam, Optimizer

__all__ = [
    "MLP", "SGD", "Adam", "EagerWarning", "History", "Layer", "Module", "Network", "Neuron",
    "Optimizer", "Parameter", "binary_cross_entropy", "binary_cross_entropy_with_logits",
    "cross_entropy", "fit", "hinge", "load", "mse", "predict", "save", "softmax", "sse",
    "train_step",
]  # fmt: skip


class EagerWarning(UserWarning):
    """A model could not be compiled, and runs in Python instead."""
