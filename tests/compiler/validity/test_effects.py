"""A function with an effect, or a random one, is never replaced by code that lacks it."""

import re

import numpy as np
import pytest

import autograd as ag

# Each case defines f, and a count of what f has done. Its title ends with words of the reason.
EFFECTS = """
# a global: assigns
n = 0
def f(x):
    global n
    n += 1
    return x
count = lambda: n
# a list: assigns
log = []
f = lambda x: log.append(x) or x
count = lambda: len(log)
# a default argument: assigns
def f(x, log=[]):
    log.append(1)
    return x
count = lambda: len(f.__defaults__[0])
# an array: assigns
a = np.zeros(2)
f = lambda x: np.add(a, 1, out=a)[0] * x
count = lambda: a[0]
# a new attribute: assigns
class C: pass
c = C()
def f(x):
    vars(c)[f"k{len(vars(c))}"] = 1
    return x
count = lambda: len(vars(c))
# a class's attribute: assigns
class C:
    n = 0
    def __init__(self): C.n += 1
f = lambda x: C() and x
count = lambda: C.n
# an attribute of a Value: assigns
w = Value(1.0)
w.uses = 0
def f(x):
    w.uses += 1
    return w * x
count = lambda: w.uses
# a weight: .data
w = ag.Parameter(0.0)
def f(x):
    w.data += 1
    return x
count = lambda: w.data
# a gradient: backward
w = Value(1.0)
f = lambda x: (w * 1).backward() or x
count = lambda: w.grad
# an iterator: iterator
ticks = itertools.count()
f = lambda x: next(ticks) * x
count = lambda: int(repr(ticks)[6:-1])
# a file: file
import io
file = io.StringIO()
f = lambda x: file.write("a") * x
count = file.tell
"""

DRAWS = """
# the global generator
import random
f = lambda x: x * random.random()
# a bound method of it
from random import gauss
f = lambda x: x * gauss(0, 1)
# a native method of it
from random import random
f = lambda x: x * random()
# a method of NumPy's generator
draw = np.random.default_rng(0).normal
f = lambda x: x * draw()
# a function of NumPy's
from numpy.random import randn
f = lambda x: x * randn()
# NumPy's global generator
f = lambda x: x * np.random.rand()
# a generator that it holds
held = {"rng": np.random.default_rng(0)}
f = lambda x: x * held["rng"].normal()
# a generator made in the call, whose draw seldom matters
f = lambda x: x * (np.random.default_rng().random() > 0.1)
# an import in the call
def f(x):
    import random
    return x * random.random()
# a seed from the system
f = lambda x: x * np.random.default_rng(np.random.SeedSequence()).random()
# a subclass
import random
class Mine(random.Random): pass
f = lambda x: x * Mine().random()
# a function picked by name
f = lambda x: x * getattr(np.random, "rand")()
# a module picked by name
f = lambda x: x * getattr(np, "random").rand()
# a generator that is passed on
rng = np.random.default_rng(0)
f = lambda x: x * np.random.default_rng(rng).random()
# a generator that is asked by name
import random
rng, how = random.Random(0), "random"
f = lambda x: x * getattr(rng, how)()
# a generator by another name
make = functools.partial(np.random.default_rng)
f = lambda x: x * make().random()
# SciPy
from scipy import stats
f = lambda x: x * stats.norm.rvs()
# pandas
import pandas as pd
table = pd.Series([1.0, 2.0, 3.0])
f = lambda x: x * table.sample(1).iloc[0]
# the standard library's distributions
import statistics
f = lambda x: x * statistics.NormalDist().samples(1)[0]
# a layer that is made in the call
f = lambda x: nn.Neuron(1, False)([x])
"""


def cases(text):
    found = re.findall(r"^# (.*?)\n(.*?)(?=^# |\Z)", text, re.DOTALL | re.MULTILINE)
    return [pytest.param(name.partition(": ")[2], source, id=name) for name, source in found]


def behind_a_flag(f):
    """It compiles while the flag is off."""
    flags = {"is_on": False}

    def function(x):
        if flags["is_on"]:
            return f(x)
        return x

    program = ag.compile(function, 1.0)
    assert program(2.0) == 2
    flags["is_on"] = True
    return program


@pytest.mark.parametrize(("words", "source"), cases(EFFECTS))
def test_an_effect_happens_once_for_each_call(words, source, script):
    with pytest.raises(ag.TraceError, match=words):
        ag.compile(script(source).f, 1.0)
    module = script(source)
    program = behind_a_flag(module.f)
    with pytest.warns(ag.EagerWarning, match=words) as warned:
        for calls in range(1, 10):
            program(1.0)
            assert module.count() == calls
        program.map(np.ones(20))
    assert module.count() == 29 and len(warned) == 1


@pytest.mark.parametrize("has_file", [True, False], ids=["file", "typed"])
@pytest.mark.parametrize(("_", "source"), cases(DRAWS))
def test_each_call_draws_afresh(_, source, has_file, script):
    program = behind_a_flag(script(source, has_file).f)
    with pytest.warns(ag.EagerWarning):
        assert len(set(program.map(np.ones(150)))) > 1


def test_a_print_is_never_lost(capsys):
    program = behind_a_flag(lambda x: print("called") or x)
    with pytest.warns(ag.EagerWarning, match="prints"):
        program.map(np.ones(5))
    assert capsys.readouterr().out == "called\n" * 5


def test_what_a_recorded_run_stored_works_as_its_number():
    log = []
    with pytest.raises(ag.TraceError):
        ag.compile(lambda x: log.append(2 * x) or x, 1.5)
    assert log[0] == 3 and f"{log[0] + 1:.1f}" == "4.0" and np.array(log, float)[0] == 3


def test_a_change_made_during_a_run_is_never_undone(tmp_path):
    shared = np.memmap(tmp_path / "shared", float, "w+", shape=3)
    other_process = np.memmap(tmp_path / "shared", float, "r+")

    def f(x):
        other_process[0] += 1
        return shared[0] * x

    program = behind_a_flag(f)
    with pytest.warns(ag.EagerWarning):
        assert [program(1.0) for _ in range(4)] == [1, 2, 3, 4]
    assert shared[0] == 4
