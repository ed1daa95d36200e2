"""The one call into Graphviz: DOT in, the bytes of a picture out."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
