"""What the rewritten copy of a function calls: the traced forms of Python's own constructs.

Each gives what its original gives, and calls the original wherever it is unsure.
"""

from __future__ import annotations

import bisect
import builtins
import collections
import contextlib
import functools
import heapq
import itertools
import math
import operator
import random
import re
import sys
from collections.abc import Callable, Iterable
from threading import get_ident
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np
import numpy.random

from autograd.compiler.errors import RANDOM, Location, Refusal, StopTracing, is_users
from autograd.compiler.trace.arithmetic import add, mul, sub
from autograd.compiler.trace.arrays import TracedArray, items_in, map_items
from autograd.compiler.trace.choices import (
    UNMERGED,
    UndecidedError,
    chain,
    conditional,
    extreme,
    holder,
    in_order,
    is_live,
    is_own_list,
    merged_statement,
    operand,
)
from autograd.compiler.trace.libraries import call_library, is_library_call
from autograd.compiler.trace.lookups import (
    index_in,
    item,
    item_to_update,
    own_item,
    store,
    updated,
    written,
)
from autograd.compiler.trace.object_array import ObjectArray
from autograd.compiler.trace.recording import instruction
from autograd.compiler.trace.rewrite import is_rewritten, rewritten
from autograd.compiler.trace.sums import (
    add_product,
    sum_of_products,
    sum_of_squares,
    summed,
    total_of,
)
from autograd.compiler.trace.tracked import EXACT, Tracked, pinned, untracked
from autograd.core.arrays.ufuncs import UFUNCS
from autograd.core.hooks import listener, listeners
from autograd.core.operation import BUILT_IN, Op
from autograd.engine import Value

# The hooks that `expressions` writes calls of.
__all__ = [
    "UNMERGED", "Tracked", "add", "add_product", "as_typed", "builtins", "callee", "caught",
    "chain", "conditional", "count", "entering", "grad_holder", "holder", "item",
    "item_to_update", "merged_statement", "mul", "operand", "own_item", "same", "store", "sub",
    "sum_of_products", "sum_of_squares", "total_of", "type_of", "updated", "written",
]  # fmt: skip

type_of = type
_ROUNDINGS = int, math.floor, math.ceil, math.trunc, round
# A library's method of one of these names changes its object, and a function its first argument.
_WRITERS = frozenset(
    """append appendleft at byteswap cache_clear clear copyto delattr delitem difference_update
    discard extend extendleft fill fill_diagonal frombytes fromlist heapify heappop heappush
    heappushpop heapreplace iadd iand iconcat ifloordiv imatmul imod imul insert insort insort_left
    insort_right intersection_update ior ipow isub itemset itruediv ixor move_to_end partition place
    pop popitem popleft put put_along_axis putmask remove reset resize reverse rotate set setattr
    setdefault setfield setflags setitem sort subtract symmetric_difference_update update
    add""".split()  # noqa: SIM905
)
# As functions of NumPy or `operator`, these give a new result instead.
_WRITERS_ONLY_AS_METHODS = (
    "add",
    "append",
    "insert",
    "partition",
    "resize",
    "set",
    "sort",
    "subtract",
)
_NO_WRITERS = np.ufunc, Op, type
_CATCHES_TYPE_ERROR = Refusal(
    "a function that catches a TypeError", "test with isinstance instead", is_certain=False
)


def entering(lines: frozenset[Location]) -> None:
    """These lines are about to run."""
    current: Any = listeners.get(get_ident())
    if current is not None and current.is_recording and lines not in current.entered:
        current.stop_if(current.monitor.entering(lines))
        current.entered.add(lines)


def grad_holder(owner: Any) -> Any:
    """The object whose `.grad` a trace reads and writes in the place of this one's."""
    current: Any = listeners.get(get_ident())
    if current is None or not current.is_recording:
        return owner
    owner = current.original(owner) if id(owner) in current.merges else owner
    return current.grad_holder(owner) if isinstance(owner, Value) else owner


def caught() -> None:
    """An `except` clause is about to run. A TypeError may only mean that it met a stand-in."""
    current: Any = listener()
    if current.is_recording:
        if current.refusal is not None:
            raise StopTracing
        if isinstance(sys.exc_info()[1], TypeError):
            current.stop(_CATCHES_TYPE_ERROR)


def callee(function: Any) -> Any:
    """`function(...)` becomes `callee(function)(...)`."""
    current: Any = listeners.get(get_ident())  # the usual case takes no further call
    if current is None or not current.is_recording:
        return function
    if current.assumed is None and (known := current.callees.get(id(function))):
        return known[1]
    if type(function) is MethodType and id(function.__func__) in _OP_METHODS:
        return function
    kind, owner = type(function), getattr(function, "__self__", None)
    if type(owner) is list and function.__name__ == "append" and current.assumed is None:
        current.writing(owner)  # This is the commonest call of all.
        return function
    is_op_method = kind is MethodType and isinstance(owner, Value)
    is_op_method = is_op_method and function.__module__.startswith("autograd.")
    if current.assumed is not None:
        if kind is type and function.__init__ is Value.__init__:
            # A label would be lost in the merge, so this takes none, and the arm then fails.
            make = current.callee(function)
            return lambda data, parents=(), local_grads=(): make(data, parents, local_grads)
        is_op = isinstance(function, np.ufunc) or kind is Op
        if not (is_op or is_op_method or id(function) in _ARITHMETIC or function is abs):
            raise UndecidedError
    if is_op_method:
        return function
    # A method is a new object each time, so it is not worth remembering.
    is_method = kind is MethodType or (kind is BuiltinMethodType and "." in function.__qualname__)
    return traced_form(function) if is_method else current.callee(function)


