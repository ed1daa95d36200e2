"""Labelled points in the plane for lesson 6: a few generated shapes, or a CSV file."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit

MOST_CLASSES = 7  # the page has this many colours
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\ufeff"))  # they would split a class

Rows = dict[int, list[str]]  # each row's cells, by its line number


@dataclass
class Points:
    """A row of `xy` for each point, and in `labels` its class's position in `classes`."""

    title: str
    xy: np.ndarray
    labels: list[int]
    classes: list[str]
    axes: tuple[str, str] = ("x", "y")
    left_out: Rows = field(default_factory=dict)  # the rows of a file that are not points
    encoding: str = "utf-8"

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


def read_csv(
    path: str,
    header: bool | None = None,
    decimal: str | None = None,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Points:
    """The points in a CSV file.

    A point is a row with a number for x, a number for y and a class. The header is the row above
    the points that names most of their columns. Any other row is left out and reported, unless it
    looks like a damaged point, which is an error.

    Args:
        path: The file.
        header: Whether a first row that could be a point is the header.
        decimal: The decimal mark, "." or ",", for numbers that could be read either way.
        columns: The names or numbers of the columns of x, y and the class, if there are more.
        encoding: The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    """
    try:
        text, encoding = _decode(Path(path).read_bytes(), encoding)
        separator = max("\t;,", key=lambda each: _count_data_lines(text, each))
        rows = _rows(text, separator)
        data = {line: row for line, row in rows.items() if _is_data(row)}
        if not data:
            raise ValueError(
                f"needs 2 to {MOST_CLASSES} classes, but has 0: no row is like 1.5,2,a"
            )
        top = _header_line(rows, data, header, columns)
        names = rows.pop(top, [])
        data = {line: row for line, row in data.items() if line > top}
        chosen = _named_columns(names, columns, data) if columns else _three_columns(names, data)
        table = _point_rows({line: row for line, row in rows.items() if line > top}, chosen)
        xy = _coordinates(table, decimal or _decimal_mark(table, separator))
    except (ValueError, LookupError) as error:  # an unknown encoding is a LookupError
        raise ValueError(f"{path}, {error}") from None
    classes = sorted({name for _, _, name in table.values()})
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"{path} needs 2 to {MOST_CLASSES} classes, but has {len(classes)}")
    labels = [classes.index(name) for _, _, name in table.values()]
    axes = tuple(names[i].removeprefix("# ") for i in chosen[:2]) if names else Points.axes
    left_out = {line: row for line, row in rows.items() if line not in table}
    return Points(Path(path).name, xy, labels, classes, axes, left_out, encoding)


# From a file to rows of cells


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    if encoding:
        text = data.decode(encoding)
    else:  # a byte-order mark decides, or else the first of these that fits
        found = UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252"])
        text, encoding = found.unicode_markup, found.original_encoding
    if "\0" in text:
        raise ValueError("not a text file: save it as CSV, or give its --encoding")
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE), encoding


def _count_data_lines(text: str, separator: str) -> int:
    return sum(_is_data(line.replace('"', "").split(separator)) for line in text.splitlines())


def _rows(text: str, separator: str) -> Rows:
    """The rows that have any text, all padded to one length."""
    reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
    rows, line = {}, 1
    try:
        for cells in reader:
            if any(_count_data_lines(cell.partition("\n")[2], separator) for cell in cells):
                raise csv.Error
            rows[line] = [" ".join(cell.split()) for cell in cells]  # no-break spaces too
            line = reader.line_num + 1
    except csv.Error:  # a cell has swallowed later rows, or has passed the reader's size limit
        raise ValueError(f'line {line}: a quote (") opens here and is not closed') from None
    width = max(map(len, rows.values()), default=0)
    return {line: row + [""] * (width - len(row)) for line, row in rows.items() if any(row)}


# Finding the table among the rows


def _is_data(row: list[str]) -> bool:
    return sum(map(_is_number, row)) >= 2 and sum(map(bool, row)) >= 3 and not _is_comment(row)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("# ")


def _usual_columns(data: Rows, test=bool) -> list[int]:
    """The columns in which most cells pass a test: by default, that they are not empty."""
    passed = Counter(i for row in data.values() for i, cell in enumerate(row) if test(cell))
    return sorted(i for i in passed if 2 * passed[i] > len(data))


