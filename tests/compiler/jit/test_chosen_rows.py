"""A row that an input chooses, from a table that the function has made."""

import numpy as np
import pytest

import autograd as ag
from autograd import Value

START = "def f(w, i, j):\n    h = [[w * r + c for c in range(3)] for r in range(4)]\n    "
ONE_PATH = [
    "return sum(v * v for v in h[i]) * h[j][1]",
    "return sum(h[i][c] * h[j][c] for c in range(3))",
    "a = h[i]; h[1] = [w, w, w]; return a[0] * h[i][2] + h[j][0]",
    "a = h[i]; h.reverse(); return a[0] - 2 * h[i][0] + h[j][1]",
    "a = h[i]; h.append(h[0]); return a[0] * h[-1 - j][2]",
    "b = list(h[i]); b[0] = w; return b[0] * b[1] + h[j][0]",
    "return [h, h[::-1]][i % 2][j][2] * tuple(map(tuple, h))[j][0]",
]
CHANGED = [
    "a = h[i]; h[1][0] = w * w; return a[0] + h[j][0]",
    "a = h[i]; a[0] = w * w; return h[j][0]",
    "h[i][0] += w; return h[j][0] * h[i][0]",
    "a = h[i]; h[j].reverse(); return a[0]",
    "a = h[i]; list.reverse(h[1]); return a[0] + h[i][0] + j",
    "a = h[i]; list.reverse(a); return h[j][0]",
    "a = h[i]; operator.setitem(h[2], 0, w); return a[0] + j",
    "a = h[i]; typed(h[1]); return a[0] + h[j][0]",
    "a = h[i]; typed(a); return h[j][0]",
    "a = h[i]; import heapq; heapq.heappush(a, w - 9); return h[j][0]",
    "a = h[i]; b = h[1]; b += [w]; return a[-1] + j",
    "g = list(map(np.array, h)); a = g[i]; g[1][0] = w * w; return a[0] + g[j][0]",
    "g = list(map(np.array, h)); a = g[i][0]; g[1][:1][0] = w * w; return a + g[i][0] + j",
    "return w * (h[i] is h[j]) + h[i][0]",
    "g = list(map(Backwards, h)); return g[i][0] + j",
]
HELPERS = """
typed = eval("lambda row: row.reverse()")
class Backwards(list):
    def __getitem__(self, i): return list.__getitem__(self, -1 - i)
"""


def results(f):
    found = []
    for i, j in list(np.ndindex(4, 4)) * 2:
        (y := f(w := Value(1.5 + i), i, j)).backward()
        found.append((y.data, w.grad))
    return np.array(found)


@pytest.mark.parametrize("body", ONE_PATH)
def test_it_is_one_path(body, script):
    f = ag.jit(script(START + body).f)
    assert results(f) == pytest.approx(results(f.__wrapped__), 1e-14)
    assert f.stats().python == 1


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("body", CHANGED)
def test_it_is_still_the_very_row(body, script):
    f = ag.jit(script(HELPERS + START + body).f)
    assert results(f) == pytest.approx(results(f.__wrapped__), 1e-14)
