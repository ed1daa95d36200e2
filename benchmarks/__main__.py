"""Time this library beside its peers in float64, check that all agree, and print a table."""

from __future__ import annotations

import argparse
import sys
import traceback

from benchmarks import machine, table
from benchmarks.cases import GROUPS, Case, choose
from benchmarks.race import Processes, race, race_cold


def run(case: Case, processes: Processes, seconds: float) -> bool:
    """Print the case's rows. False if it could not be timed, or if the results differ."""
    entries = [case.ours, *case.peers, *filter(None, [case.float32])]
    try:
        found = race_cold(entries, seconds) if case.cold else race(processes, entries, seconds)
        problem = table.disagreement(case, found)
    except Exception as error:  # one missing or broken contestant should not cost the other rows
        traceback.print_exc()
        problem = type(error).__name__
    if not problem and min(measurement.seconds for measurement in found.values()) <= 0:
        problem = "its time was lost in the noise of its overhead"
    print(table.failure(case, problem) if problem else "\n".join(table.rows(case, found)))
    sys.stdout.flush()
    return not problem


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "filters",
        nargs="*",
        help=f"groups ({', '.join(GROUPS)}) or parts of rows' names; default: all but wide, runs",
    )
    parser.add_argument("--seconds", type=float, default=2.0, help="of timing for each row")
    parser.add_argument("--list", action="store_true", help="name the rows, and time nothing")
    options = parser.parse_args()
    cases = choose(options.filters)
    if not cases:
        parser.error(f"no group or row matches {' '.join(options.filters)}")
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    print(f"{machine.describe()}\n\n{table.HEADER}", flush=True)
    with Processes() as processes:
        failures = sum(not run(case, processes, options.seconds) for case in cases)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
