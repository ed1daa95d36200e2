"""What cannot be traced is refused, with its line, and never frozen in."""

import dataclasses
import enum
import inspect
import itertools
import math
import random
import subprocess
import sys
import threading
import time
import types
from typing import NamedTuple

import numpy as np
import pytest
from numpy.random import default_rng, normal
from scipy import stats

import autograd as ag
import nn
from autograd import Value
from autograd.compiler import interception

weight = Value(2.0)
own_generator, numpy_generator = random.Random(0), np.random.default_rng(0)
counter = itertools.count()
noise = stats.norm()
noise.random_state = np.random.default_rng(0)


def swallowed(x):
    try:
        return x if x > 0 else -x  # here
    except TypeError:
        return x


def by_closure(x):
    out = Value(x.data * 2, (x,), "double")  # here
    out._backward = lambda: None
    return out


def writes_data(x):
    weight.data = 5.0  # here
    return x * weight


def draws_late(x):
    y = x * 2
    noise = np.random.normal()  # here
    return y + noise


REFUSED = [
    (lambda x: 2 * x if x > 0 else -3 * x, "where"),
    (lambda x: x if x == 1 else -x, "where"),
    (lambda x: x if weight > 0 else -x, "where"),
    (lambda x: max(x, 2 * x), "maximum"),
    (lambda x: x if x else 1.0, "where"),
    (lambda x: [1.0, 2.0][x], "take"),
    (lambda x: np.array([1.0, 2.0])[x], "take"),
    (lambda x: [1.0, 2.0][int(x)], "take"),
    (lambda x: {1: 5.0}.get(x, 1.0), "take"),
    (lambda x: math.exp(x.data), "autograd.exp"),
    (lambda x: math.exp(x), "autograd.exp"),
    (lambda x: x * math.exp(weight.data), "autograd.exp"),
    (lambda x: np.array([x.data], dtype=float), "autograd.exp"),
    (lambda x: ag.where(x == 2 * x, x, 0), "compare"),
    (lambda x: x * weight.grad, "argument"),
    (lambda x: x * random.random(), "random"),
    (lambda x: x * own_generator.gauss(0, 1), "random"),
    (lambda x: x * numpy_generator.random(), "random"),
    (lambda x: x * next(counter), "iterator"),
    (lambda x: x * normal(), "random"),
    (lambda x: x * noise.rvs(), "random"),
    (lambda x: setattr(weight, "last", x) or x, "assigns"),
    (swallowed, "where"),
    (by_closure, "primitive"),
    (writes_data, "between calls"),
    (draws_late, "random"),
]


@pytest.mark.parametrize(("function", "remedy"), REFUSED)
def test_refusal_names_the_line_and_the_remedy(function, remedy):
    lines, first = inspect.getsourcelines(function)
    line = first + next((i for i, text in enumerate(lines) if "# here" in text), 0)
    with pytest.raises(ag.TraceError) as caught:
        ag.compile(function, 1.0)
    message, _, place = str(caught.value).partition("\n")
    assert remedy in message
    assert f'"{__file__}", line {line}' in place
    assert type(weight.data) is float and weight.data == 2.0 and not vars(weight)


def test_a_model_that_assigns_to_itself_is_refused_and_left_as_it_was():
    class Stateful(nn.Module):
        def __init__(self):
            self.h, self.seen, self.totals = Value(0.0), [], np.zeros(2)

        def __call__(self, x):
            self.totals += 1
            self.seen.append(x)
            self.h = self.last = self.h + x
            return self.h

    model = Stateful()
    h = model.h
    with pytest.raises(ag.TraceError, match="assigns"):
        ag.compile(model, 1.0)
    assert model.h is h and model.seen == [] and not model.totals.any()
    assert not hasattr(model, "last")


def test_state_is_put_back_when_the_function_raises():
    last = None

    def function(x):
        nonlocal last
        last = x
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        ag.compile(function, 1.0)
    assert last is None


def test_classes_of_every_kind_can_be_reached_without_a_false_alarm():
    class Spring(NamedTuple):
        stiffness: float

        @classmethod
        def stiff(cls):
            return cls(3.0)

    @dataclasses.dataclass(slots=True)
    class System:
        mass: float
        kind: enum.Enum

        @property
        def spring(self):
            return Spring.stiff()

    system = System(2.0, enum.Enum("Kind", "free").free)
    assert ag.compile(lambda x: x * system.spring.stiffness / system.mass, 1.0)(4.0) == 6.0


def test_value_is_its_old_self_after_a_trace():
    before = dict(vars(Value)), dict(vars(ag.Parameter))
    ag.compile(lambda x: x * weight, 1.0)
    assert (dict(vars(Value)), dict(vars(ag.Parameter))) == before


@pytest.mark.parametrize("leaf", [Value, ag.Parameter])
def test_captured_values_are_read_on_each_call_however_they_are_used(leaf):
    w, scale = leaf(1.0), 3.0
    program = ag.compile(lambda x: (x * (w * 2), x * w.data, ag.where(w > 1, x, scale)), 1.0)
    assert program(5.0) == (10.0, 5.0, 3.0)
    w.data, scale = 2, 4.0
    assert program(5.0) == (20.0, 10.0, 5.0)
    assert [column.tolist() for column in program.map([5.0])] == [[20.0], [10.0], [5.0]]


def test_backward_can_be_called_inside_the_function():
    def slope(x):
        y = (x * x + Value(1.0) * x).relu()
        y.backward()
        return x.grad

    program = ag.compile(slope, 1.0)
    assert (program(3.0), program(-0.5)) == (7.0, 0.0)


def test_another_threads_work_does_not_disturb_a_trace_nor_the_other_way():
    inside, done, seen = threading.Event(), threading.Event(), []

    def function(x):
        inside.set()
        done.wait()
        return x * weight

    def other():
        inside.wait()
        x = Value(3.0)
        (x * x * weight).backward()
        random.random()
        seen.append((weight.data, x.grad))
        done.set()

    thread = threading.Thread(target=other)
    thread.start()
    assert ag.compile(function, 1.0)(4.0) == 8.0
    assert seen == [(2.0, 12.0)]


def test_another_threads_writes_are_neither_undone_nor_blamed_on_the_function():
    log, stop = [], threading.Event()

    def function(x):
        wanted = len(log) + 2
        while not stop.is_set() and len(log) < wanted:
            time.sleep(0.001)
        stop.set()
        return x * 2

    def write():
        for i in itertools.count():
            log.append(i)
            if finished.wait(0.001):
                return

    finished = threading.Event()
    thread = threading.Thread(target=write)
    thread.start()
    try:
        assert ag.compile(function, 1.0)(3.0) == 6.0
        with pytest.raises(ag.TraceError, match="random"):
            ag.compile(draws_late, 1.0)
    finally:
        finished.set()
        thread.join()
    assert len(log) >= 2 and log == list(range(len(log)))


def test_globals_that_share_a_name_with_an_attribute_are_not_its_business():
    box = types.SimpleNamespace(counter=3.0)
    program = ag.compile(lambda x: x * box.counter + default_rng(0).integers(1, 2), 1.0)
    assert program(2.0) == 7.0


def test_the_first_use_of_numpys_generator_is_noticed_too():
    code = "import autograd, numpy; autograd.compile(lambda x: x + numpy.random.normal(), 0.0)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "TraceError: cannot compile a random draw" in run.stderr


def test_a_graph_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(interception, "MAX_OPS", 1000)

    def endless(x):
        while True:
            x = x * 1.5

    with pytest.raises(ag.TraceError, match="size limit"):
        ag.compile(endless, 1.0)
