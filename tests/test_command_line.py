"""`python -m autograd`."""

import csv
import io
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import autograd as ag
from autograd.cli.command import main
from autograd.core.operation import BUILT_IN


@pytest.fixture
def run(capsys):
    def run(*arguments):
        main([str(argument) for argument in arguments])
        lines = capsys.readouterr().out.splitlines()
        return {name: float(number) for name, number in (line.split(" = ") for line in lines)}

    return run


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("h = a*b; h*h + h|a=2|b=3", [42, 39, 26]),
        ("h = a\n  h *= a\n  y = h + 1|a=3", [10, 6]),
        ("-h**2|h=-3", [-9, 6]),
        ("2**x - 1/x|x=1", [1, 2 * math.log(2) + 1]),
        ("sin(x)|x=pi/2|unused=1", [1, 0, 0]),
        ("where(x > 0, x, log(x - 5))|x=2", [2, 1]),
        ("dot([a, b], [2, 3], 1) + max(a, b)|a=1|b=2", [11, 2, 4]),
        ("logsumexp([x, x])|x=0", [math.log(2), 1]),
        ("µ * 값|µ=2|값=3", [6, 3, 2]),
        ("1/0 + 9**9**9**9", [math.inf]),
        ("x % 2 + x // 2 * x|x=7.5", [24, 4]),
        ("interp(x, [0, 2], [1, y])|x=0.5|y=5", [2, 2, 0.25]),
        ("+".join("x" * 1500) + "|x=1", [1500, 1500]),
    ],
    ids=lambda case: str(case)[:30],
)
def test_value_and_gradients(run, command, expected):
    assert list(run(*command.split("|")).values()) == pytest.approx(expected)


