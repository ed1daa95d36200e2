"""Random draws in a trace. Each is a fetch: the real generator is called on every call."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.calls.jit.tables import Table
from autograd.compiler.errors import RANDOM
from autograd.compiler.trace.lookups import item, written

_GENERATORS = random.Random, np.random.RandomState, np.random.Generator
# These do something other than draw numbers, or do it in place.
_OTHERS = frozenset({"seed", "getstate", "setstate", "get_state", "set_state", "spawn", "permuted"})
_LONGEST_SHUFFLE = 256  # Each place in the result is a look-up among all the items.


def drawing_form(recorder: Any, method: Any) -> Callable[..., Any] | None:
    """What a trace calls in the place of a generator's method, if it can be replayed."""
    generator, name = getattr(method, "__self__", None), getattr(method, "__name__", "_")
    if type(generator) not in _GENERATORS or name in _OTHERS or name[0] == "_":
        return None
    if not recorder.monitor.is_outside(generator):
        return None

    def draw(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        if "out" in options:
            recorder.stop(RANDOM)
        return recorder.fetch(function, args, options, generator)

    if name == "shuffle":
        return partial(_shuffle, recorder, draw, method)
    if type(generator) is random.Random and name in ("choice", "choices", "sample"):
        return partial(_select, draw, method)
    return partial(draw, method)


def _select(draw: Any, method: Any, /, *args: Any, **options: Any) -> Any:
    """`choice` and its kin use only the length of what they pick from, so they can pick indexes."""
    name = "seq" if method.__name__ == "choice" else "population"
    population, *rest = args or [options.pop(name)]
    if type(population) is Table and Table not in map(type, (*rest, *options.values())):
        # Its length is not asked for, so one path serves a replay buffer as it grows.
        return population._fetch(method, *rest, options=options, generator=method.__self__)
    if type(population) is range or (method.__name__ == "sample" and not _is_sequence(population)):
        return draw(method, population, *rest, **options)
    found = draw(method, range(len(population)), *rest, **options)
    if method.__name__ == "choice":
        return item(population, found)
    return [item(population, index) for index in found]


def _is_sequence(population: Any) -> bool:
    return issubclass(type(getattr(population, "_real", population)), Sequence)


def _shuffle(recorder: Any, draw: Any, method: Any, /, items: Any = None, **options: Any) -> None:
    if options or not isinstance(items, list) or len(items) > _LONGEST_SHUFFLE:
        recorder.stop(RANDOM)

    def order(count: int) -> list[int]:
        method(indexes := list(range(count)))
        return indexes

    before = list(written(items))
    items[:] = [item(before, index) for index in draw(order, len(items))]