def traced_form(function: Any) -> Any:
    """What a trace calls in a function's place. If that would have an effect, the trace stops."""
    recorder: Any = listener()
    kind, name = type(function), str(getattr(function, "__name__", ""))
    if id(function) in _TRACED_FORMS:
        return _TRACED_FORMS[id(function)]
    if kind is Op and id(function) in _QUICK_METHODS:
        method = _QUICK_METHODS[id(function)]
        return lambda x: method(x) if type(x) is Value else function(x)
    if replayed := recorder.replayed_form(function):
        return replayed
    if kind is functools.partial:
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    is_method = kind is MethodType and type(function.__func__) is FunctionType
    if is_method and is_users(function.__func__.__code__.co_filename):
        return MethodType(recorder.callee(function.__func__), function.__self__)
    recorder.stop_if(recorder.monitor.calling(function))
    is_users_function = kind is FunctionType and is_users(function.__code__.co_filename)
    if name.strip("_") in _WRITERS and not (is_users_function or isinstance(function, _NO_WRITERS)):
        return _writing(function, name)
    if is_library_call(function):
        return functools.partial(call_library, function)
    if is_users_function:
        return _heard(function)
    if kind is operator.methodcaller:
        return lambda target: function(_HeardMethods(target))
    if kind is BuiltinMethodType and function.__qualname__ in ("list.index", "tuple.index"):
        return functools.partial(index_in, function.__self__)
    if is_method:
        return MethodType(rewritten(function.__func__, HOOKS), function.__self__)
    if kind is FunctionType:
        return rewritten(function, HOOKS)
    call = _class_attribute(kind, "__call__")
    if type(call) is FunctionType:
        return MethodType(recorder.callee(call), function)
    return _constructor(function) if isinstance(function, type) else function


def _heard(function: FunctionType) -> FunctionType:
    """The rewritten copy of a function of the user's, if it has one."""
    copy, recorder = rewritten(function, HOOKS), listener()
    if not is_rewritten(copy.__code__):
        recorder.stop_if(recorder.monitor.calling_unheard(function))  # type: ignore[attr-defined]
    return copy


class _HeardMethods:
    """Stands for an object whose method a library is about to call."""

    def __init__(self, target: Any) -> None:
        self.__target = target

    def __getattr__(self, name: str) -> Any:
        return callee(getattr(self.__target, name))


