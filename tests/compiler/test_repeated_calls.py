"""A run of like calls takes a shortcut. A call that differs in any way must not."""

import random

import numpy as np
import pytest

import autograd as ag
from autograd import Value


def weighted(rows):
    return sum((i + 1) * sum((j + 2) * x for j, x in enumerate(row)) for i, row in enumerate(rows))


OTHER_ROWS = {
    "other numbers": [[0.5, 1.5], [2.5, 3.5]],
    "rows cut elsewhere": [[1.0], [2.0, 3.0, 4.0]],
    "one row": [[1.0, 2.0, 3.0, 4.0]],
    "an empty row too": [[1.0, 2.0], [], [3.0, 4.0]],
    "no rows": [],
    "whole numbers": [[1, 2], [3, 4]],
    "huge whole numbers": [[2**60 + 1, 2], [3, 4]],
    "a tuple for a row": [[1.0, 2.0], (3.0, 4.0)],
    "an array for a row": [[1.0, 2.0], np.array([3.0, 4.0])],
    "one row twice": [[1.0, 2.0]] * 2,
}


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("kind", [float, int])
@pytest.mark.parametrize("rows", OTHER_ROWS.values(), ids=OTHER_ROWS)
def test_other_rows_after_a_run_of_like_ones(rows, kind):
    f = ag.jit(weighted)
    for i in range(20):
        like = [[kind(i), kind(1)], [kind(2), kind(-i)]]
        assert f(like) == 11 - 4 * i
    assert f.stats().native == 19
    assert f(rows) == weighted(rows) and type(f(rows)) is type(weighted(rows))


def test_a_value_among_the_rows_gets_its_gradient():
    f, x = ag.jit(weighted), Value(5.0)
    for i in range(20):
        f([[float(i), 1.0], [2.0, 3.0]])
    f([[0.0, 1.0], [2.0, x]]).backward()
    assert x.grad == 6


def test_rows_may_change_before_backward():
    w = Value(2.0)
    f = ag.jit(lambda rows: (w * weighted(rows), w * rows[1][0]))
    for i in range(20):
        rows, w.grad = [[float(i), 1.0], [2.0, 3.0]], 0.0
        total, _ = f(rows)
        rows[0][0] = rows[1][1] = 99.0
        total.backward()
        assert w.grad == 2 * i + 29


def test_a_program_on_rows():
    rng = random.Random(0)
    program = ag.compile(ag.grad(weighted), [[0.0, 0.0], [0.0, 0.0]])
    squares = ag.compile(lambda rows: weighted(rows) ** 2, [[0.0, 0.0], [0.0, 0.0]])
    for _ in range(5):
        rows = [[rng.random(), rng.random()] for _ in range(2)]
        assert np.array_equal(program(rows), [[2, 3], [4, 6]])
        assert squares(rows) == pytest.approx(weighted(rows) ** 2)
    with pytest.raises(ValueError, match="shape"):
        squares([[1.0, 2.0, 3.0, 4.0]])
