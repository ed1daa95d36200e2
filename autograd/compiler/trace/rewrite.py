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
from autograd.compiler.trace.syntax import ARM, HOOKS, assign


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
    copies = _copies(source, code.co_firstlineno, code.co_freevars, file, flags, hooks)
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


def _leading_to(block: list[ast.stmt], line: int, free: Sequence[str]) -> list[ast.stmt]:
    """Of a block, only what leads to the function that starts at this line, with these cells.

    Rewriting is slow, and the function may be a small part of a class or of a long `main`.
    """
    kept: list[ast.stmt] = []
    for statement in block:
        first = min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())])
        if not first <= line <= (statement.end_lineno or 0):
            continue
        kept.append(statement := copy.copy(statement))
        is_function = isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef))
        if is_function and line <= statement.lineno:
            continue
        for name in "body", "orelse", "finalbody":
            if inner := getattr(statement, name, None):
                cells = [assign(each, ast.Constant(None)) for each in free if is_function]
                inner = [*cells, *_leading_to(inner, line, free)] or [ast.Pass()]
                setattr(statement, name, inner)
    return kept


@lru_cache(maxsize=512)
def _copies(
    source: str, line: int, free: tuple[str, ...], file: str, flags: int, hooks: object
) -> dict[CodeType, CodeType]:
    """The code of each function that starts at this line, and its rewritten code."""

    def compiled(statements: list[ast.stmt]) -> list[CodeType]:
        module = ast.Module(statements, [])
        return list(_functions(compile(module, file, "exec", flags, dont_inherit=True)))

    copies = dict[CodeType, CodeType]()
    with suppress(SyntaxError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plain = list(map(ast.fix_missing_locations, _leading_to(_parse(source), line, free)))
        changed = list(map(Rewriter(file).rewritten, plain))
        # A call of an imported module's function compiles differently; a notebook has no imports.
        for imports in (list(_imports(_parse(source))), []):
            before, after = compiled([*imports, *plain]), compiled([*imports, *changed])
            if list(map(_outline, before)) == list(map(_outline, after)):
                copies |= {old: _with_hooks(new, hooks) for old, new in zip(before, after)}
    return copies


def _imports(statements: Sequence[ast.AST]) -> Iterator[ast.stmt]:
    for node in statements:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            if getattr(node, "module", "") != "__future__":
                yield node
        elif isinstance(node, (ast.If, ast.Try, ast.With, ast.ExceptHandler)):
            yield from _imports(list(ast.iter_child_nodes(node)))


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
