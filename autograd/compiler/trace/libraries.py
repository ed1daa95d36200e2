"""Calls of NumPy and SciPy from a traced function, whatever their arguments are."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from autograd.compiler.errors import ASSIGNS, CLOCK
from autograd.compiler.trace.arrays import TracedArray, items_in, map_items, on_function, on_ufunc
from autograd.compiler.trace.choices import SCALARS
from autograd.compiler.trace.object_array import ObjectArray
from autograd.compiler.trace.tracked import Tracked
from autograd.core.hooks import listener
from autograd.engine import Value
from autograd.maths.nests import holds_values

_TRACED = frozenset({Tracked, TracedArray})


def is_library_call(function: Any) -> bool:
    """Whether this is a function of NumPy's or SciPy's, or a method of a real array or a ufunc."""
    owner = getattr(function, "__self__", function)
    if isinstance(owner, (np.ufunc, np.vectorize)) or type(owner) is np.ndarray:
        return True
    home = function.__globals__.get("__name__") if type(function) is FunctionType else None
    module = str(home or getattr(function, "__module__", "")).partition(".")[0]
    is_class = isinstance(function, type) and function is not np.vectorize
    return module in ("numpy", "scipy") and not is_class and not isinstance(owner, np.ndarray)


def call_library(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """`function(*args, **options)`, which may not write to an array from outside the trace."""
    recorder: Any = listener()
    is_simple = type(function) is np.ufunc and not options
    if is_simple and all(type(arg) is Tracked or isinstance(arg, Value) for arg in args):
        return function(*args)  # the usual case needs none of what follows
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if type(owner) is np.ndarray:  # `a.dot(x)` would not ask x what to do, as `np.dot(a, x)` does
        has_stand_ins = not _TRACED.isdisjoint(map(type, items_in(args)))
        if has_stand_ins and name in ("clip", "dot", "searchsorted"):
            function, args = getattr(np, name), (owner, *args)
    if any(option.startswith("overwrite") and options[option] for option in options):
        recorder.stop(ASSIGNS)
    kinds = set(map(type, items_in((args, options))))
    if str in kinds and {"now", "today"} & {x for x in items_in(args) if type(x) is str}:
        recorder.stop(CLOCK)  # as a datetime64
    if any(issubclass(kind, np.ndarray) or _is_callback(kind) for kind in kinds):
        args, options = map_items(partial(_guarded, recorder), (args, options))
    try:
        result = _dispatched(function, args, options, not _TRACED.isdisjoint(kinds))
    except ValueError as error:
        if "read-only" in str(error):
            recorder.stop(ASSIGNS)
        raise
    is_real = type(result) in (np.ndarray, np.float64) and result.dtype.kind == "f"
    if is_real and not np.isfinite(result).all():  # Under another error state, it may have raised.
        recorder.note_numpy()
    is_plain = function in (np.array, np.asarray) and holds_values(result)
    if not (is_plain and {*map(type, result.flat)} <= SCALARS):
        return result
    if values := [x for x in result.flat if isinstance(x, Value)]:
        recorder.mixtures.require_value(recorder, *values)  # Otherwise it is an array of floats.
    return result.view(ObjectArray)


def _dispatched(function: Any, args: Any, options: dict[str, Any], has_stand_ins: bool) -> Any:
    """NumPy does not look inside lists for stand-ins, and SciPy does not look for them at all."""
    has_own_way = any(isinstance(x, Value) or type(x) is ObjectArray for x in items_in(args))
    if not has_stand_ins or has_own_way:
        return function(*args, **options)
    owner = getattr(function, "__self__", function)
    if isinstance(owner, np.ufunc) and any(type(arg) in (list, tuple) for arg in args):
        return on_ufunc(
            owner, function.__name__ if owner is not function else "__call__", args, options
        )
    if isinstance(owner, np.ufunc):
        return function(*args, **options)
    return on_function(function, args, options)


def _is_callback(kind: type) -> bool:
    is_users_object = type(getattr(kind, "__call__", None)) is FunctionType  # noqa: B004
    return kind in (FunctionType, MethodType, partial, type(len)) or is_users_object


def _guarded(recorder: Any, arg: Any) -> Any:
    """An array from outside as a read-only view, and a function as its traced form."""
    if isinstance(arg, np.ndarray) and recorder.monitor.is_outside(arg):
        arg = arg.view(type(arg))
        arg.flags.writeable = False
    return recorder.callee(arg) if _is_callback(type(arg)) else arg
