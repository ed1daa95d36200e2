import copy
import dataclasses
import gc
import math
import pickle
import random
import subprocess
import sys
import threading
import warnings
import weakref
from collections import namedtuple

import numpy as np
import pytest
from pytest import approx

import autograd as ag
import nn
from autograd import Value
from autograd.compiler.calls.policy import JitPolicy


@pytest.fixture(params=["interpreted", "specialised"])
def tier(request, monkeypatch):
    if request.param == "specialised":
        monkeypatch.setattr(JitPolicy, "calls_to_interpret", 1)


def gradients(loss, weights):
    for w in weights:
        w.grad = 0.0
    loss.backward()
    return [w.grad for w in weights]


def assert_same(function, weights, calls, use=lambda result: result, recordings=1):
    """Values and gradients are those of the plain function, and the calls ran native."""
    jitted = ag.jit(function)
    for args in calls:
        ours, plain = use(jitted(*args)), use(function(*args))
        assert ours.data == approx(plain.data, rel=1e-12, nan_ok=True)
        expected = gradients(plain, weights)
        assert gradients(ours, weights) == approx(expected, rel=1e-11, abs=1e-14, nan_ok=True)
    assert jitted.stats()[:2] == (len(calls) - recordings, recordings)


def one_warning(match, call, times=5):
    with pytest.warns(ag.EagerWarning, match=match) as caught:
        results = [call() for _ in range(times)]
    assert len(caught) == 1 and caught[0].filename == __file__
    return results


@pytest.mark.parametrize("kind", [Value, ag.Parameter])
def test_attention_over_words_of_any_length(kind, tier):
    rng = random.Random(0)
    table, query, out = (
        [[kind(rng.gauss(0, 1)) for _ in range(9)] for _ in range(n)] for n in (5, 9, 5)
    )

    def linear(x, rows):
        return [sum(w * xi for w, xi in zip(row, x)) for row in rows]

    def softmax(scores):
        peak = max(score.data for score in scores)
        terms = [(score - peak).exp() for score in scores]
        return [term / sum(terms) for term in terms]

    def word_loss(tokens):
        seen, losses = [], []
        for i in range(len(tokens) - 1):
            seen.append(table[tokens[i]])
            shares = softmax(linear(linear(seen[-1], query), seen))
            mixed = [sum(s * x[j] for s, x in zip(shares, seen)).relu() for j in range(9)]
            losses.append(-softmax(linear(mixed, out))[tokens[i + 1]].log())
        return sum(losses) / len(losses)

    words = [[[rng.randrange(-5, 5) for _ in range(2 + n % 3)]] for n in range(15)]
    assert_same(word_loss, [w for row in table + query + out for w in row], words, recordings=3)


def test_everyday_look_ups_and_counts_make_one_path(tier):
    weights = [Value(0.3 * i - 1) for i in range(6)]
    by_key = {10 * i: [w, w] for i, w in enumerate(weights)}

    def f(tokens):
        total, right = 0, 0
        for token in tokens:
            one_hot = [0.0] * 6
            one_hot[token] = 1.0
            total += ag.dot(weights, one_hot) * by_key[10 * token][1]
            scores = [(w * total).sin().data for w in weights]
            right += scores.index(max(scores)) + np.argmax(scores)
        return total, right, sum(1 for token in tokens if token > 2)

    jitted, rng = ag.jit(f), random.Random(0)
    for _ in range(20):
        tokens = [rng.randrange(6) for _ in range(4)]
        (ours, *counts), (plain, *expected) = jitted(tokens), f(tokens)
        assert repr(counts) == repr(expected) and ours.data == approx(plain.data)
        assert gradients(ours, weights) == approx(gradients(plain, weights))
    assert jitted.stats().python == 1
    for error, token in (IndexError, 6), (KeyError, -1):
        with pytest.raises(error):
            jitted([0, 1, 2, token])


