"""Make the manual's pictures again: `python docs/images/make.py`. It needs Chromium."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import autograd as ag
import nn

HERE = Path(__file__).parent
POINTER = """() => {
  const dot = document.body.appendChild(document.createElement("div"));
  dot.style = "position: fixed; width: 22px; height: 22px; margin: -11px; border-radius: 50%;"
    + "background: #d55e0099; pointer-events: none; top: -99px";
  onpointermove = (e) => Object.assign(dot.style, { left: e.x + "px", top: e.y + "px" });
}"""

x1, x2 = ag.Value(2, label="x1"), ag.Value(-1, label="x2")
w1, w2, b = ag.Parameter(-0.5, "w1"), ag.Parameter(0.8, "w2"), ag.Parameter(1.2, "b")
y = ag.dot([w1, w2], [x1, x2], b).sigmoid()
y.label = "y"
y.backward()
ag.draw(y).save(HERE / "neuron.svg")

model = nn.MLP(3, [4, 4, 1], activation="tanh", seed=1)
rows, targets = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]], [1, -1, -1, 1]
loss = sum((model(row) - target) ** 2 for row, target in zip(rows, targets))
loss.label = "loss"
loss.backward()
ag.draw(loss).save(HERE / "network.svg")

net = nn.Network.from_sizes([2, 2, 2])
for n, weight in enumerate(net.weights.values()):
    weight.data, weight.label = [0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55][n], f"w{n + 1}"
for name, bias in {"h1": 0.35, "h2": 0.35, "o1": 0.6, "o2": 0.6}.items():
    net[name].bias = bias
error = net.error([0.05, 0.1], [0.01, 0.99])
walk = ag.explain(error, detail="neuron", wrt=net.weights, lr=0.5, title="A 2-2-2 network")
walk.frame(15).save(HERE / "slide.svg")

frames, durations = [], []
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 620})
    page.set_content(walk.html)
    page.evaluate(POINTER)

    def shoot(milliseconds):
        frames.append(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
        durations.append(milliseconds)

    for step in range(15):
        shoot(350 if step < 8 else 700)
        page.keyboard.press("ArrowRight")
    shoot(1500)
    page.locator(".node", has_text="w5").locator(".handle").hover()
    box = page.locator(".node", has_text="w5").bounding_box()
    page.mouse.down()
    for pixels in range(0, 400, 25):
        page.mouse.move(box["x"] + box["width"] / 2 - pixels, box["y"] + 10)
        shoot(140)
    page.mouse.up()
    shoot(900)
    page.fill("#rate", "4")
    for _ in range(14):
        page.click("#descend")
        shoot(260)
    shoot(2000)

# One palette for all frames, so that each stores only what has changed.
palette = frames[-16].quantize(128)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(HERE / "player.gif", save_all=True, append_images=rest, duration=durations, loop=0)
