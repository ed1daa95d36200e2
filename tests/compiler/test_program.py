import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der, rosen_hess

import autograd as ag
from autograd.compiler.runtime import frames, llvm, threads


def rosenbrock(x):
    return sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


@pytest.mark.parametrize("size", [2, 9, 50, 203])
def test_rosenbrock_against_scipys_closed_forms(size, cpu):
    rows = np.random.default_rng(size).normal(size=(13, size))
    program = ag.compile(ag.value_and_grad(rosenbrock), rows[0])
    for values, gradients in (program.map(rows), zip(*map(program, rows))):
        np.testing.assert_allclose(values, [rosen(x) for x in rows], rtol=1e-13)
        np.testing.assert_allclose(gradients, [rosen_der(x) for x in rows], rtol=0, atol=1e-10)
    hessian = ag.compile(ag.hessian(rosenbrock), rows[0])
    np.testing.assert_allclose(hessian(rows[1]), rosen_hess(rows[1]), rtol=1e-12)


def test_programs_plug_into_scipy():
    x0 = np.zeros(6)
    gradient = ag.compile(ag.value_and_grad(rosenbrock), x0)
    hessian = ag.compile(ag.hessian(rosenbrock), x0)
    found = minimize(gradient, x0, jac=True, hess=hessian, method="trust-exact", tol=1e-9)
    np.testing.assert_allclose(found.x, 1, atol=1e-5)


def test_a_long_recurrence_with_data_in_it(cpu):
    forcing = np.random.default_rng(0).normal(size=300).tolist()

    def simulate(p):
        x, before, error = 1.0, 0.5, 0.0
        for f in forcing:
            x, before = ag.tanh(p[0] * x + p[1] * before + f), x
            error += (x - f) ** 2
        return error

    function = ag.value_and_grad(simulate)
    program = ag.compile(function, [0.0, 0.0])
    value, gradient = function([0.3, -0.2])
    np.testing.assert_allclose(np.hstack(program([0.3, -0.2])), [value, *gradient], rtol=1e-11)
    np.testing.assert_allclose(program.map([[0.3, -0.2]] * 3)[1], [gradient] * 3, rtol=1e-11)


def test_results_keep_their_structure():
    program = ag.compile(
        lambda x, s: {"a": (x[0], 7), "b": [x * s, x], "c": [x, [s]]}, np.ones(2), 1
    )
    result = program(np.array([1, 2]), 3)
    assert result["a"] == (1.0, 7.0) and type(result["a"][0]) is float
    assert result["b"].tolist() == [[3, 6], [1, 2]] and result["b"].dtype == np.float64
    assert [part.tolist() for part in result["c"]] == [[1, 2], [3]]
    mapped = program.map(np.array([[1, 2], [3, 4]]), [1, 2])
    assert mapped["a"][1].tolist() == [7, 7] and mapped["b"][1].tolist() == [[6, 8], [3, 4]]
    assert program.map(np.empty((0, 2)), [])["b"].shape == (0, 2, 2)


def test_any_real_array_gives_the_same_as_a_clean_one():
    clean = np.arange(12.0).reshape(4, 3)
    program = ag.compile(lambda x: x[0] + 10 * x[1] * x[2], clean[0])
    frozen = clean.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"." + clean.tobytes(), offset=1).reshape(4, 3)
    forms = [np.asfortranarray(clean), np.repeat(clean, 2, 1)[:, ::2], clean.tolist(), frozen]
    for rows in [*forms, unaligned, *(clean.astype(t) for t in ("u1", "f4", ">f8", object))]:
        assert program.map(rows).tolist() == [program(row) for row in rows] == [20, 203, 566, 1109]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p: p([1, 2]), ValueError, r"shape \(3,\), got \(2,\)"),
        (lambda p: p(1.0), ValueError, r"got \(\)"),
        (lambda p: p(np.ones((5, 3))), ValueError, "program.map"),
        (lambda p: p(), TypeError, "1 argument"),
        (lambda p: p(["1", "2", "3"]), TypeError, "real number"),
        (lambda p: p(np.ones(3, complex)), TypeError, "real number"),
        (lambda p: p.map(np.ones(3)), ValueError, r"\(rows, 3\)"),
        (lambda p: p.map([[1, 2, 3], [1]]), ValueError, "different lengths"),
    ],
)
def test_bad_arguments(call, error, words):
    program = ag.compile(sum, [0, 0, 0])
    with pytest.raises(error, match=words):
        call(program)
    assert program([1, 2, 3]) == 6


