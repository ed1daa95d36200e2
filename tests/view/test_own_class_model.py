"""A model that is built on a student's own Value class is drawn like any other."""

import runpy
from pathlib import Path

import autograd as ag

OwnValue = runpy.run_path(Path(__file__).parents[1] / "checks" / "lecture_engine.py")["Value"]


class Perceptron:
    def __init__(self, kind):
        self.w, self.b = [kind(0.5), kind(-0.25), kind(2.0)], kind(0.125)

    def __call__(self, xs):
        return sum((w * x for w, x in zip(self.w, xs)), self.b).tanh()

    def parameters(self):
        return [*self.w, self.b]


def test_it_has_the_picture_of_the_same_model_on_our_values(texts):
    pictures = []
    for kind in OwnValue, ag.Value:
        model = Perceptron(kind)
        model([kind(1.0), kind(2.0), kind(-0.5)]).backward()
        grads = [p.grad for p in model.parameters()]
        pictures.append(texts(ag.draw(model)))
        assert [p.grad for p in model.parameters()] == grads
    assert pictures[0] == pictures[1] and "w −0.25" in pictures[0]