def test_a_training_loop_takes_the_same_steps():
    X = np.random.default_rng(0).normal(size=(12, 2))
    y = np.sign(X[:, 0] * X[:, 1])

    def train(decorate):
        model = nn.MLP(2, [6, 6, 1], seed=1)

        @decorate
        def loss(batch_size=None):
            rows = slice(None)
            if batch_size:
                rows = np.random.permutation(12)[:batch_size]
            scores = list(map(model, [list(map(Value, row)) for row in X[rows]]))
            hinge = sum((1 + -yi * s).relu() for yi, s in zip(y[rows], scores)) / len(scores)
            right = [(yi > 0) == (s.data > 0) for yi, s in zip(y[rows], scores)]
            return hinge + 1e-3 * sum(p * p for p in model.parameters()), sum(right) / len(right)

        history = []
        for _ in range(30):
            total, accuracy = loss()
            model.zero_grad()
            total.backward()
            for p in model.parameters():
                p.data -= 0.3 * p.grad
            history += total.data, accuracy
        return history, type(accuracy), loss

    (ours, our_type, loss), (plain, plain_type, _) = train(ag.jit), train(lambda f: f)
    assert ours == approx(plain, rel=1e-10) and our_type is plain_type
    assert len(set(plain[1::2])) > 2 and loss.stats().native >= 28


def test_results_combine_with_eager_values_in_any_order(tier):
    w, b, x = Value(0.7), ag.Parameter(-0.2), Value(1.5)

    def cell(h, u):
        return (w * h + b * u).tanh(), h * u

    def graph(cell):
        h, products = x * 2, []
        for u in 0.5, -1.0, 2.0, 3.0:
            h, product = cell(h + w, u)
            products.append(product)
        w.data += 1  # too late to matter
        loss = h * products[1] + products[3].exp() + cell(x, x)[1]
        w.data -= 1
        return loss

    assert gradients(graph(ag.jit(cell)), [w, b, x]) == approx(gradients(graph(cell), [w, b, x]))


def test_backward_twice_and_with_an_upstream_gradient(tier):
    w = ag.Parameter(3.0)
    square = ag.jit(lambda k: k * w * w)
    for calls in 1, 2, 3:
        loss = square(2.0)
        loss.backward()
        loss.backward(0.5)
        assert w.grad == 18 * calls


def test_an_argument_may_be_refilled_before_backward():
    w, buffer = Value(2.0), np.zeros(2)
    both = ag.jit(lambda x: (w * x[0], w * x[1]))
    results = []
    for row in [1, 2], [10, 20], [100, 200]:
        buffer[:] = row
        results.append(both(buffer)[1])
    assert gradients(sum(results), [w]) == [222]


def test_inner_values_that_are_returned_get_their_gradients(tier):
    w = Value(3.0)

    def f(number):
        x = Value(number, label="x")
        hidden = w * x
        return hidden * hidden, hidden, x, hidden, w

    jitted = ag.jit(f)
    for number in 1.0, 2.0, 5.0:
        loss, hidden, x, again, weight = jitted(number)
        assert gradients(loss, [w]) == [6 * number**2]
        assert (hidden.grad, x.grad, x.label, x.op) == (6 * number, 18 * number, "x", "")
        assert again is hidden and weight is w


def test_cut_edges_send_nothing(tier):
    w, zero = Value(0.0), Value(0.0)

    def f(x):
        return (x - 1).relu() + w, w.sqrt()

    jitted = ag.jit(f)
    for _ in range(3):
        assert gradients(jitted(zero.sqrt())[0], [w, zero]) == [1, 0]
        assert gradients(jitted(zero.sqrt())[0] * math.inf, [w, zero]) == [math.inf, 0]
        assert gradients(jitted(zero)[1], [w, zero]) == [math.inf, 0]
    assert_same(lambda k: (k * w.sqrt()) * 0, [w], [[1.0]] * 3)  # 0 * inf is nan


Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Batch:
    points: list
    scale: float
    name: str = "batch"

    def total(self):
        return self.scale * sum(p.x * p.y for p in self.points)


