"""A pickle names the module of each class and function in it, so these names must go on working."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each name that a stored pickle may have, and the module that holds those things now.
MOVED = {
    "autograd.compiler.jit": "autograd.compiler.calls",
    "autograd.compiler.jit.function": "autograd",
    "autograd.edits": "autograd.core.edits",
    "autograd.functions": "autograd.maths.functions",
    "autograd.linalg": "autograd.maths.linalg",
    "autograd.operation": "autograd.core.operation",
    "autograd.protocols": "autograd.core.protocols",
    "autograd.streams": "autograd.maths.streams",
    "nn.clipping": "nn.core.clipping",
    "nn.labels": "nn.core.labels",
    "nn.wiring": "nn.network.wiring",
}


class _MovedModules:
    """An import hook. Python asks it only about modules that it has not found in a file."""

    def find_spec(self, name: str, *ignored: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


sys.meta_path.append(_MovedModules())
