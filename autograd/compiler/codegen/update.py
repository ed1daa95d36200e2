"""An optimiser's rule, traced for one weight and then run over all of them, a vector at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autograd.compiler.codegen.instructions import lower, number
from autograd.compiler.codegen.row_kernels import fail_unless_zero, own_share
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.runtime.frames import PARTS
from autograd.compiler.runtime.ir import DOUBLE
from autograd.compiler.runtime.llvm import Code
from autograd.compiler.runtime.steps import Step, StepFunction, Steps
from autograd.tape import Tape

# rule(weight, grad, state, step, **settings) gives the new weight, and may assign to state[name].
Rule = Callable[..., Any]


class Update:
    """A traced rule. `has_common` says that part of the gradient is the same for all rows.

    Attributes:
        state_names: The arrays of state that the rule reads or writes.
    """

    def __init__(
        self, rule: Rule, state_names: Sequence[str], setting_names: Sequence[str], has_common: bool
    ) -> None:
        tape = Tape()
        weight, grad_sum, common, count, step = (tape.input() for _ in range(5))
        mean = grad_sum * (1.0 / count)
        before = {name: tape.input() for name in state_names}
        settings = {name: tape.input() for name in setting_names}
        state: dict[str, Any] = dict(before)
        new_weight = rule(weight, mean + common if has_common else mean, state, step, **settings)
        changed = {name: state[name] for name in state_names if state[name] is not before[name]}
        self._graph = Dataflow.from_tape(
            tape,
            [symbol.node for symbol in (weight, grad_sum, common, *before.values())],
            [tape.number(x) for x in (new_weight, *changed.values())],
        ).pruned()
        uses = self._graph.use_counts()
        self.state_names = [
            name for name in state_names if name in changed or uses[before[name].node]
        ]
        self._grad_sum = grad_sum.node
        self._arrays = [weight.node, common.node, *(before[name].node for name in self.state_names)]
        self._written = [weight.node, *(before[name].node for name in changed)]
        self._scalars = [count.node, step.node, *(symbol.node for symbol in settings.values())]

    def step(
        self, steps: Steps, size: int, arrays: Sequence[int], totals: range, scalars: int
    ) -> Step:
        """Update this part's weights in place. A nan or inf fails.

        Args:
            steps: Where the code is kept.
            size: The number of weights.
            arrays: The homes of the weights, of the common gradient and of each array of state.
            totals: The home of the gradients that each part of the batch summed.
            scalars: The home of the batch's size, which the step number and the settings follow.
        """
        graph, fn = self._graph, StepFunction("update", steps.target)
        homes = dict(zip(self._arrays, arrays))
        known = {node: fn.reg(x, DOUBLE) for node, x in graph.constants.items()}
        known |= {
            node: (fn.uniform + home).load() for home, node in enumerate(self._scalars, scalars)
        }

        def evaluate(varying: bool) -> None:
            for i in graph.order:
                if graph.varying[i] == varying:
                    known[i] = lower(
                        graph.nodes[i][0], [known[arg] for arg in graph.nodes[i][1:]], fn.target
                    )

        evaluate(varying=False)
        known = {node: number(reg).splat(fn.width) for node, reg in known.items()}

        zeros, parts = fn.reg(0.0, fn.vector), fn.call_block[PARTS]

        first, stop = own_share(fn, 0, size, 8)
        with fn.loop(first, stop, fn.width, values=[zeros]) as loop:
            here = fn.uniform + loop.index
            with fn.loop(1, parts, values=[(here + totals[0]).load(fn.vector)]) as part:
                more = (here + totals[0] + part.index * totals.step).load(fn.vector)
                part.values = [part.values[0] + more]
            known[self._grad_sum] = part.values[0]
            known |= {node: (here + home).load(fn.vector) for node, home in homes.items()}
            evaluate(varying=True)
            poison = fn.reg(-0.0, fn.vector)
            for node, output in zip(self._written, graph.outputs):
                (here + homes[node]).store(number(known[output]))
                poison = number(known[output]) * 0.0 + poison
            real_weights = fn.first_lanes(stop - loop.index)
            loop.values = [loop.values[0] + real_weights.select(poison, 0.0)]
        fail_unless_zero(fn, loop.values[0])
        steps.kept.append(Code(steps.target, [fn]))
        return steps.kept[-1].addresses[fn.name], 0
