"""Pictures of a graph or a model, and walkthroughs of its backpropagation."""

from autograd.view.drawing import Drawing, draw
from autograd.view.steps import Step
from autograd.view.walkthrough import Walkthrough, explain

__all__ = ["Drawing", "Step", "Walkthrough", "draw", "explain"]
