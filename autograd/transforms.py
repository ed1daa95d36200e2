"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian` and `hessian`, to any order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any

import numpy as np

from autograd import ops
from autograd.arguments import Shape, flatten
from autograd.engine import Value
from autograd.graph import backward_pass, topological_order
from autograd.ieee import Number, Symbolic
from autograd.operation import Op, data_of
from autograd.recording import recording

ArgNums = int | Sequence[int]

_being_differentiated: ContextVar[bool] = ContextVar("being_differentiated", default=False)
is_differentiating = _being_differentiated.get

# Each call differentiates by fresh nodes of its own, so nested calls cannot confuse their levels.
_argument = Op("argument", lambda x: x, lambda x, out: (1.0,), rule="identity", formulas=("1",))


@contextmanager
def differentiating() -> Iterator[None]:
    """A block whose results will be differentiated: it records, and transforms return Values."""
    token = _being_differentiated.set(True)
    try:
        with recording(True):
            yield
    finally:
        _being_differentiated.reset(token)


def gradients(
    outputs: Sequence[Number], inputs: Sequence[Value], differentiable: bool = False
) -> list[list[Number]]:
    """The derivative of each output by each input, with no `.grad` touched.

    With `differentiable`, they are Values with graphs of their own wherever they are not constant.
    """
    wanted = {id(x) for x in inputs}
    input_ids = frozenset(wanted)
    rules: dict[int, Sequence[Number]] = {}

    def rebuilt_local_grads(node: Value) -> Sequence[Number]:
        if id(node) not in rules:
            rules[id(node)] = _local_grads_as_values(node)
        return rules[id(node)]

    local_grads = rebuilt_local_grads if differentiable else Value.recorded_grads.fget  # type: ignore[attr-defined]
    rows = []
    for output in outputs:
        totals = {id(output): 1.0}
        order = topological_order([output] if isinstance(output, Value) else [], skip=input_ids)
        # If it has no other leaves, everything depends on the inputs.
        has_others = not all(map(attrgetter("operation"), order))
        if has_others:
            for node in order:
                if not wanted.isdisjoint(map(id, node.parents)):
                    wanted.add(id(node))
            order = [node for node in order if id(node) in wanted]
        needed = wanted if has_others else None
        next(backward_pass(order, totals, local_grads, needed, report=False), None)
        rows.append([totals.get(id(x), 0.0) for x in inputs])
    return rows


def _local_grads_as_values(node: Value) -> Sequence[Number]:
    assert node.operation is not None
    rebuilt = node.operation.partials(*node.parents, node)
    if node.operation is not ops.add and type(node.data) is float:
        # The rule ran again on today's data, so it must agree with what the forward pass saw.
        for now, then in zip(rebuilt, node.recorded_grads):
            if _differ(now, then):
                raise RuntimeError(
                    f".data was written after {node.op} used it, so its higher derivatives "
                    "would be wrong: assign to .data outside the differentiated function"
                )
    return rebuilt


def _differ(now: Number, then: Number) -> bool:
    if now is None or then is None:  # a cut edge
        return now is not then
    a, b = data_of(now), then
    return type(a) is float and type(b) is float and abs(a - b) > 1e-9 * (abs(a) + abs(b))


