"""The progress bar of `fit`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _NoBar:
    def update(self, batches: int) -> None:
        pass


@contextmanager
def progress_bar(shown: bool, batches: int) -> Iterator[Any]:
    """A tqdm bar over this many batches or, unless `shown`, a stand-in that has only `update`."""
    if not shown:
        yield _NoBar()
        return
    from tqdm import tqdm

    # A notebook puts stderr in its red error box, and tqdm's own notebook bar needs ipywidgets.
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    with tqdm(total=batches, unit="batch", file=sys.stdout if in_notebook else None) as bar:
        yield bar
