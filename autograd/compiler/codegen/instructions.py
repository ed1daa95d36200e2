"""Each machine instruction as LLVM IR, for one number or a vector of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

from autograd.compiler.codegen.vector_math import LOW_LATENCY, VECTORISED, vector_function
from autograd.compiler.runtime.ir import BOOL, DOUBLE, INT, Reg, like
from autograd.compiler.runtime.llvm import Target
from autograd.maths.streams import splitmix


def number(x: Reg) -> Reg:
    """A condition as 1.0 or 0.0. A number stays as it is."""
    return x.select(1.0, 0.0, like(x.type, DOUBLE)) if BOOL in x.type else x


def _condition(x: Reg) -> Reg:
    return x if BOOL in x.type else x.differs(0.0)


def _uniform(position: Reg) -> Reg:
    """The random number from 0 to 1 at this position of a stream."""
    bits = splitmix(position.cast("bitcast", INT))
    return (bits | 1023 << 52).cast("bitcast", DOUBLE) - 1.0  # the bits make a float from 1 to 2


_ON_CONDITIONS: dict[str, Callable[..., Reg]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
}
_ON_NUMBERS: dict[str, Callable[..., Reg]] = {
    "copy": lambda x: x,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": operator.abs,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "uniform": _uniform,
    "lt": operator.lt,
    "le": operator.le,
    "eq": Reg.equals,
    "ne": Reg.differs,
}


def lower(
    instruction: str, args: Sequence[Reg], target: Target, is_on_critical_path: bool = False
) -> Reg:
    """Emit one instruction. Any that is not listed here is the C library's function of its name.

    On the critical path of a serial loop, a formula is inlined if it has less latency than a call.
    """
    if instruction in _ON_NUMBERS:
        return _ON_NUMBERS[instruction](*map(number, args))
    if instruction in _ON_CONDITIONS:
        return _ON_CONDITIONS[instruction](*map(_condition, args))
    if instruction == "select":
        return _condition(args[0]).select(number(args[1]), number(args[2]))
    args = list(map(number, args))
    fn, type_ = args[0].fn, args[0].type
    if is_on_critical_path and instruction in LOW_LATENCY:
        return VECTORISED[instruction](*args)
    if type_ == DOUBLE:
        return fn.call(instruction, DOUBLE, *args)
    build = partial(vector_function, instruction, type_, len(args))
    return fn.call(target.shared((instruction, type_), build), type_, *args)


def lower_together(instruction: str, calls: Sequence[Sequence[Reg]], target: Target) -> list[Reg]:
    """Emit one instruction for several single numbers, as the lanes of a vector."""
    vectors = []
    for first, *others in zip(*calls):
        vectors.append(number(first).splat(target.width))
        for lane, other in enumerate(others, 1):
            vectors[-1] = vectors[-1].with_lane(lane, number(other))
    result = lower(instruction, vectors, target)
    return list(map(result.lane, range(len(calls))))
