"""Keeping Python's cycle collector from walking a growing graph over and over.

A graph has no cycles, so reference counts free it. But each node is up to three objects that the
collector tracks, and by default it runs after every 700 new ones (2,000 from Python 3.13). That
would be half the time of building a graph of 100,000 nodes.
"""

import gc


def collect_less_often() -> None:
    """Raise the collector's first threshold, unless the program has chosen its own."""
    if gc.get_threshold()[0] in (700, 2000):
        gc.set_threshold(30_000)
