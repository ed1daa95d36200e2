"""The native interpreter, which runs any recording without compiling code for it.

A recording becomes a table with a row for each step. The forward loop calls each row's routine,
which computes one slot. A sweep goes back up the rows, with routines that send gradients. The
routines are generated from the op records when an op is first met, and all recordings share them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.codegen.instructions import lower, number
from autograd.compiler.runtime.frames import FAILED, address_of
from autograd.compiler.runtime.ir import DOUBLE, INT, POINTER, Function, Reg, vector
from autograd.compiler.runtime.llvm import Target
from autograd.compiler.runtime.steps import Ints, Step, StepFunction, Steps
from autograd.compiler.trace import recording as kinds
from autograd.compiler.trace.recording import Recording, has_gradient
from autograd.core import ieee, ops
from autograd.core.ieee import Number
from autograd.core.operation import Gated, Op
from autograd.core.tape import CONSTANT, Tape

# A gradient of -0.0 marks a slot that nothing has reached. `send` adds 0.0 to erase the mark.
_UNREACHED = -0.0


def _int32(pointer: Reg, index: Any) -> Reg:
    fn = pointer.fn
    address = fn.emit(POINTER, f"getelementptr i32, {pointer}, {fn.reg(index, INT)}")
    return fn.emit("i32", f"load i32, {address}").cast("sext", INT)


class _Routine(Function):
    """The forward or the backward half of one kind of step."""

    def __init__(self, name: str, target: Target) -> None:
        super().__init__(name, [POINTER, POINTER, POINTER, INT, INT])
        self.target = target
        self.numbers, self.grads, self._args, self.count, self.slot = self.parameters
        self.positions: Sequence[Any] = ()  # if set, the formula sees only these arguments

    def emit(self, type_: str, instruction: str) -> Reg:
        if len(self.lines) % 128 == 0 and len(self.lines) > 500:  # in a formula of many arguments
            self.end_block()
        # Only optimised code would fuse a multiply-add, and both kinds must round alike.
        return super().emit(type_, instruction.replace(" contract ", " "))

    def arg(self, position: Any) -> Reg:
        """The slot of one of the step's arguments."""
        return _int32(self._args, self.positions[position] if self.positions else position)

    def read(self, position: Any, type_: str = DOUBLE) -> Reg:
        """That argument's number or, given a vector's type, those from it onward."""
        return (self.numbers + self.arg(position)).load(type_)

    def give(self, result: Reg) -> None:
        """Store the step's result."""
        (self.numbers + self.slot).store(result)

    def upstream(self) -> Reg:
        """The step's own gradient."""
        return (self.grads + self.slot).load()

    def send(self, position: Any, amount: Reg) -> None:
        """Add to an argument's gradient."""
        grad = self.grads + self.arg(position)
        grad.store(grad.load(amount.type) + 0.0 + amount)

    def formula(self, tape: Tape, inputs: Sequence[Reg]) -> Callable[[Number], Reg]:
        """Emit a tape on these inputs. Returns a function from its symbols to their registers."""
        regs = list(inputs)
        for node in range(len(regs), len(tape.nodes)):
            name, *args = tape.nodes[node]
            if tape.nodes[node] is CONSTANT:
                regs.append(self.reg(tape.constants[node], DOUBLE))
            else:
                regs.append(lower(name, [regs[arg] for arg in args], self.target))
        return lambda x: number(regs[x.node]) if hasattr(x, "node") else self.reg(float(x), DOUBLE)


def _from_record(op: Op, count: int, forward: _Routine, backward: _Routine) -> None:
    """Write the two routines of any op, from its own formulas."""

    def symbols(tape: Tape) -> list[Number]:
        given: list[Number] = [tape.input() for _ in range(count)]
        return [given[0], _EXPONENTS[op]] if op in _EXPONENTS else given

    result = op.forward(*symbols(tape := Tape()))
    forward.give(forward.formula(tape, list(map(forward.read, range(count))))(result))
    if has_gradient(op):
        local_grads = op.partials(*symbols(tape := Tape()), tape.input())
        out, upstream = (backward.numbers + backward.slot).load(), backward.upstream()
        find = backward.formula(tape, [*map(backward.read, range(count)), out])
        for position, local in enumerate(local_grads):
            if type(local) is Gated:
                with backward.when(find(local.is_open).differs(0.0)):
                    backward.send(position, upstream * find(local.local))
            elif local is not None:
                backward.send(position, upstream * find(local))


