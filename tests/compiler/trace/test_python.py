"""Ordinary Python gives the same compiled, with its source or without."""

import re

import numpy as np
import pytest

import autograd as ag

NATIVE = """
# Huber's loss
def f(x):
    if abs(x) <= 1:
        return 0.5 * x * x
    return abs(x) - 0.5
# Newton's method
def f(x):
    a = y = x * x + 1
    while abs(y * y - a) > 1e-9 * a:
        y = (y + a / y) / 2
    return y
# and, or, not
f = lambda x: (x > 0 and x * 2) or (not x < -1 and 3.0) or x
# a chain of comparisons
f = lambda x: x if -1 < x <= 2 else 0.0
# elif
def f(x):
    if x < -1: y = -1.0
    elif x < 1: y = x
    else: y = 2 * x
    return y
# an assignment on one side only
def f(x):
    if x > 0: y = x
    return y if x > 1 else 0.0
# an assignment to a global that never happens
best = 100.0
def f(x):
    global best
    if x > best: best = x
    return best * x
# break and continue
def f(x):
    for k in range(4):
        if x > k: continue
        if x < -k: break
        x = x * 1.5
    return x
# max, min and sorted
f = lambda x: max(x, 1, -x) + min([x, x * x], key=abs) + sorted([x, 1.0, -x], reverse=True)[1]
# the place of the largest
def f(x):
    xs = [x, 1.0, -x]
    return x * xs.index(max(xs)) + max(range(3), key=lambda i: xs[i]) + max(zip(xs, [1, 2, 3]))[1]
# list.sort
def f(x):
    xs = [x, 1.0, -x]
    xs.sort()
    return xs[0] + 2 * xs[1]
# any and all
f = lambda x: x * any(x > k for k in (1, 2)) + all([x > -1, x < 1])
# a look-up
table = [[1.0, 2.0], [3.0, 4.0]]
f = lambda x: x * table[x > 0][int(x < 1)] + table[-1][-int(x > 1)]
# a look-up by a condition
f = lambda x: {True: x, False: -2 * x}[x > 0]
# .data
def f(x):
    v = Value(2.0) * x
    return v * math.exp(-abs(v.data))
# a hand-made node
def f(x):
    v = Value(2.0) * x
    return Value(math.sin(v.data), (v,), (math.cos(v.data),)) * x
# a guarded division
f = lambda x: 1 / x if x != 0 else 0.0
# a guarded logarithm
f = lambda x: ag.log(x) if x > 0 else x
# a conditional in a lambda in a loop
def f(x):
    steps = [lambda y, k=k: y + k if y > k else y * k for k in range(3)]
    for step in steps: x = step(x)
    return x
# the walrus
f = lambda x: y if (y := 2 * x) > 1 else -y
# a generator
def halves(x):
    while abs(x) > 1:
        x = x / 2
        yield x
f = lambda x: sum(halves(x), x)
# recursion
def f(x): return x if x < 1 else 2 * f(x - 1)
# match
def f(x):
    match [x, 2 * x]:
        case [a, b] if a > 1: return a * b
        case [a, _]: return a
# a list that only one side changes
def f(x):
    xs = [x]
    alias = xs
    if x > 0: xs += [1.0]
    return sum(alias)
# an array that only one side changes
def f(x):
    xs = np.ones(2)
    alias = xs
    if x > 0: xs *= 2
    return x * alias.sum()
# an arm with an effect
def f(x):
    xs = [1.0, 2.0, 3.0]
    y = xs.pop() if x > 0 else x
    return y * len(xs)
# a property with an effect in an arm
class C:
    n = 0
    @property
    def next(self):
        self.n += 1
        return self.n
def f(x):
    c = C()
    return (c.next if x > 0 else x) + c.n
# an operator with an effect in an arm
class C:
    n = 0
    def __mul__(self, other):
        self.n += 1
        return other
def f(x):
    c = C()
    return (c * x if x > 0 else x) + c.n
# an iterator that is searched in an arm
def f(x):
    items = iter([1, 2, 3])
    return ((2 in items) if x > 0 else x) + sum(items)
# a default that an arm would add
def f(x):
    d = collections.defaultdict(float)
    return (d[1] if x > 0 else x) + len(d)
# which Value was chosen
a, b = Value(1.0), Value(2.0)
def f(x):
    chosen = a if x > 0 else b
    return x * (chosen is a) + 2 * (chosen in [b]) + 4 * {a: 1, b: 2}[chosen]
# the type of what was chosen
a = Value(1.0)
def f(x):
    chosen = a if x > 0 else 2.0
    return x * isinstance(chosen, Value)
# an attribute of what was chosen
a, b = Value(1.0), Value(2.0)
a.k, b.k = 3.0, 4.0
f = lambda x: x * (a if x > 0 else b).k
# whether what was chosen has data
a = Value(1.0)
f = lambda x: x * hasattr(a if x > 0 else 2.0, "data")
# an int or a float
f = lambda x: x * isinstance(1 if x > 0 else 1.0, int)
# the text of an int or a float
f = lambda x: x * len(str(1 if x > 0 else 1.0))
# a chosen count
f = lambda x: sum(x for _ in range(2 if x > 0 else 3))
# a row that changes after it is picked
def f(x):
    rows = [[1.0, 2.0], [3.0, 4.0]]
    row = rows[int(x > 0)]
    rows[0][0] = 9.0
    return x * row[0]
# a table that is read and then written
def f(x):
    table = np.array([[1.0, 2.0], [3.0, 4.0]])
    y = table[int(x > 0), 0]
    table[0, 0] = 9.0
    return x * y + np.eye(2)[int(x > 1)].dot([1, 2])
# which row was picked
rows = [[1.0, 2.0], [3.0, 4.0]]
f = lambda x: x * (rows[int(x > 0)] is rows[0])
# NumPy
f = lambda x: np.sum(np.array([x, 1.0]) ** 2) + np.tanh(x) + np.maximum(x, 0) + np.mean([x, 2.0])
# a class in the function
def f(x):
    class Local:
        k = 2.0 if x > 0 else 3.0
        def g(self): return self.k * x if x > 1 else self.k
    return Local().g()
# assert and finally
def f(x):
    assert x < 100, f"too large: {x}"
    try: y = 2 * x
    finally: x = 0
    return y + x
"""