@pytest.mark.parametrize("op", BUILT_IN.values(), ids=BUILT_IN)
def test_every_op_is_available(run, op):
    printed = run(f"{op.name}({', '.join('x' * op.arity)})", "x=0.5")
    value, gradient = ag.value_and_grad(lambda x: op(*[x] * op.arity))(0.5)
    assert printed == pytest.approx({"value": value, "x.grad": gradient}, 0, 0, nan_ok=True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("w*x|w=1", "x has no value"),
        ("d*e|d=1", "e has no value"),
        ("y + x^2|x=1", "write x**2"),
        ("sigmiod(x)|x=1", "did you mean sigmoid?"),
        ("exec('1')", "unknown function exec"),
        ("__import__('os').getcwd()", "not allowed"),
        ("x.data|x=1", "not allowed"),
        ("[x for x in y]", "not allowed"),
        ("'a\\nb' * 2", "not allowed"),
        ("x @ 2|x=1", "not allowed"),
        ("True + 1j", "not allowed"),
        ("if 1:pass", "neither arithmetic"),
        ("x; x|x=1", "never used"),
        ("2x|x=1", "write 2*x"),
        ("(x|x=1", "cannot read"),
        (" ", "empty"),
        ("tanh(1, 2)", "takes 1 argument"),
        ("dot([1], [1, 2])", "one length"),
        ("dot(1, 2)", "expected a list"),
        ("where(1, 2, 3)", "expected one comparison"),
        ("-" + " -" * 5000 + "1", "nested too deeply"),
        ("x|x=two", "x must be a number"),
        ("x|x=1|x=2", "given twice"),
        ("x|+|1", "put the expression in quotes"),
        ("1|--sgv|a", "unknown option '--sgv'"),
        ("1|--svg", "expected one argument"),
        ("1|--svg|no/such/folder.svg", "cannot write"),
        ("x|x=1|--wrt|y", "'y' is none"),
        ("x|x=1|--frame|2", "needs a file"),
        ("x|x=1|--frame|0|--svg|x.svg", "from 1 to 2"),
        ("x|x=1|--mode|forward|--step", "follows one Value"),
        ("x|x=1|--worksheet|x.doc", "cannot write 'x.doc'"),
        ("x|x=1|--slides|a.pptx", "--slides writes .pdf"),
        ("x|x=1|--worksheet|a.pdf|--key|./a.pdf", "would both write 'a.pdf'"),
        ("x|x=1|--variants|3", "needs --worksheet or --key"),
        ("x|x=1|--variants|0|--key|k.csv", "from 1 to"),
        ("x|x=1|--svg|a.svg|--detail|neuron|--html|a.html", "no neurons"),
        ("--step", "give an expression"),
    ],
    ids=lambda case: case[:30],
)
def test_a_mistake_gets_one_line_and_status_2(command, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(command.split("|"))
    out, err = capsys.readouterr()
    assert (stop.value.code, out, err.count("\n")) == (2, "", 1)
    assert message in err and not list(tmp_path.iterdir())


def test_files_with_options_anywhere(run, tmp_path):
    svg, html = tmp_path / "picture", tmp_path / "walk.html"
    run("--svg", svg, "shared = a*b; shared*shared", "a=2", "--html", html, "b=3")
    assert svg.read_text(encoding="utf-8").count(">shared</text>") == 1
    assert "<title>shared = a*b; shared*shared</title>" in html.read_text(encoding="utf-8")


def test_handouts(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = "--slides a.pdf --gif a.gif --tex a.tex --worksheet q.txt --key k.txt --svg a.svg"
    run("w*x", "w=2", "x=1/3", *f"--wrt w --lr 3 --digits 6 --frame -2 {files}".split())
    written = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert written["a.pdf"].startswith(b"%PDF") and written["a.gif"].startswith(b"GIF")
    assert b"0.666667" in written["a.tex"] and b"gradient descent" in written["a.svg"]
    assert b"0.666666" in written["k.txt"] and b"0.666666" not in written["q.txt"]


def test_a_sheet_and_a_key_for_each_of_a_class(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(*shlex.split("'w*x + b' w=2 x=3 b=1 --variants 30 --worksheet q.txt --key k.csv"))
    assert len(list(tmp_path.iterdir())) == 60
    dealt = set()
    for n in range(1, 31):
        title, preface, *_ = Path(f"q-{n:02}.txt").read_text(encoding="utf-8").splitlines()
        given = dict(re.findall(r"\b([wxb]) = (-?\d+(?:\.\d+)?)", preface.replace("−", "-")))
        w, x, b = (float(given[name]) for name in "wxb")
        with open(f"k-{n:02}.csv", encoding="utf-8-sig") as key:
            out = list(csv.DictReader(key))[1]
        assert title.endswith(f"sheet {n}") and float(out["answer"]) == pytest.approx(w * x + b)
        dealt.add((w, x, b))
    assert len(dealt) == 30


def test_it_says_so_if_sheets_must_repeat(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(shlex.split("x*x x=3 --variants 12 --key k.csv"))
    assert "found only 8 different variants" in capsys.readouterr().err
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 8


def test_matrices(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = "h = tanh(a*2 + b*3); k = tanh(c*2 + d*3); (u*h + v*k - 1)**2"
    numbers = "a=0.1 b=0.2 c=0.3 d=-0.1 u=1 v=2"
    run(network, *f"{numbers} --detail layer --key k.txt --tex a.tex --svg a.svg".split())
    assert "(2×2)" in Path("k.txt").read_text(encoding="utf-8")
    assert "2 neurons" in Path("a.svg").read_text(encoding="utf-8")


def test_step(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("\nq\n"))
    main(["a*a", "a=3", "--step"])
    printed = capsys.readouterr().out
    assert "2/5  out = a × a" in printed and "3/5" not in printed
    assert printed.endswith("a.grad = 6.0\n")


def test_as_a_program_even_on_a_terminal_without_unicode():
    done = subprocess.run(
        [sys.executable, "-m", "autograd", "sigmoid(w*x + b)", "w=2", "x=-1", "b=0.5", "--step"],
        cwd=Path(ag.__file__).parent.parent,
        env={**os.environ, "PYTHONIOENCODING": "ascii"},
        input="",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "swap multiplier" in done.stdout and "value = 0.182425523806" in done.stdout
