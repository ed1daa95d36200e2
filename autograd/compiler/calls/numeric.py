"""How `compile`, `predict` and training call a function: on numbers, or on Values if it must be."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import CHANGES_ARGUMENT, COMPARES_ARGUMENTS, Copies, Snapshot
from autograd.compiler.calls.cache import Entry
from autograd.compiler.calls.call import Call, Result
from autograd.compiler.calls.driver import Driver
from autograd.compiler.calls.policy import Policy
from autograd.compiler.errors import Refusal
from autograd.compiler.trace.recorder import Recorder
from autograd.compiler.validity.functions import Scope
from autograd.compiler.validity.reach import Reach
from autograd.compiler.validity.watches import Generators, Watch
from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number
from autograd.engine import Value
from autograd.maths.nests import Builder, Layout, NumberReader, take_apart

Arguments = tuple[Sequence[Any], dict[str, Any]]


class NumericDriver(Driver):
    """The driver of a function of numbers, with what it has learned of that function.

    Args:
        wraps: How many leading arguments are made Values if the function fails on plain numbers.
        owns_arguments: Whether the function gets copies that it is free to change, as in training.
        is_final: Whether its result has its final form, and needs no graph, as a transform's does.

    Attributes:
        needs_values: Whether it has failed on numbers for want of a method of Value.
        has_run: Whether a plain run of it has ever come to its end.
    """

    def __init__(self, wraps: int, owns_arguments: bool, is_final: bool = False) -> None:
        super().__init__(Policy())
        self.wraps, self.owns_arguments, self.is_final = wraps, owns_arguments, is_final
        self.needs_values = self.has_run = False


class NumericCall(Call):
    """What a Program's call has in common with the calls for rows."""

    mixed_forms: Refusal | None = Refusal(
        "a function whose result changes shape with its inputs",
        "pad it to one shape",
        is_certain=False,
    )
    are_copies = True  # whether `arguments` gives copies, whose changes the caller would not see

    def __init__(
        self, driver: NumericDriver, function: Callable[..., Any], roots: Sequence[Any]
    ) -> None:
        self.driver, self.function, self.roots = driver, function, roots
        self.keeps_graph, self.as_values = not driver.is_final, driver.needs_values
        self._rehearsed: dict[int, Result] = {}
        self._before: list[Watch] | None = None

    def arguments(self, sample: int) -> Arguments:
        """The positional and keyword arguments for a sample, as the plain function gets them."""
        raise NotImplementedError

    def trace(self, recorder: Recorder, entry: Entry, sample: int) -> Result:
        given, layouts = read_arguments(*self.arguments(sample))
        scalars = given.all_scalars()
        inputs = recorder.inputs([x._data if isinstance(x, Value) else x for x in scalars])
        copies = Copies(layouts, given, self._wrapped(layouts, scalars, inputs), recorder)
        # A function that is no root is ours, and it passes the user's through `callee` itself.
        function = (
            recorder.callee(self.function) if self.function is self.roots[0] else self.function
        )
        result = self._call(function, copies.nests[:-1], copies.nests[-1])
        if not self.driver.owns_arguments:
            if copies.snapshot.has_changed():
                recorder.stop(CHANGES_ARGUMENT)
            may_compare = len(given.containers) > 1 and recorder.monitor.compares_unheard
            if copies.are_compared or may_compare:
                recorder.stop(COMPARES_ARGUMENTS)
        return result

    def rehearse(self, sample: int, is_writing: bool) -> list[Number]:
        self._rehearsed[sample] = self.plain_result(sample, may_write=True)
        return self._rehearsed[sample][1]

    def plain_result(self, sample: int, may_write: bool = False) -> Result:
        """One sample's result from a plain run, which is tried on Values if it fails on numbers."""
        if sample in self._rehearsed:
            return self._rehearsed.pop(sample)
        driver = self.driver
        driver.policy.note_python(1)
        self.as_values, self._before = driver.needs_values, None
        if (may_write or not driver.has_run) and not self.as_values:
            reach = Reach(self.roots, scope=Scope.POSSIBLE)
            self._before = [*reach.watches, *reach.watch_stores(), Generators(reach.generators)]
        try:
            return self._run_plain(sample)
        except Exception as error:
            if self.as_values or not (_may_need_values(error) and self.may_run_again(error)):
                raise
            self.as_values = True
            try:
                result = self._run_plain(sample)
            except Exception as second:
                raise (second if isinstance(error, AttributeError) else error) from None
            driver.needs_values = not isinstance(error, ArithmeticError)
            return result

    def may_run_again(self, error: Exception) -> bool:
        """Take back what a failed run has done, if that can be. Nothing may happen twice."""
        reason = self.driver.reason
        if self._before is None:
            return not self.driver.has_effects
        if not (isinstance(reason, Refusal) and reason.is_irreversible):
            traceback.clear_frames(error.__traceback__)  # so that its generators finish first
            for watch in self._before:
                if not watch.holds():
                    watch.restore()
            if all(watch.holds() for watch in self._before):
                return True
        if isinstance(error, AttributeError):
            raise TypeError(
                f"{error}. The function cannot be run again on Values, as it has already had an "
                "effect: write autograd.tanh(x) for x.tanh(), or make its input a Value yourself"
            ) from error
        return False

    def _run_plain(self, sample: int) -> Result:
        args, options = self.arguments(sample)
        given, layouts = read_arguments(args, options)
        containers = given.containers
        if self.as_values:
            scalars = given.all_scalars()
            numbers = [x._data if isinstance(x, Value) else x for x in scalars]
            builder = Builder(self._wrapped(layouts, scalars, numbers))
            *args, options = map(builder.build, layouts)
            containers = builder.containers
        snapshot = None if self.driver.owns_arguments else Snapshot(containers)
        with keeping_graph(self.keeps_graph):
            result = self._call(self.function, args, options)
        if snapshot and snapshot.has_changed():
            if self.are_copies or self.as_values:
                raise CHANGES_ARGUMENT.error()
            self.refusal = CHANGES_ARGUMENT
        self.driver.has_run = True
        return result

    def _wrapped(
        self, layouts: Sequence[Layout], scalars: Sequence[Any], numbers: Sequence[Any]
    ) -> list[Any]:
        """The numbers, each in a new Value if the function was given one or needs one."""
        wrapped = sum(part.size for part in layouts[: self.driver.wraps * self.as_values])
        pairs = enumerate(zip(scalars, numbers))
        return [Value(n) if i < wrapped or isinstance(x, Value) else n for i, (x, n) in pairs]

    def _call(self, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Result:
        # Native code gives none of NumPy's warnings, so the runs in Python give none either.
        quiet: Any = {name: "ignore" for name, mode in np.geterr().items() if mode == "warn"}
        with np.errstate(**quiet):
            result = function(*args, **options)
        return take_apart(result, "the function's result", () if self.driver.is_final else (list,))


def _may_need_values(error: Exception) -> bool:
    """A function may need a method of Value, room for one in an array, or IEEE's 1 / 0."""
    if isinstance(error, TypeError):
        return bool(re.search(r"Value|dtype\('O'\)|loop of ufunc", str(error)))
    return isinstance(error, (AttributeError, ZeroDivisionError, OverflowError))


def is_option(item: Any) -> bool:
    """Whether an argument is no number but a setting, for which code is compiled apart."""
    return item is None or isinstance(item, str) or (callable(item) and isinstance(item, Hashable))


def read_arguments(
    args: Sequence[Any], options: dict[str, Any], examples: Sequence[Layout] = ()
) -> tuple[NumberReader, list[Layout]]:
    """The reader of some arguments, and the layout of each. The keywords count as one, at the end.

    An argument whose example was all numbers must be all numbers too.
    """
    reader, layouts = NumberReader(), []
    for i, arg in enumerate(args):
        is_numeric = i < len(examples) and examples[i].dims is not None
        reader.is_other = (lambda item: False) if is_numeric else is_option
        layouts.append(reader.read_named(arg, f"argument {i}"))
    reader.is_other = is_option
    return reader, [*layouts, reader.read_named(options, "keyword argument")]
