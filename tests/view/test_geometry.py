"""In the SVG of many seeded graphs, no text covers other text and no arrow points backwards."""

import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.view.text import width


def groups(drawing, kind):
    root = ElementTree.fromstring(drawing.svg)
    return [g for g in root.findall(".//{*}g") if kind in g.get("class", "").split()]


def points(text):
    return np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", text), float)


def letters(text):
    """The left, top, right and bottom of a text. Arial is a little narrower than `width` says."""
    x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
    words = text.text.replace("\xa0", " ")
    x -= (text.get("text-anchor") == "middle") * width(words, 0.85 * size) / 2
    x += width(words[: len(words) - len(words.lstrip())], 0.85 * size)
    return x, y - 0.72 * size, x + width(words.strip(), 0.85 * size), y


def overlaps(drawing):
    texts = ElementTree.fromstring(drawing.svg).findall(".//{*}text")
    boxes = [(t.text, letters(t)) for t in texts if t.text.strip() and "█" not in t.text]
    return [
        (first, second)
        for (first, a), (second, b) in combinations(boxes, 2)
        if min(a[2], b[2]) > max(a[0], b[0]) and min(a[3], b[3]) > max(a[1], b[1])
    ]


def along(edge):
    """Many points of an edge's curve."""
    controls, t = points(edge.find(".//{*}path").get("d")), np.linspace(0, 1, 80)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    return np.vstack([weights @ controls[i : i + 4] for i in range(0, len(controls) - 1, 3)])


def crosses(line, corners):
    return ((line > corners.min(0) + 2) & (line < corners.max(0) - 2)).all(axis=1).any()


@pytest.mark.parametrize("seed", range(6, 20))
def test_each_weight_lies_on_its_own_line_and_no_other(seed, random_network):
    net, error = random_network(seed)
    for drawing in ag.draw(net), ag.explain(error, detail="neuron", digits=6).frame(-1):
        assert overlaps(drawing) == []
        lines = [along(edge) for edge in groups(drawing, "edge")]
        for label in groups(drawing, "weight"):
            corners = points(label.find(".//{*}polygon").get("points"))
            if words := label.find(".//{*}text").text.strip():  # a close-up leaves some out
                assert sum(crosses(line, corners) for line in lines) == (words[0] != "b")
        for circle in (g.find(".//{*}ellipse").attrib for g in groups(drawing, "neuron")):
            centre, radii = ([float(circle[a + b]) for b in "xy"] for a in "cr")
            assert all(np.hypot(*((line - centre) / radii).T).min() > 0.95 for line in lines)


@pytest.mark.parametrize("seed", range(15))
def test_op_level_pictures_and_frames(seed, random_graph):
    y, _ = random_graph(seed, 6 + 3 * seed)
    walk = ag.explain(y)
    y.backward()
    assert overlaps(ag.draw(y, "op")) == []
    assert overlaps(walk.frame(-1)) == []


@pytest.mark.parametrize("sizes", [[1, 1], [2, 3, 1], [3, 4, 4, 1], [9, 20, 7, 2]])
def test_a_networks_arrows_point_forwards(sizes):
    drawing = ag.draw(nn.MLP(sizes[0], sizes[1:], seed=0)([1] * sizes[0]), "neuron")
    assert overlaps(drawing) == []
    for edge in groups(drawing, "edge"):
        tip = points(edge.find(".//{*}polygon").get("points"))[1]
        assert along(edge)[0][0] < along(edge)[-1][0] < tip[0]


def test_a_frames_backward_arrow_points_at_the_parent(walk):
    for index in range(6, 12):
        lit = [
            e
            for e in groups(walk.frame(index), "edge")
            if 'width="3.4"' in str(ElementTree.tostring(e))
        ]
        [edge] = lit
        assert points(edge.find(".//{*}polygon").get("points"))[1][0] < along(edge)[0][0]
