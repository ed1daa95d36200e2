"""Neural networks, written one scalar at a time on top of `autograd`."""

from autograd import Parameter
from nn.activations import softmax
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


class EagerWarning(UserWarning):
    """A model could not be compiled, and runs in Python instead."""
