"""The time that an import adds to the start of Python."""

from __future__ import annotations

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.job import Job

# An installed package has its bytecode, which a checkout may be forbidden to write.
_bytecode = TemporaryDirectory()
_ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": _bytecode.name}


def _python(code: str) -> int:
    return subprocess.run([sys.executable, "-c", code], check=True, env=_ENVIRONMENT).returncode


def statement(source: str) -> Job:
    return Job(partial(_python, source), overhead=partial(_python, "pass"))
