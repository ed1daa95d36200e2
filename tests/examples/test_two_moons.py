"""Lesson 6, and its page in a real browser."""

import os
import shutil
from importlib import import_module
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

LESSON = "06_two_moons.py"


@pytest.fixture
def open_page():
    """Opens the lesson's page. It must log no error and ask for nothing but itself."""
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no chromium on PATH")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_it(**device):
            page = browser.new_page(**device)
            url = Path("output/06_two_moons.html").resolve().as_uri()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: problems.append(message.text))
            page.on("request", lambda request: request.url == url or problems.append(request.url))
            page.goto(url)
            return page

        yield open_it
    assert not problems


def panels(page):
    """The boundary, a hidden node's tile, the weights, the gradients and the loss, as shown."""
    pixels = [page.locator("canvas").nth(n).evaluate("c => c.toDataURL()") for n in (0, 3)]
    return pixels + [page.inner_html(f"#{name}") for name in ("weights", "gradients", "loss")]


def expect_final_numbers(page, lesson):
    """The page runs the network itself, so its count checks the weights that it was given."""
    _, loss, steps = lesson.numbers("loss:")
    right, total = lesson.numbers("training points on the right side:")
    expect(page.locator("#status")).to_have_text(
        f"step {steps:g} · loss {loss:.4f} · {right:g} of {total:g} right"
    )


def test_it_separates_the_moons(run):
    lesson = run(LESSON)
    first, last, _ = lesson.numbers("loss:")
    assert first > 0.5 and last < 0.01
    assert lesson.numbers("training points on the right side:") == [100, 100]
    assert lesson.files() == ["06_two_moons.html"]


def test_every_panel_follows_the_controls(run, open_page):
    lesson = run(LESSON, "--steps", 20)
    page, model = open_page(), lesson.variables["model"]
    at_start, scrubber = panels(page), page.locator("#scrubber")

    scrubber.fill("20")
    expect_final_numbers(page, lesson)
    assert all(before != after for before, after in zip(at_start, panels(page)))
    tips = page.locator("#gradients title").all_text_contents()
    shown = dict(tip.split(" = ") for tip in tips if " = " in tip)
    assert len(shown) == len(model.parameters())
    for name, p in model.named_parameters():
        numbers = [float(number) for number in shown[name].split(", gradient ")]
        assert numbers == pytest.approx([p.data, p.grad], rel=0.006)

    for key, step in ("ArrowRight", 20), ("ArrowLeft", 19), ("Home", 0):
        page.keyboard.press(key)
        expect(scrubber).to_have_value(str(step))
    assert panels(page) == at_start

    page.locator("#loss").click()
    assert 8 <= int(scrubber.input_value()) <= 12
    page.keyboard.press("Space")
    expect(scrubber).to_have_value("20", timeout=30_000)
    expect(page.locator("#play")).to_have_text("Play")


@pytest.mark.parametrize(("shape", "activation"), [("spirals", "relu"), ("circles", "sigmoid")])
def test_the_page_runs_other_networks(run, open_page, shape, activation):
    lesson = run(LESSON, "--shape", shape, "--activation", activation, "--hidden", 9, "--steps", 15)
    page = open_page()
    page.keyboard.press("End")
    expect_final_numbers(page, lesson)


def test_a_csv_of_any_scale_trains_and_its_text_stays_text(run, open_page):
    classes = ["$js", "</script><b>é", "고양이"]
    rows = [f"{1e6 + 1000 * (i // 4) + i},7,{classes[i // 4]}" for i in range(12)]
    Path("a&b.csv").write_text("\n".join(["<i>mass,age,kind", *rows, ""]), encoding="utf-8-sig")
    lesson = run(LESSON, "--csv", "a&b.csv", "--steps", 40)
    assert lesson.numbers("training points on the right side:") == [12, 12]
    page = open_page()
    page.keyboard.press("End")
    expect_final_numbers(page, lesson)
    assert page.locator("#legend span").all_text_contents() == classes
    assert page.title() == "a&b.csv"
    assert "<i>mass" in page.text_content("#x-name")


