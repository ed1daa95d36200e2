"""Which optimisers can be compiled, and a quicker `step()` for them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from autograd.core.hooks import listener
from autograd.core.ieee import Number
from autograd.parameter import ValueVector
from nn.core.clipping import checked_limit, clipped

if TYPE_CHECKING:
    from autograd.compiler import GivenGradient

Class = TypeVar("Class", bound=type)

# Compiling a rule takes as long as some hundreds of steps in NumPy.
_STEPS_BEFORE_COMPILING = 200
_METHODS = frozenset({"step", "rule", "settings"})
# Each built-in optimiser's methods as they were written, and the attributes that they read.
_built_in: dict[tuple[object, ...], frozenset[str]] = {}


@dataclass
class _WarmUp:
    """An optimiser's count of steps since its kind of rule last changed, and then its code."""

    key: tuple[object, ...]
    steps: int = 0
    code: GivenGradient | None = None


_warm_ups: WeakKeyDictionary[ValueVector, _WarmUp] = WeakKeyDictionary()


def compilable(*attributes: str) -> Callable[[Class], Class]:
    """Marks an optimiser whose rule is plain arithmetic, and whose settings are these alone."""

    def mark(cls: Any) -> Any:
        _built_in[cls.step, cls.rule, cls.settings] = frozenset(attributes)
        return cls

    return mark


def compiled_settings(optimizer: Any) -> dict[str, float] | None:
    """The numbers for `whole_rule`, or None for a `step` of the user's, which may do anything."""
    cls, own = type(optimizer), optimizer.__dict__.keys()
    attributes = _built_in.get((cls.step, cls.rule, cls.settings))
    if attributes is None or not (own >= attributes and own.isdisjoint(_METHODS)):
        return None
    settings: dict[str, float] = optimizer.settings()
    if optimizer.clip_norm is None:
        return settings
    if "clip_norm" not in own and hasattr(optimizer.__class__.clip_norm, "__get__"):
        return None  # A property may change from step to step.
    return settings | {"clip_norm": checked_limit("clip_norm", optimizer.clip_norm)}


def settings_reader(optimizer: Any) -> Callable[[], dict[str, float] | None]:
    """`compiled_settings` for every step of training, where it would be a tenth of a small step.

    Once the settings have come out the same twice, they stand until what they come from changes.
    """
    cls = type(optimizer)
    attributes = _built_in.get((cls.step, cls.rule, cls.settings), ())
    sources_of = attrgetter(*attributes, "clip_norm", *_METHODS)
    settings: dict[str, float] | None = None
    sources = None

    def read() -> dict[str, float] | None:
        nonlocal settings, sources
        try:
            if sources and sources_of(optimizer) == sources:
                return settings
        except ValueError:  # A setting has become an array, which `settings` will refuse.
            pass
        before, settings, sources = settings, compiled_settings(optimizer), None
        if attributes and settings and settings == before and type(optimizer) is cls:
            sources = now if _is_immutable(now := sources_of(optimizer)) else None
        return settings

    return read


def _is_immutable(item: object) -> bool:
    if type(item) is tuple:
        return all(map(_is_immutable, item))
    return item is None or isinstance(item, (float, int, MethodType))


def whole_rule(
    optimizer: Any, weight: Number, grad: Number, norm: Number, *rest: Any, **settings: Number
) -> Number:
    """What `step` does to one weight, where `norm` is the length of the whole gradient."""
    if "clip_norm" in settings:
        grad = clipped(grad, norm, settings.pop("clip_norm"))
    return optimizer.rule(weight, grad, *rest, **settings)


def stepped_natively(optimizer: Any) -> bool:
    """Update the weights and the state as `step` would, if that is worth native code by now.

    It never loads the compiler, because beside gradients from plain Python a step takes no time.
    """
    settings = compiled_settings(optimizer) if "autograd.compiler" in sys.modules else None
    if settings is None or (vector := optimizer.vector).loose or listener().is_recording:
        return False
    key = type(optimizer), *settings, *map(id, optimizer.state.values())
    warm_up = _warm_ups.get(vector)
    if warm_up is None or warm_up.key != key:
        warm_up = _warm_ups[vector] = _WarmUp(key)
    warm_up.steps += 1
    if warm_up.steps == _STEPS_BEFORE_COMPILING:
        from autograd.compiler import GivenGradient

        # llvmlite may be missing, or the state may be in arrays that only NumPy can read.
        with suppress(ImportError, ValueError):
            rule = partial(whole_rule, optimizer)
            warm_up.code = GivenGradient(vector, rule, optimizer.state, list(settings))
    return warm_up.code is not None and warm_up.code.run(optimizer.steps + 1, settings.values())
