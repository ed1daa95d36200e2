"""Naming the likely mistake behind a failed case, with advice that gives no code away."""

from __future__ import annotations

import re
from typing import NamedTuple

from autograd.checks import foreign
from autograd.checks.engines.trial import NoNodeError, NotWrittenError, Trial, agree
from autograd.checks.engines.watchdog import Endless
from autograd.checks.mirror import Mark, ancestors
from autograd.checks.rules import Mistake


class Diagnosis(NamedTuple):
    """A mistake's name, and what to think about."""

    name: str
    advice: str


_CALLED = Diagnosis(
    "_backward called rather than stored",
    "The result holds None where its rule should be. An op must keep the function itself, for "
    "backward() to call later. While the op is running, there is no gradient to pass on yet.",
)
_NOT_STORED = Diagnosis(
    "_backward not stored on the result",
    "The result's rule does nothing. An op must keep its rule on the node that it returns. "
    "Defining the rule, or calling it there and then, is not enough.",
)
_NO_SEED = Diagnosis(
    "the output's gradient not set to 1",
    "Every other gradient is a multiple of the output's own. What is the derivative of y with "
    "respect to y? It must be in place before the sweep begins.",
)
_NOT_REVERSED = Diagnosis(
    "the order not reversed",
    "A node had its turn before its own gradient had arrived, so it passed on 0. Gradients flow "
    "from the output to the leaves, and the sweep must go the same way.",
)
_NOT_REACHED = Diagnosis(
    "a node that gets no turn",
    "Each op's rule is right, but a node never passed its gradient on. backward() must find every "
    "node under the output, however deep, and apply its rule once its gradient has arrived.",
)
_NO_ORDER = Diagnosis(
    "no topological order, or a node visited twice",
    "h is used twice. It must wait until every node that uses it has had its turn, and then pass "
    "its gradient on exactly once. Sort first: list each node once, after all of its parents.",
)
_EQUAL_NODES = Diagnosis(
    "equal numbers taken for one node",
    "Two nodes with the same data are still two nodes. Tell them apart by identity.",
)
_NOT_ZERO = Diagnosis(
    "a gradient that does not start at 0",
    "Gradients are added up, so a new node must start with none.",
)
_NO_LOCAL = Diagnosis(
    "a forgotten local derivative",
    "Each op has the right local derivatives, but backward() passes the gradient on without them.",
)
_SEEDED_AGAIN = Diagnosis(
    "backward() called on each parent",
    "backward() sets its own node's gradient to 1, which is right only for the output. Called on a "
    "parent, it wipes out what the parent has just been given.",
)
_UNPAIRED = Diagnosis(
    "parents and local derivatives that do not pair up",
    "A node needs one local derivative for each operand, in the same order. A set has no order, "
    "and holds an operand that is used twice only once.",
)
_CHANGED = Diagnosis(
    "an operand's data changed",
    "An op makes a new node, and backward() writes only gradients. Neither may change any data.",
)


def of_error(error: BaseException, trial: Trial) -> Diagnosis:
    """For a case that did not come to an end."""
    if isinstance(error, Endless):
        advice = "Does each pass of the loop bring it nearer to its end?"
        return Diagnosis("an endless loop", advice)
    if isinstance(error, RecursionError):
        advice = "A function calls itself, or two call each other, and nothing gets smaller."
        return Diagnosis("an endless recursion", advice)
    if isinstance(error, NoNodeError):
        advice = "Every op must return a new node, whose data is a plain number."
        return Diagnosis("a result that is no node", advice)
    results = [node for node in trial.nodes if id(node) in trial.operands]
    name = re.escape(type(trial.nodes[0]).__name__) if trial.nodes else "Value"
    if "not callable" in str(error) and any(map(foreign.holds_no_rule, results)):
        return _CALLED
    if isinstance(error, AttributeError) and isinstance(error.obj, (int, float)):
        advice = "A plain number has no .data and no .grad. Make a node of it before you use it."
        return Diagnosis("a number used as a node", advice)
    if re.search(rf"'({name}|float|int)' object is not iterable", str(error)):
        advice = "Parents and local derivatives come in tuples. (x,) is one, but (x) is just x."
        return Diagnosis("a tuple without its comma", advice)
    if re.search(rf"real number, not {name}|'(float|int)' and '{name}'", str(error)):
        advice = "Inside an op or backward(), compute on plain numbers: a node's .data and .grad."
        return Diagnosis("a node used as a number", advice)
    return Diagnosis("an exception", "Try the expression yourself, to see the whole traceback.")


