"""Labelled points in the plane for lesson 6: a few generated shapes, or a CSV file."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

MOST_CLASSES = 7  # the page has this many colours


@dataclass
class Points:
    """A row of `xy` for each point, and in `labels` its class's position in `classes`."""

    title: str
    xy: np.ndarray
    labels: list[int]
    classes: list[str]
    axes: tuple[str, str] = ("x", "y")

    def standardised(self) -> np.ndarray:
        """The points, with each coordinate at mean 0 and (unless it is constant) deviation 1."""
        deviation = self.xy.std(axis=0)
        return (self.xy - self.xy.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


def _scatter(title: str, curves: list[np.ndarray], noise: float, seed: int) -> Points:
    """One class along each curve, which is given as complex numbers x + iy."""
    z = np.concatenate(curves)
    xy = np.column_stack([z.real, z.imag])
    xy += np.random.default_rng(seed).normal(0, noise, xy.shape)
    labels = [label for label, curve in enumerate(curves) for _ in curve]
    return Points(title, xy, labels, [f"class {label}" for label in range(len(curves))])


_ALONG = np.linspace(0, 1, 50)
_ARC = np.exp(1j * np.pi * _ALONG)
_ARMS = [(0.15 + _ALONG) * np.exp(2j * np.pi * (0.7 * _ALONG + arm / 3)) for arm in range(3)]
SHAPES = {
    "moons": lambda seed: _scatter("Two moons", [_ARC, 1 + 0.5j - _ARC], 0.12, seed),
    "circles": lambda seed: _scatter("Two circles", [_ARC**2, 0.45 * _ARC**2], 0.09, seed),
    "spirals": lambda seed: _scatter("Three spirals", _ARMS, 0.04, seed),
}


def read_csv(path: str) -> Points:
    """Rows of `x,y,class`, where a class is any text. A first row of words names the axes."""
    axes, xy, names = None, [], []
    for line, row in _rows(path):
        if len(row) != 3:
            raise ValueError(f"{path}, line {line}: expected x,y,class, got {row}")
        x, y = map(_number, row[:2])
        if not xy and axes is None and x is None and y is None and all(map(_is_name, row[:2])):
            axes = row[0], row[1]
        elif x is None or y is None or not (math.isfinite(x) and math.isfinite(y)):
            raise ValueError(
                f"{path}, line {line}: x and y must be finite numbers, written like -1234.5 in the "
                f"first two columns, got {row}"
            )
        else:
            xy.append((x, y))
            names.append(row[2])
    classes = sorted(set(names))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"{path} needs 2 to {MOST_CLASSES} classes, but has {len(classes)}")
    labels = [classes.index(name) for name in names]
    return Points(Path(path).name, np.array(xy), labels, classes, axes or Points.axes)


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has text, with its line number, and without the empty cells at its end."""
    text = unicodedata.normalize("NFC", Path(path).read_text(encoding="utf-8-sig"))
    first = text.lstrip().partition("\n")[0]
    separator = next((s for s in "\t;" if len(next(csv.reader([first], delimiter=s))) >= 3), ",")
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    for cells in reader:
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            yield reader.line_num, row


def _is_name(text: str) -> bool:
    """A cell such as `1,5` is a number written another way, and must not be taken for a header."""
    return not text or any(map(str.isalpha, text))


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
