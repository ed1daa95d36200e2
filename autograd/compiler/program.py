"""`compile` and the Program that it returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import get_ident
from typing import Any

import numpy as np

from autograd.arguments import FLOAT64, Shape, flatten, float_array
from autograd.compiler.interception import traces
from autograd.compiler.passes.products import find_products
from autograd.compiler.runners import ManyRows, SingleCall, TracedFunction
from autograd.compiler.surroundings import Surroundings
from autograd.transforms import holds_values, is_differentiating


class Program:
    """A function as native code. Make one with `compile`.

    It is the graph as it stood when it was traced. Its arguments and the Values that it captured
    are read on each call, and plain numbers are constants. Any number of threads may call it.
    """

    def __init__(
        self, function: Callable[..., Any], shapes: Sequence[Shape], surroundings: Surroundings
    ) -> None:
        self._function = function
        self._traced = TracedFunction(function, shapes, surroundings)
        self._dims = self._traced.argument_dims

    def __call__(self, *args: Any) -> Any:
        """Run it once. Numbers come back as floats, and lists and arrays as new float64 arrays."""
        if len(args) != len(self._dims):
            raise TypeError(f"the program takes {len(self._dims)} argument(s), got {len(args)}")
        if (traces and get_ident() in traces) or is_differentiating():
            return self._function(*args)
        for arg, dims in zip(args, self._dims):
            if type(arg) is np.ndarray:
                if arg.dtype is FLOAT64 and arg.shape == dims:
                    continue
            elif type(arg) is float and not dims:
                continue
            if holds_values(args):  # native code would drop their gradients
                return self._function(*args)
            return self._single.run(list(map(self._converted, range(len(args)), args)))
        return self._single.run(args)

    def map(self, *batches: Any) -> Any:
        """Run it once for each row, in SIMD lanes and on several cores.

        It takes one array per argument, with the rows along a new first axis, and each result
        gains the same axis.
        """
        if len(batches) != len(self._dims):
            raise TypeError(f"map takes {len(self._dims)} batched argument(s), got {len(batches)}")
        if not batches:
            raise TypeError("map needs a program that has at least one argument")
        if get_ident() in traces or is_differentiating() or any(map(holds_values, batches)):
            return self._map_eagerly(batches)
        tables = [float_array(batch, f"argument {i}") for i, batch in enumerate(batches)]
        for i, (table, dims) in enumerate(zip(tables, self._dims)):
            if not table.ndim or table.shape[1:] != dims:
                shape = str(("rows", *dims)).replace("'", "")
                raise ValueError(f"map needs argument {i} in shape {shape}, got {table.shape}")
            if len(table) != len(tables[0]):
                raise ValueError(
                    f"argument 0 has {len(tables[0])} rows, argument {i} has {len(table)}"
                )
        return self._rows.run(tables)

    def __repr__(self) -> str:
        name = getattr(self._function, "__name__", None) or repr(self._function)
        return f"<Program {name:.80} for shapes {self._dims}>"

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle native code: compile the function in the other process")

    def listing(self) -> str:
        """The instructions that `map` runs, as text."""
        return str(find_products(self._traced.graph(by_row=True)))

    # Each form is compiled when it is first called.

    @cached_property
    def _single(self) -> SingleCall:
        return SingleCall(self._traced)

    @cached_property
    def _rows(self) -> ManyRows:
        return ManyRows(self._traced)

    def _converted(self, position: int, arg: Any) -> Any:
        what, dims = f"argument {position}", self._dims[position]
        array = float_array(arg, what)
        if array.shape != dims:
            raise ValueError(
                f"the program was compiled for {what} in shape {dims}, got {array.shape}"
                + (": use program.map for many rows" if array.shape[1:] == dims else "")
            )
        return array

    def _map_eagerly(self, batches: Sequence[Any]) -> Any:
        """Inside a transform or a trace, the rows must go through the Python function."""
        results = [self._function(*row) for row in zip(*batches, strict=True)]
        return _stacked(results)


def _stacked(results: Sequence[Any]) -> Any:
    if results and isinstance(results[0], tuple):
        return tuple(map(_stacked, zip(*results)))
    if results and isinstance(results[0], dict):
        return {key: _stacked([result[key] for result in results]) for key in results[0]}
    return np.array(results)


def compile(function: Callable[..., Any], *examples: Any) -> Program:
    """Trace `function` now, for arguments shaped like `examples`, and return it as native code.

    Raises:
        TraceError: If it does something that could not be repeated for other arguments, such as
            `if x > 0`, or if its graph is past the size limit of 5 million ops.
    """
    if not callable(function):
        raise TypeError(f"compile takes a function, got {type(function).__name__}")
    shapes = [flatten(example, f"argument {i}")[0] for i, example in enumerate(examples)]
    return Program(function, shapes, Surroundings([function]))
