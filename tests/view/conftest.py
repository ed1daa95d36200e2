"""Graphs, awkward labels and a browser, shared by the tests of drawings and walkthroughs."""

import os
import shutil
from xml.etree import ElementTree

import pytest

import autograd as ag
import nn

LABELS = [
    'say "hi" it\'s',
    r"back\slash \N\n",
    "<script>",
    "</script><!--",
    "{|}",
    "기울기",
    "déjà vu",
    "&amp; &x;",
    "$data {0}",
]


@pytest.fixture
def labels():
    return LABELS


@pytest.fixture
def labelled():
    """A graph whose leaves carry every awkward label."""
    y = sum(ag.Value(i + 1, label=label).tanh() for i, label in enumerate(LABELS))
    y.backward()
    return y


@pytest.fixture
def batch():
    """micrograd's classic: MLP(3, [4, 4, 1]) and its loss on four samples, after backward()."""
    model = nn.MLP(3, [4, 4, 1], activation="tanh", seed=1)
    rows = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]]
    loss = sum((model(row) - y) ** 2 for row, y in zip(rows, [1, -1, -1, 1]))
    loss.backward()
    return model, loss


@pytest.fixture
def texts():
    """Reads the pieces of text in a drawing's SVG: all of them, or a list for each of a class."""

    def read(drawing, kind=None):
        def inside(element):
            return [t.text.replace("\xa0", " ").strip() for t in element.findall(".//{*}text")]

        root = ElementTree.fromstring(drawing.svg)
        if kind is None:
            return inside(root)
        return [inside(g) for g in root.findall(".//{*}g") if kind in g.get("class", "").split()]

    return read


@pytest.fixture(scope="module")
def browser():
    def unavailable(what):
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"the player's tests need {what}")

    if not (chromium := shutil.which("chromium")):
        unavailable("chromium on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("playwright")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML as a file. The test fails if the page logs anything or requests anything else."""
    trouble, pages = [], []

    def open_page(html, **options):
        file = tmp_path / f"page{len(pages)}.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda r: r.url == file.as_uri() or trouble.append(r.url))
        page.goto(file.as_uri())
        page.frames[-1].wait_for_selector("#nodes .current")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []
