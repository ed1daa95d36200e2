"""A choice between numbers of two types has the type that plain Python's has, whatever uses it."""

import itertools
import math

import numpy as np
import pytest

import autograd as ag

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::autograd.EagerWarning"),
]
NUMBERS = 0, 2.5, True, np.float64(0), np.int64(4), np.True_, np.float32(0.1), np.uint8(200)


def stored_among_ints(x, k):
    counts = np.array([k, k])
    counts[0] = x
    return counts * 1.0


USES = {
    "sum": lambda x, k: x + x,
    "overflow": lambda x, k: x + 100,
    "reciprocal": lambda x, k: 1 / x,
    "negative power": lambda x, k: x**-1,
    "negation": lambda x, k: -x,
    "abs": lambda x, k: abs(x),
    "plus": lambda x, k: +x * 2,
    "divmod": lambda x, k: divmod(x, 2),
    "conditions": lambda x, k: (x > 1) + (x > 0),
    "and": lambda x, k: x & (k > 0),
    "equality": lambda x, k: x == 0.1,
    "float, then a choice": lambda x, k: (float(x) if k > 1 else 0) * 2,
    "math": lambda x, k: math.exp(x),
    "index": lambda x, k: [1.0, 2.0, 3.0, 4.0, 5.0][x],
    "dot": lambda x, k: sum(a * b for a, b in zip([2.0, 3.0], [x, x])),
    "item": lambda x, k: x.item() * 2,
    "array": lambda x, k: np.array([x, 0]),
    "np.sum": lambda x, k: np.sum([x, x]),
    "np.maximum": lambda x, k: np.maximum(x, 1),
    "np.reciprocal": lambda x, k: np.reciprocal(x),
    "np.tanh": lambda x, k: np.tanh(x),
    "beside an array": lambda x, k: x * np.arange(3),
    "store": stored_among_ints,
}


def outcome(function, *args):
    try:
        result = function(*args)
    except Exception as error:
        return type(error)
    parts = result if type(result) is tuple else [result]
    return [(type(x), np.asarray(x).dtype, [f"{n:.9g}" for n in np.ravel(x) * 1.0]) for x in parts]


@pytest.mark.parametrize("name", USES)
def test_each_use_of_a_choice_gives_pythons_type_and_number(name):
    use, native = USES[name], 0

    def plain(a, b, k):
        return use(a if k > 0 else b, k)

    for a, b in itertools.permutations(NUMBERS, 2):
        jitted = ag.jit(plain)
        for k in 1, 1, -1, -1, 2, -2:
            assert outcome(jitted, a, b, k) == outcome(plain, a, b, k), (a, b, k)
        native += jitted.stats().native
    assert native


def test_an_array_of_relus_is_not_rounded_after_a_call_where_all_were_zero():
    total = ag.jit(lambda xs: np.array([max(0, x) for x in xs]).sum())
    assert [total([-1.0, -2.0]) for _ in range(3)] == [0, 0, 0]
    assert [total([0.5, -2.0]), total([0.25, 1.5]), total([-1.0, 0.75])] == [0.5, 1.75, 0.75]
    assert total.stats().native >= 4


def test_relus_of_numpys_numbers_share_their_paths():
    def plain(xs):
        return sum(max(0.0, x) * 2 for x in xs)

    jitted = ag.jit(plain)
    for xs in np.random.default_rng(0).normal(size=(50, 30)):
        assert outcome(jitted, xs) == outcome(plain, xs)
    assert jitted.stats().native >= 48


def test_an_array_has_objects_only_if_a_value_was_chosen():
    w = ag.Value(2.0)
    jitted = ag.jit(lambda xs: np.array([w * x if x > 0 else 0.0 for x in xs]))
    for xs, dtype in [([1.0, -1.0], object), ([-1.0, -1.0], float), ([-1.0, 1.0], object)] * 3:
        assert jitted(xs).dtype == dtype


@pytest.mark.parametrize("show", [str, repr, "{}".format])
def test_the_text_of_an_array_is_numpys(show):
    jitted = ag.jit(lambda xs: show(xs))
    for xs in [np.array([1, 200], np.uint8), np.array([3, 4], np.uint8), np.array([0.5, 2])] * 2:
        assert jitted(xs) == show(xs)
