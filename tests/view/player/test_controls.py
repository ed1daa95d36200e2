"""Moving about in the player: keys, buttons, the camera, the inspector, phones and notebooks."""

import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.core.graph import topological_order
from autograd.view.text import number

CARDS = "#nodes .node"
PHONE = {"size": (360, 700), "has_touch": True, "is_mobile": True}


def test_keys_buttons_and_scrubber(visit_each, walk):
    tab = visit_each(walk.html)
    fixed = tab.centre(CARDS)
    keys = ["ArrowLeft", "ArrowRight", "PageDown", "PageUp", "End", "ArrowRight", "2", "3", "Home"]
    for key, expected in zip(keys, [1, 2, 3, 2, 12, 12, 6, 7, 1]):
        tab.press(key)
        assert tab.position == expected
    tab.click("#next")
    assert tab.texts(f"{CARDS} .data") == ["2", "3", "", "", ""]
    tab.go(8)
    assert tab.text("#symbols") == walk[8].symbols
    assert tab.text("#join") == "Paths join: h.grad = 1 + 6 = 7."
    assert tab.texts("#nodes .current .name") == ["h", "v1"]
    tab.click("#back")
    assert tab.numbers(f"{CARDS} .grad") == [0, 0, 1, 1, 1]
    assert tab.centre(CARDS) == fixed


def test_play_runs_to_the_end_and_pauses(visit, walk):
    tab = visit(walk.html, timezone_id="UTC")  # a page of its own, for the fake clock
    tab.page.clock.install()
    tab.press(" ", " ")
    tab.page.clock.run_for(60_000)
    assert tab.position == 2
    tab.page.click("#play")
    tab.page.clock.run_for(60_000)
    assert tab.position == 12
    assert tab.page.get_attribute("#play", "aria-pressed") == "false"


def test_a_click_lists_every_contribution(visit, walk):
    tab = visit(walk.html)
    tab.click(CARDS, 2)
    assert tab.each("#inspector tbody tr", "[...e.cells].map((c) => c.textContent)") == [
        ["out", "1 × 1", "1", "1"],
        ["v1", "1 × 6", "6", "7"],
        ["v1", "1 × 6", "6", "13"],
    ]
    tab.click("#inspector tbody tr", -1)
    assert tab.position == 10
    tab.press("Escape")
    assert not tab.is_visible("#inspector")


def test_the_keyboard_alone_reaches_cards_and_their_steps(visit_each, walk):
    tab = visit_each(walk.html)
    for _ in range(20):
        tab.press("Tab")
        if tab.texts(".node:focus"):
            break
    tab.press("ArrowDown", "ArrowDown", "Enter")
    assert tab.text("#inspector h2") == "h"
    for _ in range(20):
        tab.press("Tab")
        if tab.texts("td :focus"):
            break
    tab.press("Enter")
    assert tab.position == 8


def test_pan_zoom_and_fit(visit_each, walk):
    tab = visit_each(walk.html)
    start = tab.boxes(CARDS)[0]
    tab.drag((600, 130), 50, 30)
    assert tab.boxes(CARDS)[0]["x"] == pytest.approx(start["x"] + 50, abs=0.1)
    tab.each("#graph", "e.dispatchEvent(new WheelEvent('wheel', {deltaY: -200}))")
    assert tab.boxes(CARDS)[0]["width"] > 1.2 * start["width"]
    tab.press("-", "f")
    assert tab.boxes(CARDS)[0] == pytest.approx(start, abs=0.1)


def test_text_grows_with_the_screen_and_follow_undoes_fit(visit):
    html = ag.explain(nn.Network.from_sizes([2, 3, 1], seed=0).error([1, 2], [1])).html
    pixels = "17 * e.getScreenCTM().a"
    for size, least in ((1920, 1080), 16), ((2560, 1440), 21):
        tab = visit(html, size)
        [before] = tab.each("#world", pixels)
        assert before >= least
        tab.press("+", "+", "+", "f", "End")
        tab.click("#follow")
        assert tab.each("#world", pixels)[0] >= least and tab.is_inside("#nodes .current")


def test_long_labels_leave_the_numbers_in_view(visit):
    names = [f"the number of {'very ' * 7}{end} things" for end in ("small", "large")]
    a, b = (Value(i + 2, label=name) for i, name in enumerate(names))
    y = a * b + a
    y.label = "w" * 60
    tab = visit(ag.explain(y).html, (800, 600))
    assert len(set(tab.texts(f"{CARDS} .name"))) == 4
    tab.click(CARDS)
    assert tab.text("#inspector h2") == names[0]
    assert tab.is_inside("#inspector tbody tr:last-child td:last-child", "#inspector")
    for step in 2, 3, 5, 6, 7, 8:
        tab.go(step)
        assert tab.is_inside("#result", "#step")


def test_two_fingers_pinch_to_zoom(visit, walk):
    tab = visit(walk.html, **PHONE)
    device = tab.page.context.new_cdp_session(tab.page)

    def pinch(*spreads):
        for i, spread in enumerate(spreads):
            fingers = [{"x": 180 + side * spread, "y": 210, "id": side + 1} for side in (-1, 1)]
            kind = "touchMove" if i else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        tab.settle()

    start = tab.boxes(CARDS)[0]
    pinch(40, 60, 80)
    assert tab.boxes(CARDS)[0]["width"] == pytest.approx(2 * start["width"], rel=0.01)
    pinch(80, 60, 40)
    assert tab.boxes(CARDS)[0] == pytest.approx(start, abs=2)
    assert not tab.is_visible("#inspector") and tab.run("visualViewport.scale") == 1


