"""Pictures of a graph or a model, and walkthroughs of its backpropagation."""

from autograd.view.canvas.drawing import Drawing
from autograd.view.explanation import Walkthrough, explain
from autograd.view.handouts.worksheet import Worksheet
from autograd.view.pictures import draw
from autograd.view.walkthrough.steps import Step

__all__ = ["Drawing", "Step", "Walkthrough", "Worksheet", "draw", "explain"]
