"""One way through a jitted function: its recording, with the backward pass added to it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import input_blocks
from autograd.compiler.calls.call import MISSED
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Array, CallEdges, Parents
from autograd.compiler.calls.jit.results import ResultBuilder, ResultReader
from autograd.compiler.calls.policy import Policy
from autograd.compiler.calls.runners import OneCall, captured_in_order
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.choices import as_class
from autograd.compiler.trace.recording import Recording
from autograd.compiler.trace.tracked import untracked
from autograd.core import ops
from autograd.core.operation import Op
from autograd.engine import Value
from autograd.maths.nests import SCALAR, Layout, Reader


class Path:
    """Runs one recording, and builds the function's result.

    Args:
        recording: Its inputs and outputs are in the order of `Reader.all_scalars`.
        given: The arguments that it was traced on.
        layout, results: What the function returned.
        op: What its nodes are named after.
        policy: It says when the recording gets code of its own.

    Attributes:
        value_aliases: Which of the given Values the function could also reach in another way.
        container_aliases: If that matters, a list of the same for the given containers.
    """

    def __init__(
        self,
        recording: Recording,
        given: Reader,
        layout: Layout,
        results: ResultReader,
        op: Op,
        policy: Policy,
    ) -> None:
        self._recording, self._layout, self._op, self._policy = recording, layout, op, policy
        self.value_aliases: Hashable = None
        self.container_aliases: list[Hashable] | None = None
        self._returns_argument, self._given_containers = (
            results.returns_argument,
            len(given.containers),
        )
        self._inputs, self._outputs = input_blocks(given), input_blocks(results)
        self._is_value = [isinstance(x, Value) for x in results.scalars]
        self._kinds = [type(untracked(x)) for x in results.scalars if not isinstance(x, Value)]
        self._dtypes = [getattr(array, "real_dtype", array.dtype) for array in results.arrays]
        values = [x for x in results.scalars if isinstance(x, Value)]
        self._labels, self._classes = [x.label for x in values], list(map(type, values))

    @property
    def needs_containers(self) -> bool:
        """Whether `run` must be given those of the arguments."""
        return self._returns_argument or self.container_aliases is not None

    @cached_property
    def _runner(self) -> OneCall:
        """Its inputs and outputs end with these blocks:

        inputs    data of the given Values, data of the captured, seeds of the nodes
        outputs   data of the nodes, data of the new leaves, and then the gradients of the given
                  Values, of the captured, of the new leaves and of the nodes
        """
        recording = self._recording.copy()
        (filled, inputs), (places, outputs) = self._inputs, self._outputs
        recording.outputs = [recording.outputs[place] for place in places]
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
        given = filled[len(filled) - inputs[-1][0] :]
        self._given_places = {slot: place for place, slot in enumerate(given)}
        seeds = [recording.add(steps.INPUT, []) for _ in self._nodes[self._is_single :]]
        recording.captured, recording.filled = {}, filled + captured + seeds
        self._first_seeds = np.eye(1, len(seeds))[0]

        groups = [given, captured, self._leaves, self._nodes if seeds else []] * bool(self._nodes)
        found = _add_backward_pass(recording, self._nodes, seeds, groups)
        recording.outputs[first_value:] = self._nodes + self._leaves + found
        inputs = [*inputs, (len(captured),), (len(seeds),)]
        outputs = outputs[:-1] + [(len(slots),) for slots in (self._nodes, self._leaves, *groups)]
        return OneCall(recording, inputs, outputs, self._policy)

    @property
    def _is_single(self) -> bool:
        return len(self._nodes) == 1

    def run(
        self, blocks: list[Any], values: Parents = NO_PARENTS, containers: Sequence[Any] = ()
    ) -> Any:
        """The function's result, or MISSED if it goes another way this time.

        `blocks` has the numbers in the arguments, and then each array.
        """
        runner = self._runner
        data = values.data(), self._captured.data()
        found = runner.run([*blocks, *data, self._first_seeds])
        if found is None:
            return MISSED
        numbers, arrays = found[0].tolist(), found[1 : len(self._dtypes) + 1]
        for i, kind in enumerate(self._kinds):
            if kind is not float:
                is_whole = abs(numbers[i]) < 2**53 and numbers[i].is_integer()
                if not is_whole and issubclass(kind, (int, np.integer)):
                    return MISSED
                numbers[i] = kind(numbers[i])
        for i, dtype in enumerate(self._dtypes):
            if dtype.kind in "iu" and not np.all(abs(arrays[i]) < 2**53):
                return MISSED
            arrays[i] = np.asarray(arrays[i], dtype)
        if self._slots:
            nodes = self._values(blocks, values, data, found[len(arrays) + 1 :])
            sources = iter(numbers), iter(nodes)
            numbers = [next(sources[is_value]) for is_value in self._is_value] if numbers else nodes
        if self._layout is SCALAR:
            return numbers[0]
        given = containers or [None] * self._given_containers
        return ResultBuilder(numbers, arrays, given).build(self._layout)

    def _values(
        self, blocks: list[Any], values: Parents, data: Any, found: Sequence[Array]
    ) -> list[Value]:
        leaves = list(map(as_class, map(Value, found[1].tolist()), self._leaf_classes))
        made = dict(zip(self._leaves, leaves))
        if self._nodes:
            # The arguments and weights may have changed by the time that this is called.
            kept = () if self._is_single else [*map(np.copy, blocks), *data]

            def gradients(seeds: Array) -> Sequence[Array]:
                return self._runner.run_again([*kept, seeds])[-4:]

            call = CallEdges(
                [values, self._captured, Parents(leaves) if leaves else NO_PARENTS],
                found[2:],
                gradients,
            )
            made.update(
                zip(self._nodes, call.results(self._op, found[0].tolist(), self._node_classes))
            )
        results, recording = [], self._recording
        for slot, label in zip(self._slots, self._labels):
            if slot not in made:
                given, captured = values.vector.values, recording.captured
                results.append(
                    captured[slot] if slot in captured else given[self._given_places[slot]]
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
