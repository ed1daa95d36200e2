"""Labelled points in the plane for lesson 6: a few generated shapes, or a CSV file."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit

MOST_CLASSES = 7  # the page has this many colours
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\ufeff"))  # they would split a class

Rows = dict[int, list[str]]  # the three cells, by line number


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


def read_csv(path: str, header: bool | None = None, decimal: str | None = None) -> Points:
    """Rows of `x,y,class`, where a class is any text.

    `header` says whether the first row names the axes, and `decimal` is "." or ",". Each is needed
    only for a file that could be read either way.
    """
    try:
        text = _decode(Path(path).read_bytes())
        first = re.sub(r'"[^"]*"', "_", text).lstrip(" \r\n").partition("\n")[0]
        separator = next((s for s in "\t;" if first.count(s) >= 2), ",")
        rows, axes = dict(_rows(text, separator)), Points.axes
        if rows and (_has_header(rows) if header is None else header):
            axes = tuple(rows.pop(min(rows))[:2])
        xy = _coordinates(rows, decimal or _decimal_mark(rows, separator))
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    names = [name for _, _, name in rows.values()]
    classes = sorted(set(names))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"{path} needs 2 to {MOST_CLASSES} classes, but has {len(classes)}")
    return Points(Path(path).name, xy, [classes.index(name) for name in names], classes, axes)


def _decode(data: bytes) -> str:
    # A byte-order mark decides, or else the first of these that fits.
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup if data else ""
    if "\0" in text:
        raise ValueError("not a text file: save it as CSV")
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has text, with its line number, and without the empty cells at its end."""
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(separator in cell.partition("\n")[2] for cell in cells):
                raise csv.Error
            row = [" ".join(cell.split()) for cell in cells]  # a no-break space becomes a space
            while row and not row[-1]:
                row.pop()
            if len(row) == 3:
                yield line, row
            elif row:
                raise ValueError(f"line {line}: expected x,y,class, got {row}")
            line = reader.line_num + 1
    except csv.Error:  # ours, or the reader's own when that cell grows too long
        raise ValueError(f'line {line}: a quote (") opens here and is not closed') from None


def _has_header(rows: Rows) -> bool:
    """A header's first two cells are not numbers, and its third is no class of the other rows."""
    (line, first), *others = rows.items()
    is_class = any(row[2] == first[2] and row != first for _, row in others)
    if all(math.isnan(_number(cell, mark)) for cell in first[:2] for mark in ".,"):
        return not is_class
    if is_class and first != ["0", "1", "2"]:  # pandas' names for columns that have none
        return False
    raise ValueError(f"line {line}: is {first} a header or a point? Say --header or --no-header")


def _decimal_mark(rows: Rows, separator: str) -> str:
    """The mark with which more of the cells are numbers."""
    cells = [(line, cell) for line, row in rows.items() for cell in row[:2]]
    points, commas = (sum(math.isfinite(_number(cell, mark)) for _, cell in cells) for mark in ".,")
    if points == commas == len(cells):  # then every mark is followed by just three digits
        for line, cell in cells:
            if "," in cell or ("." in cell and separator != ","):
                raise ValueError(
                    f"line {line}: does {cell} have decimals or thousands? Give the decimal mark: "
                    "--decimal . or --decimal ,"
                )
    return "," if commas > points else "."


def _coordinates(rows: Rows, decimal_mark: str) -> np.ndarray:
    xy = np.array([[_number(cell, decimal_mark) for cell in row[:2]] for row in rows.values()])
    for (line, row), point in zip(rows.items(), xy):
        if not np.isfinite(point).all():
            raise ValueError(
                f"line {line}: x and y must be finite numbers, written like -1234{decimal_mark}5 "
                f"in the first two columns, got {row}"
            )
    return xy


def _number(text: str, decimal_mark: str) -> float:
    """The number, or nan. The other mark, or a space, may separate thousands."""
    text = text.replace("−", "-")
    if decimal_mark == ",":
        text = text.translate(str.maketrans(".,", ",."))
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}([, ]\d{3})+(\.\d*)?", text):
        text = re.sub("[, ]", "", text)
    try:
        return float(text)
    except ValueError:
        return math.nan