def of_data(trial: Trial, right: Trial, mark: Mark) -> Diagnosis:
    """For a node with the wrong data."""
    if mark.node is not right.output:
        return _CHANGED
    if not trial.case.op:
        return Diagnosis(Mistake.FORWARD.title, "A node must keep the number that it is given.")
    if parts := re.fullmatch(r"2 (-|/|\*\*) a", trial.case.op):
        a = trial.case.point["a"]
        if agree(mark.node.data, {"-": a - 2, "/": a / 2, "**": a**2}[parts[1]]):
            return Diagnosis(
                f"{_method(trial)} the wrong way round",
                f"That is a {parts[1]} 2. For {trial.case.op}, Python calls a.{_method(trial)}(2), "
                "so self is the operand on the right.",
            )
    return Diagnosis(Mistake.FORWARD.title, f"{_method(trial)} {Mistake.FORWARD.effect}.")


def of_gradient(trial: Trial, right: Trial, mark: Mark) -> Diagnosis:
    """For a wrong gradient, where all the data is right. `mark` has the first wrong one."""
    case, fresh = trial.case, trial.again()
    results = [node for node in fresh.nodes if id(node) in fresh.operands]
    if any(map(foreign.grad_in, fresh.nodes)) and not any(map(foreign.holds_no_rule, results)):
        return _NOT_ZERO
    if case.aim == "rule" and not agree(foreign.grad_in(trial.output), 1.0):
        return _NO_SEED
    if found := next(filter(None, (_of_links(fresh, node) for node in results)), None):
        return found

    # With our sweep in place of its own, a class shows whether its ops or its sweep is at fault.
    try:
        fresh.sweep_for_it()
        ops_are_right = not fresh.wrong_leaves(right)
    except NotWrittenError:  # its rules cannot be read, so the case's aim has to tell
        nothing_came = case.aim in ("chain", "parents") and mark.node.grad == 0
        ops_are_right = case.aim in ("order", "identity") or nothing_came
    where = "backward()" if ops_are_right else _method(trial) if case.op else "An op"
    found_grad = mark.node.grad
    edges = () if mark.sender is None else zip(mark.sender.parents, mark.sender.local_grads)
    slope = sum(local for parent, local in edges if parent is mark.node)

    if case.aim in ("order", "identity") and ops_are_right:
        return _NO_ORDER if case.aim == "order" else _EQUAL_NODES
    if ops_are_right and found_grad == 1 and trial.sweep.__name__ in trial.sweep.__code__.co_names:
        return _SEEDED_AGAIN
    if case.aim == "twice":
        advice = "A node that is used twice gets a gradient from each use, and needs their sum."
        return _named(Mistake.OVERWRITES, where, advice)
    if ops_are_right and found_grad == 0:
        return _NOT_REVERSED if _seeps_through(trial, right) else _NOT_REACHED
    if case.aim == "chain" and (agree(found_grad, slope) or not ops_are_right):
        advice = "By the chain rule, a parent gets the local derivative times the node's gradient."
        return _named(Mistake.NO_UPSTREAM, where, advice)
    if case.aim == "rule" and not ops_are_right:
        if case.op == "a * b" and agree(found_grad, mark.node.data):
            return _named(Mistake.NOT_SWAPPED, where, "If a grows by 1, how much does a * b grow?")
        return _named(Mistake.FORMULA, where, "Work it out on paper, and compare your formula.")
    if case.aim == "rule" and agree(found_grad, 1.0):
        return _NO_LOCAL
    advice = "Each op's rule is right, so look at backward(). " * ops_are_right
    return Diagnosis("not one that has a name", f"{advice}Follow the working, line by line.")


def _named(mistake: Mistake, where: str, advice: str) -> Diagnosis:
    return Diagnosis(mistake.title, f"{where} {mistake.effect}. {advice}")


def _method(trial: Trial) -> str:
    """The method of the op that the case is about."""
    return trial.again(f"y = {trial.case.op}").method


def _of_links(trial: Trial, node: object) -> Diagnosis | None:
    """What is amiss with the way that a result holds its parents and its rule."""
    if not foreign.is_node(node):
        return None
    under = set(map(id, ancestors([node])))
    if any(id(operand) not in under for operand in trial.operands[id(node)]):
        advice = "backward() finds its way by the parents, so it cannot go on from the missing one."
        return _named(Mistake.LEFT_OUT, trial.made_by[id(node)], advice)
    stored = foreign.local_grads_of(node)
    if stored is None and foreign.holds_no_rule(node):
        return _CALLED
    if stored is None and foreign.is_blank(foreign.rule_of(node)):
        return _NOT_STORED
    if stored and not foreign.rule_of(node) and len(stored) != len(foreign.parents_of(node)):
        return _UNPAIRED
    return None


def _seeps_through(trial: Trial, right: Trial) -> bool:
    """In the wrong direction, each further `backward()` carries the gradient one node further."""
    stuck = [node for node, _ in trial.wrong_leaves(right) if foreign.grad_in(node) == 0]
    trial.backward()
    return trial.case.aim != "rule" and any(map(foreign.grad_in, stuck))
