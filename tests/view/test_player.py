"""The player in real Chromium. `visit` fails any test whose page logs or requests anything."""

import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.graph import topological_order
from autograd.view.text import number

CARDS = "#nodes .node:not(.constant)"


@pytest.fixture
def walk():
    """Five forward steps, the order, then six backward ones."""
    a, b = Value(2, label="a"), Value(-3, label="b")
    h = a * b
    h.label = "h"
    return ag.explain(h * h + h)


def position(page):
    return int(page.locator("#counter").text_content().split(" / ")[0])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def on_cards(page, part):
    return page.locator(f"{CARDS} .{part}").all_text_contents()


def card_box(page):
    return page.locator(CARDS).first.bounding_box()


def is_on_stage(page, selector):
    stage, box = (page.locator(s).first.bounding_box() for s in ("#stage", selector))
    return all(
        stage[start] <= box[start] and box[start] + box[size] <= stage[start] + stage[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_keys_buttons_and_scrubber(visit, walk):
    page = visit(walk.html)
    fixed = card_box(page)["x"]
    keys = ["ArrowLeft", "ArrowRight", "PageDown", "PageUp", "End", "ArrowRight", "2", "3", "Home"]
    for key, expected in zip(keys, [1, 2, 3, 2, 12, 12, 6, 7, 1]):
        press(page, key)
        assert position(page) == expected
    page.click("#next")
    assert on_cards(page, "data") == ["2", "−3", "", "", ""]
    page.locator("#scrubber").fill("8")
    assert page.locator("#symbols").text_content() == walk[8].symbols
    assert page.locator("#join").text_content() == "Paths join: h.grad = 1 + (−6) = −5."
    assert page.locator("#nodes .current .name").all_text_contents() == ["h", "v1"]
    assert page.locator("#lit path").count() == 1
    page.click("#back")
    assert on_cards(page, "grad") == ["0", "0", "1", "1", "1"]
    assert card_box(page)["x"] == pytest.approx(fixed, abs=5)


def test_play_runs_to_the_end_and_pauses(visit, walk):
    page = visit(walk.html)
    page.clock.install()
    press(page, " ", " ")
    page.clock.run_for(60_000)
    assert position(page) == 2
    page.click("#play")
    page.clock.run_for(60_000)
    assert position(page) == 12
    assert page.get_attribute("#play", "aria-pressed") == "false"


def test_quiz_asks_before_it_shows(visit, walk):
    page = visit(walk.html)
    page.locator("#scrubber").fill("10")  # a.grad += −11 × −3
    page.click("#quiz")
    page.locator(CARDS).first.click()
    assert "33" not in page.inner_text("body")
    for typed, verdict in [("what", "Type a number"), ("-33", "sign"), ("66/2", "Correct (0 of 1")]:
        assert on_cards(page, "grad")[0] == "0"
        page.fill("#answer", typed)
        press(page, "Enter")
        assert verdict in page.inner_text("#verdict")
    assert on_cards(page, "grad")[0] == page.inner_text("#result") == "33"
    press(page, "Enter", "-", "2", "2", "Enter")  # digits go to the answer, not to the phases
    assert "Correct (1 of 2" in page.inner_text("#verdict")
    press(page, "Home", "ArrowRight", "ArrowRight")
    assert on_cards(page, "data")[2] == "?"
    press(page, "ArrowRight")  # gives up
    assert (position(page), on_cards(page, "data")[2]) == (3, "−6")


def test_a_click_lists_every_contribution(visit, walk):
    page = visit(walk.html)
    page.locator(CARDS).nth(2).click()
    rows = page.locator("#inspector tbody tr")
    assert [text.split("\t") for text in rows.all_inner_texts()] == [
        ["out", "1 × 1", "1", "1"],
        ["v1", "1 × (−6)", "−6", "−5"],
        ["v1", "1 × (−6)", "−6", "−11"],
    ]
    rows.last.click()
    assert position(page) == 10
    press(page, "Escape")
    assert page.is_hidden("#inspector")


def test_pan_zoom_and_fit(visit, walk):
    page = visit(walk.html)
    start = card_box(page)
    page.mouse.move(600, 100)
    page.mouse.down()
    page.mouse.move(650, 130)
    page.mouse.up()
    assert card_box(page)["x"] == pytest.approx(start["x"] + 50)
    page.dispatch_event("#graph", "wheel", {"deltaY": -200})
    assert card_box(page)["width"] > 1.2 * start["width"]
    press(page, "-", "f")
    assert card_box(page) == pytest.approx(start)


def test_two_fingers_pinch_to_zoom_and_one_taps(visit, walk):
    page = visit(walk.html, viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    device = page.context.new_cdp_session(page)

    def pinch(*spreads):
        for i, spread in enumerate(spreads):
            fingers = [{"x": 180 + side * spread, "y": 250, "id": side + 1} for side in (-1, 1)]
            kind = "touchMove" if i else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    start = card_box(page)
    pinch(40, 60, 80)
    assert card_box(page)["width"] == pytest.approx(2 * start["width"], rel=0.01)
    assert card_box(page)["x"] - 180 == pytest.approx(2 * (start["x"] - 180), abs=2)
    pinch(80, 60, 40)
    assert card_box(page) == pytest.approx(start, abs=2)
    assert page.is_hidden("#inspector") and page.evaluate("visualViewport.scale") == 1
    page.locator(CARDS).first.tap()
    assert page.is_visible("#inspector")


def test_a_much_used_node_shows_its_edges_when_a_step_reaches_it(visit):
    x = k = Value(0.9, label="k")
    for _ in range(100):
        x = (k * x).sin()
    page = visit(ag.explain(x).html)
    assert page.locator("#edges path:not(#nearby)").count() == 200
    assert page.get_attribute("#nearby", "d").count("M") == 101


def test_a_phone_shows_where_a_distant_gradient_comes_from(visit):
    x = y = Value(0.5).exp().exp().exp()
    x.label = "a longer name"
    for _ in range(8):
        y = y.sin()
    y = y + x
    page = visit(ag.explain(y).html, viewport={"width": 375, "height": 720})
    press(page, "3", "ArrowRight")
    assert page.inner_text("#symbols").startswith(f"{x.label}.grad += out.grad")
    assert is_on_stage(page, "#nodes .current") and is_on_stage(page, "#sender .node")


def test_final_gradients_on_screen_equal_backwards(visit, batch):
    page = visit(ag.explain(batch[1]).html)
    press(page, "End")
    assert on_cards(page, "grad") == [number(v.grad) for v in topological_order([batch[1]])]


def test_two_thousand_nodes_of_a_real_network(visit):
    model = nn.MLP(2, [16, 16, 1], seed=0)
    loss = sum((model([i / 9, 1 / (i + 1)]) - 1) ** 2 for i in range(25))
    html = ag.explain(loss).html
    loss.backward()
    order = topological_order([loss])
    assert len(order) > 2000 and len(html.encode()) < 2_000_000
    page = visit(html)
    press(page, "End")
    shown = [float(text.replace("−", "-")) for text in on_cards(page, "grad")]
    assert shown == pytest.approx([value.grad for value in order], rel=1e-3)
    assert is_on_stage(page, "#nodes .current:not(.away)")


def test_labels_show_as_typed(visit, labelled, labels):
    page = visit(ag.explain(labelled, title=labels[3]).html)
    assert page.locator("#nodes .input .name").all_text_contents() == labels
    assert page.title() == page.inner_text("h1") == labels[3]
    press(page, "End")
    assert page.inner_text("#symbols").startswith(labels[0])


@pytest.mark.parametrize("graph", [lambda x: x, lambda x: (-x).sqrt() + (-x).relu() / 0])
def test_a_lone_leaf_and_non_finite_numbers(graph, visit):
    y = graph(x := Value(1))
    page = visit(ag.explain(y).html)
    y.backward()
    press(page, "3", "End")
    assert on_cards(page, "grad")[0] == number(x.grad)


def test_a_phone_follows_the_step_in_light_and_dark(visit, walk):
    page = visit(walk.html, viewport={"width": 360, "height": 700}, color_scheme="dark")
    for _ in walk:
        assert is_on_stage(page, "#nodes .current")
        press(page, "ArrowRight")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(23, 28, 36)"
    page.click("#theme")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_two_players_in_one_notebook_keep_apart(visit, walk, labelled):
    page = visit("<meta charset=utf-8>" + walk._repr_html_() + ag.explain(labelled)._repr_html_())
    first, second = page.frames[1:]
    first.click("#next")
    press(page, "ArrowRight")
    assert (position(first), position(second)) == (3, 1)
