"""Sums that are traced as one step, and arithmetic that is traced once, against plain Python."""

import math

import numpy as np
import pytest

import autograd as ag
from tests.compiler.trace.differential import INPUTS, cases, traces_to_match_python

ONE_PATH = """
# a layer by index
xs = [w[0] * x + j for j in range(12)]
return [sum(row[j] * xs[j] for j in range(len(xs))) for row in rows]
# a layer of inputs, constants and Values
xs = [x, 2.0, n, w[1], 3, True] * 2
return [sum((a * b for a, b in zip(row, xs)), w[2]) for row in rows]
# a long row of constants
cs = [0.1 * j for j in range(24)]
return [sum(a * c for a, c in zip(row * 2, cs)) * x for row in rows]
# a row that changes in the middle
xs, out = list(rows[0]), []
for j in 1, 5, 10:
    out.append(sum(a * b for a, b in zip(xs, rows[1])))
    xs[j] = w[0] * x
return out
# a picked row
return sum(rows[n][j] * rows[0][j - 1] for j in range(12))
# a row that is picked again and again
return [rows[n][j] * rows[n - 1][j] + rows[n][0] for j in range(12)]
# products of plain numbers
xs = [x * j for j in range(6)]
return sum(a * b for a, b in zip(xs, xs)), sum(a * n for a in xs), sum(n * j for j in range(5))
# squares
return sum((a - x) ** 2 for a in rows[1]), sum([a ** 2 for a in w], x), sum(y ** 2 for y in (x, n))
# a total
return sum(rows[0]), sum([w[0], x, w[1]]), sum([x, w[0]], w[1]), sum(w[:1], 2), sum([], w[0])
# totals of other things
return len(sum([[x], [w[0]]], [])), sum(np.ones((2, 2)) * x).tolist()[0], sum([], start=n)
# a running sum
total = w[0]
for a, b in zip(rows[0], rows[1]):
    total = total + a * (b + x)
return total
# a running difference
total, power = 1, 1.0
for a in rows[2]:
    total -= a * power
    power *= x
return total, total is total
# a running sum of nothing
total = w[0]
for a in []:
    total += a * x
return total
# a running sum that is read between loops
total, seen = 0.0, []
for row in rows:
    for a in row:
        total += a * x
    seen.append(total)
    total *= 0.5
    total -= w[0] * w[1]
    total += w[2] * n
return *seen, total
# a running sum behind tests
total = w[0] * 1
for j in range(-2, 14):
    if 0 <= j < 12 and j != 3:
        total = total + rows[0][j] * x
for a in rows[1]:
    if a.data > x:
        total += a * a
return total
# a running sum that starts plain
total = 0
for a in [2, x, w[0], n, w[1]]:
    total += a * n
return total
# a running sum with and without gradients
total, out = 0.0, []
modes = [ag.no_grad() if i < 4 else contextlib.nullcontext() for i in range(24)][::-1]
for i, a in enumerate(rows[1] * 2):
    with modes[i]:
        total += a * x
first = 0.0
for a in w:
    first += a * a
with ag.no_grad():
    out += total, first
with ag.no_grad():
    for a in rows[2]:
        total += a * x
return *out, total * w[0], first
# a running sum of arrays, in place
total = alias = np.zeros(2, object)
step = np.ones(2)
for a in w:
    total += a * step
    step += 1
return alias.tolist()
# a running sum that a closure reads
total, seen = 0.0, []
def look(): seen.append(total)
for a in w:
    total += a * x
    look()
return seen
# a running sum that an error ends
total = 0.0
try:
    for j in range(5):
        total += w[j] * x
except IndexError:
    return total
# a running sum in a generator
def partial_sums():
    total = 0.0
    for row in rows:
        for a in row:
            total += a * x
        yield total
return list(partial_sums())
# second derivatives of sums
def g(p):
    total = 0.0
    for a, b in zip(p, p[::-1]):
        total -= a * b
    return sum([total, *p]) * sum((a - 1) ** 2 for a in p)
return ag.hessian(g)([x, 2.0, 0.5]).ravel().tolist()
# the largest and the least of many
ys = [w[0] * x, w[1] * n, w[2] * x, w[0] * x]
return max(ys) * 2, min(*ys) * 3, max(y.data for y in ys), min(x, 0.0, 2 * x), max(x, x, -x)
# second derivatives of the largest
def g(p): return max(p[0] * p[1], p[1] * p[1], p[0] * p[0] * p[0]) * min(p)
return ag.hessian(g)([x, 0.3, 1.1]).ravel().tolist()
# a scattered row that is used often
xs = [(a * x + 1).tanh() for a in rows[1]]
return [sum(a * b for a, b in zip(row, xs)) for row in rows * 2]
# operators on all kinds of numbers
y = w[0] * x
return 2 * y - 1, 1 - y * 2.5, y + True, 10**20 * y, np.float32(0.5) * y, w[2] * y - y, y * n
# a gradient through a graph that was made before it
y = Value(x) * 2 + 1
return ag.grad(lambda z: z * z * y)(x)
# a loss that looks at the graph
return nn.binary_cross_entropy((w[0] * x + 50).sigmoid(), 0.0)
# tests of plain ints, and of others
out = []
for i in range(3):
    for j in 1, n, 0.5:
        out.append(w[0] * x if 0 <= i - j < 2 and i != 1 else w[1] * (2.0 if i == j else x))
match 1 + 2j:
    case 1 + 2j: return out
# backward() through shared nodes and cut edges
a, b = Value(x), Value(2.0)
shared = a * b
unused = (shared * 0).sqrt()
(shared * shared + (-b).relu() * a + max(b, unused.relu() * 0 - 1, shared)).backward()
return a.grad, b.grad, shared.grad
# a sum of one's own
sum = lambda terms: max(terms)
return sum(a * x for a in w), sum((a * x) ** 2 for a in w)
# other uses of the names of types
type, int, i = 1, 2, 0
return w[i] * rows[type][int + i] * w[n]
# one step of Adam
t, out = n + 2, []
for g in x, 2 * x, -x:
    m, v = 0.1 * g / (1 - 0.9 ** t), 0.01 * g ** 2 / (1 - 0.99 ** t)
    out.append(m / (v ** 0.5 + 1e-8))
return out
# the same op on an int and a float
return n + 1, float(n) + 1, n + 1.0, n - 1, 1 - n, x * 0.0, x * -0.0, n < 1, n / 2
"""

