"""Both layouts keep cards apart and edges attached, and dot never gets a graph that is slow."""

import math
import random
from itertools import combinations

import pytest

from autograd.view.graphs.layout import arrange, suits_dot, tree_layout


def random_links(n, seed):
    rng = random.Random(seed)
    sizes = [(rng.randint(30, 150), rng.randint(28, 90)) for _ in range(n)]
    links = [(rng.randrange(i), i) for i in range(1, n) for _ in range(rng.randrange(3))]
    return sizes, links


@pytest.mark.parametrize("layout", [arrange, tree_layout])
@pytest.mark.parametrize("seed", range(8))
def test_cards_never_overlap_and_edges_run_left_to_right(layout, seed):
    sizes, links = random_links(1 + 9 * seed, seed)
    centres, routes = layout(sizes, links, [40] * len(links))
    for a, b in combinations(range(len(sizes)), 2):
        assert any(
            2 * abs(centres[a][axis] - centres[b][axis]) >= sizes[a][axis] + sizes[b][axis]
            for axis in (0, 1)
        )
    for (parent, node), route in zip(links, routes, strict=True):
        assert centres[parent][0] < centres[node][0]
        for end, point in ((parent, route.tail), (node, route.head)):
            assert math.dist(centres[end], point) < math.hypot(*sizes[end]) / 2 + 2


def test_long_edges_keep_even_a_small_graph_from_dot():
    path = [(i, i + 1) for i in range(199)]
    assert suits_dot(200, path)
    assert not suits_dot(200, path + [(0, i) for i in range(2, 200)])
