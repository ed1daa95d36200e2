"""`gradcheck`: comparing a gradient with central differences, and pointing at what is wrong."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from autograd.checks.differences import Comparison, compare
from autograd.core.graph import Subgraph, chain_rule, topological_order
from autograd.core.hooks import keeping_graph
from autograd.core.ieee import Number
from autograd.core.levels import Level
from autograd.core.operation import as_parent, data_of
from autograd.engine import Value
from autograd.maths.nests import Layout, take_apart
from autograd.transforms import ArgNums

_ROWS_SHOWN = 20


class Entry(NamedTuple):
    """One derivative in a `GradientReport`.

    Attributes:
        name: The input, such as `x[2]`, after the output if there are several.
        analytic: What the chain rule gave.
        numeric: The best central difference.
        uncertainty: How far rounding and curvature may have moved `numeric`.
        verdict: "ok", "wrong", "not finite", or "unresolved" where differences can tell neither
            way: at a kink, or for a term that is lost in the rounding of a far larger one.
        note: Where the fault is, if the row's own numbers do not show it.
    """

    name: str
    analytic: float
    numeric: float
    uncertainty: float
    verdict: str
    note: str = ""

    @property
    def failed(self) -> bool:
        """Whether it makes the report false."""
        return self.verdict in ("wrong", "not finite")


@dataclass(frozen=True, repr=False)
class GradientReport:
    """What `gradcheck` found. It is true unless an entry failed, and `str` gives its table."""

    entries: list[Entry]

    @property
    def failures(self) -> list[Entry]:
        """The entries that are wrong or not finite."""
        return [entry for entry in self.entries if entry.failed]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        if failures := self.failures:
            names = ", ".join(entry.name for entry in failures[:5]) + ", ..." * (len(failures) > 5)
            return f"gradcheck failed for {len(failures)} of {len(self.entries)}: {names}"
        unresolved = sum(entry.verdict == "unresolved" for entry in self.entries)
        passed = f"gradcheck passed: {len(self.entries) - unresolved} ok"
        return passed + f", {unresolved} unresolved" * bool(unresolved)

    def __str__(self) -> str:
        shown = self.entries
        if len(shown) > _ROWS_SHOWN:
            shown = sorted(shown, key=lambda e: (not e.failed, e.verdict == "ok"))[:_ROWS_SHOWN]
        width = max(len(entry.name) for entry in shown)
        lines = [f"{'':{width}}  {'chain rule':>17}  {'differences':>17}  {'+/-':>7}"]
        for entry in shown:
            verdict = f"<-- {entry.verdict} {entry.note}" if entry.failed else entry.verdict
            lines.append(
                f"{entry.name:{width}}  {entry.analytic:17.10g}  {entry.numeric:17.10g}  "
                f"{entry.uncertainty:7.0e}  {verdict}".rstrip()
            )
        if len(shown) < len(self.entries):
            lines.append(f"... and {len(self.entries) - len(shown)} more")
        return "\n".join([*lines, repr(self)])


def gradcheck(
    function: Callable[..., Any],
    *args: Any,
    argnums: ArgNums | None = None,
    rtol: float = 1e-6,
    quiet: bool = False,
) -> GradientReport:
    """Compare a function's derivatives with central differences, and print a table if they differ.

    Each derivative gets a step that suits it, so the scale of inputs and results does not matter.

    Args:
        function: As for `jacobian`: it may return any number of results.
        args: Where to check it.
        argnums: The arguments to check. Defaults to all of them.
        rtol: The relative error that is still right.
        quiet: Print nothing, even on failure.
    """
    chosen = range(len(args)) if argnums is None else np.atleast_1d(argnums).tolist()
    layouts = {range(len(args))[i]: take_apart(args[i], f"argument {i}") for i in chosen}
    point = [data_of(x) for _, numbers in layouts.values() for x in numbers]
    names = [
        name
        for i, (layout, _) in layouts.items()
        for name in _names("x" if len(args) == 1 else f"arg{i}", layout)
    ]

    def call(inputs: Sequence[Value]) -> Any:
        given, rest = list(args), iter(inputs)
        for i, (layout, numbers) in layouts.items():
            given[i] = layout.rebuild([next(rest) for _ in numbers])
        return function(*given)

    whole = _Probe(call, point, rtol)
    if not point or not whole.outputs:
        raise ValueError("gradcheck needs at least one input and one result")
    if not np.array_equal(whole.values, _Probe(call, point, rtol).values, equal_nan=True):
        raise ValueError("gradcheck needs a function that repeats its result: fix its random draws")
    # Rounding can hide a small term from the result, but not from the op that makes it.
    own_ops = _Probe(lambda inputs: _own_ops(call(inputs)), point, rtol)

    entries = []
    results = _names("f", whole.layout)
    for i, name in enumerate(names):
        suspects = None
        for result, found in zip(results, whole.compare_by(i)):
            label = f"d{result}/d{name}" if whole.layout.dims != () else name
            entry = Entry(label, found.analytic, found.numeric, found.uncertainty, found.verdict)
            if not found.confirmed and not entry.failed:
                if suspects is None:
                    suspects = list(zip(own_ops.outputs, own_ops.compare_by(i)))
                entry = _blame(entry, suspects)
            entries.append(entry)
    report = GradientReport(entries)
    if not report and not quiet:
        print(report)
    return report


def _names(stem: str, layout: Layout) -> list[str]:
    if layout.dims is not None:
        return [f"{stem}{list(index) if index else ''}" for index in np.ndindex(*layout.dims)]
    parts = zip(layout.keys or range(len(layout.parts)), layout.parts)
    return [name for key, part in parts for name in _names(f"{stem}[{key!r}]", part)]


def _results(result: Any) -> tuple[Layout, list[Number]]:
    layout, scalars = take_apart(result, "the function's result", stack=(list, tuple))
    return layout, list(map(as_parent, scalars))


def _own_ops(result: Any) -> list[Value]:
    """The nodes under `result` whose derivatives the user wrote."""
    order = topological_order(_results(result)[1])
    return [node for node in order if node.operation and node.operation.by_user]


def _blame(entry: Entry, suspects: list[tuple[Value, Comparison]]) -> Entry:
    for node, found in suspects:
        if found.verdict == "wrong":
            note = f"at {node.op}: {found.analytic:.10g} should be {found.numeric:.10g}"
            return entry._replace(verdict="wrong", note=note)
    return entry


class _Probe:
    """A function of a flat list of Values, to be run at and around one point."""

    def __init__(self, call: Callable[[list[Value]], Any], point: list[float], rtol: float) -> None:
        self.call, self.point, self.rtol = call, point, rtol
        self.inputs = [Value(x) for x in point]
        self.layout, self.outputs = self._run(self.inputs)
        self.values = [data_of(output) for output in self.outputs]
        self.slopes = Subgraph(self.outputs, self.inputs).gradients()
        self.noise = [_rounding_error(output) for output in self.outputs]

    def _run(self, inputs: list[Value]) -> tuple[Layout, list[Number]]:
        with (
            keeping_graph(True),
            Level(inputs, [x.data for x in inputs]),
            np.errstate(all="ignore"),
        ):
            return _results(self.call(inputs))

    def compare_by(self, i: int) -> Iterator[Comparison]:
        """Each output's derivative by input `i`, against differences."""

        @cache
        def moved_to(x: float, slopes: bool) -> list[float]:
            inputs = [Value(x if j == i else other) for j, other in enumerate(self.point)]
            try:
                outputs = self._run(inputs)[1]
            except (ArithmeticError, IndexError, ValueError):  # the step left the domain
                outputs = []
            if len(outputs) != len(self.outputs):
                return [math.nan] * len(self.outputs)
            if slopes:
                return [row[0] for row in Subgraph(outputs, [inputs[i]]).gradients()]
            return [data_of(output) for output in outputs]

        def check(k: int) -> Comparison:
            return compare(
                lambda x: moved_to(x, False)[k],
                lambda x: moved_to(x, True)[k],
                self.point[i],
                self.slopes[k][i] if math.isfinite(self.values[k]) else math.nan,
                self.noise[k],
                self.rtol,
            )

        return map(check, range(len(self.outputs)))


def _rounding_error(output: Number) -> float:
    """How far `output` moves if every op under it rounds the same way, to first order."""
    if not isinstance(output, Value):
        return 0.0
    order = topological_order([output])
    totals = chain_rule(order, {id(output): 1.0})
    errors = (
        (sys.float_info.epsilon * abs(node.data) + math.ulp(0.0)) * abs(totals.get(id(node), 0.0))
        for node in order
        if node.operation is not None
    )
    return sum(filter(math.isfinite, errors))
