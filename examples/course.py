"""What the lessons share: one look for their plots, and the folder that they write to."""

from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

matplotlib.style.use(Path(__file__).with_name("course.mplstyle"))


def output(name: str) -> Path:
    """The path for a result, in `output/` under the current directory."""
    path = Path("output", name)
    path.parent.mkdir(exist_ok=True)
    print(f"-> {path}")
    return path


def panels(count: int):
    """A figure and its `count` plots, side by side."""
    figure = Figure(figsize=(5 * count, 4))
    return figure, figure.subplots(1, count)
