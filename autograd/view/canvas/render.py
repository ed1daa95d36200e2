"""The one call into Graphviz: DOT in, the bytes of a picture out."""

from __future__ import annotations

import io
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from autograd.view.canvas.sheet import FONT

# Any font has Latin, Greek and Cyrillic, and the signs between these two ranges are our own.
_OTHER_SCRIPTS = re.compile("[\u0530-\u1cff\u2600-\U0010ffff]")
_lock = threading.Lock()  # Graphviz keeps its state in globals


def render(source: str, file_format: str, **graph_attributes: str) -> bytes:
    """Lay out DOT source with the engine that its `layout` attribute names."""
    pygraphviz = _load()
    with _lock:
        graph = pygraphviz.AGraph(string=source)
        graph.graph_attr.update(graph_attributes)
        graph.has_layout = True  # or pygraphviz asks for an engine, and prints that it may be slow
        with _without_c_warnings(), _fixed_date():
            picture: bytes = graph.draw(format=file_format)
        graph.close()
    return _without_date(picture) if file_format == "pdf" else picture


def warn_of_missing_letters(source: str) -> None:
    """Say which letters a PNG or PDF of this DOT source cannot show, for want of a font."""
    if missing := [c for c in dict.fromkeys(_OTHER_SCRIPTS.findall(source)) if not _has_glyph(c)]:
        listed = ", ".join(f"{c} (U+{ord(c):04X})" for c in missing[:3]) + ", …" * (
            len(missing) > 3
        )
        warnings.warn(
            f"no installed font has {listed}, so this picture shows boxes instead: install one "
            "for that script, such as Noto Sans, or save as .svg or .html",
            stacklevel=4,
        )


@cache
def _has_glyph(letter: str) -> bool:
    """Graphviz does not tell. But it draws a missing letter as its code, which a PDF then holds."""
    from pypdf import PdfReader

    pdf = render(f'digraph {{ layout=dot; "{letter}" [fontname="{FONT}"] }}', "pdf")
    drawn = "".join(PdfReader(io.BytesIO(pdf)).pages[0].extract_text().split())
    return not drawn.endswith(f"{ord(letter):04X}")


def _load() -> Any:
    try:
        import pygraphviz
    except ImportError as error:
        if sys.platform == "emscripten":
            remedy = "which does not exist for Pyodide"
        elif isinstance(error, ModuleNotFoundError):
            remedy = "which is not installed: pip install 'pygraphviz>=2'"
        else:
            remedy = (
                f"which could not load ({error}). On Linux it needs libX11 and glib: "
                "apt install libx11-6 libxext6 libxrender1 libglib2.0-0 libexpat1"
            )
        raise ImportError(
            f"pictures need pygraphviz, {remedy}. DOT, the player, text and LaTeX work without it"
        ) from error
    return pygraphviz


@contextmanager
def _without_c_warnings() -> Iterator[None]:
    """The bundled fontconfig complains on stderr about any newer system's settings."""
    if sys.__stderr__ is None:  # pythonw has no stderr
        yield
        return
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@contextmanager
def _fixed_date() -> Iterator[None]:
    """With Cairo 1.16 or later, Graphviz dates a PDF by this variable."""
    if "SOURCE_DATE_EPOCH" in os.environ:
        yield
        return
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    try:
        yield
    finally:
        del os.environ["SOURCE_DATE_EPOCH"]


def _without_date(pdf: bytes) -> bytes:
    # An older Cairo writes today's date. It is blanked, not cut: a PDF's index holds byte offsets.
    return re.sub(rb"/CreationDate \([^)]*\)", lambda date: b" " * len(date[0]), pdf)
