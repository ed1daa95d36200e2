"""Branches, stores and sorts that one path serves, and those that only look like them."""

import math

import pytest

import autograd as ag
from tests.compiler.trace.differential import INPUTS, cases, traces_to_match_python

ONE_PATH = """
# dropout
out = []
for k, weight in enumerate(w):
    if x < k - 1:
        out.append(Value(0.0))
    else:
        out.append(weight * 2.0)
return sum(y * y for y in out)
# appends in a chain of tests
out = {"all": []}
for weight in w:
    if weight.data > x: out["all"].append(weight * x)
    elif n == 1: out["all"].append(weight.exp())
    else: out["all"].append(-weight)
return out["all"]
# max-pooling by hand
def larger(a, b):
    if a.data >= b.data:
        return Value(a.data, (a, b), (1.0, 0.0))
    return Value(b.data, [a, b], [0.0, 1.0])
return larger(larger(w[0] * x, w[1] * x), w[2] * n)
# a subclass in the arms
class Node(Value): pass
a, b = Node(x), Node(1.0)
return w[0] * (Node(a.data, (a,), (1.0,)) if a.data > b.data else Node(2.0))
# clipping by hand
y = w[0] * x
return Value(max(-1.0, min(1.0, y.data)), (y,), (1.0 if -1.0 < y.data < 1.0 else 0.0,))
# a chain of comparisons as a number
return w[0] * (0 <= n + 1 < 2), 0 < x <= 2
# an item that one arm sets
grads = [1.0, 2.0, x]
for j in range(3):
    if w[j].data * x <= 0:
        grads[j] = 0.0
return grads
# an item that both arms update
ys = [w[0] * 1, w[1] * 1]
if x > 0: ys[0] += w[2]
else: ys[0] *= x
return ys
# an attribute that both arms set
box = types.SimpleNamespace()
if x > 0: box.y = w[0] * x
else: box.y = w[1] * x
return box.y
# the better of two
a, b = w[0] * x, w[1] * n
if a.data < b.data: best = a
else: best = b
return best * best
# the best and its place
best, place = w[0] * x, 0
for i in 1, 2:
    y = w[i] * x
    if y.data > best.data:
        best = y
        place = i
return best, place
# a pair
def ordered(a, b):
    if a > b: return b, a
    return a, b
return ordered(w[0] * x, w[1] * n)
# the place of the largest
logits = [weight * x for weight in w]
return max(range(3), key=lambda k: logits[k].data)
# a one-hot list of Values
context = [Value(0.0) for _ in range(3)]
context[n] = Value(1.0)
return sum(a * b for a, b in zip(w, context))
# a one-hot list behind a test
context = [Value(0.0) for _ in range(3)]
if 0 <= n < 3:
    context[n] = Value(1.0)
return sum(a * b for a, b in zip(w, context))
# a one-hot comprehension
return sum(a * b for a, b in zip(w, [Value(1.0 if i == n else 0.0) for i in range(3)]))
# counts
features = [0.0] * 4
for token in n, n + 1, 2:
    if 0 <= token < 4:
        features[token] += 1.0
features[n] -= x
return features
# the two best scores
scored = [((w[i] * x).data, i) for i in range(3)]
scored.sort(reverse=True)
return [i for _, i in scored[:2]] + [score for score, _ in scored]
# a sort with ties
pairs = [(x * x, 0), (9.0, 1), (0.0, 2), (x * x, 3)]
pairs.sort(key=lambda pair: pair[0], reverse=True)
return [i for _, i in pairs] + [i for _, i in sorted(pairs)]
# choices under no_grad
ys = [weight * x for weight in w]
with ag.no_grad():
    chosen = ys[0] if x > 0 else ys[1], max(ys), w[n], ys[n]
return [y * 2 for y in chosen]
# a choice under no_grad in a gradient
def g(p):
    with ag.no_grad():
        y = p[0] if p[0] > p[1] else p[1]
    return y * y
return ag.grad(g)([x, 0.5]).tolist()
# a sum of Values and plain zeros, of which one is always a Value
out = []
for y in w[0] * x, w[1] * x:
    if y.data >= 0: out.append(y)
    else: out.append(0.0)
return sum(out) / 2
# the least of some triples
return min((abs(n), x, 0), (1, 0.0, 1), (1, -x, 2))
"""

