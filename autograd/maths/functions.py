"""The operations that take lists or conditions, and `primitive`, which declares a new one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from inspect import Parameter, signature
from typing import Any

import numpy as np

from autograd.core import ops
from autograd.core.arrays.scalar_array import ScalarArray, elementwise
from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph, listener, listeners
from autograd.core.ieee import Number, Symbolic, real
from autograd.core.operation import Op, data_of
from autograd.engine import Value
from autograd.maths.arguments import require_sequence
from autograd.maths.axes import Axes, reduce_along

_CAPTURED = "a primitive's formulas must not capture a Value: make it an argument"


def _listed(items: Iterable[Number], what: str) -> list[Number]:
    require_sequence(items, what)
    return list(items)


def dot(weights: Iterable[Number], inputs: Iterable[Number], bias: Number = None) -> Number:
    """`sum(w * x for w, x in zip(weights, inputs))`, plus `bias` if given, as a single node."""
    ws, xs = _listed(weights, "the weights of dot"), _listed(inputs, "the inputs of dot")
    if len(ws) != len(xs):
        raise ValueError(f"dot needs lists of one length, got {len(ws)} and {len(xs)}")
    return ops.sum_of_products.apply([*ws, *xs] if bias is None else [*ws, *xs, bias])


def logsumexp(xs: Iterable[Number], axis: Axes = None, keepdims: bool = False) -> Number:
    """`log(sum(exp(x) for x in xs))` as a single node, which never overflows.

    For a table, `axis` and `keepdims` mean what they do in `np.sum`.
    """
    if axis is not None or keepdims or getattr(xs, "ndim", 1) > 1:
        return reduce_along(logsumexp, xs, axis, keepdims=keepdims)
    items = _listed(xs, "the numbers of logsumexp")
    if not items:
        raise ValueError("logsumexp needs at least one number")
    return ops.log_sum_exp.apply(items)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, as one node.

    The branch that is not chosen gets no gradient, even if it is nan. Arrays broadcast.
    """
    if any(isinstance(arg, (np.ndarray, list, tuple)) for arg in (condition, if_true, if_false)):
        return elementwise(where, condition, if_true, if_false)
    if type(condition) is int and condition < 0:
        raise TypeError("~ does not negate a Python condition: swap the branches of where")
    return ops.choose(data_of(condition), if_true, if_false)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """`x`, held between two limits. None is no limit. On a limit, the gradient goes to `x`."""
    return ops.clip(x, -np.inf if low is None else low, np.inf if high is None else high)


def interp(x: Any, knots: Iterable[Number], heights: Iterable[Number]) -> Any:
    """The height at `x` of straight lines through the points `(knots[i], heights[i])`.

    The knots must not decrease. Beyond them, the result is the first or last height. Gradients
    reach all three arguments, and `x` may be an array.
    """
    xs, ys = _listed(knots, "the knots of interp"), _listed(heights, "the heights of interp")
    if len(xs) != len(ys) or not xs:
        raise ValueError(f"interp needs one height for each knot, got {len(ys)} for {len(xs)}")
    places = list(map(data_of, xs))
    if reduce(operator.or_, map(operator.gt, places, places[1:]), False):
        raise ValueError("interp needs its knots in increasing order")
    table = [item if isinstance(item, Value) else real(item) for item in xs + ys]
    return elementwise(lambda point: ops.interpolate.apply([point, *table]), x)


def take(xs: Iterable[Any], index: Number) -> Any:
    """`xs[index]`, for an index that may be a float or a Value.

    The index is a whole number from 0 to `len(xs) - 1`, or a key if `xs` is a mapping. If `xs`
    holds rows, the result is a row.
    """
    position = data_of(index)
    if isinstance(xs, Mapping):
        if not all(isinstance(key, (int, float, np.number)) for key in xs):
            raise TypeError("take needs a mapping whose keys are numbers")
        keys, xs = list(xs), list(xs.values())
        position = sum((position == key) * n for n, key in enumerate(keys, 1)) - 1.0
        if position < 0:
            raise KeyError(f"take needs one of the keys {keys!r:.60}, got {data_of(index):g}")
    items = _listed(xs, "the items of take")
    if not is_index(position, len(items)):
        raise IndexError(f"take needs a whole index from 0 to {len(items) - 1}, got {position:g}")
    return _pick(items, position) if isinstance(position, Symbolic) else items[int(position)]


