"""Printing, copying and pickling a Value read its gradient, which a trace keeps elsewhere."""

import copy
import pickle

import pytest

import autograd as ag

READERS = {
    "repr": lambda w: float(repr(w).partition("grad=")[2].rstrip(")")),
    "copy": lambda w: copy.copy(w).grad,
    "pickle": lambda w: pickle.loads(pickle.dumps(w)).grad,
}


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("name", READERS)
def test_each_call_sees_the_gradient_of_its_own_backward(name):
    w, read = ag.Value(2.0), READERS[name]

    @ag.jit
    def gradient(x):
        (w * x).backward()
        return read(w)

    assert [gradient(3.0) for _ in range(8)] == [3.0 * calls for calls in range(1, 9)]
    assert w.grad == 24.0