def test_arguments_and_results_keep_their_types(tier):
    w = Value(2.0)

    def f(batch, counts, *, mode, weights=None):
        extras = {
            "count": counts.sum(),
            "big": batch.scale > 2,
            "half": counts[0] // 2,
            "mode": mode,
        }
        loss = w * batch.total() * (weights["k"] if mode == "weighted" else 1)
        return Point(loss, [extras, None]), counts * 0.5, np.array([w * 2, w * 3]), len(counts)

    jitted = ag.jit(f)
    for n in range(1, 5):
        args = Batch([Point(n, 2.5), Point(Value(n), 1.0)], float(n)), np.array([3 * n, 1])
        ours, plain = (g(*args, mode="weighted", weights={"k": n}) for g in (jitted, f))
        assert repr(ours) == repr(plain)
        assert list(map(type, ours[0].y[0].values())) == list(map(type, plain[0].y[0].values()))
    assert jitted.stats().native == 3


def test_ints_floats_lists_and_arrays_are_told_apart():
    double = ag.jit(lambda x: 2 * x)
    for _ in range(3):
        assert [repr(double(x)) for x in (2, 2.0, [1], (1.0,), "a", True)] == [
            "4", "4.0", "[1, 1]", "(1.0, 1.0)", "'aa'", "2",
        ]  # fmt: skip
        assert double(np.array([100], np.int8)).tolist() == [-56]
        assert double(np.float32(0.1)) == np.float32(0.2)


def test_whole_numbers_stay_exact():
    cube = ag.jit(lambda n: n * n * n)
    assert [cube(n) for n in (2, 3, 1_000_001)] == [8, 27, 1_000_001**3]
    gap = ag.jit(lambda a, b: b - a)
    assert gap(1, 2) == gap(2, 3) == 1
    assert one_warning(r"2\*\*53", lambda: gap(2**60, 2**60 + 1)) == [1] * 5


def test_errors_are_those_of_the_plain_function():
    table = [Value(1.0), Value(2.0)]
    f = ag.jit(lambda i, x: table[i] * (1 / x) + math.log(x + 2))
    assert [f(i, 1.0).data for i in (0, 1)] == approx([1 + math.log(3), 2 + math.log(3)])
    for error, args in (
        (IndexError, (2, 1.0)),
        (ZeroDivisionError, (0, 0.0)),
        (ValueError, (0, -3.0)),
    ):
        with pytest.raises(error):
            f(*args)
    assert f(-1, 2.0).data == approx(1 + math.log(4)) and f.stats().native == 2
    with pytest.raises(TypeError, match="takes a function"):
        ag.jit(3)


def test_each_path_has_its_own_result(tier):
    a, b = Value(2.0), Value(3.0)

    def f(x):
        if x < 0:
            return None
        results = [a * x]
        while results[-1] < 10:
            results.append(results[-1] * b)
        return results

    jitted = ag.jit(f)
    for x in [-1.0, 1.0, 6.0, 2.0] * 3:
        assert repr(jitted(x)) == repr(f(x))
    assert jitted.stats()[:2] == (8, 4)
    assert gradients(jitted(1.1)[-1], [a, b]) == approx([9.9, 13.2])


