"""A function's source is used where it is true, and nothing rests on it."""

from pathlib import Path

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.trace import hooks
from autograd.compiler.trace.rewrite import is_rewritten, rewritten

SOURCE = """
class Outer:
    class Inner:
        @staticmethod
        def nested(x): return abs(x)
    def __init__(self): self.__k = 2.0
    def method(self, x, /, y=1.0, *, z=2.0): return math.exp(x) * self.__k + y + z

def make(k):
    def closure(x): return k * x if x > 0 else x
    return closure

first, second = (lambda x: max(x, 0)), (lambda x: min(x, 0))
functions = Outer.Inner.nested, Outer().method, make(3.0), first, second
"""


@pytest.mark.parametrize("has_file", [True, False])
def test_each_kind_of_function_is_rewritten_if_it_has_source(has_file, script):
    for function in script(SOURCE, has_file).functions:
        twin = rewritten(getattr(function, "__func__", function), hooks)
        assert is_rewritten(twin.__code__) == has_file
        owner = [function.__self__] if hasattr(function, "__self__") else []
        assert [twin(*owner, x) for x in (-1.5, 2.0)] == [function(-1.5), function(2.0)]


@pytest.mark.parametrize("edit", ["f = lambda x: 3 * x if x > 0 else x", "f = lambda x: (", ""])
def test_a_file_that_was_edited_since_it_ran_is_not_believed(edit, script):
    module = script(line := "f = lambda x: 2 * x if x > 0 else x")
    file = Path(module.f.__code__.co_filename)
    file.write_text(file.read_text().replace(line, edit))
    assert ag.compile(module.f, 1.0).map(np.array([1.0, -1.0])).tolist() == [2, -1]
