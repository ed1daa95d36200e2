"""Builds player.html and playground.html, which a visitor can open without installing anything."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import autograd as ag
import nn

DOCS = Path(__file__).resolve().parent

error = nn.Network.from_sizes([2, 2, 1], seed=1).error([1.0, 0.5], [1.0])
walk = ag.explain(error, detail="neuron", lr=0.5, title="Backpropagation in a 2-2-1 network")
walk.variant(0).save(DOCS / "player.html")

with tempfile.TemporaryDirectory() as folder:
    lesson = DOCS.parent / "examples" / "06_two_moons.py"
    subprocess.run([sys.executable, lesson, "--steps", "1"], cwd=folder, check=True)
    shutil.copy(Path(folder, "output", "06_two_moons.html"), DOCS / "playground.html")