# x ** 2 is a product, and x ** 0.5 a square root. Any other power takes the general formula.
_EXPONENTS = {Op("pow", ieee.pow, ops.pow_by_constant.partials): x for x in (2.0, 0.5)}

# The steps that may have thousands of arguments are loops.


def _dot(is_dense: int, forward: _Routine, backward: _Routine) -> None:
    """A dot product. It is dense if its weights are adjacent in memory, and its inputs too."""
    width = forward.target.width

    def loops(fn: _Routine) -> Sequence[tuple[Any, Any, int, str]]:
        n = fn.count >> 1
        whole = n & -width if is_dense else 0
        return [(0, whole, width, vector(width))] * is_dense + [(whole, n, 1, DOUBLE)]

    n, has_bias = forward.count >> 1, (forward.count & 1).equals(1)
    total = has_bias.select(forward.read(forward.count - 1), 0.0)
    for start, stop, step, type_ in loops(forward):
        with forward.loop(start, stop, step, [forward.reg(-0.0, type_)]) as i:
            product = forward.read(i.index, type_) * forward.read(i.index + n, type_)
            i.values = [i.values[0] + product]
        total += i.values[0] if step == 1 else i.values[0].reduce("fadd")
    forward.give(total)

    n, upstream = backward.count >> 1, backward.upstream()
    for start, stop, step, type_ in loops(backward):
        spread = upstream.splat(step)
        with backward.loop(start, stop, step) as i:
            backward.send(i.index, spread * backward.read(i.index + n, type_))
            backward.send(i.index + n, spread * backward.read(i.index, type_))
    with backward.when((backward.count & 1).equals(1)):
        backward.send(backward.count - 1, upstream)


def _total(_: int, forward: _Routine, backward: _Routine) -> None:
    with forward.loop(1, forward.count, 1, [forward.read(0)]) as i:
        i.values = [i.values[0] + forward.read(i.index)]
    forward.give(i.values[0])
    upstream = backward.upstream()
    with backward.loop(0, backward.count) as i:
        backward.send(i.index, upstream)


def _squares(_: int, forward: _Routine, backward: _Routine) -> None:
    with forward.loop(0, forward.count, 1, [forward.reg(0.0, DOUBLE)]) as i:
        x = forward.read(i.index)
        i.values = [i.values[0] + x * x]
    forward.give(i.values[0])
    upstream = backward.upstream()
    with backward.loop(0, backward.count) as i:
        backward.send(i.index, upstream * (backward.read(i.index) * 2.0))


def _extreme(_: int, forward: _Routine, backward: _Routine) -> None:
    def winner(fn: _Routine) -> Reg:
        sign = fn.read(0)
        with fn.loop(2, fn.count, 1, [fn.reg(1, INT), sign * fn.read(1)]) as i:
            x = sign * fn.read(i.index)
            wins = i.values[1] < x
            i.values = [wins.select(i.index, i.values[0]), wins.select(x, i.values[1])]
        return i.values[0]

    forward.give(forward.read(winner(forward)))
    backward.send(winner(backward), backward.upstream())


def _pick(_: int, forward: _Routine, backward: _Routine) -> None:
    @contextmanager
    def chosen(fn: _Routine) -> Iterator[Reg]:
        index, count = fn.read(0), fn.count.cast("sitofp", DOUBLE)
        with fn.when((index >= 0.0) & (index + 1.0 < count)):  # if not, a guard fails
            yield index.cast("fptosi", INT) + 1

    with chosen(forward) as position:
        forward.give(forward.read(position))
    with chosen(backward) as position:
        backward.send(position, backward.upstream())


def _interpolate(_: int, forward: _Routine, backward: _Routine) -> None:
    """Find the nearest two knots, and leave the rest to the op's own formulas."""
    for fn in forward, backward:
        x, n = fn.read(0), fn.count >> 1
        with fn.loop(2, n, 1, [fn.reg(1, INT)]) as i:
            i.values = [(x < fn.read(i.index)).select(i.values[0], i.index)]
        left = i.values[0]
        right = (left < n).select(left + 1, left)
        fn.positions = 0, left, right, left + n, right + n
    _from_record(ops.interpolate, 5, forward, backward)


