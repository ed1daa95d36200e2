"""Random jitted programs that draw, write and train leave all that their plain twins leave.

Set RANDOM_PROGRAMS to try more of them.
"""

import contextlib
import os
import random
import re
import types

import numpy as np
import pytest

import autograd as ag
import nn

pytestmark = pytest.mark.filterwarnings(
    "ignore::autograd.EagerWarning", "ignore:no gradient has reached"
)

SURROUNDINGS = """
import copy, pickle, random

class Cell:
    def __init__(self):
        self.h, self.level, self.calls, self.row = Value(0.1), 0.0, 0, None
    def observe(self, y):
        self.calls += 1
        self.level += (y - self.level) / self.calls

def averager():
    average = 0.0
    def observe(y):
        nonlocal average
        average = 0.9 * average + 0.1 * y
        return average
    return observe

def leaves(count): return [Leaf(0.5 * math.sin(j + 1.0)) for j in range(count)]

def gate(y):
    if y.data > 0.01:
        return Value(y.data, (y,), (1.0,))
    return Value(0.1 * y.data, (y,), (0.1,))

w, passed, rows = leaves(SIZE), leaves(70), [[0.1, 0.2], [0.3, -0.4], [-0.5, 0.6]]
layer, dropout = nn.Layer(2, 2, activation="tanh", seed=0), nn.Dropout(0.3, seed=0)
sgd, adam = nn.SGD(layer.parameters(), 0.02, momentum=0.5), nn.Adam(layer.parameters(), 0.01)
m, v, velocity, by_weight = [0.0] * SIZE, [0.0] * SIZE, np.zeros(SIZE), dict.fromkeys(w, 0.0)
for p in w:
    p.speed = 0.0
steps, rate, scale, best = 0, 0.02, 0.7, 9.0
log, history, tally, totals = [], {"loss": []}, {"n": 0, "sum": 0.0}, np.zeros(3)
recent, order, cell, observe = [0.0, 0.0, 0.0], [0, 1, 2], Cell(), averager()
also_recent = recent
rng, generator, legacy = random.Random(0), np.random.default_rng(0), np.random.RandomState(0)
"""
LARGE_TABLES = """
table, by_key = [math.cos(j) for j in range(1100)], {3 * j: math.sin(j) for j in range(1100)}
matrix = np.sin(np.arange(18000.0)).reshape(-1, 2)
"""
CHANGES = [
    "scale = {c}", "rate *= 0.9", "steps = 0", "best = 9.0", "m[1] = {c}", "m = m[:]",
    "velocity = velocity * 0.5", "velocity[0] = {c}", "w[0].data = {c}", "w[1].grad = {c}",
    "w[2].speed = {c}", "w.reverse()", "w[1] = w[0]", "passed[1] = Leaf({c})", "passed.reverse()",
    "passed = copy.deepcopy(passed)", "log = []", "history['loss'] = log", "tally['n'] = 0.5",
    "tally = dict(tally)", "totals[1] = {c}", "also_recent = recent[:]", "recent[0] = 1",
    "rows[1][0] = {c}", "rows.reverse()", "cell = Cell()", "cell.calls = 0", "observe = averager()",
    "rng.seed(1)", "rng = copy.deepcopy(rng)", "generator = np.random.default_rng(1)",
    "random.seed(1)", "np.random.seed(1)", "dropout.p = 0.6", "dropout.eval()", "sgd.lr *= 0.5",
    "w[1] = Leaf({c}); w[1].speed = by_weight[w[1]] = 0.0",
    "adam.lr *= 0.5", "layer, sgd, adam = pickle.loads(pickle.dumps((layer, sgd, adam)))",
]  # fmt: skip
TABLE_CHANGES = [
    "table[400] = {c}", "table.reverse()", "table.append({c})", "by_key[3] = {c}", "matrix *= -1",
    "matrix = matrix[::-1].copy()",
]  # fmt: skip