def _class_attribute(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def _constructor(cls: Any) -> Any:
    """Python would call the class's `__new__` and `__init__` unheard."""
    functions = [getattr(method, "__func__", method) for method in (cls.__new__, cls.__init__)]
    own = [x for x in functions if type(x) is FunctionType and is_users(x.__code__.co_filename)]
    if not own and not hasattr(cls.__init__, "__wrapped__"):
        return cls

    def construct(*args: Any, **options: Any) -> Any:
        is_plain = cls.__new__ is object.__new__
        instance = cls.__new__(cls) if is_plain else callee(cls.__new__)(cls, *args, **options)
        if isinstance(instance, cls) and type(instance).__init__ is not object.__init__:
            callee(instance.__init__)(*args, **options)
        return instance

    return construct


def _writing(function: Any, name: str) -> Any:
    """A library's function or method that may change something."""
    owner: Any = getattr(function, "__self__", None)
    call = functools.partial(call_library, function) if is_library_call(function) else function
    if name == "sort" and is_own_list(listener(), owner):
        return lambda **options: owner.__setitem__(slice(None), in_order(owner, **options))
    if name == "sort" and isinstance(owner, list):
        call = _calling_back(function)
    if owner is not None and not isinstance(owner, (type(sys), np.ufunc)):
        written(owner)
        return call
    if name in _WRITERS_ONLY_AS_METHODS and "." not in getattr(function, "__qualname__", ""):
        return call
    return lambda target, *args, **options: call(written(target), *args, **options)


def _math(name: str) -> Callable[..., Any]:
    python = getattr(math, name)

    def traced(*args: Any) -> Any:
        live = next(filter(is_live, args), None)
        if live is None or not {*EXACT, Tracked}.issuperset(map(type, args)):
            return python(*args)
        if name == "log" and len(args) == 2:
            return traced(args[0]) / traced(args[1])
        if len(args) != (2 if name in ("pow", "atan2", "hypot", "fmod", "copysign") else 1):
            return python(*args)
        if name in ("atan2", "copysign"):  # a whole zero has no sign, though its slot may
            args = tuple(x + 0.0 if isinstance(x, (int, np.integer)) else x for x in args)
        return live.recorder.track_fallible(instruction(name), args, python)

    return traced


def _conversion(python: Callable[..., Any], convert: Callable[[Any], Any]) -> Any:
    def traced(*args: Any, **options: Any) -> Any:
        x = args[0] if len(args) == 1 and not options else None
        x = x.data if isinstance(x, Value) and python in _ROUNDINGS else x
        return convert(x) if is_live(x) else python(*args, **options)

    return traced


def _isinstance(item: Any, kinds: Any) -> bool:
    return isinstance(as_typed(item), kinds)


def _type(*args: Any) -> Any:
    return type(untracked(as_typed(args[0]))) if len(args) == 1 else type(*args)


def as_typed(item: Any) -> Any:
    """Something of the type that the plain function would have here."""
    current: Any = listener()
    if not current.is_recording:
        return item
    merge = current.merges.get(id(item))
    if merge and not merge[2]:
        return as_typed(current.original(item))
    current.mixed.require(item)
    return item.view(np.ndarray) if type(item) in (ObjectArray, TracedArray) else item


def same(a: Any, b: Any) -> bool:
    """`a is b`."""
    current: Any = listener()
    a, b = current.original(a), current.original(b)
    if a is b or Tracked not in (type(a), type(b)) or not (_is_number(a) and _is_number(b)):
        return a is b
    if not (isinstance(a, (bool, np.bool_)) or isinstance(b, (bool, np.bool_))):
        current.stop(Refusal("`is` between two numbers", "write ==", is_certain=False))
    return pinned(a) is pinned(b)


def _is_number(x: Any) -> bool:
    return isinstance(x, (float, int, np.generic))


def _taking_a_function(python: Callable[..., Any]) -> Callable[..., Any]:
    return lambda function, *args, **options: python(callee(function), *args, **options)


def _calling_back(python: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that may be given one to call, such as a key."""

    def heard(arg: Any) -> Any:
        return callee(arg) if callable(arg) and not isinstance(arg, Iterable) else arg

    return lambda *args, **options: python(
        *map(heard, args), **{name: heard(option) for name, option in options.items()}
    )


def _seeded(python: Callable[..., Any]) -> Callable[..., Any]:
    """A generator that the function makes from a seed gives the same numbers on every call."""

    def traced(*args: Any, **options: Any) -> Any:
        recorder: Any = listener()
        seeds = list(items_in((args, options)))
        if not seeds or not all(_is_number(x) or type(x) in (str, bytes) for x in seeds):
            recorder.stop(RANDOM)
        args, options = map_items(pinned, (args, options))
        recorder.monitor.own_generators.append(generator := python(*args, **options))
        return generator

    return traced


def _suppress(*errors: type[BaseException]) -> Any:
    if any(issubclass(TypeError, error) for error in errors):
        listener().stop(_CATCHES_TYPE_ERROR)  # type: ignore[attr-defined]
    return contextlib.suppress(*errors)


def count(python: Any, tests: Iterable[Any]) -> Any:
    """`python(1 for test in tests if test)`, where `python` is as below."""
    if python is sum:
        return sum((x != 0).as_type(int) if is_live(x) else bool(x) for x in tests)
    return callee(python)(1 for test in tests if test)


# The engine spells these ops out, so its methods take half the time of their records.
_QUICK_METHODS = {id(op): vars(Value)[name] for name, op in BUILT_IN.items() if name in vars(Value)}
_OP_METHODS = {id(method) for method in _QUICK_METHODS.values()}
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
_CALLING_BACK = (
    *(iter, collections.defaultdict, functools.cmp_to_key, functools.cache, functools.lru_cache),
    *(itertools.accumulate, itertools.dropwhile, itertools.filterfalse, itertools.groupby),
    *(itertools.takewhile, heapq.merge, heapq.nlargest, heapq.nsmallest, bisect.bisect_left),
    *(bisect.bisect_right, re.sub, re.subn, contextlib.contextmanager),
)
_TAKING_A_FUNCTION = (
    map,
    filter,
    functools.reduce,
    itertools.starmap,
    getattr(operator, "call", map),
)
_GENERATORS = random.Random, np.random.default_rng, np.random.RandomState
CALLS_BACK = frozenset(map(id, (*_CALLING_BACK, *_TAKING_A_FUNCTION)))
_TRACED_FORMS: dict[int, Callable[..., Any]] = {
    **_ARITHMETIC,
    **{id(f): _taking_a_function(f) for f in _TAKING_A_FUNCTION},
    **{id(f): _calling_back(f) for f in _CALLING_BACK},
    **{id(f): _seeded(f) for f in _GENERATORS},
    id(sum): summed,
    id(sorted): in_order,
    id(isinstance): _isinstance,
    id(type): _type,
    id(contextlib.suppress): _suppress,
}

HOOKS = sys.modules[__name__]
