"""In the browser's own layout, no text covers other text and no arrow points the wrong way."""

from itertools import combinations

import autograd as ag
import nn

# For each step with one lit edge: how far the arrow's tip, and a point behind it, are from the
# card that receives.
ARROWS = """[...Array(Number(scrubber.max) + 1).keys()].flatMap((step) => {
  scrubber.value = step;
  scrubber.dispatchEvent(new Event("input"));
  const names = byId("symbols").textContent.match(/^(.*?)\\.grad \\+=/);
  if (!names) return [];
  const card = [...document.querySelectorAll("#nodes .current")]
    .find((e) => e.querySelector(".name").textContent == names[1]);
  const { e: x, f: y } = card.transform.baseVal[0].matrix;
  const { width, height } = card.querySelector(".outline").getBBox();
  const path = byId("lit").firstChild;
  const gap = (back) => {
    const point = path.getPointAtLength(path.getTotalLength() - back);
    const outside = (offset, size) => Math.max(Math.abs(offset) - size / 2, 0);
    return Math.hypot(outside(point.x - x, width), outside(point.y - y, height));
  };
  return [[gap(0), gap(1)]];
})"""


def overlaps(tab):
    texts = [(t, b) for t, b in zip(tab.texts("#world text"), tab.boxes("#world text")) if t]
    return [
        (first, second)
        for (first, a), (second, b) in combinations(texts, 2)
        # A line of text is taller than its letters.
        if min(a["right"], b["right"]) > max(a["left"], b["left"])
        and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        > 0.25 * min(a["height"], b["height"])
    ]


def test_every_backward_arrow_points_into_the_parent(visit, walk, random_graph):
    outputs = [nn.MLP(2, [3, 2, 1], seed=0)([1, 2]), random_graph(0, 14)[0]]
    for each in walk, *map(ag.explain, outputs):
        gaps = visit(each.html).run(ARROWS)
        assert len(gaps) == sum(step.phase == "backward" for step in each)
        assert all(tip < 12 and tip < behind for tip, behind in gaps)


def test_no_text_overlaps(visit, random_graph, random_network):
    walks = [ag.explain(random_graph(seed, 12)[0], digits=4 + seed % 2 * 5) for seed in range(2)]
    walks += [ag.explain(random_network(seed)[1], detail="neuron") for seed in range(10, 12)]
    for walk in walks:
        tab = visit(walk.html)
        tab.press("End", "f")
        tab.each("#sender", "e.replaceChildren()")
        assert overlaps(tab) == []
