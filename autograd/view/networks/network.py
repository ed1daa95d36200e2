"""A network as a textbook shows it: units in columns, joined by weighted connections."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from autograd.engine import Value
from autograd.view.networks.weighted_sums import Firing
from autograd.view.text import abridge

_MOST_NAMES = 8


@dataclass(eq=False, slots=True)
class Unit:
    """One circle. A number that is not known is None.

    Attributes:
        kind: "input", "neuron", or "computed" for anything else, such as a loss.
        column: Larger than that of every unit that it reads.
        delta: The gradient of a neuron's weighted sum; of any other unit, its own gradient.
        operation: A neuron's activation, or what a computed unit does.
        layer: The path of the layer that holds it, such as `layers[0]`.
        number: Its place in that layer, or else in its column, from 0.
        is_hidden: Whether a neuron depends on it.
        value, firing: The Value that it puts out, and a neuron's weighted sum.
        firings: That neuron's weighted sum in each sample of a batch.
        leaves: What acts on it from outside the weighted sums, such as a target or a gain.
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
    firings: Sequence[Firing] = ()
    leaves: list[Unit] = field(default_factory=list)
    number: int = 0
    is_hidden: bool = False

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
    """Units by column, remarks for the caption, and the names that the user gave the leaves."""

    def __init__(self, units: Iterable[Unit]) -> None:
        self.arrange(units)
        self.notes: list[str] = []
        self.named: dict[str, None] = {}

    def arrange(self, units: Iterable[Unit]) -> None:
        """Sort these units into their columns."""
        self.units = sorted(units, key=lambda unit: unit.column)
        self.columns = [list(units) for _, units in groupby(self.units, lambda unit: unit.column)]

    def caption(self, written: Container[str]) -> list[str]:
        """The notes, and the named leaves that a picture with these names in it lacks."""
        names = [abridge(name) for name in self.named if name not in written]
        if len(names) > _MOST_NAMES + 1:
            names[_MOST_NAMES:] = [f"and {len(names) - _MOST_NAMES:,} more"]
        missing = f'Not named here: {", ".join(names)}. detail="op" shows everything.'
        return self.notes + [missing] * bool(names)


def heading(column: Sequence[Unit]) -> tuple[str, str]:
    """A column's name, and the activation or op that its units share."""
    neurons = [unit for unit in column if unit.kind == "neuron"]
    if not neurons:
        if all(unit.kind == "input" for unit in column):
            return "inputs" if len(column) > 1 else "input", ""
        return "", _shared(unit.operation for unit in column)
    role = "hidden" if any(unit.is_hidden for unit in neurons) else "output"
    layer = _shared(unit.layer for unit in neurons) or role
    return layer, _shared(unit.operation for unit in neurons)


def _shared(words: Iterable[str]) -> str:
    distinct = set(words)
    return distinct.pop() if len(distinct) == 1 else ""


def ends(n: int, most: int) -> list[int | None]:
    """The indices below `n`; if they are too many, the first and last few around a None."""
    if n <= most:
        return [*range(n)]
    return [*range(most // 2), None, *range(n - (most - 1) // 2, n)]
