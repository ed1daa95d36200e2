"""A loss as a sum of scaled terms, with its cross-entropies recognised for what they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from autograd.core import ieee, ops
from autograd.view.graphs.notation import op_name
from autograd.view.graphs.snapshot import Node
from autograd.view.walkthrough.passes import Flow
from autograd.view.walkthrough.softmax import Softmax, softmax_of, unshifted

# ± the log of a probability: the logits, the class and the sign. A sigmoid has classes 0 (p) and 1.
_LogShare = tuple[tuple[Node, ...], int, int]


class CrossEntropy(NamedTuple):
    """`scale × −Σ y log p`, whose gradient at the logits is `scale × (p − y)`.

    Attributes:
        targets: The y of each logit.
        terms: The terms of the loss that it stands for, each with its scale.
    """

    scale: float
    softmax: Softmax
    targets: Sequence[Node]
    terms: Sequence[tuple[float, Node]]


class LossTerms:
    """Splits an output at its sums and constant factors, down to the nodes in `stops`.

    Attributes:
        terms: Each term that is no cross-entropy, with its scale.
        inner: The nodes that no longer need a formula of their own.
    """

    def __init__(
        self,
        output: Node,
        uses: Mapping[Node, Sequence[Flow]],
        stops: Container[Node],
        softmaxes: Sequence[Softmax],
    ) -> None:
        self.terms: list[tuple[float, Node]] = []
        self.inner: set[Node] = set()
        self.cross_entropies: list[CrossEntropy] = []
        stack = [(1.0, output)]
        while stack:
            scale, node = stack.pop()
            is_free = node is output or (node not in stops and len(uses.get(node, ())) == 1)
            if is_free and not _log_share(node) and (parts := _linear(node)):
                self.inner.add(node)
                stack += [(scale * k, part) for k, part in reversed(parts)]
            elif node.role != "constant" or node.data != 0:  # sum() starts from 0
                self.terms.append((scale, node))
        self._gather(
            [term for term in self.terms if term[1] is output or term[1] not in stops],
            uses,
            softmaxes,
        )

    def _gather(
        self,
        terms: Sequence[tuple[float, Node]],
        uses: Mapping[Node, Sequence[Flow]],
        softmaxes: Sequence[Softmax],
    ) -> None:
        """Take out the terms that are logs of probabilities, in a group for each row of logits."""
        logs = {node for _, node in terms if node.op is ops.log}
        logged, written_out = _logged(logs, uses, softmaxes)
        groups: defaultdict[tuple[Node, ...], list[tuple[float, Node, int, float]]]
        groups = defaultdict(list)
        for scale, node in terms:
            if found := logged.get(node) or _log_share(node):
                logits, index, sign = found
                groups[logits].append((scale, node, index, -sign * scale))
        for logits, group in groups.items():
            total = sum(weight for *_, weight in group)
            indices = {index for _, _, index, _ in group}
            if total <= 0 or min(weight for *_, weight in group) < 0:
                continue
            if len(logits) == 1 == len(indices) and logits not in written_out:
                continue  # a softplus alone may be anything
            targets = [
                Node("input", sum(weight for *_, index, weight in group if index == i) / total)
                for i in range(len(logits))
            ]
            softmax = written_out.get(logits) or softmax_of(logits)
            members = [(scale, node) for scale, node, *_ in group]
            self.cross_entropies.append(CrossEntropy(total, softmax, targets, members))
            self.inner.update(softmax.inner)
            stack, ends = [node for _, node in members], {*logits, *softmax.shares}
            while stack:
                if (node := stack.pop()) not in ends and node not in self.inner:
                    self.inner.add(node)
                    stack += node.parents
        taken = {node for each in self.cross_entropies for _, node in each.terms}
        self.terms = [term for term in self.terms if term[1] not in taken]


def _linear(node: Node) -> list[tuple[float, Node]]:
    """The node as a sum of its parents with constant factors, if it is one."""
    name, parents = op_name(node), node.parents
    signs = {"add": (1.0, 1.0), "sub": (1.0, -1.0), "neg": (-1.0,)}
    if name in signs:
        return [*zip(signs[name], parents)]
    if name in ("mul", "div") and parents and parents[1].role == "constant":
        return [(parents[1].data if name == "mul" else ieee.div(1.0, parents[1].data), parents[0])]
    if name == "mul" and parents and parents[0].role == "constant":
        return [(parents[0].data, parents[1])]
    return []


def _logged(
    logs: Iterable[Node], uses: Mapping[Node, Sequence[Flow]], softmaxes: Sequence[Softmax]
) -> tuple[dict[Node, _LogShare], dict[tuple[Node, ...], Softmax]]:
    """Of these logs, those of probabilities that nothing else uses; and whose those are."""
    place = {p: (each, i) for each in softmaxes for i, p in enumerate(each.shares)}
    found: dict[Node, tuple[Softmax, int]] = {}
    readers = set()  # the nodes that lead from a probability to its log, and nowhere else
    for log in logs:
        p = reader = log.parents[0]
        is_complement = (
            p.op is ops.sub and p.parents[0].role == "constant" and p.parents[0].data == 1
        )
        if is_complement := is_complement and len(uses[p]) == 1:
            p = p.parents[1]
        if p.op is ops.sigmoid:
            found[log] = Softmax(p.parents, [p]), int(is_complement)
        elif p in place and not is_complement:
            found[log] = place[p]
        if log in found:
            readers.add(reader if is_complement else log)
    groups = {tuple(each.logits): each for each, _ in found.values()}
    closed = {
        logits: each
        for logits, each in groups.items()
        if all(use.node in readers for p in each.shares for use in uses.get(p, ()))
    }
    shares = {log: (tuple(each.logits), i, 1) for log, (each, i) in found.items()}
    return {log: share for log, share in shares.items() if share[0] in closed}, closed


def _log_share(node: Node) -> _LogShare | None:
    """What the node is the log of, if it goes straight from logits to that."""
    name, parents = op_name(node), node.parents
    if name == "cross_entropy":
        return tuple(parents[1:]), int(parents[0].data), -1
    if name == "softplus":  # softplus(−z) is −log p, and softplus(z) is −log(1 − p)
        is_negated = parents[0].op is ops.neg
        return (parents[0].parents[0] if is_negated else parents[0],), 0 if is_negated else 1, -1
    if name == "sub":
        for sign, (total, logit) in (-1, parents), (1, parents[::-1]):
            if total.op is ops.log_sum_exp and logit in total.parents and len(total.parents) > 1:
                return tuple(unshifted(total.parents)), total.parents.index(logit), sign
    return None