@pytest.mark.parametrize("index", [-1, 3, 0.5, math.nan])
def test_an_index_is_checked_on_every_call(index):
    program = ag.compile(ag.take, [0, 0, 0], 0)
    assert program([5, math.nan, 7], 2) == 7
    with pytest.raises(IndexError, match=f"got {index}"):
        program([5, 6, 7], index)
    with pytest.raises(IndexError, match=f"got {index}"):
        program.map([[5, 6, 7]] * 20, [1] * 19 + [index])


def test_a_program_can_be_differentiated_and_compiled_again():
    w = ag.Parameter(2.0)
    cube = ag.compile(lambda x: w * x**3, 1.0)
    assert ag.grad(cube)(2.0) == 24.0
    assert ag.grad(lambda xs: cube.map(xs).sum())(np.array([1.0, 2.0])).tolist() == [6, 24]
    outer = ag.compile(lambda x: x + cube(1.0), 0.0)
    w.data = 5.0
    assert outer(1.0) == 6.0


def test_threads_share_a_program_while_others_compile():
    program = ag.compile(ag.grad(rosenbrock), np.zeros(40))

    def work(seed):
        rows = np.random.default_rng(seed).normal(size=(200, 40))
        scaled = ag.compile(lambda x: x * seed, 1.0)
        expected = [rosen_der(x) for x in rows]
        np.testing.assert_allclose([program(x) for x in rows], expected, atol=1e-9)
        np.testing.assert_allclose(program.map(rows), expected, atol=1e-9)
        return scaled(2.0)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [2.0 * seed for seed in range(8)]


def test_a_large_map_is_split_among_cores_and_loses_no_row(monkeypatch):
    parts, run = [], threads.helpers.run

    def counted(function, workspace):
        parts.append(workspace.call[frames.PARTS])
        run(function, workspace)

    monkeypatch.setattr(threads.helpers, "run", counted)
    program, xs = ag.compile(ag.grad(ag.sin), 0.0), np.linspace(-3, 3, 1_000_003)
    program.map(xs[:100])
    assert parts == []
    np.testing.assert_allclose(program.map(xs), np.cos(xs), rtol=1e-15)
    assert min(parts) > 1


def test_dropping_a_program_frees_its_code_at_once(monkeypatch):
    ag.compile(lambda x: x * 2, 1.0).map([1.0])  # the shared kernels stay
    made, construct = [], llvm.Code.__init__

    def watched(code, *args):
        made.append(weakref.ref(code))
        construct(code, *args)

    monkeypatch.setattr(llvm.Code, "__init__", watched)
    gc.disable()
    try:
        program = ag.compile(lambda x: x * 3, 1.0)
        assert program(2.0) == program.map([2.0])[0] == 6.0
        assert made and all(code() for code in made)
        del program
        assert not any(code() for code in made)
    finally:
        gc.enable()


def test_a_list_stands_for_an_array_only_if_the_function_needs_one():
    squares = ag.compile(lambda p, k: k * np.sum(p**2), np.zeros(2), 1.0)
    with pytest.raises((TypeError, ValueError)):
        squares(["a", "b"], 1.0)
    for _ in range(3):
        assert squares([1, 2], 2.0) == squares((2.0, 1.0), 2.0) == 10
        assert squares.map([[1, 2], [3, 4]], 1.0).tolist() == [5, 25]
    either = ag.compile(lambda p: np.sum(np.square(2 * p)), np.zeros(2))
    assert (either([1.0, 2.0]), either(np.array([1.0, 2.0]))) == (10, 20)


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize(
    "f",
    [
        lambda n: (n * 10**17 + 1) - n * 10**17,
        lambda n: (n**3 + 1) - n**3,
        lambda n: (n + 2**53) - 2**53,
        lambda n: np.sum((n + np.arange(2)) * n) - 2 * n * n,
    ],
)
def test_whole_numbers_stay_exact_past_what_a_float_holds(f):
    numbers = [0, 1, 3, 1_000_000_001, 2]
    for run in ag.compile(f, 0), ag.jit(f):
        assert list(map(run, numbers)) == list(map(f, numbers))
