"""What is known of code that is not the user's. Whatever is not known to be pure is doubted."""

from __future__ import annotations

import sys
from enum import Enum, auto
from functools import lru_cache
from types import FunctionType
from typing import Any

from autograd.compiler.errors import Refusal, is_users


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
GRAD = Refusal(
    "the use of .grad of a Value from outside the function",
    "move it out to the caller, or make the Value an argument of autograd.grad",
)
_WORLD = Refusal("a function that reads a clock, a file or the environment", "read it outside")
_PRINTS = Refusal("a function that prints", "return what you want to see, and print it outside")


def unknown(what: str) -> Refusal:
    """The doubt about something that may well be harmless."""
    remedy = "work it out outside the function, and pass the numbers in"
    return Refusal(f"a use of {what}, whose result could change unseen", remedy, is_certain=False)


# Dotted names, of which the longest that fits decides. `.open` is short for `builtins.open`.
_NAMES: dict[Origin | Refusal | None, str] = {
    Origin.PURE: """builtins math cmath operator _operator itertools functools _functools
        collections _collections _collections_abc copy dataclasses typing enum fractions statistics
        numbers abc heapq _heapq bisect _bisect contextlib types array argparse string re reprlib
        sys.float_info sys.maxsize numpy scipy.special scipy.linalg scipy.constants
        scipy.interpolate scipy.integrate scipy.fft scipy.signal scipy.spatial""",
    Origin.OURS: """autograd nn autograd.compiler.calls.program autograd.compiler.calls.jit
        autograd.compiler.trace""",
    RANDOM: "random _random secrets uuid numpy.random numpy.matlib statistics.kde_random",
    _WORLD: """time datetime os posix nt io _io pathlib .open .input numpy.load numpy.loadtxt
        numpy.genfromtxt numpy.fromfile numpy.fromregex numpy.save numpy.savez numpy.savetxt
        numpy.savez_compressed""",
    _PRINTS: ".print logging warnings _warnings pprint",
    ASSIGNS: ".setattr .delattr",
    None: """autograd.view autograd.checks autograd.compiler nn.training nn.storage .eval .exec
        .globals .id .type .__import__ .breakpoint .memoryview .cell .frame .weakref .weakproxy
        .weakcallableproxy numpy.isreal numpy.void numpy.record numpy.memmap
        numpy.lib.format argparse.ArgumentParser statistics.NormalDist scipy
        scipy.spatial.transform pandas matplotlib torch jax numba""",
}
_KNOWN = {
    "builtins" * name.startswith(".") + name: known
    for known, names in _NAMES.items()
    for name in names.split()
}
_IDLE = "pathlib", "logging", "datetime", "random", "numpy.random"
_IMMUTABLE_TYPE = 1 << 8  # a flag that CPython gives to its own classes


def is_idle(cls: type) -> bool:
    """Whether its objects, though doubted, do nothing unless code names one of their attributes."""
    return cls.__module__.startswith(_IDLE) and isinstance(of(cls), Refusal)


@lru_cache(maxsize=4096)
def by_name(module: str, name: str = "") -> Origin | Refusal:
    """What is known of `module.name`."""
    parts = [*module.split("."), name]
    doubt = unknown(f"{module}.{name}".removeprefix("builtins.").rstrip("."))
    for end in range(len(parts), 0, -1):
        if (prefix := ".".join(parts[:end])) in _KNOWN:
            return _KNOWN[prefix] or doubt
    return doubt if parts[0] in sys.stdlib_module_names else Origin.USER


def of(item: Any) -> Origin | Refusal:
    """What is known of a class or a function."""
    module = getattr(getattr(item, "__objclass__", item), "__module__", None)
    if isinstance(item, FunctionType):
        file, home = item.__code__.co_filename, str(item.__globals__.get("__name__"))
        if is_users(file) and "-packages" not in file:
            return Origin.USER
        # A wrapper bears another's name, but NumPy is known by the names that it gives.
        module = module if home.startswith("numpy.") else home
    known = by_name(str(module or type(item).__module__), item.__name__)
    if known is Origin.PURE and isinstance(item, type) and not item.__flags__ & _IMMUTABLE_TYPE:
        # `exec` and `make_dataclass` put a library's name on a class of the user's.
        is_there = item.__name__ in getattr(sys.modules.get(str(module)), "__dict__", ())
        return known if is_there else Origin.USER
    return known
