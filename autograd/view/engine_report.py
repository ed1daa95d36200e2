"""`check_engine`, and its report: the checks' findings, with a walkthrough and a picture."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from autograd.checks.engines.examination import Finding, Stage, examine
from autograd.checks.foreign import has_data
from autograd.view.canvas.drawing import Drawing
from autograd.view.explanation import explain
from autograd.view.pictures import draw
from autograd.view.text import printable

_LINE = 96


@dataclass(frozen=True, repr=False)
class EngineReport:
    """What `check_engine` found. It is true if all that the class has is right."""

    name: str
    stages: list[Stage]

    @property
    def finding(self) -> Finding | None:
        """The first thing that the class gets wrong, if there is one."""
        return next((stage.finding for stage in self.stages if stage.finding), None)

    @property
    def to_do(self) -> list[str]:
        """What the class lacks."""
        return list(dict.fromkeys(item for stage in self.stages for item in stage.to_do))

    @property
    def complete(self) -> bool:
        """Whether the class is right, and lacks nothing."""
        return bool(self) and not self.to_do

    @property
    def drawing(self) -> Drawing | None:
        """The finding's expression with the class's numbers, and its first wrong edge marked."""
        if self.finding is None:
            return None
        return draw(self.finding.marked, "op", title=self.finding.expression)

    def __bool__(self) -> bool:
        return self.finding is None

    def __repr__(self) -> str:
        if self.finding:
            return f"{self.name} is wrong on {self.finding.expression}: {self.finding.mistake}."
        if self.to_do:
            return f"{self.name} is right so far. Next: {self.to_do[0]}."
        return f"{self.name} is right, and complete."

    def __str__(self) -> str:
        width = max(len(stage.title) for stage in self.stages)
        lines = [f"Checking {self.name}"]
        listed: set[str] = set()
        for i, stage in enumerate(self.stages, 1):
            lines += _hanging(f"  {i}. {stage.title:{width}}  ", _status(stage, listed))
            listed.update(stage.to_do)
        return "\n".join([*lines, "", *(_lines_of(self.finding) if self.finding else [repr(self)])])

    def _repr_html_(self) -> str:
        try:
            picture = drawing._repr_svg_() if (drawing := self.drawing) else ""
        except ImportError:  # Graphviz is not installed
            picture = ""
        summary, text = html.escape(repr(self)), html.escape(str(self))
        return (
            f"<details><summary>{summary}</summary><pre>{text}</pre></details><div>{picture}</div>"
        )


def check_engine(cls: Callable[..., Any], *, quiet: bool = False) -> EngineReport:
    """Check a `Value` class of your own, stage by stage, and print how far it has come.

    The report names the first mistake, and shows the smallest expression that has it. What the
    class lacks is listed as still to do, and is no mistake.

    Args:
        cls: A class in the style of micrograd or microgpt, or a function from a number to a leaf.
        quiet: Print nothing.
    """
    if not isinstance(cls, type) and (has_data(cls) or not callable(cls)):
        raise TypeError(f"check_engine takes a class, as in check_engine(Value), not {cls!r}")
    name = cls.__name__ if isinstance(cls, type) else "your engine"
    report = EngineReport(printable(name), examine(cls))
    if not quiet:
        print(report)
    return report


def _status(stage: Stage, listed: set[str]) -> str:
    """Its verdict, and what it needs that no earlier stage has `listed`."""
    new = ", ".join(item for item in stage.to_do if item not in listed)
    if stage.finding or not stage.is_judged:
        verdict = "WRONG" if stage.finding else "not checked yet"
        return f"{verdict}; to do: {new}" if new else verdict
    return f"to do: {new}" if new else "waits for the above" if stage.to_do else "ok"


def _hanging(start: str, text: str) -> list[str]:
    return textwrap.wrap(text, _LINE, initial_indent=start, subsequent_indent=" " * len(start))


def _lines_of(finding: Finding) -> Iterator[str]:
    point = ", ".join(f"{name} = {x:g}" for name, x in finding.point.items())
    yield "The smallest expression that goes wrong"
    yield f"  {finding.expression}    at {point}"
    yield "What your class gave"
    yield from (f"  {printable(line)}" for x in finding.symptoms for line in x.splitlines())
    yield "The right working"
    for step in explain(finding.right):
        is_computed = step.phase == "forward" and (step.node.parents or step.node is finding.right)
        if is_computed or (step.phase == "backward" and not finding.is_forward):
            equation = " = ".join(filter(None, (step.symbols, step.working, step.answer)))
            yield f"  {equation}    [{step.formula}]" if step.formula else f"  {equation}"
            if step.join:
                yield f"    {step.join}"
        elif step.phase == "order" and not finding.is_forward:
            yield "  y.grad = 1"
    yield f"Likely mistake: {finding.mistake}"
    yield from _hanging("  ", finding.advice)
