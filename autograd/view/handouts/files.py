"""Several drawings in one file."""

from __future__ import annotations

import io
from collections.abc import Iterable

from autograd.view.canvas.drawing import SCREEN_DPI, Drawing

_MILLISECONDS_A_STEP = 1_800


def pdf(pages: Iterable[Drawing]) -> bytes:
    """A page for each drawing."""
    from pypdf import PdfReader, PdfWriter

    writer, file = PdfWriter(), io.BytesIO()
    for page in pages:
        writer.add_page(PdfReader(io.BytesIO(page.to_bytes("pdf"))).pages[0])
    writer.write(file)
    return file.getvalue()


def images(pages: Iterable[Drawing]) -> str:
    """HTML that shows the pages under one another, no wider than a notebook's cell."""
    return "".join(f"<div>{page._repr_svg_()}</div>" for page in pages)


def gif(frames: Iterable[Drawing]) -> bytes:
    """An animation that repeats."""
    from PIL import Image

    pngs = (frame.png(SCREEN_DPI) for frame in frames)
    first, *rest = (Image.open(io.BytesIO(png)).convert("RGB").quantize() for png in pngs)
    file = io.BytesIO()
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=_MILLISECONDS_A_STEP, loop=0
    )
    return file.getvalue()
