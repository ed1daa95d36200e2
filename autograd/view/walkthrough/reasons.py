"""Why a number is zero, tiny, infinite or nan, traced back to the node where that began.

A cause is the number of a clause, or 0 for none. Which cause a number inherits is a quantity like
any other, so the page works it out again after an edit, and chooses as Python would.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import itemgetter

from autograd.core import ops
from autograd.core.ieee import Number, select
from autograd.core.operation import negation
from autograd.view.graphs import notation
from autograd.view.graphs.notation import Spelling, by_name
from autograd.view.graphs.snapshot import Node, is_stale
from autograd.view.phrases import Choice, Numeral, Phrase, When, say
from autograd.view.quantities import ZERO, Quantity, derive
from autograd.view.walkthrough import causes
from autograd.view.walkthrough.causes import is_finite, is_flattening, is_nan, is_zero
from autograd.view.walkthrough.passes import Flow, Passes

TINY = 1e-4
_SMALL = 0.02  # as a slope: a sigmoid beyond ±3.9, a tanh beyond ±2.6
_STALE = "Some .data was changed after this was computed; backward uses the old numbers."
_COUNT_DIGITS = Quantity(6.0)  # extra digits, so that a count is never rounded
_KINDS = "zero", "tiny", "nan", "inf", "−inf"
# The clauses that name no node come first. Each subject has five in a row, from this number on.
_SUBJECTS = {"The gradient": 4, "The derivative": 9, "This path's share": 14, "The total": 19}
_VANISHING, _NOTHING, _LITTLE = 1, 2, 3
_FIXED = (
    "",
    "the factors along the path multiply to almost nothing (a vanishing gradient)",
    "Nothing passes",
    "Only a small share passes",
    *(f"{subject} is {kind}" for subject in _SUBJECTS for kind in _KINDS),
)


class Reasons:
    """The notes of one walkthrough. `name` is how they call a node."""

    def __init__(self, passes: Passes, name: Spelling = by_name) -> None:
        self._passes, self._name = passes, name
        self._clauses: list[Callable[[], Phrase]] = [partial(str, words) for words in _FIXED]
        self._subject = _SUBJECTS["The derivative" if passes.source else "The gradient"]
        self._faults: dict[Node, Quantity] = {}  # the cause of data that is not finite
        self._zeros: dict[Node, Quantity] = {}  # the cause of data that is 0
        for node in passes.nodes:
            self._faults[node], self._zeros[node] = self._fault(node), self._zero(node)

    def _add(self, clause: Callable[..., Phrase], *arguments: object) -> int:
        """The number of a new clause, which is worded only if it is ever read."""
        self._clauses.append(partial(clause, *arguments))
        return len(self._clauses) - 1

    def _read(self, cause: Quantity) -> Phrase:
        return Choice(cause, self._clauses)

    def _because(self, verdict: Quantity, cause: Quantity, otherwise: Phrase = "") -> Phrase:
        return When(
            verdict, say("{}, because {}.", self._read(verdict), self._read(cause)), otherwise
        )

    def _first_fault(self, *nodes: Node) -> Quantity:
        faults = [self._faults.get(node, ZERO) for node in nodes] or [ZERO]
        return derive(_any, *faults) if faults[1:] else faults[0]

    # The forward pass

    def on_data(self, node: Node) -> Phrase:
        """A remark on a node's data, where it needs one."""
        stale: Phrase = ""
        if is_stale(node.op, [parent.data for parent in node.parents], node.data):
            # The condition starts out true, and its formula makes it false at the first edit.
            stale = When(Quantity(True, lambda x: x < x, [node.quantity]), _STALE)
        return When(self._faults[node], (self._read(self._faults[node]), "."), stale)

    def on_any_data(self, nodes: Sequence[Node]) -> Phrase:
        """A remark on the first of a matrix's entries that needs one."""
        fault = self._first_fault(*nodes)
        return When(fault, (self._read(fault), "."))

    def _fault(self, node: Node) -> Quantity:
        if self._passes.is_large and is_finite(node.data):  # no edit can change that
            return ZERO
        own = self._add(self._fault_in_full, node)
        self._add(self._fault_in_brief, node)
        faulty = (parent for parent in node.parents if parent in self._faults)
        pairs = (x for parent in faulty for x in (parent.quantity, self._faults[parent]))
        return derive(partial(_fault, own), node.quantity, *pairs)

    def _fault_in_brief(self, node: Node) -> Phrase:
        return say(
            "{} is {}: {}", self._name(node), Numeral(node.quantity), causes.not_finite(node)
        )

    def _fault_in_full(self, node: Node) -> Phrase:
        earlier = self._first_fault(*node.parents)
        more: Phrase = ""
        if 0 < len(node.parents) <= 2:
            culprit = node.parents[notation.op_name(node) in causes.DIVISIONS]
            zero = self._zeros.get(culprit, ZERO)
            more = When(
                zero, say(", and {} is 0 because {}", self._name(culprit), self._read(zero))
            )
        return self._fault_in_brief(node), When(earlier, (", and ", self._read(earlier)), more)

    def _zero(self, node: Node) -> Quantity:
        name, found = notation.op_name(node), []
        if not node.parents:
            return ZERO
        if node.op is ops.relu:
            found.append(Quantity(self._add(causes.closed, node, 0, self._name)))
        if name in ("div", "exp", "pow"):  # as in 1 / inf; the brief clause follows the full one
            fault = self._first_fault(*node.parents)
            found.append(derive(lambda cause: select(cause != 0, cause + 1, 0), fault))
        if node.op is ops.exp:
            words = "exp({}) is too small for a float64"
            found.append(Quantity(self._add(say, words, Numeral(node.parents[0].quantity))))
        # 1 − sigmoid(40) is 0 because the sigmoid has rounded to 1.
        for suspect in node.parents if name in ("sub", "add") else [node]:
            if suspect.parents and is_flattening(suspect):
                slope = self._passes.local(suspect, 0)
                own = self._add(causes.saturated, suspect, slope, self._name)
                found.append(derive(partial(_if_level, own), slope))
        if name == "mul" or len(node.parents) == 1:
            found += [self._zeros.get(parent, ZERO) for parent in node.parents]
        if not found:
            return ZERO
        return derive(lambda x, *each: select(x == 0.0, _any(*each), 0), node.quantity, *found)

    # The pass of derivatives

    def on_flow(self, flow: Flow) -> Phrase:
        """A remark on one edge of the second pass, where it needs one."""
        node, (cause, origin, own) = flow.node, self._traced[0][flow.sent]
        sender = flow.parent if self._passes.source else node
        unreached = self._add(say, "Nothing reached {}", self._name(sender))
        judge = partial(_verdict, self._subject, unreached, own if is_flattening(node) else -1)
        verdict = derive(judge, cause, flow.is_fed, flow.is_open, flow.before, flow.sent)
        began_here = derive(_is_first_nan, node.quantity, *(p.quantity for p in node.parents[:2]))
        words = "The formula gives a number, but it means nothing, as {}."
        note = self._because(
            verdict, cause, When(began_here, say(words, self._read(self._faults[node])))
        )
        if flow.before is ZERO:
            return note
        on_join = derive(partial(_verdict_on_join, own + 2), origin, flow.sent, flow.total)
        return self._because(on_join, origin, note)

    def on_total(self, node: Node) -> Phrase:
        """A remark on a node's whole gradient, where it needs one."""
        origin = self._traced[1].get(node, ZERO)
        judge = partial(_verdict_on_total, self._subject)
        return self._because(derive(judge, origin, self._passes.total(node)), origin)

    def on_any_total(self, nodes: Sequence[Node]) -> Phrase:
        """A remark on the first entry of a gradient that needs one, and a count of its like."""
        origins = self._traced[1]
        pairs = [x for n in nodes for x in (origins.get(n, ZERO), self._passes.total(n))]
        found = derive(partial(_first_remarkable, self._subject), *pairs)
        verdict, origin, count = (derive(itemgetter(i), found) for i in range(3))
        words = "{} in {} of its {} entries; in the first, because {}."
        parts = (
            self._read(verdict),
            Numeral(count, extra=_COUNT_DIGITS),
            f"{len(nodes):,}",
            self._read(origin),
        )
        if len(nodes) == 1:
            return self._because(verdict, origin)
        return When(verdict, say(words, *parts))

    @cached_property
    def _traced(
        self,
    ) -> tuple[dict[Quantity, tuple[Quantity, Quantity, int]], dict[Node, Quantity]]:
        """For each edge: the cause of what it sends, that of the total after it, and its own first
        clause. Then, for each node, the cause of its gradient."""
        passes, edges = self._passes, {}
        start = passes.source or passes.output
        seeded = self._add(say, "{} starts with {}", self._name(start), Numeral(passes.seed))
        origins = {start: Quantity(0 if _is_healthy(passes.seed.value) else seeded)}
        for flow in passes.flows:
            sender, receiver = flow.node, flow.parent
            if passes.source:
                sender, receiver = receiver, sender
            # An edge's three clauses are `own`, `own + 1` and `own + 2` in the formulas below.
            own = self._add(self._slope_clause, flow)
            self._add(self._overflow_clause, receiver)
            self._add(self._cancel_clause, flow, receiver)
            numbers = flow.is_fed, flow.is_open, flow.upstream, flow.local, flow.sent
            cause = derive(partial(_cause, own), origins[sender], *numbers)
            if earlier := origins.get(receiver):
                numbers = earlier, flow.is_join, flow.before, flow.sent, flow.total
                origins[receiver] = derive(partial(_origin, own), cause, *numbers)
            else:
                origins[receiver] = derive(_first_origin, cause, flow.total)
            edges[flow.sent] = cause, origins[receiver], own
        return edges, origins

    def _overflow_clause(self, node: Node) -> Phrase:
        return "the chain rule overflows a float64 at ", self._name(node)

    def _cancel_clause(self, flow: Flow, node: Node) -> Phrase:
        if flow.before is ZERO:
            return ""
        how = When(derive(is_zero, flow.total), "", "almost ")
        return say("the paths into {} {}cancel", self._name(node), how)

    def _slope_clause(self, flow: Flow) -> Phrase:
        """Why an edge is cut, or its local derivative is small or not finite."""
        node, position, name = flow.node, flow.position, self._name
        if node.op in (ops.add, ops.sub, ops.neg):
            return ""
        vanishes, other = derive(is_zero, flow.local), notation.cofactor(node, position)
        fault = self._first_fault(*([other] if other else [node, *node.parents[:2]]))
        faulty = self._read(fault)
        if other:
            clause = say("{} is multiplied by {}", name(flow.parent), name(other))
            if other.role != "constant":
                zero = self._zeros.get(other, ZERO)
                why = When(zero, (" because ", self._read(zero)))
                clause = clause, ", which is ", Numeral(other.quantity), why
            return When(fault, faulty, clause)
        if is_flattening(node):
            small = causes.saturated(node, flow.local, name)
        elif notation.op_name(node) == "cross_entropy":
            words = "softmax gives {} almost the probability that the label asks for (p − y = {})"
            small = say(words, name(flow.parent), Numeral(flow.local))
        else:
            small = say("{} hardly changes with {}", name(node), name(flow.parent))
            small = When(vanishes, When(fault, faulty, causes.flat(node, position, name)), small)
        large = When(fault, faulty, causes.steep(node, position, name))
        clause = When(derive(is_finite, flow.local), small, large)
        return When(flow.is_open, clause, causes.closed(node, position, name))


