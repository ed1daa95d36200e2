"""Random programs give what plain Python gives, by every way in, while their surroundings change.

Set RANDOM_PROGRAMS to try more of them.
"""

import os
import random
import re

import numpy as np
import pytest

import autograd as ag
import nn

SURROUNDINGS = """
@dataclasses.dataclass
class Settings:
    scale: float = 0.5
    steps: int = 2
    def shifted(self, y): return y + self.scale

class Base: rate = 0.25
class Derived(Base): pass

def scaler(factor):
    def put(new):
        nonlocal factor
        factor = new
    return (lambda y: factor * y), put

def helper(y): return y if y > 0.1 else 0.3 * y

k, flag, verbose, settings, derived = 0.7, True, False, Settings(), Derived()
table, options = [0.3, -1.2, 0.8], {"a": 0.4}
array = np.array([[1.5, 0.2], [-0.4, 0.9], [0.6, -1.1]])
scaled, put = scaler(1.1)
w = [ag.Parameter(0.4), ag.Parameter(-0.6), Value(0.9)]
rows = [[ag.Parameter(0.1 * i - 0.3 * j + 0.05) for j in range(2)] for i in range(3)]
weights = [*w, *itertools.chain(*rows)]
"""
CHANGES = [
    "k = {c}", "flag = not flag", "settings.scale = {c}", "settings.steps = 3 - settings.steps",
    "settings = Settings({c})", "Base.rate = {c}", "Derived.rate = {c}", "derived.rate = {c}",
    "put({c})", "helper = lambda y: ag.tanh(y + {c})", "table[1] = {c}", "table.reverse()",
    "array[2, 0] = {c}", "array *= -1", "options['a'] = {c}", "options['b'] = {c}",
    "w[0].data = {c}", "w[2].data = {c}", "w.reverse()", "rows[0], rows[2] = rows[2], rows[0]",
    "Settings.shifted = lambda self, y: y * {c}",
]  # fmt: skip

# Each {e} is an expression, {t} a test, {i} an index, {v} a variable, {c} a constant, {b} a block.
LEAVES = [
    "{v}", "{v}", "{v}", "{v}", "{c}", "k", "settings.scale", "derived.rate", "options['a']",
    "options.get('b', 0.2)", "x[{i}]", "w[{i}]", "table[{i}]", "array[{i}, 0]", "rows[{i}][1]",
    "w[2].data", "sum(p * q for p, q in zip(rows[{i}], (a, b)))",
]  # fmt: skip
EXPRESSIONS = [
    "({e} + {e})", "({e} - {e})", "({e} * {e})", "({e} / (1 + {e} ** 2))", "ag.tanh({e})",
    "np.sin({e})", "abs({e})", "ag.relu({e})", "max({e}, {e})", "min({e}, {c}, {e})",
    "sorted([{e}, {e}, {c}])[{i}]", "({e} if {t} else {e})", "({e} if {t} else {e})",
    "ag.where({e} > {c}, {e}, {e})", "[{e}, {e}, {e}][{i}]", "helper({e})", "scaled({e})",
    "settings.shifted({e})", "math.cos((w[0] * {e}).data)", "by_hand(w[1] * {e})",
    "max(({e}, {e}), key=abs)", "({t} and {e} or {e})", "np.maximum({e}, {c})",
    "sum(y * y for y in ({e}, {e}) if y > {c})", "ag.dot(rows[{i}], [{e}, {e}])",
    "(lambda y: y if {t} else -y)({e})", "ag.logsumexp([{e}, {e}])", "sum(kept[-2:], {e})",
    "ag.grad(lambda y: y * ag.sin(y) if y > {c} else y * y)(w[0] * {e})",
]  # fmt: skip
# A constant keeps the two sides from being equal but for rounding.
TESTS = [
    "{e} < {e} + {c}", "{v} > {c}", "-0.5 < {v} <= {c}", "flag", "n == 1", "not {v} >= {c}",
    "({v} < {c} and {e} > {c})", "({v} > {c} or flag)", "any(y > {c} for y in (a, b))",
]  # fmt: skip
INDICES = ["0", "2", "n", "n", "n - 1", "(n + 1) % 3", "int({v} > {c})"]
STATEMENTS = [
    "{v} = {e}", "{v} = {e}", "{v} += {e}", "a, b = b, {e}", "kept.append({e})",
    "if verbose:\n    print(a)",
]  # fmt: skip
COMPOUNDS = [
    "if {t}:{b}", "if {t}:{b}\nelse:{b}", "if {t}:{b}\nelif {t}:{b}\nelse:{b}",
    "if {t}:\n    return w[0] * {e}", "for _ in range(settings.steps):{b}", "for _ in range(n):{b}",
    "for y in table:\n    if {t}:\n        break\n    {v} = ag.tanh({v}) + y",
    "try:\n    {v} = kept[{i}]\nexcept IndexError:{b}", "with ag.no_grad():\n    {v} = w[1] * {e}",
    "if {t}:\n    {v} = {e}", "if {t}:\n    {v} *= {e}\nelse:\n    {v} = {e}",
    "while abs(a) > 0.4:\n    a = a * 0.3",
]  # fmt: skip
PROGRAM = """
def by_hand(y): return Value(math.sin(y.data), (y,), (math.cos(y.data),))

def f(x):
    a, b, c, n, kept = x[0], x[1], x[2], int(x[3]), []{b}{b}
    return w[0] * a + w[1] * b + w[2] * c + sum(kept)
"""


