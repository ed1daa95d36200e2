"""The files that the command line writes. None is written until all have been made."""

from __future__ import annotations

import argparse
import errno
import os
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import autograd
from autograd.engine import Value

if TYPE_CHECKING:
    from autograd.view import Drawing, Walkthrough

PICTURES = ("svg", "png", "pdf", "dot")
WALKTHROUGHS = {
    "html": ("the live player", "html"),
    "slides": ("a PDF with a page for each step", "pdf"),
    "gif": ("the steps as an animation", "gif"),
    "tex": ("the steps and the chain rule as LaTeX", "tex"),
}
_SHEETS = ("worksheet", "key")
_SHEET_FORMATS = ("pdf", "tex", "txt", "csv")
_OTHER_SUFFIXES = {"htm": "html", "gv": "dot"}
_MOST_VARIANTS = 1_000
_MOST_REPEATS = 50


class _File(NamedTuple):
    option: str
    path: Path
    format: str
    variant: int | None = None


def write_files(
    output: Value,
    wrt: list[Value] | None,
    walk: Callable[[], Walkthrough],
    options: argparse.Namespace,
) -> None:
    """Write what the options ask for."""
    files = list(_files(options))
    _check_places(files)
    if options.frame is not None and not any(file.option in PICTURES for file in files):
        raise ValueError("--frame needs a file to draw in, such as --png step.png")
    if options.frame is not None and not 0 < abs(options.frame) <= len(walk()):
        raise ValueError(f"--frame takes a step from 1 to {len(walk())}, got {options.frame}")

    @cache
    def drawing() -> Drawing:
        if options.frame is not None:
            return walk().frame(options.frame - (options.frame > 0))  # the player counts from 1
        part = wrt if options.detail == "op" else None
        return autograd.draw(output, options.detail, wrt=part, digits=options.digits)

    variants = _different_variants(walk(), options.variants) if options.variants else []

    def content(file: _File) -> bytes:
        if file.option in _SHEETS:
            own = variants[file.variant - 1] if file.variant else walk()
            sheet = own.worksheet(file.option == "key", number=file.variant)
            return sheet.to_bytes(file.format)
        return (drawing() if file.option in PICTURES else walk()).to_bytes(file.format)

    for file, data in zip(files, [*map(content, files)]):
        file.path.write_bytes(data)


def _different_variants(walk: Walkthrough, count: int) -> list[Walkthrough]:
    """The variants of seeds 1, 2 and so on, without repeats for as long as new ones turn up."""
    found: dict[str, Walkthrough] = {}
    seed = last_new = 0
    while len(found) < count and seed - last_new < _MOST_REPEATS:
        variant = walk.variant(seed := seed + 1)
        if found.setdefault(str(variant), variant) is variant:
            last_new = seed
    if len(found) < count:
        warnings.warn(
            f"found only {len(found)} different variants, so the sheets repeat from number "
            f"{len(found) + 1} on: an expression with more variables has more",
            stacklevel=1,
        )
    return list(islice(cycle(found.values()), count))


def _files(options: argparse.Namespace) -> Iterator[_File]:
    given = {name: path for name, path in vars(options).items() if path is not None}
    count = options.variants
    if count is not None and not 0 < count <= _MOST_VARIANTS:
        raise ValueError(f"--variants takes a number from 1 to {_MOST_VARIANTS:,}, got {count}")
    if count and not given.keys() & _SHEETS:
        raise ValueError("--variants needs --worksheet or --key, such as --worksheet sheet.pdf")
    formats = {kind: kind for kind in PICTURES}
    formats |= {option: kind for option, (_, kind) in WALKTHROUGHS.items()}
    for option in (option for option in (*formats, *_SHEETS) if option in given):
        path = Path(given[option])
        suffix = path.suffix[1:].lower()
        allowed = _SHEET_FORMATS if option in _SHEETS else (formats[option],)
        kind = _OTHER_SUFFIXES.get(suffix, suffix) or formats.get(option, "")  # as for /dev/stdout
        if kind not in allowed:
            listed = " or ".join(f".{kind}" for kind in allowed)
            raise ValueError(f"--{option} writes {listed}, so it cannot write {given[option]!r}")
        if count and option in _SHEETS:
            for n in range(1, count + 1):
                stem = f"{path.stem}-{n:0{len(str(count))}}"
                yield _File(option, path.with_stem(stem), kind, n)
        else:
            yield _File(option, path, kind)


def _check_places(files: list[_File]) -> None:
    """Refuse two files in one place, or one that has no folder to go in."""
    taken: dict[str, _File] = {}
    for file in files:
        # Many disks take A.pdf and a.pdf for one file.
        other = taken.setdefault(os.path.realpath(file.path).casefold(), file)
        if other is not file:
            both = f"--{other.option} and --{file.option}"
            raise ValueError(f"{both} would both write {str(file.path)!r}: give each its own file")
        if file.path.is_dir() or not file.path.parent.is_dir():
            code = errno.EISDIR if file.path.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), str(file.path))
