"""Derivatives of functions: `grad`, `value_and_grad`, `jacobian`, `hessian` and `jvp`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

import numpy as np

from autograd.core import ops
from autograd.core.arrays.hints import raise_with_remedy
from autograd.core.arrays.scalar_array import ScalarArray, scalar_array
from autograd.core.edges import NOTHING, grads_kept
from autograd.core.graph import LocalGrads, Subgraph
from autograd.core.hooks import keeping_graph, listener
from autograd.core.ieee import Number
from autograd.core.levels import Level, level
from autograd.core.operation import Op, as_parent, data_of
from autograd.engine import Value, sweep
from autograd.maths.arguments import flatten
from autograd.maths.nests import SCALAR, Layout, holds_values, take_apart

ArgNums = int | Sequence[int]
_NO_CHANGE = nullcontext()

# Each call differentiates by fresh nodes of its own, so nested calls cannot confuse their levels.
_argument = Op("argument", lambda x: x, lambda x, out: (1.0,), rule="identity", formulas=("1",))


def local_grads_as_values() -> LocalGrads:
    """Local derivatives with graphs of their own, so that they can be differentiated again."""
    rules: dict[int, Sequence[Number]] = {}
    is_recording = listener().is_recording

    def local_grads(node: Any) -> Sequence[Number]:
        if id(node) not in rules:
            rules[id(node)] = rebuilt = node.operation.partials(*node.parents, node)
            # The rule ran again on today's data, so it must agree with what the forward pass saw.
            is_checked = node.operation is not ops.add and not is_recording
            if is_checked and any(map(_differ, node.parents, rebuilt, node.recorded_grads)):
                raise RuntimeError(
                    f".data was written after {node.op} used it, so its higher derivatives "
                    "would be wrong: assign to .data outside the differentiated function"
                )
        return rules[id(node)]

    return local_grads


def _differ(parent: Number, now: Number, then: Number) -> bool:
    if now is None and type(parent) is float:  # A rule may leave out the derivative by a constant.
        return False
    if now is None or then is None:  # The edge is cut.
        return now is not then
    number = data_of(now)
    return abs(number - then) > 1e-9 * (abs(number) + abs(then))


def _own_graph(output: Number, inputs: list[Value], level: Level) -> tuple[list[Value], ...] | None:
    """As `topological_sort`, but it gives None at the first node that this call did not make.

    The engine's sort would clear that node's gradient, and might disturb another thread's sort.
    """
    nodes: list[Value] = []
    leaves: list[Value] = []
    stack: list[Any] = []
    node: Any = None
    visited, remaining = object(), iter((output,))
    for x in inputs:
        x._mark = visited
    while True:
        for parent in remaining:
            if type(parent) is float or parent._mark is visited:
                continue
            if parent._mark is not None or (not parent.parents and level.is_outside(parent)):
                return None
            parent._mark = visited
            if parent.parents:
                stack.append((node, remaining))
                node, remaining = parent, iter(parent.parents)
                break
            leaves.append(parent)
        else:
            if not stack:
                return nodes, leaves
            nodes.append(node)
            node, remaining = stack.pop()


def _own_gradients(
    outputs: list[Any], inputs: list[Value], level: Level
) -> list[list[float]] | None:
    """Gradients by the engine's own sweep, which takes half the time of a Subgraph's.

    It writes to `.grad`, so it serves only if the call made every node. Otherwise this gives None.
    """
    rows = []
    for output in outputs:
        if (graph := _own_graph(output, inputs, level)) is None:
            return None
        nodes, leaves = graph
        for node in nodes:
            node._mark, node.grad = None, NOTHING  # The next output may share it.
        for leaf in leaves:
            leaf._mark = None
        for x in inputs:
            x.grad = 0.0
        if type(output) is not float:
            with grads_kept(leaves) if leaves else _NO_CHANGE:
                sweep(nodes, output, 1.0)
        rows.append([x.grad for x in inputs])
    return rows


class _Run:
    """One call of a function, with fresh variables in the place of some arguments.

    Attributes:
        inputs, outputs: The variables, and the scalars of the result.
        by, of: The layouts of the arguments that are differentiated by, and of the result.
        gives_values: Whether derivatives are handed back as Values.
    """

    def __init__(
        self, transform: Transform, args: Sequence[Any], options: dict[str, Any], one_number: bool
    ) -> None:
        current, given = listener(), list(args)
        function, keeps_graph = current.callee(transform.function), current.keeps_graph
        is_last = one_number and current.last_call is transform
        current.keeps_edges |= not is_last
        self.inputs: list[Value] = []
        numbers: list[Number] = []
        layouts, others, has_values = [], dict(enumerate(args)), False
        with _NO_CHANGE if keeps_graph else keeping_graph(True):
            for position in transform.positions(len(args)):
                layout, scalars = take_apart(others.pop(position), f"argument {position}")
                if any(issubclass(kind, Value) for kind in set(map(type, scalars))):
                    fresh = [_argument(x) if isinstance(x, Value) else Value(x) for x in scalars]
                    has_values = True
                else:
                    fresh = list(map(Value, scalars))
                given[position] = layout.rebuild(fresh)
                self.inputs += fresh
                numbers += scalars
                layouts.append(layout)
            with Level(self.inputs, numbers) as level:
                try:
                    result = function(*given, **options)
                except (TypeError, ValueError, AttributeError) as error:
                    if not current.is_recording:  # In a trace, its numbers may be the cause.
                        raise_with_remedy(error)
                    raise
        self.by = Layout(tuple, None, tuple(layouts)) if transform.by_several else layouts[0]
        result, self._aux = transform.split(result)
        self.of, scalars = take_apart(result, "the function's result", stack=transform.stacks)
        self.outputs = list(map(as_parent, scalars))
        if one_number:
            if len(scalars) != 1:
                raise TypeError(
                    f"{transform!r} needs a function that returns one number, got "
                    f"{len(scalars)}: use jacobian, or has_aux=True"
                )
            self.of = SCALAR
        if level.hashed_a_number:
            self._require_same_on_numbers(lambda: transform.split(function(*args, **options))[0])
        self._was_given_values = (
            has_values
            or level.outer is not None
            or any(map(holds_values, (*others.values(), *options.values())))
        )
        self._outside: list[Value] = []
        self._own_gradients = None
        if transform.is_first_order and not self._was_given_values:
            if not current.is_recording:  # A recorder has its own use for the marks.
                self._own_gradients = _own_gradients(self.outputs, self.inputs, level)
            elif len(self.outputs) == 1:
                row = current.quick_gradient(self.outputs[0], self.inputs, is_last)
                self._own_gradients = [row] if row else None
        if self._own_gradients is None:
            self.graph = Subgraph(self.outputs, self.inputs)
            if level.outer is None and has_values:
                self._require_no_other_name(numbers)
            self._outside = list(filter(level.is_outside, self.graph.other_leaves))
        self.gives_values = self._was_given_values or (keeps_graph and bool(self._outside))

    def _require_no_other_name(self, given: list[Number]) -> None:
        if self.graph.other_leaves and not set(map(id, given)).isdisjoint(
            map(id, self.graph.order)
        ):
            raise ValueError(
                "the function reaches a Value of its argument by another name, so that use would "
                "be left out of the gradient: compute from the argument alone, call backward() on "
                "the result, or pass value.data to hold the other use fixed"
            )

    def _require_same_on_numbers(self, call: Callable[[], Any]) -> None:
        """A Value is a key by identity and a number by equality, so a look-up may have missed."""
        what, remedy = "an argument as a key of a dict or set", "use autograd.take(mapping, key)"
        listener().refuse(what, remedy)
        expected = None
        with suppress(AttributeError, TypeError, ArithmeticError):  # It may need Values.
            expected = take_apart(call(), "the function's result", stack=(list, tuple))[1]
        if expected is not None:
            ours, plain = ([data_of(x) for x in each] for each in (self.outputs, expected))
            if len(ours) != len(plain) or not np.allclose(ours, plain, 1e-9, 0, equal_nan=True):
                raise TypeError(f"cannot differentiate a function that uses {what}: {remedy}")

    def first_derivatives(self) -> list[Number]:
        """The derivative of each of the function's results by each input."""
        if self._own_gradients is not None:
            return self._told_to_listener(self.outputs, self._own_gradients)
        return self.gradients(self.graph, self.outputs)

    def gradients(self, graph: Subgraph[Value], outputs: Sequence[Number]) -> list[Number]:
        """The derivative of each output by each input, row after row."""
        if self.gives_values:
            try:
                with keeping_graph(True):
                    return [x for row in graph.gradients(local_grads_as_values()) for x in row]
            except TypeError as error:
                if self._was_given_values:
                    raise
                return [
                    self._without_derivative(x, error) for row in graph.gradients() for x in row
                ]
        return self._told_to_listener(outputs, graph.gradients())

    def _told_to_listener(self, outputs: Sequence[Number], rows: list[list[float]]) -> list[Number]:
        hear = listener().hear_gradient
        return [x for output, row in zip(outputs, rows) for x in hear(output, self.inputs, row)]

    def _without_derivative(self, number: float, error: TypeError) -> Value:
        """A right number whose own derivative is unknown, which matters only if it is asked for."""

        def refuse() -> NoReturn:
            raise error

        value = Value(number, self._outside, "derivative")
        value._backward = refuse
        return value

    def as_result(self, layouts: Sequence[Layout], scalars: Sequence[Number]) -> Any:
        """These scalars as the caller gets them. They are a table with an axis for each layout."""
        if self.gives_values:
            scalars = [x if isinstance(x, Value) else Value(x) for x in scalars]
        elif not {float}.issuperset(map(type, scalars)):
            scalars = list(map(data_of, scalars))
        dims: tuple[int, ...] = ()
        for layout in layouts:
            if layout.dims is None:
                return _nested(scalar_array(scalars, tuple(x.size for x in layouts)), layouts)
            dims += layout.dims
        return scalar_array(scalars, dims) if dims else scalars[0]

    def aux(self) -> Any:
        """The function's second result, with Values only if the derivatives are Values."""
        if self.gives_values:
            return self._aux
        layout, scalars = take_apart(self._aux, "aux", is_other=_is_plain)
        return layout.rebuild([x.data if isinstance(x, Value) else x for x in scalars])


