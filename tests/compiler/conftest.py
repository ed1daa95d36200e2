import itertools
import math
import sys
import textwrap
import types

import pytest

from autograd.compiler import Policy
from autograd.compiler.calls.policy import JitPolicy

PRELUDE = (
    "import collections, dataclasses, enum, functools, itertools, math, operator, types, typing; "
    "import numpy as np, autograd as ag, nn; from autograd import Value\n"
)
_numbers = itertools.count()


@pytest.fixture(autouse=True)
def jit_at_any_cost(request, monkeypatch):
    """Most functions here are too small to gain from `jit`, and must run native all the same."""
    if "never_lose" not in request.module.__name__:
        monkeypatch.setattr(JitPolicy, "allowance", math.inf)


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Run some source as a user's module: from a file, or with no source, as in a bare REPL."""

    def load(source, has_file=True):
        module = types.ModuleType(f"script_{next(_numbers)}")
        path, source = tmp_path / f"{module.__name__}.py", PRELUDE + textwrap.dedent(source)
        if has_file:
            path.write_text(source, encoding="utf-8")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(compile(source, str(path) if has_file else "<typed>", "exec"), vars(module))
        return module

    return load


@pytest.fixture
def python_runs(monkeypatch):
    """A list that grows whenever an entry point runs the user's Python, with a 0 for a trace."""
    runs, note = [], Policy.note_python
    monkeypatch.setattr(Policy, "note_python", lambda *args: runs.append(args[1]) or note(*args))
    return runs
