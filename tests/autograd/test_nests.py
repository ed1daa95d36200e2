"""Structured arguments and results, in every transform and in `compile`."""

from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import autograd as ag
from autograd import Value

Pair = namedtuple("Pair", "w b")


@dataclass(frozen=True, slots=True)
class Frozen:
    w: np.ndarray
    b: float

    def __post_init__(self):
        if not np.all(np.asarray(self.b, float) > -100):
            raise ValueError


class ByAttribute(dict):
    __getattr__ = dict.__getitem__


def by_key(p):
    return p["w"], p["b"]


def by_attribute(p):
    return p.w, p.b


# How to make a nest of an array and a number, and how to get them back.
FORMS = {
    "dict": (lambda w, b: {"w": w, "b": b}, by_key),
    "OrderedDict": (lambda w, b: OrderedDict(b=b, w=w), by_key),
    "subclass of dict": (lambda w, b: ByAttribute(w=w, b=b), by_attribute),
    "tuple": (lambda w, b: (w, b), tuple),
    "ragged list": (lambda w, b: [w, b], tuple),
    "namedtuple": (Pair, by_attribute),
    "dataclass": (Frozen, by_attribute),
    "namespace": (lambda w, b: SimpleNamespace(w=w, b=b), by_attribute),
    "settings": (lambda w, b: {"w": w, "name": "a", "b": b, "link": np.exp, "no": None}, by_key),
    "deep": (lambda w, b: [{"l": (w, [])}, {7: b}], lambda p: (p[0]["l"][0], p[1][7])),
}
W = np.array([1.0, 2.0])


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(found, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    elif isinstance(found, (Frozen, SimpleNamespace)):
        found, expected = by_attribute(found), by_attribute(expected)
    if isinstance(found, (list, tuple)):
        for a, b in zip(found, expected, strict=True):
            assert_same(a, b)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.fixture(params=["eager", "compiled"])
def call(request):
    """`call(function, *args)`. A Program is called again, since later calls take a shorter way."""

    def compiled(function, *args, **options):
        program = ag.compile(function, *args, **options)
        return [program(*args, **options) for _ in range(3)][-1]

    return compiled if request.param == "compiled" else lambda f, *args, **more: f(*args, **more)


@pytest.mark.parametrize("form", FORMS)
def test_derivatives_have_the_arguments_form(form, call):
    make, parts = FORMS[form]
    kind = type(make(W, 3.0))

    def f(p):
        w, b = parts(p)
        return w @ w * b * isinstance(p, kind)

    def like(w, b):  # an empty list is a block of no numbers
        return [{"l": (w, np.empty((*np.shape(b), 0)))}, {7: b}] if form == "deep" else make(w, b)

    point = make(W, 3.0)
    assert_same(call(ag.value_and_grad(f), point), (15.0, like(6 * W, 5.0)))
    assert_same(
        call(ag.jacobian(lambda p: {"f": f(p), "w": parts(p)[0]}), point),
        {"f": like(6 * W, 5.0), "w": like(np.eye(2), np.zeros(2))},
    )
    (ww, wb), (bw, bb) = map(parts, parts(call(ag.hessian(f), point)))
    assert_same((ww, wb, bw, bb), (6 * np.eye(2), 2 * W, 2 * W, 0.0))
    assert call(lambda p, v: ag.jvp(f, p, v), point, make(W, -1.0)) == (15, 25)
    assert ag.gradcheck(f, point)


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"deep"}))
def test_map_takes_rows_in_any_part_and_shares_the_rest(form):
    make, parts = FORMS[form]
    program = ag.compile(ag.grad(lambda p: parts(p)[0] @ parts(p)[0] * parts(p)[1]), make(W, 3.0))
    ws, bs = np.array([W, 2 * W, 3 * W]), np.array([1.0, 2.0, 3.0])
    assert_same(program.map(make(ws, bs)), make(2 * ws * bs[:, None], np.array([5.0, 20, 45])))
    assert_same(program.map(make(W, bs)), make(2 * W * bs[:, None], np.full(3, 5.0)))
    inside = ag.grad(lambda w: parts(program.map(make(w, bs)))[1].sum())
    assert_same(inside(W), 6 * W)
    assert_same(ag.compile(inside, W)(2 * W), 12 * W)


def test_a_list_of_equal_arrays_stays_a_list(call):
    assert_same(call(ag.grad(lambda p: p[0] @ p[1]), [W, 2 * W]), [2 * W, W])
    program = ag.compile(lambda p: p[0] @ p[1], [W, W])
    assert program.map([np.array([W, 2 * W]), W]).tolist() == [5, 10]
    assert program.map(np.ones((3, 2, 2))).tolist() == [2, 2, 2]
    assert ag.compile(sum, (0, 0)).map([(1, 2), (3, 4)]).tolist() == [3, 7]