BRANCHES = """
# a division by zero
return 1 / x + 1 / x, x / n
# powers that fail
return x ** -1, (-x) ** n, (1e200 * x) ** 2
# a repeated test and a repeated count
return [1.0 for _ in range(3) if x > 0 for _ in range(n)] + [*range(n)]
# a test that an arm repeats
y = 1 / x if n > 0 else 0.0
return y + 1 / x
# products that are ints on one path
xs = [1 if x > 0 else 0.5] * 4
return sum(a * b for a, b in zip(xs, [2, 3, 4, 5]))
# the largest among nans and ties
ys = [w[0] * x, w[1] * 0, w[2] * x, w[1] * 0]
return max(ys), min(ys[1:]), max(y.data for y in ys), min(y.data for y in ys[1:]), max(ys) is ys[1]
# the largest weight
return max(w), min(rows[n])
# a square root
return (w[0] * x) ** 0.5, abs(x) ** 0.5
# a count of the nodes
def count(y): return 1 + sum(map(count, y._prev))
return count(sum(a * b for a, b in zip(w, w)) + max(w[0] * x, w[1], w[2]))
# a row that is picked again after its table has changed
first = rows[n][0] * x
rows[0][0], rows[1][0] = rows[1][0], rows[0][0]
return first, rows[n][0] * x
# an unbound total
for a in w:
    total += a * x
return total
# a factor that is no number
total = 0.0
for a in [w[0], None]:
    total += a * x
return total
# an index that is not there
i, j = 2, 12
return rows[i][j - abs(n)], rows[i][j]
"""


def with_imports(source):
    return "import contextlib\n" + source


@pytest.mark.parametrize("source", cases(ONE_PATH))
def test_one_path_serves_every_input(source, script):
    assert traces_to_match_python(with_imports(source), script) == 1


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("source", cases(BRANCHES))
def test_results_and_errors_are_pythons(source, script):
    traces_to_match_python(source, script, [*INPUTS, (math.nan, 1), (math.inf, 2), (1, 2.0)])


@pytest.mark.parametrize("source", cases(ONE_PATH)[::3])
def test_specialised_code_agrees(source, script, monkeypatch):
    monkeypatch.setattr("autograd.compiler.calls.policy.JitPolicy.calls_to_interpret", 2)
    traces_to_match_python(with_imports(source), script)


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
def test_patched_operators_are_called(monkeypatch):
    def f(a, b):
        total = 0.0
        for _ in range(3):
            total += a * b
        return total + sum(y * y for y in (a, b)) + sum(y**2 for y in (a, b))

    monkeypatch.setattr(ag.Value, "__mul__", lambda a, b: a - b)
    monkeypatch.setattr(ag.Value, "__pow__", lambda a, b: a + b)
    jitted = ag.jit(f)
    assert [jitted(ag.Value(a), ag.Value(1.0)).data for a in (3.0, 4.0)] == [14, 18]


def test_a_long_running_sum_keeps_its_digits():
    numbers = np.random.default_rng(0).normal(size=5000).tolist()

    def f(w):
        total = 0.0
        for number in numbers:
            total -= w * number
        return total

    value, slope = ag.compile(ag.value_and_grad(f), 1.0)(2.0)
    assert [value, slope] == pytest.approx([-2 * math.fsum(numbers), -math.fsum(numbers)], 1e-12)
