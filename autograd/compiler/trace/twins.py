"""What rewritten code calls: twins of Python's own constructs that record ops, and not branches.

Each gives what its original gives, and falls back on the original wherever it is unsure.
"""

from __future__ import annotations

import functools
import math
import random
import sys
from collections.abc import Callable, Iterable
from threading import get_ident
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np
import numpy.random

from autograd.compiler.trace.choices import (
    SCALARS,
    UNMERGED,
    UndecidedError,
    conditional,
    extreme,
    holder,
    in_order,
    is_live,
    merged,
    operand,
)
from autograd.compiler.trace.lookups import PickedRow, index_in, item, store
from autograd.compiler.trace.plain_array import PlainArray
from autograd.compiler.trace.recording import instruction
from autograd.compiler.trace.rewrite import rewritten
from autograd.compiler.trace.tracked import EXACT, Tracked, numbers_of, pinned, untracked
from autograd.core import ops
from autograd.core.arrays.scalar_array import ScalarArray, scalar_array
from autograd.core.arrays.ufuncs import UFUNCS
from autograd.core.hooks import listener, listeners
from autograd.core.operation import Op
from autograd.engine import Value
from autograd.maths.nests import holds_values
from autograd.parameter import Parameter

# The hooks that `expressions` writes calls of, and what the rest of the compiler uses.
__all__ = [
    "UNMERGED", "PickedRow", "UndecidedError", "as_numbers", "as_typed", "callee", "conditional",
    "count", "find", "holder", "item", "merged", "operand", "same", "store", "sum_of_products",
]  # fmt: skip

_ROUNDINGS = int, math.floor, math.ceil, math.trunc, round
# A list means more to these than the array of it would.
_JOINERS = np.stack, np.block, np.select, np.linalg.multi_dot
_OPERATORS = Value.__add__, Value.__radd__, Value.__mul__, Value.__rmul__


def callee(function: Any) -> Any:
    """`function(...)` becomes `callee(function)(...)`."""
    current: Any = listeners.get(get_ident())  # the usual case takes no further call
    if current is None or not current.is_recording:
        return function
    if current.assumed is None and (known := current.callees.get(id(function))):
        return known[1]
    if current.assumed is not None:
        owner = getattr(function, "__self__", None)
        is_method = isinstance(owner, Value) and function.__module__.startswith("autograd.")
        is_op = isinstance(function, np.ufunc) or type(function) is Op
        if not (is_op or is_method or id(function) in _ARITHMETIC or function is abs):
            raise UndecidedError
    # A method is a new object each time, so it is not worth remembering.
    return find(function) if type(function) is MethodType else current.callee(function)


def find(function: Any) -> Any:
    """A function's twin, or its rewritten copy, or else the function itself."""
    kind = type(function)
    if id(function) in _TWINS:
        return _TWINS[id(function)]
    if kind is MethodType:
        return MethodType(listener().callee(function.__func__), function.__self__)
    if kind is BuiltinMethodType and function.__qualname__ in ("list.index", "tuple.index"):
        return functools.partial(index_in, function.__self__)
    if kind is BuiltinMethodType and function.__qualname__ == "ScalarArray.tolist":
        return lambda: _as_python(function())
    if kind is functools.partial:
        return functools.partial(find(function.func), *function.args, **function.keywords)
    if str(getattr(function, "__module__", "")).partition(".")[0] == "numpy" and kind is not type:
        return functools.partial(_numpy, function)
    if kind is FunctionType:
        return rewritten(function, HOOKS)
    call = next((vars(c)["__call__"] for c in kind.__mro__ if "__call__" in vars(c)), None)
    return MethodType(listener().callee(call), function) if type(call) is FunctionType else function


def _math(name: str) -> Callable[..., Any]:
    python = getattr(math, name)

    def twin(*args: Any) -> Any:
        live = next(filter(is_live, args), None)
        if live is None or not {*EXACT, Tracked}.issuperset(map(type, args)):
            return python(*args)
        if name == "log" and len(args) == 2:
            return twin(args[0]) / twin(args[1])
        if len(args) != (2 if name in ("pow", "atan2", "hypot", "fmod", "copysign") else 1):
            return python(*args)
        if name in ("atan2", "copysign"):  # a whole zero has no sign, though its slot may
            args = tuple(x + 0.0 if isinstance(x, (int, np.integer)) else x for x in args)
        return live.recorder.track_fallible(instruction(name), args, python)

    return twin


def _conversion(python: Callable[..., Any], convert: Callable[[Any], Any]) -> Any:
    def twin(*args: Any, **options: Any) -> Any:
        x = args[0] if len(args) == 1 and not options else None
        x = x.data if isinstance(x, Value) and python in _ROUNDINGS else x
        return convert(x) if is_live(x) else python(*args, **options)

    return twin


def _isinstance(item: Any, kinds: Any) -> bool:
    return isinstance(as_typed(item), kinds)


def _type(*args: Any) -> Any:
    return type(untracked(as_typed(args[0]))) if len(args) == 1 else type(*args)


def as_typed(item: Any) -> Any:
    """Something of the type that an ordinary run would have here."""
    merge = getattr(listener(), "merges", {}).get(id(item))
    if merge and not merge[2]:
        return listener().original(item)
    is_plain = type(item) is PlainArray or _is_of_numbers(item)
    return item.view(np.ndarray) if is_plain else item


def as_numbers(item: Any) -> Any:
    """For `item.dtype`: an array of tracked numbers is one of objects only while it is recorded."""
    return numbers_of(item) if _is_of_numbers(item) else item


