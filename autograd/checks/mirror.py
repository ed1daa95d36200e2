"""The adapter from a graph of somebody else's class to one of our Values.

Each foreign node gets a mirror, which has its label, data and gradient, and the right local
derivatives for its op. Whatever reads Values can then read the mirrors, and each mirror says how
its original differs from it.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from autograd.checks import foreign
from autograd.checks.recognition import Reading, by_node, recognise, remakes
from autograd.checks.rules import Fault, Mistake, Sent, closure_faults, try_rule
from autograd.core import ops
from autograd.core.edges import NOTHING
from autograd.core.graph import topological_order
from autograd.core.hooks import keeping_graph
from autograd.core.operation import data_of
from autograd.engine import Value


class Mark(NamedTuple):
    """Where a graph's numbers first depart from the right ones.

    Attributes:
        node: The Value whose `field`, "data" or "grad", should be `right`.
        sender: For a gradient, the other end of the first wrong edge.
        cause: A sentence.
    """

    node: Value
    field: str
    right: float
    sender: Value | None = None
    cause: str = ""


class Mirror(Value):
    """A Value that stands for a foreign node.

    Attributes:
        faults: The mistakes of the original's op.
        mark: The graph's Mark, if this is its node or its sender.
    """

    __slots__ = ()
    original: Any
    faults: Sequence[Fault] = ()
    mark: Mark | None = None

    @staticmethod
    def of(original: Any, value: Value) -> Mirror:
        """Make `value` the mirror of `original`."""
        value.__class__ = Mirror
        assert isinstance(value, Mirror)
        value.original = original
        return value


def faults_of(value: Value) -> Sequence[Fault]:
    """The mistakes of the op that made a Value: a foreign op, or a hand-written `_backward`."""
    return value.faults if isinstance(value, Mirror) else closure_faults(value)


def original_of(value: Value | None) -> Any:
    """The node that the user holds."""
    return value.original if isinstance(value, Mirror) else value


def mirrored(subject: Any, wrt: Any = None) -> tuple[Any, Any]:
    """Both with a mirror in place of each foreign node, alone or in lists, arrays and dicts."""
    subject, wrt = _listed(subject), _listed(wrt)
    outputs = list(_foreign_nodes(subject))
    if not outputs:
        return subject, wrt
    with keeping_graph(True):
        mirrors = _mirror_graph(outputs, {id(node) for node in _foreign_nodes(wrt)})
    order = topological_order([mirrors[id(node)] for node in outputs])
    if mark := _first_wrong_data(order) or _first_wrong_grad(order):
        place(mark)

    def replaced(item: Any) -> Any:
        return [*map(replaced, item)] if type(item) is list else mirrors.get(id(item), item)

    return replaced(subject), replaced(wrt)


def place(mark: Mark) -> None:
    """Put a Mark on its mirrors, where a drawing finds it."""
    for end in (mark.node, mark.sender):
        if isinstance(end, Mirror):
            end.mark = mark


def _listed(item: Any) -> Any:
    """A nest that holds foreign nodes, or may, as lists. Anything else as it is."""
    if isinstance(item, Iterator) and not foreign.is_node(item):
        return [*map(_listed, item)]
    is_array = isinstance(item, np.ndarray) and item.dtype == object
    if is_array or type(item) in (list, tuple, set, dict):
        parts = item.flat if is_array else item.values() if type(item) is dict else item
        nest = [*map(_listed, parts)]
        return nest if nest else item
    return item


def _foreign_nodes(item: Any) -> Iterator[Any]:
    if type(item) is list:
        for part in item:
            yield from _foreign_nodes(part)
    elif foreign.is_node(item):
        yield item


class Links(NamedTuple):
    """A foreign node's parents, and what its rule sends to each; None if that cannot be told."""

    parents: list[Any]
    listed: int
    sent: list[Sent] | None


