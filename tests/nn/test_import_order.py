"""The files of `nn` import each other in one direction, inside functions too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
FILES = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in ROOT.glob("nn/**/*.py")}


def imported(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names & FILES.keys()


IMPORTS = {name: imported(path) for name, path in FILES.items()}


def test_there_is_no_circle():
    order = list(TopologicalSorter(IMPORTS).static_order())
    assert order.index("nn.storage.state") < order.index("nn.module") < order.index("nn.layers")


def test_only_the_package_itself_imports_training():
    users = {name for name, used in IMPORTS.items() if any("nn.training" in u for u in used)}
    assert {name for name in users if not name.startswith("nn.training")} == {"nn.__init__"}
