"""`jit`, and the function that it returns."""

from __future__ import annotations

import functools
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from operator import is_
from types import MethodType
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from autograd.compiler.calls.cache import Cache, Entry
from autograd.compiler.calls.jit.forms import Contents
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Parents
from autograd.compiler.calls.jit.paths import MISSED
from autograd.compiler.calls.jit.recorded import (
    OVERFED,
    RecordedCall,
    aliases_of,
    container_aliases,
)
from autograd.compiler.errors import Refusal
from autograd.core.edges import collector_paused
from autograd.core.hooks import listener, listeners
from autograd.core.levels import level, levels
from autograd.core.micrograd_names import hand_made_op
from autograd.engine import Value
from autograd.transforms import Transform

Params = ParamSpec("Params")
Returned = TypeVar("Returned")

_RECORDING = "to record a new form of arguments, a new path, or changed surroundings"
_INSIDE = "as part of a transform, or of another function's recording"
_HUGE = Refusal("a call with a whole number past 2**53", "pass a smaller one, or a float")
_CIRCLE = Refusal("a call whose arguments contain themselves", "pass only what it needs")
_OWN = "_cache", "_calls", "_function", "_last_values", "_op", "_too_large", "_transformed"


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
        self._op = hand_made_op(getattr(function, "__name__", None) or type(function).__name__)
        # An interpreted recording costs only a few calls in Python.
        self._cache = Cache(calls_to_pay=8, has_one_layout=False)
        self._calls = Counter[object]()  # by the reason for running in Python, or None
        self._transformed: dict[object, Jitted[..., Any]] = {}
        self._last_values = NO_PARENTS
        self._too_large = 0  # the id of an argument that is not even worth looking over

    def __call__(self, /, *args: Params.args, **options: Params.kwargs) -> Returned:
        if (listeners and listener().is_recording) or (levels and level()):
            self._calls[_INSIDE] += 1
            return listener().callee(self._function)(*args, **options)
        if self._too_large and self._too_large in map(id, (*args, *options.values())):
            return self._plainly(OVERFED, args, options)
        given, cache = Contents(), self._cache
        try:
            form = given.add((args, options) if options else args)
        except RecursionError:
            return self._plainly(_CIRCLE, args, options)
        if not given.is_exact():
            return self._plainly(_HUGE, args, options)
        key = form, bool(options), not listeners or listener().keeps_graph
        roots = [self._function, *given.others, *given.classes]
        if given.values:  # one among the roots tells the check that the function is given some
            roots.append(_ANY_VALUE)
        entry = cache.find(key, roots, tuple)
        if entry is None or entry.refusal or entry.is_spoiled:
            return self._plainly((entry and entry.refusal) or cache.reason, args, options)
        values, aliases = NO_PARENTS, None
        if given.values:
            values, aliases = self._parents(given.values), aliases_of(given.values, entry.value_ids)
        for choices, (_, path) in reversed(list(entry.paths.items())):
            if path.aliases != (aliases, *container_aliases(given, entry, len(path.aliases) > 1)):
                continue
            result = path.run(given, values, self._op)
            if result is not MISSED:
                if len(entry.paths) > 1:  # it is tried first next time
                    entry.paths[choices] = entry.paths.pop(choices, (_, path))
                cache.hits += 1
                self._calls[None] += 1
                return result
        self._forget_with(entry, key, given.others)
        cache.make_room(entry)
        with collector_paused():  # until the recorded run's graph has been dropped
            run = RecordedCall(self._function, args, options, form, given, entry, aliases)
            try:
                cache.record(entry, roots, run.recorded, run.plainly, tuple)
            finally:
                if entry.refusal or entry.is_spoiled or run.path is None:
                    run.clear_up()
            if run.path is not None and any(run.path is x for _, x in list(entry.paths.values())):
                result = run.path.run(given, values, self._op)
                run.result = run.result if result is MISSED else result
        if isinstance(entry.refusal, Refusal) and entry.refusal.what == OVERFED.what:
            self._too_large = id(max((*args, *options.values()), key=_burden))
        self._calls[entry.refusal or _RECORDING] += 1
        cache.report()
        return run.result

    def _plainly(self, reason: Any, args: Any, options: Any) -> Returned:
        self._calls[reason or _RECORDING] += 1
        if not isinstance(reason, ImportError):
            self._cache.reason = reason
            self._cache.report()
        return self._function(*args, **options)

    def _parents(self, values: list[Value]) -> Parents:
        """Weights that are passed again and again are looked over only once."""
        parents = self._last_values
        last = parents.vector.values
        if len(last) != len(values) or not all(map(is_, last, values)):  # == may be patched
            parents = Parents(values)
            self._last_values = NO_PARENTS if parents.computed else parents
        return parents

    def _forget_with(self, entry: Entry, key: Hashable, others: Sequence[Any]) -> None:
        """The key has these objects' ids, so the entry must not outlive them."""
        forget = self._cache.forget
        for item in others if not entry.kept else ():
            try:
                is_method = type(item) is MethodType  # the key has it, and not its id
                entry.kept.append(item if is_method else weakref.ref(item, lambda _: forget(key)))
            except TypeError:
                entry.kept.append(item)

    def transformed(self, transform: Transform) -> Jitted[..., Any]:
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
        return f"jit({self._op.name})"

    def __reduce__(self) -> Any:
        """By name, as a function pickles, if it has taken the function's name."""
        found: Any = sys.modules.get(self.__module__)
        for part in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, part, None)
        return self.__qualname__ if found is self else (jit, (self._function,))


_ANY_VALUE = Value(0.0)


def _burden(argument: object) -> int:
    (contents := Contents()).add(argument)
    return contents.burden


def _is_own(name: str) -> bool:
    return name in _OWN or name.startswith("__")


def jit(function: Callable[Params, Returned]) -> Jitted[Params, Returned]:
    """Decorate a function or a method, so that it gives the same results far sooner.

    It takes and returns what it did: Values, numbers, and nests of them. A Value that it returns is
    one node, through which `backward()` reaches each Value that the function read.

    A function that native code cannot stand in for, such as one that updates its weights, runs in
    Python with one EagerWarning. `f.stats()` says how its calls have run.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, got {type(function).__name__}")
    return Jitted(function)
