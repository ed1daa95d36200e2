"""Each pass on a small graph, before and after."""

import random
from itertools import pairwise

import numpy as np
import pytest

import autograd as ag
from autograd.compiler.passes.blocks import Rolled, stored_nodes
from autograd.compiler.passes.dataflow import Dataflow
from autograd.compiler.passes.fuse import fuse_loops
from autograd.compiler.passes.loops import roll
from autograd.compiler.passes.outer_products import find_outer_products
from autograd.compiler.passes.overlap import batches, long_sums
from autograd.compiler.passes.products import find_products
from autograd.compiler.passes.vectorise import vectorise
from autograd.core import ieee
from autograd.core.tape import Tape


def inputs(tape, count):
    return [tape.input() for _ in range(count)]


def nodes(symbols):
    return [symbol.node for symbol in symbols]


def test_only_rewrites_that_hold_for_inf_and_nan_are_made():
    tape = Tape()
    x = tape.input()
    results = [x**1, x * 0, x - x, x + 0.0, x * x + x**2]
    assert str(Dataflow.from_tape(tape, outputs=nodes(results)).pruned()).splitlines() == [
        "%2 = mul %0 0",
        "%3 = sub %0 %0",
        "%4 = add %0 0",
        "%5 = mul %0 %0",
        "%6 = add %5 %5",
        "return %0 %2 %3 %4 %6",
    ]


def test_sums_over_shared_inputs_become_one_product():
    tape = Tape()
    x, W, b = inputs(tape, 4), [inputs(tape, 4) for _ in range(4)], inputs(tape, 4)
    ys = [sum(v * w for w, v in zip(row, x)) + bias for row, bias in zip(W, b)]
    graph = find_products(Dataflow.from_tape(tape, nodes(x), nodes(ys)))
    (product,) = graph.products
    assert product.inputs == nodes(x)
    assert [list(row) for row in product.weights] == [nodes(row) for row in W]
    assert [graph.nodes[i][0] for i in graph.order] == ["dot", "add"] * 4
    assert "dot [%4 %5 %6 %7] [%0 %1 %2 %3]" in str(graph)


def test_batch_sums_of_products_become_one_outer_product():
    tape = Tape()
    x, deltas = inputs(tape, 4), inputs(tape, 2)
    gradients = [term for d in deltas for term in (*(d * v for v in x), d)]
    graph = Dataflow.from_tape(tape, nodes(x + deltas), sums=enumerate(nodes(gradients)))
    assert str(find_outer_products(graph).pruned()).splitlines() == [
        "totals[0, 5] += outer [%4 %5] [%0 %1 %2 %3]",
        "totals[4] += %4",
        "totals[9] += %5",
    ]


def test_repeated_instructions_become_a_loop_that_carries_its_total():
    tape = Tape()
    total, scale, *xs = inputs(tape, 42)
    for x in xs:
        total = total + x * scale
    graph = Dataflow.from_tape(tape, outputs=[total.node])
    (loop,) = roll(graph, graph.order)
    assert (loop.period, loop.repeats) == (2, 40)
    kinds = [[operand.kind for operand in operands] for operands in loop.operands]
    assert kinds == [["memory", "invariant"], ["carried", "body"]]