def _given(_: int, forward: _Routine, backward: _Routine) -> None:
    """A node made by hand: its arguments are its data, its parents and its local derivatives."""
    forward.give(forward.read(0))
    parents, upstream = backward.count >> 1, backward.upstream()
    with backward.loop(1, parents + 1) as i:
        backward.send(i.index, upstream * backward.read(i.index + parents))


def _derivative(_: int, forward: _Routine, backward: _Routine) -> None:
    """Read the gradients that the latest sweep has left. One row serves all of its derivatives."""
    with forward.loop(0, forward.count >> 1) as i:
        grad = (forward.grads + forward.arg(i.index * 2 + 1)).load()
        (forward.numbers + (forward.slot + i.index)).store(grad + 0.0)


_HANDWRITTEN: dict[Op, Callable[[int, _Routine, _Routine], None]] = {
    ops.sum_of_products: _dot,
    ops.pick: _pick,
    ops.interpolate: _interpolate,
    kinds.GIVEN: _given,
    kinds.TOTAL: _total,
    kinds.SQUARES: _squares,
    kinds.EXTREME: _extreme,
    kinds.DERIVATIVE: _derivative,
}


def _routines(target: Target, kind: tuple[Op, int], name: str) -> list[Function]:
    op, variant = kind
    pair = _Routine(f"{name}_forward", target), _Routine(f"{name}_backward", target)
    (_HANDWRITTEN.get(op) or partial(_from_record, op))(variant, *pair)
    return list(pair)


# A row is four ints: where its routines are listed (odd for a guard), its slot, where its
# arguments start, and how many they are.


def _call(fn: StepFunction, routine: Reg, row: Reg, args: Reg, grads: Reg) -> None:
    first = fn.emit(POINTER, f"getelementptr i32, {args}, {_int32(row, 2)}")
    fn.call(routine, "void", fn.uniform, grads, first, _int32(row, 3), _int32(row, 1))


def _forward(
    fn: StepFunction, routines: Ints, rows: Ints, args: Ints, slots: Reg, start: Reg, stop: Reg
) -> None:
    with fn.when(fn.call_block[FAILED].equals(0)), fn.loop(start * 2, stop * 2, 2) as i:
        row = rows + i.index
        kind = _int32(row, 0)
        _call(fn, routines.pointer(kind & -2), row, args, fn.uniform + slots)
        result = fn.uniform + _int32(row, 1)
        with fn.when((kind & 1).equals(1)), fn.when(result.load().differs(0.0)):
            fn.call_block[FAILED] = 1
            fn.ret()


def _sweep(
    fn: StepFunction, routines: Ints, rows: Ints, args: Ints, slots: Reg, output: Reg, spans: Ints
) -> None:
    """`spans` has its own length, and then the slots and the rows of each span, last span first."""
    grads = fn.uniform + slots
    with fn.when(fn.call_block[FAILED].equals(0)):
        with (
            fn.loop(1, spans[0], 4) as at,
            fn.loop(spans[at.index], spans[at.index + 1], fn.width) as i,
        ):
            (grads + i.index).store(fn.reg(_UNREACHED, fn.vector))
        (grads + output).store(fn.reg(1.0, DOUBLE))
        with fn.loop(1, spans[0], 4) as at:
            start, stop = spans[at.index + 2], spans[at.index + 3]
            with fn.loop(1, stop - start + 1) as i:
                row = rows + (stop - i.index) * 2
                with fn.when(grads[_int32(row, 1)].differs(-(2**63))):  # the bits of -0.0
                    _call(fn, routines.pointer(_int32(row, 0) | 1), row, args, grads)


