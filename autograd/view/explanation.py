"""`explain`, and the Walkthrough that it returns."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, get_args, overload

from autograd.checks.mirror import mirrored, original_of
from autograd.core.edges import collector_paused
from autograd.core.graph import topological_order
from autograd.core.operation import data_of
from autograd.engine import Value
from autograd.maths.arguments import whole_number
from autograd.view.canvas.drawing import Drawing, save
from autograd.view.canvas.scene import Detail
from autograd.view.graphs.scope import narrow, sources_in
from autograd.view.handouts import files, latex
from autograd.view.handouts.slides import slide
from autograd.view.handouts.worksheet import Worksheet
from autograd.view.player.page import notebook_cell, page
from autograd.view.text import DIGITS, checked_digits, count, printable
from autograd.view.walkthrough.composition import Options, compose
from autograd.view.walkthrough.steps import Step
from autograd.view.walkthrough.storyboard import Storyboard, TooLargeError
from autograd.view.walkthrough.terminal import as_text, step_through

_MOST_SLIDES = 300


class Walkthrough(Sequence[Step]):
    """The steps of one backpropagation. Index it, print it, `save` it or `step` through it."""

    def __init__(self, board: Storyboard) -> None:
        self._board = board

    def __len__(self) -> int:
        return len(self._board.script.drafts)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        step = self._board.script.drafts[self._position(index)]().written(self._board.digits)
        return replace(step, node=original_of(step.node), parent=original_of(step.parent))

    def _position(self, index: int) -> int:
        if not hasattr(index, "__index__"):
            raise TypeError(f"a step's index is a whole number, got {index!r}")
        if not -len(self) <= index < len(self):
            raise IndexError(f"the walkthrough has {count(len(self), 'step')}, so no step {index}")
        return index % len(self)

    @property
    def html(self) -> str:
        """The player, as one page that needs no network."""
        return page(self._board)

    def frame(self, index: int) -> Drawing:
        """A slide of the state after one step, with its equation. A negative index counts back."""
        return slide(self._board, self._position(index))

    def worksheet(self, answers: bool = False, number: int | None = None) -> Worksheet:
        """The steps as questions with blanks or, with `answers`, as their key.

        A `number` is printed on it, so that each sheet of a class can be matched with its key.
        """
        return Worksheet(self._board, answers, number)

    @collector_paused()
    def variant(self, seed: int) -> Walkthrough:
        """The same graph with other numbers, which are short and make no gradient zero or tiny.

        The same seed gives the same numbers. The steps are on new Values, and yours do not change.
        """
        return Walkthrough(self._board.variant(whole_number(seed, "seed", 0)))

    def to_bytes(self, file_format: str) -> bytes:
        """The content of a file in the format "html", "txt", "pdf", "gif" or "tex"."""
        match file_format:
            case "html" | "htm":
                return self.html.encode()
            case "txt":
                return f"{self}\n".encode()
            case "tex":
                return latex.notes(self._board, self._board.chosen).encode()
            case "pdf" | "gif":
                self._board.require_at_most(_MOST_SLIDES, f"a {file_format.upper()}")
                slides = map(self.frame, range(len(self)))
                return files.pdf(slides) if file_format == "pdf" else files.gif(slides)
        raise ValueError(
            f"a walkthrough saves as .html, .txt, .pdf, .gif or .tex, not as {file_format!r}; "
            "frame(i) is a picture of one step"
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the player (`.html`), text (`.txt`), slides (`.pdf`), an animation (`.gif`) or
        LaTeX (`.tex`), and return the path."""
        return save(path, self.to_bytes)

    def step(self) -> None:
        """Show one step at a time in the terminal. Enter goes on, `b` goes back and `q` quits."""
        step_through(self)

    @collector_paused()
    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"<Walkthrough of {self._board.passes.output.name}: {count(len(self), 'step')}>"

    def _repr_html_(self) -> str:
        return notebook_cell(self._board, self._repr_png_())

    def _repr_png_(self) -> bytes | None:
        try:
            return self.frame(-1)._repr_png_()
        except (TooLargeError, ImportError):
            return None


@collector_paused()
def explain(
    value: Any,
    upstream: float | Value = 1.0,
    *,
    detail: Detail = "op",
    mode: Literal["reverse", "forward"] = "reverse",
    wrt: object = None,
    depth: int | None = None,
    lr: float | None = None,
    digits: int = DIGITS,
    sample: int = 0,
    title: str = "",
) -> Walkthrough:
    """Work through `value.backward()` one step at a time, without changing any `.data` or `.grad`.

    Args:
        value: The output: a Value, or a node of your own class in the style of micrograd or
            microgpt. The steps show the right working, and say where the class departs from it.
        upstream: The output's own gradient, as for `backward`; in forward mode, that of `wrt`.
        detail: "op" for a step on each edge, "neuron" for a step on each neuron and weight,
            "layer" for a step on each matrix.
        mode: "reverse" for backpropagation, or "forward" to carry a derivative from `wrt` on.
        wrt: A Value or a list of them. Only their gradients are worked out, and only they move.
        depth: Only nodes at most this many edges from the output are followed.
        lr: A learning rate. With it, the walkthrough ends with a step of gradient descent.
        digits: How many significant digits numbers get, or more where a line needs them.
        sample: Which sample of a batch the neurons show.
        title: The heading of the player and the handouts.
    """
    value, wrt = mirrored(value, wrt)
    if not isinstance(value, Value):
        raise TypeError(
            "explain takes one Value, such as a loss, one output of model(x) or a Network's "
            f"error(inputs, target); got {type(value).__name__}: {value!r:.60}"
        )
    _check_options(detail, mode, depth, lr)
    order, seed, digits = topological_order([value]), data_of(upstream), checked_digits(digits)
    sources = [] if wrt is None else sources_in(order, wrt)
    if mode == "forward" and len(sources) != 1:
        raise ValueError(f"forward mode follows one Value: give wrt=x, not {len(sources)} of them")
    is_narrowed = detail == "op" and mode == "reverse"
    shown = narrow(order, sources or None, depth) if is_narrowed else order
    rate, sample = None if lr is None else data_of(lr), whole_number(sample, "sample", 0)
    options = Options(detail, mode == "forward", seed, rate, digits, sample, printable(title))
    return Walkthrough(compose(order, shown, sources, options))


def _check_options(detail: str, mode: str, depth: int | None, lr: float | None) -> None:
    if detail not in get_args(Detail):
        raise ValueError(f'detail must be "op", "neuron" or "layer", got {detail!r}')
    if mode not in ("reverse", "forward"):
        raise ValueError(f'mode must be "reverse" or "forward", got {mode!r}')
    if mode == "forward" and (detail != "op" or depth is not None or lr is not None):
        raise ValueError('forward mode cannot go with depth, lr or any detail but "op"')
    if detail != "op" and depth is not None:
        raise ValueError(f'depth chooses ops, so it cannot go with detail="{detail}"')
    if lr is not None and not (isinstance(lr, Real) and 0 <= lr < math.inf):
        raise ValueError(f"lr must be a finite number, 0 or more; got {lr!r}")