def test_a_tap_low_on_a_phone_does_one_thing(visit, walk):
    tab = visit(walk.html, **PHONE)
    tab.go(2)
    x, y = tab.centre("#nodes .current")
    low = round(tab.boxes("#stage")[0]["bottom"]) - 52
    tab.drag((x, y), 0, low - y)
    tab.page.touchscreen.tap(x - 30, low)
    tab.settle()
    assert tab.run(f"Boolean(document.elementFromPoint({x - 30}, {low}).closest('tbody tr'))")
    assert tab.position == 3


def test_a_much_used_node_shows_its_edges_when_a_step_reaches_it(visit):
    x = k = Value(0.9, label="k")
    for _ in range(100):
        x = (k * x).sin()
    tab = visit(ag.explain(x).html)
    assert len(tab.texts("#edges path:not(#nearby)")) == 200
    assert tab.each("#nearby", "e.getAttribute('d')")[0].count("M") == 101


def test_a_phone_shows_where_a_distant_gradient_comes_from(visit):
    x = y = Value(0.5).exp().exp().exp()
    x.label = "a longer name"
    for _ in range(8):
        y = y.sin()
    tab = visit(ag.explain(y + x).html, (375, 720))
    tab.press("3", "ArrowRight")
    assert tab.text("#symbols").startswith(f"{x.label}.grad += out.grad")
    assert tab.is_inside("#nodes .current") and tab.is_inside("#sender .node")


def test_final_gradients_on_screen_equal_backwards(visit, batch):
    tab = visit(ag.explain(batch[1]).html)
    tab.press("End")
    assert tab.texts(f"{CARDS} .grad") == [number(v.grad) for v in topological_order([batch[1]])]


def test_a_network_too_large_to_edit_still_plays_and_can_be_searched(visit):
    model = nn.MLP(2, [16, 16, 1], seed=0)
    loss = sum((model([i / 9, 1 / (i + 1)]) - 1) ** 2 for i in range(9))
    html = ag.explain(loss).html
    loss.backward()
    assert len(html.encode()) < 1_000_000
    tab = visit(html)
    tab.press("End")
    expected = [value.grad for value in topological_order([loss])]
    assert tab.numbers(f"{CARDS} .grad") == pytest.approx(expected, rel=1e-3)
    assert tab.is_inside("#nodes .current:not(.away)")
    assert "more than 5,000 edges" in tab.text("#remark")
    step = tab.position - 2000
    tab.set("#find", step)
    tab.press("/", "Enter")
    assert tab.position == step and tab.is_inside("#locals .current")
    lit = tab.each("#nodes .current", "e.dataset.index")
    assert any(tab.is_inside(f".current[data-index='{i}']") for i in lit)
    tab.press("/", *"L0.n4.w1", "Enter")
    tab.settle()
    assert tab.text("#inspector h2") == "layers[0].neurons[4].w[1]"
    assert tab.is_inside("#nodes .selected")


def test_labels_show_as_typed(visit_each, labelled, labels):
    tab = visit_each(ag.explain(labelled, title=labels[3]).html)
    assert tab.texts("#nodes .input .name") == tab.texts("#fields span") == labels
    assert tab.run("document.title") == tab.text("h1") == labels[3]
    tab.press("End")
    assert tab.text("#symbols").startswith(labels[0])


@pytest.mark.parametrize("function", [lambda x: x, lambda x: (-x).sqrt() + (-x).relu() / 0])
def test_a_lone_leaf_and_non_finite_numbers(function, visit):
    y = function(x := Value(1))
    tab = visit(ag.explain(y).html)
    y.backward()
    tab.press("3", "End")
    assert tab.texts(f"{CARDS} .grad")[0] == number(x.grad)


def test_a_phone_follows_the_step_in_light_and_dark(visit, walk):
    tab = visit(walk.html, (360, 700), color_scheme="dark")
    for _ in walk:
        assert tab.is_inside("#nodes .current")
        tab.press("ArrowRight")
    assert tab.run("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert tab.run(background) == "rgb(23, 28, 36)"
    tab.click("#theme")
    assert tab.run(background) == "rgb(255, 255, 255)"


def test_in_a_notebook_it_shares_keys_wheel_and_theme(visit, walk, labelled):
    notebook = """<meta charset=utf-8><title>Notebook</title><script>saves = 0;
    addEventListener("keydown", (e) => e.ctrlKey && e.key == "s" && (saves++, e.preventDefault()))
    </script><body style="color: white">"""
    tab = visit(notebook + walk._repr_html_() + ag.explain(labelled)._repr_html_())
    first, second = tab.page.frames[1:]
    assert not tab.is_visible(".autograd-still")
    first.click("#next")
    tab.press("ArrowRight", "Control+s")
    assert [frame.text_content("#counter")[:2] for frame in (first, second)] == ["3 ", "1 "]
    assert tab.run("saves") == 1
    assert first.get_attribute("html", "data-theme") == "dark"
    tab.run("document.body.style.color = 'black'")
    assert first.get_attribute("html", "data-theme") == "light"
    tab.page.mouse.move(600, 250)
    tab.page.mouse.wheel(0, 200)
    tab.page.wait_for_function("scrollY > 0")
