"""A recording: the ops of one run of a function, and the conditions under which it is true.

    x if x > 0 else -x, run at 3       0: input      2: lt 1 0      guard: 2 is true
                                       1: 0.0                       output: 0

Each step has a slot, numbered from 0, and its arguments are earlier slots.
"""

from __future__ import annotations

import copy
import operator
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import repeat

import numpy as np

from autograd.core import ieee, ops
from autograd.core.arrays.ufuncs import UFUNCS
from autograd.core.ieee import Number
from autograd.core.operation import BUILT_IN, Op, data_of, gate, negation
from autograd.engine import Value


def _no_gradient(*args_and_out: Number) -> list[None]:
    return [None] * (len(args_and_out) - 1)


def _step(name: str, forward: Callable[..., Number] = lambda *args: 0.0) -> Op:
    return Op(name, forward, _no_gradient, arity=None)


def has_gradient(op: Op) -> bool:
    """Whether a gradient can pass through this kind of step."""
    return op.partials is not _no_gradient


INPUT, CONSTANT, CAPTURED = _step("input"), _step("constant"), _step("captured")
# The same number as a leaf: gradients stop here.
LEAF = _step("leaf", lambda x: x)
# A backward pass from its first argument to the others; and what one found for one of them.
SWEEP, DERIVATIVE = _step("sweep"), _step("derivative")


def _given_partials(data: Number, *rest: Number) -> list[Number]:
    count = len(rest) // 2
    return [None, *rest[count:-1], *[None] * count]


# `Value(data, parents, local_grads)`, with all three as its arguments.
GIVEN = Op("given", lambda data, *rest: data, _given_partials, arity=None)

# `sum` of any number of terms, from the left.
TOTAL = Op(
    "sum", lambda *xs: reduce(operator.add, xs), lambda *xs: (1.0,) * (len(xs) - 1), arity=None
)
SQUARES = Op(
    "sum of squares",
    lambda *xs: reduce(operator.add, (x * x for x in xs)),
    lambda *xs: [2.0 * x for x in xs[:-1]],
    arity=None,
)
# The same number in another slot, through which gradients pass.
COPY = Op("copy", lambda x: x, lambda x, out: (1.0,))


def _contest(sign: float, best: Number, *others: Number) -> tuple[Number, list[Number]]:
    """The winner, and whether each of the others beat those before it."""
    wins = []
    for x in others:
        wins.append(x > best if sign > 0 else x < best)
        best = ieee.select(wins[-1], x, best)
    return best, wins


def _extreme_partials(*args_and_out: Number) -> list[Number]:
    gates, is_unbeaten = [], True
    for wins in reversed(_contest(*map(data_of, args_and_out[:-1]))[1]):
        gates.append(gate(wins & is_unbeaten))
        is_unbeaten = is_unbeaten & negation(wins)
    return [None, gate(is_unbeaten), *reversed(gates)]


# Python's `max` of the other arguments if the first is the constant 1, and its `min` if that is -1.
EXTREME = Op("extreme", lambda *args: _contest(*args)[0], _extreme_partials, arity=None)
# Each of these gives one of its arguments, and its first says which.
CHOICES = ops.choose, ops.pick, EXTREME

_CONDITIONS: dict[str, Callable[..., Number]] = {
    **{name: getattr(operator, name) for name in ("lt", "le", "eq", "ne")},
    "and": lambda a, b: (a != 0.0) & (b != 0.0),
    "or": lambda a, b: (a != 0.0) | (b != 0.0),
    "not finite": lambda x, zero: x - x != zero,
    "not": lambda x: negation(x != 0.0),
}


@cache
def instruction(name: str) -> Op:
    """The op for a machine instruction, or for a function of `ieee`."""
    if name == "select":
        return ops.choose
    return BUILT_IN.get(name) or _step(
        name, _CONDITIONS.get(name) or UFUNCS.get(name) or getattr(ieee, name)
    )