# The formulas that choose. Each runs on numbers in Python, and once on symbols for the page.


def _first(*cases: tuple[Number, Number], otherwise: Number = 0) -> Number:
    """`if`, `elif` and `else`, from pairs of a condition and a result."""
    for condition, result in reversed(cases):
        otherwise = select(condition, result, otherwise)
    return otherwise


def _any(*each: Number) -> Number:
    """The first cause that is not 0."""
    return _first(*((cause != 0, cause) for cause in each))


def _is_healthy(x: Number) -> Number:
    return (abs(x) >= _SMALL) & is_finite(x)


def _if_level(own: int, slope: Number) -> Number:
    return select(abs(slope) < 1e-12, own, 0)


def _is_first_nan(x: Number, *arguments: Number) -> Number:
    """Whether x is nan although all its arguments are finite."""
    return is_nan(x) & causes.are_finite(*arguments)


def _fault(own: int, x: Number, *pairs: Number) -> Number:
    if is_finite(x) is True:  # Python need not look through the parents
        return 0
    # An infinity alone does not explain a nan: inf − inf is a new event.
    alike = (
        (select(is_nan(x), is_nan(data), cause != 0), cause)
        for data, cause in zip(pairs[::2], pairs[1::2])
    )
    return _first((is_finite(x), 0), *alike, otherwise=own)


