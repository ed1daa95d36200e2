"""The command line: `python -m autograd "sigmoid(w*x + b)" w=2 x=-1 b=0.5`."""

from __future__ import annotations

import argparse
import io
import os
import sys
import textwrap
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, NoReturn

import autograd
from autograd.cli.expression import FUNCTIONS, ExpressionError, evaluate
from autograd.cli.outputs import PICTURES, WALKTHROUGHS, write_files
from autograd.engine import Value

if TYPE_CHECKING:
    from autograd.view import Walkthrough

_EXAMPLES = """examples:
  python -m autograd "sigmoid(w*x + b)" w=2 x=-1 b=0.5
  python -m autograd "h = a*b; h*h + h" a=2 b=3 --html walk.html
  python -m autograd "(w*x - 1)**2" w=2 x=3 --wrt w --lr 0.05 --slides talk.pdf
  python -m autograd "tanh(w*x + b)" w=2 x=-1 b=0.5 --variants 30 --worksheet q.pdf --key a.csv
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
    for kind in PICTURES:
        parser.add_argument(f"--{kind}", metavar="FILE", help=f"draw the graph as {kind.upper()}")
    for option, (what, _) in WALKTHROUGHS.items():
        parser.add_argument(f"--{option}", metavar="FILE", help=f"write {what}")
    parser.add_argument(
        "--worksheet", metavar="FILE", help="write questions: .pdf, .tex, .txt or .csv"
    )
    parser.add_argument("--key", metavar="FILE", help="write their answers, likewise")
    parser.add_argument(
        "--variants",
        metavar="N",
        type=int,
        help="write N numbered sheets and keys, each with other numbers",
    )
    parser.add_argument(
        "--frame", metavar="N", type=int, help="draw step N instead; -1 is the last"
    )
    parser.add_argument("--step", action="store_true", help="step through it in the terminal")
    parser.add_argument(
        "--detail", choices=("op", "neuron", "layer"), default="op", help="what a step covers"
    )
    parser.add_argument(
        "--mode", choices=("reverse", "forward"), default="reverse", help="forward needs one --wrt"
    )
    parser.add_argument("--wrt", metavar="NAMES", help="follow only these variables, as in w,b")
    parser.add_argument("--lr", metavar="RATE", type=float, help="end with a step of descent")
    parser.add_argument("--digits", metavar="N", type=int, help="significant digits to show")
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


def _chosen(names: str | None, variables: Mapping[str, Value]) -> list[Value] | None:
    if names is None:
        return None
    listed = [unicodedata.normalize("NFKC", name.strip()) for name in names.split(",")]
    if unknown := [name for name in listed if name not in variables]:
        raise ExpressionError(f"--wrt takes variables such as w,b, and {unknown[0]!r} is none")
    return [variables[name] for name in listed]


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

    @cache
    def walk() -> Walkthrough:
        settings = {name: getattr(options, name) for name in ("detail", "mode", "lr", "digits")}
        given = {name: setting for name, setting in settings.items() if setting is not None}
        return autograd.explain(output, wrt=wrt, title=words[0], **given)

    try:
        variables = _variables(words[1:])
        output = evaluate(words[0], variables)
        output.backward()
        wrt = _chosen(options.wrt, variables)
        with warnings.catch_warnings(record=True) as remarks:
            warnings.simplefilter("always", UserWarning)
            write_files(output, wrt, walk, options)
        steps = walk() if options.step else None
    except (ValueError, ImportError) as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"cannot write {error.filename!r}: {error.strerror}")
    for remark in dict.fromkeys(str(warning.message) for warning in remarks):
        print(f"autograd: {remark}", file=sys.stderr)
    if steps:
        steps.step()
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
