"""The playground in Chromium: its speed, how soon it answers a click, and its memory.

python -m benchmarks.playground               2-16-16-1 on 200 points at top speed, for 10 s
python -m benchmarks.playground --minutes 10  the same, with the memory after each minute
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import nn

# It counts redraws, and times each click from the moment of the input to the frame after it.
_WATCH = """() => {
  const draw = playground.draw.bind(playground);
  Object.assign(window, { redraws: 0, delays: [] });
  playground.draw = () => (redraws++, draw());
  addEventListener("click", ({ timeStamp }) =>
    requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp))));
}"""
_COUNTS = "[performance.now() / 1000, playground.run.epochs, redraws]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=0, help="how long to watch the memory")
    minutes = parser.parse_args().minutes
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    y, model = X[:, 0] * X[:, 1] > 0, nn.MLP(2, [16, 16, 1], init="he", seed=0)
    page = nn.playground(model, X, y, loss=nn.binary_cross_entropy_with_logits, validation=0)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 720})
        tab.goto(page.save(Path(folder, "page.html")).as_uri() + "#speed=top")
        tab.evaluate(_WATCH)
        tab.keyboard.press("Space")
        tab.wait_for_timeout(3000)  # The browser optimises the code as it runs.
        before = tab.evaluate(_COUNTS)
        box = tab.locator("#switch").bounding_box()
        for _ in range(20):  # These switch a neuron off and on.
            tab.mouse.click(box["x"] + 5, box["y"] + 5)
            tab.wait_for_timeout(500)
        seconds, epochs, redraws = np.subtract(tab.evaluate(_COUNTS), before)
        delays = tab.evaluate("delays")
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        print(f"{epochs / seconds:.0f} epochs a second (target: 500)")
        print(f"{redraws / seconds:.1f} redraws a second (target: 30)")
        print(f"a click takes {np.median(delays):.0f} ms, at most {max(delays):.0f} (target: 100)")

        session = tab.context.new_cdp_session(tab)
        for minute in range(1, minutes + 1):
            tab.wait_for_timeout(60_000)
            session.send("HeapProfiler.collectGarbage")
            heap = session.send("Runtime.getHeapUsage")["usedSize"] / 1e6
            nodes = session.send("Memory.getDOMCounters")["nodes"]
            done = tab.evaluate("playground.run.epochs")
            print(f"minute {minute}: {heap:.2f} MB of heap, {nodes} DOM nodes, {done:,} epochs")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
