"""Taking a class through the stages, as far as its first mistake."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from autograd.checks import foreign
from autograd.checks.engines import diagnosis
from autograd.checks.engines.diagnosis import Diagnosis
from autograd.checks.engines.stages import STAGES, Case
from autograd.checks.engines.tracebacks import lines_of
from autograd.checks.engines.trial import NoNodeError, NotWrittenError, Trial, agree
from autograd.checks.engines.watchdog import Endless, Watchdog, watching
from autograd.checks.mirror import Mark, Mirror, first_departure, place
from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph
from autograd.engine import Value


@dataclass(frozen=True)
class Finding:
    """The first thing that a class gets wrong.

    Attributes:
        expression: The smallest expression that shows it, as Python.
        point: The data of the expression's leaves.
        symptoms: What the class gave, beside what is right.
        mistake: The likely mistake's name.
        advice: What to think about.
        right: The expression's output, on our own Values.
        marked: The same with the class's numbers, and a mark on the first wrong one.
        is_forward: Whether it went wrong before any backward pass.
    """

    expression: str
    point: dict[str, float]
    symptoms: list[str]
    mistake: str
    advice: str
    right: Value = field(repr=False)
    marked: Value = field(repr=False)
    is_forward: bool = field(repr=False)


@dataclass
class Stage:
    """How far a class has come with one stage.

    Attributes:
        to_do: What it needs, and the class lacks.
        finding: What it gets wrong.
        is_judged: False after a mistake in an earlier stage, which would spoil this one too.
    """

    title: str
    to_do: list[str] = field(default_factory=list)
    finding: Finding | None = None
    is_judged: bool = True


def examine(cls: Callable[..., Any]) -> list[Stage]:
    """Each stage's result."""
    with keeping_graph(True), watching() as watchdog:
        return list(_stages(foreign.leaf_maker(cls), watchdog))


def _stages(leaf: Callable[[float], Any], watchdog: Watchdog) -> Iterator[Stage]:
    is_right = True
    has_hung = False
    lacking: dict[str, str] = {}  # Each part is listed in the words of its first case.
    for title, cases in STAGES.items():
        stage = Stage(title, is_judged=is_right)
        for case in cases:
            if has_hung:  # every further case might use up its time as well
                break
            trial = Trial(case, leaf)
            try:
                finding = _attempt(trial, watchdog, judge=is_right)
            except NotWrittenError as error:
                if not case.is_extra:
                    item = lacking.setdefault(error.part, str(error))
                    stage.to_do += [] if item in stage.to_do else [item]
                continue
            has_hung = trial.has_hung
            if finding:
                stage.finding, is_right = finding, False
        yield stage


def _attempt(trial: Trial, watchdog: Watchdog, judge: bool) -> Finding | None:
    """What one case finds wrong. Without `judge`, it only finds which methods are missing."""
    try:
        if judge:
            return watchdog.run(lambda: _judge(trial))
        watchdog.run(trial.forward)
        return None
    except NotWrittenError:
        raise
    except (Exception, SystemExit, Endless) as error:
        trial.has_hung = isinstance(error, Endless)
        if not judge:
            return None
        found = diagnosis.of_error(error, trial)
        return _finding(trial, [_describe(error)], found, _right(trial.case))


def _judge(trial: Trial) -> Finding | None:
    case, right = trial.case, _right(trial.case)
    if case.control and not _passes_control(trial):
        return None
    if case.op == "a ** b" and not _differentiates_by_an_exponent(trial):
        return None
    trial.forward()
    if (finding := _wrong_data(trial, right)) or case.aim == "forward":
        return finding
    if not all(map(foreign.has_grad, trial.nodes)):
        raise NotWrittenError(".grad")
    if not (has_backward := trial.backward()):
        trial.sweep_for_it()
    finding = _wrong_data(trial, right) or _wrong_gradient(trial, right)
    if not (finding or has_backward or case.aim == "rule"):
        raise NotWrittenError("backward")
    return finding


def _passes_control(trial: Trial) -> bool:
    with suppress(Exception):
        control = trial.again(trial.case.control)
        return control.backward() and not control.wrong_leaves(_right(control.case))
    return False


def _differentiates_by_an_exponent(trial: Trial) -> bool:
    """Most engines fail on a node as an exponent in some way, or hold it to be a constant."""
    with suppress(Exception):
        power = trial.again("y = a ** b")
        if not power.backward():
            power.sweep_for_it()
        return foreign.grad_in(power.names["b"]) != 0
    return False


def _right(case: Case) -> Trial:
    """The case on our own Values, labelled and with their gradients."""
    right = Trial(case, Value).forward()
    for name, value in reversed(right.names.items()):
        value.label = value.label or name
    if case.aim != "forward":
        right.output.backward()
    return right


def _mirrors(trial: Trial) -> Trial:
    """Once more on our own Values, for the class's numbers to be written into."""
    marked = _right(trial.case._replace(aim="forward"))
    for value, node in zip(marked.nodes, trial.nodes):
        Mirror.of(node, value)
    return marked


def _wrong_data(trial: Trial, right: Trial) -> Finding | None:
    for i, (node, value) in enumerate(zip(trial.nodes, right.nodes)):
        if not agree(found := foreign.data_in(node), value.data):
            marked = _mirrors(trial)
            mark = Mark(marked.nodes[i], "data", value.data)
            mark.node.data = found
            symptom = _symptom(f"{value.label or 'a node'}.data", found, value.data)
            return _finding(trial, [symptom], diagnosis.of_data(trial, marked, mark), marked, mark)
    return None


def _wrong_gradient(trial: Trial, right: Trial) -> Finding | None:
    wrong = trial.wrong_leaves(right)
    if not wrong:
        return None
    symptoms = [_symptom(f"{x.label}.grad", foreign.grad_in(node), x.grad) for node, x in wrong]
    marked = _mirrors(trial)
    for value, node in zip(marked.nodes, trial.nodes):
        value.grad = foreign.grad_in(node)
    mark = first_departure(topological_order([marked.output])) if marked.output.grad == 1 else None
    mark = mark or Mark(marked.output, "grad", 1.0)
    if mark.sender is None:
        symptoms.insert(0, _symptom("y.grad", marked.output.grad, 1.0))
    found = diagnosis.UNKNOWN
    with suppress(Exception):  # the diagnosis runs more of the class's code, which may fail too
        found = diagnosis.of_gradient(trial, right, mark)
    return _finding(trial, symptoms, found, marked, mark)


def _symptom(name: str, found: float, right: float) -> str:
    return f"{name} is {found:.6g}, and should be {right:.6g}"


def _finding(
    trial: Trial, symptoms: list[str], found: Diagnosis, marked: Trial, mark: Mark | None = None
) -> Finding:
    if mark:
        place(mark._replace(cause=f"Likely mistake: {found.name}."))
    case, right = trial.case, _right(trial.case)
    point = {name: x for name, x in case.point.items() if name in right.names}
    is_forward = "backward" not in trial.method
    return Finding(case.source, point, symptoms, *found, right.output, marked.output, is_forward)


def _describe(error: BaseException) -> str:
    """The error, and where in the student's code it arose."""
    if isinstance(error, NoNodeError):
        return str(error)
    what = "it never ends" if isinstance(error, Endless) else f"{type(error).__name__}: {error}"
    return "\n".join([what.removesuffix(": "), *lines_of(error)])
