"""What is known of code that is not the user's. Whatever is not known to be pure is refused."""

from __future__ import annotations

import sys
import types
from enum import Enum, auto
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from autograd.compiler.errors import ASSIGNS, CLOCK, RANDOM, WORLD, Refusal, is_users


class Origin(Enum):
    """Whose code it is."""

    USER = auto()  # followed, wherever it is installed
    OURS = auto()
    PURE = auto()  # its results depend on its arguments alone


ITERATOR = Refusal(
    "a function that holds an iterator",
    "take its items outside, and pass them in",
    is_irreversible=True,
)
GRAD = Refusal(
    "the use of .grad of a Value from outside the function",
    "move it out to the caller, or make the Value an argument of autograd.grad",
    is_irreversible=True,
)
LOCAL_GRADS = Refusal("a function that reads local_grads", "use autograd.grad")
PRINTS = Refusal(
    "a function that prints",
    "return what you want to see, and print it outside",
    is_irreversible=True,
)
_PANDAS = Refusal(
    "a use of pandas, whose objects could change unseen",
    "take what is needed outside the function, as with .to_numpy()",
    is_certain=False,
)
ARRAY_TO_FILE = "dump", "tofile"


def unknown(what: str) -> Refusal:
    """The refusal of something that may well be harmless."""
    remedy = "work it out outside the function, and pass the numbers in"
    return Refusal(f"a use of {what}, whose result could change unseen", remedy, is_certain=False)


def _within(module: str, names: str) -> str:
    return " ".join(f"{module}.{name}" for name in names.split())


# Dotted names, of which the longest that fits decides. Private parts of a module's name are left
# out. NumPy's ufuncs, and the functions that it lets arrays override, need no place here.
_PURE = (
    """builtins math cmath operator itertools functools collections collections_abc copy dataclasses
    typing enum fractions statistics numbers abc heapq bisect contextlib types array argparse string
    re reprlib sys.float_info numpy.dtypes numpy.exceptions numpy.ma numpy.polynomial""",
    _within(
        "numpy",
        """AxisConcatenator CClass IndexExpression MGridClass OGridClass RClass arange array
        asanyarray asarray ascontiguousarray bartlett blackman broadcast broadcast_shapes
        diag_indices dtype empty errstate eye finfo flatiter fromfunction fromiter frompyfunc full
        hamming hanning identity iinfo indices isscalar issubdtype iterable kaiser matrix nd_grid
        linalg.LinAlgError ndarray ndenumerate ndindex ones poly1d promote_types tri tril_indices
        triu_indices ufunc vectorize zeros""",
    ),
    _within(
        "scipy.special",
        "comb factorial factorial2 log_softmax logsumexp multigammaln perm polygamma softmax zeta",
    ),
    _within(
        "scipy.linalg",
        """block_diag cho_factor cho_solve cholesky circulant det eig eigh expm hilbert inv lstsq
        norm pinv qr solve solve_triangular svd toeplitz""",
    ),
    _within("scipy.integrate", "cumulative_trapezoid quad simpson trapezoid"),
)
_NAMES: dict[Origin | Refusal | None, str] = {
    Origin.PURE: " ".join(_PURE),
    Origin.OURS: """autograd nn autograd.compiler.calls.program autograd.compiler.calls.jit
        autograd.compiler.trace""",
    RANDOM: "random secrets uuid numpy.random numpy.matlib statistics.kde_random",
    CLOCK: "time datetime numpy.datetime64",
    WORLD: "os posix nt io pathlib builtins.open builtins.input "
    + _within("numpy", "fromfile genfromtxt load loadtxt save savetxt savez")
    + " numpy.savez_compressed",
    PRINTS: "builtins.print logging warnings pprint",
    ASSIGNS: "builtins.setattr builtins.delattr",
    _PANDAS: "pandas",
    None: """autograd.view autograd.checks autograd.compiler nn.training nn.storage numpy
        numpy.isreal numpy.record numpy.void argparse.ArgumentParser statistics.NormalDist
        scipy matplotlib torch jax jaxlib numba """
    + _within("builtins", "__import__ breakpoint cell eval exec frame globals id memoryview type")
    + " builtins.weakref builtins.weakproxy builtins.weakcallableproxy",
}
_KNOWN = {name: known for known, names in _NAMES.items() for name in names.split()}
_IDLE = "pathlib", "logging", "datetime", "random", "numpy.random"
_FUNCTIONS = frozenset(
    {FunctionType, types.MethodType, types.BuiltinFunctionType, type(np.sum)}
    | {types.MethodDescriptorType, types.ClassMethodDescriptorType}
    | {types.MethodWrapperType, types.WrapperDescriptorType}
)
_IMMUTABLE_TYPE = 1 << 8  # a flag that CPython gives to its own classes


