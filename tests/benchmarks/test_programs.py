"""The whole programs give the same losses and samples under `jit` as on a plain Value."""

import random

import pytest

from benchmarks import programs


def run(program, engine, has_own_adam=True):
    random.seed(0)
    found = program(programs.Library(engine, has_own_adam), steps=4, samples=2)
    return found, random.getstate()


@pytest.mark.parametrize(
    ("name", "has_own_adam"),
    [
        ("gpt", True),
        ("gpt", False),
        ("recurrent", True),
        ("gan", True),
        ("batch_norm", True),
        ("dropout", True),
        ("convolution", True),
        ("reinforce", True),
    ],
)
def test_a_program_agrees_with_the_plain_value(name, has_own_adam):
    expected, expected_state = run(getattr(programs, name), "benchmarks.plain_value")
    found, state = run(getattr(programs, name), "autograd", has_own_adam)
    assert found == pytest.approx(expected, rel=1e-9)
    assert state == expected_state
