"""Phrases and users' text as LaTeX that any engine compiles, with only its base packages."""

from __future__ import annotations

import re
import unicodedata

from autograd.view.phrases import BLANK, Captioned, Name, Numeral, Phrase, Slope, atoms

_ESCAPES = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "[]-`'!?"}
_ESCAPES |= {c: rf"{{\ttfamily\char{ord(c)}}}" for c in '\\^~"<>|'}
_ESCAPES |= {"“": "``", "”": "''"}
_SIGNS = {
    "−": "-", "×": r"\times", "÷": r"\div", "·": r"\cdot", "∂": r"\partial", "√": r"\surd",
    "←": r"\leftarrow", "→": r"\rightarrow", "…": r"\ldots", "⋯": r"\cdots", "⋮": r"\vdots",
    "½": r"\tfrac12", "µ": r"\mu", "∞": r"\infty", "≤": r"\le",
    "≥": r"\ge", "≠": r"\ne", "∇": r"\nabla", "ᵀ": r"{}^{\top}", "⊙": r"\odot", "⋱": r"\ddots",
}  # fmt: skip
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030c\u0327", "`'^~=\"vc"))
_SCRIPTS = {"<sub>": "_", "<super>": "^"}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def _sign(character: str) -> str:
    kind, *codes = unicodedata.decomposition(character).split() or [""]
    if kind in _SCRIPTS and character not in _SIGNS:  # as in x₁ and t²
        letters = "".join(chr(int(code, 16)) for code in codes)
        return rf"{{}}{_SCRIPTS[kind]}{{\text{{{text(letters)}}}}}"
    if character not in _GREEK:
        return _SIGNS.get(character, "")
    name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
    return "\\" + (name.lower() if character.islower() else name.title())


def text(words: str) -> str:
    """Any text, to be set as it is."""
    return "".join(map(_character, words))


def _character(character: str) -> str:
    if character.isascii() or character in _ESCAPES:
        return _ESCAPES.get(character, character)
    if sign := _sign(character):
        return rf"\ensuremath{{{sign}}}"
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"\unicodechar{{{character}}}{{{ord(character):04X}}}"


def _name(name: str) -> str:
    """`w5` and `w[x1,h1]` get subscripts, and a lone letter is a variable."""
    parts = re.fullmatch(r"([^\W\d_]+)(?:_?(\d+))?(?:\[([^][]+)\])?", name)
    stem, *indices = filter(None, parts.groups()) if parts else [name]
    is_variable = len(stem) == 1 and stem.isalpha() and (stem.isascii() or _sign(stem))
    base = (_sign(stem) or stem) if is_variable else rf"\text{{{text(stem)}}}"
    base += "".join(rf"_{{\text{{{text(index)}}}}}" for index in indices[:1])
    return "{" + base + "".join(rf"[\text{{{text(index)}}}]" for index in indices[1:]) + "}"


def _number(numeral: Numeral, digits: int) -> str:
    written = numeral.written(digits).replace("−", "-")
    if numeral.bracket and "e" in written and "(" not in written:
        written = f"({written})"
    written = re.sub(r"e(-?\d+)", r"\\cdot 10^{\1}", written)
    return "{" + written.replace("nan", r"\text{nan}").replace("inf", r"\infty") + "}"


def _formula(words: str) -> str:
    """The fixed part of a formula, which may be a user's."""

    def token(match: re.Match[str]) -> str:
        piece = match[0]
        if piece == BLANK:
            return r"\nobreak\blank "
        if piece == "+=":
            return r"\mathrel{+\!\!=}"
        if piece == "^":
            return "\0"  # `maths` finds its exponent
        if piece.isascii() and len(piece) == 1 and (piece.isalnum() or piece in "+-=<>()[]/,.|"):
            return piece
        return (
            f"{_sign(piece)} " if len(piece) == 1 and _sign(piece) else rf"\text{{{text(piece)}}}"
        )

    return re.sub(rf"{BLANK}|\+=|(?<![.\w])[a-z]{{2,}} |\.?[A-Za-z]{{2,}}|\S", token, words)


def maths(phrase: Phrase, digits: int) -> str:
    """A phrase that is a formula, for use between dollars."""
    pieces = []
    for atom in atoms(phrase):
        match atom:
            case str():
                pieces.append(_formula(atom))
            case Name():
                pieces.append(_name(atom.short))
            case Numeral():
                pieces.append(_number(atom, digits))
            case Slope(of, by, sign):
                top, bottom = (maths((sign, " ", part), digits) for part in (of, by))
                pieces.append(rf"\frac{{{top}}}{{{bottom}}}")
            case Captioned():
                pieces.append(maths(atom.phrase, digits))
    # An exponent is a name or a number, which are in braces already, or else is in brackets.
    source = re.sub(r"\0\(((?:[^()\0]|\([^()\0]*\))*)\)", r"{}^{\1}", "".join(pieces))
    return source.replace("\0{", "{}^{").replace("\0", r"\wedge ")


def prose(phrase: Phrase, digits: int) -> str:
    """A phrase that is a sentence, with its names and numbers set as maths."""
    return "".join(
        text(atom).replace(" = ", "~=~") if isinstance(atom, str) else f"${maths(atom, digits)}$"
        for atom in atoms(phrase)
    )