def _is_plain(item: Any) -> bool:
    return not (isinstance(item, ScalarArray) or holds_values(item))


def _nested(
    table: Any, layouts: Sequence[Layout], place: tuple[slice, ...] = (), dims: tuple[int, ...] = ()
) -> Any:
    if not layouts:
        return table[place].reshape(dims) if dims else table[place].item()
    spans = _spans(layouts[0])
    return layouts[0].build(
        lambda block: _nested(table, layouts[1:], (*place, next(spans)), dims + block.dims)
    )


def _spans(layout: Layout) -> Iterator[slice]:
    start = 0
    for dims in layout.blocks():
        yield slice(start, start := start + math.prod(dims))


class Transform:
    """The function that `grad`, `value_and_grad`, `jacobian` or `hessian` returns."""

    name, is_first_order = "jvp", False
    stacks: tuple[type, ...] = (list,)  # the containers in a result that become one array
    _reads = ("function",)

    def __init__(self, function: Callable[..., Any], argnums: ArgNums, has_aux: bool) -> None:
        if not callable(function):
            raise TypeError(f"{self.name} takes a function, got {type(function).__name__}")
        self.function, self.argnums, self.has_aux = function, argnums, has_aux
        self.by_several = not isinstance(argnums, (int, np.integer))  # Then results are tuples.
        self._is_of_jitted = hasattr(type(function), "_transformed_by")

    def __repr__(self) -> str:
        return f"{self.name}({getattr(self.function, '__name__', self.function)})"

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if self._is_of_jitted and not (level() or listener().is_recording):
            return self.function._transformed_by(self)(*args, **options)  # type: ignore[attr-defined]
        return self._derivatives(args, options)

    def _derivatives(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def positions(self, count: int) -> list[int]:
        """The arguments to differentiate by, in a call that has this many."""
        positions: Any = self.argnums if self.by_several else [self.argnums]
        for position in positions:
            if not -count <= position < count:
                raise TypeError(
                    f"{self!r} differentiates by argument {position}, "
                    f"but was given {count} positional argument(s)"
                )
        positions = [position % count for position in positions]
        if len(set(positions)) < len(positions):
            raise ValueError(f"argnums names an argument twice: {self.argnums}")
        return positions

    def split(self, result: Any) -> tuple[Any, Any]:
        """What is differentiated, and what is only passed on."""
        if not self.has_aux:
            return result, None
        if not (isinstance(result, (tuple, list)) and len(result) == 2):
            raise TypeError("with has_aux=True, the function must return a pair (result, aux)")
        return result[0], result[1]


class _Jacobian(Transform):
    name, is_first_order, stacks = "jacobian", True, (list, tuple)

    def _derivatives(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        run = _Run(self, args, options, one_number=isinstance(self, _Grad))
        found = run.as_result([run.of, run.by], run.first_derivatives())
        return self._with_extras(run, found)

    def _with_extras(self, run: _Run, found: Any) -> Any:
        return (found, run.aux()) if self.has_aux else found


class _Grad(_Jacobian):
    name = "grad"


class _ValueAndGrad(_Grad):
    name = "value_and_grad"

    def _with_extras(self, run: _Run, found: Any) -> Any:
        value = run.as_result([run.of], run.outputs)
        return ((value, run.aux()) if self.has_aux else value), found


class _Hessian(_Jacobian):
    name, is_first_order = "hessian", False

    def _derivatives(self, args: Sequence[Any], options: dict[str, Any]) -> Any:
        run = _Run(self, args, options, one_number=False)
        with keeping_graph(True):
            rows = run.graph.gradients(local_grads_as_values())
        first = [as_parent(x) for row in rows for x in row]
        second = run.gradients(Subgraph(first, run.inputs), first)
        return self._with_extras(run, run.as_result([run.of, run.by, run.by], second))


def grad(function: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False) -> Transform:
    """The gradient of a function that returns one number.

    Args:
        function: It gets its argument with a Value in the place of each number. The argument may
            be an array, or any nest of lists, tuples, dicts and dataclasses.
        argnums: The argument to differentiate by, or a tuple of them for a tuple of gradients.
        has_aux: The function returns `(result, aux)`, and the new one `(gradient, aux)`.

    The gradient has the argument's form, with floats and arrays in it. They are Values instead,
    which can be differentiated again, if the result depends on a Value from outside the function.
    """
    return _Grad(function, argnums, has_aux)


def value_and_grad(
    function: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False
) -> Transform:
    """Like `grad`, but it gives `(value, gradient)`; with `has_aux`, `((value, aux), gradient)`."""
    return _ValueAndGrad(function, argnums, has_aux)


def jacobian(
    function: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False
) -> Transform:
    """Like `grad`, for any number of results. The shape is the result's, then the argument's."""
    return _Jacobian(function, argnums, has_aux)


def hessian(function: Callable[..., Any], argnums: ArgNums = 0, has_aux: bool = False) -> Transform:
    """Second derivatives: `(n, n)` for `n` variables, or a nest of nests for a nest."""
    return _Hessian(function, argnums, has_aux)


def _rates(layout: Layout, direction: Any, what: str) -> Iterator[Number]:
    """The scalars of a direction, in the order of those of the point."""
    if layout.kind is object:
        return
    parts = layout.paired(direction, what)
    if parts is not None:
        yield from (rate for part in parts for rate in _rates(*part))
        return
    shape, rates = flatten(direction, what)
    if shape.dims != layout.outline():
        raise ValueError(f"jvp needs {what} in shape {layout.outline()}, got {shape.dims}")
    yield from rates


def jvp(
    function: Callable[[Any], Any], x: Any, direction: Any, has_aux: bool = False
) -> tuple[Any, ...]:
    """Forward mode: `function(x)`, and how fast it changes as `x` moves along `direction`.

    `direction` has the form of `x`. One pass gives the slope of every result. With `has_aux`, the
    function returns `(result, aux)`, and this `(result, slope, aux)`.
    """
    run = _Run(Transform(function, 0, has_aux), [x], {}, one_number=False)
    rates = list(_rates(run.by, direction, "the direction"))
    run.gives_values |= holds_values(direction)
    with keeping_graph(True):
        rates = list(map(as_parent, rates))
        if run.gives_values or listener().is_recording:
            slopes = run.graph.slopes(rates, local_grads_as_values())
        else:
            slopes = run.graph.slopes(rates)
    found = run.as_result([run.of], run.outputs), run.as_result([run.of], slopes)
    return (*found, run.aux()) if has_aux else found
