"""One way through a jitted function: its fetches, its recording, and its writes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence, Sized
from functools import cached_property, partial
from typing import Any

import numpy as np

from autograd.compiler.calls.arguments import aliases, input_blocks
from autograd.compiler.calls.call import MISSED
from autograd.compiler.calls.jit.fetches import Run
from autograd.compiler.calls.jit.nodes import NO_PARENTS, Array, CallEdges, Parents, lasting_parents
from autograd.compiler.calls.jit.recorder import JitRecorder
from autograd.compiler.calls.jit.results import ResultBuilder, ResultReader
from autograd.compiler.calls.jit.writes import Gather
from autograd.compiler.calls.runners import OneCall, captured_in_order
from autograd.compiler.runtime.cells import FEW
from autograd.compiler.trace import recording as steps
from autograd.compiler.trace.choices import as_class
from autograd.compiler.trace.recording import Recording
from autograd.compiler.trace.tracked import untracked
from autograd.core import ops
from autograd.engine import Value
from autograd.maths.nests import SCALAR, Layout, Reader


class Path:
    """Runs one recording, builds the function's result, and makes its writes.

    Args:
        recorder: Its recording's first inputs, and its outputs, are in `Reader.all_scalars` order.
        given: The arguments that it was traced on.
        layout, results: What the function returned. If it writes items, they are beside that.
        driver: The function's.
        watched: How many words are compared before each call.

    Attributes:
        value_aliases: Which of the given Values the function could also reach in another way.
        container_aliases: If that matters, a list of the same for all the run's containers.
        fetched_aliases: If that matters, a list of the same for all the run's Values.
        has_effects: Whether it does more than compute from its arguments and its Values.
    """

    def __init__(
        self,
        recorder: JitRecorder,
        given: Reader,
        layout: Layout,
        results: ResultReader,
        driver: Any,
        watched: int,
    ) -> None:
        self._recording, self._layout = recorder.recording, layout
        self._op, self._policy, self._lock = driver.op, driver.policy, driver.lock
        self.value_aliases: Hashable = None
        self.container_aliases: list[Hashable] | None = None
        self.fetched_aliases: list[Hashable] | None = None
        self._returns_argument = results.returns_argument
        self._given_containers = len(given.containers)
        self._inputs, self._outputs = input_blocks(given), input_blocks(results)
        self._is_value = [isinstance(x, Value) for x in results.scalars]
        self._kinds = [type(untracked(x)) for x in results.scalars if not isinstance(x, Value)]
        self._dtypes = [getattr(array, "real_dtype", array.dtype) for array in results.arrays]
        values = [x for x in results.scalars if isinstance(x, Value)]
        self._labels, self._classes = [x.label for x in values], list(map(type, values))

        self._script, self._writes, self._state = recorder.script, recorder.writes, recorder.numbers
        self._has_items, self._writes.items = bool(self._writes.items), []
        reach = recorder.monitor.reach
        self._outside, self._arrays = reach.outside, reach.arrays
        self._needs_leaves = [i for i, x in enumerate(recorder.run.values) if not x.parents]
        self._needs_leaves *= recorder.weights.is_used
        self._positions = {recorder.outside[key]: at for key, at in recorder.given.items()}
        self.has_effects = bool(self._script or self._writes or self._state)
        self._is_replayed = bool(self._writes or self._script.generators)
        self._work, self._watched = recorder.work(), watched
        # It counts down with each result that no backward() reaches.
        self._gradient_credit = 0 if recorder.weights.is_used else self._policy.gradients_on_trust

    @property
    def needs_containers(self) -> bool:
        """Whether `run` must be given those of the arguments."""
        is_checked = self.container_aliases is not None or bool(self._writes)
        return self._returns_argument or (is_checked and self._given_containers > 1)

    @cached_property
    def _plan(self) -> tuple[Recording, list[Any], list[Any]]:
        """The forward pass, and the shapes of its blocks. These come after the numbers and arrays:

        inputs    data of the given Values, data of the captured, state, fetched numbers
        outputs   data of the nodes, data of the new leaves, each block of the writes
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
        self._captured = lasting_parents(values)
        self._given = filled[len(filled) - inputs[-1][0] :]
        self._positions |= {slot: place for place, slot in enumerate(self._given)}
        fetched = [slot for slot in self._positions if slot >= recording.inputs]
        self._fetched = _used_as_parents(recording, fetched if self._nodes else [])
        self._groups = [self._given, captured, self._fetched, self._leaves]

        self._gather = Gather([place[:3] for place in self._state])
        blocks = [captured, [slot for *_, slot in self._state], self._script.slots]
        recording.captured, recording.filled = {}, filled + [x for each in blocks for x in each]
        written = [self._nodes, self._leaves, *self._writes.blocks]
        recording.outputs[first_value:] = [slot for block in written for slot in block]
        shapes = [[(len(block),) for block in each] for each in (blocks, written)]
        return recording, inputs + shapes[0], outputs[:-1] + shapes[1]

    @cached_property
    def _cost(self) -> float:
        """About how long a native call takes, in eager ops."""
        recording, inputs, _ = self._plan
        steps = len(recording.args) / (250 if self._nodes else 500) + self._watched / 2000
        outside: list[Sized] = [self._groups[1], self._state, *self._writes.blocks]
        copies = sum(len(x) / (4 if len(x) < FEW else 40) for x in outside)
        numbers = inputs[0][0] / 8 + self._given_containers + len(self._given) / 2
        results = 22 * bool(self._nodes) + 2.5 * len(self._slots) + len(self._kinds) / 4
        effects = 8 * self.has_effects + self._script.cost + 2 * len(self._writes)
        return 7 + steps + copies + numbers + results + effects

    @property
    def loss(self) -> float:
        """How much longer a native call takes than the plain function. It should be negative."""
        return self._cost - self._work

    @cached_property
    def _forward(self) -> OneCall:
        return OneCall(*self._plan, self._policy, self._script.pauses, self._is_replayed)

    @cached_property
    def _with_backward(self) -> OneCall:
        """It takes a seed for each node too, unless there is only one. It also gives the gradients
        of the given Values, the captured, the fetched, the new leaves and the nodes.
        """
        forward, inputs, outputs = self._plan
        recording = forward.copy()
        seeds = [recording.add(steps.INPUT, []) for _ in self._nodes[len(self._nodes) == 1 :]]
        groups = [*self._groups, self._nodes if seeds else []]
        recording.outputs += _add_backward_pass(recording, self._nodes, seeds, groups)
        recording.filled = recording.input_slots() + seeds
        shapes = [*inputs, (len(seeds),)], outputs + [(len(slots),) for slots in groups]
        return OneCall(recording, *shapes, self._policy, self._script.pauses, self._is_replayed)

    def run(
        self,
        blocks: list[Any],
        values: Parents = NO_PARENTS,
        containers: Sequence[Any] = (),
        tables: Sequence[Any] = (),
    ) -> Any:
        """The function's result, or MISSED if it goes another way this time.

        `blocks` has the numbers in the arguments, and then each array.
        """
        cost, containers = self._cost, containers or [None] * self._given_containers
        if not self.has_effects and self.container_aliases is None:
            result = self._run(blocks, values, containers, None, ())
        else:
            result, run = MISSED, Run(containers, values.values, tables)
            with self._lock:
                if (state := self._gather.read()) is not None:
                    self._script.start(run)
                    result = self._run(blocks, values, run.containers, run, state)
                if result is MISSED:
                    run.rewind()
        if result is MISSED:
            self._policy.charge(0.7 * cost, calls=0)
        else:
            self._policy.note_native(self.loss)
        return result

    def _run(
        self, blocks: list[Any], values: Parents, containers: Any, run: Run | None, state: Any
    ) -> Any:
        is_eager = self._gradient_credit > 0 and len(self._nodes) == 1
        runner, script = self._with_backward if is_eager else self._forward, self._script
        inputs = [*blocks, values.data(), self._captured.data(), state, (), ()]
        if run is None:
            found = runner.run(inputs)
        else:
            if script.pauses:
                inputs[-2] = 0.0
                found = runner.run(inputs, partial(script.resume, run))
            else:
                inputs[-2] = run.fetched
                found = runner.run(inputs) if script.perform(run) else None
            inputs[-2] = run.fetched
            found = found if found is not None and self._fits(run) else None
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
        found, nodes = found[len(arrays) + 1 :], []
        if self._slots:
            self._gradient_credit -= is_eager
            first = found[-5:] if is_eager else None
            if not is_eager and self._nodes:  # The arguments may change before backward() comes.
                inputs[: len(blocks)] = map(np.array, blocks)
            gradients = partial(self._gradients, first, () if is_eager else inputs[:-1])
            nodes = self._values(values, run.values if run else values.values, found, gradients)
            sources = iter(numbers), iter(nodes)
            numbers = [next(sources[is_value]) for is_value in self._is_value] if numbers else nodes
        if self._layout is SCALAR:
            result = numbers[0]
        else:
            result = ResultBuilder(numbers, arrays, containers).build(self._layout)
        if run is not None:
            result, run.items = result if self._has_items else (result, ())
            run.made = nodes
            self._writes.apply(run, found[2:])
        return result

    def _fits(self, run: Run) -> bool:
        """Whether the same things are one and the same object as in the trace."""
        outside, values = self._outside, run.values
        if self.fetched_aliases and self.fetched_aliases != [aliases(values, outside)]:
            return False
        if self.container_aliases and self.container_aliases != [aliases(run.containers, outside)]:
            return False
        if self._needs_leaves and any(values[i].parents for i in self._needs_leaves):
            return False
        return not self._writes.conflict(run, outside, self._arrays)

    def _gradients(self, first: Any, inputs: Sequence[Any], seeds: Any) -> Sequence[Array]:
        """Those of each group, for these seeds. `first` has them if they were found at once."""
        self._gradient_credit = min(self._gradient_credit + 2, 10_000)
        return first or self._with_backward.run_again([*inputs, seeds])[-5:]

    def _values(
        self,
        values: Parents,
        given: Sequence[Value],
        found: Sequence[Array],
        gradients: Callable[[Any], Sequence[Array]],
    ) -> list[Value]:
        """Each Value in the result."""
        leaves = list(map(as_class, map(Value, found[1].tolist()), self._leaf_classes))
        made = dict(zip(self._leaves, leaves))
        if self._nodes:
            fetched = [given[self._positions[slot]] for slot in self._fetched]
            others = [Parents(each) if each else NO_PARENTS for each in (fetched, leaves)]
            call = CallEdges([values, self._captured, *others], gradients)
            made.update(
                zip(self._nodes, call.results(self._op, found[0].tolist(), self._node_classes))
            )
        results, captured = [], self._recording.captured
        for slot, label in zip(self._slots, self._labels):
            if slot not in made:
                results.append(captured[slot] if slot in captured else given[self._positions[slot]])
                continue
            if label:
                made[slot].label = label
            results.append(made[slot])
        return results


def _used_as_parents(recording: Recording, slots: list[int]) -> list[int]:
    """A Value of which only the data is read must not be a parent, or its graph would live on."""
    if not slots:
        return []
    is_leaf = np.fromiter((op is steps.LEAF for op in recording.ops), bool, len(recording.ops))
    args = np.array(recording.args)[~is_leaf.repeat(np.diff(recording.ends))]
    return np.array(slots)[np.isin(slots, args)].tolist()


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
