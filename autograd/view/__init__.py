"""Pictures of a graph or a model, and walkthroughs of its backpropagation."""

from autograd.view.drawing import Drawing, draw
from autograd.view.explanation import Walkthrough, explain
from autograd.view.walkthrough.steps import Step

__all__ = ["Drawing", "Step", "Walkthrough", "draw", "explain"]