def interpreter_steps(
    recording: Recording, steps: Steps, pauses: Sequence[int] = ()
) -> list[list[Step]]:
    """The steps that fill in a recording's slots, and fail at a guard that is broken.

    They are cut into programs, of which each but the first starts at one of the slots in `pauses`.
    Uniform memory has a number for each slot, then a gradient for each, then a vector to spare.
    """
    args, ends = np.array(recording.args, np.int32), np.array(recording.ends)
    known = list(dict.fromkeys([*_EXPONENTS, *dict.fromkeys(recording.ops)]))
    code_of = dict(zip(known, range(len(known))))
    codes = np.fromiter(map(code_of.__getitem__, recording.ops), np.int64, len(recording.ops))

    def slots_of(*wanted: Op) -> Any:
        return np.flatnonzero(np.array([op in wanted for op in known])[codes])

    counts = np.diff(ends)
    variants = counts.astype(np.int64)
    variants[slots_of(*_HANDWRITTEN)] = 0
    dots = slots_of(ops.sum_of_products)
    variants[dots] = _is_dense(args, ends[dots], counts[dots] // 2)
    powers = slots_of(ops.pow, ops.pow_by_constant)
    exponents = np.array(list(map(recording.constants.get, args[ends[powers] + 1].tolist())), float)
    for op, exponent in _EXPONENTS.items():
        codes[powers[exponents == exponent]] = code_of[op]

    sweeps, has_row, is_guard = slots_of(kinds.SWEEP), counts > 0, np.zeros(len(codes), bool)
    has_row[sweeps], is_guard[recording.guards] = False, True
    derivatives = slots_of(kinds.DERIVATIVE)
    has_row[derivatives] = False
    firsts, lengths = np.unique(args[ends[derivatives]] + 1, return_counts=True)
    has_row[firsts], counts[firsts] = True, 2 * lengths
    slots = np.flatnonzero(has_row)
    rows_keys = variants[slots] * len(known) + codes[slots]
    keys = np.flatnonzero(np.bincount(rows_keys))
    wanted = [(known[key % len(known)], key // len(known)) for key in keys.tolist()]
    routines = steps.target.shared_groups(wanted, partial(_routines, steps.target), steps.optimise)
    kind = 2 * np.searchsorted(keys, rows_keys) + is_guard[slots]
    rows = np.stack([kind, slots, ends[slots], counts[slots]], axis=1, dtype=np.int32)
    steps.kept += rows, args
    tables = steps.table(routines), address_of(rows), address_of(args), len(codes)

    programs: list[list[Step]] = [[]]
    done = previous = 0
    events = [(slot, False) for slot in pauses] + [(slot, True) for slot in sweeps.tolist()]
    for slot, is_sweep in [*sorted(events), (len(codes), False)]:
        if (now := int(np.searchsorted(slots, slot))) > done:
            programs[-1].append(steps.kernel(_forward, *tables, done, now))
            done = now
        if is_sweep:
            given = args[ends[slot] : ends[slot + 1]]
            spans, output = _spans(recording, given, previous), int(given[0])
            in_rows = np.searchsorted(slots, np.minimum(spans, output + 1))
            words = np.hstack([spans, in_rows])[::-1].ravel()
            programs[-1].append(steps.kernel(_sweep, *tables, output, [len(words) + 1, *words]))
            previous = slot
        else:
            programs.append([])
    return programs[:-1]


def _spans(recording: Recording, given: Any, previous_sweep: int) -> Any:
    """The start and stop of each span of slots that a sweep from `given[0]` must visit.

    With a sweep for each sample of a batch, the earlier samples lie between it and the weights.
    """
    output, lowest = int(given[0]), int(given.min())
    if not lowest < previous_sweep < output:
        return np.array([[lowest, given.max() + 1]])
    ops_, args, ends = recording.ops, recording.args, recording.ends
    reached, waiting = {output}, [output]
    for slot in waiting:
        if slot > lowest and has_gradient(op := ops_[slot]):
            start, stop = ends[slot], ends[slot + 1]
            if op is kinds.GIVEN:  # only its parents
                start, stop = start + 1, (start + stop + 1) // 2
            for arg in args[start:stop]:
                if arg not in reached:
                    reached.add(arg)
                    waiting.append(arg)
    visited = np.union1d(waiting, given)
    gaps = np.flatnonzero(np.diff(visited) > 16)
    return np.column_stack([visited[np.r_[0, gaps + 1]], visited[np.r_[gaps, -1]] + 1])


def _is_dense(args: Any, starts: Any, lengths: Any) -> Any:
    """For each dot product, whether its weights have consecutive slots, and its inputs too."""
    jumps = np.concatenate([[0], np.cumsum(np.diff(args) != 1, dtype=np.int32)])
    halves = (
        jumps[at + np.maximum(lengths, 1) - 1] == jumps[at] for at in (starts, starts + lengths)
    )
    return np.logical_and(*halves) & (lengths >= 4)
