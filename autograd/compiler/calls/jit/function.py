"""`jit`, and the function that it returns."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Callable
from threading import get_ident
from types import MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from autograd.compiler.calls.call import MISSED
from autograd.compiler.calls.jit.call import JitCall
from autograd.compiler.calls.jit.driver import JitDriver
from autograd.core.hooks import listener, listeners
from autograd.core.levels import level, levels
from autograd.transforms import Transform

Params = ParamSpec("Params")
Returned = TypeVar("Returned")

_TRACING = "to trace a new form of arguments, a new path, or changed surroundings"
_INSIDE = "as part of a transform, or of another function's trace"
_DEBUGGED = "under a debugger, so that breakpoints are hit"
_OWN = "_calls", "_driver", "_function", "_transformed"
_MONITORING = getattr(sys, "monitoring", None)


class Stats(NamedTuple):
    """How a jitted function's calls have run. `reasons` counts those in Python by their cause."""

    native: int
    python: int
    reasons: dict[str, int]

    def __str__(self) -> str:
        lines = [f"{self.native:,} native, {self.python:,} in Python"]
        return "\n".join(lines + [f"  {n:,}: {reason}" for reason, n in self.reasons.items()])


class Jitted(Generic[Params, Returned]):
    """A function that runs as native code where it can. Make one with `jit`."""

    __slots__ = ("__dict__", "__weakref__", *_OWN)
    _reads = ("_function",)

    def __init__(self, function: Callable[Params, Returned]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._driver = JitDriver(getattr(function, "__name__", None) or type(function).__name__)
        self._calls = Counter[object]()  # by the reason for running in Python, or None
        self._transformed: dict[object, Jitted[..., Any]] = {}

    def __call__(self, /, *args: Params.args, **options: Params.kwargs) -> Returned:
        driver = self._driver
        if (listeners and listener().is_recording) or (levels and level()):
            self._calls[_INSIDE] += 1
            return listener().callee(self._function)(*args, **options)
        if driver.policy.has_lost:
            driver.reason_aside = driver.reason_aside or driver.step_aside()
            self._calls[driver.reason_aside] += 1
            return self._function(*args, **options)
        if (sys.gettrace() or _MONITORING) and _is_debugger_attached():
            self._calls[_DEBUGGED] += 1
            return self._function(*args, **options)
        if driver.thread != get_ident():
            driver.meet_thread()
        if driver.shortcut is not None and not (options or listeners):
            result = driver.shortcut.run(args)
            if result is not MISSED:
                self._calls[None] += 1
                return result
            driver.shortcut = None
        call = JitCall(driver, self._function, args, options)
        try:
            return driver.run(call)
        finally:
            is_native = call.ran_native and not call.was_traced
            self._calls[None if is_native else call.reason or _TRACING] += 1

    def _transformed_by(self, transform: Transform) -> Jitted[..., Any]:
        """`grad(jit(f))` is `jit(grad(f))`. Its calls count as this function's."""
        argnums: Any = transform.argnums
        key = (
            type(transform),
            tuple(argnums) if transform.by_several else argnums,
            transform.has_aux,
        )
        if key not in self._transformed:
            new = Jitted(type(transform)(self._function, *key[1:]))
            new._calls, self._transformed[key] = self._calls, new
        return self._transformed[key]

    def stats(self) -> Stats:
        """How many calls have run native, how many in Python, and why."""
        reasons = Counter[str]()
        for reason, count in list(self._calls.items()):
            reasons[str(reason)] += count if reason else 0
        return Stats(self._calls[None], reasons.total(), dict(+reasons))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        function = self._function
        binds = hasattr(type(function), "__get__") and type(function) not in (
            staticmethod,
            MethodType,
        )
        return MethodType(self, instance) if binds and instance is not None else self

    # Any other attribute is the function's, where a change to it is noticed.

    def __getattr__(self, name: str) -> Any:
        if _is_own(name):
            raise AttributeError(f"a jitted function has no attribute {name!r}")
        return getattr(self._function, name)

    def __setattr__(self, name: str, item: Any) -> None:
        if _is_own(name):
            object.__setattr__(self, name, item)
        else:
            setattr(self._function, name, item)

    def __repr__(self) -> str:
        return f"jit({self._driver.op.name})"

    def __reduce__(self) -> Any:
        """By name, as a function pickles, if it has taken the function's name."""
        found: Any = sys.modules.get(self.__module__)
        for part in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, part, None)
        return self.__qualname__ if found is self else (jit, (self._function,))


def _is_debugger_attached() -> bool:
    """pdb and those built on it, and the debuggers of PyCharm, VS Code and Jupyter."""
    tracer = sys.gettrace()
    if tracer is None:
        return bool(_MONITORING and _MONITORING.get_tool(_MONITORING.DEBUGGER_ID))
    classes = type(getattr(tracer, "__self__", tracer)).__mro__
    modules = [getattr(tracer, "__module__", ""), *(cls.__module__ for cls in classes)]
    return any(name == "bdb" or "pydevd" in str(name) for name in modules)


def _is_own(name: str) -> bool:
    return name in _OWN or name.startswith("__")


def jit(function: Callable[Params, Returned]) -> Jitted[Params, Returned]:
    """Decorate a function or a method, so that it gives the same results far sooner.

    It takes and returns what it did: Values, numbers, and nests of them. A Value that it returns is
    one node, through which `backward()` reaches each Value that the function read.

    It may also call `backward()`, update weights, draw random numbers, and append or assign to
    lists, dicts and attributes. A function that native code cannot stand in for, such as one that
    prints, runs in Python with one EagerWarning. So does one that is too small to gain.
    `f.stats()` says how its calls have run.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, got {type(function).__name__}")
    return Jitted(function)
