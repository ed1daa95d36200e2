"""`draw`, and the picture that it returns."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from autograd.edges import NOTHING
from autograd.graph import topological_order
from autograd.view.op_picture import op_picture
from autograd.view.render import render
from autograd.view.scope import as_values


class Drawing:
    def __init__(self, dot: str, detail: str) -> None:
        self.dot, self.detail = dot, detail

    @cached_property
    def svg(self) -> str:
        return render(self.dot, "svg").decode()

    def save(self, path: str | os.PathLike[str]) -> Path:
        file = Path(path)
        kind = file.suffix[1:]
        file.write_bytes(self.dot.encode() if kind == "dot" else render(self.dot, kind))
        return file

    def _repr_svg_(self) -> str:
        return self.svg


def draw(subject: Any, detail: str | None = None, *, title: str = "") -> Drawing:
    outputs = as_values(subject, "draw takes a Value, a list of Values or a model")
    order = topological_order(outputs)
    with_grads = any(value.grad is not NOTHING for value in outputs)
    return Drawing(
        op_picture(order, order, outputs, with_grads=with_grads, max_nodes=1000, title=title), "op"
    )