def test_paths_may_drift_but_not_change_on_every_call():
    w = Value(1.0)

    def power(n):
        total = w
        for _ in range(n):
            total = total + w
        return total

    drifting = ag.jit(power)
    assert all(drifting(n // 10).data == n // 10 + 1 for n in range(1000))
    assert drifting.stats()[:2] == (900, 100)
    restless, counts = ag.jit(power), iter(range(100))
    results = one_warning("64 paths", lambda: restless(next(counts)).data, 100)
    assert results == list(range(1, 101))


def test_a_value_given_twice_or_also_reached_by_name():
    w, v = Value(2.0), Value(5.0)

    def f(a, b):
        return a * b * w * (2 if a is b else 1) * (3 if a == w else 1)

    calls = [(w, v), (v, v), (w, w), (v, w), (v, Value(7.0))] * 2
    assert_same(f, [w, v], calls, recordings=5)


def test_weights_as_an_argument(tier):
    weights = {"W": [[ag.Parameter(i - j) for i in range(3)] for j in range(4)], "b": Value(0.5)}

    def loss(weights, token):
        return sum(w * w for w in weights["W"][token]) * weights["b"]

    flat = [*(w for row in weights["W"] for w in row), weights["b"]]
    assert_same(loss, flat, [(weights, token) for token in (0, 3, 1, 2)])


class Model(nn.Module):
    def __init__(self, seed):
        self.layer, self.scale = nn.Layer(2, 2, activation="tanh", seed=seed), 1.0

    @ag.jit
    def loss(self, x):
        """The scaled sum."""
        return self.scale * sum(self.layer(x))


def test_methods_follow_their_own_object():
    models = [Model(0), Model(1)]
    for scale in 1.0, 1.0, 2.0, 2.0:
        for model in models:
            model.scale = scale
            assert model.loss([1, 2]).data == approx(scale * sum(model.layer([1, 2])).data)
    assert models[0].loss.stats().native >= 4 and Model.loss.__doc__ == "The scaled sum."
    twin = pickle.loads(pickle.dumps(models[0]))
    assert twin.loss([1, 2]).data == models[0].loss([1, 2]).data
    assert pickle.loads(pickle.dumps(Model.loss)) is Model.loss


def test_a_copy_of_a_model_has_its_own_jitted_method():
    model = nn.MLP(1, [1], seed=0)
    model.fast = ag.jit(model.__call__)
    twin = copy.deepcopy(model)
    twin.fast([1.0]).backward()
    assert [p.grad for p in model.parameters() + twin.parameters()] == [0, 0, 1, 1]


def test_a_model_is_freed():
    model = Model(0)
    for _ in range(10):
        model.loss([1.0, 2.0]).backward()
    references = weakref.ref(model), weakref.ref(model.parameters()[0])
    del model
    gc.collect()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_rerunning_a_cell(script):
    cell = script("""
        model, data, scale = nn.MLP(1, [1], seed=0), [1.0, 2.0], 1
        def plain(): return scale * sum(model([x]) for x in data)
        loss = ag.jit(plain)
    """)
    for rerun in range(30):
        change = ["model = nn.MLP(1, [1])", "data = [3.0] * (scale + 1)", "scale += 1"][rerun % 3]
        exec(change, vars(cell))
        for _ in range(10):
            weights = cell.model.parameters()
            assert gradients(cell.loss(), weights) == approx(gradients(cell.plain(), weights))
    assert cell.loss.stats().native >= 270


def test_no_grad():
    w = Value(3.0)
    f = ag.jit(lambda x: (w * x, (w * x).data))
    for x in 1.0, 2.0:
        with ag.no_grad():
            y, number = f(x)
        assert (y.data, y.parents, number) == (3 * x, (), 3 * x)
        assert gradients(f(x)[0], [w]) == [x]
    assert f.stats().native == 2


def test_nested_jit_transforms_and_training():
    w = ag.Parameter(3.0)
    inner = ag.jit(lambda x: w * x**3)
    outer = ag.jit(lambda x: inner(x) + inner(2 * x))
    assert [gradients(outer(x), [w]) for x in (1.0, 2.0)] == [[9], [72]]
    assert outer.stats().native == 1
    with ag.no_grad():
        assert [ag.grad(ag.grad(inner))(x) for x in (1.0, 2.0)] == [18, 36]
    slope = ag.jit(ag.grad(inner))
    assert [gradients(slope(x), [w]) for x in (1.0, 2.0)] == [[3], [12]]
    assert ag.compile(inner, 0.0)(2.0) == 24
    assert nn.predict(ag.jit(lambda row: inner(row[0])), [[1.0], [2.0]]).ravel().tolist() == [3, 24]
    assert ag.gradcheck(inner, 1.5)


def test_a_transform_of_a_jitted_function_runs_native():
    f = ag.jit(lambda x, y: x**3 * y)
    for x in 1.0, 2.0, 3.0:
        assert ag.grad(f)(x, 2.0) == 6 * x * x and ag.hessian(f)(x, 2.0) == 12 * x
        assert ag.value_and_grad(f, [1, 0])(x, 2.0) == (2 * x**3, (x**3, 6 * x * x))
    assert f.stats()[:2] == (6, 3)


def test_a_gradient_of_arrays(tier):
    f = ag.jit(ag.value_and_grad(lambda x: np.sum(x**2 * np.arange(3))))
    for k in range(3):
        value, gradient = f(np.full(3, k + 1.0))
        assert (type(value), type(gradient), gradient.dtype) == (float, np.ndarray, float)
        assert (value, gradient.tolist()) == (3 * (k + 1) ** 2, [0, 2 * k + 2, 4 * k + 4])


def test_threads(monkeypatch):
    monkeypatch.setattr(JitPolicy, "calls_to_interpret", 100)
    w, wrong = Value(2.0), []
    f = ag.jit(lambda x, ks: sum(w * x * k for k in ks))

    def work(n):
        for i in range(200):
            x, ks = Value(float(i)), [n] * (1 + i % 3)
            y = f(x, ks)
            y.backward()
            wrong.extend([i] * ((y.data, x.grad) != (2 * i * sum(ks), 2 * sum(ks))))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert not wrong and f.stats().native > 700


def test_an_interrupted_backward_adds_nothing():
    weights = [ag.Parameter(2.0), Value(3.0)]

    def interrupt():
        raise KeyboardInterrupt

    x = Value(1.0, (Value(1.0),))
    x._backward = interrupt
    with pytest.raises(KeyboardInterrupt):
        ag.jit(lambda x: x * weights[0] * weights[1])(x).backward()
    assert [w.grad for w in weights] == [0, 0]


def test_a_result_is_one_card():
    w, b = Value(2.0, label="w"), Value(1.0, label="b")

    @ag.jit
    def neuron(x):
        return (w * x + b).sigmoid()

    for _ in range(2):
        y = neuron(0.0)
        assert (y.op, y.parents, y.local_grads) == ("neuron", (w, b), approx((0, 0.19661193)))
        svg = ag.draw(y).svg
        assert svg.count("neuron(w, b)<") == 1 and "sigmoid" not in svg
    assert "neuron" in str(ag.explain(y))
    twin_y, twin_b = copy.deepcopy((y, b))
    assert gradients(twin_y, [twin_b, b]) == approx([0.19661193, 0])


def test_a_crowd_of_weights_is_drawn_as_one_stub():
    weights = [Value(1.0, label=f"w{i}") for i in range(50)]
    loss = ag.jit(lambda: sum(w * w for w in weights))() + weights[7]
    assert "49 more" in (svg := ag.draw(loss).svg) and ">w7<" in svg and ">w8<" not in svg
    assert ">w8<" in ag.draw(loss, "op").svg


def test_an_update_inside_runs_native():
    w = Value(1.0)

    @ag.jit
    def step():
        loss = w * w
        w.grad = 0
        loss.backward()
        w.data -= 0.25 * w.grad
        return loss.data

    assert [step() for _ in range(4)] == [1, 0.25, 0.0625, 0.015625]
    assert (w.data, w.grad) == (0.0625, 0.25) and step.stats()[:2] == (3, 1)


def test_stats_say_why_calls_ran_in_python(capsys):
    chatty = ag.jit(lambda: print("hello"))
    one_warning("prints", chatty, 4)
    native, python, reasons = chatty.stats()
    assert (native, python, list(reasons.values())) == (0, 4, [4])
    assert "0 native, 4 in Python" in str(chatty.stats()) and "test_jit.py" in str(chatty.stats())
    assert capsys.readouterr().out == "hello\n" * 4


@pytest.mark.parametrize("container", [list, np.array, lambda x: dict(enumerate(x))])
def test_a_change_to_an_argument_reaches_the_caller(container):
    @ag.jit
    def bump(state):
        state["counts"][0] += 1
        return state["counts"][0]

    state = {"counts": container([0, 5])}
    counts = state["counts"]
    assert [bump(state) for _ in range(5)] == [1, 2, 3, 4, 5] and bump.stats().native
    assert state["counts"] is counts and (counts[0], counts[1]) == (5, 5)


def test_a_change_to_an_argument_with_two_names():
    @ag.jit
    def push(a, b):
        a.append(1)
        return len(b)

    both = []
    assert one_warning("in two ways", lambda: push(both, both), 3) == [1, 2, 3]


def test_what_native_code_could_not_return_or_read():
    class Box:
        def __init__(self, item):
            self.item = item

    w = Value(2.0, label="w")
    boxed = ag.jit(lambda x: Box(w * x))
    numbers = iter(range(5))
    boxes = one_warning("of its own making", lambda: boxed(next(numbers)))
    assert [box.item.data for box in boxes] == [0, 2, 4, 6, 8]
    by_label, labels = ag.jit(lambda x: x * len(x.label)), iter(["a", "bb", "ccc"])
    results = one_warning("attributes", lambda: by_label(Value(1.0, label=next(labels))), 3)
    assert [y.data for y in results] == [1, 2, 3]
    circle = [1.0]
    circle.append(circle)
    first = ag.jit(lambda x: x[0])
    assert one_warning("contain themselves", lambda: first(circle)) == [1] * 5


def test_random_draws_are_those_of_the_plain_function():
    w = Value(2.0)
    noisy = ag.jit(lambda: w * random.random())
    random.seed(0)
    results = [noisy() for _ in range(5)]
    assert noisy.stats().native == 4
    random.seed(0)
    assert [y.data for y in results] == [2 * random.random() for _ in results]


def test_many_lengths_run_native_with_no_warning():
    w, rng = Value(2.0), random.Random(0)
    total = ag.jit(lambda xs: sum(w * x for x in xs))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(1500):
            n = rng.randrange(1, 300)
            assert total([1.0] * n).data == 2 * n
    assert total.stats().python < 300


def test_without_llvmlite_it_is_the_plain_function():
    code = """if True:
        import sys; sys.modules["llvmlite"] = None
        import autograd as ag
        w = ag.Value(3.0)
        f = ag.jit(lambda x: w * x)
        for _ in range(3): f(2.0).backward()
        assert w.grad == 6 and f(1.0).op == "mul" and "llvmlite" in str(f.stats())
    """
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True)


@pytest.mark.parametrize(
    "table", [np.ones((2000, 20)), [[1.0] * 20] * 200, np.ones((10**6, 6), bool)]
)
def test_a_whole_table_for_the_sake_of_one_row(table):
    w = Value(2.0)
    f = ag.jit(lambda table, i: w * table[i][0])
    assert [f(table, i).data for i in range(5)] == [2] * 5 and f.stats().native == 4
    assert [f([[x]], 0).data for x in (1.0, 2.0)] == [2, 4] and f.stats().native == 5


def test_the_remedy_for_a_slice_or_a_narrow_type():
    table, starts = np.arange(100.0), iter(range(70))
    window = ag.jit(lambda i: table[i : i + 2].sum())
    assert one_warning("rows outside", lambda: window(next(starts)), 70)[-1] == 139
    squared, narrow = ag.jit(lambda x: x * x), iter(table.astype(np.float32))
    assert one_warning("astype", lambda: squared(next(narrow)), 70)[-1] == 69**2
