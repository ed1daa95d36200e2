"""The textbook's network of perceptrons. Stored pickles name these classes by this module."""

from nn.network.perceptrons import Backpropagation, EdgeWeights, Network, Node, Numbers

__all__ = ["Backpropagation", "EdgeWeights", "Network", "Node", "Numbers"]
