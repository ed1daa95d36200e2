import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import autograd as ag


def _stacked(results):
    if isinstance(results[0], tuple):
        return tuple(map(np.array, zip(*results)))
    return np.array(results)


def _eager(function, rows):
    return _stacked([function(row) for row in rows])


def _compiled(function, rows):
    return _eager(ag.compile(function, rows[0]), rows)


def _mapped(function, rows):
    return ag.compile(function, rows[0]).map(rows)


@pytest.fixture(scope="session", params=[_eager, _compiled, _mapped], ids=lambda f: f.__name__[1:])
def run(request):
    """`run(function, rows)`: the results for each row, stacked, by each way of running."""
    return lambda function, rows: request.param(function, np.array(rows, dtype=float))


@pytest.fixture
def in_threads():
    """Run functions at once, switching between them as often as Python will."""

    def start(*jobs):
        barrier = Barrier(len(jobs))
        with ThreadPoolExecutor(len(jobs)) as pool:
            return list(pool.map(lambda job: (barrier.wait(), job())[1], jobs))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield start
    sys.setswitchinterval(interval)
