"""Draws, writes and look-ups under `jit`, in cases that the random programs do not come to."""

import random
import threading
import warnings

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value

SETTING = """
import random
def weights(count, kind=Value): return [kind(0.5 * math.sin(j + 1)) for j in range(count)]
def data(values): return [[x.data, float(x.grad)] for x in values]
"""
# Each defines `run(x, i)`, which calls the function, and `seen()`, which gives the state.
CASES = {
    "attributes of weights outlive another function's traces": """
        w, calls = weights(3), [0]
        for p in w: p.m = 0.0
        @jit
        def loss(x, n):
            calls[0] += 1
            (sum(w) * x * sum(range(n))).backward()
        @jit
        def update():
            for p in w: p.m = 0.9 * p.m + p.grad; p.data -= 0.01 * p.m; p.grad = 0
        def run(x, i):
            if i == 11: nn.SGD(w)
            loss(x, 2 + i // 8); update()
        def seen(): return data(w), [p.m for p in w], calls
    """,
    "a chosen row sees a later write": """
        rows = [[0.0], [1.0], [2.0]]
        @jit
        def f(n, x): row = rows[n]; rows[0][0] += x; return row[0]
        def run(x, i): return f(i % 3, x)
        def seen(): return rows
    """,
    "a chosen row is written to and returned": """
        rows = [[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]
        @jit
        def f(n, x): rows[n][n % 2] += x; return rows[n]
        def run(x, i): return f(i % 3, x) is rows[i % 3]
        def seen(): return rows
    """,
    "rows of a large table, some of them twice": """
        table = [weights(4) for _ in range(400)]
        @jit
        def f(a, b, x):
            loss = (sum(p * q for p, q in zip(table[a], table[b])) - x) ** 2
            loss.backward()
            for p in table[a] + table[b]: p.data -= 0.1 * p.grad; p.grad = 0
            return loss.data
        def run(x, i): return f(i % 7, i * i % 7, x)
        def seen(): return [data(row) for row in table[:7]]
    """,
    "an attribute that is named by a string": """
        class Box:
            def put(self, x): object.__setattr__(self, "item", x)
        box = Box()
        f = jit(Box.put)
        def run(x, i): f(box, 2 * x)
        def seen(): return box.item, type(box.item).__name__
    """,
    "a method that reads .grad": """
        class Weight(Value):
            def update(self): self.data -= 0.1 * self.grad; self.grad = 0
        w = weights(2, Weight)
        @jit
        def f(x):
            (w[0] * w[1] * x).backward()
            for p in w: p.update()
        def run(x, i): f(x)
        def seen(): return data(w)
    """,
    "an exit after a write": """
        log = []
        @jit
        def f(x):
            log.append(2 * x)
            if x > 0.8: raise SystemExit(2 * x)
        def run(x, i):
            try: f(x)
            except SystemExit as error: return error.code, type(error.code).__name__
        def seen(): return log
    """,
    "a step that raises": """
        w, log, rng = weights(3), [], random.Random(0)
        optimizer = nn.SGD(w, lr=0.01)
        @jit
        def f(x):
            ((sum(w) * x) ** 2).backward()
            optimizer.step()
            optimizer.zero_grad()
            log.append(rng.random())
        def run(x, i):
            optimizer.lr = math.nan if i % 10 == 9 else 0.01
            try: f(x)
            except ValueError: return "bad"
        def seen(): return data(w), log, rng.getstate()
    """,
    "a chosen node has the gradient of all its uses": """
        w = weights(3)
        @jit
        def f(x, n):
            outputs = [(p * x).tanh() for p in w]
            sum((y - 1) ** 2 for y in outputs).backward()
            return outputs[n], max(outputs)
        def run(x, i): return data(f(x + 2, i % 3))
        def seen(): return data(w)
    """,
    "a chosen node is among the others that are returned": """
        w = weights(3)
        @jit
        def f(x):
            outputs = [p * x for p in w]
            return max(outputs), outputs
        def run(x, i): best, outputs = f(x); return [y is best for y in outputs]
        def seen(): return []
    """,
    "a second backward pass reaches only the chosen node": """
        w = weights(3)
        @jit
        def f(x, n):
            outputs = [(p * x).tanh() for p in w]
            sum((y - 1) ** 2 for y in outputs).backward()
            outputs[n].backward()
            return [y.grad for y in outputs]
        def run(x, i): return f(x, i % 3)
        def seen(): return data(w)
    """,
    "a leaf from one arm adds up its gradients": """
        w = weights(2)
        @jit
        def f(x): return [p * x if p.data * x > 0 else Value(0.0) for p in w]
        def run(x, i): y = f(x); total = sum(y); total.backward(); total.backward(); return data(y)
        def seen(): return data(w)
    """,
    "two generators that share their bits": """
        bits = np.random.PCG64(1)
        a, b = np.random.Generator(bits), np.random.Generator(bits)
        @jit
        def f(x): return a.random() * x + b.random()
        def run(x, i): return f(x)
        def seen(): return str(bits.state)
    """,
}
PLAIN_ONLY = {
    "a subclass that clips its gradient": """
        class Clipped(Value):
            def __setattr__(self, name, x):
                super().__setattr__(name, max(-0.1, min(0.1, x)) if name == "grad" else x)
        w = weights(2, Clipped)
        @jit
        def f(x):
            (w[0] * w[1] * x + w[0] * w[0]).backward()
            for p in w: p.data -= p.grad
        def run(x, i): f(x)
        def seen(): return data(w)
    """,
}