class Recording:
    """The steps of a run.

    Attributes:
        ops: Each slot's op. The first `inputs` are the scalars of the function's arguments.
        args: The arguments of all slots, end to end. Slot i has those from `ends[i]` on.
        filled: The slots that each call fills, in the order that it gives them, if not just those.
        constants: The number in each constant slot.
        captured: The Value from outside whose data each such slot holds.
        guards: Conditions that were false, and must be for the recording to be true.
        outputs: The scalars of the result.
        path: Once merged, the slot that says which path is true: from 1, or 0 for none.
    """

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.filled: list[int] | None = None
        self.ops = [INPUT] * inputs
        self.args, self.ends = array("i"), array("i", [0]) * (inputs + 1)
        self.constants: dict[int, float] = {}
        self.captured: dict[int, Value] = {}
        self.guards: list[int] = []
        self.outputs: list[int] = []
        self.path: int | None = None

    def add(self, op: Op, args: list[int]) -> int:
        """Append a step, and return its slot."""
        self.ops.append(op)
        self.args.fromlist(args)
        self.ends.append(len(self.args))
        return len(self.ops) - 1

    def add_constant(self, number: float) -> int:
        """Append a constant, and return its slot."""
        self.constants[len(self.ops)] = number
        return self.add(CONSTANT, [])

    def add_constants(self, numbers: Sequence[float]) -> range:
        """Append some constants, and return their slots."""
        slots = range(len(self.ops), len(self.ops) + len(numbers))
        self.constants.update(zip(slots, numbers))
        self.ops += [CONSTANT] * len(slots)
        self.ends += self.ends[-1:] * len(slots)
        return slots

    def add_gradient(self, output: int, inputs: Sequence[int]) -> list[int]:
        """Append a backward pass, and return the slot of the derivative by each input."""
        sweep = self.add(SWEEP, [output, *inputs])
        args, start = [sweep] * (2 * len(inputs)), len(self.args)
        args[1::2] = inputs
        self.ops += [DERIVATIVE] * len(inputs)
        self.args.fromlist(args)
        self.ends.extend(range(start + 2, len(self.args) + 1, 2))
        return list(range(sweep + 1, len(self.ops)))

    def input_slots(self) -> list[int]:
        """The slots that each call fills, in order."""
        return list(range(self.inputs)) if self.filled is None else self.filled

    def count_args(self, weights: Mapping[Op, float], start: int = 0) -> float:
        """The arguments of the steps from `start` on, each counted by its op's weight, if any."""
        found = np.fromiter(map(weights.get, self.ops[start:], repeat(0.0)), float)
        return float((found * np.diff(self.ends[start:])).sum())

    def copy(self) -> Recording:
        """One that steps can be added to, without changing this."""
        other = copy.copy(self)
        vars(other).update({name: copy.copy(item) for name, item in vars(self).items()})
        return other

    def __iter__(self) -> Iterator[tuple[Op, Sequence[int]]]:
        """Each step's op and arguments."""
        spans = map(slice, self.ends, self.ends[1:])
        return zip(self.ops, map(self.args.__getitem__, spans))


def merge(paths: Sequence[Recording]) -> Recording:
    """One recording that gives the outputs of whichever path is true, and says which that is.

    Paths are the same up to the branch at which they part, so those steps are shared.
    """
    first = paths[0]
    if len(paths) == 1 and not first.guards:
        return first
    merged = first.copy()
    ends = [(first.guards, first.outputs), *_add_paths(merged, paths[1:])]
    zero = merged.path = merged.add_constant(0.0)
    merged.guards, merged.outputs = [], []
    for number, (guards, outputs) in enumerate(ends, 1):
        broken = zero
        for guard in guards:  # a sum, which a loop can keep in lanes
            broken = guard if broken == zero else merged.add(ops.add, [broken, guard])
        is_true = merged.add(instruction("eq"), [broken, zero])
        label = merged.add_constant(float(number))
        merged.path = merged.add(ops.choose, [is_true, label, merged.path])
        for i, output in enumerate(outputs):
            if i == len(merged.outputs):
                merged.outputs.append(output)
            elif merged.outputs[i] != output:
                merged.outputs[i] = merged.add(ops.choose, [is_true, output, merged.outputs[i]])
    return merged


def _add_paths(
    merged: Recording, paths: Sequence[Recording]
) -> Iterator[tuple[list[int], list[int]]]:
    """Append the steps that are new. Yields each path's guards and outputs, in their new slots."""

    def identity(path: Recording, slot: int, op: Op, args: Sequence[int]) -> object:
        if op is CAPTURED:
            return id(path.captured[slot])
        # Two leaves of one number have gradients of their own, so the slot is part of a step.
        return path.constants[slot].hex() if op is CONSTANT else (slot, op, *args)

    known = {identity(merged, i, *step): i for i, step in enumerate(merged)} if paths else {}
    for path in paths:
        moved: list[int] = []
        for slot, (op, args) in enumerate(path):
            args = [moved[arg] for arg in args]
            key = identity(path, slot, op, args)
            if key not in known:
                known[key] = new = merged.add(op, args)
                if op is CONSTANT:
                    merged.constants[new] = path.constants[slot]
                elif op is CAPTURED:
                    merged.captured[new] = path.captured[slot]
            moved.append(known[key])
        yield [moved[slot] for slot in path.guards], [moved[slot] for slot in path.outputs]
