"""What is known of code that is not the user's. Whatever is not known to be pure is doubted."""

from __future__ import annotations

import sys
from enum import Enum, auto
from functools import lru_cache

from autograd.compiler.errors import Refusal


class Origin(Enum):
    """Whose code it is."""

    USER = auto()  # followed, wherever it is installed
    OURS = auto()
    PURE = auto()  # its results depend on its arguments alone


RANDOM = Refusal("a random draw", "draw outside, and pass it as an input")
ASSIGNS = Refusal(
    "a function that assigns to its model or surroundings",
    "keep changing state in local variables and return it, or move the change out to the caller",
)
ITERATOR = Refusal("a function that holds an iterator", "take its items outside, and pass them in")
_WORLD = Refusal("a function that reads a clock, a file or the environment", "read it outside")
_PRINTS = Refusal("a function that prints", "return what you want to see, and print it outside")


def unknown(what: str) -> Refusal:
    """The doubt about something that may well be harmless."""
    remedy = "work it out outside the function, and pass the numbers in"
    return Refusal(f"a use of {what}, whose result could change unseen", remedy, is_certain=False)


# By dotted name. The longest that fits decides.
_KNOWN: dict[str, Origin | Refusal | None] = {
    **dict.fromkeys(
        [
            "builtins",
            "math",
            "cmath",
            "operator",
            "_operator",
            "itertools",
            "functools",
            "_functools",
            "collections",
            "_collections",
            "_collections_abc",
            "copy",
            "dataclasses",
            "typing",
            "enum",
            "fractions",
            "statistics",
            "numbers",
            "abc",
            "heapq",
            "_heapq",
            "bisect",
            "_bisect",
            "contextlib",
            "types",
            "array",
            "argparse",
            "string",
            "re",
            "numpy",
            "scipy.special",
            "scipy.linalg",
            "scipy.constants",
            "scipy.interpolate",
            "scipy.integrate",
            "scipy.fft",
            "scipy.signal",
            "scipy.spatial",
        ],
        Origin.PURE,
    ),
    **dict.fromkeys(("autograd", "nn", "autograd.compiler.program"), Origin.OURS),
    **dict.fromkeys(("autograd.compiler.jit", "autograd.compiler.front"), Origin.OURS),
    **dict.fromkeys(["random", "_random", "secrets", "uuid", "numpy.random"], RANDOM),
    **dict.fromkeys(
        [
            "time",
            "os",
            "posix",
            "nt",
            "io",
            "_io",
            "pathlib",
            "builtins.open",
            "builtins.input",
            "datetime",
            "numpy.load",
            "numpy.loadtxt",
            "numpy.genfromtxt",
            "numpy.fromfile",
            "numpy.save",
            "numpy.savez",
            "numpy.savetxt",
        ],
        _WORLD,
    ),
    **dict.fromkeys(["builtins.print", "logging", "warnings", "_warnings", "pprint"], _PRINTS),
    **dict.fromkeys(("builtins.setattr", "builtins.delattr"), ASSIGNS),
    **dict.fromkeys(
        [
            "autograd.view",
            "autograd.checks",
            "autograd.compiler",
            "nn.training",
            "nn.storage",
            "builtins.eval",
            "builtins.exec",
            "builtins.globals",
            "builtins.locals",
            "builtins.id",
            "builtins.type",
            "builtins.__import__",
            "builtins.breakpoint",
            "builtins.memoryview",
            "numpy.isreal",
            "scipy",
            "pandas",
            "matplotlib",
            "sklearn",
            "torch",
            "jax",
            "numba",
        ]
    ),
}


@lru_cache(maxsize=4096)
def origin(module: str, name: str = "") -> Origin | Refusal:
    """What is known of `module.name`."""
    parts = [*module.split("."), name]
    for end in range(len(parts), 0, -1):
        if (prefix := ".".join(parts[:end])) in _KNOWN:
            return _KNOWN[prefix] or unknown(f"{module}.{name}".removeprefix("builtins."))
    return unknown(f"{module}.{name}") if parts[0] in sys.stdlib_module_names else Origin.USER
