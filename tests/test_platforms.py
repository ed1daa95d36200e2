"""What differs on other machines, as far as this one can stand in for them."""

import importlib.util
import io
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import autograd as ag

ROOT = Path(__file__).parent.parent


def python(code, cwd=ROOT, **environment):
    """Run code in a new process. The limit on its time only keeps a hang from lasting."""
    command, environment = [sys.executable, "-c", code], {**os.environ, **environment}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, timeout=300)


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("utf-8", "x.grad += 고.grad × ∂고/∂x = 1 × (−6) = −6"),
        ("cp1252", r"x.grad += \uace0.grad × d\uace0/dx = 1 × (-6) = -6"),
        ("ascii", r"x.grad += \uace0.grad * d\uace0/dx = 1 * (-6) = -6"),
    ],
)
def test_steps_print_in_any_code_page(encoding, line):
    code = """import autograd as ag
y = ag.Value(-3, label="x") ** 2
y.label = "\\uace0"
print(ag.explain(y), ag.explain(y)[-1])
assert "\\u2202" in str(ag.explain(y))"""
    run = python(code, PYTHONIOENCODING=encoding)
    assert run.returncode == 0, run.stderr
    assert run.stdout.decode(encoding).count(line) == 2


@pytest.mark.parametrize(("platform", "escapes"), [("linux", True), ("win32", False)])
def test_stepping_sends_no_escape_codes_to_a_windows_console(platform, escapes, monkeypatch):
    class Console(io.StringIO):
        def isatty(self):
            return True

    walkthrough, screen = ag.explain(ag.Value(2) * 3), Console()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        patch.setattr(sys, "stdin", Console("\nq\n"))
        patch.setattr(sys, "stdout", screen)
        walkthrough.step()
    assert ("\x1b" in screen.getvalue()) == escapes


@pytest.mark.parametrize(
    ("package", "use"),
    [("pygraphviz", "ag.draw(ag.Value(1)).svg"), ("llvmlite", "ag.compile(abs, 1.0)")],
)
def test_pyodide_is_not_told_to_install_what_it_cannot(package, use):
    code = f"""import sys, autograd as ag
ag.draw, ag.compile
sys.platform, sys.modules["{package}"] = "emscripten", None
{use}"""
    message = python(code).stderr.decode().splitlines()[-1]
    assert package in message and "Pyodide" in message and "install" not in message


@pytest.mark.parametrize(("f", "x"), [(ag.grad(ag.tanh), 746.0), (ag.exp, -1492.0)])
def test_compiled_code_calls_the_c_library_that_python_does(f, x):
    """Windows has a second one, which is wrong at these points."""
    assert ag.compile(f, x)(x) == f(x) == 0


# The thread sets `inside` at the worst moment, and stays there until `forking` is set.
FORK_AND_COMPILE = """
thread = threading.Thread(target=lambda: print(ag.compile(ag.exp, 0.0)(0.0), flush=True))
thread.start()
inside.wait()
os.register_at_fork(before=forking.set)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int(ag.compile(lambda x: x * x, 0.0)(3.0)))
thread.join()
print(os.waitstatus_to_exitcode(os.wait()[1]))"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_compiles_though_it_was_forked_during_a_compile():
    run = python(f"""import os, signal, threading, autograd as ag
from llvmlite.binding import ffi

inside, forking = threading.Event(), threading.Event()
ffi.register_lock_callback(lambda: (inside.set(), forking.wait()), lambda: None)
{FORK_AND_COMPILE}""")
    assert run.stdout.split() == [b"1.0", b"9"], run.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("module", ["autograd.compiler.calls.cache", "llvmlite.binding.ffi"])
def test_a_child_compiles_though_it_was_forked_during_the_first_import(module):
    run = python(f"""import os, signal, sys, threading, autograd as ag

class Slow:
    def find_spec(self, name, *_):
        if name == "{module}":
            inside.set(), forking.wait()

inside, forking = threading.Event(), threading.Event()
sys.meta_path.insert(0, Slow())
{FORK_AND_COMPILE}""")
    assert run.stdout.split() == [b"1.0", b"9"], run.stderr


@pytest.mark.skipif(not importlib.util.find_spec("numba"), reason=".ci/run installs numba for this")
@pytest.mark.parametrize("order", ["ours(); numbas()", "numbas(); ours()"])
def test_numba_compiles_beside_us(order):
    run = python(f"""import numpy as np
x = np.linspace(0, 1, 100)

def ours():
    import autograd as ag
    program = ag.compile(ag.grad(lambda x: sum(map(ag.sin, x))), x)
    assert np.allclose(program(x), np.cos(x))

def numbas():
    import numba
    assert np.allclose(numba.njit(lambda x: np.sin(x))(x), np.sin(x))

{order}; {order}""")
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("theirs_came_last", [False, True])
def test_a_mixture_with_the_other_autograd_is_refused(theirs_came_last, tmp_path):
    folder = shutil.copytree(ROOT / "autograd", tmp_path / "autograd")
    (folder / "wrap_util.py").write_text("wraps = None")
    if theirs_came_last:
        (folder / "__init__.py").write_text("from .wrap_util import wraps")
    run = python("import autograd", cwd=tmp_path)
    assert b"pip uninstall -y autograd scalar-autograd" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("machine", "wanted"),
    [
        ("linux x86_64 3.10", "llvmlite>=0.44 pygraphviz>=2 pillow>=9.1"),
        ("linux aarch64 3.14", "llvmlite>=0.44 pygraphviz>=2 pillow>=9.1"),
        ("win32 AMD64 3.12", "llvmlite>=0.44 pygraphviz>=2 pillow>=9.1"),
        ("darwin arm64 3.12", "llvmlite>=0.44 pygraphviz>=2 pillow>=9.1"),
        ("darwin x86_64 3.13", "llvmlite<0.46,>=0.44 pygraphviz>=2 pillow>=9.1"),
        ("darwin x86_64 3.14", "pygraphviz>=2 pillow>=9.1"),
        ("win32 ARM64 3.13", "llvmlite>=0.44"),
        ("win32 ARM64 3.11", ""),
        ("linux x86_64 3.14 free-threaded", "llvmlite>=0.44"),
        ("linux x86_64 3.13 free-threaded", ""),
        ("linux x86_64 3.12 musl", ""),
        ("win32 AMD64 3.12 32-bit", ""),
        ("emscripten wasm32 3.14", ""),
    ],
)
def test_only_packages_with_wheels_are_required(machine, wanted, monkeypatch):
    system, cpu, version, *traits = machine.split()
    declared = {}
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "setuptools", SimpleNamespace(setup=declared.update))
        patch.setattr("platform.libc_ver", lambda: ("musl" if "musl" in traits else "glibc", ""))
        patch.setattr("sysconfig.get_config_var", lambda _: "free-threaded" in traits)
        patch.setattr(sys, "maxsize", 2 ** (31 if "32-bit" in traits else 63) - 1)
        patch.setattr(sys, "platform", system)
        runpy.run_path(str(ROOT / "setup.py"))
    markers = {"sys_platform": system, "platform_machine": cpu, "python_version": version}
    requirements = map(Requirement, declared["install_requires"])
    chosen = [r for r in requirements if r.marker and r.marker.evaluate(markers)]
    assert [f"{r.name}{r.specifier}" for r in chosen] == wanted.split()