def close_to(number):
    return pytest.approx(number, rel=1e-11, abs=1e-14)


def flat(nest):
    if isinstance(nest, (list, tuple)):
        return [x for each in nest for x in flat(each)]
    return [nest]


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize("name", [*CASES, *PLAIN_ONLY])
def test_all_is_as_in_python(name, has_file, script):
    source = SETTING + "if True:" + {**CASES, **PLAIN_ONLY}[name]
    ours = script("jit = ag.jit" + source, has_file)
    plain = script("jit = lambda f: f" + source)
    for i, x in enumerate(np.sin(np.arange(30.0)).tolist()):
        found, expected = (flat([each.run(x, i), each.seen()]) for each in (ours, plain))
        assert found == [close_to(x) if type(x) is float else x for x in expected]
    jitted = [x for x in vars(ours).values() if hasattr(type(x), "stats")]
    if has_file and name in CASES:
        assert jitted and all(f.stats().native >= 10 for f in jitted)


def test_a_float_that_the_caller_holds_is_not_changed_in_place():
    totals = [i + 0.5 for i in range(200)]

    @ag.jit
    def add(x):
        for i in range(len(totals)):
            totals[i] += x

    kept = []
    for _ in range(10):
        add(1.0)
        kept.append(totals[0])
    assert kept == [i + 1.5 for i in range(10)] and totals[199] == 209.5
    assert add.stats().native >= 8


def test_weights_that_are_passed_again_may_still_change():
    f = ag.jit(lambda weights, x: sum(w * x for w in weights["w"]))
    weights = {"w": [Value(1.0) for _ in range(100)]}
    assert [f(weights, 2.0).data for _ in range(3)] == [200] * 3
    weights["w"][0] = new = Value(11.0)
    (loss := f(weights, 2.0)).backward()
    assert (loss.data, new.grad) == (220, 2)
    weights["w"].pop()
    assert [f(weights, 2.0).data for _ in range(3)] == [218] * 3 and f.stats().native >= 4


def test_a_detached_state_does_not_keep_the_old_graph():
    class Cell:
        w, h = Value(0.5), None

        @ag.jit
        def __call__(self, x):
            self.h = (self.w * Value(self.h.data) + x).tanh()

    cell = Cell()
    cell.h = Value(0.0)
    for _ in range(20):
        cell(0.3)
    assert list(cell.h.parents) == [Cell.w] and Cell.__call__.stats().native > 10


def test_threads_lose_no_write():
    w, counts, log = Value(2.0), [0], []

    @ag.jit
    def f(x):
        counts[0] += 1
        log.append((w * x).data)

    def work():
        for _ in range(300):
            f(1.0)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ag.EagerWarning)
        work()
        threads = [threading.Thread(target=work) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert counts == [1200] and log == [2.0] * 1200 and f.stats().native > 290


def test_a_whole_step_with_dropout_trains_as_python_does():
    def train(decorate):
        random.seed(0)
        first, last, dropout = nn.MLP(2, [6], seed=0), nn.MLP(6, [1], seed=1), nn.Dropout(0.3, 2)
        optimizer = nn.Adam(first.parameters() + last.parameters(), lr=0.05)

        @decorate
        def step():
            x = [random.gauss(0, 1), random.gauss(0, 1)]
            loss = (last(dropout(first(x))) - x[0]) ** 2
            first.zero_grad()
            last.zero_grad()
            loss.backward()
            optimizer.step()
            return loss.data

        return [step() for _ in range(30)], step

    (found, step), (expected, _) = train(ag.jit), train(lambda f: f)
    assert found == pytest.approx(expected, rel=1e-9) and step.stats().native >= 27
