"""A computed node is small, and is still an ordinary Python object."""

import copy
import gc
import sys
import tracemalloc
import weakref

import pytest

from autograd import Value


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="it keeps more room for each `__dict__`")
def test_a_node_takes_at_most_260_bytes():
    rate, y, steps = Value(1.0001), Value(0.5), 2000
    gc.collect()
    tracemalloc.start()
    try:
        for _ in range(steps):  # Each step makes two products and a sum.
            y = y + rate * y * 0.001
        y.backward()
        gc.collect()  # This also empties the free lists.
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / (3 * steps) <= 260


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="it keeps more room for each `__dict__`")
def test_a_node_takes_attributes_and_weak_references():
    x = Value(2.0)
    y, z = x * x, x + x
    assert vars(y) == {} and y.label == ""
    y.label, y.notes = "y", [1]
    assert vars(y) == vars(copy.deepcopy(y)) == {"label": "y", "notes": [1]} and vars(z) == {}
    y.notes.append(y)
    reference = weakref.ref(y)
    assert reference() is y
    del y
    gc.collect()
    assert reference() is None
