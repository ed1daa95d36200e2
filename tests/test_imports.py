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


# From the bottom up. A module may import from its own place, and from those before it.
LAYERS = """autograd.core autograd.engine autograd.parameter autograd.maths autograd.transforms
    autograd.checks autograd.compiler.errors autograd.compiler.passes autograd.compiler.runtime
    autograd.compiler.trace autograd.compiler.codegen autograd.compiler.validity
    autograd.compiler.calls autograd.compiler autograd.view autograd autograd.cli
    autograd.__main__
    nn.core nn.initializers nn.activations nn.module nn.layers nn.dropout nn.losses nn.optimizers
    nn.network nn.storage nn.training nn.playgrounds nn""".split()  # noqa: SIM905


def layer_of(name):
    return LAYERS.index(max((layer for layer in LAYERS if is_in(name, layer)), key=len))


def test_every_import_points_down():
    found = [(module, name) for module in FILES for name in IMPORTS[module]]
    ours = [(module, name) for module, name in found if is_in(name, "autograd nn")]
    assert len(ours) > 1000
    assert [(module, name) for module, name in ours if layer_of(name) > layer_of(module)] == []


@pytest.mark.parametrize(
    ("modules", "but", "forbidden"),
    [
        ("autograd.*", "autograd.compiler", "autograd.compiler"),
        ("autograd.compiler*", "", "autograd.view"),
        ("autograd.*", "autograd.compiler.runtime.llvm", "llvmlite"),
        ("autograd.core.ieee", "", "autograd"),
        ("autograd.compiler.runtime*", "", "autograd.compiler.passes"),
        ("nn*", "nn.playgrounds", "autograd.view"),
        ("nn*", "", "llvmlite"),
    ],
)
def test_these_parts_stay_apart(modules, but, forbidden):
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
