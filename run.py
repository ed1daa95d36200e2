"""Run the digits example or the tests, in an environment that this makes for itself in .venv.

python run.py digits [--data DIR ...]
python run.py test [pytest's arguments ...]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Each job's extra in pyproject.toml, and its command.
JOBS = {
    "digits": ("examples", [str(ROOT / "examples" / "digits.py")]),
    "test": ("test", ["-m", "pytest", "--numprocesses=2"]),
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    extra, command = JOBS[sys.argv[1]]
    installed = ENVIRONMENT / f"installed-{extra}"
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "setup.py"))
    if not (PYTHON.exists() and installed.exists() and installed.read_bytes() == wanted):
        print(f"Installing into {ENVIRONMENT}", flush=True)
        venv.create(ENVIRONMENT, with_pip=True)
        install = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"]
        if status := subprocess.call(install, cwd=ROOT):
            return status
        installed.write_bytes(wanted)
    return subprocess.call([PYTHON, *command, *sys.argv[2:]], cwd=ROOT if extra == "test" else None)


if __name__ == "__main__":
    sys.exit(main())