def _cause(
    own: int,
    inherited: Number,
    is_fed: Number,
    is_open: Number,
    upstream: Number,
    local: Number,
    sent: Number,
) -> Number:
    """Of the two factors, the one that does more harm gets the blame."""
    is_to_blame = (abs(local) < _SMALL) & ((abs(local) <= abs(upstream)) | (inherited == 0))
    return _first(
        (negation(is_fed), inherited),
        (negation(is_open), own),
        (negation(is_finite(upstream)), inherited),
        (negation(is_finite(local)), own),
        (negation(is_finite(sent)), own + 1),
        (upstream == 0.0, inherited),
        (is_to_blame, own),
        ((abs(sent) < _SMALL) & (inherited != 0), inherited),
        (abs(sent) < TINY, _VANISHING),
    )


def _first_origin(cause: Number, total: Number) -> Number:
    return select(_is_healthy(total), 0, cause)


def _origin(
    own: int,
    cause: Number,
    earlier: Number,
    is_join: Number,
    before: Number,
    sent: Number,
    total: Number,
) -> Number:
    """Where paths join, the larger share decides."""
    turns_tiny = (abs(total) < TINY) & ((abs(before) >= TINY) | (abs(sent) >= TINY))
    return _first(
        (_is_healthy(total), 0),
        (is_nan(before), earlier),
        (negation(is_finite(sent)), cause),
        (negation(is_finite(before)), earlier),
        (negation(is_finite(total)), own + 1),
        (turns_tiny | (abs(total) < _SMALL * abs(sent)), own + 2),
        (negation(is_join) | (abs(sent) > abs(before)), cause),
        otherwise=earlier,
    )


