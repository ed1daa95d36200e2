"""Identity, attributes and classes are as they would be with the plain function."""

import copy
import dataclasses
import json
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value

NUMBERS = 1.0, 2.0, 3.0, 4.0
runs_in_python = pytest.mark.filterwarnings("ignore::autograd.EagerWarning")


class Weight(Value):
    def __init__(self, data):
        super().__init__(data)


class OwnProduct(Value):
    __slots__ = ("_children", "_local_grads", "data", "grad")

    def __init__(self, data, children=(), local_grads=()):
        self.data, self.grad = data, 0
        self._children, self._local_grads = children, local_grads

    def __mul__(self, other):
        other = other if isinstance(other, OwnProduct) else OwnProduct(other)
        return OwnProduct(self.data * other.data, (self, other), (other.data, self.data))


def test_an_attribute_of_the_function_is_watched():
    @ag.jit
    def scaled(x):
        return scaled.factor * x

    for factor in 2, 5:
        scaled.factor = factor
        assert [scaled(x) for x in NUMBERS] == [factor * x for x in NUMBERS]
    assert scaled.stats().native == 6


@runs_in_python
def test_a_function_may_count_its_calls():
    @ag.jit
    def counted(x):
        counted.calls += 1
        return x

    counted.calls = 0
    assert tuple(map(counted, NUMBERS)) == NUMBERS and counted.calls == 4


def test_a_jitted_model_keeps_its_attributes():
    model = nn.MLP(2, [3, 1], seed=0)
    assert ag.jit(model).parameters() == model.parameters()


def test_only_what_would_bind_is_bound():
    class Maths:
        def halve(self, x):
            return x / 2

        @ag.jit
        @staticmethod
        def double(x):
            return 2 * x

    Maths.bound = ag.jit(Maths().halve)
    assert (Maths().double(3), Maths().bound(3)) == (6, 1.5)


def test_a_subclass_as_an_argument():
    square = ag.jit(lambda x: (x * x, x))
    for number in NUMBERS:
        y, same = square(x := Weight(number))
        y.backward()
        assert (type(y), x.grad) == (Value, 2 * number) and same is x
    assert square.stats().native == 3


def test_a_subclass_as_a_result():
    w = OwnProduct(3.0)
    f = ag.jit(lambda x: (w * x * w, Weight(x)))
    for x in NUMBERS:
        w.grad, (y, leaf) = 0, f(x)
        (y * 2).backward()
        assert (type(y), y.data, w.grad) == (OwnProduct, 9 * x, 12 * x)
        assert (type(leaf), leaf.data) == (Weight, x)
    assert f.stats().native == 3


@runs_in_python
def test_an_instance_may_override_its_class():
    class Scaled(Value):
        scale = 1

    f, odd = ag.jit(lambda x: x * x.scale), Scaled(2.0)
    odd.scale = 10
    assert [f(x).data for x in (Scaled(2.0), Scaled(2.0), odd)] == [2, 2, 20]


def test_values_that_compare_equal_get_their_own_gradients(monkeypatch):
    monkeypatch.setattr(Value, "__eq__", lambda a, b: a.data == b.data)
    square, twins = ag.jit(lambda x: x * x), [Value(3.0) for _ in range(3)]
    for x in twins:
        square(x).backward()
    assert [x.grad for x in twins] == [6, 6, 6]


@pytest.mark.parametrize("container", [list, np.array])
def test_a_container_comes_back_as_itself(container):
    @ag.jit
    def f(state):
        new = [2 * state[0]]
        return state, new, new

    for x in NUMBERS:
        same, new, again = f(state := container([x]))
        assert same is state and new is again and new == [2 * x]
    assert f.stats().native == 3


def test_containers_may_be_compared_by_identity():
    train = [1.0]
    f = ag.jit(lambda a, b: (a is b, a is train))
    for x in NUMBERS:
        other = [x]
        assert [f(other, other), f(other, [x]), f(train, other)] == [(1, 0), (0, 0), (0, 1)]
    assert f.stats().python == 3


def test_a_repeated_row_needs_no_recording_of_its_own():
    a, b, total = [1.0], [2.0], ag.jit(lambda rows: sum(row[0] for row in rows))
    assert [total(rows) for rows in ([a, b], [a, a], [b, b])] == [3, 2, 4]
    assert total.stats().python == 1


def test_a_chosen_weight_is_that_very_weight():
    centres = [Value(0.0), Value(5.0), Value(10.0)]
    nearest = ag.jit(lambda x: min(centres, key=lambda centre: abs(centre - x)))
    larger = ag.jit(lambda a, b: a if a > b else b)
    for x, i in [(1.0, 0), (6.0, 1), (9.0, 2)] * 2:
        assert nearest(x) is centres[i] and larger(centres[i], centres[1]) is centres[max(i, 1)]
    assert nearest.stats().native == 3


