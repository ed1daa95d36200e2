"""Measurements as rows of a Markdown table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks import machine
from benchmarks.cases import Case
from benchmarks.race import Measurement
from benchmarks.worker import Entry


def row(*cells: str) -> str:
    """One line of the table."""
    return f"| {' | '.join(cells)} |"


_COLUMNS = ("Work", "Ours", "Against", "Ours is", "Target", "Holds", "JAX float32")
HEADER = f"{row(*_COLUMNS)}\n{row(*['---'] * len(_COLUMNS))}"


def failure(case: Case, reason: str) -> str:
    """The row of a case that has no valid time."""
    return row(case.name, "", "", "", "", f"**failed**: {reason}", "")


def disagreement(case: Case, found: dict[Entry, Measurement]) -> str | None:
    """Who computed other numbers than we did, if anyone."""
    expected = found[case.ours].results[0]
    for entry, measurement in found.items() if case.comparable else ():
        tolerance = 1e-2 if entry is case.float32 else 1e-9
        for result in measurement.results:
            if result.shape != expected.shape:
                return f"{_name(entry)} gave {result.size} numbers, and we gave {expected.size}"
            # Relative, but for entries that are far smaller than the typical one.
            scale = abs(expected) + np.median(abs(expected))
            if not np.all(abs(result - expected) <= tolerance * scale + 1e-300):
                return f"{_name(entry)} differs by {np.max(abs(result - expected)):.1e}"
    return None


def rows(case: Case, found: dict[Entry, Measurement]) -> Iterator[str]:
    """The case's row, and those for its memory and its share of the peak."""
    ours = found[case.ours].seconds
    peers = {_name(peer): found[peer].seconds * peer.scale for peer in case.peers}
    ratio = min(peers.values()) / ours
    yield row(
        case.name,
        duration(ours),
        ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers.items()),
        f"{ratio:.2f}x faster" if ratio >= 1 else f"{1 / ratio:.2f}x slower",
        _target(case.target),
        verdict(ratio >= case.target) if case.target else "",
        duration(found[case.float32].seconds) if case.float32 else "",
    )
    if case.most_bytes and (size := found[case.ours].bytes_per_node):
        theirs = ", ".join(f"{_name(p)} {found[p].bytes_per_node:.0f} B" for p in case.peers)
        target, holds = f"at most {case.most_bytes} B", verdict(size <= case.most_bytes)
        yield row(f"{case.name}: memory a node", f"{size:.0f} B", theirs, "", target, holds, "")
    if case.most_megabytes:
        peak, target = found[case.ours].megabytes, f"at most {case.most_megabytes} MB"
        holds = verdict(peak <= case.most_megabytes)
        yield row(f"{case.name}: peak memory", f"{peak:.0f} MB", "", "", target, holds, "")
    if case.flops:
        rate, peak = case.flops / ours, machine.fma_peak(machine.CORES)
        against = f"FMA peak of all cores {peak / 1e9:.0f} GFLOP/s"
        share = f"{rate / peak:.0%} of it ({rate / machine.fma_peak(1):.0%} of one core's)"
        yield row(
            f"{case.name}: arithmetic", f"{rate / 1e9:.0f} GFLOP/s", against, share, "", "", ""
        )


def _name(entry: Entry) -> str:
    return entry.label or entry.library


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def _target(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return "ahead" if ratio == 1 else f"{ratio:g}x" if ratio > 1 else f"within {1 / ratio:g}x"


def verdict(holds: bool) -> str:
    return "yes" if holds else "**no**"
