"""Steps as text: all at once, or one for each press of Enter."""

from __future__ import annotations

import codecs
import io
import sys
from collections.abc import Sequence
from itertools import groupby
from textwrap import indent

from autograd.view.walkthrough.steps import HEADINGS, Step

_KEYS = "Enter: next   b: back   a number: go to that step   a: all the rest   q: quit"
_IN_ASCII = str.maketrans({
    "−": "-", "×": "*", "·": "*", "÷": "/", "²": "^2", "√": "sqrt", "±": "+/-", "≈": "~",
    "∂": "d", "Σ": "sum", "δ": "delta", "η": "eta", "π": "pi", "…": "...",
    "→": "->", "←": "<-", "≤": "<=", "≥": ">=", "≠": "!=",
    "ᵀ": "^T", "⊙": "(*)", "⋯": "...", "⋮": ":", "⋱": "...",
})  # fmt: skip


def _spell_in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_IN_ASCII)
    return text.encode("ascii", "backslashreplace").decode(), error.end


# Windows pipes output in a code page that has no ∂ or −, and print would raise. The stream is
# changed, not the text, so that str(step) is the same everywhere.
codecs.register_error("autograd.ascii", _spell_in_ascii)
if isinstance(sys.stdout, io.TextIOWrapper) and "utf" not in sys.stdout.encoding.lower():
    sys.stdout.reconfigure(errors="autograd.ascii")


def as_text(steps: Sequence[Step]) -> str:
    """Every step on a line of its own, under the heading of its phase."""
    return "\n".join(
        "\n".join([HEADINGS[phase], *(indent(str(step), "  ") for step in group)])
        for phase, group in groupby(steps, key=lambda step: step.phase)
    )


def step_through(steps: Sequence[Step]) -> None:
    """Show a step, and ask where to go next. When the input runs out, show the rest."""
    print(_KEYS)
    index, phase, asking = 0, "", True
    while index < len(steps):
        step = steps[index]
        if step.phase != phase:
            phase = step.phase
            print(f"\n{HEADINGS[phase]}")
        print(f"{index + 1:>{len(str(len(steps)))}}/{len(steps)}  {step}")
        command = _ask(len(steps)) if asking and index + 1 < len(steps) else ""
        if command == "q":
            return
        asking = asking and command != "a"
        if command.isdecimal():
            index = int(command) - 1
        else:
            index = max(index - 1, 0) if command == "b" else index + 1


def _ask(last: int) -> str:
    on_screen = sys.stdin.isatty() and sys.stdout.isatty()
    while True:
        try:
            command = input("> " if on_screen else "").strip().lower()
        except EOFError:
            return "a"
        except KeyboardInterrupt:
            print()
            return "q"
        if on_screen and sys.platform != "win32":  # whose classic console prints escape codes raw
            print("\x1b[A\x1b[K", end="")  # the next step takes the place of the prompt
        if command in ("", "n", "b", "a", "q") or (
            command.isdecimal() and 0 < int(command) <= last
        ):
            return command
        print(f"{_KEYS}   (steps go from 1 to {last})")
