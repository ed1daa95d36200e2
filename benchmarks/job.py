"""What a contestant hands over to be timed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Job:
    """A piece of work that is set up and ready to run.

    Attributes:
        run: Does the work, and returns only when its result is there.
        check: Gives the numbers that all contestants must agree on. Defaults to `run`.
        overhead: Work that `run` includes, and whose time is taken off.
        units: How many times `run` does the work.
        bytes_per_node: The memory that an eager graph holds.
    """

    run: Callable[[], Any]
    check: Callable[[], Any] | None = None
    overhead: Callable[[], Any] | None = None
    units: int = 1
    bytes_per_node: float | None = None


def training(step: Callable[[], Any]) -> Job:
    """A job that is checked on three losses in a row, since only the later ones show the update."""
    return Job(step, check=lambda: [float(step()) for _ in range(3)])
