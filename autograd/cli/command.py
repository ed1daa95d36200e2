"""The command line: `python -m autograd "sigmoid(w*x + b)" w=2 x=-1 b=0.5`."""

from __future__ import annotations

import argparse
import io
import os
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import autograd
from autograd.cli.expression import FUNCTIONS, ExpressionError, evaluate
from autograd.engine import Value

_PICTURES = ("svg", "png", "pdf", "dot")
_EXAMPLES = """examples:
  python -m autograd "sigmoid(w*x + b)" w=2 x=-1 b=0.5
  python -m autograd "h = a*b; h*h + h" a=2 b=3 --html walk.html
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"autograd: {message}\n")  # one line, without the usage


def _parser() -> _Parser:
    functions = textwrap.indent(textwrap.fill(", ".join(sorted(FUNCTIONS)), 76), "  ")
    parser = _Parser(
        prog="python -m autograd",
        usage="%(prog)s EXPRESSION [NAME=NUMBER ...] [options]",
        description="Print the value of an expression, and its gradient for each variable.",
        epilog=f"functions:\n{functions}\n\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,  # -h would swallow an expression such as -h*h
    )
    parser.add_argument("--help", action="help", help="show this message")
    for kind in _PICTURES:
        parser.add_argument(f"--{kind}", metavar="FILE", help=f"draw the graph as {kind.upper()}")
    parser.add_argument("--html", metavar="FILE", help="write the step-by-step player")
    parser.add_argument("--step", action="store_true", help="step through it in the terminal")
    return parser


def _variables(assignments: Sequence[str]) -> dict[str, Value]:
    variables: dict[str, Value] = {}
    for assignment in assignments:
        label, equals, number = map(str.strip, assignment.partition("="))
        name = unicodedata.normalize("NFKC", label)  # as Python's parser does
        if not equals or not name.isidentifier():
            raise ExpressionError(
                f"expected NAME=NUMBER, got {assignment!r:.60} (put the expression in quotes)"
            )
        if name in variables:
            raise ExpressionError(f"{label} is given twice")
        try:
            data = float(number)
        except ValueError:
            try:
                data = evaluate(number, {}).data  # such as pi/2
            except ExpressionError:
                raise ExpressionError(f"{label} must be a number, got {number!r:.60}") from None
        variables[name] = Value(data, label=label)
    return variables


def _write_files(output: Value, title: str, options: argparse.Namespace) -> None:
    paths = {kind: path for kind in _PICTURES if (path := getattr(options, kind)) is not None}
    if paths:
        drawing = autograd.draw(output, "op")
        for kind, path in paths.items():
            Path(path).write_bytes(drawing.to_bytes(kind))
    if options.html is not None:
        Path(options.html).write_bytes(autograd.explain(output, title=title).html.encode())


def main(arguments: Sequence[str]) -> None:
    """Run the command. A mistake in it exits with one line on stderr and status 2."""
    parser = _parser()
    # The words are not declared to argparse, which would take "-x**2" for an option.
    options, words = parser.parse_known_args(["--help"] if [*arguments] == ["-h"] else arguments)
    words = [word for word in words if word != "--"]
    if unknown := [word for word in words if word.startswith("--")]:
        parser.error(f"unknown option {unknown[0]!r}: --help lists the options")
    if not words:
        parser.error('give an expression, as in: python -m autograd "x*y + 1" x=2 y=3')
    try:
        variables = _variables(words[1:])
        output = evaluate(words[0], variables)
        output.backward()
        _write_files(output, words[0], options)
    except (ValueError, ImportError) as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"cannot write {error.filename!r}: {error.strerror}")
    if options.step:
        autograd.explain(output).step()
        print()
    print(f"value = {output.data!r}")
    for variable in variables.values():
        print(f"{variable.label}.grad = {variable.grad!r}")


def run() -> None:
    """Run `main` as a program, on whatever terminal or pipe it has."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy code page has no ∂
    try:
        main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; without this, Python fails again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
