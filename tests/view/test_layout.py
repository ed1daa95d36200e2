"""In any layout, whole or in rows, cards stay apart and no line passes over a card or a label."""

import random
from itertools import combinations

import numpy as np
import pytest

from autograd.view.canvas.scene import Box, Figure
from autograd.view.canvas.wrapping import rows, stacked
from autograd.view.graphs.layout import Link, arrange

LABEL = 50


def random_scene(n, seed):
    rng = random.Random(seed)
    boxes = [Box(0, 0, rng.randint(30, 150), rng.randint(28, 90)) for _ in range(n)]
    figures = [Figure(i, "computed", "box", box, (), f"v{i}") for i, box in enumerate(boxes)]
    ends = [(rng.randrange(i), i) for i in range(1, n) for _ in range(rng.randrange(4))]
    return arrange(figures, [Link(key, *pair, LABEL) for key, pair in enumerate(ends)])


def along(route):
    controls, t = np.array(route.curve), np.linspace(0, 1, 120)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    return np.vstack([weights @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)])


def inside(points, box):
    return (2 * abs(points - box[:2]) < box[2:]).all(axis=1).any()


@pytest.mark.parametrize("room", [10_000, 700])
@pytest.mark.parametrize("seed", range(8))
def test_each_label_lies_beside_its_own_edge_alone(seed, room):
    whole = random_scene(3 + 6 * seed, seed)
    parts = rows(whole, room)
    assert all(part.bounds().width <= room for part in parts)
    scene = stacked(parts)
    assert {wire.key for wire in scene.wires} == {wire.key for wire in whole.wires}
    boxes = {figure.key: figure.box for figure in scene.figures}
    assert not any(a.meets(b) for a, b in combinations(boxes.values(), 2))
    lines = {wire.key: along(wire.route) for wire in scene.wires}
    every = np.vstack([*lines.values()])
    assert not any(inside(every, box) for box in boxes.values())
    for key, (source, target), (tail, _, head, (x, y)), _ in scene.wires:
        assert tail == pytest.approx((boxes[source].x + boxes[source].width / 2, boxes[source].y))
        assert head[0] == pytest.approx(boxes[target].x - boxes[target].width / 2)
        assert 2 * abs(head[1] - boxes[target].y) < boxes[target].height
        near = Box(x, y, LABEL - 2, 30)
        assert [other for other, line in lines.items() if inside(line, near)] == [key]