def _is_remarkable(x: Number) -> Number:
    return negation((abs(x) >= TINY) & is_finite(x))


def _kind(x: Number) -> Number:
    """Its place in `_KINDS`."""
    return _first((x == 0.0, 0), (is_finite(x), 1), (is_nan(x), 2), (x > 0.0, 3), otherwise=4)


def _verdict(
    subject: int,
    unreached: int,
    saturation: int,
    cause: Number,
    is_fed: Number,
    is_open: Number,
    before: Number,
    sent: Number,
) -> Number:
    # Where other paths have brought something, it is not the whole gradient that is small.
    whose = select(before == 0.0, subject, _SUBJECTS["This path's share"])
    return _first(
        (negation(is_fed), unreached),
        (negation(is_open), _NOTHING),
        (_is_remarkable(sent), whose + _kind(sent)),
        (cause == saturation, _LITTLE),
    )


def _verdict_on_join(cancelling: int, origin: Number, sent: Number, total: Number) -> Number:
    """A total needs a note of its own if its paths cancel, or if it alone is not finite."""
    is_due = (origin == cancelling) | (is_finite(sent) & negation(is_finite(total)))
    return select(is_due, _verdict_on_total(_SUBJECTS["The total"], origin, total), 0)


def _verdict_on_total(subject: int, origin: Number, total: Number) -> Number:
    return select(_is_remarkable(total) & (origin != 0), subject + _kind(total), 0)


def _first_remarkable(subject: int, *pairs: Number) -> tuple[Number, Number, Number]:
    """From origins and totals in turn: the first verdict, its origin, and how many share it."""
    origins = pairs[::2]
    verdicts = [*map(partial(_verdict_on_total, subject), origins, pairs[1::2])]
    verdict = _any(*verdicts)
    origin = _first(*((each != 0, cause) for each, cause in zip(verdicts, origins)))
    return verdict, origin, sum(select(each == verdict, 1.0, 0.0) for each in verdicts)
