"""The player at layer level, and on a small screen."""

import numpy as np
import pytest

import autograd as ag
import nn


@pytest.fixture
def model():
    return nn.MLP(2, [3, 2], activation="tanh", seed=0)


def explain(model, **options):
    loss = nn.cross_entropy(model([1, 2]), 1) + nn.cross_entropy(model([0.5, -1]), 0)
    return ag.explain(loss, detail="layer", lr=0.1, **options)


def test_the_grids_are_pythons_and_follow_an_edit(visit, model):
    tab = visit(explain(model, digits=9).html)
    tab.click("#matrices .leaf", 4)
    tab.press("3", "Enter")
    model.layers[0].neurons[0].w[0].data = 3
    for index, step in enumerate(explain(model)[:-1]):
        tab.go(index)
        assert tab.numbers("#matrices .result td") == pytest.approx(step.matrix.ravel())
        assert tab.text("#matrices .result caption").endswith("({}×{})".format(*step.matrix.shape))
        is_gradient = step.phase == "backward"
        assert len(tab.texts(".result .negative")) == is_gradient * np.sum(step.matrix < 0)


def test_pointing_at_an_entry_shows_its_sum_and_what_it_reads(visit_each, model):
    tab = visit_each(explain(model).html)
    tab.click("#matrices .result td", 5)
    assert tab.text("#join").startswith(
        "Z1[2,3] = W1[1,3] × X[2,1] + W1[2,3] × X[2,2] + B1[1,3] = "
    )
    weights = [w.data for w in model.layers[0].neurons[2].w]
    assert tab.numbers("#matrices .read") == pytest.approx([0.5, -1, *weights, 0], rel=1e-3)
    tab.press("ArrowRight")
    assert tab.position == 2


def test_the_quiz_hides_the_result_until_its_entry_is_answered(visit, model):
    tab = visit(explain(model).html)
    tab.press("q")
    assert sorted(tab.texts("#matrices .result td")) == [""] * 5 + ["?"]
    tab.press("Enter")
    assert len(tab.numbers("#matrices .result td")) == 6


def test_a_network_for_digits_fits_on_the_screen(visit):
    x = np.random.default_rng(0).random(784)
    loss = nn.cross_entropy(nn.MLP(784, [16, 16, 10], seed=0)(x), 5)
    html = (walk := ag.explain(loss, detail="layer")).html
    for size in (1280, 720), (360, 740):
        tab = visit(html, size)
        for index in 0, 6, len(walk) - 2:
            tab.go(index)
            tab.settle()
            stage, picture = tab.boxes("#stage")[0], tab.boxes("#nodes")[0]
            assert stage["top"] <= picture["top"] and picture["bottom"] <= stage["bottom"]
            assert tab.is_inside("#matrices .result", "#matrices")
            assert tab.is_inside("#matrices table", "main")
        assert "⋱" in tab.texts("#matrices .result td")


def test_nine_digits_fit_on_a_phone(visit, textbook):
    tab = visit(textbook[1].html, (360, 740))
    for key in "Home", "End":
        tab.press(key)
        assert tab.run("document.documentElement.scrollWidth") <= 360
        assert all(tab.is_inside(part, "body") for part in ("#loss", "#rate", "#result", "#find"))


def test_space_plays_after_a_click_on_a_node(visit, walk):
    tab = visit(walk.html)
    tab.click("#nodes .node", 2)
    tab.press(" ")
    assert tab.position == 2 and tab.each("#play", "e.ariaPressed") == ["true"]
