"""Lesson 0: the starter, filled in blank by blank from the solution, and the solution itself."""

import ast
import re

import pytest

import autograd as ag

STARTER, SOLUTION = "00_your_own_engine.py", "my_engine_solved.py"


def test_the_solution_is_short_and_learns_xor(run, examples):
    lesson = run(SOLUTION)
    assert len((examples / SOLUTION).read_text(encoding="utf-8").splitlines()) <= 80
    outputs = [lesson.numbers(f"{a} xor {b} =")[0] for a in (0, 1) for b in (0, 1)]
    assert outputs == pytest.approx([0, 1, 1, 0], abs=0.01)


def test_the_reports_lead_from_the_starter_to_a_whole_engine(run, examples):
    solved = vars(run(SOLUTION).variables["Value"])
    lesson = run(STARTER)
    assert "Next: __add__" in lesson.text
    cls, grade = lesson.variables["Value"], lesson.variables["test_my_engine"]
    source = (examples / STARTER).read_text(encoding="utf-8")
    blanks = re.findall(r"def (\w+)\(.*\n +raise NotImplementedError", source)
    for blank in blanks:
        report = ag.check_engine(cls, quiet=True)
        assert report and report.to_do[0] == blank
        with pytest.raises(AssertionError):
            grade()
        method = solved[blank]
        setattr(cls, blank, type(method)(method.__code__, grade.__globals__))
    grade()


def test_the_finished_starter_draws_its_neuron(run, examples, tmp_path):
    starter, solution = (ast.parse((examples / x).read_bytes()) for x in (STARTER, SOLUTION))
    solved = next(node for node in solution.body if isinstance(node, ast.ClassDef))
    starter.body = [solved if isinstance(node, ast.ClassDef) else node for node in starter.body]
    (tmp_path / "mine.py").write_text(ast.unparse(starter), encoding="utf-8")
    assert "right, and complete" in run(str(tmp_path / "mine.py")).text
    assert "</svg>" in (tmp_path / "my_neuron.svg").read_text(encoding="utf-8")