def _pick(items: Sequence[Any], position: Number) -> Any:
    """While recording, the item is a node that has every item as a parent."""
    first = items[0]
    if isinstance(first, (np.ndarray, list, tuple)):
        if all(type(row) is type(first) and len(row) == len(first) for row in items):
            row = [_pick(column, position) for column in zip(*items)]
            if isinstance(first, np.ndarray):
                return np.array(row, dtype=object).view(ScalarArray)
            return getattr(type(first), "_make", type(first))(row)
    elif all(isinstance(item, (Value, float, int, np.number)) for item in items):
        return ops.pick.apply([position, *items])
    return items[int(position)]


def is_index(position: Number, length: int) -> Number:
    """The condition that `position` is one of 0, 1, ..., `length - 1`."""
    whole = (position + 2.0**52) - 2.0**52 == position  # the sum has no bits for a fraction
    return (position >= 0.0) & (position < length) & whole


class _Primitive(Op):
    _reads = ("forward", "partials")

    def apply(self, args: Sequence[Number]) -> Number:
        result = listener().apply_primitive(self, args) if listeners else None
        return super().apply(args) if result is None else result


def primitive(
    name: str,
    forward: Callable[..., Number],
    partials: Callable[..., Any],
    *,
    rule: str = "",
    formulas: Sequence[str] = (),
) -> Op:
    """Declare an op, which then differentiates to any order, compiles, draws and explains itself.

        cube = primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,))

    Args:
        name: What drawings and `Value.op` call it.
        forward: Its result, from its arguments.
        partials: A tuple with one derivative per argument, from the arguments and the result.
        rule: The derivative rule's name in walkthroughs.
        formulas: Each derivative in symbols for walkthroughs, such as `"3 {0}²"`.

    Formulas that use `math` or SciPy give first derivatives only. For the rest, write them with
    operators and this library's functions.
    """

    def checked_forward(*args: Number) -> Number:
        [result] = _ieee_call(forward, args)
        return result

    def checked_partials(*args: Number) -> Sequence[Number]:
        try:
            grads = _ieee_call(partials, args)
        except TypeError as error:
            if not any(isinstance(arg, Value) for arg in args):
                raise
            raise TypeError(
                f"a higher derivative of {name} calls its partials on Values: write them with "
                "autograd's functions, or with primitives of their own"
            ) from error
        if len(grads) != len(args) - 1:
            raise ValueError(
                f"{name} has {len(args) - 1} argument(s), but its partials gave {len(grads)}"
            )
        return grads

    return _Primitive(
        name,
        checked_forward,
        checked_partials,
        rule=rule,
        formulas=formulas,
        arity=_arity(forward),
        by_user=True,
    )


def _arity(function: Callable[..., Any]) -> int | None:
    try:
        parameters = signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return None
    fixed = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    if all(p.kind in fixed and p.default is p.empty for p in parameters):
        return len(parameters)
    return None


def _ieee_call(formula: Callable[..., Any], args: Sequence[Number]) -> list[Number]:
    """Run a user's formula on NumPy's floats, which give inf or nan where Python's would raise."""
    numbers = [np.float64(x) if type(x) is float else x for x in args]
    if any(isinstance(arg, Value) for arg in args):
        return _results(formula, numbers)
    try:
        results = _results(formula, numbers)
    except (ArithmeticError, AttributeError) as error:
        # `1 / ag.sqrt(x)` divides Python's floats after all, and `x.cos()` needs a Value.
        return _call_on_values(formula, args, error)
    if any(isinstance(item, Value) for item in results):
        raise TypeError(_CAPTURED)
    return results


def _call_on_values(
    formula: Callable[..., Any], args: Sequence[Number], error: Exception
) -> list[Number]:
    values = [Value(x) for x in args]
    try:
        with keeping_graph(True):
            results = _results(formula, values)
    except TypeError:  # it uses `math`, so the first error was the real one
        raise error from None
    outputs = [item for item in results if isinstance(item, Value)]
    for node in topological_order(outputs, skip=set(map(id, values))):
        if node.operation is None and not node._is_constant:
            raise TypeError(_CAPTURED)
    return [data_of(item) for item in results]


def _results(formula: Callable[..., Any], args: Sequence[Number]) -> list[Number]:
    with np.errstate(all="ignore"):
        result = listener().callee(formula)(*args)
    several = isinstance(result, (tuple, list)) or (isinstance(result, np.ndarray) and result.ndim)
    return [x if isinstance(x, Value) else real(x) for x in (result if several else [result])]