# Each {v} is a variable that holds a Value, {e} an expression that gives one, {f} a float,
# {t} a test, {i} an index below 3, {c} a constant, and {s} a statement of the program's abilities.
PARTS = {
    "v": ["a", "b"],
    "e": [
        "{v}", "w[{i}]", "({v} * {f} + w[1]).tanh()", "({v} - {v} * w[{i}]).tanh()",
        "({v} * scale + {f}).tanh()",
    ],
    "f": ["x[0]", "x[1]", "{v}.data", "{c}", "w[0].data", "scale"],
    "t": ["x[0] > {c}", "{v}.data < {c}", "n == 1"],
    "i": ["0", "2", "n"],
}  # fmt: skip
ABILITIES = {
    "appends": [
        "log.append({f})", "log.append((n, {f} > {c}))", "history['loss'].append({f})",
        "log.append([{f}, {c}])", "log.append(keep({e}))", "log.append(w[0])",
    ],
    "arguments": [
        "cache.append(keep({e}))", "cache.append(keep({e}))\n{v} = ({v} + sum(cache)).tanh()",
        "x[1] = 0.5 * {f}", "state['sum'] += {f}", "state['last'] = keep({e})",
        "state['array'][1] += {f}",
    ],
    "items": [
        "tally['n'] += 1", "tally['sum'] = 0.5 * tally['sum'] + {f}\n{v} *= tally['sum'] / 4",
        "totals[0] += {f}", "totals[:] = 0.5 * totals + {f}\n{v} += totals[2]",
        "recent[{i}] = {f}\n{v} += also_recent[0]", "recent[:] = [*recent[1:], {f}]",
    ],
    "attributes": [
        "cell.observe({f})\n{v} -= cell.level", "{v} = (cell.h + {e}).tanh()\ncell.h = keep({v})",
        "cell.calls += 1", "cell.level = {f} if {t} else cell.level",
    ],
    "variables": [
        "steps += 1\n{v} *= 1 - 0.9**steps", "{v} += observe({f})", "best = min(best, {f})",
        "rate *= 0.999", "{v} += caller_step / 1000",
    ],
    "weights": ["w[0].data *= 0.99", "w[2].data = 0.5 * {f}", "{v} += math.tanh(w[1].grad)"],
    "python_draws": [
        "{v} *= random.random()", "{v} += rng.gauss({f}, 0.1)", "{v} *= rng.uniform(-1, {f})",
        "{v} += w[random.randrange(3)]", "log.append(rng.randint(0, n))",
        "{v} += random.gauss(0, 0.1)",
    ],
    "numpy_draws": [
        "{v} *= np.random.rand()", "{v} += generator.normal({f}, 0.1)",
        "{v} += w[generator.integers(3)]", "{v} += legacy.randn(2).sum() / 4",
        "log.append(generator.random(2))", "{v} += w[np.random.choice(3, p=[0.2, 0.3, 0.5])]",
    ],
    "choices": [
        "{v} += rng.choice(w[:3])", "{v} *= sum(random.sample([0.1, 0.2, 0.7], 2))",
        "log.append(random.choices(range(3), [1, math.exp({f}), 2])[0])",
        "rng.shuffle(order)\n{v} += w[order[0]]", "{v} *= random.choice(rows)[1]",
    ],
    "rows": [
        "cell.row = rows[{i}]", "log.append(rng.choice(rows))",
        "row = rows[n]\nrows[0][0] = {f}\n{v} += row[0]",
    ],
    "dropout": ["a, b = dropout([{e}, {e}])", "{v} = dropout({e})"],
    "passed_weights": [
        "{v} = sum(p * {v} for p in passed).tanh()", "{v} += passed[{i}]",
        "passed[1].data *= 0.99",
    ],
    "tables": [
        "{v} += table[400 * n]", "{v} *= by_key[3 * n]", "{v} += matrix[4000 * n].sum() / 2",
        "{v} += rng.choice(table)", "{v} += state['table'][n - 2]",
        "{v} *= matrix[generator.integers(len(matrix)), 1]",
    ],
    "arms": [
        "{v} = gate({e})", "if {t}:\n    log.append({f})\nelse:\n    log.append({c})",
        "if {t}:\n    recent[1] = {f}\nelse:\n    recent[1] = {c}",
        "outputs = []\nfor y in (a, b):\n    if y.data > {c}:\n        outputs.append(y * 0.5)\n"
        "    else:\n        outputs.append(Value(0.0))\na, b = outputs[0] + a, outputs[1] - b",
    ],
    "sums": [
        "total = 0\nfor p in w:\n    total += p * {v}\n{v} = total.tanh()",
        "total = {e}\nfor p, y in zip(w, x):\n    total = total + p * y\n{v} = total.tanh()",
    ],
}  # fmt: skip
# A branch makes a guard fail, and an error comes when some of the effects have happened.
BRANCHES = ["if {t}:{s}", "if {t}:{s}\nelse:{s}", "for _ in range(n):{s}"]
ERRORS = [
    "if x[2] > 0.8:\n    raise ValueError('too large')", "b += math.sqrt(0.8 - x[2]) / 4",
    "b += 0.1 / int(x[2] <= 0.8)", "b += (0.1, 0.2)[2 * (x[2] > 0.8)]",
]  # fmt: skip
EACH_WEIGHT = "loss.backward()\nfor j, p in enumerate(w):\n    "
UPDATES = {
    "caller": "pass",
    "gradients": "loss.backward()\nlog.append((a.grad, w[0].grad))\nw[0].grad *= 0.5",
    "descent": "for p in [*w, *passed]:\n    p.grad = 0\nloss.backward()\n"
    "for p in [*w, *passed]:\n    p.data -= rate * p.grad",
    "lists": "steps += 1\n" + EACH_WEIGHT + "m[j] = 0.9 * m[j] + 0.1 * p.grad\n"
    "    v[j] = 0.99 * v[j] + 0.01 * p.grad**2\n"
    "    p.data -= rate * m[j] / (1 - 0.9**steps) / (v[j] ** 0.5 + 0.01)\n    p.grad = 0",
    "dict": EACH_WEIGHT + "by_weight[p] = 0.5 * by_weight[p] + p.grad\n"
    "    p.data -= rate * by_weight[p]\n    p.grad = 0.0",
    "own_attributes": EACH_WEIGHT + "p.speed = 0.5 * p.speed + max(-1.0, min(1.0, p.grad))\n"
    "    p.data -= rate * p.speed\n    p.grad = 0.0",
    "array": "loss.backward()\nvelocity = 0.5 * velocity + np.array([p.grad for p in w])\n"
    "for p, change in zip(w, velocity):\n    p.data -= rate * change\n    p.grad = 0.0",
    "sgd": "layer.zero_grad()\nloss.backward()\nsgd.step()",
    "adam": "loss.backward()\nadam.step()\nadam.zero_grad()",
}  # fmt: skip
# With these updates, these abilities can make a function run in Python.
CONFLICTS = {
    "own_attributes": ["appends", "arguments", "attributes", "passed_weights"],
    "gradients": ["weights"],
}
PROGRAM = """
def f(x, n, cache, state, passed):
    global steps, rate, best, velocity
    a, b = layer([w[0] * x[0], w[1] + x[1]])
{body}
    return loss, loss.data, n + 1, cache

state = dict(sum=0.0, last=None, array=np.zeros(2), table=table[::-1])
cache, caller_step = [], 0

def call(x, n):
    global caller_step
    caller_step += 1
    if len(cache) > 1:
        cache.clear()
        cell.h = cell.h.detach()
    result = f(x, n, cache, state, passed)
    if CALLER_TRAINS:
        result[0].backward()
        w[0].data -= 0.01 * math.tanh(w[0].grad)
    return result, x
"""