class Transform:
    """The function that `grad`, `value_and_grad`, `jacobian` or `hessian` returns."""

    def __init__(self, kind: str, function: Callable[..., Any], argnums: ArgNums) -> None:
        if not callable(function):
            raise TypeError(f"{kind} takes a function, got {type(function).__name__}")
        self.kind, self.function, self.argnums = kind, function, argnums

    def __repr__(self) -> str:
        return f"{self.kind}({getattr(self.function, '__name__', self.function)})"

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.evaluate(args, options, outermost=False)

    def evaluate(self, args: Sequence[Any], options: dict[str, Any], outermost: bool) -> Any:
        """Call it. `outermost` promises that the result will not be differentiated again."""
        several = not isinstance(self.argnums, (int, np.integer))
        positions: Any = self.argnums if several else [self.argnums]
        given = list(args)
        differentiable = not outermost and (
            _being_differentiated.get() or holds_values([args, options])
        )
        variables: dict[int, tuple[Shape, list[Value]]] = {}
        with differentiating():
            for position in positions:
                if not -len(args) <= position < len(args):
                    raise TypeError(
                        f"{self!r} differentiates by argument {position}, "
                        f"but was given {len(args)} positional argument(s)"
                    )
                shape, numbers = flatten(args[position], f"argument {position}")
                fresh = [_argument(x) if isinstance(x, Value) else Value(x) for x in numbers]
                variables[position % len(args)] = shape, fresh
                given[position] = shape.rebuild(fresh)
            result = self.function(*given, **options)

        result_shape, outputs = flatten(result, "the function's result")
        if self.kind != "jacobian" and self.kind != "hessian":
            if len(outputs) != 1:
                raise TypeError(
                    f"{self.kind} needs a function that returns one number, got "
                    f"{len(outputs)}: use jacobian"
                )
            result_shape = Shape(())
        inputs = [x for _, fresh in variables.values() for x in fresh]
        if self.kind == "hessian":
            with recording(True):
                outputs = [g for row in gradients(outputs, inputs, True) for g in row]
        table = np.empty((len(outputs), len(inputs)), dtype=object)
        table[:] = gradients(outputs, inputs, differentiable) or None

        ends = np.cumsum([len(fresh) for _, fresh in variables.values()])
        blocks = {
            position: (shape.dims, slice(end - len(fresh), end))
            for (position, (shape, fresh)), end in zip(variables.items(), ends)
        }

        def by_argument(make: Callable[[tuple[int, ...], slice], Any]) -> Any:
            parts = tuple(make(*blocks[position % len(args)]) for position in positions)
            return parts if several else parts[0]

        def derivatives(rows: Any, dims: tuple[int, ...]) -> Any:
            return by_argument(lambda by, at: _result(rows[..., at], dims + by, differentiable))

        if self.kind == "hessian":
            cube = table.reshape(result_shape.size, len(inputs), len(inputs))
            return by_argument(lambda by, at: derivatives(cube[:, at], result_shape.dims + by))
        found = derivatives(table, result_shape.dims)
        if self.kind == "value_and_grad":
            return _result(np.array(outputs, dtype=object), (), differentiable), found
        return found


def holds_values(arg: Any) -> bool:
    """Whether there is a Value anywhere in these arrays, lists and dicts."""
    if isinstance(arg, np.ndarray):
        return arg.dtype == object and any(map(holds_values, arg.flat))
    if isinstance(arg, (list, tuple)):
        return not {float, int}.issuperset(map(type, arg)) and any(map(holds_values, arg))
    if isinstance(arg, dict):
        return any(map(holds_values, arg.values()))
    return isinstance(arg, Value)


def _result(table: Any, dims: tuple[int, ...], differentiable: bool) -> Any:
    if differentiable:
        items: list[Any] = [x if isinstance(x, Value) else Value(x) for x in table.flat]
    else:
        items = [x if type(x) is float else data_of(x) for x in table.flat]
    if not dims:
        return items[0]
    plain = not differentiable and not any(isinstance(x, Symbolic) for x in items)
    return np.fromiter(items, np.float64 if plain else object, len(items)).reshape(dims)


def grad(function: Callable[..., Any], argnums: ArgNums = 0) -> Transform:
    """The gradient of a function that returns one number.

    Args:
        function: It gets a Value for a number, a list of them for a list, and an object array of
            them for an array.
        argnums: The argument to differentiate by, or a tuple of them for a tuple of gradients.

    The new function returns a float, or an array of the argument's shape. Inside another
    transform, or when given Values, it returns Values that can be differentiated again.
    """
    return Transform("grad", function, argnums)


def value_and_grad(function: Callable[..., Any], argnums: ArgNums = 0) -> Transform:
    """Like `grad`, but the new function returns `(value, gradient)` from one evaluation."""
    return Transform("value_and_grad", function, argnums)


def jacobian(function: Callable[..., Any], argnums: ArgNums = 0) -> Transform:
    """Like `grad`, for any number of results. The shape is the result's, then the argument's."""
    return Transform("jacobian", function, argnums)


def hessian(function: Callable[..., Any], argnums: ArgNums = 0) -> Transform:
    """Second derivatives: `(n, n)` for `n` variables, or nested tuples for a tuple `argnums`."""
    return Transform("hessian", function, argnums)
