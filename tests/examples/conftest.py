"""Running a lesson as a script, in an empty folder."""

import re
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass
class Run:
    """What a lesson printed to each stream, and its global variables."""

    text: str
    notes: str
    variables: dict

    def numbers(self, start):
        """The numbers on the first line that begins with `start`, after those words."""
        line = re.search(rf"^ *{re.escape(start)}(.*)", self.text, re.MULTILINE)
        assert line, f"no line begins with {start!r} in:\n{self.text}"
        return [float(n) for n in re.findall(r"-?\d+\.?\d*(?:e[-+]\d+)?", line[1].replace(",", ""))]

    def files(self):
        """The names of the files that it wrote, which must be those that it announced."""
        paths = sorted(Path("output").iterdir())
        assert paths == sorted(map(Path, re.findall(r"^-> (.*)", self.text, re.MULTILINE)))
        marks = {".png": b"\x89PNG", ".svg": b"</svg>", ".html": b"</html>"}
        marks |= {".pdf": b"%PDF", ".tex": rb"\end{document}"}
        assert all(marks[path.suffix] in path.read_bytes() for path in paths)
        return [path.name for path in paths]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """The examples' folder. The test runs in an empty one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    return EXAMPLES


@pytest.fixture
def run(examples, monkeypatch, capsys):
    """`run(script, *arguments)` runs a lesson."""

    def run_lesson(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        with matplotlib.rc_context(), np.printoptions():  # lessons change both
            variables = runpy.run_path(str(examples / script), run_name="__main__")
        return Run(*capsys.readouterr(), variables)

    return run_lesson


@pytest.fixture
def refusal(run, capsys):
    """`refusal(script, *arguments)` is the error of a lesson that stops before writing anything."""

    def message(*command):
        with pytest.raises(SystemExit) as stop:
            run(*command)
        assert stop.value.code == 2 and not Path("output").exists()
        return capsys.readouterr().err.splitlines()[-1]

    return message
