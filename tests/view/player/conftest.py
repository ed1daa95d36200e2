"""The same few actions in Chromium, through Playwright, and in Firefox, through Marionette."""

import json
import os
import shutil
import socket
from functools import cache

import pytest

WATCH = "<script>errors = []; addEventListener('error', (e) => errors.push(e.message))</script>"
# Without a graphics card, Chromium would spend most of its time on imitating one.
LEAN = ["--disable-gpu", "--disable-software-rasterizer"]


class Tab:
    """A page. Subclasses can `run` an expression, `press` keys and move the mouse (`stroke`)."""

    log = ()  # in Chromium, whatever the page has logged or requested

    def trouble(self):
        return [*self.run("errors"), *self.log]

    def sweep(self, expression):
        """Run a script that reads the text of many steps, without paying for a layout of each."""
        return self.run(f"""(() => {{
          document.body.style.display = "none";
          const result = {expression};
          document.body.style.display = "";
          return result;
        }})()""")

    def each(self, selector, expression):
        return self.run(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})"
        )

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return " ".join(self.each(selector, "e.innerText")[0].split())

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def is_visible(self, selector):
        return self.boxes(selector)[0]["width"] > 0

    def is_inside(self, selector, outer="#stage"):
        stage, box = self.boxes(outer)[0], self.boxes(selector)[0]
        return box["width"] > 0 and all(
            stage[start] - 1 <= box[start] and box[end] <= stage[end] + 1
            for start, end in (("left", "right"), ("top", "bottom"))
        )

    def centre(self, selector, nth=0):
        box = self.boxes(selector)[nth]
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def click(self, selector, nth=0):
        self.stroke(self.centre(selector, nth))
        self.settle()

    def drag(self, start, dx, dy):
        self.stroke(start, (start[0] + dx // 2, start[1] + dy // 2), (start[0] + dx, start[1] + dy))

    def settle(self):
        """Wait for the layout to catch up, as after the inspector has opened."""
        self.run("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def set(self, selector, value):
        """Put a value in a field, as pasting does."""
        self.each(
            selector, f"(e.value = {json.dumps(str(value))}, e.dispatchEvent(new Event('input')))"
        )

    def go(self, step):
        self.set("#scrubber", step)

    @property
    def position(self):
        return int(self.texts("#counter")[0].split(" / ")[0])

    def numbers(self, selector):
        return [float(text.replace("−", "-")) for text in self.texts(selector)]


class ChromiumTab(Tab):
    def __init__(self, page, log):
        self.page, self.log = page, log

    def run(self, expression):
        return self.page.evaluate(expression)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def stroke(self, first, *rest):
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in rest:
            self.page.mouse.move(*point)
        self.page.mouse.up()


class FirefoxTab(Tab):
    def __init__(self, marionette):
        self.marionette = marionette

    def run(self, expression):
        return self.marionette.execute_script(
            "return window.eval(arguments[0])", [expression], sandbox=None
        )

    def press(self, *keys):
        from marionette_driver.keys import Keys

        actions = self.marionette.actions.sequence("key", "keyboard")
        for key in keys:
            name = key.replace("Arrow", "").replace("Page", "Page_").replace("Backs", "Back_s")
            code = key if len(key) == 1 else getattr(Keys, name.upper().replace("ENTER", "RETURN"))
            actions.key_down(code).key_up(code)
        actions.perform()

    def stroke(self, first, *rest):
        actions = self.marionette.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        actions.pointer_move(*first).pointer_down()
        for point in rest:
            actions.pointer_move(*point)
        actions.pointer_up().perform()


def require(program, module):
    path = shutil.which(program[0]) or shutil.which(program[-1])
    if "CI" in os.environ:
        assert path, f"the player's tests need {program[0]} on PATH"
        return path, __import__(module, fromlist=["_"])
    if not path:
        pytest.skip(f"the player's tests need {program[0]} on PATH")
    return path, pytest.importorskip(module)


@pytest.fixture(scope="package")
def chromium():
    """Opens a file. Playwright allows one instance at a time, so it ends with this package."""
    path, api = require(["chromium"], "playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=LEAN)

        @cache  # a new page costs far more than loading a file
        def page_with(**options):
            page, log = browser.new_page(offline=True, **options), []
            page.on("console", lambda message: log.append(message.text))
            page.on("pageerror", lambda error: log.append(str(error)))
            page.on("request", lambda r: r.is_navigation_request() or log.append(r.url))
            return page, log

        def open_file(file, size, **options):
            page, log = page_with(**options)
            log.clear()
            page.set_viewport_size({"width": size[0], "height": size[1]})
            page.goto(file.as_uri())
            return ChromiumTab(page, log)

        yield open_file
        browser.close()


@pytest.fixture(scope="package")
def firefox(tmp_path_factory):
    path, driver = require(["firefox-esr", "firefox"], "marionette_driver.marionette")
    folder = tmp_path_factory.mktemp("firefox")
    with socket.socket() as probe:  # a free port, since test processes may run side by side
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    marionette = driver.Marionette(
        bin=path, port=port, headless=True, workspace=str(folder), gecko_log=str(folder / "log")
    )
    marionette.start_session()

    def open_file(file, size):
        tab = FirefoxTab(marionette)
        frame = tab.run("[outerWidth - innerWidth, outerHeight - innerHeight]")
        marionette.set_window_rect(width=size[0] + frame[0], height=size[1] + frame[1])
        marionette.navigate(file.as_uri())
        return tab

    yield open_file
    marionette.quit(in_app=False)
    marionette.cleanup()


def visitor(open_file, folder):
    trouble, tabs = [], []

    def open_page(html, size=(1280, 720), **options):
        trouble.extend(tabs.pop().trouble() if tabs else [])
        file = folder / f"page{len(os.listdir(folder))}.html"
        file.write_text(html.replace("<title>", WATCH + "<title>", 1), encoding="utf-8")
        tabs.append(tab := open_file(file, size, **options))
        for _ in range(500):  # a large walkthrough unpacks itself first
            tab.settle()
            if tab.run("Boolean(errors.length || document.querySelector('iframe, .current'))"):
                break
        return tab

    yield open_page
    assert trouble + [error for tab in tabs for error in tab.trouble()] == []


@pytest.fixture
def visit(chromium, tmp_path):
    """Opens HTML in Chromium. The test fails if the page has an error."""
    yield from visitor(chromium, tmp_path)


@pytest.fixture(params=["chromium", "firefox"])
def visit_each(request, tmp_path):
    """The same in each browser, for what browsers do differently: input, layout and arithmetic."""
    yield from visitor(request.getfixturevalue(request.param), tmp_path)