def indented(lines):
    return "    " + lines.replace("\n", "\n    ")


def fill(rng, template, statements=()):
    def part(match):
        if match[1] == "c":
            return f"({rng.uniform(-0.7, 0.7):.5f})"
        if match[1] == "s":
            return "\n" + indented(fill(rng, rng.choice(statements)))
        return fill(rng, rng.choice(PARTS[match[1]]))

    return re.sub(r"\{(\w)\}", part, template)


def write_program(rng, abilities, update, size):
    """Return the source of a module, and the changes that its caller may make."""
    abilities = [name for name in abilities if name not in CONFLICTS.get(update, ())] or ["items"]
    statements = [statement for name in abilities for statement in ABILITIES[name]]
    body = [line for name in abilities for line in rng.sample(ABILITIES[name], 2)]
    body += [rng.choice(BRANCHES), rng.choice(ERRORS)]
    rng.shuffle(body)
    body += ["loss = (a * b + w[2] - x[0]).tanh() ** 2", UPDATES[update]]
    body = fill(rng, "\n".join(body), statements)
    has_tables = "tables" in abilities
    source = [
        f"SIZE, Leaf = {size}, {rng.choice(['Value', 'ag.Parameter'])}",
        f"CALLER_TRAINS = {update == 'caller'}",
        # A backward() inside the function compiles only if the graph starts there.
        "def keep(y): return " + ("y" if update == "caller" else "Value(y.data)"),
        SURROUNDINGS,
        LARGE_TABLES if has_tables else "table = []",
        PROGRAM.format(body=indented(body)),
    ]
    names = {"layer", *re.findall(r"\w+", body)}  # A change to anything else can disturb little.
    changes = [change for change in CHANGES if re.match(r"\w+", change)[0] in names]
    return "\n".join(source), changes + TABLE_CHANGES * has_tables


