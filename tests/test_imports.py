"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from fnmatch import fnmatch
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import autograd.compiler

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("autograd", "nn")
    for path in ROOT.glob(f"{package}/**/*.py")
}


def imported(path):
    """The dotted name of each thing that a file imports: in functions and for types too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def is_in(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages.split())


IMPORTS = {module: set(imported(path)) for module, path in FILES.items()}


def test_there_is_no_circle():
    graph = {
        module: {name if name in FILES else name.rpartition(".")[0] for name in names}
        for module, names in IMPORTS.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # it raises, and names the circle
    assert order.index("autograd.engine") < order.index("autograd.compiler.trace.recorder")


@pytest.mark.parametrize(
    ("modules", "but", "forbidden"),
    [
        ("autograd*", "", "nn"),
        ("autograd.*", "autograd.compiler", "autograd.compiler"),
        ("autograd.*", "autograd.view autograd.cli", "autograd.view"),
        ("autograd.*", "autograd.compiler.runtime.llvm", "llvmlite"),
        ("autograd.engine", "", "autograd.transforms autograd.maths autograd.parameter"),
        ("autograd.core*", "", "autograd.engine autograd.maths autograd.parameter"),
        ("autograd.core.ieee", "", "autograd"),
        ("autograd.compiler.passes*", "", "autograd.compiler.codegen autograd.compiler.runtime"),
        ("autograd.compiler.runtime*", "", "autograd.compiler.codegen autograd.compiler.passes"),
        ("autograd.compiler.trace*", "", "autograd.compiler.validity autograd.compiler.runtime"),
        ("nn*", "nn.playgrounds", "autograd.view"),
        ("nn*", "", "llvmlite"),
        ("nn.*", "nn.training nn.playgrounds", "nn.training"),
    ],
)
def test_imports_point_one_way(modules, but, forbidden):
    chosen = [module for module in FILES if fnmatch(module, modules) and not is_in(module, but)]
    assert chosen
    assert [(m, name) for m in chosen for name in IMPORTS[m] if is_in(name, forbidden)] == []


def test_nn_has_one_door_into_the_compiler():
    names = {name for module in FILES if is_in(module, "nn") for name in IMPORTS[module]}
    used = {name for name in names if is_in(name, "autograd.compiler")}
    assert used and used <= {f"autograd.compiler.{name}" for name in autograd.compiler.__all__}


def test_the_eager_library_loads_nothing_heavy():
    code = "import sys, autograd, nn; nn.MLP(2, [2, 1])([1, 2]).backward(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    heavy = ("llvmlite", "graphviz", "pygraphviz", "tqdm", "autograd.compiler", "autograd.view")
    assert "nn.layers" in loaded
    assert [name for name in loaded if name.startswith(heavy)] == []
