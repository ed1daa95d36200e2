"""The table's verdicts can fail, and its functions give the same results under `jit`."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the table reads memory from /proc", allow_module_level=True)
pytest.importorskip("llvmlite")

from benchmarks.awkward import LOOPS
from benchmarks.never_lose import Run, judge, measure

PLAIN = Run({1000: 1.0, 3000: 3.0}, {1000: 50.0, 3000: 60.0}, [1.0, 2.0], "text")


@pytest.mark.parametrize(
    ("change", "holds"),
    [
        ({"seconds": {1000: 1.3505, 3000: 3.8525}, "megabytes": {1000: 90.0, 3000: 104.0}}, True),
        ({"seconds": {1000: 1.3515, 3000: 3.0}}, False),
        ({"seconds": {1000: 1.0, 3000: 3.8535}}, False),
        ({"seconds": {50: 9.0}, "megabytes": {50: 50.0}}, False),
        ({"megabytes": {1000: 50.0, 3000: 66.0}}, False),
        ({"numbers": [1.0, 2.001]}, False),
        ({"printed": "texttext"}, False),
    ],
)
def test_the_verdict(change, holds):
    cells, found = judge(PLAIN, PLAIN._replace(**change), 1000, 3000)
    assert found == holds
    assert (cells[-1] == "yes") == holds
    assert len(cells) == 6


def test_a_run_stops_when_its_time_is_up():
    assert list(measure("One sample of a straight line", False, 1000, -1).seconds) == [50]


@pytest.mark.parametrize("name", [name for name in LOOPS if "5,000" not in name])
def test_the_decorator_changes_no_result(name):
    plain, jitted = (measure(name, is_jitted, 8) for is_jitted in (False, True))
    assert jitted.numbers == pytest.approx(plain.numbers, rel=1e-9)
    assert jitted.printed == plain.printed