# These tell a number from a Value, so a transform would change their meaning.
NATIVE_ON_NUMBERS = """
# math
f = lambda x: math.exp(x) + math.atan2(x, 2) + math.hypot(x, 1) + math.floor(x) + math.ceil(x)
# more math
f = lambda x: math.fsum([x, 1.0]) + math.prod([x, 2]) + math.radians(x) + math.isclose(x, 1)
# a failed logarithm
def f(x):
    try: return math.log(x)
    except ValueError: return -7.0
# a failed division
def f(x):
    try: return 1 / x
    except ZeroDivisionError: return -7.0
# a suppressed division
import contextlib
def f(x):
    with contextlib.suppress(ZeroDivisionError): return 1 / x
    return -7.0
# a failed look-up
def f(x):
    try: return [1.0, 2.0][int(x)]
    except IndexError: return -7.0
# an overflow
def f(x):
    try: return math.exp(400 * x)
    except OverflowError: return -7.0
# a pattern of types
def f(x):
    match 1 if x > 0 else 1.0:
        case int(): return 2 * x
        case float(): return x
# whole numbers
f = lambda x: int(x) // 2 + int(x) % 3 + (int(x) & 1)
# a random number generator of one's own
f = lambda x: (int(x) * 1103515245 + 12345) % 2**31
# the sign of a whole zero
f = lambda x: math.copysign(1, -int(x)) + math.copysign(2, int(x) * -1)
# a complex root
f = lambda x: abs(x**0.5)
# a narrow float
f = lambda x: float(np.float32(0.1) * x)
# NumPy's choices
f = lambda x: np.where(x > 0, x, 0.5) + np.clip(x, -1, 1) + np.argmax([x, 1.0]) + np.sign(x)
# an array of zeros that is filled in
def f(x):
    out = np.zeros(2)
    out[0] = x
    return out.sum()
"""

INPUTS = [0.5, -2.5, 0.0, 2.0, -0.5, 1.0, 3.5, -1.0]


def cases(text):
    found = re.findall(r"^# (.*?)\n(.*?)(?=^# |\Z)", text, re.DOTALL | re.MULTILINE)
    return [pytest.param(source, id=name) for name, source in found]


def require_same_and_native(function, python_runs):
    with ag.no_grad():
        results = [np.array(function(x), object) for x in INPUTS]
    expected = [[getattr(y, "_data", y) for y in result.flat] for result in results]
    program = ag.compile(function, 1.0)
    for _ in range(3):
        python_runs.clear()
        found = [np.ravel(program(x)) for x in INPUTS]
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert not python_runs
    np.testing.assert_allclose(
        np.column_stack([np.transpose(program.map(INPUTS))]), expected, 1e-12
    )


@pytest.mark.parametrize("has_file", [True, False], ids=["file", "typed"])
@pytest.mark.parametrize("source", cases(NATIVE) + cases(NATIVE_ON_NUMBERS))
def test_values(source, has_file, script, python_runs):
    require_same_and_native(script(source, has_file).f, python_runs)


@pytest.mark.parametrize("source", cases(NATIVE))
def test_gradients(source, script, python_runs):
    require_same_and_native(ag.value_and_grad(script(source).f), python_runs)


def test_a_row_of_an_array_follows_a_change_to_the_array():
    def f(x):
        rows = np.array([[1.0, 2.0], [3.0, 4.0]])
        row = rows[int(x > 0)]
        rows[0, 0] = 9.0
        return x * row[0]

    assert list(map(ag.compile(f, 1.0), [1.0, -1.0])) == [3, -9]
