"""`explain`, and the walkthrough that it returns."""

from __future__ import annotations

import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from autograd.engine import Value
from autograd.graph import topological_order
from autograd.ieee import Number
from autograd.operation import data_of
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.scope import narrow
from autograd.view.player.page import TooLargeError, page
from autograd.view.text import count, printable
from autograd.view.walkthrough.passes import Passes, engine_gradients
from autograd.view.walkthrough.steps import Step
from autograd.view.walkthrough.terminal import as_text, step_through


class Walkthrough(Sequence[Step]):
    """The steps of one backpropagation. Index it, print it, `save` it or `step` through it."""

    def __init__(self, passes: Passes, title: str) -> None:
        self._passes, self._title = passes, title

    def __len__(self) -> int:
        return len(self._passes)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"the walkthrough has {count(len(self), 'step')}, so no step {index}")
        return self._passes.step(index % len(self), by_name)

    @property
    def html(self) -> str:
        """The player, as one page that needs no network."""
        return page(self._passes, self._title)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the player (`.html`) or the steps as text (`.txt`), and return the path."""
        file = Path(path)
        if file.suffix.lower() not in (".html", ".htm", ".txt"):
            raise ValueError(f"a walkthrough saves as .html or .txt, not as {file.name!r}")
        file.write_bytes((f"{self}\n" if file.suffix.lower() == ".txt" else self.html).encode())
        return file

    def step(self) -> None:
        """Show one step at a time in the terminal. Enter goes on, `b` goes back and `q` quits."""
        step_through(self)

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"<Walkthrough of {self._passes.nodes[-1].name}: {count(len(self), 'step')}>"

    def _repr_html_(self) -> str:
        try:
            source = html.escape(self.html)
        except (TooLargeError, ImportError) as error:
            return f"<p>{html.escape(f'{self!r}: {error}')}</p>"
        # A frame keeps the player's keys, ids and styles apart from the rest of the notebook.
        return (
            f'<iframe srcdoc="{source}" title="Backpropagation walkthrough" allow="fullscreen" '
            'style="width: 100%; height: 620px; border: 1px solid #8886; border-radius: 8px">'
            "</iframe>"
        )


def explain(
    value: Value,
    upstream: Number = 1.0,
    *,
    wrt: Any = None,
    depth: int | None = None,
    title: str = "",
) -> Walkthrough:
    """Work through `value.backward()` one step at a time, without changing any `.grad`.

    Args:
        value: The output.
        upstream: The output's own gradient, as for `backward`.
        wrt: A Value or a list of them. Only the paths from these to the output are followed.
        depth: Only nodes at most this many edges from the output are followed.
        title: The heading of the player.
    """
    if not isinstance(value, Value):
        raise TypeError(
            "explain takes one Value, such as a loss, one output of model(x) or a Network's "
            f"error(inputs, target); got {type(value).__name__}: {value!r:.60}"
        )
    order, seed = topological_order([value]), data_of(upstream)
    passes = Passes(narrow(order, wrt, depth), seed, engine_gradients(order, seed))
    return Walkthrough(passes, printable(title))
