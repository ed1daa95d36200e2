"""The Drawing that `draw` and `frame` return, and the files that it saves as."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from autograd.view.canvas.render import render, warn_of_missing_letters
from autograd.view.canvas.scene import Detail
from autograd.view.canvas.sheet import POINTS_PER_INCH

SCREEN_DPI = 96
_PNG_DPI = 144
_LONGEST_PNG_SIDE = 30_000  # Cairo's limit is 32,767
_MOST_PNG_PIXELS = 30_000_000
_LARGEST_PDF_INCHES = "199,199"  # PDF readers stop at 200


def save(path: str | os.PathLike[str], to_bytes: Callable[[str], bytes]) -> Path:
    """Write what `to_bytes` gives for the path's suffix. If that fails, no file is touched."""
    file = Path(path)
    file.write_bytes(to_bytes(file.suffix[1:].lower()))
    return file


class Drawing:
    """A picture. `save` it, or leave it as the last line of a notebook cell.

    Attributes:
        dot: Its source, in Graphviz's DOT language.
        detail: The level that it was drawn at: "op", "neuron" or "layer".
    """

    def __init__(self, dot: str, detail: Detail) -> None:
        self.dot, self.detail = dot, detail

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        # Without the prologue, whose DTD is a web address.
        document = render(self.dot, "svg").decode()
        return document[document.index("<svg") :]

    def to_bytes(self, file_format: str) -> bytes:
        """The content of a file in the format "svg", "png", "pdf" or "dot"."""
        match file_format:
            case "svg":
                return self.svg.encode()
            case "png":
                return self.png(_PNG_DPI)
            case "pdf":
                warn_of_missing_letters(self.dot)
                return render(self.dot, "pdf", size=_LARGEST_PDF_INCHES)
            case "dot":
                return self.dot.encode()
        raise ValueError(f"a drawing saves as .svg, .png, .pdf or .dot, not as {file_format!r}")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the picture as `.svg`, `.png`, `.pdf` or `.dot`, and return the path."""
        return save(path, self.to_bytes)

    def png(self, dpi: float) -> bytes:
        """The picture as a PNG, at this resolution or the highest that its size allows."""
        warn_of_missing_letters(self.dot)
        return self._png(dpi, _MOST_PNG_PIXELS)

    def _png(self, dpi: float, most_pixels: int) -> bytes:
        width, height = (int(n) / POINTS_PER_INCH for n in re.findall(r'"(\d+)pt"', self.svg)[:2])
        by_area = math.sqrt(most_pixels / (width * height))
        dpi = min(dpi, _LONGEST_PNG_SIDE / max(width, height), by_area)
        return render(self.dot, "png", dpi=f"{dpi:.3f}")

    def __repr__(self) -> str:
        return f"<Drawing at {self.detail} level: save() it as .svg, .png, .pdf or .dot>"

    def _repr_svg_(self) -> str:
        return self.svg.replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)

    def _repr_png_(self) -> bytes:
        # A notebook that is not trusted shows no SVG.
        return self._png(SCREEN_DPI, _MOST_PNG_PIXELS // 10)
