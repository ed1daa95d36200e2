"""Lesson 6, and its page in a real browser."""

import os
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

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


def test_it_separates_the_moons(run):
    lesson = run(LESSON)
    first, last, _ = lesson.numbers("loss:")
    assert first > 0.5 and last < 0.01
    assert lesson.numbers("training points on the right side:") == [100, 100]
    assert lesson.files() == ["06_two_moons.html"]


def after(page, steps, **settings):
    """Change some settings as a user would, reset, and train. Returns what the page then shows."""
    for name, value in settings.items():
        if name in ("model", "optimizer"):
            page.select_option(f"#{name}", value)
        else:
            page.fill(f"#{name}", str(value))
            page.keyboard.press("Enter")
    page.click("#reset")
    return page.evaluate(
        """(steps) => {
          const { run } = playground;
          playground.train(() => run.steps < steps);
          playground.draw();
          return { ...run.now, dead: run.dead.size, alarm: byId("alarm").textContent };
        }""",
        steps,
    )


def test_each_failure_shows_and_is_cured_as_its_note_says(run, open_page):
    run(LESSON, "--steps", 1)
    page = open_page()
    assert "diverged" in after(page, 600, model="A rate too high")["alarm"]
    assert after(page, 600, rate=0.3)["training"] < 0.05

    sick, cured = after(page, 600, model="Dead ReLUs"), after(page, 600, rate=0.03)
    assert sick["dead"] >= 6 and sick["training"] > 0.2
    assert cured["dead"] <= 3 and cured["training"] < 0.05

    sick = after(page, 600, model="A vanishing gradient")
    assert sick["gradients"][0] < sick["gradients"][-1] / 30 and sick["training"] > 0.65
    assert after(page, 1500, optimizer="Adam", rate=0.03)["training"] < 0.05

    sick = after(page, 600, model="Zero initialisation")
    assert sick["gradients"][0] == 0 and sick["training"] > 0.65
    assert after(page, 1500, seed=1)["training"] < 0.05

    sick, cured = after(page, 1500, model="Overfitting"), after(page, 1500, decay=0.03)
    assert sick["training"] < 0.001 and sick["heldOut"] > 2 * cured["heldOut"]


def test_a_csv_of_any_scale_trains_and_its_text_stays_text(run, open_page):
    classes = ["$js", "</script><b>é", "고양이"]
    rows = [f"{1e6 + 1000 * (i // 4) + i},7,{classes[i // 4]}" for i in range(12)]
    Path("a&b.csv").write_text("\n".join(["<i>mass,age,kind", *rows, ""]), encoding="utf-8-sig")
    lesson = run(LESSON, "--csv", "a&b.csv", "--steps", 40, "--hidden", 9, "--activation", "elu")
    assert lesson.numbers("training points on the right side:") == [12, 12]
    page = open_page(viewport={"width": 360, "height": 700}, has_touch=True, color_scheme="dark")
    assert after(page, 40, held=0)["training"] == pytest.approx(lesson.variables["loss"].data)
    assert page.locator("#legend span").all_text_contents() == [*classes, "held out"]
    assert page.title() == "a&b.csv" and "<i>mass" in page.text_content("#cells")
    assert page.evaluate("document.body.scrollWidth") <= 360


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
