"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name + "." for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}." for alias in node.names)


@pytest.mark.parametrize(
    ("files", "forbidden"),
    [
        ("autograd/[a-z]*.py", ["nn", "autograd.compiler", "autograd.view"]),
        ("autograd/compiler/*.py", ["nn", "autograd.view"]),
        ("autograd/view/**/*.py", ["nn", "autograd.compiler"]),
        ("autograd/engine.py", ["autograd.transforms", "autograd.functions", "autograd.parameter"]),
        ("autograd/op[se]*.py", ["autograd.engine", "autograd.graph"]),
        ("autograd/ieee.py", ["autograd"]),
        ("nn/*.py", ["autograd.view", "llvmlite"]),
    ],
)
def test_imports_point_one_way(files, forbidden):
    paths, prefixes = list(ROOT.glob(files)), tuple(name + "." for name in forbidden)
    assert paths
    assert [
        (p.name, name) for p in paths for name in imported(p) if name.startswith(prefixes)
    ] == []


def test_the_eager_library_loads_nothing_heavy():
    code = "import sys, autograd, nn; nn.MLP(2, [2, 1])([1, 2]).backward(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    heavy = ("llvmlite", "graphviz", "pygraphviz", "tqdm", "autograd.compiler", "autograd.view")
    assert "nn.layers" in loaded
    assert [name for name in loaded if name.startswith(heavy)] == []
