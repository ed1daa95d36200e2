"""`gradcheck`: comparing a gradient with central differences, and pointing at what is wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from autograd.checks.foreign import is_node
from autograd.checks.probe import Check, Probe, is_users
from autograd.checks.rules import Mistake, closure_faults, op_name
from autograd.core.graph import Subgraph, topological_order
from autograd.core.ieee import Number
from autograd.core.operation import data_of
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
        note: The op of the user's that is at fault, and how.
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
        args: Where to check it. A leaf among them, such as a model's weight, is moved in place
            and put back, so the function may as well read it through the model.
        argnums: The arguments to check. Defaults to all of them.
        rtol: The relative error that is still right.
        quiet: Print nothing, even on failure.
    """
    chosen = range(len(args)) if argnums is None else np.atleast_1d(argnums).tolist()
    if any(is_node(args[i]) and not hasattr(args[i], "__float__") for i in chosen):
        raise TypeError("gradcheck takes no node of a class of your own: use check_engine(cls)")
    layouts = {range(len(args))[i]: take_apart(args[i], f"argument {i}") for i in chosen}
    inputs = _variables([x for _, numbers in layouts.values() for x in numbers])
    names = [
        name
        for i, (layout, _) in layouts.items()
        for name in _names("x" if len(args) == 1 else f"arg{i}", layout)
    ]

    def call() -> Any:
        given, rest = list(args), iter(inputs)
        for i, (layout, numbers) in layouts.items():
            given[i] = layout.rebuild([next(rest) for _ in numbers])
        return function(*given)

    probe, again = Probe(call, inputs, rtol), Probe(call, inputs, rtol)
    if not np.array_equal(probe.values, again.values, equal_nan=True):
        raise ValueError("gradcheck needs a function that repeats its result: fix its random draws")
    # A node that is in the graphs of both runs was there before the function was called.
    preexisting = set(map(id, again.order))
    if weights := _weights_behind(probe, preexisting):
        names += [x.label or getattr(x, "name", "") or f"weight {i}" for i, x in enumerate(weights)]
        probe = Probe(call, [*inputs, *weights], rtol)
    if not probe.inputs or not probe.outputs:
        raise ValueError("gradcheck needs at least one input and one result")
    if preexisting & (_downstream(probe.order, probe.inputs) - set(map(id, probe.inputs))):
        raise ValueError(
            "gradcheck needs a function that computes its result afresh: this one uses a Value "
            "that was computed from the inputs beforehand, and would not follow them"
        )
    report = GradientReport(list(_entries(probe, names)))
    if not report and not quiet:
        print(report)
    return report


def _variables(numbers: Sequence[Number]) -> list[Value]:
    """A leaf stands for itself, since the function may read it through a model."""
    variables: dict[int, Value] = {}
    for x in numbers:
        is_leaf = isinstance(x, Value) and x.operation is None and id(x) not in variables
        variable = x if is_leaf else Value(data_of(x))
        variables[id(variable)] = variable
    return list(variables.values())


def _weights_behind(probe: Probe, preexisting: set[int]) -> list[Value]:
    """The weights that the function reads in place of inputs, whose rows would hold only zeros."""
    used = {id(x) for node in probe.order for x in node.parents} | set(map(id, probe.outputs))
    unused = {x.data for x in probe.inputs if id(x) not in used}
    leaves = [x for x in probe.order if x.operation is None and id(x) in preexisting]
    # A result that was computed beforehand does not follow its leaves, so it is a constant.
    fixed = {id(x) for node in probe.order if id(node) in preexisting for x in node.parents}
    if used.isdisjoint(map(id, probe.inputs)):
        return [x for x in leaves if x.data in unused or id(x) not in fixed]
    return [x for x in leaves if x.data in unused and id(x) not in fixed]


def _downstream(order: Sequence[Value], sources: Sequence[Value]) -> set[int]:
    """The ids of the sources, and of the nodes that depend on them."""
    found = set(map(id, sources))
    for node in order:
        if not found.isdisjoint(map(id, node.parents)):
            found.add(id(node))
    return found


def _entries(probe: Probe, names: Sequence[str]) -> Iterator[Entry]:
    faults = [fault for node in probe.suspects for fault in closure_faults(node)]
    # A faulty closure makes `backward()` depart from the closure's own local derivatives.
    gradients = probe.gradients(by_backward=bool(faults))
    results = _names("f", probe.layout)
    under = cache(lambda k: set(map(id, topological_order([probe.outputs[k]]))))
    suspects = cache(probe.at_suspects)
    check_suspects = lru_cache(maxsize=1)(lambda i: suspects().comparer(i))

    for i, name in enumerate(names):
        check = probe.comparer(i)
        affected = _downstream(probe.order, [probe.inputs[i]]) if faults else set()
        for k, result in enumerate(results):
            found = check(k, gradients[k][i])
            label = f"d{result}/d{name}" if probe.layout.dims != () else name
            entry = Entry(label, found.analytic, found.numeric, found.uncertainty, found.verdict)
            # A parent that was left out is missing from the graph, so only a failure shows it.
            notes = (
                f"at {op_name(fault.node)}: its _backward {fault.mistake.effect}"
                for fault in faults
                if id(fault.node) in under(k)
                if id(fault.parent) in affected
                or (entry.failed and fault.mistake is Mistake.LEFT_OUT)
            )
            note = next(notes, "")
            # Rounding can hide a small term from the result, but not from the op that makes it.
            if not note and not found.confirmed and probe.suspects:
                places = (j for j, x in enumerate(probe.suspects) if id(x) in under(k))
                note = _blame(suspects(), i, check_suspects(i), places)
            if note:
                entry = entry._replace(
                    verdict=entry.verdict if entry.failed else "wrong", note=note
                )
            yield entry


def _blame(probe: Probe, i: int, check: Check, places: Iterable[int]) -> str:
    """A note on the first of these outputs with a wrong derivative by input `i`, if the user wrote
    its op. Any other has gone wrong by no rule, as behind a `detach`."""
    reached = _downstream(probe.order, [probe.inputs[i]])
    slopes = Subgraph(probe.outputs, [probe.inputs[i]]).slopes([1.0])
    for j in places:
        node = probe.outputs[j]
        if id(node) in reached and (found := check(j, slopes[j])).verdict == "wrong":
            numbers = f"{found.analytic:.10g} should be {found.numeric:.10g}"
            return f"at {op_name(node)}: {numbers}" if is_users(node) else ""
    return ""


def _names(stem: str, layout: Layout) -> list[str]:
    if layout.dims is not None:
        return [f"{stem}{list(index) if index else ''}" for index in np.ndindex(*layout.dims)]
    parts = zip(layout.keys or range(len(layout.parts)), layout.parts)
    return [name for key, part in parts for name in _names(f"{stem}[{key!r}]", part)]
