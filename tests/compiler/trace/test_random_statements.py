"""Random mixes of the statements that a trace merges or fuses give what plain Python gives.

Set RANDOM_PROGRAMS to try more of them.
"""

import os
import random
import textwrap

import pytest

from tests.compiler.trace.differential import WEIGHTS, traces_to_match_python

# Each {e} is an expression, {t} a test, {i} an index, {v} a variable, {c} a constant, {s} a
# simple statement and {b} a block.
LEAVES = "{v}", "{v}", "x", "n", "{c}", "2", "w[{i}]", "ys[{i}]", "rows[{i}][k]", "w[1].data"
EXPRESSIONS = (
    *LEAVES, "({e} + {e})", "({e} - {e})", "({e} * {c})", "ag.tanh({e})", "Value({c})",
    "max({e}, {e}, {e})", "min(w[0] * {e}, w[1] * {c}, w[2] + {c})", "({e} if {t} else {e})",
    "sum(p * q for p, q in zip(rows[{i}], ys * 4))", "sum(ys[j] * rows[0][j] for j in range(3))",
    "sum((y - {c}) ** 2 for y in ys)", "sum(ys)", "sum(out, {e})", "by_hand(w[0] * {e}, w[{i}])",
    "sorted([({c}, 0), (x, 1), (-x, 2)])[{i}][1]", "max(range(3), key=lambda j: w[j].data * x)",
)  # fmt: skip
TESTS = "x > {c}", "{e} < {c}", "n == 1", "k == 0", "0 <= k - n < 2", "({c} < x < 1 or n > 1)"
SIMPLE = (
    "{v} = {e}", "{v} += {e}", "ys[{i}] = {e}", "ys[{i}] -= {e}", "out.append({e})",
    "{v} += w[k] * {e}", "{v} = {e}\n{v} = {e}", "{v} = {e}\nout.append({v})",
)  # fmt: skip
COMPOUNDS = (
    "if {t}:{s}", "if {t}:{s}\nelse:{s}", "if {t}:{s}\nelif {t}:{s}\nelse:{b}",
    "if {t}:\n    out.append({e})\nelse:\n    out.append({e})", "for k in range(3):{b}",
    "for k in range(3):\n    a = a + rows[1][k] * {e}", "with ag.no_grad():{b}",
    "for k in range(3):\n    if {t}:\n        b -= ys[k] * w[k]", "if {t}:\n    return {e}",
)  # fmt: skip
CHOICES = {"t": TESTS, "i": ("0", "k", "n", "-1"), "v": "abc"}
PROGRAM = """
def by_hand(p, q):
    if p.data >= q.data:
        return Value(p.data, (p, q), (1.0, 0.0))
    return Value(q.data, (p, q), (0.0, 1.0))

def f(x, n):
    a, b, c, k, out, ys = w[0] * x, 0.5, w[2], 1, [], [w[1] * x, w[0], w[2] + n]{b}{b}
    return a, b, c, *ys, *out
"""


def fill(rng, template, depth=2):
    def part(letter):
        if letter == "c":
            return f"({rng.uniform(-1, 1):.5f})"
        if letter in "sb":
            lines = SIMPLE + COMPOUNDS * 2 * (letter == "b" and depth > 0)
            block = [fill(rng, line, depth - 1) for line in rng.sample(lines, 1 + (letter == "b"))]
            return "\n" + textwrap.indent("\n".join(block), "    ")
        options = CHOICES.get(letter) or (EXPRESSIONS if depth >= 0 else LEAVES)
        return fill(rng, rng.choice(options), depth - 1)

    first, *rest = template.split("{")
    return first + "".join(part(piece[0]) + piece[2:] for piece in rest)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_PROGRAMS", 25))))
def test_jit_gives_what_python_gives(seed, script):
    rng = random.Random(seed)
    print(source := WEIGHTS + fill(rng, PROGRAM))
    inputs = [(rng.uniform(-1.5, 1.5), rng.randint(-1, 2)) for _ in range(8)]
    assert traces_to_match_python(source, script, inputs * 2) <= len(inputs)