def fill(rng, template, depth=2, statements=STATEMENTS):
    def part(letter):
        if letter == "c":
            return f"({rng.uniform(-1, 1):.5f})"
        if letter == "b":
            lines = [rng.choice(statements + COMPOUNDS * (depth > 0)) for _ in range(2)]
            filled = [fill(rng, line, depth - 1, statements) for line in lines]
            return "".join("\n" + line for line in filled).replace("\n", "\n    ")
        choices = {"e": EXPRESSIONS if depth >= 0 else LEAVES, "t": TESTS, "i": INDICES, "v": "abc"}
        return fill(rng, rng.choice(choices[letter]), depth - rng.randint(1, 2))

    first, *rest = template.split("{")
    return first + "".join(part(piece[0]) + piece[2:] for piece in rest)


def data(y):
    return y.data if isinstance(y, ag.Value) else y


def loss(output, target):
    error = output - target
    return 0.5 * error * error if abs(error) <= 1 else abs(error) - 0.5


def numbers(function, row):
    with ag.no_grad():
        return np.hstack(function(row))


def plain_update(module, X, y):
    total = sum(loss(module.f(row), target) for row, target in zip(X, y)) / len(X)
    for weight in module.weights:
        weight.grad = 0.0
    total.backward()
    for weight in module.weights:
        weight.data -= 0.01 * weight.grad
    return total.data


# Each is given a module and its twin, and yields what compiled code and plain Python give in turn.


def single_calls(ours, plain, X, y):
    program, rows = ag.compile(ours.f, [0.0] * 4), X.tolist()
    while True:
        yield [program(row) for row in rows], [data(plain.f(row)) for row in rows]


def gradients(ours, plain, X, y):
    program = ag.compile(ag.value_and_grad(ours.f), np.zeros(4))
    while True:
        expected = [numbers(ag.value_and_grad(plain.f), row) for row in X]
        yield [np.hstack(program(row)) for row in X], expected


def mapped(ours, plain, X, y):
    program = ag.compile(ag.value_and_grad(ours.f), np.zeros(4))
    while True:
        expected = [numbers(ag.value_and_grad(plain.f), row) for row in X]
        yield np.column_stack(program.map(X)), expected


def predicted(ours, plain, X, y):
    while True:
        yield nn.predict(ours.f, X)[:, 0], [data(plain.f(row)) for row in X]


def stepped(ours, plain, X, y):
    step = nn.train_step(ours.f, loss, nn.SGD(ours.weights, lr=0.01))
    while True:
        found, expected = step(X, y), plain_update(plain, X, y)
        yield [found, *map(data, ours.weights)], [expected, *map(data, plain.weights)]


def fitted(ours, plain, X, y):
    optimizer = nn.SGD(ours.weights, lr=0.01)
    in_order = {"batch_size": 4, "shuffle": False, "progress": False}
    while True:
        nn.fit(ours.f, X, y, loss=loss, optimizer=optimizer, **in_order)
        for start in range(0, len(X), 4):
            plain_update(plain, X[start : start + 4], y[start : start + 4])
        yield list(map(data, ours.weights)), list(map(data, plain.weights))


