"""Naming the likely mistake behind a failed case, with advice that gives no code away."""

from __future__ import annotations

import re
from typing import NamedTuple

from autograd.checks import foreign
from autograd.checks.engines.tracebacks import operators_in
from autograd.checks.engines.trial import NoNodeError, NotWrittenError, Trial, agree
from autograd.checks.engines.watchdog import Endless
from autograd.checks.mirror import Mark, links_of
from autograd.checks.rules import Mistake


class Diagnosis(NamedTuple):
    """A mistake's name, and what to think about."""

    name: str
    advice: str


UNKNOWN = Diagnosis("not one that has a name", "Follow the working, line by line.")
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
_LEFTOVER = Diagnosis(
    "nodes left over from an earlier backward()",
    "The second backward() has swept the first graph again. Each call must start with an empty "
    "list of nodes. Python makes a default argument only once, and all calls share it.",
)
_NODE_AS_NUMBER = Diagnosis(
    "a node used as a number",
    "Inside an op or backward(), compute on plain numbers: a node's .data and .grad. A local "
    "derivative is a plain number too.",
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
_IN_PLACE = Diagnosis(
    "an in-place operator that loses the graph",
    "y += b must give the data and the gradients of y = y + b, so the old y must live on as a "
    "parent. A class needs no __iadd__ or its kin: without them, Python makes a new node.",
)
_ADVICE = {
    Mistake.FORWARD: "Put the numbers into your formula by hand.",
    Mistake.FORMULA: "Work it out on paper, and compare your formula.",
    Mistake.NOT_SWAPPED: "If a grows by 1, how much does a * b grow?",
    Mistake.NO_UPSTREAM: (
        "By the chain rule, a parent gets the local derivative times the node's gradient."
    ),
    Mistake.OVERWRITES: (
        "A node that is used twice gets a gradient from each use, and needs their sum."
    ),
    Mistake.LEFT_OUT: (
        "backward() finds its way by the parents, so it cannot go on from the missing one."
    ),
}


def of_error(error: BaseException, trial: Trial) -> Diagnosis:
    """For a case that did not come to an end."""
    if trial.case.aim == "in place" and isinstance(error, (Endless, RecursionError)):
        return _IN_PLACE  # The node has become its own parent.
    if isinstance(error, Endless):
        advice = "Does each pass of the loop bring it nearer to its end?"
        return Diagnosis("an endless loop", advice)
    if isinstance(error, RecursionError):
        advice = "A function calls itself, or two call each other, and nothing gets smaller."
        return Diagnosis("an endless recursion", advice)
    if isinstance(error, NoNodeError):
        advice = "Every op must return a new node, whose data is a plain number."
        return Diagnosis("a result that is no node", advice)
    name = re.escape(type(trial.nodes[0]).__name__) if trial.nodes else "Value"
    if "not callable" in str(error) and any(map(foreign.holds_no_rule, trial.results)):
        return _CALLED
    # Neither the sweep nor a + b has a reason to call a further operator of the class.
    is_basic = trial.case.aim == "forward" and len(operators_in(error)) > 1
    if is_basic or ("backward" in trial.method and operators_in(error)):
        return _NODE_AS_NUMBER
    if isinstance(error, AttributeError) and type(error.obj) in (int, float):
        advice = "A plain number has no .data and no .grad. Make a node of it before you use it."
        return Diagnosis("a number used as a node", advice)
    if re.search(rf"'({name}|float|int)' object is not iterable", str(error)):
        advice = "Parents and local derivatives come in tuples. (x,) is one, but (x) is just x."
        return Diagnosis("a tuple without its comma", advice)
    mixed = rf"real number, not {name}|'(float|int)' and '{name}'|'{name}' and '(float|int)'"
    if re.search(mixed, str(error)):
        return _NODE_AS_NUMBER
    return Diagnosis("an exception", "Try the expression yourself, to see the whole traceback.")


def of_data(trial: Trial, right: Trial, mark: Mark) -> Diagnosis:
    """For a node with the wrong data."""
    if trial.case.aim == "in place":
        advice = "y += b must give the data of y + b, and leave b as it was. So must its kin."
        return Diagnosis(Mistake.FORWARD.title, advice)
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
    return _named(Mistake.FORWARD, _method(trial))


def of_gradient(trial: Trial, right: Trial, mark: Mark) -> Diagnosis:
    """For a wrong gradient, where all the data is right. `mark` has the first wrong one."""
    case = trial.case
    if case.aim in ("identity", "leftover"):  # nothing else is new in these cases
        return _EQUAL_NODES if case.aim == "identity" else _LEFTOVER
    if case.aim == "in place":
        return _IN_PLACE
    fresh = trial.again()
    was_called = any(map(foreign.holds_no_rule, fresh.results))
    if any(map(foreign.grad_in, fresh.nodes)) and not was_called:
        return _NOT_ZERO
    if case.aim == "rule" and not agree(foreign.grad_in(trial.output), 1.0):
        return _NO_SEED
    if found := next(filter(None, (_of_links(fresh, node) for node in fresh.results)), None):
        return found

    # With our sweep in place of its own, a class shows whether its ops or its sweep is at fault.
    try:
        fresh.sweep_for_it()
        ops_are_right = not fresh.wrong_leaves(right)
    except NotWrittenError:  # its rules cannot be read, so the case's aim has to tell
        nothing_came = case.aim in ("chain", "parents") and mark.node.grad == 0
        ops_are_right = case.aim == "order" or nothing_came
    return _of_sweep(trial, right, mark) if ops_are_right else _of_op(fresh, mark)


def _of_sweep(trial: Trial, right: Trial, mark: Mark) -> Diagnosis:
    """For a class whose ops are right."""
    aim, grad = trial.case.aim, mark.node.grad
    edges = () if mark.sender is None else zip(mark.sender.parents, mark.sender.local_grads)
    slope = sum(local for parent, local in edges if parent is mark.node)
    if aim == "order":
        return _NO_ORDER
    if grad == 1 and trial.sweep.__name__ in trial.sweep.__code__.co_names:
        return _SEEDED_AGAIN
    if aim == "twice":
        return _named(Mistake.OVERWRITES, "backward()")
    if grad == 0:
        return _NOT_REVERSED if _second_backward_gets_further(trial, right) else _NOT_REACHED
    if aim == "chain" and agree(grad, slope):
        return _named(Mistake.NO_UPSTREAM, "backward()")
    if aim == "rule" and agree(grad, 1.0):
        return _NO_LOCAL
    advice = f"Each op's rule is right, so look at backward(). {UNKNOWN.advice}"
    return UNKNOWN._replace(advice=advice)


def _of_op(trial: Trial, mark: Mark) -> Diagnosis:
    """For a class that is wrong even under a right sweep."""
    case = trial.case
    method = _method(trial) if case.op else "An op"
    if case.aim == "twice":
        return _named(Mistake.OVERWRITES, method)
    if case.aim == "rule" and case.op == "a * b" and agree(mark.node.grad, mark.node.data):
        return _named(Mistake.NOT_SWAPPED, method)
    sent = links_of(trial.output).sent or ()
    if case.aim == "chain" or any(edge.mistake is Mistake.NO_UPSTREAM for edge in sent):
        return _named(Mistake.NO_UPSTREAM, method)
    return _named(Mistake.FORMULA, method) if case.aim == "rule" else UNKNOWN


def _named(mistake: Mistake, where: str) -> Diagnosis:
    return Diagnosis(mistake.title, f"{where} {mistake.effect}. {_ADVICE[mistake]}")


def _method(trial: Trial) -> str:
    """The method of the op that the case is about."""
    return trial.again(f"y = {trial.case.op}").method


def _of_links(trial: Trial, node: object) -> Diagnosis | None:
    """What is amiss with the way that a result holds its parents and its rule."""
    if not foreign.is_node(node):
        return None
    if trial.leaves_out_a_parent(node):
        return _named(Mistake.LEFT_OUT, trial.made_by[id(node)])
    stored = foreign.local_grads_of(node)
    if stored is None and foreign.holds_no_rule(node):
        return _CALLED
    if stored is None and foreign.is_blank(foreign.rule_of(node)):
        return _NOT_STORED
    if stored and not foreign.rule_of(node):
        is_paired = len(stored) == len(foreign.parents_of(node))
        return None if is_paired and not foreign.has_a_set_of_parents(node) else _UNPAIRED
    return None


def _second_backward_gets_further(trial: Trial, right: Trial) -> bool:
    """In the wrong direction, each further `backward()` carries the gradient one node further."""
    stuck = [node for node, _ in trial.wrong_leaves(right) if foreign.grad_in(node) == 0]
    trial.backward()
    return trial.case.aim != "rule" and any(map(foreign.grad_in, stuck))