def _header_line(rows: Rows, data: Rows, header: bool | None, columns: Sequence[str] | None) -> int:
    """The header's line number, or 0 if there is none."""
    if header is False:
        return 0
    numeric = _usual_columns(data, _is_number)[:2]
    start = next((n for n in data if all(_is_number(data[n][i]) for i in numeric)), min(data))
    below = {line: row for line, row in data.items() if line > start}
    values = {i: {row[i] for row in below.values()} for i in _usual_columns(data)}

    def count_names(row: list[str]) -> int:
        """A unit such as "(mm)" or "-" is no name. A row with a number or a class has none."""
        if any(_is_number(row[i]) or row[i] in values[i] - {""} for i in values):
            return 0
        return sum(bool(re.match(r"(?!\(.*\)$|\[.*\]$).*\w", row[i])) for i in values)

    def rank(line: int) -> tuple:
        row = rows[line]
        return len(set(row) & set(columns or ())), count_names(row), not _is_comment(row), line

    above = [line for line in rows if line < start and count_names(rows[line]) >= 2]
    if above:
        return max(above, key=rank)
    # A header can also have numbers for names. Then its last cell is no class of the other rows.
    line = next((line for line in rows if all(rows[line][i] for i in values)), start)
    first = [rows[line][i] for i in values]
    label = _class_column(data, list(values))
    is_like_a_point = not below or rows[line][label] in values[label]
    if header or (columns and set(columns) <= set(first) and not is_like_a_point):
        return line
    if columns or (is_like_a_point and first != ["0", "1", "2"]):  # pandas' names for no names
        return 0
    raise ValueError(f"line {line}: is {first} a header or a point? Say --header or --no-header")


def _class_column(data: Rows, among: list[int]) -> int:
    """The last column of text, or else the last in which a few values repeat, or else the last."""
    numeric = _usual_columns(data, _is_number)

    def rank(i: int) -> tuple:
        different = len({row[i] for row in data.values()})
        return i not in numeric, different <= min(MOST_CLASSES, len(data) - 1), i

    return max(among, key=rank)


def _three_columns(names: list[str], data: Rows) -> list[int]:
    """The columns of x, y and the class, in a table that has no others."""
    usual = _usual_columns(data)
    for line, row in data.items():
        if len(usual) != 3 or any(cell and i not in usual for i, cell in enumerate(row)):
            raise ValueError(f"line {line} has more than x, y and a class: {_choices(names, data)}")
    label = _class_column(data, usual)
    return [*(i for i in usual if i != label), label]


def _named_columns(names: list[str], columns: Sequence[str], data: Rows) -> list[int]:
    width = len(next(iter(data.values()), names))
    places = {str(i + 1): i for i in range(width)}
    places |= {name: i for i, name in enumerate(names) if names.count(name) == 1}
    for column in columns:
        if column not in places:
            raise ValueError(f"no one column is called {column!r}: {_choices(names, data)}")
    return [places[column] for column in columns]


def _choices(names: list[str], data: Rows) -> str:
    used = sorted({i for row in data.values() for i, cell in enumerate(row) if cell})
    listed = ", ".join(f"{i + 1} {names[i]!r}" if names else str(i + 1) for i in used)
    return f"give --columns X Y CLASS, by name or number, from {listed}"


def _point_rows(rows: Rows, columns: list[int]) -> Rows:
    """x, y and the class of each row that has a number for x, or the class of such a row."""
    cells = {line: [row[i] for i in columns] for line, row in rows.items() if not _is_comment(row)}
    classes = {label for x, _, label in cells.values() if _is_number(x)}
    for line, (x, y, label) in cells.items():
        if _is_number(x) and not label:
            raise ValueError(f"line {line}: expected x,y,class, got {[x, y]}")
    return {line: row for line, row in cells.items() if row[2] in classes}


# Numbers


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
                f"line {line}: x and y must be finite numbers, written like -1234{decimal_mark}5, "
                f"got {row}"
            )
    return xy


def _is_number(text: str) -> bool:
    return any(math.isfinite(_number(text, mark)) for mark in ".,")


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