def jitted(ours, plain, X, y):
    def results(module, f):
        for row in X.tolist():
            for weight in module.weights:
                weight.grad = 0.0
            x = [ag.Value(row[0]), *row[1:]]
            (output := f(x)).backward()
            yield [output.data, x[0].grad, *(weight.grad for weight in module.weights)]

    function = ag.jit(ours.f)
    while True:
        yield list(results(ours, function)), list(results(plain, plain.f))


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 6))))
@pytest.mark.parametrize(
    "way", [single_calls, gradients, mapped, predicted, stepped, fitted, jitted]
)
def test_compiled_code_gives_what_python_gives(way, seed, script, python_runs):
    rng = random.Random(f"{way.__name__} {seed}")
    source = SURROUNDINGS + fill(rng, PROGRAM)
    if not seed % 3:  # with no source, a call counts even if it is never made
        source = source.replace("print(a)", "pass")
    print(source)
    ours, plain = script(source, has_file=seed % 3 > 0), script(source)
    if not seed % 3:
        ours.math = ag  # with no source, each number that `math` is given makes a path
    X = np.array([[*(rng.uniform(-1, 1) for _ in range(3)), i % 3] for i in range(10)])
    turns = way(ours, plain, X, np.linspace(-1, 1, len(X)))
    for _ in range(3):
        native_turns = 0
        for _ in range(100):  # training puts off compiling new paths until that would pay
            python_runs.clear()
            np.testing.assert_allclose(*next(turns), rtol=1e-8, atol=1e-10, equal_nan=False)
            native_turns += not python_runs
            if native_turns == 5:  # by then the check for changes is native too
                break
        assert native_turns
        for change in rng.sample(CHANGES, rng.choice([1, 4])):
            print(change := fill(rng, change))
            exec(change, vars(ours))
            exec(change, vars(plain))


STATE = """
import json, random
log, tally, calls, totals = [], {"n": 0}, 0, np.zeros(2)
ticks, rng, generator = itertools.count(), random.Random(0), np.random.default_rng(0)
def counted(y):
    global calls
    calls += 1
    return y
def state():
    return repr([log, tally, calls, totals, ticks, settings, rng.getstate(), generator.random()])
"""
# The last two make a trace fail, though plain Python runs them.
EFFECTS = [
    "log.append(n)", "log.append(float(x[1]))", "tally['n'] += 1", "totals[n % 2] += x[2]",
    "{v} = counted({e})", "settings.scale *= -1", "{v} += next(ticks) % 3", "{v} *= rng.random()",
    "{v} += generator.normal()", "{v} += sum(x[4])", "x[5].append(n)", "{v} += x[5][-1]",
    "{v} += len(json.dumps(n))", "spare = np.zeros(2)\nspare += x[1]",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 24))))
@pytest.mark.parametrize("way", ["jit", "predict", "train_step"])
def test_effects_happen_just_as_in_python(way, seed, script):
    rng = random.Random(f"{way} {seed}")
    effects = [x for x in rng.sample(EFFECTS, 3) if way == "jit" or not re.search(r"x\[[45]", x)]
    print(source := SURROUNDINGS + STATE + fill(rng, PROGRAM, statements=STATEMENTS + effects * 4))
    ours, plain = script(source, has_file=seed % 4 > 0), script(source)
    jitted, step = ag.jit(ours.f), nn.train_step(ours.f, loss, nn.SGD(ours.weights, lr=0.01))
    for turn in range(8):
        X = np.array(
            [[*(rng.uniform(-1, 1) for _ in range(3)), rng.randrange(3)] for _ in range(4)]
        )
        if way == "jit":
            items = (iter if turn > 4 else list), list
            rows = [
                [[*row, *(kind([0.5]) for kind in items), 0.25] for row in X.tolist()] for _ in "ab"
            ]
            found, expected = (
                [data(jitted(x)) for x in rows[0]],
                [data(plain.f(x)) for x in rows[1]],
            )
            assert [[list(x[4]), x[5]] for x in rows[0]] == [[list(x[4]), x[5]] for x in rows[1]]
        elif way == "predict":
            found, expected = nn.predict(ours.f, X)[:, 0], [data(plain.f(row)) for row in X]
        else:
            found, expected = step(X, X[:, 0]), plain_update(plain, X, X[:, 0])
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)
        assert ours.state() == plain.state()