def test_a_choice_among_new_values_is_one_path():
    w = Value(2.0)
    f = ag.jit(lambda i: [w * 1, w * 2, w * 3][i])
    assert [f(i).data for i in range(3)] == [2, 4, 6] and f.stats().python == 1


def test_a_copy_of_a_result_sends_its_own_gradient():
    w = Value(2.0)
    y = ag.jit(lambda x: w * x)(3.0)
    (y + 10 * copy.copy(y)).backward()
    assert w.grad == 33


def test_a_result_keeps_no_gradient_from_an_earlier_pass():
    w = Value(2.0)
    loss, hidden = ag.jit(lambda x: ((h := w * x) * h, h))(3.0)
    loss.backward()
    (0 * loss).backward()
    assert hidden.grad == 0


def test_a_whole_number_to_a_negative_power():
    power = ag.jit(lambda n: 2**n)
    assert [power(n) for n in (3, 4, -1, 2)] == [8, 16, 0.5, 4]


@runs_in_python
def test_what_a_function_stores_is_plain():
    w, history, recent, best, last = Value(2.0), [], deque(), {}, None
    tally = SimpleNamespace(total=0.0)

    @ag.jit
    def step(x, row, log):
        nonlocal last
        last = (w * x).data
        history.append({"loss": last, "pair": (x, last)})
        recent.append(row)
        log.append([last])
        best[x] = last
        tally.total += last
        return SimpleNamespace(loss=last, doubled=2 * row)

    row, log = np.ones(2), []
    result = step(3, row, log)
    assert json.dumps([history, log, best, last, tally.total, result.loss]) == (
        '[[{"loss": 6.0, "pair": [3, 6.0]}], [[6.0]], {"3": 6.0}, 6.0, 6.0, 6.0]'
    )
    assert recent[0] is row and type(result.doubled) is np.ndarray and result.doubled.dtype == float


@pytest.mark.parametrize("kind", [Weight, OwnProduct])
def test_a_look_up_among_a_subclass_is_one_path(kind):
    table = [[kind(i + 0.5), kind(2.0)] for i in range(100)]
    f = ag.jit(lambda token: table[token][0] * table[token][1])
    for token, (a, b) in enumerate(table):
        y = f(token)
        y.backward()
        assert (type(y), y.data, a.grad, b.grad) == (type(a * b), 2 * token + 1, 2, token + 0.5)
    assert f.stats().python == 1


@pytest.mark.parametrize("dtype", [float, int])
def test_an_array_keeps_its_type_of_number(dtype):
    @ag.jit
    def f(x):
        return np.issubdtype(x.dtype, np.integer), np.zeros_like(x), np.ones_like(x), x.tolist()

    for k in range(3):
        is_whole, zeros, ones, items = f(np.full((1, 2), k, dtype))
        assert (is_whole, zeros.dtype, ones.dtype) == (dtype is int, dtype, dtype)
        assert items == [[k, k]] and type(items[0][0]) is dtype
    assert f.stats().native == 2


def test_a_weight_that_is_only_returned():
    w, unused = Value(2.0), ag.Parameter(1.0)
    f = ag.jit(lambda x: (w * x, unused))
    assert all(f(x)[1] is unused for x in NUMBERS) and f.stats().native == 3


@runs_in_python
def test_a_stored_global_is_plain_and_its_neighbours_are_left_alone():
    class Lazy(dict):
        def items(self):
            pytest.fail("an object that the function never names was read")

    names = {"neighbour": Lazy()}
    exec("def keep(x):\n    global last\n    last = [2 * x]", names)
    ag.jit(names["keep"])(1.5)
    assert json.dumps(names["last"]) == "[3.0]"


@runs_in_python
def test_a_dataclass_that_keeps_its_state():
    @dataclasses.dataclass
    class Cell:
        weights: list
        state: object = 0.0

        @ag.jit
        def step(self, x):
            self.state = self.state * self.weights[0] + x
            return self.state

    cell = Cell([Value(0.5)])
    assert [cell.step(x).data for x in NUMBERS] == [1, 2.5, 4.25, 6.125]


def test_a_walkthrough_of_results_that_feed_each_other_adds_up():
    w = Value(2.0, label="w")
    square, hidden = ag.jit(lambda x: ((h := w * x) * h, h))(3.0)
    text = str(ag.explain(square * hidden))
    assert "1 × 36 = 36" in text and "36 × 3 = 108" in text and "= 324" in text
