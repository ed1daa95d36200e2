import copy

import numpy as np
import pytest

from autograd import Parameter, Value
from autograd.parameter import ValueVector, adopt


def test_a_parameter_is_a_leaf_like_any_other():
    p = Parameter(np.float32(3), label="p")
    assert (repr(p), p.parents, p.label) == (repr(Value(3)), (), "p")
    (p * p).backward()
    p.data -= 0.25 * p.grad
    assert (p.data, p.grad) == (1.5, 6)
    with pytest.raises(TypeError):
        p.data = "1"


def test_adopting_keeps_numbers_and_graphs():
    x = Value(3, label="x")
    y = x * x
    y.backward()
    adopt([x, y])
    y.backward()
    assert (type(x), type(y), x.data, x.grad, x.label) == (Parameter, Value, 3, 12, "x")


@pytest.mark.parametrize("field", ["data", "grad"])
def test_a_vector_spans_pages_gaps_and_plain_values(field):
    parameters = [Parameter(0) for _ in range(5000)]
    values = [*parameters[10:], Value(0), *parameters[:10:2]]
    vector, numbers = ValueVector(values), np.arange(len(values), dtype=float)
    vector.write(numbers, field)
    assert [getattr(value, field) for value in values] == list(numbers)
    assert not any(getattr(skipped, field) for skipped in parameters[1:10:2])
    twin = copy.deepcopy(vector)
    vector.write(-numbers, field)
    assert list(twin.read(field)) == list(-vector.read(field)) == list(numbers)
