"""A network as a textbook shows it: units in columns, joined by weighted connections."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from autograd.engine import Value
from autograd.view.networks.weighted_sums import Firing


@dataclass(eq=False, slots=True)
class Unit:
    """One circle. A number that is not known is None.

    Attributes:
        kind: "input", "neuron", or "computed" for anything else, such as a loss.
        column: Larger than that of every unit that it reads.
        delta: The gradient of a neuron's weighted sum; of any other unit, its own gradient.
        operation: A neuron's activation, or what a computed unit does.
        layer: The path of the layer that holds it, such as `layers[0]`.
        value, firing: In a graph, the Value that it puts out, and a neuron's weighted sum.
    """

    name: str
    kind: str
    column: int
    output: float | None = None
    delta: float | None = None
    bias: float | None = None
    bias_grad: float | None = None
    operation: str = ""
    layer: str = ""
    incoming: list[Connection] = field(default_factory=list, repr=False)
    bias_label: str = ""
    value: Value | None = None
    firing: Firing | None = None

    @property
    def gradient(self) -> float | None:
        """What colours it: the delta, or the bias's gradient, which is the deltas' sum."""
        if self.kind == "computed":
            return None  # a loss's own gradient of 1 says nothing, and would pale the rest
        return self.bias_grad if self.delta is None else self.delta


@dataclass(eq=False, slots=True)
class Connection:
    """An edge from `source`. One without a weight stands for ops that are not drawn.

    Attributes:
        label: What the user called the weight.
        term: Which product of its neuron's firing it is.
    """

    source: Unit
    weight: float | None = None
    gradient: float | None = None
    label: str = ""
    term: int = 0


class Network:
    """Units by column, and remarks for the caption."""

    def __init__(self, units: Iterable[Unit], notes: Sequence[str] = ()) -> None:
        self.units = sorted(units, key=lambda unit: unit.column)
        self.columns = [list(units) for _, units in groupby(self.units, lambda unit: unit.column)]
        self.notes = list(notes)


def heading(column: Sequence[Unit], position: int) -> tuple[str, str]:
    """A column's name, and the activation or op that its units share."""
    neurons = [unit for unit in column if unit.kind == "neuron"]
    if not neurons:
        if all(unit.kind == "input" for unit in column):
            return "inputs" if len(column) > 1 else "input", ""
        return "", _shared(unit.operation for unit in column)
    layer = _shared(unit.layer for unit in neurons) or f"layer {position}"
    return layer, _shared(unit.operation for unit in neurons)


def _shared(words: Iterable[str]) -> str:
    distinct = set(words)
    return distinct.pop() if len(distinct) == 1 else ""


def ends(n: int, most: int) -> list[int | None]:
    """The indices below `n`; if they are too many, the first and last few around a None."""
    if n <= most:
        return [*range(n)]
    return [*range(most // 2), None, *range(n - (most - 1) // 2, n)]