@pytest.mark.parametrize("seed", range(25))
def test_loops_are_right_whatever_their_arguments_point_at(seed):
    """The instructions repeat, but each argument is near, fixed, strided or anywhere."""
    rng = random.Random(seed)
    functions = [ag.add, ag.sub, ag.mul, ag.maximum, lambda a, b: ag.where(a > b, ag.sin(a), b)]
    steps, known = [], 60
    for _ in range(3):
        patterns = [
            lambda now, i, back=rng.randint(1, 3): now - back,  # noqa: B008
            lambda now, i, back=rng.randint(1, 14): now - back,  # noqa: B008
            lambda now, i, fixed=rng.randrange(known): fixed,  # noqa: B008
            lambda now, i, start=known - 1: start - i,
            lambda now, i: i,
            lambda now, i: rng.randrange(now),
        ]
        body = [
            (rng.choice(functions), *rng.choices(patterns, k=2)) for _ in range(rng.randint(1, 5))
        ]
        for i in range(rng.randint(20, 55)):
            for function, first, second in body:
                steps.append((function, first(known, i), second(known, i)))
                known += 1
    wanted = [*rng.sample(range(known), 5), *range(known - 60, known, rng.randint(1, 4))]

    def run(x):
        numbers = list(x)
        for function, a, b in steps:
            numbers.append(0.6 * function(numbers[a], numbers[b]))
        return [numbers[i] for i in wanted]

    rows = np.random.default_rng(seed).uniform(-1, 1, size=(3, 60))
    program, expected = ag.compile(run, rows[0]), [run(row) for row in rows]
    np.testing.assert_allclose([program(row) for row in rows], expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(program.map(rows), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("step", "can"),
    [
        (lambda total, x, before: (total - x * x, before), True),
        (lambda total, x, before: (total + x * x * before, x * x), True),
        (lambda total, x, before: (x * x - total, before), False),
        (lambda total, x, before: (total * x + x, before), False),
        (lambda total, x, before: (total + x, before + total), False),
    ],
)
def test_only_running_totals_and_neighbours_let_a_loop_run_in_lanes(step, can, cpu):
    def run(xs):
        total, before = xs[:2]
        for x in xs[2:]:
            total, before = step(total, x, before)
        return total + before

    tape = Tape()
    graph = Dataflow.from_tape(tape, outputs=[run(inputs(tape, 45)).node])
    loop = max(roll(graph, graph.order), key=lambda block: block.repeats)
    assert loop.repeats > 30
    assert bool(vectorise(graph, loop, set())) == can
    xs = np.random.default_rng(0).uniform(-1, 1, 45)
    assert ag.compile(run, xs)(xs) == pytest.approx(run(xs), rel=1e-12)


def test_data_with_repeats_and_ones_still_rolls_into_one_loop(cpu):
    data = np.random.default_rng(0).integers(-1, 3, size=(100, 5)).astype(float)
    tape = Tape()
    w = inputs(tape, 5)
    total = sum(sum(a * b for a, b in zip(row.tolist(), w)) ** 2 for row in data)
    graph = Dataflow.from_tape(tape, outputs=[total.node])
    assert max(block.repeats for block in roll(graph, graph.order)) >= 98
    program = ag.compile(ag.grad(lambda w: np.sum((data @ w) ** 2)), np.ones(5))
    np.testing.assert_allclose(program(np.arange(5)), 2 * data.T @ data @ np.arange(5))


def graph_of(function, count):
    tape = Tape()
    return Dataflow.from_tape(tape, outputs=nodes(function(inputs(tape, count)))).pruned()


def rolled(graph):
    return Rolled(graph, roll(graph, graph.order))


def vectorised_share(graph):
    """The fraction of the instructions that end up in long loops that can be vectorised."""
    blocks = roll(graph, graph.order)
    stored = stored_nodes(graph, blocks)
    loops = [b for b in blocks if b.repeats >= 30 and vectorise(graph, b, stored)]
    return sum(len(loop.nodes) for loop in loops) / len(graph.order)


def a_few_rounds_of_two_loops(xs):
    for _ in range(3):
        xs = [x + x for x in [x * x for x in xs]]
    return xs


def loops_with_the_same_instructions(xs):
    for _ in range(4):
        xs = [x * x + x for x in xs]
    return xs


def a_loop_with_an_irregular_end(xs):
    squares = [x * x for x in xs]
    return [*squares, squares[0] * squares[1]]


def matrix_times_vector(rows, length):
    def run(xs):
        vector, entries = xs[:length], iter(xs[length:])
        return [sum(x * next(entries) for x in vector) for _ in range(rows)]

    return pytest.param(run, length + rows * length, id=f"{rows} by {length}")


@pytest.mark.parametrize(
    ("function", "count"),
    [
        (a_few_rounds_of_two_loops, 200),
        (loops_with_the_same_instructions, 100),
        (a_loop_with_an_irregular_end, 50),
        matrix_times_vector(40, 6),
        matrix_times_vector(8, 200),
    ],
)
def test_independent_work_is_vectorised(function, count):
    assert vectorised_share(graph_of(function, count)) > 0.9


def test_the_largest_so_far_is_assumed_to_stay_the_same():
    def run(xs):
        best = xs[0]
        for x in xs[1:]:
            best = ieee.select(best < x, x, best)
        return [best]

    graph = graph_of(run, 50)
    loop = max(roll(graph, graph.order), key=lambda block: block.repeats)
    assert vectorise(graph, loop, set()).speculated


@pytest.mark.parametrize(
    ("second", "loops"),
    [
        (lambda a, x: [sum(p * q for p, q in zip(a, x))], 1),
        (lambda a, x: [sum(p * q for p, q in zip(a[::-1], x))], 1),
        (lambda a, x: [p - q for p, q in pairwise(a)], 1),
        (lambda a, x: [p - q for p, q in zip(a, a[::-1])], 2),
        (lambda a, x: [p - a[-1] for p in a], 2),
    ],
)
def test_loops_are_joined_if_an_iteration_needs_only_its_own_item_or_the_last(second, loops):
    def run(xs):
        return second([ieee.sqrt(x) for x in xs], xs)

    blocks = fuse_loops(rolled(graph_of(run, 100))).blocks
    assert sum(block.repeats > 50 for block in blocks) == loops
    xs = np.random.default_rng(0).uniform(size=100)
    compiled = ag.compile(lambda xs: second([ag.sqrt(x) for x in xs], list(xs)), xs)
    np.testing.assert_allclose(compiled(xs), run(xs.tolist()), rtol=1e-12)


def test_calls_that_do_not_wait_for_each_other_are_batched():
    graph = graph_of(lambda xs: [ieee.exp(ieee.exp(x) + x) for x in xs], 3)
    (block,) = roll(graph, graph.order)
    assert batches(graph, block, {"exp"}, 2) == [[0, 3], [6], [1], [4], [7], [2, 5], [8]]


def test_a_long_sum_ends_where_a_partial_sum_is_needed():
    graph = graph_of(lambda xs: [sum(xs[1:], xs[0])], 21)
    (block,) = roll(graph, graph.order)
    assert long_sums(graph, block, set()) == [list(range(20))]
    assert long_sums(graph, block, {block.nodes[2]}) == [list(range(3, 20))]
