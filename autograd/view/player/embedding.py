"""The player inside another page, which gives its leaves new numbers before it opens."""

from __future__ import annotations

from autograd.engine import Value
from autograd.view.explanation import Walkthrough
from autograd.view.player.live import NotLiveError
from autograd.view.player.page import _asset as asset
from autograd.view.player.page import _Encoder
from autograd.view.walkthrough.passes import MOST_LIVE_EDGES

__all__ = ["asset", "live_player"]


def live_player(walk: Walkthrough) -> tuple[str, list[Value | None]]:
    """The player's HTML, and the Value behind each number that can be edited, in its order."""
    if walk._board.passes.is_large:
        raise NotLiveError(f"the graph of one sample has more than {MOST_LIVE_EDGES:,} edges")
    return walk.html, [leaf.value for leaf in _Encoder(walk._board).leaves]