def test_long_names_are_readable_on_a_phone_in_the_dark(run, open_page):
    rows = [f"{i},{i * i},penguin of {'the far ' * (i // 2)}south" for i in range(14)]
    Path("long.csv").write_text("\n".join([f"{'length ' * 12},{'mass' * 20},kind", *rows]))
    run(LESSON, "--csv", "long.csv", "--steps", 5)
    page = open_page(viewport={"width": 360, "height": 700}, has_touch=True, color_scheme="dark")

    texts = page.locator("#points text, #x-name, #y-name, #legend span")
    boxes = texts.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")
    assert len(boxes) == 4 + 2 + 7 and page.evaluate("document.body.scrollWidth") <= 360
    for a, b in combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) < 0.5

    rim = page.locator("#points circle:not(.mistake)").first
    expect(rim).to_have_css("stroke", "rgb(28, 33, 42)")  # the panel's colour, so it is no ring

    line, readout = page.locator("#weights line").first, page.locator("#weights-panel output")
    line.tap()
    expect(readout).to_contain_text("layers[0].neurons[0].w[0] = ")
    at_start = readout.text_content()
    page.keyboard.press("End")
    assert at_start != readout.text_content() == line.text_content()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_spreadsheet_s_csv_reads_the_same(run, separator):
    rows = ['"mass, kg"|age|kind|', "1.5|2|caf\u00e9|", "  ", "3|-4|cafe\u0301|", "5|6|Tea|", "|||"]
    text = "\r\n".join([*rows, "7|8|tea"]).replace("|", separator)
    Path("points.csv").write_bytes(text.encode())
    lesson = run(LESSON, "--csv", "points.csv", "--steps", 1)
    points = lesson.variables["points"]
    assert points.axes == ("mass, kg", "age")
    assert points.xy.tolist() == [[1.5, 2], [3, -4], [5, 6], [7, 8]]
    assert points.labels == [1, 1, 0, 2]
    counts = [line.removeprefix("points in class ") for line in lesson.notes.splitlines()]
    assert counts == ["'Tea': 1", "'caf\u00e9': 2", "'tea': 1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "°C,g,kind\n1.4,3750,Adélie\n-0.2,1234.5,big cat\n3,4,big cat",
        "°C;g;kind\n1,4;3750;Adélie\n-0,2;1234,5;big cat\n3;4;big\xa0cat\xa0",
        "°C\tg\tkind\n1,4\t3.750\tAdélie\n-0,2\t1\xa0234,5\tbig  cat\n3\t4\tbig cat",
        '°C, g, kind\n1.4, "3,750", "Adélie"\n-.2, "1,234.5", "big\ncat"\n3, 4, big cat',
    ],
)
def test_every_encoding_and_number_format_reads_the_same(examples, text, encoding):
    Path("points.csv").write_text(text, encoding, newline="\r\n")
    points = import_module("points").read_csv("points.csv")
    assert points.axes == ("°C", "g")
    assert points.xy.tolist() == [[1.4, 3750], [-0.2, 1234.5], [3, 4]]
    assert (points.classes, points.labels) == (["Adélie", "big cat"], [0, 1, 1])


@pytest.mark.parametrize(
    ("text", "option", "xs"),
    [
        ("2023,2024,Group\n1,2,a\n3,4,b", "--header", [1, 3]),
        ("0,1,2\n5,6,2\n7,8,1", "--header", [5, 7]),
        ("0,1,2\n5,6,2\n7,8,1", "--no-header", [0, 5, 7]),
        ("x;y;c\n3,750;2;a\n4;5;b", "--decimal ,", [3.75, 4]),
        ("x;y;c\n3.750;2;a\n4;5;b", "--decimal ,", [3750, 4]),
        ("x;y;c\n3.750;2;a\n4;5;b", "--decimal .", [3.75, 4]),
    ],
)
def test_an_ambiguous_csv_asks_for_an_option(run, refusal, text, option, xs):
    Path("points.csv").write_text(text)
    assert option in refusal(LESSON, "--csv", "points.csv")
    lesson = run(LESSON, "--csv", "points.csv", "--steps", 1, *option.split())
    assert lesson.variables["points"].xy[:, 0].tolist() == xs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "needs 2 to 7 classes, but has 0"),
        ("PK\3\4\0\0", "not a text file"),
        ("1,2,a\n3,4,a", "but has 1"),
        ("1,2,a\n3,4", "line 2: expected x,y,class"),
        ("1,oops,a\n3,4,b\n5,6,a", "line 1: x and y must be finite"),
        ("NA,NA,a\n3,4,b\n5,6,a", "line 1: x and y must be finite"),
        ("x;y;c\n1,5;2,5;a\n3.5;4;b", "line 3: x and y must be finite numbers"),
        ('x,y,c\n1,2,"a\n3,4,b\n5,6,a', 'line 2: a quote (") opens here'),
        ('x,y,c\n1,2,a\n3,4,"b\n5,6,b"\n7,8,a', 'line 3: a quote (") opens here'),
        pytest.param('1,2,"a\n' + "3,4,b\n" * 30_000, "line 1: a quote", id="a long stray quote"),
        ("x,y,c\n1,2,a\n3,nan,b", "line 3: x and y must be finite"),
    ],
)
def test_a_bad_csv_is_named(refusal, content, message):
    if content is not None:
        Path("points.csv").write_text(content)
    error = refusal(LESSON, "--csv", "points.csv")
    assert message in error and "points.csv" in error
