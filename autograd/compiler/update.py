"""An optimiser's rule, traced for one weight and then run over all of them, a vector at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autograd.compiler.dataflow import Dataflow
from autograd.compiler.ir import DOUBLE, INT, Reg
from autograd.compiler.jit import Code
from autograd.compiler.lowering import lower, number
from autograd.compiler.steps import Step, StepFunction, Steps
from autograd.compiler.symbols import Tape
from autograd.compiler.transfer_kernels import fail_unless_zero

# rule(weight, grad, state, step, **settings) gives the new weight, and may assign to state[name].
Rule = Callable[..., Any]


class Update:
    """A traced rule.

    Attributes:
        state_names: The arrays of state that the rule reads or writes.
    """

    def __init__(
        self, rule: Rule, state_names: Sequence[str], setting_names: Sequence[str]
    ) -> None:
        tape = Tape()
        weight, grad_sum, count, step = (tape.input() for _ in range(4))
        before = {name: tape.input() for name in state_names}
        settings = {name: tape.input() for name in setting_names}
        state: dict[str, Any] = dict(before)
        new_weight = rule(weight, grad_sum * (1.0 / count), state, step, **settings)
        changed = {name: state[name] for name in state_names if state[name] is not before[name]}
        self._graph = Dataflow.from_tape(
            tape,
            [symbol.node for symbol in (weight, grad_sum, *before.values())],
            [tape.number(x) for x in (new_weight, *changed.values())],
        ).pruned()
        uses = self._graph.use_counts()
        self.state_names = [
            name for name in state_names if name in changed or uses[before[name].node]
        ]
        self._arrays = [
            weight.node,
            grad_sum.node,
            *(before[name].node for name in self.state_names),
        ]
        self._written = [weight.node, *(before[name].node for name in changed)]
        self._scalars = [count.node, step.node, *(symbol.node for symbol in settings.values())]

    def step(self, steps: Steps, size: int, arrays: Sequence[int], scalars: int, loss: int) -> Step:
        """Update in place and zero the gradients. A result or loss that is not finite fails.

        Args:
            steps: Where the code is kept.
            size: The number of weights.
            arrays: The homes of the weights, the summed gradients and each array of state.
            scalars: The home of the batch's size, which the step number and the settings follow.
            loss: The home of the summed loss.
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

        def update(at: Reg) -> Reg:
            """Returns 0 in each lane where all is finite."""
            known.update(
                {node: (fn.uniform + home + at).load(fn.vector) for node, home in homes.items()}
            )
            evaluate(varying=True)
            (fn.uniform + arrays[1] + at).store(fn.reg(0.0, fn.vector))
            poison = fn.reg(-0.0, fn.vector)
            for node, output in zip(self._written, graph.outputs):
                (fn.uniform + homes[node] + at).store(number(known[output]))
                poison = number(known[output]) * 0.0 + poison
            return poison

        whole = size - size % fn.width
        start = ((fn.uniform + loss).load() * 0.0).splat(fn.width)
        with fn.loop(0, whole, fn.width, values=[start]) as loop:
            loop.values = [loop.values[0] + update(loop.index)]
        poison = loop.values[0]
        if whole < size:
            real_weights = fn.first_lanes(fn.reg(size - whole, INT))
            poison += real_weights.select(update(fn.reg(whole, INT)), 0.0)
        fail_unless_zero(fn, poison)
        steps.kept.append(Code(steps.target, [fn]))
        return steps.kept[-1].addresses[fn.name], 0