def links_of(node: Any) -> Links:
    """The first `listed` of the parents are those that the node lists. Its rule uses them all."""
    parents, rule = foreign.parents_of(node), foreign.rule_of(node)
    # A rule that does nothing tells nothing: `backward()` may have cleared the real one away.
    if rule and not foreign.is_blank(rule) and (parents or foreign.nodes_captured_by(rule)):
        with suppress(Exception):  # it takes arguments, or fails: either way it tells us nothing
            sent = try_rule(node, parents, rule)
            listed = set(map(id, parents))
            unlisted = [edge.receiver for edge in sent if id(edge.receiver) not in listed]
            return Links(parents + unlisted, len(parents), sent)
    elif parents and (stored := foreign.local_grads_of(node)):
        slopes = by_node(parents, stored)
        distinct = {id(parent): parent for parent in parents}
        return Links(
            parents, len(parents), [Sent(x, slopes.get(i, 0.0)) for i, x in distinct.items()]
        )
    return Links(parents, len(parents), None)


def ancestors(outputs: Sequence[Any], parents_of: Any = foreign.parents_of) -> list[Any]:
    """These foreign nodes and all that they depend on, each after its parents."""
    order, seen = [], set()
    stack = [(node, False) for node in reversed(outputs)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((parent, False) for parent in reversed(parents_of(node)))]
    return order


def _mirror_graph(outputs: Sequence[Any], variables: set[int]) -> dict[int, Any]:
    links: dict[int, Links] = {}
    # A rule may go on to call its parents' rules, so the whole graph is put back afterwards.
    with foreign.numbers_kept(ancestors(outputs)):
        order = ancestors(outputs, lambda x: links.setdefault(id(x), links_of(x)).parents)
    constants = _wrapped_constants(order, links, variables | set(map(id, outputs)))
    mirrors: dict[int, Any] = {}
    for node in order:
        if any(id(parent) not in mirrors for parent in links[id(node)].parents):
            raise ValueError(f"a {type(node).__name__} of this graph is among its own parents")
        if id(node) in constants:
            mirrors[id(node)] = foreign.data_in(node)
        else:
            mirrors[id(node)] = _mirror(node, links[id(node)], mirrors)
    if not any(foreign.grad_in(node) for node in order if links[id(node)].parents):
        for node in order:
            if links[id(node)].parents:
                mirrors[id(node)].grad = NOTHING  # as for our own Values before `backward()`
    return mirrors


def _wrapped_constants(
    order: Sequence[Any], links: dict[int, Links], variables: set[int]
) -> set[int]:
    """The leaves that the class made of whole numbers, as in `2 * x`, or of the −1 in `-x`.

    They look like any other leaf, but for having no label in a graph whose leaves have labels.
    """
    uses = Counter(id(parent) for node in order for parent in links[id(node)].parents)
    leaves = [node for node in order if not links[id(node)].parents]
    has_labels = any(map(foreign.label_in, leaves))
    constants = {
        id(leaf)
        for leaf in leaves
        if id(leaf) not in variables
        if uses[id(leaf)] == 1 and not foreign.label_in(leaf) and foreign.holds_an_int(leaf)
        if has_labels or foreign.data_in(leaf) == -1
    }
    for parents, *_ in links.values():
        if parents and constants.issuperset(map(id, parents)):
            constants.remove(id(parents[0]))  # the op was called on a node
    return constants


def _mirror(node: Any, links: Links, mirrors: dict[int, Any]) -> Mirror:
    data, parents = foreign.data_in(node), links.parents
    slopes = None if links.sent is None else {id(x.receiver): x.local for x in links.sent}
    reading = recognise(node, parents, slopes) if parents else None
    if reading:
        mirror = Mirror.of(node, _applied(reading, mirrors))
        if reading.gives(data):
            mirror.faults = list(_rule_faults(mirror, reading, links, mirrors))
        else:
            if remakes(reading, node):  # else some data has changed since, which is no mistake
                numbers = f"{data:.6g}, where {mirror.data:.6g} is right"
                mirror.faults = [Fault(mirror, None, Mistake.FORWARD, numbers)]
            mirror.data = data
    else:
        # An op that we do not know has the derivatives that the class gives it.
        rest = dict(slopes or {})
        local_grads = [rest.pop(id(x), math.nan if slopes is None else 0.0) for x in parents]
        name = [*foreign.op_names(node)[-1:], "op"][0]
        operands = [mirrors[id(parent)] for parent in parents]
        value = Value(data, operands, local_grads, _op=name) if parents else Value(data)
        mirror = Mirror.of(node, value)
        mirror.faults = list(_rule_faults(mirror, None, links, mirrors))
    mirror.label, mirror.grad = foreign.label_in(node), foreign.grad_in(node)
    return mirror