BRANCHES = """
# an append on one side
out = [w[0] * x]
if x > 0: out.append(w[1] * x)
return out
# appends to two lists
a, b = [], []
if x > 0: a.append(x)
else: b.append(x)
return len(a), len(b)
# an arm that reads what it has assigned
a = b = x
if x > 0:
    a = 2 * x
    b = a + 1
return a, b
# an arm that reads what it has stored
ys, y = [1.0], 0.0
if x > 0:
    ys[0] = x
    y = ys[0]
return y, ys[0]
# a store at an index that the other arm changes
ys, i = [1.0, 2.0], 0
if x > 0: i = 1
else: ys[i] = x
return ys
# an assignment that is overwritten after it fails
y = 0.0
if n > 0:
    y = 1 / x
    y = 2.0
return y
# a store that a tuple refuses
ys = (1.0, 2.0)
if x > 1: ys[0] = x
return ys
# a key that one arm adds
found = {}
if x > 0: found[0] = x
return len(found)
# a store past the end
ys = [0.0, 0.0]
if x > 0: ys[n] = x
return ys
# an update past the end
ys = [0.0, 0.0]
ys[n] += x
return ys
# a store into weights that never happens
if x > 100: w[0] = w[1]
return w[0] * x
# a row that is extended in place
table = [[1.0], [2.0], [3.0]]
row = table[0]
table[n] += [x]
return len(row)
# an int or a float
ys = [0, 0, 0]
ys[n] += 0.5
if x > 0: ys[0] = 1
return ys
# a number or a Value
out = []
if x > 0: out.append(0.0)
else: out.append(w[0] * x)
return out
# which weight was stored
ys = list(w)
ys[n] = w[0]
return [*ys, ys[1] is w[0]]
# an item that is replaced after it is picked
ys = list(w)
y = ys[n]
ys[0], ys[1] = y, w[2]
return y, ys[0]
# what is computed from a number or a Value
y = w[0] * x if x > 0 else 0
with ag.no_grad():
    z = y + 1
return y * 2, z, max(y * 1, y + x, y - 1), [y + 1, 2.0, w[0]][n] * 3, y * w[1]
# which pair was chosen
p, q = (1.0, 2.0), (1.0, 2.0)
return (p if x > 0 else q) is p
# the gradient of what was chosen
a, b = Value(x), Value(1.0)
if a.data > b.data: best = a
else: best = b
(best * 2 + a * 5 + b * 7).backward()
return best.grad
# a hand-made node that fails
if x > 1: return Value(x, (w[0],), (1.0, 2.0))
return Value(x, (w[0],), (1.0,))
# a chain whose middle has an effect
items = [x, 1.0, 2.0]
return (0 < items.pop(0) < 2), len(items)
# a chain whose end fails
return 0 < n < 1 / x
# a sort of pairs with Values in them
pairs = [(w[0] * x, 0), (w[0] * x, 1), (w[1] * n, 2)]
pairs.sort(reverse=True)
return [i for _, i in pairs]
# a sort of pairs that is given an argument
[(x, 0), (1.0, 1)].sort(True)
# a sort of tuples of two lengths
return [len(each) for each in sorted([(x, 0), (0.0,)])]
"""


@pytest.mark.parametrize("source", cases(ONE_PATH))
def test_one_path_serves_every_input(source, script):
    assert traces_to_match_python(source, script) == 1


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("source", cases(ONE_PATH) + cases(BRANCHES))
def test_results_and_errors_are_pythons(source, script):
    odd = [(math.nan, 1), (1.0, 3), (1.0, -4), (1.0, 1.0), (1, True)]
    traces_to_match_python(source, script, INPUTS[::-1] + odd)


def test_a_label_in_an_arm_is_kept(script):
    f = ag.jit(script("f = lambda x: Value(x, label='up') if x > 0 else Value(x, label='down')").f)
    assert [f(x).label for x in (1.0, -1.0, 2.0)] == ["up", "down", "up"]