def _is_of_numbers(item: Any) -> bool:
    return type(item) is ScalarArray and not holds_values(item)


def _as_python(item: Any) -> Any:
    if type(item) is list:
        return list(map(_as_python, item))
    return item.item() if isinstance(item, np.generic) else item


def same(a: Any, b: Any) -> bool:
    """`a is b`."""
    a, b = listener().original(a), listener().original(b)
    return a is b or (Tracked in (type(a), type(b)) and pinned(a) is pinned(b))


def _taking_a_function(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function, *args, **options: python(callee(function), *args, **options)


def _generator(python: Callable[..., Any]) -> Callable[..., Any]:
    def twin(*args: Any, **options: Any) -> Any:
        if all(seed is None for seed in (*args, *options.values())):
            listener().refuse("a random draw", "draw outside, and pass it as an input")
        return python(*map(pinned, args), **options)

    return twin


def _numpy(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """NumPy would read a list of tracked numbers as mere objects."""
    given = list(args) if function in _JOINERS else list(map(_as_array, args))
    if function in (np.array, np.asarray) and given and holds_values(given[0]):
        array = function(*given, **options)
        return array.view(PlainArray) if {*map(type, array.flat)} <= SCALARS else array
    if function in (np.array, np.asarray) and given and isinstance(given[0], ScalarArray):
        dtype = given[1] if len(given) > 1 else options.get("dtype")
        if dtype in (None, float, np.float64) and options.keys() <= {"dtype"}:
            array = given[0].copy() if function is np.array else given[0]
            is_float = all(isinstance(x, float) for x in array.flat)
            return array if dtype is None or is_float else array.astype(float)
    result = function(*given, **options)
    if function in (np.zeros_like, np.ones_like) and _is_of_numbers(result) and given:
        result[...] = function(as_numbers(given[0]), *given[1:], **options)  # objects would be ints
    return result


def _as_array(arg: Any) -> Any:
    """A list or table of numbers, some of them tracked, as the array that NumPy would make."""
    if type(arg) is not list or {*map(type, arg)}.isdisjoint((Tracked, list, ScalarArray)):
        return arg
    try:
        table = np.array(arg, dtype=object)
    except ValueError:
        return arg
    kinds = set(map(type, table.flat))
    if Tracked not in kinds or not kinds <= {*EXACT, Tracked}:
        return arg
    kind = np.array(list(map(untracked, table.flat))).dtype.type
    return scalar_array(
        [x.as_type(kind) if is_live(x) else kind(x) for x in table.flat], table.shape
    )


def count(python: Any, tests: Iterable[Any]) -> Any:
    """`python(1 for test in tests if test)`, where `python` is as below."""
    if python is sum:
        return sum((x != 0).as_type(int) if is_live(x) else bool(x) for x in tests)
    return callee(python)(1 for test in tests if test)


def sum_of_products(python: Any, pairs: Iterable[tuple[Any, Any]], *start: Any) -> Any:
    """`python(a * b for a, b in pairs)`, where `python` is whatever the name `sum` stood for."""
    if (
        python is sum
        and (Value.__add__, Value.__radd__, Value.__mul__, Value.__rmul__) == _OPERATORS
    ):
        pairs = list(pairs)
        args = [*[a for a, _ in pairs], *[b for _, b in pairs], *start]
        kinds = set(map(type, args))
        if pairs and kinds <= SCALARS and (Value in kinds or Parameter in kinds):
            return Value.apply(ops.sum_of_products, args)
    return callee(python)((a * b for a, b in pairs), *start)


_IN_MATH = (UFUNCS.keys() & vars(math).keys()) - {"remainder"}  # NumPy's is another function
_ARITHMETIC: dict[int, Callable[..., Any]] = {
    **{id(getattr(math, name)): _math(name) for name in _IN_MATH},
    id(math.floor): _conversion(math.floor, lambda x: x.rounded(math.floor)),
    id(math.ceil): _conversion(math.ceil, lambda x: x.rounded(math.ceil)),
    id(math.trunc): _conversion(math.trunc, Tracked.as_int),
    id(round): _conversion(round, lambda x: np.rint(x.as_real()).as_int()),
    id(math.fabs): _conversion(math.fabs, lambda x: abs(x.as_real())),
    id(math.isnan): _conversion(math.isnan, lambda x: x.as_real() != x.as_real()),
    id(math.isinf): _conversion(math.isinf, lambda x: abs(x.as_real()) == math.inf),
    id(math.isfinite): _conversion(math.isfinite, lambda x: abs(x.as_real()) < math.inf),
    id(int): _conversion(int, Tracked.as_int),
    id(float): _conversion(float, Tracked.as_real),
    id(np.float64): _conversion(np.float64, lambda x: x.as_type(np.float64)),
    id(bool): _conversion(bool, lambda x: x.as_real() != 0),
    id(max): extreme(max),
    id(min): extreme(min),
}
# Only their twins can tell whether a call of these is safe to compile.
VOUCHED_FOR = type, random.Random, np.random.default_rng, np.random.RandomState
_TWINS: dict[int, Callable[..., Any]] = {
    **_ARITHMETIC,
    **{id(f): _taking_a_function(f) for f in (map, functools.reduce)},
    **{id(f): _generator(f) for f in VOUCHED_FOR[1:]},
    id(sorted): in_order,
    id(isinstance): _isinstance,
    id(type): _type,
}


HOOKS = sys.modules[__name__]