def is_idle(cls: type) -> bool:
    """Whether its objects, though refused, do nothing unless code names one of their attributes."""
    return cls.__module__.startswith(_IDLE) and isinstance(of(cls), Refusal)


@lru_cache(maxsize=4096)
def by_name(module: str, name: str = "") -> Origin | Refusal:
    """What is known of `module.name`."""
    first, *rest = module.split(".")
    public = [
        part for part in rest if part[0] != "_" and part not in ("core", "lib", "index_tricks")
    ]
    parts = [first.lstrip("_"), *(rest if first in ("autograd", "nn") else public), name]
    refusal = unknown(".".join(parts).removeprefix("builtins.").rstrip("."))
    is_standard = first in sys.stdlib_module_names
    for end in range(len(parts), 0, -1) if is_standard or first[0] != "_" else ():
        if (prefix := ".".join(parts[:end])) in _KNOWN:
            return _KNOWN[prefix] or refusal
    return refusal if is_standard else Origin.USER


def of(item: Any) -> Origin | Refusal:
    """What is known of a class or a function."""
    owner = getattr(item, "__objclass__", None)
    if isinstance(owner, type):  # a method of a class that is written in C
        return WORLD if owner is np.ndarray and item.__name__ in ARRAY_TO_FILE else of(owner)
    module, name = getattr(item, "__module__", None), item.__name__
    if isinstance(item, FunctionType):
        file, home = item.__code__.co_filename, str(item.__globals__.get("__name__"))
        if is_users(file) and "-packages" not in file:
            return Origin.USER
        # A wrapper bears another's name, but NumPy and SciPy are known by the names that they give.
        if not home.startswith(("numpy.", "scipy.")):
            module = home
        elif "." in item.__qualname__:
            name = item.__qualname__.partition(".")[0]
    module = str(module or type(item).__module__)
    is_numpys = module in ("numpy", "numpy.linalg", "numpy.fft") and f"numpy.{name}" not in _KNOWN
    is_scalar_type = isinstance(item, type) and issubclass(item, np.generic)
    if is_numpys and (hasattr(item, "_implementation") or is_scalar_type):
        return Origin.PURE
    known = by_name(module, name)
    if known is Origin.PURE and isinstance(item, type) and not item.__flags__ & _IMMUTABLE_TYPE:
        # `exec` and `make_dataclass` put a library's name on a class of the user's.
        return known if name in getattr(sys.modules.get(module), "__dict__", ()) else Origin.USER
    return known


def of_instances(cls: type) -> Refusal | None:
    """Why the objects of this class cannot be used, if they cannot."""
    found = (of(base) for base in cls.__mro__ if base is not type)
    return next((known for known in found if isinstance(known, Refusal)), None)


def of_call(function: Any) -> Refusal | None:
    """Why this function, class or callable object cannot be called, if it cannot."""
    if isinstance(function, type):
        is_layer = function.__module__.startswith("nn.") and hasattr(function, "parameters")
        if is_layer:  # it would draw its weights
            return Refusal(f"a function that makes a {function.__name__}", "make it once, outside")
        if hasattr(function, "__del__"):
            what = f"a function that makes a {function.__name__}, which has a __del__"
            return Refusal(what, "make it outside", is_irreversible=True)
        return of_instances(function) or _refusal(of(function))
    if not is_function(function):
        return of_instances(type(function))
    known = of(function)
    is_native = not isinstance(function, FunctionType)
    return unknown(function.__name__) if known is Origin.USER and is_native else _refusal(known)


def is_function(item: object) -> bool:
    """Whether this is a function or a method of any kind, rather than a callable object."""
    return type(item) in _FUNCTIONS or "cython_function" in type(item).__name__


def _refusal(known: Origin | Refusal) -> Refusal | None:
    return known if isinstance(known, Refusal) else None
