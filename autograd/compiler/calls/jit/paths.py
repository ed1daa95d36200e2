"""One way through a jitted function: its recording, with the backward pass added to it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from autograd.compiler.calls.jit.forms import Contents, Form, Results, build
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Array, Call, Parents
from autograd.compiler.calls.runners import OneCall, captured_in_order
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.choices import as_class
from autograd.compiler.trace.recording import Recording
from autograd.compiler.trace.tracked import numbers_of, untracked
from autograd.core import ops
from autograd.core.operation import Op
from autograd.engine import Value
from autograd.maths.arguments import FLOAT64

# Code of its own takes about as long to make as this many interpreted calls do. Long dots are
# nearly as quick in the interpreter, so a function that is mostly those must wait far longer.
_CALLS_TO_INTERPRET, _LONG, _FAR_LONGER = 1500, 16, 20
MISSED: Any = object()


class Path:
    """Args:
    recording: Its inputs and outputs are in the order of `Contents.scalars`.
    given: The arguments that it was recorded on.
    form, results: What the function returned.
    aliases: Which of the given Values the function could also reach in another way, and if
        it matters, which of the given containers.
    """

    def __init__(
        self,
        recording: Recording,
        given: Contents,
        form: Form,
        results: Results,
        aliases: tuple[Hashable, ...],
    ) -> None:
        self._recording, self._form, self.aliases = recording, form, aliases
        self._given = [(len(given.numbers),), *(array.shape for array in given.arrays)]
        self._given_values = len(given.values)
        self._kinds = [type(untracked(x)) for x in results.numbers]
        self._arrays = [(numbers_of(array).dtype, array.shape) for array in results.arrays]
        self._labels = [x.label for x in results.values]
        self._classes = list(map(type, results.values))
        self._others = results.others

    @cached_property
    def _runner(self) -> OneCall:
        """Its inputs and outputs end with these blocks:

        inputs    data of the given Values, data of the captured, seeds of the nodes
        outputs   data of the nodes, data of the new leaves, and gradients of all four kinds
        """
        recording = self._recording.copy()
        first_value = len(recording.outputs) - len(self._labels)
        self._slots = recording.outputs[first_value:]
        kinds = {slot: recording.ops[slot] for slot in self._slots}
        self._leaves = [slot for slot, op in kinds.items() if op is steps.LEAF]
        outside = steps.LEAF, steps.INPUT, steps.CAPTURED
        self._nodes = [slot for slot, op in kinds.items() if op not in outside]

        class_of = dict(zip(self._slots, self._classes))
        self._node_classes = [class_of[slot] for slot in self._nodes]
        self._leaf_classes = [class_of[slot] for slot in self._leaves]

        values, captured = captured_in_order(recording)
        self._captured = Parents(values)
        given = range(recording.inputs - self._given_values, recording.inputs)
        seeds = [recording.add(steps.INPUT, []) for _ in self._nodes[self._is_single :]]
        recording.captured, recording.late_inputs = {}, captured + seeds
        self._first_seeds = np.eye(1, len(seeds))[0]

        groups = [given, captured, self._leaves, self._nodes if seeds else []] * bool(self._nodes)
        found = _add_backward_pass(recording, self._nodes, seeds, groups)
        recording.outputs[first_value:] = self._nodes + self._leaves + found
        inputs = [*self._given, *((len(slots),) for slots in (given, captured, seeds))]
        outputs = [(len(self._kinds),), *(shape for _, shape in self._arrays)]
        outputs += [(len(slots),) for slots in (self._nodes, self._leaves, *groups)]
        counts = np.diff(self._recording.ends)
        is_mostly_dots = 2 * counts[counts >= _LONG].sum() > counts.sum() > 10_000
        patience = _CALLS_TO_INTERPRET * (_FAR_LONGER if is_mostly_dots else 1)
        return OneCall(recording, inputs, outputs, patience)

    @property
    def _is_single(self) -> bool:
        return len(self._nodes) == 1

    def run(self, given: Contents, values: Parents, op: Op) -> Any:
        """The function's result, or MISSED if it goes another way this time."""
        runner = self._runner
        data = values.data(), self._captured.data()
        found = runner.run([given.numbers, *given.arrays, *data, self._first_seeds])
        if found is None:
            return MISSED
        numbers, arrays = found[0].tolist(), found[1 : len(self._arrays) + 1]
        for i, kind in enumerate(self._kinds):
            if kind is not float:
                is_whole = abs(numbers[i]) < 2**53 and numbers[i].is_integer()  # not so 2 ** -1
                if not is_whole and issubclass(kind, (int, np.integer)):
                    return MISSED
                numbers[i] = kind(numbers[i])
        for i, (dtype, _) in enumerate(self._arrays):
            if dtype is not FLOAT64:
                if dtype.kind in "iu" and not (abs(arrays[i]) < 2**53).all():
                    return MISSED
                arrays[i] = np.asarray(arrays[i], dtype)
        results = self._slots and self._values(given, values, data, found[len(arrays) + 1 :], op)
        return build(
            self._form,
            iter(numbers),
            iter(arrays),
            iter(results),
            iter(self._others),
            given.containers[:],
        )

    def _values(
        self, given: Contents, values: Parents, data: Any, found: Sequence[Array], op: Op
    ) -> list[Value]:
        leaves = list(map(as_class, map(Value, found[1].tolist()), self._leaf_classes))
        made = dict(zip(self._leaves, leaves))
        if self._nodes:
            # The arguments and weights may have changed by the time that this is called.
            kept = () if self._is_single else [given.numbers, *map(np.copy, given.arrays), *data]

            def gradients(seeds: Array) -> Sequence[Array]:
                return self._runner.run_again([*kept, seeds])[-4:]

            call = Call(
                [values, self._captured, Parents(leaves) if leaves else NO_PARENTS],
                found[2:],
                gradients,
            )
            made.update(zip(self._nodes, call.results(op, found[0].tolist(), self._node_classes)))
        results, recording = [], self._recording
        for slot, label in zip(self._slots, self._labels):
            if slot not in made:
                is_given = slot < recording.inputs
                results.append(
                    given.values[slot - recording.inputs] if is_given else recording.captured[slot]
                )
                continue
            if label:
                made[slot].label = label
            results.append(made[slot])
        return results


def _add_backward_pass(
    recording: Recording, nodes: list[int], seeds: list[int], groups: Sequence[Sequence[int]]
) -> list[int]:
    """Append the gradient of `sum(seed * node)`. Returns its slot for each slot of the groups."""
    wanted = [slot for group in groups for slot in group]
    if not wanted:
        return []
    total = nodes[0]
    if seeds:  # a node whose seed is 0 must send nothing, even if its derivatives are infinite
        zero = recording.add_constant(0.0)
        gated = [recording.add(ops.choose, [seed, node, zero]) for seed, node in zip(seeds, nodes)]
        total = recording.add(ops.sum_of_products, seeds + gated)
    # With the total among them, the pass goes on through any node that another was computed from.
    return recording.add_gradient(total, wanted + [total] * bool(seeds))[: len(wanted)]