class Snapshot:
    """All that can be reached from some objects: the floats, and the rest, which must be equal."""

    def __init__(self, **roots):
        self.floats, self.exact, self._seen = [], [], {}
        for name, root in roots.items():
            self._add(root, name)

    def _add(self, item, name):
        self.exact.append((name, type(item).__name__))
        if isinstance(item, float):
            self.floats.append(item)
        elif item is None or isinstance(item, (int, str, np.generic)):
            self.exact.append((name, item))
        elif not isinstance(item, tuple) and id(item) in self._seen:
            self.exact.append((name, "the same object as", self._seen[id(item)][0]))
        else:
            self._seen[id(item)] = len(self.exact), item  # Holding the item keeps its id unique.
            for part in self._parts(item):
                self._add(part, name)

    def _parts(self, item):
        if isinstance(item, ag.Value):
            # To backward() a jitted call is one op, so only the gradients of leaves must agree.
            grad = None if item.parents else float(item.grad)
            return item.data, grad, getattr(item, "speed", None)
        if isinstance(item, np.ndarray):
            self.floats += item.ravel()[:: 1 + item.size // 200].tolist()
            return item.shape, str(item.dtype)
        if isinstance(item, dict):
            return [*item, *item.values()] if len(item) < 1000 else [sum(item.values())]
        if isinstance(item, (list, tuple)):
            return [len(item), *item] if len(item) < 1000 else [len(item), *item[-9:]]
        if isinstance(item, random.Random):
            return hash(item.getstate()[1]), item.getstate()[2]
        if isinstance(item, np.random.Generator):
            return [item.bit_generator.state]
        if isinstance(item, np.random.RandomState):
            return hash(item.get_state()[1].tobytes()), *item.get_state()[2:]
        if isinstance(item, types.FunctionType):
            return [cell.cell_contents for cell in item.__closure__ or ()]
        if isinstance(item, nn.Optimizer):
            return item.lr, item.steps, dict(item.state), list(item.parameters)
        if isinstance(item, nn.Dropout):
            return item.p, repr(item.stream.position)
        if isinstance(item, nn.Module):
            return list(item.parameters())
        return [vars(item)]


class Twin:
    """A module with global generators of its own, which are put in place while its code runs."""

    def __init__(self, module):
        self.module = module
        self.states = random.Random(0).getstate(), np.random.RandomState(0).get_state()

    @contextlib.contextmanager
    def running(self):
        outer = random.getstate(), np.random.get_state()
        random.setstate(self.states[0])
        np.random.set_state(self.states[1])
        try:
            yield
        finally:
            self.states = random.getstate(), np.random.get_state()
            random.setstate(outer[0])
            np.random.set_state(outer[1])

    def change(self, statement):
        with self.running():
            exec(statement, vars(self.module))

    def calls(self, rows):
        """Make a call for each row, and return a snapshot of their results and of all the state."""
        results = []
        with self.running():
            for *x, n in rows:
                try:
                    results.append(self.module.call(x, n))
                except (ValueError, ZeroDivisionError, IndexError) as error:
                    assert x[2] > 0.8
                    results.append((repr(error), x))
        (_, words, gauss), (_, key, *place) = self.states
        state = {
            name: item
            for name, item in vars(self.module).items()
            if not isinstance(item, (type, types.ModuleType)) and name != "f" and name[0] != "_"
        }
        generators = hash(words), gauss, hash(key.tobytes()), place
        return Snapshot(results=tuple(results), generators=generators, **state)


def make_twins(script, source, has_file=True):
    print(source)
    ours, plain = script(source, has_file), script(source)
    ours.f = ag.jit(ours.f)
    return Twin(ours), Twin(plain)


def compare_calls(rng, ours, plain, count=1):
    rows = [[*(rng.uniform(-1, 1) for _ in range(3)), rng.randrange(3)] for _ in range(count)]
    found, expected = ours.calls(rows), plain.calls(rows)
    assert found.exact == expected.exact
    np.testing.assert_allclose(found.floats, expected.floats, 1e-7, 1e-9, equal_nan=False)


def change_both(rng, ours, plain, changes):
    for change in rng.sample(changes, rng.choice([1, 3])):
        print(change := fill(rng, change))
        ours.change(change)
        plain.change(change)


def seeds(default, share=1):
    return range(max(default, int(os.environ.get("RANDOM_PROGRAMS", 0)) // share))


def in_turn(names, seed):
    return list(names)[seed % len(names)]


@pytest.mark.parametrize("seed", seeds(3 * len(ABILITIES)))
def test_native_calls_leave_what_python_leaves(seed, script):
    rng = random.Random(f"native {seed}")
    abilities = [in_turn(ABILITIES, seed), *rng.sample(list(ABILITIES), 2)]
    update = in_turn(UPDATES, seed + seed // len(ABILITIES))
    source, changes = write_program(rng, abilities, update, size=rng.choice([4, 4, 110]))
    ours, plain = make_twins(script, source)
    stats = ours.module.f.stats
    for _ in range(3):
        enough = stats().native + 8
        for _ in range(200):  # After many traces, the next one is put off.
            compare_calls(rng, ours, plain)
            if stats().native == enough:
                break
        assert stats().native == enough, stats()
        change_both(rng, ours, plain, changes)


@pytest.mark.parametrize("seed", seeds(len(UPDATES), share=2))
def test_a_function_without_source_leaves_what_python_leaves(seed, script):
    """Such a function may run in Python, so this test asks for no native calls."""
    rng = random.Random(f"no source {seed}")
    abilities = rng.sample(list(ABILITIES), 1)
    source, changes = write_program(rng, abilities, in_turn(UPDATES, seed), size=4)
    ours, plain = make_twins(script, source, has_file=False)
    for _ in range(3):
        for _ in range(10):
            compare_calls(rng, ours, plain)
        change_both(rng, ours, plain, changes)


@pytest.mark.parametrize("seed", seeds(1, share=20))
def test_a_long_run_leaves_what_python_leaves(seed, script):
    """A recording gets machine code of its own after 1,500 calls."""
    rng = random.Random(f"long {seed}")
    abilities = ["python_draws", "items", in_turn(ABILITIES, seed + 4)]
    source, changes = write_program(rng, abilities, in_turn(UPDATES, seed + 3), size=4)
    ours, plain = make_twins(script, source)
    for _ in range(40):
        compare_calls(rng, ours, plain, count=100)
    assert ours.module.f.stats().native > 3000, ours.module.f.stats()
    change_both(rng, ours, plain, changes)
    compare_calls(rng, ours, plain, count=50)
