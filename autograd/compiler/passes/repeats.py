"""Finding candidate loops: each instruction becomes a letter, and the text is searched."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, count
from operator import ne
from typing import Any

from autograd.compiler.passes.blocks import LONG_LOOP
from autograd.compiler.passes.dataflow import Dataflow

_MIN_SAVING = 24  # a loop must save this many instructions
_PROBE = 4  # the search looks for the next occurrence of this many letters


def as_text(graph: Dataflow, order: Sequence[int]) -> str:
    """One letter for each kind of instruction, so that string search can find the repeats."""
    nodes, varying = graph.nodes, graph.varying
    kinds: list[Any] = [nodes[i][0] for i in order]
    if order and varying[order[0]]:  # uniform and varying arguments lie in different memories
        kinds = [(kind, *map(varying.__getitem__, nodes[i][1:])) for kind, i in zip(kinds, order)]
    letters = {kind: chr(n) for n, kind in enumerate(dict.fromkeys(kinds), ord("A"))}
    return "".join(map(letters.__getitem__, kinds))


def next_repeat(text: str, start: int, longest: int) -> tuple[int, int, int] | None:
    """The first stretch from here on that is worth a loop, as `(start, period, end)`."""
    for first in range(start, len(text) - _MIN_SAVING, 1 if len(text) < 5000 else _PROBE):
        period, end = _best_repeat(text, first, longest)
        if period:
            return first, period, end
    return None


def prefers_inner_loop(inner_iterations: int, outer_iterations: int) -> bool:
    """Whether to unroll an outer loop, because its inner loop is far better to vectorise."""
    return inner_iterations >= max(LONG_LOOP, 4 * outer_iterations)


def is_mostly_inner_loops(body: str, iterations: int) -> bool:
    """Whether most of a loop's body consists of loops with far more iterations than it has."""
    end = covered = 0
    while prefers_inner_loop(len(body), iterations) and (
        found := next_repeat(body, end, len(body) // LONG_LOOP)
    ):
        start, period, end = found
        covered += end - start if prefers_inner_loop((end - start) // period, iterations) else 0
    return 2 * covered > len(body)


def _best_repeat(text: str, start: int, longest: int) -> tuple[int, int]:
    """The period of the best loop that starts here (0 if there is none), and where it ends."""
    best, best_saving = (0, 0), _MIN_SAVING
    probe, after = text[start : start + _PROBE], start + 1
    for _ in range(24):
        again = text.find(probe, after, start + longest + len(probe))
        if again < 0:
            break
        period, end = again - start, again
        body = text[start:again]
        while text.startswith(body, end):
            end += period
        # A longer body must win clearly, as it costs more to compile.
        saving = end - start - 2 * period
        if end > again and saving + period > best_saving and (not best[0] or saving > best_saving):
            best, best_saving = (period, end), max(saving, _MIN_SAVING)
        after = max(again + 1, end - period + 1)
        probe = text[start : max(after, start + _PROBE)]  # any longer body starts with this
    period, end = best
    differences = compress(count(), map(ne, text[end : end + period], text[start : start + period]))
    return period, min(end + next(differences, period), len(text))