def test_aux_is_passed_on_as_numbers(call):
    def f(x):
        return x @ x, {"residuals": x - 1, "signs": np.sign(x), "largest": x.max(), "name": "a"}

    aux = {"residuals": W - 1, "signs": np.ones(2), "largest": 2.0, "name": "a"}
    assert_same(call(ag.grad(f, has_aux=True), W), (2 * W, aux))
    assert_same(call(ag.value_and_grad(f, has_aux=True), W), ((5.0, aux), 2 * W))
    assert_same(call(ag.hessian(f, has_aux=True), W), (2 * np.eye(2), aux))
    assert_same(call(lambda x: ag.jvp(f, x, [1, 0], has_aux=True), W), (5.0, 2.0, aux))
    assert call(ag.grad(lambda x: ag.grad(f, has_aux=True)(x)[1]["largest"]), W).tolist() == [0, 1]


def test_jvp(call):
    def f(p):
        return p["a"]["x"] * p["a"]["y"], {"root": ag.sqrt(ag.relu(p["a"]["x"] - 5))}

    found = call(lambda p: ag.jvp(f, p, {"a": {"y": 10, "x": 1}}), {"a": {"x": 2, "y": 3}})
    assert_same(found, ((6.0, {"root": 0.0}), (23.0, {"root": 0.0})))

    def curvature_along(x):
        return ag.jvp(ag.grad(lambda x: x[0] ** 2 * x[1]), x, (1, 0))[1]

    assert call(curvature_along, W).tolist() == [4, 2]
    assert call(ag.grad(lambda x: ag.jvp(ag.sin, x, x)[1]), 0.0) == 1


def test_keywords_and_settings():
    def f(x, scale=1.0, *, power=2, link="plain", self=0):
        return scale * x**power * (2 if link == "double" else 1) + self

    program = ag.compile(f, 0.0, scale=0.0)
    for _ in range(3):
        assert (program(3.0, scale=2.0), program(3.0), program(x=3, self=1)) == (18, 9, 10)
        assert (program(2.0, power=3, link="double"), program(2.0, link="x", power=3)) == (16, 8)
    assert program.map([1, 2], scale=3, link="double").tolist() == [6, 24]
    w = Value(2)
    program(3.0, scale=w).backward()
    assert w.grad == 9


def test_later_calls_notice_another_type_or_form():
    def f(p, rows):
        return p["k"] * isinstance(p["k"], int) + sum(2 * rows[0]) + len(2 * rows[0])

    program = ag.compile(f, {"k": 0}, [[0, 0]])
    for k in 3, 3.0, True, np.int64(3), 3:
        for rows in [[1, 2]], np.array([[1, 2]]), np.array([[1.5, 2]]), [(1.0, 2)], [[1, 2]]:
            for _ in range(2):
                assert program({"k": k}, rows) == f({"k": k}, rows)


def test_later_maps_notice_a_change_or_a_new_path():
    scale = [1.0]

    def f(x):
        while x > 1:
            x = x / 2
        return x * scale[0]

    program = ag.compile(f, 0.0)
    for rows in [0.5, 0.25], [0.5, 0.75], [0.5, 3.0], [], [9.0, 3.0, 0.0]:
        for scale[0] in 1.0, 1.0, 2.0, 2.0:
            assert program.map(np.array(rows)).tolist() == list(map(f, rows))
            assert program.map(np.repeat(rows, 2)[::2]).tolist() == list(map(f, rows))


def test_a_pandas_table_gives_the_rows_of_a_dict():
    program = ag.compile(lambda row: row["a"] - row["b"], {"a": 0, "b": 0})
    assert_allclose(program.map(pd.DataFrame({"b": [1, 2, 3], "a": [5.0, 5, 5]})), [4, 3, 2])


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda p: p({"w": W}), r"argument 0 in shape \{'w': \(2,\), 'b': \(\)\}, got"),
        (lambda p: p.map({"w": W}), "argument 0 must have the form"),
        (lambda p: p.map([{"w": W, "b": 1}] * 2), "argument 0 must have the form"),
        (lambda p: p.map({"w": W, "b": 1}), "needs rows"),
        (lambda p: p.map({"w": [W] * 3, "b": W}), r"0\['w'\] has 3 rows, argument 0\['b'\] has 2"),
        (lambda p: ag.jvp(p, {"w": W, "b": 1}, {"w": W, "c": 1}), "direction must have the form"),
        (lambda p: ag.jvp(p, {"w": W, "b": 1}, {"w": 1, "b": 1}), r"\['w'\] in shape \(2,\)"),
        (lambda p: ag.grad(p)({"w": W, "b": object()}), r"argument 0\['b'\]"),
        (lambda p: ag.grad(p, has_aux=True)({"w": W, "b": 1}), "pair"),
    ],
)
def test_mistakes_are_named(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt(ag.compile(lambda p: p["w"][0] * p["b"], {"w": W, "b": 0}))
