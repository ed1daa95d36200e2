"""An optimiser's rule, lowered for one weight and then run over all of them, a vector at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from autograd.compiler.codegen.instructions import lower, number
from autograd.compiler.codegen.memory import Memory
from autograd.compiler.codegen.row_kernels import fail_unless_zero, range_of_part
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.runtime.frames import PARTS, address_of
from autograd.compiler.runtime.ir import DOUBLE, Reg
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.runtime.steps import Step, StepFunction, Steps
from autograd.compiler.runtime.threads import in_parts
from autograd.core.ieee import Number
from autograd.core.tape import Tape

Array = NDArray[np.float64]
# rule(weight, grad, norm, state, step, **settings) gives the new weight, and may assign to
# state[name]. `norm` is the length of the whole gradient.
Rule = Callable[..., Number]


class Update:
    """An optimiser's rule as instructions, with the homes of its state and settings.

    Args:
        rule: The optimiser's formula for one weight (see `Rule`).
        state: The optimiser's arrays, one number per weight.
        setting_names: The settings that it is given.
        size: The number of weights.
        memory: Where its state and settings get their homes.
        has_common: Whether part of the gradient is the same for all rows, and so is not summed.

    Attributes:
        count: The home of the batch's size. The step's number, and then the settings, follow it.
        state_runs: `(home, address, length)` for each array that the rule reads or writes.
    """

    def __init__(
        self,
        rule: Rule,
        state: Mapping[str, Array],
        setting_names: Sequence[str],
        size: int,
        memory: Memory,
        has_common: bool = False,
    ) -> None:
        tape = Tape()
        weight, grad_sum, common, norm, count, step = (tape.input() for _ in range(6))
        mean = grad_sum * (1.0 / count)
        before = {name: tape.input() for name in state}
        settings = {name: tape.input() for name in setting_names}
        after: dict[str, Number] = dict(before)
        grad = mean + common if has_common else mean
        new_weight = rule(weight, grad, norm, after, step, **settings)
        changed = [name for name in state if after[name] is not before[name]]
        self._graph = Dataflow.from_tape(
            tape,
            [symbol.node for symbol in (weight, grad_sum, common, *before.values())],
            [tape.number(x) for x in (new_weight, *map(after.get, changed))],
        ).pruned()
        uses = self._graph.use_counts()
        used = [name for name in state if name in changed or uses[before[name].node]]
        self._state = dict(state)  # native code points into its arrays
        self.state_runs = [
            (memory.reserve_vectors(size), _checked_address(name, state[name], size), size)
            for name in used
        ]
        scalars = [symbol.node for symbol in (norm, count, step, *settings.values())]
        self._scalars = dict(zip(scalars, memory.reserve(len(scalars))))
        self._size, self.count = size, self._scalars[count.node]
        self._needs_norm, self._has_common = bool(uses[norm.node]), has_common
        self._grad_sum = grad_sum.node
        self._arrays = [weight.node, common.node, *(before[name].node for name in used)]
        self._written = [weight.node, *(before[name].node for name in changed)]

    def steps(
        self, steps: Steps, weights: int, totals: range, common: int, fuse: bool = True
    ) -> list[Step]:
        """The steps that update the weights in place. A nan or inf fails the call.

        Args:
            steps: Where the code is kept.
            weights, common: The homes of the weights and of the common gradient.
            totals: The home of the gradients that each part of the batch summed.
            fuse: Whether to allow fused multiply-add. Without it, the bits are NumPy's.
        """
        graph, fn = self._graph, StepFunction("update", steps.target)
        homes = dict(zip(self._arrays, (weights, common, *(run[0] for run in self.state_runs))))
        known = {node: fn.reg(x, DOUBLE) for node, x in graph.constants.items()}
        known |= {node: (fn.uniform + home).load() for node, home in self._scalars.items()}

        def evaluate(varying: bool) -> None:
            for i in graph.order:
                if graph.varying[i] == varying:
                    known[i] = lower(
                        graph.nodes[i][0], [known[arg] for arg in graph.nodes[i][1:]], fn.target
                    )

        evaluate(varying=False)
        known = {node: number(reg).splat(fn.width) for node, reg in known.items()}
        first, stop = range_of_part(fn, 0, self._size, 8)
        parts = fn.call_block[PARTS]
        with fn.loop(first, stop, fn.width, values=[fn.reg(0.0, fn.vector)]) as loop:
            here = fn.uniform + loop.index
            known[self._grad_sum] = _over_parts(fn, parts, here + totals.start, totals.step)
            known |= {node: (here + home).load(fn.vector) for node, home in homes.items()}
            evaluate(varying=True)
            nan_check = fn.reg(-0.0, fn.vector)
            for node, output in zip(self._written, graph.outputs):
                (here + homes[node]).store(number(known[output]))
                nan_check = number(known[output]) * 0.0 + nan_check
            real_weights = fn.first_lanes(stop - loop.index)
            loop.values = [loop.values[0] + real_weights.select(nan_check, 0.0)]
        fail_unless_zero(fn, loop.values[0])
        if not fuse:
            fn.lines = [line.replace(" contract ", " ") for line in fn.lines]
        steps.kept.append(Code(steps.target, [fn]))
        update = steps.kernel(in_parts, steps.pack([(steps.kept[-1].addresses[fn.name], 0)]))
        if not self._needs_norm:
            return [update]
        places = self._size, totals.start, totals.step, common, self.count
        return [steps.kernel(_norm, *places, has_common=self._has_common), update]


def _over_parts(fn: StepFunction, parts: Reg, first: Reg, part_stride: Reg | int) -> Reg:
    """A vector of the batch's totals: the sum of those of its parts."""
    with fn.loop(1, parts, values=[first.load(fn.vector)]) as part:
        part.values = [part.values[0] + (first + part.index * part_stride).load(fn.vector)]
    return part.values[0]


def _norm(
    fn: StepFunction,
    size: Reg,
    totals: Reg,
    part_stride: Reg,
    common: Reg,
    count: Reg,
    *,
    has_common: bool,
) -> None:
    """Store the length of the mean gradient just before `count`. An overflow fails the call."""
    share = (fn.reg(1.0, DOUBLE) / (fn.uniform + count).load()).splat(fn.width)
    with fn.loop(0, size, fn.width, values=[fn.reg(0.0, fn.vector)]) as loop:
        here = fn.uniform + loop.index
        grad = _over_parts(fn, fn.call_block[PARTS], here + totals, part_stride) * share
        if has_common:
            grad = grad + (here + common).load(fn.vector)
        grad = fn.first_lanes(size - loop.index).select(grad, 0.0)
        loop.values = [grad * grad + loop.values[0]]
    norm = loop.values[0].reduce("fadd").intrinsic("sqrt")
    (fn.uniform + (count - 1)).store(norm)
    fail_unless_zero(fn, (norm * 0.0).splat(fn.width))


def _checked_address(name: str, array: Array, size: int) -> int:
    if not (array.dtype == float and array.shape == (size,) and array.flags.carray):
        raise ValueError(f"optimiser state {name!r} must be a float64 array of {size} numbers")
    return address_of(array)