def _applied(reading: Reading, mirrors: dict[int, Any]) -> Value:
    args = [x if type(x) is float else mirrors[id(x)] for x in reading.args]
    return args[0] ** args[1] if reading.op is ops.pow else reading.op(*args)


def _rule_faults(
    mirror: Mirror, reading: Reading | None, links: Links, mirrors: dict[int, Any]
) -> Iterator[Fault]:
    slopes = {id(edge.receiver): edge.local for edge in links.sent or ()}
    wrong = reading.wrong_slopes(slopes) if reading else {}
    unlisted = set(map(id, links.parents[links.listed :])) if reading else ()
    for receiver, local, mistake in links.sent or ():
        if not isinstance(parent := mirrors[id(receiver)], Value):
            continue
        if reading and id(receiver) in wrong:
            is_own = reading.op is ops.mul and local == parent.data
            numbers = f"{local:.6g}, where {wrong[id(receiver)]:.6g} is right"
            yield Fault(mirror, parent, Mistake.NOT_SWAPPED if is_own else Mistake.FORMULA, numbers)
        elif mistake or id(receiver) in unlisted:
            yield Fault(mirror, parent, mistake or Mistake.LEFT_OUT)


def _first_wrong_data(order: Sequence[Value]) -> Mark | None:
    for value in order:
        for fault in faults_of(value):
            if value.operation and fault.mistake is Mistake.FORWARD:
                right = value.operation.forward(*map(data_of, value.parents))
                return Mark(value, "data", right, cause=str(fault))
    return None


def _first_wrong_grad(order: Sequence[Value]) -> Mark | None:
    """The first wrong gradient, if the graph is in a state in which its gradients can be judged."""
    if any(_has_changed(value) for value in order) or not (mark := first_departure(order)):
        return None
    for fault in (fault for value in order for fault in faults_of(value)):
        if fault.mistake is not Mistake.LEFT_OUT and fault.parent is mark.node:
            return mark._replace(sender=fault.node, cause=str(fault))
        # A node that was left out gets its gradient, and it is its parents that go without.
        if fault.mistake is Mistake.LEFT_OUT and fault.parent is mark.sender:
            return mark._replace(cause=str(fault))
    if order[-1].grad != 1:  # a part of a larger graph, whose other parts have sent gradients too
        return None
    if mark.node.grad == 0:
        harmless = "the backward pass has not come this far yet"
    else:
        harmless = "a gradient from elsewhere or from an earlier backward() was added in"
    cause = f"Either {harmless}, or the class has a mistake, which check_engine can name."
    return mark._replace(cause=cause)


def _has_changed(value: Value) -> bool:
    """Whether some data was changed after this was computed, as by a step of training."""
    op, numbers = value.operation, tuple(map(data_of, value.parents))
    return op is not None and not op.by_user and not Reading(op, numbers).gives(value.data)


def first_departure(order: Sequence[Value]) -> Mark | None:
    """The first `.grad`, back from the last of `order`, that the chain rule does not bear out."""
    mark = _departure(order, leaves_only=False)
    # Some engines clear the gradients of computed nodes once they have passed them on.
    if mark and mark.node.grad == 0 and not _departure(order, leaves_only=True):
        return None
    return mark


def _departure(order: Sequence[Value], leaves_only: bool) -> Mark | None:
    incoming: dict[int, list[tuple[Value, float, float]]] = defaultdict(list)
    for value in reversed(order):
        grad, edges = value.grad, incoming[id(value)]
        shares = [upstream * local for _, upstream, local in edges]
        right = sum(shares)
        # The second term allows for a slope such as 1 − t², which loses its digits near 0.
        slack = sum(abs(upstream) * (1e-5 * abs(local) + 1e-7) for _, upstream, local in edges)
        if edges and leaves_only and value.operation:
            grad = right
        elif edges and math.isfinite(right) and not abs(grad - right) <= slack:
            # Blame the edge whose share is missing, or has come twice, if there is one.
            misfits = [abs(abs(grad - right) - abs(share)) for share in shares]
            return Mark(value, "grad", right, edges[misfits.index(min(misfits))][0])
        for parent, local in zip(value.parents, value.recorded_grads):
            incoming[id(parent)].append((value, grad, local or 0.0))
    return None
