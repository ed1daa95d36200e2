"""A copy of a function with its expressions rewritten, made from its source.

The copy tells the trace of its calls, its writes and the lines that it runs. A function with no
source is traced as it is, and the compiler calls it *unheard*.
"""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType

from autograd.compiler.errors import NN_FOLDER, is_users
from autograd.compiler.trace.expressions import Rewriter
from autograd.compiler.trace.syntax import ARM, HOOKS


def rewritten(function: FunctionType, hooks: object) -> FunctionType:
    """A copy of the function that calls the hooks, or the function itself if there can be none."""
    code, file = function.__code__, function.__code__.co_filename
    # Our layers hold the user's activations and modules.
    if not (is_users(file) or (file.startswith(NN_FOLDER) and code.co_name == "__call__")):
        return function
    if is_rewritten(code):
        return function
    source = "".join(linecache.getlines(file, function.__globals__))
    flags = code.co_flags & __future__.annotations.compiler_flag
    place = _place(source, code.co_firstlineno)
    copies = _copies(source, place, file, flags, hooks) if place else {}
    if code not in copies and "@pytest_ar" in function.__globals__:
        code = next((plain for plain in copies if _is_with_plain_asserts(plain, code)), code)
    # There may be no source, or it may not be what is running. `locals()` would find our names.
    if code not in copies or "locals" in code.co_names:
        return function
    new = FunctionType(
        copies[code], function.__globals__, None, function.__defaults__, function.__closure__
    )
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def _is_with_plain_asserts(plain: CodeType, running: CodeType) -> bool:
    """pytest compiles the functions in a test file with its own, longer form of `assert`."""
    has_same_names = set(plain.co_names) <= set(running.co_names) and "@pytest_ar" in all_names(
        running
    )
    return _outline(plain) == _outline(running) and has_same_names


def all_names(code: CodeType) -> list[str]:
    """The names of all kinds in this code, and in the functions that it defines."""
    inner = [x for each in code.co_consts if isinstance(each, CodeType) for x in all_names(each)]
    return [*code.co_names, *inner]


def is_rewritten(code: CodeType) -> bool:
    """Whether this code came from here."""
    return bool(code.co_consts) and code.co_consts[-1] is HOOKS


@lru_cache(maxsize=32)
def _parse(source: str) -> list[ast.stmt]:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they were given when the file was first compiled
        return ast.parse(source).body
    return []


def _place(source: str, line: int) -> tuple[ast.stmt, ...]:
    """The statement that has this line and, if it is a class, its member that has."""
    place: tuple[ast.stmt, ...] = ()
    body = _parse(source)
    while found := next((each for each in body if (each.end_lineno or 0) >= line), None):
        place += (found,)
        body = found.body if isinstance(found, ast.ClassDef) and len(place) == 1 else []
    return place


@lru_cache(maxsize=512)
def _copies(
    source: str, place: tuple[ast.stmt, ...], file: str, flags: int, hooks: object
) -> dict[CodeType, CodeType]:
    """The code of each function in one statement, and its rewritten code."""

    def compiled(statements: list[ast.stmt]) -> list[CodeType]:
        module = ast.Module(statements, [])
        return list(_functions(compile(module, file, "exec", flags, dont_inherit=True)))

    statement, copies = copy.copy(place[0]), dict[CodeType, CodeType]()
    if isinstance(statement, ast.ClassDef):
        statement.body = list(place[1:])
    with suppress(SyntaxError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        changed = Rewriter(file).rewritten(statement)
        # A call of an imported module's function compiles differently; a notebook has no imports.
        for imports in (list(_imports(_parse(source), place[0])), []):
            before, after = compiled([*imports, statement]), compiled([*imports, changed])
            if list(map(_outline, before)) == list(map(_outline, after)):
                copies |= {old: _with_hooks(new, hooks) for old, new in zip(before, after)}
    return copies


def _imports(statements: Sequence[ast.AST], before: ast.stmt) -> Iterator[ast.stmt]:
    for node in statements:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            if getattr(node, "module", "") != "__future__":
                yield node
        elif (
            isinstance(node, (ast.If, ast.Try, ast.With, ast.ExceptHandler)) and node is not before
        ):
            yield from _imports(list(ast.iter_child_nodes(node)), before)


def _functions(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and inner.co_varnames[:1] != (ARM,):
            yield inner
            yield from _functions(inner)


def _outline(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars


def _with_hooks(code: CodeType, hooks: object) -> CodeType:
    constants = [
        _with_hooks(x, hooks) if isinstance(x, CodeType) else hooks if x == HOOKS else x
        for x in code.co_consts
    ]
    return code.replace(co_consts=(*constants, HOOKS))
