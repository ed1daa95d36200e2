"""What `fit` reports."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from os import PathLike
from typing import Any


@dataclass
class History:
    """One entry per finished epoch.

    Attributes:
        loss: The mean training loss over the epoch's samples.
        val_loss: The mean loss on the validation data after the epoch; empty if there is none.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int | None:
        """The first epoch with the least validation loss, counting from 1, if there is one."""
        scored = [(loss, i) for i, loss in enumerate(self.val_loss, 1) if loss < math.inf]
        return min(scored)[1] if scored else None

    def plot(self, path: str | PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Plot the losses with Matplotlib, on `ax` if given, and save to `path` if given.

        Returns the axes.
        """
        try:
            from matplotlib import figure, pyplot, ticker
        except ImportError as error:
            raise ImportError("History.plot needs Matplotlib: pip install matplotlib") from error
        if ax is None:
            # A figure that only goes to a file stays out of pyplot, which would keep it open.
            make = pyplot.figure if path is None else figure.Figure
            ax = make(figsize=(6, 4), layout="constrained").subplots()
        for name, losses in (("training", self.loss), ("validation", self.val_loss)):
            if losses:
                marker = "o" if len(losses) <= 40 else None
                ax.plot(range(1, len(losses) + 1), losses, marker=marker, markersize=3, label=name)
        ax.set(xlabel="epoch", ylabel="mean loss")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        if self.val_loss:
            ax.legend(frameon=False)
        if path is not None:
            ax.figure.savefig(path, dpi=150)
        return ax
